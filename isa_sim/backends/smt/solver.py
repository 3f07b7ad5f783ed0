"""Decides the satisfiability of IR conditions with z3."""

import math
from collections.abc import Iterable
from typing import Any

import z3

from isa_sim.backends.smt.errors import SolverTimeoutError, SolverUnknownError
from isa_sim.backends.smt.smtlib import to_smtlib
from isa_sim.ir.integers import Int
from isa_sim.support.deadline import Deadline


class IncrementalSolver:
    """A z3 solver that accumulates conditions, and retains its learned clauses between queries."""

    def __init__(self) -> None:
        self._context = z3.Context()
        self._solver = z3.SolverFor("QF_BV", ctx=self._context)
        self._variable_terms: dict[Int, Any] = {}

    def add_condition(self, condition: Int) -> None:
        declarations, (term,), variables = to_smtlib([condition])
        self._solver.add(z3.parse_smt2_string(f"{declarations}\n(assert {term})", ctx=self._context))
        self._variable_terms |= {
            node: z3.BitVec(f"n{node.serial}", node.width, self._context) for node in variables
        }

    def find_model(
        self, timeout_seconds: float, zero_bits: Iterable[tuple[Int, int]] = ()
    ) -> dict[Int, int] | None:
        """Return variable values that satisfy all conditions, or None if they are unsatisfiable.

        Each (variable, bit index) in `zero_bits` is constrained to 0 for this query only. Raise
        `SolverTimeoutError` after `timeout_seconds`, or at the current deadline if that is earlier, and
        `SolverUnknownError` if z3 stops for another reason, such as its memory limit.
        """
        terms, deadline = self._variable_terms, Deadline(min(timeout_seconds, 2e6))
        self._solver.set(timeout=max(1, math.ceil(deadline.remaining_seconds * 1000)))
        status = self._solver.check(
            *(z3.Extract(bit, bit, terms[node]) == 0 for node, bit in zero_bits if node in terms)
        )
        if status == z3.unknown:
            reason = self._solver.reason_unknown()
            if "keyboard" in reason:
                raise KeyboardInterrupt
            # The reason for a timeout depends on the tactic that z3 interrupts.
            is_timeout = reason == "timeout" or deadline.is_expired
            raise SolverTimeoutError if is_timeout else SolverUnknownError(reason)
        if status == z3.unsat:
            return None
        model = self._solver.model()
        return {node: model.eval(term, True).as_long() for node, term in terms.items()}


def find_model(condition: Int, timeout_seconds: float) -> dict[Int, int] | None:
    """Return variable values that satisfy `condition`, or None if it is unsatisfiable."""
    solver = IncrementalSolver()
    solver.add_condition(condition)
    return solver.find_model(timeout_seconds)
