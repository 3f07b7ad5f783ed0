"""Finds the steps of a butterfly reduction, in which two lanes combine the same values in opposite orders.

If the operation commutes, both lanes can share one node, which halves the graph at each step.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int, Variable, all_ones, build_variable, equal, less_than, logical_not
from isa_sim.machine.effects import Effects
from isa_sim.machine.symbolic_launch.nan_tests import NanTestFolder
from isa_sim.numbers.operations import substitute_nodes


class OperandPair(NamedTuple):
    """The two operands of `result`. If `proves_commutativity`, they determine it in either order."""

    result: Int
    operands: tuple[Int, Int]
    proves_commutativity: Callable[[], bool]


class CommutativeSteps:
    """Proves that steps commute. `is_satisfiable` may return False only for a condition without a model."""

    def __init__(self, folder: NanTestFolder, is_satisfiable: Callable[[Int], bool]) -> None:
        self._folder, self._is_satisfiable = folder, cache(is_satisfiable)

    def find_operands(self, effects: Effects) -> OperandPair | None:
        """Return the result and both operands of `effects`, if it selects one and one is shuffled."""
        operands = [value for value in effects.reads.values() if not value.is_const]
        if (
            len(effects.writes) != 1
            or len(operands) != 2
            or not any(item.lane_read_depth for item in operands)
        ):
            return None
        ((register, result),) = effects.writes.items()
        result, a, b = map(self._folder.fold_tests, (result, *operands))
        if result.op != "select" or abs(a.lane_read_depth - b.lane_read_depth) != 1:
            return None
        if min(a.lo, b.lo) < 0 or max(a.width, b.width) > register.width:
            return None
        return OperandPair(result, (a, b), partial(self._prove_commutativity, result, a, b, register.width))

    def _prove_commutativity(self, result: Int, a: Int, b: Int, width: int) -> bool:
        variables = [build_variable(Variable(f"<operand {index}>", width)) for index in range(2)]
        left, right = (variable & (a.possible_bits | b.possible_bits) for variable in variables)
        if (templates := _build_templates(result, a, b, left, right)) is None:
            return False
        # A float maximum commutes only if the magnitudes exclude NaN.
        mask = all_ones(width - 1)
        bound = max(self._folder.compute_bound(operand, mask) for operand in (a, b))
        is_exempt = less_than(bound, left & mask) | less_than(bound, right & mask)
        return not self._is_satisfiable(logical_not(is_exempt | equal(*templates)))


def _build_templates(result: Int, a: Int, b: Int, left: Int, right: Int) -> list[Int] | None:
    """Return `result` with `left` and `right` for `a` and `b`, in both orders, unless it reads more."""
    templates = [substitute_nodes([result], {a: x, b: y})[0] for x, y in ((left, right), (right, left))]
    is_closed = set(find_variables(templates)) <= set(find_variables([left, right]))
    return templates if is_closed and not any(template.has_lanes for template in templates) else None
