"""Tests claims that are false only in a corner case, each paired with a similar true claim."""

import pytest

import isa_sim

U32_PORTS = {"in_": "x: u32 = a", "out": "y: u32 = d"}
U64_PORTS = {"in_": "x: u64 = a", "out": "y: u64 = d"}
F32_PORTS = {"in_": "x: f32 = a", "out": "y: f32 = d"}
AMD_CLAUSES = {"target": "gfx950", "in_": "x: u32 = v0", "out": "y: u32 = v1"}

# The code, its clauses, a false claim, a true claim, and the counterexample if it is unique.
CORNER_CASES = {
    "one input in 2^64": (
        "mul.lo.u64 t, a, 0x9e3779b97f4a7c15; setp.eq.u64 p, t, 1; selp.b64 d, 0, a, p;",
        U64_PORTS,
        "y == x",
        "y == x or y == 0",
        f"{pow(0x9E3779B97F4A7C15, -1, 2**64):#018x}",
    ),
    "carry from the adjacent element": (
        "add.u32 d, a, 0x01010101;",
        {"in_": "x: u8[4] = a", "out": "y: u8[4] = d"},
        "y[3] == (x[3] + 1) % 256",
        "y[0] == (x[0] + 1) % 256",
        None,
    ),
    "-0": ("add.rn.f32 d, a, 0.0;", F32_PORTS, "y == x", "y == x + 0", "0x80000000"),
    "unspecified upper bits": (
        "shr.u32 d, a, 4;",
        {"in_": "x: u8 = a", "out": "y: u32 = d"},
        "y == x >> 4",
        "y & 15 == x >> 4",
        None,
    ),
    "a register that one path does not write": (
        "setp.eq.u32 p, a, 77; @p bra end; mov.b32 d, 0; end:",
        U32_PORTS,
        "y == 0",
        "y == 0 or x == 77",
        "0x0000004d",
    ),
    "a fusable mul and add": (
        "mul.f32 t, a, b; add.f32 d, t, c;",
        F32_PORTS | {"in_": ["x: f32 = a", "b: f32", "c: f32"]},
        "y == f32(f32(x * b) + c)",
        "y in (f32(f32(x * b) + c), f32(x * b + c))",
        None,
    ),
    "NaN sign after two operations": (
        "v_mul_f32 v1, v0, v2\nv_add_f32 v1, v1, v3",
        {"target": "gfx942", "in_": ["x: f32 = v0", "b: f32 = v2", "c: f32 = v3"], "out": "y: f32 = v1"},
        "bits(y) == bits(f32(f32(x * b) + c))",
        "y == f32(f32(x * b) + c)",
        None,
    ),
    "integers that are equal as f64": (
        "or.b64 d, a, 1;",
        U64_PORTS | {"assume": "x >= 2 ** 63"},
        "y * 1.0 == x * 1.0",
        "y - x in (0, 1)",
        None,
    ),
    "integers wider than 64 bits": (
        "add.u64 d, a, 1;",
        U64_PORTS,
        "y == x + 1",
        "y == (x + 1) % 2 ** 64",
        "0xffffffffffffffff",
    ),
    "only the last element": (
        "and.b32 d, a, 0x7fffffff;",
        {"in_": "x: u1[32] = a", "out": "y: u1[32] = d"},
        "y[i] == x[i]",
        "y[i] == x[i] for i in range(31)",
        "0x80000000",
    ),
    "only the last lane": (
        "s_mov_b32 exec_hi, 0x7fffffff\nv_mov_b32 v1, v0",
        AMD_CLAUSES,
        "y == x",
        "y == x or lane == 63",
        None,
    ),
    "another lane's input": (
        "v_mov_b32_dpp v1, v0 quad_perm:[0,1,2,2]",
        AMD_CLAUSES,
        "y == x",
        "y == at(x, lane - (lane % 4 == 3))",
        None,
    ),
    "a NaN's payload": ("neg.f32 d, a;", F32_PORTS, "bits(y) == bits(x) ^ 2 ** 31", "y == -x", None),
    "multiplication by one that ptxas eliminates": (
        "mul.f32 d, a, 1.0;",
        F32_PORTS | {"assume": "isnan(x)"},
        "bits(y) == 0x7fffffff",
        "isnan(y)",
        None,
    ),
    "a guard that ptxas ignores": (
        "setp.eq.u32 p, a, 0; setp.eq.u32 q, 0, 1; @p testp.finite.f32 q, a; selp.u32 d, 1, 0, q;",
        U32_PORTS,
        "y == (x == 0)",
        "y == 1 or x != 0",
        None,
    ),
    "a guard that ptxas ignores on set": (
        "setp.eq.u32 p, a, 0; mov.b32 d, 7; @p set.eq.f32.u32 d, a, a;",
        U32_PORTS,
        "x == 0 or y == 7",
        "x != 0 or y > 7",
        None,
    ),
    "a shift count that ptxas converts": (
        "mov.f32 n, a; shl.b64 t, 1, n; cvt.u32.u64 d, t; mov.b32 n, a; shl.b64 t, 1, n; cvt.u32.u64 e, t;",
        {"in_": "x: u32 = a", "out": ["y: u32 = d", "z: u32 = e"], "assume": "x == 3"},
        "y == 8",
        "z == 8",
        None,
    ),
    "assumption on an adjacent element": (
        "mov.b32 d, a;",
        {"in_": "x: u8[4] = a", "out": "y: u8[4] = d", "assume": "x[0] < x[1] <= x[2]"},
        "y[2] > 1",
        "y[2] > 0",
        None,
    ),
}


@pytest.mark.parametrize("method", ["auto", pytest.param("solver", marks=pytest.mark.thorough)])
@pytest.mark.parametrize("name", CORNER_CASES)
def test_false_claim_is_refuted_and_similar_true_claim_is_proved(name, method):
    text, clauses, false_claim, true_claim, unique_counterexample = CORNER_CASES[name]
    timeout = 300 if method == "solver" else None  # z3 is slow to find a failing float
    false_program, true_program = (
        isa_sim.assemble(text, **{"target": "sm_90", **clauses}, expect=claim)
        for claim in (false_claim, true_claim)
    )
    report = false_program.verify(method=method, timeout=timeout)
    assert report.verdict == "refuted"
    assert unique_counterexample in (None, report.counterexample.inputs["x"])
    assert true_program.verify(method=method, timeout=timeout).verdict == "proved"


def test_unused_out_of_bounds_load_refutes_claim():
    text = "cvt.u64.u32 k, a; add.u64 k, k, p; ld.global.u8 unused, [k]; mov.b32 d, 0;"
    clauses = {
        "target": "sm_90",
        "in_": ["x: u32 = a", "t: u8[999] = [p]"],
        "out": "y: u32 = d",
        "expect": "y == 0",
    }
    assert isa_sim.assemble(text, assume="x < 999", **clauses).verify()
    counterexample = isa_sim.assemble(text, assume="x < 1000", **clauses).verify().counterexample
    assert "out-of-bounds" in counterexample.message and int(counterexample.inputs["x"], 16) == 999


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ({"assume": ["x > 5", "x < 6"], "expect": "y == 1"}, "clauses are unsatisfiable"),
        ({"assume": "y == 1", "expect": "y == 1"}, "is an output"),
        ({"expect": "y == 1 for k in range(0)"}, "covers no element"),
        ({}, "no `expect` or `refute` clause to verify"),
        ({"expect": "y == u8(x)"}, "outside the range"),
        ({"expect": "y == [1, 2][x]"}, "outside"),
        ({"expect": "x // x == 1"}, "zero"),
    ],
)
def test_vacuous_or_undefined_claim_is_an_error(clauses, message):
    with pytest.raises(isa_sim.Error, match=message):
        isa_sim.assemble("mov.b32 d, a;", target="sm_90", **U32_PORTS, **clauses).verify()


def test_verdict_is_undecided_on_timeout():
    text = "mul.lo.u64 t, a, b; mul.lo.u64 u, a, c; add.u64 d, t, u;"
    ports = {"in_": ["a: u64", "b: u64", "c: u64"], "out": "d: u64"}
    program = isa_sim.assemble(
        text, target="sm_90", expect="d == (a * ((b ^ c) + 2 * (b & c))) % 2 ** 64", **ports
    )
    report = program.verify(timeout=1)
    assert (report.verdict, report.exit_code) == ("undecided", 3) and "is not a proof" in str(report)
