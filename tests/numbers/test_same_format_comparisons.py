"""Comparisons of two values of one format, which read only their magnitude fields, match Python floats."""

import itertools

import numpy as np
import pytest
from support.tiny_formats import IEEE, TINY_FORMATS, create_input
from support.word_oracles import TruthTable, list_values

from isa_sim.ir.integers import ONE, ZERO
from isa_sim.numbers import reals, softfloat

SIGN_OPERATIONS = [
    (lambda value: value, np.positive),
    (reals.negate, np.negative),
    (lambda value: reals.replace_sign(value, ZERO), np.abs),
    (lambda value: reals.negate(reals.replace_sign(value, ONE)), np.abs),
]
FORMAT_PAIRS = [*((fmt, fmt) for fmt in TINY_FORMATS.values()), (IEEE, TINY_FORMATS["fn"])]


@pytest.mark.parametrize("formats", FORMAT_PAIRS, ids=lambda formats: "-".join(fmt.name for fmt in formats))
def test_comparisons_match_python_floats(formats):
    (a, a_value), (b, b_value) = map(create_input, "ab", formats)
    table = TruthTable([a, b])
    for (build_left, compute_left), (build_right, compute_right) in itertools.product(
        SIGN_OPERATIONS, repeat=2
    ):
        operands = build_left(a_value), build_right(b_value)
        left = compute_left(np.take(list_values(formats[0]), table.columns[a]))
        right = compute_right(np.take(list_values(formats[1]), table.columns[b]))
        is_less, is_identical = table.evaluate_nodes(
            [softfloat.is_less(*operands), softfloat.is_identical(*operands)]
        )
        are_equal = (left == right) & (np.signbit(left) == np.signbit(right))
        assert (is_less == (left < right)).all()
        assert (is_identical == (are_equal | np.isnan(left) & np.isnan(right))).all()
        assert (softfloat._find_magnitudes(*operands) is not None) == (formats[0] is formats[1])
