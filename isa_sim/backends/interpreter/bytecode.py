"""The interpreter's bytecode: instructions of the form (opcode, d, a, b, c) on numbered slots."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import numpy.typing as npt

from isa_sim.backends.llvm import primitives
from isa_sim.backends.word_ir import WORD_MASK, Word, WordBuilder
from isa_sim.support.deadline import poll_deadline

# The opcodes other than the primitives. A letter is a slot, and a letter after `#` is an immediate.
CONST = 100  # d = #a
UNIFORM = 101  # d = uniforms[#a]
ROW = 102  # d = the row index
READ = 103  # d = unit #b of the current row of array #a, whose units have #c bytes
WRITE = 104  # the inverse of READ
ACCUMULATE = 105  # add a + (b << 32) to the accumulator
FROM_LANE = 106  # d = the value of a in lane b, in a wave of #c lanes
LOAD = 107  # d = #c bytes at offset a + #b of the row's memory
STORE = 108  # the inverse of LOAD; a negative offset stores nothing
DISPATCH = 109  # skip as many instructions as the minimum of a over all lanes
JUMP = 110  # continue at instruction #a
PROLOGUE_END = 111  # the tiles after the first start at the next instruction
STOP = 112
LOAD_OTHER_ROW = 113  # d = (#c & 7) bytes at offset a + (#c >> 3) of the memory of row `ROW + b`
REDUCE_OR = 114  # d = the bitwise OR of a over a wave of #b lanes

_LEAF_OPCODES = {"const": CONST, "uniform": UNIFORM, "row": ROW, "read": READ}
_OPCODES = {
    **_LEAF_OPCODES,
    "from_lane": FROM_LANE,
    "reduce_or": REDUCE_OR,
    "load": LOAD,
    "load_other_row": LOAD_OTHER_ROW,
    **{name: opcode for opcode, name in enumerate(primitives.PRIMITIVE_NAMES)},
}
BytecodeInstruction = tuple[int, int, int, int, int]


@cache
def _pin_table(table: tuple[int, ...]) -> npt.NDArray[np.uint32]:
    """Return `table` as an array that is never freed, so that bytecode can contain its address."""
    return np.array(table, np.uint32)


class Bytecode:
    """Builds bytecode and allocates its slots. The first `pinned_slot_count` slots persist across blocks."""

    def __init__(self, pinned_slot_count: int = 0) -> None:
        self.instructions: list[BytecodeInstruction] = []
        self._invariant_slots: dict[tuple[str, tuple[int, ...]], int] = {}
        self._free_slots: list[int] = []
        self.slot_count = pinned_slot_count

    def _allocate_slot(self) -> int:
        self.slot_count += 1
        return self.slot_count - 1

    def _get_invariant_slot(self, name: str, *immediates: int) -> int:
        if (name, immediates) not in self._invariant_slots:
            self._invariant_slots[name, immediates] = self._allocate_slot()
        return self._invariant_slots[name, immediates]

    def _get_address_slots(self, table: tuple[int, ...]) -> tuple[int, ...]:
        """Return the slots that hold the low and the high word of the address of `table`."""
        address = _pin_table(table).ctypes.data
        return tuple(self._get_invariant_slot("const", word) for word in (address & WORD_MASK, address >> 32))

    def emit_block(self, builder: WordBuilder, results: Sequence[Word]) -> list[int]:
        """Append the operations of `builder` that compute `results`, and return the slots of `results`.

        The next block may overwrite those slots.
        """
        live_words = builder.find_live_words(results)
        last_use = {arg: word for word in live_words for arg in builder.ops[word].args}
        last_use |= dict.fromkeys(results, -1)
        slots: dict[Word, int] = {}
        temporaries: set[Word] = set()
        for word in live_words:
            poll_deadline(len(slots))
            name, args, immediates = builder.ops[word]
            if name == "slot":
                slots[word] = immediates[0]
            elif name in ("const", "uniform"):
                slots[word] = self._get_invariant_slot(name, *immediates)
            else:
                slots[word] = self._free_slots.pop() if self._free_slots else self._allocate_slot()
                temporaries.add(word)
                fields = self._get_address_slots(immediates) if name == "lookup" else immediates
                a, b, c, *_ = [*(slots[arg] for arg in args), *fields, 0, 0, 0]
                self.instructions.append((_OPCODES[name], slots[word], a, b, c))
                self._free_slots += [
                    slots[arg] for arg in set(args) if last_use[arg] == word and arg in temporaries
                ]
        self._free_slots += [slots[word] for word in set(results) & temporaries]
        return [slots[word] for word in results]

    def to_array(self) -> npt.NDArray[np.uint32]:
        """Return the instructions, after a prologue that fills the slots of the constants and uniforms.

        The prologue runs once, and jump targets are relative to its end.
        """
        prologue = [
            (_LEAF_OPCODES[name], slot, immediates[0], 0, 0)
            for (name, immediates), slot in self._invariant_slots.items()
        ]
        return np.array(
            [*prologue, (PROLOGUE_END, 0, 0, 0, 0), *self.instructions, (STOP, 0, 0, 0, 0)], np.uint32
        )
