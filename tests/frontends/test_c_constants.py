"""Tests that a name in an inline asm operand resolves to a constant only if its value is certain."""

import os
import random
import re
import shutil
import subprocess

import pytest

import isa_sim

STATEMENT = 'asm("mov.b32 %0, %1;" : "=r"(y) : "r"(K));'
needs_gxx = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


def get_constant(text, statement=STATEMENT, **clauses):
    """Substitute `statement` for the `@` in `text`, and return its last operand's constant, or None."""
    line = text[: text.index("@")].count("\n") + 1
    clauses = {
        "target": "sm_80",
        "entry": str(line),
        "out": "y: u64 = %0" if '"=l"' in statement else "y: u32 = %0",
    } | clauses
    set_clauses = isa_sim.assemble(text.replace("@", statement), **clauses).clauses.get_by_kind("set")
    return int(set_clauses[-1].body.text.partition("= ")[2], 16) if set_clauses else None


CERTAIN_SOURCES = [
    "#define K 1\n#undef K\n#define K 7\n@",
    "#define K 1\n#undef K\nconstexpr int K = 7;\nvoid f() { @ }",
    "#define K 7\n@\n#undef K\n#define K 1",
    "#if 0\n#define K 1\n#else\n#define K 7\n#endif\n@",
    "#define W 2\n#if W == 1\nconst int K = 1;\n#elif defined(W) && W > 1\nconst int K = 7;\n#endif\n@",
    "#if __CUDA_ARCH__ >= 900\n#define K 1\n#else\n#define K 7\n#endif\n@",
    "#if 0xffffffff > -1 && !(0 && UNKNOWN)\n#define K 7\n#endif\n@",
    "#ifndef GUARD\n#define GUARD\n#define K 7\nvoid f() { @ }\n#endif",
    "#ifdef A\nconst int K = 1;\n#else\nconst int K = 7;\n@\n#endif",
    "#define K 7\n// comment \\\n#undef K\n@",
    "#define K 1\n#un\\\ndef K\n#define K \\\n 7\n@",
    "#define K 1\n/* a */ # /* b */ undef K\n#define K 7 // c\n@",
    "#define K 7\n/*\n#undef K\n*/\n@",
    "#define K 7\n#include <stdint.h>\n#include <cuda_fp16.h>\n@",
    "#define BITS(n) ((1 << (n)) - 1)\n#define K BITS(3)\n@",
    "#define JOIN(a, b) a ## b\nconst int K1 = 7;\n#define K JOIN(K, 1)\n@",
    "#define SECOND(a, ...) __VA_ARGS__\n#define K SECOND(1, 7)\n@",
    "#define DECLARE(name, value) const int name = value\nconst int K = 1;\nvoid f() { DECLARE(K, 7); @ }",
    "#define J K\nconst int K = 1;\nvoid f() { const int J = 7; @ }",
    "const int J = 7;\nconst int K = J;\n#define J 1\n@",
    '#include "common.h"\nconstexpr int K = 7;\n__device__ __forceinline__ void f(int x) { g(x, K + 1); @ }',
    '#include "common.h"\nnamespace a { constexpr int K = 7;\nCUTLASS_DEVICE void f() { @ } }',
    "constexpr int K = 7;\nnamespace a::b { struct S { static __device__ void f() { @ } }; }",
    "constexpr int K = 7;\nnamespace a { constexpr int K = 1; }\nvoid f() { @ }",
    "constexpr int K = 7;\nvoid g(int K);\nvoid h(int K) { K = 1; }\nstruct S { int K; };\nvoid f() { @ }",
    "constexpr int K = 7;\ntemplate <class T, int N> __global__ void __launch_bounds__(32) f(T* p) { @ }",
    'constexpr int K = 7;\nextern "C" __global__ void f(int* __restrict__ p) { @ }',
    "constexpr int K = 1;\nstruct S : Base { void f() { @ } static constexpr int K = 7; };",
    "struct S { static constexpr int K = 7; struct Inner { void f() { @ } }; };",
    "void g(int) {}\nconstexpr int K = 7;\nvoid f() { g(K); @ }",
    "[[maybe_unused]] constexpr int K{7};\n[[nodiscard]] __device__ int f() { @ }",
    "void S::f() { constexpr int K = 7; @ }",
    "MY_API void f() { const int K = 7; CHECK(x); @ }",
    "void f() { const int K = 7; for (int K = 0; K < 2; ++K) { g(); } @ }",
    "void f() { const int K = 7;\n#pragma unroll\nfor (int i = 0; i < N; ++i) if (i) { @ } }",
    'void f() { const int K = 7; _Pragma("unroll") for (;;) { @ } }',
    "void f() { const int K = 7; CUTLASS_PRAGMA_UNROLL\nfor (;;) { @ } }",
    "void f() { constexpr int K = 7; auto g = [&](int x) { @ }; }",
    "void f() { constexpr int K = 7; static_for<0, 4>([&](auto i) { @ }); }",
    "void f(int n) { const int K = 7; switch (n) { case 0: break; case 1: @ } }",
    "void f() { const int K = 7; use(K); Array<int, K> a; int b[K]; s.K = 1; @ }",
    "void f() { unsigned K = 7; unsigned t = load(p), u = K + 1; __syncthreads(); @ K = 1; }",
    "void f() { unsigned K = 7; while (more) { @ } K = 1; }",
    "void f() { for (;;) { unsigned K = 7; @ K <<= 4; } }",
    "void f() { int K = 7; if (a) K = 1; else { @ } }",
    "void f() { int J = 7; const int K = J; J = 1; @ }",
    "typedef unsigned int uint32_t;\nconst uint32_t K = 7;\n@",
    "```cuda\nconst int K = 7;\n@\n```",
    'import cupy\ncode = r"""\nconst int K = 7;\n@\n"""\nkernel = cupy.RawKernel(code, "f")',
    "  }\n}\nconst int K = 7; // é\n@",
]
UNCERTAIN_SOURCES = [
    "#if A\n#define K 1\n#endif\n@",
    "#ifndef K\n#define K 1\n#endif\n@",
    "#define K 1\n#ifdef A\n#undef K\n#endif\n@",
    "#if A\n#elif 1\n#define K 1\n#endif\n@",
    "#define K 1\n#else\n#define K 2\n#endif\n@",
    "const int K = 1;\n#ifdef A\n#define K 2\n#endif\n@",
    "const int K = 1;\nvoid f() {\n#ifdef A\nconst int K = 2;\n#endif\n@ }",
    "const int K =\n#ifdef A\n1 +\n#endif\n2;\n@",
    "const int K = 1;\nvoid f() { { const int K = 2;\n#ifdef A\n} {\n#endif\n@ } }",
    "#ifdef A\n#define J K\n#endif\nconst int K = 1;\nvoid f() { const int J = 2; @ }",
    '#define K 1\n#include "other.h"\n@',
    'const int K = 1;\nvoid f() {\n#include "body.inc"\n@ }',
    '#define K 1\n#pragma push_macro("K")\n#undef K\n#define K 2\n#pragma pop_macro("K")\n@',
    '#define K 1\n_Pragma("push_macro(\\"K\\")")\n#undef K\n#define K 2\n_Pragma("pop_macro(\\"K\\")")\n@',
    "const int K = 1;\nnamespace a { const int K = 2; }\nnamespace a { void f() { @ } }",
    "namespace a::b { const int K = 2; }\nnamespace a { const int K = 1; namespace b { void f() { @ } } }",
    '#include "a.h"\nconst int K = 1;\nnamespace a { void f() { @ } }',
    "const int K = 1;\nnamespace a { inline namespace v1 { const int K = 2; } void f() { @ } }",
    "const int K = 1;\nnamespace a { namespace { const int K = 2; } void f() { @ } }",
    "const int K = 1;\nnamespace a { namespace b { const int K = 2; } void f() { using namespace b; @ } }",
    "const int K = 1;\nvoid f() { using other::K; @ }",
    "const int K = 1;\nvoid f() { using enum Masks; @ }",
    "const int K = 1;\nvoid f() { enum { J, K }; @ }",
    "const int K = 1;\nstruct S { void f() { @ } enum { K = 2 }; };",
    "const int K = 1;\nstruct S : Base { void f() { @ } };",
    "const int K = 1;\nstruct __align__(8) S : Base { void f() { @ } };",
    "const int K = 1;\nclass API S : public Base { void f() { @ } };",
    "const int K = 1;\nstruct Outer::S { void f() { @ } };",
    "const int K = 1;\nstruct Outer::S<int> { void f() { @ } };",
    "const int K = 1;\nvoid S::f() { @ }",
    "const int K = 1;\nunion U { void f() { @ } enum { K = 2 }; };",
    "const int K = 1;\nvoid f() { Word (&K) = z; @ }",
    "const int K = 1;\nint& S::f() { @ }",
    "const int K = 1;\nS::S() : x(0) { @ }",
    "const int K = 1;\nS::operator int() { @ }",
    "const int K = 1;\ntemplate <class T> T* S<T>::f() const noexcept { @ }",
    "const int K = 1;\nvoid S::f() my_attribute { @ }",
    "const int K = 1;\nvoid f(PARAMETERS) { @ }",
    "const int K = 1;\nvoid f() { USE_HIGH_MASK; @ }",
    "const int K = 1;\nvoid f() { DECLARE_MASKS(4); @ }",
    "const int K = 1;\nvoid f() { declare(K, 2); @ }",
    "const int K = 1;\nvoid f() { FOR_EACH_MASK(i) { @ } }",
    "const int K = 1;\nvoid f() { for_each_mask(K) { @ } }",
    "const int K = 1;\nBEGIN_NAMESPACE(a)\nvoid f() { @ }",
    "const int K = 1;\nstruct S { void f() { @ } DECLARE_MASKS(4); };",
    "const int K = 1;\nvoid f() { auto g = [K = 2] { @ }; }",
    "const int K = 1;\nvoid f() { int (K) = 2; @ }",
    "struct S { const int K = 1; S() : K(2) {} void f() { @ } };",
    "template <int> struct S { static const int K = 1; void f() { @ } };\ntemplate <> const int S<1>::K = 2;",
    "__constant__ const int K = 1;\nvoid f() { @ }",
    "const volatile int K = 1;\n@",
    "void f() { int K = 1; NEXT_NIBBLE(); @ }",
    "void f() { int K = 1; next_nibble(); @ }",
    "void f() { int K = 1; int j = NEXT; @ }",
    "void f() { int K = 1; for (;;) { @ ADVANCE; } }",
    "#if A\n#define next K++\n#endif\nvoid f() { int K = 1; int j = next; @ }",
]
NON_CONSTANT_SOURCES = [
    "#define NEXT() K <<= 4\nvoid f() { int K = 1; NEXT(); @ }",
    "#define BUMP(x) x ## K++\nvoid f() { int K = 1; BUMP(); @ }",
    "void f() { int K = 1; for (;;) if (a) K = 2; else { @ } }",
    "void f() { int K = 1; if (K++) {} else { @ } }",
    "const int K = 1;\nvoid f() { Word&& K = g(); @ }",
    "void f() { int K = 1; int& r = K; r = 2; @ }",
    "void f() { int K = 1; int* p = &K; *p = 2; @ }",
    "void f() { int K = 1; auto p = &K; *p = 2; @ }",
    "void f() { int K = 1; long p = (long) &K; g(p); @ }",
    "void f() { int K = 1; int j = ++K; @ }",
    "void f() { int K = 1; int j = update(K); @ }",
    "void f() { int K = 1; Holder h{K}; @ }",
    "void f() { int K = 1; auto g = [&] { K = 2; }; g(); @ }",
    "void f() { int K = 1; auto g = [&] { @ }; K = 2; g(); }",
    "void f() { int K = 1; do { @ } while (++K < 4); }",
    "void f() { int K = 1; for (;; K <<= 4) @ }",
    "void f() { int K = 1; again: ; @ K = 2; goto again; }",
    'void f() { int K = 1; asm("" : "+r"(K));\n@ }',
    'void f() { int K = 1; asm("" :: "l"(&K) : "memory");\n@ }',
    "void f() { static int K = 1; @ K = 2; }",
    "int K = 1;\nvoid f() { @ }",
    "const int K = 1;\nstruct S { void f() { @ } int K; };",
    "const int K = 1;\ntemplate <int K = 1> void f() { @ }",
    "const int K = 1;\nvoid f(int (&K)[2]) { @ }",
    "const int K = 1;\nvoid f() { for (int K : masks) @ }",
    "const int K = 1;\nvoid f() { if (int K = g()) {} else { @ } }",
    "const int K = 1;\nvoid f() { union { int K; float j; }; @ }",
    "const int K = 1;\nvoid f() { const int K = K + 1; @ }",
    "const int K = 1;\nvoid f() { auto g = [](auto K) { @ }; }",
    "const int K = 1;\nvoid f() { extern int K; @ }",
    "const int K = 1;\n#define M(K) @",
    "using uint = unsigned char;\nconst uint J = 0x101;\nconst int K = J;\n@",
    "template <class uint> void f() { const int K = uint(0x101); @ }",
    "const int K = 0x7fffffff + 1;\n@",
]


@pytest.mark.parametrize("text", CERTAIN_SOURCES)
def test_certain_constant_is_used(text):
    assert get_constant(text, expect="y == 7") == 7


@pytest.mark.parametrize("text", UNCERTAIN_SOURCES)
def test_uncertain_constant_requires_a_define(text):
    assert get_constant(text) is None
    with pytest.raises(isa_sim.Error, match="-D K=VALUE"):
        get_constant(text, expect="y == 1")
    assert get_constant(text, expect="y == 7", define="K=7") == 7


@pytest.mark.parametrize("text", NON_CONSTANT_SOURCES)
def test_non_constant_name_is_not_initialized(text):
    assert get_constant(text) is None


def test_operand_that_is_never_constant_needs_no_define():
    text = "#ifndef MASK\n#define MASK 1\n#endif\n#define K (MASK & q)\n@"
    assert get_constant(text, expect="y == 1") is None


def test_defines_select_branches_and_replace_unknown_macros():
    text = "#if WIDE > 1\nconst WORD K = 0x107;\n#else\nconst WORD K = 1;\n#endif\n@"
    assert get_constant(text, define=["WIDE=2", "WORD=uint8_t"]) == 7
    assert get_constant(text, define=["WIDE", "WORD=int"]) == 1
    assert get_constant("#define BASE 3\n@", define="K=BASE + 4") == 7
    assert get_constant("#define K (N * 2)\n@", define="N=5 + 1") == 7
    assert get_constant("const int N = f(); const int K = N * 2; @", define="N=5 + 1") == 12


def test_statement_in_a_macro_takes_constants_from_its_invocations():
    text = "const int K = 1;\n#define COPY(y) @\nvoid f() { const int K = 7; COPY(a); }\n"
    assert get_constant(text) == 7
    assert get_constant(text + "void g() { COPY(b); }") is None


def test_long_has_32_bits_on_the_ipu():
    statement = 'asm("mov %0, %1" : "=r"(y) : "r"(K));'
    assert get_constant("const unsigned K = ~0ul >> 29; @", statement, target="ipu21") == 7


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40)) + "M40; @",
        "#define F(x) x\n" + "F(" * 2000 + ")" * 2000 + "; @",
        "#if A\n" * 2000 + "@",
        "const int K0 = 0;"
        + "".join(f"const int K{n + 1} = K{n} + K{n};" for n in range(40))
        + "const int K = K40; @",
    ],
    ids=["expansions", "arguments", "conditionals", "names"],
)
def test_excessive_input_is_an_error(text):
    with pytest.raises(isa_sim.Error, match=r"too many|too deeply"):
        get_constant(text)


def run_with_gxx(directory, text, *flags):
    """Compile the C++ program `text` in `directory` with `flags`, run it, and return its output lines."""
    (directory / "oracle.cpp").write_text(f"#include <cstdint>\n#include <cstdio>\n{text}")
    subprocess.run(
        ["g++", "-std=c++17", "-w", *flags, "oracle.cpp", "-o", "oracle"], cwd=directory, check=True
    )
    return subprocess.run(
        [directory / "oracle"], capture_output=True, text=True, check=True
    ).stdout.splitlines()


def get_case_count(default):
    return default * int(os.environ.get("ISA_SIM_EFFORT", "1"))


def generate_expression(rng, depth):
    if depth == 0:
        number = rng.choice([0, 1, 2, 3, 7, 31, 0x80, 0xFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 1 << 40])
        return rng.choice(["{}", "{:#x}", "0{:o}"]).format(number) + rng.choice(["", "", "u", "l", "ull"])
    a, b, c = (generate_expression(rng, rng.randrange(depth)) for _ in range(3))
    cast = rng.choice(["uint8_t", "int8_t", "int16_t", "unsigned", "int", "std::uint32_t", "int64_t", "bool"])
    operators = ["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "<", ">", "<=", "==", "!=", "&&", "||"]
    forms = [f"{a} {rng.choice(operators)} {b}"] * 5 + [
        f"({a})",
        f"{rng.choice('-~!+')} {a}",
        f"{a} ? {b} : {c}",
    ]
    return rng.choice([*forms, f"({cast}) {a}", f"{cast}({a})", f"static_cast<{cast}>({a})"])


@needs_gxx
def test_expressions_agree_with_gxx(tmp_path):
    rng, case_count = random.Random(1), get_case_count(250)
    expressions = [generate_expression(rng, 4) for _ in range(case_count)]
    statement = 'asm("mov.b64 %0, %1;" : "=l"(y) : "l"(K));'
    actual = {text: get_constant(f"const uint64_t K = {text}; @", statement) for text in expressions}
    actual = {text: value for text, value in actual.items() if value is not None}
    body = "".join(f'printf("%llu\\n", (unsigned long long) ({text}));\n' for text in actual)
    expected = map(int, run_with_gxx(tmp_path, f"int main() {{ {body} }}"))
    assert actual == dict(zip(actual, expected, strict=True))
    assert len(actual) > case_count // 2


# `$` is the nested text and `N` a new number. Each outer construct defines `run`, which calls the nested one.
BLOCK_TEMPLATES = [
    *["{ $ }", "{ const int K = N; $ }", "{ int K = N; $ }", "{ { const int K = N; } $ }"] * 2,
    "{ int K = N; $ K += 1; }",
    "{ int K = N; K += 1; $ }",
    "{ int K = N; int& r = K; $ r += 1; }",
    "{ int K = N; for (int i = 0; i < 2; ++i) { $ K += 1; } }",
    "{ int K = N; auto g = [&] { $ }; K += 1; g(); }",
    "{ const int J = K + 1; const int K = J; $ }",
    "{ enum { K = N }; $ }",
    "{ static int K = N; $ K += 1; }",
    "for (int i = 0; i < 2; ++i) { $ }",
    "for (int K = N; K > 0; K /= 64) { $ }",
    "if (const int K = N; K == 0) {} else { $ }",
    "{ int K = N; for (int i = 0; i < 2; ++i) if (i == 0) K += 1; else { $ } }",
    "[&] { $ }();",
    "[&](int K) { $ }(N);",
    "{\n#ifdef FLAG\nconst int K = N;\n#endif\n$ }",
    "{\n#if 1 - 1\nconst int K = N;\n#endif\n$ }",
    "{\n#undef M\n#define M(x) const int x = N\nM(K); $ }",
    "{ int K = N;\n#undef M\n#define M() K++\nM(); $ }",
    "{ // \\\nconst int K = N;\n$ }",
]
FUNCTION_TEMPLATES = [
    *["void run() { $ }"] * 3,
    "void f(int K) { $ } void run() { f(N); }",
    "struct S { void f() { $ } }; void run() { S().f(); }",
    "struct S { void f() { $ } static constexpr int K = N; }; void run() { S().f(); }",
    "struct S { const int K = 1; S() : K(N) {} void f() { $ } }; void run() { S().f(); }",
    "struct B { static constexpr int K = N; }; struct S : B { void f() { $ } }; void run() { S().f(); }",
    "struct S { static constexpr int K = N; void f(); }; void S::f() { $ } void run() { S().f(); }",
    "namespace m { const int K = N; void f(); } void m::f() { $ } void run() { m::f(); }",
    "namespace m { const int K = N; } void run() { using m::K; { $ } }",
]
NAMESPACE_TEMPLATES = [
    "namespace n { $ } void run() { n::run(); }",
    "namespace n { const int K = N; $ } void run() { n::run(); }",
    "namespace n { const int K = N; } namespace n { $ } void run() { n::run(); }",
    "namespace o { const int K = N; } namespace n { $ } void run() { n::run(); }",
    "namespace n { namespace u { const int K = N; } using namespace u; $ } void run() { n::run(); }",
    "namespace n { enum { K = N }; $ } void run() { n::run(); }",
]
USE_TEMPLATES = [
    *["@"] * 6,
    "\n#define K N\n@\n#undef K\n",
    "\n#define K N\n#undef K\n@",
    "\n#ifdef FLAG\n#define K N\n#endif\n@\n#undef K\n",
]


def generate_scopes(rng):
    layers = [*rng.choices(NAMESPACE_TEMPLATES, k=rng.randrange(3)), rng.choice(FUNCTION_TEMPLATES)]
    text = "const int K = N; $"
    for layer in (*layers, *rng.choices(BLOCK_TEMPLATES, k=rng.randrange(4)), rng.choice(USE_TEMPLATES)):
        text = text.replace("$", layer)
    return re.sub(r"\bN\b", lambda _: str(rng.randrange(1000, 10**6)), text)


@needs_gxx
def test_name_lookup_agrees_with_gxx(tmp_path):
    rng, case_count = random.Random(2), get_case_count(300)
    cases = [(text, get_constant(text)) for text in (generate_scopes(rng) for _ in range(case_count))]
    cases = [case for case in cases if case[1] is not None]
    program = "".join(
        f"namespace case{index} {{ {text}\n}}\n".replace("@", f'printf("{index} %d\\n", int(K));')
        for index, (text, _) in enumerate(cases)
    )
    program += "int main() {" + "".join(f"case{index}::run();" for index in range(len(cases))) + "}"
    for flag in ("-DFLAG", "-UFLAG"):
        gxx_values = {tuple(map(int, line.split())) for line in run_with_gxx(tmp_path, program, flag)}
        assert [cases[index] for index, value in gxx_values if cases[index][1] != value] == []
        assert len(gxx_values) == len(cases) > case_count // 5
