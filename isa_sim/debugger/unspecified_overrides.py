"""Overrides unspecified values, so that a counterexample fails in the debugger as it did in the verifier."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from isa_sim.backends.interpreter.evaluation import evaluate_nodes
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.debugger.history import Patch
from isa_sim.debugger.initial_state import InitialState
from isa_sim.debugger.snapshot import Snapshot, WaveSnapshot
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import ONE, Int, conjoin
from isa_sim.machine.effects import Effects, Environment
from isa_sim.machine.operands import Register
from isa_sim.machine.symbolic_executor import SymbolicState, UnboundedLoopError, execute_symbolically
from isa_sim.support.errors import Error, format_suggestion


@dataclass
class LoggingEnvironment(Environment):
    """An environment that logs the name and the variable of each unspecified value that it creates."""

    creation_log: list[tuple[str, Int]] = field(default_factory=list)

    def create_unspecified_value(self, name: str, width: int, default: int, uniform: bool = False) -> Int:
        self.creation_log.append((name, super().create_unspecified_value(name, width, default, uniform)))
        return self.creation_log[-1][1]


def name_in_isolation(bindings: PortBindings, creation_log: Sequence[tuple[str, Int]]) -> dict[str, Int]:
    """Return the variables in the `creation_log` of one step, by their names in its own graph."""
    isolated = Environment(bindings.get_initial_value, bindings.layout, bindings.code.wave_size)
    return {
        isolated.create_unspecified_value(name, node.width, 0).variable.name: node
        for name, node in creation_log
    }


@dataclass
class OverrideEvaluator:
    """Evaluates nodes for `initial_state`, and collects the `valid_names` of unspecified values."""

    initial_state: InitialState
    valid_names: set[str] = field(default_factory=set)

    @property
    def unknown_names(self) -> set[str]:
        return self.initial_state.overrides.keys() - self.valid_names

    def check_names(self) -> None:
        for name in self.unknown_names:
            raise Error(
                f"the program has no unspecified value named `{name}`",
                hint=format_suggestion(name, self.valid_names),
            )

    def evaluate_roots(self, roots: Sequence[Int]) -> list[list[int]]:
        """Evaluate `roots` in each lane, and record the names of the unspecified values that they use."""
        values = {node: self.initial_state.get_lane_values(node) for node in find_variables(roots)}
        for node, lane_values in values.items():
            if max(lane_values) >> node.variable.width:
                raise Error(
                    f"the override of `{node.variable.name}` must fit in {node.variable.width} bits, "
                    f"got {max(lane_values):#x}"
                )
        self.valid_names |= {node.variable.name for node in values if node.variable.kind == "open"}
        return evaluate_nodes(roots, values, self.initial_state.bindings.code.wave_size) if roots else []


class _OverriddenStep(NamedTuple):
    """A symbolically executed step that creates an overridden unspecified value."""

    writes: dict[Register, Int]
    variables: dict[str, Int]  # by the name that each has when the step is compiled in isolation


@dataclass
class UnspecifiedOverrides:
    """Applies the overrides of `initial_state` to `initial_snapshot`, or as patches to individual steps."""

    initial_state: InitialState
    initial_snapshot: WaveSnapshot
    patches: dict[int, list[Patch]] = field(default_factory=dict)
    names_by_step: dict[int, list[str]] = field(default_factory=dict)  # the overrides that each step uses

    def __post_init__(self) -> None:
        self._evaluator = OverrideEvaluator(self.initial_state)
        if self.initial_state.overrides:
            self._override_initial_values()
        if self._evaluator.unknown_names:
            self._override_step_values()
        self._evaluator.check_names()

    def _override_initial_values(self) -> None:
        """Apply the overrides of uninitialized registers and memory to the initial snapshot."""
        bindings = self.initial_state.bindings
        registers = self.initial_snapshot.instrumented.stepper.program_registers
        values = self._evaluator.evaluate_roots(
            [bindings.get_initial_value(register) for register in registers]
        )
        _write_registers(dict(zip(registers, values, strict=True)), self.initial_snapshot)
        offsets = [
            start + int(match[1])
            for region, start in bindings.layout.region_offsets.items()
            for name in self.initial_state.overrides
            if (match := re.fullmatch(rf"{re.escape(region.name)} byte (\d{{1,9}})", name))
            and int(match[1]) < region.size
        ]
        memory = bindings.build_initial_state().memory
        byte_values = self._evaluator.evaluate_roots([memory.read_byte(offset) for offset in offsets])
        for offset, lane_values in zip(offsets, byte_values, strict=True):
            for lane, value in enumerate(lane_values):
                self.initial_snapshot.write_byte(offset, lane, value)

    def _override_step_values(self) -> None:
        """Create the patches for the overrides of unspecified values that instructions create.

        Such a value belongs to one loop iteration or, like an FMA contraction, to two steps at once. It
        exists only in the symbolic graph of the whole run, so those steps' results are evaluated from it.
        """
        path_conditions, overridden_steps = self._collect_symbolic_steps()
        unique_conditions = list(dict.fromkeys(path_conditions))
        condition_values = dict(
            zip(unique_conditions, self._evaluator.evaluate_roots(unique_conditions), strict=True)
        )
        roots = [
            node
            for step in overridden_steps.values()
            for node in (*step.writes.values(), *step.variables.values())
        ]
        values = dict(zip(roots, self._evaluator.evaluate_roots(roots), strict=True))
        registers_by_name = {
            node.variable.name: (register, node)
            for node, register in self.initial_snapshot.instrumented.stepper.unspecified_registers.items()
        }
        step_index = 0
        for symbolic_index, condition in enumerate(path_conditions):
            if not condition_values[condition][self.initial_state.lane]:
                continue
            if step := overridden_steps.get(symbolic_index):
                # The step's faults, stores and jumps read these values from the interpreter's registers.
                backing_registers = [
                    (*registers_by_name[name], node)
                    for name, node in step.variables.items()
                    if name in registers_by_name
                ]
                values_before = {register: values[node] for register, _, node in backing_registers}
                values_after = {
                    register: [node.variable.default] * len(values_before[register])
                    for register, node, _ in backing_registers
                }
                values_after |= {register: values[node] for register, node in step.writes.items()}
                self.patches.setdefault(step_index, []).append(partial(_write_registers, values_before))
                self.patches[step_index + 1] = [partial(_write_registers, values_after)]
                self.names_by_step[step_index] = [
                    node.variable.name
                    for node in step.variables.values()
                    if node.variable.name in self.initial_state.overrides
                ]
            step_index += 1
        for patch in self.patches.pop(0, ()):
            patch(self.initial_snapshot)

    def _collect_symbolic_steps(self) -> tuple[list[Int], dict[int, _OverriddenStep]]:
        """Return the path condition of each symbolically executed step, and the overridden steps by index."""
        bindings, path_conditions, overridden_steps = self.initial_state.bindings, list[Int](), {}
        symbolic_state = bindings.build_initial_state()
        symbolic_state.environment = environment = LoggingEnvironment(**vars(symbolic_state.environment))

        def record_step(pc: int, effects: Effects, state: SymbolicState) -> None:
            new_values, environment.creation_log = environment.creation_log, []
            self._evaluator.valid_names |= {node.variable.name for _, node in new_values}
            if any(node.variable.name in self.initial_state.overrides for _, node in new_values):
                variables = name_in_isolation(bindings, new_values)
                overridden_steps[len(path_conditions)] = _OverriddenStep(
                    {register: state.read_register(register) for register in effects.writes}, variables
                )
            path_conditions.append(conjoin(state.path_conditions))

        def is_iteration_feasible(condition: Int) -> bool:
            return condition is ONE or any(self._evaluator.evaluate_roots([condition])[0])

        try:
            execute_symbolically(bindings.code, symbolic_state, is_iteration_feasible, record_step)
        except UnboundedLoopError as error:
            message = "cannot override unspecified values: this loop exceeds the symbolic unrolling limit"
            raise Error(message, error.location) from None
        return path_conditions, overridden_steps


def _write_registers(values: Mapping[Register, Sequence[int]], snapshot: Snapshot) -> None:
    for register, lane_values in values.items():
        for lane, value in enumerate(lane_values):
            snapshot.write_register(register, lane, value)
