"""The value of an input array as its most common element and the exceptions, for reports and commands."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from isa_sim.claims.ports import Port
from isa_sim.ir.integers import Int
from isa_sim.numbers.formats import is_raw
from isa_sim.numbers.formatting import format_decoded_value, format_hex

_MAX_PACKED_BITS = 64  # a longer array is unreadable as one hexadecimal number
_MAX_LISTED_RUNS, _MAX_LISTED_LANES = 12, 4


class _Run(NamedTuple):
    """Consecutive elements from `first` to `last`, inclusive, that all have `encoding`."""

    first: int
    last: int
    encoding: int


def is_shown_by_element(port: Port) -> bool:
    """Return whether a report lists the elements of the input `port`, instead of its packed bits."""
    return port.element_count > 1 and (port.is_buffer or port.width > _MAX_PACKED_BITS)


def get_element_order(variable: Int) -> list[str | int]:
    """Return the sort key of the input `variable`, which puts `x[2]` before `x[10]`."""
    name, _, indices = variable.variable.name.partition("[")
    return [name, *map(int, re.findall("[0-9]+", indices))]


def pack_encodings(encodings: Sequence[int], width: int) -> int:
    """Concatenate `encodings` of `width` bits each, with the first in the least significant bits."""
    return int("0" + "".join(f"{encoding:0{width}b}" for encoding in reversed(encodings)), 2)


def _split_row(row: Sequence[int]) -> tuple[int, list[_Run]]:
    """Return the most common encoding of `row`, which is 0 in a tie, and the runs of other encodings."""
    counts = Counter(row)
    common = max(counts, key=lambda encoding: (counts[encoding], -encoding))
    runs, first = [], 0
    for encoding, group in groupby(row):
        length = len(list(group))
        runs += [_Run(first, first + length - 1, encoding)] * (encoding != common)
        first += length
    return common, runs


@dataclass(frozen=True)
class SparseInput:
    """The element encodings of `port`, as a row for each lane, and the `lane` in which the failure occurs."""

    port: Port
    rows: list[tuple[int, ...]]
    lane: int

    def list_exceptions(self) -> list[int]:
        """Return the first index of each run that differs from the most common value in the failing lane."""
        return [run.first for run in _split_row(self.rows[self.lane])[1]]

    def _format_encoding(self, encoding: int) -> str:
        fmt = self.port.format
        return (
            format_hex(encoding, fmt.width)
            if is_raw(fmt) and encoding
            else format_decoded_value(fmt, encoding)
        )

    def _describe_row(self, row: Sequence[int]) -> str:
        (common, runs), format_label = _split_row(row), self.port.format_label
        assignments = [
            " to ".join(map(format_label, sorted({first, last}))) + f" = {self._format_encoding(encoding)}"
            for first, last, encoding in runs[:_MAX_LISTED_RUNS]
        ]
        if omitted_count := sum(last - first + 1 for first, last, _ in runs[_MAX_LISTED_RUNS:]):
            assignments.append(f"and {omitted_count:,} more")
        rest = f"all {'other ' * bool(runs)}elements of {self.port.name} are {self._format_encoding(common)}"
        return f"{', '.join(assignments)}; {rest}" if runs else rest

    def format_lines(self) -> list[str]:
        """Describe the elements in words: in one line, or in a line for each of a few lanes that differ."""
        common_row = Counter(self.rows).most_common(1)[0][0]
        lanes = [lane for lane, row in enumerate(self.rows) if row != common_row]
        if not lanes:
            return [self._describe_row(common_row)]
        listed_lanes = sorted(sorted(lanes, key=lambda lane: lane != self.lane)[:_MAX_LISTED_LANES])
        lines = [f"in lane {lane}, {self._describe_row(self.rows[lane])}" for lane in listed_lanes]
        if omitted_count := len(lanes) - len(listed_lanes):
            lines.append(f"{self.port.name} has other values in {omitted_count} more lanes")
        return [*lines, f"in the other lanes, {self._describe_row(common_row)}"]

    def format_argument(self) -> str:
        """Return the command-line argument that sets the port exactly, such as `x=17:0x3c00,else:0x0`."""
        texts = [
            ",".join(
                [
                    *(
                        f"{first}{f'-{last}' * (last > first)}:{encoding:#x}"
                        for first, last, encoding in runs
                    ),
                    f"else:{common:#x}",
                ]
            )
            if runs or common
            else "0x0"
            for common, runs in map(_split_row, self.rows if len(set(self.rows)) > 1 else self.rows[:1])
        ]
        return f"{self.port.name}={'/'.join(texts)}"
