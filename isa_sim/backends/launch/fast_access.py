"""The loops for the common loads and stores of a tile, in numba. They leave all faults to `memory_access`."""

from typing import Any

from numba import types

from isa_sim.backends.interpreter.pointers import define_native_function, to_pointer
from isa_sim.backends.launch import records
from isa_sim.backends.launch.accessors import (
    find_region,
    get_history,
    get_history_entry,
    get_region,
    get_seat,
    get_site,
    get_slot,
    has_gap,
    is_same_group,
    read_bytes,
    write_bytes,
)
from isa_sim.backends.launch.race_detection import append_entry
from isa_sim.backends.launch.records import NO_OFFSET, SERIAL_SHIFT, WARP_SIZE


@define_native_function
def load_words(launch: Any, results: Any, offsets: Any, displacement: int, size: int) -> None:
    """Load `size` bytes at `offsets` plus `displacement` into `results`, in at least the active lanes."""
    active, lane, end_lane = get_slot(launch, records.ACTIVE_SLOT), launch.first_lane, launch.end_lane
    end_lane = min(end_lane, launch.seat_count * launch.block_lanes)
    while lane < end_lane:
        region = get_region(launch.regions, find_region(launch, offsets[lane] + displacement))
        start, last_distance = region.start - displacement, region.end - region.start - size
        if not (active[lane] and 0 <= offsets[lane] - start <= last_distance):
            lane += 1
            continue
        # All lanes up to `stop` have the same instance, unless each thread has its own.
        data = region.data + get_slot(launch, region.instance_slot)[lane] * region.stride - start
        unit = 1 if region.instance_slot == records.LANE_SLOT else launch.block_lanes
        stop = min(end_lane, lane - lane % unit + unit) if region.stride else end_lane
        if size == 4:
            while lane < stop and 0 <= offsets[lane] - start <= last_distance:
                results[lane] = to_pointer(data + offsets[lane], types.uint32)[0]
                lane += 1
        elif size == 2:
            while lane < stop and 0 <= offsets[lane] - start <= last_distance:
                results[lane] = to_pointer(data + offsets[lane], types.uint16)[0]
                lane += 1
        else:
            while lane < stop and 0 <= offsets[lane] - start <= last_distance:
                results[lane] = read_bytes(data + offsets[lane], size)
                lane += 1


@define_native_function
def summarize_offsets(launch: Any, offsets: Any) -> None:
    """Copy `offsets` to `launch.offsets`, with NO_OFFSET in inactive lanes, and record the others' bounds."""
    active, masked_offsets = get_slot(launch, records.ACTIVE_SLOT), to_pointer(launch.offsets, types.uint32)
    first, stop, varying_bits = types.uint32(NO_OFFSET), types.uint32(0), types.uint32(0)
    for lane in range(launch.first_lane, launch.end_lane):
        masked_offsets[lane] = offset = types.uint32(offsets[lane] | active[lane] - 1)
        first, stop = min(first, offset), max(stop, types.uint32(offset + 1))
    for lane in range(launch.first_lane, launch.end_lane):
        offset = masked_offsets[lane]
        varying_bits = types.uint32(varying_bits | (offset - first) * (offset != NO_OFFSET))
    launch.first_offset, launch.last_offset, launch.varying_bits = first, types.int64(stop) - 1, varying_bits


@define_native_function
def prepare_fast_path(launch: Any, region: Any, site: Any, size: int) -> bool:
    """Return whether `access_simple_words` applies to words of `size` bytes at the summarized offsets."""
    alignment_bits = launch.first_offset - region.start | launch.varying_bits | size
    if site.is_async or launch.watch_offset >= 0 or site.is_store & region.is_read_only:
        return False
    if region.cells and alignment_bits & (1 << region.granule_shift) - 1:
        return False
    offsets = to_pointer(launch.offsets, types.uint32)
    for lane in range(launch.first_lane, launch.end_lane if region.element_mask else 0):
        for byte in range(0, site.size if offsets[lane] != NO_OFFSET else 0, 4):
            if has_gap(region.element_mask, offsets[lane] + byte - region.start, min(4, site.size - byte)):
                return False
    return True


@define_native_function
def _allocate_warp_entries(launch: Any, seat_index: int, site_index: int, first_lane: int) -> int:
    """Give each lane of the warp at `first_lane` an entry that begins a list, and return the first serial.

    The entries of the site's last execution are reused if they are still valid. Return 0 if there is no room.
    """
    seat, kind = get_seat(launch.seats, seat_index), get_site(launch.sites, site_index).kind
    memo_index = (site_index * launch.tile_lanes + first_lane) // WARP_SIZE
    memo = to_pointer(launch.warp_memos + 16 * memo_index, types.int64)  # the first serial, and the time
    if memo[0] < seat.interval_serial or memo[1] != launch.time:
        index = seat.next_serial - seat.interval_serial
        if index + WARP_SIZE > launch.history_capacity:
            return 0
        memo[0], memo[1] = seat.next_serial, launch.time
        seat.next_serial += WARP_SIZE
        address = get_history(launch, seat_index) + index * records.HISTORY_ENTRY_BYTES
        entry, words = get_history_entry(address, 0), to_pointer(address, types.int64)
        entry.previous, entry.timestamp, entry.site, entry.lane = 0, 0, site_index, first_lane
        entry.is_change, entry.is_ordered_last = 0, 1
        entry.kinds, entry.run_kinds, entry.repeated_kinds = kind, kind, 0
        # Copy that entry as three words. The timestamp and the lane are the upper halves of the first two.
        timestamps, site_word, kinds_word = get_slot(launch, records.TIMESTAMP_SLOT), words[1], words[2]
        for bit in range(WARP_SIZE):
            words[3 * bit] = types.int64(timestamps[first_lane + bit]) << 32
            words[3 * bit + 1], words[3 * bit + 2] = site_word + (bit << 32), kinds_word
    return memo[0]  # type: ignore[no-any-return]


@define_native_function
def _store_first_words(
    offsets: Any, values: Any, data: int, cells: int, size: int, new_cell: int, lane: int, end_lane: int
) -> int:
    """Store `size` bytes in each lane whose one cell is 0, and return the first lane that is left.

    The cell becomes `new_cell`, with the lane added to its serial number.
    """
    scale, new_cell = 8 // size, new_cell + (lane << SERIAL_SHIFT)
    while lane < end_lane and offsets[lane] != NO_OFFSET:
        cell = to_pointer(cells + offsets[lane] * scale, types.int64)
        if cell[0]:
            break
        cell[0] = new_cell
        write_bytes(data + offsets[lane], size, types.int64(values[lane]))
        lane, new_cell = lane + 1, new_cell + (1 << SERIAL_SHIFT)
    return lane


@define_native_function
def access_simple_words(launch: Any, region: Any, values: Any, site_index: int, word: int, lane: int) -> int:
    """Like `access_words` for the lanes from `lane`. Return the first lane that is left.

    This handles granules that no other block has accessed, and no store that changes an earlier one's value.
    """
    site, offsets = get_site(launch.sites, site_index), to_pointer(launch.offsets, types.uint32)
    size, shift, is_store, kind = min(4, site.size - 4 * word), region.granule_shift, site.is_store, site.kind
    instances, start = get_slot(launch, region.instance_slot), region.start - 4 * word
    if not region.cells:
        for other_lane in range(lane, launch.end_lane if is_store else 0):
            if offsets[other_lane] != NO_OFFSET:
                address = region.data + instances[other_lane] * region.stride + offsets[other_lane] - start
                write_bytes(address, size, types.int64(values[other_lane]))
        return launch.end_lane  # type: ignore[no-any-return]
    is_global, cell_count, scale = region.instance_slot == records.ROW_SLOT, size >> shift, 8 >> shift
    unit = 1 if region.instance_slot == records.LANE_SLOT else WARP_SIZE  # the lanes with one instance
    required_bits = records.WRITTEN if site.is_load and region.has_unspecified_bits else 0
    checked_bits = required_bits | records.PENDING_STORE | records.PENDING_LOADS
    checked_bits |= site.non_coherent_mask << records.OWN_SHIFT | records.ALL_KINDS << records.FOREIGN_SHIFT
    store_bits = site.equal_mask << records.OWN_SHIFT
    is_repeatable = not kind & (site.race_mask | site.order_mask) & ~site.equal_mask
    while lane < launch.end_lane:
        if offsets[lane] == NO_OFFSET:
            lane += 1
            continue
        seat_index, warp_lane = types.int64(get_slot(launch, records.SEAT_SLOT)[lane]), lane & -WARP_SIZE
        seat, history = get_seat(launch.seats, seat_index), get_history(launch, seat_index)
        block_serial, interval_serial = seat.block_serial, seat.interval_serial
        repeatable_kinds = kind if is_repeatable and not launch.clock_width | seat.signal_time else 0
        data = region.data + instances[lane] * region.stride - start
        cells = region.cells + 8 * instances[lane] * region.cell_stride - start * scale
        region.first_cell = min(region.first_cell, cells + launch.first_offset * scale)
        region.last_cell = max(region.last_cell, cells + (launch.last_offset + size) * scale - 8)
        new_bits = is_store * records.WRITTEN | kind << records.OWN_SHIFT | seat_index << records.SEAT_SHIFT
        end_lane, first_serial = (lane | unit - 1) + 1, 0
        if is_store and is_global and cell_count == 1:
            first_serial = _allocate_warp_entries(launch, seat_index, site_index, warp_lane)
        if first_serial:
            new_cell, first_lane = new_bits + (first_serial - warp_lane << SERIAL_SHIFT), lane
            lane = _store_first_words(offsets, values, data, cells, size, new_cell, lane, end_lane)
            region.written_count += lane - first_lane
        # The offset and the value of the last access that needed no entry. An equal access changes nothing.
        repeated_offset = repeated_value = -1
        lane -= 1
        while (lane := lane + 1) < end_lane:
            offset, value = types.int64(offsets[lane]), types.int64(values[lane])
            if offset == NO_OFFSET or (offset == repeated_offset and value == repeated_value):
                continue
            pointer = to_pointer(cells + offset * scale, types.int64)
            cell = pointer[0]
            if cell_count > 1 and (
                pointer[1] != cell or pointer[cell_count - 2] != cell or pointer[cell_count - 1] != cell
            ):
                return lane
            serial = cell >> SERIAL_SHIFT
            if serial < block_serial or (cell ^ new_bits) & records.MAX_SEATS - 1 << records.SEAT_SHIFT:
                if is_global and cell:
                    return lane
                cell = serial = 0
            if (cell ^ required_bits) & checked_bits:
                return lane
            if (
                cell & store_bits
                and (is_global or serial >= interval_serial)
                and value != read_bytes(data + offset, size)
            ):
                return lane
            if serial < interval_serial:
                if not first_serial:
                    first_serial = _allocate_warp_entries(launch, seat_index, site_index, warp_lane)
                if not first_serial:
                    return lane
                serial = first_serial + lane - warp_lane
            else:
                entry = get_history_entry(history, serial - interval_serial)
                if entry.kinds == repeatable_kinds and entry.repeated_kinds:
                    repeated_offset, repeated_value = offset, value
                elif entry.kinds != repeatable_kinds or not is_same_group(launch, lane, entry.lane):
                    head = serial - interval_serial + 1
                    head = append_entry(launch, seat_index, head, lane, site_index, types.int64(0))
                    if head < 0:
                        return lane
                    serial = interval_serial + head - 1
                elif launch.group_shift:  # the rest of the warp is in the same group
                    repeated_offset, repeated_value = offset, value
            region.written_count += (is_store & ~cell) * cell_count
            cell = cell & (1 << records.FOREIGN_SHIFT) - 1 | new_bits | serial << SERIAL_SHIFT
            pointer[0] = cell
            if cell_count > 1:
                pointer[1] = pointer[cell_count - 2] = pointer[cell_count - 1] = cell
            if is_store:
                write_bytes(data + offset, size, value)
    return lane
