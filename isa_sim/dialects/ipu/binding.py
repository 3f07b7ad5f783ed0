"""Binds parsed operands to machine operands, after addresses and register classes have been determined."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from isa_sim.dialects.ipu.forms import IMMEDIATE_QUALIFIER, CandidateForm
from isa_sim.dialects.ipu.registers import CONTROL_INDICES, BroadcastOperand, RegisterFiles
from isa_sim.dialects.ipu.symbols import SymbolTable
from isa_sim.dialects.ipu.syntax import Expression, RegisterName
from isa_sim.ir.integers import all_ones
from isa_sim.machine.operands import Immediate, Operand
from isa_sim.specs.form import OperandSpec
from isa_sim.support.errors import Error

_WORD_RANGE = range(-(1 << 31), 1 << 32)  # signed or unsigned


def _list_immediate_ranges(spec: OperandSpec) -> list[range]:
    """Return the ranges of the constants that the operand `spec` can encode."""
    ranges = []
    for match in filter(None, map(IMMEDIATE_QUALIFIER.fullmatch, sorted(spec.qualifiers))):
        if match[3]:
            min_value = (-(1 << int(match[3]) - 1) if match[2] == "s" else 0) + bool(match[1])
            ranges.append(range(min_value, min_value + (1 << int(match[3]))))
        else:
            ranges.append(_WORD_RANGE[:: 1 << 20] if match[0] == "top12" else _WORD_RANGE)
    return ranges


def _is_encodable(spec: OperandSpec, value: int) -> bool:
    return value in _WORD_RANGE and any(
        value in interval or value - (1 << 32) in interval for interval in _list_immediate_ranges(spec)
    )


def _build_range_error(spec: OperandSpec, value: int, operand: Expression) -> Error:
    descriptions = [
        f"{interval[0]} to {interval[-1]}" if interval.step == 1 else "a value with only bits 31:20 set"
        for interval in _list_immediate_ranges(spec)
    ]
    hint = "Put it in a register first, with `ldconst`." if spec.qualifiers & {"m", "a"} else None
    return Error(
        f"operand `{spec.name}` takes {', or '.join(descriptions)}; got {value}", operand.location, hint
    )


class BoundInstruction(NamedTuple):
    """The selected form of an instruction, with its machine operands."""

    candidate: CandidateForm
    operands: list[Operand]


@dataclass
class OperandBinder:
    """Binds the instructions of the statement at `statement_index`. A label is bound to its address."""

    register_files: RegisterFiles
    symbols: SymbolTable
    statement_index: int

    def bind_instruction(self, candidates: Sequence[CandidateForm]) -> BoundInstruction:
        """Bind the first of `candidates` that can encode its constants, or the last if none can."""
        for candidate in candidates[:-1]:
            if all(
                _is_encodable(spec, self._evaluate_expression(operand))
                for spec, operand in candidate.pair_operands()
                if isinstance(operand, Expression)
            ):
                break
        else:
            candidate = candidates[-1]
        operands = [
            self._bind_constant(spec, operand)
            if isinstance(operand, Expression)
            else self._bind_register(spec, operand)
            for spec, operand in candidate.pair_operands()
        ]
        return BoundInstruction(candidate, operands)

    def _evaluate_expression(self, operand: Expression) -> int:
        return self.symbols.evaluate_expression(operand, self.statement_index)

    def _bind_constant(self, spec: OperandSpec, operand: Expression) -> Operand:
        value = self._evaluate_expression(operand)
        if not _is_encodable(spec, value):
            raise _build_range_error(spec, value, operand)
        return Immediate(value & all_ones(spec.width))

    def _bind_register(self, spec: OperandSpec, operand: RegisterName) -> Operand:
        if operand.text in CONTROL_INDICES:
            return Immediate(CONTROL_INDICES[operand.text])
        register_slice = self.register_files.resolve_operand(
            operand.text, operand.location, spec.reads, spec.writes
        )
        if operand.broadcast:
            return BroadcastOperand.from_register(
                register_slice.fields[0].register, operand.broadcast, spec.width
            )
        return register_slice
