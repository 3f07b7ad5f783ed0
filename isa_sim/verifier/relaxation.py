"""Relaxations: conditions with fewer input bits, which have a model if the original condition has one.

A power-of-two scale has few values, but the lemmas about its maximum read every bit of that maximum.
"""

from collections.abc import Iterator
from typing import Any

from isa_sim.ir.demanded_bits import compute_support, find_variables
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import Int, Variable, build_variable, conjoin, disjoin, logical_not
from isa_sim.ir.tables import build_lookup
from isa_sim.numbers.operations import rebuild_node, substitute_nodes
from isa_sim.verifier.case_split import tabulate_frontier

_MAX_CONJUNCT_COUNT = 16
_MAX_COMPRESSED_BITS = 32
_MIN_SAVED_BITS = 4


def iter_relaxations(condition: Int) -> Iterator[Int]:
    """Yield relaxations of `condition` that keep its largest conjunct, the simplest one first."""
    conjuncts = _list_conjuncts(condition)
    if len(conjuncts) > _MAX_CONJUNCT_COUNT:
        return
    index = max(range(len(conjuncts)), key=lambda index: len(sort_topologically([conjuncts[index]])))
    original, largest = conjuncts[index], _bypass_unspecified_values(conjuncts[index])
    conjuncts[index] = largest
    support = compute_support([largest])
    narrow_conjuncts = [
        conjunct
        for conjunct in conjuncts
        if not any(mask & ~support.get(node, 0) for node, mask in compute_support([conjunct]).items())
    ]
    if len(narrow_conjuncts) < len(conjuncts) or largest is not original:
        yield conjoin(narrow_conjuncts)
    if len(support) > 1 and sum(mask.bit_count() for mask in support.values()) <= _MAX_COMPRESSED_BITS:
        yield from _iter_compressed_conditions(largest, conjuncts)


def _bypass_unspecified_values(condition: Int) -> Int:
    """Return a relaxation of `condition` that is true wherever it selects a value such as a NaN payload."""
    new_nodes: dict[Node, Any] = {}
    tainted: set[Node] = set()
    guards = []
    for node in sort_topologically([condition]):
        args = [new_nodes[arg] for arg in node.args]
        if node.op == "select" and args[0] not in tainted and (args[1] in tainted) != (args[2] in tainted):
            guard, new_nodes[node] = (
                (args[0], args[2]) if args[1] in tainted else (logical_not(args[0]), args[1])
            )
            guards.append(guard)
            continue
        new_nodes[node] = rebuild_node(node, args)
        if not tainted.isdisjoint(args) or (node.op == "var" and node.variable.kind == "open"):
            tainted.add(new_nodes[node])
    return disjoin([*guards, new_nodes[condition]])


def _iter_compressed_conditions(condition: Int, conjuncts: list[Int]) -> Iterator[Int]:
    """Yield `condition` with one variable replaced by an index into tables of the nodes that read it.

    Of `conjuncts`, only those on a single variable are kept.
    """
    domains = {
        variable: conjoin(item for item in conjuncts if find_variables([item]) == [variable])
        for variable in find_variables([condition])
    }
    for variable, domain in domains.items():
        tables = tabulate_frontier(condition, variable, domain)
        width = max((len(table) - 1 for table in tables.values()), default=0).bit_length() or 1
        if tables and width + _MIN_SAVED_BITS <= variable.width:
            index = build_variable(Variable(f"case of {variable.serial}", width))
            lookups = {node: build_lookup(index, table) + node.lo for node, table in tables.items()}
            (compressed,) = substitute_nodes([condition], lookups)
            yield compressed & conjoin(item for other, item in domains.items() if other is not variable)


def _list_conjuncts(condition: Int) -> list[Int]:
    """Return conditions whose conjunction is `condition`. Stop splitting once there are too many."""
    conjuncts: list[Int] = []
    pending = [condition]
    while pending and len(conjuncts) + len(pending) <= _MAX_CONJUNCT_COUNT:
        if (node := pending.pop()).op == "and" and all(arg.possible_bits == 1 for arg in node.args):
            pending += node.args
        else:
            conjuncts.append(node)
    return conjuncts + pending
