"""Parses the operands and modifiers of one instruction."""

from __future__ import annotations

import re
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import lark
from lark import Token

from isa_sim.dialects.constant_expressions import (
    GNU_PRECEDENCE,
    DigitLimits,
    parse_assembler_integer,
    reduce_operator_chain,
)
from isa_sim.dialects.parser_cache import load_parser
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.support import limits
from isa_sim.support.errors import Error, Location, locate_errors


@dataclass(frozen=True)
class Number:
    """An integer or floating-point literal."""

    location: Location
    value: int | float


@dataclass(frozen=True)
class Name:
    """An identifier: a register, a symbol, a label or a keyword. A string keeps its quotes."""

    location: Location
    text: str


@dataclass(frozen=True)
class Call:
    """A compound expression: a call such as `f(a, b)`, an operation, a list or a register range.

    `name` is the function name, the operator, `[` for a list, or a prefix such as `v[` for a register range.
    """

    location: Location
    name: str
    args: tuple[Expression, ...]
    depth: int
    suffix: str = ""  # `.l` or `.h`, after a register in brackets


Expression = Number | Name | Call


@dataclass(frozen=True)
class Modifier:
    """A `name:value` item, or a flag, that follows the operands."""

    location: Location
    name: str
    value: Expression | None  # None for a flag


def split_encoding_suffix(mnemonic: str) -> tuple[str, str | None]:
    """Split `mnemonic` into its lowercase base name and its encoding suffix, or None if it has none."""
    match = re.fullmatch(r"(.+?)_(e32|e64|sdwa|dpp|e64_dpp)", mnemonic.lower())
    return (match[1], match[2]) if match else (mnemonic.lower(), None)


_current_text: ContextVar[SourceFragment] = ContextVar("text")


def _locate_token(token: Token) -> Location:
    return _current_text.get().slice_text(token.start_pos or 0, token.end_pos).location


def _build_call(location: Location, name: str, *args: Expression, suffix: str = "") -> Call:
    depth = 1 + max(arg.depth if isinstance(arg, Call) else 0 for arg in args)
    with locate_errors(location):
        limits.check_limit(depth, limits.MAX_NESTING_DEPTH, "levels of nesting")
    return Call(location, name, args, depth, suffix)


def _build_binary_operation(left: Expression, operator: Token, right: Expression) -> Expression:
    return _build_call(left.location, str(operator), left, right)


@lark.v_args(inline=True)
class _ExpressionBuilder(lark.Transformer[Token, list[Expression | Modifier]]):
    """Builds expressions during parsing. Each method has the name of a rule in grammar.lark."""

    def start(self, *items: Expression | Modifier) -> list[Expression | Modifier]:
        return list(items)

    def modifier(self, name: Token, value: Expression) -> Modifier:
        return Modifier(_locate_token(name), str(name), value)

    def call(self, name: Token, *args: Expression) -> Call:
        return _build_call(_locate_token(name), str(name), *args)

    value_list = unary_operation = call

    def operator_chain(self, *children: Any) -> Expression:
        operands: tuple[Expression, ...] = children[::2]
        return reduce_operator_chain(operands, children[1::2], GNU_PRECEDENCE, _build_binary_operation)

    def absolute_value(self, bar: Token, operand: Expression, _: Token) -> Call:
        return _build_call(_locate_token(bar), "abs", operand)

    def register_range(
        self, name: Token, first: Expression, last: Expression | None, half: Token | None
    ) -> Call:
        return _build_call(_locate_token(name), f"{name}[", first, last or first, suffix=str(half or ""))

    def name(self, name: Token) -> Name:
        return Name(_locate_token(name), str(name))

    def float_literal(self, token: Token) -> Number:
        if re.match(r"0[0-9]", token):
            raise Error(
                f"invalid floating-point literal `{token[:40]}`",
                _locate_token(token),
                "Remove the leading zero.",
            )
        return Number(_locate_token(token), float(token))

    def integer_literal(self, token: Token) -> Number:
        with locate_errors(location := _locate_token(token)):
            return Number(location, parse_assembler_integer(token, DigitLimits()))


@cache
def _get_parser() -> lark.Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text("utf-8")
    return load_parser(grammar, transformer=_ExpressionBuilder())


def parse_operands(text: SourceFragment) -> list[Expression | Modifier]:
    """Parse `text`, which follows a mnemonic or a directive, into operands and modifiers."""
    _current_text.set(text)
    try:
        return _get_parser().parse(text.text)  # type: ignore[return-value]
    except lark.UnexpectedCharacters as error:
        character = text.slice_text(error.column - 1, error.column)
        raise Error(f"unexpected `{character.text}`", character.location) from None
    except lark.UnexpectedToken as error:
        if error.token.type == "$END":
            raise Error(
                "unexpected end of line in an operand or modifier",
                text.slice_text(len(text.text) - 1).location,
            ) from None
        raise Error(f"unexpected `{error.token[:40]}`", _locate_token(error.token)) from None


def parse_expression(text: SourceFragment) -> Expression:
    """Parse `text`, which must be exactly one expression."""
    items = parse_operands(text)
    if len(items) != 1 or isinstance(items[0], Modifier):
        raise Error(f"expected a single value or register, got `{text.text[:40]}`", text.location)
    return items[0]
