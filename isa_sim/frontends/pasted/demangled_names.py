"""Replaces the demangled C++ names in assembly text by identifiers."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from isa_sim.support.cpp_symbols import encode_name
from isa_sim.support.source import Source
from isa_sim.support.source_map import MappedSource, Segment

_SCOPE = r"(?:\(anonymous namespace\)|[A-Za-z_]\w*)"
# A variable's name, such as `ns::table`. A modifier such as `.shared::cta` follows a dot.
_QUALIFIED_NAME = rf"(?<![\w$%.:]){_SCOPE}(?:::{_SCOPE})++"


class Edit(NamedTuple):
    """The replacement of the characters from offset `start` to offset `stop` by `text`."""

    start: int
    stop: int
    text: str


def blank_text(text: str) -> str:
    """Return `text` with a space for each character except newlines."""
    return re.sub(r".", " ", text)


def is_identifier(name: str) -> bool:
    return bool(re.fullmatch(r"[\w$%.]+", name))


def iter_name_edits(code: str, names: Iterable[str]) -> Iterator[Edit]:
    """Yield an edit for each of the demangled `names` in `code`, and for each qualified name."""
    alternatives = "|".join(map(re.escape, sorted(set(names), key=len, reverse=True))) or "(?!)"
    # A name can be the scope of a static variable, or precede a suffix such as `_param_0` or `.num_vgpr`.
    pattern = rf"(?:(?<![\w$%:])|(?<=\.L))(?:{alternatives})(?:::{_SCOPE})*(?=_param_[0-9]|(?!\w))"
    pattern += f"|{_QUALIFIED_NAME}"
    return (Edit(*match.span(), encode_name(match[0])) for match in re.finditer(pattern, code))


def apply_edits(source: Source, edits: Iterable[Edit]) -> MappedSource:
    """Return `source` with `edits`. An edit that starts within a preceding one is omitted."""
    segments, offset = [], 0
    for start, stop, text in sorted(edits, key=lambda edit: edit[:2]):
        if start >= offset:
            segments += [Segment(source.text[offset:start], offset, start), Segment(text, start, stop)]
            offset = stop
    segments.append(Segment(source.text[offset:], offset, len(source.text)))
    return MappedSource(source, (segment for segment in segments if segment.text))
