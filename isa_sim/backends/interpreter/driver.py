"""Loads the interpreter and runs bytecode on it. It is compiled once for each host, not for each program."""

import ctypes
import logging
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import numpy.typing as npt

from isa_sim.backends import host_cpu
from isa_sim.backends.interpreter.bytecode import ACCUMULATE, WRITE, Bytecode
from isa_sim.backends.llvm import jit, primitives
from isa_sim.backends.row_function import RowFunction

_VECTOR_LANES = 16
# A multiple of every wave size. A slot then has 1 KiB, so a few dozen slots fit in the L1 cache.
_MAX_TILE_LANES = 256
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 6)


def _emit_apply_function() -> str:
    """Return the LLVM IR of `isa_sim_apply(op, d, a, b, c, lanes)`, which applies a primitive to a tile."""
    names = primitives.get_available_names(host_cpu.get_host_floats())
    cases = " ".join(f"i64 {primitives.PRIMITIVE_NAMES.index(name)}, label %{name}" for name in names)
    lines = [
        "define void @isa_sim_apply(i64 %op, i64 %d, i64 %a, i64 %b, i64 %c, i64 %lanes) alwaysinline {",
        "start:",
    ]
    lines += [f"%{slot}.p = inttoptr i64 %{slot} to ptr" for slot in "dabc"]
    lines.append(f"switch i64 %op, label %done [ {cases} ]")
    for name in names:
        lines += [f"{name}:", f"%{name}.i = phi i64 [0, %start], [%{name}.next, %{name}]"]
        lines += [f"%{name}.{slot}.p = getelementptr i32, ptr %{slot}.p, i64 %{name}.i" for slot in "dabc"]
        lines += [f"%{name}.{slot} = load [i32], ptr %{name}.{slot}.p, align 4" for slot in "abc"]
        lines.append(primitives.emit_primitive(name, f"%{name}.d", *(f"%{name}.{slot}" for slot in "abc")))
        lines += [
            f"store [i32] %{name}.d, ptr %{name}.d.p, align 4",
            f"%{name}.next = add i64 %{name}.i, {_VECTOR_LANES}",
            f"%{name}.more = icmp slt i64 %{name}.next, %lanes",
            f"br i1 %{name}.more, label %{name}, label %done",
        ]
    return primitives.expand_vector_types("\n".join([*lines, "done:", "ret void", "}"]), _VECTOR_LANES)


@cache
def load_interpreter() -> Callable[..., int]:
    """Return the native interpreter function, from the disk cache if possible."""

    def generate_sources() -> list[str]:
        # This imports numba, which a cache hit does not need.
        from isa_sim.backends.interpreter import dispatch_loop

        logging.getLogger("isa_sim").info("Compiling the interpreter for this machine; later runs skip this.")
        return [dispatch_loop.compile_to_llvm(), apply_source]

    apply_source = _emit_apply_function()
    paths = [
        *map(Path(__file__).with_name, ("dispatch_loop.py", "pointers.py", "bytecode.py")),
        Path(jit.__file__),
    ]
    sources = [path.read_text("utf-8") for path in paths]
    interpreter: Callable[..., int] = jit.compile_function(
        "interpret", generate_sources, _SIGNATURE, cache_key="".join([apply_source, *sources])
    )
    return interpreter


def run_bytecode(
    instructions: npt.NDArray[np.uint32],
    slot_count: int,
    row_count: int,
    uniforms: Sequence[int],
    arrays: Sequence[int],
) -> int:
    """Run `instructions` with `slot_count` slots on `row_count` rows, and return the accumulator.

    `arrays` holds an address and a row stride for the per-row memory, and then for each array.
    """
    tile_lanes = min(_MAX_TILE_LANES, -(-max(row_count, 1) // 64) * 64)
    register_file = np.zeros((slot_count + 1) * tile_lanes + _VECTOR_LANES, np.uint32)
    aligned_address = -(-register_file.ctypes.data // 64) * 64
    uniform_array, array_table = (
        (ctypes.c_uint32 * len(uniforms))(*uniforms),
        (ctypes.c_int64 * len(arrays))(*arrays),
    )
    pointers = ctypes.addressof(uniform_array), ctypes.addressof(array_table)
    return int(
        load_interpreter()(instructions.ctypes.data, aligned_address, tile_lanes, row_count, *pointers)
    )


class InterpretedKernel:
    """A `Kernel` that runs `row_function` as bytecode."""

    def __init__(self, row_function: RowFunction) -> None:
        code = Bytecode()
        *slots, low, high = code.emit_block(
            row_function.builder, [*(word for word, _ in row_function.writes), *row_function.summand]
        )
        code.instructions += [
            (WRITE, slot, *address) for slot, (_, address) in zip(slots, row_function.writes, strict=True)
        ]
        if set(row_function.summand) != {row_function.builder.zero}:
            code.instructions.append((ACCUMULATE, 0, low, high, 0))
        self._instructions, self._slot_count = code.to_array(), code.slot_count
        self._strides = row_function.row_bytes

    def __call__(self, row_count: int, uniforms: Sequence[int], addresses: Sequence[int]) -> int:
        arrays = [0, 0, *(value for pair in zip(addresses, self._strides, strict=True) for value in pair)]
        return run_bytecode(self._instructions, self._slot_count, row_count, uniforms, arrays)
