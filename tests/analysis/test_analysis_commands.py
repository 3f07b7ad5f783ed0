"""The commands `infer`, `compare` and `solve`."""

import json
import subprocess
import sys

from support.sample_programs import load_program_text

SKETCH = "//@ target sm_80\r\n//@ in x: u32\r\n//@ out y: u32\r\nshr.u32 y, x, ??;"


def run_command(*arguments, stdin_text=None):
    result = subprocess.run(
        [sys.executable, "-m", "isa_sim", *map(str, arguments)],
        input=stdin_text,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in result.stderr
    return result.returncode, result.stdout


def test_infer_prints_clauses_that_verify():
    code = load_program_text("aphrodite/u8b128_to_f16", removed_clauses="in|out|expect")
    exit_code, stdout = run_command(
        "infer", "-", "--in", "x: b32 = word", "--out", "y: b64 = y01, y23", stdin_text=code
    )
    clauses = "".join(line for line in stdout.splitlines(True) if line.startswith("//@"))
    assert (exit_code, run_command("verify", "-", stdin_text=clauses + code)[0]) == (0, 0)


def test_infer_is_undecided_if_no_claim_fits():
    exit_code, stdout = run_command("infer", "wild/qtip_state_to_f16", "--json")
    assert (exit_code, json.loads(stdout)["clauses"]) == (3, [])


def test_compare_applies_flags_to_program_without_ports():
    flags = ["--target", "sm_80", "--in", "x: f32 = a", "--out", "y: f16 = b", "--json"]
    exit_code, stdout = run_command(
        "compare", "deepspeed/f32_to_f16", "-", *flags, stdin_text="cvt.rn.f16.f32 b, a;"
    )
    assert (exit_code, json.loads(stdout)["instructions"]) == (0, [1, 1])


def test_compare_applies_side_clause_to_one_program(tmp_path):
    path = tmp_path / "both.ptx"
    path.write_text("cvt.rn.f16.f32 nearest, x; cvt.rz.f16.f32 truncated, x;")
    side_flags = ["--a", "out y: f16 = nearest", "--b", "out y: f16 = truncated"]
    exit_code, stdout = run_command(
        "compare", path, path, "--target", "sm_80", "--in", "x: f32", *side_flags, "--json"
    )
    assert exit_code == 1
    assert json.loads(stdout)["counterexample"]["inputs"]["x"]


def test_solve_writes_program_that_verifies(tmp_path):
    claim_flags = ["--expect", "y == x >> 9"]
    exit_code, stdout = run_command(
        "solve", "-", *claim_flags, "-o", tmp_path / "p.ptx", "--json", stdin_text=SKETCH
    )
    assert (exit_code, json.loads(stdout)["constants"][0]["value"]) == (0, 9)
    assert run_command("verify", tmp_path / "p.ptx", *claim_flags)[0] == 0


def test_solve_exits_with_1_if_no_solution_exists():
    assert run_command("solve", "-", "--expect", "y == x // 3", stdin_text=SKETCH)[0] == 1


def test_solve_prints_error_as_json():
    exit_code, stdout = run_command("solve", "-", "--json", stdin_text=SKETCH)
    assert (exit_code, json.loads(stdout)["verdict"]) == (2, "error")
