"""Tests results that the manuals omit, or on which they disagree with rocjitsu or LLVM's constant folder."""

import itertools

import pytest

import isa_sim

MIN_NORMAL = 0x00800000
FLUSH_DENORMALS = "MODE.FP_DENORM = 0"


def assert_possible_results(target, text, sources, expected, settings=(), width=32):
    """Assert that `v3` can have each of the `expected` bit patterns, and no other."""
    settings = [*settings, *(f"v{index} = {bits}" for index, bits in enumerate(sources))]
    program = isa_sim.assemble(
        text,
        target=target,
        set=settings,
        out=f"y: b{width} = v3",
        expect=f"y in {list(expected)}",
        refute=[f"y != {bits}" for bits in expected],
    )
    assert program.verify()


@pytest.mark.parametrize(
    ("target", "mode", "value", "expected"),
    [
        ("gfx1201", 0, 2.5, [2]),
        ("gfx1201", 0, 8.75, [9]),
        ("gfx1200", 1, 254.25, [255]),
        ("gfx1201", 2, 8.75, [8]),
        ("gfx1201", 3, 300.5, [255]),
        ("gfx1201", 12, 8.75, [9]),
        ("gfx942", 1, 0.25, [0, 1]),
        ("gfx950", 0, 8.75, [8, 9]),
        ("gfx1250", 2, 8.75, [8, 9]),
    ],
)
def test_byte_conversion_rounds_by_mode(target, mode, value, expected):
    settings = [f"MODE.FP_ROUND = {mode}"]
    assert_possible_results(target, "v_cvt_pk_u8_f32 v3, v0, 0, 0", [f"f32({value})"], expected, settings)


@pytest.mark.parametrize(("denormal_mode", "expected"), [(15, [1]), (14, [0])])
def test_byte_conversion_flushes_its_source(denormal_mode, expected):
    settings = ["MODE.FP_ROUND = 1", f"MODE.FP_DENORM = {denormal_mode}"]
    assert_possible_results("gfx1201", "v_cvt_pk_u8_f32 v3, v0, 0, 0", [1], expected, settings)


@pytest.mark.parametrize(
    ("target", "text", "sources", "width", "expected"),
    [
        ("gfx1201", "v_cvt_f16_f32 v3, v0", [0x387FEFFF], 16, [0]),
        ("gfx1201", "v_cvt_f16_f32 v3, v0", [0x387FF000], 16, [0x400]),
        ("gfx1201", "v_cvt_f16_f32 v3, v0", [0xB87FE000], 16, [0x8000]),
        ("gfx1201", "v_cvt_f32_f64 v3, v[0:1]", [0xE0000000, 0x380FFFFF], 32, [0]),
        ("gfx1201", "v_mul_f32 v3, v0, v1", [MIN_NORMAL, 0x3F7FFFFF], 32, [0]),
        ("gfx1201", "v_mul_f32 v3, v0, v1", [MIN_NORMAL + 1, 0x3F7FFFFE], 32, [MIN_NORMAL]),
        ("gfx1201", "v_fma_f32 v3, v0, v1, 0", [MIN_NORMAL, 0x3F7FFFFF], 32, [0]),
        ("gfx1201", "v_fma_f16 v3, v0, v1, 0", [0x400, 0x3BFF], 16, [0]),
        ("gfx1201", "v_mul_f16 v3, v0, v1", [0x400, 0x3BFF], 16, [0, 0x400]),
        ("gfx1201", "v_ldexp_f32 v3, v0, -1", [0x00FFFFFF], 32, [0, MIN_NORMAL]),
        ("gfx942", "v_cvt_f16_f32 v3, v0", [0x387FE000], 16, [0, 0x400]),
        ("gfx942", "v_mul_f32 v3, v0, v1", [MIN_NORMAL, 0x3F7FFFFF], 32, [0, MIN_NORMAL]),
        ("gfx942", "v_pk_mul_f16 v3, v0, v1", [0x400, 0x3BFF], 16, [0, 0x400]),
        ("gfx950", "v_fma_mixlo_f16 v3, v0, 1.0, 0 op_sel_hi:[0,1,0]", [0x387FE000], 16, [0, 0x400]),
        ("gfx950", "v_cvt_pk_f16_f32 v3, v0, 0", [0x387FE000], 16, [0, 0x400]),
        ("gfx1250", "v_cvt_pk_f16_f32 v3, v0, 0", [0x387FF000], 16, [0x400]),
    ],
)
def test_underflow_is_detected_at_full_precision(target, text, sources, width, expected):
    assert_possible_results(target, text, sources, expected, [FLUSH_DENORMALS], width)


@pytest.mark.parametrize(("source", "expected"), [(0x387FE000, [0]), (0x387FE001, [0x400])])
def test_underflow_threshold_follows_the_rounding_direction(source, expected):
    assert_possible_results(
        "gfx1201", "v_cvt_f16_f32 v3, v0", [source], expected, [FLUSH_DENORMALS, "MODE.FP_ROUND = 4"], 16
    )


@pytest.mark.parametrize(("target", "suffix", "width"), [("gfx942", "f32", 32), ("gfx1201", "num_f16", 16)])
def test_zero_median_is_unspecified_only_if_references_disagree(target, suffix, width):
    sign, one = 1 << width - 1, {32: 0x3F800000, 16: 0x3C00}[width]
    order = [sign | one, sign, 0, one]
    for sources in itertools.product(order, repeat=3):
        # The manuals' pseudocode removes the first source that compares equal to the maximum.
        maximum, remaining = max(sources, key=order.index), list(sources)
        remaining.remove(next(x for x in sources if x == maximum or {x, maximum} == {0, sign}))
        expected = {max(remaining, key=order.index), sorted(sources, key=order.index)[1]}
        assert_possible_results(target, f"v_med3_{suffix} v3, v0, v1, v2", sources, expected, width=width)


def test_maximum_of_quiet_and_signaling_nan_returns_either():
    assert_possible_results(
        "gfx1201", "v_maximum_f32 v3, v0, v1", [0x7FC00001, 0x7F800002], [0x7FC00001, 0x7FC00002]
    )
