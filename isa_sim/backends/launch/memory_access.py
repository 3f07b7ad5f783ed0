"""The recorded accesses and the atomic arbitration of a tile, in numba."""

from typing import Any

from numba import types

from isa_sim.backends.interpreter.pointers import define_native_function, to_pointer
from isa_sim.backends.launch import records
from isa_sim.backends.launch.accessors import (
    find_region,
    get_region,
    get_site,
    get_slot,
    has_gap,
    is_same_group,
    read_bytes,
    write_bytes,
)
from isa_sim.backends.launch.fast_access import access_simple_words, prepare_fast_path, summarize_offsets
from isa_sim.backends.launch.race_detection import (
    add_pending_access,
    flag_order_dependence,
    record_access,
)
from isa_sim.backends.launch.records import NO_OFFSET, RUNNING


@define_native_function
def _update_witness(launch: Any, lane: int, site_index: int, value: int) -> None:
    """Record an access to the watched offset if it is one that the replay searches for."""
    site, block = get_site(launch.sites, site_index), get_slot(launch, records.BLOCK_SLOT)[lane]
    if (
        get_slot(launch, records.ROW_SLOT)[lane] == launch.watch_row
        and block != launch.watch_block
        and site.kind & launch.watch_kinds
        and not (site.equal_mask and value == launch.watch_value)
    ):
        launch.witness_block, launch.witness_site = block, site_index
        launch.witness_thread = get_slot(launch, records.THREAD_SLOT)[lane]


@define_native_function
def _access_word(
    launch: Any, region: Any, lane: int, offset: int, word_value: int, group: int, site_index: int, size: int
) -> int:
    """Record the access of `lane` to `size` bytes at `offset` in each of their cells, and perform a store."""
    site, granule = get_site(launch.sites, site_index), 1 << region.granule_shift
    instance, distance = get_slot(launch, region.instance_slot)[lane], offset - region.start
    address, is_global = (
        region.data + instance * region.stride + distance,
        region.instance_slot == records.ROW_SLOT,
    )
    launch.fault_lane, launch.fault_site, launch.fault_offset = lane, site_index, offset
    if has_gap(region.element_mask, distance, size):
        while not has_gap(region.element_mask, launch.fault_offset - region.start, types.int64(1)):
            launch.fault_offset += 1
        return records.GAP_ACCESS
    if site.is_store and region.is_read_only:
        return records.READ_ONLY_STORE
    if region.cells and (distance | size) & granule - 1:
        launch.fault_value = distance | size
        return records.GRANULE_TOO_LARGE
    byte = 0
    while region.cells and byte < size:
        cell_address = region.cells + 8 * (
            instance * region.cell_stride + (distance + byte >> region.granule_shift)
        )
        region.first_cell, region.last_cell = (
            min(region.first_cell, cell_address),
            max(region.last_cell, cell_address),
        )
        value = word_value >> 8 * byte & (1 << 8 * granule) - 1 if site.equal_mask else -1
        is_change = types.int64(value >= 0 and value != read_bytes(address + byte, granule))
        result = record_access(launch, cell_address, is_global, lane, site_index, is_change)
        if result == RUNNING and site.is_async:
            result = add_pending_access(launch, cell_address, offset + byte, lane, site_index, group)
        if result != RUNNING:
            launch.fault_offset, launch.fault_value = offset + byte, value
            return result
        if offset + byte + region.alias_delta == launch.watch_offset:
            _update_witness(launch, lane, site_index, value)
        cell = to_pointer(cell_address, types.int64)
        if not cell[0] & records.WRITTEN:
            if site.is_load and region.has_unspecified_bits:
                row = get_slot(launch, records.ROW_SLOT)[lane]
                to_pointer(launch.row_flags, types.uint8)[row] |= records.TAINTED_ROW
            cell[0] |= site.is_store
            region.written_count += site.is_store
        byte += granule
    if site.is_store:
        write_bytes(address, size, word_value)
    return RUNNING


@define_native_function
def _merge_warp_stores(launch: Any, values: Any, offsets: Any, site_index: int) -> None:
    """Remove each store from `launch.offsets` that a later lane of the warp overwrites, and flag a change."""
    active, masked_offsets = get_slot(launch, records.ACTIVE_SLOT), to_pointer(launch.offsets, types.uint32)
    lane_mask = get_site(launch.sites, site_index).merged_lane_count - 1
    for lane in range(launch.first_lane, launch.end_lane):
        if active[lane] and offsets[lane] != NO_OFFSET:
            last_lane = lane | lane_mask
            while masked_offsets[last_lane] != offsets[lane]:
                last_lane -= 1
            if last_lane != lane:
                masked_offsets[lane] = NO_OFFSET
            if values[last_lane] != values[lane]:
                flag_order_dependence(launch, lane, site_index)


@define_native_function
def access_words(launch: Any, values: Any, offsets: Any, groups: Any, site_index: int, word: int) -> int:
    """Record the accesses of the active lanes to word number `word` of a site, and perform its stores.

    The calls for the words of a site are consecutive, and begin with word 0.
    """
    site, result = get_site(launch.sites, site_index), RUNNING
    if not word:
        summarize_offsets(launch, offsets)
    if site.merged_lane_count:
        _merge_warp_stores(launch, values, offsets, site_index)
    region = get_region(launch.regions, find_region(launch, launch.first_offset))
    is_one_region = region.start <= launch.first_offset and launch.last_offset + site.size <= region.end
    if launch.last_offset < 0 or (is_one_region and not site.is_store | region.cells | region.element_mask):
        return result
    size, lane, offsets = (
        min(4, site.size - 4 * word),
        launch.first_lane,
        to_pointer(launch.offsets, types.uint32),
    )
    has_fast_path = is_one_region and prepare_fast_path(launch, region, site, size)
    while lane < launch.end_lane and result == RUNNING:
        if has_fast_path:
            lane = access_simple_words(launch, region, values, site_index, word, lane)
        if lane < launch.end_lane and offsets[lane] != NO_OFFSET:
            offset = offsets[lane] + 4 * word
            own_region = get_region(launch.regions, find_region(launch, offset))
            if own_region.start <= offset <= own_region.end - size:
                value, group = types.int64(values[lane]), types.int64(groups[lane])
                result = _access_word(launch, own_region, lane, offset, value, group, site_index, size)
        lane += 1
    return result


@define_native_function
def check_stored_words(launch: Any, values: Any, offsets: Any, site_index: int, word: int) -> int:
    """Return LOCKSTEP_RACE if memory no longer has the `values` that the active lanes have just stored."""
    if get_site(launch.sites, site_index).merged_lane_count:
        return RUNNING
    active, size = (
        get_slot(launch, records.ACTIVE_SLOT),
        min(4, get_site(launch.sites, site_index).size - 4 * word),
    )
    for lane in range(launch.first_lane, launch.end_lane):
        if not active[lane] or offsets[lane] == NO_OFFSET:
            continue
        offset, value = offsets[lane] + 4 * word, types.int64(values[lane])
        region = get_region(launch.regions, find_region(launch, offset))
        instance = get_slot(launch, region.instance_slot)[lane]
        difference = value ^ read_bytes(region.data + instance * region.stride + offset - region.start, size)
        if difference:
            granule_bits = 8 << region.granule_shift
            while not difference & (1 << granule_bits) - 1:
                offset += granule_bits // 8
                value, difference = value >> granule_bits, difference >> granule_bits
            launch.fault_lane, launch.fault_site, launch.fault_offset = lane, site_index, offset
            launch.fault_value, launch.fault_kinds = value & (1 << granule_bits) - 1, records.STORE_KIND
            launch.other_site = -1
            return records.LOCKSTEP_RACE
    return RUNNING


@define_native_function
def arbitrate_lanes(launch: Any, offsets: Any, size: int, site_index: int) -> None:
    """Deactivate lanes until no two access the same `size` bytes. They repeat the step in the next issue.

    Only the first 64 lanes of the window compete, which bounds the cost of each repetition. If `size` is 0,
    only the first lane stays active. `site_index` is the first site of the step.
    """
    active, site = get_slot(launch, records.ACTIVE_SLOT), get_site(launch.sites, site_index)
    owners, end_lane = to_pointer(launch.arbiter, types.uint8), launch.end_lane
    launch.end_lane = min(end_lane, launch.first_lane + 64)
    for lane in range(launch.end_lane, end_lane):
        active[lane] = 0
    for index in range(records.ARBITER_SIZE):
        owners[index] = 0  # otherwise, 1 + the index in the window of the lane that stays active
    shift = 0
    while 1 << shift < size:
        shift += 1
    for lane in range(launch.first_lane, launch.end_lane):
        if active[lane] and (offsets[lane] != NO_OFFSET or not size):
            index = offsets[lane] >> shift & records.ARBITER_SIZE - 1 if size else 0
            if not owners[index]:
                owners[index] = lane - launch.first_lane + 1
                continue
            active[lane], owner = 0, launch.first_lane + owners[index] - 1
            if (
                site.kind & site.order_mask
                and is_same_group(launch, lane, owner)
                and offsets[owner] == offsets[lane]
            ):
                flag_order_dependence(launch, lane, site_index)
