"""Splits a provenance node into bit ranges for display."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from isa_sim.debugger.provenance import EARLIER_STEPS, ComputedValue
from isa_sim.ir.integers import Int, all_ones, to_fields
from isa_sim.numbers.formatting import format_hex

_MAX_LISTED_SOURCES = 3


@dataclass(frozen=True)
class ProvenanceRange:
    """The bits `high` to `low` of a value, which all have the same provenance."""

    high: int
    low: int
    kind: Literal["constant", "input", "open", "computed"]
    text: str
    sources: tuple[str, ...] = ()  # the names of input elements and unspecified values
    source_low: int | None = None  # for copied bits, the index in the source of bit `low`

    def __str__(self) -> str:
        return f"{format_bit_range(self.high, self.low)} = {self.text}"


def format_bit_range(high: int, low: int) -> str:
    return f"{high}:{low}" if high > low else str(low)


def format_bit_field(name: str, low: int, bit_count: int, total_width: int) -> str:
    """Describe `bit_count` bits of `name` from bit `low`, omitting the range if it covers `total_width`."""
    if bit_count == total_width:
        return name
    return f"{name} bit{'s' * (bit_count > 1)} {format_bit_range(low + bit_count - 1, low)}"


def format_constant(value: int, width: int) -> str:
    """Format `value` in hexadecimal, or in binary if `width` is small and not a multiple of 4."""
    if not value:
        return "0"
    return format_hex(value, width) if width % 4 == 0 or width > 12 else f"0b{value:0{width}b}"


def iter_bit_runs(mask: int) -> Iterator[tuple[int, int]]:
    """Yield the lowest bit index and the length of each run of set bits in `mask`."""
    while mask:
        low = (mask & -mask).bit_length() - 1
        length = (~(mask >> low) & (mask >> low) + 1).bit_length() - 1
        yield low, length
        mask ^= all_ones(length) << low


def _sort_source_names(names: Iterable[str]) -> tuple[str, ...]:
    """Sort `names` in natural order, omitting the unspecified values that instructions create.

    Those values, such as NaN payloads, rarely affect the result.
    """
    names = [name for name in names if not name.startswith("line ")]
    sort_keys = {name: re.sub(r"\d+", lambda match: match[0].zfill(9), name) for name in names}
    return tuple(sorted(names, key=lambda name: (name == EARLIER_STEPS, sort_keys[name])))


def split_provenance(provenance: Int, width: int) -> list[ProvenanceRange]:
    """Split the low `width` bits of `provenance` into ranges, starting at the most significant bit."""
    fields, ranges = to_fields(provenance, all_ones(width)), []
    for low, length in iter_bit_runs(all_ones(width) & ~fields.variable_mask):
        text = format_constant(fields.xor_mask >> low & all_ones(length), length)
        ranges.append(ProvenanceRange(low + length - 1, low, "constant", text))
    for (source, shift), mask in fields.masks.items():
        variable = source.variable
        if isinstance(variable, ComputedValue):
            sources = _sort_source_names(variable.sources)
            source_list = ", ".join(sources[:_MAX_LISTED_SOURCES])
            source_list += ", ..." * (len(sources) > _MAX_LISTED_SOURCES)
            text = f"computed from {source_list}" if source_list else "computed"
            ranges += [
                ProvenanceRange(low + length - 1, low, "computed", text, sources)
                for low, length in iter_bit_runs(mask)
            ]
            continue
        name = variable.name if variable.kind == "input" else f"unspecified ({variable.name})"
        for prefix, part_mask in (("", mask & ~fields.xor_mask), ("~", mask & fields.xor_mask)):
            for low, length in iter_bit_runs(part_mask):
                text = prefix + format_bit_field(name, low - shift, length, variable.width)
                ranges.append(
                    ProvenanceRange(low + length - 1, low, variable.kind, text, (variable.name,), low - shift)
                )
    merged_ranges: list[ProvenanceRange] = []
    for bit_range in sorted(ranges, key=lambda bit_range: -bit_range.low):
        if (
            merged_ranges
            and bit_range.kind == merged_ranges[-1].kind == "computed"
            and bit_range.sources == merged_ranges[-1].sources
        ):
            bit_range = replace(merged_ranges.pop(), low=bit_range.low)
        merged_ranges.append(bit_range)
    return merged_ranges
