"""The search for a variant of a refuted claim that the verifier proves."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from isa_sim.analysis.clause_rewriting import rewrite_bindings, verify_candidate
from isa_sim.analysis.diagnosis.claim_mutations import (
    Mutation,
    MutationGenerator,
    build_exclusion_mutation,
    build_reordering_mutation,
)
from isa_sim.analysis.failure_set import FailureSet
from isa_sim.analysis.inference.driver import find_best_claim
from isa_sim.claims.clauses import Clause
from isa_sim.claims.port_bindings import PortBindings, build_port_value
from isa_sim.claims.ports import Port
from isa_sim.ir.integers import ZERO, Int
from isa_sim.language import values
from isa_sim.support.deadline import Undecided
from isa_sim.support.errors import Error
from isa_sim.verifier.options import build_query_options
from isa_sim.verifier.report import RepairedClaim
from isa_sim.verifier.verification import Verification

_MAX_PARTIAL_REPAIRS = 3  # the number of mutations that are combined with an exclusion


def find_repaired_claim(failures: FailureSet) -> RepairedClaim | None:
    """Return a proved variant of the claim of `failures`. Raise `Undecided` on timeout before any proof."""
    search = _RepairSearch(failures)
    if mutation := build_reordering_mutation(failures):
        verification = search.verify_mutation(mutation)
        if verification and not verification.failure:
            return _build_repaired_claim(mutation)
        if verification and (successor := search.create_nested_search(verification).find_repair()):
            return _build_repaired_claim(mutation.compose_with(successor))
    if mutation := search.find_repair():
        return _build_repaired_claim(mutation)
    return _infer_replacement_claim(failures)


def _build_repaired_claim(mutation: Mutation) -> RepairedClaim:
    changed_clauses = sorted(mutation.changes.values(), key=lambda text: text.startswith("expect"))
    return RepairedClaim(mutation.description, [*changed_clauses, *mutation.added_clauses])


class _RepairSearch:
    """A search for a mutation that eliminates all of `failures`."""

    def __init__(self, failures: FailureSet) -> None:
        self._failures, self._bindings = failures, failures.bindings

    def create_nested_search(self, verification: Verification) -> _RepairSearch:
        """Return a search with the same deadline, for the mutated claim that `verification` refuted."""
        return _RepairSearch(FailureSet(verification, self._failures.deadline, self._failures.thread_count))

    def find_repair(self) -> Mutation | None:
        """Try each single mutation, then an exclusion, then a partial repair combined with an exclusion."""
        timeout_error: Undecided | None = None
        partial_repairs: list[tuple[Mutation, Verification]] = []
        for mutation in MutationGenerator(self._failures).iter_mutations():
            self._failures.deadline.check_expiry()
            try:
                verification = self.verify_mutation(mutation, must_fix_counterexample=True)
            except Undecided as error:
                timeout_error = error
                continue
            if verification and not verification.failure:
                return mutation
            partial_repairs += [(mutation, verification)] if verification else []
        if exclusion := self._find_exclusion_repair():
            return exclusion
        for mutation, verification in partial_repairs[:_MAX_PARTIAL_REPAIRS]:
            if exclusion := self.create_nested_search(verification)._find_exclusion_repair():
                return mutation.compose_with(exclusion)
        if timeout_error:
            raise timeout_error
        return None

    def _find_exclusion_repair(self) -> Mutation | None:
        mutation = build_exclusion_mutation(self._failures)
        verification = mutation and self.verify_mutation(mutation)
        return mutation if verification and not verification.failure else None

    def verify_mutation(
        self, mutation: Mutation, must_fix_counterexample: bool = False
    ) -> Verification | None:
        """Apply `mutation` and return the result of `verify_candidate`, or None if the result is invalid.

        With `must_fix_counterexample`, also return None if the original counterexample still fails.
        """
        failing_clause = self._failures.element.clause
        # The other `expect` clauses are verified only if the mutation can change their meaning.
        is_local = set(mutation.changes) <= {failing_clause}
        removed_clauses = [
            clause
            for clause in self._bindings.clauses.get_by_kind("expect", "refute")
            if clause.kind == "refute" or (is_local and clause is not failing_clause)
        ]
        changes: Mapping[Clause, str | None] = {**mutation.changes, **dict.fromkeys(removed_clauses)}
        try:
            bindings = rewrite_bindings(self._bindings, changes, mutation.added_clauses)
            retained_clauses = [
                clause
                for clause in self._bindings.clauses.get_by_kind("expect")
                if clause not in removed_clauses
            ]
            if must_fix_counterexample and not self._can_hold_at_counterexample(
                bindings, bindings.clauses.get_by_kind("expect")[retained_clauses.index(failing_clause)]
            ):
                return None
        except Error:
            return None
        options = build_query_options(self._failures.deadline, self._failures.thread_count, 0.7)
        return verify_candidate(bindings, options)

    def _can_hold_at_counterexample(self, bindings: PortBindings, clause: Clause) -> bool:
        """Return whether the mutated `clause` of `bindings` can be true for the original counterexample.

        This check is cheap, and it rejects most mutations.
        """
        failures = self._failures

        def get_encoding(port: Port, index: int) -> Int:
            outputs = failures.symbolic_result.outputs
            return failures.evaluate_at_counterexample(  # type: ignore[no-any-return]
                outputs[port][index] if port in outputs else self._bindings.get_input_encoding(port, index)
            )

        port_pairs = zip(self._bindings.ports, bindings.ports, strict=True)
        port_values = {new.name: build_port_value(new, partial(get_encoding, old)) for old, new in port_pairs}
        evaluator = bindings.build_evaluator(port_values)
        element_index = next(
            index for index, element in enumerate(failures.clause_elements) if element is failures.element
        )
        node, indices = list(evaluator.iter_elements(clause.body))[element_index]
        return values.require_condition(evaluator.evaluate_fragment(clause.body, indices, node)) is not ZERO


def _infer_replacement_claim(failures: FailureSet) -> RepairedClaim | None:
    """Infer a new claim for the program of `failures`. This repairs several mismatches at once."""
    bindings = failures.bindings
    if (
        bindings.clauses.get_by_kind("assume")
        or len(bindings.inputs) > 1
        or not failures.suggests_wrong_format
    ):
        return None
    try:
        claim = find_best_claim(bindings, failures.deadline, failures.thread_count, keep_shapes=True)
    except Error:
        return None
    existing_clauses = {" ".join(str(clause).split()) for clause in bindings.clauses.all}
    if claim is None:
        return None
    return RepairedClaim(
        f"as {claim.summary}",
        [text for text in claim.clauses if " ".join(text.split()) not in existing_clauses],
    )
