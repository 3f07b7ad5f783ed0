"""Compares the AMD assembler with llvm-mc 22. The tests that use the recording do not require LLVM."""

import re

import llvm_forms
import pytest
from llvm_forms import TARGETS, compute_effects, format_default_instruction, list_legal_forms, try_assemble
from support.markers import mark_thorough_after

from isa_sim.dialects.amd.syntax import split_encoding_suffix

RECORDING = llvm_forms.load_recording()
CALL_PATTERN = re.compile("s_swap_?pc")  # a call does not assemble without a callee
SLOW_TARGETS = [pytest.param(target, marks=pytest.mark.slow) for target in TARGETS[4:]]


def has_shared_source(pair_text):
    """Return whether both instructions of a dual-issue pair have the same VGPR as their nth source."""
    first, second = (re.findall(r", (\w[\w.]*)", text) for text in pair_text.split(" :: "))
    return any(left == right and left[0] == "v" for left, right in zip(first, second, strict=False))


def iter_mismatches(target, llvm_output):
    """Yield each text in `llvm_output` that isa_sim accepts and LLVM rejects or interprets differently."""
    mnemonics = {form.mnemonic for form in list_legal_forms(target)}
    for text, canonical in llvm_output.items():
        if " :: " not in text:
            if split_encoding_suffix(text.split()[0])[0] not in mnemonics:
                continue
        elif target.startswith("gfx120") and has_shared_source(text):
            continue  # the RDNA4 manual allows this pair, but llvm-mc 22 does not
        if program := try_assemble(target, text):
            # isa_sim rejects some of LLVM's canonical text, such as a negative wait count.
            canonical_program = canonical and canonical != text and try_assemble(target, canonical)
            if canonical is None or (
                canonical_program and compute_effects(canonical_program) != compute_effects(program)
            ):
                yield text, canonical


def list_default_instructions(target):
    forms = (form for form in list_legal_forms(target) if "named_halves" not in form.encoding)
    return [format_default_instruction(form) for form in forms]


@pytest.mark.thorough
@pytest.mark.parametrize("target", TARGETS)
def test_every_form_assembles_in_llvm(target):
    assert [text for text in list_default_instructions(target) if not RECORDING.get((target, text))] == []


@pytest.mark.parametrize("target", [*mark_thorough_after(0, TARGETS[:4]), *SLOW_TARGETS])
def test_every_form_assembles_in_isa_sim(target):
    texts = [text for text in list_default_instructions(target) if not CALL_PATTERN.match(text)]
    assert [text for text in texts if not try_assemble(target, text)] == []


@pytest.mark.thorough
@pytest.mark.parametrize("target", TARGETS)
def test_alu_form_of_another_target_is_supported_if_llvm_accepts_it(target):
    accepted = {
        form.mnemonic
        for other_target in TARGETS
        for form in list_legal_forms(other_target)
        if RECORDING.get((target, format_default_instruction(form)))
    }
    refused = accepted - {form.mnemonic for form in list_legal_forms(target)}
    # LLVM also accepts EXEC masks of the other wave size, aliases of dot products, and opcodes that gfx1250's
    # manual omits.
    exceptions = r"saveexec|dot|permlane64"
    assert (
        sorted(name for name in refused if name[:2] in ("v_", "s_") and not re.search(exceptions, name)) == []
    )


@pytest.mark.parametrize(
    ("target", "stride"),
    [
        ("gfx942", 4),
        *(pytest.param(target, 1, marks=pytest.mark.thorough) for target in TARGETS[:4]),
        *(pytest.param(target, 1, marks=pytest.mark.slow) for target in TARGETS[4:]),
    ],
)
def test_accepted_instructions_match_llvm_recording(target, stride):
    llvm_output = {
        text: canonical
        for (recorded_target, text), canonical in RECORDING.items()
        if recorded_target == target
    }
    assert sum(canonical is None for canonical in llvm_output.values()) > 1000
    assert list(iter_mismatches(target, dict(list(llvm_output.items())[::stride]))) == []


@pytest.mark.slow
@pytest.mark.skipif(not llvm_forms.has_llvm_mc(), reason="needs llvm-mc 22")
@pytest.mark.parametrize("target", TARGETS)
def test_accepted_instructions_match_installed_llvm_mc(target):
    llvm_output = llvm_forms.run_llvm_mc(target, llvm_forms.generate_instructions(target, 100, seed=7))
    assert list(iter_mismatches(target, llvm_output)) == []
