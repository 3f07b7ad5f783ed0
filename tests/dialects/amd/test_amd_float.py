"""Tests f64 constants, output modifiers, unfused multiply-adds, 16-bit stochastic rounding and compiled C."""

import float_functions
import numpy as np
import pytest
from amd_machine import run_assembly
from float_functions import generate_operands

import isa_sim

X, Y, Z = (generate_operands("f32", seed) for seed in range(3))
MIN_NORMAL = np.finfo(np.float32).tiny


def run_f32(target, text, settings=()):
    inputs = {"v0": X.view(np.uint32), "v1": Y.view(np.uint32), "v2": Z.view(np.uint32)}
    return run_assembly(target, text, ["v3"], settings, **inputs)["v3"].view(np.float32)


def assert_same_floats(actual, expected):
    is_nan = np.isnan(expected)
    assert np.isnan(actual).tolist() == is_nan.tolist()
    assert actual[~is_nan].tobytes() == expected[~is_nan].tobytes()


def flush_denormals(values):
    return np.where(abs(values) < MIN_NORMAL, np.copysign(np.float32(0), values), values)


# The expected bits are those of llvm-mc 22's encodings.
@pytest.mark.parametrize(
    ("target", "constant", "expected"),
    [
        ("gfx942", "3.0", 0x4008000000000000),
        ("gfx942", "0x40080000", 0x4008000000000000),
        ("gfx942", "65", 0x4100000000),
        ("gfx942", "64", 64),
        ("gfx942", "-0x3ff80000", 0xC008000000000000),
        ("gfx942", "0.15915494309189532", 0x3FC45F306DC9C882),
        ("gfx1250", "lit64(0x7e8)", 0x7E8),
        ("gfx1250", "0.1", 0x3FB999999999999A),
        ("gfx1250", "0x4008000000000001", 0x4008000000000001),
    ],
)
def test_f64_constant_has_the_value_of_its_encoding(target, constant, expected):
    text = f"v_cmp_eq_f64 {constant}, v[0:1]\ns_nop 1\nv_cndmask_b32 v2, 0, v3"
    actual = run_assembly(target, text, ["v2"], v0=expected & 0xFFFFFFFF, v1=expected >> 32, v3=1)
    assert actual["v2"].tolist() == [1]


@pytest.mark.parametrize(
    ("target", "text", "message"),
    [
        ("gfx1201", "v_floor_f64 v[0:1], 0.1", "holds only the high 32 bits"),
        ("gfx1250", "v_fma_f64 v[0:1], 0.1, v[0:1], v[0:1]", "cannot be a 64-bit literal"),
        ("gfx1201", "v_floor_f64 v[0:1], lit64(0x7e8)", "`lit64` requires"),
        ("gfx1201", "v_floor_f64 v[0:1], abs(65)", "cannot have `neg` or `abs`"),
        ("gfx942", "v_add_f32 v0, v1, v2 mul:2 div:2", "must be one of"),
        ("gfx942", "v_add_f32 v0, v1, v2 mul:2 clamp", "`clamp` must precede `mul`"),
        ("gfx942", "v_pk_add_f16 v0, v1, v2 mul:2", "does not accept the modifier `mul`"),
        ("gfx90a", "v_pk_mov_b32 v[0:1], 1, 0 op_sel:[1,0]", "high word of the constant"),
    ],
)
def test_unencodable_constant_or_modifier_is_rejected(target, text, message):
    with pytest.raises(isa_sim.Error, match=message):
        isa_sim.assemble(text, target=target)


@pytest.mark.parametrize(
    ("target", "settings", "modifier", "factor"),
    [
        ("gfx942", ["MODE.FP_DENORM = 1"], "mul:2", None),
        ("gfx1100", ["MODE.IEEE = 0"], "mul:2", None),
        ("gfx1100", ["MODE.IEEE = 0", "MODE.FP_DENORM = 13"], "mul:4", 4),
        ("gfx1201", [], "div:2", 0.5),
    ],
)
def test_output_modifier_applies_according_to_mode(target, settings, modifier, factor):
    with np.errstate(all="ignore"):
        expected = X + Y
        if factor:
            expected = np.where(abs(expected) < MIN_NORMAL, 0, flush_denormals(expected * np.float32(factor)))
        elif "MODE.FP_DENORM = 1" in settings:
            expected = flush_denormals(expected)
    assert_same_floats(run_f32(target, f"v_add_f32 v3, v0, v1 {modifier}", settings), expected)


def test_unfused_multiply_add_rounds_and_flushes_its_product():
    with np.errstate(all="ignore"):
        product = flush_denormals(flush_denormals(X) * flush_denormals(Y))
        expected = flush_denormals(product + flush_denormals(Z))
    assert_same_floats(run_f32("gfx90a", "v_mad_f32 v3, v0, v1, v2"), expected)


def test_normalized_conversion_matches_numpy():
    actual = run_f32("gfx942", "v_cvt_pknorm_i16_f32 v3, v0, v1").view(np.int16).reshape(-1, 2)
    expected = np.rint(np.nan_to_num(np.stack([X, Y], axis=1)).clip(-1, 1).astype(np.float64) * 32767)
    assert actual.tolist() == expected.tolist()


def test_stochastic_bf16_defaults_to_adding_the_high_random_bits():
    x, random = X[np.isfinite(X)].view(np.uint32), Y[np.isfinite(X)].view(np.uint32)
    actual = run_assembly("gfx950", "v_cvt_sr_bf16_f32 v2, v0, v1", ["v2"], v0=x, v1=random, v2=0)["v2"]
    assert actual.tolist() == (x + (random >> 16) >> 16).tolist()


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ('y in [T(x, round="down"), T(x, round="up"), T(x)]', "proved"),
        ('r != 0 or isinf(y) or y == T(x, round="zero")', "refuted"),
    ],
)
def test_stochastic_direction_is_unspecified(dtype, claim, verdict):
    program = isa_sim.assemble(
        f"v_cvt_sr_{dtype}_f32 v2, v0, v1",
        target="gfx950",
        in_=["x: f32 = v0", "r: u32 = v1"],
        out=f"y: {dtype} = v2",
        expect=claim.replace("T(", f"{dtype}("),
    )
    assert program.verify().verdict == verdict


@pytest.mark.skipif(not float_functions.CLANG, reason="needs clang-22")
@pytest.mark.parametrize(
    ("target", "options"),
    [
        pytest.param("gfx90a", [], marks=pytest.mark.thorough),
        *(
            pytest.param(target, options, marks=pytest.mark.slow)
            for target, options in [
                ("gfx942", []),
                ("gfx950", ["-O3"]),
                ("gfx1100", ["-Xclang", "-target-feature", "-Xclang", "-real-true16"]),
                ("gfx1151", ["-Xclang", "-target-feature", "-Xclang", "+real-true16"]),
                ("gfx1201", ["-O1"]),
                ("gfx1250", []),
            ]
        ),
    ],
)
def test_compiled_functions_match_the_host(target, options, tmp_path):
    host_library = float_functions.compile_host_library(tmp_path)
    assembly_path = float_functions.compile_amd_assembly(tmp_path, target, *options)
    mismatches = {
        name: float_functions.find_mismatches(host_library, assembly_path, name)[:1]
        for name in float_functions.FUNCTIONS
    }
    assert {name: rows for name, rows in mismatches.items() if rows} == {}
