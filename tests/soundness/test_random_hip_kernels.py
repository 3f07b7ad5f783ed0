"""On random HIP kernels that clang compiles, both executors of a launch agree with a NumPy model."""

import shutil

import numpy as np
import pytest
from support.executor_comparison import evaluate_symbolically
from support.random_hip_kernels import BLOCK_COUNT, RandomHipKernel

import isa_sim

pytestmark = [
    pytest.mark.skipif(not shutil.which("clang-22"), reason="requires clang-22"),
    pytest.mark.filterwarnings("error"),
]
_WAVE_SIZES = {
    "gfx942": 64,
    "gfx1201": 32,
    "gfx90a": 64,
    "gfx1100": 32,
    "gfx1201:wave64": 64,
    "gfx950": 64,
    "gfx1250": 32,
}
_OPTIMIZATION_FLAGS = ["-O2", "-O1", "-O3", "-O2", "-O0"]


def build_case(seed, directory):
    """Return the kernel of `seed`, two rows of inputs, and the outputs of the model."""
    target = list(_WAVE_SIZES)[seed % len(_WAVE_SIZES)]
    kernel, path = RandomHipKernel(seed, _WAVE_SIZES[target]), directory / f"kernel{seed}.hip"
    path.write_text(kernel.source)
    count = BLOCK_COUNT * kernel.block_size
    program = isa_sim.load(
        path,
        target=target,
        entry="kernel",
        launch=f"grid={BLOCK_COUNT} block={kernel.block_size}",
        in_=f"x: u32[{count}] = [arg0]",
        out=[f"y: u32[{count}] = [arg1]", f"z: u32[{count}] = [arg2]"],
        allow="mask-overlap",  # clang emits it for wave64 on RDNA
        compiler_flags=[_OPTIMIZATION_FLAGS[seed % len(_OPTIMIZATION_FLAGS)]],
    )
    x = np.random.default_rng(seed).integers(1 << 32, size=(2, count), dtype=np.uint32)
    return program, {"x": x}, kernel.compute_outputs(x)


def mark_seeds(thorough_count, seeds):
    return [
        pytest.param(seed, marks=pytest.mark.thorough if index < thorough_count else pytest.mark.slow)
        for index, seed in enumerate(seeds)
    ]


def check_outputs(outputs, expected):
    for name, values in expected.items():
        assert np.array_equal(outputs[name], values), name


@pytest.mark.parametrize("seed", mark_seeds(4, range(35)))
def test_run_equals_the_model(seed, tmp_path):
    program, inputs, expected = build_case(seed, tmp_path)
    check_outputs(program.run(engine="fused" if seed % 8 == 7 else "interpreter", **inputs), expected)


# Symbolic execution of the other seeds can take minutes.
@pytest.mark.parametrize("seed", mark_seeds(3, [6, 10, 12, 5, 7, 8, 13]))
def test_symbolic_execution_equals_the_model(seed, tmp_path):
    program, inputs, expected = build_case(seed, tmp_path)
    outputs, has_fault = evaluate_symbolically(program, inputs)
    check_outputs(outputs, expected)
    assert not has_fault.any()
