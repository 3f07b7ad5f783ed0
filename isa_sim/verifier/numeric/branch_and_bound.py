"""A complete search that bisects boxes of inputs, prunes them with intervals and enumerates small ones."""

import itertools
import math
from collections.abc import Mapping

import numpy as np

from isa_sim.ir.demanded_bits import compute_support, find_variables
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import Int
from isa_sim.numbers.float_mode import check_float_mode
from isa_sim.support.deadline import Deadline, Undecided
from isa_sim.verifier.numeric.applicability import MAX_VARIABLE_BITS
from isa_sim.verifier.numeric.boxes import Boxes, Indices, PointEvaluator, Table
from isa_sim.verifier.numeric.condition_bounds import ConditionEvaluator, plan_error_model
from isa_sim.verifier.numeric.dependencies import DependencyAnalysis
from isa_sim.verifier.numeric.field_rewriting import clear_unused_signs
from isa_sim.verifier.numeric.interval_evaluator import IntervalEvaluator
from isa_sim.verifier.numeric.intervals import Interval, Mask
from isa_sim.verifier.numeric.scaling import ScalingAnalysis
from isa_sim.verifier.numeric.variable_scales import infer_variable_scales

_BATCH_SIZE = 4096
_MIN_BATCH_SIZE = (
    _BATCH_SIZE // 4
)  # a smaller batch is merged with the next, to amortize the cost of each node
_MIN_LEAF_BITS, _MAX_LEAF_BITS = 6, 11  # bisecting a box costs as much as evaluating about 2**9 points
_MAX_SMALL_BOX_COUNT = 40_000  # bisecting this many costs as much as compiling the kernel
_MAX_TRIED_VARIABLES = 3
_MAX_UNTESTED_BISECTIONS, _MAX_UNTESTED_BOXES = 3, 128  # so few boxes cost no more to bound than one does
_MAX_RANKED_MODELS = 1 << 14
_MAX_OVERRUN_FACTOR = 2  # the search stops if its estimated duration exceeds the timeout by this factor


class _DurationEstimate:
    """Knuth's estimate of the duration of a tree search, from the batches on its first path to a leaf."""

    def __init__(self) -> None:
        self._level_batch_count, self._branching_seconds = 1, 0.0
        self.seconds, self.is_final = math.inf, False

    def record_batch(self, branching_seconds: float, enumeration_seconds: float, child_count: int) -> None:
        """Record a batch with `child_count` child batches, and the duration of both ways to search it."""
        if not self.is_final:
            level_seconds = enumeration_seconds * self._level_batch_count
            self.seconds = min(self.seconds, self._branching_seconds + level_seconds)
            self._branching_seconds += branching_seconds * self._level_batch_count
            self._level_batch_count *= child_count
            if child_count == 0:
                self.finish_path()

    def finish_path(self) -> None:
        self.seconds, self.is_final = min(self.seconds, self._branching_seconds), True


class BranchAndBound:
    """The search for a model of `condition`, which must satisfy `is_searchable`.

    Boxes with few free bits, at most `max_leaf_bits`, are enumerated on up to `thread_count` threads.
    """

    def __init__(self, condition: Int, thread_count: int = 1, max_leaf_bits: int = _MAX_LEAF_BITS) -> None:
        self._variables = find_variables([condition])
        self._condition, self._max_leaf_bits = clear_unused_signs(condition), max_leaf_bits
        self._points = PointEvaluator(self._condition, self._variables, thread_count)
        self._fraction_bits, self._binade_sizes = infer_variable_scales(self._condition, self._variables)
        self._plan = plan_error_model(self._condition)
        self._rng = np.random.default_rng(0)
        self._small_box_count = 0

    @np.errstate(all="ignore")
    def find_model(self, deadline: Deadline) -> dict[Int, int] | None:
        """Return a model, or None if there is none.

        The search is depth-first over batches of random boxes, so its first descent both samples the deepest
        boxes and estimates the total cost. Raise `Undecided` at `deadline`, or if the estimate exceeds it.
        """
        check_float_mode()
        support = compute_support([self._condition])
        masks = np.array([support.get(node, 0) for node in self._variables], np.uint32)[:, None]
        stack, estimate = [Boxes.from_masks(np.zeros_like(masks), masks)], _DurationEstimate()
        max_seconds = _MAX_OVERRUN_FACTOR * deadline.remaining_seconds
        while stack:
            deadline.check_expiry()
            if estimate.is_final and estimate.seconds > max_seconds:
                raise Undecided(f"interval branch and bound would take about {estimate.seconds:.2g} s")
            boxes = stack.pop()
            while stack and len(boxes) < _MIN_BATCH_SIZE:
                boxes = Boxes.concatenate([boxes, stack.pop()])
                estimate.finish_path()
            is_leaf = self._select_leaves(boxes)
            if (models := self._search_points(boxes[is_leaf], boxes[~is_leaf])) is not None:
                return dict(zip(self._variables, self._select_model(models), strict=True))
            start_seconds = deadline.elapsed_seconds
            batches = [] if is_leaf.all() else self._split_batches(self._branch_boxes(boxes[~is_leaf]))
            seconds = deadline.elapsed_seconds - start_seconds + self._points.estimate_seconds(boxes[is_leaf])
            estimate.record_batch(seconds, self._points.estimate_seconds(boxes), len(batches))
            stack += batches
        return None

    def _select_leaves(self, boxes: Boxes) -> Mask:
        """Return which of `boxes` to enumerate.

        The first small boxes are bisected further, because enumeration is slow until its kernel is compiled.
        """
        bit_counts = boxes.count_free_bits()
        is_small = bit_counts <= self._max_leaf_bits
        self._small_box_count += int(is_small.sum())
        return is_small & ((bit_counts <= _MIN_LEAF_BITS) | (self._small_box_count > _MAX_SMALL_BOX_COUNT))

    def _split_batches(self, boxes: Boxes) -> list[Boxes]:
        """Return `boxes` in random batches of equal size."""
        batch_count, order = -(-len(boxes) // _BATCH_SIZE), self._rng.permutation(len(boxes))
        return [boxes[order[index::batch_count]] for index in range(batch_count)]

    def _search_points(self, leaves: Boxes, others: Boxes) -> Table | None:
        """Return models among all points of `leaves` and one point of each of `others`, or None."""
        for points in itertools.chain([others.sample_points(self._rng)], leaves.iter_point_tables()):
            if (models := self._points.find_models(points)).size:
                return models
        return None

    def _bind_variables(self, boxes: Boxes) -> Mapping[Int, Interval]:
        return dict(zip(self._variables, boxes.to_intervals(), strict=True))

    def _bound_boxes(self, boxes: Boxes) -> tuple[Boxes, Mask]:
        """Return `boxes` with each irrelevant variable fixed, and False for each box that can be pruned.

        Both steps preserve a model with the least sum of encodings, if there is any model.
        """
        evaluator = ConditionEvaluator(self._bind_variables(boxes), self._plan)
        is_feasible = (evaluator.bound_integer(self._condition).hi != 0) & ~self._find_scaled_copies(
            boxes, evaluator
        )
        is_relevant, has_threshold = DependencyAnalysis(evaluator, self._variables).classify_variables(
            self._condition
        )
        free_masks = boxes.free_masks * is_relevant
        return Boxes(boxes.bases, free_masks, has_threshold & (free_masks != 0)), is_feasible

    def _find_scaled_copies(self, boxes: Boxes, evaluator: IntervalEvaluator) -> Mask:
        """Return the `boxes` in which halving the float variables never changes the condition."""
        steps = self._binade_sizes * (boxes.bases >= self._binade_sizes)
        # Boxes within a binade are left to the intervals, because their ancestors were already tested.
        is_copy: Mask = ((steps > 0) & (boxes.free_masks >= steps // 2)).any(axis=0)
        if is_copy.any():
            offsets = dict(zip(self._variables, -1.0 * steps, strict=True))
            analysis = ScalingAnalysis(evaluator, self._bind_variables(boxes), offsets)
            is_copy &= analysis.get_offset(self._condition) == 0
        return is_copy

    def _rank_variables(self, boxes: Boxes) -> Indices:
        """Return the rows of the variables in each of `boxes`, in the order in which to bisect them."""
        widths = (
            np.frexp(boxes.free_masks)[1] - self._fraction_bits + 2 * MAX_VARIABLE_BITS * boxes.is_preferred
        )
        return np.argsort(np.where(boxes.free_masks != 0, -widths, np.inf), axis=0, kind="stable")

    def _branch_boxes(self, boxes: Boxes) -> Boxes:
        """Bisect each of `boxes`, and return the halves that may contain a model.

        The first choice is a variable with a threshold, or else the one with the widest relative range. If
        that prunes neither half, a later choice that prunes one replaces it.
        """
        for _ in range(_MAX_UNTESTED_BISECTIONS):
            if 2 * len(boxes) <= _MAX_UNTESTED_BOXES and boxes.count_free_bits().min() > 1:
                boxes = boxes.bisect_variables(self._rank_variables(boxes)[0])
        rankings = self._rank_variables(boxes)[:_MAX_TRIED_VARIABLES]
        # A candidate is a box and a variable with a free bit. Those of one box are adjacent, in ranked order.
        box_indices, ranks = np.nonzero(np.take_along_axis(boxes.free_masks, rankings, axis=0).T)
        halves, is_feasible = self._bound_boxes(
            boxes[box_indices].bisect_variables(rankings[ranks, box_indices])
        )
        prunes_nothing = is_feasible.reshape(2, -1).all(axis=0)
        order = np.lexsort((prunes_nothing, box_indices))
        chosen = order[ranks == 0]  # the first candidate of each box in `order`
        kept = np.concatenate([chosen, chosen + len(ranks)])
        return halves[kept[is_feasible[kept]]]

    def _select_model(self, models: Table) -> list[int]:
        """Return the one of `models` in which the operands of the largest comparison differ most."""
        models = models[:, :: -(-models.shape[1] // _MAX_RANKED_MODELS)]
        comparisons = [node for node in sort_topologically([self._condition]) if node.op == "real_lt"]
        index = 0
        if comparisons:
            objective = max(comparisons, key=lambda node: len(sort_topologically([node])))
            evaluator = IntervalEvaluator(
                self._bind_variables(Boxes.from_masks(models, np.zeros_like(models)))
            )
            left, right = (evaluator.bound_real(arg).signed_value for arg in objective.args)
            index = int(abs(left - right).lo.argmax())
        return models[:, index].tolist()  # type: ignore[no-any-return]
