"""Tests that a sweep of some conjuncts of a condition proves only what holds for the whole condition."""

import numpy as np
import pytest

from isa_sim.backends.interpreter.table_evaluation import TableEvaluator
from isa_sim.ir.integers import Variable, build_variable, equal, less_than, select
from isa_sim.verifier.case_split import count_support_bits
from isa_sim.verifier.options import Options, SearchContext
from isa_sim.verifier.relaxation import iter_relaxations
from isa_sim.verifier.strategy import SatQuery


@pytest.mark.parametrize(("square", "method"), [(3, "sweep"), (0x9AB3**2, "sweep+solver")])
def test_only_an_unsatisfiable_relaxation_is_conclusive(square, method):
    wide = build_variable(Variable("wide", 64))
    low_bits = wide & 0xFFFF
    context = SearchContext(Options())
    model = SatQuery(
        equal(low_bits * low_bits, square) & less_than(1 << 40, wide), context
    ).check_satisfiability()
    assert context.statistics.method == method
    assert model is None if square == 3 else model[wide] & 0xFFFF == 0x9AB3 and model[wide] > 1 << 40


@pytest.mark.parametrize("target", [0, 7, 40, 41, 200, 202])
def test_relaxations_keep_a_model_if_there_is_one(target):
    wide, narrow = build_variable(Variable("wide", 12)), build_variable(Variable("narrow", 3))
    rounded_up = wide + 0xFF >> 8
    condition = equal(rounded_up * 13 + narrow, target) & less_than(wide, 0xF00) & less_than(narrow, wide)
    (relaxed,) = iter_relaxations(condition)
    expected = any(scale * 13 + offset == target for scale in range(16) for offset in range(8))
    assert count_support_bits(relaxed) == 7
    assert (SatQuery(relaxed, SearchContext(Options())).check_satisfiability() is not None) == expected


@pytest.mark.parametrize("is_inverted", [False, True])
def test_a_relaxation_without_the_unspecified_value_keeps_every_model(is_inverted):
    value, payload = build_variable(Variable("value", 5)), build_variable(Variable("payload", 5, "open"))
    arms = (value - 9, payload) if is_inverted else (payload, value - 9)
    inner = select(less_than(value, 7), *arms)
    condition = equal(select(equal(inner, 3), payload + 1, inner), 4)
    (relaxed,) = iter_relaxations(condition)
    table = TableEvaluator([condition, relaxed])(np.indices((32, 32), np.uint64).reshape(2, -1).T.copy())
    assert count_support_bits(relaxed) == 5 and table[:, 0].any() and not table[:, 1].all()
    assert (table[:, 0] <= table[:, 1]).all()
