"""Instantiates the nodes of the generic thread for each thread of a launch.

A *lane* here is an index into all threads of the launch, with each block padded to whole warps.
"""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from isa_sim.ir.bits import select_by_index
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import (
    ONE,
    ZERO,
    Int,
    Variable,
    build_constant,
    build_variable,
    minimum,
    read_from_lane,
    select,
)
from isa_sim.ir.wave_conditions import simplify_condition
from isa_sim.machine.launch import Launch
from isa_sim.machine.symbolic_launch.commutative_steps import OperandPair
from isa_sim.machine.symbolic_launch.nan_tests import NanTestFolder
from isa_sim.numbers.operations import OPERATIONS, substitute_nodes
from isa_sim.support.deadline import check_deadline

type _Lanes = frozenset[int]


def _find_lanes(lanes: _Lanes, conditions: Sequence[Int], excluded: Int) -> _Lanes:
    """Return those of `lanes` whose element of `conditions` is not `excluded`."""
    if (count := conditions.count(excluded)) in (0, len(conditions)):
        return frozenset() if count else lanes
    return frozenset([lane for lane in lanes if conditions[lane] is not excluded])


class ThreadValues:
    """The value of each generic node in each lane of `launch`.

    Each thread has its own copy of an unspecified variable, unless it is uniform or one of `shared_names`.
    The values are valid unless an input is NaN for which `can_be_nan` returns False.
    """

    def __init__(
        self,
        launch: Launch,
        shared_names: Collection[str],
        can_be_nan: Callable[[Int], bool] = lambda _: True,
    ) -> None:
        self.folder = NanTestFolder(can_be_nan, self._find_placeholder_values)
        self.launch, self._shared_names = launch, shared_names
        self.get_thread_id = launch.get_thread_id
        self.lane_count = launch.block_count * launch.lanes_per_block
        self._values: dict[Node, list[Any]] = {}
        self._all_lanes = frozenset(range(self.lane_count))
        # The lanes that nothing has read yet. In a reduction, most lanes of the later steps are never read.
        self._missing_lanes: dict[Node, _Lanes] = {}
        self.operand_pairs: dict[Node, OperandPair] = {}  # by result
        self._placeholder_values: dict[Node, list[Int]] = {}
        self._placeholder_counter = itertools.count()
        thread_ids = [self.get_thread_id(lane) for lane in range(self.lane_count)]
        self.block_index = self._create_index([thread_id.block for thread_id in thread_ids])
        self.thread_index = self._create_index([thread_id.thread for thread_id in thread_ids])

    def get_block_lanes(self, block: int) -> range:
        return range(block * self.launch.lanes_per_block, (block + 1) * self.launch.lanes_per_block)

    def get_warp_lanes(self, lane: int) -> range:
        """Return the lanes of the warp that contains `lane`."""
        first_lane = lane - lane % self.launch.warp_size
        return range(first_lane, first_lane + self.launch.warp_size)

    def create_placeholder(self, width: int, values: list[Int] | None = None) -> Int:
        """Return a generic variable of `width` bits. If `values` is None, `set_values` must supply them."""
        placeholder = build_variable(Variable(f"<per thread {next(self._placeholder_counter)}>", width))
        if values is not None:
            self.set_values(placeholder, values)
        return placeholder

    def set_values(self, placeholder: Int, values: list[Int]) -> None:
        self._placeholder_values[placeholder] = values

    def _find_placeholder_values(self, node: Int) -> Iterable[Int] | None:
        """Return the distinct values of `node` if it is a placeholder, which then counts as used."""
        if node not in self._placeholder_values:
            return None
        self._values[node] = self._placeholder_values[node]
        return dict.fromkeys(self._values[node])

    def is_used(self, placeholder: Int) -> bool:
        """Return whether a node that was instantiated depends on `placeholder`."""
        return placeholder in self._values

    def separate_warps(self, value: Int) -> Int:
        """Return the initial `value` of a scalar register, with its own unspecified bits in each warp."""
        replacements: dict[Node, Node] = {}
        for node in sort_topologically([value]):
            if isinstance(node, Int) and node.op == "var" and node.variable.kind == "open":
                per_thread = build_variable(replace(node.variable, uniform=False))
                replacements[node] = read_from_lane(per_thread, ZERO, self.launch.warp_size)
        return substitute_nodes([value], replacements)[0]

    def _create_index(self, indices: Sequence[int]) -> Int:
        width = max(1, max(indices).bit_length())
        return minimum(self.create_placeholder(width, list(map(build_constant, indices))), max(indices))

    def instantiate_node[N: Node](self, root: N, conditions: Sequence[Int] | None = None) -> list[N]:
        """Return the value of `root` in each lane, without annotations. The caller must not modify it.

        The value is arbitrary in a lane whose element of `conditions` is `ZERO`.
        """
        if self.launch.is_lockstep and isinstance(root, Int) and root.lane_read_depth:
            root = simplify_condition(root)  # type: ignore[assignment]
        root = self.folder.fold_tests(root)
        lanes = self._all_lanes if conditions is None else _find_lanes(self._all_lanes, conditions, ZERO)
        # An explicit stack of generators, because a graph can be deeper than the recursion limit.
        stack = [iter([(root, lanes)])]
        while stack:
            for node, lanes in stack[-1]:
                if missing_lanes := self._missing_lanes.get(node, self._all_lanes):
                    if lanes is not self._all_lanes:
                        missing_lanes = lanes if missing_lanes is self._all_lanes else missing_lanes & lanes
                    if missing_lanes:
                        stack.append(self._fill_lanes(node, missing_lanes))
                        break
            else:
                stack.pop()
        return self._get_values(root)

    def _get_values(self, node: Node) -> list[Any]:
        return self._values.get(node) or [ZERO] * self.lane_count

    def _fill_lanes(self, node: Any, lanes: _Lanes) -> Iterator[tuple[Any, _Lanes]]:
        """Compute `node` in `lanes`. Yield each argument before it is read, with the lanes that are read."""
        check_deadline()
        if not node.args or node.op == "lane":
            self._values[node], self._missing_lanes[node] = self._compute_leaf_values(node), frozenset()
            return
        copied_lanes: dict[int, int] = {}
        if pair := self.operand_pairs.get(node):
            yield from ((operand, lanes) for operand in pair.operands)
            copied_lanes = self._find_commuted_lanes(pair, lanes)
        yield from self._fill_operation_lanes(node, lanes.difference(copied_lanes) if copied_lanes else lanes)
        if copied_lanes:
            values = self._values[node]
            for lane, source in copied_lanes.items():
                values[lane] = values[source]
            self._missing_lanes[node] -= lanes

    def _find_commuted_lanes(self, pair: OperandPair, lanes: _Lanes) -> dict[int, int]:
        """Map some of `lanes` to an earlier one with the same result, because its operands are swapped."""
        left, right = map(self._values.__getitem__, pair.operands)
        first_lanes: dict[tuple[Int, Int], int] = {}
        sources = {}
        for lane in sorted(lanes):
            if (source := first_lanes.get((right[lane], left[lane]))) is None:
                first_lanes.setdefault((left[lane], right[lane]), lane)
            elif left[lane] is not right[lane]:
                sources[lane] = source
        return sources if sources and pair.proves_commutativity() else {}

    def _fill_operation_lanes(self, node: Any, lanes: _Lanes) -> Iterator[tuple[Any, _Lanes]]:
        indices = range(self.lane_count) if len(lanes) == self.lane_count else sorted(lanes)
        if node.op == "from_lane":
            yield node.args[1], lanes
            sources = self._values[node.args[1]]
            yield node.args[0], self._find_source_lanes(indices, sources)
            results = self._read_lanes(indices, self._values[node.args[0]], sources)
        else:
            if node.op == "select":  # a lane whose condition is constant reads only one arm
                yield node.args[0], lanes
                conditions = self._values[node.args[0]]
                yield node.args[1], _find_lanes(lanes, conditions, ZERO)
                yield node.args[2], _find_lanes(lanes, conditions, ONE)
            else:
                yield from ((arg, lanes) for arg in node.args)
            results = self._apply_operation(node, indices)
        if len(lanes) < self.lane_count:
            values = self._values[node] = self._get_values(node)
            for lane, result in zip(indices, results, strict=True):
                values[lane] = result
        else:
            self._values[node] = results
        self._missing_lanes[node] = (
            frozenset()
            if len(lanes) == self.lane_count
            else self._missing_lanes.get(node, self._all_lanes) - lanes
        )

    def _apply_operation(self, node: Node, indices: Sequence[int]) -> list[Any]:
        """Return the value of `node` in the lanes `indices`, and build it once for equal arguments."""
        columns: Iterable[Iterable[Node]] = map(self._get_values, node.args)
        if len(indices) < self.lane_count:
            columns = [map(values.__getitem__, indices) for values in map(self._get_values, node.args)]
        arguments = list(zip(*columns, strict=True))
        build_node, data = OPERATIONS[node.op], node.data
        results = {args: build_node(args, data) for args in dict.fromkeys(arguments)}
        return list(map(results.__getitem__, arguments))

    def _compute_leaf_values(self, node: Any) -> list[Any]:
        if node in self._placeholder_values:
            return self._placeholder_values[node]
        if node.op == "lane":
            return [build_constant(lane % node.wave_size) for lane in range(self.lane_count)]
        if node.op == "var" and self._is_per_thread(node.variable):
            thread_ids = map(self.get_thread_id, range(self.lane_count))
            names = (
                f"{node.variable.name} in thread {thread} of block {block}" for block, thread in thread_ids
            )
            return [build_variable(replace(node.variable, name=name)) for name in names]
        return [node] * self.lane_count

    def _find_source_lanes(self, lanes: Iterable[int], sources: Sequence[Int]) -> _Lanes:
        """Return the lanes that `lanes` may read. `sources` has the index in the warp that each one reads."""
        warp_size = self.launch.warp_size
        reads = {(lane - lane % warp_size, sources[lane]) for lane in lanes}
        return frozenset(
            first_lane + index
            for first_lane, source in reads
            for index in range(source.lo if source.is_const else 0, source.hi + 1)
        )

    def _read_lanes(self, lanes: Iterable[int], values: list[Int], sources: list[Int]) -> list[Int]:
        """Return, for each of `lanes`, the element of `values` in its warp that `sources` selects."""
        warp_size, results = self.launch.warp_size, []
        for lane in lanes:
            first_lane, source = lane - lane % warp_size, sources[lane]
            results.append(
                values[first_lane + source.lo]
                if source.is_const
                else select_by_index(values[first_lane : first_lane + source.hi + 1], source, select)
            )
        return results

    def _is_per_thread(self, variable: Variable) -> bool:
        return variable.kind == "open" and not variable.uniform and variable.name not in self._shared_names


class SerialEvaluator:
    """Instantiates `roots` in one lane at a time, for `placeholders` that depend on earlier lanes."""

    def __init__(
        self, thread_values: ThreadValues, placeholders: Sequence[Int], roots: Sequence[Int]
    ) -> None:
        self._instantiate_node = thread_values.instantiate_node
        self._placeholders, self._roots = placeholders, roots
        nodes = dict.fromkeys(placeholders)
        for node in sort_topologically(roots):
            if not nodes.keys().isdisjoint(node.args):
                nodes[node] = None
        self._dependent_nodes = list(nodes)[len(placeholders) :]

    def evaluate_roots(self, lane: int, placeholder_value: Int) -> list[Int]:
        values: dict[Node, Any] = dict.fromkeys(self._placeholders, placeholder_value)

        def get_value(node: Node) -> Any:
            return values[node] if node in values else self._instantiate_node(node)[lane]

        for node in self._dependent_nodes:
            values[node] = OPERATIONS[node.op](list(map(get_value, node.args)), node.data)
        return list(map(get_value, self._roots))
