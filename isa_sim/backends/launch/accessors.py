"""Typed access, in numba, to the arrays that a `LAUNCH` record points to."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from isa_sim.backends.interpreter.pointers import define_native_function, define_record_getter, to_pointer
from isa_sim.backends.launch import records

get_launch = define_record_getter(records.LAUNCH)
get_region = define_record_getter(records.REGION)
get_site = define_record_getter(records.SITE)
get_seat = define_record_getter(records.SEAT)
get_history_entry = define_record_getter(records.HISTORY_ENTRY)
get_pending_access = define_record_getter(records.PENDING_ACCESS)
get_arrival = define_record_getter(records.ARRIVAL)
get_barrier = define_record_getter(records.BARRIER)


@define_native_function
def get_slot(launch: Any, slot: int) -> Any:
    """Return a pointer to the word of each lane in `slot`."""
    return to_pointer(launch.slots + 4 * launch.tile_lanes * slot, types.uint32)


@define_native_function
def is_same_group(launch: Any, lane: int, other_lane: int) -> bool:
    """Return whether `lane` and `other_lane` are in one lockstep group, whose steps are totally ordered."""
    return (lane ^ other_lane) >> launch.group_shift == 0  # type: ignore[no-any-return]


@define_native_function
def get_history(launch: Any, seat_index: int) -> int:
    """Return the address of the first history entry of the block in `seat_index`."""
    return launch.history + seat_index * launch.history_capacity * records.HISTORY_ENTRY_BYTES  # type: ignore[no-any-return]


@define_native_function
def get_memos(launch: Any, index: int) -> Any:
    """Return a pointer to the serial number of each lane's last entry for the site `index // 2`.

    The entries that begin a list have an even `index`.
    """
    return to_pointer(launch.memos + 8 * launch.tile_lanes * index, types.int64)


@define_native_function
def find_region(launch: Any, offset: int) -> int:
    """Return the index of the region that contains `offset`, or that of the last region."""
    index = 0
    while index < launch.region_count - 1 and get_region(launch.regions, index).end <= offset:
        index += 1
    return index


@define_native_function
def read_bytes(address: int, size: int) -> int:
    if size == 4:
        return types.int64(to_pointer(address, types.uint32)[0])  # type: ignore[no-any-return]
    value = types.int64(to_pointer(address + size - 1, types.uint8)[0]) << 8 * (size - 1)
    return value | to_pointer(address, types.uint16)[0] if size > 1 else value  # type: ignore[no-any-return]


@define_native_function
def write_bytes(address: int, size: int, value: int) -> None:
    if size == 4:
        to_pointer(address, types.uint32)[0] = value
        return
    if size > 1:
        to_pointer(address, types.uint16)[0] = value
    to_pointer(address + size - 1, types.uint8)[0] = value >> 8 * (size - 1)


@define_native_function
def has_gap(element_mask: int, distance: int, size: int) -> bool:
    return element_mask != 0 and read_bytes(element_mask + distance, size) != (1 << 8 * size) - 1


@intrinsic  # type: ignore[untyped-decorator]
def call_segment(context: Any, address: Any, code: Any, slots: Any, tile: Any, lanes: Any, pc: Any) -> Any:
    """Call the function at `address`, which has the interpreter's signature, on the segment at `pc`.

    The `code` has no uniforms and no arrays, so the interpreter ignores the last two arguments.
    """

    def emit_call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int64 = ir.IntType(64)
        function = builder.inttoptr(args[0], ir.FunctionType(int64, [int64] * 6).as_pointer())
        return builder.call(function, [*args[1:], int64(0)])

    return types.int64(*[types.int64] * 6), emit_call
