"""Applications of unspecified functions: unspecified values that are equal wherever their operands are."""

from collections.abc import Iterable
from weakref import WeakSet

from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import Int, build_node

_live_applications: WeakSet[Int] = WeakSet()  # while it is empty, no graph needs to be searched


def build_application(result: Int, operand: Int, function: str) -> Int:
    """Return `result`, marked as the value of the unspecified `function` at `operand`.

    `result` is an unspecified variable, and backends evaluate only that. The verifier keeps it consistent
    with the other applications of `function`.
    """
    if result.is_const:
        return result
    node = build_node("application", (result, operand), result.lo, result.hi, function, result.possible_bits)
    _live_applications.add(node)
    return node


def find_applications(roots: Iterable[Node]) -> list[Int]:
    """Return the `application` nodes that are reachable from `roots`, each after those in its operand."""
    if not _live_applications:
        return []
    return [node for node in sort_topologically(roots) if node.op == "application"]
