"""Tests that vacuous or ill-typed claims are errors, and that no clause is silently ignored."""

import pytest

import isa_sim

PTX_HEADER = "//@ target sm_80\n//@ in x: u8[4] = a\n//@ out y: u8[4] = d\n"
AMD_HEADER = "//@ target gfx942\n//@ in x: u32 = v0\n//@ out y: u32 = v1\n//@ expect y <= x\n"
IPU_HEADER = "//@ target ipu21\n//@ in x: u32 = $m0\n//@ out y: u32 = $m1\n//@ expect y <= x\n"


def verify_copy_program(**clauses):
    return isa_sim.assemble(PTX_HEADER + "mov.b32 d, a;", **clauses).verify()


@pytest.mark.parametrize(
    "claim",
    [
        "y[0] == 1 or [y[k] == x[k] for k in range(4)]",
        "y[0] == x[0] and (y[k] == 0 for k in range(4))",
        "y[0] == x[0] and (y[1] == 0, y[2] == 0)",
        "not [y[0] == x[0]] or y[0] == x[0]",
        "y[0] == x[0] if 2 else y[0] == 0",
        "y[0] == x[0] if x[0] else True",
        "y[0] == 0 or 1",
        "y[0] == 0 or 'nan'",
        "y[0] == 0 or nan",
        "y[0] == 0 or isnan",
        "y[0] == x[0] and not None",
        "y[0] == 0 or range(4)",
        "y[k] == x[k] for k in range(4) if k & 2",
        "all([y[k] == 0 for k in range(4)] for j in range(2))",
    ],
)
def test_condition_must_be_a_truth_value(claim):
    with pytest.raises(isa_sim.Error, match="expected true or false"):
        verify_copy_program(expect=claim)


@pytest.mark.parametrize("kind", ["assume", "refute"])
def test_assume_and_refute_require_truth_values(kind):
    with pytest.raises(isa_sim.Error, match="expected true or false"):
        verify_copy_program(**{"expect": "y[i] == x[i]", kind: "x[0] == 1 or 2"})


@pytest.mark.parametrize(
    "claim", ["y[k] == x[k] for k in range(4) if k % 2", "y[i] == x[i] if x[0] & 1 else y[i] >= x[i]"]
)
def test_single_bit_is_a_truth_value(claim):
    assert verify_copy_program(expect=claim).verdict == "proved"


@pytest.mark.parametrize(
    "claim",
    [
        "y[0] == x[0] and all([])",
        "y[0] == x[0] and not any(y[k] != 0 for k in range(0))",
        "all(y[k] == 0 for k in range(4) if k > 4)",
    ],
)
def test_empty_quantifier_is_an_error(claim):
    with pytest.raises(isa_sim.Error, match="covers no element"):
        verify_copy_program(expect=claim)


@pytest.mark.parametrize(
    "clauses",
    [
        {"expect": "True"},
        {"expect": "y[i] == y[i]"},
        {"expect": "y[i] < 256"},
        {"expect": "y[i] == x[i] or y[i] != x[i]"},
        {"expect": "(y[0] * y[0]) % 4 != 2"},
        {"expect": "isnan(y[i]) == isnan(x[i])"},
        {"expect": "x[0] < 9 or y[0] == 77", "assume": "x[0] < 5"},
        {"expect": ["y[i] == x[i]", "ok"], "let": "ok = x[0] >= 0"},
        {"refute": "x[0] == 0"},
    ],
)
def test_claim_independent_of_outputs_is_an_error(clauses):
    with pytest.raises(isa_sim.Error, match="vacuous claim") as error_info:
        verify_copy_program(**clauses)
    assert error_info.value.location.file in ("--expect", "--refute")


def test_vacuous_claim_about_lanes_is_an_error():
    with pytest.raises(isa_sim.Error, match="vacuous claim"):
        isa_sim.assemble(AMD_HEADER + "v_mov_b32 v1, v0", expect="at(y, lane) == y or lane > 70").verify()


@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        ({"expect": "y[i] == x[i]"}, []),
        ({"expect": "y[0] == x[0]"}, ["y[1] to y[3]"]),
        ({"expect": "all(y[k] == x[k] for k in (0, 2))"}, ["y[1]", "y[3]"]),
        ({"expect": "i == 2 or y[i] == x[i]"}, ["y[2]"]),
        ({"expect": "x[i] == 0 or y[i] == x[i]", "assume": "x[3] == 0"}, ["y[3]"]),
        ({"expect": "y[0] + y[1] - y[1] + y[2] == x[0] + x[2]"}, ["y[1]", "y[3]"]),
        ({"expect": "y[0] == x[0] or y[1] == x[1]"}, ["y[2] to y[3]"]),
        ({"expect": "y[i] == x[i]", "out": "z: u32 = a"}, ["z"]),
        ({"refute": "y[0] == 0"}, ["y"]),
        ({"expect": "x[k] == y[k] for k in (0, 2)"}, ["y[1]", "y[3]"]),
        ({"expect": "y[i] == (y[i] if i == 2 else x[i])"}, ["y[2]"]),
        ({"expect": ["y[0] == x[0]", "y[0] == x[0] or y[1] == x[1]"]}, ["y[1] to y[3]"]),
    ],
)
def test_proof_lists_unconstrained_outputs(clauses, expected):
    report = verify_copy_program(**clauses)
    assert (report.verdict, report.to_json()["unconstrained"]) == ("proved", expected)
    assert (f"no `expect` constrains {', '.join(expected)}" in str(report)) == bool(expected)


def test_output_with_small_range_can_be_shift_count():
    text = (
        "//@ target sm_80\n//@ in x: u32 = a\n//@ out y: u32 = d\n//@ expect x << y < 2 ** 32\nclz.b32 d, a;"
    )
    assert isa_sim.assemble(text).verify().verdict == "proved"


@pytest.mark.parametrize(
    "text",
    [
        AMD_HEADER + "v_mov_b32 v1, 0  ; see src/*.s\n//@ expect y == x\n",
        AMD_HEADER + "# built from */*.c\nv_mov_b32 v1, 0\n//@ expect y == x\n",
        AMD_HEADER + 'v_mov_b32 v1, 0  ; a 5" die\n//@ expect y == x\n',
        AMD_HEADER + "v_mov_b32 v1, 0  ; zero //@ expect y == x\n",
        AMD_HEADER + "v_mov_b32 v1, 0  // see src/*.s\n//@ expect y == x\n/* the end */\n",
        IPU_HEADER + "setzi $m1, 0\n/* one */ //@ expect y == x\n",
    ],
)
def test_clause_after_comment_is_parsed(text):
    assert isa_sim.assemble(text).verify().verdict == "refuted"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("; from a/*.s\n//@ expect y == x\n; and b/*/c.s", "may or may not comment out"),
        ("// a note //@ expect y == x", "not read as a clause"),
        ("//@ expect y >= 0  # and //@ expect y == x", "not read as a clause"),
        ("//@ source ours //@ expect y == x", "not read as a clause"),
        ('; say "hello //@ expect y == u32(x, round="zero")', "not read as a clause"),
        (";@ expect y == x", "not read as a clause"),
        ("#@ expect y == x", "not read as a clause"),
        ("/*@ expect y == x */", "not read as a clause"),
        ("//!@ expect y == x", "not read as a clause"),
        ("//\N{NO-BREAK SPACE}@ expect y == x", "not read as a clause"),
        ("//@ expect y <= x \\\n//  and y == x", "cannot continue"),
    ],
)
def test_ambiguous_or_malformed_clause_is_an_error(lines, message):
    with pytest.raises(isa_sim.Error, match=message) as error_info:
        isa_sim.assemble(f"{AMD_HEADER}{lines}\nv_mov_b32 v1, 0")
    assert error_info.value.location.line == 5


@pytest.mark.parametrize("lines", ["// //@ expect y == x", "/* disabled:\n//@ expect y == x\n*/"])
def test_clause_can_be_commented_out(lines):
    assert isa_sim.assemble(f"{AMD_HEADER}{lines}\nv_mov_b32 v1, 0").verify().verdict == "proved"


def test_comment_in_keyword_argument_ends_at_newline():
    assert verify_copy_program(expect="y[0] == x[0]  # the first\nand y[1] == 0").verdict == "refuted"


def assemble_outputs(ports, payload_bits=0):
    """Return a program that copies 32 bits to `ports`, and sets `payload_bits` in a NaN high half."""
    code = f"mov.b32 {{l, h}}, a; setp.nan.f16 p, h, h; @p or.b16 h, h, {payload_bits}; mov.b32 w, {{l, h}};"
    return isa_sim.assemble(
        ".reg .b16 l, h; .reg .b32 w;" + code, target="sm_80", in_="x: b32 = a", out=ports
    )


@pytest.mark.parametrize(
    ("left", "right", "payload_bits", "verdict"),
    [
        (["y: f16 = h", "z: u16 = l"], ["y: bf16 = h", "z: b16 = l"], 0, "refuted"),
        (["y: s16 = h", "z: b16 = l"], ["y: u16 = h", "z: b16 = l"], 0, "refuted"),
        (["y: f16[2] = w"], ["low: bf16 = l", "high: bf16 = h"], 0, "refuted"),
        (["y: f16[2] = w"], ["y: u32 = w"], 1, "refuted"),
        (["y: f16 = h", "z: f16 = l"], ["y: b16 = h", "z: f16 = l"], 1, "refuted"),
        (["y: f16 = h", "z: b16 = l"], ["y: f16 = h", "z: b16 = l"], 1, "proved"),
        (["y: f16[2] = w"], ["low: f16 = l", "high: f16 = h"], 1, "proved"),
    ],
)
def test_compare_selects_bitwise_or_value_equality_per_port(left, right, payload_bits, verdict):
    a, b = assemble_outputs(left), assemble_outputs(right, payload_bits)
    assert isa_sim.compare(a, b).verdict == isa_sim.compare(b, a).verdict == verdict


def test_compare_rejects_a_port_that_spans_two_formats():
    with pytest.raises(isa_sim.Error, match="differ in format"):
        isa_sim.compare(assemble_outputs(["y: f16[2] = w"]), assemble_outputs(["u: f16 = l", "v: bf16 = h"]))
