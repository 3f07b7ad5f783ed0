"""Attaches to each counterexample its backward slice and the command that opens it in the debugger."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from isa_sim.claims.clauses import Clause
from isa_sim.claims.port_bindings import build_port_value
from isa_sim.claims.ports import Port
from isa_sim.debugger.initial_state import InitialState, format_assignment, format_override_assignments
from isa_sim.ir.demanded_bits import ALL_BITS, compute_support
from isa_sim.ir.integers import Int
from isa_sim.language import values
from isa_sim.loader import LoadedProgram
from isa_sim.numbers.float_mode import use_default_float_mode
from isa_sim.support.deadline import Undecided, enforce_timeout
from isa_sim.support.errors import Error
from isa_sim.verifier.report import Counterexample, Report

if TYPE_CHECKING:
    from isa_sim.debugger.recorded_run import RecordedRun
    from isa_sim.debugger.slicing import BackwardSlice

_MAX_INSTRUCTIONS = 16
_SECONDS_PER_INSTRUCTION = 1e-3  # the approximate cost of preparing a program for single-stepping
_SCHEDULER_COMPILATION_SECONDS = 30  # a timeout cannot interrupt it
# The last instructions of a longer reduction say little, so its slice gets only this share of the timeout.
_MAX_ELEMENTS, _LONG_REDUCTION_TIME_FRACTION = 128, 0.1
_MAX_PADDED_HEX_LENGTH, _MAX_ARGUMENTS_LENGTH = 18, 1000  # in characters
_REPORT_INDENT = " " * 4  # the report adds this to each line of a slice


def list_counterexamples(report: Report) -> list[Counterexample]:
    """Return the counterexamples of `report`, in the order in which `--counterexample N` numbers them."""
    return [*filter(None, [report.counterexample]), *report.defects]


def get_flag_clauses(program: LoadedProgram) -> list[Clause]:
    """Return the clauses of `program` that come from flags or keywords instead of its source text."""
    return program.flag_clauses


def annotate_counterexamples(program: LoadedProgram, report: Report, timeout_seconds: float) -> Report:
    """Return `report` with annotated counterexamples, whose slices share `timeout_seconds` equally."""
    slice_timeout_seconds = timeout_seconds / len(list_counterexamples(report))
    counterexamples = [
        replace(
            counterexample,
            backward_slice=_LazySliceLines(program, counterexample, slice_timeout_seconds),
            debug_command=build_debug_command(program, counterexample, number),
        )
        for number, counterexample in enumerate(list_counterexamples(report), 1)
    ]
    return replace(
        report,
        counterexample=counterexamples.pop(0) if report.counterexample else None,
        defects=counterexamples,
    )


def build_debug_command(
    program: LoadedProgram, counterexample: Counterexample, number: int | None = None
) -> str | None:
    """Return the shell command that reproduces `counterexample`, or None if `program` is not in a file.

    If the inputs are too long, the command refers to `number`, its position in the report of `verify`.
    """
    if program.name in ("<text>", "<playground>") or "::<locals>" in program.name:
        return None
    path = "./" * program.name.startswith("-") + program.name
    command = ["isa-sim", *(["trace", "-"] if path == "<stdin>" else ["debug", path])]
    arguments = [
        counterexample.sparse_inputs[name].format_argument()
        if name in counterexample.sparse_inputs
        else _strip_leading_zeros(format_assignment(name, bits))
        for name, bits in counterexample.inputs.items()
    ]
    arguments += [
        argument
        for assignment in format_override_assignments(counterexample)
        for argument in ("--open", _strip_leading_zeros(assignment))
    ]
    arguments += ["--lane", str(counterexample.lane)] * bool(counterexample.lane)
    for name, index in counterexample.thread._asdict().items() if counterexample.thread else ():
        arguments += [f"--{name}", str(index)]
    is_abbreviated = number is not None and sum(map(len, arguments)) > _MAX_ARGUMENTS_LENGTH
    command += ["--counterexample", str(number)] if is_abbreviated else arguments
    command += [
        argument
        for clause in get_flag_clauses(program)
        for argument in (f"--{clause.kind}", clause.body.text)
    ]
    return shlex.join(command)


def _strip_leading_zeros(assignment: str) -> str:
    """Remove the leading zeros from the hexadecimal values of `assignment` if they are long."""
    name, _, bits = assignment.rpartition("=")
    return (
        assignment
        if len(bits) <= _MAX_PADDED_HEX_LENGTH
        else format_assignment(name, [hex(int(lane_bits, 16)) for lane_bits in bits.split("/")])
    )


def _list_fault_criteria(run: RecordedRun, step_index: int) -> list[tuple[Int, int]]:
    """Return the nodes that cause the fault at `step_index`, each with its demanded bits."""
    snapshot = run.history.get_snapshot(step_index)
    if snapshot.has_ended:
        return []
    effects = run.instrumented.graphs[snapshot.pc].effects
    conditions = [fault.condition for fault in effects.faults]
    if not run.bindings.code.launch:
        return [(condition, 1) for condition in conditions]
    evaluate = snapshot.make_evaluator(run.lane)
    criteria = [(condition, 1) for condition in conditions if evaluate(condition).lo]
    # The executor finds the other faults, such as a race, from the step's addresses.
    return criteria or [(address, ALL_BITS) for _, address, *_ in effects.accesses]


def slice_counterexample(run: RecordedRun, counterexample: Counterexample) -> BackwardSlice:
    """Slice `run` for the fault of `counterexample`, or for the output bits that its false clause reads."""
    from isa_sim.debugger.port_addresses import build_element_read
    from isa_sim.debugger.slicing import compute_backward_slice

    if run.fault:
        step_index = run.select_fault(counterexample.thread)
        return compute_backward_slice(run, step_index, _list_fault_criteria(run, step_index))
    if (element := counterexample.element) is None:
        return compute_backward_slice(run, run.end_index, [])
    output_reads: dict[Int, Int] = {}

    def create_placeholder(port: Port, index: int) -> Int:
        output_reads[port.build_element_variable(index)] = build_element_read(run.bindings, port, index)
        return port.build_element_variable(index)

    evaluator = run.bindings.build_evaluator(
        {
            port.name: build_port_value(port, partial(create_placeholder, port))
            for port in run.bindings.outputs
        }
    )
    claim_value = evaluator.evaluate_fragment(element.clause.body, element.indices, element.node)
    masks = compute_support([values.require_condition(claim_value)])
    criteria = [
        (node, masks[placeholder]) for placeholder, node in output_reads.items() if placeholder in masks
    ]
    backward_slice = compute_backward_slice(run, run.end_index, criteria)
    if run.bindings.code.launch and len(backward_slice.steps_by_pc) > _MAX_INSTRUCTIONS:
        # The index arithmetic of the final store would fill the lines that the report shows.
        value_slice = compute_backward_slice(run, run.end_index, criteria, follows_store_addresses=False)
        return value_slice if len(value_slice.steps_by_pc) > 1 else backward_slice
    return backward_slice


class _LazySliceLines(Sequence[str]):
    """The lines of a backward slice, computed on first access because most known defects are never shown."""

    def __init__(
        self, program: LoadedProgram, counterexample: Counterexample, timeout_seconds: float
    ) -> None:
        self._program, self._counterexample, self._timeout_seconds = program, counterexample, timeout_seconds

    @cached_property
    @use_default_float_mode
    def _lines(self) -> list[str]:
        from isa_sim.debugger.run_factory import create_run

        timeout_seconds, instruction_count = self._timeout_seconds, len(self._program.code.steps)
        if len(self._counterexample.elements) > _MAX_ELEMENTS:
            timeout_seconds *= _LONG_REDUCTION_TIME_FRACTION
        if instruction_count * _SECONDS_PER_INSTRUCTION > timeout_seconds > 0:
            return [f"(omitted for {instruction_count:,} instructions; increase --timeout, or use `debug`)"]
        if self._program.code.launch and timeout_seconds < _SCHEDULER_COMPILATION_SECONDS:
            from isa_sim.backends.launch.driver import is_scheduler_compiled

            if not is_scheduler_compiled():
                return ["(omitted until `run`, `trace` or `debug` has executed a launch on this machine)"]
        try:
            with enforce_timeout(timeout_seconds):
                initial_state = InitialState.from_counterexample(self._program.bindings, self._counterexample)
                run = create_run(self._program, initial_state)
                backward_slice = slice_counterexample(run, self._counterexample)
                lines = (
                    backward_slice.format_lines(_MAX_INSTRUCTIONS, _REPORT_INDENT)
                    if backward_slice.steps_by_pc or self._counterexample.element
                    else []
                )
        except Undecided:
            return ["(omitted: slicing timed out; increase --timeout to show the instructions)"]
        except Error as error:  # the verdict is valid without the slice
            return [f"(slicing failed: {error.message})"]
        return [line.removeprefix(_REPORT_INDENT) for line in lines]

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, index: Any) -> Any:
        return self._lines[index]
