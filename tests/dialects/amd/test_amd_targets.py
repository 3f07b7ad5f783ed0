"""Tests the wait rules and register files that differ between targets, and compiled scalar code."""

import re

import numpy as np
import pytest
from amd_machine import run_assembly
from random_functions import CLANG, compile_source

import isa_sim

MASK_USE = "v_cmp_u_f32 vcc, v0, v0; v_cndmask_b32 v0, v1, v2, vcc"
RECIPROCAL_USE = "v_rcp_f32 v0, v1; v_mul_f32 v2, v0, v0"
MASK_OVERWRITE = "v_cndmask_b32 v0, v1, v2, s[0:1]; s_mov_b64 s[0:1], 0; s_not_b64 s[2:3], s[0:1]"
WRITES_AROUND_EXEC = "v_mov_b32 v0, 0; s_mov_b64 exec, -1; v_mov_b32 v1, 0; v_and_b32 v2, v0, v1"


@pytest.mark.parametrize(
    ("target", "text", "wait"),
    [
        ("gfx90a", MASK_USE, None),
        ("gfx942", MASK_USE, "s_nop 1"),
        ("gfx90a", RECIPROCAL_USE, None),
        ("gfx950", RECIPROCAL_USE, "s_nop 0"),
        ("gfx1100", RECIPROCAL_USE, "s_waitcnt_depctr depctr_va_vdst(0)"),
        ("gfx1151", RECIPROCAL_USE, None),
        ("gfx1250", RECIPROCAL_USE, "v_nop"),
        ("gfx90a", "v_cmp_u_f32 vcc, v0, v0; v_div_fmas_f32 v0, v1, v2, v3", "s_nop 3"),
        ("gfx90a", "v_dot4_i32_i8 v0, v1, v2, v0; v_dot4_i32_i8 v0, v1, v2, v0", None),
        ("gfx90a", "v_dot4_i32_i8 v0, v1, v2, v0; v_mov_b32 v1, v0", "s_nop 2"),
        ("gfx90a", "s_mov_b32 m0, 1; s_movrels_b32 s0, s4", "s_nop 0"),
        ("gfx1100:wave64", MASK_OVERWRITE, "s_waitcnt_depctr depctr_sa_sdst(0)"),
        ("gfx1151:wave64", WRITES_AROUND_EXEC, "s_waitcnt_depctr depctr_va_vdst(0)"),
    ],
)
def test_last_instruction_requires_wait(target, text, wait):
    *lines, last_line = text.split("; ")
    warnings = isa_sim.assemble("\n".join([*lines, last_line]), target=target).code.warnings
    assert re.findall(r"insert `(.*?)`", str(warnings)) == [wait] * bool(wait)
    if wait:
        assert not isa_sim.assemble("\n".join([*lines, wait, last_line]), target=target).code.warnings


@pytest.mark.parametrize(
    ("target", "text", "message"),
    [
        ("gfx90a", "v_cvt_pk_fp8_f32 v0, v1, v2", "gfx90a does not support"),
        ("gfx1100", "s_add_f32 s0, s1, s2", "gfx1100 does not support"),
        ("gfx1100", "v_mov_b32 v0, a0", "has no accumulation registers"),
        ("gfx90a", "v_mov_b32 v0, a0", "cannot be an accumulation register"),
        ("gfx90a", "v_accvgpr_read_b32 v0, v1", "must be an accumulation register"),
        ("gfx90a", "s_set_gpr_idx_on s0, gpr_idx(SRC0)\nv_not_b32 v0, v1", "only `v_mov_b32_e32`"),
        ("gfx90a", "s_set_gpr_idx_on s0, gpr_idx(SRC3)", "distinct arguments from SRC0"),
    ],
)
def test_unsupported_instruction_is_rejected(target, text, message):
    with pytest.raises(isa_sim.Error, match=message):
        isa_sim.assemble(text, target=target)


def test_register_index_beyond_window_is_an_error():
    with pytest.raises(isa_sim.Error, match="register index in m0 is 32"):
        run_assembly("gfx1100", "s_mov_b32 m0, 32\nv_movrels_b32 v0, v1", ["v0"], v1=0)


def _wrap_signed(value):
    return (value + 2**31) % 2**32 - 2**31


def _compute_float_bits(value):
    return int(np.float32(value).view(np.uint32))


# Each C expression of the wave-uniform values `a` and `b`, with its value in Python.
SCALAR_EXPRESSIONS = {
    "(long)(int)a * (int)b >> 32": lambda a, b: _wrap_signed(a) * _wrap_signed(b) >> 32,
    "(a < b ? a : b) + (a << 3)": lambda a, b: min(a, b) + (a << 3),
    "(int)a > (int)b ? a : b": lambda a, b: max(_wrap_signed(a), _wrap_signed(b)),
    "__builtin_elementwise_abs((int)(a - b))": lambda a, b: abs(_wrap_signed(a - b)),
    "__builtin_popcountl((unsigned long)a << 32 | b)": lambda a, b: a.bit_count() + b.bit_count(),
    "__builtin_clzl((unsigned long)a << 32 | b | 1)": lambda a, b: 64 - (a << 32 | b | 1).bit_length(),
    "__builtin_ffs(a)": lambda a, b: (a & -a).bit_length(),
    "__builtin_bit_cast(unsigned, __builtin_floorf((float)(int)a * 0.375f))": lambda a, b: (
        _compute_float_bits(np.floor(np.float32(_wrap_signed(a)) * np.float32(0.375)))
    ),
    "({ vector t = FACTORS * x; t[a & 15] = 7; t[b & 15]; })": lambda a, b: (
        7 if a % 16 == b % 16 else (b % 16 + 1) * a
    ),
}


@pytest.mark.thorough
@pytest.mark.skipif(not CLANG, reason="needs clang-22")
@pytest.mark.parametrize("target", ["gfx90a", "gfx1151"])
def test_compiled_scalar_code_matches_python(target):
    source = "typedef unsigned vector __attribute__((ext_vector_type(16)));\n"
    source += f"#define FACTORS (vector){{{str(list(range(1, 17)))[1:-1]}}}\n"
    source += "".join(
        f"unsigned f{index}(unsigned x, unsigned y) {{ unsigned a = __builtin_amdgcn_readfirstlane(x), "
        f"b = __builtin_amdgcn_readfirstlane(y); return {expression}; }}\n"
        for index, expression in enumerate(SCALAR_EXPRESSIONS)
    )
    text, wave_size = compile_source(source, target), 64 if target == "gfx90a" else 32
    pairs = [(0, 0), (2**31, 1), (2**32 - 1, 2**31), (0x12345, 0xFFFFFFF5), (0x9E3779B8, 0x7F4A7C1F)]
    x, y = np.repeat(np.array(pairs, np.uint32), wave_size, axis=0).T
    for index, (expression, compute_expected) in enumerate(SCALAR_EXPRESSIONS.items()):
        ports = {"in_": ["x: u32 = arg0", "y: u32 = arg1"], "out": "r: u32 = ret"}
        actual = isa_sim.assemble(text, entry=f"f{index}", **ports).run(x=x.copy(), y=y.copy())["r"]
        assert actual[::wave_size].tolist() == [compute_expected(*pair) % 2**32 for pair in pairs], expression
