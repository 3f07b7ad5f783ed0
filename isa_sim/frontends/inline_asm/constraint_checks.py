"""Checks that an asm statement uses its operands as its constraints declare.

The compiler may or may not rely on a constraint, so a violation is a fault that an unspecified bit enables.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from isa_sim.claims.allowed_checks import INLINE_ASM_CHECKS, parse_allowed_checks
from isa_sim.claims.clauses import Clauses
from isa_sim.ir.integers import Int, Variable, build_constant, build_variable
from isa_sim.machine import cfg
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.effects import Effects
from isa_sim.machine.evidence import EVIDENCE_GRADES, Evidence
from isa_sim.machine.operands import Register
from isa_sim.support.errors import Error, Location

if TYPE_CHECKING:
    from isa_sim.frontends.inline_asm.operand_binding import BoundAsmOperand


@dataclass(frozen=True)
class Hazard:
    """A constraint violation, as an operation that faults if the compiler makes `compiler_choice`."""

    step_index: int
    location: Location
    compiler_choice: str  # the name of the unspecified bit that enables the fault
    message: str
    evidence = Evidence(EVIDENCE_GRADES[-1])

    def apply_effects(self, effects: Effects) -> None:
        effects.add_fault(effects.create_unspecified_value(self.compiler_choice, 1), lambda _: self.message)


def get_enabled_checks(clauses: Clauses) -> list[str]:
    """Return the names of the inline-asm checks that no `allow` clause in `clauses` disables."""
    disabled_checks = parse_allowed_checks(clauses)
    return [check for check in INLINE_ASM_CHECKS if check not in disabled_checks]


def add_hazard_faults(
    code: AssembledCode, hazards: Sequence[Hazard], checks: Collection[str]
) -> AssembledCode:
    """Return `code` with `hazards` appended to their steps, and a note for each check not in `checks`."""
    steps = list(code.steps)
    for hazard in hazards:
        step = steps[hazard.step_index]
        steps[hazard.step_index] = step.append_operation(hazard)
    notes = [f"without the inline-asm check for {name}" for name in INLINE_ASM_CHECKS if name not in checks]
    return replace(code, steps=steps, notes=[*code.notes, *notes])


class StepAccesses(NamedTuple):
    """The registers that a step reads and writes, its successors, and whether it stores to memory."""

    reads: set[Register]
    writes: set[Register]
    successors: list[int]
    has_store: bool


def _collect_accesses(code: AssembledCode, written_registers: Collection[Register]) -> list[StepAccesses]:
    """Return the accesses of each step of `code`.

    A register with an initial value is treated as that constant, unless it is in `written_registers`.
    """

    def get_initial_value(register: Register) -> Int:
        if register.initial_value is None or register in written_registers:
            return build_variable(Variable(register.name, register.width, uniform=register.uniform))
        return build_constant(register.initial_value)

    accesses = []
    for step_index, step in enumerate(code.steps):
        effects = cfg.probe_step(step, code.wave_size, get_initial_value)
        successors = [target for _, target in cfg.list_edges(step_index, effects.jumps, len(code.steps))]
        has_store = any(access[0] == "store" for access in effects.accesses)
        accesses.append(StepAccesses(set(effects.reads), set(effects.writes), successors, has_store))
    return accesses


class ConstraintChecker:
    """Finds the constraint violations in `code`. `get_register_class` classifies a constraint letter."""

    def __init__(self, code: AssembledCode, get_register_class: Callable[[str], str]) -> None:
        self._code, self._get_register_class = code, get_register_class
        # A mode register that no step writes keeps its initial value, which avoids building every mode.
        self.step_accesses = _collect_accesses(code, ())
        if written_registers := {
            register
            for accesses in self.step_accesses
            for register in accesses.writes
            if register.initial_value is not None
        }:
            self.step_accesses = _collect_accesses(code, written_registers)

    def _find_accessing_steps(
        self, operand: BoundAsmOperand, step_indices: Collection[int], is_write: bool
    ) -> list[int]:
        """Return those `step_indices` that write `operand` if `is_write` is true, or else that read it."""
        try:
            registers = {
                field.register
                for field in self._code.resolve_storage(operand.text, operand.operand.location).fields
            }
        except Error:  # the template does not reference the operand
            return []
        return [
            index
            for index in sorted(step_indices)
            if registers & (self.step_accesses[index].writes if is_write else self.step_accesses[index].reads)
        ]

    def _find_later_steps(self, starts: Sequence[int], step_indices: Collection[int]) -> dict[int, int]:
        """Map each of `step_indices` that can execute after one of `starts` to the first such start."""
        start_by_step: dict[int, int] = {}

        def get_successors(index: int) -> list[int]:
            return self.step_accesses[index].successors

        def can_enter(index: int) -> bool:
            return index in step_indices and index not in start_by_step

        for start in starts:
            for index in cfg.iter_reachable(get_successors(start), get_successors, can_enter):
                start_by_step[index] = start
        return start_by_step

    def iter_hazards(
        self, operands: Sequence[BoundAsmOperand], step_indices: Collection[int], checks: Collection[str]
    ) -> Iterator[Hazard]:
        """Yield the violations of `checks` in the asm statement with these `operands` and `step_indices`."""
        inputs = [
            operand
            for operand in operands
            if operand.is_register and not operand.operand.is_output and not operand.is_tied
        ]
        for source in inputs if "input-write" in checks else ():
            for index in self._find_accessing_steps(source, step_indices, True)[:1]:
                message = (
                    f'an input operand must not change (declare it as the output "+{source.letter}", or pass '
                    f"`--allow input-write`), but `{source.label}` is written"
                )
                yield Hazard(
                    index, self._code.steps[index].location, f"the compiler reuses {source.label}", message
                )
        reads = [
            (index, source)
            for source in inputs
            for index in self._find_accessing_steps(source, step_indices, False)
        ]
        for output in operands if "overlap" in checks else ():
            if output.operand.is_output and "&" not in output.modifiers:
                write_before = self._find_later_steps(
                    self._find_accessing_steps(output, step_indices, True), step_indices
                )
                register_class = self._get_register_class(output.letter)
                conflicts = [
                    (index, source)
                    for index, source in reads
                    if index in write_before and self._get_register_class(source.letter) == register_class
                ]
                if conflicts:
                    index, source = min(conflicts, key=lambda conflict: conflict[0])
                    yield self._build_overlap_hazard(output, write_before[index], source, index)

    def _build_overlap_hazard(
        self, output: BoundAsmOperand, write_index: int, source: BoundAsmOperand, read_index: int
    ) -> Hazard:
        line = self._code.steps[write_index].location.line
        caveat = (
            " if their initial values are equal, or the output is uninitialized" if output.is_tied else ""
        )
        message = (
            f'with no early clobber (write "{output.modifiers}&{output.letter}", or pass `--allow overlap`) '
            f"the compiler may allocate `{output.label}` and `{source.label}` to one register{caveat}; "
            f"`{output.label}` is written on line {line}, and then `{source.label}` is read"
        )
        return Hazard(
            read_index,
            self._code.steps[read_index].location,
            f"{output.label} and {source.label} share a register",
            message,
        )
