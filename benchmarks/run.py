"""Prints the tables of docs/performance.md."""

import argparse
import importlib

# The module and function of each section. Modules are imported on demand, as some need PyTorch or Dask.
SECTIONS = {
    "sweep": ("backends", "benchmark_sweep"),
    "run": ("backends", "benchmark_run"),
    "kernels": ("kernel_run", "benchmark_kernels"),
    "emulate": ("triton_emulation", "benchmark_emulation"),
    "triton_verdicts": ("triton_verdicts", "benchmark_verdicts"),
    "peers": ("conversion", "benchmark_peers"),
    "worst_cases": ("conversion", "benchmark_worst_cases"),
    "latency": ("commands", "benchmark_latency"),
    "scaling": ("commands", "benchmark_scaling"),
    "blocks": ("block_proofs", "benchmark_block_proofs"),
    "steps": ("stepping", "benchmark_steps"),
    "workers": ("cluster", "benchmark_workers"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    for section in parser.parse_args().only:
        module_name, function_name = SECTIONS[section]
        getattr(importlib.import_module(module_name), function_name)()
