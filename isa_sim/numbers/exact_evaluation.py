"""Evaluation of IR nodes in exact arithmetic, by the constant folding of their constructors."""

from collections.abc import Callable, Hashable
from typing import Any

from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import ZERO, Int, build_constant
from isa_sim.numbers.operations import rebuild_node


class ExactEvaluator:
    """A function from a node to its constant value in a single lane, where `get_value` reads each variable.

    Each operation is folded once for each combination of operand values. A block whose elements are mostly
    equal therefore costs little more than a traversal.
    """

    def __init__(self, get_value: Callable[[Int], int]) -> None:
        self._get_value = get_value
        self._values: dict[Node, Any] = {}
        self._results: dict[Hashable, Node] = {}

    def __call__[N: Node](self, root: N) -> N:
        values, results = self._values, self._results
        for node in sort_topologically([root], values):
            if node.op == "var":
                values[node] = build_constant(self._get_value(node))
            elif node.op == "lane":
                values[node] = ZERO
            else:
                args = [values[arg] for arg in node.args]
                key = (node.op, node.data, *args)
                if (result := results.get(key)) is None:
                    result = results[key] = rebuild_node(node, args)
                values[node] = result
        return values[root]  # type: ignore[no-any-return]
