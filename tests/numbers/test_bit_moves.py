"""The shortcuts of the IR's constructors agree with Python's integers on every input."""

import itertools
import operator

import pytest

from isa_sim.ir import graph
from isa_sim.ir.integers import Variable, build_constant, build_variable, less_than, move_bits, sign_extend
from isa_sim.numbers.operations import substitute_nodes

A, B = (build_variable(Variable(name, 3)) for name in "ab")
# Each kind of node that `move_bits` distinguishes, with its meaning.
SOURCES = [
    (A, lambda a, b: a),
    (build_constant(5), lambda a, b: 5),
    (A + 2, lambda a, b: a + 2),
    (A << 1 ^ 3, lambda a, b: a << 1 ^ 3),
    (A >> 1 | B << 2, lambda a, b: a >> 1 | b << 2),
    (sign_extend(A, 3), lambda a, b: a - 2 * (a & 4)),
    (A - B, lambda a, b: a - b),
]


def evaluate_constructor(node, values):
    """Evaluate a `fields` node from its layout, since rebuilding it would call the code under test."""
    if node.op != "fields":
        return substitute_nodes([node], values)[0].lo
    result = node.field_layout.xor_mask
    for source, (distance, mask) in zip(node.args, node.field_layout.fields, strict=True):
        result ^= evaluate_constructor(source, values) << 8 >> 8 - distance & mask
    return result


def check_node(node, compute_expected):
    for a, b in itertools.product(range(8), (0, 3, 6)):
        expected = compute_expected(a, b)
        assert evaluate_constructor(node, {A: build_constant(a), B: build_constant(b)}) == expected
        assert node.lo <= expected <= node.hi and not expected & ~node.possible_bits


@pytest.mark.parametrize(("source", "compute_source"), SOURCES)
def test_move_bits_matches_python(source, compute_source):
    for and_mask, distance, xor_mask in itertools.product(range(16), (-1, 0, 2), (0, 1, 6)):
        check_node(
            move_bits(source, and_mask, distance, xor_mask),
            lambda a, b, mask=and_mask, shift=distance, flip=xor_mask: (
                (compute_source(a, b) & mask) << 8 >> 8 - shift ^ flip
            ),
        )


@pytest.mark.parametrize("apply", [operator.and_, operator.or_, operator.xor])
def test_bitwise_operations_match_python(apply):
    bits = [(A & 1, lambda a, b: a & 1), (A >> 2 ^ 1, lambda a, b: a < 4), (less_than(A, B), operator.lt)]
    constants = [(build_constant(value), lambda a, b, value=value: value) for value in (-3, 0, 1, 6)]
    for (left, compute_left), (right, compute_right) in itertools.product(SOURCES + bits, bits + constants):
        check_node(apply(left, right), lambda a, b, f=compute_left, g=compute_right: apply(f(a, b), g(a, b)))


def test_purge_frees_a_dead_chain_and_keeps_live_nodes():
    live = dead = A * B
    for _ in range(100):
        dead *= B
    del dead
    graph._purge_dead_nodes()
    assert A * B is live
    assert ("mul", graph.order_operands(live, B), None) not in graph._interned_nodes
