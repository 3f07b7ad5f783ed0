"""Fixtures for all tests."""

import compileall
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        # With PYTHONDONTWRITEBYTECODE, each subprocess would compile the package for a second.
        compileall.compile_dir(Path(__file__).parents[1] / "isa_sim", quiet=2)
    # A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def case_multiplier():
    """The factor by which seeded tests multiply their number of cases."""
    return int(os.environ.get("ISA_SIM_EFFORT", "1"))


@pytest.fixture
def run_isa_sim(tmp_path):
    """A function that runs `isa-sim` in a subprocess, in a temporary working directory."""

    def run_in_subprocess(*arguments, env=None, **options):
        command_line = [sys.executable, "-m", "isa_sim", *map(str, arguments)]
        environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
        result = subprocess.run(
            command_line,
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            encoding="utf-8",
            timeout=200,
            **options,
        )
        assert "Traceback" not in result.stderr and "internal error" not in result.stderr, result.stderr
        return result

    return run_in_subprocess
