"""The source of a Triton kernel: a Python file, and the kernel that is selected in it."""

from __future__ import annotations

import inspect
import linecache
import re
from pathlib import Path
from typing import Any, Protocol

from isa_sim.support.errors import Error, Location
from isa_sim.support.source import Source

KERNEL_SEPARATOR = "::"


class TritonKernel(Protocol):
    """A `@triton.jit` function, or a wrapper of one such as `triton.autotune`."""

    fn: Any
    arg_names: list[str]

    def __hash__(self) -> int: ...


class KernelSource(Source):
    """The text of the Python file `name`, in which `kernel_name` is selected.

    This is the only kind of source that may be executed as Python. `kernel` is the object that `kernel_name`
    names, or None until the file is imported.
    """

    def __init__(self, name: str, text: str, kernel_name: str, kernel: Any = None) -> None:
        super().__init__(name, text)
        self.kernel_name, self.kernel, self.path = kernel_name, kernel, Path(name).absolute()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"kernel": None}

    @property
    def program_name(self) -> str:
        return f"{self.name}{KERNEL_SEPARATOR}{self.kernel_name}"

    def locate_function(self, function: Any) -> Location:
        """Return the `def` line of the `@triton.jit` `function`, or line 1 if it is in another file."""
        code = function.fn.__code__
        if Path(code.co_filename).absolute() == self.path:
            for number, line in enumerate(self.lines[code.co_firstlineno - 1 :], code.co_firstlineno):
                if match := re.match(r"\s*def\s+(\w+)", line):
                    return self.get_location(number, match.start(1) + 1, len(match[1]))
        return self.get_location(1)

    @classmethod
    def from_kernel(cls, kernel: Any) -> KernelSource:
        """Return the source of `kernel`, which is a `@triton.jit` function or a wrapper of one."""
        function = list_wrappers(kernel)[-1].fn
        file_name, namespace = function.__code__.co_filename, function.__globals__
        names = (name for name, value in namespace.items() if value is kernel)
        text = "".join(linecache.getlines(file_name, namespace))
        return cls(file_name, text, next(names, f"<locals>.{function.__name__}"), kernel)


def list_wrappers(kernel: Any) -> list[Any]:
    """Return `kernel` and the objects that it wraps. The last one is the `@triton.jit` function."""
    chain = [kernel]
    while (inner := getattr(chain[-1], "fn", None)) is not None and not inspect.isfunction(inner):
        chain.append(inner)
    class_names = {cls.__name__ for cls in type(chain[-1]).__mro__}
    if "InterpretedFunction" in class_names:
        raise Error(
            "cannot compile a kernel that was defined for Triton's interpreter",
            hint="Unset the environment variable TRITON_INTERPRET before Triton is imported.",
        )
    if "JITFunction" not in class_names:
        hint = "Select the `@triton.jit` kernel that it launches." if inspect.isfunction(kernel) else None
        raise Error(f"expected a `@triton.jit` kernel, got {type(kernel).__name__}", hint=hint)
    return chain
