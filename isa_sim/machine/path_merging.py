"""The symbolic state of a path, and the merging of paths that reach the same step."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import zip_longest
from typing import NamedTuple

from isa_sim.ir.integers import ONE, ZERO, Int, logical_not
from isa_sim.ir.wave_conditions import PathSelector
from isa_sim.machine.effects import Environment
from isa_sim.machine.memory import SymbolicMemory
from isa_sim.machine.operands import Register


@dataclass
class SymbolicState:
    """The registers and the memory on one path, or on several merged paths."""

    environment: Environment
    registers: dict[Register, Int]
    memory: SymbolicMemory
    path_conditions: tuple[Int, ...] = ()  # the branch conditions under which this state is reached

    def read_register(self, register: Register) -> Int:
        return (
            self.registers[register]
            if register in self.registers
            else self.environment.get_initial_value(register)
        )

    read_pending_value = read_register

    def write_register(self, register: Register, value: Int) -> None:
        self.registers[register] = value

    def fork_path(self, condition: Int) -> SymbolicState:
        """Return a copy with `condition` added to the path, or this state if `condition` is always true."""
        if condition is ONE:
            return self
        return replace(
            self,
            registers=dict(self.registers),
            memory=self.memory.copy(),
            path_conditions=(*self.path_conditions, condition),
        )


def _match_lower_bound(condition: Int) -> tuple[Int, int, int] | None:
    """Return `(value, sign, bound)` if `condition` is `sign * value >= bound`, where `sign` is 1 or -1."""
    is_negated = condition.op == "fields"
    comparison = logical_not(condition) if is_negated else condition
    if comparison.op != "lt":
        return None
    left, right = comparison.args
    if left.is_const:
        return (right, -1, -left.lo) if is_negated else (right, 1, left.lo + 1)
    if right.is_const:
        return (left, 1, right.lo) if is_negated else (left, -1, 1 - right.lo)
    return None


def conjoin_pair(a: Int, b: Int) -> Int:
    """Return the conjunction of `a` and `b`. Of two bounds such as `1 < n` and `2 < n`, only one remains."""
    if (left := _match_lower_bound(a)) and (right := _match_lower_bound(b)) and left[:2] == right[:2]:
        return a if left[2] >= right[2] else b
    return a & b


def conjoin_path(conditions: Iterable[Int]) -> Int:
    """Return the conjunction of the branch `conditions`."""
    return reduce(conjoin_pair, conditions, ONE)


class _Continuation(NamedTuple):
    """The path that stays in a loop, whose exits so far have been merged.

    `is_continuing` and `has_not_exited` omit the first `prefix_length` conditions, which all exits share.
    """

    prefix_length: int
    path_conditions: tuple[Int, ...]
    is_continuing: Int  # the conjunction of `path_conditions`
    has_not_exited: Int  # the negation of the merged path condition; `is_continuing` implies it
    last_exit: SymbolicState  # the merged state has these values wherever `has_not_exited` is true


class JoinPoint:
    """Merges the paths that reach one step into `state`. No two of them can be taken by the same input.

    Successive exits of a loop add a selection only for what has changed since the previous exit. So a value
    that iteration k stores is selected once, by whether that iteration runs.
    """

    def __init__(self, state: SymbolicState) -> None:
        self.state = state
        self._continuation: _Continuation | None = None

    def add_path(self, new: SymbolicState) -> None:
        """Merge `new` into `state`. The caller must not modify `new` afterward."""
        if continuation := self._find_continuation(new):
            self._add_exit(new, continuation)
            return
        old_path, new_path = self.state.path_conditions, new.path_conditions
        prefix_length = _count_common_conditions(old_path, new_path)
        is_new = conjoin_path(new_path[prefix_length:])
        is_old = conjoin_path(old_path[prefix_length:])
        is_reached = is_new | is_old
        self._select_changes(PathSelector(is_new, is_old), new, self.state, prefix_length, is_reached)
        self._continuation = None

    def _find_continuation(self, new: SymbolicState) -> _Continuation | None:
        """Return a continuation whose path conditions are a prefix of those of `new`, if there is one."""
        continuation, old_path, new_path = self._continuation, self.state.path_conditions, new.path_conditions
        if continuation and new_path[: len(continuation.path_conditions)] == continuation.path_conditions:
            return continuation
        if old_path and new_path[: len(old_path)] == (path := (*old_path[:-1], logical_not(old_path[-1]))):
            return _Continuation(len(path) - 1, path, path[-1], path[-1], self.state)
        return None

    def _add_exit(self, new: SymbolicState, continuation: _Continuation) -> None:
        prefix_length, path, is_continuing, has_not_exited, last_exit = continuation
        *stay_conditions, exit_condition = new.path_conditions[len(path) :] or (ONE,)
        reaches_branch = conjoin_path([is_continuing, *stay_conditions])
        continues = conjoin_pair(reaches_branch, logical_not(exit_condition))
        remains = (
            continues
            if reaches_branch is has_not_exited
            else has_not_exited & logical_not(reaches_branch & exit_condition)
        )
        self._select_changes(
            PathSelector(has_not_exited, ONE), new, last_exit, prefix_length, logical_not(remains)
        )
        path = (*path, *stay_conditions, logical_not(exit_condition))
        self._continuation = (
            None if continues is ZERO else _Continuation(prefix_length, path, continues, remains, new)
        )

    def _select_changes(
        self,
        select_path: PathSelector,
        new: SymbolicState,
        baseline: SymbolicState,
        prefix_length: int,
        is_reached: Int,
    ) -> None:
        """Take the values of `new` where `select_path` does. There, `state` has the values of `baseline`.

        `is_reached` replaces the path conditions after the first `prefix_length`.
        """
        old = self.state
        registers = dict(old.registers)
        for register in _find_differing_registers(new.registers, baseline.registers):
            if (value := new.read_register(register)) is not baseline.read_register(register):
                registers[register] = select_path(value, old.read_register(register))
        memory = old.memory.select_changes(select_path, new.memory, baseline.memory)
        path_conditions = old.path_conditions[:prefix_length] + (() if is_reached is ONE else (is_reached,))
        self.state = SymbolicState(old.environment, registers, memory, path_conditions)


def _count_common_conditions(left: tuple[Int, ...], right: tuple[Int, ...]) -> int:
    """Return the length of the common prefix of `left` and `right`."""
    pairs = enumerate(zip(left, right, strict=False))
    return next((index for index, (a, b) in pairs if a is not b), min(len(left), len(right)))


def _find_differing_registers(left: dict[Register, Int], right: dict[Register, Int]) -> dict[Register, None]:
    """Return an ordered set that includes every register whose value differs between `left` and `right`.

    Two paths have most of their registers in the same order, so comparing by position avoids most lookups.
    """
    pairs = zip_longest(left.items(), right.items(), fillvalue=(None, None))
    registers = (
        register
        for (left_register, left_value), (right_register, right_value) in pairs
        if left_register is not right_register or left_value is not right_value
        for register in (left_register, right_register)
    )
    return dict.fromkeys(filter(None, registers))
