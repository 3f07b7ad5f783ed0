"""Regression programs for unsound verdicts. The file name or a table below has the expected verdict."""

import shutil
import time
from pathlib import Path

import pytest

import isa_sim

DATA_DIRECTORY = Path(__file__).parent.parent / "data" / "soundness"
EXIT_CODES = {"proved": 0, "refuted": 1, "error": 2}
# These files have no well-defined verdict, so verification must raise the specified error.
EXPECTED_ERRORS = {
    "all_of_nothing.error.ptx": "covers no element",
    "c_reopened_namespace.refuted.cu": "-D MASK=VALUE",
    "generator_under_or.refuted.ptx": "expected true or false, got a list",
    "or_constant.error.ptx": "expected true or false, got an integer",
    "output_never_claimed.error.ptx": "is true for all output values",
    "version_too_old.error.ptx": r"\.version",
}
CLI_TEST_FILES = ["compare_raw_flag.refuted.ptx", "npy_bf16_as_f16.error.ptx"]
EXPECTED_VERDICTS = {
    path.name: path.suffixes[0][1:]
    for path in sorted(DATA_DIRECTORY.glob("*.*.*"))
    if path.name not in (*EXPECTED_ERRORS, *CLI_TEST_FILES)
} | {
    "byte_round_nearest.s": "proved",
    "byte_round_up.s": "refuted",
    "flush_boundary_cvt.s": "refuted",
    "flush_boundary_mul.s": "refuted",
    "median_zero_sign.s": "refuted",
}
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[needs_nvcc] * name.startswith("asm_overlap")) for name in EXPECTED_VERDICTS],
)
def test_regression_file_has_expected_verdict(name):
    assert isa_sim.load(DATA_DIRECTORY / name).verify().verdict == EXPECTED_VERDICTS[name]


@pytest.mark.parametrize("name", EXPECTED_ERRORS)
def test_invalid_regression_file_is_rejected(name):
    with pytest.raises(isa_sim.Error, match=EXPECTED_ERRORS[name]) as error_info:
        isa_sim.load(DATA_DIRECTORY / name).verify()
    assert error_info.value.location.file.endswith(name)


def test_raw_port_does_not_make_other_ports_compare_by_bits(run_isa_sim):
    result = run_isa_sim(
        "compare", DATA_DIRECTORY / "compare_raw_flag.refuted.ptx", DATA_DIRECTORY / "compare_raw_flag_b.ptx"
    )
    assert result.returncode == EXIT_CODES["refuted"] and "`y == b_y` is false" in result.stdout


def test_bfloat16_file_is_rejected_by_f16_port(run_isa_sim):
    result = run_isa_sim(
        "run", DATA_DIRECTORY / "npy_bf16_as_f16.error.ptx", f"x=@{DATA_DIRECTORY / 'bf16.npy'}"
    )
    assert result.returncode == EXIT_CODES["error"] and "`x` has format f16" in result.stderr


def test_denormal_mode_comes_from_the_kernel_descriptor():
    ports = {"entry": "halve", "in_": "x: f32 = arg0", "out": "y: f32 = ret"}
    program = isa_sim.load(
        DATA_DIRECTORY / "flush_mode.s", **ports, expect="y == f32(x / 2)", assume="bits(x) == 0x00800000"
    )
    report = program.verify()
    assert report.verdict == "refuted" and "MODE" in str(report)


@pytest.mark.parametrize(
    ("target", "verdict", "wave_size"), [(None, "proved", 32), ("gfx1201:wave64", "refuted", 64)]
)
def test_report_includes_wave_size(target, verdict, wave_size):
    report = isa_sim.load(
        DATA_DIRECTORY / "wave64.s", target=target, out="y: u32 = ret", expect="y < 32"
    ).verify()
    assert report.verdict == verdict and f"wave{wave_size}" in str(report)


@pytest.mark.parametrize(
    ("name", "clauses"),
    [
        ("slow_report.s", {"in_": "x: u32 = arg0", "out": "y: u32 = ret", "expect": "y < 5"}),
        pytest.param("overrun_timeout.cu", {"target": "sm_80"}, marks=needs_nvcc),
    ],
)
@pytest.mark.thorough
def test_timeout_bounds_report_generation(name, clauses):
    program = isa_sim.load(DATA_DIRECTORY / name, **clauses)
    assert program.verify(threads=1).verdict == "refuted"
    start_time = time.process_time()
    assert f"{name}: proved" not in str(program.verify(timeout=3, threads=1))
    assert time.process_time() - start_time < 5
