"""The extension of a goal's model to the original inputs and to all assumptions."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import ONE, Int, conjoin
from isa_sim.numbers.exact_evaluation import ExactEvaluator
from isa_sim.verifier.goal_builder import Goal, GoalBuilder
from isa_sim.verifier.goal_decider import GoalDecider, compute_canonical_form
from isa_sim.verifier.options import SearchContext
from isa_sim.verifier.strategy import Assignment


def _is_model(model: Assignment, conditions: Sequence[Int]) -> bool:
    """Return whether `model` satisfies all `conditions`. An omitted variable has its default value."""
    evaluate = ExactEvaluator(lambda node: model.get(node, node.variable.default))
    return all(evaluate(condition) is ONE for condition in conditions)


class ModelRefiner:
    """A search for exact models, given models of the goals that `goals` builds and `decider` decides."""

    def __init__(self, goals: GoalBuilder, decider: GoalDecider, context: SearchContext) -> None:
        self._goals, self._assumptions = goals, goals.assumptions
        self._decider, self._context = decider, context
        self._domain_values: dict[Hashable, int | None] = {}

    def refine_model(self, condition: Int, goal: Goal, local_model: Assignment | None) -> Assignment | None:
        """Return a model of `condition` and its connected assumptions from the `local_model` of `goal`."""
        if local_model is None:
            return None
        if not self._goals.has_relations:  # each assumption is the domain of one variable
            return self._find_exact_model(condition, [], local_model) if goal.is_normalized else local_model
        connected = self._assumptions.find_connected_assumptions(condition)
        local_count = len(self._assumptions.find_local_assumptions(condition))
        if not goal.is_normalized and len(connected) == local_count:
            return local_model
        if self._goals.can_normalize:
            return self._find_exact_model(condition, connected, local_model)
        return self._decider.decide_goal(condition & conjoin(connected))

    def _find_exact_model(
        self, condition: Int, connected: Sequence[Int], hint: Assignment
    ) -> Assignment | None:
        """Return a model of `condition` and the `connected` assumptions. The model `hint` is tried first."""
        blocks = self._goals.reduce_blocks(condition, connected)
        model = next(
            (model for model in blocks.list_candidate_models(hint) if _is_model(model, [blocks.goal])), None
        )
        if model is None and (model := self._decider.decide_goal(blocks.goal)) is None:
            return None
        variables = find_variables([blocks.goal])
        model = blocks.expand_model({node: model.get(node, node.variable.default) for node in variables})
        if not connected and all(node.variable.kind != "internal" for node in variables):
            return model  # the goal is exact, and the witness supplies the variables that it does not read
        connected = connected or self._assumptions.find_connected_assumptions(condition)
        full_model = self.complete_model(model, find_variables([condition, *connected]))
        if full_model is None or _is_model(full_model, [condition, *connected]):
            return full_model
        # The model needs a NaN payload that cannot occur, or violates an assumption that was simplified.
        return self._decider.decide_goal(condition & conjoin(connected))

    def complete_model(self, model: Assignment, variables: Iterable[Int]) -> Assignment | None:
        """Return the values of `variables` in `model`, or else in their domains. None if one is empty."""
        words, values = self._goals.normalizer.words, {}
        for node in variables:
            if node in model:
                values[node] = model[node]
            elif (domain := words.get_domain(node)) == {ONE}:
                values[node] = node.variable.default
            else:
                if domain not in self._domain_values:
                    domain_model = self._decider.decide_goal(words.build_domain_condition(node))
                    self._domain_values[domain] = None if domain_model is None else domain_model.get(node, 0)
                if (value := self._domain_values[domain]) is None:
                    return None
                values[node] = value
        return values

    @cached_property
    def witness(self) -> Assignment | None:
        """A model of all assumptions. Finding it does not affect the reported method."""
        strategy_counts = self._context.statistics.strategy_counts.copy()
        witness = self._solve_assumptions()
        self._context.statistics.strategy_counts = strategy_counts
        return witness

    def _solve_component(self, goal: Int, assumptions: Sequence[Int]) -> Assignment | None:
        """Return a model of `goal`, the conjunction of the connected `assumptions`."""
        if _is_model({}, [goal]):
            return {}
        if self._goals.find_wide_conditions(assumptions):
            return self._find_exact_model(ONE, assumptions, {})
        return self._decider.decide_goal(goal)

    def _solve_assumptions(self) -> Assignment | None:
        """Return a model of all assumptions, solving each connected component once up to renaming."""
        witness: Assignment = {}
        solved: set[Int] = set()
        values_by_key: dict[Hashable, list[int]] = {}
        for assumption in self._assumptions.variables:
            if assumption not in solved:
                component = [assumption, *self._assumptions.find_connected_assumptions(assumption)]
                goal = conjoin(dict.fromkeys(component))
                variables = find_variables([goal])
                if (key := compute_canonical_form(goal)) not in values_by_key:
                    if (model := self._solve_component(goal, component)) is None:
                        return None
                    values_by_key[key] = [model.get(node, node.variable.default) for node in variables]
                witness |= zip(variables, values_by_key[key], strict=True)
                solved.update(component)
        return witness
