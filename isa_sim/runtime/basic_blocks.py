"""Splits code into basic blocks, each of which is one function of the registers and memory at its entry."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from isa_sim.ir.integers import (
    ZERO,
    Int,
    Variable,
    all_ones,
    build_constant,
    build_lane_index,
    build_load,
    build_variable,
    equal,
    select,
)
from isa_sim.machine import cfg
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.effects import Effects, Environment, Fault, Jump, Store
from isa_sim.machine.memory import MemoryLayout
from isa_sim.machine.operands import Register

# Hidden registers hold the execution state of each lane.
PROGRAM_COUNTER = Register("<pc>", 32)  # the index of the next step, or the number of steps at the end
STEP_COUNT = Register("<steps>", 32)  # the number of executed steps
STEP_LIMIT = Register("<limit>", 32)  # a lane pauses between blocks once STEP_COUNT reaches this
FAULT_NUMBER = Register("<fault>", 32)  # 0, or 1 + the index of the fault in `BasicBlocks.faults`
FAULT_DETAILS = [Register(f"<detail {index}>", 64) for index in range(4)]
NEXT_BLOCK = Register("<next>", 32)  # equal to PROGRAM_COUNTER, unless the lane is paused


@dataclass(frozen=True, kw_only=True)
class RegisterVariable(Variable):
    """The value of `register` at the entry of a block."""

    register: Register


def get_register_variable(register: Register) -> Int:
    """Return the variable that represents the value of `register` at the entry of a block."""
    return build_variable(RegisterVariable(register.name, register.width, register=register))


class DeferredStoreMemory:
    """A `ByteMemory` whose loads read the contents at block entry. A store must therefore end its block."""

    def __init__(self, wave_size: int) -> None:
        self._wave_size = wave_size
        self.stores: list[Store] = []

    def read_bytes(self, offset: Int, size: int, lane: Int | None = None) -> Int:
        return build_load(offset, size, ZERO if lane is None else lane - build_lane_index(self._wave_size))

    def write_bytes(self, offset: Int, size: int, value: Int, enabled: Int) -> None:
        self.stores.append((offset, size, value, enabled))


@dataclass
class BasicBlock:
    """The combined effects of consecutive steps, as expressions of the state at the block's entry."""

    registers: dict[Register, Int]  # the exit value of each written register
    stores: list[Store] = field(default_factory=list)
    successors: list[int] = field(default_factory=list)
    reads: set[Register] = field(default_factory=set)  # the registers that are read before they are written
    faults: list[Fault] = field(default_factory=list)

    def add_exit(self, edges: Sequence[Jump], step_count: int) -> None:
        """Make the block leave by the first true one of `edges`, after `step_count` steps."""
        self.successors = [target for _, target in edges]
        self.registers[PROGRAM_COUNTER] = select_edge(edges)
        self.registers[STEP_COUNT] = (get_register_variable(STEP_COUNT) + step_count) & all_ones(32)


def select_edge(edges: Sequence[Jump]) -> Int:
    """Return the target of the first of `edges` whose condition is true. The last one is unconditional."""
    result = build_constant(edges[-1][1])
    for condition, target in reversed(edges[:-1]):
        result = select(condition, target, result)
    return result


def encode_faults(faults: Sequence[Fault], first_number: int) -> dict[Register, Int]:
    """Return the values of FAULT_NUMBER and FAULT_DETAILS for the first of `faults` that occurs.

    The faults are numbered from `first_number`. A register that is always 0 is omitted.
    """
    fault_number, details = ZERO, [ZERO] * len(FAULT_DETAILS)
    for number, fault in reversed(list(enumerate(faults, first_number))):
        fault_number = select(fault.condition, number, fault_number)
        for index, detail in enumerate(fault.details[: len(details)]):
            details[index] = select(fault.condition, detail & all_ones(64), details[index])
    values = zip([FAULT_NUMBER, *FAULT_DETAILS], [fault_number, *details], strict=True)
    return {register: value for register, value in values if value is not ZERO}


# Takes the blocks by start index and the number of steps, and adds writes and stores to the blocks.
Instrumentation = Callable[[Mapping[int, BasicBlock], int], None]


def build_block_graph(blocks: Mapping[int, BasicBlock]) -> cfg.Graph:
    return {start: block.successors for start, block in blocks.items()}


class BasicBlocks:
    """The reachable basic blocks of `code`, by the index of their first step."""

    def __init__(
        self,
        code: AssembledCode,
        layout: MemoryLayout,
        constants: Mapping[Register, int],
        single_steps: bool,
        instrument: Instrumentation | None = None,
    ) -> None:
        self._code, self._layout, self._constants = code, layout, constants
        end_index = len(code.steps)
        self._boundaries = range(end_index + 1) if single_steps else {end_index, *code.labels.values()}
        self.faults: list[Fault] = []
        self.by_start: dict[int, BasicBlock] = {}
        for start in cfg.iter_reachable(
            [0], lambda start: self.by_start[start].successors, lambda start: start != end_index
        ):
            self.by_start[start] = self._build_block(start)
        if instrument:
            instrument(self.by_start, end_index)
        for start, block in self.by_start.items():
            self._predicate_block(block, equal(get_register_variable(NEXT_BLOCK), start), block.faults)

    def find_live_in_registers(self) -> set[Register]:
        """Return the registers whose initial value is read on some path."""

        def compute_live_in(start: int, successor_sets: list[set[Register]]) -> set[Register]:
            block = self.by_start[start]
            return block.reads | (set[Register]().union(*successor_sets) - block.registers.keys())

        empty_sets = {start: set[Register]() for start in (*self.by_start, len(self._code.steps))}
        return cfg.solve_backward_dataflow(build_block_graph(self.by_start), empty_sets, compute_live_in)[0]

    def _build_block(self, start: int) -> BasicBlock:
        steps, memory, step_index = self._code.steps, DeferredStoreMemory(self._code.wave_size), start
        block = BasicBlock({})

        def read_entry_value(register: Register) -> Int:
            block.reads.add(register)
            return (
                build_constant(self._constants[register])
                if register in self._constants
                else get_register_variable(register)
            )

        environment = Environment(read_entry_value, self._layout, self._code.wave_size)
        while True:
            effects = Effects(environment, steps[step_index], block.registers, memory)
            effects.commit_writes()
            block.faults += effects.faults
            step_index += 1
            if effects.jumps or memory.stores or step_index in self._boundaries:
                break
        block.add_exit(cfg.list_edges(step_index - 1, effects.jumps, len(steps)), step_index - start)
        block.stores = memory.stores
        return block

    def _predicate_block(self, block: BasicBlock, is_active: Int, faults: list[Fault]) -> None:
        """Restrict the writes and stores of `block` to the lanes where `is_active` is true.

        A lane that raises one of `faults` records it and stops, with the state that it had at block entry.
        """
        fault_values = encode_faults(faults, len(self.faults) + 1)
        self.faults += faults
        is_committed = is_active & equal(fault_values.get(FAULT_NUMBER, ZERO), 0)
        for register, value in block.registers.items():
            block.registers[register] = select(is_committed, value, get_register_variable(register))
        for register, value in fault_values.items():
            block.registers[register] = select(is_active, value, get_register_variable(register))
        block.stores = [
            (offset, size, value, enabled & is_committed) for offset, size, value, enabled in block.stores
        ]
