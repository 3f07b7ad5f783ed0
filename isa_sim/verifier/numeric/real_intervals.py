"""Intervals for the IR's reals, with NaN, infinity and the sign of zero. The reference is `softfloat`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.reals import RealLiteral
from isa_sim.numbers.rounding import Direction
from isa_sim.verifier.numeric.intervals import (
    FALSE,
    INFINITY,
    UNKNOWN,
    Interval,
    enclose_number,
    enclose_range,
)
from isa_sim.verifier.numeric.rounding_bounds import Mode, Quantizer, encode_magnitude, get_magnitude_mode


@dataclass(frozen=True, slots=True)
class RealInterval:
    """Bounds on a real. `magnitude` bounds its absolute value wherever it is not NaN."""

    magnitude: Interval
    negative: Interval  # the sign bit, also of zero and NaN
    nan: Interval

    @staticmethod
    def from_literal(literal: RealLiteral) -> RealInterval:
        magnitude = INFINITY if literal.infinite else enclose_number(literal.magnitude)
        return RealInterval(magnitude, enclose_number(literal.negative), enclose_number(literal.nan))

    @staticmethod
    def from_integer(value: Interval) -> RealInterval:
        return RealInterval(abs(value), value.is_less(FALSE), FALSE)

    @property
    def signed_value(self) -> Interval:
        """The value wherever it is not NaN."""
        return self.negative.select(-self.magnitude, self.magnitude)

    @property
    def infinite(self) -> Interval:
        return self.magnitude.is_equal(INFINITY) & ~self.nan

    @property
    def zero(self) -> Interval:
        return self.magnitude.is_equal(FALSE) & ~self.nan

    def __neg__(self) -> RealInterval:
        return replace(self, negative=~self.negative)

    def __add__(self, other: RealInterval) -> RealInterval:
        nan = self.nan | other.nan | (self.infinite & other.infinite & (self.negative ^ other.negative))
        total = self.signed_value + other.signed_value
        return RealInterval(abs(total), (total.is_less(FALSE) | (self.negative & other.negative)) & ~nan, nan)

    def __mul__(self, other: RealInterval) -> RealInterval:
        nan = self.nan | other.nan | (self.infinite & other.zero) | (self.zero & other.infinite)
        return RealInterval(self.magnitude * other.magnitude, (self.negative ^ other.negative) & ~nan, nan)

    def __truediv__(self, other: RealInterval) -> RealInterval:
        return self * replace(other, magnitude=other.magnitude.compute_reciprocal())

    def is_less(self, other: RealInterval) -> Interval:
        return self.signed_value.is_less(other.signed_value) & ~(self.nan | other.nan)

    def is_identical(self, other: RealInterval) -> Interval:
        is_equal = self.magnitude.is_equal(other.magnitude) & self.negative.is_equal(other.negative)
        return (is_equal & ~(self.nan | other.nan)) | (self.nan & other.nan)

    def _round_magnitude(self, direction: Direction, round_in_mode: Callable[[Mode], Interval]) -> Interval:
        if_negative, if_positive = get_magnitude_mode(direction, True), get_magnitude_mode(direction, False)
        if if_negative == if_positive:
            return round_in_mode(if_positive)
        return self.negative.select(round_in_mode(if_negative), round_in_mode(if_positive))

    def round_to_float(self, fmt: FloatFormat, direction: Direction) -> tuple[Interval, Interval]:
        """Return the sign bit and the magnitude of the result of `softfloat.round_to_float`."""
        magnitude = self._round_magnitude(direction, lambda mode: encode_magnitude(self.magnitude, fmt, mode))
        return self.negative & ~self.nan, self.nan.select(enclose_number(fmt.max_magnitude + 1), magnitude)

    def round_to_integer(self, width: int, direction: Direction) -> Interval:
        """Return the result of `softfloat.round_to_integer`, which is inexact from `2**width` on."""
        magnitude = self._round_magnitude(
            direction, lambda mode: Quantizer.for_format(None, mode).bound_result(self.magnitude)
        )
        limit = 2.0**width
        magnitude = Interval(
            np.minimum(magnitude.lo, limit), np.where(magnitude.hi < limit, magnitude.hi, np.inf)
        )
        return self.nan.select(FALSE, self.negative.select(-magnitude, magnitude))


ANY_REAL = RealInterval(enclose_range(0, np.inf), UNKNOWN, UNKNOWN)


def select_real(condition: Interval, if_true: RealInterval, if_false: RealInterval) -> RealInterval:
    return RealInterval(
        condition.select(if_true.magnitude, if_false.magnitude),
        condition.select(if_true.negative, if_false.negative),
        condition.select(if_true.nan, if_false.nan),
    )
