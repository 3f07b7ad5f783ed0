"""Each order and its lemmas agree with the Python values of all encodings."""

import numpy as np
import pytest
from support.tiny_formats import TINY_FORMATS
from support.word_oracles import (
    SIGNED,
    UNSIGNED,
    TruthTable,
    compute_extremum,
    compute_order_tables,
    create_elements,
    list_values,
)

from isa_sim.numbers.formats import IntegerFormat
from isa_sim.verifier.word_level.orders import list_orders

ORDER_COUNTS = {
    "ieee": 8,
    "fn": 8,
    "fnuz": 8,
    "none": 4,
    "unsigned": 4,
    "padded": 0,
    "s4": 4,
    "u4": 2,
    "biased": 2,
}


@pytest.mark.parametrize(
    "fmt",
    [*TINY_FORMATS.values(), SIGNED, UNSIGNED, IntegerFormat("biased", 3, bias=2)],
    ids=lambda fmt: fmt.name,
)
def test_orders_match_python_values(fmt):
    a, b = create_elements(fmt, 2)
    table = TruthTable([a, b])
    left, right = table.columns[a], table.columns[b]
    is_nan = np.isnan(list_values(fmt))
    are_numbers = ~is_nan[left] & ~is_nan[right]
    is_zero = np.equal(list_values(fmt), 0)
    are_zeros = is_zero[left] & is_zero[right]
    assert len(set(list_orders(fmt))) == ORDER_COUNTS[fmt.name]
    for order in list_orders(fmt):
        normalized, ranks = compute_order_tables(order)
        encoding, extremum, lemma, number_lemma, *preimages = table.evaluate_nodes(
            [
                order.normalize_encoding(a),
                order.select_extremum(a, b),
                order.build_bound_lemma(a, b, can_be_nan=True),
                order.build_bound_lemma(a, b, can_be_nan=False),
                *order.list_preimages(a),
            ]
        )
        is_bounded = ranks[left] <= ranks[right]
        assert (encoding == normalized[left]).all(), order
        assert (extremum == compute_extremum(order, [left, right])).all(), order
        assert (lemma == is_bounded).all(), order
        assert (number_lemma == is_bounded)[are_numbers & ~are_zeros].all(), order
        assert number_lemma[are_numbers & is_bounded].all(), order
        assert ((np.array(preimages) == right).any(0) == (ranks[left] == ranks[right])).all(), order
