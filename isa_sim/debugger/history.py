"""Random access to the states of a run, by re-execution from the nearest earlier checkpoint."""

from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from isa_sim.debugger.snapshot import Snapshot, WaveSnapshot
from isa_sim.ir.integers import ZERO, Int
from isa_sim.runtime.basic_blocks import FAULT_NUMBER, STEP_COUNT
from isa_sim.support import limits
from isa_sim.support.errors import Location

Patch = Callable[[Snapshot], None]

_MAX_CHECKPOINT_BYTES, _MAX_CHECKPOINTS = 1 << 26, 2048
# Snapshots this many steps before a requested one are cached too, because backward steps often follow.
_PREFETCH_DISTANCES = (128, 8)


class LaneFault(NamedTuple):
    """The fault that ended a run, and the lane in which it occurred."""

    lane: int
    message: str
    location: Location


class History(Protocol):
    """The snapshots of one wave or block, by step index."""

    fault: LaneFault | None
    # None until execution reaches the end or a fault. A faulting step does not count as executed.
    final_step_index: int | None

    def get_snapshot(self, step_index: int) -> Snapshot:
        """Return the state after `step_index` steps, or the final state if the run is shorter."""

    def get_snapshot_after_step(self, step_index: int) -> Snapshot:
        """Return the state that the step at `step_index` produced, before any edit by the user."""


class WaveHistory:
    """The `History` of a wave. Snapshots are shared, so callers may modify only a copy.

    `patches` maps a step index to the state changes that are applied whenever execution reaches that index.
    """

    def __init__(self, initial_snapshot: WaveSnapshot, patches: dict[int, list[Patch]]) -> None:
        self._stepper, self._patches = initial_snapshot.instrumented.stepper, patches
        snapshot_bytes = initial_snapshot.lanes.words.nbytes + initial_snapshot.lanes.memory.nbytes
        self._capacity = max(8, min(_MAX_CHECKPOINTS, _MAX_CHECKPOINT_BYTES // snapshot_bytes))
        self._checkpoint_interval = 256
        self._checkpoints = {0: initial_snapshot}
        self._recent_snapshots: OrderedDict[int, WaveSnapshot] = OrderedDict()
        self._unedited_snapshots: dict[int, WaveSnapshot] = {}
        self.fault: LaneFault | None = None
        self.final_step_index = 0 if initial_snapshot.has_ended else None

    def get_snapshot(self, step_index: int) -> WaveSnapshot:
        step_index = min(
            step_index, limits.MAX_RUN_STEPS if self.final_step_index is None else self.final_step_index
        )
        if step_index in self._recent_snapshots:
            self._recent_snapshots.move_to_end(step_index)
            return self._recent_snapshots[step_index]
        snapshot = self._recent_snapshots.get(step_index - 1)
        if snapshot is None:
            cached_snapshots = self._checkpoints | self._recent_snapshots
            snapshot = cached_snapshots[max(index for index in cached_snapshots if index <= step_index)]
            for distance in _PREFETCH_DISTANCES:
                snapshot = self.run_forward(snapshot, step_index - distance)
        return self.run_forward(snapshot, step_index)

    def get_snapshot_after_step(self, step_index: int) -> WaveSnapshot:
        return self._unedited_snapshots.get(step_index + 1) or self.get_snapshot(step_index + 1)

    def run_forward(
        self, snapshot: WaveSnapshot, step_limit: int, stop_condition: Int = ZERO
    ) -> WaveSnapshot:
        """Execute from `snapshot` until `step_limit`, the end, a fault, or `stop_condition` is true.

        No step is executed if `stop_condition` is already true.
        """
        while (step_index := snapshot.step_index) < step_limit and step_index != self.final_step_index:
            interval = self._checkpoint_interval
            stop_indices = [step_limit, step_index - step_index % interval + interval]
            stop_index = min(stop_indices + [index for index in self._patches if index > step_index])
            is_single_step = stop_index == step_index + 1 and stop_index not in self._patches
            graph = snapshot.instrumented.graphs[snapshot.pc]
            successor = snapshot.copy_state(
                is_single_step and not graph.stores and not graph.effects.mark_stores
            )
            self._stepper.advance_lanes(successor.lanes, stop_index, stop_condition)
            if self._detect_fault(successor):
                # Other lanes may have run past the fault, so re-execute and stop before the faulting step.
                step_limit = successor.step_index
                continue
            snapshot = successor
            if snapshot.step_index > step_index:
                self._record_snapshot(snapshot)
            if snapshot.step_index < stop_index:
                break
        self._recent_snapshots[snapshot.step_index] = snapshot
        while len(self._recent_snapshots) > self._capacity // 2:
            self._recent_snapshots.popitem(last=False)
        return snapshot

    def _detect_fault(self, snapshot: WaveSnapshot) -> bool:
        """Return whether a lane of `snapshot` has faulted, and record the earliest such fault."""
        faulted_lanes = np.flatnonzero(self._stepper.get_register_words(snapshot.lanes, FAULT_NUMBER))
        if len(faulted_lanes):
            self.final_step_index = snapshot.step_index
            lane = min(map(int, faulted_lanes), key=lambda lane: snapshot.read_register(STEP_COUNT, lane))
            self.fault = LaneFault(lane, *self._stepper.get_fault(snapshot.lanes, lane))  # type: ignore[misc]
        return bool(len(faulted_lanes))

    def _record_snapshot(self, snapshot: WaveSnapshot) -> None:
        """Apply the patches for the newly computed `snapshot`, and keep it if a checkpoint is due."""
        for patch in self._patches.get(snapshot.step_index, ()):
            patch(snapshot)
        if snapshot.has_ended:
            self.final_step_index = snapshot.step_index
        if snapshot.step_index % self._checkpoint_interval == 0:
            self._checkpoints[snapshot.step_index] = snapshot
        if len(self._checkpoints) > self._capacity:
            self._checkpoint_interval *= 2
            self._checkpoints = {
                index: checkpoint
                for index, checkpoint in self._checkpoints.items()
                if index % self._checkpoint_interval == 0
            }

    def apply_edit(self, step_index: int, patch: Patch) -> None:
        """Apply `patch` to the state at `step_index`, and discard all later snapshots and patches."""
        original = self.get_snapshot(step_index)
        snapshot = original.copy_state()
        patch(snapshot)
        self._unedited_snapshots.setdefault(step_index, original)
        self._patches.setdefault(step_index, []).append(patch)
        for table in (self._checkpoints, self._recent_snapshots, self._unedited_snapshots, self._patches):
            for later_index in [index for index in table if index > step_index]:
                del table[later_index]
        self._recent_snapshots[step_index] = snapshot
        if step_index in self._checkpoints:
            self._checkpoints[step_index] = snapshot
        self.fault, self.final_step_index = None, step_index if snapshot.has_ended else None
