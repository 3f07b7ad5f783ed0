"""Removes a lane's dependence on branches that only skip code which no lane of its wave executes.

Such a branch tests `own | any`, where `own` is the lane's bit of a mask and the *wave flag* `any` reads all
lanes. The lane's results are the same on both paths, and without the flag they depend on no other lane.
"""

from contextlib import suppress

from isa_sim.ir.boolean_functions import (
    BooleanFunctions,
    find_tested_atoms,
    is_connective,
    list_connectives,
    rebuild_connective,
)
from isa_sim.ir.decision_diagrams import DiagramLimitError
from isa_sim.ir.integers import ONE, ZERO, Int, build_fields, logical_not, select


def _list_wave_flags(condition: Int) -> list[Int]:
    connectives = list_connectives(condition) if condition.lane_read_depth else ()
    return [arg for node in connectives for arg in node.args if arg.op == "from_lane"]


def simplify_condition(condition: Int) -> Int:
    """Return an equivalent of the single bit `condition`, without the wave flags that have no effect."""
    if is_connective(condition):
        with suppress(DiagramLimitError):
            return _simplify_connective(condition, BooleanFunctions())
    return condition


def _simplify_connective(condition: Int, functions: BooleanFunctions) -> Int:
    if not (diagram := functions.build_diagram(condition)).branches:
        return diagram.node
    operands = {arg for node in list_connectives(condition) for arg in node.args}
    equivalents = (node for node in operands if functions.build_diagram(node) is diagram)
    condition = min(equivalents, key=lambda node: node.serial, default=condition)
    replacements = dict.fromkeys(set(_list_wave_flags(condition)) - find_tested_atoms(diagram), ZERO)
    for node in list_connectives(condition) if replacements else ():
        replacements[node] = rebuild_connective(node, [replacements.get(arg, arg) for arg in node.args])
    simplified = replacements.get(condition, condition)
    return simplified if functions.build_diagram(simplified) is diagram else condition


class PathSelector:
    """Selects between the values of two paths by `condition`, omitting selections that change nothing.

    The result matters only where `condition` or `is_other`, the condition of the other path, is true.
    """

    def __init__(self, condition: Int, is_other: Int) -> None:
        self._condition = condition
        self._restrictions: list[_Restriction] = []
        if _list_wave_flags(condition):
            functions = BooleanFunctions()
            self._restrictions = [
                _Restriction(functions, item) for item in (is_other & logical_not(condition), condition)
            ]

    def __call__(self, if_true: Int, if_false: Int) -> Int:
        # One value serves both paths if it equals the other where that other is selected.
        for restriction, value in zip(self._restrictions, (if_true, if_false), strict=False):
            with suppress(DiagramLimitError):
                if restriction.implies_equality(if_true, if_false):
                    return value
        return select(self._condition, if_true, if_false)


def resolve_masked_writes(value: Int, is_enabled: Int) -> Int:
    """Return a node that equals `value` where `is_enabled` is true, without the selections it decides."""
    if value.op == "select" and value.args[0] is is_enabled:  # the common case, which needs no diagram
        value = value.args[1]
    if not is_enabled.is_const and value.op in ("select", "fields"):
        with suppress(DiagramLimitError):
            return _Restriction(BooleanFunctions(), is_enabled).restrict_value(value)
    return value


class _Restriction:
    """Resolves the masked writes that `assumption` decides."""

    def __init__(self, functions: BooleanFunctions, assumption: Int) -> None:
        self._functions, self._assumption = functions, assumption
        self._values: dict[Int, Int] = {}

    def implies_equality(self, left: Int, right: Int) -> bool:
        """Return whether `left` visibly equals `right` wherever the assumption is true."""
        is_false = self._functions.build_diagram(self._assumption) is self._functions.false
        return is_false or self.restrict_value(left) is self.restrict_value(right)

    def restrict_value(self, root: Int) -> Int:
        """Return a node that equals `root` wherever the assumption is true."""
        values, stack = self._values, [root]
        while stack:
            node = stack[-1]
            args = node.args if node.op == "fields" else ()
            if node.op == "select":
                assumption = self._functions.build_diagram(self._assumption)
                condition = self._functions.decide_condition(node.args[0], assumption)
                args = (node.args[1 if condition is ONE else 2],) if condition.is_const else ()
            if missing_args := [arg for arg in args if arg not in values]:
                stack += missing_args
            elif node.op == "fields":
                values[stack.pop()] = build_fields([values[arg] for arg in args], node.field_layout)
            else:
                values[stack.pop()] = values[args[0]] if args else node
        return values[root]
