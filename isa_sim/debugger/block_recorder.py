"""Single-steps one block of a launch, and logs what each step writes.

Unlike checkpoints, a log costs nothing for the parts of the buffers that the block does not write.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np
import numpy.typing as npt

from isa_sim.debugger.block_logs import MemoryLog, RegisterLog, Store, Words
from isa_sim.debugger.instrumentation import BRANCH_REGISTER, USER_EDIT_TAG
from isa_sim.debugger.launch_execution import Edit, LaunchExecution
from isa_sim.debugger.launch_instrumentation import NO_OFFSET, find_source_registers, get_store_registers
from isa_sim.machine.launch import BLOCK_INDEX, HAS_EXITED, IS_ACTIVE, THREAD_INDEX, VOTE_COUNT
from isa_sim.machine.operands import Register
from isa_sim.runtime.grid.errors import LaunchError
from isa_sim.support.deadline import check_deadline

ThreadMask = npt.NDArray[np.bool_]
_SCHEDULER_REGISTERS = (IS_ACTIVE, HAS_EXITED)
_DATA_INDEPENDENT_REGISTERS = (THREAD_INDEX, BLOCK_INDEX, *_SCHEDULER_REGISTERS)


class BlockRecorder:
    """Executes `block` of `execution`, one step at a time.

    Attributes:
        pcs: The instruction of each step so far, including one that faults.
        thread_masks: The threads that complete each step.
        has_stopped: Whether the block has ended or faulted.
        fault: The fault that ended the block.
    """

    def __init__(self, execution: LaunchExecution, block: int) -> None:
        self._execution, self._instrumented = execution, execution.instrumented
        self._edits, self._state = execution.edits.get(block, {}), execution.start_block(block)
        self.pcs: list[int] = []
        self.thread_masks: list[ThreadMask] = []
        self.fault: LaunchError | None = None
        self.has_stopped = False
        self._get_sources = cache(self._find_sources)
        overrides = [edit for edit in self._edits.get(0, ()) if not edit.is_user_edit]
        execution.apply_edits(self._state, overrides)
        self._initial_words = self._state.words.copy()
        self._register_logs: dict[Register, RegisterLog] = {}
        self._lane_count = len(self._initial_words)
        self.memory_log = MemoryLog(self._instrumented.bindings.layout, self._state)
        self._apply_edits(edit for edit in self._edits.get(0, ()) if edit.is_user_edit)

    def get_next_pc(self, thread: int) -> int:
        """Return the instruction that `thread` is at after the steps so far."""
        return self._state.get_pc(thread)

    def has_exited(self, thread: int) -> bool:
        return bool(self.get_register_log(HAS_EXITED).words[-1][thread, 0])

    def get_register_log(self, register: Register) -> RegisterLog:
        if register not in self._register_logs:
            initial_value = self._instrumented.bindings.get_initial_value(register)
            word_count = -(-register.width // 32)
            if (column := self._instrumented.stepper.columns.get(register)) is None or register.is_fixed:
                value_bytes = (register.initial_value or 0).to_bytes(4 * word_count, "little")
                words = np.tile(np.frombuffer(value_bytes, np.uint32), (self._lane_count, 1))
            else:
                words = self._initial_words[:, column : column + word_count]
            is_dependent = not initial_value.is_const and register not in _DATA_INDEPENDENT_REGISTERS
            tags = np.full(self._lane_count, is_dependent, np.uint32)
            self._register_logs[register] = RegisterLog(words, tags)
        return self._register_logs[register]

    def record_step(self) -> None:
        """Execute the next step, log its writes, and apply the edits of the state that it produces."""
        check_deadline()
        step_index, time = len(self.pcs), 2 * len(self.pcs) + 2
        try:
            result = self._instrumented.executor.step_block(self._state)
        except LaunchError as fault:
            result, self.fault = None, fault
            self.pcs.append(fault.pc)
            self._log_register(IS_ACTIVE, time - 2)
        if result is None:
            self.has_stopped = True
            return
        pc, is_executed = result
        self.pcs.append(pc)
        self.thread_masks.append(is_executed)
        graph = self._instrumented.graphs[pc]
        for register in (IS_ACTIVE, VOTE_COUNT):  # the executor computes these as part of the step
            if register in graph.reads:
                self._log_register(register, time - 2)
        if self._get_words(HAS_EXITED).tobytes() != self.get_register_log(HAS_EXITED).words[-1].tobytes():
            self._log_register(HAS_EXITED, time)
        new_tags = {
            register: self._build_tags(register, sources, is_executed, step_index)
            for register, sources in self._get_sources(pc).items()
        }
        for register, tags in new_tags.items():
            self._log_register(register, time, tags)
        for index, (_, size, _, _) in enumerate(graph.stores):
            offsets, values = map(self._get_words, get_store_registers(index, size))
            self.memory_log.add_store(Store(time, size, offsets[:, 0].copy(), values.copy()))
            offsets[:] = NO_OFFSET  # an inactive thread does not write it
        self._apply_edits(self._edits.get(step_index + 1, ()))

    def _get_words(self, register: Register) -> Words:
        return self._instrumented.stepper.get_register_words(self._state, register)

    def _find_sources(self, pc: int) -> dict[Register, list[Register] | None]:
        """Return the result of `find_source_registers` for each register that instruction `pc` writes."""
        graph = self._instrumented.graphs[pc]
        roots = {register: [value] for register, value in graph.writes.items()}
        if graph.effects.jumps:
            roots[BRANCH_REGISTER] = [condition for condition, _ in graph.effects.jumps]
        return {register: find_source_registers(nodes) for register, nodes in roots.items()}

    def _build_tags(
        self, register: Register, sources: list[Register] | None, is_executed: ThreadMask, step_index: int
    ) -> Words:
        """Return the tags of `register` once the `is_executed` threads have computed it from `sources`."""
        is_dependent = np.full(self._lane_count, sources is None, np.uint32)
        for source in sources or ():
            is_dependent |= self.get_register_log(source).tags[-1] & 1
        if register is BRANCH_REGISTER:
            is_executed = is_executed & (is_dependent == 1)
        return np.where(
            is_executed, is_dependent | step_index + 1 << 1, self.get_register_log(register).tags[-1]
        )

    def _log_register(self, register: Register, time: int, tags: Words | None = None) -> None:
        log = self.get_register_log(register)
        has_column = register in self._instrumented.stepper.columns
        words = self._get_words(register).copy() if has_column else log.words[-1]
        log.add_version(time, words, log.tags[-1] if tags is None else tags)

    def _apply_edits(self, edits: Iterable[Edit]) -> None:
        for edit in edits:
            self._execution.apply_edits(self._state, [edit])
            time = 2 * len(self.pcs) + edit.is_user_edit
            is_edited = np.arange(self._lane_count) == edit.thread
            if isinstance(edit.location, int):
                offsets = np.where(is_edited, edit.location, NO_OFFSET).astype(np.uint32)
                values = np.full((self._lane_count, 1), edit.value, np.uint32)
                self.memory_log.add_store(Store(time, 1, offsets, values))
            else:
                tags = self.get_register_log(edit.location).tags[-1].copy()
                tags[is_edited & edit.is_user_edit] = USER_EDIT_TAG
                self._log_register(edit.location, time, tags)
