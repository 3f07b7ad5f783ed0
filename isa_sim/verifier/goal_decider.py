"""The decision of self-contained conditions, cached up to renaming of variables."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from isa_sim.ir.integers import ZERO, Int
from isa_sim.support.deadline import check_deadline
from isa_sim.verifier.options import SearchContext
from isa_sim.verifier.strategy import Assignment, SatQuery


def compute_canonical_form(*roots: Int) -> Hashable:
    """Return a key for the sequence `roots` that is invariant under renaming of variables."""
    check_deadline()
    nodes = list(dict.fromkeys(roots))  # in breadth-first order
    indices = {node: index for index, node in enumerate(nodes)}
    key: list[Hashable] = [tuple(map(indices.get, roots))]
    for node in nodes:  # each node's entries start with a string, which delimits them
        key += (node.op, (node.width, node.variable.uniform) if node.op == "var" else node.data)
        for arg in node.args:
            if arg not in indices:
                indices[arg] = len(nodes)
                nodes.append(arg)
            key.append(indices[arg])
    return tuple(key)


class SlowStrategiesForbidden(Exception):
    """The fast strategies did not decide a goal, and no others may run yet."""


class GoalDecider:
    """A runner of the strategies that `context` allows.

    Attributes:
        unsatisfiable_keys: The canonical forms of the goals that have no model.
        last_slow_goal: The latest goal that needed a slow strategy, and the duration of its sweep.
        is_fast_only: Whether the slow strategies are forbidden.
    """

    def __init__(self, context: SearchContext) -> None:
        self._context = context
        self.unsatisfiable_keys: set[Hashable] = set()
        self.last_slow_goal = ZERO, 0.0
        self.is_fast_only = False
        self._sampled_keys: set[Hashable] = set()  # the fast strategies do not decide these goals

    @contextmanager
    def forbid_slow_strategies(self, is_forbidden: bool = True) -> Iterator[None]:
        """Set `is_fast_only` to `is_forbidden` within the context."""
        outer_value, self.is_fast_only = self.is_fast_only, is_forbidden
        try:
            yield
        finally:
            self.is_fast_only = outer_value

    def decide_goal(self, goal: Int, query: SatQuery | None = None) -> Assignment | None:
        """Return a model of `goal`, or None if it is unsatisfiable. `query` is an existing query on it."""
        if goal is ZERO or (key := compute_canonical_form(goal)) in self.unsatisfiable_keys:
            return None
        query, model = query or SatQuery(goal, self._context), None
        if query.is_decided or key not in self._sampled_keys:  # a decided query does not keep its model
            model = query.try_fast_strategies()
        if not query.is_decided:
            self._sampled_keys.add(key)
            if self.is_fast_only:
                raise SlowStrategiesForbidden
            self.last_slow_goal = goal, query.sweep_seconds
            model = query.check_satisfiability()
        if model is None:
            self.unsatisfiable_keys.add(key)
        return model
