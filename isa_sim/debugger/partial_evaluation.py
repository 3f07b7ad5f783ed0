"""Partial evaluation of a step's graph. The IR constructors perform the constant folding."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from isa_sim.ir.graph import Node
from isa_sim.ir.integers import Int
from isa_sim.numbers.operations import rebuild_node

LEAF_OPS = ("var", "load", "lane", "from_lane")
_SHIFT_OPS = ("shl", "shr")


class PartialEvaluator:
    """Rebuilds a graph with `replace_leaf` applied to each leaf, skipping the arms that are not selected.

    If `control_evaluator` is passed, it evaluates conditions and shift counts, so the data can stay symbolic.
    `summarize_node` may return a replacement for a node, which avoids traversing the node's arguments.
    """

    def __init__(
        self,
        replace_leaf: Callable[[Int], Int],
        control_evaluator: PartialEvaluator | None = None,
        summarize_node: Callable[[Int], Int | None] | None = None,
    ) -> None:
        self._replace_leaf, self._summarize_node = replace_leaf, summarize_node
        self._control_evaluator = control_evaluator or self
        self._results: dict[Node, Any] = {}

    def __call__[N: Node](self, root: N) -> N:
        stack: list[Node] = [root]  # a claim's graph can be deeper than Python's recursion limit
        while stack:
            if dependencies := stack[-1] not in self._results and self._evaluate_node(stack[-1]):
                stack += dependencies
            else:
                stack.pop()
        return self._results[root]  # type: ignore[no-any-return]

    def _evaluate_node(self, node: Any) -> list[Node]:
        """Evaluate `node` and return an empty list, or return the arguments that must be evaluated first."""
        results, evaluate_control = self._results, self._control_evaluator
        if node.op in LEAF_OPS:
            results[node] = self._replace_leaf(node)
            return []
        arm = None
        if node.op in ("select", "real_select"):
            if evaluate_control is self and node.args[0] not in results:
                return [node.args[0]]
            if (condition := evaluate_control(node.args[0])).is_const:
                arm = node.args[1 if condition.lo else 2]
        if arm is None and self._summarize_node and (summary := self._summarize_node(node)) is not None:
            results[node] = summary
            return []
        arm = node.args[0] if node.op == "annotated" else arm
        if dependencies := [arg for arg in (node.args if arm is None else [arm]) if arg not in results]:
            return dependencies
        if arm is not None:
            results[node] = results[arm]
        elif node.op in _SHIFT_OPS:
            results[node] = rebuild_node(node, [results[node.args[0]], evaluate_control(node.args[1])])
        else:
            results[node] = rebuild_node(node, [results[arg] for arg in node.args])
        return []
