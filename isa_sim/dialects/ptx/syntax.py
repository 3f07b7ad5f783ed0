"""Parses PTX into statements, folding constant expressions during the parse."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import lark
from lark import Token

from isa_sim.dialects import base
from isa_sim.dialects.constant_expressions import Integer, reduce_operator_chain
from isa_sim.dialects.parser_cache import load_parser
from isa_sim.dialects.ptx import constants
from isa_sim.support.errors import Error, Location, locate_errors
from isa_sim.support.source import Source
from isa_sim.support.source_map import MappedSource, Segment


@dataclass(frozen=True)
class Name:
    """An identifier. For `%tid.x`, `text` is `%tid` and `suffixes` is `("x",)`."""

    location: Location
    text: str
    suffixes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Number:
    """A literal or a folded constant expression."""

    location: Location
    constant: constants.Constant


@dataclass(frozen=True)
class Compound:
    """`{a, b}`, `[a]`, `(a, b)`, `!p`, `p|q` or `a+4`. `operator` is the opening bracket or the operator."""

    location: Location
    operator: str
    children: tuple[Expression, ...]


Expression = Name | Number | Compound


@dataclass(frozen=True)
class Instruction:
    """An instruction with its optional guard predicate. `text` is its source, with whitespace normalized."""

    guard: Expression | None
    mnemonic: Name
    operands: list[Expression]
    text: str


class Declarator(NamedTuple):
    """One name of a declaration, with its array dimensions and its initializer."""

    name: Name
    register_count: int | None  # the N of `r<N>`
    dimensions: tuple[int | None, ...]
    parse_initializer: Callable[[], Expression] | None  # deferred, so that an unused table is never parsed


@dataclass(frozen=True)
class Declaration:
    """A declaration of registers or variables, such as `.reg .b32 a, b;`."""

    specifiers: list[Name]  # without their dots; the number after `.align` is a separate element
    declarators: list[Declarator]


@dataclass(frozen=True)
class Label:
    """The definition of a branch target."""

    name: Name


@dataclass(frozen=True)
class Block:
    """Statements in braces, which form a nested scope."""

    location: Location
    statements: list[Statement]


Statement = Instruction | Declaration | Label | Block

_current_source: ContextVar[Source] = ContextVar("current_source")


def _locate_tokens(first: Token, last: Token | None = None) -> Location:
    length = ((last or first).end_pos or 0) - (first.start_pos or 0)
    return _current_source.get().get_location(first.line or 1, first.column or 1, length)


def _build_name(token: Token, *suffixes: Token) -> Name:
    return Name(_locate_tokens(token), str(token), tuple(suffix[1:] for suffix in suffixes))


def _build_operation(
    symbol: Token, fold_constants: Callable[..., constants.Constant], *operands: Expression
) -> Expression:
    """Apply the operator `symbol`: with `fold_constants` if all `operands` are numbers, else symbolically."""
    symbol_location = _locate_tokens(symbol)
    start = min(symbol_location, operands[0].location, key=lambda location: (location.line, location.column))
    values = [operand.constant for operand in operands if isinstance(operand, Number)]
    if len(values) == len(operands):
        with locate_errors(symbol_location):
            return Number(start, fold_constants(*values))
    match operands:
        case Compound(_, "+", (name, Number() as offset)), Number() as addend if symbol in ("+", "-"):
            return Compound(start, "+", (name, _build_operation(symbol, fold_constants, offset, addend)))
    if any(isinstance(operand, Compound) for operand in operands):
        raise Error(f"the operands of `{symbol}` must be constants or single registers", symbol_location)
    return Compound(start, str(symbol), operands)


def _build_binary_operation(left: Expression, symbol: Token, right: Expression) -> Expression:
    return _build_operation(symbol, partial(constants.fold_binary, symbol), left, right)


def _parse_initializer(source: Source, start: int, stop: int) -> Expression:
    """Parse `source.text[start:stop]` as the only operand of a dummy instruction."""
    segments = [Segment("values ", start, start), Segment(source.text[start:stop] + ";", start, stop + 1)]
    match parse_statements(MappedSource(source, segments)):
        case [Instruction(operands=[value])]:
            return value
    raise Error("an initializer must be one value or a list in braces", source.locate_offset(start))


@lark.v_args(inline=True)
class _SyntaxTreeBuilder(lark.Transformer[Token, Any]):
    """The parser's callbacks. Each method is named after its rule in grammar.lark."""

    def start(self, *statements: Statement) -> list[Statement]:
        return list(statements)

    operands = start

    def block(self, brace: Token, *statements: Statement) -> Block:
        return Block(_locate_tokens(brace), list(statements))

    def label(self, name: Token) -> Label:
        return Label(_build_name(name))

    def declaration(self, *children: Token | Declarator) -> Declaration:
        tokens = [child for child in children if isinstance(child, Token)]
        return Declaration(
            [Name(_locate_tokens(token), token.removeprefix(".")) for token in tokens],
            [child for child in children if isinstance(child, Declarator)],
        )

    def declarator(self, name: Token, register_count: Token | None, *children: Any) -> Declarator:
        *dimensions, initializer = children
        source = _current_source.get()
        return Declarator(
            _build_name(name),
            None if register_count is None else int(self.integer_literal(register_count).constant.value),
            tuple(dimensions),
            initializer
            and partial(_parse_initializer, source, initializer.start_pos + 1, initializer.end_pos),
        )

    def dimension(self, bracket: Token, size: Expression | None) -> int | None:
        match size:
            case None:
                return None
            case Number(_, Integer(value)) if value >= 0:
                return value
        raise Error("an array dimension must be a non-negative integer constant", _locate_tokens(bracket))

    def instruction(
        self,
        guard: tuple[Token, Expression] | None,
        mnemonic: tuple[Token, ...],
        operands: list[Expression],
        semicolon: Token,
    ) -> Instruction:
        first_token, predicate = guard or (mnemonic[0], None)
        text = _current_source.get().text[first_token.start_pos : semicolon.end_pos]
        name = Name(_locate_tokens(mnemonic[0], mnemonic[-1]), "".join(mnemonic))
        return Instruction(predicate, name, operands, " ".join(text.split()))

    def guard(self, at_sign: Token, negation: Token | None, name: Token) -> tuple[Token, Expression]:
        predicate = _build_name(name)
        return at_sign, predicate if negation is None else self.unary_operation(negation, predicate)

    def mnemonic(self, *tokens: Token) -> tuple[Token, ...]:
        return tokens

    def vector(self, bracket: Token, *children: Expression) -> Compound:
        return Compound(_locate_tokens(bracket), str(bracket), children)

    address = vector

    def group(self, bracket: Token, *children: Expression) -> Expression:
        is_constant = len(children) == 1 and isinstance(children[0], Number)
        return children[0] if is_constant else self.vector(bracket, *children)

    def identifier(self, name: Token, *suffixes: Token) -> Expression:
        return (
            Number(_locate_tokens(name), Integer(32)) if name == "WARP_SZ" else _build_name(name, *suffixes)
        )

    def integer_literal(self, token: Token) -> Number:
        with locate_errors(_locate_tokens(token)):
            return Number(_locate_tokens(token), constants.parse_integer(token))

    def float_literal(self, token: Token) -> Number:
        with locate_errors(_locate_tokens(token)):
            return Number(_locate_tokens(token), constants.parse_float(token))

    def unary_operation(self, symbol: Token, operand: Expression) -> Expression:
        return _build_operation(symbol, partial(constants.fold_unary, symbol), operand)

    def conditional(
        self, condition: Expression, question_mark: Token, if_true: Expression, if_false: Expression
    ) -> Expression:
        return _build_operation(question_mark, constants.fold_conditional, condition, if_true, if_false)

    def operator_chain(self, *children: Any) -> Expression:
        operands: tuple[Expression, ...] = children[::2]
        return reduce_operator_chain(operands, children[1::2], constants.PRECEDENCE, _build_binary_operation)


@cache
def _get_parser() -> lark.Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text("utf-8")
    return load_parser(grammar, transformer=_SyntaxTreeBuilder())


def parse_statements(source: Source) -> list[Statement]:
    _current_source.set(source)
    return base.parse_source(_get_parser(), source)  # type: ignore[no-any-return]
