"""Finds what ptxas knows about the last operand of an approximate instruction, which it folds if constant.

An executor cannot tell: a `set` argument is constant only to it, and a literal from an earlier block may
be constant only to ptxas. A spec asks for the answer by defining `literal` and `is_argument` in its `let`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from isa_sim.dialects.ptx.calls import CopyOperation
from isa_sim.dialects.ptx.operands import RegisterOperand
from isa_sim.ir.integers import ZERO, Int
from isa_sim.language.expressions import Scope
from isa_sim.machine.effects import Operation, Step
from isa_sim.machine.operands import Immediate, Operand, Register, RegisterSlice
from isa_sim.specs.operation import SpecOperation


class _AccessRecorder:
    """A `RegisterAccess` that only lists the registers that an operand accesses."""

    def __init__(self) -> None:
        self.registers: list[Register] = []

    def read_register(self, register: Register) -> Int:
        self.registers.append(register)
        return ZERO

    read_pending_value = read_register

    def write_register(self, register: Register, value: Int) -> None:
        self.registers.append(register)


def _iter_writes(operation: Operation) -> Iterator[tuple[Operand, Operand | None]]:
    """Yield each destination of `operation` with the operand that it copies, or with None."""
    if isinstance(operation, CopyOperation):
        yield from ((destination, source) for source, destination in operation.moves)
    elif isinstance(operation, SpecOperation):
        specs, operands = operation.form.operand_specs, operation.operands
        is_copy = operation.form.mnemonic.startswith("mov.") or any(
            "parameter" in spec.qualifiers for spec in specs
        )
        for spec, operand in zip(specs, operands, strict=True):
            if spec.writes:
                yield operand, operands[-1] if is_copy else None


def _find_converted_operand(operation: Operation) -> Operand | None:
    """Return the source of `operation` if it is a `cvt` with one source."""
    if not isinstance(operation, SpecOperation) or not operation.form.mnemonic.startswith("cvt."):
        return None
    return operation.operands[1] if len(operation.operands) == 2 else None


def _is_foldable(step: Step) -> bool:
    operation = step.operations[0] if len(step.operations) == 1 else None
    return isinstance(operation, SpecOperation) and "literal" in operation.form.entry.spec.let


def mark_foldable_operands(
    steps: Sequence[Step], parameters: Collection[Register], clause_names: Collection[str]
) -> list[Step]:
    """Return `steps` with the origin of each foldable operand.

    The arguments are `parameters` and the registers in `clause_names`, unless the code writes them.
    """
    if not any(map(_is_foldable, steps)):
        return list(steps)
    sources: dict[Register, list[Operand | None]] = defaultdict(list)
    converted_registers: set[Register] = set()
    for operation in (operation for step in steps for operation in step.operations):
        converted_operand = _find_converted_operand(operation)
        for destination, source in _iter_writes(operation):
            destination.write_value(recorder := _AccessRecorder(), ZERO)
            for register in set(recorder.registers):
                sources[register].append(converted_operand or source)
            converted_registers.update(recorder.registers if converted_operand else ())

    def find_origin(operand: Operand | None) -> Scope:
        """Follow `operand` through the registers that have a single definition: a copy or a conversion."""
        visited: set[Register] = set()
        while isinstance(operand, RegisterOperand | RegisterSlice):
            operand.read_value(recorder := _AccessRecorder())
            register, *others = recorder.registers
            if others or register in visited or len(sources[register]) > 1:
                return {}
            if not sources[register]:
                return {"is_argument": register in parameters or register.name in clause_names}
            visited.add(register)
            (operand,) = sources[register]
        if not isinstance(operand, Immediate) or visited & converted_registers:
            return {}
        return {"literal": operand.value & 0xFFFF_FFFF}

    def mark_step(step: Step) -> Step:
        (operation,) = step.operations
        assert isinstance(operation, SpecOperation)
        return replace(step, operations=(replace(operation, options=find_origin(operation.operands[-1])),))

    return [mark_step(step) if _is_foldable(step) else step for step in steps]
