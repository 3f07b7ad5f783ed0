"""Times whole `isa-sim verify FILE.py::KERNEL` processes, with warm caches."""

import json
import sys
from pathlib import Path

from measurement import format_duration, print_header, print_row, time_process

KERNEL_DIRECTORY = Path(__file__).parents[1] / "tests" / "data" / "kernels"
TARGETS = ("sm_90", "gfx950", "gfx1201")


def time_python(*arguments):
    """Return the minimum time of Python with `arguments`. The first run fills the caches."""
    return time_process([sys.executable, *arguments], repeat=3)[0]


def benchmark_verdicts():
    import_seconds = time_python("-c", "import triton")
    print_header(f"Time beyond `import triton` ({format_duration(import_seconds)})", *TARGETS)
    for case in map(json.loads, (KERNEL_DIRECTORY / "cases.jsonl").read_text().splitlines()):
        if "constants" in case:
            name = case["clauses"][0].removeprefix("entry ")
            command = ["-m", "isa_sim", "verify", f"{KERNEL_DIRECTORY / case['file']}::{name}"]
            command += ["--" + clause.replace(" ", "=", 1) for clause in case["clauses"] + case["claim"]]
            command += [f"-D{constant}={value}" for constant, value in case["constants"].items()]
            times = [time_python(*command, f"--target={target}") - import_seconds for target in TARGETS]
            print_row(f"`{name}`", *map(format_duration, times))
