"""The constants and record types that the native scheduler shares with the Python code that drives it.

A *tile* is the set of thread blocks that run together, with one interpreter lane for each thread. A block's
index within its tile is its *seat*. A *lockstep group* is a wave in a lockstep launch, and otherwise a lane.
Fields that hold an address are named after the array that they point to.
"""

import numpy as np

# The opcodes at which the interpreter returns to the scheduler, in the notation of `bytecode`.
FIRST_OPCODE = 120
SCHEDULE = 120  # activate the lanes with the lowest priority, and continue at the entry of their basic block
SCOPED_LOAD = 121  # like LOAD, from the lane's instance of the region
ACCESS = 122  # check word (#c & 255) of site (#c >> 8) at offset a, in asynchronous group b; a store writes d
CHECK_FAULT = 123  # skip #b instructions unless a is true in an active lane
RAISE_FAULT = 124
ARBITRATE = 125  # among the lanes whose offsets a have equal quotients by #b, only one stays active
BLOCK_BARRIER = 126  # where d is true, arrive at barrier a of the whole block, with the vote c
COUNTED_BARRIER = 127  # likewise for b threads; d is 2 in a lane that does not wait
SYNC_LANES = 128  # where d is true, order the accesses of the lanes in the mask a
COMPLETE_ASYNC = 129  # where d is true, complete the pending accesses whose group is less than a
SIGNAL_BARRIER = 130  # like BLOCK_BARRIER, but it only releases the block's earlier accesses
WAIT_BARRIER = 131  # like BLOCK_BARRIER, but it only acquires those that SIGNAL_BARRIER released
CHECK_STORE = 132  # follows all ACCESS instructions of a step, and checks that its store was not overwritten

# The first slots of the register file.
PRIORITY_SLOT, ACTIVE_SLOT, THREAD_SLOT, BLOCK_SLOT, EXITED_SLOT, VOTE_SLOT, TAINT_SLOT, PC_SLOT = range(8)
ROW_SLOT, SEAT_SLOT, LANE_SLOT = range(8, 11)  # select the instance of a grid, block or thread region
TIMESTAMP_SLOT = 11  # the time of the lane's last partial synchronization
BARRIER_SLOT = 12  # 1 + the identifier of the counted barrier at which the lane waits, or RELEASED
PENDING_SLOT = 13  # the number of the lane's pending asynchronous accesses
CONTROL_SLOT_COUNT = COORDINATE_SLOT = 14  # the x, y and z of the block follow the control slots

EXITED = NO_OFFSET = 0xFFFF_FFFF  # the priority of an exited lane, and the offset of a disabled access
WAITING = 1 << 31  # set in the priority of a lane that waits at a counted barrier
BARRIER_COUNT, RELEASED = 16, 17
MAX_SEATS, ARBITER_SIZE = 8, 256
WARP_SIZE, MAX_WARPS = 32, 32  # for COUNTED_BARRIER and SYNC_LANES, which no lockstep launch has

# The results of the scheduler.
RUNNING, FINISHED, PAUSED = range(3)
STEP_FAULT, RACE, MISSING_WAIT, NON_COHERENT_CONFLICT, DIVERGENT_BARRIER, DEADLOCK = range(3, 9)
BARRIER_MISMATCH, BARRIER_REUSE, LOCKSTEP_RACE = range(9, 12)
GAP_ACCESS, READ_ONLY_STORE = range(12, 14)
GRANULE_TOO_LARGE, HISTORY_FULL, PENDING_FULL = range(14, 17)  # the launch must restart with other parameters

# The kinds of access, as bits. Each class of atomic accesses has one of the remaining bits.
LOAD_KIND, NON_COHERENT_KIND, STORE_KIND = 1, 2, 4
OVERWRITTEN = 8  # in a set of kinds: its stores do not all have the same value
FIRST_ATOMIC_KIND, ALL_KINDS = 16, 0xFFF

# A cell is the 64-bit shadow of one granule of a region. It has these flags, the kinds of the accesses of the
# block that accessed it last, those of all other blocks, and the seat and serial number of the last access.
WRITTEN, PENDING_STORE, PENDING_LOAD, PENDING_LOADS = 1, 2, 4, 12  # PENDING_LOADS is a saturating counter
OWN_SHIFT, FOREIGN_SHIFT, SEAT_SHIFT, SERIAL_SHIFT = 4, 16, 28, 31
MAX_SERIAL = 1 << 63 - SERIAL_SHIFT

TAINTED_ROW, ORDER_DEPENDENT_ROW = 1, 2  # the flags of a row


def _define_record(*field_groups: str, field_type: str = "i8") -> np.dtype[np.void]:
    return np.dtype([(name, field_type) for group in field_groups for name in group.split()])


LAUNCH = _define_record(
    "code segment_ends segment_functions entries sites",  # the program
    "operation_count",  # the executed instructions of segments, summed over lanes
    "slots tile_lanes word_count initial_words initialized_count end_pc",  # the register file
    "grid_size grid_width grid_height thread_count block_lanes seat_count",  # the dimensions
    "group_shift",  # lanes whose indices differ only in this many low bits execute in lockstep
    "has_overwrite",  # the current basic block has changed a granule that was accessed in its interval
    "next_block end_block issue_budget priority first_lane end_lane",  # blocks are numbered across rows
    "offsets first_offset last_offset varying_bits",  # of the current site; see `summarize_offsets`
    "regions region_count row_flags order_flags arbiter",
    "seats history history_capacity memos warp_memos pending pending_capacity",
    "has_counted_barriers barriers arrivals clocks barrier_clocks clock_width time",
    "fault_lane fault_site fault_offset fault_value fault_kinds other_lane other_site",
    "watch_offset watch_row watch_block watch_kinds watch_value witness_block witness_thread witness_site",
)
REGION = _define_record(
    "start end data stride instance_slot",  # instance n of the offsets start..end is at data + n * stride
    "cells cell_stride granule_shift written_count",  # `cells` is 0 if accesses are not recorded
    "fill has_unspecified_bits",  # `fill` is each byte of a block's or a thread's new instance
    "first_cell last_cell",  # the lowest and the highest address of a cell that has been accessed
    "is_read_only element_mask",  # unless `element_mask` is 0, it has 0xFF for each byte that is in bounds
    "alias_delta",  # all offsets of one byte have the same sum with that of their region
)
# One memory access of one step. The masks are sets of kinds.
SITE = _define_record(
    "pc size kind is_load is_store is_async",
    "race_mask foreign_race_mask order_mask non_coherent_mask",  # the kinds that it conflicts with
    "equal_mask",  # the kinds that it does not conflict with if both store the same value
    "merged_lane_count",  # unless 0, only one lane of a warp of this size stores to each offset
)
# The accesses of a block have consecutive serial numbers. An interval ends at a barrier of the whole block.
SEAT = _define_record(
    "block_serial interval_serial next_serial",
    "signal_serial",  # `next_serial` at the last SIGNAL_BARRIER
    "signal_time",  # of the last SIGNAL_BARRIER in the interval, or 0
    "ordered_time",  # the accesses with lower timestamps precede all that follow
)
# An access in the current interval. Those to one granule form an immutable list, the latest first.
HISTORY_ENTRY = np.dtype(
    _define_record("previous timestamp site", field_type="u4").descr  # `previous` is 1 + an index, or 0
    + _define_record(
        "lane is_change",
        "is_ordered_last",  # all earlier entries are ordered before this one
        "kinds",  # of this entry and all earlier ones
        "run_kinds",  # of this entry and the adjacent ones with its lockstep group and timestamp
        "repeated_kinds",  # those that at least two lockstep groups have in the list
        field_type="u2",
    ).descr
)
HISTORY_ENTRY_BYTES = HISTORY_ENTRY.itemsize
PENDING_ACCESS = _define_record("cell offset site group")
BARRIER = _define_record("thread_count arrived_count vote_count")  # one with a thread count
# The lanes of one warp that are at a barrier, and the lane and time of its arrival in this use and the last.
ARRIVAL = _define_record("mask lane time previous_lane previous_time", field_type="u4")
