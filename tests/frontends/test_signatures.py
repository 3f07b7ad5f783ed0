"""Tests of the ports that the signature of a CUDA, HIP, C or Triton function determines."""

import shutil
from functools import partial

import pytest

import isa_sim

pytestmark = pytest.mark.thorough
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc, from the CUDA toolkit")
needs_clang = pytest.mark.skipif(not shutil.which("clang-22"), reason="needs clang 22")
assemble_hip = partial(isa_sim.assemble, target="gfx950")
SCALE_KERNEL = """
__global__ void scale(float* in, _Float16* out, float factor, int n) {
    if (threadIdx.x < n) out[threadIdx.x] = in[threadIdx.x] + factor;
}"""
SCALE_CLAIM = "out[k] == f16(f32(in_[k] + factor)) for k in range(4)"
TRITON_KERNEL = """
import triton, triton.language as tl

@triton.jit
def narrow(x_ptr, out, n, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    tl.store(out + offsets, tl.load(x_ptr + offsets, mask=offsets < n), mask=offsets < n)
"""


def list_port_clauses(program):
    return [str(port.clause) for port in program.bindings.ports]


@needs_nvcc
def test_cuda_types_pass_through_templates_typedefs_and_hidden_pointers():
    text = """#include <cuda_fp8.h>
    typedef float2 pair_t;
    template <class T> __device__ __forceinline__
    half2 pick(T v, half2 w, bool keep, const __nv_fp8x2_e5m2& r) {
        return keep ? w : __float22half2_rn(v);
    }"""
    claim = "ret[i] == (w[i] if keep else f16(v[i]))"
    program = isa_sim.assemble(text, target="sm_90", entry="pick<pair_t>", expect=claim)
    assert list_port_clauses(program) == [
        "in v: f32[2] = arg0",
        "in w: f16[2] = arg1",
        "in keep: u1",
        "out ret: f16[2] = ret",
        "in r: e5m2[2] = [arg3]",
    ]
    assert program.verify()


@needs_clang
def test_kernel_needs_only_a_launch_and_a_claim():
    program = assemble_hip(SCALE_KERNEL, launch="block=8", set=["n = 4", "factor = 0.5"], expect=SCALE_CLAIM)
    assert list_port_clauses(program) == ["in in_: f32[4] = [arg0]", "out out: f16[4] = [arg1]"]
    assert program.verify()


@needs_clang
def test_refutation_by_an_unrestricted_count_has_a_hint():
    report = assemble_hip(SCALE_KERNEL, launch="block=4", expect=SCALE_CLAIM).verify(timeout=10)
    assert report.verdict == "refuted"
    assert "add `set n = VALUE`" in str(report)


@needs_clang
@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ("out[0] == f16(src[0])", "unknown name `src`.*provides `in_`, `out`, `factor`, `n`"),
        ("out[0] == f16(in[0])", "write `in_`"),
        ("out[0] == in_[0]", "which of `out` and `in_` is an output"),
        ("in_[0] == f32(2 * in_[0])", "on both sides"),
    ],
)
def test_ambiguous_claim_is_an_error(claim, message):
    with pytest.raises(isa_sim.Error, match=f"(?s){message}"):
        assemble_hip(SCALE_KERNEL, launch="block=1", expect=claim)


@needs_clang
def test_integer_wrapper_has_no_format_but_a_struct_of_floats_has():
    text = "struct Code { short bits; }; struct Pack { float v[2][2]; };\n"
    text += "__device__ float f(Pack p, Code c) { return p.v[1][0]; }"
    assert list_port_clauses(assemble_hip(text, expect="ret == p[2]"))[0] == "in p: f32[4] = arg0"
    with pytest.raises(isa_sim.Error, match="its type `Code` does not determine one"):
        assemble_hip(text, expect="ret == c")


@needs_clang
def test_c_function_with_asm_and_a_narrow_named_port(tmp_path):
    path = tmp_path / "pick.c"
    path.write_text('int pick(const unsigned char *table, int k) { __asm__(""); return table[k]; }')
    program = isa_sim.load(path, target="gfx950", in_="k: u2", expect="ret == table[k]")
    assert list_port_clauses(program) == ["in k: u2", "in table: u8[4] = [arg0]", "out ret: s32 = ret"]
    assert program.verify()


@needs_clang
def test_compare_bound_infer_and_diagnosis_use_inferred_ports():
    text = "__device__ float f(signed char x) { return x * 0.5f; }"
    program = assemble_hip(text)
    assert isa_sim.compare(program, assemble_hip("__device__ float g(signed char v) { return v / 2.0f; }"))
    assert isa_sim.infer(program).clauses[-1] == "expect ret == x * 0.5"
    assert "x * 0.5" in str(assemble_hip(text, expect="ret == x").verify().diagnosis)
    text = "__device__ int f(const unsigned char* x) { return x[0] + x[1]; }\n"
    assert isa_sim.bound(text, target="gfx950", maximize="ret - x[1]").upper == 255


def test_triton_ports_follow_the_parameter_names_and_the_claim(tmp_path):
    pytest.importorskip("triton")
    (tmp_path / "narrow.py").write_text(TRITON_KERNEL)
    clauses = {"define": "BLOCK=128", "set": "n = 100", "expect": "out[k] == bf16(x[k]) for k in range(n)"}
    program = isa_sim.load(f"{tmp_path}/narrow.py::narrow", target="sm_90", in_="x: f32", **clauses)
    assert list_port_clauses(program) == ["in x: f32[100] = [x_ptr]", "out out: bf16[100] = [out]"]
    assert program.verify()
