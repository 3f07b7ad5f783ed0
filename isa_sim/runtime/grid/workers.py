"""Runs consecutive ranges of the blocks of a launch on several processor threads.

The workers share the bytes of global memory, but each has its own cells. If no worker stores to a granule
that another one accesses, each has computed what one thread would have, and no race spans two of them.
In every other case, and after any fault, the caller discards the result and runs the launch on one thread.
"""

import itertools
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from isa_sim.backends.launch import records
from isa_sim.machine.memory import Region
from isa_sim.numbers.float_mode import use_default_float_mode
from isa_sim.runtime.grid.errors import find_step_limit_error
from isa_sim.runtime.grid.state import ISSUES_PER_NATIVE_CALL, LaunchState

_MIN_OPERATIONS_PER_WORKER = 1 << 23  # about a millisecond
_MAX_DUPLICATED_CELL_BYTES = 1 << 28


def count_workers(state: LaunchState, thread_count: int) -> int:
    """Return how many of `thread_count` threads the blocks of `state` that have not started should use."""
    started_count = int(state.record["next_block"])
    block_count = int(state.record["end_block"]) - started_count
    if thread_count == 1 or state.stepper.has_global_atomics:
        return 1
    operation_count = int(state.record["operation_count"]) * block_count // max(1, started_count)
    # If the first blocks span far more than their share of a region, each worker can touch all its cells.
    scattered_bytes = sum(
        cells.nbytes
        for region, cells in state.memory.cells.items()
        if len(state.memory.find_accessed_cells(region)) * block_count > 8 * cells.size * started_count
    )
    max_count = 1 + _MAX_DUPLICATED_CELL_BYTES // max(1, scattered_bytes)
    return min(thread_count, block_count, max_count, operation_count // _MIN_OPERATIONS_PER_WORKER)


def run_workers(state: LaunchState, worker_count: int) -> dict[LaunchState, int]:
    """Divide the remaining blocks of `state`, and return the last result code of it and of each new state."""
    start, stop = int(state.record["next_block"]), int(state.record["end_block"])
    boundaries = [start + (stop - start) * index // worker_count for index in range(worker_count + 1)]
    states, stop_event = [state, *(state.build_worker() for _ in range(worker_count - 1))], threading.Event()
    for worker, (first_block, end_block) in zip(states, itertools.pairwise(boundaries), strict=True):
        worker.select_blocks(range(first_block, end_block))

    @use_default_float_mode
    def run_worker(worker: LaunchState) -> int:
        while True:
            result = worker.advance_blocks(ISSUES_PER_NATIVE_CALL)
            if worker.needs_taint_tracking or worker.access_count > records.MAX_SERIAL:
                result = records.PAUSED
            elif result == records.FINISHED:
                return result
            elif result == records.PAUSED and not stop_event.is_set() and not find_step_limit_error(worker):
                continue
            stop_event.set()
            return result

    with ThreadPoolExecutor(worker_count - 1) as pool:
        try:
            other_results = pool.map(run_worker, states[1:])
            return dict(zip(states, [run_worker(state), *other_results], strict=True))
        finally:
            stop_event.set()  # after Ctrl-C


def merge_workers(states: Sequence[LaunchState]) -> bool:
    """Add the results of the finished `states` to the first one. Return False if their accesses conflict."""
    first, *others = states
    if any(_has_conflict(states, region) for region in first.memory.cells if region.scope == "grid"):
        return False
    first.memory.merge_stored_bytes([state.memory for state in others])
    for state in others:
        first.row_flags |= state.row_flags
        first.order_flags |= state.order_flags
        first.record["operation_count"] += state.record["operation_count"]
    return True


def _has_conflict(states: Sequence[LaunchState], region: Region) -> bool:
    """Return whether one of `states` has stored to a granule of `region` that another one has accessed."""
    ranges = [state.memory.find_accessed_cells(region) for state in states]
    pairs = itertools.pairwise(sorted(filter(None, ranges), key=lambda indices: indices.start))
    if all(left.stop <= right.start for left, right in pairs):
        return False
    is_accessed, is_stored = np.zeros((2, states[0].memory.cells[region].size), np.bool_)
    for state, indices in zip(states, ranges, strict=True):
        window = slice(indices.start, indices.stop)
        cells = state.memory.cells[region].reshape(-1)[window]
        own_accesses, own_stores = cells != 0, (cells.view(np.uint8)[::8] & records.WRITTEN).view(np.bool_)
        if (own_stores & is_accessed[window]).any() or (own_accesses & is_stored[window]).any():
            return True
        is_accessed[window] |= own_accesses
        is_stored[window] |= own_stores
    return False
