"""Bugs released by public projects, each rebuilt from its bug report, with the reported inputs and counts."""

import numpy as np
import pytest
from support.sample_programs import get_failing_encoding, load_program_text, verify_refuted

import isa_sim
from isa_sim.analysis.equivalence import compare


def compute_output_encoding(text, encoding, dtype):
    """Run `text` with `encoding` of `dtype` in every input element. Return the first output encoding."""
    program = isa_sim.assemble(text)
    outputs = program.run(
        x=np.full((1, *program.bindings.inputs[0].shape), encoding, f"u{np.dtype(dtype).itemsize}").view(
            dtype
        )
    )
    return int(outputs["y"].view(f"u{outputs['y'].itemsize}").flat[0])


def test_diagnosis_identifies_ties_rounded_away():
    """triton-lang/triton issue 5925."""
    text = load_program_text("wild/triton_f16_to_e5m2")
    report = verify_refuted(text, expect="isnan(x[i]) or y[i] == e5m2(x[i])")
    assert get_failing_encoding(report) == 0x0080
    assert (report.diagnosis.count.failing, report.diagnosis.count.kind) == (124, "exact")
    assert "every failing input is a tie between two values of e5m2" in report.diagnosis.shared
    assert report.diagnosis.nearest.change == "rounding ties away from zero"
    assert [compute_output_encoding(text, encoding, np.float16) for encoding in (0x3C80, 0x7FFF, 0x7C01)] == [
        0x3D,
        0x80,
        0x7C,
    ]


def test_diagnosis_identifies_double_rounding():
    """triton-lang/triton pull 11753."""
    text = """//@ target sm_89
        //@ in x: f32
        //@ out y: e4m3
        cvt.rn.f16x2.f32 halves, x, x;
        cvt.rn.satfinite.e4m3x2.f16x2 y, halves;"""
    report = verify_refuted(text, expect="y == e4m3(x, saturate=True)")
    x = np.uint32(get_failing_encoding(report)).view(np.float32)
    assert np.float16(x) != x  # no input that is exact in f16 triggers the bug
    assert report.diagnosis.nearest.clauses == ["expect y == e4m3(f16(x), saturate=True)"]
    assert compute_output_encoding(text, 0x3F880001, np.float32) == 0x38


@pytest.mark.parametrize(
    ("name", "claim", "expected_encodings", "actual_value"),
    [
        ("wild/triton_e5m2_to_bf16", "y[i] == x[i]", [*range(0x7C, 0x80), *range(0xFC, 0x100)], "65536"),
        ("wild/marlin_e4m3_to_f16", "y[i] == source", [0x7F, 0xFF], "480"),
    ],
)
def test_diagnosis_lists_special_values_decoded_as_finite(name, claim, expected_encodings, actual_value):
    """triton-lang/triton pull 11784."""
    report = verify_refuted(load_program_text(name), expect=claim)
    assert [int(encoding, 16) for encoding in report.diagnosis.count.encodings] == expected_encodings
    assert report.counterexample.results[0].value == actual_value


def test_diagnosis_lists_fnuz_nan_decoded_as_negative_zero():
    """triton-lang/triton issue 10745."""
    text = """//@ target gfx942
        //@ in x: e4m3fnuz = v0
        //@ out y: f16 = v1
        v_and_b32 v1, 0x7f, v0
        v_lshlrev_b32 v1, 7, v1
        s_mov_b32 s0, 0x5800
        v_pk_mul_f16 v1, v1, s0
        v_and_b32 v0, 0x80, v0
        v_lshl_or_b32 v1, v0, 8, v1"""
    report = verify_refuted(text, expect="y == x")
    assert report.diagnosis.count.encodings == ["0x80"]
    assert report.counterexample.results[0].hex == "0x8000"


def test_diagnosis_lists_mishandled_e8m0_extremes():
    """triton-lang/triton pull 11624."""
    report = verify_refuted(load_program_text("wild/marlin_e8m0_to_bf16"), expect="y[i] == source")
    assert report.diagnosis.count.encodings == ["0x00", "0xff"]
    assert report.counterexample.results[0].value == "0"


def test_diagnosis_counts_flushed_subnormal_scales():
    """1CatAI/1Cat-vLLM pull 222."""
    text = """//@ target sm_80
        //@ in x: e8m0
        //@ out y: f16
        //@ assume x < 65536
        and.b32 y, x, 0xff;
        sub.s32 y, y, 112;
        max.s32 y, y, 0;
        shl.b32 y, y, 10;"""
    report = verify_refuted(text, expect="y == f16(x)")
    assert (get_failing_encoding(report), report.diagnosis.count.failing) == (103, 10)
    assert [result.hex for result in report.counterexample.results] == ["0x0000", "0x0001"]


def test_verify_refutes_temporary_aliased_with_rounding_bias():
    """ROCm/rocm-libraries pull 9516, after register allocation."""
    text = load_program_text("wild/ck_tile_f32_to_bf16", ("v1", "v2"))
    report = verify_refuted(text, expect="y == bf16(x)")
    assert 0.4 < report.diagnosis.count.failing / report.diagnosis.count.total < 0.6
    assert compute_output_encoding(text, 0x3F808001, np.float32) == 0x3F80


def test_verify_refutes_missing_early_clobber():
    """The same bug before register allocation: the `+v` temporary and the bias have the same value."""
    statement = r"""asm volatile("v_cmp_u_f32 %0, %2, %2 \n v_bfe_u32 %1, %2, 16, 1 \n"
        "v_add3_u32 %1, %2, %1, %3 \n v_cndmask_b32 %2, %1, %4, %0 \n v_lshrrev_b32 %2, 16, %2"
        : "=s"(is_nan), "+v"(temporary), "+v"(value) : "v"(0x7fff), "v"(0x7fff0000));"""
    clauses = {"target": "gfx942", "in_": "x: f32 = %2", "out": "y: bf16 = %2", "expect": "y == bf16(x)"}
    report = isa_sim.assemble(statement, **clauses).verify()
    assert report.verdict == "refuted"
    assert "&" in str(report)
    assert isa_sim.assemble(statement.replace('"+v"', '"+&v"').replace("=s", "=&s"), **clauses).verify()


def test_diagnosis_distinguishes_biased_from_twos_complement_int4():
    """tile-ai/tilelang issue 2477."""
    ports = "//@ target sm_80\n//@ in x: s4[8] = word\n//@ out y: f16 = half\n"
    packed = (
        ports
        + "lop3.b32 half, word, 0x000f000f, 0x64006400, 0xea; mov.b32 k, 0x64076407; sub.f16x2 half, half, k;"
    )
    scalar = ports + "bfe.s32 n, word, 0, 4; cvt.rn.f16.s32 half, n;"
    assert verify_refuted(packed, expect="y == x[0]").diagnosis.nearest.clauses == ["in x: u4b7[8] = word"]
    comparison = compare(isa_sim.assemble(packed), isa_sim.assemble(scalar))
    assert [result.value for result in comparison.counterexample.results] == ["-7", "0"]


def test_diagnosis_identifies_borrow_between_packed_elements():
    """gittensor-ai-lab/sparkinfer pull 761."""
    text = """//@ target sm_80
        //@ in x: s4[8] = word
        //@ out y: s8[4] = word
        lop3.b32 word, word, 0x0f0f0f0f, 0x08080808, (0xf0 & 0xcc) ^ 0xaa;
        sub.u32 word, word, 0x08080808;"""
    report = verify_refuted(text, expect="y[i] == x[2 * i]")
    assert get_failing_encoding(report) == 0x00000008
    assert report.diagnosis.shared[-2:] == [
        "it fails only at i = 1, 2, 3: 3 of 4 elements",
        "y[i] at i = 1 also depends on x[0]",
    ]


def test_verify_refutes_fnuz_encoder_that_keeps_sign_on_underflow():
    """sgl-project/sglang pull 28455. The FNUZ encoding of x is the OCP e4m3 encoding of 2x."""
    text = """//@ target sm_89
        //@ in x: f16
        //@ out y: e4m3fnuz
        //@ assume abs(x) <= 224
        cvt.f32.f16 w, x;
        add.rn.f32 w, w, w;
        cvt.rn.satfinite.e4m3x2.f32 y, w, w;"""
    report = verify_refuted(text, expect="y == e4m3fnuz(x)")
    assert [result.hex for result in report.counterexample.results] == ["0x80", "0x00"]
    assert compute_output_encoding(text, 0x8C00, np.float16) == 0x80  # -2 ** -12


def test_diagnosis_identifies_ocp_input_on_fnuz_device():
    """ROCm/rocm-libraries pull 10650."""
    text = "//@ target gfx942\n//@ in x: e4m3 = v0\n//@ out y: f32 = v1\nv_cvt_f32_fp8 v1, v0"
    assert verify_refuted(text, expect="y == x").diagnosis.nearest.clauses == ["in x: e4m3fnuz = v0"]
    assert isa_sim.assemble(text, expect="y == x", target="gfx950").verify()


def test_verify_refutes_premature_saturation():
    """sgl-project/sglang pull 40581: the maximum exponent is treated as overflow (positive normals only)."""
    text = """//@ target sm_80
        //@ in x: f32
        //@ out y: e4m3
        //@ assume 2 ** -6 <= x <= 448
        add.u32 y, x, 0x80000;
        shr.u32 y, y, 20;
        sub.u32 y, y, 120 << 3;
        setp.ge.u32 overflows, y, 15 << 3;
        @overflows mov.b32 y, 0x7e;"""
    report = verify_refuted(text, expect="e4m3(x) != x or y == x")
    assert 256 <= np.uint32(get_failing_encoding(report)).view(np.float32) < 448
    assert compute_output_encoding(text, 0x43800000, np.float32) == 0x7E  # 256 is converted to 448
    tie_report = verify_refuted(text, expect="x >= 248 or y == e4m3(x)")
    assert tie_report.diagnosis.nearest.change == "rounding ties away from zero"
