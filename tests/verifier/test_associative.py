"""Nodes that `AssociativeTable` identifies must be equal for every input, in Python's integers."""

import itertools
import random

import pytest

from isa_sim.ir import integers
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import Variable, build_variable
from isa_sim.verifier.word_level.associative import AssociativeTable

WIDTH = 2
VARIABLES = [build_variable(Variable(name, WIDTH)) for name in "abc"]
ASSIGNMENTS = list(itertools.product(range(1 << WIDTH), repeat=len(VARIABLES)))


def wrap_signed(value, width):
    return (value + (1 << width - 1)) % (1 << width) - (1 << width - 1)


def build_expression(generator, operation, depth):
    """Return a random node, and its value for each of `ASSIGNMENTS`."""
    if not depth or generator.random() < 0.15:
        index = generator.randrange(len(VARIABLES))
        node, values = VARIABLES[index], [assignment[index] for assignment in ASSIGNMENTS]
    else:
        build_node, compute = operation
        (left, left_values), (right, right_values) = (
            build_expression(generator, operation, depth - 1) for _ in "lr"
        )
        node, values = build_node(left, right), list(map(compute, left_values, right_values))
    width, constant = generator.choice([2, 3, 4, 32]), generator.choice([-4, -1, 4, 8, 2**32 - 1])
    match generator.randrange(10):
        case 0:
            return node & (1 << width) - 1, [value % (1 << width) for value in values]
        case 1:
            return integers.sign_extend(node, width), [wrap_signed(value, width) for value in values]
        case 2:
            return node + constant, [value + constant for value in values]
    return node, values


def find_first_nodes(roots):
    table = AssociativeTable(lambda node: node)
    return {node: table.find_equal_node(node) for node in sort_topologically(roots)}


@pytest.mark.parametrize(
    "operation",
    [
        (integers.add, int.__add__),
        (integers.maximum, max),
        (integers.minimum, min),
        (integers.Int.__or__, int.__or__),
    ],
    ids=["add", "max", "min", "or"],
)
def test_identified_nodes_have_equal_values(operation):
    generator = random.Random(0)
    expected = dict(build_expression(generator, operation, 2) for _ in range(1500))
    first_nodes, values_by_first = find_first_nodes(expected), {}
    for node, values in expected.items():
        assert values_by_first.setdefault(first_nodes[node], values) == values
    assert len(values_by_first) < len(expected)


@pytest.mark.parametrize(("width", "is_equal"), [(32, True), (4, True), (3, False)])
def test_a_wrapping_sum_is_the_exact_sum_only_if_that_fits(width, is_equal):
    a, b, c = (integers.sign_extend(node, WIDTH) for node in VARIABLES)
    mask = (1 << width) - 1
    wrapping, exact = integers.sign_extend(((a & mask) + (b & mask) & mask) + (c & mask), width), a + (b + c)
    first_nodes = find_first_nodes([wrapping, exact])
    assert (first_nodes[wrapping] is first_nodes[exact]) == is_equal
