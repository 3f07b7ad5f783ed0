"""Lane masks, which have one bit for each lane of a wave, built from `from_lane` nodes only.

A mask is annotated with the condition that it was computed from. When a lane extracts its bit, even after
bitwise operations on masks, the result is that condition and has no dependency on other lanes.
"""

from collections.abc import Callable
from operator import attrgetter
from weakref import WeakKeyDictionary

from isa_sim.ir.demanded_bits import is_uniform
from isa_sim.ir.integers import (
    ONE,
    ZERO,
    Int,
    all_ones,
    annotate_value,
    bit_length,
    build_bitwise,
    build_constant,
    build_lane_index,
    is_nonzero,
    less_than,
    logical_not,
    maximum,
    read_from_lane,
    select,
    to_fields,
)
from isa_sim.ir.wave_conditions import simplify_condition

_WORD_BITS = 32  # a wider mask is split between registers, so each word is traced separately
# The wave size, the first of 32 consecutive lanes, and the index of the bit that this first lane reads.
_LaneWindow = tuple[int, int, int]
_MaskWord = tuple[Int, _LaneWindow]
_lane_bit_cache: WeakKeyDictionary[Int, dict[_LaneWindow, Int]] = WeakKeyDictionary()


def reduce_with_or(value: Int, wave_size: int) -> Int:
    """Return the bitwise OR of `value` over all `wave_size` lanes."""
    for level in range(wave_size.bit_length() - 1):
        value |= read_from_lane(value, build_lane_index(wave_size) ^ 1 << level, wave_size)
    return read_from_lane(value, ZERO, wave_size)


def find_reduced_value(node: Int) -> Int | None:
    """Return `value` if the `from_lane` `node` is the bitwise OR of `value` over all lanes, else None."""
    value, wave_size = node.args[0], node.wave_size
    for _ in range(wave_size.bit_length() - 1):
        if value.op != "or":
            return None
        value = min(value.args, key=attrgetter("serial"))
    return value if reduce_with_or(value, wave_size) is node else None


def build_ballot(condition: Int, wave_size: int) -> Int:
    """Return the mask of `wave_size` bits in which bit n is the value of `condition` in lane n."""
    if condition.is_const:
        return build_constant(all_ones(wave_size) * condition.lo)
    return annotate_value(reduce_with_or(condition << build_lane_index(wave_size), wave_size), condition)


def extract_lane_bit(mask: Int, wave_size: int) -> Int:
    """Return the bit of `mask` that belongs to the current lane."""
    lane_bit = _simplify_lane_bit(mask, wave_size)
    return mask >> build_lane_index(wave_size) & 1 if lane_bit is None else lane_bit


def has_any_bit(mask: Int, wave_size: int) -> Int:
    """Return whether `mask` is nonzero, as a disjunction in which the current lane's bit is a term."""
    lane_bit = None if mask.is_const else _simplify_lane_bit(mask, wave_size)
    if lane_bit is None:
        return is_nonzero(mask)
    return lane_bit if is_uniform(lane_bit) else lane_bit | reduce_with_or(lane_bit, wave_size)


def read_first_lane(value: Int, mask: Int, wave_size: int) -> Int:
    """Return `value` in the lowest lane whose bit of `mask` is set, or in lane 0 if `mask` is 0.

    A constant that was written under `mask` is read back without a search for that lane.
    """
    if value.op == "select" and not mask.is_const:
        condition, if_true, if_false = value.args
        lane_bit = _simplify_lane_bit(mask, wave_size)
        for guard, if_set, if_clear in (
            (condition, if_true, if_false),
            (logical_not(condition), if_false, if_true),
        ):
            if guard is lane_bit and if_set.is_const:
                return select(has_any_bit(mask, wave_size), if_set, read_from_lane(if_clear, ZERO, wave_size))
    return read_from_lane(value, maximum(bit_length(mask & -mask) - 1, 0), wave_size)


def _simplify_lane_bit(mask: Int, wave_size: int) -> Int | None:
    """Return the current lane's bit of `mask`, or None if no word of `mask` can be decomposed."""
    words = [(mask, (wave_size, first_lane, first_lane)) for first_lane in range(0, wave_size, _WORD_BITS)]
    if all(_decompose_word(*word) is None for word in words):
        return None
    is_in_low_word = less_than(build_lane_index(wave_size), _WORD_BITS)
    return select(is_in_low_word, _trace_lane_bit(words[0]), _trace_lane_bit(words[-1]))


def _decompose_word(value: Int, window: _LaneWindow) -> tuple[list[_MaskWord], Callable[..., Int]] | None:
    """Express a lane's bit in `window` of `value` as a function of its bits in other words.

    Return those words and the function, or None if there is no such function.
    """
    wave_size, first_lane, low_bit = window
    window_mask = all_ones(_WORD_BITS) << low_bit
    fields = to_fields(value, window_mask)
    if fields.xor_mask not in (0, window_mask) or list(fields.masks.values()) not in ([], [window_mask]):
        return None
    if not fields.masks:
        return [], lambda: ONE if fields.xor_mask else ZERO
    ((source, distance),) = fields.masks
    if source is not value:
        is_within_source = low_bit >= distance
        source_word = (source, (wave_size, first_lane, low_bit - distance))
        return ([source_word], lambda bit: bit ^ bool(fields.xor_mask)) if is_within_source else None
    if value.op == "annotated" and isinstance(value.args[1], Int) and low_bit == first_lane:
        return [], lambda: value.args[1]
    if value.op in ("and", "or", "xor"):
        return [(arg, window) for arg in value.args], lambda a, b: build_bitwise(value.op, a, b)
    if value.op == "select":
        return [(arg, window) for arg in value.args[1:]], lambda a, b: select(value.args[0], a, b)
    return None


def _trace_lane_bit(root: _MaskWord) -> Int:
    """Return the current lane's bit of the word `root`, decomposing the word as far as possible."""
    lane_bits: dict[_MaskWord, Int] = {}
    stack = [root]
    while stack:
        value, window = word = stack[-1]
        if window in _lane_bit_cache.get(value, ()):
            lane_bits[stack.pop()] = _lane_bit_cache[value][window]
        elif (decomposition := _decompose_word(*word)) is None:
            wave_size, _, low_bit = window
            lane_bits[stack.pop()] = value >> (build_lane_index(wave_size) & _WORD_BITS - 1) + low_bit & 1
        elif missing_operands := [operand for operand in decomposition[0] if operand not in lane_bits]:
            stack += missing_operands
        else:
            operands, combine_bits = decomposition
            lane_bits[stack.pop()] = bit = simplify_condition(
                combine_bits(*(lane_bits[operand] for operand in operands))
            )
            _lane_bit_cache.setdefault(value, {})[window] = bit
    return lane_bits[root]
