"""Reduced ordered decision diagrams whose variables and terminals are IR nodes."""

import math
from dataclasses import dataclass

from isa_sim.ir.integers import ONE, ZERO, Int

_MAX_OPERATION_COUNT = 200_000


class DiagramLimitError(Exception):
    """The diagrams need more than `_MAX_OPERATION_COUNT` operations."""


@dataclass(frozen=True, eq=False, slots=True)
class Diagram:
    """`if_true if node else if_false`, or the terminal `node` if it has no branches.

    Diagrams of one builder are hash-consed, so they are compared by identity.
    """

    level: float  # greater than the level of every parent; infinite for a terminal
    node: Int
    branches: tuple["Diagram", ...] = ()  # `if_true` and `if_false`

    def get_cofactors(self, level: float) -> tuple["Diagram", ...]:
        """Return the diagrams for a true and a false variable at `level`, which is at most `self.level`."""
        return self.branches if self.level == level else (self, self)


class DiagramBuilder:
    """A factory of diagrams, which orders variables by their first use."""

    def __init__(self) -> None:
        self._terminals: dict[Int, Diagram] = {}
        self._levels: dict[Int, int] = {}
        self._decisions: dict[tuple[Int, Diagram, Diagram], Diagram] = {}
        self._results: dict[tuple[Diagram, ...], Diagram] = {}
        self.true, self.false = self.build_terminal(ONE), self.build_terminal(ZERO)

    def build_terminal(self, node: Int) -> Diagram:
        return self._terminals.setdefault(node, Diagram(math.inf, node))

    def build_variable(self, condition: Int) -> Diagram:
        self._levels.setdefault(condition, len(self._levels))
        return self._build_decision(condition, self.true, self.false)

    def _build_decision(self, condition: Int, if_true: Diagram, if_false: Diagram) -> Diagram:
        if len(self._results) > _MAX_OPERATION_COUNT:
            raise DiagramLimitError
        if if_true is if_false:
            return if_true
        key = condition, if_true, if_false
        if key not in self._decisions:
            self._decisions[key] = Diagram(self._levels[condition], condition, (if_true, if_false))
        return self._decisions[key]

    def select(self, condition: Diagram, if_true: Diagram, if_false: Diagram) -> Diagram:
        """Return `if_true if condition else if_false`. The terminals of `condition` are 0 and 1."""
        if condition is self.false:
            return if_false
        if condition is self.true or if_true is if_false:
            return if_true
        key = condition, if_true, if_false
        if key not in self._results:
            top = min(key, key=lambda diagram: diagram.level)
            branches = map(self.select, *(diagram.get_cofactors(top.level) for diagram in key))
            self._results[key] = self._build_decision(top.node, *branches)
        return self._results[key]

    def conjoin(self, left: Diagram, right: Diagram) -> Diagram:
        return self.select(left, right, self.false)

    def disjoin(self, left: Diagram, right: Diagram) -> Diagram:
        return self.select(left, self.true, right)

    def negate(self, condition: Diagram) -> Diagram:
        return self.select(condition, self.false, self.true)

    def restrict(self, diagram: Diagram, care_set: Diagram) -> Diagram:
        """Return a diagram that equals `diagram` where `care_set` is true, and is usually smaller.

        This is the operator of Coudert and Madre. `care_set` must not be `false`.
        """
        if care_set is self.true or not diagram.branches:
            return diagram
        key = diagram, care_set
        if key not in self._results:
            if care_set.level < diagram.level:
                result = self.restrict(diagram, self.disjoin(*care_set.branches))
            else:
                pairs = zip(diagram.branches, care_set.get_cofactors(diagram.level), strict=True)
                branches = [self.restrict(*pair) for pair in pairs if pair[1] is not self.false]
                result = self._build_decision(diagram.node, branches[0], branches[-1])
            self._results[key] = result
        return self._results[key]
