"""Proofs of small facts about templates. Every rewrite that they justify is proved before it is applied."""

import contextlib
import copy
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import ONE, ZERO, Int, all_ones, equal, logical_not
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.encoding import decode_number, to_real
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.numbers.reals import Real
from isa_sim.numbers.variables import find_variable_format
from isa_sim.support.deadline import Deadline, Undecided, check_deadline, enforce_timeout
from isa_sim.verifier.numeric.applicability import is_searchable
from isa_sim.verifier.options import SearchContext, SearchStatistics
from isa_sim.verifier.sampling import find_model_by_sampling
from isa_sim.verifier.strategy import SatQuery
from isa_sim.verifier.word_level.templates import TemplateTable, get_placeholder_data

_PROOF_TIMEOUT_SECONDS = 5.0
_INTERVAL_TIMEOUT_SECONDS = 1.0
_MAX_SWEEP_SECONDS = 0.05
_SAMPLE_COUNT = 1024
_MAX_REPRESENTATIVES = 16


def build_equality(a: Any, b: Any) -> Int:
    """Return whether the integers `a` and `b` are equal, or the reals `a` and `b` are identical."""
    return real_to_int.is_identical(a, b) if isinstance(a, Real) else equal(a, b)


def has_sampled_model(condition: Int) -> bool:
    """Return whether a small sample satisfies `condition`. This rejects most false conjectures cheaply."""
    return find_model_by_sampling(condition, _SAMPLE_COUNT) is not None


def has_block_model(condition: Int) -> bool:
    """Like `has_sampled_model`, but also try equal values for all variables of a format.

    An element that equals the maximum of its block is an extreme case, which independent samples rarely hit.
    """
    first_variables: dict[object, Int] = {}
    replacements = {
        node: first_variables.setdefault((node.width, find_variable_format(node)), node)
        for node in find_variables([condition])
    }
    return any(
        map(has_sampled_model, dict.fromkeys([*substitute_nodes([condition], replacements), condition]))
    )


class TemplateProver:
    """A cache of proofs about the templates of `table`. A fact that resists is treated as false."""

    def __init__(self, table: TemplateTable, context: SearchContext) -> None:
        # Auxiliary proofs do not affect the reported method.
        self._table, self._context = table, copy.copy(context)
        self._context.statistics = SearchStatistics()
        self._results: dict[Int, bool] = {ZERO: True, ONE: False}
        self._interval_results = dict(self._results)
        self._canonical_forms: dict[tuple[Node, Int], Node] = {}
        self._representatives: dict[tuple[Any, ...], list[Node]] = defaultdict(list)

    def proves_implication(self, premise: Int, conclusion: Int) -> bool:
        """Return whether `conclusion` was proved for all values that satisfy `premise`."""
        violation = premise & logical_not(conclusion)
        if violation not in self._results:
            is_proved = False
            with contextlib.suppress(Undecided), enforce_timeout(_PROOF_TIMEOUT_SECONDS):
                is_proved = self._is_unsatisfiable(violation)
            check_deadline()
            self._results[violation] = is_proved
        return self._results[violation]

    def proves_by_intervals(self, premise: Int, conclusion: Int) -> bool:
        """Return whether a short interval search proves `conclusion`, which may contain arithmetic."""
        violation = premise & logical_not(conclusion)
        if violation not in self._interval_results:
            is_proved = False
            if is_searchable(violation) and not has_block_model(violation):
                from isa_sim.verifier.numeric.branch_and_bound import BranchAndBound

                with contextlib.suppress(Undecided):
                    is_proved = (
                        BranchAndBound(violation).find_model(
                            Deadline(_INTERVAL_TIMEOUT_SECONDS, time.process_time)
                        )
                        is None
                    )
                check_deadline()
            self._interval_results[violation] = is_proved
        return self._interval_results[violation]

    def _is_unsatisfiable(self, condition: Int) -> bool:
        if has_sampled_model(condition):
            return False
        query = SatQuery(condition, self._context)
        if query.sweep_seconds <= _MAX_SWEEP_SECONDS:
            return query.check_satisfiability() is None
        from isa_sim.backends.smt import solver

        return solver.find_model(condition, self._context.deadline.remaining_seconds) is None

    def find_canonical_form[N: Node](self, template: N, premise: Int) -> N:
        """Return one template for all templates that equal `template` wherever `premise` holds.

        Reals are compared as values, so the result can differ in the sign and payload of a NaN.
        """
        if (template, premise) not in self._canonical_forms:
            placeholders = self._table.find_placeholders(template)
            words = tuple(node for node in placeholders if node.variable.kind != "open")
            representatives = self._representatives[isinstance(template, Real), words, premise]
            simplest_forms = [form for word in words for form in _list_simplest_forms(template, word)]
            for candidate in dict.fromkeys(
                [*simplest_forms, *representatives[:_MAX_REPRESENTATIVES], *_iter_subterms(template)]
            ):
                if self.proves_implication(premise, build_equality(template, candidate)):
                    break
            # An unspecified value is a different variable in each term, so its templates are not shared.
            is_new = candidate not in simplest_forms and candidate not in representatives
            if is_new and set(self._table.find_placeholders(candidate)) <= set(words):
                representatives.append(candidate)
            self._canonical_forms[template, premise] = candidate
        return self._canonical_forms[template, premise]  # type: ignore[return-value]


def _list_simplest_forms(template: Node, word: Int) -> Iterable[Node]:
    """Return the plainest functions of the placeholder `word` that have the type of `template`."""
    fmt = get_placeholder_data(word).format
    is_signed_float = isinstance(fmt, FloatFormat) and fmt.signed
    encodings = [word & all_ones(fmt.width - 1)] * is_signed_float + [word]
    if isinstance(template, Int):
        return [ZERO, ONE] if template.possible_bits == 1 else encodings
    values = [to_real(decode_number(fmt, encoding)) for encoding in encodings]
    return [*values, reals.negate(values[-1])]


def _iter_subterms(template: Node) -> Iterator[Node]:
    """Yield the values that `template` selects or rounds, innermost first, and then `template`."""
    if isinstance(template, Real):
        roundings = [node for node in sort_topologically([template]) if node.op == "rounded"]
        yield from (node.args[0] for node in roundings[:4])
    arms = [template]
    for node in arms:
        if node.op in ("select", "real_select", "min", "max") and len(arms) < 16:
            arms += node.args[-2:]
    yield from reversed(arms)
