"""Tests loop termination, the timeout in each phase, and that claim repair does not hide a defect."""

import time

import pytest

import isa_sim


def build_nested_loops(bounds):
    """Return PTX that counts the iterations of a loop nest with one level for each of `bounds`."""
    code = "add.u32 d, d, 1;"
    for level in range(len(bounds)):
        code = (
            f"mov.u32 j{level}, 0; L{level}: {code} add.u32 j{level}, j{level}, 1;\n"
            f"setp.lt.u32 p{level}, j{level}, n{level}; @p{level} bra L{level};\n"
        )
    names = [f"n{level}" for level in range(len(bounds))]
    return isa_sim.assemble(
        f"mov.u32 d, 0; {code}",
        target="sm_80",
        in_=[f"{name}: u32" for name in names],
        out="y: u32 = d",
        assume=[f"1 <= {name} <= {bound}" for name, bound in zip(names, bounds, strict=True)],
        expect=f"y == {' * '.join(names)}",
    )


@pytest.mark.parametrize("bounds", [(3, 3, 2), (11, 3), (2, 13)])
def test_nested_data_dependent_loops_terminate(bounds):
    assert build_nested_loops(bounds).verify().verdict == "proved"


HEADER = "//@ target {0}\n//@ in x: u32 = {1}\n//@ out y: u32 = {1}\n//@ expect y == x\n"
SLOW_PHASES = {
    "parsing PTX": HEADER.format("sm_80", "a") + "add.u32 a, a, 3; xor.b32 a, a, 5;\n" * 200_000,
    "parsing AMD": HEADER.format("gfx942", "v0") + "v_add_u32 v0, 3, v0\n" * 200_000,
    "parsing IPU": HEADER.format("ipu21", "$m0") + "add $m0, $m0, 3\n" * 300_000,
    "assumptions": HEADER.format("sm_80", "a")
    + "//@ assume f16(x * k / 7) != 3 for k in range(60000)\nmov.b32 a, a;",
    "claims": HEADER.format("sm_80", "a")
    + "//@ expect f16(y * k / 7) != 3 for k in range(60000)\nmov.b32 a, a;",
    "lowering": "//@ target sm_80\n//@ in x: f64[2] = a, b\n//@ out y: f64 = a\n//@ expect y != 1.25\n"
    + "div.rn.f64 a, a, b; fma.rn.f64 a, a, a, b;\n" * 400,
}


@pytest.mark.parametrize("phase", SLOW_PHASES)
@pytest.mark.thorough
def test_timeout_bounds_each_phase_of_verify_command(phase, run_isa_sim, tmp_path):
    resource = pytest.importorskip("resource")
    (tmp_path / "slow").write_text(SLOW_PHASES[phase])
    start_time = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    result = run_isa_sim("verify", "slow", "--timeout", 1, "--threads", 1)
    assert (result.returncode, "timeout expired" in result.stdout) == (3, True)
    assert (
        resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start_time < 6
    )  # minutes without the timeout


def test_timeout_bounds_compare():
    program, start_time = isa_sim.assemble(SLOW_PHASES["assumptions"]), time.process_time()
    assert isa_sim.compare(program, program, timeout=0.5).verdict == "undecided"
    assert time.process_time() - start_time < 4


def test_expired_deadline_does_not_affect_next_verification():
    assert isa_sim.assemble(SLOW_PHASES["claims"]).verify(timeout=0.01).verdict == "undecided"
    assert isa_sim.load("aphrodite/u4b8_to_f16").verify().verdict == "proved"


FP8_HEADER = "//@ target sm_90\n//@ in x: f32 = a\n//@ out y: e4m3 = d\n"
TO_FP8 = "cvt.rn.satfinite.e4m3x2.f32 d, a, a;"


@pytest.mark.parametrize(
    "text",
    [
        f"{FP8_HEADER}//@ expect not isnan(y)\n{TO_FP8}",
        f"{FP8_HEADER}//@ assume iszero(x)\n//@ expect not isnan(y)\ndiv.rn.f32 a, a, a; {TO_FP8}",
        f"{FP8_HEADER}//@ assume iszero(x)\n//@ expect y == 1\ndiv.rn.f32 a, a, a; {TO_FP8}",
        f"{FP8_HEADER}//@ assume isnan(x)\n//@ expect isnan(y)\nmax.f32 a, a, 0f00000000; {TO_FP8}",
        f"{FP8_HEADER}//@ expect isnan(x) or y >= 0\n{TO_FP8}",
        "//@ target sm_80\n//@ in x: f16 = a\n//@ out y: f16 = d\n//@ expect not isinf(y)\nmov.b16 d, a;",
    ],
)
def test_diagnosis_does_not_reinterpret_a_port_to_hide_a_defect(text):
    report = isa_sim.assemble(text).verify()
    clauses = report.diagnosis.nearest.clauses if report.diagnosis.nearest else []
    assert report.verdict == "refuted" and not report.diagnosis.is_cut_short
    assert not [clause for clause in clauses if clause.startswith(("in ", "out "))]
