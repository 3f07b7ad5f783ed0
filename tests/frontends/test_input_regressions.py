"""Legal inputs that release 0.1.0 rejected. Each has a true claim."""

import shutil
from pathlib import Path

import pytest

import isa_sim

DATA_DIRECTORY = Path(__file__).parents[1] / "data" / "input_regressions"
CLAUSES_BY_FILE = {
    "dependent_launch.cu": {"target": "sm_90"},
    "device_lambda.cu": {"target": "sm_90", "compiler_flags": ["--extended-lambda"]},
    "widen.cu": {"target": "sm_80", "in_": "x: f16 = arg0", "out": "y: f32 = ret", "expect": "y == x"},
}
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc, from the CUDA toolkit")


@pytest.mark.thorough
@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.name, marks=[needs_nvcc] * (path.suffix == ".cu"))
        for path in sorted(DATA_DIRECTORY.rglob("*"))
        if path.suffix in (".cu", ".ptx", ".s")
    ],
)
def test_input_is_proved(path):
    assert isa_sim.load(path, **CLAUSES_BY_FILE.get(path.name, {})).verify().verdict == "proved"
