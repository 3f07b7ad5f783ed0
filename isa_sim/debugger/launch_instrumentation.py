"""Compiles a launch for single-stepping, with hidden registers that expose each step's stores."""

import copy

from isa_sim.claims.port_bindings import PortBindings
from isa_sim.debugger.instrumentation import InstrumentedProgram, StepGraph, get_register
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import Int, all_ones, select
from isa_sim.machine.effects import Effects
from isa_sim.machine.evidence import EVIDENCE_GRADES, Evidence
from isa_sim.machine.launch import VOTE_COUNT
from isa_sim.machine.operands import Register
from isa_sim.runtime.grid_executor import GridExecutor

NO_OFFSET = all_ones(32)  # the offset of a store that is not enabled


def get_store_registers(index: int, size: int) -> tuple[Register, Register]:
    """Return the hidden registers for the offset and the `size` bytes of a step's store number `index`."""
    return (
        Register(f"<store offset {index}>", 32, initial_value=NO_OFFSET),
        Register(f"<store value {index} of {size} bytes>", 8 * size, initial_value=0),
    )


def find_source_registers(roots: list[Int]) -> list[Register] | None:
    """Return the registers that `roots` read, or None if they also read other data, such as memory."""
    registers = []
    for node in sort_topologically(roots):
        if (register := get_register(node)) and register != VOTE_COUNT:
            registers.append(register)
        elif node.op in ("var", "load", "from_lane"):
            return None
    return registers


class _StoreCopyOperation:
    """The operation appended to each step: it copies its stores to hidden registers."""

    evidence = Evidence(EVIDENCE_GRADES[-1])

    def apply_effects(self, effects: Effects) -> None:
        for index, (offset, size, value, is_enabled) in enumerate(effects.stores):
            offset_register, value_register = get_store_registers(index, size)
            effects.write_register(offset_register, select(is_enabled, offset, NO_OFFSET))
            effects.write_register(value_register, value & all_ones(8 * size))


class InstrumentedLaunch(InstrumentedProgram):
    """The launch of `bindings`, with an `executor` that can pause before any step."""

    def __init__(self, bindings: PortBindings) -> None:
        instrumented_bindings = copy.copy(bindings)
        instrumented_bindings.code = copy.copy(bindings.code)
        instrumented_bindings.code.steps = [
            step.append_operation(_StoreCopyOperation()) for step in bindings.code.steps
        ]
        self.executor = GridExecutor(instrumented_bindings, single_steps=True)
        self.stepper = self.executor.stepper
        graphs = {
            pc: StepGraph.from_effects(block.steps[0]) for pc, block in self.stepper.blocks.by_start.items()
        }
        for graph in graphs.values():
            for index, (_, size, _, _) in enumerate(graph.stores):
                for register in get_store_registers(index, size):
                    del graph.writes[register]
        super().__init__(bindings, graphs, self.stepper.program_registers)
