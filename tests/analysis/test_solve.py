"""Constant synthesis with `solve`."""

import pytest
from support.sample_programs import load_program_text

import isa_sim
from isa_sim import solve
from isa_sim.analysis.synthesis import cegis

DEQUANTIZE_SKETCH = """// A comment is not a hole??
//@ target sm_90
//@ in  x: u4b8[8] = word
//@ out y: {0}[2] = pair
//@ expect y[i] == x[{1} + 4 * i]
lop3.b32 pair, word, ??, ??, 0xea;
mov.b32 bias, ??;
sub.{0}x2 pair, pair, bias;
"""
U32_PORTS = {"target": "sm_90", "in_": "x: u32", "out": "y: u32"}


def solve_and_verify(text, **clauses):
    solution = solve(text, timeout=300, **clauses)
    assert solution.verdict == "proved"
    assert isa_sim.assemble(solution.text, **clauses).verify()
    return [constant.value for constant in solution.constants]


@pytest.mark.parametrize(("fmt", "magic", "bias"), [("f16", 0x6400, 0x6408), ("bf16", 0x4300, 0x4308)])
@pytest.mark.thorough
def test_solve_recovers_fastertransformer_constants(fmt, magic, bias, monkeypatch):
    monkeypatch.setattr(cegis, "_MINIMIZATION_TIMEOUT_SECONDS", 60)  # the result must not depend on the load
    assert solve_and_verify(DEQUANTIZE_SKETCH.format(fmt, 0)) == [0x000F000F, magic * 0x10001, bias * 0x10001]


@pytest.mark.thorough
def test_high_nibble_conversion_has_no_solution_in_bf16():
    solution = solve(DEQUANTIZE_SKETCH.format("bf16", 1), timeout=300)
    assert (solution.verdict, solution.text) == ("refuted", None)
    assert "no values" in solution.reason


def test_named_hole_has_one_value_in_all_occurrences():
    text = load_program_text(
        "aphrodite/u4b8_to_bf16_interleaved",
        ("0x000f000f", "??mask"),
        ("0x43004300", "??magic"),
        removed_clauses="source",
    )
    assert solve_and_verify(text) == [0x000F000F, 0x43004300]
    assert (
        solve("add.u32 y, x, ??k; add.u32 y, y, ??k;", expect="y == (x + 1) % 2 ** 32", **U32_PORTS).verdict
        == "refuted"
    )


def test_solve_finds_selectors_truth_tables_and_shift_counts():
    text = load_program_text(
        "wild/fastertransformer_u8b128_to_f16", ("0x5250", "??"), ("0x5351", "??"), removed_clauses="source"
    )
    assert solve_and_verify(text) == [0x4240, 0x4341]  # bytes 4 and 5 are both 0x64
    ports = U32_PORTS | {"in_": ["a: u32", "b: u32", "c: u32"]}
    assert solve_and_verify("lop3.b32 y, a, b, c, ??;", expect="y == a & b | c", **ports) == [0xEA]
    assert solve_and_verify("shr.u32 y, x, ??;", expect="y == x // 128", **U32_PORTS) == [7]


def test_float_hole_is_filled_with_ptx_float_literal():
    text = load_program_text(
        "aphrodite/u8b128_to_f32", ("0f4b000080;", "??offset;"), removed_clauses="source"
    )
    assert "sub.f32 y0, y0, 0f4b000080;" in solve(text).text


def test_solve_is_refuted_by_single_rare_input():
    assert (
        solve("xor.b32 y, x, ??;", expect="y == (0 if x == 0x9e3779b9 else x ^ 5)", **U32_PORTS).verdict
        == "refuted"
    )


def test_solve_respects_assume_and_refute_clauses():
    assert solve_and_verify("and.b32 y, x, ??;", expect="y == x", assume="x < 16", **U32_PORTS) == [15]
    assert solve_and_verify("and.b32 y, x, ??;", expect="y <= x", refute="y < 4", **U32_PORTS) == [4]


def test_solution_holds_for_all_unspecified_values():
    assert solve_and_verify(
        ".reg .b32 x, y; and.b32 y, x, ??;", **U32_PORTS | {"in_": "x: u4", "expect": "y == x"}
    ) == [15]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("mov.b32 y, x;", "has no `\\?\\?`"),
        ("and.b32 y, x, ?? | 4;", "must be an entire immediate operand"),
        ("and.b32 y, x, -??;", "must be an entire immediate operand"),
        ("and.b32 ??, x, 1; mov.b32 y, x;", "must be a register"),
        ("sub.f16x2 y, x, ??;", "Put it in a register"),
    ],
)
def test_invalid_hole_raises_error_located_in_original_text(code, message):
    with pytest.raises(isa_sim.Error, match=message) as error_info:
        solve(code + "\n", expect="y == x", **U32_PORTS)
    assert not error_info.value.location or error_info.value.location.text == code


def test_solve_finds_amd_constants():
    text = load_program_text(
        "wild/ck_u4b8_to_f16", ("0x000f000f", "??"), ("0xe408e408", "??"), removed_clauses="source"
    )
    assert solve_and_verify(text) == [0x000F000F, 0xE408E408]
    ports = {"target": "gfx942", "in_": "x: u32 = v0", "out": "y: u32 = v1"}
    assert solve_and_verify("v_bfe_u32 v1, v0, ??, ?? ; comment??", expect="y == x >> 12 & 7", **ports) == [
        12,
        3,
    ]


def test_solve_fills_holes_in_inline_asm_and_set_clauses():
    statement = r"""constexpr uint32_t MASK = ??;
        asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(pair) : "r"(word), "n"(MASK), "r"(??));"""
    ports = {"target": "sm_80", "in_": "x: u4[8] = word", "out": "y: f16[2] = pair"}
    assert solve_and_verify(statement, expect="y[i] == x[4 * i] + 1024", **ports) == [0x000F000F, 0x64006400]
    assert solve_and_verify("//@ set k = ??\nxor.b32 y, x, k;", expect="y == x ^ 77", **U32_PORTS) == [77]


def test_solve_finds_factor_that_is_not_power_of_two():
    ports = {"target": "sm_80", "in_": "x: f16", "out": "y: f16"}
    assert solve_and_verify("mov.b16 k, ??; mul.rn.f16 y, x, k;", expect="y == f16(x * 3)", **ports) == [
        0x4200
    ]
