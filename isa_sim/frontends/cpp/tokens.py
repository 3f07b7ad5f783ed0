"""Splits C or Python text into preprocessing tokens, and decodes string literals."""

import itertools
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from isa_sim.support.comments import C_COMMENT_OR_REMAINDER
from isa_sim.support.errors import Error, Location
from isa_sim.support.source import Source
from isa_sim.support.source_map import Segment, locate_span

_LINE_SPLICE = re.compile(r"\\[ \t]*\n")
_C_STRING = r'R"(?P<tag>\w*)\((?s:.*?)\)(?P=tag)"|"(?:[^"\\\n]|\\(?s:.))*"'
# In `asm("" :: "r"(x))` the colons are two tokens.
_OTHER_TOKEN = (
    r"(?P<number>\.?\d(?:[eEpP][-+]|[\w.]|'\w)*)|(?P<name>\w+)"
    r"|(?P<symbol><<<|>>>|\.\.\.|\#\#|::(?!\s*[\x22\[:)/])|->|\+\+|--|&&|\|\||<<=?|>>=?|[-+*/%&|^<>=!]=|.)"
)
# A Markdown code fence counts as whitespace.
_C_TOKEN = re.compile(
    rf"\n|[^\S\n]+|{C_COMMENT_OR_REMAINDER}|```[\w+]*|(?P<string>{_C_STRING})"
    rf"|(?P<character>'(?:[^'\\\n]|\\.\w{{0,3}})')|{_OTHER_TOKEN}"
)
_PYTHON_TOKEN = re.compile(
    rf"""\s+|{_LINE_SPLICE.pattern}|{C_COMMENT_OR_REMAINDER}|\#.*"""
    r"""|(?P<string>[rf]{0,2}(?P<long>\"\"\"|''')(?s:.*?)(?P=long)"""
    rf"""|[rf]{{0,2}}(?:{_C_STRING}|'(?:[^'\\\n]|\\(?s:.))*'))|{_OTHER_TOKEN}"""
)
_STRING_OPENING = re.compile(r"""R"(\w*)\(|([rf]*)(\"\"\"|'''|["'])""")
_ESCAPES = {"n": "\n", "t": "\t", "r": " ", "\n": "", "\\": "\\", '"': '"', "'": "'", "?": "?"}
_CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    """A preprocessing token, with its offsets in the text."""

    kind: str  # "string", "character", "number", "name" or "symbol"
    text: str
    start: int
    stop: int
    directive_offset: int | None = None  # the offset of the `#` of the directive that contains it
    has_leading_space: bool = False  # whitespace or a comment precedes it

    def get_location(self, source: Source) -> Location:
        return locate_span(source, self.start, self.stop)


def tokenize_text(text: str, is_python: bool = False) -> list[Token]:
    """Return the tokens of `text`, which is C or, if `is_python`, Python.

    C's continuation lines are spliced first, even within a token or a comment. Offsets still refer to `text`.
    """
    if is_python:
        matches = _PYTHON_TOKEN.finditer(text)
        return [Token(match.lastgroup, match[0], *match.span()) for match in matches if match.lastgroup]
    splices = list(_LINE_SPLICE.finditer(text))
    removed_counts = [0, *itertools.accumulate(len(splice[0]) for splice in splices)]
    splice_offsets = [splice.start() - count for splice, count in zip(splices, removed_counts, strict=False)]
    tokens, directive_offset, previous_end = [], None, 0
    for match in _C_TOKEN.finditer(_LINE_SPLICE.sub("", text)):
        if match[0] == "\n":
            directive_offset = None
        elif match.lastgroup:
            start, last = (
                offset + removed_counts[bisect_right(splice_offsets, offset)]
                for offset in (match.start(), match.end() - 1)
            )
            directive_offset = start if directive_offset is None and match[0] == "#" else directive_offset
            has_leading_space = match.start() > previous_end
            tokens.append(
                Token(match.lastgroup, match[0], start, last + 1, directive_offset, has_leading_space)
            )
            previous_end = match.end()
    return tokens


def find_closing_bracket(tokens: Sequence[Token], index: int) -> int | None:
    """Return the index of the bracket that closes `tokens[index]`, or None if there is none."""
    opening_bracket, depth = tokens[index].text, 0
    for current_index in range(index, len(tokens)):
        text = tokens[current_index].text
        depth += (text == opening_bracket) - (text == _CLOSING_BRACKETS[opening_bracket])
        if depth == 0:
            return current_index
    return None


def iterate_string_segments(
    token: Token, source: Source, field_values: dict[str, str] | None = None
) -> Iterator[Segment]:
    """Yield the decoded content of the string literal `token`, mapped to its offsets in `source`.

    `field_values` has the values of the `{name}` replacement fields of an f-string.
    """
    opening = _STRING_OPENING.match(token.text)
    assert opening
    prefix = "r" if opening[1] is not None else opening[2]
    offset = token.start + opening.end()
    stop = token.stop - (len(opening[3]) if opening[3] else len(opening[1]) + 2)
    escape_patterns = [r"\\(?s:.)"] * ("r" not in prefix) + [r"\{\{|\}\}|\{[^{}]*\}"] * ("f" in prefix)
    for match in re.compile("|".join(escape_patterns) or "(?!)").finditer(source.text, offset, stop):
        location, name = locate_span(source, *match.span()), match[0][1:-1].strip()
        if match[0][0] == "\\":
            if (text := _ESCAPES.get(match[0][1])) is None:
                raise Error(f"the escape sequence `{match[0]}` is not supported", location)
        elif (text := (field_values or {}).get(name) if name else match[0][0]) is None:
            hint = f"Define it with `-D {name}=VALUE`."
            raise Error(f"the f-string field `{name}` is undefined", location, hint)
        yield Segment(source.text[offset : match.start()], offset, match.start())
        yield Segment(text, *match.span())
        offset = match.end()
    yield Segment(source.text[offset:stop], offset, stop)


def decode_string_literal(token: Token, source: Source) -> str:
    return "".join(segment.text for segment in iterate_string_segments(token, source))
