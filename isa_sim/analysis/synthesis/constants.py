"""`solve`: finds a constant for each `??` hole such that the claim is proved, or proves that none exist."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from isa_sim.analysis.synthesis.cegis import (
    HoleValues,
    Synthesizer,
    build_power_of_two_constraints,
    build_specification,
    synthesize_incrementally,
)
from isa_sim.analysis.synthesis.sketch import Sketch
from isa_sim.claims.clauses import ClauseArguments, Clauses
from isa_sim.frontends import detection
from isa_sim.frontends.pasted.markup import clean_source
from isa_sim.ir.integers import less_than
from isa_sim.loader import LoadedProgram
from isa_sim.support.deadline import Deadline, Undecided
from isa_sim.support.errors import Error, escape_control_characters
from isa_sim.support.source import Source
from isa_sim.verifier.options import DEFAULT_TIMEOUT_SECONDS, Options
from isa_sim.verifier.report import Report, Verdict
from isa_sim.verifier.verification import Verification

_MAX_INLINE_CONSTANT = 64


class Constant(NamedTuple):
    """The synthesized value of a hole.

    Attributes:
        name: `??` or `??name`.
        line: The line number of the hole's first occurrence.
        column: The column number of that occurrence.
        value: The value, as an unsigned integer.
        text: The literal that replaces the hole in the program.
    """

    name: str
    line: int
    column: int
    value: int
    text: str


@dataclass(frozen=True, repr=False)
class Solution(Report):
    """The result of `solve`.

    The verdict `proved` is the verifier's verdict on `text`. The verdict `refuted` means that no constants
    make the claim true.

    Attributes:
        constants: The synthesized value of each hole.
        text: The program with its holes filled, or None if it was not solved.
    """

    constants: list[Constant] = field(default_factory=list)
    text: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Convert the result to JSON data.

        Returns:
            The keys of `Report.to_json`, plus `constants` and `text` if the program was solved.
        """
        data = {"constants": [constant._asdict() for constant in self.constants], "text": self.text}
        return super().to_json() | (data if self.text else {})

    def __str__(self) -> str:
        lines, source_lines = [super().__str__()], (self.text or "").split("\n")
        for constant in self.constants:
            lines.append(f"  line {constant.line}: {constant.name} = {constant.text}")
        lines += [
            f"{line:5}  {source_lines[line - 1].strip()}"
            for line in sorted({constant.line for constant in self.constants})
        ]
        return escape_control_characters("\n".join(lines))

    __repr__ = __str__


class VerifiableProgram(Protocol):
    """The part of `isa_sim.Program` that verifies a solution."""

    def verify(self, **options: Any) -> Report: ...


def solve_holes(
    source: Source,
    extra_clauses: ClauseArguments,
    directory: Path,
    options: Options,
    program_class: Callable[[Source, ClauseArguments, Path | None], VerifiableProgram],
) -> Solution:
    """Synthesize the holes of `source` with `extra_clauses`, and verify the result as a `program_class`.

    The paths in `spec` clauses are relative to `directory`. `options` sets the timeout and thread count.
    """
    source = clean_source(source)
    clauses, deadline = Clauses(source, extra_clauses), Deadline(options.timeout or DEFAULT_TIMEOUT_SECONDS)
    target = clauses.find_body("target") or detection.find_declared_target(source)
    # No compiler runs without a directory. A compiler would constant-fold the placeholders of the holes.
    spec_directory = directory if clauses.get_by_kind("spec") else None
    load_program = partial(LoadedProgram, extra_clauses=extra_clauses, directory=spec_directory)
    sketch = Sketch(source, target.text if target else "", load_program)
    verification = Verification(source.name, sketch.build_bindings(), options)
    verification.require_claim()

    def build_unsolved_report(verdict: Verdict, reason: str) -> Solution:
        report = verification.build_report(verdict, reason)  # its notes would show the placeholders
        return Solution(**vars(replace(report, method="solver", notes=verification.bindings.code.notes)))

    try:
        solution, example_count = _synthesize_constants(sketch, verification, deadline)
    except Undecided as error:
        return build_unsolved_report("undecided", str(error))
    if solution is None:
        return build_unsolved_report(
            "refuted", f"no values of the `??` holes make the claim true (examples used: {example_count})"
        )

    values = {hole: solution[hole.variable] for hole in sketch.holes}
    filled_source = sketch.fill_holes(values)
    try:
        report = program_class(filled_source, extra_clauses, spec_directory).verify(
            threads=options.threads, timeout=options.timeout
        )
    except Error as error:
        return build_unsolved_report(
            "undecided", f"a solution exists, but the synthesized constants are not valid operands:\n{error}"
        )
    if not report:
        return build_unsolved_report(
            "undecided", f"the claim is not proved with the synthesized constants:\n{report}"
        )
    constants = [
        Constant(
            hole.name, hole.location.line, hole.location.column, value, sketch.format_literal(hole, value)
        )
        for hole, value in values.items()
    ]
    report = replace(report, seconds=verification.context.deadline.elapsed_seconds)
    return Solution(**vars(report), constants=constants, text=filled_source.text)


def _synthesize_constants(
    sketch: Sketch, verification: Verification, deadline: Deadline
) -> tuple[HoleValues | None, int]:
    """Return values for the holes of `sketch` and the number of examples that were used.

    The search covers likely values first, then encodable values, then all values. Therefore None means that
    there is no solution.
    """
    holes = [hole.variable for hole in sketch.holes]
    violations, constraints = build_specification(verification, holes)
    inline_constraints = [
        less_than(hole.variable, _MAX_INLINE_CONSTANT + 1)
        for hole in sketch.holes
        if not hole.accepts_literal
    ]
    heuristic_constraints = inline_constraints + build_power_of_two_constraints(violations, holes)
    if len(violations) > 1 and not constraints:
        with contextlib.suppress(Undecided):
            child_deadline = deadline.create_child(deadline.remaining_seconds / 2)
            if solution := synthesize_incrementally(
                verification, holes, violations, heuristic_constraints, child_deadline
            ):
                return solution, 0
    for extra_constraints in dict.fromkeys([tuple(heuristic_constraints), tuple(inline_constraints), ()]):
        synthesizer = Synthesizer(verification, holes, violations, [*constraints, *extra_constraints])
        if (solution := synthesizer.find_solution(deadline)) is not None:
            return synthesizer.minimize_solution(solution, deadline), synthesizer.example_count
    return None, synthesizer.example_count
