"""The layout of a launch whose buffer sizes, scalars and grid are known only when it runs.

Each pointer has a constant address, far from all others. Its bounds are in registers, so one translation of
the kernel serves all sizes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from isa_sim.backends.word_ir import WORD_MASK
from isa_sim.ir.integers import ZERO, Int, equal, less_than, maximum
from isa_sim.machine.launch import BLOCK_COORDINATES, GRID_SIZES
from isa_sim.machine.memory import AccessCandidate, Region
from isa_sim.machine.operands import Register
from isa_sim.runtime.basic_blocks import get_register_variable
from isa_sim.runtime.grid.accesses import WordAddressedLayout
from isa_sim.support import limits

ALIGNMENT = 16  # a pointer keeps its real address modulo this
_FIRST_ADDRESS, _ADDRESS_SPACING = (1 << 44) + (1 << 31), 1 << 38


class TensorWindow(NamedTuple):
    """The addresses around one pointer, all of which have the same high word. `region` has no bytes."""

    region: Region
    first_address: Register  # the low word of the lowest address in bounds
    byte_count: Register  # from that address
    first_offset: Register  # of that address


def build_window(name: str, index: int) -> TensorWindow:
    """Return the window of the pointer `name`, which has `index` among the pointers."""
    registers = (Register(f"<{name} {field}>", 32, True, 0) for field in TensorWindow._fields[1:])
    return TensorWindow(Region(name, _FIRST_ADDRESS + index * _ADDRESS_SPACING, 0), *registers)


class TensorLayout(WordAddressedLayout):
    """The kernel's own `regions`, followed by `windows`. Each launch sets the `scalar_registers`.

    `describe_distance` describes the address at a distance from a window's region, in the current launch.
    """

    def __init__(
        self,
        regions: Sequence[Region],
        windows: Sequence[TensorWindow],
        scalar_registers: Iterable[Register],
        describe_distance: Callable[[Region, int], str],
    ) -> None:
        super().__init__(regions)
        self.windows, self.static_size, self._describe_distance = windows, self.data_size, describe_distance
        self.size = self.data_size = limits.MAX_RUN_BYTES
        bounds = (register for window in windows for register in window[1:])
        self.dynamic_registers = frozenset((*scalar_registers, *bounds, *BLOCK_COORDINATES, *GRID_SIZES))

    def iter_candidates(self, address: Int, size: int, is_write: bool) -> Iterator[AccessCandidate]:
        yield from super().iter_candidates(address, size, is_write)
        for region, *registers in self.windows:
            if (is_in_window := equal(address >> 32, region.address >> 32)) is not ZERO:
                first_address, byte_count, first_offset = map(get_register_variable, registers)
                distance = (address & WORD_MASK) - first_address & WORD_MASK
                is_inside = is_in_window & less_than(distance, maximum(byte_count, size - 1) - (size - 1))
                yield AccessCandidate(is_inside, distance + first_offset & WORD_MASK, True, None, region)

    def describe_address(self, address: int) -> str:
        for region, *_ in self.windows:
            if abs(address - region.address) <= _ADDRESS_SPACING // 2:
                return self._describe_distance(region, address - region.address)
        if any(abs(address - region.address) < 1 << 20 for region in self.region_offsets):
            return super().describe_address(address)
        return f"{address:#x}, which is in no argument of the launch"
