"""The results do not depend on the state of the disk cache."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import sys, numpy as np, isa_sim
halves = isa_sim.convert(np.float32([1.0009, 65520]), "f16").tolist()
print(halves, isa_sim.load("aphrodite/u4b8_to_f16").verify().verdict)
print(isa_sim.load("aphrodite/u4b8_to_f16", expect="x[0] < 7").verify().verdict, "numba" in sys.modules)
"""
EXPECTED_OUTPUT = "[1.0009765625, inf] proved\nrefuted "


def start_script(cache_directory, **extra_environment):
    environment = os.environ | {"ISA_SIM_CACHE": str(cache_directory), **extra_environment}
    return subprocess.Popen(
        [sys.executable, "-c", SCRIPT], env=environment, stdout=subprocess.PIPE, text=True
    )


def did_import_numba(process):
    output, _, numba_flag = process.communicate(timeout=200)[0].rpartition(" ")
    assert output + " " == EXPECTED_OUTPUT
    return numba_flag == "True\n"


@pytest.mark.thorough
def test_results_survive_concurrent_writes_and_corrupted_cache_files(tmp_path):
    assert any([did_import_numba(process) for process in [start_script(tmp_path) for _ in range(3)]])  # noqa: C419
    assert not did_import_numba(start_script(tmp_path))
    paths = sorted(tmp_path.iterdir())
    contents = [path.read_bytes() for path in paths]
    assert len(paths) >= 2
    for corrupted_contents in (
        contents[1:] + contents[:1],
        [content[:-9] for content in contents],
        [content[:999] + b"?!" + content[1001:] for content in contents],
    ):
        for path, content in zip(paths, corrupted_contents, strict=True):
            path.write_bytes(content)
        assert did_import_numba(start_script(tmp_path))
    assert did_import_numba(start_script(tmp_path, NUMBA_CPU_NAME="generic"))


@pytest.mark.thorough
def test_unwritable_cache_does_not_change_results(tmp_path):
    (tmp_path / "file").touch()  # unlike directory permissions, this also prevents writes by root
    assert did_import_numba(start_script(tmp_path / "file" / "cache"))
