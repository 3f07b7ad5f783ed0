"""Replacement of long chains of float operations that depend on few bits by lookup tables.

An example is a library's `pow(2, e)` for a byte `e`: its hundred f64 operations are out of a solver's reach,
but it has only 256 results. The few bits need not be inputs. They can belong to any intermediate value.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from isa_sim.backends.interpreter.table_evaluation import TableEvaluator
from isa_sim.ir.bit_fields import shift_bits
from isa_sim.ir.bits import concatenate_bits, extract_bits
from isa_sim.ir.demanded_bits import compute_support
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import ZERO, Int, Variable, build_variable
from isa_sim.ir.tables import build_lookup
from isa_sim.numbers.operations import rebuild_node, substitute_nodes
from isa_sim.verifier.word_level.guards import simplify_guards

MIN_CHAIN_LENGTH = 24  # the number of successive roundings; the other strategies handle a shorter chain
_MAX_INDEX_BITS = 10
_MIN_SWEPT_CHAIN_LENGTH, _MAX_SWEPT_BITS = 3, 16
_MAX_ENTRY = 2**32 - 1
_MAX_NAN_ATTEMPTS = 3

type _Support = dict[Int, int]  # the bits of each source that determine a node


def tabulate_float_chains(condition: Int) -> Int:
    """Return a condition that equals the lane-free `condition` for every input, with tables if possible."""
    chain_length = _measure_chains(condition)[condition]
    if chain_length >= MIN_CHAIN_LENGTH:
        simplified = _remove_nan_cases(simplify_guards(condition), _MAX_INDEX_BITS)
        tabulated = _substitute_tables(simplified)
        condition = condition if tabulated is simplified else tabulated
    if chain_length >= _MIN_SWEPT_CHAIN_LENGTH and _count_input_bits(condition) <= _MAX_SWEPT_BITS:
        return _remove_nan_cases(condition, _MAX_SWEPT_BITS)  # only NaN bits prevent a short sweep
    return condition


def _count_input_bits(root: Int) -> int:
    support = compute_support([root])
    return sum(mask.bit_count() for node, mask in support.items() if node.variable.kind == "input")


def _measure_chains(root: Int) -> dict[Node, int]:
    """Map each node under `root` to the greatest number of roundings on a path from it."""
    lengths: dict[Node, int] = {}
    for node in sort_topologically([root]):
        lengths[node] = max(map(lengths.__getitem__, node.args), default=0) + (node.op == "rounded")
    return lengths


class _Supports(dict[Node, _Support | None]):
    """The support of each node, or None if it has more than `max_bits` bits.

    The sources of a support are nodes whose own entry is None, which includes every variable.
    """

    def __init__(self, max_bits: int) -> None:
        self._max_bits = max_bits

    def add_nodes(self, root: Node) -> None:
        for node in sort_topologically([root], self):
            self[node] = None if node.op == "var" else self._merge_argument_supports(node)

    def _merge_argument_supports(self, node: Any) -> _Support | None:
        merged: _Support = {}
        for index, arg in enumerate(node.args):
            if (support := self[arg]) is None:
                mask = arg.possible_bits if isinstance(arg, Int) else -1
                if node.op == "fields":
                    distance, field_mask = node.field_layout.fields[index]
                    mask &= shift_bits(field_mask, -distance)
                if mask < 0:
                    return None
                support = {arg: mask}
            for source, mask in support.items():
                merged[source] = merged.get(source, 0) | mask
        return merged if sum(map(int.bit_count, merged.values())) <= self._max_bits else None

    def list_index_bits(self, node: Int) -> tuple[tuple[Int, int], ...]:
        """Return the source and bit index of each bit in the support of `node`."""
        masks = sorted((self[node] or {}).items(), key=lambda item: item[0].serial)
        return tuple(
            (source, bit) for source, mask in masks for bit in range(mask.bit_length()) if mask >> bit & 1
        )

    def compute_tables(self, nodes: Iterable[Int]) -> Iterator[tuple[Int, tuple[int, ...]]]:
        """Yield each of `nodes` with its value for each combination of its index bits."""
        groups: dict[Sequence[tuple[Int, int]], list[Int]] = {}
        for node in nodes:
            groups.setdefault(self.list_index_bits(node), []).append(node)
        index = build_variable(Variable("table index", self._max_bits))
        for index_bits, group in groups.items():
            sources: dict[Int, Int] = {}
            for position, (source, bit) in enumerate(index_bits):
                sources[source] = sources.get(source, ZERO) | extract_bits(index, position, 1) << bit
            evaluator = TableEvaluator([index, *substitute_nodes(group, sources)])
            rows = evaluator(np.arange(1 << len(index_bits), dtype=np.uint64)[:, None])
            yield from zip(group, map(tuple, rows.T[1:].tolist()), strict=True)


def _remove_nan_cases(root: Int, max_bits: int) -> Int:
    """Remove each selection under `root` of an unspecified value whose condition is false on its support.

    The unspecified bits of a NaN would enlarge the support of every later operation. So all conditions are
    first assumed false, and then evaluated. If none can be true, the assumption holds by induction.
    """
    retained: set[Node] = set()
    for _ in range(_MAX_NAN_ATTEMPTS):
        supports, conditions = _Supports(max_bits), dict[Node, Int]()
        rewritten: dict[Node, Any] = {}
        for node in sort_topologically([root]):
            args = [rewritten[arg] for arg in node.args]
            if node.op == "select" and node not in retained and _is_unspecified(args[1]):
                supports.add_nodes(args[0])
                if supports[args[0]] is not None:
                    conditions[node], args[0] = args[0], ZERO
            rewritten[node] = rebuild_node(node, args)
        tables = dict(supports.compute_tables(dict.fromkeys(conditions.values())))
        if not (reachable := {node for node, condition in conditions.items() if any(tables[condition])}):
            return rewritten[root]  # type: ignore[no-any-return]
        retained |= reachable
    return root


def _is_unspecified(value: Node, max_depth: int = 3) -> bool:
    """Return whether `value` is a bitwise combination of an unspecified variable and other values."""
    if value.op in ("fields", "xor") and max_depth:
        return any(_is_unspecified(arg, max_depth - 1) for arg in value.args)
    return isinstance(value, Int) and value.op == "var" and value.variable.kind == "open"


def _substitute_tables(root: Int) -> Int:
    """Replace the long chains under `root` that have a small support by lookups, at their last rounding."""
    supports, lengths = _Supports(_MAX_INDEX_BITS), _measure_chains(root)
    supports.add_nodes(root)

    def count_roundings(node: Node) -> int:
        """Return the length of the chain between the support of `node` and `node`, or 0 if it has none."""
        support = supports[node]
        return lengths[node] - max(map(lengths.__getitem__, support)) if support else 0

    def is_tabulable(node: Node) -> bool:
        fits_entry = isinstance(node, Int) and node.lo >= 0 and node.hi <= _MAX_ENTRY
        return fits_entry and count_roundings(node) >= MIN_CHAIN_LENGTH

    live_nodes: set[Node] = {root}
    chains: list[Any] = []
    for node in filter(live_nodes.__contains__, reversed(lengths)):
        if is_tabulable(node) and not all(map(is_tabulable, filter(count_roundings, node.args))):
            chains.append(node)
            live_nodes.update(supports[node] or ())
        else:
            live_nodes.update(node.args)

    tables: dict[Any, tuple[int, ...]] = dict(supports.compute_tables(chains))
    rewritten: dict[Node, Any] = {}
    for node in filter(live_nodes.__contains__, lengths):
        if node in tables:
            index_bits = supports.list_index_bits(node)  # type: ignore[arg-type]
            index = concatenate_bits(
                (extract_bits(rewritten[source], bit, 1), 1) for source, bit in index_bits
            )
            rewritten[node] = build_lookup(index, tables[node])
        else:
            rewritten[node] = rebuild_node(node, [rewritten[arg] for arg in node.args])
    return rewritten[root]  # type: ignore[no-any-return]
