"""Text that is extracted from a source file and rewritten, with locations that map back to that file."""

import itertools
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from isa_sim.support.errors import Location
from isa_sim.support.source import Source


class Segment(NamedTuple):
    """Rewritten `text` that represents the characters of the original source from `start` to `stop`."""

    text: str
    start: int
    stop: int


@lru_cache(maxsize=16)
def _compute_line_offsets(source: Source) -> list[int]:
    return [0, *itertools.accumulate(len(line) + 1 for line in source.lines[:-1])]


def locate_span(source: Source, start: int, stop: int) -> Location:
    """Return the location of the characters of `source` from offset `start` to offset `stop`."""
    line_offsets = _compute_line_offsets(source)
    line = bisect_right(line_offsets, start)
    return source.get_location(line, start - line_offsets[line - 1] + 1, max(1, stop - start))


def compute_offset(source: Source, line: int, column: int) -> int:
    """Return the character offset in `source` of the 1-based `line` and `column`."""
    line_offsets = _compute_line_offsets(source)
    return line_offsets[max(1, min(line, len(line_offsets))) - 1] + column - 1


class MappedSource(Source):
    """The concatenation of `segments`, whose locations refer to `original`."""

    def __init__(self, original: Source, segments: Iterable[Segment]) -> None:
        self.original, self._segments = original, list(segments) or [Segment("", 0, 0)]
        super().__init__(original.name, "".join(segment.text for segment in self._segments))
        self._offsets = [0, *itertools.accumulate(len(segment.text) for segment in self._segments[:-1])]

    def get_original_span(self, offset: int) -> tuple[int, int]:
        """Return the start and stop offsets of the original text that the character at `offset` maps to."""
        index = bisect_right(self._offsets, offset) - 1
        text, start, stop = self._segments[index]
        if len(text) != stop - start:
            return start, stop
        start = min(start + offset - self._offsets[index], stop)
        return start, start + 1

    def iter_segments(self, start: int, stop: int) -> Iterator[Segment]:
        """Yield the segments that make up this text from offset `start` to offset `stop`."""
        while start < stop:
            index = bisect_right(self._offsets, start) - 1
            end = min(stop, self._offsets[index] + len(self._segments[index].text))
            original_start, original_stop = (
                self.get_original_span(start)[0],
                self.get_original_span(end - 1)[1],
            )
            yield Segment(self.text[start:end], original_start, original_stop)
            start = end

    def get_location(self, line: int, column: int = 1, length: int = 1) -> Location:
        offset = compute_offset(self, line, column)
        start, stop = (
            self.get_original_span(offset)[0],
            self.get_original_span(offset + max(1, length) - 1)[1],
        )
        return locate_span(self.original, start, stop)
