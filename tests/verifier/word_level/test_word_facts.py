"""The inferred classes and bounds of rounded words hold for every input that satisfies the assumptions."""

import numpy as np
import pytest
from support.tiny_formats import IEEE, create_input, encode_value, round_value
from support.word_oracles import TruthTable, create_normalizer, list_values, normalize_and_compare

from isa_sim.ir.integers import conjoin, less_than
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.rounding import Rounding
from isa_sim.verifier.word_level import product_cuts
from isa_sim.verifier.word_level.cut_points import build_premises
from isa_sim.verifier.word_level.words import apply_domain

(A, A_VALUE), (B, B_VALUE) = create_input("a", IEEE), create_input("b", IEEE)


def assume_magnitudes(low, high):
    return [less_than(low - 1, item & 15) & less_than(item & 15, high + 1) for item in (A, B)]


def list_classes(encodings):
    """Return whether `encodings` contain a NaN, an infinity and a zero."""
    values = np.take(list_values(IEEE), encodings)
    return [np.isnan(values).any(), np.isinf(values).any(), (values == 0).any()]


@pytest.mark.parametrize("magnitudes", [(5, 7), (0, 7), (5, 13), (5, 14), (0, 14)], ids=str)
def test_domain_of_a_rounded_word_has_exactly_its_possible_classes(magnitudes):
    assumptions = assume_magnitudes(*magnitudes)
    root = encode_value(reals.divide(round_value(reals.multiply(A_VALUE, B_VALUE), IEEE), B_VALUE), IEEE)
    _, words = normalize_and_compare([root], assumptions)
    table, encodings = TruthTable([root], assumptions), TruthTable([A])
    assert len(words.rounded_words) == 2
    for word in words.rounded_words:
        is_in_domain = encodings.evaluate_node(apply_domain(words.get_domain(word), IEEE, A))
        assert list_classes(np.flatnonzero(is_in_domain)) == list_classes(table.evaluate_node(word))


def is_proved_by_product_cut(limit):
    """Return whether the magnitude of a product is proved to be at most `limit`. Its maximum is 20."""
    fmt, assumptions = FloatFormat("result", 3, 2, 3, "ieee"), assume_magnitudes(0, 8)  # at most 2.0
    rounded = real_to_int.round_to_float(reals.multiply(A_VALUE, B_VALUE), fmt, Rounding())
    normalizer = create_normalizer(assumptions)
    (form,) = normalizer.normalize_conditions([less_than(limit, rounded & 31)])
    goal = conjoin([form, *build_premises([form], normalizer.words)])
    assert TruthTable([goal]).evaluate_node(goal).any() == (limit < 20)
    parts = product_cuts.split_at_product(goal, normalizer.words, normalizer.facts.relations)
    return bool(parts) and not any(TruthTable([part]).evaluate_node(part).any() for part in parts)


def test_product_cut_proves_only_true_bounds():
    assert not is_proved_by_product_cut(19)
    assert is_proved_by_product_cut(21)


@pytest.mark.parametrize("misses_large_products", [True, False])
def test_product_cut_is_sound_if_sampling_misses_models(misses_large_products, monkeypatch):
    results = [False, True, False]  # with these results of sampling, the goal is split
    monkeypatch.setattr(product_cuts, "has_sampled_model", lambda condition: results.pop())
    if misses_large_products:
        monkeypatch.setattr(product_cuts, "has_block_model", lambda condition: False)
    assert not is_proved_by_product_cut(19)
    assert results == []
