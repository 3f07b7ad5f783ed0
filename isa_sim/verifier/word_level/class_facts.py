"""Proofs that a word is never NaN, infinite or zero. They remove the guards for those special cases."""

from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import ONE, Int, conjoin, equal, logical_not
from isa_sim.numbers import decoding
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.verifier.assumption_index import AssumptionIndex
from isa_sim.verifier.word_level.cut_points import build_premises
from isa_sim.verifier.word_level.template_prover import TemplateProver
from isa_sim.verifier.word_level.templates import build_placeholder
from isa_sim.verifier.word_level.words import WordTable, apply_domain, get_cut_point, get_variable_format

_MAX_RELATED_ASSUMPTIONS = 8
_MAX_VARIABLE_COUNT = 4
_MAX_NODE_COUNT = 200


class ClassFacts:
    """An inference that restricts the domains in `words`.

    Attributes:
        relations: The normalized assumptions on several variables, once they are known.
    """

    def __init__(self, words: WordTable, prover: TemplateProver) -> None:
        self._words, self._prover = words, prover
        self.relations = AssumptionIndex([])
        self._visited: set[Int] = set()

    def infer_classes(self, word: Int) -> None:
        """Remove from the domain of `word` each special value that the assumptions exclude."""
        fmt = self._words.get_format(word)
        if word in self._visited or get_cut_point(word) or not isinstance(fmt, FloatFormat):
            return
        if not self._words.assumptions.variables or len(sort_topologically([word])) > _MAX_NODE_COUNT:
            return
        problems = [self._build_step_problem(word), self._build_problem(word)]

        def proves_facts(*indices: int) -> bool:
            return any(
                self._prover.proves_by_intervals(
                    premise, conjoin(_list_facts(fmt, value)[k] for k in indices)
                )
                for value, premise in filter(None, problems)
            )

        is_finite = proves_facts(0, 1)  # one search usually excludes both NaN and infinity
        for index, template in enumerate(_list_facts(fmt, build_placeholder(0, fmt))):
            if (is_finite and index < 2) or proves_facts(index):
                self._words.restrict_domain(word, template)
        self._visited.add(word)

    def _build_step_problem(self, word: Int) -> list[Int] | None:
        """Return `word` and its premise as templates, with a variable for each rounded word that it reads."""
        words, replacements, domains = self._words, dict[Int, Int](), {}
        for node in sort_topologically([word]):
            if (operand := words.rounded_results.get(node, word)) is not word:
                variable, substitutions = words.cut_rounded_word(operand)
                replacements |= substitutions
                domains[variable] = apply_domain(
                    words.get_domain(operand), words.get_format(operand), variable
                )
        (value,) = substitute_nodes([word], replacements)
        variables = find_variables([value])
        conditions = [
            domains[node] if node in domains else words.build_domain_condition(node) for node in variables
        ]
        return _to_templates(value, conjoin(conditions)) if replacements else None

    def _build_problem(self, word: Int) -> list[Int] | None:
        """Return `word` and its premise as templates, or None if its domain cannot be restricted."""
        assumptions, variables = self._words.assumptions, find_variables([word])
        related = [
            assumption
            for variable in variables[:_MAX_VARIABLE_COUNT]
            for assumption in assumptions.get_assumptions(variable)[:_MAX_RELATED_ASSUMPTIONS]
            if 1 < len(assumptions.variables[assumption]) <= _MAX_VARIABLE_COUNT
        ]
        if len(variables) > _MAX_VARIABLE_COUNT or (word.op == "var" and not related):
            return None
        relations = [*related, *self.relations.find_local_assumptions(word)]
        if (premise := conjoin([*relations, *build_premises([word, *relations], self._words)])) is ONE:
            return None
        return _to_templates(word, premise)


def _to_templates(value: Int, premise: Int) -> list[Int]:
    placeholders = {
        node: build_placeholder(index, get_variable_format(node))
        for index, node in enumerate(find_variables([value, premise]))
    }
    return substitute_nodes([value, premise], placeholders)


def _list_facts(fmt: FloatFormat, encoding: Int) -> list[Int]:
    """Return the conditions that `encoding` is not NaN, is not infinite and has a nonzero magnitude."""
    special_cases = [
        decoding.is_nan_encoding(fmt, encoding),
        decoding.is_infinite_encoding(fmt, encoding),
        equal(decoding.extract_magnitude(fmt, encoding), 0),
    ]
    return list(map(logical_not, special_cases))
