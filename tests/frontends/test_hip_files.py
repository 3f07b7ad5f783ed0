"""Tests of the front end that compiles HIP, C++ and C for AMD targets."""

import os
import shutil

import pytest
from support.markers import needs_clang

import isa_sim
from isa_sim.support.source import Source

thorough = pytest.mark.thorough
WIDEN = {"target": "gfx950", "in_": "x: s8 = arg0", "out": "y: f32 = ret", "expect": "y == x"}
OVERLOADS = "__device__ float f(signed char x) { return x; } __device__ float f(int) { return 0; }"
RECORD = "typedef struct { char a; short b; float c; } Record;"


@pytest.fixture(autouse=True)
def select_clang_without_rocm(monkeypatch, tmp_path):
    monkeypatch.setenv("ISA_SIM_HIP_COMPILER", "clang-22")
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "absent"))


@pytest.fixture
def load_source(tmp_path):
    """A function that writes a source file and loads it, with `WIDEN` as the default clauses."""

    def write_and_load(text, name="input.hip", **clauses):
        (tmp_path / name).write_text(text)
        return isa_sim.load(tmp_path / name, **WIDEN | clauses)

    return write_and_load


@needs_clang
def test_steps_of_a_header_have_the_line_of_their_call(load_source, tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "include" / "widen.h").write_text("__device__ inline float widen(int x) { return x; }")
    text = """#include "widen.h"
    __device__ float f(signed char x) {
      float y = widen(x);
      return y * GAIN;
    }"""
    program = load_source(text, include=str(tmp_path / "include"), define="GAIN=3", expect="y == 3 * x")
    assert program.verify()
    lines = {step.text[:9]: step.location.line for step in program.code.steps}
    assert (lines["v_cvt_f32"], lines["v_mul_f32"]) == (3, 4)
    assert {step.location.file for step in program.code.steps} == {program.name}


@needs_clang
@thorough
@pytest.mark.parametrize(
    ("text", "entry", "name"),
    [
        (
            "namespace a { static __device__ __forceinline__ float f(signed char x) { return x; } }",
            None,
            "a.hip",
        ),
        ("template <class T, int N> __device__ T f(signed char x) { return x * N; }", "f<float, 1>", "a.hip"),
        ("template <class T> __device__ float f(T x, int gain = 1) { return x * gain; }", "f(int8_t)", "a.h"),
        ("struct S { static __device__ float f(signed char x) { return x; } };", "S::f", "a.hip"),
        (OVERLOADS, "(float (*)(signed char)) f", "a.hip"),
        (OVERLOADS, "f(signed char)", "a.hip"),
        (
            "namespace a { __global__ void f() {} } __device__ float f(signed char x) { return x; }",
            "::f",
            "a.hip",
        ),
        ("#include <cmath>\nfloat f(signed char x) { return std::floor(float(x)); }", None, "a.cpp"),
        ("#include <math.h>\ninline float f(const signed char x) { return floorf(x); }", None, "a.c"),
    ],
)
def test_entry_is_compiled_without_a_caller(load_source, text, entry, name):
    assert load_source(text, name, entry=entry).verify()


@needs_clang
@thorough
@pytest.mark.parametrize(("specifier", "name"), [("__device__", "a.hip"), ("", "a.c")])
@pytest.mark.parametrize(
    ("function", "inputs", "outputs", "claim"),
    [
        (
            "short f(signed char a, unsigned char b, bool c) { return c ? a - b : 0; }",
            ["a: s8 = arg0", "b: u8 = arg1", "c: u1 = arg2"],
            "y: s32 = ret",
            "y == (a - b if c == 1 else 0)",
        ),
        (
            "Record f(Record r, const short* b) { r.b = *b; r.c = -r.c; return r; }",
            ["c: f32 = arg0[4:8]", "b: s16 = [arg1]"],
            ["y: s16 = ret[2:4]", "z: f32 = ret[4:8]"],
            "y == b and z == -c",
        ),
        ("Bytes f(Bytes x) { return x.wzyx; }", "x: u8[4] = arg0", "y: u8[4] = ret", "y[i] == x[3 - i]"),
        (
            "Block f(Block x, unsigned k) { for (int i = 0; i < 34; i++) x.w[i] ^= k; return x; }",
            ["x: u32[34] = arg0", "k: u32 = arg1"],
            "y: u32[34] = ret",
            "y[i] == x[i] ^ k",
        ),
    ],
    ids=["narrow integers", "struct", "vector", "more words than registers"],
)
def test_ports_hold_the_object_representation(load_source, specifier, name, function, inputs, outputs, claim):
    types = (
        "typedef char Bytes __attribute__((ext_vector_type(4))); typedef struct { unsigned w[34]; } Block;"
    )
    text = f"#include <stdbool.h>\n{RECORD} {types} {specifier} {function}"
    assert load_source(text, name, in_=inputs, out=outputs, expect=claim).verify()


@needs_clang
@thorough
def test_type_with_a_copy_constructor_is_passed_by_value(load_source):
    text = """struct Half { short bits; __device__ Half(const Half& other) : bits(other.bits) {} };
    __device__ Half f(Half x, const short& mask) { x.bits ^= mask; return x; }"""
    ports = {"in_": ["x: u16 = arg0", "m: u16 = [arg1]"], "out": "y: u16 = ret", "expect": "y == x ^ m"}
    assert load_source(text, entry="f", **ports).verify()


@needs_clang
@thorough
@pytest.mark.parametrize("target", ["gfx942", "gfx1201", "gfx1201:wave64"])
def test_prelude_supplies_indices_shuffles_and_barriers(load_source, target):
    text = """struct Arguments { int* out; int offset; };
    template <int N> __global__ void __launch_bounds__(N) k(Arguments a) {
      __shared__ int board[N];
      board[threadIdx.x] = __shfl_xor(int(threadIdx.x), 1);
      __syncthreads();
      int index = blockIdx.x * blockDim.x + threadIdx.x;
      a.out[index] = board[threadIdx.x ^ 64] + gridDim.x * warpSize + a.offset;
    }
    int main() { k<128><<<2, 128>>>({}); }"""
    clauses = {"in_": None, "out": "y: s32[256] = [arg0[0:8]]", "set": "arg0[8:12] = 7", "expect": None}
    program = load_source(text, entry="k<128>", target=target, launch="grid=2 block=128", **clauses)
    wave_size = 32 if target == "gfx1201" else 64
    assert program.run()["y"].tolist() == [[(index % 128 ^ 65) + 2 * wave_size + 7 for index in range(256)]]


@needs_clang
@thorough
def test_kernel_attribute_is_accepted_in_plain_cpp(load_source):
    text = "__attribute__((amdgpu_kernel)) void k(signed char x, float* y) { *y = x; }"
    assert load_source(text, "a.cpp", out="y: f32 = [arg1]").verify()


@needs_clang
@thorough
@pytest.mark.parametrize("target", ["gfx950", "gfx1201"])
def test_launch_sizes_are_unspecified_in_a_function_without_a_launch(load_source, target):
    text = "__device__ int f(int x) { return x & (blockIdx.x * blockDim.x + threadIdx.x + gridDim.y); }"
    clauses = {"target": target, "in_": "x: u32 = arg0", "out": "y: u32 = ret"}
    assert load_source(text, expect="y | x == x", **clauses).verify()
    assert "is false" in load_source(text, expect="y == 0", **clauses).verify().counterexample.message


@needs_clang
@thorough
def test_definitions_of_the_source_replace_those_of_the_prelude(load_source):
    text = """#define __device__ __attribute__((device))
    typedef unsigned long long uint64_t;
    struct float2 { float first; };
    constexpr int warpSize = 3;
    __device__ inline float fabsf(float x) { return x; }
    __device__ float f(signed char x) { return fabsf(float2{float(x)}.first) * (warpSize - 2); }"""
    assert load_source(text, entry="f").verify()


@needs_clang
@thorough
@pytest.mark.parametrize(
    ("declaration", "verdict"),
    [
        ("__constant__ float bias[2];", "refuted"),
        ("__device__ float bias[2];", "refuted"),
        ("__device__ float bias[2] = {0, 1};", "proved"),
    ],
)
def test_variable_without_an_initializer_is_unspecified(load_source, declaration, verdict):
    text = f"{declaration} __device__ float f(signed char x) {{ return x + bias[0]; }}"
    report = load_source(text).verify()
    assert report.verdict == verdict
    assert ("with the initial contents of bias" in str(report)) == (verdict == "proved")


@needs_clang
@thorough
def test_compiler_flags_determine_mode_and_appear_in_the_debug_command(load_source):
    clauses = {"in_": "x: f32 = arg0", "expect": "y == f32(x * 3)"}
    text = "__device__ float f(float x) { return x * 3; }"
    report = load_source(text, compiler_flags=["-fgpu-flush-denormals-to-zero"], **clauses).verify()
    assert "FP_DENORM = 12" in str(report)
    assert "--compiler-flag -fgpu-flush-denormals-to-zero" in report.counterexample.debug_command


@needs_clang
@thorough
def test_reachable_asm_statements_are_checked(load_source):
    text = """__device__ float f(int x) {
      float y;
      asm("v_bfe_i32 %1, %1, 0, 8\\n v_cvt_f32_i32 %0, %1" : "=v"(y) : "v"(x));
      return y;
    }"""
    counterexample = load_source(text).verify().counterexample
    assert "an input operand must not change" in counterexample.message
    assert counterexample.location.line == 3
    assert load_source(text, allow="input-write").verify()


@needs_clang
@thorough
@pytest.mark.parametrize(
    ("text", "clauses", "message", "line"),
    [
        ("__device__ float f(int x) {\n  return z;\n}", {}, "undeclared identifier 'z'", 2),
        ("\n#include <hip/hip_fp8.h>\n__device__ float f(int);", {}, "belongs to ROCm", 2),
        ("__device__ float f(int x) {\n  return powf(x, 2.5f);\n}", {}, "ROCm's device libraries", 2),
        (OVERLOADS, {"entry": "f"}, "cannot resolve the entry", 1),
        (f"{OVERLOADS} float g(int x) {{ return x; }}", {"entry": "g"}, "is a host function", 1),
        ("__device__ float f(int);", {}, "that the source defines", 1),
        ("__device__ void f(int) {}", {}, "returns no value", 1),
        (OVERLOADS, {"entry": "f(int)", "in_": "x: s8 = arg1"}, "has 1 parameter", 1),
        (OVERLOADS, {"entry": "f(int)", "in_": "x: s8 = arg0[4:5]"}, "outside the 4 bytes", 1),
    ],
)
def test_error_names_its_cause_and_line(load_source, text, clauses, message, line):
    with pytest.raises(isa_sim.Error, match=message) as raised:
        load_source(text, **clauses)
    assert raised.value.location.line == line


@needs_clang
@thorough
def test_compiler_that_lacks_the_target_is_skipped(load_source, monkeypatch, tmp_path):
    (hipcc := tmp_path / "hipcc").write_text(
        "#!/bin/sh\necho \"error: invalid target ID 'gfx950'\" >&2\nexit 1"
    )
    hipcc.chmod(0o755)
    (tmp_path / "clang-22").symlink_to(shutil.which("clang-22"))
    monkeypatch.delenv("ISA_SIM_HIP_COMPILER")
    monkeypatch.setenv("PATH", os.fspath(tmp_path))
    assert "as compiled by clang-22" in str(load_source(OVERLOADS, entry="f(int8_t)").verify())


def test_missing_compiler_is_an_error(load_source, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(isa_sim.Error, match="ISA_SIM_HIP_COMPILER is `clang-22`"):
        load_source(OVERLOADS)
    monkeypatch.delenv("ISA_SIM_HIP_COMPILER")
    with pytest.raises(isa_sim.Error, match=r"no hipcc, amdclang\+\+ or clang on the PATH"):
        load_source(OVERLOADS)


def test_program_without_a_directory_runs_no_compiler():
    with pytest.raises(isa_sim.Error, match="without a directory"):
        isa_sim.Program(Source("input.hip", OVERLOADS), WIDEN)


@pytest.mark.parametrize("keyword", ["compiler-flag", "compiler_flags"])
def test_file_cannot_set_compiler_flags(keyword):
    with pytest.raises(isa_sim.Error, match="A file cannot set compiler flags"):
        isa_sim.assemble(f"//@ {keyword} -O0\n{OVERLOADS}", **WIDEN)


@needs_clang
@thorough
@pytest.mark.parametrize(("claim", "verdict"), [("y == x or y == x + 1", "proved"), ("y == x", "refuted")])
def test_block_size_is_unspecified_in_a_function_without_a_launch(load_source, claim, verdict):
    report = load_source(
        "__device__ float f(signed char x) { return x + (blockDim.x > 64); }", expect=claim
    ).verify()
    assert report.verdict == verdict
