"""Tracing and reverse debugging of one run of a program.

Register and memory values come from the interpreter. Provenance and notes are derived from the IR.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from isa_sim.loader import LoadedProgram
from isa_sim.verifier.report import Report

if TYPE_CHECKING:
    from isa_sim.debugger.recorded_run import RecordedRun
    from isa_sim.debugger.session import Session
    from isa_sim.debugger.tracing import Trace


def annotate_report(program: LoadedProgram, report: Report, timeout_seconds: float) -> Report:
    """Return `report` with a backward slice and a debug command attached to each counterexample."""
    if not report.counterexample and not report.defects:
        return report
    from isa_sim.debugger.counterexample_slice import annotate_counterexamples

    return annotate_counterexamples(program, report, timeout_seconds)


def create_trace(run: RecordedRun, max_steps: int) -> Trace:
    if run.bindings.code.launch:
        from isa_sim.debugger.launch_trace import LaunchTrace

        return LaunchTrace(run, max_steps)
    from isa_sim.debugger.tracing import Trace

    return Trace(run, max_steps)


def create_session(run: RecordedRun) -> Session:
    if run.bindings.code.launch:
        from isa_sim.debugger.launch_session import LaunchSession

        return LaunchSession(run)
    from isa_sim.debugger.session import Session

    return Session(run)


def _create_keyword_run(program: LoadedProgram, keywords: dict[str, Any]) -> RecordedRun:
    from isa_sim.debugger.initial_state import InitialState
    from isa_sim.debugger.run_factory import create_run

    return create_run(program, InitialState.from_keywords(program.bindings, keywords))


def trace_program(program: LoadedProgram, /, **keywords: Any) -> Trace:
    """Trace `program`. `keywords` are those of `Program.trace`."""
    from isa_sim.debugger.tracing import DEFAULT_MAX_STEPS

    has_steps_port = any(port.name == "steps" for port in program.bindings.inputs)
    max_steps = DEFAULT_MAX_STEPS if has_steps_port else keywords.pop("steps", DEFAULT_MAX_STEPS)
    return create_trace(_create_keyword_run(program, keywords), max_steps)


def start_session(program: LoadedProgram, /, **keywords: Any) -> Session:
    """Start debugging `program`. `keywords` are those of `Program.debug`."""
    return create_session(_create_keyword_run(program, keywords))
