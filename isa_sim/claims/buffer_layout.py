"""Layout of the ports that share a pointer, such as the fields of an array of structs, in one region."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from isa_sim.claims.ports import Port
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.memory import Region
from isa_sim.support import limits
from isa_sim.support.errors import Error, locate_errors

ConstantEvaluator = Callable[[SourceFragment], int]
_MAX_UNDECLARED_BYTES = 1 << 24  # the emulator stores the gaps between the ports of one region


class Placement(NamedTuple):
    """The position of a port in the bytes of its region, which omit the padding between the region's rows."""

    start: int  # also the distance from the pointer to the first element
    pitch: int  # between two rows of the port


class BufferLayout(NamedTuple):
    """A region that starts at a pointer, and the position of each port in it."""

    region: Region
    placements: dict[Port, Placement]
    address: int | None  # the pointer's value, if `at` specifies it

    def find_element_label(self, distance: int) -> str | None:
        """Return the element at `distance` bytes from the pointer, as if the ports had no last row."""
        labels = []
        for port, (start, pitch) in self.placements.items():
            stride = self.region.stride if self.region.row_count > 1 else pitch
            row, column = (
                divmod(distance - start, stride or 1) if len(port.shape) == 2 else (0, distance - start)
            )
            index = row * port.column_count + 8 * column // port.format.width
            if port.shape and port.element_count and (len(port.shape) == 1 or column < port.row_bytes):
                labels.append((index not in range(port.element_count), port.format_label(index)))
        return min(labels, key=lambda label: label[0])[1] if labels else None


def lay_out_buffer(ports: list[Port], evaluate_constant: ConstantEvaluator) -> BufferLayout:
    """Return the layout of `ports`, which share a pointer, with a region at address 0.

    Loads can access the gaps between the ports, as a vector load of a struct does. Stores cannot.
    """
    ports_by_offset: dict[int, list[Port]] = {}
    for port in ports:
        ports_by_offset.setdefault(evaluate_constant(port.offset) if port.offset else 0, []).append(port)
    extents: dict[Port, Region] = {}  # the bytes of each port, at addresses relative to the pointer
    for offset, group in sorted(ports_by_offset.items()):
        stride = _resolve_stride(group, evaluate_constant)
        extents |= {port: Region(port.name, offset, port.row_bytes, port.row_count, stride) for port in group}
    _check_disjoint_inputs(extents)
    region = _build_enclosing_region(list(extents.values()))
    with locate_errors(ports[-1].clause.body.location):
        gap_bytes = region.size - sum(extent.size for extent in extents.values())
        limits.check_limit(gap_bytes, _MAX_UNDECLARED_BYTES, "bytes between the ports that share a pointer")
        address = _resolve_address(extents, evaluate_constant)
    outputs = [extent for port, extent in extents.items() if not port.is_input]
    # An in-place conversion can use all of its input as scratch memory.
    parts = _merge_extents(
        [
            extent
            for extent in extents.values()
            if extent in outputs or any(map(extent.overlaps_region, outputs))
        ]
    )
    is_fully_writable = [(part.address, part.size) for part in parts] == [(0, region.size)]
    region = replace(region, writable=bool(outputs), writable_parts=() if is_fully_writable else tuple(parts))
    placements = {
        port: Placement(extent.address, extent.stride if region.row_count == 1 else region.row_bytes)
        for port, extent in extents.items()
    }
    return BufferLayout(region, placements, address)


def _resolve_stride(ports: list[Port], evaluate_constant: ConstantEvaluator) -> int:
    """Return the stride of `ports`, which start at one address and so must have the same rows."""
    first_port, last_port = ports[0], ports[-1]
    with locate_errors(last_port.clause.body.location):
        strides = {evaluate_constant(port.stride) for port in ports if port.stride}
        row_bytes = max(port.row_bytes for port in ports)
        if len(input_names := [port.name for port in ports if port.is_input]) > 1:
            raise _build_overlap_error(*input_names[:2])
        port_names = f"`{first_port.name}` and `{last_port.name}`"
        if len(strides) > 1 or len({port.row_count for port in ports}) > 1:
            raise Error(f"{port_names} share a buffer, but differ in row count or stride")
        if not strides and first_port.row_count > 1 and len({port.row_bytes for port in ports}) > 1:
            raise Error(f"{port_names} share a buffer, but their rows differ in length; specify its `stride`")
        stride = min(strides, default=row_bytes)
        if stride < row_bytes:
            raise Error(f"`stride` must be at least the row size of {row_bytes} bytes, got {stride}")
    return stride


def _resolve_address(extents: dict[Port, Region], evaluate_constant: ConstantEvaluator) -> int | None:
    """Return the pointer that the `at` addresses of the ports imply, or None if no port has one."""
    pointers = {
        evaluate_constant(port.address) - extent.address: port.name
        for port, extent in extents.items()
        if port.address
    }
    if len(names := list(pointers.values())) > 1:
        raise Error(f"`{names[0]}` and `{names[1]}` share a buffer, but differ in the address of its start")
    if min(pointers, default=0) < 0:
        raise Error(f"the address of `{names[0]}` must be at least its offset from the pointer")
    return min(pointers, default=None)


def _build_overlap_error(first_name: str, second_name: str) -> Error:
    return Error(
        f"inputs `{first_name}` and `{second_name}` overlap: they cannot share the bytes of a buffer",
        hint="Give each its own offset, as in `= [arg0 + 2]`, and each field of a struct a `stride`.",
    )


def _check_disjoint_inputs(extents: dict[Port, Region]) -> None:
    for first, second in combinations([port for port in extents if port.is_input], 2):
        if extents[first].overlaps_region(extents[second]):
            with locate_errors(second.clause.body.location):
                raise _build_overlap_error(first.name, second.name)


def _have_same_rows(extents: list[Region], start: int) -> bool:
    """Return whether row n of each of `extents` is within stride n from the address `start`."""
    first = extents[0]
    return all(
        (extent.row_count, extent.stride) == (first.row_count, first.stride)
        and extent.address + extent.row_bytes <= start + first.stride
        for extent in extents
    )


def _build_enclosing_region(extents: list[Region], start: int = 0) -> Region:
    """Return the region from `start` that contains `extents`. It has their rows if they all agree."""
    first = extents[0]
    if _have_same_rows(extents, start):
        row_end = max(extent.address + extent.row_bytes for extent in extents)
        return replace(first, address=start, row_bytes=row_end - start)
    size = max(extent.end for extent in extents) - start
    return Region(first.name, start, size, 1, size)


def _merge_extents(extents: list[Region]) -> list[Region]:
    """Replace those `extents` that together cover a region without gaps by that region."""
    parts: list[Region] = []
    for extent in extents:  # in order of address
        for index, part in enumerate(parts):
            are_rows_adjacent = extent.address <= part.address + part.row_bytes and _have_same_rows(
                [part, extent], part.address
            )
            are_contiguous = extent.address <= part.end and all(
                other.size == other.end - other.address for other in (part, extent)
            )
            if are_rows_adjacent or are_contiguous:
                merged = _build_enclosing_region([part, extent], part.address)
                parts[index] = replace(merged, name=f"{part.name}, {extent.name}")
                break
        else:
            parts.append(extent)
    return parts
