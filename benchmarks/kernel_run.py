"""Times `run` on whole kernels."""

import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from measurement import ISA_SIM, format_duration, format_rate, print_header, print_row, time_process

import isa_sim
from isa_sim.runtime.array_storage import get_storage

KERNEL_DIRECTORY = Path(__file__).parents[1] / "tests" / "data" / "kernels"


def build_cases(n):
    """Return the launch, the ports and the scalar arguments of each kernel, for `n` elements."""
    groups = f"x: bf16[{n // 128}, 128]", f"y: e4m3[{n // 128}, 128]; s: f32[{n // 128}]"
    return {
        "quantize_groups_e4m3": (f"grid={n // 1024} block=256", *groups),
        "quantize_mxfp8": (f"grid={n // 1024} block=128", f"x: bf16[{n}]", f"y: e4m3[{n}]; s: u8[{n // 32}]"),
        "quantize_nvfp4": (
            f"grid={n // 1024} block=128",
            f"x: f16[{n}]",
            f"y: e2m1[{n}]; s: e4m3[{n // 16}]",
            "f32(2.75)",
        ),
        "quantize_rows_int8": (
            f"grid={n // 4096} block=256",
            f"x: f16[{n}]",
            f"y: s8[{n}]; s: f32[{n // 4096}]",
            4096,
        ),
        "dequantize_int4": ("grid=64 block=256", f"x: u4b8[{n}]; s: f16[{n // 128}]", f"y: f16[{n}]", n // 8),
        "dequantize_codebook": (
            f"grid={n // 512} block=256",
            f"x: u4[{n}]; t: f32[16]; s: f32[{n // 64}]",
            f"y: bf16[{n}]",
            n // 2,
        ),
        "transpose_e5m2": (f"grid=64,{n >> 16} block=32,8", f"x: f16[{n}]", f"y: e5m2[{n}]", n // 2048, 2048),
        "silu_multiply_e4m3": (
            f"grid={n // 256} block=256",
            f"x: bf16[{n}]; u: bf16[{n}]",
            f"y: e4m3[{n}]; v: f32[{n}]",
            "f32(0.375)",
        ),
        "pack_signs": (f"grid={n // 256} block=256", f"x: f16[{n}]", f"y: u1[{n}]"),
    }


def build_clauses(name, element_count):
    """Return the path of the kernel `name`, and its clauses for `element_count` elements by kind."""
    launch, inputs, outputs, *scalars = build_cases(element_count)[name]
    clauses = {"entry": [name], "launch": [launch], "in": [], "out": []}
    ports = [(kind, port) for kind, text in (("in", inputs), ("out", outputs)) for port in text.split("; ")]
    for index, (kind, port) in enumerate(ports):
        clauses[kind].append(f"{port} = [arg{index}]")
    clauses["set"] = [f"arg{index} = {value}" for index, value in enumerate(scalars, len(ports))]
    return KERNEL_DIRECTORY / "kernels.ptx", clauses


def prepare_run(name, element_count, row_count=1):
    """Return the loaded kernel `name`, and random inputs for it."""
    path, clauses = build_clauses(name, element_count)
    program, rng, inputs = isa_sim.load(path, in_=clauses.pop("in"), **clauses), np.random.default_rng(0), {}
    for port in program.bindings.inputs:
        shape, is_integer = (row_count, *port.shape), port.format.name.startswith("u")
        values = rng.integers(0, 8, shape, np.uint8) if is_integer else rng.standard_normal(shape, np.float32)
        inputs[port.name] = values.astype(get_storage(port.format).dtype)
    return program, inputs


def time_runs(program, inputs, engine=None, repeat=3):
    """Return the CPU time of each of `repeat` runs. The first one includes the translation of the kernel."""
    return timeit.repeat(
        lambda: program.run(engine=engine, threads=1, **inputs),
        timer=time.process_time,
        repeat=repeat,
        number=1,
    )


def benchmark_kernel_rates():
    element_count = 1 << 22
    print_header("Kernel, 2^22 elements", "Translation", "Interpreter", "Fused")
    for name in build_cases(element_count):
        program, inputs = prepare_run(name, element_count)
        first, *later = time_runs(program, inputs, "interpreter")
        rates = (
            format_rate(element_count, min(times)) for times in (later, time_runs(program, inputs, "fused"))
        )
        print_row(f"`{name}`", format_duration(max(0.001, first - min(later))), *rates)


def benchmark_kernel_scaling():
    name = "quantize_groups_e4m3"
    print_header("Blocks of 1,024 elements", "Rows", "Fused", "For each block")
    for block_count, row_count in ((1, 1), (1, 6_400), (640, 1), (6_400, 1), (64_000, 1)):
        seconds = min(time_runs(*prepare_run(name, 1024 * block_count, row_count), "fused"))
        print_row(
            f"{block_count:,}",
            f"{row_count:,}",
            *map(format_duration, (seconds, seconds / block_count / row_count)),
        )
    print_header("`isa-sim run`, 2^26 elements", "Buffers", "Peak memory")
    for name in ("quantize_groups_e4m3", "transpose_e5m2"):
        (path, clauses), (program, inputs) = build_clauses(name, 1 << 26), prepare_run(name, 1 << 26)
        with tempfile.TemporaryDirectory() as directory:
            x = inputs["x"]
            np.save(Path(directory, "x.npy"), x if x.dtype.isbuiltin == 1 else x.view(f"V{x.itemsize}"))
            flags = [f"--{kind}={body}" for kind, bodies in clauses.items() for body in bodies]
            command = [*ISA_SIM, "run", path, *flags, "x=@x.npy", "-o", "outputs.npz"]
            _, megabytes = time_process(command, repeat=1, cwd=directory)
        print_row(f"`{name}`", f"{program.bindings.layout.data_size >> 20} MB", f"{megabytes:.0f} MB")


def benchmark_kernels():
    time_runs(*prepare_run("pack_signs", 1 << 10))  # loads the scheduler
    benchmark_kernel_rates()
    benchmark_kernel_scaling()
