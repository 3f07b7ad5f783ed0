"""Allocation of memory regions, with rows, strides and addresses, for buffer ports."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

from isa_sim.claims.buffer_layout import BufferLayout, ConstantEvaluator, lay_out_buffer
from isa_sim.claims.ports import Port
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.memory import Region
from isa_sim.machine.operands import RegisterSlice
from isa_sim.support.errors import Error

_PREFERRED_LANE_SHIFT = 40


def allocate_buffers(
    code: AssembledCode, register_slices: Mapping[Port, RegisterSlice], evaluate_constant: ConstantEvaluator
) -> Iterator[BufferLayout]:
    """Yield the layout of each group of buffer ports that share a pointer in `register_slices`.

    `evaluate_constant` evaluates offsets, strides and addresses, which can refer to earlier buffers.
    """
    ports_by_pointer: dict[RegisterSlice, list[Port]] = {}
    for port, pointer in register_slices.items():
        if port.is_buffer:
            ports_by_pointer.setdefault(pointer, []).append(port)
    allocated_regions = list(code.regions)
    # Allocate the buffers with explicit addresses first, so that the others can avoid them.
    for ports in sorted(ports_by_pointer.values(), key=lambda ports: not any(port.address for port in ports)):
        layout = lay_out_buffer(ports, evaluate_constant)
        region = _assign_address(code, layout, allocated_regions)
        for other in allocated_regions:
            if region.overlaps_region(other):
                raise Error(
                    f"buffer `{region.name}` at {region.address:#x} overlaps `{other.name}`",
                    ports[-1].clause.body.location,
                )
        has_scalar_pointer = any(field.register.uniform for field in register_slices[ports[0]].fields)
        region = replace(region, is_per_lane=code.wave_size > 1 and not has_scalar_pointer)
        if code.launch:
            region = replace(region, find_element_label=layout.find_element_label)
        allocated_regions.append(region)
        yield layout._replace(region=region)


def choose_lane_shifts(regions: Sequence[Region], wave_size: int, pointer_width: int) -> list[int]:
    """Return the bit offsets at which an address of `pointer_width` bits holds the lane index.

    The first offset selects bits that are zero in all `regions`. If it is in the high word, a second offset
    is in the low word, so that a pointer whose halves come from different lanes is out of bounds.
    """
    lane_bits = wave_size.bit_length() - 1

    def is_constant_above(shift: int) -> bool:
        return all(region.address >> shift == region.end >> shift for region in regions)

    for shift in chain(range(_PREFERRED_LANE_SHIFT, 64), range(_PREFERRED_LANE_SHIFT - 1, 0, -1)):
        is_unused = not any(region.address >> shift & wave_size - 1 for region in regions)
        if shift + lane_bits <= pointer_width and is_constant_above(shift) and is_unused:
            low_shifts = range(32 - lane_bits if shift >= 32 else 0, 0, -1)
            return [shift, *islice(filter(is_constant_above, low_shifts), 1)]
    raise Error(
        f"a {pointer_width}-bit pointer cannot address a separate buffer for each of {wave_size} lanes",
        hint="Pass the buffer's address in a 64-bit register pair, or set a lower address with `at`.",
    )


def _assign_address(code: AssembledCode, layout: BufferLayout, allocated_regions: list[Region]) -> Region:
    """Return the region of `layout` at its address. A default one is kept apart from `allocated_regions`."""
    region, spacing = layout.region, code.address_spacing
    address = code.first_address if layout.address is None else layout.address
    while layout.address is None and any(
        replace(region, address=address).shares_aligned_block(other, spacing) for other in allocated_regions
    ):
        address += spacing
    parts = tuple(replace(part, address=address + part.address) for part in region.writable_parts)
    return replace(region, address=address, writable_parts=parts)
