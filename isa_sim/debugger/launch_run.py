"""The run of a launch, of which one block is single-stepped, and one thread of that block is displayed."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Self
from weakref import WeakKeyDictionary

from isa_sim.debugger import launch_notes
from isa_sim.debugger.block_history import LAUNCH_END, BlockHistory
from isa_sim.debugger.history import Patch
from isa_sim.debugger.initial_state import InitialState
from isa_sim.debugger.launch_execution import BlockEdits, LaunchExecution
from isa_sim.debugger.launch_instrumentation import InstrumentedLaunch
from isa_sim.debugger.launch_overrides import LaunchOverrides
from isa_sim.debugger.launch_provenance import LaunchProvenance
from isa_sim.debugger.operand_usage import OperandUsage
from isa_sim.debugger.recorded_run import RecordedRun
from isa_sim.debugger.records import Note
from isa_sim.loader import LoadedProgram
from isa_sim.machine.launch import ThreadId
from isa_sim.runtime.grid.errors import LaunchError
from isa_sim.support.errors import Error

_MAX_CACHED_BLOCKS = 3
_program_cache: WeakKeyDictionary[LoadedProgram, tuple[InstrumentedLaunch, OperandUsage]] = (
    WeakKeyDictionary()
)


class LaunchRun(RecordedRun):
    """The launch of `program` from `initial_state`. `lane` is the flat index of the selected thread."""

    history: BlockHistory

    def __init__(self, program: LoadedProgram, initial_state: InitialState) -> None:
        if program not in _program_cache:
            instrumented = InstrumentedLaunch(program.bindings)
            _program_cache[program] = instrumented, OperandUsage(instrumented)
        self._instrumented_launch, operand_usage = _program_cache[program]
        super().__init__(program, initial_state, self._instrumented_launch, operand_usage)
        assert program.code.launch
        self.launch = program.code.launch
        self._overrides = LaunchOverrides(initial_state, self._instrumented_launch)
        self._user_edits: list[tuple[int, int, Patch]] = []  # with their blocks and step indices
        self._start_execution(self._overrides.edits)
        block, thread = initial_state.block, initial_state.thread
        if thread is None and (fault := self.launch_fault) and block in (None, fault.block):
            block, thread = fault.block, fault.thread
        elif block is None and (fault := self.launch_fault):
            block = fault.block
        self.select_thread(ThreadId(block or 0, thread or 0))

    def _start_execution(self, edits: dict[int, BlockEdits]) -> None:
        execution = LaunchExecution(self._instrumented_launch, [*self.initial_state.inputs.values()], edits)

        @lru_cache(_MAX_CACHED_BLOCKS)
        def get_block(block: int) -> tuple[BlockHistory, LaunchProvenance]:
            history = BlockHistory(execution, block)
            return history, LaunchProvenance(history)

        self._execution, self._get_block = execution, get_block

    def get_history(self, block: int) -> BlockHistory:
        return self.history if block == self.history.block else self._get_block(block)[0]

    @property
    def thread_id(self) -> ThreadId:
        return ThreadId(self.history.block, self.lane)

    def select_thread(self, thread_id: ThreadId) -> None:
        """Select `thread_id`, or raise an `Error` if a fault prevents its block from starting."""
        history, provenance = self._get_block(thread_id.block)
        history.record_steps(0)
        self.history, self._provenance, self.lane = history, provenance, thread_id.thread
        self._format_cache = {}

    def view_thread(self, thread_id: ThreadId) -> Self:
        """Return a copy in which `thread_id` is selected, for reading only."""
        view = copy.copy(self)
        view.select_thread(thread_id)
        return view

    @property
    def provenance(self) -> LaunchProvenance:
        self._provenance.lane = self.lane
        return self._provenance

    @property
    def end_index(self) -> int:
        return LAUNCH_END

    @property
    def launch_fault(self) -> LaunchError | None:
        """The fault that ends the launch, in any block."""
        return self._execution.outcome.fault

    @property
    def fault(self) -> str | None:
        return f"{fault.location}: {fault.message}" if (fault := self.launch_fault) else None

    @property
    def is_faulting_thread(self) -> bool:
        fault = self.launch_fault
        return fault is not None and self.thread_id == (fault.block, fault.thread)

    def find_fault_index(self) -> int | None:
        """Return the step index of the fault in its block, or None if the log cannot reach one."""
        if not (fault := self.launch_fault):
            return None
        history = self.get_history(fault.block)
        if history.final_step_counts.max() < history.max_steps:
            history.record_steps(history.max_steps)
        return history.final_step_index

    def select_fault(self, preferred_thread: ThreadId | None = None) -> int:
        if not (fault := self.launch_fault) or (fault_index := self.find_fault_index()) is None:
            return LAUNCH_END
        self.select_thread(ThreadId(fault.block, fault.thread))
        block, thread = preferred_thread or self.thread_id
        if block == fault.block and self.history.find_next_pc(thread, fault_index) == fault.pc:
            self.lane = thread
        return fault_index

    def describe_selection(self) -> str:
        return self.launch.describe_thread(self.thread_id)

    def count_steps(self, step_index: int) -> int:
        return self.history.count_thread_steps(self.lane, step_index)

    def iter_step_indices(self) -> Iterator[int]:
        yield from self.history.iter_thread_steps(self.lane)
        if self.is_faulting_thread and (fault_index := self.find_fault_index()) is not None:
            yield fault_index

    def list_override_texts(self, step_index: int) -> list[str]:
        names = self._overrides.names_by_step.get((self.thread_id, step_index), ())
        return [f"{name} = {self.initial_state.overrides[name][0]:#x}" for name in names]

    def iter_control_notes(self, step_index: int) -> Iterator[Note]:
        snapshot = self.history.get_snapshot(step_index)
        evaluate = snapshot.make_evaluator(self.lane)
        jumps = self.instrumented.graphs[snapshot.pc].effects.jumps
        for target in [target for condition, target in jumps if evaluate(condition).lo][:1]:
            yield self.build_jump_note(target)
        yield from launch_notes.iter_thread_notes(self.history, step_index, self.lane)

    def restart_from(self, initial_state: InitialState) -> Self:
        run = type(self)(self.program, replace(initial_state, block=0, thread=0))
        for block, step_index, patch in self._user_edits:
            if run._is_started(block):
                run.select_thread(ThreadId(block, 0))
                if not run.history.get_snapshot(step_index).has_ended:
                    run.apply_edit(run.history.get_snapshot(step_index).step_index, patch)
        fault = run.launch_fault
        is_unreachable = fault and not run._is_started(self.history.block)
        run.select_thread(ThreadId(fault.block, fault.thread) if fault and is_unreachable else self.thread_id)
        return run

    def _is_started(self, block: int) -> bool:
        return self.launch_fault is None or block <= self.launch_fault.block

    def apply_edit(self, step_index: int, patch: Patch) -> None:
        snapshot, block = self.history.get_snapshot(step_index), self.history.block
        if snapshot.has_ended:
            raise Error(
                "cannot set a register or memory after the launch has ended", hint="Use `back` first."
            )
        patch(snapshot)
        block_edits = {
            index: edits
            for index, edits in self._execution.edits.get(block, {}).items()
            if index <= step_index
        }
        block_edits[step_index] = [*block_edits.get(step_index, ()), *snapshot.edits]
        self._user_edits = [edit for edit in self._user_edits if edit[0] != block or edit[1] <= step_index]
        self._user_edits.append((block, step_index, patch))
        self._start_execution(self._execution.edits | {block: block_edits})
        self.select_thread(self.thread_id)
