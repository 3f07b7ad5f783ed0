"""Counterexample-guided inductive synthesis (CEGIS) of constants that make a claim hold for every input.

The solver proposes constants that are correct for a set of example inputs. The verifier searches for an
input on which they fail, and that input is added to the examples. If no constants satisfy the examples,
there is no solution.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from isa_sim.backends.smt import solver
from isa_sim.backends.smt.errors import SolverTimeoutError
from isa_sim.claims.obligations import build_claim_evaluator, evaluate_elements
from isa_sim.ir.bits import extract_bits
from isa_sim.ir.demanded_bits import compute_support, find_variables
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import Int, build_constant, build_variable, conjoin, disjoin, equal, logical_not
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.support.deadline import Deadline, Undecided
from isa_sim.verifier.lane_expansion import involves_lanes
from isa_sim.verifier.options import SearchContext, build_query_options
from isa_sim.verifier.replay import Replay
from isa_sim.verifier.verification import Verification

HoleValues = dict[Int, int]
_MINIMIZATION_TIMEOUT_SECONDS = 8.0


def build_specification(verification: Verification, holes: Sequence[Int]) -> tuple[list[Int], list[Int]]:
    """Return the violations and the constraints that the claim of `verification` imposes on `holes`.

    A violation is a condition that must be false for every input. A constraint comes from a `refute`
    clause and must be satisfiable; it has a private copy of the input variables.
    """
    verification.check_assumptions()
    bindings, result = verification.bindings, verification.execute_symbolically()
    evaluator = build_claim_evaluator(bindings, result)
    claims = {
        clause: evaluate_elements(clause, evaluator)
        for clause in bindings.clauses.get_by_kind("expect", "refute")
    }
    domain_errors = [
        error for elements in claims.values() for element in elements for error in element.domain_errors
    ]
    verification.reject_domain_errors(
        [error for error in domain_errors if not set(find_variables([error.condition])) & set(holes)]
    )
    violations = [fault.condition for fault in result.faults] + [error.condition for error in domain_errors]
    constraints = []
    for index, (clause, elements) in enumerate(claims.items()):
        failure_conditions = [element.failure_condition for element in elements]
        if clause.kind == "expect":
            violations += failure_conditions
        elif not involves_lanes([goal := disjoin(failure_conditions) & conjoin(verification.assumptions)]):
            inputs = (node for node in find_variables([goal]) if node not in set(holes))
            copies = {
                node: build_variable(replace(node.variable, name=f"{node.variable.name} for {index}"))
                for node in inputs
            }
            constraints += substitute_nodes([goal], copies)
    return violations, constraints


def build_power_of_two_constraints(violations: Sequence[Int], holes: Sequence[Int]) -> list[Int]:
    """Constrain each float factor in `violations` that depends only on `holes` to be a power of two.

    Most such factors are, and the constraint makes the solver much faster.
    """
    factors = (
        arg
        for node in sort_topologically(violations)
        if node.op == "real_mul"
        for arg in node.args
        if arg.op == "decode"
    )
    hole_factors = (
        factor for factor in dict.fromkeys(factors) if set(find_variables([factor])) <= set(holes)
    )
    return [
        equal(extract_bits(factor.args[0], factor.format.padding, factor.format.mantissa_bits), 0)
        for factor in hole_factors
    ]


class Synthesizer:
    """A CEGIS loop for values of `holes` that satisfy `constraints` and make `violations` unsatisfiable."""

    def __init__(
        self,
        verification: Verification,
        holes: Sequence[Int],
        violations: Sequence[Int],
        constraints: Sequence[Int],
    ) -> None:
        self._verification, self._violations = verification, violations
        support = compute_support([*violations, *constraints])
        self._hole_masks = {node: support.get(node, 0) for node in holes}
        self._solver = solver.IncrementalSolver()
        for constraint in constraints:
            self._solver.add_condition(constraint)
        self.example_count = 0

    def find_solution(
        self, deadline: Deadline, zero_bits: Sequence[tuple[Int, int]] = ()
    ) -> HoleValues | None:
        """Return a solution in which each (hole, bit index) of `zero_bits` is zero, or None if none exists.

        Raise `Undecided` when `deadline` expires.
        """
        while True:
            deadline.check_expiry()
            try:
                model = self._solver.find_model(deadline.remaining_seconds, zero_bits)
            except SolverTimeoutError:
                raise Undecided(f"timeout expired after {self.example_count} examples") from None
            if model is None:
                return None
            candidate = {node: model.get(node, 0) & mask for node, mask in self._hole_masks.items()}
            if not self._add_counterexamples(candidate, deadline):
                return candidate

    def _add_counterexamples(self, candidate: HoleValues, deadline: Deadline) -> bool:
        """Add an example for each violation that is satisfiable under `candidate`. Return whether any is."""
        verification, previous_count = self._verification, self.example_count
        options = build_query_options(deadline, verification.context.options.threads)
        search = verification.create_search(verification.assumptions, SearchContext(options))
        instances = substitute_nodes(
            self._violations, {node: build_constant(value) for node, value in candidate.items()}
        )
        for violation, instance in zip(self._violations, instances, strict=True):
            if (model := search.find_model([instance])) is not None:
                replay = Replay(verification.bindings, verification.assumptions, [instance], model)
                self._solver.add_condition(
                    logical_not(replay.evaluate_node(violation, free_variables=self._hole_masks.keys()))
                )
                self.example_count += 1
        return self.example_count > previous_count

    def _sort_holes_by_depth(self) -> list[Int]:
        """Sort the holes by the dataflow depth at which each is first combined with an input.

        Minimizing in this order derives a bias from the magic number, rather than the reverse.
        """
        node_depths: dict[Node, int] = {}  # for the input-dependent nodes
        hole_sets: dict[Node, set[Int]] = {node: {node} for node in self._hole_masks}  # for the other nodes
        hole_depths: dict[Int, int] = {}
        for node in sort_topologically(self._violations, dict(hole_sets)):
            holes = set().union(*(hole_sets.get(arg, ()) for arg in node.args))
            if node.op == "var" or any(arg in node_depths for arg in node.args):
                node_depths[node] = 1 + max((node_depths.get(arg, 0) for arg in node.args), default=0)
                hole_depths |= {
                    hole: min(node_depths[node], hole_depths.get(hole, node_depths[node])) for hole in holes
                }
            else:
                hole_sets[node] = holes
        return sorted(self._hole_masks, key=lambda hole: hole_depths.get(hole, 0))

    def minimize_solution(self, solution: HoleValues, deadline: Deadline) -> HoleValues:
        """Clear as many bits of `solution` as possible, most significant first.

        The search ends after `_MINIMIZATION_TIMEOUT_SECONDS`, or at `deadline` if that is earlier.
        """
        deadline = deadline.create_child(_MINIMIZATION_TIMEOUT_SECONDS)
        zero_bits: list[tuple[Int, int]] = []
        for node in self._sort_holes_by_depth():
            for bit in reversed(range(node.width)):
                if solution[node] >> bit & 1:
                    with contextlib.suppress(Undecided):
                        bit_deadline = deadline.create_child(_MINIMIZATION_TIMEOUT_SECONDS / 4)
                        solution = self.find_solution(bit_deadline, [*zero_bits, (node, bit)]) or solution
                if not solution[node] >> bit & 1:
                    zero_bits.append((node, bit))
        return solution


def synthesize_incrementally(
    verification: Verification,
    holes: Sequence[Int],
    violations: Sequence[Int],
    constraints: Sequence[Int],
    deadline: Deadline,
) -> HoleValues | None:
    """Solve `violations` one at a time, fixing the bits of `holes` that each one depends on.

    This is much faster than solving them jointly, but incomplete: None does not exclude a solution.
    """
    values, fixed_masks = dict.fromkeys(holes, 0), dict.fromkeys(holes, 0)
    minimization_seconds = _MINIMIZATION_TIMEOUT_SECONDS
    for violation in violations:
        substitution = {node: node & ~fixed_masks[node] | values[node] for node in holes}
        residual, *residual_constraints = substitute_nodes([violation, *constraints], substitution)
        synthesizer = Synthesizer(verification, holes, [residual], residual_constraints)
        if (solution := synthesizer.find_solution(deadline)) is None:
            return None
        seconds_before, support = deadline.remaining_seconds, compute_support([residual])
        solution = synthesizer.minimize_solution(solution, deadline.create_child(minimization_seconds / 2))
        minimization_seconds -= seconds_before - deadline.remaining_seconds
        for node in holes:
            values[node] |= solution[node] & support.get(node, 0)
            fixed_masks[node] |= support.get(node, 0)
    return values
