"""Describes the CPU that kernels are compiled for. NUMBA_CPU_NAME and NUMBA_CPU_FEATURES override it."""

import os
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

from isa_sim.numbers.hostfloat import HostFloats


class Processor(NamedTuple):
    """An LLVM target: its triple, its CPU name, and its comma-separated features."""

    triple: str
    name: str
    features: str

    def has_feature(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")


@cache
def get_processor() -> Processor:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name = os.environ.get("NUMBA_CPU_NAME")
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if name else llvm.get_host_cpu_features().flatten())
    return Processor(llvm.get_process_triple(), name or llvm.get_host_cpu_name(), features)


def get_host_floats() -> HostFloats:
    cpu = get_processor()
    return HostFloats(
        has_f16_conversion=cpu.has_feature("f16c") or cpu.triple.startswith(("aarch64", "arm64"))
    )


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
