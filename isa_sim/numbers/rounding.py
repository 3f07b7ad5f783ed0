"""The rounding routine, in integer arithmetic. All instructions and claims round with it."""

from dataclasses import dataclass
from typing import Literal, get_args

from isa_sim.ir.integers import (
    ONE,
    ZERO,
    Int,
    all_ones,
    bit_length,
    equal,
    logical_not,
    maximum,
    minimum,
    select,
)
from isa_sim.numbers.formats import FloatFormat

Direction = Literal["even", "away", "zero", "down", "up", "stochastic"]
DIRECTIONS: tuple[Direction, ...] = get_args(Direction)


@dataclass(frozen=True)
class Rounding:
    """A rounding mode. Stochastic rounding adds `random / 2**random_bits` ULPs and then truncates."""

    direction: Direction = "even"
    random: Int = ZERO
    random_bits: int = 0


@dataclass(frozen=True)
class UnroundedValue:
    """The finite value `significand * 2**exponent`, with a separate sign bit."""

    negative: Int
    significand: Int
    exponent: Int
    # If not None, the most significant bit of `significand` is 1 whenever `exponent` exceeds this value.
    subnormal_exponent: int | None = None


def round_shift_right(value: UnroundedValue, count: Int, result_bits: int, rounding: Rounding) -> Int:
    """Return `value.significand / 2**count`, rounded to an integer according to `rounding`.

    Before rounding, the quotient must have at most `result_bits` integer bits.
    """
    significand, negative = value.significand, value.negative

    def widen_significand(shift: Int, extra_bits: int) -> Int:
        return (significand << shift) & all_ones(max(significand.width, result_bits + extra_bits))

    if rounding.direction in ("zero", "stochastic") or count.hi <= 0:
        fraction_bits = rounding.random_bits
        truncated = widen_significand(fraction_bits - count, fraction_bits) >> count - fraction_bits
        return (truncated + rounding.random) >> fraction_bits
    significand, count = widen_significand(1 - count, 1), maximum(count, 1)  # always drop at least one bit
    count = minimum(count, significand.width + 1)  # with any larger count, the value is below half a ULP too
    half_ulp = ONE << count - 1
    match rounding.direction:
        case "even":
            increment = half_ulp - 1 + ((significand >> count) & 1)
        case "away":
            increment = half_ulp
        case _:
            is_away_from_zero = negative if rounding.direction == "down" else logical_not(negative)
            increment = select(is_away_from_zero, (half_ulp << 1) - 1, 0)
    return (significand + increment) >> count


def round_to_magnitude(value: UnroundedValue, fmt: FloatFormat, rounding: Rounding) -> Int:
    """Round `value` to `fmt` and return its magnitude, which exceeds `fmt.max_magnitude` on overflow."""
    significand, exponent = value.significand, value.exponent
    # A subnormal source needs no normalization if it is also subnormal in the destination format.
    significand_bits = significand.width
    is_aligned = (
        value.subnormal_exponent is not None
        and value.subnormal_exponent + significand_bits <= fmt.min_ulp_exponent + fmt.precision
    )
    excess_bits = (ZERO + significand_bits if is_aligned else bit_length(significand)) - fmt.precision

    dropped_bits = maximum(excess_bits, fmt.min_ulp_exponent - exponent)
    binade = maximum(exponent + excess_bits - fmt.min_ulp_exponent, 0)
    if not is_aligned:
        binade = select(equal(significand, 0), 0, binade)
    rounded = round_shift_right(value, dropped_bits, fmt.precision, rounding) & all_ones(fmt.precision + 1)

    # The leading bit of `rounded` increments the exponent field, and so does a carry out of the mantissa.
    magnitude = (binade << fmt.mantissa_bits) + rounded
    return magnitude if fmt.subnormals else maximum(magnitude - (1 << fmt.mantissa_bits), 0)
