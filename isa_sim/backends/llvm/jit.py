"""Compiles LLVM IR to native functions that Python can call."""

import ctypes
import re
import threading
from collections.abc import Callable
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from isa_sim.backends import host_cpu
from isa_sim.support import disk_cache

_lock = threading.RLock()


def _adapt_masked_accesses(text: str) -> str:
    """Return the IR `text`, in which the alignment of a gather or scatter is an operand before LLVM 22."""
    if llvm.llvm_version_info >= (22,):
        return text
    return re.sub(r"x ptr> align (\d+) (%[\w.]+),", r"x ptr> \2, i32 \1,", text)


def _create_target_machine() -> Any:
    cpu = host_cpu.get_processor()
    return llvm.Target.from_triple(cpu.triple).create_target_machine(cpu.name, cpu.features, opt=2, jit=True)


def build_optimized_module(target_machine: Any, name: str, *sources: str, speed_level: int = 2) -> Any:
    """Link and optimize the LLVM IR `sources` for `target_machine`, and export only the function `name`."""
    module, *other_modules = (llvm.parse_assembly(_adapt_masked_accesses(text)) for text in sources)
    for unit in (module, *other_modules):
        unit.triple, unit.data_layout = target_machine.triple, str(target_machine.target_data)
    for other_module in other_modules:
        module.link_in(other_module)
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name != name and not symbol.is_declaration and not symbol.name.startswith("llvm."):
            symbol.linkage = "internal"
    module.verify()
    passes = llvm.create_pass_builder(
        target_machine, llvm.create_pipeline_tuning_options(speed_level=speed_level)
    )
    passes.getModulePassManager().run(module, passes)
    return module


def _qualify_key(cache_key: str) -> str:
    return f"{llvmlite.__version__} {host_cpu.get_processor()} {cache_key}"


def is_function_cached(cache_key: str) -> bool:
    """Return whether `compile_function` would find the object code for `cache_key` in the disk cache."""
    return disk_cache.CacheEntry(_qualify_key(cache_key)).read_content() is not None


def compile_function(
    name: str,
    generate_sources: Callable[[], list[str]],
    signature: Any,
    cache_key: str | None = None,
    speed_level: int = 2,
) -> Any:
    """Return the function `name` as a ctypes function of type `signature`, which runs without the GIL.

    `generate_sources` returns its LLVM IR. With `cache_key`, the object code is stored in the disk cache, and
    `generate_sources` is called only on a cache miss. `speed_level` is that of LLVM's optimizer.
    """

    def build_object_code() -> bytes:
        target_machine = _create_target_machine()
        module = build_optimized_module(target_machine, name, *generate_sources(), speed_level=speed_level)
        return target_machine.emit_object(module)  # type: ignore[no-any-return]

    with _lock:
        object_code = (
            build_object_code()
            if cache_key is None
            else disk_cache.get_or_build(_qualify_key(cache_key), build_object_code)
        )
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _create_target_machine())
        engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
        engine.finalize_object()
        function = ctypes.cast(engine.get_function_address(name), signature)
    function.engine = engine  # keeps the machine code alive
    return function


def get_function_address(function: Any) -> int:
    """Return the address of a result of `compile_function`, for calls from native code."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0
