"""The rules for dependencies between ALU instructions that gfx11 and gfx12 do not check.

They come from sections 5.7 and 7.2.8 of the RDNA4 manual, 5.7.2 of the CDNA5 manual, and
from LLVM's GCNHazardRecognizer.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from isa_sim.dialects.amd.expert_scheduling import ExpertSchedulingRule
from isa_sim.dialects.amd.hazards import HazardRule, HazardToken, Violation, format_registers
from isa_sim.dialects.amd.register_usage import RegisterSet, StepUsage
from isa_sim.dialects.amd.sgpr_hazards import MaskWriteRule, ScalarForwardingRule
from isa_sim.dialects.amd.wait_states import (
    LocalToken,
    is_lane_read,
    is_permlane,
    is_transcendental,
    select_scalar_writes,
    select_vector_writes,
)


def list_rdna_rules(usages: Sequence[StepUsage], has_caller: bool) -> list[HazardRule]:
    """Return the rules for the gfx11 or gfx12 target of `usages`."""
    features = usages[0].registers.features
    rules: list[HazardRule] = [_PermlaneRule()]
    if features["family"] == "rdna3":
        rules.append(_TranscendentalRule())
    if features["gen"] == 11 and features["wave"] == 64:
        rules += [MaskWriteRule(), _PartialForwardingRule()]
    if features["family"] == "rdna4":
        rules.append(ScalarForwardingRule(usages, has_caller))
    if features["family"] == "cdna5":
        rules.append(_CoexecutionRule())
    if features["gen"] == 12:
        rules.append(ExpertSchedulingRule())
    return rules


@dataclass(frozen=True)
class _ExecCompare(LocalToken):
    """The token of a vector write of EXEC on `line` that no other vector instruction has followed."""

    line: int

    def advance_state(self, usage: StepUsage) -> Violation | Iterable[HazardToken]:
        if is_permlane(usage):
            name = format_registers(register for register in usage.source_registers if not register.uniform)
            reason = f"a vector instruction must separate the write of EXEC on line {self.line} from its use"
            return Violation(f"v_mov_b32 {name}, {name}", 0, reason)
        # The manuals accept `v_nop` here, but according to LLVM the hardware discards it.
        return () if usage.is_vector_alu and usage.mnemonic != "v_nop" else [self]


class _PermlaneRule:
    """`v_permlane*` must not be the next vector instruction after `v_cmpx`."""

    def create_tokens(self, usage: StepUsage) -> Iterator[HazardToken]:
        if select_scalar_writes(usage) & usage.registers.exec_registers and not is_lane_read(usage):
            yield _ExecCompare(usage.step.location.line)


def _completes_vector_writes(usage: StepUsage) -> bool:
    """Return whether `usage` waits for the VGPR writes of all earlier vector ALU instructions."""
    return (
        usage.is_vector_memory
        or usage.mnemonic.startswith("ds_")
        or usage.wait_limits.get("depctr_va_vdst") == 0
    )


@dataclass(frozen=True)
class _TranscendentalResult(LocalToken):
    """The token of a transcendental on `line`, which 6 vector instructions or 2 transcendentals complete."""

    registers: RegisterSet
    line: int
    vector_count: int = 0
    transcendental_count: int = 0

    def advance_state(self, usage: StepUsage) -> Violation | Iterable[HazardToken]:
        if not usage.is_vector_alu:
            return () if _completes_vector_writes(usage) else [self]
        if conflicts := self.registers & usage.explicit_reads:
            reason = f"line {self.line} may not have written {format_registers(conflicts)} when it is read"
            return Violation("depctr_va_vdst", 0, reason)
        token = replace(
            self,
            vector_count=self.vector_count + len(usage.bundle),
            transcendental_count=self.transcendental_count + is_transcendental(usage),
        )
        return [token] if token.vector_count < 6 and token.transcendental_count < 2 else ()


class _TranscendentalRule:
    """RDNA3 does not forward the result of a transcendental to the next vector instructions."""

    def create_tokens(self, usage: StepUsage) -> Iterator[HazardToken]:
        if is_transcendental(usage):
            yield _TranscendentalResult(usage.explicit_writes, usage.step.location.line)


@dataclass(frozen=True)
class _RunningTranscendental(LocalToken):
    """The token of a transcendental on `line` that no other vector instruction has followed."""

    sources: RegisterSet
    results: RegisterSet
    line: int

    def advance_state(self, usage: StepUsage) -> Violation | Iterable[HazardToken]:
        if not usage.is_vector_alu:
            return [self]
        conflicts = self.results & usage.explicit_reads | self.sources & usage.explicit_writes
        if conflicts and not is_transcendental(usage):
            return Violation("v_nop", 0, f"line {self.line} still uses {format_registers(conflicts)}")
        return ()


class _CoexecutionRule:
    """On gfx1250, a transcendental executes in parallel with the next vector instruction."""

    def create_tokens(self, usage: StepUsage) -> Iterator[HazardToken]:
        if is_transcendental(usage):
            yield _RunningTranscendental(
                usage.explicit_reads, usage.explicit_writes, usage.step.location.line
            )


@dataclass(frozen=True)
class _VectorWrite(LocalToken):
    """The token of a VGPR write on `line` that at most 2 vector instructions have followed."""

    registers: RegisterSet
    line: int
    vector_count: int = 0
    is_exec_changed: bool = False

    def advance_state(self, usage: StepUsage) -> Iterator[HazardToken]:
        if _completes_vector_writes(usage):
            return
        if not usage.is_vector_alu:
            writes_exec = bool(usage.writes & usage.registers.exec_registers)
            yield replace(self, is_exec_changed=self.is_exec_changed or writes_exec)
        elif registers := self.registers - (written := select_vector_writes(usage)):
            if self.is_exec_changed and written:
                yield _WritesAroundExec(registers, written, self.line)
            if self.vector_count < 2:
                yield replace(self, registers=registers, vector_count=self.vector_count + 1)


@dataclass(frozen=True)
class _WritesAroundExec(LocalToken):
    """The token of VGPRs that were written `before` and `after` a scalar write of EXEC."""

    before: RegisterSet
    after: RegisterSet
    line: int
    later_writes: RegisterSet = frozenset()
    vector_count: int = 0

    def advance_state(self, usage: StepUsage) -> Violation | Iterable[HazardToken]:
        if not usage.is_vector_alu:
            return () if _completes_vector_writes(usage) else [self]
        reads = usage.explicit_reads
        if reads & self.before and reads & self.after and not reads & self.later_writes:
            reason = (
                f"line {self.line} wrote {format_registers(reads & self.before)} with a different EXEC than "
                f"that of the write of {format_registers(reads & self.after)}"
            )
            return Violation("depctr_va_vdst", 0, reason)
        later_writes = self.later_writes | select_vector_writes(usage)
        return (
            [replace(self, later_writes=later_writes, vector_count=self.vector_count + 1)]
            if self.vector_count < 4
            else ()
        )


class _PartialForwardingRule:
    """In wave64, gfx11 cannot forward two sources that were written on both sides of a change of EXEC."""

    def create_tokens(self, usage: StepUsage) -> Iterator[HazardToken]:
        if registers := select_vector_writes(usage):
            yield _VectorWrite(registers, usage.step.location.line)
