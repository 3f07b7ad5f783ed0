"""The operand classes that PTX adds to register slices and immediates."""

from collections.abc import Sequence
from dataclasses import dataclass

from isa_sim.ir.bits import concatenate_bits, extract_bits
from isa_sim.ir.integers import ZERO, Int, all_ones, sign_extend
from isa_sim.machine.operands import Operand, Register, RegisterAccess, RegisterSlice


class SinkOperand(Operand):
    """The destination `_`, or an element `_` that a vector store skips."""

    def read_value(self, machine: RegisterAccess) -> Int:
        return ZERO

    def write_value(self, machine: RegisterAccess, value: Int) -> None:
        """Discard `value`."""


@dataclass(frozen=True)
class RegisterOperand(Operand):
    """A register that may be wider than the operand's `width`: a read truncates, and a write extends."""

    register: Register
    width: int
    is_signed: bool

    def read_value(self, machine: RegisterAccess) -> Int:
        return machine.read_register(self.register) & all_ones(self.width)

    def write_value(self, machine: RegisterAccess, value: Int) -> None:
        machine.write_register(
            self.register,
            (sign_extend(value, self.width) if self.is_signed else value) & all_ones(self.register.width),
        )


@dataclass(frozen=True)
class VectorElement(Operand):
    """An element of a vector register, such as `v.x`. It may be wider than the operand's `width`."""

    register_slice: RegisterSlice
    width: int
    is_signed: bool

    def read_value(self, machine: RegisterAccess) -> Int:
        return self.register_slice.read_value(machine) & all_ones(self.width)

    def write_value(self, machine: RegisterAccess, value: Int) -> None:
        self.register_slice.write_value(machine, sign_extend(value, self.width) if self.is_signed else value)


@dataclass(frozen=True)
class VectorOperand(Operand):
    """The concatenation of `elements`, with the first in the least significant bits."""

    elements: tuple[Operand, ...]
    element_width: int

    def read_value(self, machine: RegisterAccess) -> Int:
        return concatenate_bits(
            (element.read_value(machine), self.element_width) for element in self.elements
        )

    def write_value(self, machine: RegisterAccess, value: Int) -> None:
        for index, element in enumerate(self.elements):
            element.write_value(machine, extract_bits(value, index * self.element_width, self.element_width))


def get_sink_mask(operands: Sequence[Operand]) -> int:
    """Return the mask of the elements that are `_` in the first vector of `operands`, or 0 without one."""
    elements = next((operand.elements for operand in operands if isinstance(operand, VectorOperand)), ())
    return sum(isinstance(element, SinkOperand) << index for index, element in enumerate(elements))


@dataclass(frozen=True)
class NegatedPredicate(Operand):
    """The source `!p`."""

    predicate: Operand

    def read_value(self, machine: RegisterAccess) -> Int:
        return self.predicate.read_value(machine) ^ 1


@dataclass(frozen=True)
class OffsetOperand(Operand):
    """The sum of `base` and the constant `offset`, truncated to `width` bits."""

    base: Operand
    offset: int
    width: int

    def read_value(self, machine: RegisterAccess) -> Int:
        return (self.base.read_value(machine) + self.offset) & all_ones(self.width)
