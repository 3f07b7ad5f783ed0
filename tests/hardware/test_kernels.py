"""Tests of the generated GPU code that need no GPU."""

import shutil
import subprocess

import numpy as np
import pytest
from support import random_programs
from support.markers import mark_thorough_after
from support.ptxas import assert_ptxas_accepts, needs_ptxas

import isa_sim
from isa_sim.backends.kernel_runner import KernelRunner
from isa_sim.backends.llvm import gpu_kernel
from isa_sim.backends.row_function import RowFunction
from isa_sim.claims.obligations import compute_symbolic_result
from isa_sim.hardware import cuda_check, form_programs, hip, ptx_wrapper
from isa_sim.ir.demanded_bits import compute_support
from isa_sim.support import bundled_programs
from isa_sim.verifier.sweep import Sweep


@needs_ptxas
@pytest.mark.parametrize("program_set", mark_thorough_after(1, ["bundled", "forms", "random"]))
@pytest.mark.thorough
def test_wrapped_programs_assemble(program_set, tmp_path):
    sources = {
        "bundled": lambda: [
            path.read_text()
            for path in bundled_programs.get_bundled_paths().values()
            if path.suffix == ".ptx" and path.parent.name != "kernels"
        ],
        "forms": lambda: [
            job.text
            for job in form_programs.iter_form_jobs("sm_90")
            if not job.name.startswith("clmad")  # it requires CUDA 13.3
        ][::41],
        "random": lambda: [random_programs.generate_ptx_program(seed) for seed in range(20)],
    }[program_set]()
    assert sources
    for text in sources:
        assert_ptxas_accepts(
            ptx_wrapper.generate_kernel_source(ptx_wrapper.build_harness(isa_sim.assemble(text)), (13, 0)),
            tmp_path,
        )


@needs_ptxas
@pytest.mark.parametrize("name", ["aphrodite/u4b8_to_f16", "aiter/f32_to_fp4_gfx950", "ipu/f32_to_f8"])
def test_sweep_kernels_assemble(name, tmp_path):
    outputs = compute_symbolic_result(isa_sim.load(name).bindings, lambda _: True).outputs
    first_output = next(iter(outputs.values()))[0]
    assert_ptxas_accepts(
        gpu_kernel.compile_to_ptx(
            RowFunction(
                summand=Sweep(first_output & 1, compute_support([first_output])).value,
                floats=gpu_kernel.GPU_FLOATS,
            )
        ),
        tmp_path,
    )


def test_exhaustive_check_counts_mismatching_rows():
    """The CPU replaces the GPU here, and NumPy replaces the program's kernel."""
    program = isa_sim.assemble("not.b32 a, a;", target="sm_90", in_="x: b32 = a", out="y: b32 = a")
    harness = ptx_wrapper.build_harness(program)
    fill_rows, count_mismatches = (
        KernelRunner(row_function).get_kernel("fused")
        for row_function in cuda_check.build_exhaustive_functions(harness)
    )
    rows = np.zeros((1000, harness.row.element_count), np.uint32)
    fill_rows(1000, [5000], [rows.ctypes.data])
    assert rows[:, 0].tolist() == list(range(5000, 6000))
    rows[3:, 0] = ~rows[3:, 0]
    assert count_mismatches(1000, [5000], [rows.ctypes.data]) == 3


def test_harness_rejects_program_that_may_fault():
    text = "add.u64 p, p, k; ld.global.u8 d, [p];"
    with pytest.raises(isa_sim.Error, match="may fault"):
        ptx_wrapper.build_harness(
            isa_sim.assemble(text, target="sm_90", in_=["t: u8[4] = [p]", "k: u64"], out="d: u8")
        )


@pytest.mark.parametrize("arguments", [["hwcheck"], ["verify", "--device", "cuda"]])
def test_gpu_commands_report_missing_requirement_without_gpu(run_isa_sim, arguments):
    process = run_isa_sim(*arguments, "aphrodite/u4b8_to_f16", env={"CUDA_VISIBLE_DEVICES": ""})
    assert process.returncode == 2 and "GPU execution needs" in process.stderr and "NVIDIA" in process.stderr


def test_hip_check_contains_assembly_and_expected_outputs(run_isa_sim, tmp_path):
    (tmp_path / "p.s").write_text("//@ target gfx942\n//@ out y: u32 = v1\nv_bfrev_b32 v1, 1")
    assert run_isa_sim("hwcheck", "p.s", "--hip", "check.hip").returncode == 0
    text = (tmp_path / "check.hip").read_text()
    assert "NEVER RUN" in text and "v_bfrev_b32 v1, 1" in text and text.count("0x80000000") == hip.ROW_COUNT


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("clang-22"), reason="needs clang 22, lld, and HIP on CPATH")
@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1201", "gfx1250"])
def test_hip_checks_compile(target, tmp_path):
    programs = [
        program
        for program in map(isa_sim.load, bundled_programs.get_bundled_paths())
        if program.target == target
    ]
    hip.write_hip_check(tmp_path / "check.hip", programs)
    flags = [f"--offload-arch={target}", "-nogpulib", "-nogpuinc", "-D__HIP_PLATFORM_AMD__", "-O1", "-c"]
    flags.append(f"-D__AMDGCN_WAVEFRONT_SIZE={programs[0].code.wave_size}")  # older headers need it
    for offload_flags in (["--offload-host-only"], ["--offload-device-only", "--no-gpu-bundle-output"]):
        clang_command = ["clang-22", *flags, *offload_flags, "check.hip"]
        process = subprocess.run(clang_command, cwd=tmp_path, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr[:3000]
