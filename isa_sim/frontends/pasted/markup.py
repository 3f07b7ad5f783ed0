"""Removes Markdown fences and Unicode spaces from a program, and rejects diff markers and line numbers.

Each token of the result has the line and column that it has in the user's file.
"""

import copy
import itertools
import re

from isa_sim.support.comments import C_COMMENT_OR_REMAINDER, STRING_LITERAL
from isa_sim.support.errors import Error
from isa_sim.support.source import Source
from isa_sim.support.unicode_spaces import normalize_spaces_in_place

_COMMENT_OR_STRING = re.compile(
    rf'"""(?s:.*?)"""|R"(\w*)\((?s:.*?)(?:\)\1"|\Z)|{STRING_LITERAL}|{C_COMMENT_OR_REMAINDER}'
)
_ASM_KEYWORD = r"(?<![A-Za-z])a[^\0-~]*s[^\0-~]*m(?![A-Za-z])"  # it can contain zero-width characters
_LITERAL_CONTEXT = re.compile(
    rf"{C_COMMENT_OR_REMAINDER}|(?P<literal>{STRING_LITERAL}|'[^'\n]')|(?P<asm>{_ASM_KEYWORD})|(?P<end>;)"
)
_FENCE = re.compile(r"[ \t]*(?:`{3,}|~{3,})[ \t]*(?:[{.\w][^`;]*)?")
_FENCE_START = re.compile(r"```|~~~")
_PROSE = re.compile(r"\s*(?:#{1,6}\s.*|[-*_=]{3,}\s*|(?:[-*>]\s|\d+\.\s)?[*_`]*[A-Z][a-z']*\b[^;{}]*)")
_DIFF_HEADER = re.compile(r"diff --git |@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@")
_DIFF_MARKER = re.compile(r"[+-][ \t]*(?:[A-Za-z_@#{}]|\.[a-z]|//)")
_LINE_NUMBER = re.compile(r"\s*([0-9]{1,7})(?:[:.|\u2502\u2192](?![0-9])|\s|$)")
_MARKED_LINE = re.compile(r"\n(?:[+-]|@@|[ \t]*[0-9])")


def clean_source(source: Source) -> Source:
    """Return `source` without its Unicode spaces and Markdown, or `source` itself if it has neither.

    Raises:
        Error: `source` has diff markers, line numbers, several code blocks or code outside its code block.
    """
    source = _replace_text(source, _normalize_code_spaces(source.text))
    if source.name.partition("::")[0].endswith(".py"):
        return source
    if _FENCE_START.search(source.text):
        source = _replace_text(source, _extract_code_block(source))
    if _MARKED_LINE.search(f"\n{source.text}"):
        code_lines = _list_code_lines(source)
        _reject_diff_markers(source, code_lines)
        _reject_line_numbers(source, code_lines)
    return source


def _replace_text(source: Source, text: str) -> Source:
    if text == source.text:
        return source
    result = copy.copy(source)
    result.text, result.lines = text, text.split("\n")
    return result


def _normalize_code_spaces(text: str) -> str:
    """Normalize the spaces of `text`, except in the literals that are data and no assembly template."""
    if text.isascii() or "$0" in text:  # any string of a Triton program can be part of a template
        return normalize_spaces_in_place(text)
    parts, offset, is_in_asm = [], 0, False
    for match in _LITERAL_CONTEXT.finditer(text):
        if match["asm"] or match["end"]:
            is_in_asm = bool(match["asm"])
        elif match["literal"] and not is_in_asm and not match[0].isascii():
            parts += [normalize_spaces_in_place(text[offset : match.start()]), match[0]]
            offset = match.end()
    return "".join([*parts, normalize_spaces_in_place(text[offset:])])


def _list_code_lines(source: Source) -> list[str]:
    """Return the lines of `source`, with spaces for each comment and quotes for each string literal."""

    def mask_token(match: re.Match[str]) -> str:
        return re.sub(r".", " " if match[0][0] == "/" else '"', match[0])

    return _COMMENT_OR_STRING.sub(mask_token, source.text).split("\n")


def _extract_code_block(source: Source) -> str:
    """Return the text of `source`, with empty lines for its code fences and for the prose around them."""
    code_lines, lines = _list_code_lines(source), list(source.lines)
    fence_indices = [index for index, line in enumerate(code_lines) if _FENCE.fullmatch(line)]
    for index in fence_indices:
        lines[index] = ""
    if len(fence_indices) < 2:  # a selection can omit either fence
        return "\n".join(lines)
    has_code = False
    for part_index, (start, stop) in enumerate(itertools.pairwise([-1, *fence_indices, len(lines)])):
        code_indices = [index for index in range(start + 1, stop) if code_lines[index].strip()]
        if part_index % 2 == 0:
            for index in code_indices:
                if source.name.endswith(".md") or _PROSE.fullmatch(code_lines[index]):
                    _reject_clause_in_prose(source, index + 1)
                    lines[index] = ""
                else:
                    hint = "Move it into the code block, or delete it."
                    raise Error("text outside the Markdown code fence", source.get_location(index + 1), hint)
        elif code_indices and has_code:
            message = "the text has several Markdown code blocks with code: expected one"
            raise Error(message, source.get_location(start + 1), "Delete the others, or merge them.")
        elif code_indices:
            has_code = True
    return "\n".join(lines)


def _reject_clause_in_prose(source: Source, line_number: int) -> None:
    if (offset := source.lines[line_number - 1].find("//@")) >= 0:
        message = "a clause outside the Markdown code fence must have its own line"
        raise Error(message, source.get_location(line_number, offset + 1, len("//@")))


def _reject_diff_markers(source: Source, code_lines: list[str]) -> None:
    """Raise `Error` for a diff header, or for a `+` or `-` in column 1 that continues no expression."""
    has_semicolons = any(
        line.rstrip().endswith(";") for line in code_lines if not line.lstrip().startswith(";")
    )
    previous_line = ""
    for index, line in enumerate(map(str.rstrip, code_lines)):
        if has_semicolons:
            is_continuation = bool(previous_line) and not (
                previous_line.endswith((";", "}"))
                or (previous_line.endswith(("{", ":")) and line.endswith(";"))
            )
        else:
            is_continuation = previous_line.endswith(('"', ",", "(", "\\"))
        has_marker = line and _DIFF_MARKER.match(source.lines[index]) and not is_continuation
        if has_marker or _DIFF_HEADER.match(line):
            hint = "Delete the diff's headers and `-` lines, and remove the `+` from the start of each line."
            raise Error("the text has diff markers", source.get_location(index + 1), hint)
        if line and not line.startswith("#"):
            previous_line = line


def _reject_line_numbers(source: Source, code_lines: list[str]) -> None:
    """Raise `Error` if at least half of `code_lines` start with consecutive integers."""
    if re.search(r"\$[am][0-9]", source.text):  # in IPU assembly, `1:` is a label
        code_lines = [re.sub(r"^\s*[0-9]+:", "", line) for line in code_lines]
    matches = [(index, _LINE_NUMBER.match(line)) for index, line in enumerate(code_lines) if line.strip()]
    numbered_lines = [(index, match) for index, match in matches if match]
    numbers = [int(match[1]) for _, match in numbered_lines]
    run_length = 1 + sum(second == first + 1 for first, second in itertools.pairwise(numbers))
    if numbers and 2 * run_length >= len(matches) and (run_length > 1 or matches[0][1]):
        index, match = numbered_lines[0]
        location = source.get_location(index + 1, match.start(1) + 1, len(match[1]))
        hint = "Remove the number from the start of each line, or copy the raw file."
        raise Error("the text has line numbers", location, hint)
