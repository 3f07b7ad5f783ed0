"""Tests the accepted syntax variants, and the error messages for invalid assembly."""

import contextlib

import pytest
from amd_machine import run_assembly
from hypothesis import given, settings
from hypothesis import strategies as st

import isa_sim
from isa_sim import dialects


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeff; é\r\n\tV_MOV_B32\tv0 ,  010 // eight\r\n", 8),
        ("/* two\nlines */ here: v_mov_b32 v0, 0b101 ; five\n# a comment", 5),
        ("v_mov_b32 v0, 1 + 2 << 4 | 1", 34),
        (".set n, 2\nn = n + 1\nv_mov_b32 v[n - 3], -n\nn = 9", 2**32 - 3),
        ("v_mov_b32 v0, -1\nv_cvt_pk_fp8_f32 v0, 1.0, 1.0, op_sel:[0, 0, 1]", 0x3838FFFF),
        ("v_mov_b32 v1, 0x700\nv_cvt_off_f32_i4 v0, v1, src0_sel:BYTE_1", 0x3EE00000),
        ("v_pk_add_f16 v0, 1.0, 0", 0x3C00),
        ("v_pk_add_f16 v0, 1.0, 0 op_sel_hi:[0,0]", 0x3C003C00),
        ("v_pk_add_u16 v0, 1.0, 0", 0x3F800000),
        ("v_add_f32 v0, 1, 0", 1),
        ("v_add_f32 v0, 0.15915494, 0", 0x3E22F983),
        ("v_mov_b32 v1, 3\nv_cmp_eq_u32 3, v1\nv_cndmask_b32 v0, 9, v1", 3),
    ],
)
def test_syntax_variant_produces_expected_value(text, expected):
    assert run_assembly("gfx950", text, ["v0"])["v0"] == expected


def test_gfx1250_supplies_bf16_inline_constant_as_f32():
    assert run_assembly("gfx1250", "v_pk_add_bf16 v0, 1.0, 0", ["v0"])["v0"] == 0x3F800000


def test_dual_issue_pair_is_one_step_that_reads_before_writing():
    text = "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0"
    assert len(isa_sim.assemble(text, target="gfx1201").code.steps) == 1
    assert run_assembly("gfx1201", text, ["v0", "v1"], v0=1, v1=2) == {"v0": 2, "v1": 1}


def test_inline_asm_operands_infer_width_and_register_class():
    text = """
        v_pk_mul_f32 %0, %0, %[scale] op_sel_hi:[1,0]
        v_cmp_u_f32 %[m], %1, %1
        s_nop 1
        v_cndmask_b32 %1, %1, 0, %[m]
    """
    ports = {
        "in_": ["x: f32[2] = %0", "s: f32 = %[scale]", "a: f32 = %1"],
        "out": ["y: f32[2] = %0", "b: f32 = %1"],
    }
    claims = ["y[i] == f32(x[i] * s)", "b == (0 if isnan(a) else a)"]
    assert isa_sim.assemble(text, target="gfx942", expect=claims, **ports).verify()


def test_scalar_input_is_uniform_across_wave():
    ports = {"in_": "x: u32 = s0", "out": "y: u32 = v0"}
    assert isa_sim.assemble("v_mov_b32 v0, s0", target="gfx950", expect="y == at(x, 5)", **ports).verify()


@pytest.mark.parametrize(
    ("target", "text", "column", "message"),
    [
        ("gfx950", "v_cvt_scalef32_2xpk16_fp6_f32 v[0:5], v[0:15], v[16:31], v32", 39, "must not overlap"),
        ("gfx950", "v_cvt_scalef32_pk32_f16_fp6 v[0:15], v[16:21], v3", 48, "must not overlap"),
        ("gfx950", "v_cvt_scalef32_sr_pk_fp4_f16 v0, v1, v0, v3", 38, "must not overlap"),
        ("gfx1250", "v_cvt_scale_pk8_f16_fp4 v[0:3], v0, v5", 33, "must not overlap"),
        ("gfx942", "v_cvt_scalef32_pk_fp4_f32 v0, v1, v2, v3", 1, "Targets that support it: gfx950"),
        ("gfx1201", "v_pk_mul_f32 v[0:1], v[2:3], v[4:5]", 1, "gfx1201 does not support"),
        ("gfx950", "v_prem_b32 v0, v1, v2, v3", 1, "Did you mean `v_perm_b32`"),
        ("gfx950", "v_med3_f32 v0, v0, 448.0, v1", 20, "cannot be a literal"),
        ("gfx950", "v_med3_f32 v0, v0, s0, s1", 24, "only 1 scalar value"),
        ("gfx950", "v_pk_mul_f32 v[1:2], v[2:3], v[4:5]", 14, "even register"),
        ("gfx950", "v_pk_mul_f32 v[0:1], v[2:3], 2.0", 30, "only the low word"),
        ("gfx950", "v_cvt_scalef32_pk_fp4_f16 v0, 1.0, v1", 31, "must be a register"),
        ("gfx950", "v_pk_add_f16 v0, v1, v2 opsel:[1,0]", 25, "Did you mean `op_sel`"),
        ("gfx950", "v_add_f32 v0, v1, v2 clmap", 22, "Did you mean `clamp`"),
        ("gfx950", "v_add_f32 v0, v1, v2 mul:3", 22, "must be one of `mul:2`"),
        ("gfx950", "v_add_f32 v0, v1", 1, "requires 3 operands, got 2"),
        ("gfx950", "v_mov_b32 v0, r1", 15, "unknown register `r1`"),
        ("gfx950", "v_mov_b32 v256, 0", 11, "v0 to v255"),
        ("gfx950", "v_mov_b32 v0, 1e39", 15, "outside the range of f32"),
        ("gfx950", "v_mov_b32 v0, 1 / 0", 15, "division by zero"),
        ("gfx950", "v_mov_b32 v0, v[1", 17, "unexpected end of line"),
        ("gfx950", "v_mov_b32 v0, " + "~" * 500 + "1", None, "nesting"),
        ("gfx950", "v_sin_f32 v0, v1", 1, "approximation"),
        ("gfx950", "s_branch nowhere", 10, "unknown label"),
        ("gfx1201", "s_cmp_gt_f16 3.0, s2", 14, "Write its bit pattern, 0x4200"),
        ("gfx1201", "v_s_rsq_f16 exec_lo, s2", 13, "cannot be `exec` or `null`"),
        ("gfx1201", "buffer_load_b32 v0, off, null, s6", 26, "cannot be `exec` or `null`"),
        ("gfx950", "s_setpc_b64 s[4:5]", 1, "the target of this jump is unknown"),
        ("gfx950", "s_mov_b32 s30, 0\ns_setpc_b64 s[30:31]", 1, "return address"),
        ("gfx950", ".rept 4", 1, "not supported"),
        ("gfx950", ".long 0x7e000280", 1, "data directive `.long` is reachable"),
        ("gfx950", "#define N 4", 1, "preprocessor"),
        ("gfx1201", "v_mov_b32 v0, v1 src0_sel:BYTE_1", 1, "no `_sdwa` encoding"),
        ("gfx1201", "global_load_b32 v0, v1, null", 25, "cannot be `exec` or `null`"),
        ("gfx1201", "v_cmp_eq_u32 vcc, v0, v1", 14, "has 32 bits"),
        ("gfx1201", "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v2, v3", 41, "even register"),
        ("gfx1201", "v_dual_mov_b32 v0, v1", 1, "pair must have the syntax"),
    ],
)
def test_invalid_instruction_reports_message_and_column(target, text, column, message):
    with pytest.raises(isa_sim.Error, match=message) as error_info:
        isa_sim.assemble(text, target=target)
    assert column in (None, error_info.value.location.column)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 12, 2), 1", "unsupported MODE bits"),
        ("v_cvt_pk_fp8_f32 v0, v1, v2 clamp", "E5M3"),
        (
            "v_cvt_scale_pk8_f32_fp8 v[0:7], v[8:9], v10 scale_sel:8",
            "`scale_sel` must be below 8.*undocumented",
        ),
    ],
)
def test_undocumented_or_unsupported_behavior_is_rejected(text, message):
    with pytest.raises(isa_sim.Error, match=message):
        run_assembly("gfx1250", text, ["v0"])


@pytest.mark.parametrize(
    ("storage_name", "message"), [("MODE.FP16_OVF", "Did you mean `MODE.FP16_OVFL`"), ("v0[40:8]", "31 to 0")]
)
def test_invalid_storage_name_is_reported_at_its_clause(storage_name, message):
    with pytest.raises(isa_sim.Error, match=rf"--set:1:1(?s:.*){message}"):
        isa_sim.assemble("v_nop", target="gfx950", set=f"{storage_name} = 1")


TOKENS = [
    "v_mov_b32", "v_pk_add_f16", "v_dual_add_f32", "s_waitcnt", "s_setreg_b32", "s_branch", "v_cmp_lt_f16",
    "global_load_dword", ".set", ".size", ".section", ".text", ".long", "v0", "v1.h", "v[0:1]", "s0", "vcc",
    "%0", "null", "off", "t@rel32@lo", "t:", "1", "1.5", "-", ",", ",", ", ", "::", ":", "=", "(", ")", "[",
    "]", "\n", " ", " ", "hwreg(", "op_sel:", "\"", "é", "|",
]  # fmt: skip


@settings(max_examples=400, deadline=None, derandomize=True)
@given(
    st.sampled_from(TOKENS[:13]),
    st.lists(st.sampled_from(TOKENS), max_size=8),
    st.sampled_from(["gfx950", "gfx1250"]),
)
def test_random_text_assembles_or_raises_error(first_token, tokens, target):
    with contextlib.suppress(isa_sim.Error):
        assert isa_sim.assemble(" ".join([first_token, *tokens]), target=target).code.wave_size in (32, 64)


def test_catalog_finds_a_mnemonic_with_an_encoding_suffix():
    _, catalog = dialects.resolve_target("gfx942", [])
    assert [form.mnemonic for form in catalog.find_matching_forms("v_add_f32_e64", "gfx942")] == ["v_add_f32"]
