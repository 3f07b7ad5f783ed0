"""The search for an input that satisfies the assumptions and at least one of several conditions."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property, partial

from isa_sim.ir.demanded_bits import compute_support, find_variables
from isa_sim.ir.integers import ONE, ZERO, Int, conjoin, disjoin
from isa_sim.numbers.exact_evaluation import ExactEvaluator
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.verifier.assumption_index import AssumptionIndex as AssumptionIndex
from isa_sim.verifier.function_consistency import find_consistent_model
from isa_sim.verifier.goal_decider import compute_canonical_form
from isa_sim.verifier.lane_expansion import (
    LaneExpander,
    SingleLaneAbstraction,
    assume_uniform_inputs,
    has_nested_lane_reads,
    involves_lanes,
)
from isa_sim.verifier.model_finder import ModelFinder
from isa_sim.verifier.options import SearchContext
from isa_sim.verifier.strategy import Assignment, run_full_sweep
from isa_sim.verifier.undecided import UndecidedConditions
from isa_sim.verifier.word_level.tabulation import tabulate_float_chains

LaneValues = dict[Int, list[int]]  # for each variable, its value in each lane


class _KnownModel:
    """A `model` of the assumptions, in which any other input is 0 and any other variable is 1 or all ones."""

    def __init__(self, model: Assignment, is_all_ones: bool) -> None:
        self._model, self._is_all_ones = model, is_all_ones
        self._evaluate = ExactEvaluator(self._get_value)  # evaluates a shared subgraph once

    def _get_value(self, node: Int) -> int:
        default = 0 if node.variable.kind == "input" else node.possible_bits if self._is_all_ones else 1
        return self._model.get(node, default)

    def evaluate_node(self, root: Int) -> Int:
        """Return `root` with the same constant for a variable in every lane. Operations on lanes remain."""
        if not root.has_lanes:
            return self._evaluate(root)
        return substitute_nodes([root], {node: self._evaluate(node) for node in find_variables([root])})[0]


class CounterexampleSearch:
    """A model search under fixed `assumptions`, which caches its results up to renaming of variables.

    The iterable `inputs` is consumed only for `method="sweep"`, which enumerates every input bit.
    """

    def __init__(
        self, assumptions: Sequence[Int], wave_size: int, inputs: Iterable[Int], context: SearchContext
    ) -> None:
        self._assumptions, self._wave_size = assumptions, wave_size
        self._inputs, self._context = inputs, context
        self.tabulates_chains = wave_size > 1  # the attempt would slow down the many long sums of a launch
        self._single_lane_finder = ModelFinder(AssumptionIndex(assumptions), context)
        self._has_lane_assumptions = involves_lanes(assumptions)
        self._expand_lane = LaneExpander(wave_size)
        self._abstract_lanes = SingleLaneAbstraction(self._is_satisfiable_in_one_lane)
        self._known_models: list[_KnownModel] = []
        self._satisfiable_keys: set[Hashable] = set()

    @cached_property
    def _expanded_finder(self) -> ModelFinder:
        assumptions = AssumptionIndex(
            self._expand_lane(assumption, lane)
            for assumption in self._assumptions
            for lane in range(self._wave_size)
        )
        return ModelFinder(assumptions, self._context)

    def has_satisfiable_assumptions(self) -> bool:
        finder = self._expanded_finder if self._has_lane_assumptions else self._single_lane_finder
        return finder.refiner.witness is not None

    def find_model(self, conditions: Sequence[Int]) -> LaneValues | None:
        """Return values that satisfy the assumptions and one of `conditions`, or None if none exist.

        Raise `Undecided` on timeout. If it is an `UndecidedConditions`, it lists members of `conditions`.
        """
        conditions = [condition for condition in dict.fromkeys(conditions) if condition is not ZERO]
        has_lanes = self._wave_size > 1 and (self._has_lane_assumptions or involves_lanes(conditions))
        try:
            return self._find_lane_values(conditions, has_lanes)
        except UndecidedConditions as error:
            if has_lanes or not error.conditions.issubset(conditions):  # it lists rewritten conditions
                error.conditions = set(conditions)
            raise

    def _find_lane_values(self, conditions: Sequence[Int], has_lanes: bool) -> LaneValues | None:
        is_sweep = self._context.options.method == "sweep"
        if (
            has_lanes
            and not is_sweep
            and not self._has_lane_assumptions
            and (expensive := set(filter(has_nested_lane_reads, conditions)))
        ):
            # The single-lane abstraction proves most such conditions unsatisfiable, and most of the others
            # have a model with identical inputs in all lanes.
            conditions = [
                condition
                for condition in conditions
                if condition not in expensive
                or self._is_satisfiable_in_one_lane(self._abstract_lanes(condition))
            ]
            uniform_conditions = [
                uniform
                for condition in conditions
                if (uniform := assume_uniform_inputs(condition)) is not None
            ]
            if (lane_values := self.find_model(uniform_conditions)) is not None:
                return lane_values
        finder, conditions = self._single_lane_finder, list(map(self._tabulate_chains, conditions))
        if conditions and has_lanes and (self._has_lane_assumptions or involves_lanes(conditions)):
            conditions, finder = (
                list(self._expand_conditions(conditions, not is_sweep)),
                self._expanded_finder,
            )
        if is_sweep:
            sweep_inputs = partial(self._sweep_all_inputs, finder=finder)
            model = find_consistent_model(conditions, sweep_inputs) if conditions else None
        else:
            sampled_count = self._context.statistics.strategy_counts["sampling"]
            if (model := find_consistent_model(conditions, finder.find_model)) is None:
                # Any sampled model was spurious.
                self._context.statistics.strategy_counts["sampling"] = sampled_count
            else:
                model = None if finder.refiner.witness is None else finder.refiner.witness | model
        if model is None:
            return None
        return self._expand_lane.gather_values(model)

    def is_satisfiable(self, condition: Int) -> bool:
        """Return whether `condition` has a model. This is faster than `find_model` if models are common."""
        if self._has_lane_assumptions:
            return self.find_model([condition]) is not None
        finder = self._single_lane_finder
        if finder.refiner.witness is None:
            return False
        if not self._known_models:
            self._known_models += [
                _KnownModel(finder.refiner.witness, is_all_ones) for is_all_ones in (False, True)
            ]
        if any(self._expand_lane(model.evaluate_node(condition), 0) is ONE for model in self._known_models):
            return True
        if self._wave_size > 1 and involves_lanes([condition]):
            key = compute_canonical_form(
                condition & conjoin(finder.assumptions.find_connected_assumptions(condition))
            )
        else:
            key = finder.goals.compute_exact_key(condition)
        if key not in self._satisfiable_keys:
            if (lane_values := self.find_model([condition])) is None:
                return False
            self._satisfiable_keys.add(key)
            if all(len(set(values)) == 1 for values in lane_values.values()):
                model = {node: values[0] for node, values in lane_values.items()}
                self._known_models[2:] = [_KnownModel(model, is_all_ones=False)]
        return True

    def _is_satisfiable_in_one_lane(self, condition: Int) -> bool:
        conditions = [self._tabulate_chains(condition)]
        return find_consistent_model(conditions, self._single_lane_finder.find_model) is not None

    def _tabulate_chains(self, condition: Int) -> Int:
        """Return `condition` with tables for its long float chains, if it is lane-free."""
        if not self.tabulates_chains or condition.has_lanes or self._context.options.method != "auto":
            return condition
        return tabulate_float_chains(condition)

    def _expand_conditions(self, conditions: Sequence[Int], deduplicate: bool) -> Iterator[Int]:
        """Yield `conditions` per lane. With `deduplicate`, skip a renamed copy of an earlier condition."""
        if deduplicate:
            index = self._single_lane_finder.assumptions
            keys = [
                (
                    compute_canonical_form(condition),
                    compute_canonical_form(condition & conjoin(index.find_connected_assumptions(condition))),
                )
                for condition in conditions
            ]
            conditions = list(dict(zip(keys[::-1], conditions[::-1], strict=True)).values())[::-1]
        for condition in conditions:
            lane_count = self._wave_size if self._has_lane_assumptions or involves_lanes([condition]) else 1
            yield from (self._expand_lane(condition, lane) for lane in range(lane_count))

    def _sweep_all_inputs(self, conditions: Sequence[Int], finder: ModelFinder) -> Assignment | None:
        goal = disjoin(conditions) & conjoin(finder.assumptions.variables)
        self._inputs = inputs = list(self._inputs)
        if finder is not self._single_lane_finder:
            inputs = [self._expand_lane(node, lane) for lane in range(self._wave_size) for node in inputs]
        masks = {node: node.possible_bits for node in inputs}
        return run_full_sweep(goal, masks | compute_support([goal]) | masks, self._context)
