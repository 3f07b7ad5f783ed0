"""The search that narrows the interval between an attained and a proved bound of an objective."""

import math
from collections.abc import Sequence
from fractions import Fraction

from isa_sim.analysis.error_bounds import thresholds
from isa_sim.analysis.error_bounds.element_evaluator import ElementEvaluator
from isa_sim.analysis.error_bounds.local_search import improve_model
from isa_sim.analysis.error_bounds.objective import AttainedValue, ExactValue, Objective, ObjectiveElement
from isa_sim.ir.integers import ONE, Int
from isa_sim.support.deadline import (
    Deadline,
    Undecided,
    check_deadline,
    enforce_timeout,
    get_remaining_seconds,
)
from isa_sim.verifier.counterexample_search import AssumptionIndex, CounterexampleSearch, LaneValues

_MAX_SAMPLED_ELEMENTS = 4
_MAX_CONSECUTIVE_IMPROVEMENTS = 4  # after this many, each improvement is followed by a bisection step
_BINADE_STEP_BITS = 52  # 2**52 f64 steps double a value
# Fractions of the remaining time.
_LOCAL_SEARCH_FRACTION, _EXACT_ATTEMPT_FRACTION, _RELAXED_QUERY_FRACTION = 1 / 8, 2 / 3, 1 / 3


class Maximization:
    """The bounds on the greatest value of `objective`, over the inputs that `search` allows.

    Each query asks for an input whose value is NaN or exceeds a threshold. A model raises the lower bound,
    and unsatisfiability makes the threshold an upper bound. The bounds remain valid after a timeout.

    Attributes:
        best: The greatest value found so far, or a NaN.
        upper: A value that no element exceeds for any input.
        exact_query_error: The reason why the lower bound was not proved to be the maximum, if it was not.
    """

    def __init__(
        self, objective: Objective, search: CounterexampleSearch, assumptions: Sequence[Int]
    ) -> None:
        self._objective, self._search, self._assumptions = objective, search, AssumptionIndex(assumptions)
        self._evaluators: dict[int, ElementEvaluator] = {}
        self.best: AttainedValue | None = None
        self.upper: ExactValue = math.inf
        self.is_finished = False
        self.exact_query_error: Undecided | None = None
        if objective.is_integer:
            ranges = (element.value.hi for element in objective.elements if isinstance(element.value, Int))
            self.upper = Fraction(max(ranges))

    @property
    def lower(self) -> ExactValue:
        return self.best.value if self.best else -math.inf

    def get_evaluator(self, element: ObjectiveElement) -> ElementEvaluator:
        if element.value.serial not in self._evaluators:
            wave_size = self._objective.bindings.code.wave_size
            self._evaluators[element.value.serial] = ElementEvaluator.from_element(
                element, self._assumptions, wave_size
            )
        return self._evaluators[element.value.serial]

    def find_lower_bound(self) -> None:
        """Set `best` by local search, in a few elements whose expressions differ in structure."""
        model = self._search.find_model([ONE])
        assert model is not None, "the caller has checked that the assumptions are satisfiable"
        elements = {element.value.structural_hash: element for element in self._objective.elements[::-1]}
        deadline = Deadline(get_remaining_seconds() * _LOCAL_SEARCH_FRACTION)
        for element in sorted(elements.values(), key=self._objective.elements.index)[:_MAX_SAMPLED_ELEMENTS]:
            if not (self.best and (self.is_finished or deadline.is_expired)):
                self._improve_model(model, [element], deadline)

    def find_maximum(self) -> None:
        """Make the bounds meet, or find a NaN. Raise `Undecided` if the enforced timeout expires first."""
        try:
            with enforce_timeout(get_remaining_seconds() * _EXACT_ATTEMPT_FRACTION):
                self._close_interval()
        except Undecided as error:
            self.exact_query_error = error
            self._prove_relaxed_bounds()
            self._close_interval()

    def _close_interval(self) -> None:
        """Ask for a value above the lower bound until none exists. Bisect if that converges slowly."""
        improvement_count = 0
        while not self.is_finished:
            self._decide_threshold(self.lower)
            improvement_count += 1
            if improvement_count > _MAX_CONSECUTIVE_IMPROVEMENTS and not self.is_finished:
                threshold = thresholds.select_midpoint(self.lower, self.upper)
                is_first = improvement_count == _MAX_CONSECUTIVE_IMPROVEMENTS + 1
                if is_first and thresholds.count_steps(self.lower, threshold) > 1 << _BINADE_STEP_BITS:
                    # The maximum is usually within a factor of 2, which is a more useful upper bound.
                    threshold = thresholds.select_threshold(self.lower, 1 << _BINADE_STEP_BITS)
                self._decide_threshold(threshold)

    def _prove_relaxed_bounds(self) -> None:
        """Lower `upper` with easier queries, so that a timeout leaves a useful interval.

        A query is harder the closer its threshold is to the maximum. So this bisects the logarithm of the
        distance from the lower bound, between a distance that timed out and one that was proved.
        """
        undecided_bits, query_seconds = 0, get_remaining_seconds() * _RELAXED_QUERY_FRACTION
        while not self.is_finished:
            check_deadline()
            proved_bits = thresholds.count_steps(self.lower, self.upper).bit_length() - 1
            if proved_bits - undecided_bits < 2:
                return
            distance_bits = (undecided_bits + proved_bits + 1) // 2
            if undecided_bits < _BINADE_STEP_BITS < proved_bits - 1:
                distance_bits = _BINADE_STEP_BITS
            elif not undecided_bits:
                distance_bits = max(distance_bits, proved_bits - 6)
            try:
                with enforce_timeout(query_seconds):
                    self._decide_threshold(thresholds.select_threshold(self.lower, 1 << distance_bits))
            except Undecided:
                undecided_bits = distance_bits

    def _decide_threshold(self, threshold: ExactValue) -> None:
        """Prove that `threshold` is an upper bound, or find an input that exceeds it."""
        model = self._search.find_model(self._objective.build_violations(threshold))
        if model is None:
            is_integer = self._objective.is_integer and isinstance(threshold, Fraction)
            self.upper = min(self.upper, Fraction(math.floor(threshold)) if is_integer else threshold)
            self.is_finished = self.upper == self.lower
            return
        deadline = Deadline(get_remaining_seconds() * _LOCAL_SEARCH_FRACTION)
        self._improve_model(model, self._objective.elements, deadline)
        if self.lower <= threshold:
            raise AssertionError(
                f"internal error: the search returned a model that does not exceed the threshold {threshold} "
                "in exact arithmetic; please report this bug"
            )

    def _improve_model(self, model: LaneValues, elements: list[ObjectiveElement], deadline: Deadline) -> None:
        """Record the greatest of `elements` for `model`, and increase it by local search until `deadline`."""
        attained = self._objective.evaluate_model(model, elements)
        self._record_value(attained)
        if not self.is_finished and (evaluator := self.get_evaluator(attained.element)).is_supported:
            improved = improve_model(evaluator, model, attained.lane, deadline)
            self._record_value(self._objective.evaluate_model(improved, [attained.element]))

    def _record_value(self, attained: AttainedValue) -> None:
        if self.best is None or attained.rank > self.best.rank:
            self.best = attained
        if self.upper < self.lower:
            raise AssertionError(
                f"internal error: the value {self.lower} exceeds the proved bound {self.upper}; "
                "please report this bug"
            )
        # An infinite value still needs the query that excludes NaN.
        self.is_finished = self.best.is_nan or self.lower == self.upper != math.inf
