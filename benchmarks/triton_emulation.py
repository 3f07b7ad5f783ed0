"""Times `emulate` and Triton's interpreter on the same kernels. Run as a script, it times the interpreter."""

import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from measurement import format_duration, format_ratio, print_header, print_row

KERNEL_PATH = Path(__file__).parents[1] / "tests" / "data" / "kernels" / "triton_kernels.py"
ELEMENT_COUNT, INTERPRETED_BLOCK_COUNT = 1 << 22, 256
TARGETS = ("sm_90", "gfx950", "gfx1201")
# Each kernel, and the number of elements in one of its blocks.
CASES = [
    *(("cast_e4m3", size) for size in (1024, 4096)),
    *(("quantize_groups", size) for size in (128, 1024)),
    *(("dequantize_int4_rows", size) for size in (1024, 4096)),
    *(("quantize_mxfp4", size) for size in (1024, 4096)),
]
SMALL_BLOCK_COUNTS = range(1, 9)


def build_arguments(name, block_size, element_count):
    """Return the arguments of the kernel `name`. Its inputs are equal in all calls."""
    x = torch.randn(element_count, generator=torch.Generator().manual_seed(0)).bfloat16()

    def allocate_output(divisor, dtype):
        return torch.zeros(element_count // divisor, dtype=dtype)

    match name:
        case "cast_e4m3":
            return x, allocate_output(1, torch.float8_e4m3fn), element_count, block_size
        case "quantize_groups":
            return (
                x,
                allocate_output(1, torch.float8_e4m3fn),
                allocate_output(block_size, torch.float32),
                block_size,
            )
        case "dequantize_int4_rows":
            packed, scales = x.view(torch.uint8)[: element_count // 2], x[: element_count // 64].half()
            return packed, scales, allocate_output(1, torch.float16), block_size // 64, 32
    return x, allocate_output(2, torch.uint8), allocate_output(32, torch.uint8), block_size // 32


def time_launch(kernel, block_count, arguments):
    """Return the elapsed time and the CPU time of one launch."""
    start, cpu_start = time.perf_counter(), time.process_time()
    kernel[(block_count,)](*arguments)
    return time.perf_counter() - start, time.process_time() - cpu_start


def time_small_launches(kernel, name, block_size):
    """Return the mean CPU time of launches that each have a new size."""
    launches = [
        (count, build_arguments(name, block_size, count * block_size)) for count in SMALL_BLOCK_COUNTS
    ]
    return sum(time_launch(kernel, *launch)[1] for launch in launches) / len(launches)


def time_interpreter():
    """Return the CPU time of each case, extrapolated to ELEMENT_COUNT, and that of its small launches."""
    kernels, results = runpy.run_path(str(KERNEL_PATH)), []
    for name, block_size in CASES:
        arguments = build_arguments(name, block_size, INTERPRETED_BLOCK_COUNT * block_size)
        time_launch(kernels[name], 1, arguments)
        seconds = time_launch(kernels[name], INTERPRETED_BLOCK_COUNT, arguments)[1]
        scale = ELEMENT_COUNT / block_size / INTERPRETED_BLOCK_COUNT
        results.append((seconds * scale, time_small_launches(kernels[name], name, block_size)))
    return results


def time_emulation():
    """Return the times of the first, the later and the small launches, by case and target."""
    import isa_sim

    kernels, results = runpy.run_path(str(KERNEL_PATH)), []
    for target in TARGETS:  # this compiles the scheduler, and loads Triton's compiler and the specs
        time_launch(isa_sim.emulate(kernels["cast_e4m3"], target), 1, build_arguments("cast_e4m3", 128, 128))
    for name, block_size in CASES:
        times, contents = [], set()
        for target in TARGETS:
            kernel = isa_sim.emulate(kernels[name], target)
            arguments = build_arguments(name, block_size, ELEMENT_COUNT)
            first, *later = (time_launch(kernel, ELEMENT_COUNT // block_size, arguments) for _ in range(4))
            elapsed_seconds, cpu_seconds = map(min, zip(*later, strict=True))
            times.append(
                (first[0], elapsed_seconds, cpu_seconds, time_small_launches(kernel, name, block_size))
            )
            contents.add(
                tuple(item.view(torch.uint8).numpy().tobytes() for item in arguments if torch.is_tensor(item))
            )
        assert len(contents) == 1, f"the results of {name} differ between the targets"
        results.append(times)
    return results


def measure_in_process(function_name, **variables):
    """Return the result of the function `function_name`, in a process with the environment `variables`."""
    command = [sys.executable, __file__, function_name]
    return json.loads(subprocess.check_output(command, env=os.environ | variables))


def benchmark_emulation():
    interpreted = measure_in_process("time_interpreter", TRITON_INTERPRET="1")
    with tempfile.TemporaryDirectory() as directory:  # the first calls find empty caches
        emulated = measure_in_process("time_emulation", TRITON_CACHE_DIR=directory, ISA_SIM_CACHE=directory)
    titles = [f"`{name}`, {block_size:,}" for name, block_size in CASES]
    for index, target in enumerate(TARGETS):
        print_header(
            f"{target}: kernel and block",
            "Triton's interpreter",
            "First call",
            "Later calls",
            "Their CPU time",
            "Small launch",
        )
        for title, (seconds, small_seconds), times in zip(titles, interpreted, emulated, strict=True):
            baselines = (seconds, seconds, seconds, small_seconds)
            cells = (
                f"{format_duration(own)} ({format_ratio(baseline, own)})"
                for own, baseline in zip(times[index], baselines, strict=True)
            )
            print_row(title, format_duration(seconds), *cells)


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(json.dumps({"time_interpreter": time_interpreter, "time_emulation": time_emulation}[sys.argv[1]]()))
