"""Tests the constant folding and the other rewrites that ptxas applies to approximate instructions.

The expected values are the immediates in the machine code of ptxas 13.0, and results of the unit on an H200.
"""

import numpy as np
import pytest

import isa_sim

pytestmark = pytest.mark.filterwarnings("ignore::isa_sim.OpenValueWarning")
FOLDED, UNFOLDED = 0x3F3504F3, 0x3F3504F2  # the reciprocal square root of 2
KERNEL = """.visible .entry k(.param .u64 p, .param .f32 v) {{
  .reg .f32 c, d; .reg .u64 q; .reg .u32 n; .reg .pred more;
  ld.param.u64 q, [p]; ld.global.u32 n, [q]; {definition}
  again: rsqrt.approx.f32 d, c; sub.u32 n, n, 1; setp.gt.s32 more, n, 0; @more bra again;
  st.global.f32 [q], d; ret;
}}"""


def assemble_fragment(text, **clauses):
    return isa_sim.assemble(text, target="sm_90", in_="a: f32", out="d: b32", **clauses)


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("rcp.approx.ftz.f32 d, 6.0", 0x3E2AAAAB),
        ("rcp.approx.f32 d, 0f7F000001", 0x00400000),
        ("rcp.approx.ftz.f32 d, 0f7F000001", 0),
        ("div.full.f32 d, 5.0, 3.0", 0x3FD55556),
        ("ex2.approx.f32 d, 0.3", 0x3F9D9624),
        ("lg2.approx.f32 d, 0.3", 0xBFDE54E3),
        ("sqrt.approx.f32 d, 0.3", 0x3F0C378C),
        ("rsqrt.approx.f32 d, 0.3", 0x3FE9B1E8),
    ],
)
def test_run_folds_immediate_like_ptxas(instruction, expected):
    assert isa_sim.assemble(f"{instruction};", target="sm_90", out="d: b32").run()["d"] == expected


@pytest.mark.parametrize(
    ("definition", "expected"), [("mov.f32 c, 2.0;", FOLDED), ("ld.param.f32 c, [v];", UNFOLDED)]
)
def test_run_folds_literal_from_earlier_block_but_not_argument(definition, expected):
    text = KERNEL.format(definition=definition)
    program = isa_sim.assemble(
        text, target="sm_90", in_="n: u32 = [arg0]", out="d: b32 = [arg0]", set="arg1 = f32(2)"
    )
    assert program.run(n=np.uint32([3]))["d"] == expected


def test_proof_covers_folded_and_unfolded_result():
    text = "mov.f32 c, 2.0; rsqrt.approx.f32 d, c; mov.f32 t, a;"
    claims = [f"d == {FOLDED} or d == {UNFOLDED}", f"d == {FOLDED}", f"d == {UNFOLDED}"]
    verdicts = [assemble_fragment(text, expect=claim).verify().verdict for claim in claims]
    assert verdicts == ["proved", "refuted", "refuted"]


def test_argument_is_never_folded():
    text = "mov.f32 t, c; rsqrt.approx.f32 d, t; mov.f32 u, a;"
    assert assemble_fragment(text, set="c = f32(2)", expect=f"d == {UNFOLDED}").verify().verdict == "proved"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("rcp.approx.ftz.f32 t, a;", "rcp.approx.ftz.f32 d, t;"),
        ("ex2.approx.ftz.f32 t, a;", "div.approx.ftz.f32 d, a, t;"),
        ("div.full.f32 t, 3.0, a;", "add.f32 d, t, a;"),
        ("ex2.approx.f32 t, a;", "setp.ge.f32 p, t, 0.0; selp.b32 d, 1, 0, p;"),
    ],
)
def test_rewritten_pair_is_unspecified(first, second):
    with pytest.warns(isa_sim.OpenValueWarning):
        assemble_fragment(first + second).run(a=np.float32([1.7, np.nan]))


def test_proof_covers_division_that_loses_its_flush():
    """An H100 returns 8 for the subnormal 16, because the merged multiply has no .ftz."""
    text = "div.full.ftz.f32 t, a, 4.0; mul.f32 d, t, 2.0;"
    assert assemble_fragment(text, assume="bits(a) == 16", expect="d != 8").verify().verdict == "refuted"
