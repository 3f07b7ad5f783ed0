"""Barriers and warp synchronization, in numba.

A lane's vector clock has an entry for each lane of its warp or, in code with counted barriers, of its block.
The accesses of another lane whose timestamps are less than that entry are ordered before its next step.
"""

from typing import Any

from numba import types

from isa_sim.backends.interpreter.pointers import define_native_function, to_pointer
from isa_sim.backends.launch import records
from isa_sim.backends.launch.accessors import get_arrival, get_barrier, get_seat, get_slot
from isa_sim.backends.launch.records import BARRIER_COUNT, EXITED, RUNNING, WAITING, WARP_SIZE


@define_native_function
def _get_clock(launch: Any, clocks: int, index: int) -> Any:
    return to_pointer(clocks + 4 * launch.clock_width * index, types.uint32)


@define_native_function
def _merge_clock(launch: Any, destination: Any, source: Any) -> None:
    for index in range(launch.clock_width):
        destination[index] = max(destination[index], source[index])


@define_native_function
def _clear_clock(launch: Any, clock: Any) -> None:
    for index in range(launch.clock_width):
        clock[index] = 0


@define_native_function
def _release_accesses(launch: Any, lane: int, clock: Any) -> None:
    """Add to `clock` the earlier accesses of `lane`, and those that are ordered before them."""
    _merge_clock(launch, clock, _get_clock(launch, launch.clocks, lane))
    clock[lane % launch.clock_width] = get_slot(launch, records.TIMESTAMP_SLOT)[lane] = launch.time


@define_native_function
def synchronize_lanes(launch: Any, enabled: Any, masks: Any) -> None:
    """Order the accesses of each active and `enabled` lane with those of the other such lanes in its mask."""
    active = get_slot(launch, records.ACTIVE_SLOT)
    clock = _get_clock(launch, launch.barrier_clocks, launch.seat_count * BARRIER_COUNT)
    launch.time += 1
    for first_lane in range(launch.first_lane, launch.end_lane, WARP_SIZE):
        remaining = 0
        for bit in range(WARP_SIZE):
            remaining |= (active[first_lane + bit] & enabled[first_lane + bit]) << bit
        for leader in range(WARP_SIZE):
            if remaining >> leader & 1:
                members = remaining & masks[first_lane + leader]
                remaining &= ~members
                _clear_clock(launch, clock)
                for bit in range(WARP_SIZE):
                    if members >> bit & 1:
                        _release_accesses(launch, first_lane + bit, clock)
                for bit in range(WARP_SIZE):
                    if members >> bit & 1:
                        _merge_clock(launch, _get_clock(launch, launch.clocks, first_lane + bit), clock)


@define_native_function
def reset_barrier(launch: Any, index: int, keeps_arrivals: int) -> None:
    """Begin a new use of the counted barrier `index`. With `keeps_arrivals`, it must follow the last one."""
    barrier = get_barrier(launch.barriers, index)
    barrier.thread_count = barrier.arrived_count = barrier.vote_count = 0
    for warp in range(launch.block_lanes // WARP_SIZE):
        arrival = get_arrival(launch.arrivals, index * records.MAX_WARPS + warp)
        arrival.previous_lane, arrival.previous_time = arrival.lane, arrival.time * keeps_arrivals
        arrival.mask = arrival.time = 0
    _clear_clock(launch, _get_clock(launch, launch.barrier_clocks, index))


@define_native_function
def _order_block_accesses(launch: Any, seat_index: int, opcode: int) -> None:
    """Apply the barrier `opcode` to the block in `seat_index`, all of whose running lanes execute it."""
    seat = get_seat(launch.seats, seat_index)
    if opcode == records.SIGNAL_BARRIER:
        launch.time += 1
        seat.signal_serial, seat.signal_time = seat.next_serial, launch.time
        timestamps, time = get_slot(launch, records.TIMESTAMP_SLOT), launch.time
        for lane in range(seat_index * launch.block_lanes, (seat_index + 1) * launch.block_lanes):
            timestamps[lane] = time
    elif opcode == records.WAIT_BARRIER and seat.signal_serial != seat.next_serial:
        seat.ordered_time = seat.signal_time  # the accesses since then stay unordered
    else:
        seat.interval_serial = seat.next_serial
        seat.signal_time = seat.ordered_time = 0


@define_native_function
def pass_block_barrier(launch: Any, opcode: int, enabled: Any, identifiers: Any, votes: Any) -> int:
    """Check that in each block either no lane arrives or all that have not exited do, and count `votes`."""
    active, priorities = get_slot(launch, records.ACTIVE_SLOT), get_slot(launch, records.PRIORITY_SLOT)
    vote_counts = get_slot(launch, records.VOTE_SLOT)
    for seat_index in range(launch.seat_count):
        leader = first_lane = seat_index * launch.block_lanes
        end_lane = first_lane + launch.block_lanes
        while leader < end_lane and not active[leader] & enabled[leader]:
            leader += 1
        if leader == end_lane:
            continue
        vote_count, absent_lane = types.uint32(0), types.uint32(end_lane)
        for lane in range(first_lane, end_lane):  # without branches, so that it is vectorized
            arrives = types.uint32(active[lane] & enabled[lane] & (identifiers[lane] == identifiers[leader]))
            vote_count = types.uint32(vote_count + arrives * votes[lane])
            absent_lane = min(
                absent_lane, types.uint32(end_lane if arrives | (priorities[lane] == EXITED) else lane)
            )
        if absent_lane != end_lane:
            launch.fault_lane, launch.other_lane = leader, absent_lane
            return records.DIVERGENT_BARRIER
        for identifier in range(BARRIER_COUNT if launch.has_counted_barriers else 0):
            index = seat_index * BARRIER_COUNT + identifier
            if identifier == identifiers[leader] and get_barrier(launch.barriers, index).thread_count:
                launch.fault_lane, launch.fault_offset, launch.fault_value = leader, index, 0
                return records.BARRIER_MISMATCH
            for warp in range(launch.block_lanes // WARP_SIZE):  # all earlier arrivals are now ordered
                arrival = get_arrival(launch.arrivals, index * records.MAX_WARPS + warp)
                arrival.time = arrival.previous_time = 0
        for lane in range(first_lane, end_lane):
            vote_counts[lane] = vote_count
        _order_block_accesses(launch, seat_index, opcode)
    return RUNNING


@define_native_function
def _compute_exited_mask(launch: Any, first_lane: int) -> int:
    priorities, mask = get_slot(launch, records.PRIORITY_SLOT), 0
    for bit in range(WARP_SIZE):
        mask |= (priorities[first_lane + bit] == EXITED) << bit
    return mask


@define_native_function
def try_complete_barrier(launch: Any, index: int) -> bool:
    """Release the lanes that wait at the counted barrier with `index`, if enough whole warps have arrived."""
    barrier, first_lane = get_barrier(launch.barriers, index), index // BARRIER_COUNT * launch.block_lanes
    if not barrier.thread_count:
        return False
    barrier.arrived_count = 0
    for warp in range(launch.block_lanes // WARP_SIZE):
        mask = get_arrival(launch.arrivals, index * records.MAX_WARPS + warp).mask
        if mask:
            is_complete = mask | _compute_exited_mask(launch, first_lane + warp * WARP_SIZE) == 0xFFFF_FFFF
            barrier.arrived_count += WARP_SIZE * is_complete
    if barrier.arrived_count < barrier.thread_count:
        return False
    states, clock = get_slot(launch, records.BARRIER_SLOT), _get_clock(launch, launch.barrier_clocks, index)
    for lane in range(first_lane, first_lane + launch.block_lanes):
        if states[lane] == index % BARRIER_COUNT + 1:
            states[lane] = records.RELEASED
            get_slot(launch, records.PRIORITY_SLOT)[lane] &= ~WAITING
            get_slot(launch, records.VOTE_SLOT)[lane] = barrier.vote_count
            _merge_clock(launch, _get_clock(launch, launch.clocks, lane), clock)
    reset_barrier(launch, index, types.int64(1))
    return True


@define_native_function
def _add_arrival(launch: Any, index: int, lane: int, thread_count: int) -> int:
    """Record the arrival of `lane` at the counted barrier `index`, and return a result code."""
    barrier, warp = get_barrier(launch.barriers, index), lane % launch.block_lanes // WARP_SIZE
    launch.fault_lane, launch.fault_offset, launch.fault_value = lane, index, thread_count
    if barrier.thread_count and barrier.thread_count != thread_count:
        return records.BARRIER_MISMATCH
    barrier.thread_count, arrival = (
        thread_count,
        get_arrival(launch.arrivals, index * records.MAX_WARPS + warp),
    )
    if not arrival.mask:
        arrival.lane, arrival.time, clock = lane, launch.time, _get_clock(launch, launch.clocks, lane)
        for other_warp in range(launch.block_lanes // WARP_SIZE):
            other = get_arrival(launch.arrivals, index * records.MAX_WARPS + other_warp)
            if other_warp != warp and clock[other.previous_lane % launch.block_lanes] < other.previous_time:
                launch.other_lane = other.previous_lane
                return records.BARRIER_REUSE
    arrival.mask |= 1 << lane % WARP_SIZE
    _release_accesses(launch, lane, _get_clock(launch, launch.barrier_clocks, index))
    return RUNNING


@define_native_function
def arrive_at_counted_barrier(launch: Any, modes: Any, identifiers: Any, counts: Any, votes: Any) -> int:
    """Make the active lanes arrive. A lane that waits is deactivated, and repeats the step once released."""
    active, states = get_slot(launch, records.ACTIVE_SLOT), get_slot(launch, records.BARRIER_SLOT)
    launch.time += 1
    for first_lane in range(launch.first_lane, launch.end_lane, WARP_SIZE):
        first_index, barrier_mask = first_lane // launch.block_lanes * BARRIER_COUNT, 0
        for lane in range(first_lane, first_lane + WARP_SIZE):
            if active[lane] and states[lane] == records.RELEASED:
                states[lane] = 0
            elif active[lane] and modes[lane]:
                identifier = identifiers[lane] % BARRIER_COUNT
                result = _add_arrival(launch, first_index + identifier, lane, types.int64(counts[lane]))
                if result != RUNNING:
                    return result
                barrier_mask |= 1 << identifier
                get_barrier(launch.barriers, first_index + identifier).vote_count += votes[lane]
                if modes[lane] == 1:
                    active[lane], states[lane] = 0, identifier + 1
                    get_slot(launch, records.PRIORITY_SLOT)[lane] |= WAITING
        for identifier in range(BARRIER_COUNT):
            if barrier_mask >> identifier & 1:
                try_complete_barrier(launch, first_index + identifier)
    return RUNNING
