"""Executes a program on symbolic inputs, and merges all of its paths into one expression graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from isa_sim.ir.integers import ONE, ZERO, Int, logical_not
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.cfg import find_loop_ends, list_edges
from isa_sim.machine.effects import END, Effects
from isa_sim.machine.path_merging import JoinPoint, conjoin_path
from isa_sim.machine.path_merging import SymbolicState as SymbolicState
from isa_sim.support import limits
from isa_sim.support.errors import Location


class UnboundedLoopError(Exception):
    """Unrolling did not prove that the loop at `location` terminates."""

    def __init__(self, location: Location) -> None:
        self.location = location


class _WorklistKey(NamedTuple):
    """The priority of a pending state. The smallest key executes first, and states with equal keys merge.

    After a data-dependent back edge, a state is deferred until all paths through the loop body have executed.
    """

    order_index: int  # the index of the next step or, after such a back edge, of the loop's last step
    needs_feasibility_check: bool  # it took a back edge, and its path condition may be unsatisfiable
    negated_step_index: int  # negated so that an inner loop executes first


StepObserver = Callable[[int, Effects, SymbolicState], None]


def is_check_due(iteration: int) -> bool:
    """Return True for each `iteration` up to 8, and then for four between consecutive powers of two."""
    return iteration <= 8 or iteration % (1 << iteration.bit_length() - 3) == 0


def execute_symbolically(
    code: AssembledCode,
    initial_state: SymbolicState,
    can_loop: Callable[[Int], bool],
    observer: StepObserver | None = None,
    is_check_costly: bool = False,
) -> SymbolicState:
    """Execute `code` from `initial_state`, and return the final state. Its environment holds the faults.

    `can_loop` decides whether the path condition of a data-dependent back edge is satisfiable. With
    `is_check_costly` it is called at some iterations only, since unrolling an infeasible iteration is sound.
    `observer` is called after each step with the step's index, its effects and the new state.
    """
    end_index = len(code.steps)
    get_loop_ends = cache(partial(find_loop_ends, code))
    worklist, final_key = (
        {_WorklistKey(0, False, 0): JoinPoint(initial_state)},
        _WorklistKey(end_index, False, -end_index),
    )
    step_count, iteration_counts = 0, Counter[int]()
    while (key := min(worklist, default=final_key)) != final_key:
        step_index = -key.negated_step_index
        state, step = worklist.pop(key).state, code.steps[step_index]
        if key.needs_feasibility_check:
            iteration_counts[step_index] += 1
            is_due = not is_check_costly or is_check_due(iteration_counts[step_index])
            if is_due and not can_loop(conjoin_path(state.path_conditions)):
                del iteration_counts[step_index]  # an enclosing loop may enter this one again
                continue
        step_count += 1
        if step_count > limits.MAX_UNROLLED_STEPS:
            raise UnboundedLoopError(step.location)
        effects = Effects(state.environment, step, state.registers, state.memory)
        effects.commit_writes()
        if observer:
            observer(step_index, effects, state)
        for fault in effects.faults:
            state.environment.faults.append(
                fault._replace(condition=fault.condition & conjoin_path(state.path_conditions))
            )
        if any(fault.condition is ONE for fault in effects.faults):
            effects.jumps.insert(0, (ONE, END))

        is_undecided = ONE  # whether no earlier edge is taken
        for condition, target in list_edges(step_index, effects.jumps, end_index):
            is_taken, is_undecided = is_undecided & condition, is_undecided & logical_not(condition)
            needs_check = target <= step_index and not (is_taken is ONE and not state.path_conditions)
            if is_taken is not ZERO:
                order_index = get_loop_ends().get(target, step_index) if needs_check else target
                key, successor = _WorklistKey(order_index, needs_check, -target), state.fork_path(is_taken)
                if key in worklist:
                    worklist[key].add_path(successor)
                else:
                    worklist[key] = JoinPoint(successor)
    return worklist[final_key].state if final_key in worklist else initial_state
