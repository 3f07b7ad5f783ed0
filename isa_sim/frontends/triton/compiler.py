"""Specializes and compiles a `@triton.jit` function as a launch does, for a GPU that need not be present."""

import contextlib
import hashlib
import io
import json
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from isa_sim import dialects
from isa_sim.frontends.triton.diagnostics import build_compile_error
from isa_sim.support import disk_cache
from isa_sim.support.errors import Error, format_suggestion
from isa_sim.support.kernel_source import KernelSource
from isa_sim.support.optional_imports import import_optional


class KernelArgument(NamedTuple):
    """An argument of a launch. The elements of a tuple are separate arguments, such as `strides_0`."""

    name: str
    type_name: str  # Triton's, such as `*bf16`, `i32` or `constexpr`
    value: Any


class Specialization(NamedTuple):
    """The arguments of a launch, as Triton's binder returns them."""

    values: dict[str, Any]
    types: list[Any]  # the type and the attributes of each parameter
    options: dict[str, Any]

    def list_arguments(self) -> list[KernelArgument]:
        return list(_flatten_arguments(self.values, [row[0] for row in self.types], self.values.values()))


class CompiledKernel(NamedTuple):
    """The assembly text of one specialization, and what its launch needs."""

    text: str
    entry: str
    thread_count: int
    shared_bytes: int
    triton_version: str


class KernelCompiler:
    """Compiles the `@triton.jit` `function`, which is defined in `source`, for `target`."""

    def __init__(self, function: Any, source: KernelSource, target: str) -> None:
        self.function, self._source, self.gpu_target = function, source, build_gpu_target(target)
        self._backend = import_optional("triton.compiler").make_backend(self.gpu_target)
        build_binder = import_optional("triton.runtime.jit").create_function_from_signature
        self._binder = build_binder(function.signature, function.params, self._backend)

    def specialize_arguments(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> Specialization:
        """Bind `arguments` and `keywords`, and find their types, alignments and constants."""
        with _skip_torch_import(self._backend):
            try:
                return Specialization(*self._binder(*arguments, **keywords))
            except (TypeError, KeyError, OverflowError) as error:
                reason = str(error).replace("dynamic_func()", "it")
                raise Error(
                    f"invalid arguments for the kernel `{self.function.__name__}`: {reason}"
                ) from None

    def check_keywords(self, names: Iterable[str]) -> None:
        """Raise `Error` for the first of `names` that is neither a parameter nor an option of Triton."""
        with warnings.catch_warnings(action="ignore"):
            valid_names = [*self.function.arg_names, *vars(self._backend.parse_options({}))]
        for name in names:
            if name not in valid_names:
                raise Error(
                    f"`{name}` is neither a parameter of `{self.function.__name__}` nor a launch option",
                    hint=format_suggestion(name, valid_names),
                )

    def compute_launch_key(self, specialization: Specialization) -> str:
        """Return a key that is equal for launches of the same compiled code in this process."""
        compute_key = import_optional("triton.runtime.jit").compute_cache_key
        source_hash = self.function.cache_key  # also records the globals that the function reads
        global_values = [
            namespace.get(name) for (name, _), (_, namespace) in self.function.used_global_vals.items()
        ]
        return (
            f"{source_hash} {compute_key({}, specialization.types, specialization.options)} {global_values}"
        )

    def compile_kernel(self, specialization: Specialization) -> CompiledKernel:
        triton = import_optional("triton")
        self.check_keywords(specialization.options)
        keywords = dict(specialization.options)
        keywords["debug"] = keywords.get("debug", self.function.debug) or triton.knobs.runtime.debug
        try:
            # Triton warns about its own defaults, such as that of `enable_fp_fusion`.
            with warnings.catch_warnings(action="ignore"):
                options, *signature = self.function._pack_args(self._backend, keywords, *specialization)
                is_gluon = self.function.is_gluon()
                module = import_optional(
                    "triton.experimental.gluon._runtime" if is_gluon else "triton.compiler"
                )
                ast_source = (module.GluonASTSource if is_gluon else module.ASTSource)(
                    self.function, *signature
                )
                key = self._compute_cache_key(ast_source, options)
                content = disk_cache.get_or_build(key, lambda: self._run_compiler(ast_source, options, key))
        except Error:
            raise
        except Exception as error:
            raise build_compile_error(error, self._source) from error
        return CompiledKernel(*json.loads(content))

    def _compute_cache_key(self, ast_source: Any, options: Any) -> str:
        """Return a hash of the kernel's Triton IR, the options and the installed compiler.

        Triton's own key omits the file name and the values of some globals, and takes 0.7 s to compute.
        """
        native, backend = import_optional("triton._C.libtriton"), self._backend
        context = native.ir.context()
        native.ir.load_dialects(context)
        backend.load_dialects(context)
        generators = backend.get_codegen_implementation(options), backend.get_module_map()
        module = ast_source.make_ir(self.gpu_target, options, *generators, context)
        files = [Path(str(item.__file__)) for item in (native, sys.modules[type(backend).__module__])]
        inputs = (
            CompiledKernel._fields,
            str(module),
            options.hash(),
            self.gpu_target,
            [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files],
            sorted(native.get_cache_invalidating_env_vars().items()),
            sorted(item for item in os.environ.items() if item[0].startswith("TRITON_")),
        )
        return hashlib.sha256(repr(inputs).encode()).hexdigest()

    def _run_compiler(self, ast_source: Any, options: Any, key: str) -> bytes:
        triton = import_optional("triton")
        ast_source.hash = lambda: key
        # If ptxas fails, Triton prints the whole PTX before it raises an exception.
        with triton.knobs.compilation.scope(), contextlib.redirect_stdout(io.StringIO()):
            triton.knobs.compilation.store_binary_only = False
            compiled = triton.compile(ast_source, self.gpu_target, vars(options))
        metadata = compiled.metadata
        if metadata.num_ctas != 1:
            raise Error(
                f"thread block clusters are not supported: `num_ctas` must be 1, got {metadata.num_ctas}"
            )
        if getattr(metadata, "global_scratch_size", 0):
            raise Error("tensor descriptors (TMA) are not supported: the kernel needs global scratch memory")
        text = compiled.asm["ptx" if self.gpu_target.backend == "cuda" else "amdgcn"]
        thread_count = metadata.num_warps * self.gpu_target.warp_size
        kernel = CompiledKernel(text, metadata.name, thread_count, metadata.shared, triton.__version__)
        return json.dumps(kernel).encode()


def build_gpu_target(target: str) -> Any:
    """Return Triton's `GPUTarget` for `target`."""
    dialects.resolve_target(target)
    gpu_target = import_optional("triton.backends.compiler").GPUTarget
    if match := re.fullmatch(r"sm_(\d+)[af]?", target):
        return gpu_target("cuda", int(match[1]), 32)
    if match := re.fullmatch(r"gfx(9?)\w+", target):
        return gpu_target("hip", target, 64 if match[1] else 32)
    raise Error(
        f"Triton compiles for sm_* targets and for gfx* targets with their default wave size, got `{target}`"
    )


@contextlib.contextmanager
def _skip_torch_import(backend: Any) -> Iterator[None]:
    """Keep Triton's AMD `backend` from importing torch, which takes seconds, to test for a tensor."""
    is_skipped = "torch" not in sys.modules and getattr(backend, "_torch_available", False) is None
    if is_skipped:
        type(backend)._torch_available = False
    try:
        yield
    finally:
        if is_skipped:
            type(backend)._torch_available = None


def _flatten_arguments(
    names: Iterable[str], types: Iterable[Any], values: Iterable[Any]
) -> Iterator[KernelArgument]:
    for name, type_name, value in zip(names, types, values, strict=True):
        if isinstance(type_name, tuple):
            yield from _flatten_arguments(
                (f"{name}_{index}" for index in range(len(value))), type_name, value
            )
        elif type_name.startswith("tensordesc"):
            raise Error(f"tensor descriptors (TMA) are not supported, got one for `{name}`")
        else:
            yield KernelArgument(name, type_name, value)
