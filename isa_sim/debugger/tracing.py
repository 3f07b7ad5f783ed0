"""The trace of a run: a list of step records, followed by the outputs and the results of the claim."""

import itertools
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any

from isa_sim.backends.kernel_runner import Array
from isa_sim.debugger.claim_evaluation import ClauseResult, evaluate_clauses
from isa_sim.debugger.initial_state import InitialState
from isa_sim.debugger.record_builder import build_step_record
from isa_sim.debugger.recorded_run import RecordedRun
from isa_sim.debugger.records import MARGIN, StepRecord, TraceValue, format_statement
from isa_sim.debugger.run_factory import create_run
from isa_sim.loader import LoadedProgram
from isa_sim.numbers.float_mode import use_default_float_mode
from isa_sim.support.errors import Error, escape_control_characters

DEFAULT_MAX_STEPS = 1000


def format_port_lines(values: list[TraceValue]) -> list[str]:
    """Format `values` with aligned names and without provenance."""
    name_width = max((len(value.name) for value in values), default=0)
    return [
        line for value in values for line in value.format_lines(name_width, margin="", with_provenance=False)
    ]


def format_heading(run: RecordedRun) -> list[str]:
    """Format the program name, target, lane or thread, and inputs of `run`."""
    return [
        ", ".join(filter(None, [f"{run.program.name} on {run.program.target}", run.describe_selection()])),
        *format_port_lines(list(run.read_ports(run.bindings.inputs))),
    ]


@use_default_float_mode
def _restore_trace(
    trace_type: type["Trace"], program: LoadedProgram, max_steps: int, arrays: list[Array], *fields: Any
) -> "Trace":
    """Repeat the run of `program` on `arrays`. `fields` are the remaining ones of `InitialState`."""
    inputs = dict(zip(program.bindings.inputs, arrays, strict=True))
    return trace_type(create_run(program, InitialState(program.bindings, inputs, *fields)), max_steps)


class Trace:
    """The first `max_steps` steps of a run, and its outputs.

    Indexing a trace returns a `StepRecord`. It prints like `isa-sim trace`, and renders as HTML in Jupyter.
    """

    def __init__(self, run: RecordedRun, max_steps: int = DEFAULT_MAX_STEPS) -> None:
        if not isinstance(max_steps, int) or max_steps < 1:
            raise Error(f"`steps` must be a positive integer, got {max_steps!r}")
        self.run, self.max_steps = run, max_steps

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the program and the initial state, from which the run is repeated."""
        state = self.run.initial_state
        fields = list(state.inputs.values()), state.overrides, state.lane, state.block, state.thread
        return _restore_trace, (type(self), self.run.program, self.max_steps, *fields)

    def _iter_records(self) -> Iterator[StepRecord]:
        step_indices = itertools.islice(self.run.iter_step_indices(), self.max_steps)
        return filter(None, (build_step_record(self.run, step_index) for step_index in step_indices))

    @cached_property
    def steps(self) -> list[StepRecord]:
        return list(self._iter_records())

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: int) -> StepRecord:
        return self.steps[index]

    @cached_property
    def total_step_count(self) -> int:
        """The number of steps that the whole run completes. In a launch, those of the selected thread."""
        return self.run.count_steps(self.run.end_index)

    @property
    def fault(self) -> str | None:
        """The reason why the run does not terminate normally, or None if it does."""
        return self.run.fault

    @cached_property
    def outputs(self) -> list[TraceValue]:
        """The final value of each output port. Empty if the run does not terminate normally."""
        return self._read_outputs(with_provenance=True)

    def _read_outputs(self, with_provenance: bool) -> list[TraceValue]:
        run = self.run
        return (
            [] if self.fault else list(run.read_ports(run.bindings.outputs, run.end_index, with_provenance))
        )

    @cached_property
    def checks(self) -> list[ClauseResult]:
        """The result of each clause of the claim for this run."""
        return [] if self.fault else evaluate_clauses(self.run, self.run.end_index)

    @property
    def left_out(self) -> int:
        """The number of steps that are omitted because of `max_steps`."""
        return max(0, self.total_step_count + self._has_faulting_step - self.max_steps)

    @property
    def _has_faulting_step(self) -> bool:
        return self.run.history.fault is not None

    def _format_fault_lines(self) -> Iterator[str]:
        """Yield the description of the fault, unless the last step shows it."""
        if self.left_out and self.fault:
            yield self.fault

    def format_lines(self) -> Iterator[str]:
        yield from format_heading(self.run)
        previous_location = None
        for record in self._iter_records():
            yield from ("", *format_statement(record.location, previous_location), *record.format_lines())
            previous_location = record.location
        if self.left_out:
            yield from ("", f"{MARGIN}... and {self.left_out:,} more steps; --steps N shows more")
        yield from self._format_fault_lines()
        outputs = self._read_outputs(with_provenance=False)
        yield from [""] * bool(outputs) + format_port_lines(outputs)
        yield from (line for check in self.checks for line in check.format_lines())

    def iter_json_objects(self) -> Iterator[dict[str, Any]]:
        """Yield a header object, one object per step, and a summary object."""
        yield self._build_header()
        yield from (record.to_json() for record in self._iter_records())
        yield self._build_summary()

    def _build_header(self) -> dict[str, Any]:
        run = self.run
        inputs = [value.to_json() for value in run.read_ports(run.bindings.inputs)]
        return {
            "program": run.program.name,
            "target": run.program.target,
            "lane": run.input_lane,
            "inputs": inputs,
        }

    def _build_summary(self) -> dict[str, Any]:
        return {
            "steps": self.total_step_count,
            "left_out": self.left_out,
            "fault": self.fault,
            "outputs": [value.to_json() for value in self.outputs],
            "checks": [asdict(check) for check in self.checks],
        }

    def __repr__(self) -> str:
        return escape_control_characters("\n".join(self.format_lines()))

    def html(self) -> str:
        """Render the trace as a self-contained HTML page.

        Returns:
            The text of the page.
        """
        from isa_sim.debugger.html import build_page_data, render_page

        return render_page(build_page_data(self.run, self.iter_json_objects()))

    def _repr_html_(self) -> str:
        from isa_sim.debugger.html import wrap_in_iframe

        return wrap_in_iframe(self.html())
