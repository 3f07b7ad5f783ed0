"""Tests of the front ends for inline assembly in C statements and in template strings."""

import re
import shutil
import subprocess
from functools import partial

import pytest

import isa_sim

assemble_ptx = partial(isa_sim.assemble, target="sm_80")
assemble_amd = partial(isa_sim.assemble, target="gfx942")
assemble_ipu = partial(isa_sim.assemble, target="ipu21")
COPY_CLAUSES = {"in_": "x: u32 = %1", "out": "y: u32 = %0", "expect": "y == x"}

UNPACK_SOURCE = r"""
#define MAGIC 0x6400'6400u
static constexpr uint32_t table = (0xf0 & 0xcc) | 0xaa;  // (a & b) | c
const int low = 0x000f000f, bias = MAGIC + 0x00080008;
asm volatile("{.reg .b32 t;\n\t"  /* "not this" */
             "lop3.b32 t, %1, %2, %3, %4; " ""
             "sub.f16x2 %0, t, %5;}\n"
             : "=r"(h[0]) : "r"(q >> (2 * i)), "n"(low), "n"(MAGIC), "n"(table), "r"(bias) : "memory");
"""
UNPACK_CLAUSES = {"in_": "x: u4b8[8] = %1", "out": "y: f16[2] = %0", "expect": "y[i] == x[4 * i]"}


def test_constants_resolve_to_preceding_definitions():
    report = assemble_ptx(UNPACK_SOURCE, **UNPACK_CLAUSES).verify()
    assert report and {"with table = 0xea", "with low = 0xf000f", "with %5 = 0x64086408"} <= set(report.notes)


@pytest.mark.parametrize(
    "text",
    [
        UNPACK_SOURCE.replace("\n", "\r\n").replace("// (a", "// (é"),
        "\ufeff" + UNPACK_SOURCE.rstrip(";\n"),
        UNPACK_SOURCE.replace(r"\n", r"\\n").replace(r"\t", r"\\t"),
        f'code = """{UNPACK_SOURCE}"""',
        UNPACK_SOURCE.replace("asm volatile", "#define UNPACK(q) __asm__ __volatile__").replace(
            "\n      ", " \\\n"
        ),
        UNPACK_SOURCE.replace('"lop3.b32 t, %1, %2, %3, %4; "', 'R"(lop3.b32 t, %1,\n %2, %3, %4;)"'),
        UNPACK_SOURCE.replace("t, %1, %2,", "t, %1, \\\n%2,"),
        f"template <int i> __device__ void unpack(int q, int* h) {{ {UNPACK_SOURCE} }}",
    ],
)
def test_equivalent_source_forms_are_proved(text):
    assert assemble_ptx(text, **UNPACK_CLAUSES).verify()


def test_ports_can_refer_to_operands_by_c_expression():
    assert assemble_ptx(
        UNPACK_SOURCE, **UNPACK_CLAUSES | {"in_": "x: u4b8[8] = q >> (2*i)", "out": "y: f16[2] = h[0]"}
    ).verify()
    assert assemble_ptx(
        'asm("not.b32 %0, %1;" : "=r"(v) : "r"(v));', in_="x: s32 = v", out="y: s32 = v", expect="y == -1 - x"
    ).verify()


def test_define_and_set_clauses_override_source_constants():
    assert not assemble_ptx(UNPACK_SOURCE, **UNPACK_CLAUSES, define="low=0x000f0007").verify()
    assert not assemble_ptx(UNPACK_SOURCE, **UNPACK_CLAUSES, define="MAGIC=0").verify()
    assert not assemble_ptx(UNPACK_SOURCE, **UNPACK_CLAUSES, set="bias = 0x64006400").verify()
    assert assemble_ptx(
        UNPACK_SOURCE.replace("static constexpr", "// "), **UNPACK_CLAUSES, define="table=234"
    ).verify()


@pytest.mark.parametrize(
    ("old", "new", "message", "expected_span"),
    [
        ("sub.f16x2", "sbu.f16x2", "unknown instruction `sbu`", "sbu.f16x2"),
        ("t, %5;", "t, %6;", "no operand `%6`", "%6"),
        ('"r"(bias)', '"n"(bias)', "cannot be this constant", "%5"),
        ('"r"(bias)', '"h"(bias)', "`%5` is .b16", "%5"),
        ('"n"(table)', '"r"(table)', "must be a constant", "%4"),
        ('"n"(table)', '"n"(lut)', "-D lut=VALUE", '"n"'),
        ('"r"(bias)', '"m"(bias)', "constraint `m`", '"m"'),
        ('"=r"', '"r"', "starts with `=` or `+`", '"r"'),
        ('%4; " ""', '%4; " SUFFIX', "Macros are not expanded", "SUFFIX"),
        ("%4; ", "%4 ", "unexpected `sub`", "sub"),
        ('"memory");', '"memory";', "unclosed `(`", "("),
    ],
)
def test_errors_are_located_in_the_original_source(old, new, message, expected_span):
    text = UNPACK_SOURCE.replace(old, new)
    with pytest.raises(isa_sim.Error, match=re.escape(message)) as error_info:
        assemble_ptx(text, **UNPACK_CLAUSES)
    location = error_info.value.location
    assert text.split("\n")[location.line - 1][location.column - 1 :][: location.length] == expected_span


# The value that nvcc 13.0 emits for each expression as an "n" operand. A test below compares them with nvcc.
EXPECTED_CONSTANTS = {
    "0xffffff00": -256,
    "~0u >> 4": 0x0FFFFFFF,
    "~0 >> 4": -1,
    "0xffffffffull << 4": 0xFFFFFFFF0,
    "(uint8_t)0x1ea": -22,
    "(unsigned short)-1 + 1": 65536,
    "static_cast<uint32_t>(-8) / 2": 0x7FFFFFFC,
    "-7 / 2 * 10 + -7 % 2": -31,
    "-1 < 0u": 0,
    "-1 < 4294967295": 1,
    "010 + 0b11 + int{2}": 13,
    "1 | 2 << 3 & 24 ^ 1": 17,
    "!3 ? 1 : true ? 2u : -1": 2,
    "TWO_PLUS_ONE * 2": 4,
    "byte + pair[1]": 0xEA + 7,
}
DEFINITIONS = (
    "#define TWO_PLUS_ONE 2 + 1\nconstexpr unsigned char byte = 0x1ea; constexpr int pair[2] = {5, 7};\n"
)


@pytest.mark.parametrize(("expression", "value"), EXPECTED_CONSTANTS.items())
def test_constant_expressions_follow_c_type_rules(expression, value):
    program = assemble_ptx(
        f'{DEFINITIONS} asm("mov.b64 %0, %1;" : "=l"(y) : "n"({expression}));', out="y: s64"
    )
    assert program.run()["y"].tolist() == [value]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_expected_constants_match_nvcc_output(tmp_path):
    body = "".join(f'asm volatile("// value %0" :: "n"({expression}));' for expression in EXPECTED_CONSTANTS)
    (tmp_path / "c.cu").write_text(f"#include <stdint.h>\n{DEFINITIONS} __global__ void k() {{ {body} }}")
    subprocess.run(["nvcc", "-w", "-ptx", "c.cu"], cwd=tmp_path, check=True)
    emitted_values = re.findall(r"// value (\S+)", (tmp_path / "c.ptx").read_text())
    assert list(map(int, emitted_values)) == list(EXPECTED_CONSTANTS.values())


@pytest.mark.parametrize(
    ("preamble", "value"),
    [
        ("const int k = 1;", 1),
        ("int k = 1;", 1),
        ("const int k = 1; { const int k = 2; } {", 1),
        ("const int k = 1; { const int k = 2;", 2),
        ("const int j = 1, k = j + 2; { const int j = 9;", 3),
        ("const int k = 1; f(x & k); if (x & k) {", 1),
        ("int k = 1; k += step;", None),
        ("int k = 1; update(&k);", None),
        ("{ const int k = 1; }", None),
        ("const int k = 1; void f(int k) {", None),
        ("const int k = 1; void f(const int& k) {", None),
        ("const int k = 1; void f(const Word& k) {", None),
        ("const int k = 1; template <int k> void f() {", None),
        ("const int k = 1; { auto [j, k] = f();", None),
        ("const int k = 1; { const int k(2);", None),
        ("void f(const int k = 1) {", None),
        ("for (int k = 0; k < 4; ++k) {", None),
        ("#if A\nconst int k = 1;\n#else\nconst int k = 2;\n#endif\n", None),
        ("#if A\n#define k 1\n#else\n#define k 2\n#endif\n", None),
        ("const Word k = 1;", None),
        ("const int k = f(1);", None),
        ("const int k = 1 / 0;", None),
        ("#define k k\n", None),
    ],
)
def test_operand_is_initialized_only_if_its_constant_is_certain(preamble, value):
    text = f'{preamble} asm("mov.b32 %0, %1;" : "=r"(y) : "r"(k));'
    set_clauses = [clause.body.text for clause in assemble_ptx(text, out="y: u32").clauses.get_by_kind("set")]
    assert set_clauses == ([] if value is None else [f"%1 = {value:#x}"])


@pytest.mark.parametrize(
    ("text", "bits"), [("-240.0f", 0xC3700000), ("-0.f", 1 << 31), ("1.00000005960464478f", 0x3F800001)]
)
def test_float_literals_are_rounded_to_f32(text, bits):
    program = assemble_ptx(f'asm("mov.b32 %0, %1;" : "=r"(y) : "f"({text}));', out="y: u32")
    assert program.run()["y"].tolist() == [bits]


def test_define_is_converted_to_the_type_of_its_variable():
    text = 'constexpr float top = fnuz ? 240.0f : 448.0f; asm("mov.f32 %0, %1;" : "=f"(y) : "f"(top));'
    for define, value in (("fnuz", 240), ("fnuz=0", 448), ("top=6", 6)):
        assert assemble_ptx(text, out="y: f32", define=define).run()["y"].tolist() == [value]


def test_tied_and_named_operands_are_bound():
    text = 'asm("add.u32 %[sum], %1, %[step];" : [sum] "=r"(s) : "0"(a), [step] "r"(b));'
    assert assemble_ptx(
        text, in_=["a: u8", "x: u8 = %2"], out="y: u8 = %0", expect="y == (a + x) % 256"
    ).verify()


SEQUENCE_SOURCE = r"""
const uint32_t mask = 0x000f000f;
asm("lop3.b32 %0, %1, %2, 0x64006400, 0xea;" : "=r"(h[0]) : "r"(q), "r"(mask));
uint32_t upper;
asm("shr.u32 %0, %1, 4;" : "=r"(upper) : "r"(q));
asm("lop3.b32 %0, %1, %2, 0x64006400, 0xea;" : "=r"(h[1]) : "r"(upper), "r"(mask));
static constexpr uint32_t bias = 0x64086408;
asm("sub.f16x2 %0, %1, %2;" : "=r"(h[0]) : "r"(h[0]), "r"(bias));
asm("sub.f16x2 %0, %0, %1;" : "+r"(h[1]) : "r"(bias));
"""
SEQUENCE_CLAUSES = {
    "in_": "x: u4b8[8] = q",
    "out": "y: f16[4] = h[0], h[1]",
    "expect": "y[i] == x[[0, 4, 1, 5][i]]",
}


def test_consecutive_statements_share_variables():
    assert assemble_ptx(SEQUENCE_SOURCE, **SEQUENCE_CLAUSES).verify()
    assert not assemble_ptx(SEQUENCE_SOURCE, **SEQUENCE_CLAUSES, entry="3-8").verify()
    assert assemble_ptx(SEQUENCE_SOURCE, **COPY_CLAUSES | {"expect": "y == x >> 4"}, entry="5").verify()


@pytest.mark.parametrize(
    "replacement",
    [
        ("uint32_t upper;", "q >>= 4;"),
        ("uint32_t upper;", "if (wide)"),
        ("uint32_t upper;", "uint32_t& upper = h[0];"),
        ("uint32_t upper;", "uint32_t upper = q++;"),
        ("uint32_t upper;", "uint32_t upper = touch(h);"),
        ("uint32_t upper;", "#ifdef WIDE"),
        ("0x000f000f;", "0x000f000f; if (wide)"),
        ('"r"(upper), "r"(mask)', '"r"(upper >> 4), "r"(mask)'),
        ('"r"(upper), "r"(mask)', '"r"(q++), "r"(mask)'),
    ],
)
def test_c_code_between_statements_is_rejected(replacement):
    with pytest.raises(isa_sim.Error, match="--entry LINE"):
        assemble_ptx(SEQUENCE_SOURCE.replace(*replacement), **SEQUENCE_CLAUSES)


def test_invalid_operand_or_line_in_a_sequence_lists_valid_choices():
    with pytest.raises(isa_sim.Error, match=r"The operands are .*h\[0\].*--entry LINE"):
        assemble_ptx(SEQUENCE_SOURCE, **COPY_CLAUSES)
    with pytest.raises(isa_sim.Error, match="lines: 3, 5, 6, 8, 9"):
        assemble_ptx(SEQUENCE_SOURCE, entry="4")


WIDEN_CLAUSES = {"in_": "x: e5m2[4] = $2", "out": "y: f16[4] = $0, $1", "expect": "y[i] == x[i]"}
WIDEN_TEMPLATE = "prmt.b32 $0, 0, $2, 0x5140; prmt.b32 $1, 0, $2, 0x7362;"


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        (WIDEN_TEMPLATE, {}),
        (WIDEN_TEMPLATE + '  // it\'s "fine"', {"constraints": "=&r,=r,r"}),
        ('"{ \\n"\n"prmt.b32 $0, 0, $2, 0x5140; \\n\\t" // low\n"prmt.b32 ${1}, 0, $2, 0x7362; }"', {}),
        (
            f"y = tl.inline_asm_elementwise(\n  # it's $0\n"
            f'  asm="""{WIDEN_TEMPLATE}""", constraints=("=&r,=r," "r"), pack=4)',
            {},
        ),
        (f"call(constraints='=&r,=r,r,~{{memory}}', asm='{WIDEN_TEMPLATE}')", {}),
        (
            'call(f"{{ prmt.b32 $0, 0, $2, {low}; prmt.b32 $1, 0, $2, 0x7362; }}", "=&r,=r,r")',
            {"define": "low=0x5140"},
        ),
        (f'a = call("mov.b32 $0, $1;", "=r,r")\nb = call("{WIDEN_TEMPLATE}", "=&r,=r,r")', {"entry": "2"}),
    ],
)
def test_triton_template_forms_are_proved(text, clauses):
    assert assemble_ptx(text, **WIDEN_CLAUSES, **clauses).verify()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'call("{WIDEN_TEMPLATE}", "=r,=h,r")', r"`\$1` is .b16"),
        (f'call("{WIDEN_TEMPLATE}", "=r,r")', r"no operand `\$2`"),
        (f'"{WIDEN_TEMPLATE}" + more', "builds it at run time"),
        (f'f"{WIDEN_TEMPLATE} {{more}}"', "-D more=VALUE"),
        (f'a = "{WIDEN_TEMPLATE}"\nb = "{WIDEN_TEMPLATE}"', "expected one template string, got 2"),
    ],
)
def test_invalid_triton_template_is_rejected(text, message):
    with pytest.raises(isa_sim.Error, match=message):
        assemble_ptx(text, **WIDEN_CLAUSES)


def test_amd_and_ipu_statements_are_proved():
    text = r"""constexpr int mask = 0x000f000f;
    asm volatile("v_and_or_b32 %[t], %[q], %[m], %[magic] ; insert the nibbles\n"
                 "v_pk_add_f16 %[y], %[t], %[bias]"
                 : [y] "=v"(y), [t] "=v"(t)
                 : [q] "v"(x), [m] "s"(mask), [magic] "v"(0x64006400), [bias] "s"(0xe408e408));"""
    assert assemble_amd(text, in_="x: u4b8[8]", out="y: f16[2]", expect="y[i] == x[4 * i]").verify()
    text = r"""asm("shl $m0, %[in], %[by]\n or %[out], $m0, %[in]"
                   : [out] "=r"(y) : [in] "r"(x), [by] "i"(8) : "$m0");"""
    assert assemble_ipu(text, in_="x: u32", out="y: u16", expect="y == (x << 8 | x) % 65536").verify()


def build_statement(template, output="=r"):
    return f'asm("{template}" : "{output}"(y) : "r"(x));'


EARLY_WRITE_TEMPLATE = "not.b32 %0, %1; xor.b32 %0, %0, %1; and.b32 %0, %0, %1;"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (build_statement(EARLY_WRITE_TEMPLATE), "no early clobber"),
        (build_statement(EARLY_WRITE_TEMPLATE, "+r"), "their initial values are equal"),
        (build_statement(EARLY_WRITE_TEMPLATE, "=&r"), None),
        (build_statement("mov.b32 %0, %1; not.b32 %0, %0; not.b32 %0, %0;"), None),
        (
            build_statement("setp.eq.u32 p, %1, 0; @p bra a; mov.b32 %0, %1; bra b; a: mov.b32 %0, %1; b:"),
            None,
        ),
        (
            build_statement(
                "mov.b32 n, 0; a: mov.b32 %0, %1; add.u32 n, n, 1; setp.lt.u32 p, n, 2; @p bra a;"
            ),
            "early clobber",
        ),
        ('asm("mov.b64 %2, 0; mov.b32 %0, %1;" : "=r"(y), "+r"(x), "=l"(z));', None),
        (build_statement("not.b32 %1, %1; not.b32 %0, %1;"), "an input operand must not change"),
    ],
)
def test_constraint_violations_are_refuted_unless_allowed(text, message):
    report = assemble_ptx(text, **COPY_CLAUSES).verify()
    assert report.verdict == "proved" if message is None else message in report.counterexample.message
    allowed_report = assemble_ptx(text, **COPY_CLAUSES, allow=["overlap", "input-write"]).verify()
    assert allowed_report and "without the inline-asm check for overlap" in allowed_report.notes


def test_allow_disables_only_the_named_check_and_run_warns():
    assert not assemble_ptx(
        build_statement(EARLY_WRITE_TEMPLATE), **COPY_CLAUSES, allow="input-write"
    ).verify()
    assert (
        "early clobber"
        in assemble_ptx(WIDEN_TEMPLATE, **WIDEN_CLAUSES, constraints="=r,=r,r")
        .verify()
        .counterexample.message
    )
    with pytest.raises(isa_sim.Error, match="Did you mean `overlap`"):
        assemble_ptx(build_statement(EARLY_WRITE_TEMPLATE), allow="overlaps")
    with pytest.warns(isa_sim.OpenValueWarning, match="early clobber"):
        assert assemble_ptx(build_statement(EARLY_WRITE_TEMPLATE), **COPY_CLAUSES).run(x=[7])[
            "y"
        ].tolist() == [7]


def test_scalar_and_vector_registers_cannot_overlap():
    text = r'asm("v_mov_b32 %0, 0\n v_or_b32 %0, %1, %0" : "=v"(y) : "s"(x));'
    assert assemble_amd(text, **COPY_CLAUSES).verify()
    counterexample = assemble_amd(text.replace('"s"', '"v"'), **COPY_CLAUSES).verify().counterexample
    assert (
        "early clobber" in counterexample.message
        and counterexample.location.column == text.index("v_or_b32") + 1
    )
