"""Scanner for the `//@` comments of a file in any input language. It rejects text that resembles a clause."""

import re
from collections.abc import Iterator

from isa_sim.support.comments import LINE_COMMENT, STRING_LITERAL
from isa_sim.support.errors import Error
from isa_sim.support.source import Source

# Only the opening `/*` is a token. Matching the entire comment would rescan the rest of the text for each
# unterminated one.
_TOKEN_PATTERN = re.compile(rf"{STRING_LITERAL}|/\*|{LINE_COMMENT}")
_CLAIM_KEYWORD = r"[^\S\n]*(?i:expect|refute|assume)\b"
_AT_KEYWORD_PATTERN = re.compile(f"@{_CLAIM_KEYWORD}")
_MALFORMED_CLAUSE_PATTERN = re.compile(rf"(?:/(?:[/*!<]|[^\S\n])*|[;#](?:[;#]|[^\S\n])*)@{_CLAIM_KEYWORD}")
_CLAUSE_PREFIX_PATTERN = re.compile(r"//@")
_DISABLED_CLAUSE_PATTERN = re.compile(r"//[/ \t]*//@")


def scan_clause_comments(source: Source) -> Iterator[tuple[int, str]]:
    """Yield the offset and the text of each `//@` comment in `source` that is not commented out."""
    text, offset, checked_offset = source.text, 0, 0
    last_block_end = text.rfind("*/")
    while token := _TOKEN_PATTERN.search(text, offset):
        start, offset = token.span()
        if token[0] == "/*" and last_block_end >= offset:
            offset = text.index("*/", offset) + 2
            _reject_ambiguous_comment(source, start, offset)
            if _CLAUSE_PREFIX_PATTERN.search(text, start, offset):  # clauses that are commented out
                _reject_malformed_clauses(source, checked_offset, start)
                checked_offset = offset
        elif token[0].startswith("//@"):
            _reject_malformed_clauses(source, checked_offset, start)
            checked_offset = start + len("//@")
            yield start, token[0]
        elif _DISABLED_CLAUSE_PATTERN.match(token[0]):
            _reject_malformed_clauses(source, checked_offset, start)
            checked_offset = offset
    _reject_malformed_clauses(source, checked_offset, len(text))


def _reject_ambiguous_comment(source: Source, start: int, stop: int) -> None:
    """Raise `Error` if the block comment from `start` to `stop` contains a clause but might not be a comment.

    In some languages `;` or `#` starts a line comment, in which `/*` has no effect.
    """
    if clause := _CLAUSE_PREFIX_PATTERN.search(source.text, start, stop):
        line_prefix = source.text[source.text.rfind("\n", 0, start) + 1 : start]
        if re.search(r"""[;#'"]""", line_prefix):
            line = source.locate_offset(clause.start()).line
            raise Error(
                f"ambiguous `/*`: it may or may not comment out the clause on line {line}",
                source.locate_offset(start, 2),
                "If it starts a comment, move it to the start of a line. Otherwise write it as `/ *`.",
            )


def _reject_malformed_clauses(source: Source, start: int, stop: int) -> None:
    """Raise `Error` if the text from `start` to `stop` resembles an `expect`, `refute` or `assume` clause."""
    # The first search takes linear time. The second is quadratic in a run of comment characters.
    if _AT_KEYWORD_PATTERN.search(source.text, start, stop) and (
        match := _MALFORMED_CLAUSE_PATTERN.search(source.text, start, stop)
    ):
        raise Error(
            "malformed clause comment: this text is not read as a clause",
            source.locate_offset(match.start()),
            "Start it with `//@`, outside any string or other comment. To disable a clause, write `// //@`.",
        )
