"""Models the miscompilations of ptxas 13.0 that occur at every optimization level as unspecified values.

The specs mark the affected operands with qualifiers. A `leaky` destination is written even if the guard is
false. A `converted` source is rounded to an integer, not reinterpreted, if an f32 instruction wrote it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from isa_sim.dialects.ptx.operands import RegisterOperand, VectorOperand
from isa_sim.ir.integers import Int
from isa_sim.machine.effects import Effects, Step
from isa_sim.machine.operands import Operand, Register, RegisterAccess
from isa_sim.numbers.formats import F32
from isa_sim.specs.operation import SpecOperation


@dataclass(frozen=True)
class _MiscompiledSource(Operand):
    """A `converted` source operand, whose value is unspecified."""

    operand: RegisterOperand

    def read_value(self, machine: RegisterAccess) -> Int:
        assert isinstance(machine, Effects)
        reason = "an operand that ptxas 13.0 converts from f32"
        return self.operand.read_value(machine) ^ machine.create_unspecified_value(reason, self.operand.width)


def _iter_written_registers(step: Step) -> Iterator[tuple[Register, bool]]:
    """Yield each register that `step` writes, and whether it writes an f32 to it."""
    for operation in step.operations:
        if isinstance(operation, SpecOperation):
            for spec, operand in zip(operation.form.operand_specs, operation.operands, strict=True):
                elements = operand.elements if isinstance(operand, VectorOperand) else [operand]
                for element in elements if spec.writes else ():
                    if isinstance(element, RegisterOperand):
                        yield element.register, spec.format == F32


def apply_errata(steps: Sequence[Step], has_labels: bool) -> Iterator[Step]:
    """Yield `steps` with the errata applied. If `has_labels`, any write is assumed to reach any read."""
    f32_registers = {
        register
        for step in steps
        for register, is_f32 in _iter_written_registers(step)
        if is_f32 and has_labels
    }
    for step in steps:
        yield _apply_step_errata(step, f32_registers)
        for register, is_f32 in _iter_written_registers(step):
            if is_f32:
                f32_registers.add(register)
            elif not has_labels and not step.guard:
                f32_registers.discard(register)


def _apply_step_errata(step: Step, f32_registers: set[Register]) -> Step:
    """Apply the first matching erratum to `step`. `f32_registers` may hold results of f32 instructions."""
    if len(step.operations) != 1 or not isinstance(operation := step.operations[0], SpecOperation):
        return step
    for index, (spec, operand) in enumerate(
        zip(operation.form.operand_specs, operation.operands, strict=True)
    ):
        if "leaky" in spec.qualifiers and step.guard:
            return replace(step, guard_erratum="bits that ptxas 13.0 changes though the guard is false")
        if (
            "converted" in spec.qualifiers
            and isinstance(operand, RegisterOperand)
            and operand.register in f32_registers
        ):
            operands = [
                *operation.operands[:index],
                _MiscompiledSource(operand),
                *operation.operands[index + 1 :],
            ]
            return replace(step, operations=(replace(operation, operands=operands),))
    return step
