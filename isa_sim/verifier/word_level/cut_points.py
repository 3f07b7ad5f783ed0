"""The two meanings of a cut point: a free variable with lemmas, or the extremum of a reduced block."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import Int, build_constant, conjoin, disjoin, equal
from isa_sim.verifier.word_level.templates import rewrite_node
from isa_sim.verifier.word_level.words import CutPoint, WordTable, get_cut_point


def build_premises(roots: Sequence[Int], words: WordTable) -> list[Int]:
    """Return the domains of the variables in `roots`, and the lemmas of its cut points."""
    variables = find_variables(roots)
    lemmas = generate_cut_lemmas(roots, words) if any(map(get_cut_point, variables)) else ()
    return [*map(words.build_domain_condition, variables), *lemmas]


def generate_cut_lemmas(roots: Sequence[Int], words: WordTable) -> Iterator[Int]:
    """Yield lemmas that relate each cut point in `roots` to those of its elements that are there too.

    It bounds each of them. If none is missing, it also equals one of them.
    """
    nodes = sort_topologically(roots)
    cut_points = {node: cut_point for node in nodes if (cut_point := get_cut_point(node))}
    operands = dict.fromkeys(
        words.elements[words.element_bits[node].bit_length() - 1] if node in words.element_bits else node
        for node in nodes
        if node in words.element_bits or node in cut_points
    )
    for extremum, cut_point in cut_points.items():
        order, bounded, covered_mask = cut_point.order, [], 0
        for operand in operands:
            mask = words.get_element_mask(operand, order)
            if operand is not extremum and mask & cut_point.element_mask == mask:
                bounded.append(operand)
                covered_mask |= mask
                can_be_nan = words.can_be_nan(operand) or words.can_be_nan(extremum)
                yield order.build_bound_lemma(operand, extremum, can_be_nan)
        if covered_mask == cut_point.element_mask:
            value = order.normalize_encoding(extremum)
            yield disjoin(equal(order.normalize_encoding(operand), value) for operand in bounded)


def _iter_elements(cut_point: CutPoint, words: WordTable) -> Iterator[Int]:
    bits = f"{cut_point.element_mask:b}"[::-1]
    return (element for element, bit in zip(words.elements, bits, strict=False) if bit == "1")


class _ElementClass(NamedTuple):
    """Interchangeable variables: they have one domain, and are read only by the same `cut_points`."""

    members: list[Int]
    cut_points: Sequence[Int]

    @property
    def narrowest_cut_points(self) -> list[Int]:
        """For each order, the cut point with the fewest elements."""
        by_size = sorted(self.cut_points, key=lambda node: -node.get_data(CutPoint).element_mask.bit_count())
        return list({node.get_data(CutPoint).order: node for node in by_size}.values())

    @property
    def representatives(self) -> list[Int]:
        """One member for each order, since the members can have a different extremum in each."""
        return self.members[: len(self.narrowest_cut_points)]


class ReducedBlocks:
    """The replacement of each cut point in `condition` by the extremum of a few of its elements.

    Elements that nothing else distinguishes are represented by one of them, which preserves satisfiability.
    Every assumption that relates several variables of the blocks must be part of `condition`.

    Attributes:
        goal: The condition without cut points, together with the domains of its variables.
    """

    def __init__(self, condition: Int, words: WordTable) -> None:
        cut_points_by_element: dict[Int, list[Int]] = defaultdict(list)
        explicit_nodes: set[Int] = set()  # the nodes that are read other than as an element
        cut_points, pending = [], [condition]
        while pending:
            nodes = sort_topologically(pending, explicit_nodes)
            explicit_nodes.update(nodes)
            pending = []
            for node in filter(get_cut_point, nodes):
                cut_points.append(node)
                for element in _iter_elements(node.get_data(CutPoint), words):
                    cut_points_by_element[element].append(node)
                    pending += [element] * bool(element.op != "var" or get_cut_point(element))

        members_by_key = defaultdict(list)
        for element, readers in cut_points_by_element.items():
            if element not in explicit_nodes:
                members_by_key[tuple(readers), words.get_domain(element)].append(element)
        self._classes = [_ElementClass(members, readers) for (readers, _), members in members_by_key.items()]
        kept = explicit_nodes.union(*(element_class.representatives for element_class in self._classes))

        expanded: dict[Any, Any] = {}
        for node in sorted(cut_points, key=lambda node: words.cut_point_indices[node]):
            order = node.get_data(CutPoint).order
            elements = [item for item in _iter_elements(node.get_data(CutPoint), words) if item in kept]
            operands = [order.normalize_encoding(rewrite_node(item, expanded)) for item in elements]
            expanded[node] = reduce(order.select_extremum, operands)
        goal = rewrite_node(condition, expanded)
        self.goal = goal & conjoin(map(words.build_domain_condition, find_variables([goal])))

    def list_candidate_models(self, cut_model: Mapping[Int, int]) -> Iterator[dict[Int, int]]:
        """Yield assignments for `goal` that attain the cut points of `cut_model`, if its lemmas suffice."""
        for preimage_index in (0, -1):
            model = {node: value for node, value in cut_model.items() if not get_cut_point(node)}
            for element_class in self._classes:
                for member, node in zip(
                    element_class.members, element_class.narrowest_cut_points, strict=False
                ):
                    extremum = build_constant(cut_model.get(node, 0))
                    model[member] = node.get_data(CutPoint).order.list_preimages(extremum)[preimage_index].lo
            yield model

    def expand_model(self, model: Mapping[Int, int]) -> dict[Int, int]:
        """Return `model`, which satisfies `goal`, with a value for each element that was omitted."""
        copies = {
            member: model[element_class.members[0]]
            for element_class in self._classes
            if element_class.members[0] in model
            for member in element_class.members
        }
        return copies | dict(model)
