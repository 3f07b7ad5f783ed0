"""The rules for writes of SGPRs that a vector instruction has read, on RDNA.

They come from section 5.7 of the RDNA4 manual, and from LLVM's GCNHazardRecognizer and AMDGPUWaitSGPRHazards.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from isa_sim.dialects.amd.hazards import HazardToken, Violation
from isa_sim.dialects.amd.register_usage import RegisterSet, StepUsage, collect_registers
from isa_sim.dialects.amd.wait_states import LocalToken
from isa_sim.machine.operands import Register


def _get_pair_name(register: Register) -> str | None:
    """Return the name of the aligned SGPR pair that contains `register`, or None for EXEC, M0 and SCC."""
    name = register.name
    if name[0] == "s" and name[1:].isdecimal():
        return f"s{int(name[1:]) & -2}"
    if name.startswith("vcc"):
        return "vcc"
    return name if register.uniform and name[0] in "%$" else None


def _create_scalar_write_tokens(usage: StepUsage, pairs: Collection[str]) -> Iterator[HazardToken]:
    is_alu = usage.is_vector_alu or (usage.is_scalar and not usage.is_scalar_load)
    destinations = usage.writes if is_alu else frozenset()
    for register in sorted(destinations, key=lambda register: register.name):
        if (pair := _get_pair_name(register)) in pairs:
            field = "sa_sdst" if usage.is_scalar else "va_vcc" if pair == "vcc" else "va_sdst"
            yield _PendingScalarWrite(register, f"depctr_{field}", usage.step.location.line)


@dataclass(frozen=True)
class _PendingScalarWrite(LocalToken):
    """The token of an SGPR write on `line` that requires a wait on the `s_wait_alu` field `field`."""

    register: Register
    field: str
    line: int

    def advance_state(self, usage: StepUsage) -> Violation | Iterable[HazardToken]:
        # According to LLVM, a scalar load or a buffer access waits for all SGPR writes.
        if (
            usage.wait_limits.get(self.field) == 0
            or usage.is_scalar_load
            or usage.mnemonic.startswith("buffer_")
        ):
            return ()
        is_vcc, is_from_scalar = _get_pair_name(self.register) == "vcc", self.field == "depctr_sa_sdst"
        if usage.is_scalar and not is_from_scalar:
            # The hardware makes a scalar instruction wait for all vector writes of the kind that it reads.
            pairs = {_get_pair_name(register) for register in usage.reads if not usage.is_return} - {None}
            if any((pair == "vcc") == is_vcc for pair in pairs):
                return ()
        is_read = self.register in usage.reads and (usage.is_vector_alu or usage.is_scalar)
        if is_read or usage.is_return:
            action = "read" if is_read else "live at the return"
            reason = f"line {self.line} may not have written {self.register.name} when it is {action}"
            return Violation(self.field, 0, reason)
        is_replaced = self.register in usage.writes or (is_vcc and "vcc" in map(_get_pair_name, usage.writes))
        return () if is_replaced else [self]


@dataclass(frozen=True)
class _VectorReadPair(LocalToken):
    """The token of an SGPR pair that a vector instruction has read."""

    pair: str

    def advance_state(self, usage: StepUsage) -> Iterable[HazardToken]:
        return [self, *_create_scalar_write_tokens(usage, [self.pair])]


class ScalarForwardingRule:
    """On RDNA4, once a vector instruction has read a pair of SGPRs, later writes to it need `s_wait_alu`."""

    def __init__(self, usages: Sequence[StepUsage], has_caller: bool) -> None:
        """Find the pairs that `usages` write. If `has_caller`, any pair may have been read before entry."""
        self._has_caller = has_caller
        self._written_pairs = {pair for usage in usages for pair in map(_get_pair_name, usage.writes) if pair}

    def create_tokens(self, usage: StepUsage) -> Iterator[HazardToken]:
        if self._has_caller:
            yield from _create_scalar_write_tokens(usage, self._written_pairs)
        elif usage.is_vector_alu:
            pairs = sorted(self._written_pairs.intersection(map(_get_pair_name, usage.explicit_reads)))
            yield from map(_VectorReadPair, pairs)
            yield from _create_scalar_write_tokens(usage, pairs)


@dataclass(frozen=True)
class _MaskRead(LocalToken):
    """The token of a mask read, until a vector instruction reads another scalar value."""

    registers: RegisterSet

    def advance_state(self, usage: StepUsage) -> Iterable[HazardToken]:
        if usage.wait_limits.get("depctr_sa_sdst") == 0:
            return ()
        if usage.is_vector_alu:
            reads_scalar = any(
                register.uniform for register in usage.explicit_reads - usage.registers.exec_registers
            )
            has_literal = any(operand.literal_bits is not None for operand in usage.operands)
            return () if reads_scalar or has_literal or usage.mnemonic.startswith("v_div_fmas") else [self]
        written = (
            sorted(self.registers & usage.explicit_writes, key=lambda register: register.name)
            if usage.is_scalar and not usage.is_scalar_load
            else []
        )
        line = usage.step.location.line
        return [self, *(_PendingScalarWrite(register, "depctr_sa_sdst", line) for register in written)]


class MaskWriteRule:
    """In wave64 on gfx11, a scalar write of a mask that a vector instruction has just read needs a wait."""

    def create_tokens(self, usage: StepUsage) -> Iterator[HazardToken]:
        masks = collect_registers(
            [operand for operand in usage.operands if operand.is_mask and operand.spec.reads]
        )
        if registers := masks - usage.registers.exec_registers:
            yield _MaskRead(registers)
