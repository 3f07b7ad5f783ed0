"""Minima and maxima become cut points whose true values reproduce the graph for every input."""

import itertools
from functools import partial, reduce

import pytest
from support.tiny_formats import IEEE, TINY_FORMATS, encode_value
from support.word_oracles import (
    SIGNED,
    UNSIGNED,
    TruthTable,
    assume_numbers,
    compute_extremum,
    create_elements,
    create_unspecified_nan,
    list_cut_points,
    normalize_and_compare,
    reduce_tree,
    select_float,
)

from isa_sim.ir.bits import absolute_value
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import all_ones, equal, less_than, maximum, minimum, select
from isa_sim.numbers import decoding, real_to_int, reals
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.rounding import Rounding
from isa_sim.verifier.word_level.cut_points import generate_cut_lemmas

SMALL = FloatFormat("small", 2, 1, 1, "ieee")
FINITE = FloatFormat("finite", 2, 1, 1, "fn")
FLAG_PAIRS = list(itertools.product([True, False], repeat=2))


def count_elements(forms):
    return sorted(cut_point.element_mask.bit_count() for cut_point in list_cut_points(forms))


def assert_domains_hold(roots, assumptions, words):
    """Assert that the true value of each cut point of `words` is in its domain."""
    conditions = [words.build_domain_condition(node) for node in words.cut_point_indices]
    assert TruthTable(roots, assumptions, words).evaluate_nodes(conditions).all()


@pytest.mark.parametrize(
    "fmt",
    [SMALL, pytest.param(FINITE, marks=pytest.mark.thorough), TINY_FORMATS["none"]],
    ids=lambda fmt: fmt.name,
)
@pytest.mark.parametrize(("is_maximum", "propagates_nan"), FLAG_PAIRS)
@pytest.mark.parametrize("ignores_sign", [True, False])
def test_order_of_elements_does_not_change_the_cut_point(fmt, is_maximum, propagates_nan, ignores_sign):
    operands = [item & all_ones(fmt.width - ignores_sign) for item in create_elements(fmt, 3)]
    step = partial(select_float, fmt, is_maximum=is_maximum, propagates_nan=propagates_nan)
    forms, _ = normalize_and_compare([reduce(step, operands), reduce_tree(step, operands)])
    (cut_point,) = list_cut_points(forms)
    assert cut_point.element_mask == 0b111
    assert cut_point.order[1:] == (is_maximum, ignores_sign, propagates_nan or fmt.specials == "none")


@pytest.mark.parametrize("fmt", [TINY_FORMATS["fnuz"], TINY_FORMATS["unsigned"]], ids=lambda fmt: fmt.name)
def test_formats_without_negative_zero_are_reduced(fmt):
    forms, _ = normalize_and_compare([reduce(partial(select_float, fmt), create_elements(fmt, 3))])
    assert count_elements(forms) == [3]


@pytest.mark.parametrize("step", [maximum, minimum])
@pytest.mark.parametrize(
    ("fmt", "read_element"),
    [
        (UNSIGNED, lambda item: item),
        (SIGNED, partial(decoding.decode_integer, SIGNED)),
        (SIGNED, lambda item: absolute_value(decoding.decode_integer(SIGNED, item))),
        (SMALL, lambda item: item & 7),
    ],
    ids=["unsigned", "signed", "absolute", "magnitude bits"],
)
def test_integer_chain_and_tree_share_a_cut_point(fmt, read_element, step):
    operands = list(map(read_element, create_elements(fmt, 4)))
    forms, _ = normalize_and_compare([reduce(step, operands) & 15, reduce_tree(step, operands[::-1]) & 15])
    assert count_elements(forms) == [4]


def test_magnitude_bits_and_float_maximum_agree_without_nan():
    elements = create_elements(SMALL, 3)
    operands = [item & 7 for item in elements]
    roots = [reduce(maximum, operands), reduce_tree(partial(select_float, SMALL), operands)]
    (bits, floats), _ = normalize_and_compare(roots, assume_numbers(SMALL, elements))
    assert bits is floats and count_elements([bits]) == [3]
    assert count_elements(normalize_and_compare(roots)[0]) == [3, 3]


@pytest.mark.parametrize("propagates_nan", [True, False])
def test_unspecified_nans_stay_independent(propagates_nan):
    a, b, c = create_elements(SMALL, 3)

    def select_maximum(name, left, right):
        nan = create_unspecified_nan(name, SMALL)
        return select_float(SMALL, left, right, propagates_nan=propagates_nan, nan=nan)

    pairs = [select_maximum("p", a, b), select_maximum("q", a, c), select_maximum("r", a, b)]
    forms, _ = normalize_and_compare([*pairs, select_maximum("s", pairs[0], c)])
    assert count_elements(forms) == [2, 2, 3]


def test_nans_selected_from_different_cut_points_stay_independent():
    a, b, c, d = create_elements(SMALL, 4)
    operands = [(maximum(left & 7, right & 7), d) for left, right in ((a, b), (a, c), (b, c))]

    def select_maximum(left, right):  # a NaN in `right` keeps its sign, unless `left` is NaN too
        nan = select(real_to_int.is_nan(reals.decode_float(SMALL, left)), 7, right)
        return select_float(SMALL, left, right & 7, propagates_nan=True, nan=nan)

    forms, _ = normalize_and_compare(list(itertools.starmap(select_maximum, operands)))
    assert count_elements(forms) == [3, 3, 3]


def test_overlapping_and_nested_sets_are_distinguished():
    a, b, c, d = create_elements(UNSIGNED, 4)
    low, middle, high = maximum(a, b), maximum(b, c), maximum(c, d)
    roots = [maximum(low, middle), maximum(low, high), minimum(low, high), maximum(low, a), minimum(low, a)]
    roots += [select(less_than(a, low), b, a), select(equal(low, a), low, b), select(equal(low, a), b, c)]
    forms, _ = normalize_and_compare(roots)
    assert [count_elements([form]) for form in forms[:2]] == [[3], [4]]


def test_bound_by_a_cut_point_is_known_only_for_its_elements():
    a, b, c = create_elements(UNSIGNED, 3)
    pair, triple = maximum(a, b), maximum(maximum(a, b), c)
    roots = [
        less_than(pair, a),
        less_than(triple, pair),
        less_than(pair, a) | less_than(a, pair) & less_than(b, pair),
    ]
    others = [less_than(pair, c), less_than(pair, triple), less_than(a, triple) & less_than(b, triple)]
    others.append(less_than(maximum(b, c), pair))
    forms, _ = normalize_and_compare(roots + others)
    assert [form.is_const for form in forms] == [True] * len(roots) + [False] * len(others)


@pytest.mark.parametrize("mask", [7, 15])
def test_domain_of_a_cut_point_covers_the_domains_of_all_elements(mask):
    a, b, c = elements = create_elements(SMALL, 3)
    assumptions = [less_than(a, 3), less_than(11, b) & less_than(b, 15), less_than(c, 6)]
    steps = [partial(select_float, SMALL, is_maximum=is_maximum) for is_maximum in (True, False)]
    roots = [reduce(step, [item & mask for item in elements]) for step in steps]
    forms, words = normalize_and_compare(roots, assumptions)
    assert 3 in count_elements(forms)
    assert_domains_hold(roots, assumptions, words)
    assert not any(map(words.can_be_nan, words.cut_point_indices))


def test_step_that_needs_an_assumption_is_not_reused_without_it():
    a, b, c, d = create_elements(SMALL, 4)

    def select_greater(left, right):
        return select(
            real_to_int.is_less(*(reals.decode_float(SMALL, item) for item in (left, right))), right, left
        )

    roots = [select_greater(a & 7, b & 7), select_greater(c & 7, d & 7)]
    forms, _ = normalize_and_compare(roots, assume_numbers(SMALL, [a, b]))
    assert [count_elements([form]) for form in forms] == [[2], []]


@pytest.mark.parametrize(
    "step",
    [
        lambda a, b: select(less_than(a >> 1, b >> 1), b, a),
        lambda a, b: select(less_than(a, b), b - a, a - b),
        lambda a, b: select(less_than(a, b) ^ equal(a + b, 29), b, a),
        lambda a, b: maximum(a ^ 5, b ^ 5),
        lambda a, b: maximum(a, b >> 1),
    ],
    ids=["ties", "distance", "one exception", "permuted order", "asymmetric"],
)
def test_other_selections_are_not_reductions(step):
    root = step(*create_elements(UNSIGNED, 2))
    assert list_cut_points(normalize_and_compare([root])[0]) == []


@pytest.mark.parametrize(
    "round_product", [encode_value, partial(real_to_int.round_to_float, rounding=Rounding())]
)
def test_rounded_words_are_reduced(round_product):
    a, b, scale = (reals.decode_float(IEEE, item) for item in create_elements(IEEE, 3))
    products = [round_product(reals.multiply(item, scale), IEEE) & 15 for item in (a, b)]
    forms, words = normalize_and_compare([maximum(*products)])
    assert count_elements(forms) == [2] and set(words.elements) <= set(words.rounded_words)


@pytest.mark.parametrize("has_nan", [True, False])
@pytest.mark.parametrize(("is_maximum", "propagates_nan"), FLAG_PAIRS)
@pytest.mark.parametrize("mask", [7, 15])
def test_cut_lemmas_hold_for_the_true_extrema(mask, is_maximum, propagates_nan, has_nan):
    a, b, c = elements = create_elements(SMALL, 3)
    step = partial(select_float, SMALL, is_maximum=is_maximum, propagates_nan=propagates_nan)
    assumptions = [] if has_nan else assume_numbers(SMALL, elements)
    pairs = [step(a & mask, b & mask), step(b & mask, c & mask)]
    roots = [*pairs, step(pairs[0], c & mask)]
    forms, words = normalize_and_compare(roots, assumptions)
    low, high, triple = find_variables(forms[:1]) + find_variables(forms[1:2]) + find_variables(forms[2:])
    table = TruthTable(roots, assumptions, words)
    for nodes, lemma_count in [
        ([triple, a], 1),
        ([triple, a, b, c], 4),
        ([low, high, c], 1),
        ([low, triple, c], 3),
    ]:
        lemmas = list(generate_cut_lemmas(nodes, words))
        assert table.evaluate_nodes(lemmas).all()
        assert len(lemmas) == lemma_count

    # With all elements present, the lemmas admit no other value of the cut point, except the other zero.
    lemmas = list(generate_cut_lemmas([triple, a, b, c], words))
    columns = TruthTable([triple], [*assumptions, *lemmas, words.build_domain_condition(triple)]).columns
    order = triple.data.order
    expected = compute_extremum(order, [columns[item] for item in elements])
    assert ((columns[triple] & mask == expected) | ((columns[triple] | expected) & 7 == 0)).all()
