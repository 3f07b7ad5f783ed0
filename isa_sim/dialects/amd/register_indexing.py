"""Relative register indexing, which compilers use for a private array with a wave-uniform index."""

from collections.abc import Callable
from dataclasses import dataclass

from isa_sim.dialects.amd.registers import RegisterFile, RegisterRange
from isa_sim.ir.bits import select_by_index
from isa_sim.ir.integers import Int, equal, less_than, select
from isa_sim.machine.effects import Effects
from isa_sim.machine.operands import Operand, Register, RegisterAccess, RegisterSlice
from isa_sim.support.errors import Error, Location

_WINDOW_SIZE = 32  # LLVM's largest register tuple


@dataclass(frozen=True)
class IndexedRegister(Operand):
    """The register of `window` that `index` selects. A lane writes it only if `is_enabled` evaluates to 1."""

    window: tuple[Register, ...]
    index: RegisterSlice
    is_enabled: Callable[[RegisterAccess], Int] | None  # None for SGPRs

    def _read_index(self, registers: RegisterAccess) -> Int:
        assert isinstance(registers, Effects)
        index, last_index = self.index.read_value(registers), len(self.window) - 1
        registers.add_fault(
            less_than(last_index, index),
            lambda values: f"the register index in m0 is {values[0]}, but only 0 to {last_index} is emulated",
            index,
            is_unsupported=True,
        )
        return index & _WINDOW_SIZE - 1

    def read_value(self, registers: RegisterAccess) -> Int:
        values = [registers.read_register(register) for register in self.window]
        values += values[:1] * (_WINDOW_SIZE - len(values))
        return select_by_index(values, self._read_index(registers), select)

    def write_value(self, registers: RegisterAccess, value: Int) -> None:
        index = self._read_index(registers)
        for offset, register in enumerate(self.window):
            is_written = equal(index, offset) & (self.is_enabled(registers) if self.is_enabled else 1)
            registers.write_register(register, select(is_written, value, registers.read_register(register)))


def build_indexed_register(
    base: RegisterRange | None,
    index_width: int,
    registers: RegisterFile,
    is_enabled: Callable[[RegisterAccess], Int],
    location: Location,
) -> IndexedRegister:
    """Return the register that is after `base` by the number in the low `index_width` bits of M0."""
    if base is None or base.first_index is None:
        raise Error("an operand that m0 indexes must be a numbered register, such as `v0`", location)
    prefix = "s" if base.is_scalar else "v"
    last_index = min(base.first_index + _WINDOW_SIZE, registers.get_register_count(prefix)) - 1
    return IndexedRegister(
        registers.build_range(prefix, base.first_index, last_index, location).registers,
        registers.state["m0"].slice_bits(0, index_width),
        None if base.is_scalar else is_enabled,
    )
