"""Splits a store into cases if its address selects among constants, as it does after a loop has exited.

A compiler follows an unrolled loop with a loop for the remaining elements. Without the split, each element
that the second loop may store would depend on every element that it may load.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import ONE, ZERO, Int, logical_not
from isa_sim.machine.fma_contraction import rebuild_annotated
from isa_sim.numbers.operations import rebuild_node

_MAX_CASE_COUNT = 256
_MAX_ADDRESS_OPERATIONS = 32  # between the selection and the offset


class StoreCase(NamedTuple):
    """A store of `value` at the constant `offset`, which happens where `enabled` is true."""

    offset: int
    value: Int
    enabled: Int


def split_store(offset: Int, value: Int, enabled: Int) -> list[StoreCase] | None:
    """Return mutually exclusive cases that are equivalent to the store, or None if `offset` has none."""
    if (selection := _find_selection(offset)) is None or (paths := _list_paths(selection)) is None:
        return None
    conditions = {condition for _, assignment in paths for condition in assignment}
    dependent_nodes = set[Node](conditions)
    for node in sort_topologically([offset, value, enabled], _OlderNodes(conditions)):
        # A condition can have another value in the lane that `from_lane` reads.
        if node.op != "from_lane" and not dependent_nodes.isdisjoint(node.args):
            dependent_nodes.add(node)
    cases = []
    for is_taken, assignment in paths:
        case_offset, case_value, is_enabled = _assign_conditions(
            [offset, value, enabled], assignment, dependent_nodes
        )
        if not case_offset.is_const:
            return None
        cases.append(StoreCase(case_offset.lo, case_value, is_taken & is_enabled))
    return cases


class _OlderNodes:
    """The container of the nodes that were created before all of `nodes`, and so depend on none of them."""

    def __init__(self, nodes: set[Int]) -> None:
        self._min_serial = min(node.serial for node in nodes)

    def __contains__(self, node: object) -> bool:
        return isinstance(node, Node) and node.serial < self._min_serial


def _find_selection(offset: Int) -> Int | None:
    """Return the `select` node from which `offset` is computed with constants only, if there is one."""
    node = offset
    for _ in range(_MAX_ADDRESS_OPERATIONS):
        if node.op == "select":
            return node
        variable_arguments = {arg for arg in node.args if arg.op != "const"}
        if len(variable_arguments) != 1:
            break
        (node,) = variable_arguments
    return None


def _list_paths(selection: Int) -> list[tuple[Int, dict[Int, Int]]] | None:
    """Return each path from `selection` to a constant: its condition, and the values of its selectors."""
    paths, stack = [], [(selection, ONE, dict[Int, Int]())]
    while stack:
        node, is_taken, assignment = stack.pop()
        if node.is_const:
            paths.append((is_taken, assignment))
        elif node.op != "select" or len(paths) + len(stack) >= _MAX_CASE_COUNT:
            return None
        elif (condition := node.args[0]) in assignment:
            stack.append((node.args[1 if assignment[condition] is ONE else 2], is_taken, assignment))
        else:
            stack.append((node.args[1], is_taken & condition, assignment | {condition: ONE}))
            stack.append((node.args[2], is_taken & logical_not(condition), assignment | {condition: ZERO}))
    return paths


def _assign_conditions(
    roots: Sequence[Int], assignment: dict[Int, Int], dependent_nodes: set[Node]
) -> Iterator[Int]:
    """Yield `roots` with the constants of `assignment`. Visit only `dependent_nodes` and the arms taken."""
    results: dict[Any, Any] = dict(assignment)

    def get_result(node: Node) -> Any:
        return results.get(node) if node in dependent_nodes else node

    stack: list[Any] = [root for root in roots if root in dependent_nodes]
    while stack:
        node = stack[-1]
        if node in results:
            stack.pop()
            continue
        args = [get_result(arg) for arg in node.args]
        if node.op == "select" and args[0] is None:
            stack.append(node.args[0])
        elif node.op == "select" and args[0].is_const:
            arm = 1 if args[0].lo else 2
            if args[arm] is None:
                stack.append(node.args[arm])
            else:
                results[node] = args[arm]
        elif pending := [arg for arg, result in zip(node.args, args, strict=True) if result is None]:
            stack += pending
        else:
            results[node] = (rebuild_annotated if node.op == "annotated" else rebuild_node)(node, args)
    return map(get_result, roots)
