"""Intervals for the result and the error of rounding a non-negative value, and for float encodings."""

from __future__ import annotations

import sys
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np
import numpy.typing as npt

from isa_sim.numbers.formats import F64, FloatFormat
from isa_sim.numbers.rounding import Direction
from isa_sim.verifier.numeric.intervals import (
    FALSE,
    INFINITY,
    TRUE,
    FloatArray,
    Interval,
    enclose_number,
    enclose_range,
)

# The direction in which an absolute value is rounded.
type Mode = Literal["even", "away", "floor", "ceiling", "stochastic"]


def get_magnitude_mode(direction: Direction, is_negative: bool) -> Mode:
    """Return the mode in which `direction` rounds the absolute value of a number with the given sign."""
    if direction in ("even", "away", "stochastic"):
        return direction
    return "ceiling" if direction == ("down" if is_negative else "up") else "floor"


def is_supported_format(fmt: FloatFormat) -> bool:
    """Return whether f64 represents each value of `fmt`, and its smallest ULP is at most 1."""
    return (
        fmt.precision <= F64.precision
        and F64.min_ulp_exponent <= fmt.min_ulp_exponent <= 0
        and fmt.max_exponent <= F64.max_exponent
    )


def _round_to_integers(values: FloatArray, mode: Mode) -> FloatArray:
    if mode == "even":
        return np.rint(values)
    if mode == "ceiling":
        return np.ceil(values)
    floor = np.floor(values)
    return floor + (values - floor >= 0.5) if mode == "away" else floor


class Quantizer(NamedTuple):
    """Rounding in `mode` to `precision` bits and ULPs of at least `2**min_ulp_exponent`, with no overflow."""

    precision: int
    min_ulp_exponent: int
    mode: Mode

    @staticmethod
    def for_format(fmt: FloatFormat | None, mode: Mode) -> Quantizer:
        """Return the quantizer that rounds to `fmt`, or to an integer if `fmt` is None."""
        return Quantizer(fmt.precision, fmt.min_ulp_exponent, mode) if fmt else Quantizer(1100, 0, mode)

    def _compute_ulp_exponents(self, values: FloatArray) -> npt.NDArray[np.int32]:
        _, exponents = np.frexp(np.minimum(values, sys.float_info.max))
        min_exponent = np.int32(self.min_ulp_exponent)
        return np.where(values == 0, min_exponent, np.maximum(exponents - self.precision, min_exponent))

    def round_to_ulps(self, values: FloatArray, is_upper: bool) -> tuple[FloatArray, npt.NDArray[np.int32]]:
        """Return a lower or upper bound of the rounded `values` in ULPs, and the exponents of the ULPs."""
        exponents = self._compute_ulp_exponents(values)
        mode = self.mode if self.mode != "stochastic" else "ceiling" if is_upper else "floor"
        return _round_to_integers(np.ldexp(values, -exponents), mode), exponents

    def bound_result(self, value: Interval) -> Interval:
        """Return the interval of the rounded `value`. Rounding is monotonic."""
        lo = np.minimum(np.ldexp(*self.round_to_ulps(value.lo, is_upper=False)), sys.float_info.max)
        return Interval(lo, np.ldexp(*self.round_to_ulps(value.hi, is_upper=True)))

    @property
    def _error_in_ulps(self) -> Interval:
        bounds = {"floor": (-1, 0), "ceiling": (0, 1), "stochastic": (-1, 1)}.get(self.mode, (-0.5, 0.5))
        return enclose_range(*bounds)

    def bound_absolute_error(self, value: Interval) -> Interval:
        """Return the interval of `round(value) - value`."""
        max_ulp = np.where(value.hi == np.inf, np.inf, np.ldexp(1.0, self._compute_ulp_exponents(value.hi)))
        error = self._error_in_ulps * Interval(max_ulp, max_ulp)
        return error.intersect(self.bound_result(value) - value)

    def bound_ratio(self, value: Interval) -> Interval:
        """Return an interval that contains a factor `ratio` such that `round(value) == value * ratio`."""
        reciprocal = value.compute_reciprocal()
        ratio = TRUE + self.bound_absolute_error(value) * reciprocal
        # The relative error of a normal value is largest just above a power of two.
        is_nearest = self.mode in ("even", "away")
        max_error = Fraction(1, 2**self.precision + 1) if is_nearest else Fraction(2, 2**self.precision)
        subnormal_error = (
            self._error_in_ulps * enclose_number(Fraction(2) ** self.min_ulp_exponent) * reciprocal
        )
        error = Interval.select(
            value.is_less(enclose_number(Fraction(2) ** (self.min_ulp_exponent + self.precision - 1))),
            subnormal_error,
            enclose_range(-max_error, max_error),
        )
        return ratio.intersect(TRUE + error).intersect(enclose_range(0, 2 if is_nearest else np.inf))


def encode_magnitude(value: Interval, fmt: FloatFormat, mode: Mode) -> Interval:
    """Return the magnitude of `value` after rounding to `fmt`, which is `max_magnitude + 1` on overflow."""
    quantizer = Quantizer.for_format(fmt, mode)
    lo_ulps, lo_exponents = quantizer.round_to_ulps(value.lo, is_upper=False)
    hi_ulps, hi_exponents = quantizer.round_to_ulps(value.hi, is_upper=True)
    first_exponent, binade_size = fmt.min_ulp_exponent + (not fmt.subnormals), 2.0**fmt.mantissa_bits
    lo_base, hi_base = (
        (exponents - first_exponent).astype(np.float64) * binade_size
        for exponents in (lo_exponents, hi_exponents)
    )
    # The sum is monotonic in the value, so each endpoint can be computed separately.
    magnitude = Interval(lo_base, hi_base) + Interval(lo_ulps, hi_ulps)
    return magnitude.maximum(FALSE).minimum(enclose_number(fmt.max_magnitude + 1))


def decode_magnitude(magnitude: Interval, fmt: FloatFormat) -> Interval:
    """Return the absolute value that `magnitude` encodes in `fmt`. The result for NaN is arbitrary."""

    def decode_endpoint(magnitudes: FloatArray) -> FloatArray:
        binade_size = 2.0**fmt.mantissa_bits
        binades = np.maximum(np.floor(magnitudes / binade_size) - fmt.subnormals, 0)
        significands = magnitudes - binades * binade_size + (not fmt.subnormals) * binade_size
        values = np.ldexp(significands, binades.astype(np.int32) + fmt.min_ulp_exponent)
        return (
            np.where(magnitudes >= fmt.max_magnitude + 1, INFINITY.lo, values) if fmt.has_infinity else values
        )

    return Interval(decode_endpoint(magnitude.lo), decode_endpoint(magnitude.hi))
