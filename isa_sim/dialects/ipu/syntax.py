"""Parses IPU worker assembly into statements."""

import re
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import lark
from lark import Token
from lark.lark import PostLex

from isa_sim.dialects import base
from isa_sim.dialects.constant_expressions import GNU_PRECEDENCE, reduce_operator_chain
from isa_sim.dialects.ipu.preprocessor import MacroExpander
from isa_sim.dialects.parser_cache import load_parser
from isa_sim.support.comments import BLOCK_COMMENT, C_COMMENT
from isa_sim.support.errors import Location
from isa_sim.support.source import Source


class Lexeme(NamedTuple):
    """The text of a token, with its source location."""

    location: Location
    text: str
    kind: str = "NAME"  # the terminal in grammar.lark, or PREFIX for a unary operator


@dataclass(frozen=True)
class Expression:
    """An unevaluated constant expression."""

    terms: list[Lexeme]  # in postfix order

    @property
    def location(self) -> Location:
        start = min((term.location for term in self.terms), key=lambda location: location.column)
        end_column = max(term.location.column + term.location.length for term in self.terms)
        return start.get_subspan(0, end_column - start.column)


@dataclass(frozen=True)
class RegisterName:
    """A register operand, with its suffixes."""

    location: Location
    text: str  # `$m0`, `$a0:3`, `$FP_SCL`, or an operand of inline assembly
    broadcast: str | None = None  # `B`, `BL` or `BU`
    has_post_increment: bool = False  # the suffix `+=`


ParsedOperand = Expression | RegisterName


@dataclass(frozen=True, eq=False)
class Instruction:
    """An instruction. `text` is its source, without comments and with whitespace normalized."""

    mnemonic: Lexeme
    operands: tuple[ParsedOperand, ...]
    text: str


@dataclass(frozen=True, eq=False)
class IssueGroup:
    """The instructions that issue together: a bundle, or a single instruction."""

    location: Location
    instructions: tuple[Instruction, ...]
    is_bundle: bool

    @property
    def text(self) -> str:
        text = "; ".join(instruction.text for instruction in self.instructions)
        return f"{{ {text} }}" if self.is_bundle else text


class Label(NamedTuple):
    """The definition of a named label, or of a numeric local label such as `1:`."""

    name: Lexeme


class Assignment(NamedTuple):
    """The definition of a symbol with `.equ`, `.set` or `=`."""

    name: Lexeme
    value: Expression


class Alignment(NamedTuple):
    """An `.align`, `.balign` or `.p2align` directive."""

    directive: Lexeme
    argument: Expression


class Directive(NamedTuple):
    """Any other directive. Its arguments are not parsed."""

    name: Lexeme


Statement = IssueGroup | Label | Assignment | Alignment | Directive

_current_source: ContextVar[Source] = ContextVar("current_source")
_INSTRUCTION_TEXT = re.compile(rf"(?:{BLOCK_COMMENT}|(?!//)[^\n;}}#])*")


def _locate_token(token: Token) -> Location:
    length = (token.end_pos or 0) - (token.start_pos or 0)
    return _current_source.get().get_location(token.line or 1, token.column or 1, length)


def _build_lexeme(token: Token) -> Lexeme:
    return Lexeme(_locate_token(token), str(token), token.type)


def _append_binary_operation(left: list[Lexeme], symbol: Token, right: list[Lexeme]) -> list[Lexeme]:
    """Extend the postfix expression `left` with `right` and `symbol`. Copying would take quadratic time."""
    left += [*right, _build_lexeme(symbol)]
    return left


@lark.v_args(inline=True)
class _SyntaxTreeBuilder(lark.Transformer[Token, Any]):
    """The parser's callbacks. Each method is named after its rule in grammar.lark."""

    def start(self, *statements: Statement | Instruction) -> list[Statement]:
        return [
            IssueGroup(statement.mnemonic.location, (statement,), False)
            if isinstance(statement, Instruction)
            else statement
            for statement in statements
        ]

    def label(self, name: Token) -> Label:
        return Label(_build_lexeme(name))

    def bundle(self, brace: Token, *instructions: Instruction) -> IssueGroup:
        return IssueGroup(_locate_token(brace), instructions, True)

    def instruction(self, mnemonic: Token, *operands: ParsedOperand) -> Instruction:
        text = _INSTRUCTION_TEXT.match(_current_source.get().text, mnemonic.start_pos or 0)[0]  # type: ignore[index]
        return Instruction(
            _build_lexeme(mnemonic), operands, " ".join(re.sub(BLOCK_COMMENT, " ", text).split())
        )

    def assignment(self, name: Token, terms: list[Lexeme]) -> Assignment:
        return Assignment(_build_lexeme(name), Expression(terms))

    def alignment(self, directive: Token, terms: list[Lexeme]) -> Alignment:
        return Alignment(_build_lexeme(directive), Expression(terms))

    def directive(self, line: Token) -> Directive:
        name = line.split()[0]
        return Directive(Lexeme(_locate_token(line).get_subspan(0, len(name)), name))

    def register(self, name: Token, broadcast: Token | None, post_increment: Token | None) -> RegisterName:
        return RegisterName(
            _locate_token(name), str(name), broadcast[1:] if broadcast else None, post_increment is not None
        )

    def expression(self, terms: list[Lexeme]) -> Expression:
        return Expression(terms)

    def atom(self, token: Token) -> list[Lexeme]:
        return [_build_lexeme(token)]

    def unary_operation(self, symbol: Token, terms: list[Lexeme]) -> list[Lexeme]:
        terms.append(_build_lexeme(symbol)._replace(kind="PREFIX"))
        return terms

    def operator_chain(self, *children: Any) -> list[Lexeme]:
        operands: tuple[list[Lexeme], ...] = children[::2]
        return reduce_operator_chain(operands, children[1::2], GNU_PRECEDENCE, _append_binary_operation)


class _Preprocessor(PostLex):
    """Expands macros in the token stream, between the lexer and the parser."""

    always_accept = ("HASH_LINE",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return MacroExpander(_get_tokenizer, _locate_token).expand_tokens(stream)


def _read_grammar() -> str:
    comment_pattern = C_COMMENT.replace("/", r"\/")
    return f"{Path(__file__).with_name('grammar.lark').read_text()}%ignore /{comment_pattern}/\n"


@cache
def _get_tokenizer() -> lark.Lark:
    return load_parser(_read_grammar(), lexer="basic")


@cache
def _get_parser() -> lark.Lark:
    return load_parser(_read_grammar(), transformer=_SyntaxTreeBuilder(), postlex=_Preprocessor())


def parse_statements(source: Source) -> list[Statement]:
    _current_source.set(source)
    return base.parse_source(_get_parser(), source)  # type: ignore[no-any-return]
