"""The output and exit codes of `verify` and `list`."""

import json

import pytest

from isa_sim.support import bundled_programs

PROGRAM_NAME = "aphrodite/u4b8_to_f16"


@pytest.mark.thorough
def test_verify_all_proves_every_bundled_program(run_isa_sim):
    result = run_isa_sim("verify", "--all")
    assert result.returncode == 0 and result.stdout.endswith(
        f"\n{len(bundled_programs.get_bundled_paths())} proved\n"
    )


def test_verify_prints_json_and_exits_with_the_most_severe_code(run_isa_sim):
    result = run_isa_sim("verify", PROGRAM_NAME, "deepspeed/f32_to_f16", "--json", "--expect", "x[0] != 7")
    refuted, error = map(json.loads, result.stdout.splitlines())
    assert (result.returncode, refuted["verdict"], error["verdict"]) == (2, "refuted", "error")
    assert (
        refuted["counterexample"]["inputs"] == {"x": "0x0000000f"} and refuted["counterexample"]["open"] == {}
    )
    assert (refuted["program"], refuted["method"], refuted["evidence"]) == (PROGRAM_NAME, "sweep", "measured")


def test_refutation_shows_hex_fields_and_values(run_isa_sim):
    result = run_isa_sim(
        "verify", "deepspeed/f32_to_f16", "--assume", "x == 65520", "--expect", "y == f16(x, saturate=True)"
    )
    assert result.returncode == 1
    for expected_text in (
        "0x7c00",
        "0 11111 0000000000",
        "inf",
        "0x7bff",
        "0 11110 1111111111",
        "65504",
        "0x477ff000",
    ):
        assert expected_text in result.stdout


def test_list_prints_every_bundled_program(run_isa_sim):
    entries = [
        json.loads(expected_text) for expected_text in run_isa_sim("list", "--json").stdout.splitlines()
    ]
    assert [entry["name"] for entry in entries] == list(bundled_programs.get_bundled_paths())
    assert all(entry["target"] and entry["source"] for entry in entries)


@pytest.mark.thorough
def test_first_run_logs_interpreter_compilation(run_isa_sim, tmp_path):
    first, second = (run_isa_sim("verify", PROGRAM_NAME, env={"ISA_SIM_CACHE": tmp_path}) for _ in range(2))
    assert "Compiling the interpreter" in first.stderr and (second.stderr, second.stdout) == (
        "",
        first.stdout,
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["verify"],
        ["verify", "aphrodite/u4b8_to_f61"],
        ["verify", "."],
        ["verify", PROGRAM_NAME, "--method", "fast"],
        ["verify", PROGRAM_NAME, "--threads", "0"],
        ["verify", PROGRAM_NAME, "--timeout", "nan"],
        ["verify", PROGRAM_NAME, "--target", "sm_9"],
    ],
)
def test_invalid_arguments_exit_with_an_error(run_isa_sim, arguments):
    result = run_isa_sim(*arguments)
    assert result.returncode == 2 and result.stderr.startswith("error: ")


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("verify", "--all --json"),
        ("run", "-o, --json"),
        ("trace", "--open --json"),
        ("debug", "--open"),
        ("view", "-o, --open"),
        ("infer", "--json"),
        ("compare", "--a --b --json"),
        ("solve", "-o, --json"),
        ("hwcheck", "--all --json"),
    ],
)
def test_help_lists_the_declared_flag_names(run_isa_sim, name, flags):
    assert {*flags.split(), "--target"} <= set(run_isa_sim(name, "--help").stdout.split())
