"""Mutates one constant or opcode of a converter, and compares the verdict with an independent model's.

Some mutants are equivalent to the original, so this detects false refutations as well as false proofs.
"""

import random
import re

import numpy as np
import ptx_model
import pytest
from test_aphrodite import PROGRAM_NAMES, SOURCE_FORMATS

import isa_sim

MUTANTS_PER_PROGRAM = 23
# Every replacement is legal wherever the original is.
OPCODE_REPLACEMENTS = {
    "shr.u32": ["shr.s32", "shl.b32"],
    "sub.f16x2": ["add.f16x2", "mul.f16x2", "sub.rn.f16x2"],
    "sub.bf16x2": ["add.bf16x2", "mul.bf16x2", "sub.rn.bf16x2", "sub.f16x2"],
    "sub.f32": ["add.f32", "mul.f32", "sub.rz.f32", "sub.rp.f32", "sub.rm.f32"],
    "fma.rn.f16x2": ["fma.rn.bf16x2"],
    "cvt.rn.bf16x2.f32": ["cvt.rz.bf16x2.f32", "cvt.rn.f16x2.f32"],
    "^": ["|"],
    "|": ["^"],
}


def list_single_bit_flips(literal):
    if literal.isdecimal():
        return [str(int(literal) ^ 1 << bit) for bit in range(5)]
    prefix, digits = literal[:2], literal[2:]
    return [f"{prefix}{int(digits, 16) ^ 1 << bit:0{len(digits)}x}" for bit in range(4 * len(digits))]


def generate_mutants(name, text):
    """Yield (mutated line, program text) pairs for `text`, with `name` as the random seed.

    Each applicable opcode replacement is made at one random occurrence. The remaining mutants flip one bit of
    a constant.
    """
    rng = random.Random(name)
    code = re.sub(r"//.*", lambda comment: " " * len(comment[0]), text)
    edits = []
    for original, replacements in OPCODE_REPLACEMENTS.items():
        if spans := [match.span() for match in re.finditer(re.escape(original), code)]:
            edits += [(rng.choice(spans), replacement) for replacement in replacements]
    literals = re.finditer(r"\b(0[xf][0-9a-f]+|\d+)\b", code)
    flips = [
        (match.span(), replacement) for match in literals for replacement in list_single_bit_flips(match[0])
    ]
    for (start, end), replacement in edits + rng.sample(flips, MUTANTS_PER_PROGRAM - len(edits)):
        mutant = text[:start] + replacement + text[end:]
        yield mutant.splitlines()[text.count("\n", 0, start)], mutant


def enumerate_submasks(mask):
    """Return all words whose bits outside `mask` are zero."""
    assert mask.bit_count() <= 20, f"`mask` must have at most 20 set bits, got {mask.bit_count()}"
    words = np.zeros(1, np.uint32)
    for bit in range(32):
        if mask >> bit & 1:
            words = np.concatenate([words, words | 1 << bit])
    return words


def compute_model_verdict(name, text):
    """Return whether `text` implements the conversion `name` for all 2**32 words, as a verdict.

    The claim in `text` is ignored.
    """
    source, _, result, *interleaved = name.split("_")
    width, bias, _ = SOURCE_FORMATS[source]
    order = [0, 4, 1, 5, 2, 6, 3, 7] if interleaved else range(32 // width)
    field_mask = (1 << width) - 1
    dtype = np.dtype(ptx_model.FLOAT_FORMATS[result][0])
    result_width = 8 * dtype.itemsize

    def matches_reference(words):
        actual = np.stack([register.words for register in ptx_model.run_program(text, words)], axis=1)
        values = np.stack([words >> width * index & field_mask for index in order], axis=1).astype(int) - bias
        return np.array_equal(actual, values.astype(dtype).view(np.uint32))

    sample = np.random.default_rng(0).integers(0, 1 << 32, 4096, dtype=np.uint32)
    dependencies = [
        mask for register in ptx_model.run_program(text, sample) for mask in register.dependencies
    ]
    supports = {
        ptx_model.merge_masks(dependencies[result_width * output_index : result_width * (output_index + 1)])
        | field_mask << width * index
        for output_index, index in enumerate(order)
    }
    return (
        "proved"
        if matches_reference(sample) and all(matches_reference(enumerate_submasks(mask)) for mask in supports)
        else "refuted"
    )


@pytest.mark.parametrize("name", PROGRAM_NAMES)
def test_model_proves_unmodified_program(name):
    assert compute_model_verdict(name, isa_sim.load(f"aphrodite/{name}").text) == "proved"


@pytest.mark.parametrize("name", PROGRAM_NAMES)
@pytest.mark.thorough
def test_mutant_verdicts_match_model(name):
    cases = list(generate_mutants(name, isa_sim.load(f"aphrodite/{name}").text))
    expected = [(line, compute_model_verdict(name, text)) for line, text in cases]
    assert {verdict for _, verdict in expected} == {"proved", "refuted"}

    assert [(line, isa_sim.assemble(text).verify().verdict) for line, text in cases] == expected
