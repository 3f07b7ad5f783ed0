"""The wait rules for memory counters, from "Data Dependency Resolution" in the manuals and from LLVM."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from isa_sim.dialects.amd.hazards import HazardToken, Violation, format_registers, format_waits
from isa_sim.dialects.amd.register_usage import RegisterSet, StepUsage
from isa_sim.language.expressions import Scope
from isa_sim.machine.operands import Register

_MAX_COUNT, _MAX_GFX9_LGKM_COUNT = 63, 15  # as the limit of a wait, these values disable it
_LDS_COUNTERS = ("lgkmcnt", "dscnt")
# The hardware waits for xcnt to reach 0 before each of these (LLVM's `isXcntDrain`).
_XCNT_DRAIN_PREFIXES = ("s_branch", "s_cbranch_", "s_setreg_", "s_getreg_", "s_sendmsg", "s_barrier_")


def get_counters(usage: StepUsage) -> dict[str, bool]:
    """Return the counters that `usage` increments, and whether each is decremented in issue order."""
    generation, is_flat = usage.registers.features["gen"], usage.mnemonic.startswith("flat_")
    lds_counter = _LDS_COUNTERS[generation >= 12]
    if usage.is_vector_memory:
        if generation < 12 and not usage.operands:  # cache control
            return {}
        is_load = bool(usage.explicit_writes) or usage.is_invalidation
        names = {9: ("vmcnt", "vmcnt"), 11: ("vscnt", "vmcnt")}.get(generation, ("storecnt", "loadcnt"))
        return dict.fromkeys([names[is_load], *[lds_counter] * is_flat], generation > 9 or not is_flat)
    if usage.mnemonic.startswith("ds_"):
        return {lds_counter: True}
    if usage.is_scalar_load or usage.mnemonic.startswith(("s_memtime", "s_memrealtime")):
        return {"lgkmcnt" if generation < 12 else "kmcnt": False}
    return {}


@dataclass(frozen=True)
class _PendingOperation:
    """The token of an incomplete memory operation.

    An in-order operation is complete once its counter is at most `later_count`, the number of later in-order
    operations.
    """

    counter: str
    is_in_order: bool
    later_count: int = field(default=0, kw_only=True)

    def is_completed_by(self, usage: StepUsage) -> bool:
        return usage.wait_limits.get(self.counter, _MAX_COUNT + 1) <= self.later_count

    def count_operation(self, usage: StepUsage) -> Self:
        if self.is_in_order and get_counters(usage).get(self.counter):
            return replace(self, later_count=min(self.later_count + 1, _MAX_COUNT))
        return self

    def build_violation(self, reason: str) -> Violation:
        max_limit = _MAX_GFX9_LGKM_COUNT if self.counter == "lgkmcnt" else _MAX_COUNT
        return Violation(self.counter, min(self.later_count, max_limit - 1), reason)


@dataclass(frozen=True)
class _PendingLoad(_PendingOperation):
    """The token of a load that may not have written `registers`."""

    registers: RegisterSet
    description: str
    # The mnemonic prefixes of the loads that write their registers after this one.
    ordered_writers: tuple[str, ...] = ()
    half: int | None = None  # the half that a d16 load writes

    def advance_state(self, usage: StepUsage) -> Violation | Iterable[HazardToken]:
        if self.is_completed_by(usage):
            return ()
        # A d16 load does not read the half that it preserves.
        reads = usage.reads if usage.loaded_half is None else usage.source_registers
        if conflicts := self.registers & reads:
            return self._build_violation(conflicts, "read")
        is_ordered = usage.mnemonic.startswith(self.ordered_writers) or {self.half, usage.loaded_half} == {
            0,
            1,
        }
        if (conflicts := self.registers & usage.explicit_writes) and not is_ordered:
            return self._build_violation(conflicts, "overwritten")
        return [self.count_operation(usage)]

    def check_exit(self) -> Violation | None:
        action = "live at the end of the code"
        return self._build_violation(self.registers, action) if self.registers else None

    def _build_violation(self, conflicts: RegisterSet, action: str) -> Violation:
        return self.build_violation(
            f"{self.description} may not have written {format_registers(conflicts)} when it is {action}"
        )


def _describe_usage(usage: StepUsage) -> str:
    return f"`{usage.mnemonic}` on line {usage.step.location.line}"


class LoadRule:
    """Forbids reading or writing the destination of a load until a wait covers the load."""

    def create_tokens(self, usage: StepUsage) -> Iterator[HazardToken]:
        for counter, is_in_order in get_counters(usage).items() if usage.explicit_writes else ():
            writers: tuple[str, ...] = ("ds_",) if usage.mnemonic.startswith("ds_") else ()
            # gfx12 decrements loadcnt in order, but can write the registers out of order.
            if counter == "vmcnt" and not usage.mnemonic.startswith("flat_"):
                writers = ("global_", "scratch_", "buffer_")
            yield _PendingLoad(
                counter,
                is_in_order,
                usage.explicit_writes,
                _describe_usage(usage),
                writers,
                usage.loaded_half,
            )


@dataclass(frozen=True)
class _PendingLdsAccess(_PendingOperation):
    """The token of an incomplete access that can be to LDS."""

    description: str

    def advance_state(self, usage: StepUsage) -> Violation | Iterable[HazardToken]:
        if self.is_completed_by(usage):
            return ()
        if usage.is_barrier_arrival:
            return self.build_violation(
                f"{self.description} may not have completed when other waves pass the barrier"
            )
        return [self.count_operation(usage)]

    def check_exit(self) -> None:
        return None


class BarrierRule:
    """Forbids arriving at a barrier until a wait covers each earlier access to LDS."""

    def create_tokens(self, usage: StepUsage) -> Iterator[HazardToken]:
        if usage.needs_launch or usage.mnemonic.startswith("flat_"):
            for counter, is_in_order in get_counters(usage).items():
                if counter in _LDS_COUNTERS:
                    yield _PendingLdsAccess(counter, is_in_order, _describe_usage(usage))


def can_be_pending_at_barrier(
    access_index: int, usages: Sequence[StepUsage], successors: Sequence[Sequence[int]]
) -> bool:
    """Return whether a path from the global access at `access_index` reaches a barrier without its wait."""
    initial_token = _PendingOperation(*next(iter(get_counters(usages[access_index]).items())))
    worklist = [(index, initial_token) for index in successors[access_index]]
    min_counts: dict[int, int] = {}  # a token with a lower count outlasts one with a higher count
    while worklist:
        index, token = worklist.pop()
        if index == len(usages) or min_counts.get(index, _MAX_COUNT + 1) <= token.later_count:
            continue
        min_counts[index] = token.later_count
        if usages[index].is_barrier_arrival:
            return True
        if not token.is_completed_by(usages[index]):
            worklist += [(successor, token.count_operation(usages[index])) for successor in successors[index]]
    return False


def format_release_waits(features: Scope) -> str:
    """Return the instructions that complete all earlier accesses to global memory."""
    counters = {9: ["vmcnt"], 11: ["vmcnt", "vscnt"]}.get(features["gen"], ["loadcnt", "storecnt"])
    return format_waits((Violation(counter, 0, "") for counter in counters), features["gen"])


def create_caller_loads(usages: Sequence[StepUsage], features: Scope) -> list[HazardToken]:
    """Return tokens for the caller's pending loads into the registers that `usages` access.

    LLVM's callers do not wait before a call, so a load into any register can be pending at the entry.
    """
    accessed = {register for usage in usages for register in usage.explicit_reads | usage.explicit_writes}
    vector_registers = frozenset(register for register in accessed if not register.uniform)
    scalar_registers = frozenset(register for register in accessed if register.name.startswith(("s", "vcc")))
    counters = {"vmcnt": vector_registers, "lgkmcnt": vector_registers | scalar_registers}
    if features["gen"] >= 12:
        counters = {"loadcnt": vector_registers, "dscnt": vector_registers, "kmcnt": scalar_registers}
    return [
        _PendingLoad(name, False, registers, "a load of the caller") for name, registers in counters.items()
    ]


@dataclass(frozen=True)
class _PendingTranslation:
    """The token of a memory access whose address translation is incomplete.

    Addresses are translated in issue order, so the completion of a later access also covers this one.
    """

    rule: TranslationRule
    access: StepUsage
    registers: RegisterSet
    later_count: int = 0
    load_count: int = 0  # since this access, itself included
    store_count: int = 0

    def advance_state(self, usage: StepUsage) -> Violation | Iterable[HazardToken]:
        counts = {"xcnt": self.later_count + 1, "loadcnt": self.load_count, "storecnt": self.store_count}
        if any(usage.wait_limits.get(counter, _MAX_COUNT + 1) < count for counter, count in counts.items()):
            return ()
        # The hardware also waits for xcnt between vector and scalar accesses.
        if usage.is_scalar_load or usage.mnemonic.startswith(_XCNT_DRAIN_PREFIXES):
            return ()
        if usage.is_vector_memory:
            if self.rule.is_ordered_after(usage, self.access):
                return ()
            return [replace(self.count_access(usage), later_count=min(self.later_count + 1, _MAX_COUNT))]
        if conflicts := self.registers & usage.writes:
            line = self.access.step.location.line
            reason = (
                f"the access on line {line} may still read {format_registers(conflicts)} when it is written"
            )
            return Violation("xcnt", min(self.later_count, _MAX_COUNT - 1), reason)
        return [self]

    def count_access(self, usage: StepUsage) -> _PendingTranslation:
        if usage.explicit_writes:
            return replace(self, load_count=min(self.load_count + 1, _MAX_COUNT))
        return replace(self, store_count=min(self.store_count + 1, _MAX_COUNT))

    def check_exit(self) -> None:
        return None


@dataclass(frozen=True)
class _PendingScalarTranslation:
    """The token of the scalar load on `line`, whose address translation is incomplete."""

    registers: RegisterSet
    line: int

    def advance_state(self, usage: StepUsage) -> Violation | Iterable[HazardToken]:
        if usage.is_vector_memory or 0 in map(usage.wait_limits.get, ("xcnt", "kmcnt")):
            return ()
        if usage.mnemonic.startswith(_XCNT_DRAIN_PREFIXES):
            return ()
        if conflicts := self.registers & usage.writes:
            reason = f"line {self.line} may still read {format_registers(conflicts)} when it is written"
            return Violation("xcnt", 0, reason)
        return [self]

    def check_exit(self) -> None:
        return None


class TranslationRule:
    """Forbids overwriting the sources of a memory access, or EXEC, until an xcnt wait covers the access.

    gfx1250 replays an access after a page fault, and then reads these registers again.
    """

    def __init__(self, usages: Sequence[StepUsage]) -> None:
        accesses = [usage for usage in usages if usage.is_vector_memory]
        self._indices = {access: index for index, access in enumerate(accesses)}
        # For each load, the number of accesses since one read its destination. The second pass covers loops.
        self._distances: dict[StepUsage, int] = {}
        last_reads: dict[Register, int] = {}
        for index, access in enumerate(accesses * 2):
            if read_indices := [
                last_reads[register] for register in access.explicit_writes if register in last_reads
            ]:
                self._distances[access] = index - max(read_indices)
            last_reads |= dict.fromkeys(access.explicit_reads, index)

    def is_ordered_after(self, load: StepUsage, access: StepUsage) -> bool:
        """Return whether the hardware delays `load` until the address of `access` is translated.

        It does so if `load` overwrites a source of `access` or of a later access.
        """
        distance = (self._indices[load] - self._indices[access] - 1) % len(self._indices) + 1
        return self._distances.get(load, distance + 1) <= distance

    def create_tokens(self, usage: StepUsage) -> Iterator[HazardToken]:
        if usage.is_scalar_load:
            yield _PendingScalarTranslation(usage.explicit_reads, usage.step.location.line)
        elif usage.is_vector_memory and usage.operands:
            registers = usage.source_registers | usage.registers.exec_registers
            yield _PendingTranslation(self, usage, registers).count_access(usage)
