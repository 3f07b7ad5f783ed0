"""Compiles the basic blocks of a launch to bytecode for the scheduler and the interpreter."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from isa_sim.backends.interpreter.bytecode import LOAD, PROLOGUE_END, Bytecode
from isa_sim.backends.kernel_runner import Array
from isa_sim.backends.launch import records
from isa_sim.backends.launch.fused_segments import compile_segments
from isa_sim.backends.llvm.primitives import PRIMITIVE_NAMES
from isa_sim.backends.word_ir import Word, WordBuilder
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int, build_constant, disjoin
from isa_sim.machine.effects import Fault
from isa_sim.machine.launch import BLOCK_COORDINATES
from isa_sim.machine.operands import Register
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.runtime.basic_blocks import FAULT_DETAILS, FAULT_NUMBER, STEP_COUNT, encode_faults
from isa_sim.runtime.block_compiler import BlockCompiler, WordMove
from isa_sim.runtime.grid.accesses import build_site_table
from isa_sim.runtime.grid.analysis import SCHEDULER_REGISTERS, AnalyzedCode, Mode
from isa_sim.runtime.grid.blocks import GridBlocks
from isa_sim.runtime.grid.requests import Request

_SELECT = PRIMITIVE_NAMES.index("select")


class _Section(NamedTuple):
    """Lowered code that checks for faults, then makes its requests, and then writes registers."""

    builder: WordBuilder
    has_fault: Word
    fault_moves: list[WordMove]
    requests: Sequence[Request]
    request_words: dict[Int, Word]
    moves: list[WordMove]


class GridStepper(BlockCompiler):
    """The compiled form of the launch of `bindings`, with the instrumentation of `mode`."""

    def __init__(self, bindings: PortBindings, mode: Mode) -> None:
        super().__init__()
        self.bindings, self.mode = bindings, mode
        self.mode = self.code.mode  # the code can need taint tracking from the start
        self.site_table = build_site_table(self.code.sites)
        self.faults: list[Fault] = []
        for register in SCHEDULER_REGISTERS:
            self._allocate_column(register)
        self.word_count = records.CONTROL_SLOT_COUNT
        for register in (*BLOCK_COORDINATES, STEP_COUNT, *self.code.live_in_registers):
            self._allocate_column(register)
        live_word_count = self.word_count
        sections = {start: self._lower_block(start) for start in self.blocks.by_start}
        for register in (FAULT_NUMBER, *FAULT_DETAILS, *(bindings.registers if mode == "step" else ())):
            self._allocate_column(register)
        # The number of leading columns that each block initializes.
        self.initialized_count = self.word_count if mode == "step" else live_word_count
        hidden_registers = {
            *SCHEDULER_REGISTERS,
            *BLOCK_COORDINATES,
            STEP_COUNT,
            FAULT_NUMBER,
            *FAULT_DETAILS,
        }
        hidden_registers |= set(self.unspecified_registers.values())
        self.program_registers = [register for register in self.columns if register not in hidden_registers]
        self._initializer = self.build_initializer(bindings, self.code.tracked_registers)
        self._link_sections(sections)
        self._fused_segments: dict[int, tuple[list[int], object]] = {}  # by the number of lanes in a tile

    @cached_property
    def code(self) -> AnalyzedCode:
        return AnalyzedCode(self.bindings, self.mode)

    @property
    def blocks(self) -> GridBlocks:
        return self.code.blocks

    def compute_initial_words(self, row_count: int, inputs: Sequence[Array]) -> Array:
        """Return the initial columns of the threads of each of `row_count` rows of `inputs`."""
        words = np.empty((row_count, self.word_count), np.uint32)
        self._initializer.run_rows(row_count, [*inputs, words], "interpreter", threads=1)
        return words

    @cached_property
    def constant_initial_words(self) -> Array:
        """The one row of initial columns of code that has no input ports."""
        return self.compute_initial_words(1, ())

    @cached_property
    def has_global_atomics(self) -> bool:
        """Whether an atomic access can reach a region that all blocks share."""
        steps = (effects for block in self.blocks.by_start.values() for effects in block.steps)
        return any(
            access.mode.atomic and access.is_global for step in steps for access in step.recorded_accesses
        )

    def get_fused_segments(self, tile_lanes: int) -> tuple[list[int], object]:
        """Return the starts of the segments and their native function, which is compiled on first use."""
        if tile_lanes not in self._fused_segments:
            instructions, launch = self.instructions.tolist(), self.bindings.code.launch
            assert launch
            self._fused_segments[tile_lanes] = compile_segments(
                instructions,
                self.schedule_pc,
                self.word_count,
                tile_lanes,
                launch.warp_size,
            )
        return self._fused_segments[tile_lanes]

    def _lower_block(self, start: int) -> list[_Section]:
        block, entry_request = self.blocks.by_start[start], self.code.entry_requests[start]
        entry_fault_count = len(block.steps[0].faults) if entry_request else 0
        sections = (
            [self._lower_section(block.faults[:entry_fault_count], [entry_request], {})]
            if entry_request
            else []
        )
        return [
            *sections,
            self._lower_section(block.faults[entry_fault_count:], self.code.requests[start], block.registers),
        ]

    def _lower_section(
        self, faults: Sequence[Fault], requests: Sequence[Request], writes: Mapping[Register, Int]
    ) -> _Section:
        fault_writes = encode_faults(faults, len(self.faults) + 1)
        self.faults += faults
        has_fault = disjoin(fault.condition for fault in faults)
        operands = [value for request in requests for value in request.values]
        roots = [has_fault, *operands, *fault_writes.values(), *writes.values()]
        lowering = self._create_lowering()
        lowered = dict(zip(roots, lowering.lower_roots(self._apply_defaults(roots)), strict=True))
        words = {value: lowering.get_limbs(lowered[value], 1)[0] for value in (has_fault, *operands)}
        fault_moves, moves = (
            self._lower_moves(lowering, ((register, lowered[value]) for register, value in items.items()))
            for items in (fault_writes, writes)
        )
        return _Section(lowering.builder, words[has_fault], fault_moves, requests, words, moves)

    def _apply_defaults(self, roots: list[Int]) -> list[Int]:
        """Return `roots` with constants for the unspecified values, unless a debugger can change those."""
        variables = [] if self.code.mode == "step" else find_variables(roots)
        defaults = {
            node: build_constant(node.variable.default) for node in variables if node.variable.kind == "open"
        }
        return substitute_nodes(roots, defaults) if defaults else roots

    def _link_sections(self, sections: Mapping[int, Iterable[_Section]]) -> None:
        """Set `instructions`, `slot_count`, and the tables of the scheduler that refer to instructions."""
        bytecode, block_entries = Bytecode(pinned_slot_count=self.word_count), {}
        for start, block_sections in sections.items():
            bytecode.instructions.append((records.SCHEDULE, 0, 0, 0, 0))
            block_entries[start] = len(bytecode.instructions)
            for section in block_sections:
                self._emit_section(bytecode, section)
        bytecode.instructions.append((records.SCHEDULE, 0, 0, 0, 0))
        self.instructions, self.slot_count = bytecode.to_array(), bytecode.slot_count
        opcodes = self.instructions[:, 0]
        opcodes[opcodes == LOAD] = records.SCOPED_LOAD
        self.schedule_pc = int(np.argmax(opcodes == PROLOGUE_END)) + 1
        self.entries = np.array(
            [self.schedule_pc + block_entries.get(start, 0) for start in self.blocks.order.targets]
        )
        indices = np.where(opcodes >= records.FIRST_OPCODE, np.arange(len(opcodes)), len(opcodes))
        self.segment_ends = np.minimum.accumulate(indices[::-1])[::-1].copy()

    @staticmethod
    def _emit_section(bytecode: Bytecode, section: _Section) -> None:
        builder, instructions = section.builder, bytecode.instructions

        def emit_moves(moves: Sequence[WordMove], slots: Sequence[int]) -> None:
            for (column, _), slot in zip(moves, slots, strict=True):
                instructions.append((_SELECT, column, records.ACTIVE_SLOT, slot, column))

        operand_count = len(section.request_words)
        slots = bytecode.emit_block(
            builder, [*section.request_words.values(), *(word for _, word in section.moves)]
        )
        operand_slots = dict(zip(section.request_words, slots, strict=False))
        if section.has_fault != builder.zero:
            # The code that identifies the fault follows the check, which skips it. It ends the launch, so it
            # can reuse the slots of the other results.
            check_index = len(instructions)
            instructions.append((0, 0, 0, 0, 0))
            emit_moves(
                section.fault_moves, bytecode.emit_block(builder, [word for _, word in section.fault_moves])
            )
            instructions.append((records.RAISE_FAULT, 0, 0, 0, 0))
            instructions[check_index] = (
                records.CHECK_FAULT,
                0,
                slots[0],
                len(instructions) - check_index - 1,
                0,
            )
        for request in section.requests:
            opcode, d, a, b, c = (operand_slots[item] if isinstance(item, Int) else item for item in request)
            instructions.append((opcode, d, a, b, c))
        emit_moves(section.moves, slots[operand_count:])
