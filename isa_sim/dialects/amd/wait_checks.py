"""Selects the wait rules for a target and an entry point, and instruments the steps with their checks."""

from collections.abc import Sequence

from isa_sim.dialects.amd import rdna_hazards, wait_counters, wait_states
from isa_sim.dialects.amd.hazards import HazardAnalysis, HazardRule
from isa_sim.dialects.amd.kernel_descriptors import KernelDescriptors
from isa_sim.dialects.amd.module import AssemblyModule
from isa_sim.dialects.amd.register_usage import StepUsage
from isa_sim.dialects.base import AssemblyRequest
from isa_sim.language.expressions import Scope
from isa_sim.machine.assembled_code import Diagnostic
from isa_sim.machine.effects import Step


def add_wait_checks(
    usages: Sequence[StepUsage],
    request: AssemblyRequest,
    module: AssemblyModule,
    is_compiled: bool,
    has_other_waves: bool,
) -> tuple[list[Step], list[Diagnostic]]:
    """Return the steps of `usages` with missing-wait checks added, and a warning for each missing wait.

    `is_compiled` is true if LLVM generated the entry point, so that callers follow LLVM's calling convention.
    `has_other_waves` is true if the code is launched with more than one wave in a block.
    """
    if not usages:
        return [], []
    features = usages[0].registers.features
    has_caller = is_compiled and any(usage.is_return for usage in usages)
    rules: list[HazardRule] = [wait_counters.LoadRule()]
    if has_other_waves and any(usage.is_barrier_arrival for usage in usages):
        rules.append(wait_counters.BarrierRule())
    if features["gen"] == 9:
        rules += wait_states.list_cdna_rules(features["family"])
        target_id = module.target.text if module.target else ""
        if "xnack+" in target_id or (is_compiled and target_id and "xnack-" not in target_id):
            rules.append(wait_states.MemoryClauseRule())
    else:
        rules += rdna_hazards.list_rdna_rules(usages, has_caller)
    if features["family"] == "cdna5":
        rules.append(wait_counters.TranslationRule(usages))
    entry_tokens = wait_counters.create_caller_loads(usages, features) if has_caller else []
    successors = [usage.list_successors(index, len(usages)) for index, usage in enumerate(usages)]
    is_inline_asm = bool(request.constraints or request.statement_lines)
    return HazardAnalysis(usages, successors, rules, entry_tokens, is_inline_asm).instrument_steps()


def find_barrier_fences(features: Scope, descriptors: KernelDescriptors) -> tuple[bool, str | None]:
    """Return whether global accesses must complete before a barrier, and the invalidation that follows it."""
    if features["gen"] == 9:
        is_split = bool(descriptors.get_directive("tg_split", 0))
        invalidation = "buffer_wbinvl1_vol" if features["family"] == "cdna2" else "buffer_inv sc0"
        return is_split, invalidation if is_split else None
    if features["family"] == "cdna5" or not descriptors.get_directive("workgroup_processor_mode", 1):
        return True, None
    return True, "buffer_gl0_inv" if features["gen"] == 11 else "global_inv scope:SCOPE_SE"
