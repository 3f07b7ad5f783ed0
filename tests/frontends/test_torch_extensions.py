"""Tests of CUDA files that include PyTorch's headers."""

import importlib.util
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import isa_sim
from isa_sim.frontends.compilers import process
from isa_sim.support.deadline import Undecided, enforce_timeout, get_remaining_seconds, pause_default_timeout

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc, from the CUDA toolkit")
EXTENSION_TEXT = """
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>

template <typename T> __global__ void quantize_kernel(const T* in, c10::Float8_e4m3fn* out, int count) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) out[index] = fmaxf(-448.f, fminf(static_cast<float>(in[index]), 448.f));
}

void quantize(torch::Tensor in, torch::Tensor out) {
  AT_DISPATCH_REDUCED_FLOATING_TYPES(in.scalar_type(), "quantize", [&] {
    quantize_kernel<<<1, 64, 0, at::cuda::getCurrentCUDAStream()>>>(
        in.data_ptr<scalar_t>(), out.data_ptr<c10::Float8_e4m3fn>(), in.numel());
  });
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("quantize", &quantize); }
"""
BYTE_CLAUSES = {"target": "sm_90", "in_": "x: u8 = arg0", "out": "y: u32 = ret"}


@pytest.fixture
def torch_directory():
    if not (spec := importlib.util.find_spec("torch")):
        pytest.skip("needs torch")
    return str(Path(spec.origin).with_name("include"))


@needs_nvcc
@pytest.mark.slow
def test_extension_kernel_is_proved(torch_directory):
    program = isa_sim.assemble(
        EXTENSION_TEXT,
        target="sm_90",
        include=torch_directory,
        entry="quantize_kernel<c10::BFloat16>",
        launch="block=2",
        in_="x: bf16[2] = [arg0]",
        out="y: e4m3[2] = [arg1]",
        set="arg2 = 2",
        assume="not isnan(x[i])",
        expect="y[i] == e4m3(x[i], saturate=True)",
    )
    assert program.verify().verdict == "proved"


@needs_nvcc
@pytest.mark.thorough
def test_missing_torch_header_gets_the_installed_directory(torch_directory, tmp_path):
    (tmp_path / "types.h").write_text("#include <c10/util/BFloat16.h>\n")
    (path := tmp_path / "convert.cu").write_text(
        '\n#include "types.h"\n__device__ int f(int x) { return x; }'
    )
    with pytest.raises(isa_sim.Error, match=r"c10/util/BFloat16\.h") as error_info:
        isa_sim.load(path, **BYTE_CLAUSES)
    assert f"-I {torch_directory}" in error_info.value.hint and error_info.value.location.line == 2


@needs_nvcc
@pytest.mark.thorough
def test_cached_ptx_is_used_until_a_header_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("ISA_SIM_CACHE", str(tmp_path / "cache"))
    commands, run_compiler = [], process.run_compiler
    monkeypatch.setattr(
        process,
        "run_compiler",
        lambda command, *rest: commands.append(command) or run_compiler(command, *rest),
    )
    (tmp_path / "include/torch").mkdir(parents=True)
    text = "#include <torch/extension.h>\n__device__ int f(unsigned char x) { return x + INCREMENT; }"
    for increment, expected_compile_count in [(1, 1), (1, 1), (2, 2)]:
        header = f"#ifdef __CUDA_ARCH__\n#define INCREMENT {increment}\n#endif\n"
        (tmp_path / "include/torch/extension.h").write_text(header)
        clauses = BYTE_CLAUSES | {"include": str(tmp_path / "include"), "expect": f"y == x + {increment}"}
        assert isa_sim.assemble(text, **clauses).verify().verdict == "proved"
        assert sum("-ptx" in command for command in commands) == expected_compile_count


@pytest.mark.parametrize("is_default", [False, True])
def test_only_a_default_timeout_excludes_compilation(is_default, monkeypatch):
    with enforce_timeout(60, is_default):
        with pause_default_timeout():
            later_time = time.monotonic() + 100
            monkeypatch.setattr(time, "monotonic", lambda: later_time)
            assert (get_remaining_seconds() > 0) == is_default
        assert (get_remaining_seconds() > 0) == is_default


@pytest.mark.thorough
def test_timeout_kills_the_subprocesses_of_the_compiler(tmp_path):
    frontend_input = SimpleNamespace(directory=tmp_path)
    with enforce_timeout(0.3), pytest.raises(Undecided):
        process.run_compiler(["sh", "-c", "(sleep 1; touch finished) & wait"], frontend_input)
    time.sleep(1.5)
    assert not (tmp_path / "finished").exists()
