"""Common operations on bit patterns, built from the IR's primitives."""

from collections.abc import Callable, Iterable, Sequence

from isa_sim.ir.bit_fields import BitFields
from isa_sim.ir.integers import (
    Int,
    all_ones,
    divide_unsigned,
    from_fields,
    less_than,
    move_bits,
    select,
    to_fields,
)


def extract_bits(value: Int, low_bit: int, width: int) -> Int:
    """Return the `width` bits of `value` that start at `low_bit`."""
    return move_bits(value, all_ones(width) << low_bit, -low_bit)


def concatenate_bits(parts: Iterable[tuple[Int, int]]) -> Int:
    """Pack the (value, width) pairs in `parts` from bit 0 upward, truncating each value to its width."""
    parts = list(parts)
    if len(parts) == 1:
        return move_bits(parts[0][0], all_ones(parts[0][1]))
    fields, bit_offset = BitFields({}, 0), 0
    for value, width in parts:
        fields = fields.merge_with(to_fields(value, all_ones(width)).shift_by(bit_offset))
        bit_offset += width
    return from_fields(fields)


def concatenate_bytes(byte_values: Sequence[Int], max_depth: int = 4) -> Int:
    """Pack `byte_values` from bit 0 upward. Selections of bytes by one condition become a selection of words.

    A word that is stored conditionally is then read back as itself. `max_depth` limits nested selections.
    """
    conditions = {byte.args[0] if byte.op == "select" else None for byte in byte_values if not byte.is_const}
    if (
        len(byte_values) > 1
        and max_depth
        and len(conditions) == 1
        and (condition := conditions.pop()) is not None
    ):
        if_true, if_false = (
            concatenate_bytes(
                [byte if byte.is_const else byte.args[arm] for byte in byte_values], max_depth - 1
            )
            for arm in (1, 2)
        )
        return select(condition, if_true, if_false)
    return concatenate_bits((byte, 8) for byte in byte_values)


def insert_bits(word: Int, value: Int, low_bit: int, width: int) -> Int:
    """Return `word` with the `width` bits that start at `low_bit` replaced by the low bits of `value`."""
    unchanged_fields = to_fields(word, ~(all_ones(width) << low_bit))
    return from_fields(unchanged_fields.merge_with(to_fields(value, all_ones(width)).shift_by(low_bit)))


def blend_bits(mask: Int, if_set: Int, if_clear: Int) -> Int:
    """Take each bit from `if_set` where `mask` is 1, and from `if_clear` where it is 0.

    A bit that is known to be equal in both values does not depend on `mask`.
    """
    differing_bits = (if_set ^ if_clear).possible_bits
    selected = (mask & if_set & differing_bits) | ((mask ^ differing_bits) & if_clear & differing_bits)
    return selected | (if_clear & ~differing_bits)


def absolute_value(value: Int) -> Int:
    return select(less_than(value, 0), -value, value) & all_ones(max(-value.lo, value.hi).bit_length())


def floor_divide(dividend: Int, divisor: Int) -> Int:
    """Return `dividend // divisor` as Python defines it. A `divisor` of 0 is treated as 1."""
    dividend, divisor = select(less_than(divisor, 0), -dividend, dividend), absolute_value(divisor)
    return select(
        less_than(dividend, 0),
        -1 - divide_unsigned(-1 - dividend, divisor),
        divide_unsigned(dividend, divisor),
    )


def select_by_index[T](table: Sequence[T], index: Int, select_entry: Callable[[Int, T, T], T]) -> T:
    """Return `table[index]` as a binary tree of `select_entry` calls.

    If `index` is out of range, the result is an arbitrary entry.
    """
    level = list(table)
    bit_index = 0
    while len(level) > 1:
        bit = extract_bits(index, bit_index, 1)
        pairs = [level[start : start + 2] for start in range(0, len(level), 2)]
        level = [select_entry(bit, pair[1], pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
        bit_index += 1
    return level[0]
