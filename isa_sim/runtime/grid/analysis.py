"""Prepares the basic blocks of a launch for compilation: requests, liveness and unspecified values."""

from collections.abc import Iterable
from functools import reduce
from operator import xor
from typing import Literal

from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import ZERO, Int, all_ones, disjoin, is_nonzero
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.effects import Fault
from isa_sim.machine.launch import BLOCK_INDEX, HAS_EXITED, IS_ACTIVE, THREAD_INDEX, VOTE_COUNT
from isa_sim.machine.operands import Register
from isa_sim.runtime.basic_blocks import PROGRAM_COUNTER, STEP_COUNT
from isa_sim.runtime.block_taint import (
    MEMORY_TAINT,
    TaintInstrumentation,
    get_taint_register,
    set_register_bits,
)
from isa_sim.runtime.cross_block_choices import may_have_producer, taint_cross_block_choices
from isa_sim.runtime.grid.accesses import Site, has_unspecified_bits, needs_cells
from isa_sim.runtime.grid.blocks import PRIORITY, GridBlock, GridBlocks
from isa_sim.runtime.grid.exposure import build_exposure
from isa_sim.runtime.grid.liveness import Liveness
from isa_sim.runtime.grid.requests import build_entry_request, iter_shadow_requests, iter_step_requests

# The registers that the scheduler knows, in the order of their slots.
SCHEDULER_REGISTERS = (
    *(PRIORITY, IS_ACTIVE, THREAD_INDEX, BLOCK_INDEX, HAS_EXITED, VOTE_COUNT, MEMORY_TAINT, PROGRAM_COUNTER),
)
# The taint of these registers is that of a block's barrier vote, and that of all its control operands.
_VOTE_PROBE = Register("<vote probe>", 1, initial_value=0)
_CONTROL_PROBE = Register("<control probe>", 64, initial_value=0)
_TAINTED_CONTROL_MESSAGE = (
    "an address, a branch, a mask or a barrier that follows depends on an unspecified value"
)

# "step": each step is a block, all registers are kept, and taint is ignored.
# "detect": a row is flagged as soon as any unspecified value enters a register or memory.
# "track": taint is propagated to the outputs.
# "strict": like "track", and it is a fault if a branch, a barrier or a fault depends on an unspecified value.
Mode = Literal["step", "detect", "track", "strict"]
SHADOW_MEMORY_MODES = ("track", "strict")


class AnalyzedCode:
    """The blocks of `bindings.code` with the instrumentation of `mode`, and their requests."""

    def __init__(self, bindings: PortBindings, mode: Mode) -> None:
        self.bindings, self.mode = bindings, mode
        liveness = self._build_blocks(bindings.code)
        if mode != "step" and self._exports_annotation(liveness):
            by_start, constants = self.blocks.by_start, self.blocks.constants
            code = taint_cross_block_choices(bindings.code, bindings.layout, by_start, constants)
            liveness = liveness if code is bindings.code else self._build_blocks(code)
        blocks = self.blocks.by_start
        self.sites: list[Site] = []
        for start, block in blocks.items():
            self.entry_requests[start] = build_entry_request(block, mode == "step", len(self.sites))
            self.requests[start] = list(
                iter_step_requests(block, self.sites, liveness.is_loaded_value_live(start))
            )
        self.tracked_registers: list[Register] = []
        self.live_in_registers: list[Register] = []
        self.unspecified_names: list[str] = []
        if mode == "step":
            return
        self._remove_dead_writes(liveness)
        initial_values = [
            bindings.get_initial_value(register)
            for register in liveness.list_live_in_registers(0)
            if register not in (*SCHEDULER_REGISTERS, STEP_COUNT)
        ]
        self.unspecified_names = [node.variable.name for node in _find_unspecified_values(initial_values)]
        if self.unspecified_names and mode == "detect":
            self.mode = "track"
        live_values = _find_unspecified_values(
            node
            for start, block in blocks.items()
            for node in (*block.registers.values(), *self._list_roots(start))
        )
        self.unspecified_names += [node.variable.name for node in live_values]
        if self.mode == "detect":
            for block in blocks.values():
                set_register_bits(block, MEMORY_TAINT, build_exposure(block, set(live_values)))
        else:
            self._add_taint_tracking()
        liveness = self._compute_liveness()
        self._remove_dead_writes(liveness)
        self.live_in_registers = liveness.list_live_in_registers(0)

    @property
    def has_shadow_memory(self) -> bool:
        return self.mode in SHADOW_MEMORY_MODES

    def _build_blocks(self, code: AssembledCode) -> Liveness:
        """Set the blocks of `code` and their preliminary requests, and return the liveness of those."""
        single_steps = self.mode == "step"
        self.blocks = GridBlocks(self.bindings, code, single_steps)
        blocks = self.blocks.by_start
        self.entry_requests = {
            start: build_entry_request(block, single_steps) for start, block in blocks.items()
        }
        self.requests = {start: list(iter_step_requests(block, [], True)) for start, block in blocks.items()}
        return self._compute_liveness(PROGRAM_COUNTER)

    def _exports_annotation(self, liveness: Liveness) -> bool:
        """Return whether one block can pass an annotated value to another, in a register or in memory."""
        blocks = self.blocks.by_start
        values = [value for start in blocks for value in liveness.find_live_writes(start).values()]
        steps = (effects for block in blocks.values() for effects in block.steps)
        if any(not access.is_store for effects in steps for access in effects.recorded_accesses):
            values += [value for block in blocks.values() for _, _, value, _ in block.stores]
        return may_have_producer(values)

    def _list_roots(self, start: int) -> list[Int]:
        """Return the values that the block at `start` needs, other than those that it writes to registers."""
        requests = filter(None, [self.entry_requests[start], *self.requests[start]])
        faults = self.blocks.by_start[start].faults
        return [
            *(value for request in requests for value in request.values),
            *(node for fault in faults for node in (fault.condition, *fault.details)),
        ]

    def _compute_liveness(self, *kept_registers: Register) -> Liveness:
        roots = {start: self._list_roots(start) for start in self.blocks.by_start}
        # Other lanes read HAS_EXITED.
        kept_registers += (PRIORITY, STEP_COUNT, MEMORY_TAINT, HAS_EXITED)
        return Liveness(self.blocks.by_start, roots, kept_registers, self.blocks.end_index)

    def _remove_dead_writes(self, liveness: Liveness) -> None:
        for start, block in self.blocks.by_start.items():
            block.registers = liveness.find_live_writes(start)

    def _add_taint_tracking(self) -> None:
        bindings, blocks = self.bindings, self.blocks.by_start
        clean_ranges = [
            range(start, start + region.size)
            for region, start in bindings.layout.region_offsets.items()
            if not needs_cells(bindings, region)
        ]
        for block in blocks.values():
            self._add_probes(block)
        store_counts = {start: len(block.stores) for start, block in blocks.items()}
        instrumentation = TaintInstrumentation(
            bindings.layout.data_size, clean_ranges, [_VOTE_PROBE, _CONTROL_PROBE]
        )
        instrumentation.instrument_blocks(blocks, self.blocks.end_index)
        self.tracked_registers = [
            register for register in instrumentation.tracked_registers if register not in SCHEDULER_REGISTERS
        ]
        for start, block in blocks.items():
            self.requests[start] += iter_shadow_requests(block.stores[store_counts[start] :], self.sites)
            set_register_bits(block, MEMORY_TAINT, block.registers.get(get_taint_register(_VOTE_PROBE), ZERO))
            if (taint := block.registers.get(get_taint_register(_CONTROL_PROBE), ZERO)) is not ZERO:
                location = block.steps[0].step.location
                block.faults.append(Fault(is_nonzero(taint), location, lambda _: _TAINTED_CONTROL_MESSAGE))

    def _add_probes(self, block: GridBlock) -> None:
        barriers = block.steps[0].barriers
        for barrier in barriers:
            block.registers[_VOTE_PROBE] = ZERO if barrier.vote is None else barrier.vote
        if self.mode == "strict":
            operands = [
                block.registers[PROGRAM_COUNTER],
                disjoin(fault.condition for fault in block.faults),
                *(node for barrier in barriers for node in barrier[:3] if node is not None),
            ]
            block.registers[_CONTROL_PROBE] = reduce(xor, operands) & all_ones(_CONTROL_PROBE.width)

    def list_taint_sources(self, tainted_ports: Iterable[Port]) -> list[str]:
        """Return the names of the unspecified values that `tainted_ports` can depend on."""
        bindings, regions = self.bindings, [self.bindings.regions[port] for port in tainted_ports]
        if self.has_shadow_memory:  # otherwise, no unspecified value has entered a register
            regions = list(bindings.layout.region_offsets)
        return self.unspecified_names * self.has_shadow_memory + [
            f"unwritten bytes of {region.name}"
            for region in regions
            if has_unspecified_bits(bindings, region)
        ]


def _find_unspecified_values(roots: Iterable[Int]) -> list[Int]:
    return [node for node in find_variables(roots) if node.variable.kind == "open"]
