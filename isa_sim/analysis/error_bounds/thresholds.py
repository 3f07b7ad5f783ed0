"""Conversion of exact values to f64, and the choice of thresholds for bisection."""

import math
import struct
from fractions import Fraction

from isa_sim.analysis.error_bounds.objective import ExactValue
from isa_sim.ir.integers import Int
from isa_sim.numbers import reals
from isa_sim.numbers.encoding import ConversionPolicy, Number, encode_number
from isa_sim.numbers.formats import F64
from isa_sim.numbers.formatting import decode_constant
from isa_sim.numbers.rounding import Direction, Rounding

_SIGN_BIT = 1 << 63


def encode_as_f64(value: Number, direction: Direction = "even") -> Int:
    """Return the f64 encoding of `value`, rounded in `direction`."""
    return encode_number(value, F64, ConversionPolicy(Rounding(direction))).encoding


def round_to_float(value: ExactValue, direction: Direction) -> float:
    """Return `value` as a float, rounded in `direction`."""
    encoding = encode_as_f64(reals.from_number(value), direction).lo
    return float(struct.unpack("<d", encoding.to_bytes(8, "little"))[0])


def _get_ordinal(value: ExactValue) -> int:
    """Return the signed number of f64 steps from zero to the greatest f64 that does not exceed `value`."""
    encoding = encode_as_f64(reals.from_number(value), "down").lo
    return _SIGN_BIT - encoding if encoding & _SIGN_BIT else encoding


def count_steps(lower: ExactValue, upper: ExactValue) -> int:
    """Return the number of f64 values that are greater than `lower` and do not exceed `upper`."""
    return _get_ordinal(upper) - _get_ordinal(lower)


def select_threshold(lower: ExactValue, step_count: int) -> ExactValue:
    """Return an f64 value that is more than `step_count / 2` and at most `step_count` steps above `lower`.

    Its significand is short, which makes comparisons with it cheap.
    """
    ordinal = _get_ordinal(lower) + step_count
    ordinal -= ordinal % (1 << max(0, step_count.bit_length() - 2))
    return decode_constant(F64, ordinal if ordinal >= 0 else _SIGN_BIT - ordinal)


def select_midpoint(lower: ExactValue, upper: ExactValue) -> ExactValue:
    """Return a threshold between `lower` and `upper` that bisects the exponent range first."""
    if (step_count := count_steps(lower, upper)) >= 2:
        return select_threshold(lower, step_count // 2)
    # f64 cannot tell the bounds apart: they are very close, or outside its range.
    if math.inf in (-lower, upper):
        return (lower if upper == math.inf else upper) * 2**64
    low, high = sorted((Fraction(lower), Fraction(upper)), key=abs)
    if low and (binade_count := math.floor(high / low).bit_length() - 1) >= 2:
        return low * (1 << binade_count // 2)
    return (low + high) / 2
