"""The scheduler's main loop, in numba. This module is imported only on a disk cache miss."""

from typing import Any

from numba import types

from isa_sim.backends.interpreter.pointers import define_native_function, export_function, to_pointer
from isa_sim.backends.launch import records, synchronization
from isa_sim.backends.launch.accessors import call_segment, get_launch, get_region, get_seat, get_slot
from isa_sim.backends.launch.fast_access import load_words
from isa_sim.backends.launch.memory_access import (
    access_words,
    arbitrate_lanes,
    check_stored_words,
)
from isa_sim.backends.launch.race_detection import complete_pending_accesses
from isa_sim.backends.launch.records import BARRIER_COUNT, EXITED, RUNNING


@define_native_function
def _fill_words(words: Any, start: int, stop: int, value: int) -> None:
    for index in range(start, stop):
        words[index] = value


@define_native_function
def _start_block(launch: Any, seat_index: int) -> None:
    """Initialize the registers and the memory of the next block, in the lanes of `seat_index`."""
    row, block_index = divmod(launch.next_block, launch.grid_size)
    launch.next_block += 1
    first_lane = seat_index * launch.block_lanes
    end_lane, padding_lane = first_lane + launch.block_lanes, first_lane + launch.thread_count
    initial_words = to_pointer(launch.initial_words + 4 * launch.word_count * row, types.uint32)
    # These words are shared by all blocks of the row, and the scheduler's slots are otherwise 0 in them.
    initial_words[records.BLOCK_SLOT], initial_words[records.TIMESTAMP_SLOT] = block_index, launch.time
    initial_words[records.ROW_SLOT], initial_words[records.SEAT_SLOT] = row, seat_index
    grid_row, initial_words[records.COORDINATE_SLOT] = divmod(block_index, launch.grid_width)
    z, y = divmod(grid_row, launch.grid_height)
    initial_words[records.COORDINATE_SLOT + 1], initial_words[records.COORDINATE_SLOT + 2] = y, z
    for slot in range(launch.initialized_count):
        _fill_words(get_slot(launch, slot), first_lane, end_lane, types.int64(initial_words[slot]))
    threads, lanes = get_slot(launch, records.THREAD_SLOT), get_slot(launch, records.LANE_SLOT)
    for lane in range(first_lane, end_lane):
        threads[lane], lanes[lane] = lane - first_lane, lane
    for lane in range(padding_lane, end_lane):
        get_slot(launch, records.PRIORITY_SLOT)[lane] = EXITED
        get_slot(launch, records.EXITED_SLOT)[lane] = 1
        get_slot(launch, records.PC_SLOT)[lane] = launch.end_pc
    seat = get_seat(launch.seats, seat_index)
    seat.block_serial = seat.interval_serial = seat.next_serial
    seat.signal_time = seat.ordered_time = 0
    for index in range(launch.region_count):
        region = get_region(launch.regions, index)
        if region.instance_slot != records.ROW_SLOT:
            size = region.stride * (launch.block_lanes if region.instance_slot == records.LANE_SLOT else 1)
            data, fill = to_pointer(region.data + seat_index * size, types.uint8), region.fill
            for byte in range(size):
                data[byte] = fill
    for identifier in range(BARRIER_COUNT if launch.has_counted_barriers else 0):
        synchronization.reset_barrier(launch, seat_index * BARRIER_COUNT + identifier, types.int64(0))


@define_native_function
def _schedule_lanes(launch: Any) -> int:
    """Activate the lanes with the lowest priority, after starting the next tile if all have exited."""
    priorities, active = get_slot(launch, records.PRIORITY_SLOT), get_slot(launch, records.ACTIVE_SLOT)
    lane_count = launch.tile_lanes
    while True:
        priority = priorities[0]
        for lane in range(lane_count):
            priority = min(priority, priorities[lane])
        if priority < records.WAITING:
            break
        if priority != EXITED:
            has_progress = False
            for index in range(launch.seat_count * BARRIER_COUNT):
                has_progress |= synchronization.try_complete_barrier(launch, index)
            if not has_progress:
                return records.DEADLOCK
            continue
        taints, rows = get_slot(launch, records.TAINT_SLOT), get_slot(launch, records.ROW_SLOT)
        for lane in range(lane_count):
            if taints[lane]:
                to_pointer(launch.row_flags, types.uint8)[rows[lane]] |= records.TAINTED_ROW
        if launch.next_block == launch.end_block:
            return records.FINISHED
        for seat_index in range(min(launch.seat_count, launch.end_block - launch.next_block)):
            _start_block(launch, seat_index)
    if not launch.issue_budget:
        return records.PAUSED
    launch.issue_budget -= 1
    launch.has_overwrite = 0
    for lane in range(lane_count):
        active[lane] = priorities[lane] == priority
    # The window is the range of lanes that the interpreter executes. It works in units of 64.
    first_lane, last_lane = 0, lane_count - 1
    while not active[first_lane]:
        first_lane += 1
    while not active[last_lane]:
        last_lane -= 1
    launch.priority, launch.first_lane, launch.end_lane = priority, first_lane & -64, (last_lane | 63) + 1
    return RUNNING


@define_native_function
def _find_faulting_lane(launch: Any, conditions: Any) -> bool:
    """Return whether `conditions` is true in an active lane, and record the first such lane."""
    active, has_fault = get_slot(launch, records.ACTIVE_SLOT), types.uint32(0)
    for lane in range(launch.first_lane, launch.end_lane):
        has_fault = types.uint32(has_fault | active[lane] & conditions[lane])
    if has_fault:
        launch.fault_lane = launch.first_lane
        while not active[launch.fault_lane] & conditions[launch.fault_lane]:
            launch.fault_lane += 1
    return has_fault != 0  # type: ignore[no-any-return]


def _run_scheduler(address: int, pc: int) -> int:
    """Run the launch whose record is at `address` from instruction `pc`, and return a result code."""
    launch, result = get_launch(address, 0), RUNNING
    segment_ends, entries = (
        to_pointer(launch.segment_ends, types.int64),
        to_pointer(launch.entries, types.int64),
    )
    while result == RUNNING:
        if segment_ends[pc] != pc:
            slots, lane_count = launch.slots + 4 * launch.first_lane, launch.end_lane - launch.first_lane
            function = to_pointer(launch.segment_functions, types.int64)[pc]
            call_segment(function, launch.code + 20 * pc, slots, launch.tile_lanes, lane_count, pc)
            launch.operation_count += (segment_ends[pc] - pc) * lane_count
            pc = segment_ends[pc]
        fields = to_pointer(launch.code + 20 * pc, types.int32)
        opcode, y, z = fields[0], types.int64(fields[3]), types.int64(fields[4])
        d, a = get_slot(launch, types.int64(fields[1])), get_slot(launch, types.int64(fields[2]))
        pc += 1
        if opcode == records.SCHEDULE:
            result = _schedule_lanes(launch)
            pc = entries[launch.priority]
        elif opcode == records.SCOPED_LOAD:
            load_words(launch, d, a, y, z)
        elif opcode == records.ACCESS:
            result = access_words(launch, d, a, get_slot(launch, y), z >> 8, z & 255)
        elif opcode == records.CHECK_STORE:
            result = check_stored_words(launch, d, a, z >> 8, z & 255) if launch.has_overwrite else RUNNING
        elif opcode == records.CHECK_FAULT:
            pc += 0 if _find_faulting_lane(launch, a) else y
        elif opcode == records.ARBITRATE:
            arbitrate_lanes(launch, a, y, z)
        elif opcode == records.BLOCK_BARRIER or records.SIGNAL_BARRIER <= opcode <= records.WAIT_BARRIER:
            result = synchronization.pass_block_barrier(
                launch, types.int64(opcode), d, a, get_slot(launch, z)
            )
        elif opcode == records.COUNTED_BARRIER:
            counts, votes = get_slot(launch, y), get_slot(launch, z)
            result = synchronization.arrive_at_counted_barrier(launch, d, a, counts, votes)
        elif opcode == records.SYNC_LANES:
            synchronization.synchronize_lanes(launch, d, a)
        elif opcode == records.COMPLETE_ASYNC:
            active = get_slot(launch, records.ACTIVE_SLOT)
            for lane in range(launch.first_lane, launch.end_lane):
                if active[lane] & d[lane] and result == RUNNING:
                    result = complete_pending_accesses(launch, lane, types.int64(a[lane]))
        else:
            result = records.STEP_FAULT
    return result


def compile_to_llvm() -> str:
    """Return the scheduler as the LLVM function `schedule`."""
    return export_function(_run_scheduler, types.int64(types.int64, types.int64), "schedule")
