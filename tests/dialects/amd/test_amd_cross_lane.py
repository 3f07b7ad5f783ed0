"""Tests the instructions and DPP controls that move data between lanes, against the ISA manuals' tables."""

import numpy as np
import pytest
from amd_machine import run_assembly

import isa_sim

OLD_VALUE = 999
ODD_LANES_INACTIVE = "exec = 0x55555555"


def run_lanes(target, text, settings=(), **registers):
    """Return v1 in each lane after `text`. v0 starts as 100 plus the lane index, and v1 as `OLD_VALUE`."""
    wave_size = 64 if target.startswith("gfx9") or target.endswith("wave64") else 32
    text += "\ns_waitcnt lgkmcnt(0)" * ("ds_" in text)
    registers |= {"v0": np.arange(100, 100 + wave_size), "v1": OLD_VALUE}
    return run_assembly(target, text, ["v1"], settings, **registers)["v1"].tolist()


def compute_verdict(target, text, claim):
    program = isa_sim.assemble(text, target=target, in_="x: u32 = v0", out="y: u32 = v1", expect=claim)
    return program.verify().verdict


# The examples of DS_SWIZZLE_B32 in the CDNA4 manual, which number the lanes from 1.
@pytest.mark.parametrize(
    ("offset", "expected"),
    [
        (0xE000, "1 11 9 19 5 15 d 1d 3 13 b 1b 7 17 f 1f 2 12 a 1a 6 16 e 1e 4 14 c 1c 8 18 10 20"),
        (0xE010, "1 9 5 d 3 b 7 f 2 a 6 e 4 c 8 10 11 19 15 1d 13 1b 17 1f 12 1a 16 1e 14 1c 18 20"),
        (0xC020, "2 3 4 5 6 7 8 9 a b c d e f 10 11 12 13 14 15 16 17 18 19 1a 1b 1c 1d 1e 1f 20 1"),
        (0xC420, "20 1 2 3 4 5 6 7 8 9 a b c d e f 10 11 12 13 14 15 16 17 18 19 1a 1b 1c 1d 1e 1f"),
    ],
)
def test_swizzle_matches_manual_examples(offset, expected):
    lanes = [int(number, 16) - 1 for number in expected.split()]
    actual = run_lanes("gfx950", f"ds_swizzle_b32 v1, v0 offset:{offset}")
    assert actual == [100 + first_lane + lane for first_lane in (0, 32) for lane in lanes]


# The offsets are those that llvm-mc 22 encodes.
@pytest.mark.parametrize(
    ("arguments", "offset"),
    [
        ("QUAD_PERM,3,2,0,1", 0x804B),
        ('BITMASK_PERM,"01pip"', 0x0907),
        ("BROADCAST,8,5", 0x00B8),
        ("SWAP,4", 0x101F),
        ("REVERSE,16", 0x3C1F),
        ("FFT,5", 0xE005),
        ("ROTATE,1,9", 0xC520),
    ],
)
def test_swizzle_macro_encodes_llvm_offset(arguments, offset):
    program = isa_sim.assemble(f"ds_swizzle_b32 v1, v0 offset:swizzle({arguments})", target="gfx950")
    assert program.code.steps[0].operations[0].options["offset"] == offset


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("target", "text", "source_lane"),
    [
        (
            "gfx90a",
            "ds_swizzle_b32 v1, v0 offset:swizzle(QUAD_PERM,3,2,0,1)",
            lambda n: n & ~3 | [3, 2, 0, 1][n % 4],
        ),
        ("gfx1100", "ds_swizzle_b32 v1, v0 offset:swizzle(BROADCAST,8,5)", lambda n: n // 8 * 8 + 5),
        ("gfx90a", "v_mov_b32_dpp v1, v0 wave_shl:1", lambda n: n + 1 if n < 63 else None),
        ("gfx90a", "v_mov_b32_dpp v1, v0 wave_shr:1", lambda n: n - 1 if n else None),
        ("gfx942", "v_mov_b32_dpp v1, v0 wave_rol:1", lambda n: (n + 1) % 64),
        ("gfx942", "v_mov_b32_dpp v1, v0 wave_ror:1", lambda n: (n - 1) % 64),
        ("gfx942", "v_mov_b32_dpp v1, v0 row_newbcast:3", lambda n: n // 16 * 16 + 3),
        (
            "gfx950",
            "v_mov_b32_dpp v1, v0 row_bcast:15 row_mask:0xe",
            lambda n: n // 16 * 16 - 1 if n > 15 else None,
        ),
        ("gfx950", "v_mov_b32_dpp v1, v0 row_bcast:31 row_mask:0xc", lambda n: 31 if n > 31 else None),
        ("gfx1100", "v_mov_b32_dpp v1, v0 dpp8:[7,0,1,2,3,4,5,6]", lambda n: n // 8 * 8 + (n - 1) % 8),
        ("gfx1151", "v_add3_u32_e64_dpp v1, v0, 0, 0 row_xmask:5", lambda n: n ^ 5),
        ("gfx1201", "v_mov_b32_dpp v1, v0 row_shr:1 bound_ctrl:0", lambda n: n - 1 if n % 16 else None),
        ("gfx1100:wave64", "v_mov_b32 v2, 140\nds_bpermute_b32 v1, v2, v0", lambda n: 3 if n < 32 else 35),
        ("gfx1201:wave64", "v_mov_b32 v2, 140\nds_bpermute_b32 v1, v2, v0", lambda n: 35),
        ("gfx1100:wave64", "v_permlanex16_b32 v1, v0, 0, 0", lambda n: n // 16 * 16 ^ 16),
        ("gfx1250", "v_permlane_up_b32 v1, v0, 3, 8", lambda n: n - 3 if n % 8 >= 3 else n),
    ],
)
def test_instruction_selects_source_lane(target, text, source_lane):
    actual = run_lanes(target, text)
    assert actual == [
        OLD_VALUE if source_lane(n) is None else 100 + source_lane(n) for n in range(len(actual))
    ]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("v_mov_b32_dpp v1, v0 row_share:1", OLD_VALUE),
        ("v_mov_b32_dpp v1, v0 row_share:1 bound_ctrl:1", 0),
        ("v_mov_b32_dpp v1, v0 row_share:1 fi:1", 101),
        ("v_mov_b32_dpp v1, v0 dpp8:[1,1,1,1,1,1,1,1]", 0),
        ("v_mov_b32_dpp v1, v0 dpp8:[1,1,1,1,1,1,1,1] fi:1", 101),
        ("v_permlane16_b32 v1, v0, 1, 0", OLD_VALUE),
        ("v_permlane16_b32 v1, v0, 1, 0 op_sel:[0,1]", 0),
        ("v_permlane16_b32 v1, v0, 1, 0 op_sel:[1,0]", 101),
        ("ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,1)", 0),
        ("v_mov_b32 v2, 4\nds_bpermute_fi_b32 v1, v2, v0", 101),
    ],
)
def test_read_of_inactive_lane(text, expected):
    assert run_lanes("gfx1201", text, [ODD_LANES_INACTIVE])[:2] == [expected, OLD_VALUE]


@pytest.mark.thorough
def test_permute_matches_manual_example():
    addresses = np.array([0, 0, 12, 4] + [252] * 60)
    assert run_lanes("gfx950", "ds_permute_b32 v1, v2, v0", v2=addresses)[:4] == [101, 103, 0, 102]


@pytest.mark.thorough
def test_permute_conflict_has_unspecified_winner_on_rdna():
    text = "v_mov_b32 v2, 0\ns_mov_b32 exec_lo, 3\nds_permute_b32 v1, v2, v0\ns_waitcnt lgkmcnt(0)"
    assert compute_verdict("gfx1100", text, "lane != 0 or y == at(x, 1)") == "refuted"
    assert compute_verdict("gfx1100", text, "lane != 0 or y == at(x, 1) or y == x") == "proved"


@pytest.mark.parametrize("claim", ["y == 0", "y == x"])
def test_row_broadcast_is_unspecified_in_first_row(claim):
    text = "v_mov_b32_dpp v1, v0 row_bcast:15 bound_ctrl:1"
    assert compute_verdict("gfx950", text, f"lane > 15 or {claim}") == "refuted"


def test_dpp_comparison_clears_bits_of_disabled_lanes():
    text = "v_cmp_lt_u32 vcc_lo, v0, v0 row_shr:1 row_mask:1\nv_mov_b32 v1, vcc_lo"
    assert run_lanes("gfx1100", text)[0] == 0xFFFE


@pytest.mark.parametrize(
    ("target", "text", "message"),
    [
        (
            "gfx950",
            "ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,3)",
            r"must be one of \(1, 2, 4, 8, 16\), got 3",
        ),
        ("gfx950", "ds_swizzle_b32 v1, v0 offset:swizzle(BROADCAST,4,4)", "must be from 0 to 3, got 4"),
        ("gfx950", "ds_swizzle_b32 v1, v0 offset:swizzle(QUAD_PERM,1)", "requires 4 arguments, got 1"),
        ("gfx950", 'ds_swizzle_b32 v1, v0 offset:swizzle(BITMASK_PERM,"01")', "string of five characters"),
        ("gfx950", "ds_swizzle_b32 v1, v0 offset:swizzle(SWOP,1)", "mode of `swizzle` must be one of"),
        ("gfx950", "v_mov_b32_dpp v1, v0 row_bcast:16", "requires the value 15 or 31"),
        ("gfx1201", "v_mov_b32_dpp v1, v0 row_bcast:15", "exactly one of the modifiers"),
        ("gfx1100", "v_add_f32_e64_dpp v1, v0, s0 row_shr:1", "must be a vector register"),
        ("gfx1100", "v_dual_mul_f32 v2, v1, v4 :: v_dual_mul_f32 v3, v1, v5", "same VGPR bank"),
    ],
)
def test_invalid_instruction_is_rejected(target, text, message):
    with pytest.raises(isa_sim.Error, match=message):
        isa_sim.assemble(text, target=target)
