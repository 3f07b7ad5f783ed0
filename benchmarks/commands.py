"""Times each command as a new process, and the same operation through the API."""

import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from measurement import (
    ISA_SIM,
    format_duration,
    format_ratio,
    print_header,
    print_row,
    time_call,
    time_process,
)

import isa_sim
from isa_sim.support import bundled_programs

PROGRAM_NAME = "aphrodite/u4b8_to_f16"
PROGRAM_WITH_HOLES = """//@ target sm_80
//@ in  x: u4b8[8] = word
//@ out y: f16[2]  = pair
//@ expect y[i] == x[4 * i]
lop3.b32 pair, word, ??mask, ??magic, 0xea; mov.b32 bias, ??; sub.f16x2 pair, pair, bias;
"""


def benchmark_latency():
    numba_import_seconds = time_process([sys.executable, "-c", "import numba"], 9)[0]
    print_header("Command", "A new process", "Of `import numba`", "Peak memory", "The API, warm")
    print_row('`python -c "import numba"`', format_duration(numba_import_seconds), "", "", "")

    def measure_command(title, arguments, api_call=None, **options):
        seconds, peak_megabytes = time_process([*ISA_SIM, *map(str, arguments)], **options)
        print_row(
            title,
            format_duration(seconds),
            format_ratio(seconds, numba_import_seconds),
            f"{peak_megabytes:.0f} MB",
            format_duration(time_call(api_call, 3)) if api_call else "",
        )

    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        measure_command("`--help`", ["--help"])
        measure_command("`list`", ["list"])
        measure_command(
            "The very first `verify`",
            ["verify", PROGRAM_NAME],
            repeat=1,
            env=os.environ | {"ISA_SIM_CACHE": directory_name},
        )
        for program_name in (
            PROGRAM_NAME,
            "deepspeed/f32_to_bf16",
            "aiter/f32_to_fp4_gfx950",
            "ck/bf16_to_fp6_gfx950",
            "ipu/linear_pipelined",
        ):
            text, edited_path = bundled_programs.read_program(program_name)[0].text, directory / "edited"
            measure_command(
                f"`verify` of an edited `{program_name}`",
                ["verify", edited_path],
                lambda text=text: isa_sim.assemble(text).verify(),
                prepare_run=lambda run_index, text=text, edited_path=edited_path: edited_path.write_text(
                    f"// {run_index}\n{text}"
                ),
            )
        incorrect_text = bundled_programs.read_program(PROGRAM_NAME)[0].text.replace(
            "0xd480e408", "0xd480e400"
        )
        edited_path.write_text(incorrect_text)
        measure_command(
            "A refutation, with its diagnosis",
            ["verify", edited_path],
            lambda: isa_sim.assemble(incorrect_text).verify(),
            exit_code=1,
        )
        measure_command("`verify --all`", ["verify", "--all"], repeat=1)
        program, x = isa_sim.load(PROGRAM_NAME), np.random.default_rng(0).integers(-8, 8, (2**23, 8), np.int8)
        measure_command("`run`, one row", ["run", PROGRAM_NAME, "x=0x76543210"], lambda: program.run(x=x[:1]))
        np.save(directory / "x.npy", x)
        measure_command(
            "`run`, 64 MB in and 128 MB out",
            ["run", PROGRAM_NAME, f"x=@{directory}/x.npy", "-o", directory / "y.npy"],
            lambda: program.run(x=x),
        )
        measure_command("`trace`", ["trace", PROGRAM_NAME], lambda: str(program.trace()))
        measure_command("`view -o`", ["view", PROGRAM_NAME, "-o", directory / "page.html"])
        measure_command("`explain`", ["explain", "prmt.b32"])
        measure_command("`infer`", ["infer", PROGRAM_NAME], lambda: isa_sim.infer(program))
        pair = ["wild/marlin_u4b8_to_f16", "wild/ck_u4b8_to_f16"]
        measure_command("`compare`", ["compare", *pair], lambda: isa_sim.compare(*map(isa_sim.load, pair)))
        edited_path.write_text(PROGRAM_WITH_HOLES)
        measure_command(
            "`solve`, three constants",
            ["solve", edited_path],
            lambda: isa_sim.solve(PROGRAM_WITH_HOLES),
            repeat=2,
        )


def build_long_program(target, length):
    """Return a dependency chain of `length` instructions for `target` that computes the identity function."""
    chains = {
        "sm_80": ("r", ["add.u32 r, r, N;", "xor.b32 r, r, N;", "xor.b32 r, r, N;", "sub.u32 r, r, N;"]),
        "gfx942": (
            "v0",
            ["v_add_u32 v0, N, v0", "v_xor_b32 v0, N, v0", "v_xor_b32 v0, N, v0", "v_subrev_u32 v0, N, v0"],
        ),
        "ipu21": ("$m0", ["add $m0, $m0, N", "shl $m1, $m0, 1", "xor $m0, $m0, $mzero", "sub $m0, $m0, N"]),
    }
    register, instructions = chains[target]
    clauses = (
        f"//@ target {target}\n//@ in x: u16 = {register}\n//@ out y: u16 = {register}\n//@ expect y == x\n"
    )
    return clauses + "\n".join(
        re.sub("N", str(100 + index // 4), instructions[index % 4]) for index in range(length)
    )


def benchmark_scaling():
    print_header("Load and verify", "500 instructions", "5,000", "Growth")
    for target in ("sm_80", "gfx942", "ipu21"):
        texts = [build_long_program(target, length) for length in (500, 5000)]
        assert isa_sim.assemble(texts[0]).verify()
        short_seconds, long_seconds = (
            time_call(lambda text=text: isa_sim.assemble(text).verify(), 2) for text in texts
        )
        print_row(
            target,
            format_duration(short_seconds),
            format_duration(long_seconds),
            format_ratio(long_seconds, short_seconds),
        )
