"""Memory regions, the translation of addresses to byte offsets, and symbolic memory contents."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

from isa_sim.ir.bits import concatenate_bytes, extract_bits, select_by_index
from isa_sim.ir.demanded_bits import compute_support
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import (
    ZERO,
    FieldLayout,
    Int,
    build_constant,
    build_pointer_lane,
    disjoin,
    divide_unsigned,
    equal,
    is_pointer_lane,
    less_than,
    logical_not,
    maximum,
    minimum,
    read_from_lane,
    select,
)
from isa_sim.machine.address_cases import StoreCase, split_store
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.support import limits

_MIN_ENUMERATED_RANGE, _MAX_ENUMERATED_NODES = 64, 64


@dataclass(frozen=True)
class Region:
    """A buffer of `row_count` rows, `stride` bytes apart. The padding between rows is out of bounds."""

    name: str
    address: int
    row_bytes: int
    row_count: int = 1
    stride: int = 0
    writable: bool = True
    contents: bytes | None = None  # if None, the bytes that no port initializes are unspecified
    is_per_lane: bool = False  # each lane of the wave has an instance; `address` is that of lane 0
    scope: Literal["thread", "block", "grid"] = "grid"  # in a launch, each of these has its own instance
    # If there are any, each store must lie within one of these parts of the region.
    writable_parts: tuple[Region, ...] = ()
    # Names the element at a distance in bytes from `address`, which can be out of bounds.
    find_element_label: Callable[[int], str | None] | None = field(default=None, compare=False)

    @property
    def size(self) -> int:
        return self.row_count * self.row_bytes

    @cached_property
    def end(self) -> int:
        return (
            self.address
            + max(0, self.row_count - 1) * self.stride
            + (self.row_bytes if self.row_count else 0)
        )

    def shares_aligned_block(self, other: Region, spacing: int) -> bool:
        """Return whether this region and `other` both intersect one aligned block of `spacing` bytes.

        Each region includes one byte past its end.
        """
        return (
            self.address // spacing <= other.end // spacing
            and other.address // spacing <= self.end // spacing
        )

    def overlaps_region(self, other: Region) -> bool:
        if self.address >= other.end or other.address >= self.end or not self.size or not other.size:
            return False
        if self.row_count > other.row_count:
            return other.overlaps_region(self)
        rows = range(self.row_count)
        if self.row_count > 1 and self.stride == other.stride:  # the overlap then repeats in each row
            rows = rows[max(0, (other.address - self.address) // self.stride - 1) :][:3]
        starts = (self.address + row * self.stride for row in rows)
        return any(other._overlaps_range(start, start + self.row_bytes) for start in starts)

    def _overlaps_range(self, start: int, stop: int) -> bool:
        row = max(0, (start - self.address - self.row_bytes) // max(self.stride, self.row_bytes) + 1)
        return row < self.row_count and self.address + row * self.stride < stop

    def locate_access(self, address: Int, size: int) -> tuple[Int, Int]:
        """Return whether all `size` bytes at `address` are in bounds, and their offset without padding."""
        if address.hi < self.address or address.lo > self.end - size:
            return ZERO, ZERO
        distance = address - self.address
        is_inside = logical_not(less_than(distance, 0) | less_than(self.end - size, address))
        if is_inside is ZERO or size > self.size:
            return ZERO, ZERO
        distance = minimum(maximum(distance, 0), self.end - self.address - size)
        if self.row_count == 1 or self.stride == self.row_bytes:
            return is_inside, distance
        row = divide_unsigned(distance, ZERO + self.stride)
        column = distance - row * self.stride
        offset = minimum(maximum(row * self.row_bytes + column, 0), self.size - size)
        return is_inside & less_than(column, self.row_bytes - size + 1), offset


class AccessCandidate(NamedTuple):
    """A region that may contain a memory access."""

    is_inside: Int  # the condition under which it contains the access
    offset: Int  # of the access, in the layout's byte array
    is_writable: bool
    lane: Int | None = None  # the lane whose instance is accessed; None for the executing lane
    region: Region | None = None


class MemoryLayout:
    """Maps the regions to consecutive ranges of one byte array for each lane.

    Lane n's instance of a per-lane region has n XORed into its address at each of `lane_shifts`.
    The address bits at the first shift are otherwise clear.
    With `has_access_marks`, the array has a second half that records how each byte has been accessed.
    Each store writes those marks, unless `has_custom_marks` leaves them to the dialect.
    """

    def __init__(
        self,
        regions: Sequence[Region],
        wave_size: int = 1,
        lane_shifts: Sequence[int] = (),
        has_access_marks: bool = False,
        has_custom_marks: bool = False,
    ) -> None:
        self.region_offsets: dict[Region, int] = {}
        self.data_size = 0
        for region in regions:
            self.region_offsets[region] = self.data_size
            self.data_size += region.size
        self._wave_size, self._lane_shifts = wave_size, lane_shifts
        self.has_access_marks, self.has_custom_marks = has_access_marks, has_custom_marks
        self.size = self.data_size * (1 + has_access_marks)

    def get_address(self, region: Region) -> Int:
        """Return the address of the executing lane's instance of `region`."""
        address = build_constant(region.address)
        return (
            self._toggle_lane_bits(address, build_pointer_lane(self._wave_size))
            if region.is_per_lane
            else address
        )

    def _toggle_lane_bits(self, address: Int, lane: Int) -> Int:
        for shift in self._lane_shifts:
            address ^= lane << shift
        return address

    def split_address(self, address: Int, region: Region) -> tuple[Int, Int | None]:
        """Return `address` relative to lane 0's instance of `region`, and its lane (None if it is shared)."""
        if not region.is_per_lane:
            return address, None
        lane = address >> self._lane_shifts[0] & self._wave_size - 1
        return self._toggle_lane_bits(address, lane), lane

    def find_region(self, offset: int) -> Region:
        """Return the region of the byte, or of the access mark, at `offset`."""
        offset %= self.data_size
        return next(region for region, start in self.region_offsets.items() if offset < start + region.size)

    def get_mark_offset(self, offset: Int) -> Int:
        """Return the offset of the access mark of the byte at `offset`."""
        return offset + self.data_size

    def _localize_address(self, address: Int) -> Int | None:
        """Return `address` relative to lane 0's buffers, if it derives from this lane's pointers only.

        The access then depends on no other lane, even where its offset depends on the data.
        """
        pointer_lane, nodes = build_pointer_lane(self._wave_size), sort_topologically([address])
        foreign_nodes = sort_topologically(node.args[0] for node in nodes if node.op == "from_lane")
        if pointer_lane not in nodes or pointer_lane in foreign_nodes:
            return None
        # The traversal stops at `pointer_lane`, whose constant argument is only a tag.
        if any(map(self._is_absolute_pointer, sort_topologically([address], {pointer_lane: None}))):
            return None
        return substitute_nodes([address], {pointer_lane: ZERO})[0]

    def _is_absolute_pointer(self, node: Node) -> bool:
        """Return whether `node` has the low word of an address in lane 0's buffers, and no lane number."""
        if node.op not in ("const", "fields") or any(map(is_pointer_lane, node.args)):
            return False
        constant = node.get_data(int) if node.op == "const" else node.get_data(FieldLayout).xor_mask
        return any(
            region.is_per_lane and (constant - region.address) % (1 << 32) <= region.end - region.address
            for region in self.region_offsets
        )

    def iter_candidates(self, address: Int, size: int, is_write: bool) -> Iterator[AccessCandidate]:
        """Yield each region that may contain the `size` bytes at `address` and permits the access."""
        localized_address = self._localize_address(address) if self._lane_shifts else None
        for region, start in self.region_offsets.items():
            local_address, lane = (
                self.split_address(address, region)
                if localized_address is None
                else (localized_address, None)
            )
            is_inside, offset = region.locate_access(local_address, size)
            if is_write and region.writable_parts:
                is_inside &= disjoin(
                    part.locate_access(local_address, size)[0] for part in region.writable_parts
                )
            if is_inside is not ZERO and (region.writable or not is_write):
                yield AccessCandidate(is_inside, offset + start, region.writable, lane, region)

    def describe_address(self, address: int) -> str:
        """Return a description of `address` relative to the nearest region, for an error message."""
        if not self.region_offsets:
            return f"{address:#x} (no buffer is defined)"
        local_addresses = {
            region: self.split_address(build_constant(address), region)[0].lo
            for region in self.region_offsets
        }
        region = min(
            local_addresses,
            key=lambda region: max(
                region.address - local_addresses[region], local_addresses[region] - region.end + 1
            ),
        )
        distance = local_addresses[region] - region.address
        position = f"{region.name} {'+' if distance >= 0 else '-'} {abs(distance)}"
        extent = f"{region.size} bytes"
        if region.row_count > 1 and distance >= 0:
            position += f": row {distance // region.stride}, byte {distance % region.stride}"
            extent = f"{region.row_count} rows of {region.row_bytes} bytes, stride {region.stride}"
        if region.find_element_label and (label := region.find_element_label(distance)):
            position += f", the address of {label}"
        permission = "" if region.writable else "read-only, "
        if region.writable_parts:
            permission = f"writable only in {', '.join(part.name for part in region.writable_parts)}, "
        return (
            f"{address:#x} ({position}; `{region.name}` is {permission}{extent} at {address - distance:#x})"
        )


class ByteMemory(Protocol):
    """The byte array of a `MemoryLayout`. All offsets are in bounds."""

    def read_bytes(self, offset: Int, size: int, lane: Int | None = None) -> Int:
        """Return `size` bytes at `offset` in the array of `lane`, or of the executing lane if it is None."""

    def write_bytes(self, offset: Int, size: int, value: Int, enabled: Int) -> None: ...


class SymbolicMemory:
    """A `ByteMemory` with an expression for each byte. `get_initial_byte` supplies the unwritten bytes."""

    def __init__(
        self,
        get_initial_byte: Callable[[int], Int],
        stored_bytes: dict[int, Int] | None = None,
        wave_size: int = 1,
    ) -> None:
        self._get_initial_byte, self._stored_bytes = get_initial_byte, stored_bytes or {}
        self._wave_size = wave_size

    def read_byte(self, offset: int) -> Int:
        return self._stored_bytes[offset] if offset in self._stored_bytes else self._get_initial_byte(offset)

    def _concatenate_bytes(self, offset: int, size: int) -> Int:
        return concatenate_bytes([self.read_byte(offset + index) for index in range(size)])

    def read_bytes(self, offset: Int, size: int, lane: Int | None = None) -> Int:
        table = [self._concatenate_bytes(start, size) for start in _get_offset_range(offset)]
        if lane is not None:
            table = [read_from_lane(value, lane, self._wave_size) for value in table]
        return select_by_index(table, offset - offset.lo, select)

    def write_bytes(self, offset: Int, size: int, value: Int, enabled: Int) -> None:
        cases = (
            split_store(offset, value, enabled) if offset.hi - offset.lo >= _MIN_ENUMERATED_RANGE else None
        )
        if cases is None:
            cases = [
                StoreCase(start, value, enabled & equal(offset, start))
                for start in _enumerate_offsets(offset)
            ]
        for case in cases:
            for index in range(0 if case.enabled is ZERO else size):
                byte, byte_offset = extract_bits(case.value, 8 * index, 8), case.offset + index
                self._stored_bytes[byte_offset] = select(case.enabled, byte, self.read_byte(byte_offset))

    def copy(self) -> SymbolicMemory:
        return SymbolicMemory(self._get_initial_byte, dict(self._stored_bytes), self._wave_size)

    def select_changes(
        self, select_path: Callable[[Int, Int], Int], new: SymbolicMemory, baseline: SymbolicMemory
    ) -> SymbolicMemory:
        """Return a copy in which `select_path` merges each byte of `new` that differs from `baseline`."""
        merged = self.copy()
        for offset in sorted(
            {offset for offset, _ in new._stored_bytes.items() ^ baseline._stored_bytes.items()}
        ):
            merged._stored_bytes[offset] = select_path(new.read_byte(offset), self.read_byte(offset))
        return merged


def _get_offset_range(offset: Int) -> range:
    limits.check_limit(
        offset.hi - offset.lo, limits.MAX_CLAIM_ELEMENTS, "bytes that one data-dependent address can reach"
    )
    return range(offset.lo, offset.hi + 1)


def _enumerate_offsets(offset: Int) -> Sequence[int]:
    """Return the values that `offset` can take, which are few if it depends on few input bits."""
    offset_range = _get_offset_range(offset)
    if (
        len(offset_range) < _MIN_ENUMERATED_RANGE
        or len(nodes := sort_topologically([offset])) > _MAX_ENUMERATED_NODES
    ):
        return offset_range
    masks = compute_support([offset])
    bits = [(node, 1 << bit) for node, mask in masks.items() for bit in range(node.width) if mask >> bit & 1]
    if 4 << len(bits) > len(offset_range) or any(node.op in ("lane", "from_lane") for node in nodes):
        return offset_range
    offsets = set()
    for assignment in range(1 << len(bits)):
        values = {node: ZERO for node in nodes if node.op == "var"}
        for index, (node, bit) in enumerate(bits):
            values[node] |= bit * (assignment >> index & 1)
        offsets.add(substitute_nodes([offset], values)[0].lo)
    return sorted(offsets)
