"""AMD-specific machine operands: EXEC-masked registers, lane masks and SDWA fields."""

from collections.abc import Callable
from dataclasses import dataclass

from isa_sim.ir.bits import concatenate_bits, extract_bits
from isa_sim.ir.integers import ONE, Int, all_ones, select, sign_extend
from isa_sim.ir.lane_masks import build_ballot, extract_lane_bit
from isa_sim.ir.wave_conditions import resolve_masked_writes
from isa_sim.machine.operands import Operand, RegisterAccess, RegisterSlice


@dataclass(frozen=True)
class ActiveLanes:
    """The EXEC mask, which determines whether the current lane is active."""

    mask: RegisterSlice

    def is_active(self, registers: RegisterAccess) -> Int:
        return extract_lane_bit(self.mask.read_value(registers), self.mask.width)


@dataclass(frozen=True)
class VectorOperand(Operand):
    """Vector registers that a lane writes only if `is_enabled` evaluates to 1."""

    register_slice: RegisterSlice
    is_enabled: Callable[[RegisterAccess], Int]

    def read_value(self, registers: RegisterAccess) -> Int:
        return self.register_slice.read_value(registers)

    def write_value(self, registers: RegisterAccess, value: Int) -> None:
        enabled = self.is_enabled(registers)
        for field, offset in self.register_slice.iter_field_offsets():
            field_slice, field_value = RegisterSlice((field,)), extract_bits(value, offset, field.width)
            field_slice.write_value(
                registers,
                field_value
                if enabled is ONE
                else select(enabled, field_value, field_slice.read_value(registers)),
            )


@dataclass(frozen=True)
class ActiveLaneOperand(Operand):
    """A register operand that only the active lanes use. Its value is valid only in those lanes."""

    source: Operand
    lanes: ActiveLanes

    def read_value(self, registers: RegisterAccess) -> Int:
        return resolve_masked_writes(self.source.read_value(registers), self.lanes.is_active(registers))

    def write_value(self, registers: RegisterAccess, value: Int) -> None:
        self.source.write_value(registers, value)


@dataclass(frozen=True)
class LaneMask(Operand):
    """A scalar mask with one bit for each lane. An inactive lane writes 0 to its bit."""

    register_slice: RegisterSlice
    lanes: ActiveLanes

    def read_value(self, registers: RegisterAccess) -> Int:
        return extract_lane_bit(self.register_slice.read_value(registers), self.register_slice.width)

    def write_value(self, registers: RegisterAccess, value: Int) -> None:
        self.register_slice.write_value(
            registers, build_ballot(value & self.lanes.is_active(registers), self.register_slice.width)
        )


@dataclass(frozen=True)
class SelectedFields(Operand):
    """The concatenation of the bit fields of `source` that `op_sel` or SDWA selects."""

    source: Operand
    low_bits: tuple[int, ...]
    width: int  # of each field
    extends_sign: bool = False

    def read_value(self, registers: RegisterAccess) -> Int:
        word = self.source.read_value(registers)
        value = concatenate_bits((word >> low, self.width) for low in self.low_bits)
        return sign_extend(value, self.width) & all_ones(32) if self.extends_sign else value


@dataclass(frozen=True)
class SignModifiedSource(Operand):
    """A source whose sign bits `abs` clears (`clear_mask`) and `neg` then inverts (`flip_mask`)."""

    source: Operand
    clear_mask: int
    flip_mask: int

    def read_value(self, registers: RegisterAccess) -> Int:
        return self.source.read_value(registers) & ~self.clear_mask ^ self.flip_mask


@dataclass(frozen=True)
class PaddedDestination(Operand):
    """An SDWA destination that is zero-filled below its field, and zero- or sign-extended above it."""

    register: Operand
    low_bit: int
    width: int
    extends_sign: bool

    def write_value(self, registers: RegisterAccess, value: Int) -> None:
        field = sign_extend(value, self.width) if self.extends_sign else value & all_ones(self.width)
        self.register.write_value(registers, (field & all_ones(32 - self.low_bit)) << self.low_bit)
