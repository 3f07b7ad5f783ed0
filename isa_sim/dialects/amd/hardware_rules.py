"""Rejects instructions that can be encoded, but that break a rule of the hardware.

Assemblers accept them and compilers have emitted them, so an error says whether a compiler is responsible.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from isa_sim.dialects.amd.binding import BoundOperand
from isa_sim.dialects.amd.instructions import BoundInstruction
from isa_sim.dialects.amd.registers import RegisterFile
from isa_sim.support.errors import Error

# What the emulator assumes if `allow` disables the check.
_ASSUMPTIONS = {
    "operand-overlap": "a conversion reads all its sources before it writes its destination",
    "mask-overlap": "all 64 lanes read their sources before the mask is written",
    "reversed-dpp": "DPP permutes the first source, as the manuals state",
}
_FP6_OVERLAP_DEFECT = "This is a known defect of clang 22, which llvm-project pull request 188809 fixes."


class _Violation(NamedTuple):
    """A broken rule. One remedy is for the author of assembly, and the other for the user of a compiler."""

    check: str
    operand: BoundOperand
    message: str
    assembly_remedy: str
    compiler_remedy: str = ""


def check_instruction(
    instruction: BoundInstruction,
    registers: RegisterFile,
    compiler: str | None,
    allowed_checks: Collection[str],
) -> None:
    """Raise `Error` if `instruction` breaks a rule that is not in `allowed_checks`.

    `compiler` is the name of the compiler that generated the instruction, if one did.
    """
    for check, operand, message, assembly_remedy, compiler_remedy in (
        *_find_reversed_dpp(instruction),
        *_find_mask_overlaps(instruction, registers),
        *_find_operand_overlaps(instruction),
    ):
        if check not in allowed_checks:
            if compiler:
                message = f"{compiler} generated an instruction that breaks a hardware rule: {message}"
            remedy = compiler_remedy if compiler else assembly_remedy
            hint = f"{remedy} To continue as if {_ASSUMPTIONS[check]}, pass `--allow {check}`."
            raise Error(message, operand.location, hint.lstrip())


def list_notes(allowed_checks: Collection[str]) -> list[str]:
    """Return the verdict's note for each rule in `allowed_checks`."""
    return [
        f"without the check for {check}: as if {assumption}"
        for check, assumption in _ASSUMPTIONS.items()
        if check in allowed_checks
    ]


def _find_operand_overlaps(instruction: BoundInstruction) -> Iterator[_Violation]:
    """Yield a violation for each source that shares a register with an `apart` destination."""
    mnemonic, operands = instruction.instruction.form.mnemonic, instruction.operands
    ranges = (operand.register_range for operand in operands if "apart" in operand.spec.qualifiers)
    written = {register for destination in ranges if destination for register in destination.registers}
    for source in operands if written else ():
        if source.is_source and source.register_range and written & set(source.register_range.registers):
            yield _Violation(
                "operand-overlap",
                source,
                f"the destination must not overlap source `{source.spec.name}`: `{mnemonic}` "
                "starts writing before it has read all sources",
                'Use separate registers for the destination (in an asm statement, "=&v").',
                _FP6_OVERLAP_DEFECT if "2xpk16" in mnemonic else "",
            )


def _find_reversed_dpp(instruction: BoundInstruction) -> Iterator[_Violation]:
    """Yield a violation for an integer instruction whose sources the device swaps before DPP."""
    form = instruction.instruction.form
    if not (instruction.instruction.suffix or "").endswith("dpp"):
        return
    is_reversed_shift = form.mnemonic.startswith(("v_lshlrev", "v_lshrrev", "v_ashrrev"))
    is_reversed_subtraction = form.mnemonic.startswith(("v_subrev", "v_subbrev")) and "_u" in form.mnemonic
    if is_reversed_subtraction or (is_reversed_shift and form.scope["gen"] == 9):
        yield _Violation(
            "reversed-dpp",
            next(operand for operand in instruction.operands if operand.is_source),
            f"DPP on `{form.mnemonic}` permutes the first source according to the manuals, but the second "
            "source on devices (LLVM pull request 216835)",
            "Use a separate `v_mov_b32_dpp`.",
            "Compile with `-mllvm -amdgpu-dpp-combine=false`.",
        )


def _find_mask_overlaps(instruction: BoundInstruction, registers: RegisterFile) -> Iterator[_Violation]:
    """Yield a violation for each source that is the low word of a mask that `instruction` writes.

    RDNA executes a wave64 in two passes, and the first pass writes that word (RDNA4 manual, 7.2.3.2).
    """
    if registers.features["gen"] < 11 or registers.wave_size != 64:
        return
    operands = instruction.operands
    masks = [operand.register_range for operand in operands if operand.is_mask and operand.spec.writes]
    overwritten = {mask.registers[0] for mask in masks if mask and not mask.registers[0].is_fixed}
    if instruction.instruction.form.mnemonic.startswith("v_cmpx"):
        overwritten.add(registers.state["exec"].fields[0].register)
    for source in operands:
        if source.is_source and source.register_range and overwritten & set(source.register_range.registers):
            yield _Violation(
                "mask-overlap",
                source,
                f"the result is unpredictable in wave64: lanes 0-31 overwrite source `{source.spec.name}` "
                "before lanes 32-63 read it",
                "Write the mask to other registers.",
            )
