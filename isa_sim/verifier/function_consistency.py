"""Ensures that an unspecified function has equal results for equal operands, in proofs and in models."""

from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import Int, build_constant, equal, logical_not, read_from_lane, select
from isa_sim.ir.unspecified_functions import find_applications
from isa_sim.numbers.exact_evaluation import ExactEvaluator
from isa_sim.numbers.operations import rebuild_node
from isa_sim.verifier.strategy import Assignment
from isa_sim.verifier.undecided import UndecidedConditions

ModelSearch = Callable[[Sequence[Int]], Assignment | None]


def eliminate_applications(roots: Sequence[Int], is_exact: bool) -> list[Int]:
    """Return the lane-free `roots` with variables in place of their applications.

    Applications to the same node share a variable. With `is_exact`, each one also selects the variable of the
    first application whose operand is equal. Otherwise the result over-approximates `roots`.
    """
    new_nodes: dict[Node, Any] = {}
    variables: dict[object, dict[Int, Int]] = {}  # by function and operand
    for node in sort_topologically(roots):
        args = [new_nodes[arg] for arg in node.args]
        if node.op != "application":
            new_nodes[node] = node if tuple(args) == node.args else rebuild_node(node, args)
            continue
        table, (variable, operand) = variables.setdefault(node.data, {}), args
        result = table.setdefault(operand, variable)
        for other_operand, other_variable in reversed(table.items()) if is_exact else ():
            result = select(equal(operand, other_operand), other_variable, result)
        new_nodes[node] = result
    return [new_nodes[root] for root in roots]


def _make_consistent(model: Assignment, roots: Sequence[Int]) -> Assignment:
    """Return `model` with the result of each application in `roots` copied from the first equal one."""
    model = dict(model)
    results: dict[tuple[object, int], int] = {}
    evaluate = ExactEvaluator(lambda node: model.get(node, node.variable.default))
    for node in find_applications(roots):
        variable, operand = node.args
        key = node.data, evaluate(operand).lo
        model[variable] = results.setdefault(key, model.get(variable, variable.variable.default))
    return model


def _is_model(model: Assignment, condition: Int) -> bool:
    return bool(ExactEvaluator(lambda node: model.get(node, node.variable.default))(condition).lo)


def find_consistent_model(conditions: Sequence[Int], find_model: ModelSearch) -> Assignment | None:
    """Return a model of one of the lane-free `conditions` in which every unspecified function is consistent.

    `find_model` decides conditions without applications. It is first given the cheaper over-approximation.
    """
    if not find_applications(conditions):
        return find_model(conditions)
    for is_exact in (False, True):
        goals = [eliminate_applications([condition], is_exact)[0] for condition in conditions]
        try:
            if (model := find_model(goals)) is None:
                return None
        except UndecidedConditions as error:
            if error.conditions.issubset(goals):
                error.conditions = {
                    item for item, goal in zip(conditions, goals, strict=True) if goal in error.conditions
                }
            raise
        for condition in conditions:
            if _is_model(candidate := _make_consistent(model, [condition]), condition):
                return _make_consistent(candidate, [condition, *conditions])
    raise AssertionError("internal error: an exact model is inconsistent; please report this bug")


def iter_consistency_conditions(
    root: Int, changed_variables: Container[Int], wave_size: int
) -> Iterator[Int]:
    """Yield conditions under which the applications in `root` are consistent, in all `wave_size` lanes.

    A pair is omitted if neither of its variables is in `changed_variables`, so that both have their default.
    """
    applications = find_applications([root])
    lanes = [build_constant(lane) for lane in range(wave_size if root.has_lanes else 0)]
    for node in applications:
        for other in applications if node.args[0] in changed_variables else ():
            if other.data == node.data:
                copies = [[read_from_lane(arg, lane, wave_size) for arg in other.args] for lane in lanes]
                for result, operand in copies or [list(other.args)]:
                    yield logical_not(equal(node.args[1], operand)) | equal(node.args[0], result)
