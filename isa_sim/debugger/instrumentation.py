"""Instruments a program to tag each register and byte with the step that last wrote it.

The tags lead directly to the steps that produced a value, so a lookup does not depend on the run's length.
A tag is `(step_index + 1) << 1 | is_data_dependent`. The tags 0 and 1 mean that no step wrote the location.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from isa_sim.claims.port_bindings import PortBindings
from isa_sim.debugger.graph_summary import GraphSummary
from isa_sim.ir.bits import concatenate_bits
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import ONE, ZERO, Int, all_ones, disjoin, select
from isa_sim.machine.effects import Effects
from isa_sim.machine.evidence import EVIDENCE_GRADES, Evidence
from isa_sim.machine.operands import Register
from isa_sim.runtime.basic_blocks import STEP_COUNT, RegisterVariable, get_register_variable
from isa_sim.runtime.stepping_executor import SteppingExecutor

WRITER_TAG_BYTES = 4
USER_EDIT_TAG = 0xFFFF_FFFE  # marks a location that the user has set
BRANCH_REGISTER = Register(
    "<branch>", 1, initial_value=0
)  # its tag identifies the last data-dependent branch


class LastWriter(NamedTuple):
    """A decoded tag."""

    step_index: int | None  # of the step that last wrote the location, if any
    is_data_dependent: bool  # the value may depend on an input or an unspecified value

    @classmethod
    def from_tag(cls, tag: int) -> LastWriter:
        return cls(None if tag < 2 or tag == USER_EDIT_TAG else (tag >> 1) - 1, bool(tag & 1))


@dataclass(frozen=True)
class StepGraph:
    """The effects of one instruction, as expressions over the registers and memory before it executes."""

    effects: Effects
    guard: Int
    reads: list[Register]
    writes: dict[Register, Int]
    stores: list[tuple[Int, int, Int, Int]]  # offset, size, value and enable condition

    @classmethod
    def from_effects(cls, effects: Effects) -> StepGraph:
        """Return the graph of `effects`, with the guard folded into the written values.

        A skipped step then counts as a writer too, which puts its guard in the backward slice.
        """
        guard, reads = effects.is_active, list(effects.reads)
        writes = {
            register: value if guard is ONE else select(guard, value, effects.read_register(register))
            for register, value in effects.writes.items()
        }
        return cls(effects, guard, reads, writes, list(effects.stores))

    @property
    def results(self) -> list[Int]:
        return [*self.writes.values(), *(value for _, _, value, _ in self.stores)]


def get_register(node: Int) -> Register | None:
    """Return the register that `node` represents, or None if `node` is not a register variable."""
    return node.data.register if isinstance(node.data, RegisterVariable) else None


def is_internal_register(register: Register) -> bool:
    return register.name.startswith("<")


class InstrumentedProgram:
    """The graph of each reachable instruction, and the registers that the program can name."""

    def __init__(
        self, bindings: PortBindings, graphs: dict[int, StepGraph], registers: Iterable[Register]
    ) -> None:
        self.bindings = bindings
        self.graphs = graphs  # by pc
        self.graph_summary = GraphSummary(root for graph in graphs.values() for root in graph.results)
        self.registers = [register for register in registers if not is_internal_register(register)]


class InstrumentedWave(InstrumentedProgram):
    """A program compiled for single-stepping a wave, with tags. Memory tags follow the program's memory."""

    def __init__(self, bindings: PortBindings) -> None:
        self.bindings, self.graphs = bindings, {}
        self.get_tag_register = cache(self._create_tag_register)
        tagged_bindings = copy.copy(bindings)
        tagged_bindings.code, tagged_bindings.layout = copy.copy(bindings.code), copy.copy(bindings.layout)
        tagged_bindings.code.steps = [
            step.append_operation(_TagOperation(self, pc)) for pc, step in enumerate(bindings.code.steps)
        ]
        writable_bounds = [
            offset
            for region, start in bindings.layout.region_offsets.items()
            if region.writable
            for offset in (start, start + region.size)
        ]
        self.tagged_offsets = range(min(writable_bounds, default=0), max(writable_bounds, default=0))
        tagged_bindings.layout.size += WRITER_TAG_BYTES * len(self.tagged_offsets)
        self.executor = SteppingExecutor(tagged_bindings, single_steps=True)
        self.stepper = self.executor.stepper
        super().__init__(bindings, self.graphs, self.stepper.program_registers)

    def _create_tag_register(self, register: Register) -> Register:
        initial_tag = int(not self.bindings.get_initial_value(register).is_const)
        return Register(f"<writer tag {register.name}>", 32, initial_value=initial_tag)

    def get_tag_offset(self, offset: int) -> int:
        return self.bindings.layout.size + WRITER_TAG_BYTES * (offset - self.tagged_offsets.start)


@dataclass(frozen=True)
class _TagOperation:
    """The operation appended to each step: it saves the step's graph and updates the tags."""

    instrumented: InstrumentedWave
    pc: int
    evidence: Evidence = Evidence(EVIDENCE_GRADES[-1])  # noqa: RUF009

    def apply_effects(self, effects: Effects) -> None:
        graph = self.instrumented.graphs[self.pc] = StepGraph.from_effects(effects)
        effects.is_active = ONE
        effects.writes |= graph.writes

        step_tag = (get_register_variable(STEP_COUNT) + 1 << 1) & all_ones(32)
        get_tag_register = self.instrumented.get_tag_register
        for register, value in graph.writes.items():
            tag = step_tag | self._build_dependence_flag([value], effects)
            effects.write_register(get_tag_register(register), tag)
        for offset, size, _, is_enabled in graph.stores:
            tag_offset = offset * WRITER_TAG_BYTES + self.instrumented.get_tag_offset(0)
            tags = concatenate_bits([(step_tag | 1, 8 * WRITER_TAG_BYTES)] * size)
            effects.stores.append((tag_offset, WRITER_TAG_BYTES * size, tags, is_enabled))
        is_data_dependent = self._build_dependence_flag(
            [condition for condition, _ in effects.jumps], effects
        )
        if is_data_dependent is not ZERO:
            branch_tag = get_tag_register(BRANCH_REGISTER)
            effects.write_register(
                branch_tag, select(is_data_dependent, step_tag, effects.read_register(branch_tag))
            )

    def _build_dependence_flag(self, roots: list[Int], effects: Effects) -> Int:
        """Return a condition that is true if any of `roots` may depend on an input or unspecified value."""
        flags = []
        for node in sort_topologically(roots):
            if register := get_register(node):
                flags.append(effects.read_register(self.instrumented.get_tag_register(register)) & 1)
            elif node.op in ("var", "load", "from_lane"):
                return ONE
        return disjoin(flags)
