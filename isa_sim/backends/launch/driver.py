"""Loads the native scheduler. It is compiled once for each host, and only if a launch is executed."""

import ctypes
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path

from isa_sim.backends.llvm import jit

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


def _build_cache_key() -> str:
    directory = Path(__file__).parent
    paths = [
        *sorted(path for path in directory.glob("*.py") if path.name != "fused_segments.py"),
        directory.parent / "interpreter/pointers.py",
        Path(jit.__file__),
    ]
    return "".join(path.read_text("utf-8") for path in paths)


def is_scheduler_compiled() -> bool:
    """Return whether `load_scheduler` can return without compiling, which takes several seconds."""
    return bool(load_scheduler.cache_info().currsize) or jit.is_function_cached(_build_cache_key())


@cache
def load_scheduler() -> Callable[[int, int], int]:
    """Return the scheduler, which takes the address of a `LAUNCH` record and an instruction index."""

    def generate_sources() -> list[str]:
        # This imports numba, which a cache hit does not need.
        from isa_sim.backends.launch import scheduler

        logging.getLogger("isa_sim").info("Compiling the scheduler for this machine; later runs skip this.")
        return [scheduler.compile_to_llvm()]

    return jit.compile_function("schedule", generate_sources, _SIGNATURE, _build_cache_key())  # type: ignore[no-any-return]
