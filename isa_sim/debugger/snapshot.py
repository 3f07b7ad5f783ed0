"""The interpreter's state between two steps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cache, partial

import numpy as np

from isa_sim.debugger.instrumentation import (
    USER_EDIT_TAG,
    WRITER_TAG_BYTES,
    InstrumentedWave,
    LastWriter,
    get_register,
)
from isa_sim.debugger.partial_evaluation import PartialEvaluator
from isa_sim.debugger.port_addresses import get_load_lane, get_source_lane
from isa_sim.ir.integers import Int, build_constant
from isa_sim.machine.operands import Register
from isa_sim.runtime.basic_blocks import PROGRAM_COUNTER, STEP_COUNT
from isa_sim.runtime.stepper import LaneStates


class Snapshot(ABC):
    """The registers and memory between two steps. A *lane* is a lane of a wave, or a thread of a block."""

    @property
    @abstractmethod
    def step_index(self) -> int:
        """The number of executed steps."""

    @property
    @abstractmethod
    def pc(self) -> int:
        """The index of the instruction that executes next."""

    @property
    @abstractmethod
    def has_ended(self) -> bool: ...

    @abstractmethod
    def read_register(self, register: Register, lane: int) -> int: ...

    @abstractmethod
    def read_memory(self, offset: int, size: int, lane: int) -> int: ...

    @abstractmethod
    def write_register(
        self, register: Register, lane: int, value: int, is_user_edit: bool = False
    ) -> None: ...

    @abstractmethod
    def write_byte(self, offset: int, lane: int, value: int, is_user_edit: bool = False) -> None: ...

    @abstractmethod
    def get_register_writer(self, register: Register, lane: int) -> LastWriter: ...

    @abstractmethod
    def get_byte_writer(self, offset: int, lane: int) -> LastWriter: ...

    @abstractmethod
    def find_unspecified_register(self, variable: Int) -> Register | None:
        """Return the hidden register that holds the unspecified `variable`, if there is one."""

    def get_storing_lane(self, offset: int, lane: int) -> int:
        """Return the lane that executed the last store to the byte at `offset` in the memory of `lane`."""
        return lane

    def make_evaluator(self, lane: int) -> PartialEvaluator:
        """Return an evaluator that replaces registers and loads with their current values in `lane`."""

        def evaluate_leaf(lane: int, node: Int) -> Int:
            if node.op == "var":
                register = get_register(node) or self.find_unspecified_register(node)
                return build_constant(
                    self.read_register(register, lane) if register else node.variable.default
                )
            if node.op == "lane":
                return build_constant(lane % node.wave_size)
            offset_or_lane = get_lane_evaluator(lane)(node.args[-1]).lo
            if node.op == "load":
                source_lane = get_load_lane(node, lane, get_lane_evaluator(lane))
                return build_constant(self.read_memory(offset_or_lane, node.byte_count, source_lane))
            source_lane = get_source_lane(node, lane, offset_or_lane)
            return build_constant(get_lane_evaluator(source_lane)(node.args[0]).lo)

        @cache
        def get_lane_evaluator(lane: int) -> PartialEvaluator:
            return PartialEvaluator(partial(evaluate_leaf, lane))

        return get_lane_evaluator(lane)


class WaveSnapshot(Snapshot):
    """The registers and memory of every lane of a wave, with their last-writer tags."""

    def __init__(
        self,
        instrumented: InstrumentedWave,
        lanes: LaneStates,
        edited_bytes: frozenset[tuple[int, int]] = frozenset(),
    ) -> None:
        self.instrumented, self.lanes, self._stepper = instrumented, lanes, instrumented.stepper
        # Read-only bytes have no tags, so the user's edits to them are recorded as (offset, lane) pairs.
        self._edited_bytes = edited_bytes

    def copy_state(self, shares_memory: bool = False) -> WaveSnapshot:
        """Return a copy of this snapshot. With `shares_memory`, only the registers are copied."""
        memory = self.lanes.memory if shares_memory else self.lanes.memory.copy()
        return WaveSnapshot(
            self.instrumented, LaneStates(self.lanes.words.copy(), memory), self._edited_bytes
        )

    @property
    def step_index(self) -> int:
        """The number of executed steps. The lanes of a wave run in lockstep unless one faults."""
        return int(self._stepper.get_register_words(self.lanes, STEP_COUNT).min())

    @property
    def pc(self) -> int:
        return self._stepper.read_register(self.lanes, PROGRAM_COUNTER, 0)

    @property
    def has_ended(self) -> bool:
        return self.pc >= len(self.instrumented.bindings.code.steps)

    def read_register(self, register: Register, lane: int) -> int:
        if register.is_fixed or register not in self._stepper.columns:
            return register.initial_value or 0
        return self._stepper.read_register(self.lanes, register, lane)

    def read_memory(self, offset: int, size: int, lane: int) -> int:
        return int.from_bytes(self.lanes.memory[lane, offset : offset + size].tobytes(), "little")

    def find_unspecified_register(self, variable: Int) -> Register | None:
        return self._stepper.unspecified_registers.get(variable)

    def get_register_writer(self, register: Register, lane: int) -> LastWriter:
        return LastWriter.from_tag(self.read_register(self.instrumented.get_tag_register(register), lane))

    def get_byte_writer(self, offset: int, lane: int) -> LastWriter:
        if offset not in self.instrumented.tagged_offsets:
            return LastWriter(None, (offset, lane) not in self._edited_bytes)
        return LastWriter.from_tag(
            self.read_memory(self.instrumented.get_tag_offset(offset), WRITER_TAG_BYTES, lane) or 1
        )

    def write_register(self, register: Register, lane: int, value: int, is_user_edit: bool = False) -> None:
        words = self._stepper.get_register_words(self.lanes, register)
        words[lane] = np.frombuffer(value.to_bytes(words[lane].nbytes, "little"), np.uint32)
        if (
            is_user_edit
            and (tag_register := self.instrumented.get_tag_register(register)) in self._stepper.columns
        ):
            self.write_register(tag_register, lane, USER_EDIT_TAG)

    def write_byte(self, offset: int, lane: int, value: int, is_user_edit: bool = False) -> None:
        self.lanes.memory[lane, offset] = value
        if is_user_edit and offset not in self.instrumented.tagged_offsets:
            self._edited_bytes |= {(offset, lane)}
        elif is_user_edit:
            tag = np.frombuffer(USER_EDIT_TAG.to_bytes(WRITER_TAG_BYTES, "little"), np.uint8)
            self.lanes.memory[lane, self.instrumented.get_tag_offset(offset) :][:WRITER_TAG_BYTES] = tag
