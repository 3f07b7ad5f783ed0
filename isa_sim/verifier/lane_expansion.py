"""Elimination of cross-lane reads from the IR, by expansion per lane or by approximation."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from isa_sim.ir.bits import select_by_index
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import ZERO, Int, Variable, build_constant, build_variable, select
from isa_sim.numbers.operations import rebuild_node


def involves_lanes(roots: Iterable[Node]) -> bool:
    """Return whether any of `roots` depends on the lane index or reads another lane."""
    return any(root.has_lanes for root in roots)


def has_nested_lane_reads(root: Node) -> bool:
    """Return whether a cross-lane read in `root` depends on another one, as it does for a lane mask.

    Such an expression is expensive to expand per lane.
    """
    return root.lane_read_depth > 1


class _LaneFreeNodes:
    """The container of all nodes that do not involve lanes."""

    def __contains__(self, node: object) -> bool:
        return isinstance(node, Node) and not node.has_lanes


def assume_uniform_inputs(root: Int) -> Int | None:
    """Simplify `root` for identical inputs in all lanes. Return None if it depends on the lane index."""
    rewritten: dict[Node, Any] = {}
    for node in sort_topologically([root], _LaneFreeNodes()):
        args = [rewritten.get(arg, arg) for arg in node.args]
        if node.op in ("from_lane", "annotated"):
            rewritten[node] = args[0]
        else:
            rewritten[node] = (
                None if node.op == "lane" or any(arg is None for arg in args) else rebuild_node(node, args)
            )
    return rewritten.get(root, root)  # type: ignore[no-any-return]


class SingleLaneAbstraction:
    """An over-approximation that replaces each `lane` and `from_lane` node with a fresh variable.

    Only unsatisfiability carries over to the original condition. A flag that `is_satisfiable` rejects in one
    lane is zero in every lane, which is how the termination of a wave's loop is proved.
    """

    def __init__(self, is_satisfiable: Callable[[Int], bool]) -> None:
        self._is_satisfiable = is_satisfiable
        self._rewritten: dict[Node, Any] = {}
        self._trivially_satisfiable: set[Int] = set()  # these nodes need no satisfiability query

    def __call__(self, root: Int) -> Int:
        rewritten = self._rewritten
        for node in sort_topologically([root], rewritten):
            args = [rewritten[arg] for arg in node.args]
            is_flag = node.op == "from_lane" and node.possible_bits == 1
            if is_flag and args[0] not in self._trivially_satisfiable and not self._is_satisfiable(args[0]):
                rewritten[node] = ZERO
            elif node.op in ("lane", "from_lane"):
                fresh = Variable(f"from another lane {node.serial}", (node.hi - node.lo).bit_length())
                rewritten[node] = build_variable(fresh) + node.lo & node.possible_bits
                self._trivially_satisfiable.add(rewritten[node])
            else:
                rewritten[node] = rebuild_node(node, args)
                if node.op == "or" and self._trivially_satisfiable.intersection(args):
                    self._trivially_satisfiable.add(rewritten[node])
        return rewritten[root]  # type: ignore[no-any-return]


class LaneExpander:
    """A rewriter that copies each non-uniform variable per lane, so that cross-lane reads become selects."""

    def __init__(self, lane_count: int) -> None:
        self.lane_count = lane_count
        self._expanded_by_lane: dict[int, dict[Any, Any]] = defaultdict(dict)
        self._originals: dict[Int, tuple[Int, int]] = {}  # the original variable and the lane of each copy

    def __call__[N: Node](self, root: N, lane: int) -> N:
        """Return the expression that `root` computes in `lane`."""
        expanded = self._expanded_by_lane[lane]
        for node in sort_topologically([root], expanded):
            if node in expanded:  # by a recursive call for a cross-lane read
                continue
            if node.op == "var" and not node.variable.uniform:
                expanded[node] = build_variable(
                    replace(node.variable, name=f"{node.variable.name} in lane {lane}")
                )
                self._originals[expanded[node]] = node, lane
            elif node.op == "lane":
                expanded[node] = build_constant(lane)
            elif node.op == "from_lane":
                index = expanded[node.args[1]]
                candidates = [
                    self(node.args[0], source_lane)
                    for source_lane in range(index.lo, min(index.hi + 1, self.lane_count))
                ]
                expanded[node] = select_by_index(candidates, index - index.lo, select)
            else:
                expanded[node] = rebuild_node(node, [expanded[arg] for arg in node.args])
        return expanded[root]  # type: ignore[no-any-return]

    def gather_values(self, assignment: Mapping[Int, int]) -> dict[Int, list[int]]:
        """Convert an `assignment` to the per-lane copies into lane values of the original variables."""
        lane_values: dict[Int, list[int]] = {}
        for node, value in assignment.items():
            if node in self._originals:
                original, lane = self._originals[node]
                lane_values.setdefault(original, [original.variable.default] * self.lane_count)[lane] = value
            else:
                lane_values[node] = [value] * self.lane_count
        return lane_values

    def scatter_values(self, lane_values: Mapping[Int, list[int]], root: Node) -> dict[Int, Int]:
        """Map each variable of the expanded `root` to its constant in `lane_values`, or to its default."""
        originals = {
            node: self._originals.get(node, (node, 0))
            for node in sort_topologically([root])
            if node.op == "var"
        }
        return {
            node: build_constant(
                lane_values[original][lane] if original in lane_values else original.variable.default
            )
            for node, (original, lane) in originals.items()
        }
