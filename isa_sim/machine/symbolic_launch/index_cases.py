"""Splits an access into cases with constant addresses, if it depends on inputs that have few values.

Such an input is typically a row index, which is 32 bits wide but which an assumption bounds.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import ONE, ZERO, Int, build_constant, conjoin, equal, logical_not
from isa_sim.numbers.operations import rebuild_node, substitute_nodes

# Returns every value that the assumptions allow for a variable, or None if they are many.
ValueEnumerator = Callable[[Int], Sequence[int] | None]
_MAX_CASE_COUNT = 256
_MAX_MASKED_NODE_COUNT = 64


def _split_at_mask(address: Int, roots: Sequence[Int]) -> list[tuple[Int, ...]]:
    """Return two cases like those of `split_access`, if one condition determines `address`.

    A masked buffer access on AMD selects either its offset or one that is out of range.
    """
    nodes, mask = list[Node]([address]), None
    for node in nodes:
        if node.op == "select" and node.args[1].is_const and node.args[2].is_const:
            if mask is not None and mask is not node.args[0]:
                return []
            mask = node.args[0]
        elif node.op == "var" or len(nodes) > _MAX_MASKED_NODE_COUNT:
            return []
        else:
            nodes += [arg for arg in node.args if arg.op != "const"]
    if mask is None:
        return []
    return [
        (condition, *substitute_nodes([address, *roots], {mask: value}))
        for condition, value in ((mask, ONE), (logical_not(mask), ZERO))
    ]


class IndexCases:
    """Enumerates the assignments that `enumerate_values` allows."""

    def __init__(self, enumerate_values: ValueEnumerator) -> None:
        self._enumerate_values = enumerate_values
        self._variables: dict[Node, frozenset[Int] | None] = {}  # None if they have too many assignments
        self._cases: dict[frozenset[Int], list[tuple[Int, dict[Node, Any]]]] = {}

    def split_access(self, address: Int, *roots: Int) -> list[tuple[Int, ...]]:
        """Return exhaustive, disjoint cases: the condition, and `address` and `roots` under it."""
        if address.is_const:
            return [(ONE, address, *roots)]
        if not (variables := self._find_variables(address)):
            return _split_at_mask(address, roots) or [(ONE, address, *roots)]
        cases = []
        for condition, results in self._list_cases(variables):
            for node in sort_topologically([address, *roots], results):
                results[node] = rebuild_node(node, [results[arg] for arg in node.args])
            cases.append((condition, *(results[root] for root in (address, *roots))))
        return cases

    def _find_variables(self, root: Int) -> frozenset[Int] | None:
        by_node = self._variables
        for node in sort_topologically([root], by_node):
            sets = [by_node[arg] for arg in node.args]
            variables = frozenset([node] * (node.op == "var")).union(*filter(None, sets))
            counts = (len(self._enumerate_values(item) or range(_MAX_CASE_COUNT + 1)) for item in variables)
            by_node[node] = None if None in sets or math.prod(counts) > _MAX_CASE_COUNT else variables
        return by_node[root]

    def _list_cases(self, variables: frozenset[Int]) -> list[tuple[Int, dict[Node, Any]]]:
        """Return the condition of each assignment of `variables`, and its memo of substituted nodes."""
        if variables not in self._cases:
            ordered = sorted(variables, key=lambda node: node.serial)
            self._cases[variables] = [
                (
                    conjoin(map(equal, ordered, values)),
                    dict(zip(ordered, map(build_constant, values), strict=True)),
                )
                for values in itertools.product(*(self._enumerate_values(node) or () for node in ordered))
            ]
        return self._cases[variables]
