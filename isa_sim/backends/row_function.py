"""A function from one row of each input array to one row of each output array, lowered to words."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from isa_sim.backends.lowering import Limbs, Lowering, count_limbs
from isa_sim.backends.word_ir import Word, WordBuilder
from isa_sim.ir.bits import concatenate_bits, extract_bits
from isa_sim.ir.integers import ZERO, Int, Variable, build_variable
from isa_sim.numbers.hostfloat import HostFloats


class UnitAddress(NamedTuple):
    """The location of a unit, which is the 1, 2 or 4 bytes of a row that one access transfers."""

    array_number: int  # starts at 1
    unit_index: int
    unit_bytes: int


@dataclass(frozen=True, kw_only=True)
class _UnitVariable(Variable):
    """The unit at `address` in the current row of an input array."""

    address: UnitAddress


@dataclass(frozen=True)
class RowLayout:
    """The layout of one row of an array. A row is accessed in the widest units that divide its size."""

    element_count: int
    element_bytes: int

    @property
    def byte_count(self) -> int:
        return self.element_count * self.element_bytes

    @property
    def unit_bytes(self) -> int:
        return next(size for size in (4, 2, 1) if self.byte_count % size == 0)

    def read_element(self, array_number: int, index: int) -> Int:
        """Return an expression for element `index` of the current row of input array `array_number`."""
        unit_bytes, offset = self.unit_bytes, index * self.element_bytes
        unit_indices = range(offset // unit_bytes, -(-(offset + self.element_bytes) // unit_bytes))
        bits = concatenate_bits(
            (
                build_variable(
                    _UnitVariable(
                        "read", 8 * unit_bytes, address=UnitAddress(array_number, unit_index, unit_bytes)
                    )
                ),
                8 * unit_bytes,
            )
            for unit_index in unit_indices
        )
        return extract_bits(bits, 8 * (offset % unit_bytes), 8 * self.element_bytes)

    def split_into_units(self, elements: Sequence[Int]) -> list[Int]:
        """Return the units of an output row that holds `elements`."""
        group_size, unit_bits = max(1, self.unit_bytes // self.element_bytes), 8 * self.unit_bytes
        groups = (elements[start : start + group_size] for start in range(0, self.element_count, group_size))
        packed_groups = [
            concatenate_bits((element, 8 * self.element_bytes) for element in group) for group in groups
        ]
        return [
            extract_bits(bits, low_bit, unit_bits)
            for bits in packed_groups
            for low_bit in range(0, 8 * self.element_bytes, unit_bits)
        ]


def create_counter(width: int) -> Int:
    """Return a variable of `width` bits that equals the row index plus a base, whose words are the uniforms.

    The addition must not carry out of the low 32 bits.
    """
    return build_variable(Variable("counter", width))


class RowFunction:
    """Reads one row of each of `inputs`, writes one row of each of `outputs`, and accumulates `summand`.

    The accumulator has 64 bits. `floats` describes the target's float instructions; the default is the host.
    """

    def __init__(
        self,
        inputs: Sequence[RowLayout] = (),
        outputs: Sequence[tuple[RowLayout, Sequence[Int]]] = (),
        summand: Int = ZERO,
        floats: HostFloats | None = None,
    ) -> None:
        self.builder = WordBuilder()
        self.row_layouts = [*inputs, *(row for row, _ in outputs)]
        self.input_count = len(inputs)
        units = [
            (node, UnitAddress(array_number, unit_index, row.unit_bytes))
            for array_number, (row, elements) in enumerate(outputs, len(inputs) + 1)
            for unit_index, node in enumerate(row.split_into_units(elements))
        ]
        lowering = Lowering(self.builder, self._bind_variable, floats)
        *values, summand = lowering.lower_roots([*(node for node, _ in units), summand])
        self.writes: list[tuple[Word, UnitAddress]] = [
            (lowering.get_limbs(value, 1)[0], address)
            for value, (_, address) in zip(values, units, strict=True)
        ]
        self.summand, self.summand_is_flag = lowering.get_limbs(summand, 2), summand.possible_bits in (0, 1)
        self.live_words = self.builder.find_live_words([*(word for word, _ in self.writes), *self.summand])

    @property
    def cache_key(self) -> str:
        """A hash of the operations, the outputs and the row layouts."""
        definition = (
            [(word, self.builder.ops[word]) for word in self.live_words],
            self.writes,
            self.summand,
            self.row_layouts,
        )
        return hashlib.sha256(repr(definition).encode()).hexdigest()

    @property
    def row_bytes(self) -> list[int]:
        """The size of a row of each array."""
        return [row.byte_count for row in self.row_layouts]

    def _bind_variable(self, node: Int) -> Limbs:
        if isinstance(node.data, _UnitVariable):
            return [self.builder.add_leaf("read", *node.data.address)]
        assert node is create_counter(node.variable.width), (
            f"variable `{node.variable.name}` is not bound to an input"
        )
        low, *high = (self.builder.add_leaf("uniform", index) for index in range(count_limbs(node.width)))
        return [self.builder("add", low, self.builder.add_leaf("row")), *high]


class Kernel(Protocol):
    """An executable form of a `RowFunction`."""

    def __call__(self, row_count: int, uniforms: Sequence[int], addresses: Sequence[int]) -> int:
        """Run on `row_count` rows of the contiguous arrays at `addresses`, and return the accumulator."""
