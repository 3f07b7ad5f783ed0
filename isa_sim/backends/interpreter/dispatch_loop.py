"""The interpreter's dispatch loop, in numba. This module is imported only on a disk cache miss.

Each slot of the register file holds a tile of lanes. The loop applies one instruction at a time to the whole
tile, which amortizes the dispatch overhead over hundreds of lanes.
"""

from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types

from isa_sim.backends.interpreter import bytecode as opcodes
from isa_sim.backends.interpreter.pointers import define_native_function, export_function, to_pointer

_WORD_POINTER = types.CPointer(types.uint32)
_apply_primitive = types.ExternalFunction("isa_sim_apply", types.void(*[types.int64] * 6))


def _build_copy_function(unit_type: Any) -> Any:
    """Return a function that copies one `unit_type` for each lane between a slot and a strided array."""

    def copy_units(is_write: bool, slot: Any, address: int, stride: int, lane_count: int) -> None:
        if is_write:
            for lane in range(lane_count):
                to_pointer(address + lane * stride, unit_type)[0] = slot[lane]
        else:
            for lane in range(lane_count):
                slot[lane] = to_pointer(address + lane * stride, unit_type)[0]

    return define_native_function(copy_units)


_copy_u8, _copy_u16, _copy_u32 = map(_build_copy_function, (types.uint8, types.uint16, types.uint32))


@define_native_function
def _reduce_waves(destination: int, source: int, wave_size: int, lane_count: int) -> None:
    """Set each word at `destination` to the bitwise OR of the words of its wave at `source`."""
    for wave in range(lane_count // wave_size):
        results = to_pointer(destination + 4 * wave_size * wave, types.uint32)
        words, result = to_pointer(source + 4 * wave_size * wave, types.uint32), numba.uint32(0)
        for lane in range(wave_size):
            result = numba.uint32(result | words[lane])
        for lane in range(wave_size):
            results[lane] = result


def _interpret_bytecode(
    bytecode: Any, register_file: int, tile_lanes: int, row_count: int, uniforms: Any, arrays: Any
) -> int:
    """Run `bytecode` on `row_count` rows in tiles of `tile_lanes`, and return the accumulator.

    `arrays` holds an address and a row stride for each array. Array 0 is the memory of the rows.
    """
    accumulator, entry_pc = 0, 0
    for first_row in range(0, row_count, tile_lanes):
        lane_count, pc = min(tile_lanes, row_count - first_row), entry_pc
        padded_count = lane_count + 63 & -64  # a lane can read the rest of a partial wave, whose inputs are 0
        while True:
            opcode = numba.int64(bytecode[5 * pc])
            x, y, z = (
                numba.int64(bytecode[5 * pc + 2]),
                numba.int64(bytecode[5 * pc + 3]),
                numba.int64(bytecode[5 * pc + 4]),
            )
            destination, slot_bytes = (
                register_file + 4 * tile_lanes * numba.int64(bytecode[5 * pc + 1]),
                4 * tile_lanes,
            )
            pc += 1
            if opcode < opcodes.CONST:
                _apply_primitive(
                    opcode,
                    destination,
                    register_file + slot_bytes * x,
                    register_file + slot_bytes * y,
                    register_file + slot_bytes * z,
                    padded_count,
                )
                continue
            d, a, b = (
                to_pointer(destination, types.uint32),
                to_pointer(register_file + slot_bytes * x, types.uint32),
                to_pointer(register_file + slot_bytes * y, types.uint32),
            )
            if opcode == opcodes.READ or opcode == opcodes.WRITE:
                stride = arrays[2 * x + 1]
                address = arrays[2 * x] + first_row * stride + y * z
                if z == 4:
                    _copy_u32(opcode == opcodes.WRITE, d, address, stride, lane_count)
                elif z == 2:
                    _copy_u16(opcode == opcodes.WRITE, d, address, stride, lane_count)
                else:
                    _copy_u8(opcode == opcodes.WRITE, d, address, stride, lane_count)
                for lane in range(lane_count, padded_count if opcode == opcodes.READ else lane_count):
                    d[lane] = 0
            elif opcode == opcodes.LOAD:
                for lane in range(lane_count):
                    memory = to_pointer(arrays[0] + (first_row + lane) * arrays[1] + a[lane] + y, types.uint8)
                    word = 0
                    for byte in range(z):
                        word |= memory[byte] << 8 * byte
                    d[lane] = word
            elif opcode == opcodes.LOAD_OTHER_ROW:
                for lane in range(lane_count):
                    row, word = first_row + lane + numba.int32(b[lane]), 0
                    memory = to_pointer(arrays[0] + row * arrays[1] + a[lane] + (z >> 3), types.uint8)
                    for byte in range(z & 7 if 0 <= row < row_count else 0):
                        word |= memory[byte] << 8 * byte
                    d[lane] = word
            elif opcode == opcodes.STORE:
                for lane in range(lane_count):
                    if a[lane] >> 31 == 0:
                        memory = to_pointer(
                            arrays[0] + (first_row + lane) * arrays[1] + a[lane] + y, types.uint8
                        )
                        for byte in range(z):
                            memory[byte] = d[lane] >> 8 * byte
            elif opcode == opcodes.DISPATCH:
                skip_count = a[0]
                for lane in range(lane_count):
                    skip_count = min(skip_count, a[lane])
                pc += skip_count
            elif opcode == opcodes.JUMP:
                pc = entry_pc + x
            elif opcode == opcodes.ACCUMULATE:
                for lane in range(lane_count):
                    accumulator += numba.int64(a[lane]) + (numba.int64(b[lane]) << 32)
            elif opcode == opcodes.ROW:
                for lane in range(padded_count):
                    d[lane] = first_row + lane
            elif opcode == opcodes.FROM_LANE:
                for lane in range(padded_count):
                    d[lane] = a[(lane & -z) + (b[lane] & z - 1)]
            elif opcode == opcodes.REDUCE_OR:
                _reduce_waves(destination, register_file + slot_bytes * x, y, padded_count)
            elif opcode == opcodes.CONST or opcode == opcodes.UNIFORM:
                value = x if opcode == opcodes.CONST else numba.int64(uniforms[x])
                for lane in range(tile_lanes):
                    d[lane] = value
            elif opcode == opcodes.PROLOGUE_END:
                entry_pc = pc
            else:
                break
    return accumulator


def compile_to_llvm() -> str:
    """Return the loop as the LLVM function `interpret`, which calls `isa_sim_apply` for each primitive."""
    int64 = types.int64
    signature = int64(_WORD_POINTER, int64, int64, int64, _WORD_POINTER, types.CPointer(int64))
    # numba links the function that it compiles. Only its LLVM IR is used, so a dummy address is enough.
    llvm.add_symbol("isa_sim_apply", 1)
    return export_function(_interpret_bytecode, signature, "interpret")
