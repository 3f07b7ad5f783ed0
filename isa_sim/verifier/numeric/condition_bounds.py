"""Bounds a condition on boxes with intervals, and its undecided comparisons with the error model."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import Int
from isa_sim.numbers.real_to_int import FloatRounding
from isa_sim.verifier.numeric.applicability import find_error_comparisons
from isa_sim.verifier.numeric.error_model import ErrorModel
from isa_sim.verifier.numeric.forms import bound_forms, combine_forms, restrict_forms
from isa_sim.verifier.numeric.interval_evaluator import IntervalEvaluator
from isa_sim.verifier.numeric.intervals import FALSE, UNKNOWN, Interval, Mask
from isa_sim.verifier.numeric.polynomials import Polynomial, PolynomialEvaluator


class ModelPlan(NamedTuple):
    """The choice of how the error model treats a condition. Every choice is sound."""

    comparisons: Mapping[
        Int, int
    ]  # each modeled `real_lt` node, and the index of its operand that is the limit
    scale_roundings: frozenset[Int]
    additive_choices: tuple[frozenset[Int], ...]  # each set of additive roundings is tried in turn


def _list_roundings(root: Node) -> list[Int]:
    return [node for node in sort_topologically([root]) if node.op in ("rounded", "rounded_integer")]


def _find_limit_index(comparison: Int) -> int:
    """Return the index of the operand of `comparison` that has fewer roundings."""
    return min((0, 1), key=lambda index: len(_list_roundings(comparison.args[index])))


def plan_error_model(condition: Int) -> ModelPlan:
    """Return the plan for `condition`.

    A rounding computes a scale if it has fewer variables than another. Of the other roundings, the coarsest
    are additive for an absolute bound, and then multiplicative for a relative bound.
    """
    roundings = _list_roundings(condition)
    variable_counts = {node: len(find_variables(node.args[:1])) for node in roundings}
    max_count = max(variable_counts.values(), default=0)
    precisions = {
        node: node.data.format.precision if isinstance(node.data, FloatRounding) else 0
        for node in roundings
        if variable_counts[node] == max_count
    }
    integers = frozenset(node for node in roundings if node.op == "rounded_integer")
    coarsest = integers.union(node for node in precisions if precisions[node] == min(precisions.values()))

    return ModelPlan(
        {node: _find_limit_index(node) for node in find_error_comparisons(condition)},
        frozenset(roundings).difference(precisions),
        tuple(dict.fromkeys([coarsest, integers])),
    )


def _replace_where(mask: Mask, new: Interval, old: Interval) -> Interval:
    return Interval(np.where(mask, new.lo, old.lo), np.where(mask, new.hi, old.hi))


class ConditionEvaluator(IntervalEvaluator):
    """An `IntervalEvaluator` that refines the comparisons in `plan` with the error model."""

    def __init__(self, variables: Mapping[Int, Interval], plan: ModelPlan) -> None:
        super().__init__(variables)
        self._comparisons = plan.comparisons
        self._polynomials = PolynomialEvaluator()
        self._models = [
            ErrorModel(self, self._polynomials, choice, plan.scale_roundings)
            for choice in plan.additive_choices
        ]

    def _apply_integer_rule(self, node: Int) -> Interval:
        truth = super()._apply_integer_rule(node)
        if node not in self._comparisons:
            return truth
        left, right = map(self.bound_real, node.args)
        is_finite = (left.nan | right.nan | left.infinite | right.infinite).hi == 0
        for model in self._models:
            if (mask := is_finite & ~truth.is_point).any():
                truth = _replace_where(mask, self._compare_forms(node, model, mask), truth)
        return truth

    def _compare_forms(self, comparison: Int, limit_model: ErrorModel, mask: Mask) -> Interval:
        """Return the truth value of `comparison` in the boxes in `mask`, where its operands are finite.

        Each form of the limit in `limit_model` is compared with the error in each model, because a limit such
        as `max(abs(x) / 16, s / 1024)` is relative in one form and absolute in the other.
        """
        limit_index = self._comparisons[comparison]
        limit, error = comparison.args[limit_index], comparison.args[1 - limit_index]

        def compare_limit(polynomial: Polynomial, limit_mask: Mask) -> Interval:
            truth = UNKNOWN
            for model in self._models:
                if (undecided := limit_mask & ~truth.is_point).any():
                    operands = [model.get_forms(error)]
                    operands.insert(limit_index, [(polynomial, undecided)])
                    refined = bound_forms(combine_forms("sub", *operands), self._is_negative)
                    truth = _replace_where(undecided, refined, truth)
            return truth

        return bound_forms(restrict_forms(limit_model.get_forms(limit), mask), compare_limit)

    def _is_negative(self, polynomial: Polynomial, _: Mask) -> Interval:
        return self._polynomials.bound_with_sums(polynomial).is_less(FALSE)
