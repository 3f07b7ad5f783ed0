"""Compares simplified conditions and merged values with the originals, for every assignment of the atoms."""

import itertools
import random

from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import (
    ZERO,
    Variable,
    build_constant,
    build_variable,
    logical_not,
    read_from_lane,
    select,
)
from isa_sim.ir.wave_conditions import PathSelector, simplify_condition
from isa_sim.numbers.operations import substitute_nodes

BITS = [build_variable(Variable(name, 1)) for name in "abc"]
FLAGS = [read_from_lane(build_variable(Variable(name, 1)), ZERO, 32) for name in "fg"]


def build_random_condition(generator, depth):
    if not depth:
        return generator.choice(BITS + FLAGS)
    a, b, c = (build_random_condition(generator, generator.randrange(depth)) for _ in range(3))
    return generator.choice([a & b, a | b, a ^ b, logical_not(a), select(a, b, c)])


def tabulate_node(node):
    assignments = itertools.product(map(build_constant, (0, 1)), repeat=len(BITS + FLAGS))
    return [
        substitute_nodes([node], dict(zip(BITS + FLAGS, values, strict=True)))[0] for values in assignments
    ]


def test_simplified_condition_has_the_same_truth_table():
    generator = random.Random(1)
    for _ in range(100):
        condition = build_random_condition(generator, 5)
        assert tabulate_node(simplify_condition(condition)) == tabulate_node(condition)


def test_merged_value_equals_the_selection():
    generator, omitted_count = random.Random(2), 0
    for _ in range(100):
        mask, path, other = (build_random_condition(generator, 2) for _ in range(3))
        values = generator.sample([select(mask, 2, 5), build_constant(5)], 2)
        merged = PathSelector(path, other)(*values)
        assert tabulate_node(select(path | other, merged ^ select(path, *values), 0)) == tabulate_node(ZERO)
        omitted_count += merged in values
    assert omitted_count > 3


def test_skip_branch_leaves_no_wave_flag():
    own, other, third = BITS
    is_entered, value = own | FLAGS[0], select(own & other, 2, 5)
    assert PathSelector(is_entered, logical_not(is_entered))(value, build_constant(5)) is value
    assert FLAGS[0] not in sort_topologically([simplify_condition(own & third & is_entered)])


def test_constant_added_below_an_undefined_word_is_folded():
    high = build_variable(Variable("high", 32))
    total = (high << 32 | 0xFFFF_FFF0) + 0x15
    assert (total & 0xFFFF_FFFF) is build_constant(5)
    assert substitute_nodes([total], {high: build_constant(0xFFFF_FFFF)}) == [build_constant((1 << 64) + 5)]
