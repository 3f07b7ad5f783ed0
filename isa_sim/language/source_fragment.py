"""Fragments of source text: parsing, and the mapping from AST nodes to locations in the user's file."""

from __future__ import annotations

import ast
import re
import warnings
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

from isa_sim.support import limits
from isa_sim.support.errors import Error, Location
from isa_sim.support.source import Source

_FLOAT_LITERAL_PART = re.compile(r"\d[.eE]|\.\d")


@dataclass(frozen=True, eq=False)
class SourceFragment:
    """The `text` at `line` and `column` of `source`. Each later line of `text` starts in the same column."""

    text: str
    source: Source
    line: int = 1
    column: int = 1

    def slice_text(self, start: int, stop: int | None = None) -> SourceFragment:
        """Return `text[start:stop]` of a single-line fragment, without surrounding whitespace."""
        text = self.text[start:stop]
        return SourceFragment(
            text.strip(), self.source, self.line, self.column + start + len(text) - len(text.lstrip())
        )

    @property
    def location(self) -> Location:
        return self.source.get_location(self.line, self.column, len(self.text))

    def locate_node(self, node: ast.expr | ast.stmt | ast.keyword) -> Location:
        """Return the location in `source` of the first line of `node`."""
        line = self._utf8_lines[min(node.lineno, len(self._utf8_lines)) - 1]
        column = len(line[: node.col_offset].decode(errors="ignore"))
        length = len(self.get_node_text(node))
        return self.source.get_location(self.line + node.lineno - 1, self.column + column, length)

    def get_node_text(self, node: ast.expr | ast.stmt | ast.keyword) -> str:
        """Return the source text of the first line of `node`."""
        line = self._utf8_lines[min(node.lineno, len(self._utf8_lines)) - 1]
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        return line[node.col_offset : end].decode(errors="ignore")

    @cached_property
    def _utf8_lines(self) -> list[bytes]:
        return self.text.encode(errors="replace").split(b"\n")

    @cached_property
    def statements(self) -> list[ast.stmt]:
        return self._parse_module(self.text, 0).body

    @cached_property
    def expression(self) -> ast.expr:
        """The text parsed as one expression. A generator such as `a for i in b` needs no parentheses."""
        body = self._parse_module(f"(\n{self.text}\n)", 1).body
        if not self.text.strip() or len(body) != 1 or not isinstance(body[0], ast.Expr):
            raise Error("expected exactly one expression", self.location)
        self._parse_module(f"[\n{self.text}\n]", 1)  # rejects text that closes the added parenthesis
        return body[0].value

    def _parse_module(self, text: str, added_line_count: int) -> ast.Module:
        """Parse `text`, in which this fragment follows `added_line_count` lines. Floats become fractions."""
        try:
            # The warning filter is process-wide, so it must not suppress other threads' warning categories.
            with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
                tree = ast.parse(text)
        except SyntaxError as error:
            raise self._convert_syntax_error(error, added_line_count) from None
        except (RecursionError, MemoryError, ValueError):
            raise Error(
                "cannot parse the expression: it is too long or too deeply nested", self.location
            ) from None
        if not added_line_count and not _FLOAT_LITERAL_PART.search(text):
            return tree  # as for most instruction bodies, which are parsed at each start
        for node in ast.walk(tree):
            if isinstance(node, ast.expr | ast.stmt | ast.keyword):
                node.lineno = max(1, node.lineno - added_line_count)
                node.end_lineno = (node.end_lineno or 0) - added_line_count
            if isinstance(node, ast.Constant) and isinstance(node.value, float):
                node.value = parse_exact_decimal(self.get_node_text(node), self.locate_node(node))  # type: ignore[assignment]
        return tree

    def _convert_syntax_error(self, error: SyntaxError, added_line_count: int) -> Error:
        line, column = (error.lineno or 1) - added_line_count, (error.offset or 1) - 1
        lines = self.text.split("\n")
        if not 1 <= line <= len(lines):
            line, column = len(lines), len(lines[-1])
        message = (
            "unbalanced brackets" if "does not match" in error.msg or "unmatched" in error.msg else error.msg
        )
        hint = "Use Python syntax: `==`, `and`, `or`, `not`, `a if c else b`, `**`."
        return Error(message, self.source.get_location(self.line + line - 1, self.column + column), hint)


def parse_exact_decimal(text: str, location: Location | None = None) -> Fraction:
    """Return the exact value of the decimal literal `text`. Raise `Error` at `location` if it is too wide."""
    number = Decimal(text) if len(text.lower().partition("e")[2]) < 8 else Decimal("inf")
    if not number.is_finite() or max(abs(number.adjusted()), len(text)) > limits.MAX_VALUE_BITS // 4:
        raise Error(f"the decimal literal needs more than {limits.MAX_VALUE_BITS:,} bits", location)
    return Fraction(number)
