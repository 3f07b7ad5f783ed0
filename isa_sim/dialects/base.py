"""The interface that each dialect implements, and the parser driver that dialects share."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import lark

from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.launch_request import LaunchRequest
from isa_sim.specs.catalog import Catalog
from isa_sim.specs.vocabulary import Vocabulary
from isa_sim.support.deadline import poll_deadline
from isa_sim.support.errors import Error
from isa_sim.support.source import Source

_NEVER_MATCHES = "(?!)"


@dataclass(frozen=True)
class AssemblyRequest:
    """The input of a dialect's assembler: the assembly text, and the settings that clauses supply."""

    source: Source
    target: str
    catalog: Catalog
    entry: SourceFragment | None = None
    # Each storage name in the clauses, with the number of bits that a port needs (0 if no port uses it).
    storage_widths: dict[str, int] = field(default_factory=dict)
    # The constraint letter of each register operand (`%0`, `%[src]`) of inline assembly.
    constraints: dict[str, str] = field(default_factory=dict)
    buffers: frozenset[str] = frozenset()  # the storage names that hold the address of a buffer
    entry_name: str | None = None  # the name of the entry in messages, if it differs from `entry`
    allowed_checks: frozenset[str] = frozenset()  # the checks that `allow` clauses disable
    # The storage names that are bound to an input port and to no output port.
    input_only_storage: frozenset[str] = frozenset()
    statement_lines: tuple[int, ...] = ()  # the first line in `source.text` of each inline asm statement
    launch: LaunchRequest | None = None
    # Whether the kernel descriptors have only the fields that survive Compiler Explorer's directive filter.
    has_filtered_descriptors: bool = False


class RegisterConstraint(NamedTuple):
    """The kind of register that a constraint letter of inline assembly requests."""

    register_class: str  # a compiler can allocate one register to two operands only within a class
    width: int | None = None  # None if the operand's C type determines it
    is_float: bool = False


class InlineAsmRules(NamedTuple):
    """How the C compiler of a dialect treats inline assembly. Register patterns must match a whole name."""

    register_constraints: Mapping[str, RegisterConstraint]  # by constraint letter
    immediate_letters: str  # the constraint letters of compile-time constants
    long_width: int = 64  # the width in bits of `long` and `size_t`
    get_predefined_macros: Callable[[str], Mapping[str, str]] = lambda target: {}
    # The physical registers in which the compiler keeps values. Writing one requires a clobber.
    hard_register_pattern: str = _NEVER_MATCHES
    # The hard registers to which no operand is allocated. Saving and restoring one replaces the clobber.
    restorable_register_pattern: str = _NEVER_MATCHES
    # The hard registers that the compiler does not overwrite between two statements.
    reserved_register_pattern: str = _NEVER_MATCHES
    # For each half of a register pair, the name that covers both halves in a clobber list.
    register_pair_names: Mapping[str, str] = {}
    # Occurs in the text of a store that can address a variable declared in the template.
    private_store_pattern: str = _NEVER_MATCHES


@dataclass(frozen=True)
class Dialect:
    """An assembly language: its assembler, and the properties that other packages query."""

    name: str  # of the directories in dialects/ and isa_specs/
    assemble_source: Callable[[AssemblyRequest], AssembledCode]
    vocabulary: Vocabulary
    comment_pattern: str  # a regular expression for a comment in a fragment of assembly
    inline_asm_rules: InlineAsmRules
    normalize_mnemonic: Callable[[str], Hashable] = str  # maps equivalent mnemonics to the same key
    supports_launch: bool = False


def parse_source(parser: lark.Lark, source: Source) -> Any:
    """Parse `source` and return the result of the transformer of `parser`. A syntax error raises `Error`."""
    try:
        state = parser.parse_interactive(source.text + "\n")
        for index, _ in enumerate(state.iter_parse()):
            poll_deadline(index)
        return state.resume_parse()  # type: ignore[no-untyped-call]
    except lark.UnexpectedInput as error:
        token = getattr(error, "token", None)
        if token is not None and token.type == "$END":
            message, location = "unexpected end of input", source.locate_offset(len(source.text.rstrip()))
        else:
            token_text = str(token) if token is not None else error.char  # type: ignore[attr-defined]
            message = "unexpected end of line" if token_text.isspace() else f"unexpected `{token_text[:40]}`"
            location = source.get_location(error.line, error.column, len(token_text))
        terminal_names = getattr(error, "expected", None) or getattr(error, "allowed", None) or ()
        patterns = [terminal.pattern for terminal in parser.terminals if terminal.name in terminal_names]
        expected = [
            pattern.value for pattern in patterns if pattern.type == "str" and pattern.value in ";,)]}"
        ]
        hint = f"Is a {' or '.join(f'`{text}`' for text in sorted(expected, reverse=True))} missing?"
        raise Error(message, location, hint if expected else None) from None
