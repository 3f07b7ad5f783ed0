"""Compares `isa_sim.convert` with ml_dtypes (NumPy for f16) and PyTorch, on one thread."""

import itertools
from functools import partial

import numpy as np
import torch
from measurement import format_duration, format_ratio, print_header, print_row, time_call

import isa_sim
from isa_sim.numbers.formats import FLOAT_FORMATS
from isa_sim.runtime.array_storage import get_storage

ELEMENT_COUNT = 2**22
NARROW_FORMATS = ["f16", "bf16", "e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz", "e2m3", "e3m2", "e2m1", "e8m0"]
ROUNDING_MODES = ["even", "away", "zero", "down", "up", "stochastic"]


def generate_values(source, target):
    samples = np.random.default_rng(0).standard_normal(ELEMENT_COUNT) * 2
    return (abs(samples) + 0.01 if "e8m0" in (source, target) else samples).astype(
        get_storage(FLOAT_FORMATS[source]).dtype
    )


def build_conversion(x, target, mode="even"):
    """Return a call that converts `x` to `target` with the overflow and NaN policy of ml_dtypes."""
    target_format = FLOAT_FORMATS[target]
    policy = (
        {}
        if target_format.has_infinity
        else {"overflow": np.nan}
        if target_format.nan_encoding
        else {"saturate": True, "nan": 0}
    )
    random = np.random.default_rng(1).integers(0, 2**16, len(x), np.uint16) if mode == "stochastic" else None
    return partial(isa_sim.convert, x, target, round=mode, random=random, threads=1, **policy)


def benchmark_peers():
    torch.set_num_threads(1)
    print_header("2^22 f32 to", "isa_sim", "ml_dtypes", "PyTorch", "16 values, isa_sim")
    for target in NARROW_FORMATS:
        x, dtype = generate_values("f32", target), get_storage(FLOAT_FORMATS[target]).dtype
        assert build_conversion(x, target)().tobytes() == x.astype(dtype).tobytes()
        peer_calls = [partial(x.astype, dtype)]
        if hasattr(torch, dtype.name):
            peer_calls.append(partial(torch.from_numpy(x).to, getattr(torch, dtype.name)))
        isa_sim_seconds = time_call(build_conversion(x, target), 25)
        cells = [
            f"{format_duration(peer_seconds)} ({format_ratio(peer_seconds, isa_sim_seconds)})"
            for peer_seconds in (time_call(call, 25) for call in peer_calls)
        ]
        print_row(
            target,
            format_duration(isa_sim_seconds),
            *[*cells, ""][:2],
            format_duration(time_call(build_conversion(x[:16], target), number=1000)),
        )


def benchmark_worst_cases():
    """Print the lowest speedups. The baseline of every mode is ml_dtypes, which rounds to nearest."""
    wide_formats, speedups = ["f32", "f16", "bf16", "f64"], []
    pairs = dict.fromkeys(
        [*itertools.product(wide_formats, NARROW_FORMATS), *itertools.product(NARROW_FORMATS, wide_formats)]
    )
    for source, target in (pair for pair in pairs if pair[0] != pair[1]):
        x = generate_values(source, target)
        peer_seconds = time_call(partial(x.astype, get_storage(FLOAT_FORMATS[target]).dtype), 5)
        speedups += [
            (peer_seconds / time_call(build_conversion(x, target, mode), 5), source, target, mode)
            for mode in ROUNDING_MODES
        ]
    print_header(f"The worst of {len(speedups)} formats, directions and modes", "Against ml_dtypes")
    for speedup, source, target, mode in sorted(speedups)[:3]:
        print_row(f"{source} to {target}, {mode}", format_ratio(speedup, 1))
    print_row("The median", format_ratio(sorted(speedups)[len(speedups) // 2][0], 1))
