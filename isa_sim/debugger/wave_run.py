"""The run of a program that has no launch: one wave, whose lanes all execute each step."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Self
from weakref import WeakKeyDictionary

from isa_sim.debugger.history import Patch, WaveHistory
from isa_sim.debugger.initial_state import InitialState
from isa_sim.debugger.instrumentation import InstrumentedWave
from isa_sim.debugger.operand_usage import OperandUsage
from isa_sim.debugger.provenance import ProvenanceAnalysis
from isa_sim.debugger.recorded_run import RecordedRun
from isa_sim.debugger.records import Note
from isa_sim.debugger.snapshot import WaveSnapshot
from isa_sim.debugger.unspecified_overrides import UnspecifiedOverrides
from isa_sim.loader import LoadedProgram
from isa_sim.machine.launch import ThreadId
from isa_sim.support import limits

_program_cache: WeakKeyDictionary[LoadedProgram, tuple[InstrumentedWave, OperandUsage]] = WeakKeyDictionary()


class WaveRun(RecordedRun):
    """The run of `program` from `initial_state`."""

    history: WaveHistory

    def __init__(self, program: LoadedProgram, initial_state: InitialState) -> None:
        if program not in _program_cache:
            instrumented = InstrumentedWave(program.bindings)
            _program_cache[program] = instrumented, OperandUsage(instrumented)
        instrumented, operand_usage = _program_cache[program]
        super().__init__(program, initial_state, instrumented, operand_usage)
        lanes = instrumented.executor.initialize_lanes(
            self.bindings.code.wave_size, [*initial_state.inputs.values()]
        )
        lanes.memory[:, self.bindings.layout.size :] = 0  # clear the memory tags
        initial_snapshot = WaveSnapshot(instrumented, lanes)
        self._overrides = UnspecifiedOverrides(initial_state, initial_snapshot)
        self.history = WaveHistory(initial_snapshot, self._overrides.patches)
        self._edits: list[tuple[int, Patch]] = []
        self._provenance_by_lane: dict[int, ProvenanceAnalysis] = {}

    @property
    def provenance(self) -> ProvenanceAnalysis:
        if self.lane not in self._provenance_by_lane:
            self._provenance_by_lane[self.lane] = ProvenanceAnalysis(
                self.instrumented, self.history, self.lane
            )
        return self._provenance_by_lane[self.lane]

    @property
    def end_index(self) -> int:
        return self.history.get_snapshot(limits.MAX_RUN_STEPS).step_index

    @property
    def fault(self) -> str | None:
        if self.history.get_snapshot(self.end_index).has_ended:
            return None
        fault = self.history.fault
        return (
            f"{fault.location}: {fault.message}" if fault else f"still running after {self.end_index:,} steps"
        )

    def select_fault(self, preferred_thread: ThreadId | None = None) -> int:
        step_index = self.end_index
        self.lane = self.history.fault.lane if self.history.fault else self.lane
        return step_index

    def describe_selection(self) -> str:
        return f"lane {self.lane}" * (self.bindings.code.wave_size > 1)

    def count_steps(self, step_index: int) -> int:
        return step_index

    def iter_step_indices(self) -> Iterator[int]:
        for step_index in itertools.count():
            snapshot = self.history.get_snapshot(step_index)
            if snapshot.has_ended or snapshot.step_index < step_index:
                return
            yield step_index

    def list_override_texts(self, step_index: int) -> list[str]:
        names = self._overrides.names_by_step.get(step_index, ())
        return [f"{name} = {self.initial_state.overrides[name][self.lane]:#x}" for name in names]

    def iter_control_notes(self, step_index: int) -> Iterator[Note]:
        next_pc = self.history.get_snapshot_after_step(step_index).pc
        if next_pc != self.history.get_snapshot(step_index).pc + 1:
            yield self.build_jump_note(next_pc)

    def restart_from(self, initial_state: InitialState) -> Self:
        run = type(self)(self.program, replace(initial_state, lane=self.lane))
        for step_index, patch in self._edits:
            if run.history.get_snapshot(step_index).step_index == step_index:
                run.apply_edit(step_index, patch)
        return run

    def apply_edit(self, step_index: int, patch: Patch) -> None:
        self.history.apply_edit(step_index, patch)
        self._edits = [*(edit for edit in self._edits if edit[0] <= step_index), (step_index, patch)]
        self._provenance_by_lane.clear()
        self._format_cache.clear()
