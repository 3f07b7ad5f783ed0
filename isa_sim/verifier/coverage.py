"""Output coverage of a proved claim, computed by evaluating it with a fresh variable for each output."""

import ast
import contextlib
import itertools
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from isa_sim.claims.clauses import Clause
from isa_sim.claims.evaluator import ClaimEvaluator
from isa_sim.claims.obligations import SymbolicResult, evaluate_elements
from isa_sim.claims.port_bindings import PortBindings, build_port_value
from isa_sim.claims.ports import Port
from isa_sim.ir.demanded_bits import compute_support
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import ONE, Int, all_ones, build_variable, conjoin, logical_not
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.numbers.variables import FormattedVariable
from isa_sim.support import limits
from isa_sim.support.deadline import Undecided, enforce_timeout
from isa_sim.support.errors import Error
from isa_sim.verifier.counterexample_search import CounterexampleSearch
from isa_sim.verifier.output_equations import find_equated_outputs

OutputElement = tuple[Port, int]


class _OutputDependence:
    """Finds the nodes that depend on none of `output_variables`, visiting each node once.

    All conditions may share such nodes, so the traversal of a single condition must not enter them.
    """

    def __init__(self, output_variables: Container[Node]) -> None:
        self._output_variables = output_variables
        self._classified_nodes: set[Node] = set()
        self.independent_nodes: set[Node] = set()

    def classify_nodes(self, roots: Iterable[Int]) -> None:
        """Add the independent nodes that are reachable from `roots` to `independent_nodes`."""
        for node in sort_topologically(roots, self._classified_nodes):
            self._classified_nodes.add(node)
            if node not in self._output_variables and self.independent_nodes.issuperset(node.args):
                self.independent_nodes.add(node)

    def count_dependent_nodes(self, root: Int) -> int:
        self.classify_nodes([root])
        return len(sort_topologically([root], self.independent_nodes))


class Coverage:
    """The dependence of a claim on the outputs. Each `expect` in `bindings` must be proved for `result`."""

    def __init__(self, bindings: PortBindings, result: SymbolicResult, search: CounterexampleSearch) -> None:
        self._bindings, self._result, self._search = bindings, result, search
        self._elements: dict[Int, OutputElement] = {}  # keyed by the variable of each element
        self._dependence = _OutputDependence(self._elements)
        self._conditions: dict[Clause, dict[Int, list[Int]]] = {}
        self._equated_outputs = {
            clause: self._find_equated_outputs(clause) for clause in bindings.clauses.get_by_kind("expect")
        }

    def _find_equated_outputs(self, clause: Clause) -> set[Int]:
        try:
            return find_equated_outputs(clause, self._build_evaluator(is_narrowed=False), self._elements)
        except Error:  # see `_build_conditions`
            return set()

    def _get_conditions(self, clause: Clause) -> dict[Int, list[Int]]:
        if clause not in self._conditions:
            self._conditions[clause] = self._build_conditions(clause)
        return self._conditions[clause]

    def _build_conditions(self, clause: Clause) -> dict[Int, list[Int]]:
        """Return the conjuncts of `clause`, each with the output variables that it depends on."""
        try:
            roots = self._evaluate_clause(clause, is_narrowed=False)
        except Error:  # as in `1 << y`, which is too wide unless the range of `y` is bounded
            roots = self._evaluate_clause(clause, is_narrowed=True)
        conditions = list(_split_conjunctions(roots, self._dependence))
        self._dependence.classify_nodes(conditions)
        return {
            condition: list(compute_support([condition], excluded=self._dependence.independent_nodes))
            for condition in conditions
        }

    def _evaluate_clause(self, clause: Clause, is_narrowed: bool) -> list[Int]:
        return [
            element.condition for element in evaluate_elements(clause, self._build_evaluator(is_narrowed))
        ]

    def _build_evaluator(self, is_narrowed: bool) -> ClaimEvaluator:
        """Return an evaluator with a fresh variable for each output element.

        If `is_narrowed`, each variable is masked to one bit more than the width of the computed output.
        """

        def build_output_variable(port: Port, index: int) -> Int:
            node = build_variable(
                FormattedVariable(port.format_label(index), port.format.width, format=port.format)
            )
            self._elements[node] = port, index
            return node & all_ones(self._result.outputs[port][index].width + 1) if is_narrowed else node

        outputs = {
            port.name: build_port_value(port, partial(build_output_variable, port))
            for port in self._bindings.outputs
        }
        return self._bindings.build_evaluator(outputs)

    def reject_vacuous_clauses(self) -> None:
        """Raise an `Error` for a clause whose truth does not depend on the outputs."""
        for clause in self._bindings.clauses.get_by_kind("expect", "refute"):
            if self._equated_outputs.get(clause):
                continue
            dependent = [condition for condition, outputs in self._get_conditions(clause).items() if outputs]
            if clause.kind == "expect" and not any(
                self._search.is_satisfiable(logical_not(condition)) for condition in dependent
            ):
                message = f"vacuous claim: `{clause}` is true for all output values"
            elif not dependent:
                message = f"vacuous claim: `{clause}` does not depend on any output, so it records no defect"
            else:
                continue
            raise Error(message, clause.body.location, self._format_hint(clause))

    def _format_hint(self, clause: Clause) -> str:
        outputs = [port.name for port in self._bindings.outputs]
        if not outputs:
            return "Declare an output, such as `//@ out y: u32 = r0`, and state its value."
        syntax_nodes = self._bindings.build_evaluator().find_reachable_nodes(clause.body)
        if any(isinstance(node, ast.Name) and node.id in outputs for node in syntax_nodes):
            return (
                "Look for a comparison that is always true, or a guard that the assumptions always satisfy."
            )
        return f"State the value of an output: {', '.join(f'`{name}`' for name in outputs)}."

    def find_unconstrained_outputs(self, timeout_seconds: float) -> tuple[list[str], list[str]]:
        """Return the outputs that no `expect` constrains, and those undecided after `timeout_seconds`."""
        constrained = set[Int]().union(*self._equated_outputs.values())
        if len(constrained) == sum(port.element_count for port in self._bindings.outputs):
            return [], []
        conditions = {
            condition: outputs
            for clause in self._bindings.clauses.get_by_kind("expect")
            for condition, outputs in self._get_conditions(clause).items()
        }
        undecided_nodes = dict.fromkeys(
            node for outputs in conditions.values() for node in outputs if node not in constrained
        )
        with contextlib.suppress(Undecided), enforce_timeout(timeout_seconds):
            # A condition on a single output is the cheapest to decide.
            for condition, outputs in sorted(conditions.items(), key=lambda item: len(item[1])):
                for node in outputs:
                    if node in undecided_nodes and self._can_falsify_condition(condition, outputs, node):
                        constrained.add(node)
                        del undecided_nodes[node]
            # An output may affect the claim only if another is incorrect, as in `y[0] == x or y[1] == x`.
            coupled = {node for outputs in conditions.values() if len(outputs) > 1 for node in outputs}
            claim = ONE if coupled.isdisjoint(undecided_nodes) else conjoin(conditions)
            for node in list(undecided_nodes):
                if node in coupled and self._can_change_claim(claim, node):
                    constrained.add(node)
                del undecided_nodes[node]
        undecided = {self._elements[node] for node in undecided_nodes}
        excluded = undecided | {self._elements[node] for node in constrained}
        elements = [(port, index) for port in self._bindings.outputs for index in range(port.element_count)]
        return (
            _format_ranges([element for element in elements if element not in excluded]),
            _format_ranges([element for element in elements if element in undecided]),
        )

    def _can_falsify_condition(self, condition: Int, outputs: Sequence[Int], node: Int) -> bool:
        """Return whether a value of `node` falsifies `condition` with the other outputs as computed."""
        other_elements = {other: self._elements[other] for other in outputs if other is not node}
        actual = {other: self._result.outputs[port][index] for other, (port, index) in other_elements.items()}
        (substituted,) = substitute_nodes([condition], actual, self._dependence.independent_nodes)
        return self._search.is_satisfiable(logical_not(substituted))

    def _can_change_claim(self, claim: Int, node: Int) -> bool:
        """Return whether the truth of `claim` can change when only the output variable `node` changes."""
        changed = build_variable(replace(node.variable, name=f"changed {node.variable.name}"))
        (changed_claim,) = substitute_nodes([claim], {node: changed}, self._dependence.independent_nodes)
        return self._search.is_satisfiable(claim ^ changed_claim)


def _split_conjunctions(roots: Sequence[Int], dependence: _OutputDependence) -> Iterator[Int]:
    """Yield small conditions that have the same conjunction as `roots`.

    For example, `a or (b and c)` is split into `a or b` and `a or c`. A part without outputs is not split.
    """
    pending, visited = [(ONE, root) for root in reversed(roots)], set()
    while pending:
        premise, node = item = pending.pop()
        if item in visited:
            continue
        visited.add(item)
        dependence.classify_nodes([node])
        is_over_limit = len(visited) > len(roots) + limits.MAX_CLAIM_ELEMENTS  # sharing multiplies cases
        if is_over_limit or node in dependence.independent_nodes:
            yield logical_not(premise) | node
        elif conjuncts := _get_conjuncts(node):
            pending += [(premise, conjunct) for conjunct in conjuncts]
        elif negated_disjuncts := _get_conjuncts(logical_not(node)):
            guard, negated_conclusion = sorted(negated_disjuncts, key=dependence.count_dependent_nodes)
            pending.append((premise & guard, logical_not(negated_conclusion)))
        elif node.op == "select":
            selector, when_true, when_false = node.args
            pending += [(premise & selector, when_true), (premise & logical_not(selector), when_false)]
        else:
            yield logical_not(premise) | node


def _get_conjuncts(condition: Int) -> list[Int]:
    """Return the two conditions whose conjunction is `condition`, or an empty list."""
    if condition.op == "and" and all(arg.possible_bits == 1 for arg in condition.args):
        return list(condition.args)
    if (negated := logical_not(condition)).op == "or" and all(arg.possible_bits == 1 for arg in negated.args):
        return [logical_not(arg) for arg in negated.args]
    return []


def _format_ranges(elements: Sequence[OutputElement]) -> list[str]:
    """Format each consecutive run of `elements` as `y[2] to y[7]`, or as `y` if it covers the port."""
    labels = []
    runs = itertools.groupby(enumerate(elements), lambda item: (item[1][0], item[1][1] - item[0]))
    for (port, _), run in runs:
        indices = [index for _, (_, index) in run]
        endpoints = dict.fromkeys([port.format_label(indices[0]), port.format_label(indices[-1])])
        labels.append(port.name if len(indices) == port.element_count else " to ".join(endpoints))
    return labels
