"""Validates dual-issue (VOPD) pairs, which are written `v_dual_a ... :: v_dual_b ...`."""

from collections.abc import Sequence

from isa_sim.dialects.amd.binding import BoundOperand
from isa_sim.dialects.amd.instructions import DUAL_PREFIX, BoundInstruction
from isa_sim.dialects.amd.legality import check_scalar_sources
from isa_sim.dialects.amd.register_usage import collect_registers
from isa_sim.language.expressions import Scope
from isa_sim.support.errors import Error

_BANK_COUNT = 4


def check_pair_and_compute_size(pair: Sequence[BoundInstruction], features: Scope) -> int:
    """Check that `pair` is legal on a target with `features`, and return its size in bytes."""
    for component in pair:
        mnemonic = component.instruction.mnemonic
        if len(pair) != 2 or not mnemonic.text.lower().startswith(DUAL_PREFIX):
            raise Error(
                f"a dual-issue pair must have the syntax `{DUAL_PREFIX}... :: {DUAL_PREFIX}...`",
                mnemonic.location,
            )
        if features["wave"] != 32:
            raise Error(
                f"`{DUAL_PREFIX}` instructions require wave32, but {features['target']} is wave64",
                mnemonic.location,
            )
    sources = [operand for component in pair for operand in component.operands if operand.spec.reads]
    check_scalar_sources(sources, 2)
    has_literal = any(operand.literal_bits is not None for operand in sources)
    try:
        _check_pair_encoding(pair, features, "short")
    except Error:
        if has_literal or not features["long_pairs"]:
            raise
        _check_pair_encoding(pair, features, "long")
        return 12
    return 8 + 4 * has_literal


def _check_pair_encoding(pair: Sequence[BoundInstruction], features: Scope, encoding: str) -> None:
    """Raise an error unless `pair` fits `encoding`, which is "short" (VOPD) or "long" (VOPD3)."""
    family = "rdna3" if features["gen"] == 11 else features["family"]
    for component, position in zip(pair, ("first", "second"), strict=True):
        instruction = component.instruction
        name = instruction.mnemonic.text.lower().removeprefix(DUAL_PREFIX)
        sets = instruction.form.entry.sets
        allowed_mnemonics = [*sets.get(f"{encoding}_pair_{family}", [])]
        allowed_mnemonics += sets.get(f"{encoding}_pair_{family}_{position}", [])
        if name not in allowed_mnemonics:
            message = (
                f"`{name}` cannot be the {position} instruction of a {encoding} dual-issue pair on "
                f"{features['target']}"
            )
            raise Error(message, instruction.mnemonic.location)
        if encoding == "short" and instruction.suffix != "e32":
            raise Error(
                f"`{name}` must fit the `_e32` encoding in a dual-issue pair, but its operands or "
                f"modifiers require `_{instruction.suffix}`",
                instruction.mnemonic.location,
            )
        for mask in (operand for operand in component.operands if operand.is_mask):
            if (mask.location == instruction.mnemonic.location) != (encoding == "short"):
                message = (
                    f"the mask operand of `{name}` must be omitted in a short dual-issue pair"
                    if encoding == "short"
                    else f"the mask operand of `{name}` must be explicit in a long dual-issue pair"
                )
                raise Error(message, mask.location)
        for modifier in instruction.modifiers:
            if modifier.name != "bitop3":
                raise Error(
                    f"modifier `{modifier.name}` is not allowed in a dual-issue pair", modifier.location
                )
        for index, operand in enumerate(_list_source_ports(component)):
            if operand and ((index > 0 and not operand.is_vector) or "abs" in operand.input_modifiers):
                raise Error(
                    f"invalid operand `{operand.spec.name}` in a dual-issue pair: `abs` is not "
                    "allowed, and every source after the first must be a VGPR",
                    operand.location,
                )
    first, second = (component.operands[0] for component in pair)
    if collect_registers([first]) & collect_registers([second]) or (
        encoding == "short" and _has_bank_conflict(first, second, 2)
    ):
        raise Error(
            "the destinations of a dual-issue pair must be distinct and, in the short encoding, one "
            "even register and one odd register",
            second.location,
        )
    # On gfx12, if both instructions are moves, the second reads through a separate port.
    are_both_moves = features["gen"] >= 12 and all(
        len(_list_source_ports(component)) == 1 for component in pair
    )
    for port_index, (left, right) in enumerate(zip(*map(_list_source_ports, pair), strict=False)):
        # RDNA4's manual lets the first two ports share a VGPR (7.8), although llvm-mc 22 does not.
        allows_sharing = features["long_pairs"] or (features["gen"] >= 12 and port_index < 2)
        is_shared = left and right and left.register_range == right.register_range and allows_sharing
        bank_count = 2 if port_index == 2 and encoding == "short" else _BANK_COUNT
        if (
            left
            and right
            and _has_bank_conflict(left, right, bank_count)
            and not is_shared
            and not are_both_moves
        ):
            raise Error(
                f"source {port_index} of both instructions of a dual-issue pair is in the same VGPR "
                f"bank: the register indices must differ modulo {bank_count}",
                right.location,
            )


def _list_source_ports(component: BoundInstruction) -> list[BoundOperand | None]:
    """Return the operand that each source port of `component` reads, or None for a mandatory literal."""
    sources = [operand for operand in component.operands if operand.is_source]
    sources += [operand for operand in component.operands if operand.spec.writes and operand.spec.reads]
    return [None if "literal" in operand.spec.qualifiers else operand for operand in sources]


def _has_bank_conflict(left: BoundOperand, right: BoundOperand, bank_count: int) -> bool:
    """Return whether `left` and `right` include VGPRs whose indices are equal modulo `bank_count`."""
    banks = [
        {(registers.first_index + offset) % bank_count for offset in range(len(registers.registers))}
        for operand in (left, right)
        if operand.is_vector and (registers := operand.register_range) and registers.first_index is not None
    ]
    return len(banks) == 2 and bool(banks[0] & banks[1])
