"""Describes an instruction family from its spec, for the terminal and for the reference pages."""

import ast
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from isa_sim import dialects
from isa_sim.language.statements import SpecFunction
from isa_sim.numbers.formats import FORMAT_NAMES
from isa_sim.specs.catalog import Catalog
from isa_sim.specs.entry import Entry
from isa_sim.specs.form import Form
from isa_sim.specs.spec_file import SpecFile
from isa_sim.support.errors import Error, format_suggestion
from isa_sim.support.source import Source

_MAX_DETAILED_FAMILIES, _LINE_WIDTH = 3, 80


@dataclass(frozen=True)
class InstructionFamily:
    """A spec entry on `requested_targets`, restricted to one mnemonic if `mnemonic` is set."""

    catalog: Catalog
    entry: Entry
    requested_targets: Sequence[str]
    mnemonic: str | None = None

    def _iter_legal_forms(self, target: str) -> Iterator[Form]:
        if self.mnemonic is None:
            return self.catalog.iter_legal_forms(self.entry, target)
        forms = self.catalog.find_matching_forms(self.mnemonic, target)
        return (form for form in forms if form.entry is self.entry and form.is_legal)

    @cached_property
    def first_forms(self) -> dict[str, Form]:
        """The first legal form on each requested target that has one."""
        return {
            target: form
            for target in self.requested_targets
            if (form := next(self._iter_legal_forms(target), None))
        }

    @cached_property
    def example_mnemonic(self) -> str | None:
        """The mnemonic of the first legal form on any requested target, if there is one."""
        forms = (form for target in self.requested_targets for form in self._iter_legal_forms(target))
        return next((form.mnemonic for form in forms), None)

    @property
    def target_summary(self) -> str:
        """The supported targets. Three or more consecutive targets are abbreviated to a range."""
        groups: list[list[str]] = [[]]
        for target in self.catalog.targets:
            groups[-1:] = [[*groups[-1], target]] if target in self.first_forms else [groups[-1], []]
        return ", ".join(
            f"{group[0]} to {group[-1]}" if len(group) > 2 else ", ".join(group) for group in groups if group
        )

    def iter_properties(self) -> Iterator[tuple[str, str]]:
        """Yield the label and text of each nonempty property, such as the operands and the evidence."""
        spec = self.entry.spec
        if self.mnemonic:
            form = next(iter(self.first_forms.values()))
            yield "family", spec.syntax
            operands = {
                operand.name: ("inout " if operand.reads and operand.writes else "out " * operand.writes)
                + operand.type
                for operand in form.operand_specs
            }
            grades = dict.fromkeys(str(form.evidence) for form in self.first_forms.values())
            evidence = "; on some targets ".join(grades)
        else:
            for name in dict.fromkeys(re.findall(r"<(\w+)>", spec.syntax)):
                yield f"<{name}>", " ".join(self.entry.get_choices(name))
            operands = spec.operands
            evidence = spec.evidence + (
                f" on {spec.chip}" if spec.chip and spec.evidence == "measured" else ""
            )
            evidence += "".join(f"; {grade} where {condition}" for grade, condition in spec.weaker.items())
        properties = {
            "operands": ", ".join(f"{name}: {text}" for name, text in operands.items()),
            "options": ", ".join(f"{name} (by default {text})" for name, text in spec.options.items()),
            "where": "; ".join(f"{name} = {text}" for name, text in spec.let.items()),
            "only if": spec.only if spec.only != "True" and not self.mnemonic else "",
            "illegal": "" if self.mnemonic else "; ".join(spec.illegal),
            "targets": self.target_summary
            + (f" (where {spec.targets})" if spec.targets != "True" and not self.mnemonic else ""),
            "version": "; ".join(
                f"PTX ISA {version}" + f" where {condition}" * (condition != "True")
                for version, condition in spec.min_version.items()
            ),
            "undefined": spec.undefined or "",
            "evidence": evidence,
            "source": spec.source,
        }
        yield from ((name, " ".join(text.split())) for name, text in properties.items() if text)

    @property
    def body(self) -> str:
        spec = self.entry.spec
        return ("# for each element\n" * spec.elementwise + spec.body).rstrip() if spec.body else ""

    def get_function_sources(self) -> list[str]:
        """Return the source text of each spec function that the body calls directly."""
        if not self.entry.spec.body:
            return []
        nodes = (
            node for statement in self.entry.get_fragment("body").statements for node in ast.walk(statement)
        )
        callees = dict.fromkeys(
            self.catalog.functions.get(node.id) for node in nodes if isinstance(node, ast.Name)
        )
        return [
            ast.get_source_segment(function.fragment.text, function.definition) or ""
            for function in callees
            if isinstance(function, SpecFunction)
        ]

    def iter_example_lines(self) -> Iterator[str]:
        for example in self.entry.spec.examples:
            initial, expected = (
                ", ".join(f"{name} = {bits}".replace("'", "") for name, bits in section.items())
                for section in (example.given, example.expect)
            )
            yield from example.asm.strip().splitlines()
            yield (
                "  "
                + f"on {example.target}, " * bool(example.target)
                + f"in a block of size {example.thread_count}, " * bool(example.thread_count)
                + f"with {initial}, " * bool(initial)
                + f"produces {expected}"
            )

    def format_lines(self) -> list[str]:
        title = next(iter(self.first_forms.values())).usage if self.mnemonic else self.entry.spec.syntax
        lines = [title, *_wrap_text(self.entry.spec.summary, "  ", "  "), ""]
        for name, text in self.iter_properties():
            lines += _wrap_text(text, f"  {name:10} ", " " * 13)
        sections = {
            "body": self.body.splitlines(),
            "calls": "\n".join(self.get_function_sources()).splitlines(),
            "example": list(self.iter_example_lines()),
        }
        for name, section in sections.items():
            lines += ["", f"  {name}"] * bool(section)
            lines += [
                wrapped_line for line in section for wrapped_line in _wrap_text(line, " " * 4, " " * 12)
            ]
        return lines


def _wrap_text(text: str, initial_indent: str, subsequent_indent: str) -> list[str]:
    return textwrap.wrap(
        text,
        _LINE_WIDTH,
        initial_indent=initial_indent,
        subsequent_indent=subsequent_indent,
        break_on_hyphens=False,
    )


def explain_instruction(mnemonic: str, target: str | None, specs: Sequence[Path] = ()) -> list[str]:
    """Describe `mnemonic`, or the families that start with it, using the bundled specs and `specs`."""
    if specs and not target:
        raise Error("--spec requires --target")
    custom_specs = [SpecFile(Source.from_file(path)) for path in specs]
    catalogs = (
        [dialects.resolve_target(target, custom_specs)[1]]
        if target
        else list(map(dialects.get_bundled_catalog, dialects.DIALECT_NAMES))
    )

    def find_families(
        search: Callable[[Catalog, str, list[str]], list[InstructionFamily]],
    ) -> list[InstructionFamily]:
        return [
            family
            for catalog in catalogs
            for family in search(catalog, mnemonic, [target] if target else list(catalog.targets))
        ]

    families = find_families(_find_exact_matches) or find_families(_find_prefix_matches)
    if not families:
        raise _build_unknown_topic_error(mnemonic, catalogs, target)
    if len(families) <= _MAX_DETAILED_FAMILIES:
        return [line for family in families for line in ("", *family.format_lines())][1:]
    lines = [f"{len(families)} families match `{mnemonic}`. Pass a complete mnemonic for details."]
    for family in families:
        lines += [
            "",
            family.entry.spec.syntax,
            *_wrap_text(f"{family.entry.spec.summary} For example, {family.example_mnemonic}.", "  ", "  "),
        ]
    return lines


def _find_exact_matches(catalog: Catalog, mnemonic: str, targets: list[str]) -> list[InstructionFamily]:
    families = (
        InstructionFamily(catalog, entry, targets, mnemonic)
        for entry in catalog.find_candidate_entries(mnemonic)
    )
    return [family for family in families if family.first_forms]


def _find_prefix_matches(catalog: Catalog, prefix: str, targets: list[str]) -> list[InstructionFamily]:
    """Return the families that have a mnemonic whose leading parts are `prefix`, but none equal to it."""
    pattern = re.compile(rf"{re.escape(prefix.rstrip('._'))}([._]|$)")
    entries = [entry for entry in catalog.entries if any(pattern.match(text) for text, _ in entry.mnemonics)]
    entries.sort(key=lambda entry: (entry.spec_file.source.name, entry.index))
    return [
        family
        for entry in entries
        if (family := InstructionFamily(catalog, entry, targets)).example_mnemonic
        and not _has_mnemonic(entry, prefix)
    ]


def _has_mnemonic(entry: Entry, mnemonic: str) -> bool:
    return any(text == mnemonic for text, _ in entry.mnemonics)


def _build_unknown_topic_error(mnemonic: str, catalogs: list[Catalog], target: str | None) -> Error:
    for catalog in catalogs:
        if mnemonic.partition(".")[0] in {stem for entry in catalog.entries for stem in entry.stems}:
            try:
                catalog.resolve_mnemonic(mnemonic, target or list(catalog.targets)[-1], None)
            except Error as error:
                return error
    opcodes = {
        text.partition(".")[0]
        for catalog in catalogs
        for entry in catalog.entries
        for text, _ in entry.mnemonics
    }
    hint = format_suggestion(mnemonic.partition(".")[0], [*opcodes, *FORMAT_NAMES])
    return Error(f"`{mnemonic}` is not an instruction, a format or a number", hint=hint)
