"""Tests AMD's approximate functions against NumPy, and the equality of their results for equal operands."""

import warnings
from decimal import Context, Decimal

import numpy as np
import pytest

import isa_sim

FUNCTIONS = {
    "rcp": lambda x: 1 / x,
    "rsq": lambda x: 1 / np.sqrt(x),
    "sqrt": np.sqrt,
    "exp": np.exp2,
    "log": np.log2,
}


def assemble_text(text, target="gfx950", **clauses):
    return isa_sim.assemble(text, target=target, allow="missing-wait", **clauses)


def run_function(op, x):
    name = f"f{8 * x.itemsize}"
    source, result = ("v[0:1]", "v[2:3]") if name == "f64" else ("v0", "v2")
    program = assemble_text(
        f"v_{op}_{name} {result}, {source}", in_=f"x: {name} = {source}", out=f"y: {name} = {result}"
    )
    with warnings.catch_warnings(action="ignore", category=isa_sim.OpenValueWarning):
        return program.run(x=x)["y"]


def flush_denormals(x):
    return np.where(abs(x) < np.finfo(x.dtype).tiny, np.copysign(0, x), x)


def list_mismatches(op, x):
    """Return the operands and results for which `run` differs from the rounding of NumPy's long double."""
    flush = flush_denormals if x.dtype == np.float32 else np.asarray
    with np.errstate(all="ignore"):
        exact = FUNCTIONS[op](flush(x).astype(np.longdouble if x.itemsize > 2 else float))
        actual, expected = run_function(op, x), flush(exact.astype(x.dtype))
    is_equal = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    is_mismatch = ~is_equal & ~(np.isnan(actual) & np.isnan(expected))
    return list(zip(x[is_mismatch].tolist(), actual[is_mismatch].tolist(), strict=True))


@pytest.mark.thorough
@pytest.mark.parametrize("op", FUNCTIONS)
def test_run_rounds_every_f16_result_correctly(op):
    assert list_mismatches(op, np.arange(1 << 16, dtype=np.uint16).view(np.float16)) == []


@pytest.mark.thorough
@pytest.mark.parametrize("op", FUNCTIONS)
def test_run_rounds_f32_results_correctly(op):
    rng = np.random.default_rng(0)
    edges = np.array([0, 1, 2**-126, 2**126, 126, 128, 2**-24, 2**-25, np.inf], np.float32).view(np.int32)
    near_edges = (edges[:, np.newaxis] + np.arange(-200, 200, dtype=np.int32)).ravel().view(np.float32)
    samples = rng.integers(0, 1 << 32, 100_000, np.uint32).view(np.float32)
    x = np.concatenate([near_edges, -near_edges, samples, rng.uniform(-150, 150, 50_000).astype(np.float32)])
    assert list_mismatches(op, x) == []


@pytest.mark.slow
@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="needs an extended long double")
@pytest.mark.parametrize("op", ["exp", "log"])
def test_run_rounds_every_f32_result_correctly(op):
    for start in range(0, 1 << 32, 1 << 24):
        assert list_mismatches(op, (np.arange(1 << 24, dtype=np.uint32) + start).view(np.float32)) == []


@pytest.mark.slow
@pytest.mark.parametrize("op", ["rcp", "rsq", "sqrt"])
def test_run_rounds_f64_results_correctly(op):
    x, context = np.random.default_rng(0).integers(1, 0x7FF0 << 48, 1000).view(float), Context(prec=60)
    power = Decimal({"rcp": -1, "rsq": -0.5, "sqrt": 0.5}[op])
    assert run_function(op, x).tolist() == [float(context.power(Decimal(item), power)) for item in x.tolist()]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("text", "claim", "verdict"),
    [
        ("v_rcp_f32 v2, v0", "y == f32(1 / x)", "refuted"),
        ("v_rcp_f32 v2, v0", "abs(y * x - 1) <= 1.01 * 2 ** -23", "proved"),
        ("v_rcp_f32 v2, v0", "abs(y * x - 1) < 2 ** -23", "refuted"),
        ("v_sqrt_f32 v2, v0", "y <= f32(sqrt(x))", "refuted"),
        ("v_exp_f32 v2, v0", "y >= 2", "refuted"),
        ("v_exp_f32 v2, v0", "1.999 < y < 16.001", "proved"),
        ("v_log_f32 v2, v0", "0 <= y < 2.001", "proved"),
    ],
)
def test_proof_covers_one_ulp(text, claim, verdict):
    program = assemble_text(text, in_="x: f32 = v0", out="y: f32 = v2", assume="1 <= x <= 4", expect=claim)
    assert program.verify().verdict == verdict


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "verdict"), [(2, "proved"), (1, "refuted")])
def test_product_with_reciprocal_is_within_two_ulps(limit, verdict):
    clauses = {"in_": "x: f32 = v0", "out": "y: f32 = v2", "assume": "1 < x < 100"}
    text, claim = "v_rcp_f32 v1, 2.0\nv_mul_f32 v2, v0, v1", f"ulps(y, f32(x / 2)) <= {limit}"
    assert assemble_text(text, expect=claim, **clauses).verify().verdict == verdict


@pytest.mark.thorough
def test_threads_of_different_waves_agree():
    text = """
        v_and_b32 v6, 0x3ff, v31
        v_lshlrev_b32 v6, 2, v6
        v_mov_b32 v7, 0
        v_lshl_add_u64 v[4:5], v[6:7], 0, v[0:1]
        v_lshl_add_u64 v[6:7], v[6:7], 0, v[2:3]
        global_load_dword v8, v[4:5], off
        v_rcp_f32 v8, v8
        global_store_dword v[6:7], v8, off"""
    clauses = {"launch": "block=128", "in_": "x: f32[128] = [v[0:1]]", "out": "y: f32[128] = [v[2:3]]"}
    assert (
        assemble_text(text, expect="y[0] == y[99] or x[0] != x[99]", **clauses).verify().verdict == "proved"
    )


def verify_two_reciprocals(text, claim, target="gfx950", **clauses):
    ports = {"in_": ["a: f32 = v0", "b: f32 = v1"], "out": ["y: f32 = v2", "z: f32 = v3"]}
    return assemble_text(text, target, expect=claim, **ports | clauses).verify()


def test_two_instructions_agree_on_one_operand():
    assert verify_two_reciprocals("v_rcp_f32 v2, v0\nv_rcp_iflag_f32 v3, v0", "y == z").verdict == "proved"


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("text", "claim", "clauses"),
    [
        ("v_rcp_f32 v2, v0\nv_rcp_f32 v3, v1", "y == z or a != b", {}),
        ("v_rcp_f32 v2, v0\nv_mov_b32 v3, 0", "y == at(y, lane ^ 1) or a != at(a, lane ^ 1)", {}),
        (
            "v_log_f32 v2, s0\nv_s_log_f32 s1, s0\nv_mov_b32 v3, s1",
            "y == z and y == at(y, 0)",
            {"target": "gfx1201", "in_": "a: f32 = s0"},
        ),
    ],
)
def test_equal_operands_have_equal_results(text, claim, clauses):
    assert verify_two_reciprocals(text, claim, **clauses).verdict == "proved"


@pytest.mark.thorough
def test_counterexample_has_different_operands():
    # Only the errors can make the results equal, since the rounded reciprocals differ.
    clauses = {
        "in_": ["a: f16 = v0", "b: f16 = v1"],
        "out": ["y: f16 = v2", "z: f16 = v3"],
        "assume": ["1 <= a < 1.2", "1 <= b < 1.2"],
        "expect": "(y == z) == (a == b)",
    }
    program = assemble_text("v_rcp_f16 v2, v0\nv_rcp_f16 v3, v1", **clauses)
    example = program.verify().counterexample
    assert example.inputs["a"] != example.inputs["b"]
    assert any("the error of rcp_f16" in name for name in example.open)
