"""Removal of the selections that enclosing selections decide.

Under an EXEC mask, each instruction selects between its result and the register's previous value. A chain of
such instructions therefore appears to depend on stale registers, and on whether other lanes took a branch.

The *care set* of a node is the condition under which it can affect the root. Each node is rewritten to one
that has the same value in its care set, so the root is equivalent for every input.
"""

from typing import Any

from isa_sim.ir.decision_diagrams import Diagram, DiagramBuilder, DiagramLimitError
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import ONE, ZERO, Int, logical_not, select
from isa_sim.numbers.operations import rebuild_node


def simplify_guards(root: Int) -> Int:
    """Return a node that equals the lane-free `root`. It is `root` if the diagrams would be too large."""
    try:
        return _GuardSimplifier().simplify_root(root)
    except (DiagramLimitError, RecursionError):
        return root


def _is_flag(node: Node) -> bool:
    return isinstance(node, Int) and node.possible_bits == 1 and not node.is_const


class _GuardSimplifier:
    def __init__(self) -> None:
        self._builder = DiagramBuilder()
        self._diagrams: dict[Node, Diagram] = {}  # of each selection and each logical operation
        self._care_sets: dict[Node, Diagram] = {}
        self._rewritten: dict[Node | Diagram, Any] = {ZERO: ZERO, ONE: ONE}

    def simplify_root(self, root: Int) -> Int:
        order: dict[Node, None] = {}
        for node in sort_topologically([root]):
            if _is_flag(node) and node.op == "fields" and node.field_layout.xor_mask:
                order[positive := logical_not(node)] = None
                self._diagrams[node] = self._builder.negate(self._get_diagram(positive))
            elif (diagram := self._build_diagram(node)) is not None:
                self._diagrams[node] = diagram
            order[node] = None

        root_operand, operands = self._demand_operand(root, self._builder.true), {}
        for node in filter(self._care_sets.__contains__, reversed(order)):
            operands[node] = [self._demand_operand(arg, self._care_sets[node]) for arg in node.args]
        for node in reversed(operands):
            self._rewritten[node] = rebuild_node(node, list(map(self._build_expression, operands[node])))
        return self._build_expression(root_operand)

    def _demand_operand(self, node: Node, care_set: Diagram) -> Node | Diagram:
        """Record that `node` is read in `care_set`. Return its diagram in that set, or else `node`."""
        if node not in self._diagrams:
            self._extend_care_set(node, care_set)
            return node
        diagram = self._builder.restrict(self._diagrams[node], care_set)
        self._propagate_care_set(diagram, care_set)
        return diagram

    def _get_diagram(self, node: Int) -> Diagram:
        if node in self._diagrams:
            return self._diagrams[node]
        return self._builder.build_variable(node) if _is_flag(node) else self._builder.build_terminal(node)

    def _build_diagram(self, node: Node) -> Diagram | None:
        """Return the diagram of a selection or of a logical operation on flags, and otherwise None."""
        builder = self._builder
        if node.op == "select":
            return builder.select(*map(self._get_diagram, node.args))
        if node.op not in ("and", "or", "xor") or not all(map(_is_flag, node.args)):
            return None
        left, right = map(self._get_diagram, node.args)
        if node.op == "xor":
            return builder.select(left, builder.negate(right), right)
        return builder.conjoin(left, right) if node.op == "and" else builder.disjoin(left, right)

    def _extend_care_set(self, node: Node, care_set: Diagram) -> None:
        self._care_sets[node] = self._builder.disjoin(self._care_sets.get(node, care_set), care_set)

    def _propagate_care_set(self, root: Diagram, care_set: Diagram) -> None:
        """Extend the care set of each variable and terminal of `root` by the paths that reach it."""
        builder, pending = self._builder, {root: care_set}
        while pending:
            diagram = min(pending, key=lambda item: item.level)
            is_reached = pending.pop(diagram)
            self._extend_care_set(diagram.node, is_reached)
            if diagram.branches:
                is_true = builder.build_variable(diagram.node)
                for branch, guard in zip(diagram.branches, (is_true, builder.negate(is_true)), strict=True):
                    is_taken = builder.conjoin(is_reached, guard)
                    pending[branch] = builder.disjoin(pending.get(branch, is_taken), is_taken)

    def _build_expression(self, operand: Node | Diagram) -> Int:
        if isinstance(operand, Diagram) and operand not in self._rewritten:
            node = self._rewritten[operand.node]
            branches = list(map(self._build_expression, operand.branches))
            self._rewritten[operand] = select(node, *branches) if branches else node
        return self._rewritten[operand]  # type: ignore[no-any-return]
