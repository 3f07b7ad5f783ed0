"""The `isa-sim run` command."""

from __future__ import annotations

import json
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from isa_sim.cli import common
from isa_sim.cli.common import ClauseFlags, InputArguments, JsonOption, ProgramArgument, ThreadsOption
from isa_sim.support import limits
from isa_sim.support.errors import Error

if TYPE_CHECKING:
    from isa_sim.claims.ports import Port

_MAX_PRINTED_ROWS = 64


@common.add_clause_flags
def run_program(
    program: ProgramArgument,
    inputs: InputArguments = None,
    *,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Save the outputs: .npy for one port, .npz for several."),
    ] = None,
    engine: Annotated[
        str | None,
        typer.Option(metavar="interpreter|fused", help="The default has the lower estimated cost."),
    ] = None,
    threads: ThreadsOption = None,
    as_json: JsonOption = False,
    flags: ClauseFlags,
) -> None:
    """Run a program on the given input values."""
    loaded_program = common.load_program(program, flags)
    if not loaded_program.bindings.outputs:
        raise Error(
            f"{loaded_program.name} has no output port", hint="Add a clause such as `//@ out y: f16[2] = r0`."
        )
    for port in () if output else loaded_program.bindings.ports:
        if port.element_count > limits.MAX_LISTED_ELEMENTS:
            message = f"`{port.name}` has {port.element_count:,} elements, which are too many to print"
            raise Error(message, hint="Save the outputs with `-o FILE.npz`.")
    from isa_sim.runtime.input_parser import parse_inputs
    from isa_sim.verifier.options import Options

    arrays = parse_inputs(inputs or [], loaded_program.bindings.inputs)
    with warnings.catch_warnings(record=True, action="always") as caught_warnings:
        results = loaded_program.executor.run_program(arrays, engine, Options(threads=threads).threads)  # type: ignore[arg-type]
    for warning in caught_warnings:
        common.print_error(str(warning.message), "warning")
    if output:
        _save_outputs(output, results, inputs or [])
        return
    row_count = len(next(iter(results.values())))
    for row in range(row_count if as_json else min(row_count, _MAX_PRINTED_ROWS)):
        if as_json:
            print(
                json.dumps(
                    {
                        port.name: _format_port_value(port, results[port.name][row])
                        for port in loaded_program.bindings.outputs
                    }
                )
            )
            continue
        for port in loaded_program.bindings.ports:
            formatted = _format_port_value(
                port, (arrays if port.is_input else results)[port.name][row : row + 1]
            )
            values = ", ".join(formatted["values"])
            print(f"{port.clause.kind:3} {port.name} = {formatted['bits']}  {port.format.name}: {values}")
    if row_count > _MAX_PRINTED_ROWS and not as_json:
        print(f"... and {row_count - _MAX_PRINTED_ROWS:,} more rows; -o FILE saves them all.")


def _format_port_value(port: Port, row: Any) -> dict[str, Any]:
    from isa_sim.numbers.formatting import decode_constant, format_hex, format_value
    from isa_sim.runtime.array_storage import get_storage
    from isa_sim.verifier.sparse_inputs import pack_encodings

    storage = get_storage(port.format)
    encodings = storage.unpack_encodings(storage.validate_array(row, port.name))
    packed = pack_encodings(encodings, port.format.width)
    return {
        "bits": format_hex(packed, port.width),
        "values": [format_value(decode_constant(port.format, encoding)) for encoding in encodings],
    }


def _save_outputs(path: Path, results: dict[str, Any], input_arguments: list[str]) -> None:
    if path.suffix != ".npz" and (path.suffix != ".npy" or len(results) > 1):
        raise Error(
            f"cannot save to {path}: unsupported file extension for {len(results)} output port(s)",
            hint="Use a .npz file or, for a single output, a .npy file.",
        )
    import numpy as np

    from isa_sim.cli.output_file import write_atomically

    # The .npy format cannot represent the types of ml_dtypes, so they are stored as raw bytes.
    arrays = {
        name: array if array.dtype.isbuiltin == 1 else array.view(f"V{array.itemsize}")
        for name, array in results.items()
    }
    with write_atomically(path, input_arguments) as temporary:
        np.savez(temporary, **arrays) if path.suffix == ".npz" else np.save(temporary, *arrays.values())
