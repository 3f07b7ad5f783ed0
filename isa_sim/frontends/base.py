"""The protocol that each front end implements, with its input and its result."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from isa_sim.claims.clauses import Clause, Clauses
from isa_sim.claims.ports import Port
from isa_sim.dialects.base import AssemblyRequest, Dialect
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.signature import Signature
from isa_sim.support.comments import C_COMMENT_OR_REMAINDER, strip_comments
from isa_sim.support.cpp_symbols import demangle_text, has_symbols
from isa_sim.support.errors import Error, Location
from isa_sim.support.source import Source

_ASM_STATEMENT = re.compile(r"\b(?:__)?asm(?:__)?(?:\s+\w+){0,3}\s*\(")
_INCLUDE_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*include\b", re.MULTILINE)
_SIGNATURE_NAME = re.compile(r"(?:arg\d+|ret)\b")
_DEVICE_FUNCTION = re.compile(r"\b__(?:device|global)__\b")


@dataclass
class FrontendInput:
    """A source file and its settings, with the features that several front ends use to detect a language."""

    source: Source
    clauses: Clauses
    entry: SourceFragment | None  # the body of the `entry` clause
    target: str
    dialect: Dialect  # the default dialect of `target`
    storage_names: Collection[str]  # those that the clauses refer to
    directory: Path | None  # the base of relative paths; if None, no file is read and no compiler runs
    ports: Sequence[Port] = ()

    @cached_property
    def text_without_comments(self) -> str:
        return strip_comments(self.source.text, C_COMMENT_OR_REMAINDER)

    @cached_property
    def has_asm_statement(self) -> bool:
        return "asm" in self.source.text and bool(_ASM_STATEMENT.search(self.text_without_comments))

    @cached_property
    def has_device_function(self) -> bool:
        """Whether the text has a `__device__` or `__global__` specifier."""
        return bool(_DEVICE_FUNCTION.search(self.text_without_comments))

    @cached_property
    def has_include_directive(self) -> bool:
        return bool(_INCLUDE_DIRECTIVE.search(self.text_without_comments))

    @cached_property
    def selects_function(self) -> bool:
        """Whether the entry is a name, or a clause refers to an `arg0` or `ret` that is no asm operand."""
        if self.entry:
            return not self.entry.text[0].isdigit()
        names = {match[0] for name in self.storage_names if (match := _SIGNATURE_NAME.match(name))}
        return any(not re.search(rf'"\s*\([^"]*\b{name}\b', self.text_without_comments) for name in names)


class Diagnostic(Protocol):
    """A message about a source location."""

    @property
    def location(self) -> Location: ...

    @property
    def message(self) -> str: ...


@dataclass
class FrontendResult:
    """The assembly text that a front end produced. Subclasses add name resolution and checks."""

    source: Source  # the assembly text; its locations point into the user's file
    entry: SourceFragment | None
    entry_name: str | None = None  # the user's name for the entry, if `entry` is a compiler's symbol
    dialect_name: str | None = None  # the dialect of `source`; None selects the target's default dialect
    operand_names: list[str] = field(default_factory=list)  # the inline asm operands, as named in `source`
    constraints: dict[str, str] = field(default_factory=dict)  # the constraint letter of each operand
    set_clauses: list[Clause] = field(default_factory=list)  # initialize the operands that hold constants
    hazards: Sequence[Diagnostic] = ()  # the constraint violations that `assemble_code` detected
    notes: list[str] = field(default_factory=list)  # for the verdict
    # Asks the compiler for the entry's signature. If None, only the assembly text declares types.
    read_signature: Callable[[], Signature | None] | None = None

    def adapt_clauses(self, clauses: list[Clause]) -> list[Clause]:
        """Return the clauses with which `source` is bound, given the user's `clauses`."""
        return clauses + self.set_clauses

    def resolve_storage_name(self, storage_name: str, at_exit: bool = False) -> str:
        """Translate a clause's `storage_name` into its name in `source`, at entry or, if `at_exit`, exit."""
        return storage_name

    def assemble_code(self, dialect: Dialect, request: AssemblyRequest) -> AssembledCode:
        """Assemble `source` with `dialect`, adding the entry and the operands to the clauses' `request`."""
        request = replace(
            request,
            source=self.source,
            entry=self.entry,
            entry_name=self.entry_name,
            storage_widths=dict.fromkeys(self.operand_names, 0) | request.storage_widths,
            constraints=self.constraints,
        )
        try:
            code = dialect.assemble_source(request)
        except Error as error:
            error.message = demangle_text(error.message)
            error.context = [(demangle_text(text), location) for text, location in error.context]
            raise
        if has_symbols(self.source.text):
            code.steps = [replace(step, text=demangle_text(step.text)) for step in code.steps]
            code.notes = list(map(demangle_text, code.notes))
        return code


class Frontend(Protocol):
    """Translates one input language into assembly text."""

    def accepts_input(self, frontend_input: FrontendInput) -> bool:
        """Return whether `frontend_input` appears to be in this language.

        This runs for plain assembly too, so it must not import a parser or a compiler driver.
        """

    def translate_input(self, frontend_input: FrontendInput) -> FrontendResult | None:
        """Translate `frontend_input`. Return None if parsing shows that it is in another language."""


def parse_definitions(clauses: Clauses) -> dict[str, SourceFragment]:
    """Return the value of each `define NAME=VALUE` in `clauses`. As for a compiler, a bare name is 1."""
    definitions = {}
    for clause in clauses.get_by_kind("define"):
        body = clause.body
        match = re.fullmatch(r"([\w$:]+)\s*(=.*)?", body.text)
        if not match:
            raise Error(f"invalid `define` clause `{body.text[:40]}`: expected `NAME=VALUE`", body.location)
        definitions[match[1]] = (
            body.slice_text(match.start(2) + 1) if match[2] else SourceFragment("1", body.source)
        )
    return definitions
