"""Parses inline assembly: C's `asm(...)` statements, and LLVM-style template strings such as Triton's."""

import itertools
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from isa_sim.frontends.cpp.tokens import Token, decode_string_literal, find_closing_bracket
from isa_sim.support.errors import Error, Location
from isa_sim.support.source import Source

_ASM_KEYWORDS = ("asm", "__asm", "__asm__")
_ASM_QUALIFIERS = ("volatile", "__volatile", "__volatile__", "inline", "__inline__")
_LLVM_CONSTRAINT = r"\s*(?:[=+&]*(?:[a-zA-Z]|\d+)|~\{[^{},]+\})\s*"
_LLVM_CONSTRAINT_LIST = re.compile(rf"(?==){_LLVM_CONSTRAINT}(?:,{_LLVM_CONSTRAINT})*,?")


class AsmOperand(NamedTuple):
    """An input or output operand of an asm statement."""

    constraint: str
    location: Location
    is_output: bool
    name: str | None = None  # the symbolic name, from `[name]`
    expression_tokens: tuple[str, ...] = ()  # its C expression
    expression_index: int = 0  # the index of the expression's first token


@dataclass
class AsmStatement:
    """An assembly template with its operands and clobbers."""

    template_literals: Sequence[Token]  # empty if the whole file is the template
    operands: list[AsmOperand] | None  # None if the template has no constraint string
    first_index: int = 0  # the indices of its first and last tokens
    last_index: int = 0
    clobbers: Sequence[str] = ()
    is_volatile: bool = True  # also true for a statement without outputs, and for a template string


def _get_directive_keyword(tokens: Sequence[Token], index: int) -> str | None:
    """Return the keyword of the directive that contains `tokens[index]`, or None outside directives."""
    if (offset := tokens[index].directive_offset) is None:
        return None
    return tokens[bisect_right(tokens, offset, key=lambda token: token.start)].text


def iterate_c_statement_spans(tokens: Sequence[Token]) -> Iterator[tuple[int, int, int | None]]:
    """Yield the indices in `tokens` of each asm statement's keyword, `(` and `)` (None if it is missing)."""
    for keyword_index, token in enumerate(tokens):
        if token.text in _ASM_KEYWORDS and _get_directive_keyword(tokens, keyword_index) in (None, "define"):
            later_indices = range(keyword_index + 1, len(tokens))
            open_index = next(
                (index for index in later_indices if tokens[index].text not in _ASM_QUALIFIERS), keyword_index
            )
            if tokens[open_index].text == "(":
                yield keyword_index, open_index, find_closing_bracket(tokens, open_index)


class CStatementParser:
    """Parses one `asm(...)` statement, given the indices that `iterate_c_statement_spans` yields."""

    def __init__(
        self, source: Source, tokens: Sequence[Token], keyword_index: int, open_index: int, close_index: int
    ) -> None:
        self._source, self._tokens = source, tokens
        self._keyword_index, self._index, self._close_index = keyword_index, open_index + 1, close_index

    def parse_statement(self) -> AsmStatement:
        template_literals = self._parse_literals("a string literal with the assembly template")
        operands = [
            operand
            for is_output in (True, False)
            if self._accept_token(":")
            for operand in self._parse_operand_list(is_output)
        ]
        clobbers = []
        if self._accept_token(":"):
            while self._tokens[self._index].kind == "string":
                clobbers.append(self._decode_literals(self._parse_literals("a clobber")))
                self._accept_token(",")
        if self._index != self._close_index:
            raise self._build_syntax_error("`:`, `,` or `)`")
        qualifiers = itertools.takewhile(
            lambda token: token.text != "(", self._tokens[self._keyword_index : self._close_index]
        )
        is_volatile = any("volatile" in token.text for token in qualifiers)
        is_volatile |= not any(operand.is_output for operand in operands)
        return AsmStatement(
            template_literals, operands, self._keyword_index, self._close_index, clobbers, is_volatile
        )

    def _build_syntax_error(self, expected: str) -> Error:
        token = self._tokens[self._index]
        is_macro = token.kind == "name" or token.text == "#"
        hint = "Macros are not expanded here: compile the file, and pass the output." if is_macro else None
        return Error(f"expected {expected}, got `{token.text[:40]}`", token.get_location(self._source), hint)

    def _accept_token(self, text: str) -> bool:
        """Consume the next token if it equals `text`, and return whether it did."""
        is_match = self._index < self._close_index and self._tokens[self._index].text == text
        self._index += is_match
        return is_match

    def _parse_literals(self, expected: str) -> Sequence[Token]:
        """Consume one or more adjacent string literals. `expected` describes them in a syntax error."""
        start = self._index
        while self._tokens[self._index].kind == "string":
            self._index += 1
        if self._index == start:
            raise self._build_syntax_error(expected)
        return self._tokens[start : self._index]

    def _decode_literals(self, literals: Sequence[Token]) -> str:
        return "".join(decode_string_literal(token, self._source) for token in literals)

    def _parse_operand_list(self, is_output: bool) -> Iterator[AsmOperand]:
        if self._tokens[self._index].text not in (":", ")"):
            yield self._parse_operand(is_output)
            while self._accept_token(","):
                yield self._parse_operand(is_output)

    def _parse_operand(self, is_output: bool) -> AsmOperand:
        name = None
        if self._accept_token("["):
            name = self._tokens[self._index].text
            if not name.isidentifier() or not self._accept_token(name) or not self._accept_token("]"):
                raise self._build_syntax_error("an operand name such as `[src]`")
        literals = self._parse_literals('a constraint such as `"r"`')
        start = self._index + 1
        has_parenthesis = self._tokens[self._index].text == "("
        stop = find_closing_bracket(self._tokens, self._index) if has_parenthesis else None
        if stop is None or stop == start:
            raise self._build_syntax_error("a C expression in parentheses")
        self._index = stop + 1
        constraint, location = self._decode_literals(literals), literals[0].get_location(self._source)
        expression_tokens = tuple(token.text for token in self._tokens[start:stop])
        return AsmOperand(constraint, location, is_output, name, expression_tokens, start)


def parse_llvm_operands(constraints: str, location: Location) -> list[AsmOperand]:
    """Return the operands that a `constraints` string such as `=r,=r,r` declares, all at `location`."""
    parts = [part.strip() for part in constraints.strip("\"', ").split(",")]
    return [AsmOperand(part, location, part[:1] in ("=", "+")) for part in parts if part[:1] != "~"]


def parse_llvm_clobbers(constraints: str) -> list[str]:
    """Return the names in the `~{name}` entries of the string `constraints`."""
    return re.findall(r"~\{([^{}]+)\}", constraints)


def find_string_statements(source: Source, tokens: Sequence[Token]) -> list[AsmStatement]:
    """Return a statement for each group of adjacent literals in `tokens` that has an operand such as `$0`.

    A constraint string belongs to the preceding template, or to the only template if it precedes that.
    """
    literal_groups: list[list[int]] = []
    for index, token in enumerate(tokens):
        if token.kind == "string" and literal_groups and literal_groups[-1][-1] == index - 1:
            literal_groups[-1].append(index)
        elif token.kind == "string":
            literal_groups.append([index])
    statements: list[AsmStatement] = []
    leading_operands, leading_clobbers = None, []
    for indices in literal_groups:
        literals = tokens[indices[0] : indices[-1] + 1]
        text = "".join(token.text.strip("\"'") for token in literals)
        if re.search(r"\$\{*\d", text):
            statements.append(AsmStatement(literals, None, indices[0], indices[-1]))
        elif _LLVM_CONSTRAINT_LIST.fullmatch(text) and not (statements and statements[-1].operands):
            operands = parse_llvm_operands(text, literals[0].get_location(source))
            if statements:
                statements[-1].operands, statements[-1].clobbers = operands, parse_llvm_clobbers(text)
            else:
                leading_operands, leading_clobbers = operands, parse_llvm_clobbers(text)
    # If constraint strings precede their templates, each would be paired with the wrong template.
    if leading_operands and len(statements) > 1:
        message = f"ambiguous constraint string: it precedes {len(statements)} templates"
        raise Error(message, leading_operands[0].location)
    if leading_operands and statements:
        statements[0].operands, statements[0].clobbers = leading_operands, leading_clobbers
    return statements
