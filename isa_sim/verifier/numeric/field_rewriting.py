"""Rewrites that move bit operations into selections, where an interval would lose the fields of an encoding.

The hull of a positive and a negative encoding contains every magnitude, but the hull of their magnitudes
does not.
"""

from functools import lru_cache
from typing import NamedTuple

from isa_sim.ir.bits import extract_bits
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import ONE, ZERO, Int, all_ones, conjoin, equal, less_than, select
from isa_sim.numbers.operations import rebuild_node, strip_annotations, substitute_nodes
from isa_sim.numbers.reals import decode_float


class BitRun(NamedTuple):
    """The `length` bits of `source` from `source_bit` on, which a `fields` node moves to `result_bit`."""

    source: Int
    source_bit: int
    result_bit: int
    length: int
    is_inverted: bool


@lru_cache(4096)
def list_bit_runs(node: Int) -> list[tuple[BitRun, Int]]:
    """Return each run of variable bits of the `fields` node `node`, and its value before the inversion."""
    (layout, xor_mask), runs = node.field_layout, []
    for source, (distance, field_mask) in zip(node.args, layout, strict=True):
        for is_inverted, mask in ((False, field_mask & ~xor_mask), (True, field_mask & xor_mask)):
            while mask:
                low_bit = (mask & -mask).bit_length() - 1
                length = (~(mask >> low_bit) & (mask >> low_bit) + 1).bit_length() - 1
                runs.append(BitRun(source, low_bit - distance, low_bit, length, is_inverted))
                mask &= ~(all_ones(length) << low_bit)
    return [(run, extract_bits(run.source, run.source_bit, run.length)) for run in runs]


def get_constant_bits(node: Int) -> int:
    """Return the value of the `fields` node `node` with all of its variable bits cleared."""
    layout, xor_mask = node.field_layout
    return xor_mask & ~sum(mask for _, mask in layout)


def find_low_bits_source(node: Int, width: int) -> Int:
    """Return a node whose low `width` bits equal those of `node`, without the mask that `node` may apply."""
    if node.op == "fields" and node.args[0] & all_ones(width) is node:
        return node.args[0]  # type: ignore[no-any-return]
    return node


def _split_equality(word: Int, constant: int) -> Int:
    """Return `word == constant` for the `fields` node `word`, with one comparison for each run."""
    variable_mask = sum(mask for _, mask in word.field_layout.fields)
    if constant & ~variable_mask != get_constant_bits(word):
        return ZERO
    return conjoin(
        equal(value, (~constant if run.is_inverted else constant) >> run.result_bit & all_ones(run.length))
        for run, value in list_bit_runs(word)
    )


@lru_cache(4096)
def distribute_over_select(node: Int) -> Int:
    """Return a node that equals `node`, with an outermost mask, sign extension or equality moved inward."""
    is_equality = node.op == "eq" and node.args[1].is_const
    if not (is_equality or (node.op in ("fields", "signed") and len(node.args) == 1)):
        return node
    operand = distribute_over_select(node.args[0])
    if operand.op == "select":
        condition, *arms = operand.args
        if_true, if_false = (
            distribute_over_select(rebuild_node(node, [arm, *node.args[1:]])) for arm in arms
        )
        if is_equality:  # an fnuz encoder selects 0 for a zero magnitude, which excludes the encoding of NaN
            (if_true,) = substitute_nodes([if_true], {condition: ONE})
            (if_false,) = substitute_nodes([if_false], {condition: ZERO})
        return select(condition, if_true, if_false)
    if is_equality and operand.op == "fields" and len(operand.args) > 1:
        return _split_equality(operand, node.args[1].lo)
    return node


def split_choice(node: Int) -> tuple[Int, Int, Int] | None:
    """Return a condition and two nodes between which it selects the value of `node`, or None."""
    node = distribute_over_select(node)
    if node.op == "select":
        return node.args
    if node.op in ("min", "max"):
        value, limit = node.args  # a constant is last, and is selected only where it changes the value
        return less_than(limit, value) if node.op == "min" else less_than(value, limit), limit, value
    if node.op == "fields" and len(node.args) == 1 and (choice := split_choice(node.args[0])):
        return choice[0], rebuild_node(node, choice[1:2]), rebuild_node(node, choice[2:])
    return None


def clear_unused_signs(condition: Int) -> Int:
    """Return `condition` without annotations, and with `abs(x)` independent of the sign bit of `x`."""
    (condition,) = strip_annotations([condition])
    replacements = {}
    for node in sort_topologically([condition]):
        if node.op == "with_sign" and node.args[1] is ZERO and (value := node.args[0]).op == "decode":
            fmt, encoding = value.format, value.args[0]
            if (
                encoding.op == "var" and fmt.specials != "fnuz"
            ):  # the sign bit of fnuz distinguishes NaN from 0
                replacements[node] = decode_float(fmt, encoding & all_ones(fmt.magnitude_bits + fmt.padding))
    return substitute_nodes([condition], replacements)[0]
