"""The rules for dependencies that gfx9 does not check between instructions.

They come from the tables of required wait states in the CDNA manuals, and from LLVM's GCNHazardRecognizer.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from isa_sim.dialects.amd.hazards import HazardRule, HazardToken, Violation, format_registers
from isa_sim.dialects.amd.operands import VectorOperand
from isa_sim.dialects.amd.register_usage import RegisterSet, StepUsage, collect_registers
from isa_sim.machine.operands import Immediate

_NO_REGISTERS: RegisterSet = frozenset()
_TRANSCENDENTAL_PREFIXES = ("v_rcp", "v_rsq", "v_sqrt", "v_exp", "v_log", "v_sin", "v_cos", "v_tanh")
_RegisterSelector = Callable[[StepUsage], RegisterSet]


class LocalToken:
    """A token that needs no wait at the exit: the return or the compiler's next instruction resolves it."""

    def check_exit(self) -> Violation | None:
        return None


def _count_wait_states(usage: StepUsage) -> int:
    operands = usage.bundle[0].operation.operands
    if usage.mnemonic == "s_nop" and operands and isinstance(operands[0], Immediate):
        return (operands[0].value & 15) + 1
    return 1


@dataclass(frozen=True, eq=False)
class WaitStateRule:
    """Requires `wait_states` wait states between a producer of a register and a consumer of it."""

    select_produced: _RegisterSelector
    select_consumed: _RegisterSelector
    wait_states: int
    producer_action: str  # the verb in the violation's message, such as "writes"
    consumer_action: str

    def create_tokens(self, usage: StepUsage) -> Iterator[HazardToken]:
        if registers := self.select_produced(usage):
            yield _Countdown(self, registers, usage.step.location.line, self.wait_states)


@dataclass(frozen=True)
class _Countdown(LocalToken):
    """The token of a `WaitStateRule` whose producer, on `line`, still requires `remaining` wait states."""

    rule: WaitStateRule
    registers: RegisterSet
    line: int
    remaining: int

    def advance_state(self, usage: StepUsage) -> Violation | Iterable[HazardToken]:
        rule = self.rule
        # LLVM assumes that any asm statement ends with a partial write, and separates it from the next.
        if usage.starts_statement and rule is _PARTIAL_WRITE_RULE:
            return ()
        if conflicts := self.registers & rule.select_consumed(usage):
            reason = (
                f"line {self.line} {rule.producer_action} {format_registers(conflicts)}, and "
                f"{rule.wait_states} wait "
                f"state{'s' * (rule.wait_states > 1)} must elapse before it is {rule.consumer_action}"
            )
            return Violation("s_nop", self.remaining, reason)
        remaining = self.remaining - _count_wait_states(usage)
        return [replace(self, remaining=remaining)] if remaining > 0 else ()


def select_vector_writes(usage: StepUsage) -> RegisterSet:
    return frozenset(
        register for register in usage.explicit_writes if usage.is_vector_alu and not register.uniform
    )


def select_scalar_writes(usage: StepUsage) -> RegisterSet:
    return (
        frozenset(register for register in usage.writes if register.uniform)
        if usage.is_vector_alu
        else _NO_REGISTERS
    )


def _select_partial_writes(usage: StepUsage) -> RegisterSet:
    is_partial = usage.bundle[0].is_partial_write or "_sr_pk_fp4_" in usage.mnemonic
    return select_vector_writes(usage) if is_partial else _NO_REGISTERS


def _select_merged_reads(usage: StepUsage) -> RegisterSet:
    """Return the sources of `usage`, and its destination if it preserves the other bits of the register."""
    if not usage.is_vector_alu:
        return _NO_REGISTERS
    operands = usage.bundle[0].operation.operands
    is_merged = any(
        isinstance(operand, VectorOperand) and operand.register_slice.width < 32 for operand in operands
    )
    return usage.explicit_reads | usage.explicit_writes if is_merged else usage.explicit_reads


def _select_non_carry_reads(usage: StepUsage) -> RegisterSet:
    """Return the sources of `usage` other than a carry-in, which the manuals exempt.

    A carry-in is the mask that an instruction with a carry-out reads.
    """
    has_carry = any(operand.is_mask and operand.spec.writes for operand in usage.operands)
    sources = [
        operand for operand in usage.operands if operand.spec.reads and not (operand.is_mask and has_carry)
    ]
    return collect_registers(sources) if usage.is_vector_alu else _NO_REGISTERS


def _select_memory_reads(usage: StepUsage) -> RegisterSet:
    return usage.explicit_reads if usage.is_vector_memory else _NO_REGISTERS


def _select_division_mask(usage: StepUsage) -> RegisterSet:
    fields = usage.registers.state["vcc"].fields if usage.mnemonic.startswith("v_div_fmas") else ()
    return frozenset(field.register for field in fields)


def _select_m0_writes(usage: StepUsage) -> RegisterSet:
    return frozenset(
        register for register in usage.explicit_writes if usage.is_scalar and register.name == "m0"
    )


def _select_register_index(usage: StepUsage) -> RegisterSet:
    fields = usage.registers.state["m0"].fields if usage.mnemonic.startswith("s_movrel") else ()
    return frozenset(field.register for field in fields)


def _select_lds_base(usage: StepUsage) -> RegisterSet:
    return frozenset(field.register for field in usage.registers.state["m0"].fields if usage.is_lds_copy)


def is_transcendental(usage: StepUsage) -> bool:
    return usage.mnemonic.startswith(_TRANSCENDENTAL_PREFIXES)


def _select_transcendental_writes(usage: StepUsage) -> RegisterSet:
    return usage.explicit_writes if is_transcendental(usage) else _NO_REGISTERS


def _select_non_transcendental_reads(usage: StepUsage) -> RegisterSet:
    return usage.explicit_reads if usage.is_vector_alu and not is_transcendental(usage) else _NO_REGISTERS


def _select_wide_store_data(usage: StepUsage) -> RegisterSet:
    if usage.mnemonic.startswith("buffer_") and collect_registers(usage.operands[3:]):
        return _NO_REGISTERS  # the manuals exempt a store whose scalar offset is a register
    data = [operand for operand in usage.operands if operand.is_vector and operand.spec.width > 64]
    return collect_registers(data) if usage.is_vector_memory and not usage.explicit_writes else _NO_REGISTERS


def _select_mode(*prefixes: str) -> _RegisterSelector:
    return lambda usage: frozenset([usage.registers.mode] if usage.mnemonic.startswith(prefixes) else [])


def _select_cross_lane_reads(
    is_consumer: Callable[[StepUsage], bool], is_scalar_read: bool
) -> _RegisterSelector:
    """Return a selector of the sources of steps that satisfy `is_consumer`, or EXEC if `is_scalar_read`."""

    def select_registers(usage: StepUsage) -> RegisterSet:
        if not is_consumer(usage):
            return _NO_REGISTERS
        return usage.registers.exec_registers if is_scalar_read else usage.explicit_reads

    return select_registers


def _select_lane_index(usage: StepUsage) -> RegisterSet:
    return (
        collect_registers(usage.operands[2:3])
        if usage.mnemonic.startswith(("v_readlane", "v_writelane"))
        else _NO_REGISTERS
    )


def _is_dpp(usage: StepUsage) -> bool:
    return usage.bundle[0].instruction.suffix in ("dpp", "e64_dpp")


def is_lane_read(usage: StepUsage) -> bool:
    return usage.mnemonic.startswith(("v_readlane", "v_readfirstlane"))


def is_permlane(usage: StepUsage) -> bool:
    return usage.mnemonic.startswith("v_permlane")


_PARTIAL_WRITE_RULE = WaitStateRule(_select_partial_writes, _select_merged_reads, 1, "writes part of", "used")


def list_cdna_rules(family: str) -> list[HazardRule]:
    """Return the rules that count wait states on the gfx9 targets of `family`."""
    is_cdna2 = family == "cdna2"
    rules: list[HazardRule] = [
        WaitStateRule(select_scalar_writes, _select_lane_index, 4, "writes", "read as a lane index"),
        WaitStateRule(select_scalar_writes, _select_memory_reads, 5, "writes", "read as an address"),
        WaitStateRule(select_scalar_writes, _select_division_mask, 4, "writes", "read by `v_div_fmas`"),
        WaitStateRule(
            _select_wide_store_data, select_vector_writes, 1 if is_cdna2 else 2, "stores", "overwritten"
        ),
        WaitStateRule(
            _select_mode("s_setreg"), _select_mode("s_setreg", "s_getreg"), 2, "writes", "accessed"
        ),
        WaitStateRule(_select_m0_writes, _select_register_index, 1, "writes", "read as a register index"),
        WaitStateRule(_select_m0_writes, _select_lds_base, 1, "writes", "read as an LDS address"),
        _DotProductRule(),
        *_build_cross_lane_rules(_is_dpp, 2, 5),
    ]
    if is_cdna2:
        return rules
    return [
        _PARTIAL_WRITE_RULE,
        WaitStateRule(select_scalar_writes, _select_non_carry_reads, 2, "writes", "read"),
        *rules,
        WaitStateRule(_select_transcendental_writes, _select_non_transcendental_reads, 1, "writes", "read"),
        *_build_cross_lane_rules(is_lane_read, 1, 4),
        *_build_cross_lane_rules(is_permlane, 2, 4),
        *_build_cross_lane_rules(lambda usage: usage.mnemonic == "v_writelane_b32", 0, 4),
    ]


def _build_cross_lane_rules(
    is_consumer: Callable[[StepUsage], bool], after_vector: int, after_exec: int
) -> Iterator[WaitStateRule]:
    """Yield the rules for the wait states of a consumer after a write of its source, and of EXEC."""
    if after_vector:
        select_sources = _select_cross_lane_reads(is_consumer, False)
        yield WaitStateRule(select_vector_writes, select_sources, after_vector, "writes", "read across lanes")
    select_exec = _select_cross_lane_reads(is_consumer, True)
    yield WaitStateRule(select_scalar_writes, select_exec, after_exec, "writes", "used across lanes")


class _DotProductRule:
    """The result of a dot product is forwarded only to the accumulator of the same opcode."""

    def create_tokens(self, usage: StepUsage) -> Iterator[HazardToken]:
        if not usage.mnemonic.startswith("v_dot"):
            return

        def select_consumed(consumer: StepUsage) -> RegisterSet:
            if consumer.mnemonic == usage.mnemonic:
                return collect_registers(consumer.operands[1:3])
            return consumer.explicit_reads | select_vector_writes(consumer)

        yield from WaitStateRule(select_vector_writes, select_consumed, 3, "writes", "used").create_tokens(
            usage
        )


@dataclass(frozen=True)
class _MemoryClause(LocalToken):
    """The token of consecutive memory accesses that begin with a load."""

    sources: RegisterSet
    overwritten: RegisterSet
    is_scalar: bool

    def advance_state(self, usage: StepUsage) -> Violation | Iterable[HazardToken]:
        if not (usage.is_scalar_load if self.is_scalar else usage.is_vector_memory):
            return ()
        if conflicts := self.overwritten | (self.sources | usage.explicit_reads) & usage.explicit_writes:
            reason = (
                f"XNACK can replay consecutive accesses after {format_registers(conflicts)} is overwritten"
            )
            return Violation("s_nop", 1, reason)
        return [self]


class MemoryClauseRule:
    """Forbids a load to overwrite a source of consecutive accesses, because XNACK replays them together."""

    def create_tokens(self, usage: StepUsage) -> Iterator[HazardToken]:
        if (usage.is_vector_memory or usage.is_scalar_load) and usage.explicit_writes:
            sources = usage.explicit_reads
            yield _MemoryClause(sources, sources & usage.explicit_writes, usage.is_scalar_load)
