"""Approximations of elementary functions, and the lowering of those that are powers of their operand."""

from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, cached_property

from isa_sim.ir.bits import extract_bits
from isa_sim.ir.integers import (
    ZERO,
    Int,
    all_ones,
    bit_length,
    build_constant,
    is_nonzero,
    less_than,
    maximum,
    minimum,
    select,
)
from isa_sim.numbers.formats import F32
from isa_sim.numbers.rounding import UnroundedValue

POWER_EXPONENTS = {"rcp": Fraction(-1), "sqrt": Fraction(1, 2), "rsqrt": Fraction(-1, 2)}
FUNCTION_NAMES = (*POWER_EXPONENTS, "exp2", "log2", "tanh")


@dataclass(frozen=True, eq=False)
class Approximation:
    """The data of an `approximation` node, whose value has `precision` bits and is close to `function`.

    The error is at most `relative_error` times the exact result, plus `absolute_error`. Proofs trust that.

    `evaluate` maps an f32 encoding to that of the result, and the node's operand must be an f32 value. For a
    power, `evaluate` is applied only in [1, 2), or in [1, 4) for a root. Other operands are scaled into that
    range, so the result has an unbounded exponent, and the special cases of IEEE 754.

    Without `evaluate`, the node is the square root of any real, rounded to odd.
    """

    function: str
    precision: int
    relative_error: Fraction
    absolute_error: Fraction = Fraction(0)
    evaluate: Callable[[Int], Int] | None = field(default=None, repr=False)

    @property
    def power(self) -> Fraction | None:
        """The exponent to which `function` raises its operand, or None if it is not a power."""
        return POWER_EXPONENTS.get(self.function)

    @cached_property
    def maps_one_to_one(self) -> bool:
        one = build_constant(F32.bias << F32.mantissa_bits)
        return self.evaluate is None or self.evaluate(one) is one


@cache
def get_odd_square_root(precision: int) -> Approximation:
    """Return the square root rounded to odd, which rounds like the exact one to `precision - 2` bits."""
    return Approximation("sqrt", precision, Fraction(2, 2**precision))


def compute_power(value: UnroundedValue, approximation: Approximation) -> tuple[Int, Int]:
    """Return the normalized significand and the exponent of `approximation` at the nonzero `abs(value)`."""
    power = approximation.power
    assert power is not None
    if approximation.evaluate is None:
        return _compute_odd_square_root(value, approximation.precision)
    excess_bits = bit_length(value.significand) - F32.precision
    mantissa = value.significand << -excess_bits >> excess_bits & all_ones(F32.mantissa_bits)
    exponent, root_bits = value.exponent + excess_bits + F32.mantissa_bits, power.denominator - 1
    result = approximation.evaluate(((exponent & root_bits) + F32.bias) << F32.mantissa_bits | mantissa)
    # The result is in [1/2, 2]. The clamp only narrows the static range.
    result_exponent = minimum(maximum((result >> F32.mantissa_bits) - F32.bias, -1), 1) - F32.mantissa_bits
    scale = exponent >> root_bits
    return (
        result & all_ones(F32.mantissa_bits) | 1 << F32.mantissa_bits,
        result_exponent + (scale if power > 0 else -scale),
    )


def _compute_odd_square_root(value: UnroundedValue, precision: int) -> tuple[Int, Int]:
    """Return the significand and exponent of the square root of `value`, by a restoring digit recurrence."""
    excess_bits = bit_length(value.significand) - 2 * precision
    excess_bits += (value.exponent + excess_bits) & 1  # the exponent must be even
    truncated = value.significand >> excess_bits
    is_truncated = less_than(
        (truncated << excess_bits) & all_ones(value.significand.width), value.significand
    )
    radicand = (truncated << -excess_bits) & all_ones(2 * precision)
    root = remainder = ZERO
    for digit in reversed(range(precision)):
        remainder, trial = remainder << 2 | extract_bits(radicand, 2 * digit, 2), root << 2 | 1
        is_zero_digit = less_than(remainder, trial)
        root = root << 1 | is_zero_digit ^ 1
        # The remainder is at most twice the root.
        remainder = select(is_zero_digit, remainder, remainder - trial) & all_ones(precision - digit + 1)
    return root | is_truncated | is_nonzero(remainder), (value.exponent + excess_bits) >> 1
