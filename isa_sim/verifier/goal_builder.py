"""The construction of goals: conditions with the assumptions and lemmas that they need."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import ONE, Int, conjoin
from isa_sim.verifier.assumption_index import AssumptionIndex
from isa_sim.verifier.goal_decider import compute_canonical_form
from isa_sim.verifier.options import SearchContext
from isa_sim.verifier.word_level.cut_points import ReducedBlocks, build_premises
from isa_sim.verifier.word_level.normalizer import Normalizer

_MAX_NARROW_INPUT_BITS = 96  # a condition that reads more is normalized before any strategy is tried


class Goal(NamedTuple):
    """A condition together with those assumptions and lemmas that contain no other variables."""

    node: Int
    key: Hashable
    is_normalized: bool


class GoalBuilder:
    """A builder of goals under `assumptions`. Only the default method of `context` normalizes them."""

    def __init__(self, assumptions: AssumptionIndex, context: SearchContext) -> None:
        self.assumptions, self._context = assumptions, context
        self.can_normalize = context.options.method == "auto"
        self._wide_inputs: dict[Node, frozenset[Int] | None] = {}

    @cached_property
    def normalizer(self) -> Normalizer:
        return Normalizer(self.assumptions, self._context)

    @cached_property
    def _relations(self) -> dict[Int, Int]:
        """The normal form of each assumption that is not part of the domain of one variable."""
        originals = [item for item, variables in self.assumptions.variables.items() if len(variables) > 1]
        normal_forms = self.normalizer.normalize_conditions(originals)
        self.normalizer.facts.relations = AssumptionIndex(normal_forms)
        return dict(zip(originals, normal_forms, strict=True))

    @cached_property
    def has_relations(self) -> bool:
        return any(len(variables) > 1 for variables in self.assumptions.variables.values())

    def _normalize_conditions(self, conditions: Sequence[Int]) -> list[Int]:
        _ = self._relations  # the facts about a word depend on them
        return self.normalizer.normalize_conditions(conditions)

    def find_wide_conditions(self, conditions: Sequence[Int]) -> list[Int]:
        """Return those of `conditions` that read many input bits, if they can be normalized."""
        if not self.can_normalize:
            return []
        inputs = self._wide_inputs  # the input variables of each node, or None if they have many bits
        for node in sort_topologically(conditions, inputs):
            sets = {inputs[arg] for arg in node.args}
            if node.op == "var":
                inputs[node] = frozenset([node] * (node.variable.kind == "input"))
            elif len(sets) == 1 or None in sets:
                inputs[node] = None if None in sets else sets.pop()
            else:
                union = frozenset[Int]().union(*filter(None, sets))
                is_wide = len(union) > 2 and sum(item.width for item in union) > _MAX_NARROW_INPUT_BITS
                inputs[node] = None if is_wide else union
        return [condition for condition in conditions if inputs[condition] is None]

    def build_goals(self, conditions: Sequence[Int]) -> Iterator[Goal]:
        """Return the goal of each of `conditions`, which is normalized if the condition is wide."""
        wide = self.find_wide_conditions(conditions)
        normal_forms = dict(zip(wide, self._normalize_conditions(wide), strict=True)) if wide else {}
        return (self.build_goal(condition, normal_forms.get(condition)) for condition in conditions)

    def build_goal(self, condition: Int, normal_form: Int | None = None) -> Goal:
        if normal_form is None:
            node = condition & conjoin(self.assumptions.find_local_assumptions(condition))
        else:
            node = normal_form & conjoin(self.normalizer.facts.relations.find_local_assumptions(normal_form))
            node &= conjoin(build_premises([node], self.normalizer.words))
            self._context.statistics.strategy_counts["cut points"] += bool(
                self.normalizer.words.cut_point_indices
            )
        return Goal(node, compute_canonical_form(node), normal_form is not None)

    def build_normalized_goal(self, condition: Int) -> Goal:
        return self.build_goal(condition, *self._normalize_conditions([condition]))

    def reduce_blocks(self, condition: Int, connected: Iterable[Int]) -> ReducedBlocks:
        # A fact that was inferred from an assumption can simplify that assumption to true.
        relations = [
            assumption if self._relations[assumption] is ONE else self._relations[assumption]
            for assumption in connected
            if assumption in self._relations
        ]
        (normal_form,) = self._normalize_conditions([condition])
        return ReducedBlocks(normal_form & conjoin(relations), self.normalizer.words)

    def compute_exact_key(self, condition: Int) -> Hashable:
        """Return a key that only equisatisfiable conditions share."""
        is_wide = self.find_wide_conditions([condition])
        connected = (
            []
            if is_wide and not self.has_relations
            else self.assumptions.find_connected_assumptions(condition)
        )
        goal = self.reduce_blocks(condition, connected).goal if is_wide else condition & conjoin(connected)
        return compute_canonical_form(goal)
