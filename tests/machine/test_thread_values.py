"""Tests the simplifications that are applied while the generic thread is instantiated."""

import itertools
import random

import numpy as np
import pytest

import isa_sim
from isa_sim.backends.interpreter.table_evaluation import TableEvaluator
from isa_sim.ir.integers import Variable, build_variable, less_than, select
from isa_sim.machine.symbolic_launch.index_cases import IndexCases
from isa_sim.machine.symbolic_launch.nan_tests import NanTestFolder
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.formats import FLOAT_FORMATS
from isa_sim.numbers.rounding import Rounding
from isa_sim.numbers.variables import FormattedVariable
from isa_sim.verifier.options import Options
from isa_sim.verifier.verification import Verification

E5M2 = FLOAT_FORMATS["e5m2"]
INFINITY = 0x7C


def build_random_bytes(generator, a, b):
    nodes = [a, b]
    for _ in range(12):
        x, y, mask = generator.choice(nodes), generator.choice(nodes), generator.randrange(256)
        product = reals.multiply(reals.decode_float(E5M2, x), reals.decode_float(E5M2, y))
        candidates = [
            x & 0x7F,
            x & mask | y & ~mask,
            x ^ generator.choice([0x80, 1, mask]),
            (x << 8 | y) >> generator.choice([0, 1, 7, 8]) & 0xFF,
            select(less_than(x, y), x, generator.choice([y, mask])),
            real_to_int.round_to_float(product, E5M2, Rounding(generator.choice(["even", "up"]))),
        ]
        nodes.append(generator.choice(candidates))
    return nodes


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(1, 30))]
)
def test_bounds_hold_for_every_input(seed):
    a, b = (build_variable(FormattedVariable(name, 8, format=E5M2)) for name in "ab")
    nodes = build_random_bytes(random.Random(seed), a, b)
    folder = NanTestFolder(lambda node: node is b and seed % 2 == 0, lambda _: None)
    numbers = [encoding for encoding in range(256) if encoding & 0x7F <= INFINITY]
    rows = np.array(list(itertools.product(numbers, numbers if seed % 2 else range(256))), np.uint64)
    table = TableEvaluator(nodes)(rows)
    assert folder.compute_bound(a, 0x7F) == INFINITY
    for node, column in zip(nodes, table.T, strict=True):
        values = np.unique(column)
        for mask in range(256):
            assert (values & np.uint64(mask)).max() <= folder.compute_bound(node, mask)


BUTTERFLY = """
.reg .b32 thread, own, other; .reg .b64 address; .reg .pred is_less;
mov.u32 thread, %tid.x;
mad.wide.u32 address, thread, 4, source; ld.global.b32 own, [address];
shfl.sync.bfly.b32 other, own, 1, 31, -1;
{operation}
mad.wide.u32 address, thread, 4, destination; st.global.b32 [address], own;
"""


def assemble_butterfly(operation, assume, expect):
    return isa_sim.assemble(
        BUTTERFLY.format(operation=operation),
        target="sm_90",
        launch="block=32",
        in_="x: f32[32] = [source]",
        out="y: f32[32] = [destination]",
        assume=assume,
        expect=expect,
    )


def test_both_lanes_of_a_maximum_share_a_node():
    program = assemble_butterfly("max.f32 own, own, other;", "not isnan(x[i])", "y[i] == y[i ^ 1]")
    (outputs,) = Verification("", program.bindings, Options()).execute_symbolically().outputs.values()
    assert len(set(outputs)) == 16


@pytest.mark.thorough
def test_a_selection_that_depends_on_the_order_of_zeros_is_refuted():
    operation = "setp.lt.f32 is_less, own, other; selp.b32 own, other, own, is_less;"
    assert assemble_butterfly(operation, "not isnan(x[i])", "y[i] == y[i ^ 1]").verify().verdict == "refuted"


@pytest.mark.thorough
@pytest.mark.parametrize(("exempt_index", "verdict"), [(19, "refuted"), (32, "proved")])
def test_one_input_that_can_be_nan_keeps_the_nan_tests(exempt_index, verdict):
    assume = f"not isnan(x[k]) for k in range(32) if k != {exempt_index}"
    expect = "y[i] == x[i] or y[i] == x[i ^ 1]"
    program = assemble_butterfly("max.NaN.f32 own, own, other;", assume, f"not isnan(y[i]) and ({expect})")
    assert program.verify().verdict == verdict


def test_a_masked_offset_is_split_into_two_constant_addresses():
    mask = less_than(5, build_variable(Variable("count", 32)))
    offset = select(mask, 10, 1 << 31) + 2
    cases = IndexCases(lambda _: None).split_access(offset & 0xFF, less_than(offset, 100))
    assert [(condition, address.lo, enabled.lo) for condition, address, enabled in cases] == [
        (mask, 12, 1),
        (mask ^ 1, 2, 0),
    ]
