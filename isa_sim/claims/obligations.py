"""Translation of a program and its clauses to proof obligations, which are conditions on the inputs."""

import ast
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from isa_sim.claims.buffer_labels import describe_element
from isa_sim.claims.clauses import Clause
from isa_sim.claims.evaluator import ClaimEvaluator
from isa_sim.claims.port_bindings import PortBindings, build_port_value
from isa_sim.claims.ports import Port
from isa_sim.ir.integers import ZERO, Int, logical_not
from isa_sim.language import values
from isa_sim.language.expressions import DomainError, Scope
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.language.values import Value
from isa_sim.machine.effects import Fault
from isa_sim.machine.input_facts import NO_FACTS, InputFacts
from isa_sim.machine.launch import ThreadId
from isa_sim.machine.symbolic_executor import StepObserver, execute_symbolically
from isa_sim.numbers.operations import strip_annotations
from isa_sim.support.errors import Location, locate_errors


class StoreSite(NamedTuple):
    """A store by `thread` at `location`, which writes a given element where `condition` is true."""

    condition: Int
    thread: ThreadId
    location: Location
    thread_name: str  # such as `thread (3, 1) of block 2`


@dataclass(frozen=True)
class SymbolicResult:
    """A program's outputs and faults, as functions of its inputs and of unspecified values."""

    outputs: dict[Port, list[Int]]  # the encoding of each element
    faults: list[Fault]
    # For a launch, returns the stores that may write the element of a port at an index, the last one first.
    find_stores: Callable[[Port, int], list[StoreSite] | None] = lambda port, index: None
    has_launch: bool = False
    notes: Collection[str] = ()  # the premises on which instructions simplified their results


def compute_symbolic_result(
    bindings: PortBindings,
    can_loop: Callable[[Int], bool],
    observer: StepObserver | None = None,
    is_check_costly: bool = False,
    enumerate_values: Callable[[Int], Sequence[int] | None] = lambda _: None,
    facts: InputFacts = NO_FACTS,
) -> SymbolicResult:
    """Execute the code of `bindings` symbolically, and read its output ports.

    `can_loop`, `observer` and `is_check_costly` are passed to `execute_symbolically`, and
    `enumerate_values` and `facts` to the `LaunchExecutor` of a launch.
    """
    if bindings.code.launch:
        return _compute_launch_result(bindings, can_loop, observer, is_check_costly, enumerate_values, facts)
    state = execute_symbolically(
        bindings.code, bindings.build_initial_state(), can_loop, observer, is_check_costly
    )
    outputs = {
        port: bindings.read_output_encodings(port, state, state.memory.read_byte) for port in bindings.outputs
    }
    if state.environment.has_annotations:
        outputs = {port: strip_annotations(encodings) for port, encodings in outputs.items()}
    return SymbolicResult(outputs, state.environment.faults, notes=state.environment.notes)


def _compute_launch_result(
    bindings: PortBindings,
    can_loop: Callable[[Int], bool],
    observer: StepObserver | None,
    is_check_costly: bool,
    enumerate_values: Callable[[Int], Sequence[int] | None],
    facts: InputFacts,
) -> SymbolicResult:
    from isa_sim.machine.symbolic_launch.executor import LaunchExecutor

    state = bindings.build_initial_state()
    executor = LaunchExecutor(
        bindings.code, state, partial(describe_element, bindings), enumerate_values, facts
    )
    faults = executor.execute_launch(can_loop, observer, is_check_costly)
    read_byte = executor.memory.grid_memory.read_byte
    outputs = {port: bindings.read_output_encodings(port, state, read_byte) for port in bindings.outputs}
    log, launch = executor.memory.log, executor.threads.launch

    def find_stores(port: Port, index: int) -> list[StoreSite]:
        row, column = divmod(index, port.column_count)
        offset = bindings.get_row_offset(port, row) + column * port.format.width // 8
        return [
            StoreSite(condition, thread_id, access.step.location, launch.describe_thread(thread_id))
            for access in reversed(log)
            if (condition := access.build_write_condition(offset)) is not ZERO
            for thread_id in [launch.get_thread_id(access.event.lane)]
        ]

    return SymbolicResult(outputs, faults, find_stores, has_launch=True, notes=state.environment.notes)


class ClaimElement(NamedTuple):
    """A clause that is evaluated for one assignment of its indices."""

    clause: Clause
    node: ast.expr
    indices: Scope
    condition: Int
    domain_errors: list[DomainError]

    @property
    def failure_condition(self) -> Int:
        return logical_not(self.condition)


class ComparisonOperand(NamedTuple):
    """The syntax and the value of one operand of a comparison."""

    fragment: SourceFragment
    node: ast.expr
    value: Value

    @property
    def text(self) -> str:
        return self.fragment.get_node_text(self.node)


class OutputComparison(NamedTuple):
    """A comparison in a claim that has an output port in one operand."""

    guard: Int  # the condition under which the comparison is evaluated
    actual: ComparisonOperand  # the operand that refers to an output
    expected: ComparisonOperand
    condition: Int
    is_equality: bool


def evaluate_elements(clause: Clause, evaluator: ClaimEvaluator) -> list[ClaimElement]:
    """Evaluate `clause` with `evaluator` for each assignment of its indices."""
    return list(iter_elements(clause, evaluator))


def iter_elements(clause: Clause, evaluator: ClaimEvaluator) -> Iterator[ClaimElement]:
    """Like `evaluate_elements`, but evaluate each element only when it is requested."""
    for node, indices in evaluator.iter_elements(clause.body):
        evaluator.domain_errors = []
        with locate_errors(clause.body.location):
            condition = values.require_condition(evaluator.evaluate_fragment(clause.body, indices, node))
        yield ClaimElement(clause, node, indices, condition, evaluator.domain_errors)


def build_claim_evaluator(bindings: PortBindings, result: SymbolicResult) -> ClaimEvaluator:
    """Return an evaluator for the names of `bindings`, in which the outputs have the values in `result`."""
    return bindings.build_evaluator(
        {
            port.name: build_port_value(port, encodings.__getitem__)
            for port, encodings in result.outputs.items()
        }
    )


def find_output_comparisons(
    element: ClaimElement, bindings: PortBindings, result: SymbolicResult
) -> list[OutputComparison]:
    """Return the comparisons in `element` that refer to an output of `bindings`, evaluated for `result`."""
    evaluator, comparisons = build_claim_evaluator(bindings, result), []
    evaluator.records_comparisons = True
    evaluator.evaluate_fragment(element.clause.body, element.indices, element.node)
    output_names = {port.name for port in bindings.outputs}

    @cache
    def references_output(fragment: SourceFragment, node: ast.expr) -> bool:
        return any(
            isinstance(descendant, ast.Name) and descendant.id in output_names
            for descendant in evaluator.find_reachable_nodes(fragment, node)
        )

    for guard, fragment, node, operand_values, outcome in evaluator.comparisons:
        if len(operand_values) != 2:
            continue
        actual = ComparisonOperand(fragment, node.left, operand_values[0])
        expected = ComparisonOperand(fragment, node.comparators[0], operand_values[1])
        if not references_output(fragment, actual.node):
            actual, expected = expected, actual
        # The value is a list in `x in [y, z]`.
        if references_output(fragment, actual.node) and isinstance(actual.value, values.NUMERIC_TYPES):
            condition, is_equality = values.require_condition(outcome), isinstance(node.ops[0], ast.Eq)
            comparisons.append(OutputComparison(guard, actual, expected, condition, is_equality))
    return comparisons
