"""Finds the boxes in which two integers are the same expression, once the decided selections are resolved.

A median tests whether a maximum equals one of its operands. Their intervals only show that both overlap.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np

from isa_sim.ir.integers import Int
from isa_sim.verifier.numeric.intervals import Interval, Mask

_MAX_DEPTH = 12
_COMMUTATIVE_OPS = ("add", "mul", "and", "or", "xor", "min", "max", "eq")


class CongruenceAnalysis:
    """Compares integer nodes in the boxes for which `bound_integer` returns the interval of a node."""

    def __init__(self, bound_integer: Callable[[Int], Interval]) -> None:
        self._bound_integer = bound_integer
        self._masks: dict[tuple[Int, Int], Mask] = {}

    def find_equal_boxes(self, a: Int, b: Int, depth: int = 0) -> Mask:
        """Return boxes in which `a` equals `b` at every input."""
        if a is b or depth > _MAX_DEPTH or not (isinstance(a, Int) and isinstance(b, Int)):
            return np.array([a is b])
        if (a, b) not in self._masks:
            is_equal = self._compare_operands(a, b, depth)
            for choice, other in ((a, b), (b, a)):
                if choice.op == "select":
                    truth = self._bound_integer(choice.args[0])
                    for arm, is_selected in zip(choice.args[1:], (truth.lo > 0, truth.hi == 0), strict=True):
                        if is_selected.any():
                            is_equal = is_equal | is_selected & self.find_equal_boxes(arm, other, depth + 1)
            self._masks[a, b] = is_equal
        return self._masks[a, b]

    def _compare_operands(self, a: Int, b: Int, depth: int) -> Mask:
        """Return boxes in which `a` and `b` apply the same operation to equal operands."""
        result = np.array([False])
        if a.args and (a.op, a.data, len(a.args)) == (b.op, b.data, len(b.args)):
            for operands in (b.args, b.args[::-1]) if a.op in _COMMUTATIVE_OPS else (b.args,):
                masks = (
                    self.find_equal_boxes(left, right, depth + 1)
                    for left, right in zip(a.args, operands, strict=True)
                )
                result = result | reduce(np.logical_and, masks)
        return result
