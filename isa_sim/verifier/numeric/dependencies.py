"""Finds the variables that can change a node's value within each box."""

from functools import reduce

import numpy as np
import numpy.typing as npt

from isa_sim.ir.integers import Int
from isa_sim.numbers.reals import Real, is_constant_node
from isa_sim.verifier.numeric.applicability import MAX_VARIABLE_COUNT
from isa_sim.verifier.numeric.field_rewriting import distribute_over_select, list_bit_runs
from isa_sim.verifier.numeric.interval_evaluator import IntervalEvaluator, split_encoding
from isa_sim.verifier.numeric.intervals import Mask

# For each box, the low half has a bit for each relevant variable, and the high half for each threshold.
type _VariableSets = npt.NDArray[np.uint32]


class DependencyAnalysis:
    """The dependencies on `variables` in the boxes of `evaluator`.

    A node that is constant in a box depends on nothing, and a selection does not depend on an unused arm.
    """

    def __init__(self, evaluator: IntervalEvaluator, variables: list[Int]) -> None:
        self._evaluator, self._variable_count = evaluator, len(variables)
        self._sets: dict[Int | Real, _VariableSets] = {
            node: np.array([1 << index], np.uint32) for index, node in enumerate(variables)
        }

    def classify_variables(self, root: Int) -> tuple[Mask, Mask]:
        """Return two tables with a row for each variable and a column for each box.

        The first is False if the variable cannot change `root`. The second is True if the variable has a
        *threshold*: it alone decides a comparison with a constant that is undecided in the box.
        """
        sets, indices = self._get_sets(root), np.arange(self._variable_count, dtype=np.uint32)[:, None]
        return sets >> indices & 1 != 0, sets >> indices + MAX_VARIABLE_COUNT & 1 != 0

    def _get_sets(self, node: Int | Real) -> _VariableSets:
        if node not in self._sets:
            is_varying = ~self._is_constant(node)
            operand_sets = self._get_operand_sets(node) if is_varying.any() else []
            sets = reduce(np.bitwise_or, operand_sets, np.zeros(1, np.uint32)) * is_varying
            if node.op in ("lt", "real_lt") and any(map(is_constant_node, node.args)):
                relevant = sets << MAX_VARIABLE_COUNT
                sets |= relevant * (np.bitwise_count(relevant) == 1)
            self._sets[node] = sets
        return self._sets[node]

    def _is_constant(self, node: Int | Real) -> Mask:
        if isinstance(node, Int):
            return self._evaluator.bound_integer(node).is_point
        value = self._evaluator.bound_real(node)
        return value.negative.is_point & value.nan.is_point & (value.magnitude.is_point | (value.nan.lo > 0))

    def _get_operand_sets(self, node: Int | Real) -> list[_VariableSets]:
        if isinstance(node, Int) and (rewritten := distribute_over_select(node)) is not node:
            return [self._get_sets(rewritten)]
        operands = node.args
        if node.op in ("select", "real_select"):
            truth = self._evaluator.bound_integer(operands[0])
            arms = zip(operands, (truth.lo < truth.hi, truth.hi > 0, truth.lo == 0), strict=True)
            return [self._get_sets(arm) * is_used for arm, is_used in arms if is_used.any()]
        if isinstance(node, Real) and node.op == "decode":
            operands = split_encoding(node.format, operands[0])[:2]
        elif isinstance(node, Int) and node.op == "fields":
            operands = tuple(run.source if value is node else value for run, value in list_bit_runs(node))
        return [self._get_sets(operand) for operand in operands]
