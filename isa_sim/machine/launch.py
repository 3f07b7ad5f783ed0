"""The dimensions of a kernel launch, and what a step can ask of the executor that schedules its threads."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from isa_sim.ir.integers import Int
from isa_sim.machine.memory import Region
from isa_sim.machine.operands import Register

Dimensions = tuple[int, int, int]  # x, y and z; x varies fastest in a flat index
MAX_GRID: Dimensions = ((1 << 31) - 1, 65535, 65535)

# The executor of a launch supplies these hidden registers. Steps only read them.
THREAD_INDEX = Register("<thread>", 32)  # flat, within the block
BLOCK_INDEX = Register("<block>", 32)  # flat
IS_ACTIVE = Register("<active>", 1)  # the thread is at the current step
HAS_EXITED = Register("<exited>", 1)  # also 1 in the lanes that pad a partial warp
VOTE_COUNT = Register("<votes>", 32)  # the number of true votes at the current step's barrier
# Lanes at one step that differ in this value may execute it separately. Synchronization resets it.
CONVERGENCE_GROUP = Register("<convergence group>", 5, initial_value=0)
# Only code that is translated for any grid reads these.
BLOCK_COORDINATES, GRID_SIZES = (
    tuple(
        Register(f"<{name} {axis}>", size.bit_length(), True, 0)
        for axis, size in zip("xyz", MAX_GRID, strict=True)
    )
    for name in ("block", "grid")
)


def _format_index(flat_index: int, dimensions: Dimensions) -> str:
    """Return `flat_index` as coordinates, without the trailing `dimensions` that are 1."""
    x_count, y_count, z_count = dimensions
    row, x = divmod(flat_index, x_count)
    coordinates = (x, row % y_count, row // y_count)[: 3 if z_count > 1 else 2]
    return str(coordinates) if y_count * z_count > 1 else str(x)


class ThreadId(NamedTuple):
    """A thread of a launch, by its flat indices."""

    block: int
    thread: int


@dataclass(frozen=True)
class Launch:
    """A `grid` of thread blocks of size `block`, each with `shared_bytes` of dynamic shared memory."""

    grid: Dimensions
    block: Dimensions
    shared_bytes: int = 0
    warp_size: int = 32
    # All lanes of a warp, those without a thread included, take the same branches and execute each step
    # together, so a warp's accesses at different steps are ordered. The code masks its lanes itself.
    is_lockstep: bool = False

    @cached_property
    def block_count(self) -> int:
        return math.prod(self.grid)

    @cached_property
    def threads_per_block(self) -> int:
        return math.prod(self.block)

    @cached_property
    def lanes_per_block(self) -> int:
        """The number of threads in a block, rounded up to whole warps."""
        return -(-self.threads_per_block // self.warp_size) * self.warp_size

    def get_thread_id(self, lane: int) -> ThreadId:
        """Return the thread at index `lane` of the launch, in which each block is padded to whole warps."""
        return ThreadId(*divmod(lane, self.lanes_per_block))

    def describe_thread(self, thread_id: ThreadId) -> str:
        """Return a name such as `thread (3, 1) of block 2`."""
        return (
            f"thread {_format_index(thread_id.thread, self.block)} "
            f"of block {_format_index(thread_id.block, self.grid)}"
        )


class AccessMode(NamedTuple):
    """How a memory access is ordered with the accesses of other threads."""

    atomic: str | None = None  # the operation, if the step's load and store are one indivisible update
    commutes: bool = False  # updates with the same `atomic` give the same final value in any order
    block_scope: bool = False  # it is atomic only with respect to the threads of the same block
    async_group: Int | None = None  # the access is pending until the thread completes this group
    # What to insert, if the access can still be pending at a barrier. Only proofs check this.
    missing_release: str | None = None


PLAIN_ACCESS = AccessMode()


class SharedAccess(NamedTuple):
    """An access to a region whose scope is a block or the grid. It happens where `enabled` is true."""

    kind: Literal["load", "store"]
    region: Region
    offset: Int  # in the layout's byte array
    size: int
    value: Int  # what is loaded or stored; a stored value can have higher bits
    enabled: Int  # includes the step's guard
    mode: AccessMode


class Barrier(NamedTuple):
    """An arrival at a barrier of the block. It happens where `enabled` is true."""

    enabled: Int
    identifier: Int
    thread_count: Int | None  # None for all threads of the block that have not exited
    waits: bool  # if False, the thread continues at once, and only its earlier accesses are ordered
    vote: Int | None  # the step reads the sum over the arriving threads from `VOTE_COUNT`
    arrives: bool = True  # if False, it only waits for the barrier at which the thread arrived before


class LaneSync(NamedTuple):
    """Where `enabled` is true, orders the thread's accesses with those of the active lanes in `mask`."""

    enabled: Int
    mask: Int


class AsyncCompletion(NamedTuple):
    """Where `enabled` is true, completes the thread's pending accesses whose group is below `group_count`."""

    enabled: Int
    group_count: Int
