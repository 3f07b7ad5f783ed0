"""The values that a variable may take, according to the conjuncts of a condition that mention only it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from isa_sim.backends.interpreter.table_evaluation import EncodingArray, TableEvaluator
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import Int, all_ones, conjoin, logical_not
from isa_sim.numbers.variables import find_variable_format
from isa_sim.verifier.corner_cases import from_ordinals, generate_corner_cases, get_ordinal_masks, to_ordinals

_MAX_CONSTRAINT_NODES = 48
_MAX_REFINED_GAPS, _POINTS_PER_GAP = 8, 256
_COMPARISONS = ("lt", "real_lt")


class Constraint(NamedTuple):
    """A conjunct on one variable."""

    node: Int
    is_negated: bool

    @property
    def shape(self) -> Hashable:
        """A key that the same conjunct on another variable shares."""
        match = _match_constraint(self.node)
        return match and match[1], self.is_negated


def _iter_conjuncts(condition: Int) -> Iterator[tuple[Int, bool]]:
    """Yield each conjunct of `condition` as a node and whether it is negated."""
    stack, visited = [(condition, False)], set()
    while stack:
        node, is_negated = item = stack.pop()
        if item in visited:
            continue
        visited.add(item)
        if node.op == "fields" and len(node.args) == 1 and node.args[0].possible_bits == 1:
            stack.append((node.args[0], is_negated ^ bool(node.field_layout.xor_mask)))
        elif node.op == ("or" if is_negated else "and") and all(arg.possible_bits == 1 for arg in node.args):
            stack += [(arg, is_negated) for arg in node.args]
        else:
            yield item


def _match_constraint(root: Int) -> tuple[Int, Hashable] | None:
    """Return the variable and the shape of `root`, or None unless it is small and has one variable."""
    nodes: list[Node] = [root]
    indices: dict[Node, int] = {root: 0}
    variables, shape = [], []
    for node in nodes:
        if isinstance(node, Int) and node.op == "var":
            variables.append(node)
        for arg in node.args:
            if indices.setdefault(arg, len(nodes)) == len(nodes):
                nodes.append(arg)
        if len(nodes) > _MAX_CONSTRAINT_NODES or len(variables) > 1:
            return None
        shape.append((node.op, None if node.op == "var" else node.data, *map(indices.get, node.args)))
    return (variables[0], tuple(shape)) if variables else None


def find_constraints(condition: Int) -> dict[Int, list[Constraint]]:
    """Map each variable of at most 64 bits to the small conjuncts of `condition` that mention only it."""
    constraints = defaultdict(list)
    for node, is_negated in _iter_conjuncts(condition):
        if (match := _match_constraint(node)) and match[0].width <= 64:
            constraints[match[0]].append(Constraint(node, is_negated))
    return dict(constraints)


class Domain:
    """The encodings of `variable` that satisfy `constraints`.

    Attributes:
        values: Corner cases within the domain, found from `count` candidates, or else those candidates.
    """

    def __init__(
        self, variable: Int, constraints: Sequence[Constraint], count: int, rng: np.random.Generator
    ) -> None:
        self.variable = variable
        self.values = generate_corner_cases(variable.width, find_variable_format(variable), count, rng)
        self.values[0] = 0
        is_valid = conjoin(logical_not(item.node) if item.is_negated else item.node for item in constraints)
        self._evaluator = None
        if not is_valid.is_const:
            comparisons = [node for node in sort_topologically([is_valid]) if node.op in _COMPARISONS]
            self._evaluator = TableEvaluator([is_valid, *comparisons])
            valid_values = self._find_valid_values(self._evaluator)
            self.values = valid_values if len(valid_values) else self.values

    def check_membership(self, encodings: EncodingArray) -> npt.NDArray[np.bool_]:
        """Return whether each of `encodings` is in the domain."""
        if self._evaluator is None:
            return np.ones(encodings.shape, bool)
        return self._evaluator(encodings.reshape(-1, 1))[:, 0].reshape(encodings.shape).astype(bool)

    def _find_valid_values(self, evaluate: TableEvaluator) -> EncodingArray:
        """Return the valid candidates, and the values that refining the gaps between candidates finds.

        Each gap in which a comparison changes is narrowed. That finds the exact ends of a range, and ranges
        that contain no candidate.
        """
        width = self.variable.width
        masks = get_ordinal_masks(width, find_variable_format(self.variable))
        ordinals = np.sort(to_ordinals(self.values, *masks))
        ordinals[-1] = all_ones(width)
        valid_values = []
        for _ in range(width // 8 + 2):
            encodings = from_ordinals(ordinals, *masks)
            flags = evaluate(encodings[:, np.newaxis]).astype(bool)
            valid_values.append(encodings[flags[:, 0]])
            gaps = np.flatnonzero((flags[1:] != flags[:-1]).any(axis=1) & (np.diff(ordinals) > 1))
            if not len(gaps):
                break
            ordinals = np.array(
                [
                    low + (high - low) * index // _POINTS_PER_GAP
                    for gap in gaps[:_MAX_REFINED_GAPS]
                    for low, high in [ordinals[gap : gap + 2].tolist()]
                    for index in range(_POINTS_PER_GAP + 1)
                ],
                np.uint64,
            )
        # The refined values crowd at the ends of the ranges, so a wide range keeps only the ends.
        coarse, refined = valid_values[0], np.unique(np.concatenate(valid_values[1:] or valid_values))
        if len(coarse) > _POINTS_PER_GAP and len(refined):
            is_end = ~np.isin(refined + np.uint64(1), refined) | ~np.isin(refined - np.uint64(1), refined)
            refined = refined[is_end]
        return np.concatenate([coarse, refined])
