"""Tests that the bundled AMD converters are proved, and that their claims refute mutants."""

import ml_dtypes
import numpy as np
import pytest

import isa_sim
from isa_sim.support.bundled_programs import get_bundled_paths

PROGRAM_NAMES = [name for name in get_bundled_paths() if name.startswith(("aiter/", "ck/"))]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.thorough] * name.endswith("int8_gfx950"))
        for name in PROGRAM_NAMES
    ],
)
def test_program_is_proved_without_assumptions(name):
    program = isa_sim.load(name)
    report = program.verify()
    assert report.verdict == "proved"
    assert not report.assumptions
    assert len(report.notes) == 1 and "MODE (the compilers' default)" in report.notes[0]
    assert len(report.defects) == len(program.clauses.get_by_kind("refute"))


def test_composable_kernel_programs_cover_all_format_pairs():
    for target in ("gfx950", "gfx1250"):
        for narrow_format in ("fp6", "bf6"):
            for wide_format in ("f32", "f16", "bf16"):
                paths = (
                    f"{narrow_format}_to_{wide_format}",
                    f"{wide_format}_to_{narrow_format}",
                    f"{wide_format}_to_{narrow_format}_sr",
                )
                assert {f"ck/{path}_{target}" for path in paths} <= set(PROGRAM_NAMES)


@pytest.mark.parametrize(
    ("name", "original", "replacement"),
    [
        ("aiter/f32_to_fp8_gfx950", "v_med3_f32 v1, v1, v4, v5", "v_nop"),
        ("aiter/f32_to_fp8_gfx942", "target gfx942", "target gfx950"),
        ("aiter/f32_to_fp4_gfx950", "v3, v0, v1, v2", "v3, v1, v0, v2"),
        ("aiter/f32_to_int8_gfx1201", "v_cvt_i32_f32 v1", "v_cvt_u32_f32 v1"),
        ("aiter/fp8_to_f32_gfx942", "target gfx942", "target gfx950"),
        ("ck/fp6_is_zero", "v1, 31, v1", "v1, 63, v1"),
        ("ck/f32_to_fp6_gfx950", "v[48:63], v[64:79]", "v[0:15], v[16:31]"),
        ("ck/f16_to_bf6_sr_gfx950", "v_prng_b32 v18, v18", "v_mov_b32 v18, 0"),
        ("ck/f32_to_fp6_sr_gfx1250", "v_prng_b32 v18, v18", "v_nop"),
        ("ck/fp6_to_f16_gfx1250", "v[0:2], v8", "v[0:2], v8 scale_sel:1"),
        ("ck/f32_to_bf6_software", "v42, v42, v44, v45", "v42, v42, 1, v45"),
        ("ck/f32_to_fp6_sr_software", "v44, 12, v32", "v44, 13, v32"),
        ("ck/fp6_to_f32_software", "v7, 1, v7", "v7, 0, v7"),
    ],
)
def test_mutant_is_refuted(name, original, replacement):
    text = "\n".join(" ".join(line.split()) for line in isa_sim.load(name).text.splitlines())
    assert original in text
    assert isa_sim.assemble(text.replace(original, replacement)).verify().counterexample


def test_false_claim_on_last_stochastic_element_is_refuted():
    report = isa_sim.load("ck/f16_to_fp6_sr_gfx950", expect="word(31) != 0 or y[31] == 0").verify()
    assert report.verdict == "refuted"


def test_scale_byte_defect_is_reported_in_upper_lanes():
    (defect,) = isa_sim.load("ck/fp6_to_f32_gfx1250").verify().defects
    assert defect.lane >= 16


@pytest.mark.filterwarnings("ignore::isa_sim.OpenValueWarning")  # a NaN product has unspecified bits
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("aiter/f32_to_fp8_gfx942", ml_dtypes.float8_e4m3fnuz),
        ("aiter/f32_to_bf8_gfx942", ml_dtypes.float8_e5m2fnuz),
        ("aiter/f32_to_fp8_gfx950", ml_dtypes.float8_e4m3fn),
        ("aiter/f32_to_bf8_gfx1201", ml_dtypes.float8_e5m2),
    ],
)
def test_aiter_conversion_matches_ml_dtypes(name, dtype):
    rng, max_value = np.random.default_rng(0), float(ml_dtypes.finfo(dtype).max)
    x = (rng.standard_normal((20001, 2)) * 2.0 ** rng.integers(-22, 20, (20001, 2))).astype(np.float32)
    x[0] = np.nan, np.inf
    scale = rng.uniform(0.1, 3, len(x)).astype(np.float32)
    expected = np.nan_to_num(x * scale[:, None], nan=-max_value).clip(-max_value, max_value).astype(dtype)
    assert isa_sim.load(name).run(x=x, scale=scale)["y"].tobytes() == expected.tobytes()


def test_let_supports_deep_recursion_and_rejects_infinite_recursion():
    ports = {"target": "gfx950", "in_": "x: u8 = v0", "out": "y: u8 = v0", "expect": "y + 200 == count(200)"}
    assert isa_sim.assemble("v_nop", let="count(n) = x if n == 0 else count(n - 1) + 1", **ports).verify()
    with pytest.raises(isa_sim.Error, match="nesting"):
        isa_sim.assemble("v_nop", let="count(n) = count(n + 1)", **ports).verify()
    with pytest.raises(isa_sim.Error, match="divided by zero"):
        isa_sim.assemble("v_nop", let="count(n) = x // x if n == 0 else count(n - 1)", **ports).verify()
