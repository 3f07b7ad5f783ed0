"""Vectorized interval arithmetic in f64. An endpoint is rounded outward only if it may be inexact.

The thread must be in the default float mode, and the caller must suppress NumPy's float warnings.
"""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np
import numpy.typing as npt

type FloatArray = npt.NDArray[np.float64]
type Mask = npt.NDArray[np.bool]

_MANTISSA_MASK = (1 << 52) - 1
_LOW_HALF_MASK = (1 << 27) - 1  # a float without these mantissa bits has at most 26 significant bits


def _step_up(values: FloatArray, is_inexact: Mask) -> FloatArray:
    """Return `values` with the next larger float wherever `is_inexact`."""
    return np.where(is_inexact, np.nextafter(values, np.inf), values) if is_inexact.any() else values


def _add_up(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return an upper bound of `a + b`. The bound of `inf - inf` is `inf`."""
    total = a + b
    # If the sum is inexact, subtracting the larger operand is exact and differs from the smaller operand.
    return _step_up(np.fmin(total, np.inf), (total - a < b) | (total - b < a))


def _multiply_up(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return an upper bound of `a * b`. The bound of `0 * inf` is 0."""
    product = a * b
    left, right = a.view(np.int64) & _MANTISSA_MASK, b.view(np.int64) & _MANTISSA_MASK
    is_inexact = (left != 0) & (right != 0) & ((left | right) & _LOW_HALF_MASK != 0)
    magnitude = np.abs(product)
    is_normal = (magnitude > sys.float_info.min) & (magnitude < np.inf)
    if not is_normal.all():
        has_zero = (a == 0) | (b == 0)
        product[has_zero] = 0
        is_inexact |= ~is_normal & ~has_zero & np.isfinite(a) & np.isfinite(b)
    return _step_up(product, is_inexact)


def is_power_of_two(values: FloatArray) -> Mask:
    """Return whether each of `values` is a normal power of two, zero or infinite, with either sign."""
    return np.logical_not(values.view(np.int64) & _MANTISSA_MASK)


@dataclass(frozen=True, slots=True)
class Interval:
    """Inclusive bounds on a value, with one array element for each box, or one element for all boxes.

    The operators `&`, `|`, `^` and `~` are for truth values, whose endpoints are 0 or 1.
    """

    lo: FloatArray
    hi: FloatArray

    @staticmethod
    def from_masks(is_certain: Mask, is_possible: Mask) -> Interval:
        """Return the truth value that is 1 wherever `is_certain`, and 0 unless `is_possible`."""
        return Interval(is_certain.astype(np.float64), is_possible.astype(np.float64))

    @property
    def is_point(self) -> Mask:
        return np.equal(self.lo, self.hi)

    def __neg__(self) -> Interval:
        return Interval(-self.hi, -self.lo)

    def __add__(self, other: Interval) -> Interval:
        return Interval(-_add_up(-self.lo, -other.lo), _add_up(self.hi, other.hi))

    def __sub__(self, other: Interval) -> Interval:
        return self + -other

    def __mul__(self, other: Interval) -> Interval:
        if other.lo.min() >= 0:
            return self._multiply_by_nonnegative(other)
        if self.lo.min() >= 0:
            return other._multiply_by_nonnegative(self)
        positive_part = self._multiply_by_nonnegative(other.maximum(FALSE))
        negative_part = -self._multiply_by_nonnegative((-other).maximum(FALSE))
        return other.is_less(FALSE).select(negative_part, positive_part)

    def _multiply_by_nonnegative(self, factor: Interval) -> Interval:
        return Interval(
            -_multiply_up(-self.lo, np.where(self.lo < 0, factor.hi, factor.lo)),
            _multiply_up(self.hi, np.where(self.hi < 0, factor.lo, factor.hi)),
        )

    def __abs__(self) -> Interval:
        return Interval(np.maximum(np.maximum(self.lo, -self.hi), 0), np.maximum(-self.lo, self.hi))

    def compute_reciprocal(self) -> Interval:
        """Return the reciprocal of this non-negative interval. The reciprocal of 0 is `inf`."""
        lo, hi = np.abs(self.lo), np.abs(self.hi)  # removes the sign of -0
        return Interval(-_step_up(-1 / hi, ~is_power_of_two(hi)), _step_up(1 / lo, ~is_power_of_two(lo)))

    def floor(self) -> Interval:
        return Interval(np.floor(self.lo), np.floor(self.hi))

    def minimum(self, other: Interval) -> Interval:
        return Interval(np.minimum(self.lo, other.lo), np.minimum(self.hi, other.hi))

    def maximum(self, other: Interval) -> Interval:
        return Interval(np.maximum(self.lo, other.lo), np.maximum(self.hi, other.hi))

    __and__, __or__ = minimum, maximum

    def __invert__(self) -> Interval:
        return Interval(1 - self.hi, 1 - self.lo)

    def __xor__(self, other: Interval) -> Interval:
        return ~self.is_equal(other)

    def intersect(self, other: Interval) -> Interval:
        return Interval(np.maximum(self.lo, other.lo), np.minimum(self.hi, other.hi))

    def is_less(self, other: Interval) -> Interval:
        return Interval.from_masks(self.hi < other.lo, self.lo < other.hi)

    def is_equal(self, other: Interval) -> Interval:
        return Interval.from_masks(
            (self.hi <= other.lo) & (other.hi <= self.lo), (self.lo <= other.hi) & (other.lo <= self.hi)
        )

    def select(self, if_true: Interval, if_false: Interval) -> Interval:
        """Return `if_true if self else if_false`, which is their hull wherever `self` is undecided."""
        can_be_true, can_be_false = self.hi > 0, self.lo == 0
        if not (can_be_true.any() and can_be_false.any()):
            return if_true if can_be_true.any() else if_false
        return Interval(
            np.minimum(
                np.where(can_be_true, if_true.lo, np.inf), np.where(can_be_false, if_false.lo, np.inf)
            ),
            np.maximum(
                np.where(can_be_true, if_true.hi, -np.inf), np.where(can_be_false, if_false.hi, -np.inf)
            ),
        )


def _convert_up(value: Fraction | float) -> float:
    """Return the least float that is at least `value`."""
    if value == -math.inf:
        return -math.inf
    nearest = float(min(max(value, -sys.float_info.max), sys.float_info.max))
    return nearest if nearest >= value else math.nextafter(nearest, math.inf)


@lru_cache(4096)
def enclose_range(lo: Fraction | float, hi: Fraction | float) -> Interval:
    """Return the narrowest interval that contains `lo` and `hi`."""
    return Interval(np.array([-_convert_up(-lo)]), np.array([_convert_up(hi)]))


def enclose_number(value: Fraction | float) -> Interval:
    return enclose_range(value, value)


def compute_power_of_two(exponent: Interval) -> Interval:
    """Return `2 ** exponent` for the integer `exponent`, which may be outside the range of f64."""
    lo = np.ldexp(1.0, np.clip(exponent.lo, -1075, 1023).astype(np.int32))
    return Interval(lo, np.ldexp(1.0, np.clip(exponent.hi, -1074, 1024).astype(np.int32)))


FALSE, TRUE, UNKNOWN = enclose_number(0), enclose_number(1), enclose_range(0, 1)
INFINITY = enclose_number(math.inf)
