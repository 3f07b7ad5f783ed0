"""Error bounds of quantizers with two wide inputs, which neither a sweep nor z3 decides."""

import itertools

import pytest

import isa_sim

# For each output format: the largest value, its exponent, and half of the ULP there.
OUTPUTS = {
    "e4m3": (448, 8, 16),
    "e5m2": (57344, 15, 4096),
    "e2m1": (6, 2, 1),
    "s8": (127, 6, 0.5),
    "s4": (7, 2, 0.5),
}
WIDENINGS = {"f32": "mov.b32", "f16": "cvt.f32.f16", "bf16": "cvt.f32.bf16"}
SCALINGS = {
    "divide": "div.rn.f32 s, a, {limit}.0; div.rn.f32 w, v, s;",
    "reciprocal": "div.rn.f32 s, a, {limit}.0; rcp.rn.f32 r, s; mul.rn.f32 w, v, r;",
    "inverse": "div.rn.f32 s, a, {limit}.0; div.rn.f32 r, {limit}.0, a; mul.rn.f32 w, v, r;",
    "epsilon": "add.rn.f32 b, a, 1e-12; div.rn.f32 s, b, {limit}.0; div.rn.f32 w, v, s;",
    "clamp": "max.f32 b, a, 1e-4; div.rn.f32 s, b, {limit}.0; div.rn.f32 q, v, s;"
    "min.f32 p, q, {limit}.0; max.f32 w, p, -{limit}.0;",
    "exponent": "shr.u32 e, a, 23; sub.s32 e, e, {exponent}; max.s32 e, e, 1; shl.b32 s, e, 23;"
    "sub.s32 r, 254, e; shl.b32 r, r, 23; mul.rn.f32 w, v, r;",
}
NARROWINGS = {
    "s8": "cvt.rni.sat.s8.f32 y, w;",
    "s4": "cvt.rni.s32.f32 n, w; max.s32 n, n, -8; min.s32 y, n, 7;",
}


def verify_quantizer(input_format, output_format, scaling, claim):
    limit, exponent, _ = OUTPUTS[output_format]
    source = f"""
        //@ target sm_100a
        //@ in x: {input_format}
        //@ in m: {input_format}
        //@ out y: {output_format}
        //@ out s: f32
        //@ assume 2 ** -20 <= m < inf and abs(x) <= m
        //@ let error = abs(y * s - x)
        {WIDENINGS[input_format]} v, x; {WIDENINGS[input_format]} a, m;
        {SCALINGS[scaling].format(limit=limit, exponent=exponent)}
        {NARROWINGS.get(output_format, f"cvt.rn.satfinite.{output_format}x2.f32 y, w, w;")}
    """
    return isa_sim.assemble(source, expect=claim).verify(threads=1)


def format_limit(output_format, scaling):
    """Return the supremum of the error if the scale is exact, as derived from the spacing of the format."""
    limit, exponent, half_ulp = OUTPUTS[output_format]
    if scaling == "exponent":  # the quotient approaches 2 ** (exponent + 1), where it saturates
        return f"m * max(1 - {limit} / {2 ** (exponent + 1)}, {half_ulp} / {2**exponent})"
    return f"{'max(m, 1e-4)' if scaling == 'clamp' else 'm'} * {half_ulp} / {limit}"


@pytest.mark.parametrize(
    "case",
    [
        ("bf16", "e2m1", "exponent"),
        pytest.param(("f32", "s8", "divide"), marks=pytest.mark.thorough),
        *(
            pytest.param(case, marks=pytest.mark.slow)
            for case in itertools.product(WIDENINGS, OUTPUTS, SCALINGS)
        ),
    ],
    ids="-".join,
)
def test_absolute_bound_is_proved(case):
    report = verify_quantizer(*case, f"error <= {format_limit(*case[1:])} * 1.0001")
    assert report.verdict == "proved"
    assert "intervals" in report.method


@pytest.mark.thorough
@pytest.mark.parametrize("factor, verdict", [("1.00001", "proved"), ("0.99999", "refuted")])
def test_bound_that_is_relative_for_normal_results(factor, verdict):
    claim = f"error <= max(abs(x) / 17, s * 2 ** -10) * {factor}"
    assert verify_quantizer("f32", "e4m3", "reciprocal", claim).verdict == verdict


@pytest.mark.thorough
def test_bound_that_ignores_the_rounding_of_the_scale_is_refuted():
    assert verify_quantizer("f32", "e4m3", "divide", "error <= m / 28").verdict == "refuted"


@pytest.mark.thorough
@pytest.mark.parametrize(
    "target, output_format, code",
    [
        (
            "gfx942",
            "e4m3fnuz",
            "v_sub_u32 v4, 254, v2\n v_lshlrev_b32 v4, 23, v4\n v_mul_f32 v4, v0, v4\n"
            "v_med3_f32 v4, v4, v6, -v6\n v_cvt_pk_fp8_f32 v5, v4, v4",
        ),
        ("gfx950", "e2m1", "v_cvt_scalef32_pk_fp4_f32 v5, v0, v0, v3"),
    ],
    ids=["gfx942", "gfx950"],
)
def test_amd_quantizer_with_a_power_of_two_scale(target, output_format, code):
    exponent, divisor = {"e4m3fnuz": (7, 16), "e2m1": (2, 4)}[output_format]
    source = f"""
        //@ target {target}
        //@ in x: f32 = v0
        //@ in m: f32 = v1
        //@ out y: {output_format} = v5
        //@ out s: f32 = v3
        //@ assume 2 ** -100 <= m < inf and abs(x) <= m
        v_mov_b32 v6, 240.0
        v_bfe_u32 v2, v1, 23, 8
        v_subrev_u32 v2, {exponent}, v2
        v_lshlrev_b32 v3, 23, v2
        {code}
    """
    report = isa_sim.assemble(source, expect=f"abs(y * s - x) <= m / {divisor}").verify(threads=1)
    assert (report.verdict, "intervals" in report.method) == ("proved", True)
