"""The cases of a split cover every input, and an abstraction keeps every model."""

import numpy as np
import pytest
from support.word_oracles import TruthTable, create_elements, create_normalizer

from isa_sim.ir.bits import select_by_index
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Variable, build_variable, conjoin, equal, less_than, logical_not, select
from isa_sim.numbers.formats import IntegerFormat
from isa_sim.verifier.case_split import abstract_predicates, find_case_split

X = create_elements(IntegerFormat("u3", 3), 4)


def split_condition(condition, assumption):
    normalizer = create_normalizer([assumption])
    return find_case_split(
        condition, normalizer.words.build_domain_condition, normalizer.prover.proves_implication
    )


@pytest.mark.parametrize("is_negated", [False, True])
def test_cases_are_the_distinct_restrictions_of_the_condition(is_negated):
    index = build_variable(Variable("index", 5, "input"))
    constraint = logical_not(less_than(index, 10)) if is_negated else less_than(index, 10)
    condition = equal(select_by_index(X, index >> 2 & 3, select), 1 + (index >> 4))
    split, table = split_condition(condition, constraint), TruthTable([condition], [constraint])
    expected = table.evaluate_node(condition)
    cases = table.evaluate_nodes([split.build_case(condition, value) for value in split.values])
    restrictions = [expected[table.columns[index] == value] for value in range(32)]
    assert split.variable is index
    for case, value in zip(cases, split.values, strict=True):
        assert (case[table.columns[index] == value] == restrictions[value]).all()
    covered = {restrictions[value].tobytes() for value in split.values}
    assert covered == {row.tobytes() for row in restrictions if row.size}


@pytest.mark.parametrize("limit", [4, 2048, 2049, 65536, 65537])
def test_wide_index_is_enumerated_up_to_its_proved_limit(limit):
    index = build_variable(Variable("index", 32, "input"))
    condition = equal(select(equal(index, limit - 1), X[0], X[1]), 5)
    split = split_condition(condition, less_than(index, limit))
    assert (split and sorted(split.values)) == ([0, limit - 1] if limit <= 65536 else None)


def test_abstraction_of_predicates_keeps_every_model():
    count = build_variable(Variable("count", 3, "input"))
    first, second = (select(less_than(index, count), X[index], 0) for index in (1, 2))
    condition = conjoin([less_than(3, first), less_than(second, 3)])
    abstraction = abstract_predicates(condition)
    assert count not in find_variables([abstraction])
    models = []
    for node in (condition, abstraction):
        table = TruthTable([node], [node])
        models.append(set(map(tuple, np.transpose([table.columns[item] for item in X[1:3]]))))
    assert models[0] and models[0] <= models[1]


def test_variable_that_is_also_data_is_not_abstracted():
    count = build_variable(Variable("count", 3, "input"))
    condition = equal(select(less_than(1, count), X[0], X[1]), count)
    assert abstract_predicates(condition) is condition
