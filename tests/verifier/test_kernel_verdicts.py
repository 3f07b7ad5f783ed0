"""Tests the verdicts on whole kernels, and that each refutation names its thread, source line and element."""

import re
import shutil

import pytest
from support.kernel_cases import KERNEL_CASES, KERNEL_DIRECTORY, build_clause_keywords, load_kernel

import isa_sim

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
# For each defect: a pattern for the report's thread and element, and code in the source line at fault.
DEFECTS = {
    "pack_signs": (r"thread (0|32) of block \d stores y\[\d+\]", "output[index / 32] = mask"),
    "reduce_amax": (r"thread (0|32) of block \d: data race: it \w+ m, which thread", "*amax = max("),
    "dequantize_codebook": (r"thread 36 of block 1: out-of-bounds .* of y\[200\]", "output[index] ="),
    "quantize_rows_int8": (r"thread \d+ of block \d: data race: .*::warp_maxima \+ \d", "warp_maxima["),
    "transpose_e5m2": (r"thread \(\d+, \d\) of block \(0, \d\).* y\[\d+, \d+\]", "= tile[threadIdx.x][y]"),
    "dequantize_int4": (r"thread 16 of block 0 stores y\[128\]", "output[index] ="),
    "quantize_groups_e4m3": (r"thread (0|32) of block \d stores s\[\d\]", "scales[thread / 32] ="),
    "quantize_mxfp8": (r"thread \d+ of block \d stores s\[\d+\]", "] = exponent"),
}
FAST_KERNELS = ("pack_signs", "cast_e4m3", "dequantize_int4_rows")
FAST_DEFECTS = ("pack_signs", "reduce_amax", "dequantize_codebook", "quantize_rows_int8")


def mark_by_duration(names, fast_names):
    return [
        pytest.param(name, marks=pytest.mark.thorough if name in fast_names else pytest.mark.slow)
        for name in names
    ]


def test_each_defect_has_an_expected_report():
    assert set(DEFECTS) == {name for name, case in KERNEL_CASES.items() if case.get("has_defect")}


@pytest.mark.parametrize(
    "name", mark_by_duration([name for name, case in KERNEL_CASES.items() if case["claim"]], FAST_KERNELS)
)
def test_claim_is_proved(name):
    assert load_kernel(name).verify(timeout=300)  # the duration is not under test


@pytest.mark.parametrize("name", mark_by_duration(DEFECTS, FAST_DEFECTS))
def test_defect_is_refuted_with_thread_and_element(name):
    assert re.search(DEFECTS[name][0], str(load_kernel(name, defect=True).verify().counterexample))


@pytest.mark.slow
@needs_nvcc
@pytest.mark.parametrize("name", DEFECTS)
def test_defect_is_located_in_the_cuda_source(name):
    path = KERNEL_DIRECTORY / "kernels.cu"
    program = isa_sim.load(path, target="sm_90", define="DEFECT", **build_clause_keywords(name))
    counterexample = program.verify().counterexample
    location = counterexample.stores[0].site.location if counterexample.stores else counterexample.location
    assert location.file == str(path) and DEFECTS[name][1] in location.text
    assert re.search(DEFECTS[name][0], str(counterexample)) and "(compiled)" not in str(counterexample)


@pytest.mark.thorough
@needs_nvcc
def test_fault_in_a_header_function_is_located_at_its_call(tmp_path):
    (tmp_path / "store.cuh").write_text(
        "__device__ __noinline__ void store(int* to, int value) { *to = value; }"
    )
    lines = ['#include "store.cuh"', "__global__ void k(int* y) {", "  store(y, threadIdx.x);", "}"]
    (tmp_path / "k.cu").write_text("\n".join(lines))
    clauses = {"target": "sm_80", "launch": "block=2", "out": "y: u32 = [arg0]", "expect": "y < 2"}
    counterexample = isa_sim.load(tmp_path / "k.cu", **clauses).verify().counterexample
    assert counterexample.location.line == 3 and re.search(r"data race.*k\.cu:3", counterexample.message)


@pytest.mark.slow
@needs_nvcc
@pytest.mark.parametrize(
    "path", sorted(KERNEL_DIRECTORY.glob("regressions/*.cu")), ids=lambda path: path.name
)
def test_regression_kernel_has_expected_verdict(path):
    if path.suffixes[0] == ".error":
        with pytest.raises(isa_sim.Error, match="there is no `launch` clause"):
            isa_sim.load(path)
        assert isa_sim.load(path, launch="grid=1 block=32").verify().verdict == "refuted"
    else:
        assert isa_sim.load(path).verify().verdict == path.suffixes[0][1:]
