"""Assigns words to registers, and lowers the register writes of basic blocks to operations on those words."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Protocol

import numpy as np
import numpy.typing as npt

from isa_sim.backends.kernel_runner import KernelRunner
from isa_sim.backends.lowering import Limbs, Lowering, ReducingLowering, count_limbs
from isa_sim.backends.row_function import RowFunction, RowLayout
from isa_sim.backends.word_ir import Word, WordBuilder, WordOp
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.ir.bits import extract_bits
from isa_sim.ir.integers import ZERO, Int
from isa_sim.ir.taint import compute_taint
from isa_sim.machine.effects import Fault
from isa_sim.machine.operands import Register
from isa_sim.runtime.basic_blocks import FAULT_DETAILS, FAULT_NUMBER, RegisterVariable
from isa_sim.runtime.block_taint import get_taint_register
from isa_sim.runtime.inputs import get_row_layout, substitute_row_reads
from isa_sim.support.errors import Location

WordMove = tuple[int, Word]  # the destination column, and the value


class RegisterWords(Protocol):
    """A state whose `words` have a row for each lane, and the columns of a `BlockCompiler`."""

    @property
    def words(self) -> npt.NDArray[np.uint32]: ...


class BlockCompiler:
    """The base class of the steppers. A register's columns are also its slots in the bytecode."""

    def __init__(self) -> None:
        self.unspecified_registers: dict[Int, Register] = {}  # a hidden register for each unspecified value
        self.columns: dict[Register, int] = {}  # the index of each register's first word
        self.word_count = 0
        self.program_registers: list[Register] = []  # those whose initial values come from the bindings

    def _allocate_column(self, register: Register) -> int:
        """Return the index of the first word of `register`, and allocate its words on first use."""
        if register not in self.columns:
            self.columns[register] = self.word_count
            self.word_count += count_limbs(register.width)
        return self.columns[register]

    def _create_lowering(self) -> Lowering:
        """Return a lowering for one block, which reads each variable from the slots of its register."""
        builder = WordBuilder()

        def bind_variable(node: Int) -> Limbs:
            if node.variable.kind == "open":
                register = self.unspecified_registers[node] = Register(node.variable.name, node.width)
            else:
                register = node.get_data(RegisterVariable).register
            return [
                builder.add_leaf("slot", self._allocate_column(register) + index)
                for index in range(count_limbs(node.width))
            ]

        return ReducingLowering(builder, bind_variable)

    def _lower_moves(self, lowering: Lowering, writes: Iterable[tuple[Register, Int]]) -> list[WordMove]:
        """Return the moves for `writes`, whose values are results of `lowering.lower_roots`."""
        builder, moves = lowering.builder, []
        for register, value in writes:
            for index, limb in enumerate(lowering.get_limbs(value, count_limbs(register.width))):
                # Copy a pinned slot to a temporary first, because another move may overwrite it.
                is_pinned = builder.ops[limb].name == "slot"
                source = builder.intern_op(WordOp("or", (limb, limb))) if is_pinned else limb
                moves.append((self._allocate_column(register) + index, source))
        return moves

    def build_initializer(
        self,
        bindings: PortBindings,
        tracked_registers: Collection[Register],
        get_unspecified_value: Callable[[Int], int] | None = None,
    ) -> KernelRunner:
        """Return a runner that computes the initial words from the input arrays of `bindings`.

        It also initializes the taint of `tracked_registers`.
        """
        values = {register: bindings.get_initial_value(register) for register in self.program_registers}
        masks = compute_taint([bindings.get_initial_value(register) for register in tracked_registers])
        shadows = zip(map(get_taint_register, tracked_registers), masks, strict=True)
        values |= {shadow: mask for shadow, mask in shadows if shadow in values}
        values |= {register: node for node, register in self.unspecified_registers.items()}
        words = [ZERO] * self.word_count
        for register, value in zip(
            values, substitute_row_reads(bindings, values.values(), get_unspecified_value), strict=True
        ):
            for index, low_bit in enumerate(range(0, register.width, 32)):
                words[self.columns[register] + index] = extract_bits(value, low_bit, 32)
        input_layouts = [get_row_layout(port) for port in bindings.inputs]
        return KernelRunner(RowFunction(input_layouts, [(RowLayout(len(words), 4), words)]))

    def get_register_words(self, lanes: RegisterWords, register: Register) -> npt.NDArray[np.uint32]:
        """Return a view of the words of `register`, which must be in `columns`, for each of `lanes`."""
        return lanes.words[:, self.columns[register] :][:, : count_limbs(register.width)]

    def read_register(self, lanes: RegisterWords, register: Register, lane: int) -> int:
        return int.from_bytes(self.get_register_words(lanes, register)[lane].tobytes(), "little")

    def decode_fault(
        self, lanes: RegisterWords, lane: int, faults: Sequence[Fault]
    ) -> tuple[str, Location] | None:
        """Return the message and the location of the one of `faults` that `lane` has raised, if any."""
        if not (fault_number := self.read_register(lanes, FAULT_NUMBER, lane)):
            return None
        fault = faults[fault_number - 1]
        details = [
            self.read_register(lanes, register, lane) for register in FAULT_DETAILS[: len(fault.details)]
        ]
        return fault.format_message(details), fault.location
