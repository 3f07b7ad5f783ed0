"""Completes the asynchronous copies from global memory to LDS at the waits that cover them.

Each operation that vmcnt counts in order is one group, so a wait for N completes all but the last N groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from isa_sim.dialects.amd import wait_counters
from isa_sim.dialects.amd.register_usage import StepUsage
from isa_sim.ir.integers import ONE, maximum
from isa_sim.machine.effects import Effects
from isa_sim.machine.evidence import EVIDENCE_GRADES, Evidence
from isa_sim.machine.launch import AsyncCompletion
from isa_sim.machine.operands import RegisterSlice


@dataclass(frozen=True)
class _GroupUpdate:
    """Starts the next group if `limit` is None, and otherwise waits until `limit` groups are pending."""

    group_count: RegisterSlice
    limit: int | None
    evidence = Evidence(EVIDENCE_GRADES[-1])

    def apply_effects(self, effects: Effects) -> None:
        count = self.group_count.read_value(effects)
        if self.limit is None:
            self.group_count.write_value(effects, count + 1 & 0xFFFF_FFFF)
        else:
            effects.async_completions.append(AsyncCompletion(ONE, maximum(count - self.limit, 0)))


def add_copy_completions(usages: Sequence[StepUsage]) -> None:
    """If one of `usages` copies to LDS, make their steps count the groups and complete them."""
    if not any(usage.is_lds_copy for usage in usages):
        return
    for usage in usages:
        if wait_counters.get_counters(usage).get("vmcnt") or "vmcnt" in usage.wait_limits:
            update = _GroupUpdate(usage.registers.state["async group"], usage.wait_limits.get("vmcnt"))
            usage.step = usage.step.append_operation(update)
