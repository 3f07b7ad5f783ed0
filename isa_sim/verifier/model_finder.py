"""The order in which lane-free conditions are decided, and the word-level strategies for hard ones."""

import contextlib
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import ZERO, Int, conjoin
from isa_sim.support.deadline import Undecided, enforce_timeout
from isa_sim.verifier.abstraction import has_float_arithmetic
from isa_sim.verifier.assumption_index import AssumptionIndex
from isa_sim.verifier.case_split import (
    CaseSplit,
    abstract_predicates,
    find_case_split,
    list_selectors,
)
from isa_sim.verifier.count_guards import remove_count_guard
from isa_sim.verifier.goal_builder import Goal, GoalBuilder
from isa_sim.verifier.goal_decider import GoalDecider, SlowStrategiesForbidden
from isa_sim.verifier.model_refinement import ModelRefiner
from isa_sim.verifier.numeric.applicability import is_numeric_bound
from isa_sim.verifier.options import SearchContext
from isa_sim.verifier.strategy import SHORT_SWEEP_SECONDS, Assignment, SatQuery
from isa_sim.verifier.symmetry import find_representatives
from isa_sim.verifier.undecided import UndecidedConditions
from isa_sim.verifier.word_level.product_cuts import split_at_product

_MIN_GROUPED_CONDITIONS = 64
_DIRECT_ATTEMPT_SECONDS = 2.0
_MIN_NORMALIZED_SWEEP_SECONDS = 0.1  # normalization often removes float arithmetic in less time
_SECONDS_PER_CASE = 0.03


class _Group(NamedTuple):
    """Equivalent `conditions`, with the `query` and `goal` of the first."""

    query: SatQuery
    goal: Goal
    conditions: list[Int]


class ModelFinder:
    """A search for models under `assumptions`, which decides equivalent conditions only once.

    A condition is first decided with its local assumptions and with free cut points. That only adds models,
    so unsatisfiability is conclusive. A model is then refined to one of the original condition.
    """

    def __init__(self, assumptions: AssumptionIndex, context: SearchContext) -> None:
        self.assumptions, self._context = assumptions, context
        self.goals, self._decider = GoalBuilder(assumptions, context), GoalDecider(context)
        self.refiner = ModelRefiner(self.goals, self._decider, context)
        self._has_abstraction_failed = self._has_direct_attempt_failed = False
        self._split_variables: set[Int] = set()  # those of the enclosing case splits

    def find_model(self, conditions: Sequence[Int]) -> Assignment | None:
        """Return a model of one of `conditions` and of the assumptions that are connected to it.

        The fast strategies run on all conditions before any slow one.

        Raises:
            UndecidedConditions: No model was found, and the slow strategies did not decide some conditions.
        """
        if len(conditions) < _MIN_GROUPED_CONDITIONS:
            return self._find_any_model(conditions)
        representatives = find_representatives(conditions, self.assumptions)
        if self._is_unsatisfiable_without_guards(list(dict.fromkeys(representatives.values()))):
            return None
        try:
            return self._find_any_model(list(dict.fromkeys(representatives.values())))
        except UndecidedConditions as error:
            error.conditions |= {item for item in conditions if representatives[item] in error.conditions}
            raise

    def _is_unsatisfiable_without_guards(self, conditions: Sequence[Int]) -> bool:
        """Return whether `conditions` differ mostly in a bound on a count, and have no model without it."""
        if len(conditions) < _MIN_GROUPED_CONDITIONS or remove_count_guard(conditions[-1]) is conditions[-1]:
            return False
        representatives = find_representatives(list(map(remove_count_guard, conditions)), self.assumptions)
        relaxed = list(dict.fromkeys(representatives.values()))
        with contextlib.suppress(Undecided), enforce_timeout(self._context.deadline.remaining_seconds / 2):
            return 2 * len(relaxed) <= len(conditions) and self._find_any_model(relaxed) is None
        return False

    def _find_any_model(self, conditions: Sequence[Int]) -> Assignment | None:
        deferred: dict[Hashable, _Group] = {}
        for condition, goal in zip(conditions, self.goals.build_goals(conditions), strict=True):
            if goal.node is ZERO or goal.key in self._decider.unsatisfiable_keys:
                continue
            if goal.key in deferred:
                deferred[goal.key].conditions.append(condition)
                continue
            query = SatQuery(goal.node, self._context)
            try:
                with self._decider.forbid_slow_strategies():
                    model = self._decide_condition(condition, goal, query)
            except SlowStrategiesForbidden:
                deferred[goal.key] = _Group(query, goal, [condition])
            else:
                if model is not None:
                    return model
        return self._decide_deferred(deferred.values())

    def _decide_condition(self, condition: Int, goal: Goal, query: SatQuery) -> Assignment | None:
        """Return a model of `condition` and its connected assumptions. `query` asks for a model of `goal`."""
        if not self._is_hard(goal, query):
            return self.refiner.refine_model(condition, goal, self._decider.decide_goal(goal.node, query))
        if self._has_unsatisfiable_abstraction(condition, goal):
            return None
        if not (self._decider.is_fast_only or goal.is_normalized or self._has_direct_attempt_failed):
            # Without float arithmetic, the solver usually needs less time than normalization.
            with contextlib.suppress(Undecided), enforce_timeout(_DIRECT_ATTEMPT_SECONDS):
                if not is_numeric_bound(goal.node) and not has_float_arithmetic(goal.node):
                    return self.refiner.refine_model(
                        condition, goal, self._decider.decide_goal(goal.node, query)
                    )
            self._has_direct_attempt_failed = True
        selectors = list_selectors(goal.node)
        # A bounded count or index is split at once. For another selector, the solver is usually faster.
        is_eager = goal.is_normalized or any(map(self.assumptions.get_assumptions, selectors))
        if selectors and is_eager and (split := self._find_split(condition)):
            model = self._decide_cases(*split)
        elif self._decider.is_fast_only:
            return self.refiner.refine_model(condition, goal, self._decider.decide_goal(goal.node, query))
        elif selectors and not is_eager:
            model = self._decide_before_splitting(condition, goal, query)
        else:
            model = self._decide_normal_form(condition, goal, query)
        if model is None and not goal.is_normalized and not self.goals.has_relations:  # `goal` is exact
            self._decider.unsatisfiable_keys.add(goal.key)
        return model

    def _decide_normal_form(self, condition: Int, goal: Goal, query: SatQuery) -> Assignment | None:
        # A new goal contains every fact inferred so far, so the proof of its key uses no other.
        normalized = self.goals.build_normalized_goal(condition)
        self._try_product_cut(normalized)
        local_model = self._decider.decide_goal(
            normalized.node, query if normalized.node is goal.node else None
        )
        return self.refiner.refine_model(condition, normalized, local_model)

    def _decide_before_splitting(self, condition: Int, goal: Goal, query: SatQuery) -> Assignment | None:
        """Decide `condition`. If it can be split into cases, try that after a share of the time."""
        with contextlib.suppress(Undecided), enforce_timeout(_DIRECT_ATTEMPT_SECONDS):
            if self.goals.build_normalized_goal(condition).node is ZERO:
                return None
        if (split := self._find_split(condition)) is None:
            return self._decide_normal_form(condition, goal, query)
        timeout_seconds = min(
            self._context.deadline.remaining_seconds / 4, _SECONDS_PER_CASE * len(split[1].values)
        )
        with contextlib.suppress(Undecided), enforce_timeout(timeout_seconds):
            return self._decide_normal_form(condition, goal, query)
        return self._decide_cases(*split)

    def _is_hard(self, goal: Goal, query: SatQuery) -> bool:
        """Return whether word-level reasoning is enabled, and worth trying on `query`."""
        if not self.goals.can_normalize or query.sweep_seconds <= _MIN_NORMALIZED_SWEEP_SECONDS:
            return False
        return query.sweep_seconds > SHORT_SWEEP_SECONDS or has_float_arithmetic(goal.node)

    def _has_unsatisfiable_abstraction(self, condition: Int, goal: Goal) -> bool:
        """Return whether `condition` is quickly proved unsatisfiable for all outcomes of its predicates."""
        if self._has_abstraction_failed or abstract_predicates(goal.node) is goal.node:
            return False
        abstraction = abstract_predicates(self.goals.build_normalized_goal(condition).node)
        with (
            contextlib.suppress(Undecided),
            self._decider.forbid_slow_strategies(is_forbidden=False),
            enforce_timeout(self._context.deadline.remaining_seconds / 8),
        ):
            if self._decider.decide_goal(abstraction) is None:
                return True
        self._has_abstraction_failed = True
        return False

    def _try_product_cut(self, goal: Goal) -> None:
        """Record the normalized `goal` as unsatisfiable if a bound on its last product proves that."""
        if goal.key in self._decider.unsatisfiable_keys:
            return
        with contextlib.suppress(Undecided), enforce_timeout(self._context.deadline.remaining_seconds / 3):
            parts = split_at_product(
                goal.node, self.goals.normalizer.words, self.goals.normalizer.facts.relations
            )
            if parts and all(self._decider.decide_goal(part) is None for part in parts):
                self._decider.unsatisfiable_keys.add(goal.key)

    def _find_split(self, condition: Int) -> tuple[Int, CaseSplit] | None:
        """Return `condition` with the assumptions that relate its variables, and a case split of that."""
        if self.goals.has_relations:
            connected = self.assumptions.find_connected_assumptions(condition)
            condition &= conjoin(item for item in connected if len(self.assumptions.variables[item]) > 1)
        normalizer = self.goals.normalizer
        split = find_case_split(
            condition, normalizer.words.build_domain_condition, normalizer.prover.proves_implication
        )
        return None if split is None or split.variable in self._split_variables else (condition, split)

    def _decide_cases(self, condition: Int, split: CaseSplit) -> Assignment | None:
        self._context.statistics.strategy_counts["case split"] += 1
        self._split_variables.add(split.variable)
        try:
            for value in split.values:
                if (model := self._find_case_model(split.build_case(condition, value))) is not None:
                    variables = [*model, *find_variables([condition])]
                    return self.refiner.complete_model(model | {split.variable: value}, variables)
            return None
        finally:
            self._split_variables.remove(split.variable)

    def _find_case_model(self, case: Int) -> Assignment | None:
        (goal,) = self.goals.build_goals([case])
        if goal.node is ZERO or goal.key in self._decider.unsatisfiable_keys:
            return None
        return self._decide_condition(case, goal, SatQuery(goal.node, self._context))

    def _decide_deferred(self, groups: Iterable[_Group]) -> Assignment | None:
        """Decide each group of equivalent conditions with the slow strategies, the smallest first."""
        error: UndecidedConditions | None = None
        for group in sorted(groups, key=lambda group: group.query.sweep_seconds):
            self._decider.last_slow_goal = group.goal.node, group.query.sweep_seconds
            try:
                if (model := self._decide_group(group)) is not None:
                    return model
            except Undecided as reason:
                error = error or UndecidedConditions(str(reason), *self._decider.last_slow_goal)
                error.conditions.update(group.conditions)
        if error:
            raise error
        return None

    def _decide_group(self, group: _Group) -> Assignment | None:
        query, goal = group.query, group.goal
        for index, condition in enumerate(group.conditions):
            if goal.key in self._decider.unsatisfiable_keys:
                break
            if index:
                goal = (
                    self.goals.build_normalized_goal(condition)
                    if goal.is_normalized
                    else self.goals.build_goal(condition)
                )
                query = SatQuery(goal.node, self._context)
            if (model := self._decide_condition(condition, goal, query)) is not None:
                return model
        return None
