"""Compares PTX forms with results recorded on an H100, and with the CUDA headers' host code for Blackwell."""

import re

import pytest
from support import recordings
from support.recordings import DATA_DIRECTORY, assemble_form, compute_checksum, find_mismatches, load_forms

import isa_sim

pytestmark = pytest.mark.filterwarnings("ignore::isa_sim.OpenValueWarning")
FORMS = load_forms("h100")
SHARD_COUNT = 8


def count_input_bits(form):
    return sum(8 * recordings.load_vectors("h100")[key].itemsize for key in form["inputs"].values())


def test_recording_has_all_forms_and_sweeps():
    assert (len(FORMS), sum("sweep" in form for form in FORMS)) == (1481, 722)


@pytest.mark.parametrize("shard", range(SHARD_COUNT))
def test_interpreter_matches_h100_bit_for_bit(shard):
    mismatches_by_form = {
        form["asm"]: mismatches[:3]
        for form in FORMS[shard::SHARD_COUNT]
        if (mismatches := find_mismatches("h100", form, "sm_90"))
    }
    assert not mismatches_by_form


@pytest.mark.parametrize("form", FORMS[::37], ids=lambda form: form["asm"])
def test_fused_kernel_matches_h100(form):
    assert not find_mismatches("h100", form, "sm_90", "fused")


@pytest.mark.parametrize("form", load_forms("cuda_headers"), ids=lambda form: form["asm"])
def test_blackwell_forms_match_cuda_headers(form):
    assert not find_mismatches("cuda_headers", form, "sm_107a")
    assert assemble_form("cuda_headers", form, "sm_107a").code.evidence.grade == "vendor"


@pytest.mark.thorough
def test_illegal_mnemonics_are_rejected():
    lines = (DATA_DIRECTORY / "h100" / "illegal.txt").read_text().splitlines()
    assert len(lines) == 5018
    for line in lines:
        # Without register declarations, only the mnemonic can cause an error. A conversion between bf16 and
        # an 8-bit integer is an exception: it is legal with an 8-bit register, and was recorded with 16 bits.
        has_8_bit_operand = re.fullmatch(r"cvt\.r[nzmp](i\.[us]8\.bf16|\.bf16\.[us]8) d, a;", line)
        message_pattern = (
            r"is \.b16, and operand"
            if has_8_bit_operand
            else r"is illegal|is not a form of|has no modifier|does not support"
        )
        with pytest.raises(isa_sim.Error, match=message_pattern):
            isa_sim.assemble(".reg .b16 d, a;" * bool(has_8_bit_operand) + line, target="sm_90")


@pytest.mark.parametrize("shard", range(SHARD_COUNT))
def test_checksum_over_all_16_bit_inputs_matches_h100(shard):
    shard_forms = [form for form in FORMS if "sweep" in form and count_input_bits(form) == 16][
        shard::SHARD_COUNT
    ]
    assert [form["asm"] for form in shard_forms if compute_checksum("h100", form) != form["sweep"]] == []
    assert shard_forms


@pytest.mark.slow
@pytest.mark.parametrize(
    "form",
    [form for form in FORMS if "sweep" in form and count_input_bits(form) > 16],
    ids=lambda form: form["asm"],
)
def test_checksum_over_all_32_bit_inputs_matches_h100(form):
    assert compute_checksum("h100", form) == form["sweep"]
