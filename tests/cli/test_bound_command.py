"""The output, files and exit codes of `isa-sim bound`."""

import json
import re
import shlex
from xml.etree import ElementTree

import pytest

PROGRAM_NAME = "deepspeed/f16_to_s8"
ARGUMENTS = ("bound", PROGRAM_NAME, "--assume", "abs(x) <= 100", "--maximize", "abs(y - x) / 3")


def test_json_has_both_bounds_and_a_working_debug_command(run_isa_sim, tmp_path):
    result = run_isa_sim(*ARGUMENTS, "--json", "--plot", "error.svg")
    report = json.loads(result.stdout)
    assert (result.returncode, report["verdict"], report["exact_upper"]) == (0, "proved", "1/6")
    assert (report["lower"], report["upper"]) == (0.16666666666666666, 0.16666666666666669)
    assert ElementTree.parse(tmp_path / "error.svg").getroot().tag == "{http://www.w3.org/2000/svg}svg"
    session = run_isa_sim(*shlex.split(report["command"])[1:], input="continue\n")
    x, y = (float(re.search(rf"{name} .*: (\S+)", session.stdout)[1]) for name in ("in    x", "out   y"))
    assert abs(y - x) == 0.5


def test_timeout_is_undecided_and_writes_no_plot(run_isa_sim, tmp_path):
    result = run_isa_sim(*ARGUMENTS, "--json", "--timeout", "1e-9", "--plot", "error.svg")
    report = json.loads(result.stdout)
    assert (result.returncode, report["lower"], report["upper"]) == (3, "-inf", "inf")
    assert "was not written" in result.stderr and not (tmp_path / "error.svg").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--plot", "error.png"], "must end in `.svg`"),
        (["--plot-input", "x"], "--plot-input requires --plot"),
        (["--plot", "missing/error.svg"], "cannot write missing/error.svg"),
    ],
)
def test_invalid_plot_flags_are_errors(run_isa_sim, flags, message):
    result = run_isa_sim(*ARGUMENTS, *flags)
    assert result.returncode == 2 and message in result.stderr
