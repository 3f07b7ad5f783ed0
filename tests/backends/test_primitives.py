"""Compares the simplifier and every back end with Python's integers, on random expressions."""

import operator
import random
from itertools import starmap

import numpy as np
import pytest
from support.markers import mark_thorough_after

from isa_sim.backends.interpreter.evaluation import pack_integers
from isa_sim.backends.kernel_runner import KernelRunner
from isa_sim.backends.row_function import RowFunction, RowLayout
from isa_sim.backends.smt import solver
from isa_sim.ir import bits, integers
from isa_sim.ir.demanded_bits import compute_support
from isa_sim.ir.integers import Variable, build_constant, build_variable
from isa_sim.numbers.operations import substitute_nodes

WIDTHS = [1, 3, 8, 16, 31, 32, 33, 64, 70]
ELEMENT_BYTES = 32  # large enough for every generated value


def sign_extend(value, width):
    return (value + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)


# Each operation in the IR and in plain Python.
BINARY_OPERATIONS = [
    *(
        (op, op)
        for op in (operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor)
    ),
    *((op, op) for op in (operator.and_, operator.or_, operator.xor)),
    (integers.minimum, min),
    (integers.maximum, max),
    (integers.less_than, lambda a, b: int(a < b)),
    (integers.equal, lambda a, b: int(a == b)),
    (integers.divide_unsigned, lambda a, b: max(a, 0) // max(b, 1)),
    (bits.floor_divide, lambda a, b: a // (b or 1)),
    (lambda a, b: a << (b & 63), lambda a, b: a << (b & 63)),
    (lambda a, b: a << (b & 7), lambda a, b: a << (b & 7)),
    (lambda a, b: a >> (b & 127), lambda a, b: a >> (b & 127)),
    (operator.rshift, lambda a, b: a >> min(max(b, 0), 999)),
    (lambda a, b: integers.bit_length(a), lambda a, b: max(a, 0).bit_length()),
    (lambda a, b: bits.absolute_value(a), lambda a, b: abs(a)),
]


def draw_edge_value(rng, width):
    max_value = 2**width - 1
    return rng.choice(
        [
            0,
            1,
            max_value,
            max_value >> 1,
            (max_value >> 1) + 1,
            rng.getrandbits(width),
            rng.getrandbits(width),
            32 & max_value,
        ]
    )


def generate_expressions(rng, row_count):
    """Return random nodes, each with its values in `row_count` rows. The first four are variables."""
    pool = []
    for index in range(4):
        width = rng.choice(WIDTHS)
        pool.append(
            (
                build_variable(Variable(f"v{index}", width)),
                [draw_edge_value(rng, width) for _ in range(row_count)],
            )
        )
    while len(pool) < 40:
        (a, xs), (b, ys), (c, zs) = (rng.choice(pool) for _ in range(3))
        width, kind = rng.choice(WIDTHS), rng.random()
        if rng.random() < 0.35:
            value = draw_edge_value(rng, width) * rng.choice([1, 1, 1, -1]) << rng.choice([0, 0, 4])
            b, ys = build_constant(value), [value] * row_count
        if kind < 0.1:
            expression = integers.select(c, a, b), [x if z else y for x, y, z in zip(xs, ys, zs, strict=True)]
        elif kind < 0.2:
            expression = integers.sign_extend(a, width), [sign_extend(x, width) for x in xs]
        elif kind < 0.3:
            low_bit = rng.randrange(40)
            expression = bits.extract_bits(a, low_bit, width), [x >> low_bit & 2**width - 1 for x in xs]
        elif kind < 0.36:
            expression = (
                bits.concatenate_bits([(a, width), (b, 9)]),
                [x % 2**width | y % 512 << width for x, y in zip(xs, ys, strict=True)],
            )
        elif kind < 0.42 and min(a.lo, b.lo, c.lo) >= 0:
            expression = (
                bits.blend_bits(c, a, b),
                [x & z | y & ~z for x, y, z in zip(xs, ys, zs, strict=True)],
            )
        else:
            build, compute = rng.choice(BINARY_OPERATIONS)
            expression = build(a, b), list(starmap(compute, zip(xs, ys, strict=True)))
        if expression[0].width < 140:
            pool.append(expression)
    return pool


def evaluate_pool(pool, row_count, engine):
    input_row, output_row = RowLayout(4, ELEMENT_BYTES), RowLayout(len(pool), ELEMENT_BYTES)
    reads = {
        node: input_row.read_element(1, index) & node.possible_bits
        for index, (node, _) in enumerate(pool[:4])
    }
    row_function = RowFunction(
        [input_row], [(output_row, substitute_nodes([node for node, _ in pool], reads))]
    )
    inputs = pack_integers([values[row] for row in range(row_count) for _, values in pool[:4]], ELEMENT_BYTES)
    outputs = np.empty((row_count, len(pool), ELEMENT_BYTES), np.uint8)
    KernelRunner(row_function).run_rows(row_count, [inputs, outputs], engine)
    return [
        [int.from_bytes(element, "little", signed=True) for element in column]
        for column in outputs.swapaxes(0, 1).copy()
    ]


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
def test_folding_ranges_and_interpreter_match_python(first_seed):
    for seed in range(first_seed, first_seed + 100):
        pool = generate_expressions(random.Random(seed), 21)
        for node, values in pool:
            assert all(
                node.lo <= value <= node.hi and value & ~node.possible_bits == 0 for value in values
            ), seed
        for row in range(3):
            folded = substitute_nodes(
                [node for node, _ in pool], {node: build_constant(values[row]) for node, values in pool[:4]}
            )
            assert [(node.lo, node.hi) for node in folded] == [(values[row],) * 2 for _, values in pool], seed
        assert evaluate_pool(pool, 21, "interpreter") == [values for _, values in pool], seed


@pytest.mark.parametrize("seed", mark_thorough_after(1, range(3)))
@pytest.mark.thorough
def test_fused_kernel_matches_python(seed):
    pool = generate_expressions(random.Random(seed), 21)[:20]
    assert evaluate_pool(pool, 21, "fused") == [values for _, values in pool]


@pytest.mark.thorough
def test_solver_matches_python():
    for seed in range(150):
        pool = generate_expressions(random.Random(seed), 1)
        input_constraint = integers.conjoin(integers.equal(node, values[0]) for node, values in pool[:4])
        outputs_match = integers.conjoin(integers.equal(node, values[0]) for node, values in pool)
        assert solver.find_model(input_constraint & (outputs_match ^ 1), 60) is None, seed
        assert solver.find_model(input_constraint & outputs_match, 60) is not None, seed


def test_bits_outside_support_do_not_affect_demanded_bits():
    for seed in range(150):
        rng = random.Random(seed)
        pool = generate_expressions(rng, 1)
        for node, (value,) in pool[4:]:
            demanded_mask = rng.choice([-1, 1, 0xF0, 1 << 33])
            masks = compute_support([node], demanded_mask)
            flipped = {
                leaf: build_constant(leaf_value ^ leaf.possible_bits & ~masks.get(leaf, 0))
                for leaf, (leaf_value,) in pool[:4]
            }
            assert substitute_nodes([node], flipped)[0].lo & demanded_mask == value & demanded_mask, seed
