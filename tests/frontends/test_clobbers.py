"""Tests of the `clobber` check, and of the inline-asm checks on statements in macros and CUDA headers."""

import shutil
from functools import partial

import pytest

import isa_sim

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc, from the CUDA toolkit")
COPY_CLAUSES = {"in_": "x: u32 = a", "out": "y: u32 = r", "expect": "y == x"}


def verify_copy(target, instructions, clobbers="", **clauses):
    """Verify a statement that runs `instructions` and then copies its input. `%1` is a scalar temporary."""
    if target == "ipu21":
        text = f'asm("{instructions}\\n mov %0, %1" : "=&r"(r) : "r"(a) : {clobbers});'
    else:
        text = f'asm("{instructions}\\n v_mov_b32 %0, %2" : "=&v"(r), "=&s"(t) : "v"(a) : {clobbers});'
    return isa_sim.assemble(text, target=target, **COPY_CLAUSES, **clauses).verify()


@pytest.mark.parametrize(
    ("target", "instructions", "incomplete_clobbers", "missing_clobber"),
    [
        ("gfx942", "v_mov_b32 v1, 1", '"v10", "memory"', "v1"),
        ("gfx942", "s_mov_b64 s[4:5], 0", '"s4"', "s5"),
        ("gfx942", "v_cmp_eq_u32 vcc, 0, %2", '"scc"', "vcc"),
        ("gfx1201", "v_cmp_eq_u32 vcc_lo, 0, %2", '"scc"', "vcc"),
        ("gfx942", "s_and_b32 %1, 1, 3", '"cc"', "scc"),
        ("gfx942", "s_mov_b32 m0, 0", '"memory"', "m0"),
        ("gfx942", "s_mov_b32 m0, 0\\n s_mov_b32 m0, 1", '"memory"', "m0"),
        ("gfx942", "v_mov_b32 %0, v1\\n v_mov_b32 v1, 0\\n v_mov_b32 v1, %0", '"v0"', "v1"),
        ("ipu21", "setzi $m0, 1", '"$a0"', "$m0"),
        ("ipu21", "zero $a2:3", '"$a0:1", "$a2"', "$a3"),
    ],
)
def test_written_register_must_be_listed(target, instructions, incomplete_clobbers, missing_clobber):
    assert (
        f'add "{missing_clobber}"'
        in verify_copy(target, instructions, incomplete_clobbers).counterexample.message
    )
    assert verify_copy(target, instructions, f'{incomplete_clobbers}, "{missing_clobber}"')
    allowed_report = verify_copy(target, instructions, incomplete_clobbers, allow="clobber")
    assert allowed_report and "without the inline-asm check for clobber" in allowed_report.notes


@pytest.mark.parametrize(
    ("target", "instructions", "clobbers"),
    [
        ("gfx942", "s_mov_b32 %1, m0\\n s_mov_b32 m0, 0\\n s_mov_b32 m0, %1", ""),
        ("gfx942", "s_mov_b64 %1, exec\\n s_mov_b64 exec, 1\\n s_mov_b64 exec, %1", ""),
        (
            "gfx942",
            "s_and_saveexec_b64 %1, 5\\n s_cbranch_execz done\\n s_nop 0\\n done: s_or_b64 exec, exec, %1",
            '"scc"',
        ),
        ("gfx942", "v_cmp_eq_u32 %1, 0, %2", ""),
        ("ipu21", "zero $a2:3", '"$a0:3"'),
        ("ipu21", "mov $mzero, %1", ""),
    ],
)
def test_correct_idioms_are_proved(target, instructions, clobbers):
    assert verify_copy(target, instructions, clobbers)


def test_exec_must_be_restored():
    text = r'asm("v_mov_b32 %0, %1\n s_mov_b64 exec, 1\n s_mov_b64 exec, 3" : "=v"(r) : "v"(a));'
    assert "`exec`" in isa_sim.assemble(text, target="gfx942", **COPY_CLAUSES).verify().counterexample.message


def test_clobbered_register_is_unspecified_in_the_next_statement():
    first_statement = 'asm volatile("v_mov_b32 v1, %0" :: "v"(a) : "v1");\n'
    assemble_amd = partial(isa_sim.assemble, target="gfx942", **COPY_CLAUSES)
    assert (
        assemble_amd(first_statement + 'asm volatile("v_mov_b32 %0, v1" : "=v"(r));').verify().verdict
        == "refuted"
    )
    assert assemble_amd(
        first_statement + r'asm("v_mov_b32 v1, %1\n v_mov_b32 %0, v1" : "=v"(r) : "v"(a) : "v1");'
    ).verify()


def test_llvm_constraint_string_lists_clobbers():
    text = r'call("v_mov_b32 v1, $1\n v_mov_b32 $0, v1", "=v,v{}")'
    assemble_amd = partial(
        isa_sim.assemble, target="gfx942", in_="x: u32 = $1", out="y: u32 = $0", expect="y == x"
    )
    assert not assemble_amd(text.format("")).verify()
    assert assemble_amd(text.format(",~{v1}")).verify()


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ('asm("st.u32 [%1], %2; mov.b32 %0, 0;" : "=r"(t) : "l"(p), "r"(a));', "refuted"),
        ('asm("st.u32 [%1], %2; mov.b32 %0, 0;" : "=r"(t) : "l"(p), "r"(a) : "memory");', "proved"),
        ('asm volatile("st.u32 [%1], %2; mov.b32 %0, 0;" : "=r"(t) : "l"(p), "r"(a));', "proved"),
        ('asm("st.u32 [%0], %1;" :: "l"(p), "r"(a));', "proved"),
    ],
)
def test_store_needs_volatile_or_a_memory_clobber(text, verdict):
    assert (
        isa_sim.assemble(text, target="sm_80", **COPY_CLAUSES | {"out": "y: u32 = [p]"}).verify().verdict
        == verdict
    )


def test_loads_and_private_variables_need_no_memory_clobber():
    assemble_ptx = partial(isa_sim.assemble, target="sm_80", **COPY_CLAUSES)
    assert assemble_ptx('asm("ld.u32 %0, [%1];" : "=r"(r) : "l"(p));', in_="x: u32 = [p]").verify()
    assert assemble_ptx(
        'asm("{.local .b32 t; st.local.b32 [t], %1; ld.local.b32 %0, [t];}" : "=r"(r) : "r"(a));'
    ).verify()


HEADER = """#define TEMPLATE "mov.b32 %0, %2; add.s32 %0, %0, %1;"
#define COPY(constraint, d, a) \\
  asm(TEMPLATE : constraint(d) \\
      : "r"(a), "n"(0))
__device__ inline int overlapping(int x) { int y; COPY("=r", y, x); return y; }
__device__ inline int correct(int x) { int y; COPY("=&r", y, x); return y; }
__device__ inline int writing(int x) { asm("not.b32 %1, %1; not.b32 %0, %1;" : "=r"(x) : "r"(x)); return x; }
__device__ inline int split(int x) {
  int y;
  asm volatile("{ .reg .b32 t; mov.b32 t, %0;" :: "r"(x));
  asm volatile("mov.b32 %0, t; }" : "=r"(y));
  return y;
}
__device__ inline int split_overlapping(int x) {
  int y;
  asm volatile("{ .reg .b32 t; mov.b32 t, 0;");
  asm volatile("mov.b32 %0, t; add.s32 %0, %0, %1; }" : "=r"(y) : "r"(x));
  return y;
}
"""


@pytest.fixture
def call_verifier(tmp_path):
    def verify_expression(expression, **clauses):
        (tmp_path / "helpers.cuh").write_text(HEADER)
        text = f'#include "helpers.cuh"\n__device__ int f(int x) {{ return {expression}; }}'
        ports = {"in_": "x: s32 = arg0", "out": "y: s32 = ret", "expect": "y == x"}
        return isa_sim.assemble(text, target="sm_80", include=tmp_path, **ports, **clauses).verify()

    return verify_expression


@needs_nvcc
@pytest.mark.parametrize(
    ("expression", "message"),
    [("correct(overlapping(x))", "line 5 of helpers.cuh, with no early"), ("writing(x)", "must not change")],
)
def test_statements_in_headers_are_checked(call_verifier, expression, message):
    assert message in call_verifier(expression).counterexample.message


@needs_nvcc
def test_only_reached_statements_are_checked(call_verifier):
    assert call_verifier("split(correct(x))")


@needs_nvcc
def test_statement_that_cannot_be_checked_is_an_error(call_verifier):
    with pytest.raises(isa_sim.Error, match=r"line 17 of helpers\.cuh cannot be checked"):
        call_verifier("split_overlapping(x)")
