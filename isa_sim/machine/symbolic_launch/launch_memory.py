"""The memory that the threads of a launch share, and the log of their accesses to it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from isa_sim.ir.bits import extract_bits
from isa_sim.ir.integers import ZERO, Int, all_ones, build_variable, equal, less_than, logical_not, select
from isa_sim.machine.effects import Effects, Step, Store
from isa_sim.machine.launch import AsyncCompletion, SharedAccess
from isa_sim.machine.memory import MemoryLayout, SymbolicMemory
from isa_sim.machine.symbolic_launch.happens_before import Event, HappensBefore, is_conjunct
from isa_sim.machine.symbolic_launch.index_cases import IndexCases
from isa_sim.machine.symbolic_launch.races import LoggedAccess
from isa_sim.machine.symbolic_launch.thread_values import SerialEvaluator, ThreadValues


class _Read(NamedTuple):
    """A read of the current step, whose `placeholder` has no values yet."""

    offset: Int
    size: int
    placeholder: Int
    value: Int  # equal to `placeholder`, but with the annotations of the stores that may be forwarded


def _has_annotation(value: Int) -> bool:
    """Return whether `value` is assembled from the bits of a node that records its producer."""
    stack, visited = [value], set[Int]()
    while stack:
        if (node := stack.pop()).op == "annotated" and node.data is not None:
            return True
        if node.op in ("fields", "select", "signed", "annotated") and node not in visited:
            visited.add(node)
            stack += node.args
    return False


class LaunchMemory:
    """The `ByteMemory` of the generic thread. `private_memory` must be that of the current path.

    After each step, `apply_step` performs its accesses to shared regions for each thread.
    """

    def __init__(
        self,
        layout: MemoryLayout,
        initial_memory: SymbolicMemory,
        thread_values: ThreadValues,
        order: HappensBefore,
        index_cases: IndexCases,
    ) -> None:
        self._layout, self._threads, self._order = layout, thread_values, order
        self._split_access = index_cases.split_access
        self.private_memory, self.grid_memory = initial_memory, initial_memory.copy()
        self._block_memories = [
            SymbolicMemory(partial(_build_block_byte, initial_memory.copy().read_byte, block))
            for block in range(thread_values.launch.block_count)
        ]
        self.log: list[LoggedAccess] = []
        self._pending_accesses: list[tuple[LoggedAccess, Int, Int]] = []  # with the group, and the condition
        self._reads: list[_Read] = []
        self._writes: list[Store] = []
        self.forwardable_stores: list[Store] = []  # an assembler may pass these to a load of the same thread

    def read_bytes(self, offset: Int, size: int, lane: Int | None = None) -> Int:
        if self._layout.find_region(offset.lo).scope == "thread":
            return self.private_memory.read_bytes(offset, size)
        value = placeholder = self._threads.create_placeholder(8 * size)
        for forwarded in self._iter_forwarded_values(offset, size):
            value = select(equal(forwarded, placeholder), forwarded, value)
        self._reads.append(_Read(offset, size, placeholder, value))
        return value

    def _iter_forwarded_values(self, offset: Int, size: int) -> Iterator[Int]:
        """Yield the parts of the forwardable stores that some thread may load at `offset`."""
        for store_offset, store_size, value, _ in self.forwardable_stores:
            if (distance := offset - store_offset).lo <= store_size - size and distance.hi >= 0:
                distances = dict.fromkeys(self._threads.instantiate_node(distance))
                for start in range(0, store_size - size + 1, size):
                    if any(item.lo <= start <= item.hi for item in distances):
                        yield extract_bits(value, 8 * start, 8 * size)

    def write_bytes(self, offset: Int, size: int, value: Int, enabled: Int) -> None:
        if self._layout.find_region(offset.lo).scope == "thread":
            self.private_memory.write_bytes(offset, size, value, enabled)
        else:
            self._writes.append((offset, size, value, enabled))

    def _list_memories(self, offset: Int) -> list[SymbolicMemory]:
        """Return, for each lane, the memory that holds its instance of the byte at the generic `offset`."""
        if self._layout.find_region(offset.lo).scope == "grid":
            return [self.grid_memory] * self._threads.lane_count
        return [memory for memory in self._block_memories for _ in self._threads.get_block_lanes(0)]

    def apply_step(self, effects: Effects, is_active: Int, time: int) -> None:
        """Perform the reads and writes of `effects` in the threads where `is_active` is true."""
        accesses, instantiate_node = effects.shared_accesses, self._threads.instantiate_node
        loads = {access.value: access for access in accesses if access.kind == "load"}
        updates = [access for access in accesses if access.kind == "store" and access.mode.atomic]
        if any(access.region.writable for access in accesses):
            self._order.last_access_time = time
        if updates and loads:
            self._apply_atomic_update(effects, is_active, time)
        for read in self._reads:
            load = loads.get(read.value)
            conditions = instantiate_node(is_active & load.enabled if load else is_active)
            self._threads.set_values(read.placeholder, self._read_threads(read, conditions))
        for access in () if updates and loads else accesses:
            if access.region.writable:
                self._log_access(access, effects.step, is_active, time)
        for offset, size, value, enabled in self._writes:
            self._write_threads(offset, size, value & all_ones(8 * size), enabled & is_active)
            self.forwardable_stores += [(offset, size, value, enabled)] * _has_annotation(value)
        self._reads, self._writes = [], []
        for completion in effects.async_completions:
            self._complete_accesses(completion, is_active, time)

    def _read_threads(self, read: _Read, enabled: Sequence[Int]) -> list[Int]:
        offsets = self._threads.instantiate_node(read.offset)
        keys = list(zip(self._list_memories(read.offset), offsets, enabled, strict=True))
        values = {key: self._read_thread(read.size, *key) for key in dict.fromkeys(keys)}
        return list(map(values.__getitem__, keys))

    def _read_thread(self, size: int, memory: SymbolicMemory, offset: Int, enabled: Int) -> Int:
        """Return a value that equals the `size` bytes at `offset` wherever `enabled` is true."""
        value = None
        for condition, case_offset, is_enabled in (
            () if enabled is ZERO else self._split_access(offset, enabled)
        ):
            if is_enabled is not ZERO:
                loaded = _assume_condition(memory.read_bytes(case_offset, size), is_enabled)
                value = loaded if value is None else select(condition, loaded, value)
        return ZERO if value is None else value

    def _write_threads(self, offset: Int, size: int, value: Int, enabled: Int) -> None:
        instantiate_node = self._threads.instantiate_node
        memories, values = self._list_memories(offset), instantiate_node(value, instantiate_node(enabled))
        for lane, thread_offset, condition in self._iter_cases(offset, enabled):
            memories[lane].write_bytes(thread_offset, size, values[lane], condition)

    def _iter_cases(self, offset: Int, enabled: Int) -> Iterator[tuple[int, Int, Int]]:
        """Yield the lane, the offset and the condition of each case in which a thread accesses `offset`."""
        offsets = self._threads.instantiate_node(offset)
        for lane, condition in enumerate(self._threads.instantiate_node(enabled)):
            if condition is not ZERO:
                for is_case, case_offset, is_enabled in self._split_access(offsets[lane], condition):
                    if is_enabled is not ZERO:
                        yield lane, case_offset, is_case & is_enabled

    def _apply_atomic_update(self, effects: Effects, is_active: Int, time: int) -> None:
        """Perform the step's atomic load and store in one thread after another, in each region."""
        accesses = effects.shared_accesses
        reads = {read.value: read for read in self._reads}
        loads = [access for access in accesses if access.kind == "load"]
        stores = {access.region: access for access in accesses if access.kind == "store"}
        placeholders = [reads[load.value].placeholder for load in loads]
        for load, placeholder in zip(loads, placeholders, strict=True):
            if (store := stores.get(load.region)) is None:
                continue
            self._reads.remove(reads[load.value])
            self._writes = [write for write in self._writes if write[0] is not store.offset]
            # Where this region contains the address, the values from the others are not selected.
            roots = [store.value & all_ones(8 * store.size), store.enabled & is_active]
            evaluator = SerialEvaluator(self._threads, placeholders, roots)
            old_values, memories = [ZERO] * self._threads.lane_count, self._list_memories(load.offset)
            for lane, offset, condition in self._iter_cases(load.offset, load.enabled & is_active):
                old_value, event = memories[lane].read_bytes(offset, load.size), Event(lane, time, condition)
                value, is_stored = evaluator.evaluate_roots(lane, old_value)
                memories[lane].write_bytes(offset, store.size, value, condition & is_stored)
                old_values[lane] = select(condition, old_value, old_values[lane])
                self.log.append(
                    LoggedAccess(
                        store, effects.step, event, self._get_epoch(lane), offset, value, placeholder
                    )
                )
            self._threads.set_values(placeholder, old_values)

    def _get_epoch(self, lane: int) -> int:
        return self._order.epochs[self._threads.get_thread_id(lane).block]

    def _log_access(self, access: SharedAccess, step: Step, is_active: Int, time: int) -> None:
        instantiate_node, group = self._threads.instantiate_node, access.mode.async_group
        values = instantiate_node(
            access.value & all_ones(8 * access.size) if access.kind == "store" else ZERO,
            instantiate_node(access.enabled & is_active),
        )
        for lane, offset, condition in self._iter_cases(access.offset, access.enabled & is_active):
            event = Event(lane, time, condition)
            self.log.append(LoggedAccess(access, step, event, self._get_epoch(lane), offset, values[lane]))
            if group is not None:
                self._pending_accesses.append((self.log[-1], instantiate_node(group)[lane], event.enabled))

    def _complete_accesses(self, completion: AsyncCompletion, is_active: Int, time: int) -> None:
        enabled = self._threads.instantiate_node(completion.enabled & is_active)
        group_counts = self._threads.instantiate_node(completion.group_count)
        remaining = []
        for access, group, is_pending in self._pending_accesses:
            lane = access.event.lane
            is_complete = enabled[lane] & less_than(group, group_counts[lane])
            access.completions += [Event(lane, time, is_complete)] * (is_complete is not ZERO)
            if (is_pending := is_pending & logical_not(is_complete)) is not ZERO:
                remaining.append((access, group, is_pending))
        self._pending_accesses = remaining


def _assume_condition(value: Int, condition: Int) -> Int:
    """Return `value` without the outer selections that `condition` decides, such as a conditional store."""
    while value.op == "select":
        if is_conjunct(value.args[0], condition):
            value = value.args[1]
        elif is_conjunct(logical_not(value.args[0]), condition):
            value = value.args[2]
        else:
            break
    return value


def _build_block_byte(get_initial_byte: Callable[[int], Int], block: int, offset: int) -> Int:
    """Return the initial byte at `offset` in the shared memory of `block`."""
    byte = get_initial_byte(offset)
    if byte.op != "var":  # an access mark
        return byte
    return build_variable(replace(byte.variable, name=f"{byte.variable.name} in block {block}"))
