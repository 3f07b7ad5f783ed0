"""Compares rounded square roots with NumPy, and with their definition in fractions."""

from fractions import Fraction

import numpy as np
import pytest

import isa_sim


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@np.errstate(invalid="ignore")
@pytest.mark.filterwarnings("ignore::isa_sim.OpenValueWarning")
def test_directed_square_roots_enclose_exact_root(dtype):
    name, rng = f"f{np.finfo(dtype).bits}", np.random.default_rng(0)
    x = np.concatenate([abs(np.frombuffer(rng.bytes(1600), dtype)), np.arange(20, dtype=dtype) ** 2])
    x = np.append(x[np.isfinite(x)], np.finfo(dtype).smallest_subnormal * dtype([1, 2, 3]))
    text = "".join(f"sqrt.{mode}.{name} {mode}, x;" for mode in ("rn", "rm", "rp"))
    outputs = [f"{mode}: {name}" for mode in ("rn", "rm", "rp")]
    results = isa_sim.assemble(text, target="sm_90", in_=f"x: {name}", out=outputs).run(x=x)
    np.testing.assert_array_equal(results["rn"], np.sqrt(x))
    for square, lower, upper in zip(x.tolist(), results["rm"], results["rp"], strict=True):
        assert Fraction(float(lower)) ** 2 <= square <= Fraction(float(upper)) ** 2
        assert upper == (
            lower if Fraction(float(lower)) ** 2 == square else np.nextafter(lower, dtype("inf"))
        )


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("d == f32(sqrt(x))", "proved"),
        ("d == f32(sqrt(x * x / x)) or iszero(x)", "proved"),
        ("u16(d, round='down') == u16(sqrt(x), round='down')", "proved"),
        ("d == f32(sqrt(x), round='up')", "refuted"),
    ],
)
def test_claim_rounds_square_root(claim, verdict):
    clauses = {"in_": "x: f16", "out": "d: f32", "assume": "0 <= x < inf", "expect": claim}
    program = isa_sim.assemble("cvt.f32.f16 t, x; sqrt.rn.f32 d, t;", target="sm_90", **clauses)
    assert program.verify().verdict == verdict


def test_unrounded_square_root_is_error():
    with pytest.raises(isa_sim.Error, match="a square root, which must be rounded first"):
        isa_sim.assemble(
            "mov.f32 d, x;", target="sm_90", in_="x: f32", out="d: f32", expect="d < sqrt(x) + 1"
        ).verify()
