"""Removal of the guards of a masked kernel, such as `5 < n`, which make equivalent conditions differ."""

from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import ONE, ZERO, Int
from isa_sim.numbers.operations import substitute_nodes


def _find_guard(condition: Int) -> Int | None:
    """Return a conjunct of `condition` that is a constant lower bound on one variable, or None."""
    conjuncts = [condition]
    for node in conjuncts:
        if node.op == "and" and all(arg.lo >= 0 and arg.hi <= 1 for arg in node.args):
            conjuncts += node.args
        elif node.op == "lt" and node.args[0].is_const:
            operand = node.args[1]
            if (operand.args[0] if operand.op == "signed" else operand).op == "var":
                return node
    return None


def remove_count_guard(condition: Int) -> Int:
    """Return a condition that `condition` implies, without its lower bound on a count.

    Each comparison of the count that the bound decides is replaced by its outcome.
    """
    if (guard := _find_guard(condition)) is None:
        return condition
    minimum, count = guard.args[0].lo + 1, guard.args[1]
    outcomes = {}
    for node in sort_topologically([condition]):
        if node.op == "lt":
            left, right = node.args
            if right is count and left.is_const and left.lo < minimum:
                outcomes[node] = ONE
            elif left is count and right.is_const and right.lo <= minimum:
                outcomes[node] = ZERO
    return substitute_nodes([condition], outcomes)[0]
