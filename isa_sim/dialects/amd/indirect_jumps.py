"""The control transfer of calls and returns, whose target address is in a register pair."""

from collections.abc import Mapping
from dataclasses import dataclass

from isa_sim.ir.integers import ONE, disjoin, equal, logical_not
from isa_sim.machine.effects import Effects
from isa_sim.machine.evidence import Evidence
from isa_sim.machine.operands import Operand


@dataclass(frozen=True, eq=False)
class IndirectJump:
    """Jumps to the step that `targets` gives for the value of `address`. Any other value is an error."""

    address: Operand
    targets: Mapping[int, int]
    evidence: Evidence

    def apply_effects(self, effects: Effects) -> None:
        address = self.address.read_value(effects)
        conditions = [equal(address, value) for value in self.targets]
        effects.add_fault(
            logical_not(disjoin(conditions)),
            lambda values: f"cannot follow a jump to the address {values[0]:#x}",
            address,
            is_unsupported=True,
        )
        for condition, target in zip([*conditions[:-1], ONE], self.targets.values(), strict=True):
            effects.add_jump(condition, target)
