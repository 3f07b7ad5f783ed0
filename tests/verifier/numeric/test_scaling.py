"""Each offset that the scaling analysis derives holds at every input of its box, in small formats."""

from fractions import Fraction

import numpy as np
import pytest
from support.tiny_formats import (
    DIRECTION_CASES,
    IEEE,
    TINY_FORMATS,
    WIDE,
    BoxOracle,
    create_input,
    encode_value,
    remove_sign,
    round_value,
    subtract,
)

from isa_sim.ir.integers import ZERO, equal, less_than, maximum, minimum, select
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.rounding import Rounding
from isa_sim.verifier.numeric.interval_evaluator import IntervalEvaluator
from isa_sim.verifier.numeric.intervals import enclose_number
from isa_sim.verifier.numeric.scaling import ScalingAnalysis

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # overflow and division by zero


def check_offsets(oracle, steps, integers=(), real_nodes=()):
    """Check the offsets if the variables are lowered by `steps`, and return how many are known."""
    pairs = list(zip(oracle.intervals.items(), steps, strict=True))
    is_valid = np.all([interval.lo >= step for (_, interval), step in pairs], axis=0)
    offsets = {node: -1.0 * step * is_valid for (node, _), step in pairs}
    analysis = ScalingAnalysis(IntervalEvaluator(oracle.intervals), oracle.intervals, offsets)

    def translate_table(table):
        return np.roll(table, steps, range(len(steps)))

    differences = (
        [translate_table(table) - table for table in oracle.evaluate_integers(integers)] if integers else []
    )
    for negative, magnitude in oracle.evaluate_reals(real_nodes) if real_nodes else ():
        new_magnitude = translate_table(magnitude)
        # A zero, infinity or NaN that stays the same has every offset, which is marked with NaN.
        exponent = np.where(
            np.isnan(new_magnitude) == np.isnan(magnitude), np.log2(new_magnitude / magnitude), np.inf
        )
        differences.append(np.where(translate_table(negative) == negative, exponent, np.inf))
    known_count = 0
    for index, (node, difference) in enumerate(zip([*integers, *real_nodes], differences, strict=True)):
        offset, (lo, hi) = analysis.get_offset(node), oracle.compute_range(difference)
        is_known = is_valid & ~np.isnan(offset)
        assert not (is_known & ((lo < offset) | (hi > offset))).any(), (steps, index)
        known_count += (is_known & ~oracle.is_point).sum()
    return known_count


@pytest.mark.parametrize("steps", [(2, 2), (4, 2), (8, 0), (3, 3)])
def test_integer_offsets(steps):
    (a, _), (b, _) = create_input("a", IEEE), create_input("b", IEEE)
    nodes = [
        a + b,
        a - b,
        a * b,
        less_than(a, b),
        equal(a, b),
        minimum(a, b),
        maximum(a, b + 5),
        select(a & 4, a, b),
    ]
    nodes += [
        select(a & 1, a, b),
        a >> 1,
        a & 7,
        a >> 1 & 3 ^ 3,
        (a & 6) << 4 | b >> 1,
        (a - b) & 7,
        (a - b) >> 1,
    ]
    nodes += [
        select(a & 1, a, b + 3) >> 1,
        (a << 60) + b & 7,
        ((a << 60) + b) - (a << 60),
        (a << 60) >> (b & 3) + 58,
    ]
    assert check_offsets(BoxOracle(a, b), steps, nodes) > 1000


@pytest.mark.parametrize("name", TINY_FORMATS)
def test_real_offsets(name):
    fmt = TINY_FORMATS[name]
    (a, x), (b, y) = create_input("a", fmt), create_input("b", IEEE)
    product, total = reals.multiply(x, y), subtract(x, y)
    values = [x, product, total, reals.divide(x, y), reals.replace_sign(x, b >> 1 & 1), reals.exp2(a - b - b)]
    values += [
        reals.select_real(b >> 1 & 1, x, y),
        reals.select_real(b & 1, x, product),
        reals.from_integer(a),
    ]
    queries = [
        compare(value, y)
        for compare in (real_to_int.is_less, real_to_int.is_identical)
        for value in values[:3]
    ]
    queries += [
        classify(value)
        for classify in (
            real_to_int.is_nan,
            real_to_int.is_infinite,
            real_to_int.is_zero,
            real_to_int.is_negative,
        )
        for value in (product, total)
    ]
    oracle, binade_size = BoxOracle(a, b), 1 << fmt.mantissa_bits + fmt.padding
    for steps in ((binade_size, 2), (binade_size, 0), (1, 1), (1 << fmt.width - 1, 2)):
        assert check_offsets(oracle, steps, queries, values) > 0


@pytest.mark.parametrize("direction", DIRECTION_CASES)
def test_rounding_offsets(direction):
    (a, x), (b, y) = create_input("a", WIDE), create_input("b", TINY_FORMATS["none"])
    random = b >> 1 & 3 if direction == "stochastic" else ZERO
    rounding = Rounding(direction, random, 2 * (direction == "stochastic"))
    value = reals.multiply(remove_sign(x), reals.from_number(Fraction(2, 3)))
    nodes = [real_to_int.round_to_float(value, fmt, rounding) for fmt in TINY_FORMATS.values()]
    nodes += [
        encode_value(reals.divide(x, y), IEEE, direction, random),
        real_to_int.round_to_integer(value, 5, rounding),
    ]
    oracle = BoxOracle(a, b)
    for steps in ((16, 2), (16, 0)):
        assert check_offsets(oracle, steps, nodes, [round_value(value, IEEE, direction, random)]) > 100


def test_rounded_nan_is_not_scaled():
    (a, x), (b, y) = create_input("a", TINY_FORMATS["fn"]), create_input("b", IEEE)
    rounded = real_to_int.round_to_float(reals.multiply(x, y), WIDE, Rounding())
    assert check_offsets(BoxOracle(a, b), (0, 2), [rounded]) > 0


def test_offset_that_f64_cannot_represent_is_unknown():
    variable, _ = create_input("a", IEEE)
    intervals = {variable: enclose_number(2)}
    analysis = ScalingAnalysis(IntervalEvaluator(intervals), intervals, {variable: np.array([-2.0])})
    assert np.isnan(analysis.get_offset(select(variable & 2, 2**52 + 1, 2**62))).all()
