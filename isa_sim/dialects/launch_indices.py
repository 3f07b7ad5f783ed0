"""The operands that read one coordinate of a thread or a block of a launch, or one size of its grid."""

import math
from dataclasses import dataclass

from isa_sim.ir.integers import Int, all_ones, build_constant, divide_unsigned, maximum, minimum
from isa_sim.machine.effects import Effects
from isa_sim.machine.launch import BLOCK_COORDINATES, BLOCK_INDEX, GRID_SIZES, THREAD_INDEX, Launch
from isa_sim.machine.operands import Operand, Register, RegisterAccess


def _restrict_range(value: Int, count: int) -> Int:
    """Return `value`, which must be in `range(count)`, as a node whose range shows that."""
    return minimum(maximum(value, 0) & all_ones((count - 1).bit_length()), count - 1)


def _has_dynamic_grid(machine: RegisterAccess) -> bool:
    return isinstance(machine, Effects) and machine.environment.has_dynamic_grid


@dataclass(frozen=True)
class GridSize(Operand):
    """The low `width` bits of `factor` times the number of blocks of `launch` along `axis`."""

    launch: Launch
    axis: int
    width: int
    factor: int = 1

    def read_value(self, machine: RegisterAccess) -> Int:
        size = (
            machine.read_register(GRID_SIZES[self.axis])
            if _has_dynamic_grid(machine)
            else build_constant(self.launch.grid[self.axis])
        )
        return size * self.factor & all_ones(self.width)


@dataclass(frozen=True)
class Coordinate(Operand):
    """The coordinate at `axis` of the flat index in `register`, in which `sizes[0]` varies fastest."""

    register: Register
    sizes: tuple[int, ...]
    axis: int
    width: int

    def read_value(self, machine: RegisterAccess) -> Int:
        if self.register is BLOCK_INDEX and _has_dynamic_grid(machine):
            return machine.read_register(BLOCK_COORDINATES[self.axis]) & all_ones(self.width)
        size, stride = self.sizes[self.axis], math.prod(self.sizes[: self.axis])
        flat_index = _restrict_range(machine.read_register(self.register), math.prod(self.sizes))
        quotient = divide_unsigned(flat_index, build_constant(stride))
        if size.bit_count() > 1 and quotient.hi >= size:  # otherwise, a mask computes the remainder
            quotient -= divide_unsigned(quotient, build_constant(size)) * size
        return _restrict_range(quotient, size) & all_ones(self.width)


def build_warp_index(launch: Launch) -> Coordinate:
    """Return the operand for the index of the thread's warp within its block."""
    return Coordinate(THREAD_INDEX, (launch.warp_size, launch.lanes_per_block // launch.warp_size), 1, 32)
