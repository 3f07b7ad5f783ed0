"""Records checksums of a GPU's outputs for the random kernels, and racecheck's verdicts on their variants.

`PYTHONPATH=tests python -m support.kernel_recording` needs an NVIDIA GPU and compute-sanitizer. It prints the
lines of tests/data/hwcheck/random_kernels.jsonl. The emulator executes nothing here.
"""

import hashlib
import json
import re
import subprocess
import sys

import isa_sim
from isa_sim.hardware import launch_check
from support.random_kernels import KERNEL_COUNT, generate_kernel

ROW_COUNT = 4  # racecheck sees only the first row


def compute_checksum(*buffers):
    return hashlib.sha256(b"".join(buffers)).hexdigest()[:16]


def _run_on_device(kernel, row_count):
    inputs = [array[:row_count] for array in kernel.generate_inputs(ROW_COUNT).values()]
    return launch_check.run_on_device(isa_sim.assemble(kernel.text), inputs, row_count)


def _find_races(mode):
    """Return the names of the kernels in which racecheck reports a hazard, as an error or as a warning."""
    command = ["compute-sanitizer", "--tool", "racecheck", "--print-limit", "0"]
    command += [sys.executable, "-m", "support.kernel_recording", mode]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "RACECHECK SUMMARY" in report, report
    return set(re.findall(r"access at (random_\d+)", report))


def print_recording(kernels):
    if names := _find_races("originals"):  # racecheck occasionally reports a hazard across a barrier
        print(f"racecheck reports a hazard in the race-free kernels {sorted(names)}", file=sys.stderr)
    racy_names = _find_races("variants")
    for seed, kernel in enumerate(kernels):
        outputs = [array.tobytes() for array in _run_on_device(kernel, ROW_COUNT)]
        record = {
            "seed": seed,
            "text": compute_checksum(kernel.remove_barrier().text.encode()),
            "outputs": compute_checksum(*outputs),
            "variant_has_race": kernel.name in racy_names,
        }
        print(json.dumps(record))


if __name__ == "__main__":
    all_kernels = [generate_kernel(seed) for seed in range(KERNEL_COUNT)]
    if sys.argv[1:]:
        for original in all_kernels:
            _run_on_device(original.remove_barrier() if sys.argv[1] == "variants" else original, 1)
    else:
        print_recording(all_kernels)
