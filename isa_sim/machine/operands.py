"""Registers, and the operand types that all dialects share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from isa_sim.ir.bits import concatenate_bits, extract_bits, insert_bits
from isa_sim.ir.integers import Int, build_constant


@dataclass(frozen=True)
class Register:
    """An architectural register, or a hidden register that holds the emulator's state."""

    name: str  # unique within a program
    width: int
    uniform: bool = False  # all lanes of the wave share one value
    initial_value: int | None = None  # None if it is unspecified
    is_fixed: bool = False  # it always holds `initial_value`, and writes to it are discarded

    def __hash__(self) -> int:
        return hash(self.name)  # faster than the generated hash of all fields


class RegisterAccess(Protocol):
    """The interface through which an operand accesses registers while its instruction executes."""

    def read_register(self, register: Register) -> Int:
        """Return the value of `register` before the current step."""

    def read_pending_value(self, register: Register) -> Int:
        """Return the value of `register`, including the uncommitted writes of the current step."""

    def write_register(self, register: Register, value: Int) -> None: ...


class Operand:
    """The base class of instruction sources and destinations. Dialects define further subclasses."""

    def read_value(self, machine: RegisterAccess) -> Int:
        raise NotImplementedError

    def write_value(self, machine: RegisterAccess, value: Int) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Immediate(Operand):
    """A constant operand. The value of a label is the index of its step."""

    value: int

    def read_value(self, machine: RegisterAccess) -> Int:
        return build_constant(self.value)


@dataclass(frozen=True)
class RegisterField:
    """A contiguous bit range of one register."""

    register: Register
    low_bit: int
    width: int


@dataclass(frozen=True)
class RegisterSlice(Operand):
    """A concatenation of register fields, accessed as one integer. The first field has the lowest bits."""

    fields: tuple[RegisterField, ...]

    @classmethod
    def from_registers(cls, *registers: Register) -> RegisterSlice:
        return cls(tuple(RegisterField(register, 0, register.width) for register in registers))

    @property
    def width(self) -> int:
        return sum(field.width for field in self.fields)

    def iter_field_offsets(self) -> Iterator[tuple[RegisterField, int]]:
        """Yield each field with its bit offset in the slice."""
        offset = 0
        for field in self.fields:
            yield field, offset
            offset += field.width

    def slice_bits(self, low_bit: int, width: int) -> RegisterSlice:
        """Return the slice of the `width` bits that start at `low_bit`."""
        bit_ranges = (
            (field, max(0, low_bit - offset), min(field.width, low_bit + width - offset))
            for field, offset in self.iter_field_offsets()
        )
        return RegisterSlice(
            tuple(
                RegisterField(field.register, field.low_bit + start, stop - start)
                for field, start, stop in bit_ranges
                if start < stop
            )
        )

    def read_value(self, machine: RegisterAccess) -> Int:
        if len(self.fields) == 1:
            (field,) = self.fields
            return extract_bits(machine.read_register(field.register), field.low_bit, field.width)
        return concatenate_bits(
            (machine.read_register(field.register) >> field.low_bit, field.width) for field in self.fields
        )

    def write_value(self, machine: RegisterAccess, value: Int) -> None:
        for field, offset in self.iter_field_offsets():
            bits = extract_bits(value, offset, field.width)
            if field.width != field.register.width:
                bits = insert_bits(
                    machine.read_pending_value(field.register), bits, field.low_bit, field.width
                )
            machine.write_register(field.register, bits)
