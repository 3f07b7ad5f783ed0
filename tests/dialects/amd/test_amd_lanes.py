"""Tests lane masks, EXEC and cross-lane reads."""

import warnings

import numpy as np
import pytest
from amd_machine import run_assembly
from hypothesis import given, settings
from hypothesis import strategies as st

import isa_sim
from isa_sim.backends.interpreter.evaluation import evaluate_nodes
from isa_sim.ir import lane_masks
from isa_sim.ir.bits import concatenate_bits, extract_bits
from isa_sim.ir.integers import Variable, all_ones, build_constant, build_variable, select
from isa_sim.verifier.lane_expansion import involves_lanes

LANE_INDICES = np.arange(64, dtype=np.uint32)


def compute_verdict(text, claim, target="gfx950", **clauses):
    program = isa_sim.assemble(
        text, target=target, in_="x: u32 = v0", out="y: u32 = v1", expect=claim, **clauses
    )
    return program.verify().verdict


def test_mask_bit_simplifies_to_lane_local_condition():
    text = """
        v_cmp_lt_u32 vcc, 3, v0
        v_cmp_gt_u32 s[0:1], 9, v0
        s_andn2_b64 s[2:3], s[0:1], vcc
        s_or_b64 vcc, s[2:3], 0
        v_cndmask_b32 v1, 0, 1, vcc
    """
    program = isa_sim.assemble(
        text, target="gfx950", in_="x: u32 = v0", out="y: u32 = v1", expect="y == (x < 4)"
    )
    assert program.verify()
    assert not program.executor.loop_free_executor.crosses_lanes


@pytest.mark.parametrize(
    ("instruction", "claim"),
    [
        ("s_lshr_b64 vcc, vcc, 1", "y == (lane < 63 and at(x, (lane + 1) % 64) > 3)"),
        ("s_mov_b32 vcc_hi, vcc_lo", "y == (at(x, lane % 32) > 3)"),
        ("s_and_b32 vcc_lo, vcc_lo, 0xffff", "y == (x > 3 and not 16 <= lane < 32)"),
    ],
)
def test_shifted_or_masked_bits_do_not_simplify_to_original_condition(instruction, claim):
    text = f"v_cmp_lt_u32 vcc, 3, v0\n{instruction}\ns_nop 0\nv_cndmask_b32 v1, 0, 1, vcc"
    assert compute_verdict(text, "y == (x > 3)") == "refuted"
    assert compute_verdict(text, claim) == "proved"


@pytest.mark.parametrize("wave_size", [32, 64])
@settings(max_examples=25, deadline=None, derandomize=True)
@given(data=st.data())
def test_lane_bit_of_random_mask_matches_python(wave_size, data):
    flags = [build_variable(Variable(f"flag {index}", 1)) for index in range(2)]
    words = [data.draw(st.integers(0, all_ones(wave_size))) for _ in flags]
    mask_pairs = [
        (lane_masks.build_ballot(flag, wave_size), word) for flag, word in zip(flags, words, strict=True)
    ]
    mask_pairs += [(build_constant(word), word) for word in (0, all_ones(wave_size), 0xFFFF)]
    operations = [
        lambda a, b: a & b,
        lambda a, b: a | b,
        lambda a, b: a ^ b,
        lambda a, b: a >> wave_size // 2 | (b & all_ones(wave_size // 2)) << wave_size // 2,
        lambda a, b: a & 0xFFFFFFFF | b >> 32 << 32,
    ]
    for _ in range(4):
        (a, m), (b, n), operation = (
            data.draw(st.sampled_from(choices)) for choices in (mask_pairs, mask_pairs, operations)
        )
        halves = [
            select(lane_masks.has_any_bit(a, wave_size), extract_bits(b, low, 32), extract_bits(a, low, 32))
            for low in (0, 32)
        ]
        mask_pairs += [
            (operation(a, b), operation(m, n)),
            (concatenate_bits((half, 32) for half in halves), n if m else m),
        ]
    values = {
        flag: [word >> lane & 1 for lane in range(wave_size)] for flag, word in zip(flags, words, strict=True)
    }
    actual = evaluate_nodes(
        [lane_masks.extract_lane_bit(mask, wave_size) for mask, _ in mask_pairs], values, wave_size
    )
    assert actual == [[word >> lane & 1 for lane in range(wave_size)] for _, word in mask_pairs]
    assert not involves_lanes([lane_masks.extract_lane_bit(mask_pairs[0][0] & mask_pairs[1][0], wave_size)])


def test_inactive_lane_preserves_registers_and_clears_mask_bit():
    text = "v_cmpx_gt_u32 vcc, 40, v0\nv_mov_b32 v1, 7\nv_cmp_lt_u32 s[0:1], 35, v0"
    actual = run_assembly("gfx950", text, ["v1", "s0", "s1"], v0=LANE_INDICES, v1=1)
    assert actual["v1"].tolist() == [7] * 40 + [1] * 24
    assert (set(actual["s0"]), set(actual["s1"])) == ({0}, {0xF0})


BRANCH_ON_MASK = """
    v_mov_b32 v1, 0
    v_cmp_eq_u32 vcc, 5, v0
    s_cbranch_vccz none
    v_mov_b32 v1, 1
none:
"""


def test_branch_on_mask_depends_on_other_lanes():
    assert compute_verdict(BRANCH_ON_MASK, "x != 5 or y == 1") == "proved"
    assert (
        compute_verdict(BRANCH_ON_MASK, "y == (x == 5)") == "refuted"
    )  # requires lanes with different inputs
    assert compute_verdict(BRANCH_ON_MASK, "y == 0", assume="x != 5") == "proved"
    assert compute_verdict(BRANCH_ON_MASK, "y == 0", assume="x != 5 or lane == 63") == "refuted"


def test_set_clause_initializes_exec():
    assert compute_verdict("v_mov_b32 v1, v0", "y == x", set="exec = 0xffff") == "refuted"
    assert compute_verdict("v_mov_b32 v1, v0", "y == x or lane >= 16", set="exec = 0xffff") == "proved"


@pytest.mark.parametrize("loop", ["", "again: s_cbranch_execz again"])
@pytest.mark.parametrize("text", ["v_cmp_eq_u32 s0, 0, v0", "s_mov_b32 s0, exec_lo"])
def test_unused_lanes_of_partial_wave_are_inactive(text, loop):
    actual = run_assembly("gfx1250", f"{text}\n{loop}", ["s0"], v0=np.zeros(35))
    assert actual["s0"].tolist() == [0xFFFFFFFF] * 32 + [7] * 3


def test_scale_from_inactive_lane_is_unspecified():
    ports = {"in_": ["x: e2m1[8] = v8", "s: u32 = v9"], "out": "y: f32[8] = v[0:7]"}
    program = isa_sim.assemble(
        "v_cvt_scale_pk8_f32_fp4 v[0:7], v8, v9 scale_sel:1", target="gfx1250", **ports
    )
    x, s = (
        isa_sim.convert(np.ones((32, 8), np.float32), "e2m1", nan=0, saturate=True),
        np.full(32, 0x8080, np.uint32),
    )
    with warnings.catch_warnings(action="error"):
        assert (program.run(x=x, s=s)["y"] == 2).all()
    with pytest.warns(isa_sim.OpenValueWarning, match="inactive lane"):
        program.run(x=x[:16], s=s[:16])


@pytest.mark.parametrize(
    ("control", "source_lane"),
    [
        ("quad_perm:[3,3,0,1]", lambda n: n // 4 * 4 + [3, 3, 0, 1][n % 4]),
        ("row_shl:3", lambda n: n + 3 if n % 16 < 13 else None),
        ("row_shr:2", lambda n: n - 2 if n % 16 >= 2 else None),
        ("row_shr:2 bound_ctrl:0", lambda n: n - 2 if n % 16 >= 2 else 0),
        ("row_ror:1", lambda n: n - 1 if n % 16 else n + 15),
        ("row_mirror", lambda n: n // 16 * 16 + 15 - n % 16),
        (
            "row_half_mirror row_mask:5 bank_mask:2",
            lambda n: n - n % 16 + 7 - n % 16 if n % 32 in range(4, 8) else None,
        ),
    ],
)
def test_dpp_control_selects_source_lane(control, source_lane):
    actual = run_assembly("gfx942", f"v_mov_b32_dpp v1, v0 {control}", ["v1"], v0=LANE_INDICES, v1=99)["v1"]
    assert actual.tolist() == [99 if source_lane(n) is None else source_lane(n) for n in range(64)]


@pytest.mark.parametrize(("comparison", "limit"), [("lt", 40), ("ge", 40), ("lt", 99)])
def test_first_lane_read_of_constant_written_under_exec(comparison, limit):
    text = f"v_cmpx_{comparison}_u32 vcc, {limit}, v0\nv_mov_b32 v1, 7\ns_nop 4\nv_readfirstlane_b32 s0, v1"
    actual = run_assembly("gfx950", text, ["s0"], v0=LANE_INDICES, v1=LANE_INDICES + 100)
    assert set(actual["s0"]) == {100 if limit == 99 else 7}  # without an active lane, it reads lane 0
