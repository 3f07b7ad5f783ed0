"""A search for models near the inputs at which a rounding or a comparison changes its result.

Two ways to compute a rounded value, such as `x * rcp(s)` and `x / s`, differ only within a few ulps of a
rounding boundary. Random samples almost never land there, but bisection on one variable does.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from isa_sim.backends.interpreter.table_evaluation import EncodingArray, TableEvaluator
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import Int, all_ones
from isa_sim.numbers.reals import Real
from isa_sim.numbers.variables import find_variable_format
from isa_sim.support.deadline import Deadline, check_deadline
from isa_sim.verifier.corner_cases import from_ordinals, get_ordinal_masks, to_ordinals
from isa_sim.verifier.sample_domains import find_constraints
from isa_sim.verifier.sample_tables import SampleGenerator
from isa_sim.verifier.sampling import select_model

IndexArray = npt.NDArray[np.int64]

_ROUNDING_OPS, _COMPARISON_OPS = ("rounded", "rounded_integer"), ("real_lt", "lt")
_MAX_ROUNDINGS, _MAX_COMPARISONS = 16, 8
_VARIABLES_PER_TARGET = 32
_MIN_ROWS, _MAX_ROWS = 256, 2048
_OPERATIONS_PER_STEP = 1 << 24  # the rows of a round are limited so that one evaluation takes about 2 ms
_MAX_ROUNDS = 48
_QUOTIENT_TIMEOUT_SECONDS = 0.25
_NEIGHBOR_OFFSETS = (-1, 2, -2, 3)  # from the ordinal just below a boundary
_ONE = np.uint64(1)


def _select_targets(nodes: Sequence[Any], rng: np.random.Generator) -> tuple[list[Int], list[Int]]:
    """Return the roundings and the comparisons to steer among `nodes`: all, or a sample if there are many.

    The sample is spread over the kinds of operation, so that the links of a long chain do not crowd out the
    one rounding that follows it.
    """

    def sample_nodes(ops: tuple[str, ...], max_count: int) -> list[Int]:
        kinds = defaultdict(list)
        for node in nodes:
            if node.op in ops:
                kinds[node.op, node.data, *(arg.op for arg in node.args)].append(node)
        ranked = [
            (rank, members[index])
            for members in kinds.values()
            for rank, index in enumerate(rng.permutation(len(members))[:max_count])
        ]
        return [node for _, node in sorted(ranked, key=lambda item: item[0])[:max_count]]

    return sample_nodes(_ROUNDING_OPS, _MAX_ROUNDINGS), sample_nodes(_COMPARISON_OPS, _MAX_COMPARISONS)


class _BoundarySearch:
    """Rows of samples for `condition`, each of which steers one target by changing one variable at a time."""

    def __init__(
        self, condition: Int, roundings: list[Int], comparisons: list[Int], rng: np.random.Generator
    ) -> None:
        self._rng, targets = rng, [*roundings, *comparisons]
        self._evaluator = TableEvaluator([condition, *(node - min(node.lo, 0) for node in targets)])
        columns = self._evaluator.columns
        self._generator = SampleGenerator(columns, find_constraints(condition), rng)
        masks = [
            (*get_ordinal_masks(min(node.width, 64), find_variable_format(node)), node.hi & all_ones(64))
            for node, limbs in columns.items()
            for _ in limbs
        ]
        self._sign_bits, self._negative_masks, self._max_ordinals = np.array(masks, np.uint64).T
        self._steered_columns = np.array([self._sample_columns(target) for target in targets])
        weights = np.array(
            [4 / len(roundings) for _ in roundings] + [1 / len(comparisons) for _ in comparisons]
        )
        self._target_probabilities = weights / weights.sum()
        row_cost = self._evaluator.operation_count + 32 * self._evaluator.column_count
        self._row_count = min(_MAX_ROWS, max(_MIN_ROWS, _OPERATIONS_PER_STEP // row_cost))
        self._table = np.empty((0, self._evaluator.column_count), np.uint64)
        self._targets: IndexArray = np.empty(0, np.int64)  # for each row, the index of its target
        self.model: dict[Int, int] | None = None

    def _sample_columns(self, target: Int) -> list[int]:
        """Return columns of variables of `target`. Random walks favor the variables that are close to it."""
        columns = []
        choices = iter(self._rng.integers(0, 1 << 30, _VARIABLES_PER_TARGET * 64).tolist())
        for _ in range(_VARIABLES_PER_TARGET):
            node: Any = target
            while args := [arg for arg in node.args if not _is_constant(arg)]:
                node = args[next(choices, 0) % len(args)]
            columns.append(self._evaluator.columns[node].start if node.op == "var" else 0)
        return columns

    def _evaluate_targets(self, table: EncodingArray, targets: IndexArray) -> EncodingArray:
        """Return the value of each row's target, and record a model if `table` contains one."""
        results = self._evaluator(table)
        if self.model is None:
            self.model = select_model(self._evaluator, table[results[:, 0] != 0])
        return results[np.arange(len(table)), targets + 1]

    def run_round(self) -> None:
        """Move each row to a boundary of its target, and evaluate the condition on both sides of it.

        Some rows continue from the previous round. Another variable then brings the operand closer to the
        same boundary than the first one could, as the addend of a fused multiply-add does.
        """
        rng, row_count = self._rng, self._row_count
        kept_rows = rng.permutation(len(self._table))[: row_count // 3]
        table = rng.permutation(self._generator.generate_table(row_count))
        targets = rng.choice(len(self._target_probabilities), row_count, p=self._target_probabilities)
        table[: len(kept_rows)], targets[: len(kept_rows)] = self._table[kept_rows], self._targets[kept_rows]
        rows = np.arange(row_count)
        columns = self._steered_columns[targets, rng.integers(0, _VARIABLES_PER_TARGET, row_count)]
        masks, max_ordinals = (
            (self._sign_bits[columns], self._negative_masks[columns]),
            self._max_ordinals[columns],
        )

        def evaluate_at(ordinals: EncodingArray) -> EncodingArray:
            table[rows, columns] = from_ordinals(ordinals & max_ordinals, *masks)
            return self._evaluate_targets(table, targets)

        near = to_ordinals(table[rows, columns], *masks)
        far = to_ordinals(rng.permutation(self._generator.generate_table(row_count))[rows, columns], *masks)
        near_values, far_values = evaluate_at(near), evaluate_at(far)
        has_boundary = near_values != far_values
        keeps_near_value = rows < len(kept_rows)
        while self.model is None:
            check_deadline()
            low, high = np.minimum(near, far), np.maximum(near, far)
            if not (has_boundary & (high - low > 1)).any():
                break
            middle = low + (high - low >> _ONE)
            values = evaluate_at(middle)
            # If both halves contain a boundary, a random one is searched, except in a continued row.
            is_either_half = (values != far_values) & ~keeps_near_value & (rng.random(row_count) < 0.5)
            moves_near = (values == near_values) | is_either_half
            near, near_values = np.where(moves_near, middle, near), np.where(moves_near, values, near_values)
            far, far_values = np.where(moves_near, far, middle), np.where(moves_near, far_values, values)
        for offset in _NEIGHBOR_OFFSETS:
            evaluate_at(np.minimum(near, far) + np.int64(offset).astype(np.uint64))
        table[rows, columns] = from_ordinals(near, *masks)
        self._table, self._targets = table[has_boundary], targets[has_boundary]


def _is_constant(node: Node) -> bool:
    return node.is_constant if isinstance(node, Real) else node.op == "const"


def find_model_at_boundaries(condition: Int, timeout_seconds: float) -> dict[Int, int] | None:
    """Return a model of `condition` from the neighborhoods of its rounding boundaries, or None.

    Rounds are repeated until `timeout_seconds` of CPU time have passed. None is inconclusive.
    """
    deadline, rng = Deadline(timeout_seconds, time.thread_time), np.random.default_rng(0)
    roundings, comparisons = _select_targets(sort_topologically([condition]), rng)
    if not roundings and not any(node.op == "real_lt" for node in comparisons):
        return None
    search = _BoundarySearch(condition, roundings, comparisons, rng)
    for _ in range(_MAX_ROUNDS):
        search.run_round()
        if search.model is not None or deadline.is_expired:
            break
    return search.model


def _is_power_of_two(real: Real) -> bool:
    if real.op == "decode":
        return not real.args[0].possible_bits >> real.format.padding & all_ones(real.format.mantissa_bits)
    return real.bounds.is_dyadic and real.bounds.precision <= 1


def find_model_at_scaled_ties(condition: Int) -> dict[Int, int] | None:
    """Run a short `find_model_at_boundaries` if `condition` rounds a quotient or an inexact product.

    The solver is slow on those conditions, and their models are typically ties. Others cost one traversal.
    """
    nodes = sort_topologically([condition])
    if not any(node.op in _ROUNDING_OPS for node in nodes):
        return None
    products = [node for node in nodes if node.op == "real_mul" and not any(map(_is_power_of_two, node.args))]
    if any(node.op in ("real_div", "approximation") for node in nodes) or not all(
        node.bounds.is_dyadic for node in products
    ):
        return find_model_at_boundaries(condition, _QUOTIENT_TIMEOUT_SECONDS)
    return find_model_at_boundaries(condition, 0) if products else None
