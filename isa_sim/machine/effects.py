"""Steps, and the effects of executing one: register writes, stores, faults and jumps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple, Protocol

from isa_sim.ir.integers import (
    ONE,
    ZERO,
    Int,
    Variable,
    build_constant,
    build_lane_index,
    build_variable,
    equal,
    is_nonzero,
    logical_not,
    select,
)
from isa_sim.machine.evidence import Evidence
from isa_sim.machine.fma_contraction import ProducerSearch
from isa_sim.machine.launch import (
    HAS_EXITED,
    IS_ACTIVE,
    PLAIN_ACCESS,
    AccessMode,
    AsyncCompletion,
    Barrier,
    LaneSync,
    Launch,
    SharedAccess,
    ThreadId,
)
from isa_sim.machine.memory import AccessCandidate, ByteMemory, MemoryLayout, Region
from isa_sim.machine.operands import Operand, Register
from isa_sim.numbers.canonical_values import Canonicalizer
from isa_sim.support.errors import Location

END = -1  # the jump target that ends the program
_STORED, _LOADED_READ_ONLY = 1, 2  # the values of a byte's access mark

Jump = tuple[Int, int]  # the condition, and the index of the target step
Store = tuple[Int, int, Int, Int]  # the offset, the size in bytes, the value, and the enable condition


class Operation(Protocol):
    """An instruction with its operands."""

    @property
    def evidence(self) -> Evidence: ...

    def apply_effects(self, effects: Effects) -> None: ...


@dataclass(frozen=True, eq=False)
class Step:
    """Operations that issue together: all of them read the previous state before any of them writes."""

    location: Location
    text: str
    operations: tuple[Operation, ...]
    guard: Operand | None = None  # the step executes only where this is 1
    guard_erratum: str | None = None  # the reason that its destinations are unspecified where the guard is 0

    def append_operation(self, operation: Operation) -> Step:
        """Return a copy in which `operation` runs last, so that it can read the effects of the others."""
        return replace(self, operations=(*self.operations, operation))


class Fault(NamedTuple):
    """A run-time error that occurs where `condition` is true."""

    condition: Int
    location: Location
    format_message: Callable[[Sequence[int]], str]  # takes the concrete values of `details`
    details: tuple[Int, ...] = ()
    is_unsupported: bool = False  # the code may be correct, so reaching this is an error, not a refutation
    thread: ThreadId | None = None  # the thread of a launch that raises it


@dataclass
class Environment:
    """The state that all paths of one execution share."""

    get_initial_value: Callable[[Register], Int]
    layout: MemoryLayout
    wave_size: int
    launch: Launch | None = None
    faults: list[Fault] = field(default_factory=list)
    has_annotations: bool = False
    has_dynamic_grid: bool = False  # the grid is in `GRID_SIZES` and `BLOCK_COORDINATES`, not in `launch`
    is_blockwise: bool = False  # it evaluates one basic block of a launch, for `run`
    producers: ProducerSearch = field(default_factory=ProducerSearch)
    canonicalizers: dict[Int, Canonicalizer] = field(
        default_factory=dict
    )  # by the condition that they assume
    open_functions: set[str] = field(default_factory=set)  # the unspecified functions that have been applied
    notes: dict[str, None] = field(default_factory=dict)  # an ordered set of lines for the verdict
    unspecified_counts: Counter[str] = field(default_factory=Counter)

    def create_unspecified_value(self, name: str, width: int, default: int, uniform: bool = False) -> Int:
        """Return a fresh unspecified variable of `width` bits. A repeated `name` gets a numeric suffix.

        With `uniform`, it is a choice of the assembler, and so is equal in all threads.
        """
        self.unspecified_counts[name] += 1
        name += f" ({self.unspecified_counts[name]})" if self.unspecified_counts[name] > 1 else ""
        return build_variable(Variable(name, width, "open", default, uniform))


class Effects:
    """Evaluates `step` on `registers` and `memory`, and buffers its writes until `commit_writes`."""

    def __init__(
        self, environment: Environment, step: Step, registers: dict[Register, Int], memory: ByteMemory
    ) -> None:
        self.environment, self.step = environment, step
        self._registers, self._memory = registers, memory
        self.reads: dict[Register, Int] = {}
        self.writes: dict[Register, Int] = {}
        self.stores: list[Store] = []
        self.mark_stores: list[Store] = []  # stores to the layout's access marks
        self.accesses: list[tuple[str, Int, int, Int]] = []  # "load" or "store", address, size, enabled
        self.faults: list[Fault] = []
        self.jumps: list[Jump] = []  # the first whose condition is true is taken
        # The requests to the executor of a launch.
        self.shared_accesses: list[SharedAccess] = []
        self.barriers: list[Barrier] = []
        self.lane_syncs: list[LaneSync] = []
        self.async_completions: list[AsyncCompletion] = []
        self.is_active = ONE if step.guard is None else step.guard.read_value(self)
        if self.is_active is not ZERO or step.guard_erratum:
            for operation in step.operations:
                operation.apply_effects(self)

    @property
    def involves_other_threads(self) -> bool:
        """Whether the step synchronizes threads, or depends on which threads execute it."""
        return bool(self.barriers or self.lane_syncs) or IS_ACTIVE in self.reads or HAS_EXITED in self.reads

    def commit_writes(self) -> None:
        """Apply the buffered register writes and stores to the registers and the memory."""
        for register, value in self.writes.items():
            self._registers[register] = (
                value
                if self.is_active is ONE
                else select(self.is_active, value, self._build_inactive_value(register))
            )
        for store in (*self.stores, *self.mark_stores):
            self._memory.write_bytes(*store)

    def _build_inactive_value(self, register: Register) -> Int:
        """Return the value of the destination `register` where the guard is false."""
        erratum = self.step.guard_erratum
        return (
            self.read_register(register) ^ self.create_unspecified_value(erratum, register.width)
            if erratum
            else self.read_register(register)
        )

    def read_register(self, register: Register) -> Int:
        if register.is_fixed:
            return build_constant(register.initial_value or 0)
        if register not in self.reads:
            value = self._registers.get(register)
            self.reads[register] = self.environment.get_initial_value(register) if value is None else value
        return self.reads[register]

    def read_pending_value(self, register: Register) -> Int:
        return self.writes[register] if register in self.writes else self.read_register(register)

    def write_register(self, register: Register, value: Int) -> None:
        if not register.is_fixed:
            self.writes[register] = value

    def create_unspecified_value(
        self, reason: str, width: int, default: int = 0, uniform: bool = False
    ) -> Int:
        """Return a fresh unspecified variable of `width` bits, named after the step's line and `reason`."""
        return self.environment.create_unspecified_value(
            f"line {self.step.location.line}: {reason}", width, default, uniform
        )

    def add_fault(
        self,
        condition: Int,
        format_message: Callable[[Sequence[int]], str],
        *details: Int,
        is_unsupported: bool = False,
    ) -> None:
        """Record a fault where `condition` and the guard are true.

        `format_message` is called with the concrete values of `details`.
        """
        if (condition := condition & self.is_active) is not ZERO:
            suffix = f" in `{self.step.text}`"
            self.faults.append(
                Fault(
                    condition,
                    self.step.location,
                    lambda values: format_message(values) + suffix,
                    details,
                    is_unsupported,
                )
            )

    def add_jump(self, condition: Int, target: int) -> None:
        """Record a jump to the step index `target`, or to `END`, where `condition` and the guard are true."""
        if (condition := condition & self.is_active) is not ZERO:
            self.jumps.append((condition, target))

    def build_exit_condition(self, is_outside: Callable[[int], bool], falls_outside: bool) -> Int:
        """Return the condition under which control leaves a set of steps.

        `is_outside` tests a jump target, and `falls_outside` is the result for the fall-through successor.
        """
        condition = build_constant(falls_outside)
        for is_taken, target in reversed(self.jumps):
            condition = select(is_taken, int(is_outside(target)), condition)
        return condition

    def read_bytes(self, offset: Int, size: int, lane: Int | None = None) -> Int:
        """Return `size` bytes at `offset` in the layout's byte array, without recording an access."""
        return self._memory.read_bytes(offset, size, lane)

    def load_memory(
        self,
        address: Int,
        size: int,
        alignment: int,
        enabled: Int,
        read_only: bool = False,
        mode: AccessMode = PLAIN_ACCESS,
    ) -> Int:
        """Return the `size` bytes at `address`, and record the faults of the load where `enabled` is true.

        With `read_only`, the load goes through a cache that stores do not update.
        """
        value: Int | None = None
        for candidate in self._resolve_access("load", address, size, alignment, enabled):
            loaded = self._memory.read_bytes(candidate.offset, size, candidate.lane)
            value = loaded if value is None else select(candidate.is_inside, loaded, value)
            self._record_shared_access("load", candidate, size, loaded, enabled, mode)
            if read_only and candidate.is_writable:
                self._mark_access(candidate, address, size, enabled, _LOADED_READ_ONLY)
        return ZERO if value is None else value

    def store_memory(
        self,
        address: Int,
        size: int,
        alignment: int,
        value: Int,
        enabled: Int,
        mode: AccessMode = PLAIN_ACCESS,
    ) -> None:
        """Record a store of `size` bytes of `value` at `address`, and its faults, where `enabled` is true."""
        layout = self.environment.layout
        for candidate in self._resolve_access("store", address, size, alignment, enabled):
            self.stores.append(
                (candidate.offset, size, value, candidate.is_inside & enabled & self.is_active)
            )
            self._record_shared_access("store", candidate, size, value, enabled, mode)
            if layout.has_access_marks and not layout.has_custom_marks:
                self._mark_access(candidate, address, size, enabled, _STORED)
            if candidate.lane is not None:
                self.add_fault(
                    candidate.is_inside
                    & enabled
                    & logical_not(equal(candidate.lane, build_lane_index(self.environment.wave_size))),
                    lambda values: (
                        "each lane must store through its own pointer: a store to another lane's buffer at "
                        f"{layout.describe_address(values[0])} is not supported"
                    ),
                    address,
                    is_unsupported=True,
                )

    def initialize_memory(self, region: Region, distance: int, size: int, source: Operand) -> None:
        """Store `size` bytes of `source` at `distance` in `region`, which is read-only and thread-scoped.

        This must be the first step, and no step may change the value of `source`.
        """
        address, value = build_constant(region.address + distance), source.read_value(self)
        candidates = self.environment.layout.iter_candidates(address, size, is_write=False)
        self.stores += [(candidate.offset, size, value, ONE) for candidate in candidates]
        self.accesses.append(("store", address, size, ONE))

    def _record_shared_access(
        self,
        kind: Literal["load", "store"],
        candidate: AccessCandidate,
        size: int,
        value: Int,
        enabled: Int,
        mode: AccessMode,
    ) -> None:
        if self.environment.launch and (region := candidate.region) and region.scope != "thread":
            is_accessed = candidate.is_inside & enabled & self.is_active
            self.shared_accesses.append(
                SharedAccess(kind, region, candidate.offset, size, value, is_accessed, mode)
            )

    def _mark_access(
        self, candidate: AccessCandidate, address: Int, size: int, enabled: Int, mark: int
    ) -> None:
        """Record `mark` for the `size` bytes at `address`, and fault if any of them has the other mark."""
        layout, is_accessed = self.environment.layout, candidate.is_inside & enabled
        has_conflict = ONE  # without access marks, any byte of a writable region may be written
        if layout.has_access_marks:
            offset, byte_broadcast = layout.get_mark_offset(candidate.offset), int.from_bytes(b"\1" * size)
            other_mark = mark ^ _STORED ^ _LOADED_READ_ONLY
            has_conflict = is_nonzero(self._memory.read_bytes(offset, size) & other_mark * byte_broadcast)
            self.mark_stores.append(
                (offset, size, build_constant(mark * byte_broadcast), is_accessed & self.is_active)
            )
        description = (
            "store to bytes that a non-coherent (.nc) load has read"
            if mark == _STORED
            else "non-coherent (.nc) load of bytes that the kernel writes"
        )
        self.add_fault(
            is_accessed & has_conflict,
            lambda values: f"{size}-byte {description}, at {layout.describe_address(values[0])}",
            address,
        )

    def _resolve_access(
        self, kind: str, address: Int, size: int, alignment: int, enabled: Int
    ) -> list[AccessCandidate]:
        """Return the regions that `address` may lie in, and record the alignment and bounds faults."""
        layout = self.environment.layout
        candidates = list(layout.iter_candidates(address, size, is_write=kind == "store"))
        is_out_of_bounds = enabled
        for candidate in candidates:
            is_out_of_bounds &= logical_not(candidate.is_inside)
        is_misaligned = enabled & is_nonzero(address & alignment - 1)

        def format_message(fault_type: str, values: Sequence[int]) -> str:
            return f"{fault_type} {size}-byte {kind} at {layout.describe_address(values[0])}"

        self.add_fault(is_misaligned, partial(format_message, "misaligned"), address)
        self.add_fault(is_out_of_bounds, partial(format_message, "out-of-bounds"), address)
        self.accesses.append((kind, address, size, enabled & self.is_active))
        return candidates
