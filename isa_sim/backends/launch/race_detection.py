"""Records each access to a granule of memory, in numba, and checks it against the earlier ones.

Nothing orders different blocks, so a cell needs only the set of kinds of their accesses. Within a block, a
barrier of all threads discards the history. Between such barriers, vector clocks decide the order,
or the timestamps of a split barrier. A lockstep group counts as one thread here: `check_stored_words` and
`arbitrate_lanes` find the conflicts between its lanes in one step.
"""

from typing import Any

from numba import types

from isa_sim.backends.interpreter.pointers import define_native_function, to_pointer
from isa_sim.backends.launch import records
from isa_sim.backends.launch.accessors import (
    get_history,
    get_history_entry,
    get_memos,
    get_pending_access,
    get_seat,
    get_site,
    get_slot,
    is_same_group,
)
from isa_sim.backends.launch.records import ALL_KINDS, OVERWRITTEN, RUNNING


@define_native_function
def flag_order_dependence(launch: Any, lane: int, site_index: int) -> None:
    row = get_slot(launch, records.ROW_SLOT)[lane]
    to_pointer(launch.row_flags, types.uint8)[row] |= records.ORDER_DEPENDENT_ROW
    to_pointer(launch.order_flags, types.uint8)[site_index] = 1


@define_native_function
def _check_history(
    launch: Any, seat_index: int, head: int, lane: int, site_index: int, is_change: int
) -> int:
    """Check an access against the list that starts at entry `head` of the history of `seat_index`.

    Return -1 for a race, 1 if all entries are ordered before the access, and otherwise 0.
    """
    site, width = get_site(launch.sites, site_index), launch.clock_width
    history, ordered_time = get_history(launch, seat_index), get_seat(launch.seats, seat_index).ordered_time
    conflict_mask, is_ordered_last = site.race_mask | site.order_mask, 1
    while head:
        entry = get_history_entry(history, head - 1)
        if entry.timestamp < ordered_time:  # so are those of the earlier entries
            break
        if is_same_group(launch, lane, entry.lane) or (
            width
            and entry.lane // width == lane // width
            and to_pointer(launch.clocks, types.uint32)[lane * width + entry.lane % width] > entry.timestamp
        ):
            if entry.is_ordered_last:
                break
        else:
            is_ordered_last = 0
            kind = get_site(launch.sites, entry.site).kind & (ALL_KINDS if is_change else ~site.equal_mask)
            if kind & site.race_mask:
                launch.other_lane, launch.other_site = entry.lane, entry.site
                return -1
            if kind & site.order_mask:
                flag_order_dependence(launch, lane, site_index)
                conflict_mask = site.race_mask
        may_differ = is_change or entry.kinds & OVERWRITTEN
        if not (
            is_ordered_last or entry.kinds & conflict_mask & (ALL_KINDS if may_differ else ~site.equal_mask)
        ):
            break
        is_change |= entry.is_change  # the earlier stores have another value
        head = entry.previous
    return is_ordered_last


@define_native_function
def _find_pending_conflict(launch: Any, cell_address: int, is_store: int) -> bool:
    """Return whether a pending asynchronous access conflicts with an access to the cell, and record it."""
    pending_counts = get_slot(launch, records.PENDING_SLOT)
    for lane in range(launch.tile_lanes):
        for index in range(pending_counts[lane]):
            pending = get_pending_access(launch.pending, lane * launch.pending_capacity + index)
            if pending.cell == cell_address and (is_store or get_site(launch.sites, pending.site).is_store):
                launch.other_lane, launch.other_site = lane, pending.site
                return True
    return False


@define_native_function
def append_entry(launch: Any, seat_index: int, head: int, lane: int, site_index: int, is_change: int) -> int:
    """Check an access against the list at `head`, and return the new head, or else a negated result code."""
    site, seat = get_site(launch.sites, site_index), get_seat(launch.seats, seat_index)
    history = get_history(launch, seat_index)
    timestamp = get_slot(launch, records.TIMESTAMP_SLOT)[lane]
    kinds, run_kinds, repeated_kinds, is_ordered_last = site.kind, site.kind, 0, 1
    if head:
        is_ordered_last = _check_history(launch, seat_index, head, lane, site_index, is_change)
        if is_ordered_last < 0:
            return -records.RACE
        previous = get_history_entry(history, head - 1)
        launch.has_overwrite |= is_change
        kinds |= previous.kinds | (OVERWRITTEN if is_change and previous.kinds & site.equal_mask else 0)
        repeated_kinds |= previous.repeated_kinds
        # An access needs no entry if each access that would conflict with it conflicts with another entry.
        if not is_same_group(launch, lane, previous.lane):
            repeated_kinds |= previous.run_kinds & site.kind
        elif previous.timestamp == timestamp:
            run_kinds |= OVERWRITTEN if is_change and previous.run_kinds & site.equal_mask else 0
            if not run_kinds & ~previous.run_kinds:
                return head
            run_kinds |= previous.run_kinds
        if previous.repeated_kinds & site.kind and not (is_change or launch.clock_width or seat.signal_time):
            return head
    # A loop usually needs the same entry for each granule, so reuse the lane's last entry for this site.
    memos = get_memos(launch, 2 * site_index + (head != 0))
    if memos[lane] >= seat.interval_serial:
        entry = get_history_entry(history, memos[lane] - seat.interval_serial)
        if entry.previous == head and entry.timestamp == timestamp and entry.is_change == is_change:
            return memos[lane] - seat.interval_serial + 1  # type: ignore[no-any-return]
    index = seat.next_serial - seat.interval_serial
    if index == launch.history_capacity:
        return -records.HISTORY_FULL
    memos[lane] = seat.next_serial
    seat.next_serial += 1
    entry = get_history_entry(history, index)
    entry.previous, entry.timestamp, entry.site, entry.lane = head, timestamp, site_index, lane
    entry.is_change, entry.is_ordered_last = is_change, is_ordered_last
    entry.kinds, entry.run_kinds, entry.repeated_kinds = kinds, run_kinds, repeated_kinds
    return index + 1  # type: ignore[no-any-return]


@define_native_function
def record_access(
    launch: Any, cell_address: int, is_global: bool, lane: int, site_index: int, is_change: int
) -> int:
    """Record an access of `lane` in the cell at `cell_address`, and return RUNNING unless it is a fault.

    `is_change` is 1 for a store that changes the value. Unless `is_global`, each block has an instance.
    """
    site, cell_pointer = get_site(launch.sites, site_index), to_pointer(cell_address, types.int64)
    seat_index = types.int64(get_slot(launch, records.SEAT_SLOT)[lane])
    seat, cell, head = get_seat(launch.seats, seat_index), cell_pointer[0], 0
    serial = cell >> records.SERIAL_SHIFT
    own_kinds, foreign_kinds = (
        cell >> records.OWN_SHIFT & ALL_KINDS,
        cell >> records.FOREIGN_SHIFT & ALL_KINDS,
    )
    flags = cell & (1 << records.OWN_SHIFT) - 1
    if serial >= seat.block_serial and cell >> records.SEAT_SHIFT & records.MAX_SEATS - 1 == seat_index:
        head = max(0, serial - seat.interval_serial + 1)
    elif is_global:
        own_kinds, foreign_kinds = 0, foreign_kinds | own_kinds
    else:
        own_kinds = foreign_kinds = flags = 0
    pending_mask = records.PENDING_STORE | (records.PENDING_LOADS if site.is_store else 0)
    if flags & pending_mask and _find_pending_conflict(launch, cell_address, site.is_store):
        return records.MISSING_WAIT
    if (own_kinds | foreign_kinds) & site.non_coherent_mask:
        launch.fault_kinds, launch.other_site = site.non_coherent_mask, -1
        return records.NON_COHERENT_CONFLICT
    if foreign_kinds:
        kinds = foreign_kinds & (ALL_KINDS if is_change or foreign_kinds & OVERWRITTEN else ~site.equal_mask)
        if kinds & site.foreign_race_mask:
            launch.fault_kinds, launch.other_site = site.foreign_race_mask, -1
            return records.RACE
        if kinds & site.order_mask:
            flag_order_dependence(launch, lane, site_index)
    head = append_entry(launch, seat_index, head, lane, site_index, is_change)
    if head < 0:
        return -head
    own_kinds |= site.kind | (
        OVERWRITTEN if is_change and (own_kinds | foreign_kinds) & site.equal_mask else 0
    )
    cell_pointer[0] = (
        flags
        | own_kinds << records.OWN_SHIFT
        | foreign_kinds << records.FOREIGN_SHIFT
        | seat_index << records.SEAT_SHIFT
        | seat.interval_serial + head - 1 << records.SERIAL_SHIFT
    )
    return RUNNING


@define_native_function
def add_pending_access(
    launch: Any, cell_address: int, offset: int, lane: int, site_index: int, group: int
) -> int:
    """Mark the cell at `cell_address` as accessed by an asynchronous copy of `lane`, in `group`."""
    pending_counts, cell = get_slot(launch, records.PENDING_SLOT), to_pointer(cell_address, types.int64)
    if pending_counts[lane] == launch.pending_capacity:
        return records.PENDING_FULL
    pending = get_pending_access(launch.pending, lane * launch.pending_capacity + pending_counts[lane])
    pending.cell, pending.offset, pending.site, pending.group = cell_address, offset, site_index, group
    pending_counts[lane] += 1
    if get_site(launch.sites, site_index).is_store:
        cell[0] |= records.PENDING_STORE
    elif cell[0] & records.PENDING_LOADS != records.PENDING_LOADS:
        cell[0] += records.PENDING_LOAD
    return RUNNING


@define_native_function
def complete_pending_accesses(launch: Any, lane: int, group_count: int) -> int:
    """Record each pending access of `lane` whose group is less than `group_count` as an ordinary access."""
    pending_counts, first_index = get_slot(launch, records.PENDING_SLOT), lane * launch.pending_capacity
    remaining_count = 0
    for index in range(pending_counts[lane]):
        pending = get_pending_access(launch.pending, first_index + index)
        if pending.group >= group_count:
            moved = get_pending_access(launch.pending, first_index + remaining_count)
            moved.cell, moved.offset = pending.cell, pending.offset
            moved.site, moved.group = pending.site, pending.group
            remaining_count += 1
            continue
        cell = to_pointer(pending.cell, types.int64)
        if get_site(launch.sites, pending.site).is_store:
            cell[0] &= ~records.PENDING_STORE
        elif cell[0] & records.PENDING_LOADS != records.PENDING_LOADS:
            cell[0] -= records.PENDING_LOAD
        # No other block can have replaced an instance that has a pending access, so its scope is irrelevant.
        result = record_access(launch, pending.cell, types.boolean(True), lane, pending.site, types.int64(0))
        if result != RUNNING:
            launch.fault_lane, launch.fault_site, launch.fault_offset = lane, pending.site, pending.offset
            return result
    pending_counts[lane] = remaining_count
    return RUNNING
