"""Interval arithmetic and the rounding lemmas, against fractions."""

import itertools
import math
import operator
import sys
from fractions import Fraction

import numpy as np
import pytest

from isa_sim.verifier.numeric.intervals import Interval, compute_power_of_two, enclose_number
from isa_sim.verifier.numeric.rounding_bounds import Quantizer

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # overflow and division by zero

MAGNITUDES = [
    5e-324,
    2.0**-1022,
    2.0**-600,
    0.1,
    1 - 2.0**-27,
    1 - 2.0**-53,
    1,
    3,
    2.0**600,
    sys.float_info.max,
]
ENDPOINTS = sorted([0.0, *MAGNITUDES, *(-value for value in MAGNITUDES)])


def build_all_intervals(values):
    """Return the index pairs of all intervals with endpoints in the sorted `values`, and those intervals."""
    pairs = np.array(list(itertools.combinations_with_replacement(range(len(values)), 2)))
    return pairs, Interval(*np.array(values, float)[pairs.T])


def assert_encloses(interval, index, lo, hi):
    assert float(interval.lo[index]) <= lo <= hi <= float(interval.hi[index]), (index, lo, hi)


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul])
def test_arithmetic_encloses_the_exact_result_beyond_the_range_of_f64(operation):
    pairs, left = build_all_intervals(ENDPOINTS)
    exact = [[operation(Fraction(a), Fraction(b)) for b in ENDPOINTS] for a in ENDPOINTS]
    right_pairs = [
        *((index, index) for index in range(len(ENDPOINTS))),
        (3, 6),
        (4, 17),
        (7, 16),
        (10, 14),
        (14, 17),
    ]
    for right_pair in right_pairs:
        result = operation(left, Interval(*(np.array([ENDPOINTS[index]], float) for index in right_pair)))
        for index, pair in enumerate(pairs):
            corners = [exact[a][b] for a in pair for b in right_pair]
            assert_encloses(result, index, min(corners), max(corners))


def test_exact_operations_are_not_widened():
    three, third = enclose_number(3), enclose_number(1 / 3)
    results = [
        three * three,
        third * enclose_number(4),
        third - third,
        enclose_number(8).compute_reciprocal(),
    ]
    assert [(item.lo[0], item.hi[0]) for item in results] == [(9, 9), (4 / 3, 4 / 3), (0, 0), (0.125, 0.125)]


def test_undefined_endpoints_are_not_nan():
    infinity, zero = enclose_number(math.inf), enclose_number(0)
    results = [infinity - infinity, zero * infinity, (-zero).compute_reciprocal()]
    assert [(item.lo[0], item.hi[0]) for item in results] == [
        (-math.inf, math.inf),
        (0, 0),
        (math.inf, math.inf),
    ]


def test_reciprocal_encloses_the_exact_result():
    pairs, intervals = build_all_intervals(MAGNITUDES)
    result = intervals.compute_reciprocal()
    for index, (lo, hi) in enumerate(pairs):
        assert_encloses(result, index, 1 / Fraction(MAGNITUDES[hi]), 1 / Fraction(MAGNITUDES[lo]))


def test_constants_and_powers_are_enclosed_beyond_the_range_of_f64():
    for exponent in (-3000, -1075, -1074, 0, 1023, 1024, 3000):
        power = Fraction(2) ** exponent
        assert_encloses(compute_power_of_two(enclose_number(exponent)), 0, power, power)
        for value in (power / 3, -power / 3, power / 10):
            assert_encloses(enclose_number(value), 0, value, value)


def list_rounded_values(value, representable, mode):
    """Return the possible results of rounding `value` to the sorted list `representable`."""
    index = max(index for index, item in enumerate(representable) if item <= value)
    below, above = representable[index], representable[index + (representable[index] < value)]
    if mode in ("even", "away"):
        is_tie_up = mode == "away" or index % 2
        return [above if (value - below, is_tie_up) > (above - value, False) else below]
    return {"floor": [below], "ceiling": [above], "stochastic": [below, above]}[mode]


@pytest.mark.parametrize("mode", ["even", "away", "floor", "ceiling", "stochastic"])
@pytest.mark.parametrize("is_integer", [False, True])
def test_rounding_lemmas_hold_on_every_interval(mode, is_integer):
    quantizer = Quantizer.for_format(None, mode) if is_integer else Quantizer(2, -1, mode)
    representable = (
        range(8) if is_integer else [Fraction(halves, 2) for halves in (0, 1, 2, 3, 4, 6, 8, 12, 16)]
    )
    values = [Fraction(eighths, 8) for eighths in range(45)]
    results = [list_rounded_values(value, representable, mode) for value in values]
    pairs, intervals = build_all_intervals(values)
    for bounds, compute_exact in (
        (quantizer.bound_result(intervals), lambda result, value: result),
        (quantizer.bound_absolute_error(intervals), operator.sub),
        (quantizer.bound_ratio(intervals), lambda result, value: result / value if value else math.nan),
    ):
        exact = np.array(
            [
                [compute_exact(items[end], value) for end in (0, -1)]
                for value, items in zip(values, results, strict=True)
            ],
            float,
        )
        assert (bounds.lo <= bounds.hi).all()
        for index, (first, last) in enumerate(pairs):
            inside = exact[first : last + 1]
            assert not ((inside < bounds.lo[index]) | (inside > bounds.hi[index])).any(), (first, last)


def test_rounding_lemmas_hold_for_values_that_overflow_f64():
    quantizer, value = Quantizer(2, -1, "ceiling"), enclose_number(Fraction(9 * 2**2000))
    assert_encloses(quantizer.bound_result(value), 0, 12 * 2**2000, 12 * 2**2000)
    assert_encloses(quantizer.bound_absolute_error(value), 0, 3 * 2**2000, 3 * 2**2000)
    assert_encloses(quantizer.bound_ratio(value), 0, Fraction(4, 3), Fraction(4, 3))
