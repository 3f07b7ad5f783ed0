"""Verifies the examples of a spec file."""

from collections.abc import Iterator
from pathlib import Path

from isa_sim import dialects
from isa_sim.api import Program, assemble
from isa_sim.specs.schema import Example
from isa_sim.specs.spec_file import SpecFile
from isa_sim.support.errors import Error, Location
from isa_sim.support.source import DATA_ROOT, Source
from isa_sim.verifier.report import Report

_AMD_LDS_BYTES = 1024
_THREAD_INDEX_CODE = {
    "ptx": ".reg .b32 %thread; mov.b32 %thread, %tid.x;",
    "amd": "v_lshlrev_b32 v100, 2, v31",  # the byte offset of the thread's results
}


def verify_examples(path: Path) -> Iterator[tuple[Location, Report]]:
    """Yield the location and the report of each example in the spec file at `path`.

    An example is proved if it produces its `expect` values for all values of the unspecified bits.
    """
    spec_file = SpecFile(Source.from_file(path))
    if spec_file.spec.dialect not in dialects.DIALECT_NAMES:
        raise Error(
            f"`dialect` must be one of {', '.join(dialects.DIALECT_NAMES)}, got `{spec_file.spec.dialect}`",
            spec_file.locate_key("dialect"),
        )
    is_bundled = path.resolve().is_relative_to((DATA_ROOT / "isa_specs").resolve())
    targets = [*spec_file.spec.targets, *dialects.get_bundled_catalog(spec_file.spec.dialect).targets]
    if not is_bundled:  # validate the spec once, instead of failing on each candidate target
        dialects.resolve_target(targets[-1], [spec_file])
    for entry_index, instruction in enumerate(spec_file.spec.instructions):
        for example_index, example in enumerate(instruction.examples):
            location = spec_file.locate_key("instructions", entry_index, "examples", example_index)
            try:
                program = _build_program(
                    example, spec_file.spec.dialect, targets, [] if is_bundled else [str(path)]
                )
                yield location, program.verify()
            except Error as error:
                error.context.append(("in this example", location))
                raise


def _get_buffer_width(contents: object) -> int:
    """Return the width in bits of a buffer with the hexadecimal `contents`: four bits for each digit."""
    return 4 * len(str(contents).removeprefix("0x").replace("_", ""))


def _format_ptx_store(name: str, width: int, index: int) -> tuple[str, str, int]:
    """Return code that stores register `name` as result `index`, its pointer, and the stored width."""
    text, address, pointer = "", f"%address{index}", f"result{index}_pointer"
    if width == 1:
        text = f".reg .b32 %word{index}; selp.b32 %word{index}, 1, 0, {name};\n"
        name, width = f"%word{index}", 32
    text += f".reg .b64 {address}; mad.wide.u32 {address}, %thread, {width // 8}, {pointer};\n"
    return f"{text}st.global.b{width} [{address}], {name};", pointer, width


def _format_amd_store(name: str, width: int, index: int) -> tuple[str, str, int]:
    if width != 32:
        raise Error(f"with `thread_count`, an expected register must have 32 bits, but `{name}` has {width}")
    pointer = f"s[{64 + 2 * index}:{65 + 2 * index}]"
    return f"v_mov_b32 v101, {name}\nglobal_store_dword v100, v101, {pointer}", pointer, width


def _assemble_launch(
    example: Example, thread_count: int, dialect: str, target: str, clauses: dict[str, list[str]]
) -> Program:
    """Assemble `example` for one block, with code that stores each thread's results in output buffers."""
    is_amd = dialect == "amd"
    launch = f"block={thread_count}" + f" shared={_AMD_LDS_BYTES}" * is_amd
    writable_buffers = [f"final_{port}" for port in clauses["in_"] if is_amd]
    code = assemble(example.asm, target=target, launch=launch, **clauses).bindings.code
    lines, ports, claims = [example.asm, _THREAD_INDEX_CODE[dialect]], writable_buffers, []
    for index, (name, expected) in enumerate(example.expect.items()):
        values = expected if isinstance(expected, list) else [expected] * thread_count
        if len(values) != thread_count:
            raise Error(f"`{name}` must have one value for each of {thread_count} threads, got {len(values)}")
        width, result = code.resolve_storage(name, code.steps[-1].location).width, f"result{index}"
        text, pointer, width = (_format_amd_store if is_amd else _format_ptx_store)(name, width, index)
        lines.append(text)
        ports.append(f"{result}: b{width}[{thread_count}] = [{pointer}]")
        claims += [f"{result}[{thread}] == {value}" for thread, value in enumerate(values)]
    return assemble("\n".join(lines), target=target, launch=launch, out=ports, expect=claims, **clauses)


def _build_program(example: Example, dialect: str, targets: list[str], spec_paths: list[str]) -> Program:
    """Build the program and claim of `example`, for its `target` or else the first valid one of `targets`."""
    if not example.thread_count and any(isinstance(value, list) for value in example.expect.values()):
        raise Error("a list of expected values requires `thread_count`")
    buffer_values = {
        storage_name: value for storage_name, value in example.given.items() if storage_name.startswith("[")
    }
    clauses = {
        "spec": spec_paths,
        "allow": ["missing-wait"],  # an example tests values, not instruction scheduling
        "set": [
            f"{storage_name} = {value}"
            for storage_name, value in example.given.items()
            if storage_name not in buffer_values
        ],
        "in_": [
            f"data{index}: b4[{_get_buffer_width(value) // 4}] = {storage_name}"
            for index, (storage_name, value) in enumerate(buffer_values.items())
        ],
        "assume": [  # one digit at a time, so that each assumption is cheap to satisfy
            f"data{index}[{digit}] == {value} >> {4 * digit} & 15"
            for index, value in enumerate(buffer_values.values())
            for digit in range(_get_buffer_width(value) // 4)
        ],
    }

    def assemble_example(target: str, widths: list[int]) -> Program:
        if example.thread_count:
            return _assemble_launch(example, example.thread_count, dialect, target, clauses)
        results = list(enumerate(zip(example.expect.items(), widths, strict=True)))
        ports = [f"result{index}: b{width} = {storage_name}" for index, ((storage_name, _), width) in results]
        claims = [f"result{index} == {value}" for index, ((_, value), _) in results]
        return assemble(example.asm, target=target, out=ports, expect=claims, **clauses)

    errors = []
    for target in [example.target] if example.target else targets:
        try:
            program = assemble_example(target, [1] * len(example.expect))
        except Error as error:
            errors.append(error)
            continue
        if example.thread_count:
            return program
        bindings = program.bindings
        results = zip(bindings.outputs, example.expect.values(), strict=True)
        widths = [
            _get_buffer_width(value) if port.is_buffer else bindings.register_slices[port].width
            for port, value in results
        ]
        return assemble_example(target, widths)
    raise errors[-1]
