"""Tests of the ports that the claim and the declarations of PTX determine. They need no compiler."""

import pickle
from functools import partial

import numpy as np
import pytest

import isa_sim

assemble_ptx = partial(isa_sim.assemble, target="sm_80")
NARROW_FUNCTION = """
.func (.param .b32 result) narrow(.param .f32 x, .param .u32 unused) {
    .reg .f32 value; .reg .b16 half;
    ld.param.f32 value, [x]; cvt.rn.f16.f32 half, value; st.param.b16 [result], half; ret;
}"""
COPY_WORDS = """
.reg .b64 p, q; .reg .b32 a, b;
ld.global.v2.b32 {a, b}, [p]; st.global.v2.b32 [q], {a, b};
"""


def list_port_clauses(program):
    return [str(port.clause) for port in program.bindings.ports]


def test_typed_ptx_parameter_and_rounding_need_no_port_clause():
    program = assemble_ptx(NARROW_FUNCTION, expect="ret == f16(x)")
    assert program.verify().notes[:2] == [
        "inferred `in x: f32 = arg0` (format from `.f32`)",
        "inferred `out ret: f16 = ret` (format from the claim)",
    ]
    assert program.run(x=np.float32([1.5]))["ret"].tolist() == [1.5]
    assert list_port_clauses(pickle.loads(pickle.dumps(program))) == list_port_clauses(program)


def test_float_registers_determine_formats_and_sizes():
    text = ".reg .f32 a, b; .reg .f16x2 pair; cvt.rn.f16x2.f32 pair, b, a;"
    program = assemble_ptx(text, in_="x = a, b", out="y = pair", expect="y[i] == f16(x[i])")
    assert list_port_clauses(program) == ["in x: f32[2] = a, b", "out y: f16[2] = pair"]


def test_float_constraint_determines_the_format_of_an_asm_operand():
    text = 'asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(v));'
    program = assemble_ptx(text, in_="x = v", out="y = %0", expect="y == f16(x)")
    assert list_port_clauses(program) == ["in x: f32 = v", "out y: f16 = %0"]


@pytest.mark.parametrize(
    ("input_clause", "claim", "expected_shapes"),
    [
        ("x: u32[2] = [p]", "y[i] == x[i]", [(2,), (2,)]),
        ("x: u32 = [p]", "y[k] == x[k] for k in range(2)", [(2,), (2,)]),
        ("x: u32[4] = [p]", "y[i // 2] == x[i] or i > 1", [(4,), (2,)]),
        ("x: u32 = [p]", "k > 1 or y[k] == x[k] for k in range(9)", [(2,), (2,)]),
        ("x: u32 = [p]", "y[r, c] == x[r][c] for r in range(3) for c in range(2)", [(3, 2), (3, 2)]),
        ("x: u32 = [p]", "y[0] == x[bits(x[0]) & 7]", [(8,), (1,)]),
        ("x: u32 = [p]", "y == x", [(), ()]),
    ],
)
def test_claim_determines_sizes(input_clause, claim, expected_shapes):
    program = assemble_ptx(COPY_WORDS, in_=input_clause, out="y: u32 = [q]", expect=claim)
    assert [port.shape for port in program.bindings.ports] == expected_shapes


def test_size_inference_follows_let_and_applies_to_assumptions():
    clauses = {"let": "pair(k) = x[2 * k] + x[2 * k + 1]", "assume": "x[i] < 9"}
    claim = "y[k] == pair(k) for k in range(3)"
    program = assemble_ptx(COPY_WORDS, in_="x: u32 = [p]", out="y: u32 = [q]", expect=claim, **clauses)
    assert [port.shape for port in program.bindings.ports] == [(6,), (3,)]


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ({"expect": "y[i] == x[i]"}, r"size of `x`.*`in x: u32\[N\] = \[p\]`"),
        ({"expect": ["y[i] == x[i]", "y[0] == x[0]"]}, "no port that `i` indexes has a size"),
        ({"expect": "y[0] == max(x)"}, "size of `x`: the claim uses it as a whole"),
        ({"expect": "y[0] == x[x[0]]"}, "an index ranges from 0 to 4294967295"),
        ({"expect": "y[r] == x[r, 3] for r in range(2)"}, r"only some of its columns.*\[ROWS, COLUMNS\]"),
        ({"in_": "x = [p]", "expect": "y == u32(x)"}, r"format of `x`.*`in x: FORMAT = \[p\]`"),
        ({"out": "y = [q]", "expect": "y == x"}, "does not equate it with a rounded value"),
        ({"out": "y = [q]", "expect": "y == (f16(x) if x else bf16(x))"}, "`out y: f16 .* or `out y: bf16"),
        ({"in_": "x = a", "expect": "y == x"}, r"its type `\.b32` does not determine one"),
    ],
)
def test_ambiguous_part_is_an_error_that_shows_the_clause(clauses, message):
    with pytest.raises(isa_sim.Error, match=f"(?s){message}"):
        assemble_ptx(COPY_WORDS, **{"in_": "x: u32 = [p]", "out": "y: u32 = [q]"} | clauses)


def test_fault_in_a_buffer_of_inferred_size_has_a_hint():
    report = assemble_ptx(
        COPY_WORDS, in_="x: u32 = [p]", out="y: u32[2] = [q]", expect="y[0] == x[0]"
    ).verify()
    assert report.verdict == "refuted"
    assert "state its size as in `in x: u32[N] = [p]`" in str(report)


def test_port_that_is_narrower_than_its_register_has_a_hint():
    clauses = {"out": "y: u32", "expect": "y == k"}
    report = assemble_ptx("mov.b32 y, word;", in_="k: u4 = word", **clauses).verify()
    assert report.counterexample.to_json()["hints"] == [
        "bits 4 to 31 of `word` are unspecified, because `k` has only 4 bits; "
        "to set them, write `in k: u4` and `set word = k`"
    ]
    assert assemble_ptx("mov.b32 y, word;", in_="k: u4", set="word = k", **clauses).verify()
    assert (
        not assemble_ptx("and.b32 y, word, 7;", in_="k: u4 = word", **clauses).verify().counterexample.hints
    )
