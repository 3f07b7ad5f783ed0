"""Simplifies the operands of masked steps, in which only the lanes of an execution mask take part.

A masked write is `select(is_enabled, new, old)`. A later step with the same mask needs only `new`.
Otherwise each dead or uninitialized `old` would be computed, and tracked as an unspecified value.
"""

from typing import Any

from isa_sim.ir.graph import Node
from isa_sim.ir.integers import ONE, Int, logical_not
from isa_sim.machine.symbolic_launch.happens_before import is_conjunct
from isa_sim.numbers.operations import rebuild_node

_Key = tuple[Node, Int]  # a node, and a condition that is true wherever its value matters


class MaskSimplifier:
    """Rewrites the values of one basic block. It visits a node once for each mask."""

    def __init__(self) -> None:
        self._masks: set[Int] = set()
        self._results: dict[_Key, Any] = {}

    def add_mask(self, is_enabled: Int) -> None:
        """Register `is_enabled`, which is a lane's bit of the execution mask at some step."""
        if not is_enabled.is_const:
            self._masks.add(is_enabled)

    def simplify_value(self, root: Int, assumption: Int = ONE) -> Int:
        """Return a node that equals `root` wherever `assumption` is true."""
        if not self._masks:
            return root
        results, stack = self._results, list[_Key]([(root, assumption)])
        while stack:
            if (key := stack[-1]) in results:
                stack.pop()
                continue
            operands = self._list_operands(*key)
            if missing_operands := [operand for operand in operands if operand not in results]:
                stack += missing_operands
                continue
            args = [results[operand] for operand in operands]
            result = args[0] if len(args) < len(key[0].args) else rebuild_node(key[0], args)
            results[key] = results[result, key[1]] = result
        return results[root, assumption]  # type: ignore[no-any-return]

    def _list_operands(self, node: Node, assumption: Int) -> list[_Key]:
        """Return the arguments of `node` with their assumptions, or the arm that `assumption` selects."""
        args = node.args
        if node.op == "from_lane" or (node.op == "annotated" and isinstance(args[1], Int)):
            return [(arg, ONE) for arg in args]  # other lanes can be disabled
        if node.op == "select":
            for index, mask in ((1, args[0]), (2, logical_not(args[0]))):
                if mask in self._masks:
                    if is_conjunct(mask, assumption):
                        return [(args[index], mask)]
                    return [
                        (args[0], ONE),
                        *((args[arm], mask if arm == index else assumption) for arm in (1, 2)),
                    ]
        if node.op == "and":
            for mask in self._masks.intersection(args):
                return [(arg, ONE if arg is mask else mask) for arg in args]
        return [(arg, assumption) for arg in args]
