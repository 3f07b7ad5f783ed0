"""Intervals for `approximation` nodes: those of the exact function, widened by the declared error."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from isa_sim.numbers.approximations import Approximation
from isa_sim.verifier.numeric.intervals import (
    FALSE,
    INFINITY,
    TRUE,
    FloatArray,
    Interval,
    enclose_number,
    enclose_range,
    is_power_of_two,
)
from isa_sim.verifier.numeric.real_intervals import RealInterval

_LIBRARY_ERROR = Fraction(1, 2**45)  # far above the relative error of NumPy's f64 functions
_MAX_EXPONENT = 200  # 2**200 overflows f32, and 2**-200 underflows
_MIN_NORMAL, _OVERFLOW_THRESHOLD = 2.0**-126, 2.0**128


def bound_ratio(approximation: Approximation, operand: Interval) -> Interval:
    """Return the interval of the ratio of a power's `approximation` to the exact result.

    `operand` bounds the absolute value of the operand.
    """
    assert approximation.power
    exponents = np.frexp(operand.lo)[1] - 1
    scales_to_one = (
        operand.is_point & is_power_of_two(operand.lo) & (exponents % approximation.power.denominator == 0)
    )
    is_exact = scales_to_one & approximation.maps_one_to_one
    return Interval.from_masks(is_exact, is_exact).select(TRUE, _enclose_ratio(approximation.relative_error))


def bound_approximation(approximation: Approximation, operand: RealInterval) -> RealInterval:
    if (power := approximation.power) is None:
        return _bound_transcendental(approximation, operand)
    exact, nan = operand.magnitude, operand.nan
    if power.denominator == 2:
        exact, nan = _bound_square_root(exact), nan | operand.negative & ~operand.zero
    exact = exact.compute_reciprocal() if power < 0 else exact
    return RealInterval(exact * bound_ratio(approximation, operand.magnitude), operand.negative & ~nan, nan)


def _enclose_ratio(relative_error: Fraction) -> Interval:
    return enclose_range(1 - relative_error, 1 + relative_error)


def _bound_square_root(value: Interval) -> Interval:
    lo, hi = np.sqrt(value.lo), np.sqrt(value.hi)
    is_lo_exact, is_hi_exact = (
        is_power_of_two(root) & (root * root == square) for root, square in ((lo, value.lo), (hi, value.hi))
    )
    return Interval(
        np.where(is_lo_exact, lo, np.nextafter(lo, 0)), np.where(is_hi_exact, hi, np.nextafter(hi, np.inf))
    )


def _bound_transcendental(approximation: Approximation, operand: RealInterval) -> RealInterval:
    """Bound exp2, log2 or tanh. A result is within the function's range, and log2 flushes its operand."""

    def apply_function(function: Callable[[FloatArray], FloatArray], value: Interval) -> Interval:
        exact = Interval(function(value.lo), function(value.hi)) * _enclose_ratio(_LIBRARY_ERROR)
        absolute_error = enclose_range(-approximation.absolute_error, approximation.absolute_error)
        return exact * _enclose_ratio(approximation.relative_error) + absolute_error

    if approximation.function == "tanh":
        magnitude = abs(apply_function(np.tanh, operand.magnitude)).minimum(TRUE)
        return RealInterval(magnitude, operand.negative & ~operand.nan, operand.nan)
    if approximation.function == "exp2":
        exponent = operand.signed_value.maximum(enclose_number(-_MAX_EXPONENT)).minimum(
            enclose_number(_MAX_EXPONENT)
        )
        result = apply_function(np.exp2, exponent).maximum(FALSE)
        return RealInterval(
            result.is_less(enclose_number(_OVERFLOW_THRESHOLD)).select(result, INFINITY), FALSE, operand.nan
        )
    is_flushed = operand.magnitude.is_less(enclose_number(_MIN_NORMAL))
    result = apply_function(np.log2, is_flushed.select(FALSE, operand.magnitude))
    nan = operand.nan | operand.negative & ~is_flushed
    return RealInterval(abs(result), Interval.from_masks(result.hi < 0, result.lo <= 0) & ~nan, nan)
