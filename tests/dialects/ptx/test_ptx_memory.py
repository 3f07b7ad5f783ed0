"""State spaces, calls, vectors and special registers, in PTX that no compiler generated."""

import re
import subprocess
from functools import partial

import pytest
from support.ptxas import is_known_to_ptxas, needs_ptxas

import isa_sim
from isa_sim import dialects

MODULE_TEMPLATE = """.version 9.0
.target {target}
.address_size 64
.global .align 4 .b8 g[16]; .const .align 4 .b8 c[16]; .shared .align 4 .b8 s[16];
.func (.param .b32 rv) f(.param .b32 fp) {{ ret; }}
.entry k(.param .u64 kp, .param .align 16 .b8 ks[16]) {{
.local .align 4 .b8 l[16]; .param .align 16 .b8 pm[16];
.reg .pred p; .reg .b8 b<9>; .reg .b16 h<9>; .reg .b32 r<9>; .reg .b64 d<9>; .reg .b128 q<9>;
.reg .v2 .b32 v, u; .reg .v4 .b16 w;
{line}
ret; }}"""
# Legality according to ptxas 13.0, which `test_legality_of_lines_matches_ptxas` checks if it is installed.
LEGAL_LINES = [
    "ld.u32 r0,[g];",
    "ld.u32 r0,[l+4];",
    "ld.local.u32 r0,[r1];",
    "ld.const.u32 r0,[r1];",
    "ld.global.u32 r0,[d1+-4];",
    "ld.global.u32 r0,[g+4+4];",
    "ld.global.nc.L1::no_allocate.L2::128B.v4.u32 {r0,r1,r2,r3},[d0];",
    "ld.volatile.shared.u8 h0,[s+1];",
    "st.global.L1::evict_last.v2.u32 [d0],{r0,1};",
    "ld.param.u32 r0,[d0];",
    "ld.param.v2.u64 {d0,d1},[ks];",
    "mov.u32 r0,c;",
    "mov.b64 d0,g+4;",
    "cvta.global.u64 d0,g+4;",
    "cvta.param.u64 d0,ks;",
    "mov.u16 h0,%tid.x;",
    "cvt.u64.u32 d0,%tid.x;",
    "mov.v2.b32 {r0,r1},{r2,r3};",
    "mov.v2.b32 v,u;",
    "mov.v4.b16 w,{h0,h1,h2,1};",
    "mov.b64 d0,v;",
    "add.u32 v.x,v.g,1;",
    "ld.global.v2.u16 v,[d0];",
    "ld.global.v2.u32 {r0,_},[d0];",
    "call (r0),f,(5);",
    "call (_),f,(r1);",
    "@p call.uni (r0),f,(r1);",
]
ILLEGAL_LINES = [
    "add.u32 r0,(r1),1;",
    "ld.u32 r0,[c];",
    "ld.u32 r0,[kp];",
    "ld.global.u32 r0,[c];",
    "ld.global.u32 r0,[r1];",
    "ld.global.u32 r0,[d1-4];",
    "ld.global.u32 r0,[16];",
    "ld.shared.L2::128B.u32 r0,[s];",
    "ld.global.cg.L1::evict_last.u32 r0,[d0];",
    "st.global.L2::128B.u32 [d0],r0;",
    "st.const.u32 [c],r0;",
    "st.param.u32 [ks],r0;",
    "st.param.u32 [d0],r0;",
    "st.u32 [d0],%tid.x;",
    "mov.u32 r0,g;",
    "add.u64 d0,g,4;",
    "cvta.local.u64 d0,g;",
    "cvta.to.global.u64 d0,g;",
    "mov.u64 d0,%tid.x;",
    "mov.u16 h0,%laneid;",
    "add.u32 r0,%tid.x,1;",
    "add.u32 r0,v,1;",
    "add.u32 r0,nowhere,1;",
    "call (r0),f,(d1);",
    "call f,(r1);",
    "call k,(d0,pm);",
    ".reg .v4 .b64 big;",
    ".local .b32 t = 1;",
    ".global .f32 t[2] = {1,2}; ld.global.f32 r0,[t];",
    ".global .u8 t[2] = {1,2,3}; ld.global.u8 r0,[t];",
]


def get_ptxas_errors(text, target, output_directory):
    (output_directory / "m.ptx").write_text(text)
    command = ["ptxas", "-O0", "-arch", target, output_directory / "m.ptx", "-o", output_directory / "out"]
    process = subprocess.run(command, capture_output=True, text=True)
    return process.returncode and (process.stderr or "failed")


@pytest.mark.parametrize("line", LEGAL_LINES)
def test_legal_line_is_assembled(line):
    program = isa_sim.assemble(MODULE_TEMPLATE.format(target="sm_90", line=line), entry="k", set="%tid.x = 0")
    assert any(step.location.line == 10 for step in program.code.steps)


@pytest.mark.parametrize("line", ILLEGAL_LINES)
def test_illegal_line_is_rejected_at_its_location(line):
    with pytest.raises(isa_sim.Error) as error_info:
        isa_sim.assemble(MODULE_TEMPLATE.format(target="sm_90", line=line), entry="k", set="%tid.x = 0")
    assert error_info.value.location.line == 10


@needs_ptxas
def test_legality_of_lines_matches_ptxas(tmp_path):
    def get_line_errors(line):
        return get_ptxas_errors(MODULE_TEMPLATE.format(target="sm_90", line=line), "sm_90", tmp_path)

    assert not get_line_errors("\n".join(LEGAL_LINES))
    assert [line for line in ILLEGAL_LINES if not get_line_errors(line)] == []


@needs_ptxas
@pytest.mark.parametrize("target", ["sm_80", "sm_100"])
@pytest.mark.thorough
def test_ptxas_accepts_all_legal_load_and_store_forms(target, tmp_path):
    def format_operand(spec):
        register_prefix = {8: "b", 16: "h", 32: "r", 64: "d", 128: "q"}[spec.format.width]
        if spec.qualifiers & {"address", "parameter"}:
            return "[d8]" if "address" in spec.qualifiers else "[pm]"
        return (
            "{" + ",".join(f"{register_prefix}{k}" for k in range(spec.count)) + "}"
            if spec.count
            else f"{register_prefix}0"
        )

    catalog = dialects.resolve_target(target)[1]
    entries = [entry for entry in catalog.entries if entry.spec_file.source.name.endswith("memory.yaml")]
    forms = [form for entry in entries for form in catalog.iter_legal_forms(entry, target)]
    forms = [form for form in forms if not form.entry.spec.undefined and is_known_to_ptxas(form)]
    lines = [f"{form.mnemonic} {', '.join(map(format_operand, form.operand_specs))};" for form in forms]
    assert len(lines) > 2000
    lines.append("add.u32 r0, h0, 1;")  # an illegal line stops ptxas after its semantic checks
    errors = get_ptxas_errors(MODULE_TEMPLATE.format(target=target, line="\n".join(lines)), target, tmp_path)
    assert (
        sorted({lines[int(line_number) - 10] for line_number in re.findall(r"line (\d+); error", errors)})
        == lines[-1:]
    )


assemble_fragment = partial(isa_sim.assemble, target="sm_80", in_="x: u32", out="y: u32", expect="y == x")


@pytest.mark.parametrize(
    ("code", "expected_fault"),
    [
        ("mov.u64 p, t; st.local.u32 [p], x;", None),
        ("cvta.local.u64 p, t; st.u32 [p], x;", None),
        ("cvta.local.u64 p, t; cvta.to.local.u64 p, p; st.local.u32 [p], x;", None),
        ("mov.u64 p, t; st.u32 [p], x;", "out-of-bounds"),
        ("mov.u64 p, t; st.shared.u32 [p], x;", "out-of-bounds"),
        ("cvta.local.u64 p, t; st.local.u32 [p], x;", "out-of-bounds"),
        ("cvta.local.u64 p, t; st.global.u32 [p], x;", "not a global address"),
        ("st.local.v2.u32 [t], {x, x};", "misaligned"),
        ("st.local.u32 [t], x; setp.eq.u32 p, x, 77; @p trap;", "traps"),
    ],
)
def test_address_is_valid_only_in_its_state_space(code, expected_fault):
    report = assemble_fragment(
        f".local .align 4 .b8 t[8]; .reg .b32 x, y; {code} ld.local.u32 y, [t];"
    ).verify()
    assert (
        report.verdict == "proved"
        if expected_fault is None
        else expected_fault in report.counterexample.message
    )


def test_local_memory_is_initially_unspecified_and_const_memory_is_read_only():
    assert not assemble_fragment(".local .b32 t; ld.local.u32 y, [t]; add.u32 y, y, x;").verify()
    report = assemble_fragment(
        ".const .b32 t = 0; cvta.const.u64 p, t; st.u32 [p], x; ld.const.u32 y, [t];"
    ).verify()
    assert "read-only" in report.counterexample.message


@pytest.mark.parametrize(
    ("declaration", "expected_words"),
    [
        (".u8 t[8] = {1, -1, 258}", [0x0002FF01, 0]),
        (".f32 t[] = {0.1, 0f3F800000}", [0x3DCCCCCD, 0x3F800000]),
        (".u16 t[2][2] = {{1, 2}, {3}}", [0x00020001, 3]),
        (".v2 .u32 t = {1 << 4, 7}", [16, 7]),
    ],
)
def test_initializer_sets_variable_contents(declaration, expected_words):
    text = f".const .align 8 {declaration}; ld.const.u64 y, [t];"
    assert isa_sim.assemble(text, target="sm_80", out="y: u32[2]").run()["y"].tolist() == [expected_words]


FUNCTIONS = """
.func (.reg .u32 r) clamp(.reg .u32 a) {
  mov.u32 r, 9; .reg .pred p; setp.gt.u32 p, a, 9; @p ret; mov.u32 r, a; mov.u32 a, 0;
}
.func stop() { exit; }
.func again() { call again; }
.extern .func outside(.param .b32 a);
.func unused() { mma.sync.aligned.m8n8k4 {a, b}, {c}, {d}, {e}; this is never read }
"""


@pytest.mark.parametrize(
    ("code", "claim"),
    [
        ("call (y), clamp, (x); add.u32 y, y, x;", "y == (min(x, 9) + x) % 2 ** 32"),
        ("call (t), clamp, (x); add.u32 t, t, 4; call (y), clamp, (t);", "y == min(x + 4, 9)"),
        ("mov.u32 y, 1; setp.ne.u32 p, x, 5; @p call (y), clamp, (x);", "y == (1 if x == 5 else min(x, 9))"),
        ("mov.u32 y, x; call stop; mov.u32 y, 0;", "y == x"),
    ],
)
def test_call_passes_arguments_and_results(code, claim):
    assert assemble_fragment(FUNCTIONS + code, expect=claim).verify()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("call again;", "recursive call to `again`"),
        ("call outside, (x);", "not a .func with a body"),
        ("call (y), p, (x), prototype;", "indirect call through `p`"),
        ("mov.u32 y, %clock;", "`%clock` is not supported"),
        ("shfl.sync.bfly.b32 y|p, x, 1, 31, -1;", "`shfl.sync.bfly.b32` involves other threads"),
        ("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {y, y}, {x, x}, {x}, {x, x};", "`mma.sync"),
        (".param .b32 p; ld.param.u32 y, [p+4];", "outside the 4 bytes of parameter `p`"),
        (".const .u8 t[2][2] = {{1}, {2, 3}}; ld.const.u8 y, [t];", "only the last row"),
        (
            ".global .u64 t = other; ld.global.u32 y, [t];",
            "initializer of `t` must consist of .u64 constants",
        ),
        (
            ".extern .shared .b8 t[]; ld.shared.u8 y, [t];",
            "`t` is dynamic shared memory, but there is no `launch`",
        ),
        (".address_size 32", "64-bit addresses"),
        (".globl .b32 t; ret;", "Did you mean `.global`"),
        (".func broken() { ret;", "unterminated function body"),
        ("/* mov.u32 y, x;", "unterminated comment"),
    ],
)
def test_unsupported_or_invalid_code_is_rejected(code, message):
    with pytest.raises(isa_sim.Error, match=message):
        assemble_fragment(FUNCTIONS + code)


def test_thread_index_is_unspecified_in_function_and_requires_clause_in_kernel():
    body = "{ .reg .b32 y, t; mov.u32 y, %laneid; mov.u32 t, %tid.x; add.u32 y, y, t; }"
    clauses = {"target": "sm_80", "out": "y: u32", "expect": "y == 0"}
    with pytest.raises(isa_sim.Error, match="the kernel reads `%laneid`, but there is no `launch` clause"):
        isa_sim.assemble(f".entry k() {body}", **clauses)
    assert isa_sim.assemble(f".entry k() {body}", **clauses, set=["%tid.x = 0", "%laneid = 0"]).verify()
    assert not isa_sim.assemble(f".func k() {body}", **clauses).verify()
    assert not isa_sim.assemble(
        f".entry k() {body}", **clauses | {"expect": "y == 3"}, set="%tid.x = 3"
    ).verify()
    kernel_with_reqntid = ".entry k() .reqntid 128, 1, 1 { .reg .b32 y; mov.u32 y, %ntid.x; }"
    assert isa_sim.assemble(kernel_with_reqntid, **clauses | {"expect": "y == 128"}).verify()


def test_debug_directives_are_ignored():
    text = """.version 8.0 .target sm_80, debug .address_size 64
    .visible .func (.param .b32 r) f(.param .b32 a) { .reg .b32 t;
      .loc 1 3 5
      ld.param.b32 t, [a]; .pragma "nounroll";
      .loc 2 9 1, function_name $L__info_string0+4, inlined_at 1 3 5
      st.param.b32 [r+0], t; }
    .file 1 "https://example.org/.entry {$0.cu"
    .section .debug_str { $L__info_string0: .b8 95, 0 }"""
    assert isa_sim.assemble(text, in_="x: u32 = a", out="y: u32 = r", expect="y == x").verify()


@pytest.mark.parametrize(
    "transfer_code",
    [
        "st.local.f32 [t], p; ld.local.f32 q, [t];",
        "st.param.v2.f32 [m], {c, p}; ld.param.f32 q, [m+4];",
        "call (q), same, (p);",
        "mov.v2.f32 v, {p, c}; mov.f32 q, v.x;",
        "mov.b32 {lo, hi}, p; st.local.b16 [t], lo; st.local.b16 [t+2], hi; ld.local.f32 q, [t];",
        "st.local.f32 [t], 0f00000000; @yes st.local.f32 [t], p; ld.local.f32 q, [t];",
        "st.local.f32 [t], 0f00000000; @!yes bra over; st.local.f32 [t], p; over: ld.local.f32 q, [t];",
        "mov.u64 at, t; @yes add.u64 at, at, 4; st.local.f32 [at], p; ld.local.f32 q, [t+4];",
        "mov.u64 at, t; @yes add.u64 at, at, 4; st.local.f32 [t+4], p; ld.local.f32 q, [at];",
        "mov.u32 n, 0; again: mov.f32 q, p; add.u32 n, n, 1; setp.lt.u32 more, n, 3; @more bra again;",
    ],
)
def test_product_remains_fusable_through_copies_memory_and_calls(transfer_code):
    text = f""".func (.reg .f32 r) same(.reg .f32 a) {{ mov.f32 r, a; }}
        .local .align 4 .b8 t[8]; .param .align 8 .b8 m[8]; .reg .v2 .f32 v;
        setp.eq.u32 yes, k, 1; selp.b32 k, k, k, yes; MUL.f32 p, a, b; {transfer_code} add.f32 y, q, c;"""
    clauses = {"in_": ["a: f32", "b: f32", "c: f32", "k: u32"], "assume": "k == 1"}
    assemble_program = partial(assemble_fragment, **clauses, out="y: f32", expect="y == f32(f32(a * b) + c)")
    assert any(
        "fused" in name for name in assemble_program(text.replace("MUL", "mul")).verify().counterexample.open
    )


@pytest.mark.parametrize(
    "code",
    [
        "mul.f16 p, a, b; add.f16 y, p, x;",
        ".local .b16 t; mul.f16 p, a, b; st.local.b16 [t], p; ld.local.b16 q, [t]; add.f16 y, q, x;",
        ".param .b32 t; mul.f16 p, a, b; st.param.b16 [t+2], p; ld.param.b16 q, [t+2]; add.f16 y, q, x;",
        "mov.b32 c, {a, a}; mov.b32 d, {b, b}; mul.f16x2 p, c, d; add.f16x2 y, p, x;",
        "mul.f16 p, a, b; neg.f16 p, p; sub.f16 y, x, p;",
    ],
)
def test_product_of_constants_remains_fusable(code):
    clauses = {"in_": "x: f16", "out": "y: f16", "set": ["a = f16(1 / 3)", "b = f16(3)"]}
    assemble_program = partial(assemble_fragment, **clauses, expect="y == f16(f16(f16(1 / 3) * 3) + x)")
    assert any("fused" in name for name in assemble_program(code).verify().counterexample.open)
    assert assemble_program(code.replace("mul.", "mul.rn.")).verify()
