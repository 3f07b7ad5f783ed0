"""Finds the copies of a kernel's final instructions, which LLVM makes to save a branch.

A proof executes one copy for all paths, so that a lane's stores do not depend on the path of its wave.
"""

from collections.abc import Hashable, Sequence

from isa_sim.dialects.amd.register_usage import StepUsage
from isa_sim.machine.effects import Step


def find_equivalent_steps(steps: Sequence[Step], usages: Sequence[StepUsage]) -> dict[int, int]:
    """Map the index of each step in a duplicated tail to that of a later step with the same effects.

    `steps` are those of `usages` with their checks. A tail has no branch and no check, and ends the wave.
    """
    tails: dict[Hashable, int] = {}  # the last copy, by its first instruction and the tail after that
    equivalents: dict[int, int] = {}
    tail: int | None = None  # that follows the current step
    for index, (step, usage) in reversed(list(enumerate(zip(steps, usages, strict=True)))):
        operations = tuple(instruction.operation for instruction in usage.bundle)
        is_end = usage.mnemonic == "s_endpgm"
        names = frozenset[str]().union(*(operation.form.referenced_names for operation in operations))
        has_check = list(map(id, step.operations)) != list(map(id, operations))
        if has_check or not (is_end or (tail is not None and _is_relocatable(usage, names))):
            tail = None
        elif names:  # the body of a wait refers to nothing
            operands = tuple(operand.base_operand for operand in usage.operands)
            options = repr([operation.options for operation in operations])
            tail = tails.setdefault((step.text, operands, options, None if is_end else tail), index)
            if tail != index:
                equivalents[index] = tail
    return equivalents


def _is_relocatable(usage: StepUsage, names: frozenset[str]) -> bool:
    """Return whether `usage`, whose bodies refer to `names`, neither branches nor reads its address."""
    return names.isdisjoint(("jump", "halt")) and not (
        usage.is_scalar and "state" in names and not usage.explicit_reads
    )
