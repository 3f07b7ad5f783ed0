"""The rounding lemmas and arithmetic keys hold for all operands of tiny formats."""

import itertools
import math
import operator
from collections import defaultdict
from fractions import Fraction

import pytest
from support.tiny_formats import create_input
from support.word_oracles import TruthTable, list_values

from isa_sim.ir.integers import ZERO
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.real_to_int import FloatRounding
from isa_sim.verifier.word_level.rounding_lemmas import (
    compute_arithmetic_key,
    is_double_rounding_innocuous,
    is_representable,
)

NARROW = FloatFormat("narrow", 3, 2, 3, "ieee")
OPERATIONS = {
    "add": (reals.add, operator.add),
    "multiply": (reals.multiply, operator.mul),
    "divide": (reals.divide, operator.truediv),
}


def create_format(exponent_bits, precision, bias):
    return FloatFormat("wide", exponent_bits, precision - 1, bias, "ieee")


def round_fraction(value, fmt, direction="even"):
    """Round the nonnegative `value` to `fmt`. Overflow produces infinity."""
    if value in (0, math.inf):
        return value
    ulp = Fraction(2) ** (max(math.frexp(value)[1] - 1, 1 - fmt.bias) - fmt.mantissa_bits)
    result = {"even": round, "zero": math.floor, "up": math.ceil}[direction](value / ulp) * ulp
    return result if result < Fraction(2) ** (2**fmt.exponent_bits - 1 - fmt.bias) else math.inf


def build_results(name, fmt=NARROW):
    """Return the operation `name` on two inputs of `fmt`, and the absolute values of its finite results."""
    build_node, compute_result = OPERATIONS[name]
    values = {Fraction(value) for value in list_values(fmt) if math.isfinite(value)}
    results = {abs(compute_result(a, b)) for a in values for b in values if b > 0}
    return build_node(create_input("a", fmt)[1], create_input("b", fmt)[1]), results


def decide_double_rounding(value, wide, directions=("even", "even")):
    first, second = FloatRounding(wide, directions[0], 0), FloatRounding(NARROW, directions[1], 0)
    return is_double_rounding_innocuous(value, first, second)


def has_double_rounding_error(results, wide, directions=("even", "even")):
    first, second = directions
    return any(
        round_fraction(round_fraction(result, wide, first), NARROW, second)
        != round_fraction(result, NARROW, second)
        for result in results
    )


def test_representable_products_are_exactly_those_that_no_rounding_changes():
    value, results = build_results("multiply")
    outcomes = set()
    for fmt in itertools.starmap(create_format, itertools.product([4], range(5, 8), range(1, 10))):
        is_exact = all(round_fraction(result, fmt) == result for result in results)
        assert is_representable(value, fmt) == is_exact, fmt
        outcomes.add(is_exact)
    assert outcomes == {False, True}


def test_quotient_is_not_representable():
    assert not is_representable(build_results("divide")[0], create_format(8, 24, 127))


@pytest.mark.parametrize("name", OPERATIONS)
def test_accepted_double_roundings_are_innocuous(name):
    value, results = build_results(name)
    formats = itertools.starmap(create_format, itertools.product([2, 3, 4], range(4, 9), range(-3, 13)))
    accepted = [wide for wide in formats if decide_double_rounding(value, wide)]
    assert accepted
    assert [wide for wide in accepted if has_double_rounding_error(results, wide)] == []


@pytest.mark.parametrize(
    ("name", "at_threshold", "beyond_threshold"),
    [
        ("add", (3, 7, 3), (3, 6, 3)),  # precision
        ("add", (3, 7, 3), (3, 7, 4)),  # maximum exponent
        ("add", (3, 7, -1), (3, 7, -2)),  # subnormals
        ("divide", (4, 6, 8), (4, 5, 8)),
        ("divide", (4, 6, 11), (4, 6, 12)),
        ("divide", (4, 6, 5), (4, 6, 4)),
        ("multiply", (4, 6, 7), (4, 6, 8)),
    ],
)
def test_double_rounding_thresholds_are_those_of_the_theorem(name, at_threshold, beyond_threshold):
    value, _ = build_results(name)
    assert decide_double_rounding(value, create_format(*at_threshold))
    assert not decide_double_rounding(value, create_format(*beyond_threshold))


@pytest.mark.parametrize("directions", [("even", "zero"), ("up", "zero")])
def test_directed_double_rounding_is_rejected(directions):
    (value, results), wide = (
        build_results("add", FloatFormat("narrow", 4, 2, 7, "ieee")),
        create_format(5, 7, 15),
    )
    first, second = (
        FloatRounding(wide, directions[0], 0),
        FloatRounding(value.args[0].format, directions[1], 0),
    )
    assert has_double_rounding_error(results, wide, directions)
    assert not is_double_rounding_innocuous(value, first, second)
    assert not is_double_rounding_innocuous(
        value, first._replace(direction="up"), second._replace(direction="even")
    )


def test_double_rounding_of_wider_operands_is_rejected():
    (value, results), wide = build_results("add", create_format(3, 5, 3)), create_format(4, 7, 7)
    assert has_double_rounding_error(results, wide)
    assert not decide_double_rounding(value, wide)


def test_values_with_equal_arithmetic_keys_are_identical():
    fmt = FloatFormat("tiny", 2, 1, 1, "ieee")
    a, b, c = (create_input(name, fmt)[1] for name in "abc")
    literals = [reals.from_number(value) for value in (3, -3, Fraction(1, 3), 0.0, -0.0, math.inf)]
    triples = [(a, b, c), (a, a, b), (a, b, b), (a, reals.negate(b), c), *((a, b, item) for item in literals)]
    functions = [function for function, _ in OPERATIONS.values()]
    values = [function(x, y) for function in functions for x, y in ((a, b), (b, a))]
    values += [reals.multiply(a, reals.from_number(1)), reals.divide(reals.multiply(a, a), a)]
    for triple, outer, inner in itertools.product(triples, functions, functions):
        for x, y, z in itertools.permutations(triple):
            values += [outer(inner(x, y), z), outer(x, inner(y, z))]
    groups = defaultdict(dict)
    for value in values:
        groups[compute_arithmetic_key(value)][value] = None
    comparisons = [
        real_to_int.is_identical(first, other) for first, *others in groups.values() for other in others
    ]
    assert len(comparisons) > 100 and ZERO not in comparisons
    assert TruthTable(comparisons).evaluate_nodes(comparisons).all()
    for left, right in [
        (reals.add(reals.add(a, b), c), reals.add(a, reals.add(b, c))),
        (reals.divide(a, reals.divide(b, c)), reals.divide(reals.multiply(a, c), b)),
        (reals.multiply(reals.negate(a), literals[0]), reals.multiply(a, literals[1])),
    ]:
        assert compute_arithmetic_key(left) == compute_arithmetic_key(right)
