"""Breakpoints and watchpoints, and the instructions that a breakpoint's location names."""

from dataclasses import dataclass
from typing import Literal

from isa_sim.ir.integers import Int
from isa_sim.loader import LoadedProgram
from isa_sim.support.cpp_symbols import find_symbols
from isa_sim.support.errors import Error, format_suggestion


@dataclass(frozen=True)
class StopPoint:
    """A breakpoint, which stops when `node` is true, or a watchpoint, which stops when `node` changes."""

    number: int
    kind: Literal["breakpoint", "watch"]
    text: str
    node: Int

    def __str__(self) -> str:
        return f"{self.kind} {self.number}: {self.text}"


def resolve_location(program: LoadedProgram, location: str) -> list[int]:
    """Return the pcs of the label or line `location`, or of the next line that has an instruction."""
    code = program.code
    if not location.isdecimal() or len(location) > 9:
        if not (labels := find_symbols(location, code.labels)):
            raise Error(f"undefined label `{location}`", hint=format_suggestion(location, code.labels))
        pcs = [code.labels[label] for label in labels if code.labels[label] < len(code.steps)]
    else:
        source_name = program.source.name
        lines = [step.location.line if step.location.file == source_name else 0 for step in code.steps]
        target_line = min((line for line in lines if line >= max(1, int(location))), default=None)
        pcs = [
            pc for pc, line in enumerate(lines) if line == target_line and lines[pc - 1 : pc] != [target_line]
        ]
    if not pcs:
        raise Error(
            f"cannot set a breakpoint: no instruction follows {'line ' * location.isdecimal()}{location}"
        )
    return pcs
