"""Decides the equivalence of conditions by decision diagrams.

A condition's *connectives* are its nodes for and, or, xor, not and select on single bits. The nodes below
them are independent *atoms*, so an equivalence that holds here holds for all inputs.
"""

import heapq
from collections.abc import Sequence

from isa_sim.ir.decision_diagrams import Diagram, DiagramBuilder, DiagramLimitError
from isa_sim.ir.integers import ONE, ZERO, Int, build_bitwise, logical_not, select

_MAX_CONNECTIVES = 200  # of one condition; the older ones become atoms
_MAX_ATOMS = 256  # of all conditions; it bounds the depth of recursion


def is_connective(node: Int) -> bool:
    """Return whether `node` is a Boolean function of arguments that are single bits."""
    if node.op not in ("and", "or", "xor", "select", "fields") or node.possible_bits != 1:
        return False
    if node.op == "fields":
        return node.args[0].possible_bits == 1 and node.field_layout == (((0, 1),), 1)
    return all(arg.possible_bits in (0, 1) for arg in node.args)


def list_connectives(root: Int) -> list[Int]:
    """Return the newest connectives of `root`, arguments first."""
    connectives, queue, visited = list[Int](), [(-root.serial, root)], {root}
    while queue and len(connectives) < _MAX_CONNECTIVES:
        if is_connective(node := heapq.heappop(queue)[1]):
            connectives.append(node)
            for arg in node.args:
                if arg not in visited:
                    visited.add(arg)
                    heapq.heappush(queue, (-arg.serial, arg))
    return connectives[::-1]


def rebuild_connective(node: Int, args: Sequence[Int]) -> Int:
    """Return the connective `node` applied to `args`."""
    if node.op == "fields":
        return logical_not(args[0])
    return select(*args) if node.op == "select" else build_bitwise(node.op, *args)


class BooleanFunctions(DiagramBuilder):
    """Builds the same diagram for equivalent conditions. Different diagrams prove nothing.

    Its methods raise `DiagramLimitError` if the conditions are too complex.
    """

    def __init__(self) -> None:
        super().__init__()
        self._diagrams = {ZERO: self.false, ONE: self.true}
        self._atom_count = 0

    def build_diagram(self, root: Int) -> Diagram:
        """Return the diagram of the single bit `root`."""
        for node in () if root in self._diagrams else list_connectives(root):
            if node not in self._diagrams:
                self._diagrams[node] = self._apply_connective(
                    node.op, list(map(self._get_operand, node.args))
                )
        return self._get_operand(root)

    def decide_condition(self, condition: Int, assumption: Diagram) -> Int:
        """Return the constant that `condition` equals where `assumption` is true, or else `condition`."""
        conjunction = self.conjoin(assumption, self.build_diagram(condition))
        return ZERO if conjunction is self.false else ONE if conjunction is assumption else condition

    def _get_operand(self, node: Int) -> Diagram:
        if node not in self._diagrams:
            self._atom_count += 1
            if self._atom_count > _MAX_ATOMS:
                raise DiagramLimitError
            self._diagrams[node] = self.build_variable(node)
        return self._diagrams[node]

    def _apply_connective(self, op: str, args: Sequence[Diagram]) -> Diagram:
        match op:
            case "and":
                return self.conjoin(*args)
            case "or":
                return self.disjoin(*args)
            case "xor":
                return self.select(args[0], self.negate(args[1]), args[1])
            case "fields":
                return self.negate(*args)
        return self.select(*args)


def find_tested_atoms(root: Diagram) -> set[Int]:
    """Return the atoms on which the function of `root` depends."""
    visited, stack = set[Diagram](), [root]
    while stack:
        if (diagram := stack.pop()).branches and diagram not in visited:
            visited.add(diagram)
            stack += diagram.branches
    return {diagram.node for diagram in visited}
