"""Equivalence checking with `compare`."""

import numpy as np
import pytest
from support.sample_programs import DIAGNOSIS_TIMEOUT_SECONDS, get_failing_encoding, load_program_text

import isa_sim
from isa_sim import assemble, load
from isa_sim.analysis.equivalence import compare


def assemble_ptx(code, in_="x: u32", out="y: u32", **clauses):
    return assemble(code, target="sm_90", in_=in_, out=out, **clauses)


def test_two_implementations_of_one_conversion_are_equivalent():
    comparison = compare(load("wild/awq_u4_to_f16"), load("aphrodite/u4_to_f16_interleaved"))
    assert (comparison.verdict, comparison.instructions) == ("proved", (12, 12))
    assert "the outputs are bit-identical" in comparison.notes


def test_emulation_is_equivalent_to_native_instruction():
    comparison = compare(load("deepspeed/s32_to_bf16"), load("deepspeed_sm80/s32_to_bf16"))
    assert (comparison.verdict, comparison.instructions) == ("proved", (1, 9))


def test_counterexample_reproduces_difference():
    a, b = (
        load("deepspeed/f32_to_f16"),
        assemble(load_program_text("deepspeed/f32_to_f16", ("cvt.rn", "cvt.rz"))),
    )
    comparison = compare(a, b)
    x = np.array([get_failing_encoding(comparison)], np.uint32).view(np.float32)
    assert comparison.verdict == "refuted"
    assert a.run(x=x)["y"] != b.run(x=x)["y"]


def test_compare_finds_single_differing_32_bit_input():
    comparison = compare(
        assemble_ptx("mov.b32 y, x;"), assemble_ptx("setp.eq.u32 p, x, 0x9e3779b9; selp.b32 y, 0, x, p;")
    )
    assert get_failing_encoding(comparison) == 0x9E3779B9


def test_nan_encodings_are_compared_only_with_bits():
    ports = {"in_": "x: f32", "out": "y: f32"}
    a, b = assemble_ptx("mov.b32 y, x;", **ports), assemble_ptx("mul.rn.f32 y, x, 1.0;", **ports)
    comparison = compare(a, b)
    assert comparison.verdict == "proved"
    assert any("encodings differ" in note for note in comparison.notes)
    assert (
        "every failing input is NaN"
        in compare(a, b, bits=True, timeout=DIAGNOSIS_TIMEOUT_SECONDS).diagnosis.shared
    )


def test_compare_distinguishes_signed_zeros():
    ports = {"in_": "x: f32", "out": "y: f32"}
    comparison = compare(
        assemble_ptx("mov.b32 y, x;", **ports), assemble_ptx("add.rn.f32 y, x, 0.0;", **ports)
    )
    assert get_failing_encoding(comparison) == 0x80000000


@pytest.mark.parametrize("order", [1, -1])
def test_raw_port_is_compared_by_bits(order):
    typed_program = assemble_ptx("mul.rn.f32 y, x, 1.0;", in_="x: f32", out="y: f32")
    assert (
        compare(*[typed_program, assemble_ptx("mov.b32 y, x;", in_="x: b32", out="y: b32")][::order]).verdict
        == "refuted"
    )


def test_outputs_of_different_formats_are_compared_by_value():
    assert compare(load("aphrodite/u4b8_to_f16"), load("aphrodite/u4b8_to_bf16"))
    assert not compare(load("aphrodite/u4b8_to_f16"), load("aphrodite/u4b8_to_bf16_interleaved"))


def test_ports_may_have_different_element_widths():
    raw_program = assemble(
        load_program_text("aphrodite/u8b128_to_f16", ("u8b128[4]", "b32"), ("f16[4]", "b32[2]"))
    )
    assert compare(load("aphrodite/u8b128_to_f16"), raw_program)
    assert compare(raw_program, load("aphrodite/u8b128_to_f16"))
    assert not compare(raw_program, load("wild/fastertransformer_u8b128_to_f16"))


def test_ports_are_paired_by_name_then_by_order():
    a = assemble_ptx("sub.u32 y, m, n;", in_=["m: u32", "n: u32"])
    assert compare(a, assemble_ptx("sub.u32 y, m, n;", in_=["n: u32", "m: u32"]))
    assert compare(a, assemble_ptx("sub.u32 y, c, d;", in_=["c: u32", "d: u32"]))
    assert not compare(a, assemble_ptx("sub.u32 y, c, d;", in_=["d: u32", "c: u32"]))


def test_programs_have_independent_unspecified_values():
    program = assemble_ptx(".reg .b32 x, y, unset; add.u32 y, x, unset;")
    comparison = compare(program, program)
    assert comparison.verdict == "refuted"
    assert set(comparison.counterexample.open) == {"unset", "B: unset"}


@pytest.mark.parametrize("order", [1, -1])
def test_assumptions_of_either_program_apply_and_are_reported(order):
    comparison = compare(
        *[assemble_ptx("mov.b32 y, x;"), assemble_ptx("and.b32 y, x, 255;", assume="x < 256")][::order]
    )
    assert (comparison.verdict, comparison.assumptions) == ("proved", ["x < 256"])


def test_contradictory_assumptions_raise_error():
    with pytest.raises(isa_sim.Error, match="jointly unsatisfiable"):
        compare(assemble_ptx("mov.b32 y, x;", assume="x < 5"), assemble_ptx("not.b32 y, x;", assume="x > 5"))


@pytest.mark.parametrize("order", [1, -1])
def test_fault_in_either_program_refutes_equivalence(order):
    code = ".reg .b64 p; .reg .b32 t; ld.global.b32 y, [p]; ld.global.b32 t, [p+4];"
    comparison = compare(*[assemble_ptx("mov.b32 y, x;"), assemble_ptx(code, in_="x: u32 = [p]")][::order])
    assert "out-of-bounds" in comparison.counterexample.message


def test_mismatched_port_widths_raise_error():
    with pytest.raises(isa_sim.Error, match=r"output port widths do not match.*128 bits.*64 bits"):
        compare(load("aphrodite/u4b8_to_f16"), load("aphrodite/u8b128_to_f16"))


def test_compare_decides_equivalence_across_vendors():
    assert compare(load("wild/marlin_u4b8_to_f16"), load("wild/ck_u4b8_to_f16"))
    assert compare(load("wild/llama_cpp_table_16_hip"), load("wild/llama_cpp_table_16"))
    assert compare(load("deepspeed/f32_to_bf16"), load("wild/ck_tile_f32_to_bf16"))
    assert not compare(load("wild/machete_u4b8_to_e4m3"), load("wild/ck_tile_u4b8_to_e4m3fnuz"))
