"""Kernels that use CUB, cooperative groups and CUDA's intrinsics equal NumPy, and their claims are proved."""

import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest

import isa_sim

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc, from the CUDA toolkit"),
]
SOURCE_PATH = Path(__file__).parents[1] / "data" / "nvcc" / "library_kernels.cu"
BLOCK_OF_I = "range(i // 64 * 64, i // 64 * 64 + 64)"


class KernelCase(NamedTuple):
    """`claim` and `compute_reference` each define `y` from `x`, for a launch of two blocks of 64 threads."""

    format_name: str
    output_count: int
    claim: str
    compute_reference: Callable[[np.ndarray], np.ndarray]
    input_count: int = 128


def build_max_case(group_size, term_count):
    claim = f"y[i] == max([x[{group_size} * i + k] for k in range({term_count})])"
    return KernelCase(
        "f32", 128 // group_size, claim, lambda x: x.reshape(-1, group_size)[:, :term_count].max(1)
    )


def build_broadcast_max_case(group_size):
    claim = f"y[i] == max([x[i // {group_size} * {group_size} + k] for k in range({group_size})])"
    return KernelCase("u32", 128, claim, lambda x: x.reshape(-1, group_size).max(1).repeat(group_size))


def build_scan_case(group_size):
    claim = f"y[i] == sum([x[k] for k in range(i // {group_size} * {group_size}, i + 1)]) % 2 ** 32"
    return KernelCase("u32", 128, claim, lambda x: x.reshape(-1, group_size).cumsum(1, np.uint32))


SUM_CASE = KernelCase(
    "u32",
    2,
    "y[i] == sum([x[64 * i + k] for k in range(64)]) % 2 ** 32",
    lambda x: x.reshape(2, 64).sum(1, np.uint32),
)
REVERSE_CASE = KernelCase("u32", 128, "y[i] == x[i ^ 63]", lambda x: x.reshape(2, 64)[:, ::-1])
CASES = {
    "cub_sum_warps": SUM_CASE,
    "cub_sum_raking": SUM_CASE,
    "cub_sum_commutative": SUM_CASE,
    "cub_max_warps": build_max_case(64, 50),
    "cub_max_raking": build_max_case(64, 50),
    "cub_warp_max": build_max_case(8, 8),
    "cub_scan_raking": build_scan_case(64),
    "cub_scan_warps": build_scan_case(64),
    "cub_load_store": KernelCase("u32", 256, "y[i] == x[i ^ 1]", lambda x: x.reshape(-1, 2)[:, ::-1], 256),
    "tile_max": build_max_case(8, 8),
    "tile_integer_max": build_broadcast_max_case(16),
    "tile_scan": build_scan_case(4),
    "block_reverse": REVERSE_CASE,
    "coalesced_broadcast": KernelCase(
        "u32",
        128,
        "y[i] == x[i // 32 * 32 + 9 if i % 4 == 1 else i]",
        lambda x: np.where(np.arange(128) % 4 == 1, x[9::32].repeat(32), x),
    ),
    "group_copy_reverse": REVERSE_CASE,
    "pipeline_reverse": REVERSE_CASE,
    "block_has_zero": KernelCase(
        "u32",
        128,
        f"y[i] == (1 if any([x[k] == 0 for k in {BLOCK_OF_I}]) else 0)",
        lambda x: (x == 0).reshape(2, 64).any(1).repeat(64),
    ),
    "block_count_odd": KernelCase(
        "u32",
        128,
        f"y[i] == sum([x[k] & 1 for k in {BLOCK_OF_I}])",
        lambda x: (x & 1).reshape(2, 64).sum(1).repeat(64),
    ),
    "atomic_absolute_max": KernelCase(
        "f32",
        2,
        "y[i] == max([abs(x[64 * i + k]) for k in range(64)])",
        lambda x: abs(x).reshape(2, 64).max(1),
    ),
    "histogram": KernelCase(
        "u32",
        8,
        "y[i] == sum([1 if x[i // 4 * 64 + k] % 4 == i % 4 else 0 for k in range(6)])",
        lambda x: np.array([np.bincount(block[:6] % 4, minlength=4) for block in x.reshape(2, 64)]),
    ),
}


@pytest.fixture(scope="module")
def ptx_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "library_kernels.ptx"
    subprocess.run(["nvcc", "-arch=sm_90", "-ptx", "-rdc=true", SOURCE_PATH, "-o", path], check=True)
    return path


def load_kernel(ptx_path, entry):
    case = CASES[entry]
    return isa_sim.load(
        ptx_path,
        entry=entry,
        launch="grid=2 block=64",
        in_=f"x: {case.format_name}[{case.input_count}] = [arg0]",
        out=f"y: {case.format_name}[{case.output_count}] = [arg1]",
        assume=["abs(x[i]) < inf"] if case.format_name == "f32" else [],
        expect=case.claim,
    )


def load_quantizer(ptx_path):
    return isa_sim.load(
        ptx_path,
        entry="quantize_tokens",
        launch="grid=2 block=64",
        in_="x: f16[2, 100] = [arg0]",
        out=["y: e4m3[2, 100] = [arg1]", "s: f32[2] = [arg2]"],
        set="arg3 = 100",
        assume="abs(x[r, c]) < inf for r in range(2) for c in range(100)",
        let="amax(r) = max([abs(x[r, k]) for k in range(100)])",
        expect=[
            "s[r] == max(f32(amax(r) / 448), 2 ** -18) for r in range(2)",
            "y[r, c] == e4m3(f32(x[r, c] / s[r]), saturate=True) for r in range(2) for c in range(100)",
        ],
    )


@pytest.mark.parametrize("entry", CASES)
def test_run_equals_numpy(ptx_path, entry):
    case, rng = CASES[entry], np.random.default_rng(0)
    if case.format_name == "f32":
        x = rng.standard_normal(case.input_count, np.float32)
    else:
        x = rng.integers(1, 1 << 32, case.input_count, np.uint32)
        x[70] = 0
    actual = load_kernel(ptx_path, entry).run(x=x[None])["y"]
    np.testing.assert_array_equal(actual.ravel(), case.compute_reference(x).ravel())


@pytest.mark.parametrize("entry", CASES)
def test_claim_is_proved(ptx_path, entry):
    assert load_kernel(ptx_path, entry).verify(timeout=60).verdict == "proved"


def test_per_token_quantizer_equals_numpy(ptx_path):
    x = np.random.default_rng(0).standard_normal((2, 100)).astype(np.float16)
    outputs = load_quantizer(ptx_path).run(x=x[None])
    scales = abs(x).max(1).astype(np.float32) / np.float32(448)
    expected = (x.astype(np.float32) / scales[:, None]).astype(ml_dtypes.float8_e4m3fn)
    assert (outputs["s"].tobytes(), outputs["y"].tobytes()) == (scales.tobytes(), expected.tobytes())


def test_per_token_quantizer_is_proved(ptx_path):
    assert load_quantizer(ptx_path).verify(timeout=60).verdict == "proved"
