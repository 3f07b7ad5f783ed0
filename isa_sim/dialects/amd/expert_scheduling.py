"""The wait rules of gfx12's expert scheduling mode, which come from LLVM's SIInsertWaitcnts.

In this mode, the hardware does not order the VGPR accesses of vector ALU and memory instructions.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from isa_sim.dialects.amd.hazards import HazardToken, Violation, format_registers
from isa_sim.dialects.amd.register_usage import StepUsage
from isa_sim.dialects.amd.registers import HARDWARE_REGISTER_IDS
from isa_sim.dialects.amd.wait_counters import get_counters
from isa_sim.dialects.amd.wait_states import LocalToken, is_transcendental
from isa_sim.machine.operands import Immediate, Register

_MAX_PENDING_ALU_COUNT = 15  # the greatest value of va_vdst
_MAX_SOURCE_LIMIT = 6  # the greatest limit that waits for vm_vsrc
_MAX_COUNTER_LIMIT = 63
_MAX_CACHED_STEPS = 256
_NARROW_ACCESS = re.compile(r"_d16|_store_b(8|16)$")

_Halves = frozenset[tuple[Register, int]]  # VGPRs, each with 0 for its low half or 1 for its high half


def _collect_halves(usage: StepUsage, is_write: bool) -> _Halves:
    """Return the halves of VGPRs that the operands of `usage` write, or those that they read."""
    halves: set[tuple[Register, int]] = set()
    for operand in usage.operands:
        if operand.register_range and operand.spec.writes == is_write:
            half = operand.register_range.half
            if operand.spec.name in ("a", "d") and _NARROW_ACCESS.search(usage.mnemonic):
                half = int("_hi" in usage.mnemonic)
            registers = [register for register in operand.register_range.registers if not register.uniform]
            halves.update(itertools.product(registers, (0, 1) if half is None else (half,)))
    return frozenset(halves)


@lru_cache(maxsize=_MAX_CACHED_STEPS)
def _find_accesses(usage: StepUsage) -> tuple[_Halves, _Halves]:
    """Return the halves of VGPRs that `usage` only reads, and those that it writes."""
    return _collect_halves(usage, is_write=False), _collect_halves(usage, is_write=True)


def _format_halves(halves: _Halves) -> str:
    return format_registers(register for register, _ in halves)


def _get_memory_unit(usage: StepUsage) -> str | None:
    """Return the name of the memory instructions that read their VGPRs in order with `usage`, if any do."""
    if usage.mnemonic.startswith("ds_"):
        return "ds"
    if usage.is_vector_memory and usage.operands:
        return "buffer" if usage.mnemonic.startswith("buffer_") else "flat"
    return None


def _get_alu_unit(usage: StepUsage) -> str | None:
    """Return the name of the vector ALU instructions that complete in order with `usage`, if any do."""
    if not usage.is_vector_alu or usage.mnemonic == "v_nop":
        return None
    return "transcendental" if is_transcendental(usage) else "main"


def _get_written_mode(usage: StepUsage) -> bool | None:
    """Return whether `usage` can enable the mode, or None if it does not write the mode's bits."""
    if not usage.mnemonic.startswith("s_setreg_"):
        return None
    selector, value = (operand.base_operand for operand in usage.operands)
    assert isinstance(selector, Immediate)
    low_bit, width = selector.value >> 6 & 31, (selector.value >> 11) + 1
    if selector.value & 63 != HARDWARE_REGISTER_IDS["SCHED_MODE"] or low_bit > 1:
        return None
    written_mask = ((1 << width) - 1 << low_bit) & 3
    if not isinstance(value, Immediate) or value.value << low_bit & written_mask:
        return True
    return False if written_mask & 2 else None


@dataclass(frozen=True)
class _PendingAluOperation(LocalToken):
    """The token of the vector ALU instruction on `line`, which `later_count` others of its `unit` follow."""

    sources: _Halves
    results: _Halves
    unit: str
    line: int
    later_count: int = 0

    def advance_state(self, usage: StepUsage) -> Violation | Iterable[HazardToken]:
        if usage.wait_limits.get("depctr_va_vdst", _MAX_PENDING_ALU_COUNT) <= self.later_count:
            return ()
        if _get_memory_unit(usage):
            reads, writes = _find_accesses(usage)
            conflicts = self.results & reads | (self.sources | self.results) & writes
            if conflicts:
                reason = (
                    f"in expert scheduling mode, line {self.line} may still use {_format_halves(conflicts)}"
                )
                return Violation("depctr_va_vdst", self.later_count, reason)
        if _get_alu_unit(usage) != self.unit:
            return [self]
        later_count = self.later_count + 1
        return [replace(self, later_count=later_count)] if later_count < _MAX_PENDING_ALU_COUNT else ()


@dataclass(frozen=True)
class _PendingSourceRead(LocalToken):
    """The token of the memory instruction on `line`, which may not have read the VGPRs `sources`.

    `counts` has, for each counter, the number of accesses since this one, inclusive, whose completion
    implies the read. A wait with a lower limit removes the token.
    """

    sources: _Halves
    unit: str
    line: int
    counts: tuple[tuple[str, int], ...] = ()

    def advance_state(self, usage: StepUsage) -> Violation | Iterable[HazardToken]:
        if any(usage.wait_limits.get(counter, count) < count for counter, count in self.counts):
            return ()
        if conflicts := self.sources & _find_accesses(usage)[1]:
            reason = f"in expert scheduling mode, line {self.line} may still read {_format_halves(conflicts)}"
            return Violation("depctr_vm_vsrc", dict(self.counts)["depctr_vm_vsrc"] - 1, reason)
        return [self.count_access(usage)]

    def count_access(self, usage: StepUsage) -> _PendingSourceRead:
        if not (unit := _get_memory_unit(usage)):
            return self
        counts = dict(self.counts)
        for counter in get_counters(usage):
            if unit == self.unit or counter in counts:
                counts[counter] = min(counts.get(counter, 0) + 1, _MAX_COUNTER_LIMIT)
        if unit == self.unit:
            counts["depctr_vm_vsrc"] = min(counts.get("depctr_vm_vsrc", 0) + 1, _MAX_SOURCE_LIMIT + 1)
        return replace(self, counts=tuple(sorted(counts.items())))


@dataclass(frozen=True)
class _ExpertMode(LocalToken):
    """The token of the enabled mode, which creates the tokens of the instructions that execute in it."""

    def advance_state(self, usage: StepUsage) -> Iterator[HazardToken]:
        if _get_written_mode(usage) is False:
            return
        yield self
        (sources, results), line = _find_accesses(usage), usage.step.location.line
        if unit := _get_alu_unit(usage):
            yield _PendingAluOperation(sources, results, unit, line)
        elif unit := _get_memory_unit(usage):
            yield _PendingSourceRead(sources, unit, line).count_access(usage)


class ExpertSchedulingRule:
    """After a write to SCHED_MODE, `s_wait_alu` must separate ALU and memory accesses to one VGPR."""

    def create_tokens(self, usage: StepUsage) -> Iterator[HazardToken]:
        if _get_written_mode(usage):
            yield _ExpertMode()
