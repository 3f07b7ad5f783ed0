"""Checks against a reference function with a tolerance in ULPs."""

import numpy as np
import pytest

import isa_sim
from isa_sim.testing import assert_proved, assert_refuted, check


def assemble_copy(input_format, output_format=None, **clauses):
    ports = {"in_": f"x: {input_format} = a", "out": f"y: {output_format or input_format} = b"}
    return isa_sim.assemble("mov.b16 b, a;", target="sm_80", **ports, **clauses)


def test_tolerance_is_the_greatest_distance_that_numpy_measures():
    program = isa_sim.assemble(
        "mul.rn.f16 t, a, a; mul.rn.f16 t, t, t; mul.rn.f16 b, t, t;",
        target="sm_80",
        in_="x: f16 = a",
        out="y: f16 = b",
        assume="1 <= x <= 2",
    )

    def compute_power(x):
        return x.astype(np.float64) ** 8

    x = np.arange(0x3C00, 0x4001, dtype=np.uint16).view(np.float16)
    actual, expected = np.square(np.square(np.square(x))), compute_power(x).astype(np.float16)
    distances = np.abs(actual.view(np.int16) - expected.view(np.int16))
    assert distances.max() > 2
    report = assert_proved(program, reference=compute_power, ulps=distances.max())
    assert f"with a tolerance of {distances.max()} ULPs for y" in report.notes
    report = assert_refuted(program, reference=compute_power, ulps=distances.max() - 1)
    assert report.diagnosis.count.failing == (distances == distances.max()).sum()
    assert f"by more than {distances.max() - 1} ULPs" in report.counterexample.message


@pytest.mark.parametrize(
    ("fmt", "actual", "expected", "min_tolerance"),
    [
        ("f16", "0", -0.0, 0),
        ("f16", "2 ** -24", -(2.0**-24), 2),
        ("f16", "1", 1 + 2.0**-12, 0),
        ("f16", "65504", 1e9, 1),
        ("f16", "nan", np.nan, 0),
        ("f16", "inf", np.nan, None),
        ("f16", "nan", 1.0, None),
        ("e4m3", "448", 1000.0, None),
        ("e2m1", "6", np.nan, None),
        ("s8", "127", 130.0, 3),
        ("s8", "-2", 0.5, 2),
        ("u4b8", "-8", -9.4, 1),
        ("u8", "0", 2.0**40, None),
        ("u8", "0", np.nan, None),
        ("u8", "255", np.inf, None),
    ],
)
def test_distance_of_special_values(fmt, actual, expected, min_tolerance):
    program = assemble_copy(fmt, assume=f"x == {actual}")

    def get_verdict(ulps):
        return check(program, lambda x: np.full(len(x), expected), ulps=ulps).verdict

    if min_tolerance is None:
        assert get_verdict(1 << 20) == "refuted"
    else:
        assert get_verdict(min_tolerance) == "proved"
        assert min_tolerance == 0 or get_verdict(min_tolerance - 1) == "refuted"


def test_tolerance_applies_only_to_the_named_ports():
    program = isa_sim.assemble(
        "mov.b16 b, a; mov.b16 c, a;", target="sm_80", in_="x: u8 = a", out=["y: u8 = b", "z: u8 = c"]
    )
    assert check(program, lambda x: (x ^ 1, x), ulps={"y": 1})
    assert not check(program, lambda x: (x, x ^ 1), ulps={"y": 1})
    assert check(program, lambda x: (x ^ 1, x ^ 1), ulps=1)


def test_tolerance_must_cover_fused_and_unfused_arithmetic():
    program = isa_sim.assemble(
        "mul.f16 t, a, a; sub.f16 b, t, a;",
        target="sm_80",
        in_="x: f16 = a",
        out="y: f16 = b",
        assume="1.25 <= x <= 2",
    )

    def compute_unfused(x):
        return x * x - x

    x = np.arange(0x3D00, 0x4001, dtype=np.uint16).view(np.float16)
    fused = compute_unfused(x.astype(np.float64)).astype(np.float16)
    max_distance = np.abs(fused.view(np.int16) - compute_unfused(x).view(np.int16)).max()
    assert_proved(program, reference=compute_unfused, ulps=max_distance)
    assert assert_refuted(program, reference=compute_unfused, ulps=max_distance - 1).counterexample.open


def test_wide_unspecified_value_within_tolerance_is_undecided():
    program = assemble_copy("u8", "u16")
    assert check(program, lambda x: x, ulps=255).verdict == "refuted"
    report = check(program, lambda x: x, ulps=0xFF00)
    assert report.verdict == "undecided" and "unspecified values" in report.reason


@pytest.mark.parametrize(
    ("fmt", "ulps", "message"),
    [
        ("f16", -1, "must be an integer from 0"),
        ("f16", 0.5, "got 0.5"),
        ("f16", True, "got True"),
        ("f16", {"yy": 1}, "Did you mean `y`"),
        ("b16", 1, "not raw bits"),
    ],
)
def test_invalid_tolerance_raises_error(fmt, ulps, message):
    with pytest.raises(isa_sim.Error, match=message):
        check(assemble_copy(fmt), lambda x: x, ulps=ulps)


def test_tolerance_requires_a_reference():
    with pytest.raises(isa_sim.Error, match="`ulps` requires `reference`"):
        assert_proved("deepspeed/f16_to_f32", ulps=1)
