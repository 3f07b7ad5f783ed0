"""Sketches: programs with `??` holes, each of which becomes an IR variable.

The assemblers do not support holes. Instead, the text is assembled with the placeholder 1 in a hole and again
with 2, and the operand or initial register value that differs is replaced by the hole's variable.
"""

import dataclasses
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from isa_sim import dialects
from isa_sim.claims.custom_formats import parse_custom_formats
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.ir.integers import Int, Variable, all_ones, build_constant, build_variable
from isa_sim.loader import LoadedProgram
from isa_sim.machine.operands import Immediate, Operand, Register, RegisterAccess
from isa_sim.specs.operation import SpecOperation
from isa_sim.support import limits
from isa_sim.support.comments import C_COMMENT
from isa_sim.support.errors import Error, Location
from isa_sim.support.source import Source

_OPERATOR_BEFORE = re.compile(r"(?:[-|&^+*<>%~!]|(?<!\*)/)\s*$")
_OPERATOR_AFTER = re.compile(r"\s*(?:[-|&^+*<>%]|/[^/*])")
_LITERAL_PREFIXES = ("0x", "0f", "0d")  # in PTX, 0f and 0d introduce the bit pattern of a float
_NON_INLINE_CONSTANT = 123
_MAX_HOLES = 256


@dataclass(eq=False)
class Hole:
    """A constant to synthesize."""

    name: str  # `??`, or `??name` for a hole that may occur more than once
    location: Location
    width: int = 0
    accepts_literal: bool = True  # if False, the instruction encoding accepts only inline constants

    @property
    def variable(self) -> Int:
        return build_variable(Variable(f"{self.name} at {self.location}", max(32, self.width), uniform=True))


@dataclass(eq=False)
class _HoleOccurrence:
    """One occurrence of a hole in the source text."""

    hole: Hole
    offset: int
    location: Location
    prefix_index: int = 0  # into `_LITERAL_PREFIXES`
    is_bound: bool = False  # whether it has been matched to an operand or an initial register value

    def format_literal(self, value: int) -> str:
        prefix = _LITERAL_PREFIXES[self.prefix_index]
        digit_count = {"0f": 8, "0d": 16}.get(prefix, self.hole.width // 4 if value > 64 else 1)
        return f"{prefix}{value:0{digit_count}x}" if digit_count > 1 or value > 9 else str(value)

    def mark_bound(self, width: int) -> None:
        """Record that this occurrence supplies an operand or register of `width` bits."""
        self.is_bound, self.hole.width = True, max(self.hole.width, width)

    def build_usage_error(self) -> Error:
        return Error(
            f"the hole `{self.hole.name}` must be an entire immediate operand of assembled code",
            self.location,
            "Use `??` as a complete operand of an instruction, or as the value of a `set` clause.",
        )


@dataclass(frozen=True)
class _HoleOperand(Operand):
    """An operand whose value is the variable of a hole."""

    hole: Hole

    def read_value(self, machine: RegisterAccess) -> Int:
        return self.hole.variable


def _build_scanner_pattern(target: str) -> str:
    """Return a pattern that matches each hole, and skips the comments of `target` except `set` clauses."""
    try:
        comment_pattern = dialects.get_default_dialect(target).comment_pattern
    except Error:  # the loader reports a missing or unknown target, with its source location
        comment_pattern = C_COMMENT
    # In C source a semicolon ends a statement, so only the last one in a line can start a comment.
    return rf"//@\s*set\b|(?!;.*;)(?:{comment_pattern})|\?\?\w*"


class Sketch:
    """The program `source` for `target`, with its holes. `load_program` assembles each instance of it."""

    def __init__(self, source: Source, target: str, load_program: Callable[[Source], LoadedProgram]) -> None:
        self._source, self._load_program = source, load_program
        self._occurrences: list[_HoleOccurrence] = []
        holes: dict[str | int, Hole] = {}
        for match in re.finditer(_build_scanner_pattern(target), source.text):
            if match[0].startswith("??"):
                limits.check_limit(len(self._occurrences) + 1, _MAX_HOLES, "`??` holes")
                location = source.locate_offset(match.start(), len(match[0]))
                hole = holes.setdefault(match[0][2:] or match.start(), Hole(match[0], location))
                self._occurrences.append(_HoleOccurrence(hole, match.start(), location))
                prefix, suffix = (
                    location.text[: location.column - 1],
                    location.text[location.column - 1 + location.length :],
                )
                if _OPERATOR_BEFORE.search(prefix) or _OPERATOR_AFTER.match(suffix):
                    raise self._occurrences[-1].build_usage_error()
        if not holes:
            hint = "Write `??` for each constant to synthesize, or `??name` for one that occurs repeatedly."
            raise Error(f"{source.name} has no `??` hole to solve", hint=hint)
        self.holes = list(holes.values())

    def format_literal(self, hole: Hole, value: int) -> str:
        """Format `value` in the literal syntax of the first occurrence of `hole`."""
        return next(item for item in self._occurrences if item.hole is hole).format_literal(value)

    def fill_holes(self, values: Mapping[Hole, int]) -> Source:
        """Return the source with each hole replaced by its entry in `values`."""
        return self._fill_occurrences({item: values[item.hole] for item in self._occurrences})

    def _fill_occurrences(self, values: Mapping[_HoleOccurrence, int]) -> Source:
        """Return the source with each occurrence replaced by its entry in `values`, or by 1 by default."""
        text = self._source.text
        for occurrence in reversed(self._occurrences):
            text = (
                text[: occurrence.offset]
                + occurrence.format_literal(values.get(occurrence, 1))
                + text[occurrence.offset + occurrence.location.length :]
            )
        return Source(self._source.name, text)

    def _load_baseline(self) -> LoadedProgram:
        """Load the program with 1 in every hole. If the assembler rejects a literal, try the next prefix."""
        first_errors: dict[_HoleOccurrence, Error] = {}
        while True:
            try:
                return self._load_program(self._fill_occurrences({}))
            except Error as error:
                occurrence = self._find_occurrence(error.location)
                first_error = first_errors.setdefault(occurrence, error) if occurrence else error
                if occurrence is None or occurrence.prefix_index + 1 == len(_LITERAL_PREFIXES):
                    first_error.location = (
                        occurrence.location if occurrence else self._map_to_source(error.location)
                    )
                    raise first_error from None
                occurrence.prefix_index += 1

    def _find_occurrence(self, location: Location | None) -> _HoleOccurrence | None:
        """Return the occurrence whose placeholder starts at `location` in the baseline text."""
        column_shift = 0
        for occurrence in self._find_line_occurrences(location):
            if location and occurrence.location.column + column_shift == location.column:
                return occurrence
            column_shift += len(occurrence.format_literal(1)) - occurrence.location.length
        return None

    def _find_line_occurrences(self, location: Location | None) -> list[_HoleOccurrence]:
        line = location.line if location and location.file == self._source.name else None
        return [occurrence for occurrence in self._occurrences if occurrence.location.line == line]

    def _map_to_source(self, location: Location | None) -> Location | None:
        """Translate `location` from the baseline text to the user's source text."""
        if location is None or not (occurrences := self._find_line_occurrences(location)):
            return location
        column = location.column
        for item in occurrences:
            column -= (len(item.format_literal(1)) - item.location.length) * (item.location.column < column)
        return self._source.get_location(location.line, column, location.length)

    def build_bindings(self) -> PortBindings:
        """Assemble the sketch, and return port bindings in which each hole is a variable."""
        baseline = self._load_baseline().bindings
        steps, register_holes = baseline.code.steps, dict[Register, Hole]()
        for occurrence in self._occurrences:
            variant = self._load_program(self._fill_occurrences({occurrence: 2})).bindings
            if len(variant.code.steps) != len(steps) or list(variant.layout.region_offsets) != list(
                baseline.layout.region_offsets
            ):
                raise occurrence.build_usage_error()
            steps = [
                replace(
                    step,
                    operations=_replace_immediate_with_hole(
                        step.operations, variant_step.operations, occurrence, 32
                    ),
                )
                for step, variant_step in zip(steps, variant.code.steps, strict=True)
            ]
            for register in baseline.registers | variant.registers:
                values = baseline.get_initial_value(register), variant.get_initial_value(register)
                if values == (build_constant(1), build_constant(2)):
                    register_holes[register] = occurrence.hole
                    occurrence.mark_bound(register.width)
                elif values[0] is not values[1]:
                    raise occurrence.build_usage_error()
            if not occurrence.is_bound:
                raise occurrence.build_usage_error()
            try:
                self._load_program(self._fill_occurrences({occurrence: _NON_INLINE_CONSTANT}))
            except Error:
                occurrence.hole.accepts_literal = False
        bindings = PortBindings(
            replace(baseline.code, steps=steps),
            baseline.clauses,
            baseline.ports,
            parse_custom_formats(baseline.clauses),
        )
        bindings.registers |= {
            register: hole.variable & all_ones(register.width) for register, hole in register_holes.items()
        }
        return bindings


def _replace_immediate_with_hole(
    baseline: Any, variant: Any, occurrence: _HoleOccurrence, bit_width: int
) -> Any:
    """Copy `baseline`, replacing each immediate that is 1 there and 2 in `variant` by a hole operand.

    The two structures were assembled with these values in `occurrence`, and any other difference is an
    error. `bit_width` is the width of the enclosing operand.
    """
    if baseline is variant or isinstance(baseline, _HoleOperand) or baseline == variant:
        return baseline
    if type(baseline) is not type(variant):
        raise occurrence.build_usage_error()
    if isinstance(baseline, Immediate) and (baseline.value, variant.value) == (1, 2):
        occurrence.mark_bound(bit_width)
        return _HoleOperand(occurrence.hole)
    if isinstance(baseline, SpecOperation):
        if (baseline.form.mnemonic, baseline.options) != (variant.form.mnemonic, variant.options):
            raise occurrence.build_usage_error()
        operands = zip(baseline.operands, variant.operands, baseline.form.operand_specs, strict=True)
        return replace(
            baseline,
            operands=[
                _replace_immediate_with_hole(left, right, occurrence, spec.width)
                for left, right, spec in operands
            ],
        )
    if type(baseline) in (tuple, list) and len(baseline) == len(variant):
        return type(baseline)(
            _replace_immediate_with_hole(left, right, occurrence, bit_width)
            for left, right in zip(baseline, variant, strict=True)
        )
    if dataclasses.is_dataclass(baseline) and not isinstance(baseline, type):
        members = ((field.name, getattr(baseline, field.name)) for field in dataclasses.fields(baseline))
        return replace(
            baseline,
            **{
                name: _replace_immediate_with_hole(member, getattr(variant, name), occurrence, bit_width)
                for name, member in members
            },
        )
    # Each assembly creates new callables and stateless operands, which compare unequal.
    if callable(baseline) or (isinstance(baseline, Operand) and not vars(baseline)):
        return baseline
    raise occurrence.build_usage_error()
