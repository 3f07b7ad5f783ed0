"""Checks that guard simplification and tabulation preserve values, against the unsimplified graph."""

import random

import numpy as np
import pytest
from support.markers import mark_thorough_after

import isa_sim
from isa_sim.analysis.batch_evaluation import evaluate_columns
from isa_sim.ir import decision_diagrams
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import (
    Variable,
    build_constant,
    build_variable,
    equal,
    less_than,
    logical_not,
    select,
)
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.formats import FLOAT_FORMATS
from isa_sim.numbers.rounding import Rounding
from isa_sim.verifier.word_level.guards import simplify_guards
from isa_sim.verifier.word_level.tabulation import MIN_CHAIN_LENGTH, tabulate_float_chains

F32 = FLOAT_FORMATS["f32"]
FLAGS = [build_variable(Variable(f"flag {index}", 1)) for index in range(4)]
WORDS = [build_variable(Variable(f"word {index}", 3)) for index in range(2)]


def evaluate_on_every_input(roots, variables):
    grids = np.meshgrid(*(np.arange(node.hi + 1, dtype=np.uint64) for node in variables))
    return evaluate_columns(roots, {node: grid.ravel() for node, grid in zip(variables, grids, strict=True)})


def generate_selection_graph(rng):
    flags, words = list(FLAGS), list(WORDS)
    for _ in range(12):
        (p, q, r), (a, b) = rng.choices(flags, k=3), rng.choices(words[-5:], k=2)
        new_flags = [p & q, p | q, p ^ q, logical_not(p), select(p, q, r)]
        flags.append(rng.choice([*new_flags, less_than(a, b), equal(a, 1), logical_not(a >> 1 & 1)]))
        words.append(select(rng.choice(flags), rng.choice([a + b & 7, a ^ b, a, q]), rng.choice(words)))
    return words[-1] + words[-2] + flags[-1]


@pytest.mark.parametrize("seed", mark_thorough_after(1, range(12)))
def test_guard_simplification_preserves_random_graphs(seed):
    rng = random.Random(seed)
    roots = [generate_selection_graph(rng) for _ in range(25)]
    simplified = list(map(simplify_guards, roots))
    assert sum(root is not other for root, other in zip(roots, simplified, strict=True)) > 15
    expected, actual = (evaluate_on_every_input(nodes, FLAGS + WORDS) for nodes in (roots, simplified))
    np.testing.assert_array_equal(actual, expected)


def test_guard_simplification_drops_stale_values_and_other_lanes(monkeypatch):
    (is_active, has_other_lane, *_), (value, stale_value) = FLAGS, WORDS
    masked = select(is_active, select(is_active, value + 1, stale_value) * 3, value)
    root = select(is_active | has_other_lane, masked, value)
    assert set(find_variables([simplify_guards(root)])) == {is_active, value}
    monkeypatch.setattr(decision_diagrams, "_MAX_OPERATION_COUNT", 0)
    assert simplify_guards(root) is root


@pytest.mark.parametrize("has_nan_source", [False, True])
def test_tabulation_keeps_only_reachable_nan_bits(has_nan_source):
    left, right, nan_bits = (
        build_variable(Variable(name, width, kind))
        for name, width, kind in (("left", 8, "input"), ("right", 4, "input"), ("NaN bits", 2, "open"))
    )
    nan_bits |= build_variable(Variable("more NaN bits", 22, "open")) & 0x3FFFFC
    source = left * right  # it has too many bits for a table, but the chain reads only six of them
    encoding = (source >> 1 & 63) << 22 | (0x70000000 if has_nan_source else 0x30000000)
    for _ in range(MIN_CHAIN_LENGTH):
        value = reals.decode_float(F32, encoding)
        total = reals.add(value, reals.multiply(value, reals.decode_float(F32, build_constant(0x3E000000))))
        rounded = real_to_int.round_to_float(total, F32, Rounding())
        encoding = select(real_to_int.is_nan(total), nan_bits | 0x7FC00000, rounded) & 0xFFFFFFFF
    root = encoding + source

    tabulated = tabulate_float_chains(root)

    variables = [node for node in find_variables([root]) if node.width <= 8]
    assert (set(find_variables([tabulated])) == {left, right}) != has_nan_source
    expected, actual = evaluate_on_every_input([root, tabulated], variables).T
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("claim", "verdict"), [("f32(base ** 31)", "proved"), ("f32(base ** 30)", "refuted")]
)
def test_divergent_f64_chain_is_decided(claim, verdict):
    """The base is two bits of a product. Its powers up to the 31st are exact in f64."""
    text = """
        v_mov_b32 v9, 0
        v_mul_u32_u24 v2, v0, v0
        v_bfe_u32 v2, v2, 7, 2
        v_cmp_lt_u32 vcc, 5, v0
        s_and_saveexec_b64 s[0:1], vcc
        s_cbranch_execz done
        v_cvt_f64_u32 v[4:5], v2
        v_mov_b64 v[6:7], v[4:5]
    """
    text += "v_mul_f64 v[6:7], v[6:7], v[4:5]\n" * 30
    text += "v_cvt_f32_f64 v9, v[6:7]\ndone:\ns_or_b64 exec, exec, s[0:1]"
    clauses = {"in_": "x: u32 = v0", "out": "y: f32 = v9", "expect": f"y == ({claim} if x > 5 else 0)"}
    program = isa_sim.assemble(text, target="gfx950", let="base = x * x >> 7 & 3", **clauses)
    assert program.verify().verdict == verdict


@pytest.mark.thorough
def test_compare_tabulates_lane_free_chain():
    ports = {"target": "gfx950", "in_": "x: u32 = v0", "out": "y: f32 = v9"}
    base = "v_mul_u32_u24 v2, v0, v0\nv_bfe_u32 v2, v2, 7, 1\n"
    chain = "v_add_u32 v2, 1, v2\nv_cvt_f64_u32 v[4:5], v2\nv_mov_b64 v[6:7], v[4:5]\n"
    chain += "v_mul_f64 v[6:7], v[6:7], v[4:5]\n" * 30 + "v_cvt_f32_f64 v9, v[6:7]"
    shortcut = "v_mul_u32_u24 v2, 31, v2\nv_ldexp_f32 v9, 1.0, v2"
    assert isa_sim.compare(*(isa_sim.assemble(base + text, **ports) for text in (chain, shortcut)))
