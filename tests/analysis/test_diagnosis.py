"""The diagnosis of refuted claims: failure counts, shared properties and repaired claims."""

import json

import ml_dtypes
import numpy as np
import pytest
from support.sample_programs import (
    DIAGNOSIS_TIMEOUT_SECONDS,
    INTERLEAVED_ORDER,
    get_failing_encoding,
    load_program_text,
    verify_refuted,
)

import isa_sim
from isa_sim.analysis.diagnosis import driver
from isa_sim.support.deadline import Undecided
from isa_sim.verifier.strategy import SatQuery

INTERLEAVED_CLAIM = f"expect y[i] == x[{INTERLEAVED_ORDER}[i]]"
INTERLEAVED_PROGRAM = "aphrodite/u4b8_to_f16_interleaved"


@pytest.mark.parametrize(
    ("name", "replacements", "claim", "expected_clauses"),
    [
        (INTERLEAVED_PROGRAM, [], "y[i] == x[i]", [INTERLEAVED_CLAIM]),
        (
            INTERLEAVED_PROGRAM,
            [("x: u4b8", "x: s4")],
            "y[i] == x[i]",
            ["in x: u4b8[8] = word", INTERLEAVED_CLAIM],
        ),
        ("aphrodite/u4b8_to_f16", [], f"y[i] == x[{INTERLEAVED_ORDER}[i]]", ["expect y[i] == x[i]"]),
        (
            "aphrodite/u8b128_to_f16",
            [("0x64806480", "0x647f647f")],
            "y[i] == x[i]",
            ["in x: u8b127[4] = word"],
        ),
        ("aphrodite/u8b128_to_f16", [("y: f16", "y: bf16")], "y[i] == x[i]", ["out y: f16[4] = y01, y23"]),
        (
            "wild/machete_u4b8_to_e4m3",
            [("y: e4m3", "y: e4m3fnuz")],
            "y[i] == x[i]",
            ["out y: e4m3[8] = first, second"],
        ),
        (
            "wild/marlin_e2m1_to_e4m3",
            [],
            "y[i] == x[i]",
            ["expect y[i] == x[[0, 2, 4, 6, 1, 3, 5, 7][i]] * 2 ** -6"],
        ),
        (
            "wild/marlin_u4_to_f16_plus_1024",
            [],
            "y[i] == x[[0, 4, 1, 5][i]]",
            ["expect y[i] == x[[0, 4, 1, 5][i]] + 1024"],
        ),
        (
            "wild/marlin_e4m3_to_bf16_unscaled",
            [],
            "y[i] == source",
            ["expect y[i] == source * 2 ** -120", "assume not isnan(x[i])"],
        ),
        (
            "wild/marlin_e4m3_to_f16",
            [("[0, 2, 1, 3][i]", "i")],
            "isnan(source) or y[i] == source",
            ["let source = x[[0, 2, 1, 3][i]]"],
        ),
        ("wild/triton_mxfp4_to_bf16", [], "y[i] == source", ["expect y[i] == source + 0"]),
        ("deepspeed/f32_to_f16", [("cvt.rn", "cvt.rz")], "y == f16(x)", ['expect y == f16(x, round="zero")']),
        ("deepspeed/f32_to_f16", [], "y == f16(x, saturate=True)", ["expect y == f16(x)"]),
        ("deepspeed/f32_to_f16", [], "y == x", ["expect y == f16(x)"]),
        ("deepspeed/f64_to_f16", [], "y == f16(f32(x))", ["expect y == f16(x)"]),
        (
            "deepspeed/f32_to_s32",
            [],
            "y == s32(x, saturate=True, nan=7)",
            ["expect y == s32(x, saturate=True, nan=0)"],
        ),
    ],
)
def test_repaired_claim_matches_program_behavior(name, replacements, claim, expected_clauses):
    assert (
        verify_refuted(load_program_text(name, *replacements), expect=claim).diagnosis.nearest.clauses
        == expected_clauses
    )


def test_no_repaired_claim_for_hash_function():
    text = load_program_text("wild/qtip_state_to_f16")
    assert verify_refuted(text, expect="y == f16(state)").diagnosis.nearest is None


def test_repair_does_not_change_port_if_other_expect_would_fail():
    text = load_program_text("aphrodite/u8b128_to_f16", ("0x64806480", "0x647f647f"))
    report = isa_sim.assemble(text, expect=["y[i] == x[i]", "x[i] <= 127"]).verify(
        timeout=DIAGNOSIS_TIMEOUT_SECONDS
    )
    assert report.diagnosis.nearest.clauses == ["expect y[i] == x[i] + 1"]


def test_failure_count_matches_ml_dtypes():
    text = load_program_text("deepspeed/bf16_to_f16")
    report = verify_refuted(text, expect="y == x")
    inputs = np.arange(1 << 16, dtype=np.uint16).view(ml_dtypes.bfloat16)
    with np.errstate(all="ignore"):
        exact = inputs.astype(np.float32)
        is_inexact = (exact.astype(np.float16) != exact) & ~np.isnan(exact)
    count = report.diagnosis.count
    assert (count.failing, count.total, count.kind) == (is_inexact.sum(), 65536, "exact")


def test_failure_count_respects_assumptions():
    text = load_program_text("wild/triton_e5m2_to_bf16")
    count = verify_refuted(text, expect="y[i] == x[i]", assume="not signbit(x[i])").diagnosis.count
    assert (count.failing, count.total, count.encodings) == (4, 128, ["0x7c", "0x7d", "0x7e", "0x7f"])


def test_sampled_failure_count_is_labeled():
    count = verify_refuted(
        load_program_text("deepspeed/f64_to_f32"), expect='y == f32(x, round="zero")'
    ).diagnosis.count
    assert count.kind == "sampled"
    assert "a sample, not a count" in str(count)


def test_failure_count_with_unspecified_values_is_lower_bound():
    text = "//@ target sm_80\n//@ in x: u4 = word\n//@ out y: u4 = word\n//@ expect y == x\n"
    count = verify_refuted(text + "bfe.u32 mask, word, 4, 4; and.b32 word, word, mask;").diagnosis.count
    assert (count.kind, count.total) == ("exact", 16)  # every encoding that can fail does so if mask is 0
    count = verify_refuted(text + "bfe.u32 mask, word, 4, 4; or.b32 word, word, mask;").diagnosis.count
    assert str(count) == "at least 8 of 16 encodings of x fail"


@pytest.mark.parametrize(
    ("name", "replacements", "claim", "finding"),
    [
        (
            "deepspeed/f32_to_f16",
            [],
            'y == f16(x, round="away")',
            "every failing input is a tie between two values of f16",
        ),
        (
            "deepspeed/f16_to_s32",
            [],
            'y == s32(x, round="away", saturate=True, nan=0)',
            "every failing input is a tie between two values of s32",
        ),
        ("deepspeed/f32_to_f16", [], "y == f16(x, nan=0)", "every failing input is NaN"),
        (
            "deepspeed/f32_to_f16",
            [],
            "y == f16(x, saturate=True)",
            "every failing input is beyond the range of f16",
        ),
        ("deepspeed/f32_to_f64", [("cvt.f64", "cvt.ftz.f64")], "y == x", "every failing input is subnormal"),
        ("deepspeed/f16_to_f32", [], "y == x + 0", "every failing input is -0"),
        ("deepspeed/f16_to_f32", [], "y == abs(x)", "every failing input has the sign of x set"),
        (
            "aphrodite/u4b8_to_f16",
            [("0x4242", "0x4241")],
            "y[i] == x[i]",
            "it fails only at i = 4: 1 of 8 elements",
        ),
    ],
)
def test_diagnosis_reports_shared_property(name, replacements, claim, finding):
    assert finding in verify_refuted(load_program_text(name, *replacements), expect=claim).diagnosis.shared


def test_diagnosis_omits_input_class_that_misses_rare_failure():
    claim = "y == (1 if x == 3 else f16(x, nan=0))"
    shared = verify_refuted(load_program_text("deepspeed/f32_to_f16"), expect=claim).diagnosis.shared
    assert not any("NaN" in finding for finding in shared)


def test_solver_counterexample_is_minimized():
    program = isa_sim.assemble(load_program_text("deepspeed/s64_to_f64"), expect="bits(x) & 0x500 != 0x500")
    assert get_failing_encoding(program.verify(method="solver")) == 0x500


def test_diagnosis_is_marked_incomplete_on_timeout(monkeypatch):
    monkeypatch.setattr(driver, "_MIN_TIMEOUT_SECONDS", 0)
    report = isa_sim.assemble(load_program_text(INTERLEAVED_PROGRAM), expect="y[i] == x[i]").verify()
    assert report.verdict == "refuted"
    assert report.diagnosis.nearest is None
    assert "incomplete" in str(report)


def test_diagnosis_appears_in_text_and_json():
    report = verify_refuted(load_program_text(INTERLEAVED_PROGRAM), expect="y[i] == x[i]")
    assert f"//@ {INTERLEAVED_CLAIM}" in str(report)
    diagnosis = json.loads(json.dumps(report.to_json()))["diagnosis"]
    assert diagnosis["nearest"]["clauses"] == [INTERLEAVED_CLAIM]
    assert (diagnosis["count"]["failing"], diagnosis["count"]["total"]) == (240, 256)


def test_proof_has_no_diagnosis_and_method_excludes_defect_search():
    report = isa_sim.load("deepspeed/f32_to_s8").verify()
    assert report.defects
    assert report.diagnosis is None
    assert "sampling" not in report.method


def test_repaired_claim_keeps_inline_asm_operand_names():
    statement = 'asm("shl.b32 %0, %0, 16;" : "+r"(word));'
    report = verify_refuted(
        f"//@ target sm_80\n//@ in x: f16 = word\n//@ out y: f32 = word\n{statement}", expect="y == x"
    )
    assert report.diagnosis.nearest.clauses == ["in x: bf16 = word"]


def test_diagnosis_reports_failing_half_of_wave():
    text = "//@ target gfx942\n//@ in x: u8 = v0\n//@ out y: u8 = v1\nv_mov_b32 v1, v0"
    report = verify_refuted(text, expect="y == (x if lane < 32 else at(x, 0))")
    assert "it fails only in lanes 32 to 63" in report.diagnosis.shared
    assert "input  x=0x00 but 0x01 in lane " in str(report)


@pytest.mark.thorough
def test_longer_timeout_makes_failure_count_exact():
    program = isa_sim.assemble(
        load_program_text("deepspeed/f32_to_bf16"), expect='y == bf16(x, round="away")'
    )
    count = program.verify(timeout=10_000).diagnosis.count
    assert (count.failing, count.kind) == (0x7F80, "exact")  # a tie above each even finite encoding, per sign


def test_diagnosis_marks_input_class_unproved_on_timeout(monkeypatch):
    def raise_timeout(*_):
        raise Undecided

    monkeypatch.setattr(SatQuery, "check_satisfiability", raise_timeout)
    report = isa_sim.assemble(
        load_program_text("deepspeed/f64_to_f32"), expect='y == f32(x, round="away")'
    ).verify(timeout=DIAGNOSIS_TIMEOUT_SECONDS)
    assert report.diagnosis.shared[0].endswith(
        "that was sampled is a tie between two values of f32 (not proved)"
    )
