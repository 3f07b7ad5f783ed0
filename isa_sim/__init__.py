"""A bit-exact emulator and verifier for the low-precision conversion code of GPUs and IPUs."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from isa_sim.analysis.equivalence import Comparison, compare
    from isa_sim.analysis.error_bounds.report import Bound
    from isa_sim.analysis.inference.driver import Inference, infer
    from isa_sim.analysis.synthesis.constants import Solution
    from isa_sim.api import Program, assemble, bound, load, solve
    from isa_sim.emulation.triton_launch import emulate
    from isa_sim.runtime.convert import convert
    from isa_sim.runtime.function_calls import Call
    from isa_sim.runtime.persistent_memory import Memory
    from isa_sim.support.errors import Error, OpenValueWarning
    from isa_sim.verifier.report import Counterexample, Diagnosis, Report

__version__ = "0.2.0.dev0"
__all__ = [
    "Bound", "Call", "Comparison", "Counterexample", "Diagnosis", "Error", "Inference", "Memory",
    "OpenValueWarning", "Program", "Report", "Solution", "assemble", "bound", "compare", "convert", "emulate",
    "infer", "load", "solve",
]  # fmt: skip

# Each name is imported on first use, so that `import isa_sim` loads neither NumPy nor LLVM.
_NAMES_BY_MODULE = {
    "analysis.equivalence": ("Comparison", "compare"),
    "analysis.error_bounds.report": ("Bound",),
    "analysis.inference.driver": ("Inference", "infer"),
    "analysis.synthesis.constants": ("Solution",),
    "api": ("Program", "assemble", "bound", "load", "solve"),
    "emulation.triton_launch": ("emulate",),
    "runtime.convert": ("convert",),
    "runtime.function_calls": ("Call",),
    "runtime.persistent_memory": ("Memory",),
    "support.errors": ("Error", "OpenValueWarning"),
    "verifier.report": ("Counterexample", "Diagnosis", "Report"),
}

if not TYPE_CHECKING:  # a type checker would otherwise accept any attribute

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                globals()[name] = value = getattr(importlib.import_module(f"{__name__}.{module}"), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
