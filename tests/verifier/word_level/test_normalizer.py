"""Each rule of the normalizer fires, and preserves the value of the graph for every input."""

import itertools

import pytest
from support.tiny_formats import IEEE, TINY_FORMATS, create_input, encode_value, remove_sign, round_value
from support.word_oracles import TruthTable, assume_numbers, normalize_and_compare, select_float

from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import ZERO, Variable, build_variable, less_than, logical_not, maximum, select
from isa_sim.numbers import decoding, real_to_int, reals
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.rounding import Rounding
from isa_sim.verifier.word_level.normalizer import distribute_rounding

NARROW = FloatFormat("narrow", 3, 2, 3, "ieee")
DOUBLE = FloatFormat("double", 4, 6, 7, "ieee")  # double rounding from it to NARROW is innocuous
DIRECTIONS = ("even", "zero", "down", "up")
OPERATIONS = [reals.add, reals.multiply, reals.divide]
(A, A_VALUE), (B, B_VALUE) = create_input("a", NARROW), create_input("b", NARROW)


def list_rounding_formats(form):
    return {node.data.format for node in sort_topologically([form]) if node.op == "rounded"}


@pytest.mark.parametrize("fmt", TINY_FORMATS.values(), ids=TINY_FORMATS)
def test_rounding_distributes_over_selections_and_signs(fmt):
    flag, random = build_variable(Variable("flag", 1)), build_variable(Variable("random", 1))
    value = create_input("a", FloatFormat("source", 4, 3, 7, "ieee"))[1]
    operands = [
        reals.negate(value),
        reals.replace_sign(value, flag),
        reals.select_real(flag, value, reals.from_number(3)),
    ]
    originals, results = [], []
    for operand, direction in itertools.product(operands, [*DIRECTIONS, "stochastic"]):
        rounding = Rounding(direction, random, 1) if direction == "stochastic" else Rounding(direction)
        node = real_to_int.round_to_float(operand, fmt, rounding)
        if (result := distribute_rounding(node)) is not None:
            originals.append(node)
            results.append(result)
    table = TruthTable(originals)
    assert (table.evaluate_nodes(originals) == table.evaluate_nodes(results)).all()
    assert len(results) == 11  # a directed rounding does not commute with a change of sign


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("direction", DIRECTIONS)
def test_rounded_word_determines_its_queries(operation, direction):
    value = operation(A_VALUE, B_VALUE)
    rounded = real_to_int.round_to_float(value, NARROW, Rounding(direction))
    queries = [rounded, real_to_int.is_nan(value), real_to_int.is_negative(value)]
    _, words = normalize_and_compare([*queries, encode_value(value, NARROW, direction)])
    assert any(origin.rounded is rounded for origin in words.rounded_words.values())


@pytest.mark.parametrize("fmt", TINY_FORMATS.values(), ids=TINY_FORMATS)
def test_only_deterministic_ieee_roundings_become_words(fmt):
    value, random = reals.multiply(A_VALUE, B_VALUE), build_variable(Variable("random", 1))
    roundings = [Rounding(), Rounding("stochastic", random, 1)]
    _, words = normalize_and_compare([real_to_int.round_to_float(value, fmt, item) for item in roundings])
    assert len(words.rounded_words) == (fmt is IEEE)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_innocuous_rounding_is_bypassed(operation):
    value = operation(A_VALUE, B_VALUE)
    roots = [
        real_to_int.round_to_float(item, NARROW, Rounding()) for item in (round_value(value, DOUBLE), value)
    ]
    (twice, once), _ = normalize_and_compare(roots)
    assert twice is once


@pytest.mark.parametrize("operation", OPERATIONS)
def test_other_double_roundings_are_preserved(operation):
    value, short = operation(A_VALUE, B_VALUE), FloatFormat("short", 4, 3, 7, "ieee")
    wide_value = round_value(value, DOUBLE)
    clamped = reals.decode_float(DOUBLE, maximum(encode_value(value, DOUBLE), 300))
    roots = [encode_value(round_value(value, short), NARROW), encode_value(clamped, NARROW)]
    roots += [encode_value(wide_value, NARROW, direction) for direction in DIRECTIONS]
    roots += [encode_value(wide_value, fmt) >> fmt.padding for fmt in TINY_FORMATS.values()]
    roots += [
        real_to_int.round_to_integer(wide_value, 8, Rounding(direction)) & 255 for direction in DIRECTIONS
    ]
    forms, _ = normalize_and_compare(roots)
    assert short in list_rounding_formats(forms[0]) and DOUBLE in list_rounding_formats(forms[1])


@pytest.mark.parametrize("fmt", [DOUBLE, NARROW], ids=["exact", "inexact"])
def test_only_an_exact_word_is_replaced_by_its_value(fmt):
    c_value = create_input("c", TINY_FORMATS["none"])[1]
    value = round_value(reals.multiply(A_VALUE, B_VALUE), fmt)
    (form,), _ = normalize_and_compare([encode_value(reals.add(value, c_value), IEEE)])
    assert list_rounding_formats(form) == ({IEEE} if fmt is DOUBLE else {IEEE, NARROW})


@pytest.mark.parametrize("operation", [reals.add, reals.divide])
def test_rounding_that_supplies_only_sign_and_nan_is_merged(operation):
    value = operation(A_VALUE, B_VALUE)
    wide, narrow = (real_to_int.round_to_float(value, fmt, Rounding()) for fmt in (DOUBLE, NARROW))
    is_negative = wide >> DOUBLE.width - 1
    other_sign = (
        real_to_int.round_to_float(reals.multiply(A_VALUE, A_VALUE), DOUBLE, Rounding()) >> DOUBLE.width - 1
    )
    roots = [select(flag, narrow + 1, narrow) for flag in (is_negative, wide & 1, other_sign)]
    (merged, *others), _ = normalize_and_compare(roots)
    assert len(list_rounding_formats(merged)) == 1
    assert [len(list_rounding_formats(form)) for form in others] == [2, 2]


def test_identical_operands_become_one_node():
    spellings = [A_VALUE, round_value(A_VALUE, DOUBLE), reals.add(A_VALUE, reals.from_number(-0.0))]
    different = [reals.add(A_VALUE, reals.from_number(0)), remove_sign(A_VALUE), reals.negate(A_VALUE)]
    different += [round_value(A_VALUE, IEEE), reals.multiply(A_VALUE, reals.from_number(2))]
    products = [reals.multiply(item, B_VALUE) for item in spellings + different]
    forms, _ = normalize_and_compare(
        [real_to_int.round_to_float(item, NARROW, Rounding()) for item in products]
    )
    assert len(set(forms[:3])) == 1 and len(set(forms)) == 1 + len(different)


def test_regrouped_arithmetic_becomes_one_node():
    a, b, c = (create_input(name, TINY_FORMATS["none"])[1] for name in "abc")
    values = [reals.multiply(reals.divide(a, b), c), reals.divide(reals.multiply(a, c), b)]
    (left, right), _ = normalize_and_compare([encode_value(value, IEEE) for value in values])
    assert left is right


def test_nan_test_folds_only_if_the_assumptions_exclude_nan():
    is_infinite_or_nan = less_than(NARROW.max_magnitude + 1 - 4, decoding.extract_magnitude(NARROW, A))
    roots = [
        select(flag, 5, B)
        for flag in (real_to_int.is_nan(A_VALUE), real_to_int.is_nan(B_VALUE), is_infinite_or_nan)
    ]
    forms, _ = normalize_and_compare(roots, assume_numbers(NARROW, [A]))
    assert forms[0] is B and forms[1] is not B and A in find_variables([forms[2]])


@pytest.mark.parametrize("excludes_nan", [True, False])
def test_related_assumption_refines_a_domain(excludes_nan):
    (a, left), (b, right) = create_input("a", IEEE), create_input("b", IEEE)
    is_less = real_to_int.is_less(left, right)
    root = select_float(IEEE, a, b)
    _, words = normalize_and_compare([root], [is_less if excludes_nan else logical_not(is_less)])
    assert words.can_be_nan(a) != excludes_nan


def test_condition_that_no_word_satisfies_is_false():
    rounded = real_to_int.round_to_float(reals.divide(A_VALUE, B_VALUE), NARROW, Rounding())
    magnitude, infinity = rounded & 31, NARROW.max_magnitude + 1
    forms, _ = normalize_and_compare([less_than(limit, magnitude) for limit in (infinity, infinity - 1)])
    assert forms[0] is ZERO and forms[1] is not ZERO
