"""Evaluates the claim for one run. This is not a proof; it shows which clause a counterexample violates."""

from dataclasses import dataclass
from functools import cache, partial

from isa_sim.claims.evaluator import ClaimEvaluator
from isa_sim.claims.obligations import evaluate_elements
from isa_sim.claims.port_bindings import build_port_value
from isa_sim.claims.ports import Port
from isa_sim.debugger.default_inputs import MAX_LAUNCH_ELEMENTS
from isa_sim.debugger.expressions import ExpressionEvaluator
from isa_sim.debugger.port_addresses import build_element_read
from isa_sim.debugger.recorded_run import RecordedRun
from isa_sim.debugger.records import wrap_items
from isa_sim.ir.integers import Int, build_constant
from isa_sim.support.errors import Error

_MAX_ELEMENTS, _MAX_LISTED_INDICES = 4096, 8


@dataclass(frozen=True)
class ClauseResult:
    """The result of one clause for one run.

    Attributes:
        clause: The text of the clause.
        holds: Whether the clause is true, or None if it is undefined for this input or was not evaluated.
        text: A description of the result.
    """

    clause: str
    holds: bool | None
    text: str

    def format_lines(self) -> list[str]:
        return wrap_items("", [*f"{self.clause}:".split(), *self.text.split()], "    ", " ")


def _build_constant_evaluator(run: RecordedRun, step_index: int) -> ClaimEvaluator:
    """Return an evaluator in which each port is constant, which is faster than one with variables."""
    evaluate = run.history.get_snapshot(step_index).make_evaluator(run.lane)

    def read_encoding(port: Port, index: int) -> Int:
        if port.is_input:
            return build_constant(get_input_encodings(port)[index])
        return evaluate(build_element_read(run.bindings, port, index))

    get_input_encodings = cache(lambda port: run.initial_state.get_encodings(port, run.input_lane))
    return run.bindings.build_evaluator(
        {port.name: build_port_value(port, partial(read_encoding, port)) for port in run.bindings.ports}
    )


def evaluate_clauses(run: RecordedRun, step_index: int) -> list[ClauseResult]:
    """Evaluate the clauses of the claim in the state of `run` at `step_index`, omitting true assumptions."""
    expressions, results = ExpressionEvaluator(run, step_index), []
    max_elements = MAX_LAUNCH_ELEMENTS if run.bindings.code.launch else _MAX_ELEMENTS
    if sum(port.element_count for port in run.bindings.ports) > max_elements:
        reason = f"not evaluated: the ports have more than {max_elements:,} elements"
        return [
            ClauseResult(str(clause), None, reason)
            for clause in run.bindings.clauses.get_by_kind("expect", "refute")
        ]
    evaluator = (
        _build_constant_evaluator(run, step_index)
        if run.bindings.code.launch
        else expressions.make_claim_evaluator()
    )
    for clause in run.bindings.clauses.get_by_kind("assume", "expect", "refute"):
        try:
            elements = evaluate_elements(clause, evaluator)
        except Error as failure:  # a constant can be invalid where a variable is not, as an index for example
            if not run.bindings.code.launch:
                raise
            results.append(ClauseResult(str(clause), None, f"undefined for this input: {failure.message}"))
            continue
        domain_errors = (
            error
            for element in elements
            for error in element.domain_errors
            if expressions.evaluate_node(error.condition).lo
        )
        if error := next(domain_errors, None):
            results.append(ClauseResult(str(clause), None, f"undefined for this input: {error.message}"))
            continue
        failing_indices = [
            ", ".join(
                f"{name} = {value}" for name, value in element.indices.items() if isinstance(value, int)
            )
            for element in elements
            if not expressions.evaluate_node(element.condition).lo
        ]
        index_list = "; ".join(failing_indices[:_MAX_LISTED_INDICES])
        index_list += "; ..." * (len(failing_indices) > _MAX_LISTED_INDICES)
        if failing_indices:
            text = "FALSE for this input" + f", at {index_list}" * bool(index_list)
            results.append(ClauseResult(str(clause), False, text))
        elif clause.kind != "assume":
            results.append(ClauseResult(str(clause), True, "true for this input"))
    return results
