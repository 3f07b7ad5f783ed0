"""Verification of one program: checks its assumptions, faults and claims, and builds the report."""

import contextlib
import contextvars
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from isa_sim.claims.clauses import Clause
from isa_sim.claims.obligations import (
    ClaimElement,
    SymbolicResult,
    build_claim_evaluator,
    compute_symbolic_result,
    evaluate_elements,
    iter_elements,
)
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.ir.integers import ONE, ZERO, Int
from isa_sim.language.expressions import DomainError
from isa_sim.machine.effects import Effects
from isa_sim.machine.input_facts import InputFacts
from isa_sim.machine.symbolic_executor import UnboundedLoopError
from isa_sim.support import limits
from isa_sim.support.deadline import Undecided, enforce_timeout
from isa_sim.support.errors import Error
from isa_sim.support.garbage_collection import defer_garbage_collection
from isa_sim.verifier.counterexample_search import CounterexampleSearch
from isa_sim.verifier.coverage import Coverage
from isa_sim.verifier.options import Options, SearchContext
from isa_sim.verifier.replay import Replay
from isa_sim.verifier.report import Counterexample, Report, Verdict
from isa_sim.verifier.small_domains import SmallDomains
from isa_sim.verifier.undecided import StepResults, UndecidedConditions, explain_resistance, format_elements

_MAX_LISTED_OUTPUTS = 12
_MAX_SMALL_OUTPUT_COUNT = 2048
_LEADING_ELEMENT_COUNT = 256
_LEMMA_TIMEOUT_SECONDS = 2.0


class ClaimFailure(NamedTuple):
    """A false element of an `expect` clause, with the data that the diagnosis needs."""

    element: ClaimElement
    clause_elements: list[ClaimElement]  # all elements of the same clause
    symbolic_result: SymbolicResult
    replay: Replay


class _Stage(NamedTuple):
    """The question that a verification is deciding, and the claim elements that it consists of, if any."""

    description: str
    elements: Sequence[ClaimElement] = ()


class Verification:
    """The verification of the claim in `bindings`, reported under the program `name`.

    If `lists_unconstrained` is False, the report of a proof omits the unconstrained outputs.
    """

    def __init__(
        self, name: str, bindings: PortBindings, options: Options, *, lists_unconstrained: bool = True
    ) -> None:
        self.name, self.bindings, self.context = name, bindings, SearchContext(options)
        self.failure: ClaimFailure | None = None  # set when an `expect` is refuted
        self._defects: list[Counterexample] = []
        self._lists_unconstrained = lists_unconstrained
        self._stage = _Stage("whether the assumptions are satisfiable and defined")
        self._proved_stages: list[str] = []
        self.step_results = StepResults()

    @cached_property
    def _assumption_elements(self) -> list[ClaimElement]:
        clauses = self.bindings.clauses.get_by_kind("assume")
        return [
            element
            for clause in clauses
            for element in evaluate_elements(clause, self.bindings.build_evaluator())
        ]

    @cached_property
    def assumptions(self) -> list[Int]:
        return [element.condition for element in self._assumption_elements]

    @cached_property
    def search(self) -> CounterexampleSearch:
        return self.create_search(self.assumptions, self.context)

    def create_search(self, assumptions: Sequence[Int], context: SearchContext) -> CounterexampleSearch:
        """Return a search over the program's inputs that uses `assumptions` and `context`."""
        inputs = (
            self.bindings.get_input_encoding(port, index)
            for port in self.bindings.inputs
            for index in range(port.element_count)
        )
        return CounterexampleSearch(assumptions, self.bindings.code.wave_size, inputs, context)

    def require_claim(self) -> None:
        """Raise an `Error` unless the program has an `expect` or `refute` clause."""
        if not self.bindings.clauses.get_by_kind("expect", "refute"):
            hint = "Add a clause such as `//@ expect y[i] == x[i]`, or the flag `--expect`."
            raise Error(f"{self.name} has no `expect` or `refute` clause to verify", hint=hint)

    def verify_claim(self) -> Report:
        """Decide the claim and return the report. On timeout, the verdict is `undecided`."""
        self.require_claim()
        try:
            with defer_garbage_collection():
                return self._decide_claim()
        except Undecided as reason:
            # A new context has no enforced timeout, which has expired in this one.
            lines = contextvars.Context().run(self._explain_undecided, reason)
            return self.build_report("undecided", reason="\n  ".join(lines))

    def _explain_undecided(self, reason: Undecided) -> list[str]:
        """Return lines with `reason`, the undecided and the proved obligations, and what to try."""
        sample_count = self.context.statistics.sample_count
        lines = [
            f"{reason}"
            + f"; {sample_count:,} corner cases were sampled, which is not a proof" * (sample_count > 0)
        ]
        undecided, proved = [self._stage.description], list(self._proved_stages)
        if isinstance(reason, UndecidedConditions) and self._stage.elements:
            elements = self._stage.elements
            undecided = format_elements(
                [item for item in elements if item.failure_condition in reason.conditions]
            )
            proved += format_elements(
                [item for item in elements if item.failure_condition not in reason.conditions]
            )
        elif self._stage.elements:
            undecided = format_elements(self._stage.elements)
        lines += [f"undecided: {text}" for text in undecided] + [f"proved: {text}" for text in proved]
        if isinstance(reason, UndecidedConditions):
            lines += explain_resistance(reason, self.bindings.code.steps, self.step_results)
        return lines

    def _decide_claim(self) -> Report:
        """Search for faults, domain errors, false `expect` clauses and valid `refute` clauses, in order."""
        self.check_assumptions()
        self._stage = _Stage("the whole claim, because the program and the clauses were not fully evaluated")
        result = self.execute_symbolically()
        evaluator = build_claim_evaluator(self.bindings, result)
        clauses = self.bindings.clauses.get_by_kind("expect", "refute")
        remaining_elements = {clause: iter_elements(clause, evaluator) for clause in clauses}
        is_large = sum(port.element_count for port in self.bindings.outputs) > _MAX_SMALL_OUTPUT_COUNT
        claims = {
            clause: list(islice(elements, _LEADING_ELEMENT_COUNT if is_large else None))
            for clause, elements in remaining_elements.items()
        }

        self._stage = _Stage("whether the program can fault")
        if counterexample := self.find_fault(result):
            return self.build_report("refuted", counterexample=counterexample)
        self._proved_stages.append("the program cannot fault")
        failure = None
        if is_large:  # most defects show in the leading elements, and evaluating the others takes longer
            with contextlib.suppress(Undecided), enforce_timeout(self.context.deadline.remaining_seconds / 4):
                failure = self._find_failure(claims, result)
            self._stage = _Stage("the whole claim, because the clauses were not fully evaluated")
            for clause in [failure.element.clause] if failure else clauses:
                claims[clause] += remaining_elements[clause]
        if failure := failure or self._find_failure(claims, result):
            self.failure = failure
            counterexample = failure.replay.build_element_counterexample(failure.element, result)
            return self.build_report("refuted", counterexample=counterexample)
        has_expect = any(clause.kind == "expect" for clause in clauses)
        proof_strategy_counts = self.context.statistics.strategy_counts.copy()
        self._proved_stages += ["every `expect` clause"] * has_expect
        for clause in self.bindings.clauses.get_by_kind("refute"):
            self._stage = _Stage(f"whether `{clause}` has a counterexample")
            if not (replay := self.find_replay([element.failure_condition for element in claims[clause]])):
                return self.build_report("refuted", reason=_format_unconfirmed_refute(clause))
            self._defects.append(
                replay.build_element_counterexample(claims[clause][replay.condition_index], result)
            )
        if has_expect:  # the method of a proof excludes the strategies that confirmed known defects
            self.context.statistics.strategy_counts = proof_strategy_counts
        self._stage = _Stage("whether the claim constrains any output")
        return self.build_proof_report(result)

    def _find_failure(
        self, claims: dict[Clause, list[ClaimElement]], result: SymbolicResult
    ) -> ClaimFailure | None:
        """Return an element of an `expect` in `claims` that can be false. Reject an undefined element."""
        self._stage = _Stage("whether the claim is defined for every input")
        self.reject_domain_errors(
            [error for elements in claims.values() for element in elements for error in element.domain_errors]
        )
        expect_elements = [
            element for clause, elements in claims.items() if clause.kind == "expect" for element in elements
        ]
        self._stage = _Stage("the `expect` clauses", expect_elements)
        if (replay := self.find_replay([element.failure_condition for element in expect_elements])) is None:
            return None
        false_element = expect_elements[replay.condition_index]
        return ClaimFailure(false_element, claims[false_element.clause], result, replay)

    def build_proof_report(self, result: SymbolicResult) -> Report:
        """Return `proved`, with the outputs of `result` that are unconstrained. Reject a vacuous claim."""
        coverage = Coverage(self.bindings, result, self._build_auxiliary_search())
        coverage.reject_vacuous_clauses()
        if not self._lists_unconstrained:
            return self.build_report("proved")
        unconstrained, undecided = coverage.find_unconstrained_outputs(
            self.context.options.explanation_timeout_seconds
        )
        report = self.build_report("proved")
        notes = [f"no `expect` constrains {_abbreviate_labels(unconstrained)}"] * bool(unconstrained)
        notes += [
            f"timeout expired before it was shown that an `expect` constrains {_abbreviate_labels(undecided)}"
        ] * bool(undecided)
        return replace(report, notes=report.notes + notes, unconstrained=unconstrained + undecided)

    def find_replay(self, conditions: Sequence[Int]) -> Replay | None:
        """Find and replay a model of the assumptions and one of `conditions`. Return None if none exists."""
        model = self.search.find_model(conditions)
        return None if model is None else Replay(self.bindings, self.assumptions, conditions, model)

    def find_fault(self, result: SymbolicResult) -> Counterexample | None:
        """Return a counterexample that reaches a fault of `result`, or None if no fault is reachable."""
        replay = self.find_replay([fault.condition for fault in result.faults])
        return replay.build_fault_counterexample(result.faults[replay.condition_index]) if replay else None

    def check_assumptions(self) -> None:
        """Raise an `Error` if the assumptions are unsatisfiable or one of them can be undefined.

        An assumption must be defined for every input that satisfies the preceding assumptions and those
        that are always defined.
        """
        premises = [element.condition for element in self._assumption_elements if not element.domain_errors]
        for element in self._assumption_elements:
            if element.domain_errors:
                conditions = [error.condition for error in element.domain_errors]
                if (model := self.create_search(premises, self.context).find_model(conditions)) is not None:
                    raise _build_undefined_error(
                        element.domain_errors, Replay(self.bindings, premises, conditions, model)
                    )
                premises = [*premises, element.condition]
        if not self.search.has_satisfiable_assumptions():
            location = self._assumption_elements[-1].clause.body.location
            raise Error("the `assume` clauses are unsatisfiable, so every claim is vacuously true", location)

    def reject_domain_errors(self, domain_errors: Sequence[DomainError]) -> None:
        """Raise an `Error` if an input that satisfies the assumptions triggers one of `domain_errors`."""
        if replay := self.find_replay([error.condition for error in domain_errors]):
            raise _build_undefined_error(domain_errors, replay)

    def execute_symbolically(self) -> SymbolicResult:
        """Return the program's outputs and faults. Raise `Undecided` if a loop cannot be fully unrolled."""
        domains = SmallDomains(self.assumptions, self._has_any_model)
        try:
            result = compute_symbolic_result(
                self.bindings,
                self._can_loop,
                self._observe_step,
                is_check_costly=True,
                enumerate_values=domains.enumerate_values,
                facts=InputFacts(_may_have_model, domains.can_be_nan),
            )
        except UnboundedLoopError as error:
            raise Undecided(
                f"{error.location}: loop unrolling exceeded the limit of {limits.MAX_UNROLLED_STEPS:,} steps"
            ) from None
        self.context.statistics.notes += result.notes
        return result

    def _observe_step(self, pc: int, effects: Effects, _: object) -> None:
        """Record the `effects` of the step at `pc`. After the deadline, raise `Undecided` there."""
        self.step_results.record_step(pc, effects)
        if self.context.deadline.is_expired:
            raise Undecided(
                f"{self.bindings.code.steps[pc].location}: timeout expired during symbolic execution"
            )

    def _can_loop(self, condition: Int) -> bool:
        """Return False if no input satisfies both the assumptions and the loop `condition`."""
        if condition.is_const:
            return condition is ONE
        return self._build_auxiliary_search().find_model([condition]) is not None

    def _has_any_model(self, condition: Int) -> bool:
        """Return whether `condition` is satisfiable, regardless of the assumptions."""
        return self._build_auxiliary_search(has_assumptions=False).find_model([condition]) is not None

    def _build_auxiliary_search(self, has_assumptions: bool = True) -> CounterexampleSearch:
        """Return a search with the default strategies, which does not affect the reported method."""
        options, deadline = self.context.options, self.context.deadline
        timeout = None if math.isinf(options.total_timeout_seconds) else max(1e-3, deadline.remaining_seconds)
        return self.create_search(
            self.assumptions * has_assumptions,
            SearchContext(Options(threads=options.threads, timeout=timeout)),
        )

    def build_report(
        self, verdict: Verdict, reason: str | None = None, counterexample: Counterexample | None = None
    ) -> Report:
        """Return a report of `verdict`, `reason` and `counterexample`, with the current statistics."""
        clauses, code = self.bindings.clauses, self.bindings.code
        return Report(
            self.name,
            verdict,
            self.context.statistics.method,
            *code.evidence,
            seconds=self.context.deadline.elapsed_seconds,
            assumptions=[clause.body.text for clause in clauses.get_by_kind("assume")],
            notes=format_binding_notes(self.bindings) + list(dict.fromkeys(self.context.statistics.notes)),
            reason=reason,
            counterexample=counterexample,
            defects=self._defects,
        )


def _may_have_model(condition: Int) -> bool:
    """Return False if the solver quickly proves that `condition` is unsatisfiable."""
    from isa_sim.backends.smt import solver

    with contextlib.suppress(Undecided):
        return condition is not ZERO and solver.find_model(condition, _LEMMA_TIMEOUT_SECONDS) is not None
    return True


def format_binding_notes(bindings: PortBindings) -> list[str]:
    """Return report notes on the inferred ports, fixed values, addresses, specs and mode of `bindings`."""
    notes = [port.describe_inference() for port in bindings.ports if port.inferred_parts]
    notes += [f"with {clause.body.text}" for clause in bindings.clauses.get_by_kind("set")]
    notes += [
        f"with {region.name} at {region.address:#x}" for region in dict.fromkeys(bindings.regions.values())
    ]
    notes += [f"with the specs of {clause.body.text}" for clause in bindings.clauses.get_by_kind("spec")]
    return notes + bindings.code.notes


def _abbreviate_labels(labels: list[str]) -> str:
    omitted_count = len(labels) - _MAX_LISTED_OUTPUTS
    return ", ".join(labels[:_MAX_LISTED_OUTPUTS]) + f" and {omitted_count:,} more" * (omitted_count > 0)


def _format_unconfirmed_refute(clause: Clause) -> str:
    return f"{clause.body.location}: `{clause}` has no counterexample: its expression holds for every input"


def _build_undefined_error(domain_errors: Sequence[DomainError], replay: Replay) -> Error:
    """Return the `Error` for the member of `domain_errors` that `replay` triggers, showing its input."""
    error = domain_errors[replay.condition_index]
    replay.minimize_model()
    lines = replay.build_counterexample(error.message, error.location).format_input_lines()
    hint = "\n".join(["The expression is undefined for this input, unless an `assume` excludes it:", *lines])
    return Error(error.message, error.location, hint)
