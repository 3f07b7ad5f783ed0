"""Approximate evaluation of one element of an objective on many inputs, for local search and for plots."""

from functools import cached_property
from typing import Self

import numpy as np
import numpy.typing as npt

from isa_sim.analysis.batch_evaluation import BatchEvaluator
from isa_sim.analysis.error_bounds.objective import ObjectiveElement
from isa_sim.analysis.error_bounds.thresholds import encode_as_f64
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int, build_constant, conjoin
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.verifier.counterexample_search import AssumptionIndex, LaneValues
from isa_sim.verifier.lane_expansion import involves_lanes
from isa_sim.verifier.sampling import EncodingArray

FloatArray = npt.NDArray[np.float64]
BoolArray = npt.NDArray[np.bool_]
MAX_VARIABLE_BITS = 64


class ElementEvaluator:
    """Evaluates the f64 encoding `value` and the condition `premise`, in a wave of `wave_size` lanes.

    A *candidate* is an array of encodings with the shape `(lane_count, len(variables))`.

    Attributes:
        variables: The variables of `value` and `premise`.
        lane_count: `wave_size` if lanes interact, and otherwise 1, which represents equal lanes.
    """

    def __init__(self, value: Int, premise: Int, wave_size: int) -> None:
        self._roots = [value, premise]
        self.variables, self._wave_size = find_variables(self._roots), wave_size
        self.lane_count = wave_size if involves_lanes(self._roots) else 1

    @classmethod
    def from_element(cls, element: ObjectiveElement, assumptions: AssumptionIndex, wave_size: int) -> Self:
        """Return the evaluator of `element` and of the `assumptions` that are connected to it."""
        value = encode_as_f64(element.value)
        return cls(value, conjoin(assumptions.find_connected_assumptions(value)), wave_size)

    def fix_defaults(self, candidate: EncodingArray) -> Self:
        """Return the evaluator without the variables that have their default value in `candidate`."""
        constants = {
            node: build_constant(node.variable.default)
            for node, lane_values in zip(self.variables, candidate.T, strict=True)
            if (lane_values == node.variable.default).all()
        }
        value, premise = substitute_nodes(self._roots, constants)
        return type(self)(value, premise, self._wave_size)

    @property
    def is_supported(self) -> bool:
        """Whether there is a variable to vary, and each variable fits in an array element."""
        return bool(self.variables) and all(node.width <= MAX_VARIABLE_BITS for node in self.variables)

    @cached_property
    def _evaluate_rows(self) -> BatchEvaluator:
        return BatchEvaluator(self._roots, self.variables)

    def build_candidate(self, model: LaneValues, lane: int) -> EncodingArray:
        """Return the candidate for `model`. If lanes do not interact, it has the values of `lane`."""
        columns = [model.get(node) or [node.variable.default] * self._wave_size for node in self.variables]
        lanes = np.array(columns, np.uint64).T
        return lanes if self.lane_count > 1 else lanes[lane : lane + 1]

    def build_model(self, candidate: EncodingArray) -> LaneValues:
        """Return the values of `variables` in `candidate`, for each lane of the wave."""
        lanes = np.broadcast_to(candidate, (self._wave_size, len(self.variables)))
        return dict(zip(self.variables, lanes.T.tolist(), strict=True))

    def evaluate_candidates(self, candidates: EncodingArray) -> tuple[FloatArray, BoolArray]:
        """Return each candidate's value in each lane, rounded to f64, and whether the assumptions hold."""
        results = self._evaluate_rows(candidates.reshape(-1, len(self.variables)))
        results = results.reshape(len(candidates), self.lane_count, 2)
        return results[..., 0].view(np.float64), np.asarray(results[..., 1].all(axis=1))
