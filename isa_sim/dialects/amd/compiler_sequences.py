"""Recognizes the sequences that LLVM and ROCm's device library emit for integer division and host calls."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from isa_sim.dialects.amd.operands import ActiveLanes
from isa_sim.dialects.amd.register_usage import StepUsage
from isa_sim.ir.integers import ONE
from isa_sim.machine.effects import END, Effects
from isa_sim.machine.evidence import EVIDENCE_GRADES, Evidence
from isa_sim.machine.operands import Immediate

ASSERTION_FUNCTIONS = frozenset(["__triton_assert_fail", "__assert_fail"])
_RECIPROCAL_MNEMONICS = ("v_rcp_f32", "v_rcp_iflag_f32", "v_s_rcp_f32")
_DIVISION_SCALES = (0x4F7F_FFFE, 0x5F7F_FFFC)  # the f32 constants slightly below 2 ** 32 and 2 ** 64
_FREE_LIST_OFFSET = 24  # in the hostcall buffer
_SYSTEM_SCOPES = ({"sc0": True, "sc1": True}, {"glc": True}, {"scope": "SCOPE_SYS"})


def mark_integer_divisions(usages: Sequence[StepUsage]) -> None:
    """Set the option `starts_division` of each compiled reciprocal that begins LLVM's integer division."""
    for index, usage in enumerate(usages):
        if (
            usage.compiler
            and usage.mnemonic in _RECIPROCAL_MNEMONICS
            and _is_scaled_for_division(usages, index)
        ):
            operation = usage.bundle[0].operation
            marked = replace(operation, options={**operation.options, "starts_division": True})
            usage.step = replace(usage.step, operations=(marked,))


def _is_scaled_for_division(usages: Sequence[StepUsage], index: int) -> bool:
    """Return whether the first use of the result of step `index` is a product with a division scale."""
    results = usages[index].explicit_writes
    for usage in itertools.islice(usages, index + 1, None):
        if results & usage.explicit_reads:
            if usage.mnemonic == "v_readfirstlane_b32":
                results = usage.explicit_writes
                continue
            return bool(usage.compiler) and any(
                instruction.instruction.form.mnemonic.endswith("_mul_f32")
                and isinstance(operand.base_operand, Immediate)
                and operand.base_operand.value in _DIVISION_SCALES
                for instruction in usage.bundle
                for operand in instruction.operands
            )
        if results & usage.explicit_writes:
            break
    return False


@dataclass(frozen=True, eq=False)
class _FinalFault:
    """Faults with `message` in `lanes`, or in all lanes if that is None, and ends the wave."""

    message: str
    lanes: ActiveLanes | None
    is_unsupported: bool = False
    evidence = Evidence(EVIDENCE_GRADES[-1])

    def apply_effects(self, effects: Effects) -> None:
        condition = self.lanes.is_active(effects) if self.lanes else ONE
        effects.add_fault(condition, lambda _: self.message, is_unsupported=self.is_unsupported)
        effects.add_jump(ONE, END)


def replace_assertion_call(usage: StepUsage) -> None:
    """Turn the call of one of ASSERTION_FUNCTIONS at `usage` into a fault of the active lanes."""
    fault = _FinalFault("an assertion fails", ActiveLanes(usage.registers.state["exec"]))
    usage.step = replace(usage.step, operations=(fault,))


def reject_host_calls(usages: Sequence[StepUsage]) -> None:
    """Turn the start of each inlined host call into an error, which is reported if it is reached.

    One lane first loads the head of the hostcall buffer's free list. The branch before that load is replaced,
    because the whole wave executes it.
    """
    if not any(usage.compiler and "MSG_INTERRUPT" in usage.step.text for usage in usages):
        return
    fault = _FinalFault(
        "calls of the host, such as `printf` and `tl.device_print`, are not emulated", None, True
    )
    last_branch = None
    for usage in usages:
        if usage.mnemonic.startswith("s_cbranch_"):
            last_branch = usage
        elif last_branch and last_branch.mnemonic == "s_cbranch_execz" and _is_free_list_load(usage):
            last_branch.step = replace(last_branch.step, operations=(fault,))


def _is_free_list_load(usage: StepUsage) -> bool:
    if usage.mnemonic not in ("global_load_dwordx2", "global_load_b64"):
        return False
    options = usage.bundle[0].operation.options
    has_system_scope = any(scope.items() <= options.get("cache", {}).items() for scope in _SYSTEM_SCOPES)
    return has_system_scope and options.get("offset") == _FREE_LIST_OFFSET
