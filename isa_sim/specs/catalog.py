"""The combined specs of one dialect, and the lookup of instruction forms by mnemonic."""

import ast
import difflib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, cached_property

from isa_sim.language.expressions import Scope
from isa_sim.language.statements import BodyEvaluator, SpecFunction
from isa_sim.specs import v1_names
from isa_sim.specs.entry import Entry
from isa_sim.specs.form import Form, find_referenced_names, parse_type
from isa_sim.specs.intrinsics import INTRINSIC_NAMES
from isa_sim.specs.migration import NO_MIGRATION, Migration, build_v1_migration
from isa_sim.specs.schema import FORMAT_VERSION
from isa_sim.specs.spec_file import SpecFile
from isa_sim.support.errors import Error, Location, find_similar_name
from isa_sim.support.source import DATA_ROOT, Source

# The dot-separated parts of each mnemonic, grouped by the last two parts, which are usually the types.
_MnemonicGroups = dict[tuple[str, ...], dict[str, set[str]]]


@cache
def load_bundled_spec_files(dialect: str) -> tuple[SpecFile, ...]:
    paths = sorted((DATA_ROOT / "isa_specs" / dialect).glob("*.yaml"))
    return tuple(SpecFile(Source.from_file(path, f"isa_specs/{dialect}/{path.name}")) for path in paths)


@cache
def _get_migration(dialect: str, version: int) -> Migration:
    """Return the migration from format `version` to the names in the bundled specs of `dialect`."""
    if version == FORMAT_VERSION:
        return NO_MIGRATION
    bundled_files = load_bundled_spec_files(dialect)
    function_names = [name for file in bundled_files for name in _parse_functions(file, NO_MIGRATION)]
    return build_v1_migration(dialect, [*function_names, *INTRINSIC_NAMES, *v1_names.LATER_BUILTINS])


def _parse_feature_value(text: str | int) -> str | int:
    return {"true": True, "false": False}.get(str(text), int(text) if str(text).isdecimal() else text)


class Catalog:
    """The targets, type aliases, functions and entries of `spec_files`.

    `normalize_mnemonic` maps the mnemonics that the dialect's assembler treats as equivalent to the same key.
    They can differ only in the order of their modifiers.
    """

    def __init__(self, spec_files: Sequence[SpecFile], normalize_mnemonic: Callable[[str], Hashable]) -> None:
        self._normalize_mnemonic = normalize_mnemonic
        self.targets: dict[str, Scope] = {}
        self.type_aliases: dict[str, str] = {}
        self.functions: Scope = {
            "element": lambda name: parse_type(str(name), self.type_aliases)[0],
            "count": lambda name: parse_type(str(name), self.type_aliases)[1] or 1,
        }
        self.entries: list[Entry] = []
        self.migrations: dict[SpecFile, Migration] = {}
        sets: dict[str, list[str]] = {}
        for spec_file in spec_files:
            spec = spec_file.spec
            self.migrations[spec_file] = migration = _get_migration(spec.dialect, spec.version)
            for name, features in spec.targets.items():
                values = {feature: _parse_feature_value(text) for feature, text in features.items()}
                self.targets[name] = {"target": name} | migration.rename_keys(values)
            _add_definitions(spec_file, "types", self.type_aliases, spec.types)
            _add_definitions(spec_file, "sets", sets, spec.sets)
            functions = _parse_functions(spec_file, migration)
            _add_definitions(spec_file, "functions", self.functions, functions, migration)
            # Later files come first, so that a user's entry overrides a bundled one with the same mnemonic.
            self.entries[:0] = [
                Entry(spec_file, index, sets, migration) for index in range(len(spec.instructions))
            ]
        self._mnemonics_by_key: dict[tuple[Entry, int | None], dict[Hashable, list[tuple[str, Scope]]]] = {}
        self._form_cache: dict[tuple[str, str], list[Form]] = {}
        self._group_cache: dict[str, _MnemonicGroups] = {}

    @cached_property
    def _entries_by_stem(self) -> dict[str, list[Entry]]:
        entries_by_stem = defaultdict(list)
        for entry in self.entries:
            for stem in entry.stems:
                entries_by_stem[stem].append(entry)
        return dict(entries_by_stem)

    def resolve_target(self, target: str) -> str | None:
        """Return the key in `targets`. `target` can end with its default wave size: `gfx942:wave64`."""
        if target in self.targets:
            return target
        processor, _, wave_size = target.partition(":wave")
        return (
            processor
            if wave_size == str(self.targets.get(processor, {}).get("wave")) and wave_size.isdecimal()
            else None
        )

    def get_target_features(self, target: str) -> Scope:
        return self.targets[self.resolve_target(target) or target]

    def build_form(self, entry: Entry, mnemonic: str, choice_bindings: Scope, target: str) -> Form:
        global_scope = self.functions | self.get_target_features(target)
        return Form(entry, mnemonic, choice_bindings, global_scope, self.type_aliases)

    def iter_legal_forms(self, entry: Entry, target: str) -> Iterator[Form]:
        """Yield the legal forms of `entry` on `target`.

        Of the mnemonics that agree in the choices on which `targets` depends, only one is tested against it.
        """
        if self._is_excluded_by_features(entry, target):
            return
        names, unsupported_keys = self._find_target_dependencies(entry), set[tuple[object, ...]]()
        for mnemonic, bindings in entry.mnemonics:
            key = tuple(
                value for name, value in entry.migration.rename_keys(bindings).items() if name in names
            )
            if key in unsupported_keys:
                continue
            form = self.build_form(entry, mnemonic, bindings, target)
            if form.is_legal:
                yield form
            elif form.is_selected and form.illegal_reason is None:
                unsupported_keys.add(key)

    def _is_excluded_by_features(self, entry: Entry, target: str) -> bool:
        """Return whether `targets` is false before it reads any choice, as `sm >= 70 and ...` can be."""
        if "targets" not in entry.spec.model_fields_set or not entry.mnemonics:
            return False
        expression = (fragment := entry.get_fragment("targets")).expression
        if not (isinstance(expression, ast.BoolOp) and isinstance(expression.op, ast.And)):
            return False
        first_term, features = expression.values[0], self.get_target_features(target)
        local_names = map(entry.migration.rename_variable, [*entry.mnemonics[0][1], *entry.spec.let])
        return (
            find_referenced_names([first_term], {}) <= features.keys() - local_names
            and BodyEvaluator(features).evaluate_fragment(fragment, {}, first_term) is False
        )

    def _find_target_dependencies(self, entry: Entry) -> set[str]:
        """Return the names that the `targets` of `entry` reads, also through functions and `let` values."""
        if "targets" not in entry.spec.model_fields_set:
            return set()
        names = set(find_referenced_names([entry.get_fragment("targets").expression], self.functions))
        for name in reversed(entry.spec.let):
            if entry.migration.rename_variable(name) in names:
                names |= find_referenced_names([entry.get_fragment("let", name).expression], self.functions)
        return names

    def find_candidate_entries(self, mnemonic: str) -> list[Entry]:
        """Return the entries with a stem that is a prefix of `mnemonic`, longest stem first."""
        opcode = mnemonic.partition(".")[0][:200]
        stems = (opcode[:length] for length in range(len(opcode), -1, -1))
        return [entry for stem in stems for entry in self._entries_by_stem.get(stem, ())]

    def find_matching_forms(self, mnemonic: str, target: str) -> list[Form]:
        """Return the forms of `mnemonic` on `target`, including the illegal ones."""
        if (mnemonic, target) not in self._form_cache:
            key, forms = self._normalize_mnemonic(mnemonic), []
            # Equivalent mnemonics with modifiers differ only in their order, so they have equal lengths.
            length = len(mnemonic) if "." in mnemonic else None
            for entry in self.find_candidate_entries(mnemonic):
                if (group := (entry, length)) not in self._mnemonics_by_key:
                    if length and not entry.may_have_modifiers(mnemonic):
                        continue
                    expansions = self._mnemonics_by_key[group] = defaultdict(list)
                    for expansion in entry.mnemonics:
                        if length in (None, len(expansion[0])):
                            expansions[self._normalize_mnemonic(expansion[0])].append(expansion)
                matches = self._mnemonics_by_key[group].get(key, [])
                for expansion in matches if entry.spec.variants else matches[-1:]:
                    if (form := self.build_form(entry, *expansion, target)).is_selected:
                        forms.append(form)
            self._form_cache[mnemonic, target] = forms
        return self._form_cache[mnemonic, target]

    def resolve_mnemonic(self, mnemonic: str, target: str, location: Location | None) -> list[Form]:
        """Return the legal forms of `mnemonic` on `target`, or raise an `Error` at `location` if it has none.

        A mnemonic has several forms if it is overloaded on its operands.
        """
        matches = self.find_matching_forms(mnemonic, target)
        legal_forms = [form for form in matches if form.is_legal]
        if legal_forms and (reason := legal_forms[0].entry.spec.undefined):
            raise Error(f"`{mnemonic}` cannot be emulated: {reason}", location)
        if legal_forms:
            return legal_forms
        if any(form.illegal_reason is None for form in matches):
            supporting_targets = [
                name
                for name in self.targets
                if any(form.is_legal for form in self.find_matching_forms(mnemonic, name))
            ]
            raise Error(
                f"{target} does not support `{mnemonic}`",
                location,
                f"Targets that support it: {', '.join(supporting_targets)}.",
            )
        message = (
            f"`{mnemonic}` is illegal: {matches[0].illegal_reason}"
            if matches
            else self._describe_unknown_mnemonic(mnemonic)
        )
        suggestion = self.suggest_legal_mnemonic(mnemonic, target)
        raise Error(message, location, suggestion and f"Did you mean `{suggestion}`?")

    def _describe_unknown_mnemonic(self, mnemonic: str) -> str:
        opcode, *modifiers = mnemonic.split(".")
        entries = self._entries_by_stem.get(opcode, [])
        if not entries or not modifiers:
            return f"`{opcode}` requires a type suffix" if entries else f"unknown instruction `{opcode}`"
        valid_modifiers = set().union(
            *(parts for group in self._group_mnemonics(opcode).values() for parts in group.values())
        )
        invalid_modifier = next((modifier for modifier in modifiers if modifier not in valid_modifiers), None)
        return (
            f"`{opcode}` has no modifier `.{invalid_modifier}`"
            if invalid_modifier
            else f"`{mnemonic}` is not a form of `{opcode}`"
        )

    def _group_mnemonics(self, opcode: str) -> _MnemonicGroups:
        if opcode not in self._group_cache:
            groups: _MnemonicGroups = defaultdict(dict)
            for entry in self._entries_by_stem.get(opcode, ()):
                for mnemonic, _ in entry.mnemonics:
                    parts = mnemonic.split(".")
                    groups[tuple(parts[-2:])][mnemonic] = set(parts)
            self._group_cache[opcode] = groups
        return self._group_cache[opcode]

    def suggest_legal_mnemonic(self, mnemonic: str, target: str) -> str | None:
        """Return the legal mnemonic on `target` that is most similar to `mnemonic`, or None.

        The distance is the number of differing modifiers, plus a penalty for each changed type suffix.
        """
        opcode, separator, modifiers = mnemonic[:200].partition(".")
        if opcode not in self._entries_by_stem:
            opcode = find_similar_name(opcode, self._entries_by_stem) or opcode
        query_parts = (opcode + separator + modifiers).split(".")
        mnemonics_by_distance, query_set = defaultdict(list), set(query_parts)
        for suffixes, group in self._group_mnemonics(opcode).items():
            pairs = zip(suffixes, query_parts[-2:], strict=False)
            penalty = 2 * sum(suffix != part for suffix, part in pairs if _is_type_suffix(part))
            for candidate, parts in group.items():
                mnemonics_by_distance[len(parts ^ query_set) + penalty].append(candidate)
        for _, candidates in sorted(mnemonics_by_distance.items()):
            legal_mnemonics = sorted(
                candidate
                for candidate in candidates
                if any(form.is_legal for form in self.find_matching_forms(candidate, target))
            )
            if legal_mnemonics:
                return max(
                    legal_mnemonics,
                    key=lambda text: difflib.SequenceMatcher(None, ".".join(query_parts), text).ratio(),
                )
        return None


def _is_type_suffix(modifier: str) -> bool:
    return any(char.isdigit() for char in modifier)


def _add_definitions(
    spec_file: SpecFile, section: str, table: Scope, definitions: Scope, migration: Migration = NO_MIGRATION
) -> None:
    """Add `definitions`, from `section` of `spec_file`, to `table`. A duplicate name is an error."""
    for name in map(migration.restore_variable, definitions.keys() & table.keys()):
        raise Error(
            f"duplicate name `{name}` in `{section}`: the dialect already defines it",
            spec_file.locate_key(section, name),
            "Rename your definition.",
        )
    table.update(definitions)


def _parse_functions(spec_file: SpecFile, migration: Migration) -> Scope:
    """Return the functions that `spec_file` defines, by their names after `migration`."""
    if not spec_file.spec.functions:
        return {}
    fragment, functions = spec_file.get_fragment("functions"), {}
    for statement in fragment.statements:
        if not isinstance(statement, ast.FunctionDef):
            raise Error("`functions` must contain only `def` statements", fragment.locate_node(statement))
        if migration.rename_variable(statement.name) in functions:
            raise Error(f"duplicate function `{statement.name}`", fragment.locate_node(statement))
        parameters = statement.args
        is_special = parameters.posonlyargs or parameters.vararg or parameters.kwonlyargs or parameters.kwarg
        if is_special or statement.decorator_list or statement.type_params:
            raise Error(
                f"function `{statement.name}` must have only positional-or-keyword parameters, "
                "and no decorators or type parameters",
                fragment.locate_node(statement),
            )
        if migration.renames:
            migration.rewrite_function(statement)
        functions[statement.name] = SpecFunction(statement, fragment)
    return functions
