"""The expression that `bound` maximizes, evaluated for each assignment of its indices."""

import ast
import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

from isa_sim.claims.evaluator import ClaimEvaluator
from isa_sim.claims.obligations import SymbolicResult, build_claim_evaluator
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int, logical_not
from isa_sim.language import operators, values
from isa_sim.language.expressions import DomainError, Scope
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.numbers import reals
from isa_sim.numbers.encoding import Number, to_real
from isa_sim.numbers.exact_evaluation import ExactEvaluator
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.numbers.reals import Real
from isa_sim.numbers.softfloat import evaluate_constant
from isa_sim.support import limits
from isa_sim.support.errors import locate_errors
from isa_sim.verifier.counterexample_search import LaneValues
from isa_sim.verifier.lane_expansion import LaneExpander, involves_lanes

ExactValue = Fraction | float  # a float only for infinity and NaN


class ObjectiveElement(NamedTuple):
    """The `value` of the expression `node` for one assignment of its `indices`."""

    node: ast.expr
    indices: Scope
    value: Number

    def build_at_most(self, threshold: ExactValue) -> Int:
        """Return the condition `value <= threshold`, which is false if `value` is NaN."""
        is_integer = isinstance(self.value, Int) and isinstance(threshold, Fraction)
        limit = math.floor(threshold) if is_integer else reals.from_number(threshold)
        return values.require_condition(operators.is_less(self.value, limit, or_equal=True))

    def build_equal(self, expected: ExactValue) -> Int:
        """Return the condition that `value` is `expected`, where -0 equals +0 and NaN equals NaN."""
        if expected == 0:
            return self.build_at_most(expected) & values.require_condition(
                operators.is_less(0, self.value, or_equal=True)
            )
        return values.require_condition(operators.is_equal(self.value, reals.from_number(expected)))


class AttainedValue(NamedTuple):
    """The exact `value` that `element` has for `model` in `lane`."""

    value: ExactValue
    element: ObjectiveElement
    model: LaneValues
    lane: int

    @property
    def is_nan(self) -> bool:
        return isinstance(self.value, float) and math.isnan(self.value)

    @property
    def rank(self) -> tuple[bool, ExactValue]:
        """A sort key in which NaN is greater than every number."""
        return self.is_nan, self.value


def _list_elements(evaluator: ClaimEvaluator, fragment: SourceFragment) -> list[tuple[ast.expr, Scope]]:
    """Return the expression and indices of each element of `fragment`.

    `max(EXPR for ...)` has the same maximum as `EXPR for ...`, whose elements are decided separately.
    """
    elements = []
    for node, indices in evaluator.iter_elements(fragment):
        scopes = []
        match node:
            case ast.Call(ast.Name("max"), [ast.GeneratorExp(item, loops) | ast.ListComp(item, loops)], []):
                is_builtin = callable((evaluator.names | indices)["max"])  # a `let` or port can hide it
                with evaluator.enter_fragment(fragment):
                    iterations = evaluator.iter_loop_scopes(loops, indices) if is_builtin else ()
                    scopes = [(item, scope) for scope in islice(iterations, limits.MAX_CLAIM_ELEMENTS + 1)]
        elements += scopes or [(node, indices)]
        with locate_errors(fragment.location):
            limits.check_limit(len(elements), limits.MAX_CLAIM_ELEMENTS, "elements in a claim")
    return elements


class Objective:
    """The elements of the expression `fragment`, for a program with `bindings` and the outputs in `result`.

    Attributes:
        domain_errors: The conditions under which an element is undefined.
    """

    def __init__(self, fragment: SourceFragment, bindings: PortBindings, result: SymbolicResult) -> None:
        self.fragment, self.bindings, self.result = fragment, bindings, result
        evaluator = build_claim_evaluator(bindings, result)
        self.elements: list[ObjectiveElement] = []
        for node, indices in _list_elements(evaluator, fragment):
            with locate_errors(fragment.location):
                value = values.require_number(evaluator.evaluate_fragment(fragment, indices, node))
            self.elements.append(ObjectiveElement(node, indices, value))
        self.domain_errors: list[DomainError] = evaluator.domain_errors
        self.is_integer = all(isinstance(element.value, Int) for element in self.elements)
        self._expand_lane = LaneExpander(bindings.code.wave_size)

    def build_violations(self, threshold: ExactValue) -> list[Int]:
        """Return, for each element, the condition that it is NaN or greater than `threshold`."""
        return [logical_not(element.build_at_most(threshold)) for element in self.elements]

    def evaluate_model(self, model: LaneValues, elements: list[ObjectiveElement]) -> AttainedValue:
        """Return the greatest value of `elements` for `model` over all lanes, in exact arithmetic."""
        return max(self._iter_values(model, elements), key=lambda attained: attained.rank)

    def _iter_values(self, model: LaneValues, elements: list[ObjectiveElement]) -> Iterator[AttainedValue]:
        roots = [to_real(element.value) for element in elements]
        for lane, constants in self._iter_lane_constants(model, roots):
            for element, constant in zip(elements, constants, strict=True):
                yield AttainedValue(evaluate_constant(constant) or Fraction(0), element, model, lane)

    def _iter_lane_constants(self, model: LaneValues, roots: list[Real]) -> Iterator[tuple[int, list[Real]]]:
        """Yield each lane that can differ from the earlier ones, with its values of `roots` for `model`."""
        wave_size = self.bindings.code.wave_size
        if involves_lanes(roots):
            for lane in range(wave_size):
                expanded = [self._expand_lane(root, lane) for root in roots]
                yield (
                    lane,
                    [
                        substitute_nodes([root], self._expand_lane.scatter_values(model, root))[0]
                        for root in expanded
                    ],
                )
            return
        variables = find_variables(roots)
        columns = [model.get(node) or [node.variable.default] * wave_size for node in variables]
        rows = list(zip(*columns, strict=True)) or [()]
        for row in dict.fromkeys(rows):
            evaluate_exactly = ExactEvaluator(dict(zip(variables, row, strict=True)).__getitem__)
            yield rows.index(row), list(map(evaluate_exactly, roots))
