"""One entry of a spec file: a family of mnemonics that share one body."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from isa_sim.language.expressions import Scope
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.specs.migration import Migration
from isa_sim.specs.schema import Instruction
from isa_sim.specs.spec_file import SpecFile
from isa_sim.support import limits
from isa_sim.support.errors import Error, Location, format_suggestion

_SYNTAX_PART = re.compile(r"\{([^{}]+)\}|([^{}]+)")
_CHOICE = re.compile(r"<(\w+)>")
_SYNTAX = re.compile(r"(?:\{(?:[\w.:]|<\w+>)+\}|[\w.:]|<\w+>)+")


@dataclass(frozen=True, eq=False)
class Entry:
    """Item `index` of the `instructions` list of `spec_file`."""

    spec_file: SpecFile
    index: int
    sets: dict[str, list[str]]  # the named lists of choice values, from all files of the catalog
    migration: Migration

    @property
    def spec(self) -> Instruction:
        return self.spec_file.spec.instructions[self.index]

    def locate_key(self, *path: str | int) -> Location:
        return self.spec_file.locate_key("instructions", self.index, *path)

    def get_fragment(self, *path: str) -> SourceFragment:
        """Return the body or expression at `path`, with its syntax tree migrated to the current version."""
        if path not in self._fragment_cache:
            fragment = self.spec_file.get_fragment("instructions", self.index, *path)
            if self.migration.renames:
                for tree in fragment.statements if path == ("body",) else [fragment.expression]:
                    self.migration.rewrite_tree(tree)
            self._fragment_cache[path] = fragment
        return self._fragment_cache[path]

    @cached_property
    def _fragment_cache(self) -> dict[tuple[str, ...], SourceFragment]:
        return {}

    def get_choices(self, name: str) -> list[str]:
        """Return the values of `<name>`: its list in `choices`, or else the set that it refers to."""
        choices = self.spec.variants.get(name, self.spec.choices.get(name, name))
        if isinstance(choices, list):
            return choices
        if choices not in self.sets:
            hint = format_suggestion(choices, [*self.sets, *self.spec.choices])
            raise Error(f"`{choices}` is not defined in `choices` or `sets`", self.locate_key("syntax"), hint)
        return self.sets[choices]

    @cached_property
    def stems(self) -> tuple[str, ...]:
        """The expansions of `syntax` up to its first `.` or `{`. Every mnemonic starts with one of them."""
        if not _SYNTAX.fullmatch(self.spec.syntax):
            raise Error(
                f"invalid `syntax` `{self.spec.syntax}`: expected a pattern such as `add{{.<rnd>}}.<type>`",
                self.locate_key("syntax"),
            )
        prefix = re.split(r"[{.]", self.spec.syntax)[0]
        return tuple(dict.fromkeys(text.partition(".")[0] for text, _ in self._expand_choices(prefix)))

    @cached_property
    def _part_pattern(self) -> re.Pattern[str]:
        """Matches at least each of the dot-separated parts of each mnemonic."""
        texts = [_CHOICE.sub(".", self.spec.syntax)]
        texts += [value for name in _CHOICE.findall(self.spec.syntax) for value in self.get_choices(name)]
        tokens = sorted({token for text in texts for token in re.split(r"[{}.]", text) if token})
        max_token_count = len(re.findall(r"<\w+>|[^<>{}.]+", self.spec.syntax))
        return re.compile(f"(?:{'|'.join(map(re.escape, tokens))}){{0,{max_token_count}}}")

    def may_have_modifiers(self, mnemonic: str) -> bool:
        """Return False if no mnemonic has all modifiers of `mnemonic`. This does not expand `syntax`."""
        return all(map(self._part_pattern.fullmatch, mnemonic.split(".")[1:]))

    def _expand_choices(self, pattern: str) -> Iterator[tuple[str, Scope]]:
        """Yield each substitution of values for the `<name>` fields of `pattern`, with its bindings."""
        names = _CHOICE.findall(pattern)
        for values in itertools.islice(
            itertools.product(*map(self.get_choices, names)), limits.MAX_CLAIM_ELEMENTS + 1
        ):
            bindings = dict(zip(names, values, strict=True))
            yield _CHOICE.sub(lambda match, bindings=bindings: bindings[match[1]], pattern), bindings  # type: ignore[misc]

    @cached_property
    def mnemonics(self) -> list[tuple[str, Scope]]:
        """Each mnemonic with its bindings: a choice to its text or None, an optional modifier to a bool.

        A mnemonic is listed once for each combination of `variants`.
        """
        variant_pattern = "".join(f"<{name}>" for name in self.spec.variants)
        prefixes: list[tuple[str, Scope]] = [
            ("", bindings) for _, bindings in self._expand_choices(variant_pattern)
        ]
        for optional, required in _SYNTAX_PART.findall(self.spec.syntax):
            suffixes = list(self._expand_choices(optional or required))
            if optional and _CHOICE.search(optional):
                suffixes.append(("", dict.fromkeys(_CHOICE.findall(optional))))
            elif optional:
                flag = re.sub(r"\W+", "_", optional).strip("_")
                suffixes = [(optional, {flag: True}), ("", {flag: False})]
            if len(prefixes) * len(suffixes) > limits.MAX_CLAIM_ELEMENTS:
                raise Error(
                    f"`syntax` expands to more than the limit of {limits.MAX_CLAIM_ELEMENTS:,} mnemonics",
                    self.locate_key("syntax"),
                )
            prefixes = [
                (prefix + suffix, prefix_bindings | suffix_bindings)
                for prefix, prefix_bindings in prefixes
                for suffix, suffix_bindings in suffixes
            ]
        return prefixes
