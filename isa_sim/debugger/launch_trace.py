"""The trace of one thread of a launch, which ends with the threads that are involved in a fault."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from isa_sim.debugger.launch_notes import iter_access_ranges
from isa_sim.debugger.launch_run import LaunchRun
from isa_sim.debugger.record_builder import build_step_record
from isa_sim.debugger.records import Note, StepRecord, wrap_items
from isa_sim.debugger.tracing import Trace
from isa_sim.machine.launch import ThreadId


class FaultStep(NamedTuple):
    """The step with which `thread` takes part in a fault. `heading` names the thread and its role."""

    thread: ThreadId
    heading: str
    record: StepRecord

    def format_lines(self) -> list[str]:
        return [f"{self.heading}:", *self.record.format_lines()]


def build_faulting_step(run: LaunchRun) -> FaultStep | None:
    """Return the step at which the launch of `run` faults, unless there is none or it is not logged."""
    if not (fault := run.launch_fault) or (fault_index := run.find_fault_index()) is None:
        return None
    thread_id = ThreadId(fault.block, fault.thread)
    view = run.view_thread(thread_id)
    record = build_step_record(view, fault_index)
    return (
        FaultStep(thread_id, f"The launch stops in {view.describe_selection()}", record) if record else None
    )


def build_other_step(run: LaunchRun) -> FaultStep | None:
    """Return the conflicting access of the second thread of the fault, or the instruction that it is at."""
    fault, fault_index = run.launch_fault, run.find_fault_index()
    if not fault or not fault.other or fault_index is None:
        return None
    ranges = list(iter_access_ranges(run.get_history(fault.block), fault_index, fault.thread, None))
    block, thread, pc = fault.other
    thread_id = ThreadId(block, thread)
    view = run.view_thread(thread_id)
    is_same_thread = thread_id == (fault.block, fault.thread)
    heading = (
        "The earlier access of the same thread"
        if is_same_thread
        else f"The other thread is {view.describe_selection()}"
    )
    step_index = _find_conflicting_step(view, pc, ranges)
    if step_index is not None and (record := build_step_record(view, step_index)):
        return FaultStep(thread_id, heading, record)
    steps = view.bindings.code.steps
    if pc >= len(steps) or block != fault.block:
        return None
    notes = [Note("control", "the thread is at this instruction, and has not executed it")]
    number = view.count_steps(fault_index) + 1
    record = StepRecord(number, pc, steps[pc].location.line, steps[pc].text, [], notes)
    return FaultStep(thread_id, heading, record)


def _find_conflicting_step(run: LaunchRun, pc: int, ranges: list[range]) -> int | None:
    """Return the selected thread's last execution of `pc` that accesses an offset in one of `ranges`."""
    history = run.history
    step_indices = list(history.iter_thread_steps(run.lane)) if ranges else []
    if ranges and history.fault and history.final_step_index is not None:
        step_indices += [history.final_step_index] * (
            history.find_next_pc(run.lane, history.final_step_index) == pc
        )
    for step_index in reversed(step_indices):
        if history.get_snapshot(step_index).pc == pc and any(
            left.start < right.stop and right.start < left.stop
            for left in iter_access_ranges(history, step_index, run.lane, None)
            for right in ranges
        ):
            return step_index
    return None


class LaunchTrace(Trace):
    """The steps of the selected thread of a launch, and the outputs of the whole launch."""

    run: LaunchRun

    @property
    def _has_faulting_step(self) -> bool:
        return self.run.is_faulting_thread

    @cached_property
    def fault_steps(self) -> list[FaultStep]:
        """The faulting step, unless it is the last of `steps`, and the step of the fault's second thread."""
        is_shown = self.run.is_faulting_thread and not self.left_out
        steps = (None if is_shown else build_faulting_step(self.run), build_other_step(self.run))
        return list(filter(None, steps))

    def _format_fault_lines(self) -> Iterator[str]:
        for step in self.fault_steps:
            yield from ("", *step.format_lines())
        if self.fault and self.run.find_fault_index() is None:
            yield from ("", *wrap_items("", self.fault.split(" "), "    ", " "))

    def _build_header(self) -> dict[str, Any]:
        return super()._build_header() | self.run.thread_id._asdict()

    def _build_summary(self) -> dict[str, Any]:
        fault_steps = [
            {**step.thread._asdict(), "heading": step.heading, **step.record.to_json()}
            for step in self.fault_steps
        ]
        return super()._build_summary() | {"fault_steps": fault_steps}
