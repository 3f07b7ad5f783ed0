"""Executes code without unrolling, using a program counter, masks for divergent lanes, and memory."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import numpy.typing as npt

from isa_sim.backends.interpreter.bytecode import DISPATCH, JUMP, READ, STORE, WRITE, Bytecode
from isa_sim.backends.interpreter.driver import run_bytecode
from isa_sim.backends.llvm.primitives import PRIMITIVE_NAMES
from isa_sim.backends.lowering import count_limbs
from isa_sim.backends.word_ir import Word, WordBuilder
from isa_sim.ir.integers import ZERO, Int, all_ones, equal, less_than, minimum, select
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.memory import MemoryLayout
from isa_sim.machine.operands import Register
from isa_sim.numbers.float_mode import check_float_mode
from isa_sim.runtime.basic_blocks import (
    FAULT_DETAILS,
    FAULT_NUMBER,
    NEXT_BLOCK,
    PROGRAM_COUNTER,
    STEP_COUNT,
    STEP_LIMIT,
    BasicBlock,
    BasicBlocks,
    Instrumentation,
    get_register_variable,
)
from isa_sim.runtime.block_compiler import BlockCompiler, WordMove
from isa_sim.support import limits
from isa_sim.support.errors import Error, Location

_STEPS_PER_NATIVE_CALL = 1 << 16  # Python handles Ctrl-C only between native calls
_WordStore = tuple[Word, Word, int, int]  # the value, the offset, a constant displacement, and the size


@dataclass
class LaneStates:
    """The registers and the memory of a batch of lanes, with one row for each lane."""

    words: npt.NDArray[np.uint32]  # the registers, indexed by `Stepper.columns`
    memory: npt.NDArray[np.uint8]  # the byte array of the layout


class Stepper(BlockCompiler):
    """Compiles `code` to one bytecode program, and runs it on `LaneStates`.

    The code must never write the registers in `constants`. The `extra_registers` get columns even if the code
    does not access them. With `single_steps` each step is a block, so that lanes can pause before any step.
    """

    def __init__(
        self,
        code: AssembledCode,
        layout: MemoryLayout,
        constants: Mapping[Register, int] | None = None,
        extra_registers: Iterable[Register] = (),
        single_steps: bool = False,
        instrument: Instrumentation | None = None,
    ) -> None:
        super().__init__()
        self.code, self.layout = code, layout
        self.blocks = BasicBlocks(code, layout, constants or {}, single_steps, instrument)
        lowered_blocks = {start: self._lower_block(block) for start, block in self.blocks.by_start.items()}
        control_registers = (
            PROGRAM_COUNTER,
            STEP_COUNT,
            STEP_LIMIT,
            FAULT_NUMBER,
            NEXT_BLOCK,
            *FAULT_DETAILS,
        )
        for register in (*control_registers, *extra_registers):
            self._allocate_column(register)
        hidden_registers = {*control_registers, *self.unspecified_registers.values()}
        self.program_registers = [register for register in self.columns if register not in hidden_registers]

        self._block_bytecode = bytecode = Bytecode(pinned_slot_count=self.word_count)
        bytecode.instructions += [(READ, column, 1, column, 4) for column in range(self.word_count)]
        self._dispatcher_jumps = [len(bytecode.instructions)]  # the indices of the jumps to patch
        bytecode.instructions.append((JUMP, 0, 0, 0, 0))
        self._block_entries = {}
        for start, lowered_block in lowered_blocks.items():
            self._block_entries[start] = len(bytecode.instructions)
            self._emit_block(bytecode, *lowered_block)
            self._dispatcher_jumps.append(len(bytecode.instructions))
            bytecode.instructions.append((JUMP, 0, 0, 0, 0))
        self._get_linked_bytecode = lru_cache(maxsize=4)(self._link_bytecode)

    def _link_bytecode(self, until: Int) -> tuple[npt.NDArray[np.uint32], int]:
        """Return the complete bytecode for the pause condition `until`, and its slot count.

        The dispatcher, which selects the next block, comes last so that the blocks need no recompilation.
        """
        end_index, bytecode = len(self.code.steps), Bytecode()
        vars(bytecode).update({name: copy.copy(value) for name, value in vars(self._block_bytecode).items()})
        for index in self._dispatcher_jumps:
            bytecode.instructions[index] = (JUMP, 0, len(bytecode.instructions), 0, 0)
        is_running = (
            less_than(get_register_variable(STEP_COUNT), get_register_variable(STEP_LIMIT))
            & equal(get_register_variable(FAULT_NUMBER), 0)
            & equal(until, 0)
        )
        word_count = self.word_count
        next_block = select(is_running, minimum(get_register_variable(PROGRAM_COUNTER), end_index), end_index)
        self._emit_block(bytecode, *self._lower_block(BasicBlock({NEXT_BLOCK: next_block})))
        assert self.word_count == word_count, "`until` reads a register that is not in `columns`"
        bytecode.instructions.append((DISPATCH, 0, self.columns[NEXT_BLOCK], 0, 0))
        epilogue = len(bytecode.instructions) + end_index + 1
        bytecode.instructions += [
            (JUMP, 0, self._block_entries.get(start, epilogue), 0, 0) for start in range(end_index + 1)
        ]
        bytecode.instructions += [(WRITE, column, 1, column, 4) for column in range(word_count)]
        return bytecode.to_array(), bytecode.slot_count

    def _lower_block(self, block: BasicBlock) -> tuple[WordBuilder, list[WordMove], list[_WordStore]]:
        lowering, stores = self._create_lowering(), []
        values = lowering.lower_roots(block.registers.values())
        moves = self._lower_moves(lowering, zip(block.registers, values, strict=True))
        for offset, size, value, enabled in block.stores:
            guarded_offset, value = lowering.lower_roots([select(enabled, offset, all_ones(32)), value])
            for index, limb in enumerate(lowering.get_limbs(value, count_limbs(8 * size))):
                stores.append(
                    (limb, lowering.get_limbs(guarded_offset, 1)[0], 4 * index, min(4, size - 4 * index))
                )
        return lowering.builder, moves, stores

    @staticmethod
    def _emit_block(
        bytecode: Bytecode, builder: WordBuilder, moves: list[WordMove], stores: list[_WordStore]
    ) -> None:
        results = [*(word for _, word in moves), *(word for store in stores for word in store[:2])]
        slots = dict(zip(results, bytecode.emit_block(builder, results), strict=True))
        bytecode.instructions += [
            (STORE, slots[value], slots[offset], displacement, size)
            for value, offset, displacement, size in stores
        ]
        bytecode.instructions += [
            (PRIMITIVE_NAMES.index("or"), column, slots[word], slots[word], 0) for column, word in moves
        ]

    def allocate_lanes(self, lane_count: int, memory: npt.NDArray[np.uint8] | None = None) -> LaneStates:
        """Return `lane_count` lanes at the first step, with zeroed registers and optional `memory`."""
        memory = np.zeros((lane_count, self.layout.size), np.uint8) if memory is None else memory
        assert memory.shape == (lane_count, self.layout.size) and memory.flags.c_contiguous
        return LaneStates(np.zeros((lane_count, self.word_count), np.uint32), memory)

    def advance_lanes(self, lanes: LaneStates, step_limit: int, until: Int = ZERO) -> None:
        """Run each of `lanes` until it ends, faults, or has executed `step_limit` steps in total.

        A lane also pauses before any block, including the first, at which `until` is true. `until` is an
        expression of variables from `get_register_variable`.
        """
        check_float_mode()
        self.get_register_words(lanes, STEP_LIMIT)[:] = step_limit
        arrays = [lanes.memory.ctypes.data, self.layout.size, lanes.words.ctypes.data, 4 * self.word_count]
        run_bytecode(*self._get_linked_bytecode(until), len(lanes.words), (), arrays)

    def get_running_mask(self, lanes: LaneStates) -> npt.NDArray[np.bool_]:
        """Return, for each of `lanes`, whether it has neither ended nor faulted."""
        is_unfinished = self.get_register_words(lanes, PROGRAM_COUNTER)[:, 0] < len(self.code.steps)
        return is_unfinished & (self.get_register_words(lanes, FAULT_NUMBER)[:, 0] == 0)  # type: ignore[no-any-return]

    def get_fault(self, lanes: LaneStates, lane: int) -> tuple[str, Location] | None:
        """Return the message and the source location of the fault of `lane`, or None if it has none."""
        return self.decode_fault(lanes, lane, self.blocks.faults)

    def run_to_end(self, lanes: LaneStates, first_row: int | None = None) -> None:
        """Run `lanes` to the end, and raise `Error` if one faults or exceeds `limits.MAX_RUN_STEPS`.

        With `first_row`, the message includes the row index, which is `first_row` plus the lane index.
        """

        def format_row_suffix(lane: int) -> str:
            return "" if first_row is None else f", in row {first_row + lane}"

        for step_limit in range(
            _STEPS_PER_NATIVE_CALL, limits.MAX_RUN_STEPS + _STEPS_PER_NATIVE_CALL, _STEPS_PER_NATIVE_CALL
        ):
            self.advance_lanes(lanes, step_limit)
            if not (running_mask := self.get_running_mask(lanes)).any():
                break
        for lane in np.flatnonzero(self.get_register_words(lanes, FAULT_NUMBER))[:1].tolist():
            if fault := self.get_fault(lanes, lane):
                raise Error(fault[0] + format_row_suffix(lane), fault[1])
        for lane in np.flatnonzero(running_mask)[:1].tolist():
            step = self.code.steps[self.read_register(lanes, PROGRAM_COUNTER, lane)]
            raise Error(
                f"step limit exceeded: still running after {step_limit:,} steps{format_row_suffix(lane)}",
                step.location,
            )
