"""Execution control for the debugger: stepping in both directions, breakpoints, and access to the state."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from isa_sim.debugger.claim_evaluation import ClauseResult, evaluate_clauses
from isa_sim.debugger.expressions import ExpressionEvaluator, TypedExpression
from isa_sim.debugger.history import WaveHistory
from isa_sim.debugger.initial_state import InitialState
from isa_sim.debugger.launch_index import LaunchIndex, build_missing_launch_error
from isa_sim.debugger.record_builder import build_step_record
from isa_sim.debugger.recorded_run import RecordedRun
from isa_sim.debugger.records import StepRecord, TraceValue, format_source_line, format_statement
from isa_sim.debugger.set_command import parse_assignment
from isa_sim.debugger.slicing import BackwardSlice, compute_backward_slice
from isa_sim.debugger.snapshot import Snapshot
from isa_sim.debugger.stop_points import StopPoint, resolve_location
from isa_sim.ir.demanded_bits import ALL_BITS
from isa_sim.ir.integers import Int, build_constant, disjoin, equal, is_nonzero, logical_not, read_from_lane
from isa_sim.language import values
from isa_sim.numbers.formats import Format
from isa_sim.numbers.reals import Real
from isa_sim.runtime.basic_blocks import PROGRAM_COUNTER, get_register_variable
from isa_sim.specs.form import parse_type
from isa_sim.support import limits
from isa_sim.support.errors import Error

_INTERRUPT_CHECK_INTERVAL = 1 << 14  # the number of steps between opportunities to handle Ctrl-C
DEFAULT_MAX_ROUNDINGS = 4


class RunController:
    """A paused run that can step forward and backward.

    Attributes:
        run: The run that is being debugged.
        step_index: The number of executed steps.
        stop_points: The breakpoints and watchpoints, by number.
        triggered_points: The breakpoints and watchpoints that stopped the last `resume`.
    """

    def __init__(self, run: RecordedRun) -> None:
        self.run = run
        self.step_index = 0
        self.stop_points: dict[int, StopPoint] = {}
        self.triggered_points: list[StopPoint] = []
        self._last_point_number = 0

    @property
    def snapshot(self) -> Snapshot:
        return self.run.history.get_snapshot(self.step_index)

    @property
    def expressions(self) -> ExpressionEvaluator:
        return ExpressionEvaluator(self.run, self.step_index)

    @property
    def has_ended(self) -> bool:
        """Whether the program has terminated."""
        return self.snapshot.has_ended

    @property
    def fault(self) -> str | None:
        """The fault message of the next step, once that step has been attempted."""
        lane_fault = self.run.history.fault
        return (
            lane_fault.message
            if lane_fault and self.step_index == self.run.history.final_step_index
            else None
        )

    @property
    def checks(self) -> list[ClauseResult]:
        """The result of each clause of the claim in the current state."""
        return evaluate_clauses(self.run, self.step_index)

    @property
    def line(self) -> int | None:
        """The source line of the next instruction, or None if the program has ended."""
        return None if (pc := self._next_pc) is None else self.run.bindings.code.steps[pc].location.line

    @property
    def _next_pc(self) -> int | None:
        return None if self.has_ended else self.snapshot.pc

    @property
    def step_count(self) -> int:
        """The number of steps that the selected lane or thread has executed."""
        return self.run.count_steps(self.step_index)

    def format_step_count(self) -> str:
        return f"{self.step_count:,} step{'s' * (self.step_count != 1)}"

    @property
    def lane(self) -> int:
        """The selected lane of the wave."""
        return self.run.lane

    @lane.setter
    def lane(self, lane: int) -> None:
        if lane not in range(self.run.bindings.code.wave_size):
            raise Error(f"`lane` must be between 0 and {self.run.bindings.code.wave_size - 1}, got {lane}")
        self.run.lane = lane

    @property
    def thread(self) -> int:
        """The flat index of the selected thread of a launch. Assign a flat index or coordinates."""
        raise build_missing_launch_error("thread")

    @thread.setter
    def thread(self, thread: LaunchIndex) -> None:
        raise build_missing_launch_error("thread")

    @property
    def block(self) -> int:
        """The flat index of the selected block of a launch. Assign a flat index or coordinates."""
        raise build_missing_launch_error("block")

    @block.setter
    def block(self, block: LaunchIndex) -> None:
        raise build_missing_launch_error("block")

    def list_thread_lines(self) -> list[str]:
        """Return lines of text that show the next instruction of each thread of the selected block."""
        raise build_missing_launch_error("info threads")

    def list_fault_lines(self) -> list[str]:
        """Return lines of text that show the second thread of the fault, if it has one."""
        return []

    def __repr__(self) -> str:
        if (pc := self._next_pc) is None:
            return f"The program has ended, after {self.format_step_count()}."
        step = self.run.bindings.code.steps[pc]
        return "\n".join(
            format_statement(step.location) + format_source_line(step.location.line, step.text, "=>")
        )

    def go_to(self, steps: int) -> None:
        """Move to the state after `steps` steps, or to the final state if the run is shorter.

        Args:
            steps: The number of steps from the start. If a fault occurs earlier, its lane is selected.
        """
        self.step_index = self.run.history.get_snapshot(max(0, steps)).step_index
        if self.step_index < steps and self.fault and (lane_fault := self.run.history.fault):
            self.lane = lane_fault.lane

    def get_last_step(self, max_roundings: int | None = DEFAULT_MAX_ROUNDINGS) -> StepRecord | None:
        """Return the record of the last executed step, with at most `max_roundings` rounding notes."""
        return build_step_record(self.run, self.step_index - 1, max_roundings) if self.step_index else None

    def step(self, count: int = 1) -> StepRecord | None:
        """Execute `count` steps.

        Args:
            count: The number of steps. Execution stops early at a fault or at the end.

        Returns:
            The record of the last step that executed or faulted, or None if the program had already ended.
        """
        target_index, had_ended = self.step_index + count, self.has_ended
        self.go_to(target_index)
        if self.step_index < target_index and self.fault:
            return build_step_record(self.run, self.step_index)
        return None if had_ended else self.get_last_step()

    def back(self, count: int = 1) -> None:
        """Undo `count` steps.

        Args:
            count: The number of steps. Undoing stops at the start of the run.
        """
        self.go_to(self.step_count - count)

    def resume(self) -> list[StopPoint]:
        """Run until a breakpoint, a watchpoint, a fault or the end of the program.

        Returns:
            The breakpoints and watchpoints that stopped execution.
        """
        history, wave_size = self.run.history, self.run.bindings.code.wave_size
        assert isinstance(history, WaveHistory)
        conditions = self._build_stop_conditions()
        stop_condition = disjoin(conditions.values())
        if wave_size > 1:
            stop_condition = read_from_lane(stop_condition, build_constant(self.lane), wave_size)
        start_index, target_index = self.step_index, self.step_index + 1
        self.go_to(target_index)
        while self.step_index == target_index < limits.MAX_RUN_STEPS:
            target_index = min(limits.MAX_RUN_STEPS, self.step_index + _INTERRUPT_CHECK_INTERVAL)
            self.step_index = history.run_forward(
                history.get_snapshot(self.step_index), target_index, stop_condition
            ).step_index
        self.triggered_points = [
            point
            for point, node in conditions.items()
            if self.step_index > start_index and self.expressions.evaluate_node(node).lo
        ]
        if not self.triggered_points:
            self.go_to(self.step_index + 1)  # if a fault stopped execution, this selects the faulting lane
        return self.triggered_points

    def _build_stop_conditions(self) -> dict[StopPoint, Int]:
        """Return, for each stop point, the condition on a later state under which it stops execution."""
        expressions = self.expressions
        conditions = {point: expressions.substitute_inputs(point.node) for point in self.stop_points.values()}
        return conditions | {
            point: logical_not(equal(node, expressions.evaluate_node(node)))
            for point, node in conditions.items()
            if point.kind == "watch"
        }

    def _add_stop_point(self, kind: Literal["breakpoint", "watch"], text: str, node: Int) -> StopPoint:
        self._last_point_number += 1
        self.stop_points[self._last_point_number] = StopPoint(self._last_point_number, kind, text, node)
        return self.stop_points[self._last_point_number]

    def break_at(self, line: int | str | None = None, condition: str | None = None) -> StopPoint:
        """Set a breakpoint. If both arguments are None, it is set at the next instruction.

        Args:
            line: A line number or a label. If it is None, `condition` is tested before every instruction.
            condition: An expression that must be true for execution to stop.

        Returns:
            The new breakpoint.

        Raises:
            Error: If no instruction is at or after `line`, or `condition` is invalid.
        """
        conditions, descriptions = [], []
        if line is not None or condition is None:
            pcs = resolve_location(self.run.program, str(line or self.line or 0))
            conditions.append(disjoin(equal(get_register_variable(PROGRAM_COUNTER), pc) for pc in pcs))
            descriptions.append(f"line {self.run.bindings.code.steps[pcs[0]].location.line}")
        if condition is not None:
            value = self.expressions.parse_expression(condition, is_deferred=True)
            conditions.append(is_nonzero(values.require_integer(value)))
            descriptions.append(f"if {condition}")
        return self._add_stop_point("breakpoint", " ".join(descriptions), conditions[0] & conditions[-1])

    def watch(self, expression: str) -> StopPoint:
        """Set a watchpoint that stops execution when `expression` changes.

        Args:
            expression: A register, a port, `*ADDRESS`, or an expression in the claim language.

        Returns:
            The new watchpoint.

        Raises:
            Error: If `expression` is invalid or is a real number without a format.
        """
        return self._add_stop_point("watch", expression, self._parse_bit_vector(expression)[0])

    def delete_stop_points(self, numbers: Iterable[int]) -> None:
        for number in list(numbers):
            if self.stop_points.pop(number, None) is None:
                raise Error(f"no breakpoint or watchpoint has the number {number}")

    def _parse_bit_vector(self, expression: str) -> tuple[Int, TypedExpression]:
        """Parse `expression`, which must have a bit representation, into its node and its type."""
        parsed = self.expressions.parse_typed_expression(expression)
        if isinstance(parsed.node, Real):
            raise Error(
                f"`{expression}` is a real number, which has no bit representation",
                hint="Round it to a format, as in `f32(...)`.",
            )
        return parsed.node, parsed

    def resolve_format(self, name: str) -> Format:
        """Return the format `name`, which is a built-in format or the custom format of a port."""
        port_formats = {port.format.name: port.format for port in self.run.bindings.ports}
        return port_formats.get(name) or parse_type(name, {})[0]

    def read(self, expression: str, format: str | Format | None = None) -> TraceValue:
        """Evaluate `expression` in the current state.

        Args:
            expression: A register, a port, `*ADDRESS`, or an expression in the claim language.
            format: The format in which to decode the bits. By default it is inferred.

        Returns:
            The bits, the decoded elements and the provenance of the value.

        Raises:
            Error: If `expression` is invalid, or `format` is unknown or wider than the value.
        """
        node, parsed = self._parse_bit_vector(expression)
        fmt = self.resolve_format(format) if isinstance(format, str) else format or parsed.format
        if format and fmt and fmt.width > parsed.width:
            raise Error(f"`{expression}` has {parsed.width} bits, but format {fmt.name} requires {fmt.width}")
        value = TraceValue("", expression.strip(), parsed.width, self.expressions.evaluate_node(node).lo, fmt)
        value = self.run.attach_provenance(
            value, self.run.provenance.compute_provenance(node, self.step_index)
        )
        return replace(value, format=fmt) if format else value

    def __getitem__(self, expression: str) -> int:
        """Return the bits of `expression` in the current state."""
        return self.expressions.evaluate_node(self._parse_bit_vector(expression)[0]).lo

    def __setitem__(self, target: str, value: int | float | str) -> None:
        """Assign `value` to `target`. Assigning to an input reruns the program up to the current step."""
        change = parse_assignment(self.run, self.step_index, target, str(value))
        if isinstance(change, InitialState):
            self._restart_from(change)
        else:
            self.run.apply_edit(self.step_index, change)

    def _restart_from(self, initial_state: InitialState) -> None:
        self.run = self.run.restart_from(initial_state)
        self.go_to(self.step_index)

    def why(self, expression: str) -> BackwardSlice:
        """Compute the backward slice of `expression` in the current state.

        Args:
            expression: A register, a port, `*ADDRESS`, or an expression in the claim language.

        Returns:
            The executed instructions that the value depends on.

        Raises:
            Error: If `expression` is invalid or is a real number without a format.
        """
        node = self._parse_bit_vector(expression)[0]
        return compute_backward_slice(self.run, self.step_index, [(node, ALL_BITS)])
