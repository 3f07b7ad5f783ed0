"""Wraps the source text of a PTX fragment in a kernel that executes it once for each row."""

import re
from collections.abc import Iterable, Iterator

from isa_sim.dialects.ptx.header import Version
from isa_sim.hardware.harness import Harness
from isa_sim.loader import LoadedProgram
from isa_sim.machine.operands import Register
from isa_sim.support.comments import strip_comments
from isa_sim.support.errors import Error

_CARRY_FLAG = "CC.CF"
_EXIT_INSTRUCTION = re.compile(r"(?<![\w$%.])(?:ret|exit)(?:\.uni)?\s*;")

# The loads and stores are placed after the fragment, so that its register declarations are in scope.
_KERNEL_TEMPLATE = """\
.version {version}
.target {target}
.address_size 64
.visible .entry kernel(.param .u64 hw_rows, .param .u64 hw_base) {{
.reg .b64 hw_row, hw_wide;
.reg .b32 hw_word, hw_size, hw_thread;
.reg .pred hw_out_of_range;
{declarations}
mov.u32 hw_word, %ctaid.x;
mov.u32 hw_size, %ntid.x;
mov.u32 hw_thread, %tid.x;
mad.lo.u32 hw_thread, hw_word, hw_size, hw_thread;
ld.param.u64 hw_wide, [hw_rows];
cvt.u32.u64 hw_size, hw_wide;
setp.ge.u32 hw_out_of_range, hw_thread, hw_size;
@hw_out_of_range ret;
ld.param.u64 hw_wide, [hw_base];
mad.wide.u32 hw_row, hw_thread, {row_bytes}, hw_wide;
{{
bra hw_load;
hw_fragment:
{fragment}
hw_store:
{stores}
ret;
hw_load:
{loads}
bra hw_fragment;
}}
}}
"""


def is_accessible(register: Register) -> bool:
    return register.name == _CARRY_FLAG or bool(re.fullmatch(r"[\w$%][\w$]*", register.name))


def build_harness(program: LoadedProgram) -> Harness:
    if re.search(r"\.(entry|func|global\s+\.|const\s+\.|local\s+\.)", strip_comments(program.text)):
        raise Error(
            f"{program.name} is a complete module, but has no `launch` clause",
            hint="Add one, such as `--launch block=1`, or pass only the function body.",
        )
    check_set_clauses(program)
    return Harness(program, is_accessible)


def check_set_clauses(program: LoadedProgram) -> None:
    if any("addr(" in clause.body.text for clause in program.clauses.get_by_kind("set")):
        raise Error(
            "hwcheck does not support `addr()` in a `set` clause: buffer addresses differ on a device"
        )


def get_ptx_version(cuda_version: tuple[int, int]) -> Version:
    """Return the newest PTX version that a driver with `cuda_version` compiles."""
    major, minor = cuda_version
    return Version(major - 4, minor - (major == 12 and minor > 5))


def declare_registers(registers: Iterable[Register]) -> Iterator[str]:
    for register in registers:
        if is_accessible(register) and register.name != _CARRY_FLAG:
            yield f".reg .{'pred' if register.width == 1 else f'b{register.width}'} {register.name};"


def generate_load(register: Register, space: str, address: str) -> str:
    """Return the PTX that loads `register` from `address` in the state space `space`. It uses `hw_word`."""
    if register.width > 1:
        return f"ld.{space}.b{register.width} {register.name}, {address};"
    is_carry = register.name == _CARRY_FLAG
    conversion = (
        "add.cc.u32 hw_word, hw_word, -1;" if is_carry else f"setp.ne.u32 {register.name}, hw_word, 0;"
    )
    return f"ld.{space}.b32 hw_word, {address}; {conversion}"


def _generate_store(register: Register, address: str) -> str:
    if register.width > 1:
        return f"st.global.b{register.width} {address}, {register.name};"
    is_carry = register.name == _CARRY_FLAG
    conversion = "addc.u32 hw_word, 0, 0;" if is_carry else f"selp.u32 hw_word, 1, 0, {register.name};"
    return f"{conversion} st.global.b32 {address}, hw_word;"


def _generate_pointer_initializers(harness: Harness) -> Iterator[str]:
    bindings = harness.program.bindings
    for port, region in bindings.regions.items():
        pointer = bindings.register_slices[port].fields[0].register
        yield f"add.u64 {pointer.name}, hw_row, {harness.buffer_offsets[region]};"


def generate_kernel_source(harness: Harness, cuda_version: tuple[int, int]) -> str:
    """Return the PTX module for `harness`, in the PTX version that `cuda_version` supports."""
    program = harness.program
    output_registers = {
        field.register
        for port in program.bindings.outputs
        for field in program.bindings.register_slices[port].fields
    }
    addresses = {register: f"[hw_row+{offset}]" for register, offset in harness.register_offsets.items()}
    loads = [generate_load(register, "global", address) for register, address in addresses.items()]
    return _KERNEL_TEMPLATE.format(
        version=get_ptx_version(cuda_version),
        target=program.target,
        declarations="\n".join(declare_registers(harness.referenced_registers)),
        row_bytes=harness.row.byte_count,
        fragment=_EXIT_INSTRUCTION.sub("bra hw_store;", strip_comments(program.text)),
        stores="\n".join(_generate_store(*item) for item in addresses.items() if item[0] in output_registers),
        loads="\n".join([*loads, *_generate_pointer_initializers(harness)]),
    )
