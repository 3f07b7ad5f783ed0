"""Random access to the states of one block of a launch, and to the steps of each of its threads."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from isa_sim.debugger.block_logs import ByteState, Words
from isa_sim.debugger.block_recorder import BlockRecorder
from isa_sim.debugger.history import LaneFault
from isa_sim.debugger.instrumentation import LastWriter
from isa_sim.debugger.launch_execution import Edit, LaunchExecution
from isa_sim.debugger.snapshot import Snapshot
from isa_sim.ir.integers import Int
from isa_sim.machine.memory import Region
from isa_sim.machine.operands import Register
from isa_sim.runtime.basic_blocks import PROGRAM_COUNTER
from isa_sim.runtime.grid.errors import ThreadPosition
from isa_sim.support.errors import Error

LAUNCH_END = 1 << 30  # the step index of the state in which the later blocks have executed too
_MAX_LOGGED_STEPS, _MAX_LOGGED_THREAD_STEPS = 1 << 19, 1 << 26


class BlockHistory:
    """The `History` of `block` in `execution`. Steps are executed when they are first needed."""

    def __init__(self, execution: LaunchExecution, block: int) -> None:
        self.execution, self.block = execution, block
        self.code = execution.instrumented.bindings.code
        assert self.code.launch
        self.launch = self.code.launch
        self.max_steps = min(_MAX_LOGGED_STEPS, _MAX_LOGGED_THREAD_STEPS // self.launch.lanes_per_block)
        self.fault: LaneFault | None = None
        self.final_step_index: int | None = None
        self._recorder: BlockRecorder | None = None
        self._thread_steps: dict[int, list[int]] = defaultdict(list)
        self._scanned_counts: dict[int, int] = defaultdict(int)  # the steps that `_thread_steps` covers

    @property
    def logged_step_count(self) -> int:
        return len(self._recorder.thread_masks) if self._recorder else 0

    def record_steps(self, step_count: int) -> BlockRecorder:
        """Return the recorder after it has attempted `step_count` steps, or has stopped."""
        # If an exception such as Ctrl-C leaves a step partly logged, the next call starts again.
        recorder, self._recorder = self._recorder or BlockRecorder(self.execution, self.block), None
        while len(recorder.pcs) < min(step_count, self.max_steps) and not recorder.has_stopped:
            recorder.record_step()
        self._recorder = recorder
        if recorder.has_stopped and self.final_step_index is None:
            self.final_step_index = len(recorder.thread_masks)
            if fault := recorder.fault:
                self.fault = LaneFault(fault.thread, fault.message, self.code.steps[fault.pc].location)
        elif not recorder.has_stopped and step_count > self.max_steps:
            raise Error(
                f"the debugger cannot show a state after the first {self.max_steps:,} steps of a block"
            )
        return recorder

    def get_snapshot(self, step_index: int) -> BlockSnapshot:
        if step_index == LAUNCH_END:
            return _LaunchEndSnapshot(self, step_index, 2 * step_index)
        step_index = min(step_index, len(self.record_steps(step_index + 1).thread_masks))
        return BlockSnapshot(self, step_index, 2 * step_index + 1)

    def get_snapshot_after_step(self, step_index: int) -> BlockSnapshot:
        step_index = self.get_snapshot(step_index + 1).step_index
        return BlockSnapshot(self, step_index, 2 * step_index)

    def _scan_thread_steps(self, thread: int, step_count: int) -> list[int]:
        """Return the indices of the steps that `thread` completes, among at least the first `step_count`."""
        masks, steps = self.record_steps(step_count).thread_masks, self._thread_steps[thread]
        stop = max(self._scanned_counts[thread], min(step_count, len(masks)))
        steps += [index for index in range(self._scanned_counts[thread], stop) if masks[index][thread]]
        self._scanned_counts[thread] = stop
        return steps

    def find_thread_step(self, thread: int, number: int) -> int | None:
        """Return the index of the step that `thread` completes after `number` others, if there is one."""
        while len(steps := self._thread_steps[thread]) <= number:
            recorder, scanned_count = self.record_steps(0), self._scanned_counts[thread]
            if scanned_count >= len(recorder.thread_masks) and (
                recorder.has_stopped or recorder.has_exited(thread)
            ):
                return None
            self._scan_thread_steps(thread, scanned_count + number + 1 - len(steps))
        return steps[number]

    def iter_thread_steps(self, thread: int) -> Iterator[int]:
        number = 0
        while (step_index := self.find_thread_step(thread, number)) is not None:
            yield step_index
            number += 1

    def count_thread_steps(self, thread: int, step_index: int) -> int:
        """Return the number of steps that `thread` completes before `step_index`."""
        if step_index == LAUNCH_END and self.final_step_index is None:
            return int(self.final_step_counts[thread])
        return bisect.bisect_left(self._scan_thread_steps(thread, step_index), step_index)

    @cached_property
    def final_step_counts(self) -> Words:
        return self.execution.count_block_steps(self.block)

    def find_next_pc(self, thread: int, step_index: int) -> int | None:
        """Return the instruction that `thread` is at before `step_index`, or None if it has exited."""
        if step_index == LAUNCH_END:
            return None
        next_index = self.find_thread_step(thread, self.count_thread_steps(thread, step_index))
        recorder = self.record_steps(0)
        if next_index is not None:
            return recorder.pcs[next_index]
        return None if recorder.has_exited(thread) else recorder.get_next_pc(thread)


class BlockSnapshot(Snapshot):
    """The state of the block of `history` at `step_index` and `time`. Writes only append to `edits`."""

    def __init__(self, history: BlockHistory, step_index: int, time: int) -> None:
        self._history, self._step_index, self._time = history, step_index, time
        self.edits: list[Edit] = []

    @property
    def _recorder(self) -> BlockRecorder:
        return self._history.record_steps(self._step_index + 1)

    @property
    def step_index(self) -> int:
        return self._step_index

    @property
    def pc(self) -> int:
        pcs = () if self._step_index == LAUNCH_END else self._recorder.pcs
        return pcs[self._step_index] if self._step_index < len(pcs) else len(self._history.code.steps)

    @property
    def has_ended(self) -> bool:
        return self.pc == len(self._history.code.steps)

    def read_register(self, register: Register, lane: int) -> int:
        if register == PROGRAM_COUNTER:
            return self.pc
        log = self._recorder.get_register_log(register)
        return int.from_bytes(log.words[log.find_version(self._time)][lane].tobytes(), "little")

    def get_register_writer(self, register: Register, lane: int) -> LastWriter:
        log = self._recorder.get_register_log(register)
        return LastWriter.from_tag(int(log.tags[log.find_version(self._time)][lane]))

    def find_unspecified_register(self, variable: Int) -> Register | None:
        return self._history.execution.instrumented.stepper.unspecified_registers.get(variable)

    def read_byte(self, offset: int, thread: int) -> ByteState:
        return self._recorder.memory_log.read_byte(offset, thread, self._time)

    def read_memory(self, offset: int, size: int, lane: int) -> int:
        return int.from_bytes([self.read_byte(offset + index, lane).value for index in range(size)], "little")

    def get_byte_writer(self, offset: int, lane: int) -> LastWriter:
        byte = self.read_byte(offset, lane)
        return LastWriter(byte.site and byte.site.step_index, not byte.is_user_edit)

    def find_last_store(self, offset: int, thread: int) -> ThreadPosition | None:
        """Return the last store, by any block, to the byte at `offset` in the memory of `thread`."""
        history, byte = self._history, self.read_byte(offset, thread)
        if byte.site:
            return ThreadPosition(history.block, byte.site.thread, self._recorder.pcs[byte.site.step_index])
        end_block = history.launch.block_count if self._step_index == LAUNCH_END else history.block
        return history.execution.find_last_store(offset, end_block) if byte.is_from_other_block else None

    def get_storing_lane(self, offset: int, lane: int) -> int:
        site = self.read_byte(offset, lane).site
        return site.thread if site else lane

    def write_register(self, register: Register, lane: int, value: int, is_user_edit: bool = False) -> None:
        self.edits.append(Edit(register, lane, value, is_user_edit))

    def write_byte(self, offset: int, lane: int, value: int, is_user_edit: bool = False) -> None:
        self.edits.append(Edit(offset, lane, value, is_user_edit))


class _LaunchEndSnapshot(BlockSnapshot):
    """The final registers and shared memory of the block, with the final global memory of the launch."""

    def _find_global_region(self, offset: int) -> Region | None:
        layout = self._history.execution.instrumented.bindings.layout
        region = layout.find_region(offset)
        return region if offset < layout.data_size and region.scope == "grid" else None

    def read_memory(self, offset: int, size: int, lane: int) -> int:
        """Read global memory from the final state, which needs no log."""
        if not (region := self._find_global_region(offset)):
            return super().read_memory(offset, size, lane)
        execution = self._history.execution
        start = offset - execution.instrumented.bindings.layout.region_offsets[region]
        return int.from_bytes(
            execution.outcome.state.get_region_bytes(region)[start : start + size].tobytes(), "little"
        )

    def read_byte(self, offset: int, thread: int) -> ByteState:
        byte = super().read_byte(offset, thread)
        if not (region := self._find_global_region(offset)):
            return byte
        execution, value = self._history.execution, self.read_memory(offset, 1, thread)
        index = offset - execution.instrumented.bindings.layout.region_offsets[region]
        is_stored = (
            region.writable
            and execution.outcome.state.memory.find_stored_bytes(region, slice(index, index + 1))[0]
        )
        if value == byte.value and (byte.site or byte.is_user_edit or not is_stored):
            return byte
        return ByteState(value, is_user_edit=not is_stored, is_from_other_block=is_stored)
