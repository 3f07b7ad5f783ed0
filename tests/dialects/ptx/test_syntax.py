"""PTX syntax, constant expressions and instruction legality match ptxas."""

import random

import pytest
from support.ptxas import (
    DECLARATIONS,
    find_rejected_lines,
    format_instruction,
    is_known_to_ptxas,
    needs_ptxas,
)

import isa_sim
from isa_sim import dialects


def run_fragment(text, width=32):
    return int(isa_sim.assemble(text, target="sm_90", out=f"d: b{width}").run()["d"][0])


@pytest.mark.parametrize(
    ("constant", "expected"),
    [
        ("(0xf0 & 0xcc) | 0xaa", 0xEA),
        ("010 + 0b11", 11),
        ("1 + 2 * 3 << 1", 14),
        ("-7 / 2", 2**32 - 3),
        ("-1 >> 60", 2**32 - 1),
        ("-1U >> 60", 15),
        ("!0 + ~0", 0),
        ("(1 ? -1 : 2U) / 5", 0),
        ("0f3F800000", 0x3F800000),
    ],
)
def test_constant_expression_has_ptxas_value(constant, expected):
    assert run_fragment(f"mov.b32 d, {constant};") == expected


def test_float_literal_is_encoded_in_operand_type():
    assert run_fragment("mov.f32 d, 0.1;") == 0x3DCCCCCD
    assert run_fragment("mov.f32 d, 0d3FF8000000000000;") == 0x3FC00000
    assert run_fragment("mov.f64 d, -1.5e0;", 64) == 0xBFF8 << 48


def test_loop_with_nested_scope_vectors_and_predicates_swaps_halves():
    text = """
        .reg .b32 d, %r<2>; .reg .pred p;
        mov.b32 %r0, 0x11223344; mov.b32 %r1, 0;
        again: { .reg .b16 lo, hi; .reg .b32 %r1;
                 mov.b32 {lo, hi}, %r0; mov.b32 %r1, {hi, lo}; mov.b32 %r0, %r1; }
        add.u32 %r1, %r1, 1; setp.eq.u32 p, %r1, 3; @!p bra again;  /* three swaps */
        @p mov.b32 d, %r0;"""
    assert run_fragment(text) == 0x33441122


@pytest.mark.parametrize(
    "text",
    [
        ".local .b32 t; mov.b32 a, 0x1234; st.local.b32 [ t + 0 ], { a }; ld.local.b32 { d }, [ t + 0 ];",
        ".local .b8 t; .reg .b32 a, d; mov.b32 a, 0x34; st.local.b8 [t], { a }; ld.local.u8 { d }, [t];"
        "add.u32 { d }, { d }, { 0x1200 };",
        ".reg .u32 a, d; mov.u32 a, 0x3412; prmt.b32 d, a, 0, 0x4401;",
        ".local .b64 t; .reg .f32 a; .reg .u32 d; mov.b32 a, 0x1234; st.local.v2.u32 [t], {a, a};"
        "ld.local.v2.f32 {d, _}, [t];",
    ],
)
def test_single_element_braces_and_typed_registers_are_accepted(text):
    assert run_fragment(text) == 0x1234


def test_prmt_does_not_mask_selector_unlike_byte_perm():
    assert run_fragment("prmt.b32 d, 0x80, 0, 0x4448;") == 0xFF


@pytest.mark.parametrize(
    ("line", "column", "message", "hint"),
    [
        ("ctv.rn.f64.f32 w, a;", 1, "unknown instruction `ctv`", "`cvt.f64.f32`"),
        ("cvt.rn.f64.f32 w, a;", 1, "widening is exact", "`cvt.f64.f32`"),
        ("prmt.b32.f4x d, a, a, a;", 1, "no modifier `.f4x`", "`prmt.b32.f4e`"),
        ("add.u32 d, a, bais;", 15, "unknown register `bais`", "`bias`"),
        ("add.u32 d, a;", 1, "takes 3 operands", "add.u32 d, a, b"),
        ("add.u32 d, a, w;", 15, "`w` is .b64", ".b32"),
        ("add.f16x2 d, a, 0x3c003c00;", 17, "cannot be this constant", "mov"),
        ("cvt.rn.satfinite.e2m1x2.f32 d, a, a;", 1, "sm_90 does not support", "sm_100a"),
        ("sin.approx.f32 d, a;", 1, "cannot be emulated", ""),
        ("bra nowhere;", 5, "nowhere", ""),
    ],
)
def test_error_reports_location_message_and_hint(line, column, message, hint, run_isa_sim):
    text = f"//@ target sm_90\n.reg .b32 a, d, bias; .reg .b64 w;\n{line}\n"
    process = run_isa_sim("verify", "-", input=text)
    assert process.returncode == 2 and f"<stdin>:3:{column}: " in process.stderr
    assert message in process.stderr and hint in process.stderr


@needs_ptxas
@pytest.mark.parametrize("target", ["sm_75", "sm_80", "sm_90", "sm_100a", "sm_120a"])
@pytest.mark.thorough
def test_legality_of_sampled_forms_matches_ptxas(target, case_multiplier, tmp_path):
    _, catalog = dialects.resolve_target(target)
    rng, lines = random.Random(target), []
    for entry in catalog.entries:
        mnemonics = entry.mnemonics if entry.spec.body else []
        for mnemonic, choice_bindings in rng.sample(mnemonics, min(len(mnemonics), 12 * case_multiplier)):
            form = catalog.build_form(entry, mnemonic, choice_bindings, target)
            if form.is_selected and not form.illegal_reason and is_known_to_ptxas(form):
                lines.append(format_instruction(form))

    def is_rejected(line):
        try:
            isa_sim.assemble(f"{DECLARATIONS}\n{line}\nend: ret;", target=target, launch="block=32")
        except isa_sim.Error:
            return True
        return False

    rejected_by_ptxas = find_rejected_lines(lines, target, tmp_path)
    mismatches = [
        line for index, line in enumerate(lines) if is_rejected(line) != (index in rejected_by_ptxas)
    ]
    assert len(lines) > 400
    assert mismatches == []
