"""Converts the overrides of unspecified values in a launch to edits of its blocks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from isa_sim.claims.buffer_labels import describe_element
from isa_sim.debugger.initial_state import InitialState
from isa_sim.debugger.launch_execution import BlockEdits, Edit, LaunchExecution
from isa_sim.debugger.launch_instrumentation import InstrumentedLaunch
from isa_sim.debugger.launch_names import qualify_variables, split_qualified_name
from isa_sim.debugger.unspecified_overrides import LoggingEnvironment, OverrideEvaluator, name_in_isolation
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import ONE, Int
from isa_sim.machine.effects import Effects
from isa_sim.machine.launch import CONVERGENCE_GROUP, ThreadId
from isa_sim.machine.operands import Register
from isa_sim.machine.path_merging import SymbolicState, conjoin_path
from isa_sim.machine.symbolic_executor import UnboundedLoopError
from isa_sim.machine.symbolic_launch.executor import LaunchExecutor
from isa_sim.runtime.grid.errors import LaunchError
from isa_sim.support.errors import Error


class _GenericStep(NamedTuple):
    """A step of the generic thread, which the threads execute where `is_active` is true."""

    pc: int
    is_active: Int
    writes: dict[Register, Int]
    variables: dict[str, Int]  # the values that it creates, by the names that they have in isolation


class _StepOverride(NamedTuple):
    """The register values that a thread has `before` and `after` a step that uses the overrides `names`."""

    before: dict[Register, int]
    after: dict[Register, int]
    names: list[str]


class LaunchOverrides:
    """The `edits` that implement the overrides of `initial_state`, and the overrides that each step uses."""

    def __init__(self, initial_state: InitialState, instrumented: InstrumentedLaunch) -> None:
        self.edits: dict[int, BlockEdits] = {}
        self.names_by_step: dict[tuple[ThreadId, int], list[str]] = {}
        self._state, self._instrumented, self._bindings = initial_state, instrumented, initial_state.bindings
        self._evaluator = OverrideEvaluator(initial_state)
        assert self._bindings.code.launch
        self._launch = self._bindings.code.launch
        if initial_state.overrides:
            self._override_initial_values()
        if self._evaluator.unknown_names:
            self._override_step_values()
        self._evaluator.check_names()

    def _evaluate_roots(self, roots: Sequence[Int]) -> list[int]:
        return [rows[0] for rows in self._evaluator.evaluate_roots(roots)]

    def _add_edits(self, block: int, step_index: int, edits: Iterable[Edit]) -> None:
        self.edits.setdefault(block, {}).setdefault(step_index, []).extend(edits)

    def _override_initial_values(self) -> None:
        """Create the edits for uninitialized registers and memory."""
        bindings, launch = self._bindings, self._launch
        registers = {
            variable.variable.name: register
            for register in self._instrumented.registers
            for variable in find_variables([bindings.get_initial_value(register)])
        }
        memory = bindings.build_initial_state().memory
        targets: list[tuple[Register | int, list[ThreadId], Int]] = []
        for name in self._state.overrides:
            base_name, thread_id = split_qualified_name(name)
            if thread_id.block >= launch.block_count or thread_id.thread >= launch.lanes_per_block:
                continue
            if (register := registers.get(base_name)) in bindings.code.parameter_registers:
                assert register
                all_threads = [*map(launch.get_thread_id, range(launch.block_count * launch.lanes_per_block))]
                targets.append((register, all_threads, bindings.get_initial_value(register)))
            elif register:
                # A wave's scalar register is named after its first thread.
                thread_count = launch.warp_size if register.uniform else 1
                threads = range(thread_id.thread, thread_id.thread + thread_count)
                value = qualify_variables(bindings.get_initial_value(register), "thread", thread_id)
                if not thread_id.thread % thread_count:
                    targets.append(
                        (register, [ThreadId(thread_id.block, thread) for thread in threads], value)
                    )
            region_name, _, index = base_name.rpartition(" byte ")
            for region, start in bindings.layout.region_offsets.items():
                if (
                    region.name == region_name
                    and re.fullmatch("[0-9]{1,9}", index)
                    and int(index) < region.size
                ):
                    value = qualify_variables(memory.read_byte(start + int(index)), region.scope, thread_id)
                    targets.append((start + int(index), [thread_id], value))
        values = self._evaluate_roots([node for _, _, node in targets])
        for (location, thread_ids, _), bits in zip(targets, values, strict=True):
            for block, thread in thread_ids:
                self._add_edits(block, 0, [Edit(location, thread, bits)])

    def _override_step_values(self) -> None:
        """Create the edits for the values that instructions create, from the symbolic graph of the launch."""
        executor, steps = self._collect_generic_steps()
        instantiate_node, overrides = executor.threads.instantiate_node, self._state.overrides
        for step in steps:
            for variable in step.variables.values():
                self._evaluator.valid_names |= {node.variable.name for node in instantiate_node(variable)}
        # By block, and then by thread, instruction, and the number of times that the thread has executed it.
        pending: dict[int, dict[tuple[int, int, int], _StepOverride]] = defaultdict(dict)
        overridden_pcs = {step.pc for step in steps if self._list_overridden_lanes(executor, step)}
        execution_counts = Counter[tuple[int, int]]()
        for step in (step for step in steps if step.pc in overridden_pcs):
            is_active = self._evaluate_roots(instantiate_node(step.is_active))
            lanes = [lane for lane in self._list_overridden_lanes(executor, step) if is_active[lane]]
            nodes = [*step.writes.values(), *step.variables.values()]
            roots = [instantiate_node(node)[lane] for node in nodes for lane in lanes]
            values = dict(zip(roots, self._evaluate_roots(roots), strict=True))
            for lane in lanes:
                before, after = {}, {}
                # The step's faults, stores and jumps read these values from the interpreter's registers.
                for variable, register in self._instrumented.stepper.unspecified_registers.items():
                    if (node := step.variables.get(variable.variable.name)) is not None:
                        before[register] = values[instantiate_node(node)[lane]]
                        after[register] = variable.variable.default
                after |= {
                    register: values[instantiate_node(node)[lane]] for register, node in step.writes.items()
                }
                names = [instantiate_node(node)[lane].variable.name for node in step.variables.values()]
                block, thread = self._launch.get_thread_id(lane)
                pending[block][thread, step.pc, execution_counts[lane, step.pc]] = _StepOverride(
                    before, after, [name for name in names if name in overrides]
                )
            execution_counts.update((lane, step.pc) for lane, value in enumerate(is_active) if value)
        for block in sorted(pending):
            if not self._locate_step_overrides(block, pending[block]):
                break

    def _list_overridden_lanes(self, executor: LaunchExecutor, step: _GenericStep) -> list[int]:
        """Return the lanes of the launch in which the result of `step` depends directly on an override."""
        overrides, graph = self._state.overrides, self._instrumented.graphs[step.pc]
        if CONVERGENCE_GROUP in graph.reads and step.writes.keys() - {CONVERGENCE_GROUP}:
            return list(range(executor.threads.lane_count))  # it reads the groups of the other lanes
        return sorted(
            {
                lane
                for variable in step.variables.values()
                for lane, node in enumerate(executor.threads.instantiate_node(variable))
                if node.variable.name in overrides
            }
        )

    def _collect_generic_steps(self) -> tuple[LaunchExecutor, list[_GenericStep]]:
        bindings, steps = self._bindings, list[_GenericStep]()
        initial_state = bindings.build_initial_state()
        initial_state.environment = environment = LoggingEnvironment(**vars(initial_state.environment))
        executor = LaunchExecutor(bindings.code, initial_state, partial(describe_element, bindings))

        def record_step(pc: int, effects: Effects, state: SymbolicState) -> None:
            writes = {register: state.read_register(register) for register in effects.writes}
            variables = name_in_isolation(bindings, environment.creation_log)
            steps.append(_GenericStep(pc, conjoin_path(state.path_conditions), writes, variables))
            environment.creation_log.clear()

        def is_iteration_feasible(condition: Int) -> bool:
            return condition is ONE or any(self._evaluate_roots([condition]))

        try:
            executor.execute_launch(is_iteration_feasible, record_step, False)
        except UnboundedLoopError as error:
            message = "cannot override unspecified values: this loop exceeds the symbolic unrolling limit"
            raise Error(message, error.location) from None
        return executor, steps

    def _locate_step_overrides(self, block: int, pending: dict[tuple[int, int, int], _StepOverride]) -> bool:
        """Single-step `block` to find the step index of each of `pending`. Return False if it faults."""
        execution = LaunchExecution(self._instrumented, [*self._state.inputs.values()], self.edits)
        try:
            state = execution.start_block(block)
        except Error:
            return False
        execution.apply_edits(state, self.edits.get(block, {}).get(0, ()))
        execution_counts, step_index = Counter[tuple[int, int]](), 0

        def apply_values(thread: int, values: dict[Register, int]) -> None:
            edits = [Edit(register, thread, value) for register, value in values.items()]
            execution.apply_edits(state, edits)
            self._add_edits(block, step_index, edits)

        def find_pending_key(thread: int, pc: int) -> tuple[int, int, int] | None:
            key = (thread, pc, execution_counts[thread, pc])
            return key if key in pending else None

        threads = sorted({thread for thread, _, _ in pending})
        while pending:
            for thread in threads:  # those that have just reached their next instruction
                if key := find_pending_key(thread, state.get_pc(thread)):
                    apply_values(thread, pending[key].before)
            try:
                if not (result := self._instrumented.executor.step_block(state)):
                    break
            except LaunchError:
                return False
            pc, threads, step_index = result[0], np.flatnonzero(result[1]).tolist(), step_index + 1
            for thread in threads:
                if key := find_pending_key(thread, pc):
                    override = pending.pop(key)
                    apply_values(thread, override.after)
                    self.names_by_step[ThreadId(block, thread), step_index - 1] = override.names
                execution_counts[thread, pc] += 1
        return True
