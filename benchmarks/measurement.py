"""Timing and table formatting for the benchmarks."""

import os
import subprocess
import sys
import timeit

ISA_SIM = [sys.executable, "-m", "isa_sim"]
# A child's peak memory starts from its parent's, so the command is started by this small launcher.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
exit_code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(exit_code)
"""


def time_call(function, repeat=7, number=1):
    """Return the minimum time in seconds of one call of `function`, after a warm-up call."""
    function()
    return min(timeit.repeat(function, repeat=repeat, number=number)) / number


def time_process(command, repeat=5, exit_code=0, prepare_run=None, **options):
    """Return the minimum time in seconds of `command`, and the peak memory in MB of its largest process.

    `prepare_run` is called with the run's index before each run. `options` are passed to `subprocess.run`.
    """
    measurements = []
    for run_index in range(repeat):
        if prepare_run:
            prepare_run(run_index)
        result = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, *command], capture_output=True, **options
        )
        assert result.returncode == exit_code, (command, result.stderr)
        seconds, max_rss = result.stdout.split()
        rss_units_per_megabyte = 1024 if os.uname().sysname == "Linux" else 1 << 20
        measurements.append((float(seconds), int(max_rss) / rss_units_per_megabyte))
    return min(measurements)


def print_header(*titles):
    print(f"\n| {' | '.join(titles)} |\n|{'---|' * len(titles)}")


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def format_duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def format_rate(count, seconds):
    return f"{count / seconds / 1e6:,.0f} M/s"


def format_ratio(numerator, denominator):
    return f"{numerator / denominator:.1f}x"
