"""The memory that the runtime fills for a launch: the argument segment and the dispatch packet.

The layouts are those of LLVM's "User Guide for AMDGPU Backend" and of the HSA system architecture.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from isa_sim.dialects.amd.kernel_metadata import KernelArgument
from isa_sim.dialects.base import AssemblyRequest
from isa_sim.dialects.launch_indices import GridSize
from isa_sim.ir.integers import all_ones
from isa_sim.machine.launch import Launch
from isa_sim.machine.memory import Region
from isa_sim.machine.operands import Immediate, Operand, Register, RegisterSlice
from isa_sim.support.errors import Error

ARGUMENT_NAME = re.compile(r"arg(0|[1-9][0-9]?)")
HIDDEN_ARGUMENT_BYTES = 256
_ARGUMENT_SEGMENT_ADDRESS, _DISPATCH_PACKET_ADDRESS, _DISPATCH_PACKET_BYTES = 0x20_0000, 0x10_0000, 64
_MAX_LOAD_BYTES = 64  # a compiler can widen the load of the last argument to such an aligned block
_WORD_BYTES = 8
# The offset of the x component and the size of each, from version 5 of the code object.
_HIDDEN_VECTORS = {
    "block_count": (0, 4),
    "group_size": (12, 2),
    "remainder": (18, 2),
    "global_offset": (40, 8),
}
_DYNAMIC_LDS_SIZE = KernelArgument(120, 4, "hidden_dynamic_lds_size")


class SegmentField(NamedTuple):
    """`size` bytes at `offset` in a segment, which hold `value`."""

    offset: int
    size: int
    value: Operand


class Segment(NamedTuple):
    """A region whose `fields` the first step of a launch stores. Its other bytes are unspecified."""

    region: Region
    fields: list[SegmentField]


def list_hidden_arguments(start: int) -> list[KernelArgument]:
    """Return the hidden arguments that describe a launch, in their standard layout at offset `start`."""
    return [
        *(
            KernelArgument(start + offset + size * index, size, f"hidden_{name}_{axis}")
            for name, (offset, size) in _HIDDEN_VECTORS.items()
            for index, axis in enumerate("xyz")
        ),
        _DYNAMIC_LDS_SIZE._replace(offset=start + _DYNAMIC_LDS_SIZE.offset),
    ]


def infer_arguments(request: AssemblyRequest, segment_size: int) -> list[KernelArgument]:
    """Lay out the arguments of a kernel that has no metadata, from the clauses of `request`.

    A buffer takes 8 bytes, another port the size of its format, and a `set` clause 4 bytes.
    """
    indices = [int(match[1]) for name in request.storage_widths if (match := ARGUMENT_NAME.fullmatch(name))]
    arguments, end = [], 0
    for index in range(max(indices, default=-1) + 1):
        if (name := f"arg{index}") not in request.storage_widths:
            raise Error(
                f"the kernel has no metadata, so the offset of `arg{max(indices)}` depends on the size of "
                f"`{name}`, which no clause names",
                hint=f"Declare a port for `{name}`.",
            )
        size = 8 if name in request.buffers else -(-request.storage_widths[name] // 8) or 4
        offset = end + -end % min(size & -size, _WORD_BYTES)
        arguments.append(KernelArgument(offset, size, "by_value"))
        end = offset + size
    hidden_start = end + -end % _WORD_BYTES
    has_hidden_arguments = segment_size == hidden_start + HIDDEN_ARGUMENT_BYTES
    if segment_size and not (has_hidden_arguments or end <= segment_size <= hidden_start):
        raise Error(
            f"the kernel has no metadata, and the arguments that the clauses name take {end} bytes, but "
            f"`.amdhsa_kernarg_size` is {segment_size}",
            hint="Declare a port for each argument, in a format of its size.",
        )
    return arguments + list_hidden_arguments(hidden_start) * has_hidden_arguments


def create_argument_registers(arguments: Sequence[KernelArgument]) -> dict[str, RegisterSlice]:
    """Return the registers that hold each explicit one of `arguments`, by its name in clauses."""
    slices = {}
    for index, argument in enumerate(_select_explicit(arguments)):
        name, width = f"arg{index}", 8 * argument.size
        bit_ranges = [(low, min(low + 8 * _WORD_BYTES, width)) for low in range(0, width, 8 * _WORD_BYTES)]
        slices[name] = RegisterSlice.from_registers(
            *(
                Register(name if len(bit_ranges) == 1 else f"{name}[{stop - 1}:{start}]", stop - start)
                for start, stop in bit_ranges
            )
        )
    return slices


def _select_explicit(arguments: Sequence[KernelArgument]) -> list[KernelArgument]:
    return [argument for argument in arguments if not argument.kind.startswith("hidden_")]


def build_argument_segment(
    arguments: Sequence[KernelArgument], registers: Mapping[str, RegisterSlice], launch: Launch, size: int
) -> Segment:
    """Return the segment of at least `size` bytes that holds `arguments`, given their `registers`."""
    fields = [
        SegmentField(argument.offset + bit_offset // 8, field.width // 8, RegisterSlice((field,)))
        for argument, storage in zip(_select_explicit(arguments), registers.values(), strict=True)
        for field, bit_offset in storage.iter_field_offsets()
    ]
    values = {_DYNAMIC_LDS_SIZE.kind: launch.shared_bytes}
    grid_sizes = {f"hidden_block_count_{name}": GridSize(launch, axis, 32) for axis, name in enumerate("xyz")}
    fields += [
        SegmentField(item.offset, item.size, grid_sizes[item.kind])
        for item in arguments
        if item.kind in grid_sizes
    ]
    for name, vector in (
        ("group_size", launch.block),
        ("remainder", (0, 0, 0)),
        ("global_offset", (0, 0, 0)),
    ):
        values |= {f"hidden_{name}_{axis}": value for axis, value in zip("xyz", vector, strict=True)}
    fields += _merge_constants([(item, values[item.kind]) for item in arguments if item.kind in values])
    size = max([size, *(argument.offset + argument.size for argument in arguments)])
    size += -size % _MAX_LOAD_BYTES
    return Segment(
        Region("kernel arguments", _ARGUMENT_SEGMENT_ADDRESS, size, writable=False, scope="thread"), fields
    )


def build_unspecified_hidden_arguments() -> Region:
    """Return the hidden arguments of an unknown launch, which a function reads for values like `blockDim`."""
    return Region("hidden arguments", _ARGUMENT_SEGMENT_ADDRESS, HIDDEN_ARGUMENT_BYTES, writable=False)


def build_dispatch_packet(launch: Launch, lds_bytes: int) -> Segment:
    """Return the packet with the sizes of a block and of the grid in threads, and with `lds_bytes`."""
    constants = [
        *((KernelArgument(4 + 2 * axis, 2, ""), size) for axis, size in enumerate((*launch.block, 0))),
        (KernelArgument(28, 4, ""), lds_bytes),
    ]
    region = Region(
        "dispatch packet", _DISPATCH_PACKET_ADDRESS, _DISPATCH_PACKET_BYTES, writable=False, scope="thread"
    )
    grid_fields = [
        SegmentField(12 + 4 * axis, 4, GridSize(launch, axis, 32, launch.block[axis])) for axis in range(3)
    ]
    return Segment(
        region, sorted([*_merge_constants(constants), *grid_fields], key=lambda field: field.offset)
    )


def _merge_constants(constants: Sequence[tuple[KernelArgument, int]]) -> Iterator[SegmentField]:
    """Yield fields for `constants`, of which adjacent ones in the same aligned word share a field."""
    start = size = bits = 0
    for argument, value in constants:
        if size and (argument.offset != start + size or argument.offset % _WORD_BYTES == 0):
            yield SegmentField(start, size, Immediate(bits))
            size = bits = 0
        start = start if size else argument.offset
        bits |= (value & all_ones(8 * argument.size)) << 8 * size
        size += argument.size
    if size:
        yield SegmentField(start, size, Immediate(bits))
