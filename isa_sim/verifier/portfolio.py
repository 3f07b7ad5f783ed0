"""The schedule of the strategies for a condition whose sweep would be long. Each has a share of the time."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

from isa_sim.backends import host_cpu
from isa_sim.backends.smt.errors import SolverTimeoutError, SolverUnknownError
from isa_sim.ir.integers import Int
from isa_sim.support.deadline import Deadline, Undecided
from isa_sim.verifier.abstraction import abstract_float_arithmetic
from isa_sim.verifier.boundary_search import find_model_at_boundaries, find_model_at_scaled_ties
from isa_sim.verifier.numeric.applicability import (
    has_variable_equality,
    is_numeric_bound,
    is_searchable,
)
from isa_sim.verifier.options import SearchContext

type Model = dict[Int, int] | None

_SHORT_ATTEMPT_SECONDS = 1.5
_FIRST_SOLVER_SECONDS = 5.0  # most queries that z3 can decide take much less, even on a busy machine
_MIN_RESTART_SECONDS = 15.0  # with less time, z3 is not interrupted


class _InconclusiveError(Exception):
    """A strategy that only proves or only refutes did not succeed."""


class Portfolio:
    """Decides `condition` before `deadline`, with the strategies that the options in `context` allow."""

    def __init__(self, condition: Int, context: SearchContext, deadline: Deadline) -> None:
        self._condition, self._context, self._deadline = condition, context, deadline
        self._is_abstraction_pending = True

    def find_model(self) -> Model:
        """Return a model, or None if there is none. Raise `Undecided` if no strategy succeeds."""
        unknown_error: Undecided | None = None
        for name, run_strategy, timeout_seconds in self._schedule_strategies():
            self._deadline.check_expiry()
            try:
                model = run_strategy(timeout_seconds)
            except SolverUnknownError as error:
                unknown_error = error
            except (Undecided, _InconclusiveError):
                continue
            else:
                self._context.statistics.strategy_counts[name] += 1
                return model
        raise unknown_error or SolverTimeoutError

    def _get_share(self, fraction: float, max_seconds: float = math.inf) -> float:
        return min(self._deadline.remaining_seconds * fraction, max_seconds)

    def _schedule_strategies(self) -> Iterator[tuple[str, Callable[[float], Model], float]]:
        """Yield the name, function and timeout of each attempt, as the previous attempt ends."""
        if self._context.options.method == "auto":
            can_search_boxes = is_searchable(self._condition)
            prefers_boxes = can_search_boxes and is_numeric_bound(self._condition)
            if prefers_boxes:
                yield "intervals", self._search_boxes, self._get_share(0.8)
            yield "solver", self._solve_abstraction, self._get_share(1 / 3, _SHORT_ATTEMPT_SECONDS)
            yield "sampling", self._sample_ties, 0
            if self._deadline.remaining_seconds > _MIN_RESTART_SECONDS:
                yield "solver", self._solve_exactly, _FIRST_SOLVER_SECONDS
                yield "sampling", self._sample_boundaries, self._get_share(0.1, _SHORT_ATTEMPT_SECONDS)
                if can_search_boxes and not prefers_boxes and not has_variable_equality(self._condition):
                    yield "intervals", self._search_boxes, self._get_share(1 / 3)
        yield "solver", self._solve_abstraction, self._get_share(1 / 3)
        yield "solver", self._solve_exactly, self._get_share(1)

    def _search_boxes(self, timeout_seconds: float) -> Model:
        from isa_sim.verifier.numeric.branch_and_bound import BranchAndBound

        thread_count = self._context.options.threads or host_cpu.count_cores()
        return BranchAndBound(self._condition, thread_count).find_model(Deadline(timeout_seconds))

    def _sample_ties(self, _: float) -> Model:
        return _require_model(find_model_at_scaled_ties(self._condition))

    def _sample_boundaries(self, timeout_seconds: float) -> Model:
        return _require_model(find_model_at_boundaries(self._condition, timeout_seconds))

    @cached_property
    def _abstraction(self) -> Int:
        return abstract_float_arithmetic(self._condition)

    def _solve_abstraction(self, timeout_seconds: float) -> Model:
        from isa_sim.backends.smt import solver

        if self._is_abstraction_pending and self._abstraction is not self._condition:
            if solver.find_model(self._abstraction, timeout_seconds) is None:
                return None
            self._is_abstraction_pending = False
        raise _InconclusiveError

    def _solve_exactly(self, timeout_seconds: float) -> Model:
        from isa_sim.backends.smt import solver

        return solver.find_model(self._condition, timeout_seconds)


def _require_model(model: Model) -> Model:
    if model is None:
        raise _InconclusiveError
    return model
