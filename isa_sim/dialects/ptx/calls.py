"""Builds the steps of an inlined call: argument and result copies, parameter spills, assert and printf."""

from collections.abc import Sequence
from dataclasses import dataclass

from isa_sim.dialects.ptx.binding import GUARD_SPEC, OperandBinder
from isa_sim.dialects.ptx.declarations import Variable
from isa_sim.dialects.ptx.inlining import CallPhase, RuntimeCall
from isa_sim.dialects.ptx.operands import NegatedPredicate
from isa_sim.dialects.ptx.scopes import Symbol, TypedRegister
from isa_sim.dialects.ptx.state_spaces import StateSpaces
from isa_sim.dialects.ptx.syntax import Expression, Name
from isa_sim.ir.bits import extract_bits
from isa_sim.ir.integers import ONE
from isa_sim.machine.effects import Effects, Step
from isa_sim.machine.evidence import Evidence
from isa_sim.machine.operands import Operand, Register, RegisterSlice
from isa_sim.numbers.formats import resolve_format
from isa_sim.specs.form import OperandSpec
from isa_sim.support.errors import Error

_MAX_STORE_BYTES = 16
_PRINT_RESULT = TypedRegister(Register("status", 32), "b32")


class _CallOperation:
    """The base class of the operations that implement a call, which have no spec."""

    evidence = Evidence("manual")


@dataclass(frozen=True)
class CopyOperation(_CallOperation):
    """Copies arguments or results between a caller and a callee."""

    moves: Sequence[tuple[Operand, Operand]]  # (source, destination)

    def apply_effects(self, effects: Effects) -> None:
        for source, destination in self.moves:
            destination.write_value(effects, source.read_value(effects))


@dataclass(frozen=True)
class _JumpOperation(_CallOperation):
    """Jumps to the step `target_index`."""

    target_index: int

    def apply_effects(self, effects: Effects) -> None:
        effects.add_jump(ONE, self.target_index)


class _AbortOperation(_CallOperation):
    """Raises the fault of a failed assertion."""

    def apply_effects(self, effects: Effects) -> None:
        effects.add_fault(ONE, lambda _: "an assertion fails")


@dataclass(frozen=True)
class _PrintOperation(_CallOperation):
    """A call to `vprintf`. It prints nothing, reads no argument, and writes unspecified `results`."""

    results: Sequence[Operand]

    def apply_effects(self, effects: Effects) -> None:
        for result in self.results:
            result.write_value(effects, effects.create_unspecified_value("the result of printf", 32))


@dataclass(frozen=True)
class _SpillOperation(_CallOperation):
    """Stores `parameter` to memory at `address`."""

    parameter: RegisterSlice
    address: Operand

    def apply_effects(self, effects: Effects) -> None:
        value, address = self.parameter.read_value(effects), self.address.read_value(effects)
        total_bytes = self.parameter.width // 8
        for offset in range(0, total_bytes, _MAX_STORE_BYTES):
            byte_count = min(_MAX_STORE_BYTES, total_bytes - offset)
            chunk = extract_bits(value, 8 * offset, 8 * byte_count)
            effects.store_memory(address + offset, byte_count, 1, chunk, ONE)


def build_spill_step(parameter: Variable, spaces: StateSpaces) -> Step:
    name = parameter.declarator.name
    spill = _SpillOperation(
        RegisterSlice.from_registers(parameter.register), spaces.resolve_generic_address(parameter)
    )
    return Step(name.location, f"// spill {name.text} to memory", (spill,))


def build_runtime_call_step(runtime_call: RuntimeCall, binder: OperandBinder) -> Step:
    call = runtime_call.call
    guard = binder.bind_operand(call.guard, GUARD_SPEC) if call.guard else None
    if runtime_call.function_name == "__assertfail":
        return Step(call.mnemonic.location, call.text, (_AbortOperation(),), guard)
    results = [_bind_call_operand(result, _PRINT_RESULT, True, binder) for result in runtime_call.results]
    return Step(call.mnemonic.location, call.text, (_PrintOperation(results),), guard)


def build_call_step(phase: CallPhase, binder: OperandBinder) -> Step:
    call, callee, location = phase.call, phase.callee, phase.call.mnemonic.location
    if phase.kind == "skip" and call.guard:
        negated_guard = NegatedPredicate(binder.bind_operand(call.guard, GUARD_SPEC))
        return Step(location, call.text, (_JumpOperation(callee.continuation_index),), negated_guard)
    is_result = phase.kind == "results"
    moves: list[tuple[Operand, Operand]] = []
    for operand, parameter in zip(
        phase.operands, callee.results if is_result else callee.parameters, strict=True
    ):
        caller_operand = _bind_call_operand(operand, parameter, is_result, binder)
        callee_operand = RegisterSlice.from_registers(parameter.register)
        moves.append((callee_operand, caller_operand) if is_result else (caller_operand, callee_operand))
    text = f"// the result of {call.text}" if is_result else call.text
    return Step(location, text, (CopyOperation(moves),))


def _bind_call_operand(
    operand: Expression, parameter: Symbol, is_result: bool, binder: OperandBinder
) -> Operand:
    """Bind the caller's `operand` for the callee's `parameter`. If `is_result`, `operand` is written."""
    width, variable = parameter.register.width, binder.find_variable(operand)
    if isinstance(operand, Name) and variable and variable.space == "param":
        if variable.register.width != width or variable.spill_space or (is_result and variable.is_read_only):
            message = f"`{operand.text}` must be a .param of {width // 8} bytes that is declared for the call"
            raise Error(message, operand.location)
        return RegisterSlice.from_registers(variable.register)
    if isinstance(parameter, Variable) and parameter.declarator.dimensions:
        name = parameter.declarator.name.text
        raise Error(f"the array parameter `{name}` requires a .param of {width // 8} bytes", operand.location)
    type_name = (
        parameter.declared_type.element_type if isinstance(parameter, Variable) else parameter.element_type
    )
    bit_format, qualifiers = resolve_format(f"b{width}"), frozenset({"sink", "packed"})
    spec = OperandSpec(
        parameter.register.name, not is_result, is_result, type_name, bit_format, None, qualifiers
    )
    return binder.bind_operand(operand, spec)
