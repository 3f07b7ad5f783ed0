"""Commands import only the libraries that they need."""

import importlib.metadata
import subprocess
import sys

import pytest

import isa_sim

PROGRAM_NAME = "aphrodite/u4b8_to_f16"
SLOW_LIBRARIES = {"numba", "z3", "tree_sitter", "ml_dtypes", "distributed"}


def list_imported_modules(*arguments):
    result = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


@pytest.mark.parametrize("argument", ["--help", "--version", "list"])
def test_short_commands_import_no_backend(argument):
    modules = list_imported_modules("-m", "isa_sim", argument)
    assert "typer" in modules and not modules & {*SLOW_LIBRARIES, "llvmlite"}


def test_proof_by_sweep_imports_no_unused_library():
    isa_sim.load(PROGRAM_NAME).verify()  # compiles the interpreter, which needs numba
    modules = list_imported_modules("-m", "isa_sim", "verify", PROGRAM_NAME)
    assert "llvmlite" in modules and not modules & SLOW_LIBRARIES


def test_importing_the_package_imports_no_library():
    modules = list_imported_modules("-c", "import isa_sim")
    assert "isa_sim" in modules and not modules & {*SLOW_LIBRARIES, "llvmlite", "numpy"}


def test_every_public_name_resolves():
    assert [getattr(isa_sim, name).__name__ for name in isa_sim.__all__] == isa_sim.__all__
    assert set(isa_sim.__all__) <= set(dir(isa_sim)) and not hasattr(isa_sim, "undefined_name")


def test_version_flag_prints_the_installed_version(run_isa_sim):
    result = run_isa_sim("--version")
    assert (result.returncode, result.stdout) == (0, f"isa-sim {importlib.metadata.version('isa-sim')}\n")
