"""Canonical minima and maxima.

A selection h(a, b) is a step of a reduction if it equals h(m, m), where m is the extremum of a and b. This is
proved for each new template, so the instructions that compute h do not matter. The selection then becomes a
function of one cut point, which is the same variable for every order and grouping of the elements.
"""

import itertools
from collections.abc import Hashable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from isa_sim.ir.graph import Node
from isa_sim.ir.integers import ZERO, Int, Variable, build_variable, conjoin, equal, logical_not, select
from isa_sim.numbers import decoding, reals
from isa_sim.numbers.formats import FLOAT_FORMATS, FloatFormat
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.verifier.word_level.class_facts import ClassFacts
from isa_sim.verifier.word_level.orders import Order, list_orders
from isa_sim.verifier.word_level.template_prover import TemplateProver, build_equality, has_sampled_model
from isa_sim.verifier.word_level.templates import TemplateTable, Term, build_placeholder
from isa_sim.verifier.word_level.words import Domain, WordTable, apply_domain, build_nan_test, get_cut_point

# An order, with the indices of a cut point in that order, of the words that it bounds, and whether those
# words cover all of its elements.
Relation = tuple[Order, int, tuple[int, ...], bool]


class _Step(NamedTuple):
    """A proved step of a reduction in `order`."""

    order: Order
    template: Node  # a function of the extremum, and of an unspecified NaN if there is a `nan_format`
    domain: Domain  # of the extremum
    nan_format: FloatFormat | None


class ReductionRewriter:
    """A rewriter of the selections among the words of `words` to functions of cut points."""

    def __init__(
        self, table: TemplateTable, words: WordTable, prover: TemplateProver, facts: ClassFacts
    ) -> None:
        self._facts = facts
        self._table, self._words, self._prover = table, words, prover
        self._steps: dict[Hashable, _Step | None] = {}
        self._used_orders: dict[tuple[Int, ...], tuple[Order, ...]] = {}
        self._premises: dict[Hashable, Int] = {}

    def build_premise(self, words: Sequence[Int]) -> Int:
        """Return what is known about `words`, as a condition on their placeholders."""
        formats = tuple(map(self._words.get_format, words))
        domains, relations = tuple(map(self._words.get_domain, words)), self._find_relations(words)
        if (key := (formats, domains, relations)) not in self._premises:
            placeholders = list(itertools.starmap(build_placeholder, enumerate(formats)))
            facts = list(itertools.starmap(apply_domain, zip(domains, formats, placeholders, strict=True)))
            for order, index, bounded_indices, is_covered in relations:
                extremum, bounded = placeholders[index], [placeholders[other] for other in bounded_indices]
                facts += [order.build_bound_lemma(element, extremum, can_be_nan=True) for element in bounded]
                if is_covered:
                    facts.append(equal(order.normalize_encoding(extremum), order.select_extremum(*bounded)))
            self._premises[key] = conjoin(facts)
        return self._premises[key]

    def _find_relations(self, words: Sequence[Int]) -> tuple[Relation, ...]:
        relations = []
        for index, word in enumerate(words):
            if len(words) > 1 and (cut_point := get_cut_point(word)):
                bounded_indices, covered_mask = [], 0
                for other_index, other in enumerate(words):
                    mask = self._words.get_element_mask(other, cut_point.order)
                    if other is not word and mask & cut_point.element_mask == mask:
                        bounded_indices.append(other_index)
                        covered_mask |= mask
                if bounded_indices:
                    is_covered = len(bounded_indices) == 2 and covered_mask == cut_point.element_mask
                    relations.append((cut_point.order, index, tuple(bounded_indices), is_covered))
        return tuple(relations)

    def rewrite_selection(self, term: Term) -> Term:
        """Return `term` as a function of one cut point if it is a step of a reduction, or else unchanged."""
        return self._find_step(self._expand_cut_point(term)) or term

    def _expand_cut_point(self, term: Term) -> Term:
        """If one word of `term` is the extremum of the two others, replace it by its definition.

        An inner selection of a step can be an extremum in another order, such as one that ignores NaN.
        """
        for order, index, bounded_indices, is_covered in self._find_relations(term.words):
            if is_covered:
                placeholders = self._table.find_placeholders(term.template)
                extremum = order.select_extremum(*(placeholders[other] for other in bounded_indices))
                (template,) = substitute_nodes([term.template], {placeholders[index]: extremum})
                return self._table.create_term(template, term.leaves)
        return term

    def _find_step(self, term: Term) -> Term | None:
        words, template = term.words, term.template
        is_flag = isinstance(template, Int) and template.possible_bits == 1
        # A flag fits several orders, so it only follows a value that was selected from the same words.
        orders = self._used_orders.get(words, ()) if is_flag else self._list_candidate_orders(words)
        if not orders:
            return None
        for word in words:
            self._facts.infer_classes(word)
        premise = self.build_premise(words)
        if (key := (template, premise, orders)) not in self._steps:
            self._steps[key] = self._prove_step(term, premise, orders)
        if (step := self._steps[key]) is None:
            return None
        if not is_flag:
            self._used_orders[words] = (step.order, *self._used_orders.get(words, ()))
        leaves = [self._words.create_cut_point(step.order, words, step.domain)]
        if step.nan_format:
            payload = build_variable(
                Variable(
                    f"NaN from {template.serial} of {[leaf.serial for leaf in term.leaves]}",
                    step.nan_format.width,
                )
            )
            leaves += self._table.create_leaf(payload, step.nan_format, is_unspecified=True).leaves
        return self._table.create_term(step.template, leaves)

    def _list_candidate_orders(self, words: Sequence[Int]) -> tuple[Order, ...]:
        """Return the orders in which `words` may be reduced. That of a cut point among them comes first."""
        if len(words) < 2:
            return ()
        fmt, cut_points = self._words.get_format(words[0]), list(filter(None, map(get_cut_point, words)))
        if any(self._words.get_format(word) != fmt for word in words[1:]):
            return ()
        if cut_points:
            return (cut_points[0].order, *list_orders(fmt))
        return list_orders(fmt) if len({word.structural_hash for word in words}) == 1 else ()

    def _prove_step(self, term: Term, premise: Int, orders: Sequence[Order]) -> _Step | None:
        placeholders = self._table.find_placeholders(term.template)
        operands, fmt = placeholders[: term.word_count], orders[0].format
        can_be_nan = any(map(self._words.can_be_nan, term.words))
        if not self._find_relations(term.words):
            swapped, swapped_premise = substitute_nodes(
                [term.template, premise], {operands[0]: operands[1], operands[1]: operands[0]}
            )
            are_numbers = conjoin(logical_not(build_nan_test(fmt, operand)) for operand in operands)
            is_asymmetric = logical_not(build_equality(term.template, swapped))
            if has_sampled_model(premise & swapped_premise & are_numbers & is_asymmetric):
                return None
        nan_formats = _list_result_formats(term.template, fmt) if can_be_nan else []
        for order, nan_format in itertools.product(dict.fromkeys(orders), [None, *nan_formats]):
            extremum = operands[0]
            replacements = dict.fromkeys(placeholders, ZERO)
            replacements |= dict.fromkeys(operands, order.normalize_encoding(extremum))
            (diagonal,) = substitute_nodes([term.template], replacements)
            (expected,) = substitute_nodes([diagonal], {extremum: reduce(order.select_extremum, operands)})
            sides = [
                reals.decode_float(nan_format, side) if nan_format else side
                for side in (term.template, expected)
            ]
            if self._prover.proves_implication(premise, build_equality(*sides)):
                domain = frozenset(
                    condition for word in term.words for condition in self._map_domain(word, order)
                )
                result = self._prover.find_canonical_form(diagonal, apply_domain(domain, fmt, extremum))
                return _Step(order, _add_unspecified_nan(result, nan_format), domain, nan_format)
        return None

    def _map_domain(self, word: Int, order: Order) -> Domain:
        """Return the domain of the extremum of `word` alone in `order`."""
        domain, cut_point = self._words.get_domain(word), get_cut_point(word)
        if cut_point and cut_point.order == order:
            return domain
        preimages = order.list_preimages(build_placeholder(0, order.format))
        return frozenset(apply_domain(domain, order.format, preimage) for preimage in preimages)


def _list_result_formats(template: Node, element_format: Any) -> list[FloatFormat]:
    """Return the formats of which `template` may be an encoding. Its sign bit may be constant."""
    formats = dict.fromkeys([element_format, *(FLOAT_FORMATS[name] for name in ("f32", "f64"))])
    return [
        fmt
        for fmt in formats
        if isinstance(template, Int)
        and fmt.has_infinity
        and template.lo >= 0
        and fmt.width - template.width in (0, 1)
    ]


def _add_unspecified_nan(template: Any, fmt: FloatFormat | None) -> Any:
    """Return `template` with any NaN of `fmt`, which placeholder 1 selects, in place of a NaN result."""
    if fmt is None:
        return template
    payload = build_placeholder(1, fmt, is_unspecified=True)
    any_nan = select(decoding.is_nan_encoding(fmt, payload), payload, fmt.nan_encoding or 0)
    return select(decoding.is_nan_encoding(fmt, template), any_nan, template)
