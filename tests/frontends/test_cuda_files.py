"""Tests of the front end that compiles CUDA files with nvcc."""

import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import isa_sim
from isa_sim.support.source import Source

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc, from the CUDA toolkit")
SAMPLES_PATH = Path(__file__).parents[1] / "data" / "nvcc" / "samples.cu"
WIDEN_CLAUSES = {"target": "sm_80", "in_": "x: s8 = arg0", "out": "y: f32 = ret", "expect": "y == x"}
assemble_cuda = partial(isa_sim.assemble, **WIDEN_CLAUSES)
OVERLOADED_SOURCE = (
    "inline __device__ float f(signed char x) { return x; } inline __device__ float f(int) { return 0; }"
)


@needs_nvcc
@pytest.mark.parametrize(
    ("text", "entry"),
    [
        ("__device__ float f(signed char x) { return x; }", None),
        (
            "namespace a { namespace b {\n"
            "static __device__ __forceinline__ float f(signed char x) { return x; } } }",
            None,
        ),
        ("template <class T, int N> __device__ T f(signed char x) { return x * N; }", "f<float, 1>"),
        (OVERLOADED_SOURCE, "(float (*)(signed char)) f"),
        pytest.param(OVERLOADED_SOURCE, "f(signed char)", marks=pytest.mark.thorough),
    ],
)
def test_device_function_compiles_without_a_kernel(text, entry):
    assert assemble_cuda(text, entry=entry).verify()


@needs_nvcc
@pytest.mark.thorough
def test_compiler_flags_reach_nvcc():
    text = "__device__ float f(float x) { return x * 3; }"
    clauses = {"in_": "x: f32 = arg0", "expect": "y == f32(x * 3)"}
    assert assemble_cuda(text, **clauses).verify().verdict == "proved"
    assert assemble_cuda(text, compiler_flags=["--ftz=true"], **clauses).verify().verdict == "refuted"


@needs_nvcc
def test_half2_argument_and_result_are_passed_by_value():
    text = """#include <cuda_fp16.h>
    __device__ half2 f(half2 a, const int& swap) { return swap ? __lowhigh2highlow(a) : a; }"""
    ports = {"in_": ["x: f16[2] = arg0", "s: s32 = [arg1]"], "out": "y: f16[2] = ret"}
    assert assemble_cuda(text, **ports, expect="y[i] == (x[1 - i] if s != 0 else x[i])").verify()


@needs_nvcc
def test_reachable_asm_statements_are_checked():
    text = """template <int N> __device__ int f(int x) {
      int y;
      asm("mov.b32 %0, %2; add.s32 %0, %0, %1;"
          : "=r"(y) : "r"(x), "n"(N));
      return y;
    }
    __device__ int g(int x) { return x; }"""
    assemble_copy = partial(assemble_cuda, in_="x: s32 = arg0", out="y: s32 = ret", entry="f<0>")
    counterexample = assemble_copy(text).verify().counterexample
    assert "early clobber" in counterexample.message and counterexample.location.line in (3, 4)
    assert assemble_copy(text.replace("=r", "=&r")).verify()
    assert assemble_copy(text, allow="overlap").verify()
    assert assemble_copy(text, entry="g").verify()


@needs_nvcc
def test_failing_assertion_is_a_fault():
    text = "#include <assert.h>\n__device__ float f(signed char x) { assert(x != 77); return x; }"
    counterexample = assemble_cuda(text).verify().counterexample
    assert "assertion fails" in counterexample.message and (
        counterexample.inputs,
        counterexample.location.line,
    ) == ({"x": "0x4d"}, 2)
    assert assemble_cuda(text, assume="x < 50").verify()


@needs_nvcc
def test_single_kernel_is_the_default_entry():
    text = """__device__ float f(signed char x) { return x; }
    __global__ void __launch_bounds__(32) k(const signed char* x, float* y) {
      y[threadIdx.x] = f(x[threadIdx.x]); }"""
    ports = {"in_": "x: s8 = [arg0]", "out": "y: f32 = [arg1]"}
    assert "starting at k" in assemble_cuda(text, **ports, set="%tid.x = 0").verify().notes
    with pytest.raises(isa_sim.Error, match=r"reads `%tid\.x`, but there is no `launch`") as error_info:
        assemble_cuda(text, **ports)
    assert error_info.value.location.line == 3


@needs_nvcc
@pytest.mark.thorough
def test_include_and_define_flags_are_passed_to_nvcc(tmp_path):
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers" / "far.h").write_text("#define FAR 1\n")
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "near.h").write_text("#define NEAR 1\n")
    lines = ["//@ target sm_80", "//@ in x: s8 = arg0", "//@ out y: f32 = ret", "//@ expect y == 6 * x // 2"]
    lines += [
        '#include "near.h"',
        "#include <far.h>",
        "__device__ float f(signed char x) { return x * (NEAR + FAR + MORE); }",
    ]
    (tmp_path / "src" / "é $f.cu").write_bytes("\r\n".join(lines).encode("utf-8-sig"))

    def run_verify_command(*flags):
        command = [sys.executable, "-m", "isa_sim", "verify", "src/é $f.cu", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run_verify_command("-Imy headers", "-DMORE").returncode == 0
    assert run_verify_command("-I", "my headers", "-D", "MORE=(1, 2)").returncode == 1
    assert re.search(r"(?s)é \$f.cu:6:1: nvcc: far.h.*-I", run_verify_command().stderr)


@needs_nvcc
def test_instruction_error_is_located_in_the_cuda_source():
    with pytest.raises(isa_sim.Error, match=r"`bar\.") as error_info:
        isa_sim.load(SAMPLES_PATH, target="sm_80", entry="waiting")
    location = error_info.value.location
    assert location.file == str(SAMPLES_PATH) and "__syncthreads" in location.text


@needs_nvcc
@pytest.mark.parametrize(
    ("text", "clauses", "message"),
    [
        ("\n__device__ float f(signed char x) { return z; }", {}, '<text>:2:1: nvcc: identifier "z"'),
        (OVERLOADED_SOURCE, {}, "cannot resolve the entry `f` to one function"),
        (OVERLOADED_SOURCE, {"entry": "1 + 1 == 2 ? 0 : 0"}, "cannot resolve the entry"),
        (OVERLOADED_SOURCE, {"target": "sm_50"}, "Unsupported gpu"),
        (OVERLOADED_SOURCE, {"include": "missing_directory"}, "is not a directory"),
        (OVERLOADED_SOURCE, {"include": "a$b"}, "character that nvcc does not accept"),
    ],
)
def test_compilation_failure_reports_its_reason(text, clauses, message):
    with pytest.raises(isa_sim.Error, match=message):
        assemble_cuda(text, **clauses)


def test_compilation_requires_a_directory_nvcc_and_a_ptx_target(monkeypatch, tmp_path):
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("a subprocess was started"))
    with pytest.raises(isa_sim.Error, match="loaded without a directory"):
        isa_sim.Program(Source("f.cu", OVERLOADED_SOURCE), WIDEN_CLAUSES, None)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(isa_sim.Error, match="no nvcc on the PATH"):
        assemble_cuda(OVERLOADED_SOURCE)
    with pytest.raises(isa_sim.Error, match="clang -S"):
        assemble_cuda(OVERLOADED_SOURCE, target="gfx942")


@needs_nvcc
def test_several_device_functions_require_an_entry():
    with pytest.raises(isa_sim.Error, match="--entry`: g, f"):
        assemble_cuda(
            "__device__ float g(int x) { return x; } inline __device__ float f(int x) { return -g(x); }"
        )
