"""Rewriting of a graph to a normal form, in which a program and its claim share as many nodes as possible."""

from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

from isa_sim.ir.demanded_bits import compute_support
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import ZERO, Int, all_ones, logical_not, minimum, select
from isa_sim.numbers import decoding, real_to_int, reals, softfloat
from isa_sim.numbers.formats import F32, FloatFormat, IntegerFormat
from isa_sim.numbers.operations import rebuild_node, substitute_nodes
from isa_sim.numbers.real_to_int import FloatRounding
from isa_sim.numbers.reals import Real
from isa_sim.numbers.variables import find_variable_format
from isa_sim.support.deadline import poll_deadline
from isa_sim.verifier.assumption_index import AssumptionIndex
from isa_sim.verifier.options import SearchContext
from isa_sim.verifier.word_level.associative import AssociativeTable
from isa_sim.verifier.word_level.class_facts import ClassFacts
from isa_sim.verifier.word_level.reductions import ReductionRewriter
from isa_sim.verifier.word_level.rounding_lemmas import (
    compute_arithmetic_key,
    is_double_rounding_innocuous,
    is_representable,
)
from isa_sim.verifier.word_level.template_prover import TemplateProver, build_equality
from isa_sim.verifier.word_level.templates import TemplateTable, Term
from isa_sim.verifier.word_level.words import (
    WordTable,
    decode_rounded_word,
    encode_rounded_word,
    get_cut_point,
    get_variable_format,
)

ARITHMETIC_OPERATIONS = frozenset(["real_add", "real_mul", "real_div", "approximation"])
_MAX_SWEPT_BITS = 16
_SELECTIONS = frozenset(["select", "real_select", "min", "max"])
_COMPARISONS = frozenset(["real_lt", "real_identical", "real_select"])
_REAL_QUERIES = frozenset(["rounded", "rounded_integer", "is_nan", "is_negative"])


class Normalizer:
    """A memoizing rewriter whose results equal their originals for each input that satisfies `assumptions`.

    Each cut point must have the value of its extremum, and each unspecified NaN that of the NaN it replaces.
    A node is represented by a `Term` while it depends on few words, and otherwise by its rewritten node.
    """

    def __init__(self, assumptions: AssumptionIndex, context: SearchContext) -> None:
        self._table = TemplateTable()
        self.prover = TemplateProver(self._table, context)
        self.words = WordTable(assumptions, self.prover)
        self.facts = ClassFacts(self.words, self.prover)
        self._reductions = ReductionRewriter(self._table, self.words, self.prover, self.facts)
        self._forms: dict[Node, Any] = {}
        self._associative = AssociativeTable(self._forms.__getitem__)
        self._arithmetic: dict[Hashable, Real] = {}
        self._roundings: dict[Real, FloatRounding] = {}  # the first rounding of each original real
        self._operands: dict[Term, Real] = {}

    def normalize_conditions(self, conditions: Iterable[Int]) -> list[Int]:
        """Return the normal form of each of `conditions`, whose values must be 0 or 1."""
        conditions = list(conditions)
        self._visit_nodes(conditions)
        return [self._instantiate_condition(self._forms[condition]) for condition in conditions]

    def _instantiate_condition(self, form: Term | Int) -> Int:
        # A condition that is false for all values of its computed words needs none of their arithmetic.
        words = form.words if isinstance(form, Term) else ()
        has_computed_word = any(get_cut_point(word) or word in self.words.rounded_words for word in words)
        if isinstance(form, Term) and has_computed_word and self._is_always_false(form):
            return ZERO
        return self._instantiate_form(form)  # type: ignore[no-any-return]

    def _instantiate_form(self, form: Term | Node) -> Any:
        return self._table.instantiate_term(form, self.words.bind_leaf) if isinstance(form, Term) else form

    def _visit_nodes(self, roots: Iterable[Node]) -> None:
        forms = self._forms
        # In the order of creation, a selected value precedes the flags that classify it.
        nodes = sorted(sort_topologically(roots, forms), key=attrgetter("serial"))
        for node in nodes:
            if node.op == "rounded" and _is_word_rounding(node.data):
                self._roundings.setdefault(node.args[0], node.data)
        for index, node in enumerate(nodes):
            poll_deadline(index)
            first = self._associative.find_equal_node(node)
            forms[node] = (
                forms[first]
                if first in forms
                else self._rewrite_node(node, [forms[arg] for arg in node.args])
            )

    def _rewrite_node(self, node: Any, args: list[Any]) -> Term | Node:
        op = node.op
        if op == "var":
            return self._table.create_leaf(node, get_variable_format(node), node.variable.kind == "open")
        if op == "annotated":
            return args[0]  # type: ignore[no-any-return]
        if not args:
            return Term(node, (), 0)
        if op in _REAL_QUERIES and (form := self._rewrite_query(node, args)) is not None:
            return form
        is_local = all(type(arg) is Term for arg in args)
        if is_local and op in ARITHMETIC_OPERATIONS:
            is_local = self._is_local_arithmetic(op, args)
        if is_local and (term := self._table.apply_operation(node, args)) is not None:
            return self._simplify_term(op, term)
        result = rebuild_node(node, [self._build_operand(arg, op) for arg in args])
        if reals.is_constant_node(result):
            return _create_constant_term(result)
        if result.op in ARITHMETIC_OPERATIONS:
            return self._arithmetic.setdefault(compute_arithmetic_key(result), result)
        return result  # type: ignore[no-any-return]

    def _is_local_arithmetic(self, op: str, args: Sequence[Term]) -> bool:
        """Return whether the arithmetic `op` on `args` is cheap enough to be part of a template."""
        if _is_trivial_arithmetic(op, args):
            return True
        # A function of a float element is excluded, because a reduction may need its results as words.
        word, *others = {word for arg in args for word in arg.words} or [ZERO]
        if others or not (get_cut_point(word) or isinstance(find_variable_format(word), IntegerFormat)):
            return False
        return all(_count_word_bits(arg.template) <= _MAX_SWEPT_BITS for arg in args)

    def _simplify_term(self, op: str, term: Term) -> Term:
        """Simplify `term`, which results from the operation `op`."""
        if not term.leaves:
            return _create_constant_term(term.template)
        if op in _SELECTIONS and term.word_count > 1:
            return self._merge_roundings(term) or self._reductions.rewrite_selection(term)
        is_nan_test = (
            op == "lt" and len(term.leaves) == term.word_count == 1 and _may_be_nan_test(term.template)
        )
        if is_nan_test and not self.words.can_be_nan(term.leaves[0]) and self._is_always_false(term):
            return Term(ZERO, (), 0)
        return term

    def _is_always_false(self, term: Term) -> bool:
        premise = self._reductions.build_premise(term.words)
        return self.prover.proves_implication(premise, logical_not(term.template))

    def _build_operand(self, form: Term | Node, op: str) -> Any:
        """Return the node of `form` as an operand of `op`. Identical reals become the same node."""
        if not (isinstance(form, Term) and isinstance(form.template, Real) and form.leaves):
            return self._instantiate_form(form)
        if op in _COMPARISONS and not any(word in self.words.rounded_words for word in form.words):
            return self._instantiate_form(form)  # the solver needs no help without arithmetic
        if form not in self._operands:
            self._operands[form] = self._instantiate_form(self._canonicalize_term(form))
        return self._operands[form]

    def _canonicalize_term(self, term: Term) -> Term:
        template = self.prover.find_canonical_form(term.template, self._reductions.build_premise(term.words))
        return self._table.create_term(template, term.leaves)

    def _rewrite_query(self, node: Int, args: list[Any]) -> Term | Node | None:
        """Rewrite the rounding or classification `node` of a real. Return None if no rule applies."""
        value = args[0]
        if isinstance(value, Term):
            value = self._bypass_rounding(node, value)
        elif node.op == "rounded" and (distributed := distribute_rounding(node)) is not None:
            self._visit_nodes([distributed])
            return self._forms[distributed]  # type: ignore[no-any-return]
        if value is None or value.op not in ARITHMETIC_OPERATIONS:
            return None
        rounding: Any = node.data or self._roundings.get(node.args[0], FloatRounding(F32, "even", 0))
        if not _is_word_rounding(rounding):
            return rebuild_node(node, [value, *map(self._instantiate_form, args[1:])])
        word = self.words.create_rounded_word(value, rounding)
        self.facts.infer_classes(word)
        if node.op == "is_nan" and not self.words.can_be_nan(word):
            return Term(ZERO, (), 0)
        leaf = self._table.create_leaf(word, rounding.format)
        return leaf._replace(template=decode_rounded_word(rounding.format, leaf.template)[node.op])

    def _bypass_rounding(self, node: Int, operand: Term) -> Real | None:
        """Return the unrounded value of `operand` if it is a rounded word and `node` rounds both alike."""
        origin = self.words.rounded_words.get(operand.leaves[0]) if operand.word_count == 1 else None
        if origin is None or node.data is None:
            return None
        fmt, second_rounding = origin.rounding.format, node.data
        if not is_representable(origin.value, fmt) and not (
            isinstance(second_rounding, FloatRounding)
            and _is_word_rounding(second_rounding)
            and is_double_rounding_innocuous(origin.value, origin.rounding, second_rounding)
        ):
            return None
        word_value = reals.decode_float(fmt, self._table.find_placeholders(operand.template)[0])
        premise = self._reductions.build_premise(operand.words)
        is_word_value = self.prover.proves_implication(premise, build_equality(operand.template, word_value))
        return origin.value if is_word_value else None

    def _merge_roundings(self, term: Term) -> Term | None:
        """Of two roundings of one value in `term`, eliminate one that supplies only its sign and NaN."""
        first, second, *others = map(self.words.rounded_words.get, term.words)
        if others or not first or not second or first.value is not second.value:
            return None
        placeholders = self._table.find_placeholders(term.template)
        operands = [(placeholders[0], first.rounding.format), (placeholders[1], second.rounding.format)]
        for (removed, removed_format), (kept, kept_format) in (operands, operands[::-1]):
            magnitude = minimum(
                decoding.extract_magnitude(removed_format, removed), removed_format.max_magnitude + 1
            )
            general, merged = (
                substitute_nodes(
                    [term.template], {removed: _build_sibling(kept, kept_format, removed_format, bits)}
                )[0]
                for bits in (magnitude, ZERO)
            )
            if self.prover.proves_implication(logical_not(ZERO), build_equality(general, merged)):
                return self._table.create_term(merged, term.leaves)
        return None


def _build_sibling(word: Int, word_format: FloatFormat, fmt: FloatFormat, magnitude: Int) -> Int:
    """Return the rounded word of `fmt` with `magnitude`, and with the sign and NaN of the rounded `word`."""
    queries = decode_rounded_word(word_format, word)
    return encode_rounded_word(fmt, queries["is_nan"], queries["is_negative"] << fmt.width - 1 | magnitude)


def distribute_rounding(node: Int) -> Int | None:
    """Return the `rounded` node `node` with the rounding moved inside a selection or a change of sign."""
    value, data = node.args[0], node.get_data(FloatRounding)
    rounding, sign_index = (
        real_to_int.get_rounding(node.args, data),
        softfloat.get_sign_bit_index(data.format),
    )
    if value.op == "real_select":
        arms = (real_to_int.round_to_float(arm, data.format, rounding) for arm in value.args[1:])
        return select(value.args[0], *arms)
    if value.op not in ("negate", "with_sign") or data.direction in ("down", "up"):
        return None
    rounded = real_to_int.round_to_float(value.args[0], data.format, rounding)
    sign = logical_not(rounded >> sign_index) if value.op == "negate" else value.args[1]
    return (sign & logical_not(real_to_int.is_nan(value))) << sign_index | rounded & all_ones(sign_index)


def _is_word_rounding(data: object) -> bool:
    """Return whether `data` describes a deterministic rounding to an IEEE format."""
    if not isinstance(data, FloatRounding) or data.random_bits:
        return False
    fmt = data.format
    return fmt.has_infinity and fmt.signed and fmt.subnormals and fmt.mantissa_bits > 0 and not fmt.padding


def _is_trivial_arithmetic(op: str, args: Sequence[Term]) -> bool:
    """Return whether `op` adds zero or scales by a power of two, which needs no adder or multiplier."""
    literals = [arg.template.literal.magnitude for arg in args if arg.template.op == "literal"]
    if op == "real_add":
        return 0 in literals
    is_scaling = any(
        magnitude.numerator.bit_count() == magnitude.denominator.bit_count() == 1 for magnitude in literals
    )
    return is_scaling and (op == "real_mul" or args[-1].template.op == "literal")


@lru_cache(1024)
def _count_word_bits(template: Node) -> int:
    support = compute_support([template])
    return sum(mask.bit_count() for node, mask in support.items() if node.variable.kind != "open")


def _may_be_nan_test(template: Int) -> bool:
    """Return whether `template` compares a value with a constant that has the form of an infinity."""
    if template.op != "lt" or not template.args[0].is_const or (bound := template.args[0].lo) <= 0:
        return False
    return bool((bound + (bound & -bound)).bit_count() == 1)


def _create_constant_term(node: Any) -> Term:
    is_unevaluated = isinstance(node, Real) and node.op != "literal"
    return Term(reals.from_number(softfloat.evaluate_constant(node)) if is_unevaluated else node, (), 0)
