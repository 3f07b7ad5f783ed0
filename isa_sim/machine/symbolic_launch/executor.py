"""Executes the generic thread of a launch, whose paths stand for the sets of threads that take them.

All threads advance in lockstep. If no two conflicting accesses are unordered, every other schedule has the
same results, so the faults of this schedule, races included, cover all of them.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from isa_sim.ir import lane_masks
from isa_sim.ir.integers import (
    ONE,
    ZERO,
    Int,
    build_constant,
    disjoin,
    is_nonzero,
    less_than,
    logical_not,
    select,
)
from isa_sim.machine import launch, launch_faults
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.cfg import list_edges
from isa_sim.machine.effects import Effects, Fault, Step
from isa_sim.machine.execution_order import ExecutionOrder
from isa_sim.machine.input_facts import NO_FACTS, InputFacts
from isa_sim.machine.operands import Register
from isa_sim.machine.path_merging import JoinPoint, SymbolicState, conjoin_path
from isa_sim.machine.symbolic_executor import StepObserver, UnboundedLoopError, is_check_due
from isa_sim.machine.symbolic_launch.barriers import Barriers
from isa_sim.machine.symbolic_launch.commutative_steps import CommutativeSteps
from isa_sim.machine.symbolic_launch.happens_before import HappensBefore
from isa_sim.machine.symbolic_launch.index_cases import IndexCases, ValueEnumerator
from isa_sim.machine.symbolic_launch.launch_memory import LaunchMemory
from isa_sim.machine.symbolic_launch.races import RaceFinder
from isa_sim.machine.symbolic_launch.thread_values import ThreadValues
from isa_sim.support import limits


class _BlockedPath(NamedTuple):
    """The `lanes` of `state` wait at the barrier of step `source`, and then continue at `target`."""

    state: SymbolicState
    source: int
    target: int
    lanes: set[int]


class LaunchExecutor:
    """Executes the launch of `code` from `initial_state`.

    `describe_element` takes an offset in the layout and a size, and names those bytes in a message.
    The results are valid for the inputs that `enumerate_values` and `facts` allow.
    """

    def __init__(
        self,
        code: AssembledCode,
        initial_state: SymbolicState,
        describe_element: Callable[[int, int], str],
        enumerate_values: ValueEnumerator = lambda _: None,
        facts: InputFacts = NO_FACTS,
    ) -> None:
        assert code.launch
        self._code, self._launch, self._order = code, code.launch, ExecutionOrder(code, code.equivalent_steps)
        limits.check_limit(
            self._launch.block_count * self._launch.lanes_per_block,
            limits.MAX_SYMBOLIC_THREADS,
            "threads in the launch of a proof",
        )
        self.threads = ThreadValues(
            self._launch, {register.name for register in code.parameter_registers}, facts.can_be_nan
        )
        self._commutative_steps = CommutativeSteps(self.threads.folder, facts.is_satisfiable)
        self._happens_before = HappensBefore(self.threads)
        self._barriers = Barriers(self.threads, self._happens_before)
        self._race_finder = RaceFinder(self.threads, self._happens_before, describe_element)
        environment, self._index_cases = initial_state.environment, IndexCases(enumerate_values)
        self.memory = LaunchMemory(
            environment.layout, initial_state.memory, self.threads, self._happens_before, self._index_cases
        )
        self._is_thread = less_than(self.threads.thread_index, self._launch.threads_per_block)
        if self._launch.is_lockstep:
            self._is_thread = ONE
        self._hidden_values = {
            launch.THREAD_INDEX: self.threads.thread_index,
            launch.BLOCK_INDEX: self.threads.block_index,
            launch.HAS_EXITED: logical_not(self._is_thread),
        }
        self._environment = replace(
            environment, get_initial_value=partial(self._get_initial_value, environment.get_initial_value)
        )
        self._worklist: dict[int, JoinPoint] = {}  # by priority
        self._blocked_paths: list[_BlockedPath] = []
        self._faults: dict[Int, tuple[int, Fault]] = {}  # the first fault of each condition, with its time
        self._time = 0
        if code.steps:
            state = replace(initial_state, environment=self._environment)
            self._worklist[0] = JoinPoint(state.fork_path(self._is_thread))

    def _get_initial_value(self, get_program_value: Callable[[Register], Int], register: Register) -> Int:
        if register == launch.VOTE_COUNT:
            self._hidden_values[register] = self.threads.create_placeholder(
                self._launch.lanes_per_block.bit_length()
            )
        if register in self._hidden_values:
            return self._hidden_values[register]
        value = get_program_value(register)
        return self.threads.separate_warps(value) if register.uniform else value

    def execute_launch(
        self, can_loop: Callable[[Int], bool], observer: StepObserver | None, is_check_costly: bool
    ) -> list[Fault]:
        """Execute all threads and return their faults. The arguments are as for `execute_symbolically`."""
        iteration_counts = Counter[int]()
        while self._worklist and ONE not in self._faults:
            priority = min(self._worklist)
            state, step_index = self._worklist.pop(priority).state, self._order.targets[priority]
            if not (self._worklist or self._blocked_paths):  # this path has all threads that have not exited
                state.path_conditions = ()
                state = state.fork_path(logical_not(self._hidden_values[launch.HAS_EXITED]))
            if self._order.is_back_edge_priority(priority):
                iteration_counts[priority] += 1
                is_due = not is_check_costly or is_check_due(iteration_counts[priority])
                if is_due and not self._is_feasible(state, can_loop):
                    del iteration_counts[priority]  # an enclosing loop may enter this one again
                    continue
            self._time += 1
            if self._time > limits.MAX_UNROLLED_STEPS:
                raise UnboundedLoopError(self._code.steps[step_index].location)
            effects = self._execute_step(step_index, state)
            if pair := self._commutative_steps.find_operands(effects):
                self.threads.operand_pairs[pair.result] = pair
            if observer:
                observer(step_index, effects, state)
            self._follow_edges(step_index, effects, state)
        if ONE not in self._faults:
            self._add_faults(self._barriers.list_deadlocks())
        timed_faults = [*self._faults.values(), *self._race_finder.find_faults(self.memory.log)]
        # A result that depends on the schedule may order accesses, so the races after it are not certain.
        timed_faults.sort(key=lambda item: (not item[1].is_unsupported, item[0]))
        return [fault for _, fault in timed_faults]

    def _is_feasible(self, state: SymbolicState, can_loop: Callable[[Int], bool]) -> bool:
        conditions = dict.fromkeys(self.threads.instantiate_node(conjoin_path(state.path_conditions)))
        if ONE in conditions:
            return True
        candidates = [condition for condition in conditions if condition is not ZERO]
        return any(can_loop(disjoin(group)) for group in (candidates[:1], candidates[1:]) if group)

    def _execute_step(self, step_index: int, state: SymbolicState) -> Effects:
        step, instantiate_node = self._code.steps[step_index], self.threads.instantiate_node
        self._hidden_values[launch.IS_ACTIVE] = is_active = conjoin_path(state.path_conditions)
        self.memory.private_memory = state.memory
        effects = Effects(self._environment, step, state.registers, self.memory)
        effects.commit_writes()
        self.memory.apply_step(effects, is_active, self._time)
        for fault in effects.faults:
            self._add_faults(self._instantiate_fault(fault, is_active))
        for sync in effects.lane_syncs:
            self._happens_before.add_lane_sync(
                self._time, instantiate_node(sync.enabled & is_active), instantiate_node(sync.mask)
            )
        for barrier in effects.barriers:
            absent = self._iter_absent_threads(step_index, is_active & logical_not(barrier.enabled))
            faults, vote_counts = self._barriers.arrive_at_barrier(
                barrier, step, is_active, self._hidden_values[launch.HAS_EXITED], absent, self._time
            )
            self._add_faults(faults)
            self.memory.forwardable_stores.clear()
            if barrier.vote is not None:
                self.threads.set_values(self._hidden_values[launch.VOTE_COUNT], vote_counts)
        return effects

    def _iter_absent_threads(self, step_index: int, is_skipping: Int) -> Iterator[tuple[Int, Step]]:
        """Yield the conditions of the threads that are not at the barrier, with the step where they are."""
        steps = self._code.steps
        yield is_skipping, steps[min(step_index + 1, len(steps) - 1)]
        for priority, join_point in self._worklist.items():
            yield conjoin_path(join_point.state.path_conditions), steps[self._order.targets[priority]]
        for path in self._blocked_paths:
            yield self._build_lane_condition(path.lanes), steps[path.source]

    def _build_lane_condition(self, lanes: set[int]) -> Int:
        values = [build_constant(lane in lanes) for lane in range(self.threads.lane_count)]
        return self.threads.create_placeholder(1, values)

    def _instantiate_fault(self, fault: Fault, is_active: Int) -> Iterator[Fault]:
        def format_message(thread_id: launch.ThreadId, values: Sequence[int]) -> str:
            return launch_faults.format_thread_fault(self._launch, thread_id, fault.format_message(values))

        for lane, condition in enumerate(self.threads.instantiate_node(fault.condition & is_active)):
            if condition is ZERO or condition in self._faults:
                continue
            details = tuple(self.threads.instantiate_node(detail)[lane] for detail in fault.details)
            cases = self._index_cases.split_access(details[0] if details else ZERO, condition)
            if (condition := disjoin(is_case & is_raised for is_case, _, is_raised in cases)) is not ZERO:
                thread_id = self.threads.get_thread_id(lane)
                yield fault._replace(
                    condition=condition,
                    format_message=partial(format_message, thread_id),
                    details=details,
                    thread=thread_id,
                )

    def _add_faults(self, faults: Iterable[Fault]) -> None:
        for fault in faults:
            self._faults.setdefault(fault.condition, (self._time, fault))

    def _follow_edges(self, step_index: int, effects: Effects, state: SymbolicState) -> None:
        edges, is_undecided = [], ONE  # whether no earlier edge is taken
        is_active = conjoin_path(state.path_conditions)
        all_edges = list_edges(step_index, effects.jumps, len(self._code.steps))
        for condition, target in all_edges:
            is_taken, is_undecided = is_undecided & condition, is_undecided & logical_not(condition)
            if len(all_edges) == 1 or set(self.threads.instantiate_node(is_taken & is_active)) != {ZERO}:
                edges.append((is_taken, self._code.equivalent_steps.get(target, target)))
        for is_taken, target in edges:
            successor = state.fork_path(is_taken if len(edges) > 1 else ONE)
            if effects.barriers and self._barriers.blocked_lanes:
                conditions = enumerate(self.threads.instantiate_node(conjoin_path(successor.path_conditions)))
                lanes = {lane for lane, condition in conditions if condition is not ZERO}
                self._blocked_paths.append(_BlockedPath(successor, step_index, target, lanes))
            else:
                self._add_path(step_index, target, successor)
        if effects.barriers:
            self._resume_released_paths()

    def _resume_released_paths(self) -> None:
        blocked_paths, self._blocked_paths = self._blocked_paths, []
        for path in blocked_paths:
            if released := path.lanes - self._barriers.blocked_lanes:
                self._add_path(
                    path.source, path.target, path.state.fork_path(self._build_lane_condition(released))
                )
            if remaining := path.lanes - released:
                self._blocked_paths.append(path._replace(lanes=remaining))

    def _add_path(self, source: int, target: int, state: SymbolicState) -> None:
        """Schedule the threads of `state`, which have executed the step `source`, at the step `target`."""
        is_new = conjoin_path(state.path_conditions)
        if self._order.resolve_target(target) == len(self._code.steps):
            self._hidden_values[launch.HAS_EXITED] |= is_new
            return
        priority = self._order.get_priority(source, target)
        if (join_point := self._worklist.get(priority)) is None:
            self._worklist[priority] = JoinPoint(state)
            return
        is_old = conjoin_path(join_point.state.path_conditions)
        join_point.add_path(state)
        if self._launch.is_lockstep:
            return
        has_new, has_old = (
            is_nonzero(lane_masks.build_ballot(condition, self._launch.warp_size))
            for condition in (is_new, is_old)
        )
        merged, register = join_point.state, launch.CONVERGENCE_GROUP
        name = f"line {self._code.steps[target].location.line}: reconvergence"
        group = self._environment.create_unspecified_value(name, register.width, 0)
        merged.write_register(register, select(has_new & has_old, group, merged.read_register(register)))
