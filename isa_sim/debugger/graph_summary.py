"""State-independent properties of the step graphs, computed once so that each step is fast to display."""

from collections.abc import Iterable

from isa_sim.debugger.partial_evaluation import LEAF_OPS
from isa_sim.ir.demanded_bits import compute_demanded_bits
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import Int
from isa_sim.numbers.reals import Real

ROUNDING_OPS = ("rounded", "rounded_integer")
_BIT_LEVEL_OPS = ("fields", "annotated", "and", "or", "xor", "shl", "shr", *LEAF_OPS)


class GraphSummary:
    """The nodes reachable from `roots` that depend on a real number, and those that depend on a rounding."""

    def __init__(self, roots: Iterable[Int]) -> None:
        self.nodes_with_reals: set[Node] = set()
        self.nodes_with_rounding: set[Node] = set()
        self._leaf_cache: dict[Int, dict[Int, int]] = {}
        for node in sort_topologically(roots):
            if isinstance(node, Real) or not self.nodes_with_reals.isdisjoint(node.args):
                self.nodes_with_reals.add(node)
            if node.op in ROUNDING_OPS or not self.nodes_with_rounding.isdisjoint(node.args):
                self.nodes_with_rounding.add(node)

    def find_demanded_leaves(self, node: Int) -> dict[Int, int] | None:
        """Return the demanded bits of each leaf if `node` is a result of real arithmetic, or else None."""
        if (
            node not in self.nodes_with_reals
            or node.op in _BIT_LEVEL_OPS
            or isinstance(node, Real)
            or node.lo < 0
        ):
            return None
        if node not in self._leaf_cache:
            self._leaf_cache[node] = {
                leaf: mask for leaf, mask in compute_demanded_bits([node]).items() if leaf.op in LEAF_OPS
            }
        return self._leaf_cache[node]
