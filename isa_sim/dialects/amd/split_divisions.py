"""Finds the compiled f32 divisions that a store, a barrier or a branch interrupts.

A launch is run one basic block at a time, so `v_div_fixup` cannot recognize such a sequence. Its quotient
would then seem to depend on the error of its reciprocal. A proof sees the whole sequence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from isa_sim.dialects.amd.register_usage import StepUsage, collect_registers
from isa_sim.machine.effects import Effects, Operation
from isa_sim.machine.evidence import EVIDENCE_GRADES, Evidence
from isa_sim.machine.operands import Register

_REFINEMENT_SUFFIXES = ("_div_fmas_f32", "_fma_f32", "_fmac_f32", "_mul_f32")


class _Chain(NamedTuple):
    """The steps that compute a value of a division: the first `v_div_scale`, and the reciprocal, if any."""

    start_index: int
    reciprocal_index: int | None = None


@dataclass(frozen=True, eq=False)
class _BlockwiseOperation:
    """Applies `operation`, which overwrites the step's results, only if blocks are evaluated separately."""

    operation: Operation
    evidence = Evidence(EVIDENCE_GRADES[-1])

    def apply_effects(self, effects: Effects) -> None:
        if effects.environment.is_blockwise:
            self.operation.apply_effects(effects)


def round_split_reciprocals(usages: Sequence[StepUsage]) -> None:
    """Make `run` treat the reciprocal of each interrupted division in `usages` as correctly rounded."""
    if not any(usage.mnemonic == "v_div_fixup_f32" for usage in usages):
        return
    chains: dict[Register, _Chain | None] = {}
    boundary_index = -1
    for index, usage in enumerate(usages):
        if usage.is_store or usage.mnemonic.startswith(("s_barrier", "s_cbranch_")):
            boundary_index = index
        results: dict[Register, _Chain | None] = {}
        for instruction in usage.bundle:
            mnemonic = instruction.instruction.form.mnemonic
            reads = collect_registers([operand for operand in instruction.operands if operand.spec.reads])
            sources = [chain for register in reads if (chain := chains.get(register))]
            chain = _extend_chain(mnemonic, index, sources) if usage.compiler else None
            writes = collect_registers([operand for operand in instruction.operands if operand.spec.writes])
            results |= dict.fromkeys(writes, chain)
            for start_index, reciprocal_index in sources if mnemonic == "v_div_fixup_f32" else ():
                if reciprocal_index is not None and start_index < boundary_index:
                    _round_reciprocal(usages[reciprocal_index])
        chains |= results


def _extend_chain(mnemonic: str, index: int, sources: Sequence[_Chain]) -> _Chain | None:
    """Return the chain of the result of `mnemonic` at `index`, whose operands have the chains `sources`."""
    if mnemonic == "v_div_scale_f32":
        return _Chain(index)
    if sources and mnemonic in ("v_rcp_f32", "v_s_rcp_f32"):
        return _Chain(sources[0].start_index, index)
    if sources and mnemonic.endswith(_REFINEMENT_SUFFIXES):
        indices = [chain.reciprocal_index for chain in sources if chain.reciprocal_index is not None]
        return _Chain(min(chain.start_index for chain in sources), max(indices, default=None))
    return None


def _round_reciprocal(usage: StepUsage) -> None:
    operation = usage.bundle[0].operation
    rounded = replace(operation, options={**operation.options, "starts_division": True})
    usage.step = usage.step.append_operation(_BlockwiseOperation(rounded))
