"""The assertions of `isa_sim.testing`, and checks against a reference function."""

import ml_dtypes
import numpy as np
import pytest
from support.sample_programs import load_program_text

import isa_sim
from isa_sim.testing import assert_equivalent, assert_proved, assert_refuted, check

WIDENING_PROGRAM = "deepspeed/f16_to_f32"


def decode_qtip_state(state):
    """Decode `state` with QTIP's 3INST codebook, using the constants of the paper."""
    mixed = (state.astype(np.uint32) * np.uint32(89226354) + np.uint32(64248484)) & 0x8FFF8FFF ^ 0x3B603B60
    halves = mixed.view(np.float16).reshape(-1, 2).astype(np.float64)
    return halves.sum(axis=1).astype(np.float16)


def test_assertion_message_contains_diagnosis():
    with pytest.raises(AssertionError, match=r"(?s)refuted.*another element order"):
        assert_proved(load_program_text("wild/awq_u4_to_f16"), expect="y[i] == x[i]")


def test_assert_proved_accepts_name_path_program_and_text(tmp_path):
    path = tmp_path / "widen.ptx"
    path.write_text(isa_sim.load(WIDENING_PROGRAM).text)
    for program in (WIDENING_PROGRAM, path, isa_sim.load(WIDENING_PROGRAM), path.read_text()):
        assert assert_proved(program, method="sweep").method == "sweep"


def test_assert_refuted_and_assert_equivalent_check_verdict():
    assert assert_refuted(WIDENING_PROGRAM, expect="y == abs(x)").counterexample
    assert assert_equivalent("wild/awq_u4_to_f16", "aphrodite/u4_to_f16_interleaved")
    with pytest.raises(AssertionError, match="expected `refuted`"):
        assert_refuted(WIDENING_PROGRAM)
    with pytest.raises(AssertionError, match="expected `proved`"):
        assert_equivalent("wild/awq_u4_to_f16", "aphrodite/u4b8_to_f16")


def test_reference_proof_runs_every_input():
    seen_states = set()

    def record_and_decode(state):
        seen_states.update(state.tolist())
        return decode_qtip_state(state)

    assert "all 2^16 inputs" in str(assert_proved("wild/qtip_state_to_f16", reference=record_and_decode))
    assert len(seen_states) == 1 << 16


def test_reference_check_finds_single_differing_input():
    def decode_with_one_error(state):
        return np.where(state == 54321, np.float16(9), decode_qtip_state(state))

    report = check(isa_sim.load("wild/qtip_state_to_f16"), decode_with_one_error)
    assert report.counterexample.inputs == {"state": "0xd431"}
    assert (report.diagnosis.count.failing, report.diagnosis.count.total) == (1, 65536)


def test_sampled_reference_check_is_undecided():
    def convert_to_f32(x):
        with np.errstate(all="ignore"):
            return x.astype(np.float32)

    report = check(isa_sim.load("deepspeed/f64_to_f32"), convert_to_f32)
    assert report.verdict == "undecided"
    assert "not a proof" in report.reason
    with pytest.raises(AssertionError, match="undecided"):
        assert_proved("deepspeed/f64_to_f32", reference=convert_to_f32)


def test_corner_cases_refute_reference_if_sweep_is_infeasible():
    def round_twice(x):
        with np.errstate(all="ignore"):
            return x.astype(np.float32).astype(np.float16)

    assert check(isa_sim.load("deepspeed/f64_to_f16"), round_twice).verdict == "refuted"


def test_reference_output_of_any_dtype_is_compared_exactly():
    with np.errstate(all="ignore"):
        assert check(isa_sim.load(WIDENING_PROGRAM), lambda x: x.astype(np.float64))
        assert not check(isa_sim.load(WIDENING_PROGRAM), lambda x: x.astype(np.float64) * (1 + 2.0**-40))
        assert not check(isa_sim.load(WIDENING_PROGRAM), lambda x: x + np.float16(0))  # maps -0 to +0


def test_reference_receives_decoded_narrow_and_biased_elements():
    assert check(isa_sim.load("wild/bitblas_u2b2_to_f16"), lambda x: x[:, [0, 4, 1, 5, 2, 6, 3, 7]])
    assert check(
        isa_sim.load("wild/cutlass_s2_to_f16"), lambda x: {"y": x.astype(np.int8).astype(ml_dtypes.bfloat16)}
    )


def test_reference_receives_only_inputs_that_satisfy_assumptions():
    def require_positive(x):
        assert (x > 0).all()
        return np.abs(x)

    assert check(isa_sim.load(WIDENING_PROGRAM, assume="x > 0"), require_positive)


def test_reference_check_refutes_output_with_unspecified_bits():
    program = isa_sim.assemble("mov.b32 r, r;", target="sm_80", in_="x: u8 = r", out="y: u16 = r")
    report = check(program, lambda x: x)
    assert report.verdict == "refuted"
    assert report.counterexample.open


@pytest.mark.parametrize(
    ("reference", "message"),
    [(lambda x: x[:1], "has shape"), (lambda x: {"z": x}, "must return `y`"), ("x", "must be a function")],
)
def test_invalid_reference_raises_error(reference, message):
    with pytest.raises(isa_sim.Error, match=message):
        check(isa_sim.load(WIDENING_PROGRAM), reference)
