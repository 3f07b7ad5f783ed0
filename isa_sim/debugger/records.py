"""Records of executed steps, from which the text, JSON and HTML output are all rendered."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from isa_sim.debugger.provenance_ranges import ProvenanceRange
from isa_sim.frontends.compilers.line_table import is_compiled_location
from isa_sim.ir.integers import all_ones
from isa_sim.numbers.formats import FloatFormat, Format, is_raw
from isa_sim.numbers.formatting import format_decoded_value, format_hex, get_field_widths
from isa_sim.support.errors import Location, escape_control_characters

LINE_WIDTH = 80
MARGIN = " " * 6
_WORDS_PER_ROW = 4
Role = Literal["in", "out", "read", "write", "load", "store", ""]


def wrap_items(prefix: str, items: Iterable[str], indent: str, separator: str = ", ") -> list[str]:
    """Join `items` with `separator` after `prefix`, in lines of at most `LINE_WIDTH` columns.

    Lines break between items and continue with `indent`. An item that is longer than a line is split.
    """
    lines, is_first = [prefix], True
    for item in items:
        delimiter, is_first = "" if is_first else separator, False
        if len(lines[-1] + delimiter + item) >= LINE_WIDTH and lines[-1].strip():
            lines[-1:] = [(lines[-1] + delimiter).rstrip(), indent]
            delimiter = ""
        lines[-1] += delimiter + item
        while len(lines[-1]) > LINE_WIDTH:
            break_column = lines[-1].rfind(" ", len(indent) + 1, LINE_WIDTH) + 1 or LINE_WIDTH
            lines[-1:] = [lines[-1][:break_column].rstrip(), indent + lines[-1][break_column:]]
    return lines


def format_source_line(line_number: int, text: str, marker: str = "", indent: str = "") -> list[str]:
    """Format the source `text` as wrapped lines, prefixed with `indent`, `marker` and `line_number`."""
    prefix = f"{indent}{marker}{line_number:{4 - len(marker)}}  "
    return wrap_items(prefix, escape_control_characters(text).split(" "), indent + MARGIN + "    ", " ")


def format_statement(
    location: Location | None, previous: Location | None = None, indent: str = ""
) -> list[str]:
    """Format the source line of the compiled step at `location`, unless it is that of `previous`."""
    if (
        location is None
        or not is_compiled_location(location)
        or (previous and previous.line == location.line)
    ):
        return []
    words = escape_control_characters(location.text).split()
    return wrap_items(f"{indent}{location.line:4}| ", words, indent + MARGIN + "    ", " ")


@dataclass(frozen=True)
class TraceValue:
    """The value of a port, a register operand, a constant or a memory access.

    Attributes:
        role: How the step or the program uses the value. Empty for the value of a debugger expression.
        name: The name of the port, registers or buffer elements. Empty for a constant.
        width: The number of bits.
        bits: The packed bits.
        format: The format of each element, or None if it is unknown.
        origins: The provenance of each bit range, starting at the most significant bit.
        annotation: Additional text, such as the address of an access or the target of a pointer.
        registers: The names of the registers that hold the value.
    """

    role: Role
    name: str
    width: int
    bits: int
    format: Format | None = None
    origins: list[ProvenanceRange] = field(default_factory=list)
    annotation: str = ""
    registers: tuple[str, ...] = ()

    @property
    def values(self) -> list[str]:
        """The decoded elements as text, starting with element 0, which is in the least significant bits."""
        if self.format is None or is_raw(self.format):
            return []
        low_bits = range(0, self.width - self.format.width + 1, self.format.width)
        return [
            format_decoded_value(self.format, self.bits >> low & all_ones(self.format.width))
            for low in low_bits
        ]

    @property
    def type(self) -> str:
        """The name of the format, with the element count if there are several elements, as in `f16x2`."""
        if self.format is None or self.width < 2 * self.format.width:
            return self.format.name if self.format else ""
        return f"{self.format.name}{' ' * self.format.name[-1].isalpha()}x{self.width // self.format.width}"

    def format_lines(
        self, name_width: int = 0, margin: str = MARGIN, with_role: bool = True, with_provenance: bool = True
    ) -> list[str]:
        """Format the value as lines that start with `margin`, with the name padded to `name_width`."""
        margin += f"{self.role:5} " if self.role and with_role else ""
        indent, digits = " " * (len(margin) + 2), format_hex(self.bits, self.width)
        word_boundaries = (
            [0, *range((len(digits) - 3) % 8 + 3, len(digits) + 1, 8)] if self.width > 64 else [0, None]
        )
        words = [digits[start:stop] for start, stop in itertools.pairwise(word_boundaries)]
        prefix = f"{margin}{self.name or 'constant':{name_width}}  "
        lines = wrap_items(prefix, words, indent, "_")
        if len(lines) > 1:
            rows = ["_".join(row_words) for row_words in itertools.batched(words, _WORDS_PER_ROW)]
            lines = wrap_items(prefix, rows[:1], indent)
            lines += [row.rjust(len(lines[-1])) for row in rows[1:]]
        element_texts = [f"{self.type}: {values[0]}", *values[1:]] if (values := self.values) else []
        for items in filter(None, ([self.annotation] * bool(self.annotation), element_texts)):
            if len(lines[-1]) + 2 + len(", ".join(items)) <= LINE_WIDTH:
                lines[-1] += "  " + ", ".join(items)
            else:
                lines += wrap_items(indent, items, indent + "  ")
        if with_provenance and any(bit_range.kind != "constant" for bit_range in self.origins):
            lines += wrap_items(f"{indent}bits ", _abbreviate_ranges(self.origins), indent + "     ")
        return lines

    def to_json(self) -> dict[str, Any]:
        return {
            "role": self.role,
            "name": self.name,
            "registers": self.registers,
            "width": self.width,
            "bits": format_hex(self.bits, self.width),
            "type": self.type,
            "values": self.values,
            "field_widths": get_field_widths(self.format) if self.format and self.values else [],
            "origins": [asdict(bit_range) for bit_range in self.origins],
            "annotation": self.annotation,
        }


def _abbreviate_ranges(ranges: Sequence[ProvenanceRange]) -> list[str]:
    """Format `ranges`, eliding the middle ones if all are computed from indices with a constant stride."""
    texts = [str(bit_range) for bit_range in ranges]
    if len(ranges) <= 4 or any(bit_range.kind != "computed" for bit_range in ranges):
        return texts
    source_indices = [
        [int(digits) for digits in re.findall(r"\d+", " ".join(bit_range.sources))] for bit_range in ranges
    ]
    strides = {
        (
            upper.low - lower.low,
            len(upper_indices) - len(lower_indices),
            *(left - right for left, right in zip(upper_indices, lower_indices, strict=False)),
        )
        for (upper, upper_indices), (lower, lower_indices) in itertools.pairwise(
            zip(ranges, source_indices, strict=True)
        )
    }
    return [*texts[:2], "...", texts[-1]] if len(strides) == 1 else texts


@dataclass(frozen=True)
class Note:
    """An explanation of how a step computed its result. `details` holds the same data for the JSON output."""

    kind: Literal["moves", "logic", "rounding", "open", "control", "threads"]
    text: str
    details: dict[str, Any] = field(default_factory=dict)

    def format_lines(self) -> list[str]:
        first_line, *remaining_lines = self.text.split("\n")
        indent, hanging_indent = MARGIN + " " * 6, MARGIN + " " * 8
        lines = wrap_items(f"{MARGIN}note  ", first_line.split(" "), hanging_indent, " ")
        for line in remaining_lines:
            prefix = indent if self.kind == "moves" else hanging_indent
            lines += wrap_items(prefix, line.split(" "), hanging_indent, " ")
        return lines


@dataclass(frozen=True, repr=False)
class StepRecord:
    """One executed instruction.

    Attributes:
        number: The number of the step in the run, starting at 1.
        pc: The index of the instruction in the program.
        line: The source line of the instruction.
        text: The source text of the instruction.
        data: The values that the step read, loaded, wrote and stored.
        notes: Explanations of its results.
        fault: The fault message, or None if the step did not fault.
        location: The location of the instruction. For compiled code, its `text` is the source line.
    """

    number: int
    pc: int
    line: int
    text: str
    data: list[TraceValue]
    notes: list[Note]
    fault: str | None = None
    location: Location | None = None

    def __getitem__(self, name: str) -> TraceValue:
        """Return the value that the step wrote to `name` or, if there is none, the value that it read."""
        return {value.name: value for value in self.data}[name]

    def format_lines(self) -> list[str]:
        visible_values = [value for value in self.data if value.name or isinstance(value.format, FloatFormat)]
        name_width = min(16, max((len(value.name or "constant") for value in visible_values), default=0))
        lines = format_source_line(self.line, self.text)
        for value in visible_values:
            lines += value.format_lines(name_width, with_provenance=value.role in ("write", "store"))
        lines += [line for note in self.notes for line in note.format_lines()]
        return lines + (
            wrap_items(f"{MARGIN}FAULT ", self.fault.split(" "), MARGIN * 2, " ") if self.fault else []
        )

    def __repr__(self) -> str:
        return escape_control_characters("\n".join(self.format_lines()))

    def to_json(self) -> dict[str, Any]:
        return {
            "step": self.number,
            "pc": self.pc,
            "line": self.line,
            "text": self.text,
            "data": [value.to_json() for value in self.data],
            "notes": [{"kind": note.kind, "text": note.text, **note.details} for note in self.notes],
            "fault": self.fault,
        }
