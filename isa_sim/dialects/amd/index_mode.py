"""Applies gfx9's register indexing mode to the moves between `s_set_gpr_idx_on` and `s_set_gpr_idx_off`."""

from collections.abc import Sequence
from dataclasses import replace

from isa_sim.dialects.amd.operands import ActiveLanes
from isa_sim.dialects.amd.register_indexing import build_indexed_register
from isa_sim.dialects.amd.register_usage import StepUsage
from isa_sim.machine.operands import Immediate
from isa_sim.support.errors import Error

_MODE_BITS = (3, 0)  # the bits that index the destination and the source of `v_mov_b32`
_INDEX_WIDTH = 8


def apply_index_mode(usages: Sequence[StepUsage]) -> None:
    """Replace the indexed operands in the steps of `usages`. The mode must not span a branch or a label."""
    if not any(usage.mnemonic == "s_set_gpr_idx_on" for usage in usages):
        return
    successors = [usage.list_successors(index, len(usages)) for index, usage in enumerate(usages)]
    jump_targets = {
        target for index, targets in enumerate(successors) for target in targets if target != index + 1
    }
    mode: int | None = None
    for index, usage in enumerate(usages):
        if mode is not None and (index in jump_targets or not _is_allowed(usage, successors[index], index)):
            raise Error(
                "between `s_set_gpr_idx_on` and `s_set_gpr_idx_off`, only `v_mov_b32_e32` and scalar "
                "instructions are emulated, without branches, branch targets or accesses to MODE and m0",
                usage.step.location,
            )
        if usage.mnemonic == "s_set_gpr_idx_on":
            operand = usage.operands[1].base_operand
            assert isinstance(operand, Immediate)
            mode = operand.value
        elif usage.mnemonic == "s_set_gpr_idx_off":
            mode = None
        elif mode is not None and usage.is_vector_alu:
            _index_move(usage, mode)


def _is_allowed(usage: StepUsage, successors: Sequence[int], index: int) -> bool:
    if usage.is_vector_alu:
        return usage.mnemonic == "v_mov_b32" and usage.bundle[0].instruction.suffix == "e32"
    return (
        usage.is_scalar
        and list(successors) == [index + 1]
        and not usage.mnemonic.startswith(("s_setreg", "s_getreg"))
        and all(register.name != "m0" for register in usage.explicit_writes)
    )


def _index_move(usage: StepUsage, mode: int) -> None:
    operation, is_active = usage.bundle[0].operation, ActiveLanes(usage.registers.state["exec"]).is_active
    operands = [
        build_indexed_register(bound.register_range, _INDEX_WIDTH, usage.registers, is_active, bound.location)
        if mode >> bit & 1 and bound.is_vector
        else operand
        for bit, bound, operand in zip(_MODE_BITS, usage.operands, operation.operands, strict=True)
    ]
    usage.step = replace(usage.step, operations=(replace(operation, operands=operands),))
