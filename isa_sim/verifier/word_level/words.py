"""The words of a normalized graph, and the facts that are known about each of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from isa_sim.ir.integers import ONE, ZERO, Int, build_variable, conjoin, disjoin, logical_not, select
from isa_sim.numbers import decoding, real_to_int, reals
from isa_sim.numbers.formats import FloatFormat, Format, IntegerFormat
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.numbers.real_to_int import FloatRounding
from isa_sim.numbers.reals import Real
from isa_sim.numbers.rounding import Rounding
from isa_sim.numbers.variables import FormattedVariable, find_variable_format
from isa_sim.verifier.assumption_index import AssumptionIndex
from isa_sim.verifier.word_level.orders import Order
from isa_sim.verifier.word_level.rounding_lemmas import is_representable
from isa_sim.verifier.word_level.template_prover import TemplateProver
from isa_sim.verifier.word_level.templates import build_placeholder

# Conditions on placeholder 0. Each value that a word can have satisfies at least one of them.
Domain = frozenset[Int]


@dataclass(frozen=True, kw_only=True)
class CutPoint(FormattedVariable):
    """A variable that replaces the extremum in `order` of the words whose bits are set in `element_mask`."""

    order: Order
    element_mask: int


class RoundedWord(NamedTuple):
    """The origin of a word that is `value`, a sum, product or quotient, rounded by the node `rounded`."""

    value: Real
    rounded: Int

    @property
    def rounding(self) -> FloatRounding:
        return self.rounded.get_data(FloatRounding)


def get_cut_point(node: Int) -> CutPoint | None:
    return node.data if isinstance(node.data, CutPoint) else None


def get_variable_format(node: Int) -> Format:
    """Return the format of the variable `node`, or an unsigned format if it has none."""
    return find_variable_format(node) or IntegerFormat(f"u{node.width}", node.width)


def build_nan_test(fmt: Format, encoding: Int) -> Int:
    return decoding.is_nan_encoding(fmt, encoding) if isinstance(fmt, FloatFormat) else ZERO


def encode_rounded_word(fmt: FloatFormat, is_nan: Int, rounded: Int) -> Int:
    """Return the word that combines `rounded`, the result of a rounding to `fmt`, and the flag `is_nan`."""
    assert fmt.nan_encoding is not None
    return select(is_nan, fmt.nan_encoding, rounded)


@lru_cache(256)
def decode_rounded_word(fmt: FloatFormat, word: Int) -> dict[str, Int]:
    """Return the result of each query that `word` determines, by the name of its operation."""
    is_nan = decoding.is_nan_encoding(fmt, word)
    return {
        "rounded": select(is_nan, fmt.max_magnitude + 1, word),
        "is_nan": is_nan,
        "is_negative": decoding.extract_sign(fmt, word),
    }


@lru_cache(4096)
def apply_domain(domain: Domain, fmt: Format, encoding: Int) -> Int:
    """Return the condition that `encoding` is in `domain`."""
    conditions = sorted(domain, key=lambda condition: condition.serial)
    return disjoin(substitute_nodes(conditions, {build_placeholder(0, fmt): encoding}))


class WordTable:
    """The format, origin and domain of each word. The domains are valid under `assumptions`."""

    def __init__(self, assumptions: AssumptionIndex, prover: TemplateProver) -> None:
        self.assumptions, self._prover = assumptions, prover
        self.rounded_words: dict[Int, RoundedWord] = {}
        self.rounded_results: dict[Int, Int] = {}  # the word of each `rounded` node
        self.elements: list[Int] = []  # the operands of all extrema, by their bit index in `element_mask`
        self.element_bits: dict[Int, int] = {}  # the bit of each element; a rounding has that of its word
        self._cut_points: dict[tuple[Order, int], Int] = {}
        self.cut_point_indices: dict[Int, int] = {}  # a cut point has a greater index than its elements
        self._domains: dict[Int, Domain] = {}
        self._nan_results: dict[tuple[Domain, Format], bool] = {}

    def get_format(self, word: Int) -> Format:
        origin = self.rounded_words.get(word)
        return origin.rounding.format if origin else get_variable_format(word)

    def get_domain(self, word: Int) -> Domain:
        if word not in self._domains:
            assumptions = self.assumptions
            unary = [
                item for item in assumptions.get_assumptions(word) if len(assumptions.variables[item]) == 1
            ]
            placeholder = build_placeholder(0, self.get_format(word))
            self._domains[word] = frozenset(substitute_nodes([conjoin(unary)], {word: placeholder}))
        return self._domains[word]

    def build_domain_condition(self, word: Int) -> Int:
        return apply_domain(self.get_domain(word), self.get_format(word), word)

    def can_be_nan(self, word: Int) -> bool:
        domain, fmt = key = self.get_domain(word), self.get_format(word)
        if key not in self._nan_results:
            placeholder = build_placeholder(0, fmt)
            self._nan_results[key] = not self._prover.proves_implication(
                apply_domain(domain, fmt, placeholder), logical_not(build_nan_test(fmt, placeholder))
            )
        return self._nan_results[key]

    def restrict_domain(self, word: Int, fact: Int) -> None:
        """Record that `word` satisfies `fact`, a condition on placeholder 0."""
        self._domains[word] = frozenset(condition & fact for condition in self.get_domain(word))

    def create_rounded_word(self, value: Real, rounding: FloatRounding) -> Int:
        """Return the word for `value` rounded by `rounding`, whose format must be an IEEE format."""
        rounded = real_to_int.round_to_float(value, rounding.format, Rounding(rounding.direction))
        word = encode_rounded_word(rounding.format, real_to_int.is_nan(value), rounded)
        if word not in self.rounded_words:
            self._domains[word] = frozenset([ONE])
            self.rounded_words[word] = RoundedWord(value, rounded)
            self.rounded_results[rounded] = word
        return word

    def cut_rounded_word(self, word: Int) -> tuple[Int, dict[Int, Int]]:
        """Return a free variable for the rounded `word`, and the substitutions that introduce it."""
        origin = self.rounded_words[word]
        fmt = origin.rounding.format
        variable = build_variable(FormattedVariable(f"word {word.serial}", fmt.width, format=fmt))
        queries = decode_rounded_word(fmt, variable)
        substitutions = {
            origin.rounded: queries["rounded"],
            real_to_int.is_nan(origin.value): queries["is_nan"],
        }
        return variable, {old: new for old, new in substitutions.items() if not old.is_const}

    def bind_leaf(self, placeholder: Int, leaf: Int) -> dict[Any, Any]:
        """Return the substitutions that instantiate `placeholder` as `leaf`."""
        if (origin := self.rounded_words.get(leaf)) is None:
            return {placeholder: leaf}
        fmt, value = origin.rounding.format, origin.value
        queries = decode_rounded_word(fmt, placeholder)
        substitutions = {
            placeholder: leaf if self.can_be_nan(leaf) else origin.rounded,
            queries["rounded"]: origin.rounded,
            queries["is_nan"]: real_to_int.is_nan(value),
        }
        return substitutions | (
            {reals.decode_float(fmt, placeholder): value} if is_representable(value, fmt) else {}
        )

    def get_element_mask(self, word: Int, order: Order) -> int:
        """Return the elements of `word` as an operand of an extremum in `order`."""
        if (cut_point := get_cut_point(word)) and cut_point.order == order:
            return cut_point.element_mask
        if word not in self.element_bits:
            self.element_bits[word] = 1 << len(self.elements)
            self.elements.append(word)
            if origin := self.rounded_words.get(word):
                self.element_bits[origin.rounded] = self.element_bits[word]
        return self.element_bits[word]

    def create_cut_point(self, order: Order, words: Sequence[Int], domain: Domain) -> Int:
        """Return the variable for the extremum of `words` in `order`, whose values are in `domain`."""
        mask = 0
        for word in words:
            mask |= self.get_element_mask(word, order)
        if (order, mask) not in self._cut_points:
            kind = f"{'maximum' if order.is_maximum else 'minimum'}{' magnitude' * order.ignores_sign}"
            fmt, name = order.format, f"the {kind} of {mask.bit_count():,} values"
            node = build_variable(CutPoint(name, fmt.width, format=fmt, order=order, element_mask=mask))
            self._domains[node] = domain
            self._cut_points[order, mask] = node
            self.cut_point_indices[node] = len(self.cut_point_indices)
        return self._cut_points[order, mask]
