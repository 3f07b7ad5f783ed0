"""Compares the approximate instructions and the rounded square root with results recorded on an H200."""

from pathlib import Path

import numpy as np
import pytest
from support.recordings import assemble_form, compute_checksum, find_mismatches, load_forms, load_vectors

import isa_sim

FORMS = load_forms("h200")


def get_mnemonic(form):
    return form["asm"].split()[0]


def select_sweeps(input_bytes):
    vectors = load_vectors("h200")
    return [
        form for form in FORMS if "sweep" in form and vectors[form["inputs"]["a"]].itemsize == input_bytes
    ]


def test_interpreter_matches_h200_bit_for_bit():
    assert len(FORMS) == 27
    assert {
        form["asm"]: errors[:3] for form in FORMS if (errors := find_mismatches("h200", form, "sm_90"))
    } == {}


@pytest.mark.parametrize(
    "form",
    [
        form if "div.full.f32" in form["asm"] else pytest.param(form, marks=pytest.mark.thorough)
        for form in FORMS
    ],
    ids=get_mnemonic,
)
def test_fused_kernel_matches_h200(form):
    assert not find_mismatches("h200", form, "sm_90", "fused")


@pytest.mark.parametrize("form", select_sweeps(2), ids=get_mnemonic)
def test_checksum_over_all_16_bit_inputs_matches_h200(form):
    assert compute_checksum("h200", form) == form["sweep"]


@pytest.mark.slow
@pytest.mark.parametrize("form", select_sweeps(4), ids=get_mnemonic)
def test_checksum_over_all_32_bit_inputs_matches_h200(form):
    assert compute_checksum("h200", form) == form["sweep"]


@pytest.mark.parametrize(
    ("target", "grade"), [("sm_90a", "measured"), ("sm_80", "inferred"), ("sm_100a", "inferred")]
)
def test_evidence_is_inferred_on_other_architectures(target, grade):
    assert assemble_form("h200", FORMS[0], target).code.evidence.grade == grade


@pytest.mark.parametrize("function", ["rcp", "rsqrt"])
def test_f64_approximation_matches_h100(function):
    recording = np.load(Path(__file__).parents[2] / "data" / "h100" / "approximate_f64.npz")
    text = f"{function}.approx.ftz.f64 d, a;"
    program = isa_sim.assemble(text, target="sm_90", in_="a: u64 = a", out="d: u64 = d")
    assert (program.run(a=recording["a"])["d"] == recording[function]).all()
