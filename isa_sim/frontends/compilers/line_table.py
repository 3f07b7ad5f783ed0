"""Maps the lines of a compiler's assembly output to the user's file, through its `.loc` directives."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath

from isa_sim.frontends.compilers.process import USER_FILE_NAME
from isa_sim.machine.effects import Step
from isa_sim.support.errors import Location
from isa_sim.support.source import Source

_FILE_DIRECTIVE = re.compile(r'\.file\s+(\d+)\s+"([^"]*)"(?:[ \t]+"([^"]*)")?')
_LOC_DIRECTIVE = re.compile(r"\s*\.loc\s+(\d+)\s+(\d+)\s+(\d+)(?:.*inlined_at\s+(\d+)\s+(\d+)\s+(\d+))?")
# clang lists the call sites of an inlined function in a comment, starting with the innermost one.
_CALL_SITE_FORMAT = r"@\[ (?:[^@]*?/)?{file_name}:([1-9]\d*)(?::(\d+))?"
FUNCTION_DIRECTIVE = re.compile(r"\.(entry|func)\b|@function\b")


@dataclass(frozen=True)
class _CompiledLocation(Location):
    """A source location that also records the line of the instruction in the assembly text."""

    assembly_line: int = 0
    is_mapped: bool = True  # if False, the line is that of the assembly text


def _attach_line(location: Location, assembly_line: int, is_mapped: bool = True) -> _CompiledLocation:
    fields = location.file, location.line, location.column, location.text, location.length
    return _CompiledLocation(*fields, assembly_line, is_mapped)


def _decode_escapes(text: str) -> str:
    """Decode the escapes of an assembler's string, in which each byte outside ASCII is octal."""
    return text.encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")


def is_compiled_location(location: Location) -> bool:
    """Return whether `location` is a line of the user's file that a compiler translated."""
    return isinstance(location, _CompiledLocation) and location.is_mapped


def get_assembly_line(location: Location) -> int:
    """Return the line of the `CompiledSource` that `location` was requested for, or 0 if there is none."""
    return location.assembly_line if isinstance(location, _CompiledLocation) else 0


class CompiledSource(Source):
    """Assembly text whose locations are mapped to the lines of `original`.

    `user_file_name` is the name of `original` in the `.file` directives.
    """

    def __init__(self, text: str, original: Source, user_file_name: str = USER_FILE_NAME) -> None:
        super().__init__(f"{original.name} (compiled)", text)
        self._original, self._user_file_name = original, user_file_name

    @cached_property
    def file_names(self) -> dict[str, str]:
        """The path for each file number of the `.loc` directives."""
        matches = _FILE_DIRECTIVE.finditer(self.text)
        return {match[1]: _decode_escapes(str(PurePath(match[2], match[3] or ""))) for match in matches}

    @cached_property
    def _source_positions(self) -> list[tuple[int, int] | None]:
        """The line and column in the user's file for each line. Code from a header gets its call site."""
        user_file_ids = [
            number for number, name in self.file_names.items() if name.endswith(self._user_file_name)
        ]
        user_call_site = re.compile(
            _CALL_SITE_FORMAT.format(file_name=re.escape(PurePath(self._user_file_name).name))
        )
        position_by_loc: dict[tuple[str, ...], tuple[int, int] | None] = {}
        positions, position = [], None
        for line in self.lines:
            if match := _LOC_DIRECTIVE.match(line):
                callee, caller = match.groups()[:3], match.groups()[3:]
                user_positions = [
                    *(loc[1:] for loc in (callee, caller) if loc[0] in user_file_ids and loc[1] != "0"),
                    *user_call_site.findall(line),
                ]
                position = position_by_loc[callee] = (
                    (int(user_positions[0][0]), int(user_positions[0][1] or 0) or 1)
                    if user_positions
                    else position_by_loc.get(caller, position)
                )
            elif FUNCTION_DIRECTIVE.search(line):
                position = None
            positions.append(position)
        return positions

    def get_location(self, line: int, column: int = 1, length: int = 1) -> Location:
        position = self._source_positions[max(1, min(line, len(self.lines))) - 1]
        location = (
            self._original.get_location(*position) if position else super().get_location(line, column, length)
        )
        return _attach_line(location, line, bool(position))

    def locate_steps(self, steps: Iterable[Step], entry_location: Location | None = None) -> Iterator[Step]:
        """Yield `steps`. One without a line in the user's file gets the preceding one, or `entry_location`.

        The steps of a header's function that is not inlined have no such line, and follow their call.
        """
        user_location = entry_location
        for step in steps:
            if step.location.file != self.name:
                user_location = step.location
            elif user_location:
                step = replace(step, location=_attach_line(user_location, get_assembly_line(step.location)))
            yield step
