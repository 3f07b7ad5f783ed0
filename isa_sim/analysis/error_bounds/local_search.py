"""An evolutionary search for an input with a large value. It only yields lower bounds."""

import numpy as np

from isa_sim.analysis.error_bounds.element_evaluator import ElementEvaluator
from isa_sim.numbers.variables import find_variable_format
from isa_sim.support.deadline import Deadline
from isa_sim.verifier.counterexample_search import LaneValues
from isa_sim.verifier.sampling import EncodingArray, generate_corner_cases

_POPULATION_SIZE = 64
_MAX_CANDIDATES, _MAX_ENCODINGS = 1 << 14, 1 << 20  # in one generation
_MAX_GENERATIONS, _MAX_STALLED_GENERATIONS, _MAX_STALLED_REDUCED_GENERATIONS = 60, 5, 16
_MAX_MUTATIONS = 3
_CORNER_CASE_COUNT = 1 << 12


def improve_model(
    evaluator: ElementEvaluator, model: LaneValues, lane: int, deadline: Deadline
) -> LaneValues:
    """Return a model whose value is at least that of `model` in `lane`, apart from rounding to f64.

    If most variables end at their defaults, as in a block, a longer search over the others follows.
    """
    start = evaluator.build_candidate(model, lane)
    best = _LocalSearch(evaluator).improve_candidate(start, deadline, _MAX_STALLED_GENERATIONS)
    model = model | evaluator.build_model(best)
    reduced = evaluator.fix_defaults(best)
    if (
        0 < 2 * len(reduced.variables) < len(evaluator.variables)
        and reduced.lane_count == evaluator.lane_count
    ):
        start = reduced.build_candidate(model, lane)
        best = _LocalSearch(reduced).improve_candidate(start, deadline, _MAX_STALLED_REDUCED_GENERATIONS)
        model |= reduced.build_model(best)
    return model


class _LocalSearch:
    """Maximizes the element of `evaluator` by mutating the best candidates. The results are reproducible."""

    def __init__(self, evaluator: ElementEvaluator) -> None:
        self.evaluator, self._rng = evaluator, np.random.default_rng(0)
        variables = evaluator.variables
        self._masks = np.array([node.possible_bits for node in variables], np.uint64)
        self._widths = np.array([node.width for node in variables], np.uint64)
        self._is_uniform = np.array([node.variable.uniform for node in variables])
        # Most unspecified values, such as NaN payloads, have no effect, so together they count as one input.
        is_input = np.array([node.variable.kind == "input" for node in variables])
        self._base_weights = np.where(is_input, 1, 1 / max(1, (~is_input).sum()))
        self._base_weights /= self._base_weights.sum()
        self._defaults = np.array([node.variable.default for node in variables], np.uint64)
        kinds = [(node.width, find_variable_format(node)) for node in variables]
        rows = {kind: row for row, kind in enumerate(dict.fromkeys(kinds))}
        self._corner_cases = np.stack(
            [generate_corner_cases(width, fmt, _CORNER_CASE_COUNT, self._rng) for width, fmt in rows]
        )
        self._corner_case_rows = np.array([rows[kind] for kind in kinds])
        encoding_count = evaluator.lane_count * len(variables)
        self._candidate_count = max(64, min(_MAX_CANDIDATES, _MAX_ENCODINGS // encoding_count))

    def improve_candidate(
        self, start: EncodingArray, deadline: Deadline, max_stalled_count: int
    ) -> EncodingArray:
        """Return the best candidate found from `start` before `deadline`.

        The search ends at a NaN, or after `max_stalled_count` generations without an improvement.
        `start` must satisfy the assumptions, and the result does too.
        """
        population, best_score, stalled_count = start[None], -np.inf, 0
        for _ in range(_MAX_GENERATIONS):
            children = self._mutate_candidates(population)
            if stalled_count == 1:  # some values arise only if many variables change together
                children = np.concatenate([children, self._generate_candidates()])
            candidates = np.concatenate([population, children])
            lane_values, is_valid = self.evaluator.evaluate_candidates(candidates)
            candidates, scores = candidates[is_valid], lane_values[is_valid].max(axis=1)
            # Of the candidates with equal scores, the sparsest survives. NaN is sorted last.
            order = np.argsort((candidates != self._defaults).sum(axis=(1, 2)), kind="stable")
            distinct_scores, indices = np.unique(scores[order], return_index=True)
            population = candidates[order[indices[-_POPULATION_SIZE:]]]
            stalled_count = 0 if distinct_scores[-1] > best_score else stalled_count + 1
            best_score = distinct_scores[-1]
            if np.isnan(best_score) or stalled_count == max_stalled_count or deadline.is_expired:
                break
        return population[-1]  # type: ignore[no-any-return]

    def _sample_corner_cases(self, columns: EncodingArray) -> EncodingArray:
        """Return a random corner case for the variable of each index in `columns`."""
        indices = self._rng.integers(0, _CORNER_CASE_COUNT, columns.shape)
        return self._corner_cases[self._corner_case_rows[columns], indices]  # type: ignore[no-any-return]

    def _generate_candidates(self) -> EncodingArray:
        """Return candidates that have an independent corner case for each variable, equal in all lanes."""
        columns = np.tile(np.arange(len(self._masks), dtype=np.uint64), (self._candidate_count, 1, 1))
        return np.repeat(self._sample_corner_cases(columns), self.evaluator.lane_count, axis=1)

    def _mutate_candidates(self, population: EncodingArray) -> EncodingArray:
        """Return random members of `population`, each with up to `_MAX_MUTATIONS` variables changed."""
        rng, count = self._rng, self._candidate_count
        children = population[rng.integers(0, len(population), count)]
        # In a block, few elements determine the value. The sparse survivors show which.
        is_set = population != self._defaults
        shares = (is_set / np.maximum(1, is_set.sum(axis=(1, 2), keepdims=True))).mean(axis=0).sum(axis=0)
        weights = 2 * shares + self._base_weights
        for mutation in range(_MAX_MUTATIONS):
            rows = np.arange(count >> mutation)
            columns, source_columns = rng.choice(len(weights), (2, len(rows)), p=weights / weights.sum())
            lanes = rng.integers(0, self.evaluator.lane_count, len(rows))
            old, masks = children[rows, lanes, columns], self._masks[columns]
            step = np.uint64(1) << rng.integers(0, np.maximum(self._widths[columns], 1), dtype=np.uint64)
            random_bits = rng.integers(0, 1 << 64, len(rows), np.uint64) & (step << np.uint64(1)) - 1
            copied = children[rows, lanes, source_columns]
            choices = [
                self._sample_corner_cases(columns),
                old + step,
                old - step,
                old ^ random_bits,
                copied ^ random_bits,
                np.zeros_like(old),
            ]
            new = np.choose(rng.integers(0, len(choices), len(rows)), choices) & masks
            children[rows, lanes, columns] = new
            in_all_lanes = self._is_uniform[columns] | (rng.random(len(rows)) < 0.5)
            children[rows[in_all_lanes], :, columns[in_all_lanes]] = new[in_all_lanes, None]
        # Resetting a random subset of the variables lets sparser candidates replace equally good ones.
        resets = population[-1 - rng.integers(0, min(8, len(population)), count // 8)]
        is_reset = rng.random(resets.shape) < rng.random((len(resets), 1, 1))
        is_reset[..., self._is_uniform] = is_reset[:, :1, self._is_uniform]
        return np.concatenate([children, np.where(is_reset, self._defaults, resets)])
