"""`emulate`, which launches a Triton kernel on CPU tensors with Triton's own calling convention."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from isa_sim.backends.kernel_runner import Array
from isa_sim.claims.clauses import ClauseArguments
from isa_sim.emulation.launcher import KernelLauncher
from isa_sim.frontends.triton import TranslatedKernelSource
from isa_sim.frontends.triton.compiler import KernelArgument, KernelCompiler, Specialization
from isa_sim.frontends.triton.placeholders import FORMATS_BY_TYPE
from isa_sim.frontends.triton.result import KernelLayout, TritonResult
from isa_sim.frontends.triton.wrappers import apply_wrappers
from isa_sim.loader import LoadedProgram
from isa_sim.machine.launch import Dimensions
from isa_sim.numbers.float_mode import use_default_float_mode
from isa_sim.runtime.convert import convert
from isa_sim.runtime.tensors import is_tensor, view_tensor
from isa_sim.support.errors import Error, locate_errors
from isa_sim.support.kernel_source import KernelSource, TritonKernel, list_wrappers

Grid = Sequence[int] | Callable[[dict[str, Any]], Sequence[int]]
_MAX_CACHED_KERNELS = 64


class EmulatedKernel:
    """A Triton kernel for one target. `kernel[grid](*arguments, **keywords)` launches it on the CPU."""

    def __init__(self, kernel: TritonKernel, target: str, allow: tuple[str, ...]) -> None:
        self._kernel, self._target, self._allow = kernel, target, allow
        self._source, self._function = KernelSource.from_kernel(kernel), list_wrappers(kernel)[-1]
        self._location = self._source.locate_function(self._function)
        self._compiler = KernelCompiler(self._function, self._source, target)
        self._launchers: dict[str, KernelLauncher] = {}  # by specialization

    def __repr__(self) -> str:
        return f"<isa_sim.emulate {self._function.__name__} for {self._target}>"

    def __getitem__(self, grid: Grid) -> Callable[..., None]:
        return partial(self._launch_kernel, grid)

    def _launch_kernel(self, grid: Grid, /, *arguments: Any, **keywords: Any) -> None:
        positional = dict(zip(self._function.arg_names, arguments, strict=False))
        wrapped = apply_wrappers(self._kernel, positional, keywords)
        for configuration in wrapped.configurations:
            if configuration.pre_hook:
                configuration.pre_hook(positional | wrapped.keywords)
        for hook in self._function.pre_run_hooks:
            hook(*arguments, **wrapped.keywords)
        with locate_errors(self._location):
            specialization = self._compiler.specialize_arguments(arguments, wrapped.keywords)
            dimensions = _normalize_grid(grid(specialization.values) if callable(grid) else grid)
            self._run_specialization(specialization, dimensions)

    @use_default_float_mode
    def _run_specialization(self, specialization: Specialization, grid: Dimensions) -> None:
        arguments = specialization.list_arguments()
        encoded = {item.name: _encode_argument(item) for item in arguments if item.type_name != "constexpr"}
        key = self._compiler.compute_launch_key(specialization)
        if key not in self._launchers:
            compiled = self._compiler.compile_kernel(specialization)
            layout = KernelLayout.from_arguments(compiled, self._function, self._source, arguments)
            source = TranslatedKernelSource(TritonResult.from_layout(layout, self._source))
            self._launchers[key] = KernelLauncher(
                partial(_load_program, source, {"target": self._target, "allow": self._allow})
            )
        self._launchers[key].run_launch(grid, encoded)


def emulate(
    kernel: TritonKernel, target: str = "sm_90", *, allow: str | Sequence[str] = ()
) -> EmulatedKernel:
    """Return a replacement for `kernel` that runs on CPU tensors, with the bits that `target` would give.

    `emulate(kernel)[grid](x, y, BLOCK=128)` compiles the kernel as `kernel[grid](x, y, BLOCK=128)` does, and
    executes the compiled code in place. It needs no GPU.

    Args:
        kernel: A `@triton.jit` function, which can be wrapped by `triton.autotune` or `triton.heuristics`.
        target: An `sm_*` or `gfx*` target.
        allow: The checks to disable, as with the `allow` clause, such as `"operand-overlap"`.

    Raises:
        Error: `kernel` or `target` is invalid. A launch raises it if an argument is invalid, if Triton cannot
            compile the kernel, or on a fault such as a data race or an out-of-bounds access.
    """
    list_wrappers(kernel)
    if not isinstance(target, str):
        raise Error(f"`target` must be a string such as 'sm_90', got {type(target).__name__}")
    return _get_emulated_kernel(kernel, target, (allow,) if isinstance(allow, str) else tuple(allow))


# A wrapper function calls `emulate` for each launch, and must reuse the translated code.
_get_emulated_kernel = lru_cache(_MAX_CACHED_KERNELS)(EmulatedKernel)


def _load_program(
    source: TranslatedKernelSource, settings: ClauseArguments, clauses: ClauseArguments
) -> LoadedProgram:
    return LoadedProgram(source, {**clauses, **settings})


def _normalize_grid(grid: Any) -> Dimensions:
    try:
        sizes = [operator.index(size) for size in grid]
    except TypeError:
        sizes = []
    if not 1 <= len(sizes) <= 3 or min(sizes) < 0:
        raise Error(f"the grid must be a tuple of one to three non-negative integers, got {grid!r}")
    x, y, z, *_ = (*sizes, 1, 1)
    return x, y, z


def _encode_argument(argument: KernelArgument) -> Array | int:
    """Return the view of a tensor as unsigned integers, or the bits of a scalar."""
    name, type_name, value = argument
    if type_name.startswith("*"):
        tensor = value if is_tensor(value) else getattr(value, "base", None)  # from `triton.reinterpret`
        if not is_tensor(tensor):
            raise Error(f"the argument `{name}` must be a tensor, got {type(value).__name__}")
        view = view_tensor(tensor, f"the argument `{name}`")
        return view.view(f"u{view.itemsize}")
    if fmt := FORMATS_BY_TYPE.get(type_name):
        return int.from_bytes(convert(np.array([value], np.float64), fmt.name).tobytes(), "little")
    try:
        return operator.index(value) % (1 << max(8, int(type_name[1:])))
    except TypeError:
        raise Error(f"the argument `{name}` must be an integer, got {type(value).__name__}") from None
