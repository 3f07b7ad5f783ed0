"""The exception for invalid user input, and the source location that it refers to."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from isa_sim.support.cpp_symbols import demangle_text

_MAX_EXCERPT_COLUMNS = 160
_MAX_COMPARED_NAMES = 10
_MAX_EDIT_COUNT = 3
_MAX_LISTED_NAMES = 12


@dataclass(frozen=True)
class Location:
    """A span of `length` characters within the source line `text`. Lines and columns are 1-based."""

    file: str
    line: int
    column: int
    text: str
    length: int = 1

    def get_subspan(self, offset: int, length: int = 1) -> Location:
        """Return the span of `length` characters that starts `offset` characters into this one."""
        return replace(self, column=self.column + offset, length=length)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def format_excerpt(self) -> str:
        """Return the source line, truncated around the span if it is long, with carets under the span."""
        is_long = len(self.text) > _MAX_EXCERPT_COLUMNS
        skipped_count = max(0, self.column - _MAX_EXCERPT_COLUMNS // 2) if is_long else 0
        excerpt = self.text[skipped_count : skipped_count + _MAX_EXCERPT_COLUMNS].replace("\t", " ")
        start = self.column - 1 - skipped_count
        carets = "^" * max(1, min(self.length, len(excerpt) - start))
        return f"    {escape_control_characters(excerpt)}\n    {' ' * start}{carets}"


class Error(Exception):
    """An invalid program, claim, spec, input or argument.

    Attributes:
        message: What is invalid.
        location: The span of the user's source text that is invalid, if there is one.
        hint: A suggested correction, if there is one.
        context: Related locations, each with a description, such as the call that led to the error.
    """

    def __init__(self, message: str, location: Location | None = None, hint: str | None = None) -> None:
        super().__init__(message, location, hint)
        self.message, self.location, self.hint = message, location, hint
        self.context: list[tuple[str, Location]] = []

    def __str__(self) -> str:
        lines = [self.message]
        if self.location:
            lines = [f"{self.location}: {self.message}", self.location.format_excerpt()]
        if self.hint:
            lines.append(self.hint)
        for description, location in self.context:
            lines += [f"{location}: {description}", location.format_excerpt()]
        return "\n".join(lines)


class OpenValueWarning(UserWarning):
    """A result of `run` depends on a value that the program or the vendor leaves unspecified."""


@contextmanager
def locate_errors(location: Location) -> Iterator[None]:
    """Assign `location` to each `Error` that is raised in the block without a location."""
    try:
        yield
    except Error as error:
        error.location = error.location or location
        raise


def escape_control_characters(text: str) -> str:
    """Replace each non-printable character of `text`, except newline and tab, by U+FFFD."""
    return "".join(char if char.isprintable() or char in "\n\t" else "\ufffd" for char in text)


def find_similar_name(name: str, valid_names: Iterable[str]) -> str | None:
    """Return the element of `valid_names` that `name` most likely misspells, or None if none is close."""
    lowercase_name = name[:_MAX_EXCERPT_COLUMNS].lower()
    candidates = {candidate.lower(): candidate for candidate in sorted(set(valid_names) - {name})}
    # Transposed letters are the most common typo, and difflib scores them poorly.
    anagrams = [candidate for candidate in candidates if sorted(candidate) == sorted(lowercase_name)]
    matches = [
        *difflib.get_close_matches(lowercase_name, anagrams, cutoff=0),
        *difflib.get_close_matches(lowercase_name, candidates, n=_MAX_COMPARED_NAMES, cutoff=0.5),
    ]
    return next((candidates[match] for match in matches if _is_close(lowercase_name, match)), None)


def _is_close(name: str, candidate: str) -> bool:
    """Return whether the names differ by a transposition, a short suffix, or one edit per five characters."""
    shorter, longer = sorted((name, candidate), key=len)
    if sorted(name) == sorted(candidate) and sum(a != b for a, b in zip(name, candidate, strict=True)) <= 2:
        return True
    if longer.startswith(shorter) and len(shorter) >= max(3, len(longer) / 2):
        return True
    edit_count = sum(
        max(name_end - name_start, end - start)
        for tag, name_start, name_end, start, end in difflib.SequenceMatcher(
            None, name, candidate
        ).get_opcodes()
        if tag != "equal"
    )
    return edit_count <= min(max(1, len(shorter) // 5), _MAX_EDIT_COUNT)


def format_suggestion(name: str, valid_names: Iterable[str]) -> str | None:
    """Return a hint with the element of `valid_names` that is close to `name`, or with all of a few."""
    names = [candidate for candidate in dict.fromkeys(valid_names) if candidate != name]
    if similar_name := find_similar_name(name, names):
        return f"Did you mean `{demangle_text(similar_name)}`?"
    if 0 < len(names) <= _MAX_LISTED_NAMES:
        return f"Known names: {', '.join(f'`{demangle_text(candidate)}`' for candidate in names)}."
    return None
