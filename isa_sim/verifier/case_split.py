"""Case splits on a variable that has few distinguishable values, such as an index or a loop count."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from isa_sim.backends.interpreter.table_evaluation import TableEvaluator
from isa_sim.ir.demanded_bits import compute_support
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import ONE, Int, Variable, all_ones, build_constant, build_variable, less_than
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.numbers.variables import find_variable_format

_MAX_ENUMERATED_BITS = 16
_VALUE_LIMITS = (1 << 11, 1 << _MAX_ENUMERATED_BITS)
_MAX_CASE_COUNT = 1024
_MAX_SELECTOR_COUNT = 4
_MIN_SAVED_BITS = 4
_SELECTOR_ARGUMENTS = {"select": 0, "real_select": 0, "shl": 1, "shr": 1}


class CaseSplit(NamedTuple):
    """One of the `values` of `variable` satisfies a condition if any value does."""

    variable: Int
    values: list[int]

    def build_case(self, condition: Int, value: int) -> Int:
        return substitute_nodes([condition], {self.variable: build_constant(value)})[0]


def count_support_bits(condition: Int) -> int:
    return sum(mask.bit_count() for mask in compute_support([condition]).values())


def _is_float(variable: Int) -> bool:
    return isinstance(find_variable_format(variable), FloatFormat)


class _Dependencies:
    """The nodes of `condition` that depend on one variable, and the `mixed_nodes`, which depend on more."""

    def __init__(self, condition: Int) -> None:
        nodes = sort_topologically([condition])
        self.sole_variables: dict[
            Node, Any
        ] = {}  # None for a constant, and `condition` for several variables
        for node in nodes:
            variables = (
                {node} if node.op == "var" else {self.sole_variables[arg] for arg in node.args} - {None}
            )
            self.sole_variables[node] = condition if len(variables) > 1 else next(iter(variables), None)
        self.mixed_nodes = [node for node in nodes if self.sole_variables[node] is condition and node.args]

    def find_frontier(self, variable: Int) -> list[Int]:
        """Return the *frontier* of `variable`: the largest nodes that depend on no other variable."""
        frontier = [
            arg for node in self.mixed_nodes for arg in node.args if self.sole_variables[arg] is variable
        ]
        for node in frontier:  # a real is determined by the integers in it
            frontier += () if isinstance(node, Int) else node.args
        return [node for node in dict.fromkeys(frontier) if isinstance(node, Int) and not node.is_const]


def _find_selectors(condition: Int) -> dict[Int, list[Int]]:
    """Map each variable that alone controls a selection or shift of other data to its frontier."""
    dependencies = _Dependencies(condition)
    selectors = dict.fromkeys(
        dependencies.sole_variables[node.args[_SELECTOR_ARGUMENTS[node.op]]]
        for node in dependencies.mixed_nodes
        if node.op in _SELECTOR_ARGUMENTS
    )
    candidates = sorted((node for node in selectors if node not in (None, condition)), key=_is_float)
    return {variable: dependencies.find_frontier(variable) for variable in candidates[:_MAX_SELECTOR_COUNT]}


def tabulate_frontier(condition: Int, variable: Int, domain: Int) -> dict[Int, tuple[int, ...]]:
    """Map each node through which `condition` reads `variable` to its outcomes in `domain`, minus its `lo`.

    `condition` must contain another variable, and `domain` must not. If there are many outcomes, return {}.
    """
    frontier = _Dependencies(condition).find_frontier(variable)
    if variable in frontier or variable.width > _MAX_ENUMERATED_BITS:
        return {}
    outcomes = _list_distinct_outcomes(variable, domain, frontier, lambda *_: False)
    return {
        node: tuple(entry - node.lo & all_ones(64) for entry in column)
        for node, column in zip(frontier, zip(*outcomes.values(), strict=True), strict=False)
    }


def list_selectors(condition: Int) -> list[Int]:
    """Return the variables on which `find_case_split` would try to split `condition`."""
    return list(_find_selectors(condition))


def abstract_predicates(condition: Int) -> Int:
    """Replace the comparisons of each integer that `condition` only compares by free flags.

    Conditions such as `i < n` then no longer differ by element. Only unsatisfiability carries over.
    """
    flags = {
        node: build_variable(Variable(f"predicate {node.serial}", 1))
        for variable, frontier in _find_selectors(condition).items()
        if not _is_float(variable) and all(node.possible_bits == 1 for node in frontier)
        for node in sort_topologically(frontier)
        if node.op in ("lt", "eq")
    }
    return substitute_nodes([condition], flags)[0] if flags else condition


def find_case_split(
    condition: Int, get_domain: Callable[[Int], Int], proves_implication: Callable[[Int, Int], bool]
) -> CaseSplit | None:
    """Return a split of `condition` that leaves far fewer inputs to decide, or None if there is none.

    `get_domain` returns the assumptions on one variable, which each value of the split satisfies.
    """
    for variable, frontier in _find_selectors(condition).items():
        values = sorted(_list_distinct_outcomes(variable, get_domain(variable), frontier, proves_implication))
        if values:
            split = CaseSplit(variable, values)
            case_bit_count = count_support_bits(split.build_case(condition, values[len(values) // 2]))
            if case_bit_count + math.log2(len(values)) + _MIN_SAVED_BITS <= count_support_bits(condition):
                return split
    return None


def _list_distinct_outcomes(
    variable: Int, domain: Int, frontier: list[Int], proves_implication: Callable[[Int, Int], bool]
) -> dict[int, list[int]]:
    """Return each outcome of `frontier`, by a value of `variable` that causes it, or {} if they are many."""
    if variable.width > 64 or any(node.width > 64 for node in frontier):
        return {}
    mask = compute_support([domain, *frontier]).get(variable, 0)
    if mask.bit_count() > _MAX_ENUMERATED_BITS:
        limits = (limit for limit in _VALUE_LIMITS if proves_implication(domain, less_than(variable, limit)))
        if domain is ONE or (mask := next(limits, 0) - 1) < 0:
            return {}
    values = np.zeros(1, np.uint64)
    for bit in range(mask.bit_length()):
        values = np.concatenate([values, values | np.uint64(1 << bit)]) if mask >> bit & 1 else values
    table = TableEvaluator([domain, *frontier])(values[:, None])
    values, table = values[table[:, 0] != 0], table[table[:, 0] != 0]
    rows = np.ascontiguousarray(table).view(f"V{8 * table.shape[1]}")
    _, first_indices = np.unique(rows, return_index=True)
    if len(first_indices) > _MAX_CASE_COUNT:
        return {}
    return dict(zip(values[first_indices].tolist(), table[first_indices, 1:].tolist(), strict=True))
