"""Compiles the arithmetic of a launch to native loops, which replace the interpreter for long runs.

A *segment* is the bytecode between two instructions of the scheduler. Its intermediate values stay in
processor registers, and only those that later instructions read are written to their slots.
"""

import ctypes
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from isa_sim.backends import host_cpu
from isa_sim.backends.interpreter.bytecode import CONST, FROM_LANE, REDUCE_OR, ROW, BytecodeInstruction
from isa_sim.backends.launch import records
from isa_sim.backends.llvm import cpu_kernel, jit, primitives
from isa_sim.backends.llvm.cpu_kernel import emit_splat, format_constant_vector

_MAX_LOOP_INSTRUCTIONS = 256  # the time of compilation grows faster than the length of a loop
_LOOKUP = primitives.PRIMITIVE_NAMES.index("lookup")
_CROSS_LANE_OPCODES = (FROM_LANE, REDUCE_OR)
_HEADER = "define i64 @segments(i64 %code, ptr %slots, i64 %tile, i64 %lanes, i64 %pc, i64 %arrays) {"
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 6)


def _iter_frequent_pcs(instructions: Sequence[BytecodeInstruction], first_pc: int) -> Iterator[int]:
    """Yield the indices of `instructions` from `first_pc`, except those that execute only after a fault."""
    pc = first_pc
    while pc < len(instructions) - 1:  # the last one is STOP
        yield pc
        pc += 1 + (instructions[pc][3] if instructions[pc][0] == records.CHECK_FAULT else 0)


def _group_instructions(
    instructions: Sequence[BytecodeInstruction], first_pc: int
) -> list[tuple[bool, list[int]]]:
    """Return the runs of frequent instructions, each with whether it is a segment."""
    groups = itertools.groupby(
        _iter_frequent_pcs(instructions, first_pc), lambda pc: instructions[pc][0] < records.FIRST_OPCODE
    )
    return [(is_segment, list(group)) for is_segment, group in groups]


def _split_segment(segment: Sequence[BytecodeInstruction]) -> list[Sequence[BytecodeInstruction]]:
    """Return the consecutive parts of `segment` that each need a loop.

    Each cross-lane instruction has its own loop, because LLVM is slow to compile wave-wide vectors.
    """
    groups = itertools.groupby(enumerate(segment), lambda item: item[1][0] in _CROSS_LANE_OPCODES and item)
    parts = ([instruction for _, instruction in group] for _, group in groups)
    return [batch for part in parts for batch in itertools.batched(part, _MAX_LOOP_INSTRUCTIONS)]


class _LoopEmitter:
    """Emits loops over `tile_lanes` lanes, in waves of `wave_size`. `constants` maps slots to values."""

    def __init__(self, constants: Mapping[int, int], tile_lanes: int, wave_size: int) -> None:
        self._constants, self._tile_lanes, self._wave_size = constants, tile_lanes, wave_size
        self._vector_lanes = 16 if host_cpu.get_processor().has_feature("avx512f") else 8

    def _emit_instruction(
        self,
        name: str,
        lane_count: int,
        instruction: BytecodeInstruction,
        result: str,
        values: Mapping[int, str],
    ) -> Iterator[str]:
        """Yield LLVM IR that defines `result` in the loop `name`, whose vectors have `lane_count` lanes.

        `values` has the operand of each slot that `instruction` reads.
        """
        (opcode, _, a, b, c), wave_size = instruction, self._wave_size
        if opcode == ROW:  # a launch uses only the index within the wave
            yield f"{result}.s = trunc i64 %{name}.lane to i32"
            yield emit_splat(f"{result}.first", f"{result}.s")
            yield f"{result} = or {format_constant_vector(range(lane_count))}, {result}.first"
        elif opcode == FROM_LANE:
            yield f"{result}.index = and [i32] {values[b]}, splat (i32 {wave_size - 1})"
            yield f"{result}.first = and i64 %{name}.lane, {-wave_size}"
            yield f"{result}.slot = getelementptr i32, ptr %slots, i64 {a * self._tile_lanes}"
            yield f"{result}.wave = getelementptr i32, ptr {result}.slot, i64 {result}.first"
            yield primitives.emit_table_lookup(result, f"{result}.index", f"{result}.wave")
        elif opcode == REDUCE_OR:
            yield f"{result}.s = call i32 @llvm.vector.reduce.or([i32] {values[a]})"
            yield emit_splat(result, f"{result}.s")
        else:
            yield primitives.emit_primitive(
                primitives.PRIMITIVE_NAMES[opcode], result, values[a], values[b], values[c]
            )

    def emit_loop(
        self, name: str, code: Sequence[BytecodeInstruction], live_slots: Collection[int], successor: str
    ) -> str:
        """Return the block `name`, which executes `code` in all lanes, and continues at `successor`.

        It stores only the results that are in `live_slots`.
        """
        lane_count = self._wave_size if code[0][0] == REDUCE_OR else self._vector_lanes
        tile_lanes = self._tile_lanes
        values = {slot: f"splat (i32 {value})" for slot, value in self._constants.items()}
        lines = [
            f"{name}:",
            f"br label %{name}.loop",
            f"{name}.loop:",
            f"%{name}.lane = phi i64 [0, %{name}], [%{name}.next, %{name}.loop]",
            f"%{name}.base = getelementptr i32, ptr %slots, i64 %{name}.lane",
        ]
        for index, instruction in enumerate(code):
            for slot in sorted(set(instruction[2:]) - values.keys()):  # LLVM removes the loads for immediates
                values[slot] = f"%{name}.in{slot}"
                lines.append(
                    f"{values[slot]}.p = getelementptr i32, ptr %{name}.base, i64 {slot * tile_lanes}"
                )
                lines.append(f"{values[slot]} = load [i32], ptr {values[slot]}.p, align 4")
            lines += self._emit_instruction(name, lane_count, instruction, f"%{name}.v{index}", values)
            values[instruction[1]] = f"%{name}.v{index}"
        for slot in sorted({instruction[1] for instruction in code if instruction[1] in live_slots}):
            lines.append(f"%{name}.out{slot} = getelementptr i32, ptr %{name}.base, i64 {slot * tile_lanes}")
            lines.append(f"store [i32] {values[slot]}, ptr %{name}.out{slot}, align 4")
        lines += [
            f"%{name}.next = add i64 %{name}.lane, {lane_count}",
            f"%{name}.more = icmp slt i64 %{name}.next, %lanes",
            f"br i1 %{name}.more, label %{name}.loop, label %{successor}",
        ]
        return primitives.expand_vector_types("\n".join(lines), lane_count)


def _emit_function(
    instructions: Sequence[BytecodeInstruction],
    first_pc: int,
    pinned_count: int,
    tile_lanes: int,
    wave_size: int,
) -> str:
    constants = {slot: value for opcode, slot, value, *_ in instructions[:first_pc] if opcode == CONST}
    emitter = _LoopEmitter(constants, tile_lanes, wave_size)
    pinned_slots, live_slots, starts, loops = set(range(pinned_count)), set[int](), [], []
    for is_segment, pcs in reversed(_group_instructions(instructions, first_pc)):
        code, successor = [instructions[pc] for pc in pcs], "done"
        starts += [pcs[0]] * is_segment
        for index, part in reversed(list(enumerate(_split_segment(code)))):
            if is_segment:
                name = f"pc{pcs[0]}_{index}"
                loops.append(emitter.emit_loop(name, part, live_slots | pinned_slots, successor))
                successor = name
            for opcode, destination, *operands in reversed(part):  # an immediate only makes another slot live
                if opcode == records.SCHEDULE:
                    live_slots.clear()
                (live_slots.discard if is_segment else live_slots.add)(destination)
                live_slots.update(operands)
    cases = " ".join(f"i64 {pc}, label %pc{pc}_0" for pc in starts)
    lines = [_HEADER, "entry:", f"switch i64 %pc, label %done [ {cases} ]", *loops, "done:", "ret i64 0", "}"]
    return "\n".join(lines)


def has_table_addresses(instructions: Sequence[BytecodeInstruction]) -> bool:
    """Return whether `instructions` contain addresses, which are valid only in this process."""
    return any(opcode == _LOOKUP for opcode, *_ in instructions)


def compile_segments(
    instructions: Sequence[BytecodeInstruction],
    first_pc: int,
    pinned_count: int,
    tile_lanes: int,
    wave_size: int,
) -> tuple[list[int], Any]:
    """Return the starts of the segments of `instructions` from `first_pc`, and a function that runs them.

    The first `pinned_count` slots persist across basic blocks. The function takes the interpreter's
    arguments, with the segment's start in place of the uniforms.
    """
    arguments = instructions, first_pc, pinned_count, tile_lanes, wave_size
    modules = (__file__, primitives.__file__, cpu_kernel.__file__, records.__file__, jit.__file__)
    cache_key = repr(arguments) + "".join(Path(module).read_text("utf-8") for module in modules)
    # The bytecode is already simplified, so LLVM's optimizer would only double the time of compilation.
    function = jit.compile_function(
        "segments",
        lambda: [_emit_function(*arguments)],
        _SIGNATURE,
        None if has_table_addresses(instructions) else cache_key,
        speed_level=0,
    )
    return [pcs[0] for is_segment, pcs in _group_instructions(instructions, first_pc) if is_segment], function
