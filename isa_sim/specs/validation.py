"""Validates the types, functions and entries of a spec file before any program uses them."""

import ast
import difflib
import itertools
from collections.abc import Callable, Collection, Iterator

from isa_sim.language.statements import SpecFunction
from isa_sim.numbers.formats import find_format
from isa_sim.specs.catalog import Catalog
from isa_sim.specs.entry import Entry
from isa_sim.specs.form import Form, find_referenced_names, parse_type
from isa_sim.specs.intrinsics import INTRINSIC_NAMES
from isa_sim.specs.name_checking import (
    NameChecker,
    find_alternatives,
    find_free_names,
    get_builtins,
    get_literal_text,
)
from isa_sim.specs.spec_file import SpecFile
from isa_sim.specs.vocabulary import Vocabulary
from isa_sim.support.errors import Error, format_suggestion, locate_errors

_OPTION_KEYS = ({"from", "below"}, {"keywords"}, {"keywords", "default"}, {"group"})
_DIRECTIONS = {"out", "inout"}
_MAX_EXHAUSTIVE_MNEMONICS = 256


def validate_spec_file(catalog: Catalog, spec_file: SpecFile, vocabulary: Vocabulary) -> None:
    """Raise an `Error` if `spec_file` is invalid, even in a form or branch that no program reaches."""
    _SpecValidator(catalog, spec_file, vocabulary).check_file()


def _get_form_names(entry: Entry) -> set[str]:
    """Return the names of the choices, optional modifiers and `let` bindings of `entry`."""
    return {*entry.mnemonics[0][1], *entry.spec.let} if entry.mnemonics else set()


def _get_inherited_names(entry: Entry) -> set[str]:
    """Return the migrated names of `entry` that are visible in its body and in the functions it calls."""
    names = [*_get_form_names(entry), *entry.spec.options, *map(str.upper, entry.spec.operands)]
    return set(map(entry.migration.rename_variable, names))


class _SpecValidator:
    """Validates one spec file against the catalog that contains it and the dialect's vocabulary."""

    def __init__(self, catalog: Catalog, spec_file: SpecFile, vocabulary: Vocabulary) -> None:
        self._catalog, self._spec_file, self._vocabulary = catalog, spec_file, vocabulary
        self._migration = catalog.migrations[spec_file]
        self._name_checker = NameChecker(catalog.functions, vocabulary.state_names, self._migration)
        feature_names = {name for target in catalog.targets.values() for name in target}
        self._global_names = {*get_builtins(), *catalog.functions, *feature_names}

    def check_file(self) -> None:
        spec_file = self._spec_file
        for name in spec_file.spec.types:
            with locate_errors(spec_file.locate_key("types", name)):
                parse_type(name, self._catalog.type_aliases)
        for function in self._catalog.functions.values():
            if isinstance(function, SpecFunction) and function.fragment.source is spec_file.source:
                self._check_function(function)
        for entry in self._catalog.entries:
            if entry.spec_file is spec_file:
                self._check_entry(entry)

    def _check_function(self, function: SpecFunction) -> None:
        """Check the names in `function`, which can also use the names of the entries that call it."""
        trees, valid_names = [function.definition], {*self._global_names, *INTRINSIC_NAMES}
        caller_names: set[str] = set()
        if any(node.id not in valid_names and not find_format(node.id) for node in find_free_names(trees)):
            entries = self._catalog.entries
            callers = [entry for entry in entries if function.definition.name in self._find_used_names(entry)]
            for entry in callers or [
                entry for entry in entries if entry.spec_file.source is function.fragment.source
            ]:
                caller_names |= _get_inherited_names(entry)
        self._name_checker.check_usage(function.fragment, trees, (), {})
        self._name_checker.check_names(function.fragment, trees, valid_names | caller_names)

    def _find_used_names(self, entry: Entry) -> frozenset[str]:
        trees: list[ast.AST] = [
            entry.get_fragment(*path).expression for path in _list_expression_paths(entry)
        ]
        trees += entry.get_fragment("body").statements if entry.spec.body else []
        return find_referenced_names(trees, self._catalog.functions)

    def _check_entry(self, entry: Entry) -> None:
        spec = entry.spec
        if (spec.body is None) == (spec.undefined is None):
            raise Error("an instruction must have exactly one of `body` and `undefined`", entry.locate_key())
        if spec.evidence == "measured" and not spec.chip:
            raise Error(
                "`evidence: measured` requires the device name in `chip`", entry.locate_key("evidence")
            )
        if not entry.stems or not entry.mnemonics:
            raise Error(f"`syntax` `{spec.syntax}` expands to no mnemonic", entry.locate_key("syntax"))
        self._check_expressions(entry)
        forms = list(self._sample_forms(entry))
        if not forms:
            raise Error(f"no form of `{spec.syntax}` is legal on any target", entry.locate_key("syntax"))
        self._check_keywords(entry, forms)
        self._check_traits(entry)
        for form in forms:
            _check_options(form)
        if spec.body is not None:
            body = entry.get_fragment("body")
            operand_names = map(self._migration.rename_variable, spec.operands)
            entry_names = {*_get_inherited_names(entry), *operand_names, *["i"] * spec.elementwise}
            self._name_checker.check_usage(body, body.statements, entry_names, _get_let_definitions(entry))
            self._name_checker.check_names(
                body, body.statements, {*self._global_names, *INTRINSIC_NAMES, *entry_names}
            )

    def _check_expressions(self, entry: Entry) -> None:
        entry_names = set(self._migration.rename_keys(entry.mnemonics[0][1]))
        for path in _list_expression_paths(entry):
            fragment = entry.get_fragment(*path)
            self._name_checker.check_usage(fragment, [fragment.expression], entry_names, {})
            self._name_checker.check_names(fragment, [fragment.expression], self._global_names | entry_names)
            if path[0] == "let":
                entry_names.add(self._migration.rename_variable(path[1]))

    def _sample_forms(self, entry: Entry) -> Iterator[Form]:
        """Yield a legal form of `entry` for each mnemonic and for each target.

        If `entry` has many mnemonics, yield only enough of them to cover each value of each choice.
        """
        targets = list(self._catalog.targets)
        legal_forms: list[Form] = []
        covered_choices: set[tuple[str, object]] = set()
        for mnemonic, bindings in entry.mnemonics:
            if len(entry.mnemonics) > _MAX_EXHAUSTIVE_MNEMONICS and covered_choices.issuperset(
                bindings.items()
            ):
                continue
            for target in reversed(targets):
                form = self._catalog.build_form(entry, mnemonic, bindings, target)
                if form.is_legal:
                    legal_forms.append(form)
                    covered_choices.update(bindings.items())
                if form.is_legal or not form.is_selected or form.illegal_reason:
                    break
        yield from legal_forms
        for target in targets:
            forms = (
                self._catalog.build_form(entry, form.mnemonic, form.choice_bindings, target)
                for form in legal_forms
            )
            candidates = forms if legal_forms else self._catalog.iter_legal_forms(entry, target)
            yield from itertools.islice((form for form in candidates if form.is_legal), 1)

    def _check_keywords(self, entry: Entry, forms: list[Form]) -> None:
        """Check the encoding keywords, operand types and qualifiers of `entry` and of its `forms`."""
        vocabulary = self._vocabulary

        def check_word(
            kind: str, word: str, is_valid: Callable[[str], bool], valid_words: Collection[str]
        ) -> None:
            if word and not is_valid(word):
                raise Error(
                    f"unknown {kind} `{word}`",
                    hint=format_suggestion(word, [*valid_words, *_get_form_names(entry)]),
                )

        with locate_errors(entry.locate_key("encoding")):
            texts = [
                text for word in entry.spec.encoding.split() for text in _list_literal_values(entry, word)
            ]
            for word in [
                *" ".join(texts).split(),
                *sorted({word for form in forms for word in form.encoding}),
            ]:
                check_word(
                    "encoding", word, vocabulary.encoding_words.__contains__, vocabulary.encoding_words
                )
        for name, declaration in entry.spec.operands.items():
            operand_specs = [
                operand for form in forms for operand in form.operand_specs if operand.name == name
            ]
            words = declaration.split()
            with locate_errors(entry.locate_key("operands", name)):
                if _DIRECTIONS.intersection(_list_literal_values(entry, words[0])) or _is_direction(
                    words[0], forms
                ):
                    del words[0]
                if words[0] not in entry.mnemonics[0][1]:  # a choice can have values that are never legal
                    for type_name in _list_literal_values(entry, words[0]):
                        parse_type(type_name, self._catalog.type_aliases)
                qualifiers = [text for word in words[1:] for text in _list_literal_values(entry, word)]
                for word in [
                    *qualifiers,
                    *sorted({word for operand in operand_specs for word in operand.qualifiers}),
                ]:
                    check_word("qualifier", word, vocabulary.has_qualifier, vocabulary.qualifiers)

    def _check_traits(self, entry: Entry) -> None:
        """Reject an unused `let` of `entry` that resembles a trait: the typo would disable the trait."""
        spec = entry.spec
        used_names = {
            *map(self._migration.restore_variable, self._find_used_names(entry)),
            *self._vocabulary.traits,
        }
        used_names.update(" ".join([spec.encoding, *spec.operands.values()]).split())
        for name in spec.let:
            if name not in used_names and (
                similar_traits := difflib.get_close_matches(name, self._vocabulary.traits, 1)
            ):
                message = f"unknown trait `{name}`: this `let` is unused"
                raise Error(message, entry.locate_key("let", name), f"Did you mean `{similar_traits[0]}`?")


def _is_direction(word: str, forms: list[Form]) -> bool:
    return word in _get_form_names(forms[0].entry) and any(
        form.resolve_words([word])[0] in ("out", "inout") for form in forms
    )


def _list_expression_paths(entry: Entry) -> list[tuple[str, ...]]:
    """Return the path of each expression in `entry`, starting with the `let` bindings in order."""
    spec = entry.spec
    tables = ("let", "illegal", "weaker", "min_version", "options")
    paths: list[tuple[str, ...]] = [(key, name) for key in tables for name in getattr(spec, key)]
    return paths + [(key,) for key in ("only", "targets") if key in spec.model_fields_set]


def _get_let_definitions(entry: Entry) -> dict[str, list[ast.expr]]:
    definitions = {name: [entry.get_fragment("let", name).expression] for name in entry.spec.let}
    return entry.migration.rename_keys(definitions)


def _list_literal_values(entry: Entry, word: str) -> list[str]:
    """Return the string literals that `word` of `operands` or `encoding` can resolve to, in any branch."""
    if word in entry.spec.let:
        variable = ast.Name(entry.migration.rename_variable(word))
        alternatives = find_alternatives(variable, _get_let_definitions(entry))
        return [text for text in map(get_literal_text, alternatives) if text]
    return [] if word in entry.mnemonics[0][1] else [word]


def _check_options(form: Form) -> None:
    for name, default in form.options.items():
        if isinstance(default, dict) and set(default) not in _OPTION_KEYS:
            raise Error(
                f"the range of option `{name}` must have the keys `from` and `below`, got {list(default)}",
                form.entry.locate_key("options", name),
            )
