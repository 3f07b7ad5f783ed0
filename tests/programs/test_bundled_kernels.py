"""Tests the kernels in programs/kernels. `verify --all` proves the claim of each one."""

import shutil

import numpy as np
import pytest

import isa_sim
from isa_sim.support.bundled_programs import get_bundled_paths

KERNEL_PATHS = {name: path for name, path in get_bundled_paths().items() if name.startswith("kernels/")}
CUDA_PATHS = {
    name: source for name, path in KERNEL_PATHS.items() if (source := path.with_suffix(".cu")).exists()
}
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


def list_clause_lines(path):
    return [line for line in path.read_text().splitlines() if line.startswith("//@")]


@pytest.mark.parametrize("name", CUDA_PATHS)
def test_ptx_has_the_clauses_of_its_cuda_source(name):
    assert list_clause_lines(KERNEL_PATHS[name]) == list_clause_lines(CUDA_PATHS[name])


def test_pack_signs_matches_numpy():
    x = np.random.default_rng(0).integers(0, 1 << 16, (3, 64), np.uint16).view(np.float16)
    assert isa_sim.load("kernels/pack_signs").run(x=x)["y"].tolist() == (x > 0).tolist()


@pytest.mark.slow
@needs_nvcc
@pytest.mark.parametrize("name", CUDA_PATHS)
def test_cuda_source_is_proved(name):
    assert isa_sim.load(f"{name}.cu").verify()


@pytest.mark.slow
@needs_nvcc
@pytest.mark.parametrize("name", [name for name, path in CUDA_PATHS.items() if "DEFECT" in path.read_text()])
def test_defect_is_refuted_in_a_thread(name):
    assert isa_sim.load(f"{name}.cu", define="DEFECT").verify().counterexample.thread


def test_define_on_the_ptx_is_reported_as_unused():
    notes = isa_sim.load("kernels/pack_signs", define="DEFECT").code.notes
    assert "without `define DEFECT`, which has no effect on compiler output" in notes
