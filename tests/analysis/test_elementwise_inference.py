"""Tests of `infer` for elementwise kernels."""

import pytest

import isa_sim
from isa_sim.analysis.inference.index_fitting import fit_index

KERNEL_TEMPLATE = """
.entry kernel(.param .u64 x, .param .u64 y, .param .f32 s, .param .u32 n) {{
    .reg .b32 i, count, a, b; .reg .b64 p, q; .reg .f32 v, w, factor; .reg .b16 h; .reg .pred skip;
    mov.u32 i, %tid.x;  ld.param.u32 count, [n];  setp.ge.s32 skip, i, count;  @skip ret;
    ld.param.u64 p, [x];  ld.param.u64 q, [y];  ld.param.f32 factor, [s];
    {body}
}}"""
LOAD_FLOAT = "mad.wide.u32 p, i, 4, p; ld.global.f32 v, [p];"
STORE_HALF = "mad.wide.u32 q, i, 2, q; cvt.rn.f16.f32 h, v; st.global.b16 [q], h;"
UNPACK_NIBBLES = """
mad.wide.u32 p, i, 1, p; ld.global.u8 a, [p]; shr.u32 b, a, 4; and.b32 a, a, 15;
sub.s32 a, a, 8; sub.s32 b, b, 8;
cvt.rn.f32.s32 v, b; cvt.rn.f32.s32 w, a; mad.wide.u32 q, i, 8, q; st.global.v2.f32 [q], {v, w};"""
QUANTIZE = """mul.rn.f32 v, v, factor; max.f32 v, v, -127.0; min.f32 v, v, 127.0; cvt.rzi.s32.f32 a, v;
mad.wide.u32 q, i, 1, q; st.global.u8 [q], a;"""
# The analysis of bits cannot bound `a - (a - min(a, 15))`, so it seems to reach the upper nibble.
PACK_NIBBLES = """mad.wide.u32 p, i, 2, p; ld.global.u8 a, [p]; ld.global.u8 b, [p + 1];
min.u32 b, b, 15; shl.b32 b, b, 4; min.u32 count, a, 15; sub.u32 count, a, count; sub.u32 a, a, count;
or.b32 a, a, b; mad.wide.u32 q, i, 1, q; st.global.u8 [q], a;"""
SCALAR_PORTS = ["s: f32 = arg2", "n: s32 = arg3"]


def assemble_kernel(body, input_ports, output_port, **clauses):
    text = KERNEL_TEMPLATE.format(body=body)
    clauses |= {"in_": input_ports, "out": output_port}
    return isa_sim.assemble(text, target="sm_80", launch="block=128", **clauses)


@pytest.mark.parametrize(
    ("indices", "expected"),
    [
        ([3, 5, 7, 9], "i * 2 + 3"),
        ([3, 2, 1, 0], "3 - i"),
        ([1, 0, 3, 2], "i ^ 1"),
        ([0, 0, 0, 1, 1, 1], "i // 3"),
        ([0, 1, 2, 0, 1, 2], "i % 3"),
        ([0, 2, 4, 1, 3, 5], "i // 3 + i % 3 * 2"),
        ([0, 2, 3, 1, 4, 6, 7, 5], "i // 4 * 4 + [0, 2, 3, 1][i % 4]"),
        ([index * index for index in range(100)], None),
    ],
)
def test_fit_index(indices, expected):
    assert fit_index(indices) == expected


@pytest.mark.parametrize(
    ("body", "input_ports", "output_port", "settings", "expected"),
    [
        pytest.param(
            f"{LOAD_FLOAT} mul.rn.f32 v, v, factor; {STORE_HALF}",
            ["x: f32[128] = [arg0]", *SCALAR_PORTS],
            "y: f16[128] = [arg1]",
            [],
            "i >= n or y[i] == f16(f32(x[i] * s))",
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            f"{LOAD_FLOAT} mul.rn.f32 v, v, 0.1; {STORE_HALF}",
            ["x: b32[100] = [arg0]"],
            "y: b16[128] = [arg1]",
            ["arg3 = 100"],
            "y[i] == f16(f32(x[i] * f32(0.1))) for i in range(100)",
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            LOAD_FLOAT + QUANTIZE,
            ["x: f32[4, 32] = [arg0]", SCALAR_PORTS[0]],
            "y: s8[4, 32] = [arg1]",
            ["arg3 = 128"],
            'y[r, c] == s8(min(max(f32(x[r, c] * s), -127), 127), round="zero", nan=-127) '
            "for r in range(4) for c in range(32)",
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            PACK_NIBBLES,
            ["x: u8[256] = [arg0]"],
            "y: u8[128] = [arg1]",
            ["arg3 = 128"],
            "y[i] == min(x[i], 15)",
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            UNPACK_NIBBLES,
            ["x: u8[128] = [arg0]"],
            "y: f32[256] = [arg1]",
            ["arg3 = 128"],
            "y[i] == x[i ^ 1] - 8",
        ),
    ],
)
def test_printed_clauses_are_proved(body, input_ports, output_port, settings, expected):
    clauses = isa_sim.infer(assemble_kernel(body, input_ports, output_port, set=settings)).clauses
    assert clauses[-1] == f"expect {expected}"
    text = "".join(f"//@ {clause}\n" for clause in clauses) + KERNEL_TEMPLATE.format(body=body)
    assert isa_sim.assemble(text, target="sm_80", launch="block=128", set=settings).verify()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("ld.global.f32 w, [p + 4]; add.rn.f32 v, v, w;", "not elementwise: y[0] depends on x[0], x[1]"),
        pytest.param(
            "setp.eq.u32 skip, i, 77; @skip neg.f32 v, v;",
            "is false at i = 77",
            marks=pytest.mark.thorough,
        ),
    ],
)
def test_kernel_without_one_formula_is_undecided(body, reason):
    program = assemble_kernel(
        LOAD_FLOAT + body + STORE_HALF, "x: f32[129] = [arg0]", "y: f16[128] = [arg1]", set="arg3 = 128"
    )
    inference = isa_sim.infer(program)
    assert (inference.verdict, inference.clauses) == ("undecided", [])
    assert reason in inference.reason


@pytest.mark.thorough
@pytest.mark.parametrize("guard", ["i > n", "i + 1 >= n"])
def test_count_guard_is_not_assumed_beyond_its_bound(guard):
    ports = ["x: f32[128] = [arg0]", SCALAR_PORTS[1]]
    claim = f"{guard} or y[i] == f16(x[i])"
    report = assemble_kernel(LOAD_FLOAT + STORE_HALF, ports, "y: f16[128] = [arg1]", expect=claim).verify(
        timeout=20
    )
    assert report.verdict == ("refuted" if guard == "i > n" else "proved")


@pytest.mark.thorough
def test_unspecified_intermediate_rounding_gives_both_results():
    ports = {"in_": ["x: f16 = v0", "s: f32 = v1"], "out": "y: f16 = v2"}
    program = isa_sim.assemble("v_fma_mixlo_f16 v2, v0, v1, 0 op_sel_hi:[1,0,0]", target="gfx950", **ports)
    assert isa_sim.infer(program).clauses[-1] == "expect y in [f16(x * s + 0), f16(f32(x * s + 0))]"
