"""Each transfer function encloses the interpreter's results in every box of a small format."""

from fractions import Fraction

import numpy as np
import pytest
from support.tiny_formats import (
    IEEE,
    TINY_FORMATS,
    WIDE,
    BoxOracle,
    create_input,
    encode_value,
    remove_sign,
    round_value,
)

from isa_sim.ir import integers
from isa_sim.ir.integers import (
    ZERO,
    Variable,
    build_constant,
    build_variable,
    equal,
    less_than,
    select,
    sign_extend,
)
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.formats import F64, FloatFormat, IntegerFormat
from isa_sim.numbers.rounding import DIRECTIONS, Rounding
from isa_sim.verifier.numeric.dependencies import DependencyAnalysis
from isa_sim.verifier.numeric.field_rewriting import clear_unused_signs
from isa_sim.verifier.numeric.interval_evaluator import IntervalEvaluator

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # overflow and division by zero
CLASSIFIERS = (real_to_int.is_nan, real_to_int.is_infinite, real_to_int.is_zero, real_to_int.is_negative)


def check_integers(oracle, nodes, is_exact=True):
    """Check the intervals and dependencies of `nodes`. If `is_exact`, a point must have a point interval."""
    evaluator = IntervalEvaluator(oracle.intervals)
    analysis = DependencyAnalysis(evaluator, list(oracle.variables))
    for index, (node, table) in enumerate(zip(nodes, oracle.evaluate_integers(nodes), strict=True)):
        interval = evaluator.bound_integer(node)
        oracle.assert_encloses(interval, table, index)
        assert not is_exact or (interval.is_point | ~oracle.is_point).all(), index
        for axis, is_relevant in enumerate(analysis.classify_variables(node)[0]):
            assert not (find_varying_boxes(oracle, table, axis) & ~is_relevant).any(), (index, axis)


def find_varying_boxes(oracle, table, axis):
    """Return the boxes in which the variable of `axis` alone can change `table`."""
    # A change from the index `i - 1` to `i` is inside a box unless `i` is the first index of that box.
    indices = np.indices(table.shape)[axis]
    last_change = oracle.reduce_boxes(np.where(table != np.roll(table, 1, axis), indices, 0), np.maximum)
    return last_change > oracle.intervals[oracle.variables[axis]].lo


def check_reals(oracle, nodes):
    evaluator = IntervalEvaluator(oracle.intervals)
    for index, (node, (negative, magnitude)) in enumerate(
        zip(nodes, oracle.evaluate_reals(nodes), strict=True)
    ):
        value = evaluator.bound_real(node)
        oracle.assert_encloses(value.magnitude, magnitude, index)
        oracle.assert_encloses(value.negative, negative, index)
        oracle.assert_encloses(value.nan, np.isnan(magnitude) * 1.0, index)


def create_integer_operands():
    return build_variable(Variable("a", 4)), build_variable(Variable("b", 4))


def test_integer_operations():
    a, b = create_integer_operands()
    nodes = []
    for left, right in ((a, b), (a - 7, b - 9), (sign_extend(a, 4), b)):
        nodes += [left + right, left - right, left * right, left << right, left >> right, left & right]
        nodes += [left | right, left ^ right, integers.minimum(left, right), integers.maximum(left, right)]
        nodes += [less_than(left, right), equal(left, right), select(a & 2, left, right * 3)]
        nodes += [integers.bit_length(left * right), sign_extend(left + right, 3), (left * right) >> 2 & 7]
    flags = less_than(a, 6), less_than(b, a)
    nodes += [flags[0] & flags[1], flags[0] | flags[1], flags[0] ^ flags[1]]
    nodes += [sign_extend((a + b) & 0b1101, 4), sign_extend((a + b) >> 1, 3)]
    check_integers(BoxOracle(a, b), nodes)


def test_bit_fields_and_their_rewrites():
    a, b = create_integer_operands()
    word, condition = ((a & 0b1011) << 5 | b >> 1 | 0x210) ^ 0x43, less_than(a, b)
    choice = select(condition, word, select(equal(b, 3), 0x253, a * b))
    nodes = [word, choice >> 3 & 0x1D ^ 5, sign_extend(choice, 4), choice & 0xF0 | b]
    constants = [0x253, 0x213, 0x254, 0x257, 0x372, 0x53, 0x243, 0x2D3, 6]
    nodes += [equal(value, constant) for value in (word, choice) for constant in constants]
    nodes += [equal(select(condition, arm + a, arm * 2 + b), 5) for arm in (condition, condition ^ 1)]
    check_integers(BoxOracle(a, b), nodes)


def test_equality_of_a_selection_and_its_arm():
    a, b = create_integer_operands()
    larger = select(less_than(a, b), b, a)
    nodes = [
        equal(larger * 3 + b, other) for other in (a * 3 + b, b * 3 + b, a * 3 - b, a * 5 + b, a * 3 + a)
    ]
    nodes += [equal(larger >> 1, a >> 1), equal(larger >> 1, a & 7), equal(a, b), equal(larger - b, b - a)]
    oracle = BoxOracle(a, b)
    check_integers(oracle, nodes)
    is_a_larger = oracle.intervals[a].lo >= oracle.intervals[b].hi
    assert IntervalEvaluator(oracle.intervals).bound_integer(nodes[0]).lo[is_a_larger].all()


def test_integers_that_f64_cannot_represent():
    a, b = create_integer_operands()
    nodes = [integers.divide_unsigned(a * 3, b)]
    for shift in (51, 53, 60, 1100):
        wide = (a << shift) + b * 3
        nodes += [
            wide & 7,
            (wide - (a << shift)),
            (wide ^ (b + 1)) & 15,
            less_than(a << shift, a << shift | b),
        ]
        nodes += [
            sign_extend(wide, 3),
            (a - 8 - (b << shift)) >> shift,
            less_than((a - 8) & (1 << shift + 2) - 1, (1 << shift + 2) - 1),
        ]
    check_integers(BoxOracle(a, b), nodes, is_exact=False)


@pytest.mark.parametrize("name", TINY_FORMATS)
def test_real_operations_and_queries(name):
    (a, x), (b, y) = create_input("a", TINY_FORMATS[name]), create_input("b", IEEE)
    oracle = BoxOracle(a, b)
    exact = [
        reals.add(x, y),
        reals.multiply(x, y),
        reals.negate(reals.multiply(x, y)),
        reals.replace_sign(x, b & 1),
    ]
    exact += [reals.select_real(b >> 2 & 1, x, y), reals.from_integer(a - b), reals.exp2(a - b)]
    literals = map(reals.from_number, (-0.0, -np.inf, np.nan, Fraction(-1, 3)))
    quotients = [reals.divide(x, y), reals.divide(y, x)]
    check_reals(oracle, [x, *exact, *quotients, *(reals.add(x, literal) for literal in literals)])
    queries = [classify(value) for classify in CLASSIFIERS for value in (x, *exact[:2], *quotients)]
    for compare in (real_to_int.is_less, real_to_int.is_identical):
        queries += [compare(value, y) for value in (reals.negate(x), *exact)]
    check_integers(oracle, queries)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_roundings(direction):
    (a, x), (b, y) = create_input("a", IEEE), create_input("b", TINY_FORMATS["fn"])
    random = b & 3 if direction == "stochastic" else ZERO
    value, rounding = reals.multiply(x, y), Rounding(direction, random, 2 * (direction == "stochastic"))
    nodes = [real_to_int.round_to_float(value, fmt, rounding) for fmt in TINY_FORMATS.values()]
    nodes += [nodes[0] >> 3, nodes[0] >> 1 & 3, real_to_int.round_to_integer(value, 9, rounding) & 0xFF]
    nodes += [
        encode_value(value, fmt, direction, random, saturate=True)
        for fmt in (*TINY_FORMATS.values(), IntegerFormat("s3", 3, True))
    ]
    oracle = BoxOracle(a, b)
    overflowing = [real_to_int.round_to_integer(item, 1, rounding) for item in (value, x)]
    check_integers(oracle, nodes[:-8] + nodes[-7:], is_exact=direction != "stochastic")
    check_integers(oracle, [nodes[-8], *overflowing], is_exact=False)


def test_operations_without_a_rule_are_over_approximated():
    (a, x), (b, y) = create_input("a", IEEE), create_input("b", IEEE)
    product, third = reals.multiply(x, y), reals.multiply(x, reals.from_number(Fraction(1, 3)))
    nodes = [
        integers.annotate_value(a + b, x),
        real_to_int.round_to_float(product, WIDE, Rounding("stochastic", b, 1)),
    ]
    formats = [FloatFormat("coarse", 3, 1, -1100, "ieee"), FloatFormat("fine", 3, 1, 1100, "ieee")]
    formats += [
        FloatFormat("long", 2, 60, 1, "ieee"),
        FloatFormat("large", 12, 1, 3, "ieee"),
        FloatFormat("dense", 10, 50, 3, "fn"),
        F64,
    ]
    for fmt in formats:
        scale = reals.from_number(Fraction(2) ** (fmt.min_ulp_exponent + fmt.mantissa_bits))
        nodes += [encode_value(reals.multiply(third, scale), fmt, "up") & 7]
        values = [reals.decode_float(fmt, item << fmt.width - 5) for item in (a, b)]
        nodes += [real_to_int.is_less(*values), real_to_int.is_nan(reals.multiply(*values))]
    nodes += [real_to_int.is_less(round_value(third, F64), third)]
    check_integers(BoxOracle(a, b), nodes, is_exact=False)


def test_formats_at_the_limits_of_f64_are_over_approximated():
    a, b = create_integer_operands()
    oracle = BoxOracle(a, b)
    long = FloatFormat("long", 2, 60, 1, "ieee", subnormals=False)
    coarse = FloatFormat("coarse", 3, 1, -900, "ieee")
    tiny = reals.multiply(reals.from_integer(a), reals.from_number(2.0**-300))
    nodes = [real_to_int.is_less(reals.decode_float(long, a), reals.decode_float(long, b))]
    check_integers(oracle, [*nodes, real_to_int.round_to_float(tiny, coarse, Rounding("up"))], is_exact=False)
    check_reals(oracle, [reals.decode_float(long, a << 59)])


def test_signs_that_do_not_follow_from_the_magnitude():
    (a, x), (b, y) = create_input("a", IEEE), create_input("b", IEEE)
    nodes = [real_to_int.round_to_float(reals.negate(reals.multiply(x, y)), WIDE, Rounding())]
    nodes += [real_to_int.is_less(reals.decode_float(IEEE, a & 15 | b & 16), reals.from_number(1))]
    nodes += [equal(*(real_to_int.round_to_float(value, WIDE, Rounding()) for value in (x, y)))]
    check_integers(BoxOracle(a, b), nodes)


def test_fnuz_encoding_of_a_number_is_known_not_to_be_nan():
    variable, value = create_input("a", IEEE)
    oracle = BoxOracle(variable)
    is_nan = real_to_int.is_nan(round_value(value, TINY_FORMATS["fnuz"], saturate=True))
    can_be_nan = IntervalEvaluator(oracle.intervals).bound_integer(is_nan).hi
    assert can_be_nan.tolist() == oracle.compute_range(oracle.evaluate_integers([is_nan])[0])[1].tolist()


@pytest.mark.parametrize("name", TINY_FORMATS)
def test_clearing_unused_signs_preserves_the_condition(name):
    (a, x), (b, y) = create_input("a", TINY_FORMATS[name]), create_input("b", IEEE)
    values = [remove_sign(x), reals.replace_sign(x, build_constant(1)), reals.replace_sign(x, b & 1)]
    conditions = [real_to_int.is_identical(value, y) for value in values]
    tables = BoxOracle(a, b).evaluate_integers([*conditions, *map(clear_unused_signs, conditions)])
    assert np.array_equal(tables[:3], tables[3:])
