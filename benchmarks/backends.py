"""Compares both engines with the same instruction sequence in C and in NumPy, on one thread."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from measurement import (
    ISA_SIM,
    format_duration,
    format_rate,
    format_ratio,
    print_header,
    print_row,
    time_call,
    time_process,
)

import isa_sim

PROGRAM_NAME = "aphrodite/u4b8_to_f16"


def convert_with_numpy(words):
    halves = np.empty((len(words), 8), np.float16)
    scale, offset = np.float32([1, 1 / 16]), np.float32([-1032, -72])
    for byte_index in range(4):
        byte = words >> 8 * byte_index & 0xFF
        pair = (byte | byte << 16) & 0xFFF0FF0F ^ 0x64006400
        halves[:, 2 * byte_index : 2 * byte_index + 2] = pair.view(np.float16).reshape(-1, 2) * scale + offset
    return halves


def unpack_nibbles(words):
    return (words[:, None] >> np.arange(0, 32, 4, dtype=np.uint32) & 15).astype(np.int8) - 8


def sweep_with_numpy(word_count):
    for start in range(0, word_count, 1 << 14):  # chunks that fit in the cache
        words = np.arange(start, start + (1 << 14), dtype=np.uint32)
        assert (convert_with_numpy(words) == unpack_nibbles(words)).all()


def benchmark_sweep():
    print_header("Sweep with its check", "Words", "Time", "Rate", "Speedup of isa_sim", "Peak memory")
    isa_sim_seconds, peak_megabytes = time_process(
        [*ISA_SIM, "verify", PROGRAM_NAME, "--method", "sweep", "--threads", "1"], 2
    )
    print_row(
        "`verify --method sweep`, a whole process",
        "2^32",
        format_duration(isa_sim_seconds),
        format_rate(2**32, isa_sim_seconds),
        "",
        f"{peak_megabytes:.0f} MB",
    )
    with tempfile.TemporaryDirectory() as directory:
        source, binary = Path(__file__).with_name("u4b8.c"), Path(directory, "u4b8")
        subprocess.run(["gcc", "-O3", "-march=native", source, "-o", binary], check=True)
        assert subprocess.check_output([binary, "1000000"]) == b"0\n"
        c_seconds = time_process([binary, str(2**30)], 2)[0]
    print_row(
        "C, `gcc -O3 -march=native`",
        "2^30",
        format_duration(c_seconds),
        format_rate(2**30, c_seconds),
        format_ratio(4 * c_seconds, isa_sim_seconds),
        "",
    )
    numpy_seconds = time_call(lambda: sweep_with_numpy(2**22), 3)
    print_row(
        "NumPy",
        "2^22",
        format_duration(numpy_seconds),
        format_rate(2**22, numpy_seconds),
        format_ratio(2**10 * numpy_seconds, isa_sim_seconds),
        "",
    )


def benchmark_run():
    print_header("`run`, words", "NumPy", "Interpreter", "Fused")
    program = isa_sim.load(PROGRAM_NAME)
    for bits in (4, 12, 22):
        words = np.random.default_rng(bits).integers(0, 2**32, 2**bits, np.uint32)
        x, numpy_seconds, cells = (
            unpack_nibbles(words),
            time_call(lambda words=words: convert_with_numpy(words)),
            [],
        )
        for engine in ("interpreter", "fused"):
            assert (program.run(x=x, engine=engine)["y"] == convert_with_numpy(words)).all()
            isa_sim_seconds = time_call(lambda x=x, engine=engine: program.run(x=x, engine=engine, threads=1))
            cells.append(
                f"{format_duration(isa_sim_seconds)} ({format_ratio(numpy_seconds, isa_sim_seconds)})"
            )
        print_row(f"2^{bits}", format_duration(numpy_seconds), *cells)
