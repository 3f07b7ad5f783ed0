"""Claim inference with `infer`."""

import re

import pytest
from support.sample_programs import load_program_text, replace_clauses

import isa_sim
from isa_sim.analysis.inference.driver import infer
from isa_sim.support import bundled_programs


def load_untyped_text(name, *replacements):
    """Return the bundled program `name` after `replacements`, with raw port formats and no claim."""
    text = load_program_text(name, *replacements, removed_clauses="expect|refute|let")
    for port in isa_sim.load(name).bindings.ports:
        text = re.sub(rf"(//@ (in|out) +{port.name}: )\w+(\[\d+\])?", rf"\g<1>b{port.width}", text)
    return text


def infer_and_verify(text):
    inference = infer(isa_sim.assemble(text))
    assert inference.verdict == "proved"
    assert isa_sim.assemble(replace_clauses(text, inference.clauses)).verify()
    return inference


def get_declared_clauses(name):
    return [
        " ".join(str(clause).split())
        for clause in isa_sim.load(name).clauses.get_by_kind("in", "out", "expect")
    ]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.thorough] * bool(re.search(r"x\d_to_", name)))
        for name in bundled_programs.get_bundled_paths()
        if name.startswith("aphrodite/")
    ],
)
def test_infer_recovers_aphrodite_claim_from_port_widths(name):
    assert infer_and_verify(load_untyped_text(name)).clauses == get_declared_clauses(name)


@pytest.mark.parametrize(
    "name",
    [
        "wild/bitblas_u2b2_to_f16",
        "wild/cutlass_s2_to_f16",
        "wild/machete_u4b8_to_e4m3",
        "wild/marlin_e2m1_to_e4m3",
        "wild/marlin_e2m1_to_f16",
        "wild/marlin_u4_to_f16_plus_1024",
        "wild/triton_s8_to_bf16",
        "deepspeed/f32_to_bf16",
        "deepspeed/f32x2_to_f16x2",
        "deepspeed/s32_to_f16",
        "deepspeed/s64_to_f64",
    ],
)
def test_infer_recovers_formats_order_scale_and_rounding(name):
    assert infer_and_verify(load_untyped_text(name)).clauses == get_declared_clauses(name)


def test_infer_recovers_saturation_followed_by_wrapping():
    claim = "expect y == s8(s32(x, saturate=True, nan=0), wrap=True)"
    assert (
        infer_and_verify(
            load_program_text("deepspeed/f32_to_s8", removed_clauses="expect|refute|let")
        ).clauses[-1]
        == claim
    )


def test_infer_lists_deviating_encodings_and_adds_refute():
    inference = infer_and_verify(load_untyped_text("wild/marlin_e4m3_to_f16"))
    assert inference.deviations == [
        "input 0x7f (nan) deviates: the output is 0x5f80 (480)",
        "input 0xff (nan) deviates: the output is 0xdf80 (-480)",
    ]
    assert [clause.split()[0] for clause in inference.clauses] == ["in", "out", "expect", "refute"]


def test_infer_distinguishes_ties_away_from_nearest_even():
    claim = 'expect isnan(x[i]) or y[i] == e5m2(x[i], round="away")'
    assert claim in infer_and_verify(load_untyped_text("wild/triton_f16_to_e5m2")).clauses


def test_infer_emits_one_clause_per_distinct_conversion():
    inference = infer_and_verify(load_untyped_text("aphrodite/u4b8_to_f16", ("0xd480e408", "0xd480e409")))
    assert len([clause for clause in inference.clauses if clause.startswith("expect")]) == 2


def test_infer_uses_lookup_table_if_no_formula_fits():
    # The IQ4_NL table of ggml.
    table = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113]
    words = [
        int.from_bytes(bytes(value % 256 for value in table[index : index + 4]), "little")
        for index in range(0, 16, 4)
    ]
    set_clauses = "".join(f"//@ set t{index} = {word}\n" for index, word in enumerate(words))
    text = load_program_text(
        "wild/llama_cpp_table_16", ("//@ in  table: s8[16] = t0, t1, t2, t3\n", set_clauses)
    )
    assert infer_and_verify(text).clauses[-1] == f"expect y[i] == {table}[x[[0, 2, 4, 6, 1, 3, 5, 7][i]]]"


def test_infer_supports_multiple_input_ports():
    text = (
        "//@ target sm_89\n//@ in a: b32\n//@ in b: b32\n//@ out y: b16\ncvt.rn.satfinite.e4m3x2.f32 y, a, b;"
    )
    assert infer_and_verify(text).clauses[-1] == "expect y[i] == e4m3([b, a][i], saturate=True)"


def test_infer_keeps_rows_and_stride_of_buffers():
    text = """//@ target sm_80
        //@ in x: b16[2, 1] stride 4 = [p]
        //@ out y: b32[2, 1] = [q]
        .reg .b64 p, q; .reg .b16 h; .reg .b32 f;
        ld.global.b16 h, [p]; cvt.f32.f16 f, h; st.global.b32 [q+4], f;
        ld.global.b16 h, [p+4]; cvt.f32.f16 f, h; st.global.b32 [q], f;"""
    assert infer_and_verify(text).clauses[:2] == ["in x: f16[2, 1] stride 4 = [p]", "out y: f32[2, 1] = [q]"]


def test_infer_is_undecided_if_one_rare_input_deviates():
    injected_bug = "setp.eq.u32 p, word, 0x12345678; @p mov.b32 y01, 0;\n"
    text = load_untyped_text("aphrodite/u8b128_to_f16") + ".reg .pred p;" + injected_bug
    inference = infer(isa_sim.assemble(text))
    assert (inference.verdict, inference.clauses) == ("undecided", [])


def test_infer_reports_fault():
    text = "//@ target sm_80\n//@ in x: b16 = [p]\n//@ out y: b32\n.reg .b64 p; ld.global.b32 y, [p];"
    inference = infer(isa_sim.assemble(text))
    assert inference.verdict == "refuted"
    assert "out-of-bounds" in inference.counterexample.message


def test_infer_requires_input_and_output_ports():
    with pytest.raises(isa_sim.Error, match="requires an `in` and an `out`"):
        infer(isa_sim.assemble("mov.b32 r, 1;", target="sm_80"))
