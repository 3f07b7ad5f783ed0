"""A reduced block has a model exactly if the whole block has one, and its models map back."""

import itertools
from functools import reduce

import numpy as np
import pytest
from support.word_oracles import TruthTable, create_elements, create_normalizer

from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import conjoin, equal, less_than, maximum, minimum
from isa_sim.numbers.formats import IntegerFormat
from isa_sim.verifier.word_level.cut_points import ReducedBlocks

X = create_elements(IntegerFormat("u2", 2), 6)
HIGHEST, LOWEST = reduce(maximum, X), reduce(minimum, X)
CASES = {  # two observed values, the assumptions, and the number of elements that remain
    "two orders": (HIGHEST, LOWEST, [], 2),
    "explicit element": (HIGHEST, X[0], [], 2),
    "nested sets": (HIGHEST, reduce(maximum, X[:3]), [], 2),
    "overlapping sets": (reduce(maximum, X[:4]), reduce(maximum, X[2:]), [], 3),
    "nested orders": (minimum(reduce(maximum, X[:3]), reduce(maximum, X[3:])), HIGHEST, [], 2),
    "two domains": (HIGHEST, LOWEST, [less_than(item, 2) for item in X[:3]], 4),
}


@pytest.mark.parametrize(("first", "second", "assumptions", "element_count"), CASES.values(), ids=CASES)
def test_reduced_blocks_are_equisatisfiable(first, second, assumptions, element_count):
    normalizer, table = create_normalizer(assumptions), TruthTable(X, assumptions)
    element_counts = set()
    for values in itertools.product(range(4), repeat=2):
        condition = equal(first, values[0]) & equal(second, values[1])
        blocks = ReducedBlocks(*normalizer.normalize_conditions([condition]), normalizer.words)
        element_counts.add(len(find_variables([blocks.goal])))
        reduced = TruthTable([blocks.goal, X[0]], [blocks.goal])
        assert bool(reduced.row_count) == table.evaluate_node(condition).any(), values
        if reduced.row_count:
            original = TruthTable([X[0]])
            columns = {node: reduced.columns[node] for node in find_variables([blocks.goal])}
            original.columns, original.row_count = blocks.expand_model(columns), reduced.row_count
            assert np.all(original.evaluate_node(conjoin([condition, *assumptions]))), values
    assert max(element_counts) == element_count


def test_candidate_model_attains_the_cut_points():
    normalizer = create_normalizer()
    forms = normalizer.normalize_conditions([HIGHEST, LOWEST, equal(HIGHEST, 2) & equal(LOWEST, 1)])
    blocks = ReducedBlocks(forms[2], normalizer.words)
    model = next(blocks.list_candidate_models({forms[0]: 2, forms[1]: 1}))
    values = blocks.expand_model(model)
    assert set(values) == set(X) and set(values.values()) == {1, 2}
