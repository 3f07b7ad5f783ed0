"""The explanation of an `undecided` verdict: what resisted, what was proved, and what to try."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from isa_sim.claims.obligations import ClaimElement
from isa_sim.ir.demanded_bits import compute_support
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import Int
from isa_sim.machine.effects import Effects, Step
from isa_sim.numbers.reals import is_constant_node
from isa_sim.support.deadline import Undecided

_MAX_LISTED_ITEMS = 4
_MAX_SUGGESTED_TIMEOUT_SECONDS = 3600
# The operations that resist bit-level reasoning, the hardest first, by whether an operand is constant.
_HARD_OPERATIONS = {
    ("approximation", False): "an approximate function or a square root",
    ("real_div", False): "a float division",
    ("real_mul", False): "a float multiplication",
    ("real_div", True): "a float reciprocal",
    ("div", False): "an integer division",
    ("mul", False): "an integer multiplication",
    ("real_add", False): "a float addition",
    ("real_mul", True): "a float multiplication or division by a constant",
    ("div", True): "an integer division by a constant",
    ("mul", True): "an integer multiplication by a constant",
    ("real_add", True): "a float addition of a constant",
    ("real_lt", False): "a float comparison",
    ("add", False): "an integer addition",
    ("select", False): "a selection",
}


class UndecidedConditions(Undecided):
    """Some conditions of a search were not decided, and all others are unsatisfiable.

    Attributes:
        goal: The simplified form of the first undecided condition.
        sweep_seconds: The estimated duration of a sweep of `goal`.
        conditions: The undecided conditions.
    """

    def __init__(self, reason: str, goal: Int, sweep_seconds: float) -> None:
        super().__init__(reason)
        self.goal, self.sweep_seconds = goal, sweep_seconds
        self.conditions: set[Int] = set()


def _classify_operations(nodes: Iterable[Node]) -> set[tuple[str, bool]]:
    return {
        (node.op, node.op != "select" and any(map(is_constant_node, node.args))) for node in nodes
    } & _HARD_OPERATIONS.keys()


class _OlderNodes:
    """The set of the nodes whose serial is at most `serial`."""

    def __init__(self, serial: int) -> None:
        self._serial = serial

    def __contains__(self, node: object) -> bool:
        return isinstance(node, Node) and node.serial <= self._serial


class StepResults:
    """The values that the last execution of each step wrote, which link an operation to its source line."""

    def __init__(self) -> None:
        self._results: dict[int, tuple[list[Int], int]] = {}
        self._last_serial = 0

    def record_step(self, step_index: int, effects: Effects) -> None:
        values = list(effects.writes.values())
        self._results[step_index] = values, self._last_serial
        self._last_serial = max([self._last_serial, *[value.serial for value in values]])

    def find_steps(self, operation: tuple[str, bool]) -> list[int]:
        """Return the indices of the steps that compute `operation`."""
        return [
            step_index
            for step_index, (values, serial) in sorted(self._results.items())
            if operation in _classify_operations(sort_topologically(values, _OlderNodes(serial)))
        ]


def _abbreviate_items(items: Sequence[str]) -> str:
    omitted_count = len(items) - _MAX_LISTED_ITEMS
    return ", ".join(items[:_MAX_LISTED_ITEMS]) + f" and {omitted_count:,} more" * (omitted_count > 0)


def format_elements(elements: Sequence[ClaimElement]) -> list[str]:
    """Return a description of the `elements` of each clause, such as "`y[i] == x[i]` at i = 0 to 7"."""
    descriptions = []
    for clause, group in itertools.groupby(elements, lambda element: element.clause):
        last_indices = defaultdict(list)  # the values of the last index, by the text of the other indices
        for element in group:
            if indices := [item for item in element.indices.items() if isinstance(item[1], int)]:
                prefix = "".join(f"{name} = {value} and " for name, value in indices[:-1])
                last_indices[f"{prefix}{indices[-1][0]} = "].append(indices[-1][1])
        ranges = []
        for prefix, values in last_indices.items():
            for _, run in itertools.groupby(enumerate(values), lambda item: item[1] - item[0]):
                run_values = [str(value) for _, value in run]
                ranges.append(prefix + " to ".join(dict.fromkeys([run_values[0], run_values[-1]])))
        descriptions.append(f"`{clause.body.text}`" + f" at {_abbreviate_items(ranges)}" * bool(ranges))
    return descriptions


def explain_resistance(error: UndecidedConditions, steps: Sequence[Step], results: StepResults) -> list[str]:
    """Return report lines on the operation that resisted in `error`, and on what to try."""
    nodes, support = sort_topologically([error.goal]), compute_support([error.goal])
    bit_count = sum(mask.bit_count() for mask in support.values())
    inputs = f"{bit_count:,} bits of {_abbreviate_items([node.variable.name for node in support])}"
    operations = _classify_operations(nodes)
    if operation := next((key for key in _HARD_OPERATIONS if key in operations), None):
        lines = [
            f"line {steps[index].location.line} (`{steps[index].text}`)"
            for index in results.find_steps(operation)
        ]
        source = f"at {_abbreviate_items(list(dict.fromkeys(lines)))}" if lines else "in a clause"
        inputs = f"{_HARD_OPERATIONS[operation]} {source}; the condition depends on {inputs}"
    return [f"resisted: {inputs}", *(f"try: {hint}" for hint in _list_hints(error, nodes, support))]


def _list_hints(error: UndecidedConditions, nodes: Sequence[Node], support: Mapping[Int, int]) -> list[str]:
    hints = []
    if (timeout_seconds := 2.5 * error.sweep_seconds + 1) <= _MAX_SUGGESTED_TIMEOUT_SECONDS:
        hints.append(
            f"`--timeout {math.ceil(timeout_seconds)}`, which allows every value of these bits to be tested"
        )
    elif math.isfinite(error.sweep_seconds):
        hints.append(
            "`--device cuda` or `--scheduler` with a longer `--timeout`, to test every value of these bits"
        )
    if sum(node.op == "rounded" for node in nodes) > 1:
        hints.append(
            "writing each rounding in the claim where the program performs it, as in `f32(a * f32(1 / b))`"
        )
    if len(support) > _MAX_LISTED_ITEMS:
        hints.append("a smaller block, or a separate program and claim for each stage")
    return [*hints, "an `assume` that fixes one input, a narrower input format, or a longer `--timeout`"]
