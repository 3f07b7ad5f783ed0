"""Syntax, constant expressions, register inference and errors of the IPU assembler."""

import pytest

import isa_sim


def run_assembly(text, registers=None, **clauses):
    return isa_sim.Memory().call(isa_sim.assemble(text, target="ipu21", **clauses), registers)


FUNCTION_SOURCE = """\ufeff// Somme pondérée: a function as it is written in a .S file
#define TOTAL m0
#define COUNT m1
#define STEP 1 + \\
    2
.equ START, 4
LIMIT = START * 2
.section .text.sum, "ax"
.globl sum
.type sum, @function
# another comment
other:	zero $m0
	exitz $mzero
.align 8
sum:
\tsetzi $TOTAL, LIMIT  /* a comment
   of two lines */
\t{
\t  rpt $COUNT, ((2f - 1f) / 8) - 1
\t  fnop
\t}
1:\t{ add $TOTAL, $TOTAL, STEP * 10   // textual substitution, so 21
\t  fnop }
2:\tbrnzdec $m2, .Lagain; br $lr
.Lagain: add $TOTAL, $TOTAL, 1000
\tbri 2b
.size sum, . - sum"""


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_function_with_macros_directives_and_comments_runs(line_ending):
    result = run_assembly(FUNCTION_SOURCE.replace("\n", line_ending), {"$m1": 3, "$m2": 2}, entry="sum")
    assert result["$m0"] == 8 + 3 * 21 + 2000


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 << 2 + 1", 5),  # the GNU assembler's precedence
        ("2 | 1 + 1", 4),
        ("6 & 3 * 2", 6),
        ("-7 / 2", -3),
        ("-7 % 4", -3),
        ("~0x0f & 0b11111", 16),
        ("010", 8),
        ("-2.0h", 0xC000),
        ("0.1", 0x3DCCCCCD),
        ("+".join(["1"] * 5000), 5000),
    ],
    ids=lambda parameter: str(parameter)[:20],
)
def test_constant_expression_has_gnu_assembler_value(expression, expected):
    assert run_assembly(f"ldconst $m0, {expression}")["$m0"] == expected % 2**32


def test_wide_constant_occupies_two_words_and_two_slots():
    result = run_assembly(
        "1: ldconst $m0, 0xfffff; 2: ldconst $m0, 0x100000; 3: setzi $m1, 2b - 1b; setzi $m2, 3b - 2b"
    )
    assert (result["$m1"], result["$m2"], result.steps) == (4, 8, 5)


def test_writes_to_zero_registers_are_discarded():
    assert (
        run_assembly(
            "setzi $mzero, 1; not64 $azeros, $azeros; setzi $m14, 1; mov $a0:1, $azeros; mov $m0, $mzero"
        )["$a0:1"]
        == 0
    )


def test_virtual_register_class_is_inferred_from_any_use():
    text = "mov %0, %[b]; mov %[b], %[c]; f8v4tof16 %[c], %[d]; mov %[e], %[d]; add %[f], %[e], 1"
    code = isa_sim.assemble(text, target="ipu21").code
    widths = [code.resolve_storage(name, None).width for name in ("%0", "%[b]", "c", "d", "e", "f")]
    assert widths == [64, 64, 64, 32, 32, 32]


@pytest.mark.parametrize("width", [32, 64])
def test_port_width_selects_ambiguous_register_class(width):
    ports = {"in_": f"x: b{width} = %1", "out": f"y: b{width} = %0", "expect": "y == x"}
    assert isa_sim.assemble("mov %0, %1", target="ipu21", **ports).verify()


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("f16v8tofp8 $a0:1, $a0:3", 1, "Did you mean `f16v8tof8`"),
        ("add $m0, $m1", 1, "takes 3 operands"),
        ("add $m0, $a1, 1", 10, "must be an \\$m register"),
        ("add $m0, $m16, 1", 10, "unknown register"),
        ("add $m0, m1, 1", 10, "unknown label or symbol `m1`|must be an \\$m register"),
        ("add $m0, $m1, 65536", 15, "takes -32768 to 32767, or 0 to 65535"),
        ("sub $m0, $m1, 32769", 15, "takes -32767 to 32768"),
        ("and $m0, $m1, 0xfff00000", 15, "takes 0 to 4095"),
        ("setzi $m0, 1 << 20", 12, "takes 0 to 1048575"),
        ("setzi $m0, 1 / 0", 14, "division by zero"),
        ("setzi $m0, 1.5 + 1", 12, "float literal `1.5` cannot"),
        ("setzi $m0, 09", 12, "invalid numeric literal `09`"),
        ("mov $a0, $m0", 10, "must be an \\$a register"),
        ("ld64 $a1:2, $m0, 0", 6, "A pair starts on an even register"),
        ("ld64 $m0:1, $m0, 0", 6, "must be an \\$a pair"),
        ("f16v8tof8 $a0:1, $a2:5", 18, "not a valid register pair or quad"),
        ("ld64step $a0:1, $mzero, $m0, 1", 25, "requires `\\+=`"),
        ("ld64 $a0:1, $mzero, $m0+=, 1", 21, "does not accept `\\+=`"),
        ("ld64step $a0:1, $mzero, $m0+=, 128", 32, "takes -128 to 127"),
        ("ldst64pace $a0:1, $a0:1, $m0:1+=, $m2, 16", 40, "takes 0 to 15"),
        ("f32v2mul $a0:1, $a0:1, $a2:B", 24, "does not accept `:B`"),
        ("mov $a0, $a8", 10, "cannot read `\\$a8`: its value is undocumented"),
        ("zero $mvertex_base", 6, "read-only"),
        ("uput $FP_SLC, $a0", 6, "Did you mean `\\$FP_SCL`"),
        ("{ fnop; nop }", 1, "one main instruction, then one aux"),
        ("{ nop }", 1, "one main instruction, then one aux"),
        ("{ add $m0, $m0, 1; add $m1, $m1, 1 }", 1, "`add` is main, `add` is main"),
        ("{ ldconst $m0, 1; fnop }", 1, "cannot be in a bundle"),
        ("{ ld64 $a0:1, $m0, 0; zero $a1 }", 28, "`\\$a1` is written twice"),
        ("{ ld64 $azeros, $m0, 0; zero $a15 }", 30, "`\\$a15` is written twice"),
        ("{ nop; fnop", 12, "unexpected end of input"),
        ("rpt 2, 1; { nop; fnop }", 8, "repeats the next 2 bundles, but the code ends after 1"),
        ("rpt 2, 0; nop", 11, "only bundles"),
        ("rpt 2, 0; 1: { bri 1b; fnop }", 14, "`bri` cannot be in the body of `rpt`"),
        ("rpt 2, 0; { nop; uput $FP_SCL, $a0 }", 11, "`uput` cannot be in the body of `rpt`"),
        ("rpt.end 0", 1, "cannot be written"),
        ("loop: bri lop", 11, "Did you mean `loop`"),
        ("bri 1f", 5, "no `1:` after"),
        ("a: { nop; fnop }; bri a + 4", 23, "not the address of an instruction"),
        ("a: a: nop", 4, "duplicate label `a`"),
        (
            "add %[p], %[p], 1; ld64 %[p], $m0, 0",
            25,
            "Other instructions require `%\\[p\\]` to be an \\$m register",
        ),
        (".macro cast ARGS:vararg", 1, "`.macro` is not supported"),
        (".align 6", 8, "power of two"),
        ("#if 0", 1, "Run the preprocessor"),
        ("#define TWICE(x) x, x", 1, "Run the preprocessor"),
        ("add $m0, $m0, @", 15, "unexpected `@`"),
    ],
)
def test_assembly_error_has_message_and_location(text, column, message):
    with pytest.raises(isa_sim.Error, match=message) as error_info:
        isa_sim.assemble(f"nop\n{text}", target="ipu21")
    assert (error_info.value.location.line, error_info.value.location.column) == (2, column)


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ({"set": "%[row] = 1"}, "Did you mean `%\\[rows\\]`"),
        ({"set": "$mzero = 1"}, "already has an initial value"),
        ({"set": "$FP_SCL = 64"}, "does not fit in the 6 bits"),
        ({"set": "$FP_CTL.NANO = 1"}, "Did you mean `\\$FP_CTL.NANOO`"),
        ({"in_": "k: s6"}, "no operand `k`"),
        ({"entry": "main"}, "unknown label or symbol `main`"),
    ],
)
def test_invalid_clause_is_rejected(clauses, message):
    with pytest.raises(isa_sim.Error, match=message):
        isa_sim.assemble("add %[rows], %[rows], 1", target="ipu21", **clauses)


@pytest.mark.thorough
def test_exponential_macro_expansion_is_rejected():
    doubling_macros = "".join(f"#define M{n + 1} M{n} + M{n}\n" for n in range(40))
    with pytest.raises(isa_sim.Error, match="too many"):
        isa_sim.assemble(f"#define M0 1\n{doubling_macros}setzi $m0, M40", target="ipu21")
