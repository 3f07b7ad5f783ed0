"""Checks whether a device's outputs are among the results that the emulator allows."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import NamedTuple

import numpy as np

from isa_sim.backends.kernel_runner import Array, KernelRunner
from isa_sim.backends.row_function import RowFunction, RowLayout
from isa_sim.backends.smt import solver
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.ir.demanded_bits import compute_support
from isa_sim.ir.integers import Int, build_constant, conjoin, disjoin, equal, logical_not
from isa_sim.numbers.formatting import FormattedValue, format_table
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.runtime.array_storage import get_storage
from isa_sim.runtime.inputs import get_row_layout, substitute_row_reads
from isa_sim.runtime.taint import compute_taint_flags

_MAX_ENUMERATED_BITS = 4  # one-bit unspecified values for which both values are enumerated
_MAX_SOLVED_ROWS = 4  # rows for which the solver searches the remaining unspecified values


def build_mismatch_conditions(expected: Sequence[Int], actual: Sequence[Int]) -> tuple[Int, Int]:
    """Return the conditions for a definite and for a possible mismatch between `expected` and `actual`.

    A mismatch is only possible if the element depends on an unspecified value that is not enumerated here,
    because the comparison uses that value's default.
    """
    unspecified_bits = [
        node for node in compute_support(expected) if node.variable.kind == "open" and node.width == 1
    ][:_MAX_ENUMERATED_BITS]
    assignments = itertools.product([build_constant(0), build_constant(1)], repeat=len(unspecified_bits))
    variants = [
        substitute_nodes(expected, dict(zip(unspecified_bits, assignment, strict=True)))
        for assignment in assignments
    ]
    taint_flags = [disjoin(flags) for flags in zip(*map(compute_taint_flags, variants), strict=True)]
    mismatch_flags = [
        conjoin(logical_not(equal(encoding, variant)) for variant in allowed_values)
        for encoding, *allowed_values in zip(actual, *variants, strict=True)
    ]
    pairs = list(zip(mismatch_flags, taint_flags, strict=True))
    return disjoin(flag & logical_not(is_tainted) for flag, is_tainted in pairs), disjoin(
        flag & is_tainted for flag, is_tainted in pairs
    )


class RecordedRows(NamedTuple):
    """The bytes of `row_count` rows of each input port, and then of each output port on a device."""

    row_count: int
    arrays: list[bytes]


@dataclass
class CheckResult:
    """The result of comparing one program on a device with the emulator."""

    program: str
    row_count: int = 0
    is_exhaustive: bool = False
    mismatch_count: int = 0
    # The inputs of the first mismatch, followed by the device's and the emulator's outputs.
    first_mismatch: list[FormattedValue] = field(default_factory=list)
    is_caused_by_optimizer: bool = False  # the mismatch disappears if ptxas does not optimize
    skip_reason: str | None = None
    unspecified_count: int = 0  # output elements of a launch, over all rows, with bits that were not compared
    omitted_count: int = 0  # further launches, whose control flow depends on an unspecified value

    @property
    def verdict(self) -> str:
        return "skipped" if self.skip_reason else "mismatch" if self.mismatch_count else "match"

    def __str__(self) -> str:
        coverage = (
            f"all {self.row_count:,} inputs" if self.is_exhaustive else f"{self.row_count:,} sampled inputs"
        )
        detail = self.skip_reason or (
            f"on {self.mismatch_count:,} of {coverage}" if self.mismatch_count else f"on {coverage}"
        )
        if self.unspecified_count:
            detail += f"; unspecified bits of {self.unspecified_count:,} output elements were not compared"
        if self.omitted_count:
            detail += f"; {self.omitted_count:,} more were omitted, as unspecified values affect control flow"
        detail += "; the results match if ptxas's optimizer is disabled" * self.is_caused_by_optimizer
        return "\n".join([f"{self.program}: {self.verdict}, {detail}", *format_table(self.first_mismatch)])


def compare_outputs(
    name: str,
    bindings: PortBindings,
    expected: Sequence[Int],
    inputs: Sequence[Array],
    outputs: Sequence[Array],
) -> CheckResult:
    """Compare the device's `outputs` with `expected`, which the interpreter evaluates on `inputs`."""
    row_count = len(outputs[0])
    output_elements = [(port, index) for port in bindings.outputs for index in range(port.element_count)]
    array_indices = {port: array_index for array_index, port in enumerate(bindings.outputs, len(inputs) + 1)}
    actual = [
        get_storage(port.format).to_encoding(get_row_layout(port).read_element(array_indices[port], index))
        for port, index in output_elements
    ]
    flags = np.empty((row_count, 2), np.uint8)
    row_function = RowFunction(
        [*map(get_row_layout, [*bindings.inputs, *bindings.outputs])],
        [(RowLayout(2, 1), substitute_row_reads(bindings, build_mismatch_conditions(expected, actual)))],
    )
    KernelRunner(row_function).run_rows(row_count, [*inputs, *outputs, flags], "interpreter")

    def read_encodings(ports: Sequence[Port], port_arrays: Sequence[Array], row: int) -> list[int]:
        parts = zip(ports, port_arrays, strict=True)
        return [
            encoding
            for port, array in parts
            for encoding in get_storage(port.format).unpack_encodings(array[row : row + 1])
        ]

    def substitute_inputs(row: int) -> list[Int]:
        """Substitute the inputs of `row` into `expected`. Only unspecified values remain variable."""
        input_variables = (
            bindings.get_input_encoding(port, index)
            for port in bindings.inputs
            for index in range(port.element_count)
        )
        return substitute_nodes(
            expected,
            dict(
                zip(
                    input_variables,
                    map(build_constant, read_encodings(bindings.inputs, inputs, row)),
                    strict=True,
                )
            ),
        )

    mismatch_rows = np.flatnonzero(flags[:, 0]).tolist()
    for row in np.flatnonzero(flags[:, 1] > flags[:, 0])[:_MAX_SOLVED_ROWS].tolist():
        is_match = conjoin(
            starmap(
                equal,
                zip(substitute_inputs(row), read_encodings(bindings.outputs, outputs, row), strict=True),
            )
        )
        if solver.find_model(is_match, 60) is None:
            mismatch_rows.append(row)
    result = CheckResult(name, row_count, mismatch_count=len(mismatch_rows))
    for row in mismatch_rows[:1]:
        input_elements = ((port, index) for port in bindings.inputs for index in range(port.element_count))
        for (port, index), encoding in zip(
            input_elements, read_encodings(bindings.inputs, inputs, row), strict=True
        ):
            result.first_mismatch.append(
                FormattedValue.from_encoding(port.format_label(index), port.format, encoding)
            )
        emulator_outputs = substitute_row_reads(bindings, substitute_inputs(row))
        for (port, index), device_encoding, emulator_output in zip(
            output_elements, read_encodings(bindings.outputs, outputs, row), emulator_outputs, strict=True
        ):
            for label, encoding in [("device", device_encoding), ("emulator", emulator_output.lo)] * (
                device_encoding != emulator_output.lo
            ):
                result.first_mismatch.append(
                    FormattedValue.from_encoding(f"{label} {port.format_label(index)}", port.format, encoding)
                )
    return result
