"""Executes a launch at full speed, and applies edits to the states of its blocks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from isa_sim.backends.kernel_runner import Array
from isa_sim.debugger.launch_instrumentation import InstrumentedLaunch
from isa_sim.machine.operands import Register
from isa_sim.runtime.basic_blocks import STEP_COUNT
from isa_sim.runtime.grid.errors import LaunchError, ThreadPosition
from isa_sim.runtime.grid.state import LaunchState
from isa_sim.support.errors import Error


class Edit(NamedTuple):
    """A new `value` for a register, or for the byte at an offset, of `thread`."""

    location: Register | int
    thread: int
    value: int
    is_user_edit: bool = False  # otherwise it results from the override of an unspecified value


BlockEdits = dict[int, list[Edit]]  # by the step index of the state that they change


class LaunchOutcome(NamedTuple):
    """The last `state` of a launch, and the `fault` that ended it, if any."""

    state: LaunchState
    fault: LaunchError | None


class LaunchExecution:
    """The execution of `instrumented` on `inputs`, with `edits` by block. Blocks execute in index order."""

    def __init__(
        self, instrumented: InstrumentedLaunch, inputs: Sequence[Array], edits: dict[int, BlockEdits]
    ) -> None:
        self.instrumented, self.edits, self._inputs = instrumented, edits, inputs
        self._executor, self._layout = instrumented.executor, instrumented.bindings.layout
        self.find_last_store = cache(self._find_last_store)

    @cached_property
    def outcome(self) -> LaunchOutcome:
        state = self._executor.start_launch(self._inputs)
        try:
            self._run_blocks(state, state.launch.block_count)
        except LaunchError as fault:
            return LaunchOutcome(state, fault)
        return LaunchOutcome(state, None)

    def start_block(self, block: int) -> LaunchState:
        """Return the state in which `block` starts, before its edits."""
        state = self._executor.start_launch(self._inputs)
        try:
            self._run_blocks(state, block)
        except LaunchError as fault:
            message = f"block {block} does not start, because an earlier block faults: {fault.message}"
            raise Error(message, fault.location) from None
        self._executor.start_block(state, block)
        return state

    def count_block_steps(self, block: int) -> npt.NDArray[np.uint32]:
        """Return the number of steps that each thread of `block` completes."""
        state, fault = self.outcome
        if block != (fault.block if fault else state.launch.block_count - 1):
            state = self.start_block(block)
            self._finish_block(state, block)
        return self.instrumented.stepper.get_register_words(state, STEP_COUNT)[:, 0].copy()

    def _find_last_store(self, offset: int, end_block: int) -> ThreadPosition | None:
        """Return the last store to the byte at `offset` by a block below `end_block`, by a replay."""
        state = self._executor.start_launch(self._inputs)
        state.select_blocks(range(end_block, end_block))
        return self._executor.find_last_store(state, offset)

    def apply_edits(self, state: LaunchState, edits: Iterable[Edit]) -> None:
        stepper = self.instrumented.stepper
        for location, thread, value, _ in edits:
            if isinstance(location, int):
                region = self._layout.find_region(location)
                region_bytes = state.get_region_bytes(region)
                instance = region_bytes[thread] if region.scope == "thread" else region_bytes
                instance[location - self._layout.region_offsets[region]] = value
            elif location in stepper.columns:
                words = stepper.get_register_words(state, location)[thread]
                words[:] = np.frombuffer(value.to_bytes(words.nbytes, "little"), np.uint32)

    def _run_blocks(self, state: LaunchState, end_block: int) -> None:
        """Run the blocks below `end_block` in the initial `state`."""
        next_block = 0
        for block in sorted(block for block in self.edits if block < end_block):
            self._executor.run_blocks(state, range(next_block, block))
            self._executor.start_block(state, block)
            self._finish_block(state, block)
            next_block = block + 1
        self._executor.run_blocks(state, range(next_block, end_block))

    def _finish_block(self, state: LaunchState, block: int) -> None:
        """Run `block`, which has just started in `state`, with its edits."""
        block_edits = self.edits.get(block, {})
        self.apply_edits(state, block_edits.get(0, ()))
        for step_index in range(1, max(block_edits, default=0) + 1):
            if not self._executor.step_block(state):
                break
            self.apply_edits(state, block_edits.get(step_index, ()))
        self._executor.finish_block(state)
