"""The samplers find the defects of quantizers without the solver. NumPy and ml_dtypes confirm each model."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import isa_sim
from isa_sim.claims.obligations import build_claim_evaluator, evaluate_elements
from isa_sim.ir.integers import conjoin
from isa_sim.verifier.boundary_search import find_model_at_boundaries, find_model_at_scaled_ties
from isa_sim.verifier.options import Options
from isa_sim.verifier.sampling import find_model_by_sampling
from isa_sim.verifier.verification import Verification

DTYPES = {"f32": np.float32, "bf16": ml_dtypes.bfloat16, "f16": np.float16}
RECIPROCAL = "rcp.rn.f32 r, s; mul.rn.f32 t, v, r;"
DIVIDE = "div.rn.f32 t, v, s;"
TO_E4M3 = "cvt.rn.satfinite.e4m3x2.f32 d, t, t;"


def to_e4m3(value):
    return np.clip(value, -448, 448).astype(ml_dtypes.float8_e4m3fn)


def round_half_away(value):
    return np.trunc(np.float64(value) + np.copysign(0.5, value))


# The output format, the claim, the code, and a NumPy function that tells whether the two differ.
SCALING_DEFECTS = {
    "reciprocal": (
        "e4m3",
        "e4m3(f32(x / s), saturate=True)",
        RECIPROCAL + TO_E4M3,
        lambda x, s: to_e4m3(x * (1 / s)) != to_e4m3(x / s),
    ),
    "double rounding through f32": (
        "f16",
        "f16(x * s)",
        "mul.rn.f32 t, v, s; cvt.rn.f16.f32 d, t;",
        lambda x, s: np.float16(x * s) != np.float16(np.float64(x) * np.float64(s)),
    ),
    "double rounding through f16": (
        "e4m3",
        "e4m3(f32(x / s), saturate=True)",
        DIVIDE + "cvt.rn.f16x2.f32 h, t, t; cvt.rn.satfinite.e4m3x2.f16x2 d, h;",
        lambda x, s: to_e4m3(np.float16(x / s)) != to_e4m3(x / s),
    ),
    "double rounding through bf16": (
        "e4m3",
        "e4m3(f32(x / s), saturate=True)",
        DIVIDE + "cvt.rn.bf16.f32 h, t; cvt.f32.bf16 t, h;" + TO_E4M3,
        lambda x, s: to_e4m3(np.float32((x / s).astype(ml_dtypes.bfloat16))) != to_e4m3(x / s),
    ),
    "ties away from zero": (
        "s8",
        "s8(f32(x / s), saturate=True, nan=0)",
        DIVIDE + "copysign.f32 u, t, 0.5; add.rz.f32 t, t, u; cvt.rzi.sat.s8.f32 d, t;",
        lambda x, s: round_half_away(x / s) != np.rint(x / s),
    ),
}


def build_failure_condition(text):
    """Return the bindings of the program `text`, and the condition that refutes its first claim element."""
    bindings = isa_sim.assemble(f"//@ target sm_90\n{text}").bindings
    verification = Verification("test", bindings, Options())
    evaluator = build_claim_evaluator(bindings, verification.execute_symbolically())
    element = evaluate_elements(bindings.clauses.get_by_kind("expect")[0], evaluator)[0]
    return bindings, element.failure_condition & conjoin(verification.assumptions)


def decode_inputs(bindings, model):
    """Return an array with the values of each input port in `model`."""
    assert model is not None
    return [
        np.array(
            [model.get(bindings.get_input_encoding(port, index), 0) for index in range(port.element_count)],
            f"u{port.format.width // 8}",
        )
        .view(DTYPES[port.format.name])
        .astype(np.float32)
        for port in bindings.inputs
    ]


def sample_block(fmt, count, assumption, claim):
    """Return the elements of a sampled counterexample to `claim` about `count` inputs of format `fmt`."""
    bindings, condition = build_failure_condition(
        f"//@ in x: {fmt}[{count}] = [p]\n//@ assume {assumption}\n//@ expect {claim}\nmov.b64 d, p;"
    )
    return decode_inputs(bindings, find_model_by_sampling(condition))[0]


@pytest.mark.parametrize("fmt", DTYPES)
@pytest.mark.parametrize("defect", SCALING_DEFECTS)
def test_boundary_search_finds_ties_after_scaling(defect, fmt):
    output_format, claim, code, is_different = SCALING_DEFECTS[defect]
    widen = "mov.f32 v, x;" if fmt == "f32" else f"cvt.f32.{fmt} v, x;"
    bindings, condition = build_failure_condition(
        f"//@ in x: {fmt}\n//@ in s: f32\n//@ out y: {output_format} = d\n//@ assume 1.1 <= s <= 1.2\n"
        f"//@ expect y == {claim}\n{widen}{code}"
    )
    (x,), (s,) = decode_inputs(bindings, find_model_at_scaled_ties(condition))
    assert 1.1 <= s <= 1.2
    assert is_different(x, s)


def test_boundary_search_finds_tie_after_scaling_by_block_maximum():
    maximum = "".join(
        f"ld.global.f32 t, [p+{4 * index}]; abs.f32 t, t; max.f32 m, m, t;" for index in range(16)
    )
    bindings, condition = build_failure_condition(
        "//@ in x: f32[16] = [p]\n//@ out y: e4m3 = d\n//@ assume 2 ** -20 < abs(x[i]) < inf\n"
        "//@ expect y == e4m3(f32(x[5] / f32(max(abs(x[k]) for k in range(16)) / 448)), saturate=True)\n"
        f"mov.f32 m, 0.0; {maximum} div.rn.f32 s, m, 448.0; ld.global.f32 v, [p+20]; {RECIPROCAL}{TO_E4M3}"
    )
    (x,) = decode_inputs(bindings, find_model_at_boundaries(condition, 60))
    assert SCALING_DEFECTS["reciprocal"][3](x[5], np.abs(x).max() / np.float32(448))


def test_boundary_search_finds_double_rounding_through_f64():
    bindings, condition = build_failure_condition(
        "//@ in x: f32[3] = a, b, c\n//@ out y: f32 = d\n//@ assume 1.1 < x[0] < 1.2 and 1.3 < x[1] < 1.4\n"
        "//@ expect y == f32(x[0] * x[1] + x[2])\n"
        "cvt.f64.f32 A, a; cvt.f64.f32 B, b; cvt.f64.f32 C, c; fma.rn.f64 D, A, B, C; cvt.rn.f32.f64 d, D;"
    )
    a, b, c = map(float, decode_inputs(bindings, find_model_at_boundaries(condition, 60))[0])
    exact, actual = Fraction(a) * Fraction(b) + Fraction(c), np.float32(a * b + c)
    neighbors = np.nextafter(actual, np.float32([-np.inf, np.inf]))
    assert min(abs(Fraction(float(value)) - exact) for value in neighbors) < abs(
        Fraction(float(actual)) - exact
    )


def test_boundary_search_finds_no_model_of_true_claim():
    _, condition = build_failure_condition(
        "//@ in x: f32 = v\n//@ in s: f32\n//@ out y: f32 = t\n//@ assume 1 <= s <= 2 and 1 <= x <= 2\n"
        f"//@ expect ulps(y, f32(x / s)) <= 2\n{RECIPROCAL}"
    )
    assert find_model_at_boundaries(condition, 0) is None


@pytest.mark.parametrize(
    ("claim", "is_expected_block"),
    [
        ("any(x[k] != 0 for k in range(64))", lambda x: not x.any()),
        ("x[0] <= 1 or any(x[k] != x[0] for k in range(64))", lambda x: x[0] > 1 and len(set(x)) == 1),
        (
            "iszero(x[37]) or any(not iszero(x[k]) for k in range(64) if k != 37)",
            lambda x: np.flatnonzero(x).tolist() == [37],
        ),
        (
            "x[0] == x[1] or any(not 0 < abs(x[k]) < 2 ** -120 for k in range(64))",
            lambda x: x.all() and np.abs(x).max() < 2.0**-120,
        ),
        (
            "x[0] == x[1] or any(abs(x[k]) < 2 ** 125 for k in range(64))",
            lambda x: np.abs(x).min() >= 2.0**125 and np.isfinite(x).all(),
        ),
    ],
    ids=["all zero", "all equal", "one-hot", "tiny", "huge"],
)
def test_sampling_finds_special_blocks(claim, is_expected_block):
    assert is_expected_block(sample_block("f32", 64, "abs(x[i]) < inf", claim))


def test_sampling_finds_sum_that_overflows_only_at_end_of_range():
    x = sample_block("f16", 32, "abs(x[i]) <= 2048", "not isinf(f16(sum(x[k] for k in range(32))))")
    assert np.abs(x).max() <= 2048
    assert abs(x.sum()) >= 65520


@pytest.mark.parametrize(("count", "low", "high"), [(1024, 1, 2), (64, 1234.5, 1234.51)])
def test_samples_satisfy_assumption_of_every_element(count, low, high):
    x = sample_block("f32", count, f"{low} <= x[i] <= {high}", "x[3] <= x[4]")
    assert low <= x.min() and x.max() <= high
    assert x[3] > x[4]


def test_samples_satisfy_different_assumption_for_each_element():
    x = sample_block("f32", 24, "2 * i + 33 <= x[i] <= 2 * i + 33.5", "x[3] == 39")
    assert ((x - 2 * np.arange(24) >= 33) & (x - 2 * np.arange(24) <= 33.5)).all()
    assert x[3] != 39
