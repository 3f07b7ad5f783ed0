"""The polynomial forms enclose the interpreter's results in every box of a small format."""

from dataclasses import replace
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

from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import ZERO, maximum, minimum, sign_extend
from isa_sim.numbers import real_to_int
from isa_sim.numbers.formats import FloatFormat, IntegerFormat
from isa_sim.numbers.reals import (
    add,
    decode_float,
    divide,
    from_integer,
    from_number,
    multiply,
    negate,
    replace_sign,
    select_real,
)
from isa_sim.numbers.rounding import Rounding
from isa_sim.verifier.numeric import forms
from isa_sim.verifier.numeric.condition_bounds import ConditionEvaluator, plan_error_model
from isa_sim.verifier.numeric.error_model import ErrorModel
from isa_sim.verifier.numeric.interval_evaluator import IntervalEvaluator
from isa_sim.verifier.numeric.polynomials import PolynomialEvaluator

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # overflow and division by zero
(X_BITS, X), (M_BITS, M) = create_input("x", IEEE), create_input("m", IEEE)
OUTPUT_FORMATS = [*TINY_FORMATS.values(), IntegerFormat("s3", 3, True), IntegerFormat("u3b4", 3, bias=4)]
THIRD = from_number(Fraction(1, 3))


@pytest.fixture(scope="module")
def oracle():
    return BoxOracle(X_BITS, M_BITS)


def check_forms(oracle, nodes):
    """Check the forms of `nodes` at their finite values, with each rounding in each of its three roles."""
    all_nodes, evaluator = set(sort_topologically(nodes)), IntervalEvaluator(oracle.intervals)
    tables = [
        np.where(np.isinf(magnitude), np.nan, magnitude * (1 - 2 * negative))
        for negative, magnitude in oracle.evaluate_reals(nodes)
    ]
    polynomials = PolynomialEvaluator()
    for additive_roundings, scale_roundings in (((), ()), (all_nodes, ()), ((), all_nodes)):
        model = ErrorModel(evaluator, polynomials, additive_roundings, scale_roundings)
        for index, (node, table) in enumerate(zip(nodes, tables, strict=True)):
            interval = forms.bound_forms(
                model.get_forms(node), lambda item, _: polynomials.bound_with_sums(item)
            )
            oracle.assert_encloses(interval, table, (index, bool(additive_roundings), bool(scale_roundings)))


def test_exact_operations(oracle):
    total, is_less = add(X, M), real_to_int.is_less(X, M)
    nodes = [subtract(total, M), subtract(remove_sign(total), X), add(replace_sign(X, M_BITS >> 1 & 1), X)]
    nodes += [
        subtract(select_real(is_less, X, negate(M)), X),
        multiply(total, total),
        multiply(X, from_number(-3)),
    ]
    nodes += [subtract(divide(X, M), X), multiply(divide(X, multiply(M, THIRD)), M), divide(M, total)]
    nodes += [divide(X, multiply(M, M)), divide(X, select_real(is_less, M, from_number(0)))]
    check_forms(oracle, nodes)


def test_integer_operations(oracle):
    a, b = X_BITS - 9, M_BITS - 20
    values = [
        a * b - a,
        minimum(a, b) - a,
        maximum(a, b) - a,
        sign_extend(a, 4) - a,
        (a & 7) - a,
        (a & 13) - a,
    ]
    values += [sign_extend(a & 13, 4) - a, (minimum(a, b) & 7) - b, (a >> 1) + (a ^ b)]
    values += [real_to_int.round_to_integer(value, 1, Rounding()) for value in (X, multiply(X, M))]
    check_forms(oracle, [from_integer(value) for value in values])


@pytest.mark.parametrize("direction", DIRECTION_CASES)
def test_quantization_errors(oracle, direction):
    random, scale = M_BITS & 3 if direction == "stochastic" else ZERO, round_value(multiply(M, THIRD), WIDE)
    quotient = round_value(divide(X, scale), WIDE, direction, random)
    outputs = [round_value(quotient, fmt, direction, random, saturate=True) for fmt in OUTPUT_FORMATS]
    check_forms(oracle, [subtract(multiply(output, scale), X) for output in outputs])


@pytest.mark.parametrize("name", TINY_FORMATS)
def test_roundings_that_overflow_or_are_exact(oracle, name):
    fmt = TINY_FORMATS[name]
    values = [X, multiply(X, M), divide(X, M), add(X, M), multiply(multiply(X, M), THIRD)]
    nodes = [subtract(round_value(value, fmt), value) for value in values]
    nodes += [decode_float(fmt, real_to_int.round_to_float(values[1], fmt, Rounding()) << fmt.padding)]
    check_forms(oracle, nodes)


def test_only_equal_roundings_cancel(oracle):
    value = multiply(multiply(X, M), THIRD)
    modes = [("even", ZERO), ("up", ZERO), ("stochastic", M_BITS & 1), ("stochastic", X_BITS & 1)]
    results = [round_value(value, IEEE, *mode) for mode in modes]
    results += [
        round_value(value, WIDE),
        round_value(multiply(X, M), IEEE),
        round_value(negate(value), IEEE, "up"),
    ]
    results += [
        decode_float(
            IEEE, real_to_int.round_to_float(remove_sign(value), IEEE, Rounding("stochastic", X_BITS & 1, 3))
        )
    ]
    pairs = [(0, 1), (2, 3), (0, 4), (0, 5), (3, 7)]
    check_forms(oracle, [add(results[1], results[6]), *(subtract(results[a], results[b]) for a, b in pairs)])


def test_divisors_that_are_sums_or_errors(oracle):
    scale = round_value(add(M, THIRD), WIDE)
    error = subtract(round_value(M, TINY_FORMATS["none"], saturate=True), M)
    check_forms(oracle, [subtract(multiply(scale, scale), M), divide(X, scale), divide(X, error)])


def test_reinterpreted_encodings(oracle):
    value = multiply(multiply(X, M), THIRD)
    encoding, wide_encoding = encode_value(value, IEEE), encode_value(value, WIDE)
    unsigned, finite = TINY_FORMATS["unsigned"], replace(IEEE, specials="none")
    nodes = [subtract(decode_float(WIDE, X_BITS << shift), X) for shift in (2, 3)]
    nodes += [
        decode_float(WIDE, encoding << 3),
        decode_float(IEEE, wide_encoding >> 3),
        decode_float(WIDE, wide_encoding & ~2),
    ]
    nodes += [decode_float(IEEE, X_BITS & 0b11100), decode_float(WIDE, encoding << 5)]
    for fmt in (replace(IEEE, bias=4), finite, unsigned, FloatFormat("other", 2, 2, 3, "ieee")):
        nodes += [decode_float(fmt, encoding), subtract(decode_float(fmt, X_BITS), X)]
    nodes += [decode_float(IEEE, encode_value(remove_sign(value), unsigned, saturate=True))]
    nodes += [subtract(decode_float(finite, X_BITS), select_real(real_to_int.is_less(M, X), M, X))]
    nodes += [add(select_real(M_BITS & 1, X, M), decode_float(finite, X_BITS))]
    check_forms(oracle, nodes)


def test_magnitude_of_a_rounding_without_its_sign(oracle):
    magnitude = real_to_int.round_to_float(add(X, M), IEEE, Rounding()) & 15
    check_forms(oracle, [decode_float(fmt, magnitude) for fmt in (IEEE, replace(IEEE, subnormals=False))])


def test_comparison_with_a_possible_nan_is_not_refined(oracle):
    value = decode_float(replace(IEEE, specials="fn"), X_BITS)
    condition = real_to_int.is_less(subtract(add(value, round_value(M, WIDE)), value), from_number(4))
    truth = ConditionEvaluator(oracle.intervals, plan_error_model(condition)).bound_integer(condition)
    oracle.assert_encloses(truth, oracle.evaluate_integers([condition])[0], "comparison")


@pytest.mark.parametrize("limit", ["_MAX_FORMS_PER_BOX", "_MAX_FORM_COUNT", "_MAX_TERM_COUNT"])
def test_boxes_beyond_a_size_limit_keep_an_opaque_form(oracle, monkeypatch, limit):
    monkeypatch.setattr(forms, limit, 1)
    check_forms(oracle, [subtract(multiply(round_value(divide(X, M), IEEE), M), X)])


@pytest.mark.parametrize("fmt", [IEEE, TINY_FORMATS["none"], OUTPUT_FORMATS[-1]], ids=lambda fmt: fmt.name)
def test_refined_comparisons_enclose_the_truth_and_decide_more_boxes(oracle, fmt):
    error = subtract(multiply(round_value(divide(X, M), fmt, saturate=fmt is not IEEE), M), X)
    relative, absolute = multiply(remove_sign(X), from_number(Fraction(1, 5))), multiply(M, from_number(0.5))
    limits = [relative, absolute, select_real(real_to_int.is_less(relative, absolute), absolute, relative)]
    conditions = [
        real_to_int.is_less(limit, value) for limit in limits for value in (error, remove_sign(error))
    ]
    conditions += [real_to_int.is_less(error, limit) for limit in limits]
    plain_evaluator, gained_count = IntervalEvaluator(oracle.intervals), 0
    for index, (condition, table) in enumerate(
        zip(conditions, oracle.evaluate_integers(conditions), strict=True)
    ):
        truth = ConditionEvaluator(oracle.intervals, plan_error_model(condition)).bound_integer(condition)
        oracle.assert_encloses(truth, table, index)
        gained_count += (truth.is_point & ~plain_evaluator.bound_integer(condition).is_point).sum()
    assert gained_count > 100
