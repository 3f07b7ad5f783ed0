"""Tests of value sharing between inline asm operands, and of the operands' initial values."""

from functools import partial

import pytest

import isa_sim

assemble_ptx = partial(isa_sim.assemble, target="sm_80", out="y: u32 = h")
XOR_SOURCE = '{preamble}\nasm("xor.b32 %0, %1, %2;" : "=r"(h) : "r"({operand}), "r"({operand}));'
MASK_STATEMENT = 'asm("and.b32 %0, %0, %1;" : "+r"(h) : "r"(q));'
MASK_CLAIM = {"in_": "x: u32 = q", "expect": "y == x & 0x0f"}


@pytest.mark.parametrize(
    ("preamble", "operand"),
    [
        *(
            ("", operand)
            for operand in ("rand()", "*p++", "a[i++]", "s.next()", "(s = s * 5 + 1)", "f<2>(s)")
        ),
        *(
            ("", operand)
            for operand in ("a[next()]", "(uint32_t) clock()", "*(volatile int*) p", "NEXT_WORD")
        ),
        ("", "__COUNTER__"),
        ("", "({ s += 1; s; })"),
        ("#define draw curand(&s)", "draw"),
        ("using Flag = volatile int; Flag f;", "f"),
        ("volatile int* flag;", "*flag"),
        ("struct S { volatile int v; };", "s.v"),
    ],
)
def test_impure_operand_has_a_new_value_each_time(preamble, operand):
    assert (
        assemble_ptx(XOR_SOURCE.format(preamble=preamble, operand=operand), expect="y == 0").verify().verdict
        == "refuted"
    )


@pytest.mark.parametrize(
    "operand",
    [
        "q",
        "q >> 8",
        "a[i + 1]",
        "p->x",
        "*p",
        "uint32_t(q)",
        "__float_as_uint(v)",
        "reinterpret_cast<uint32_t const&>(v)",
        "*(uint32_t*) &v",
    ],
)
def test_repeated_pure_operand_has_one_value(operand):
    assert assemble_ptx(XOR_SOURCE.format(preamble="", operand=operand), expect="y == 0").verify()


def test_variable_that_a_call_can_change_is_read_again():
    text = 'asm("xor.b32 %0, %1, %3;" : "=r"(h) : "r"(s), "r"(next(s)), "r"(s));'
    assert assemble_ptx(text, expect="y == 0").verify().verdict == "refuted"


def test_clause_cannot_name_a_repeated_call():
    text = XOR_SOURCE.format(preamble="", operand="next(s)")
    with pytest.raises(isa_sim.Error, match=r"names several operands(?s:.*)%1"):
        assemble_ptx(text, in_="x: u32 = next(s)")
    assert assemble_ptx(text, in_=["a: u8 = %1", "b: u8 = %2"], expect="y & 255 == a ^ b").verify()
    assert assemble_ptx(
        'asm("mov.b32 %0, %1;" : "=r"(h) : "r"(f(s)));', in_="x: u32 = f(s)", expect="y == x"
    ).verify()


def test_call_has_a_new_value_in_each_statement():
    text = (
        'asm("mov.b32 %0, %1;" : "=r"(h) : "r"(rand()));\nasm("xor.b32 %0, %0, %1;" : "+r"(h) : "r"(rand()));'
    )
    assert assemble_ptx(text, expect="y == 0").verify().verdict == "refuted"


@pytest.mark.parametrize(
    ("preamble", "intervening_code", "operand"),
    [
        ("", "#undef K\n#define K 2", "K"),
        ("#define K 1", "#define K 2", "K"),
        ("const int K = 1; {", "const int K = 2;", "K"),
        ("#define BUMP (K += 1)", "int t = BUMP;", "K"),
        ("#define BUMP K += 1;", "BUMP int t;", "K"),
        ("", "SOME_MACRO t;", "K"),
        ("", "Guard guard(K);", "K"),
        ("", "#define UNUSED \\", "K"),
        ("", "", "advance(K)"),
        ("#define ALIAS h", "", "ALIAS"),
        ("uint32_t& alias = h;", "", "alias"),
        ("uint32_t* p = &h;", "", "*p"),
    ],
)
def test_sequence_with_an_indirect_modification_is_rejected(preamble, intervening_code, operand):
    text = f'{preamble}\nasm("mov.b32 %0, %1;" : "=r"(h) : "r"(K));\n{intervening_code}\n'
    with pytest.raises(isa_sim.Error, match="--entry LINE"):
        assemble_ptx(text + f'asm("xor.b32 %0, %0, %1;" : "+r"(h) : "r"({operand}));')


def test_memory_operand_is_not_reused_after_a_store():
    text = """asm("mov.b32 %0, %1;" : "=r"(h) : "r"(*p));
    asm volatile("st.u32 [%0], 0;" :: "l"(p) : "memory");
    asm("xor.b32 %0, %0, %1;" : "+r"(h) : "r"(*p));"""
    with pytest.raises(isa_sim.Error, match="--entry LINE"):
        assemble_ptx(text, in_="x: u32 = [p]")


@pytest.mark.parametrize(
    "text",
    [
        f"uint32_t h = 0x0f;\n{MASK_STATEMENT}",
        f"void f(uint32_t q) {{ uint32_t other = 1, h{{0x0f}}; {MASK_STATEMENT} h += 1; store(h); }}",
        f"for (;;) {{ uint32_t h = 0x0f; {MASK_STATEMENT} }}",
        'uint32_t h = 0x0f; asm("and.b32 %0, %1, %2;" : "=r"(h) : "0"(h), "r"(q));',
        'uint32_t h = 0x0f; asm("and.b32 %0, %1, %2;" : "=r"(h) : "r"(h), "r"(q));',
        f'uint32_t h = 0xf0; asm("shr.u32 %0, %0, 4;" : "+r"(h));\n{MASK_STATEMENT}',
        f'asm("mov.b32 %0, %1;" : "=r"(t) : "r"(q));\nuint32_t h = 0x0f;\n{MASK_STATEMENT}',
    ],
)
def test_read_write_operand_keeps_its_initializer(text):
    assert assemble_ptx(text, **MASK_CLAIM).verify()
    assert not assemble_ptx(text.replace("0x0f", "0x1f").replace("0xf0", "0x1f0"), **MASK_CLAIM).verify()


def test_array_element_keeps_its_initializer():
    text = "uint32_t h[2] = {1, 0x0f};" + MASK_STATEMENT.replace("(h)", "(h[1])")
    assert assemble_ptx(text, **MASK_CLAIM, out="y: u32 = h[1]").verify()
    text = text.replace("asm(", 'asm("not.b32 %0, %0;" : "+r"(h[0]));\nasm(')
    assert assemble_ptx(text, **MASK_CLAIM, out="y: u32 = h[1]").verify()


@pytest.mark.parametrize(
    "text",
    [f"uint32_t h = 0x0f; for (;;) {{ {MASK_STATEMENT} }}", f"uint32_t h = 0x0f; h |= g(); {MASK_STATEMENT}"],
)
def test_initializer_is_dropped_if_the_variable_can_change(text):
    report = assemble_ptx(text, **MASK_CLAIM).verify()
    assert report.verdict == "refuted" and any("`h`, which may change" in note for note in report.notes)


def test_input_port_overrides_an_initializer():
    assert assemble_ptx(
        f"uint32_t h = 0; {MASK_STATEMENT}", in_=["x: u32 = q", "a: u32 = h"], expect="y == x & a"
    ).verify()
