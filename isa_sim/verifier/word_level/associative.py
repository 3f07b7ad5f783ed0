"""Identifies integer sums, extrema and bitwise combinations that differ only in order and grouping."""

import math
import operator
from collections.abc import Callable, Hashable
from typing import NamedTuple

from isa_sim.ir.graph import Node
from isa_sim.ir.integers import Int, all_ones

_IDEMPOTENT_OPERATIONS = frozenset(["min", "max", "and", "or"])
_COUNT_BITS = 16  # for the multiplicity of each operand of a sum
_MIN_OPERAND_COUNT = 3
_REGISTER_BITS = 32


class _Sum(NamedTuple):
    """A sum of operands and a constant, to which a node is congruent modulo 2**`modulus_bits`."""

    counts: int  # the multiplicity of operand k is in the k-th field of `_COUNT_BITS` bits
    operand_count: int
    lo: int  # the range of the operands' sum, without `constant`
    hi: int
    constant: int = 0
    modulus_bits: float = math.inf


def _find_truncation_width(node: Int) -> int | None:
    """Return k if `node` is the signed or unsigned value of the low k bits of its argument."""
    if node.op == "signed":
        return node.source_width
    if node.op == "fields" and len(node.args) == 1:
        ((distance, mask),), xor_mask = node.field_layout
        if not distance and not xor_mask and mask == all_ones(mask.bit_length()):
            return mask.bit_length()
    return None


class AssociativeTable:
    """Finds equal integer nodes. Operands with equal results of `get_operand_key` must be equal."""

    def __init__(self, get_operand_key: Callable[[Node], Hashable]) -> None:
        self._get_operand_key = get_operand_key
        self._set_indices: dict[Hashable, int] = {}
        self._sum_indices: dict[Hashable, int] = {}
        self._operand_sets: dict[Node, int] = {}  # as bit masks
        self._sums: dict[Node, _Sum] = {}
        self._first_nodes: dict[Hashable, Node] = {}

    def find_equal_node(self, node: Node) -> Node:
        """Return the first node that is known to equal `node`. Its arguments must have been passed before."""
        if not isinstance(node, Int):
            return node
        key = (
            self._compute_set_key(node) if node.op in _IDEMPOTENT_OPERATIONS else self._compute_sum_key(node)
        )
        return node if key is None else self._first_nodes.setdefault(key, node)

    def _compute_set_key(self, node: Int) -> Hashable:
        mask, indices = 0, self._set_indices
        for arg in node.args:
            if arg.op == node.op:
                mask |= self._operand_sets[arg]
            else:
                mask |= 1 << indices.setdefault(self._get_operand_key(arg), len(indices))
        self._operand_sets[node] = mask
        return (node.op, mask) if mask.bit_count() >= _MIN_OPERAND_COUNT else None

    def _get_sum(self, node: Int) -> _Sum:
        """Return the sum that was recorded for `node`, or else that of `node` alone."""
        if node in self._sums:
            return self._sums[node]
        if node.is_const:
            return _Sum(0, 0, 0, 0, node.lo)
        index = self._sum_indices.setdefault(self._get_operand_key(node), len(self._sum_indices))
        return _Sum(1 << index * _COUNT_BITS, 1, node.lo, node.hi)

    def _compute_sum_key(self, node: Int) -> Hashable:
        if node.op == "add":
            left, right = map(self._get_sum, node.args)
            total = _Sum._make(
                [*map(operator.add, left[:-1], right[:-1]), min(left.modulus_bits, right.modulus_bits)]
            )
            if total.operand_count >> _COUNT_BITS:
                return None
            width = None
        elif (width := _find_truncation_width(node)) is not None:
            (source,) = node.args
            if source not in self._sums and source.lo >= 0 and width < _REGISTER_BITS:
                return None  # it extracts an operand
            total = self._get_sum(source)
            total = total._replace(modulus_bits=min(total.modulus_bits, width))
        else:
            return None
        self._sums[node] = total = _reduce_sum(total, node)
        if total.operand_count < _MIN_OPERAND_COUNT:
            return None
        if math.isinf(total.modulus_bits):
            return total.counts, total.constant
        return (total.counts, total.constant, node.op, width) if width == total.modulus_bits else None


def _reduce_sum(total: _Sum, node: Int) -> _Sum:
    """Return `total` with the smallest congruent constant, and as an equality if it cannot wrap."""
    if math.isinf(total.modulus_bits):
        return total
    modulus = 1 << int(total.modulus_bits)
    constant = (total.constant + modulus // 2) % modulus - modulus // 2
    max_difference = max(node.hi - total.lo - constant, total.hi + constant - node.lo)
    return total._replace(
        constant=constant, modulus_bits=math.inf if max_difference < modulus else total.modulus_bits
    )
