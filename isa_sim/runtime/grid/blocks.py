"""Splits the code of a launch into basic blocks, and propagates the ranges of registers between them."""

import heapq
import itertools
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from isa_sim.backends.launch import records
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.ir.integers import ZERO, Int, all_ones, build_node, logical_not
from isa_sim.ir.lane_masks import extract_lane_bit
from isa_sim.machine import cfg
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.effects import Effects, Environment, Jump, Step
from isa_sim.machine.execution_order import ExecutionOrder
from isa_sim.machine.launch import BLOCK_INDEX, HAS_EXITED, IS_ACTIVE, THREAD_INDEX, VOTE_COUNT
from isa_sim.machine.memory import Region
from isa_sim.machine.operands import Register
from isa_sim.runtime.basic_blocks import (
    BasicBlock,
    DeferredStoreMemory,
    RegisterVariable,
    get_register_variable,
    select_edge,
)
from isa_sim.runtime.grid.accesses import GridEffects, WordAddressedLayout
from isa_sim.runtime.grid.initialized_regions import InitializedRegions
from isa_sim.runtime.grid.masked_values import MaskSimplifier

PRIORITY = Register("<priority>", 32)  # in the `ExecutionOrder`, or else EXITED


class _Range(NamedTuple):
    """What is known about a value. It has the fields of the same names in `Int`."""

    lo: int
    hi: int
    possible_bits: int


_Ranges = dict[Register, _Range]


@dataclass(frozen=True, kw_only=True)
class _BoundedVariable(RegisterVariable):
    """The entry value of a register that is within `value_range` in the active lanes."""

    value_range: _Range


@dataclass
class GridBlock(BasicBlock):
    """A basic block that keeps the effects of its steps, for their requests to the scheduler."""

    start: int = 0
    steps: list[GridEffects] = field(default_factory=list)


def is_atomic_update(effects: GridEffects) -> bool:
    """Return whether a step both loads and stores atomically, so that its lanes must be serialized."""
    return len({access.is_store for access in effects.recorded_accesses if access.mode.atomic}) == 2


class GridBlocks:
    """The reachable basic blocks of `code`, which has the steps of `bindings.code` or instrumented ones.

    With `single_steps`, each step is a block, and nothing is assumed about the registers at its entry.
    """

    def __init__(self, bindings: PortBindings, code: AssembledCode, single_steps: bool) -> None:
        self._bindings, self._code, self._single_steps = bindings, code, single_steps
        self.order, self.end_index = ExecutionOrder(code), len(code.steps)
        self._layout, self._dynamic_registers = bindings.layout, frozenset[Register]()
        if isinstance(bindings.layout, WordAddressedLayout):
            self._dynamic_registers = bindings.layout.dynamic_registers
        elif not single_steps:
            self._layout = WordAddressedLayout(list(bindings.layout.region_offsets))
        self._written_registers: set[Register] = set()  # by the steps that can precede the current block
        self._initialized_regions = None if single_steps else InitializedRegions()
        self.by_start: dict[int, GridBlock] = {}
        self.constants: dict[Register, int] = {}  # the registers that always have their initial value
        # Blocks are built in execution order, so only back edges lead to a block that has been built.
        self._entry_ranges: dict[int, _Ranges] = {0: {}}
        # Until a barrier lets some threads run ahead, all threads that have not exited execute a block
        # together if no other block is pending and it is in no loop.
        self._has_counted_barriers = self._is_converged = False
        launch = code.launch
        assert launch
        self._may_have_exited = not launch.is_lockstep and launch.threads_per_block < launch.lanes_per_block
        worklist, loop_end = [0] * bool(code.steps), -1
        while worklist:
            priority = heapq.heappop(worklist)
            if (start := self.order.targets[priority]) in self.by_start:
                continue
            if start in self.order.targets[priority + 1 :]:  # a loop header
                back_edge_priority = self.order.targets.index(start, priority + 1)
                self._enter_loop(start, self.order.targets[priority:back_edge_priority])
                loop_end = max(loop_end, back_edge_priority)
            self._is_converged = (
                priority > loop_end and len(self._entry_ranges) == 1 and not self._has_counted_barriers
            )
            for successor_priority in self._add_block(start):
                heapq.heappush(worklist, successor_priority)

        for register in self._written_registers:
            self.constants.pop(register, None)
        if (regions := self._initialized_regions) and regions.fields:
            self._remove_initializations(regions.loaded_regions)

    def _remove_initializations(self, loaded_regions: Collection[Region | None]) -> None:
        """Keep only the stores of the first step that give specified values to `loaded_regions`."""
        block = self.by_start[0]

        def is_needed(offset: Int, value: Int) -> bool:
            if isinstance(value.data, RegisterVariable):
                value = self._bindings.get_initial_value(value.data.register)
            is_unspecified = value.op == "var" and value.variable.kind == "open"
            return not is_unspecified and self._layout.find_region(offset.lo) in loaded_regions

        effects = block.steps[0]
        later_stores = block.stores[len(effects.stores) :]
        are_needed = [is_needed(offset, value) for offset, _, value, _ in effects.stores]
        effects.recorded_accesses = list(itertools.compress(effects.recorded_accesses, are_needed))
        effects.stores = list(itertools.compress(effects.stores, are_needed))
        block.stores = effects.stores + later_stores

    def _enter_loop(self, header: int, step_indices: Iterable[int]) -> None:
        """Forget what is known at `header` about the registers that the loop of `step_indices` writes."""
        probes = (
            cfg.probe_isolated_step(self._code, index) for index in step_indices if not self._single_steps
        )
        written_registers = {register for effects in probes if effects for register in effects.writes}
        self._written_registers |= written_registers
        ranges = self._entry_ranges[header].items()
        self._entry_ranges[header] = {
            register: item for register, item in ranges if register not in written_registers
        }

    def _get_entry_value(self, register: Register, ranges: _Ranges) -> Int:
        launch, value_range = self._code.launch, ranges.get(register)
        assert launch
        if self._single_steps:
            return get_register_variable(register)
        if self._is_converged and register in (IS_ACTIVE, HAS_EXITED):
            has_exited = get_register_variable(HAS_EXITED) if self._may_have_exited else ZERO
            return has_exited if register is HAS_EXITED else logical_not(has_exited)
        if register in (IS_ACTIVE, HAS_EXITED, VOTE_COUNT):
            return get_register_variable(register)
        if register is THREAD_INDEX or (register is BLOCK_INDEX and not self._dynamic_registers):
            count = launch.lanes_per_block if register is THREAD_INDEX else launch.block_count
            value_range = _Range(0, count - 1, all_ones((count - 1).bit_length()))
        elif (
            register not in self._written_registers
            and register not in self._dynamic_registers
            and (value := self._bindings.get_initial_value(register)).is_const
        ):
            self.constants[register] = value.lo
            return value
        if not value_range or value_range == (0, all_ones(register.width), all_ones(register.width)):
            return get_register_variable(register)
        variable = _BoundedVariable(register.name, register.width, register=register, value_range=value_range)
        return build_node("var", (), value_range.lo, value_range.hi, variable, value_range.possible_bits)

    def _add_block(self, start: int) -> Iterator[int]:
        """Build the block at `start`, and yield the priority of each successor."""
        ranges = self._entry_ranges.pop(start)
        block = self.by_start[start] = self._build_block(start, ranges)
        last_index = start + len(block.steps) - 1
        edges = [
            (condition, self.order.resolve_target(target))
            for condition, target in cfg.list_edges(last_index, block.steps[-1].jumps, self.end_index)
        ]
        ranges = ranges | {
            register: _Range(value.lo, value.hi, value.possible_bits)
            for register, value in ({} if self._single_steps else block.registers).items()
        }
        self._written_registers |= block.registers.keys()
        self._add_exit(block, edges, last_index)
        self._may_have_exited |= self.end_index in block.successors
        for target in set(block.successors) - {self.end_index} - self.by_start.keys():
            known_ranges = self._entry_ranges.get(target)
            self._entry_ranges[target] = (
                ranges if known_ranges is None else _merge_ranges(known_ranges, ranges)
            )
            yield self.order.get_priority(last_index, target)

    def _add_exit(self, block: GridBlock, edges: list[Jump], last_index: int) -> None:
        block.add_exit(edges, len(block.steps))
        block.registers[PRIORITY] = select_edge(
            [
                (
                    condition,
                    records.EXITED
                    if target == self.end_index
                    else self.order.get_priority(last_index, target),
                )
                for condition, target in edges
            ]
        )
        if self.end_index in block.successors:
            block.registers[HAS_EXITED] = select_edge(
                [(condition, int(target == self.end_index)) for condition, target in edges]
            )

    def _build_block(self, start: int, ranges: _Ranges) -> GridBlock:
        code, block, memory = self._code, GridBlock({}, start=start), DeferredStoreMemory(1)

        def read_entry_value(register: Register) -> Int:
            if not (value := self._get_entry_value(register, ranges)).is_const:
                block.reads.add(register)
            return value

        environment = Environment(read_entry_value, self._layout, code.lane_count, code.launch)
        environment.has_dynamic_grid = bool(self._dynamic_registers)
        environment.is_blockwise = not self._single_steps
        regions, simplifier, initial_store_count = self._initialized_regions, MaskSimplifier(), 0
        for index in range(start, self.end_index):
            if (mask := code.execution_mask) and not self._single_steps:
                reader = Effects(
                    environment, Step(code.steps[index].location, "", ()), block.registers, memory
                )
                simplifier.add_mask(extract_lane_bit(mask.read_value(reader), mask.width))
            effects = GridEffects(
                self._bindings,
                environment,
                code.steps[index],
                block.registers,
                memory,
                regions,
                simplifier,
            )
            # The scheduler can postpone these steps in some lanes, so each must be the first of its block.
            if block.steps and (effects.barriers or is_atomic_update(effects)):
                break
            if initial_store_count and regions and not regions.loaded_regions.isdisjoint(regions.fields):
                break  # a load reads the memory at the entry of its block
            if any(barrier.thread_count is not None for barrier in effects.barriers):
                self._has_counted_barriers, self._is_converged = True, False
            effects.commit_writes()
            block.steps.append(effects)
            block.faults += effects.faults
            if not index and regions and regions.fields:
                initial_store_count = len(memory.stores)
            has_stores = len(memory.stores) > initial_store_count
            if self._single_steps or effects.jumps or has_stores or self.order.is_jump_target(index + 1):
                break
        block.stores = memory.stores
        return block


def _merge_ranges(left: _Ranges, right: _Ranges) -> _Ranges:
    """Return the ranges that hold if either those of `left` or those of `right` do."""
    return {
        register: a if a is b else _Range(min(a.lo, b.lo), max(a.hi, b.hi), a.possible_bits | b.possible_bits)
        for register, a in left.items()
        if (b := right.get(register))
    }
