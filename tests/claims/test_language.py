"""Tests the semantics and the error messages of the claim language."""

import sys

import pytest

import isa_sim

TRUE_CLAIMS = [
    "0.1 + 0.2 == 0.3", "1 / 3 * 3 == 1", "f32(0.1) != 0.1", "-7 // 2 == -4", "-7 % 2 == 1", "-7 >> 1 == -4",
    "-0.0 != 0", "-0 == 0", "-0.0 <= 0 <= -0.0", "nan == nan", "not nan <= nan", "nan in (1, nan)",
    "isnan(inf - inf)", "isnan(0 * inf)", "1 / -0.0 == -inf", "-1 * 0.0 == -0.0", "1.5 - 1.5 == 0",
    "f16(1.5 - 1.5, round='down') == -0.0", "min(0, -0.0) == -0.0", "isnan(max(1, nan))",
    "bits(f16(65519)) == 0x7bff", "f16(65520) == inf", "f16(1e9, round='zero') == 65504",
    "e4m3(464, overflow=nan) == 448", "isnan(e4m3(465, overflow=nan))", "e5m2(inf, saturate=True) == 57344",
    "bits(e4m3fnuz(-0.0)) == 0", "e2m1(2.5) == 2", "e2m1(2.5, round='away') == 3", "e8m0(3) == 4",
    "s8(200, wrap=True) == -56", "s32(nan, nan=7) == 7", "u4b8(-8) == -8", "bits(u4b8(-8)) == 0",
    "frombits(e8m0, 0) == 2 ** -127", "ulps(f16(1), f16(1.001)) == 1", "copysign(2, -0.0) == -2",
    "e2m1(1.25, round='stochastic', random=2, random_bits=2) == 1.5",
    "e2m1(1.25, round='stochastic', random=1, random_bits=2) == 1",
    "2 ** 64 + 1 != 2 ** 64 + 0.0", "sum(k * k for k in range(4)) == 14", "float8_e4m3fn(17) == 16",
]  # fmt: skip


def get_verdict(claim, **clauses):
    clauses = {"in_": "x: u8 = a", "out": "y: u8 = a"} | clauses
    return isa_sim.assemble("mov.b32 a, a;", target="sm_90", expect=claim, **clauses).verify().verdict


@pytest.mark.parametrize("claim", TRUE_CLAIMS)
def test_true_claim_is_proved_and_its_negation_is_refuted(claim):
    assert get_verdict(f"({claim}) and y == x") == "proved"
    assert get_verdict(f"not ({claim}) and y == x") == "refuted"


def test_claims_support_lets_tables_and_custom_formats():
    assert get_verdict("twice(x) == 2 * y", let="twice(v) = v + v") == "proved"
    assert get_verdict("[5, 6, 7, 8][x & 3] == 5 + y % 4") == "proved"
    custom_format = "custom = float(exponent=4, mantissa=3, specials='fn')"
    assert get_verdict("x == y", format=custom_format, in_="x: custom = a", out="y: e4m3 = a") == "proved"
    table_format = "four = [0, 0.5, 1, 1.5]"
    assert get_verdict("x == y / 2", format=table_format, in_="x: four = a", out="y: u2 = a") == "proved"


def test_refute_clause_is_proved_only_with_counterexample():
    report = isa_sim.assemble(
        "mov.b32 a, a;", target="sm_90", in_="x: u8 = a", out="y: u8 = a", refute="y != 200"
    ).verify()
    assert report and report.defects[0].inputs == {"x": "0xc8"}
    assert get_verdict(None, refute="y == x") == "refuted"


# Before Python 3.15, the parser itself rejects unpacking in a comprehension.
UNPACKING_MESSAGE = "not part of the language" if sys.version_info >= (3, 15) else "iterable unpacking"


@pytest.mark.parametrize(
    ("line", "column", "message", "hint"),
    [
        ("//@ expcet y == x", 5, "unknown clause `expcet`", "`expect`"),
        ("//@ in z: f61 = b", 11, "unknown format `f61`", "`f16`"),
        ("//@ in z: fp8 = b", 11, "several formats", "e4m3fnuz"),
        ("//@ expect y == isnna(x)", 17, "unknown name `isnna`", "`isnan`"),
        ("//@ expect y == f16(x, round='neraest')", 17, "`round` must be one of", ""),
        ("//@ expect y = x", 12, "invalid syntax", "=="),
        ("//@ expect __import__('os')", 12, "unknown name", ""),
        ("//@ expect y.real == x", 12, "not part of the language", ""),
        ("//@ expect all(*[y == k] for k in [0])", 16, UNPACKING_MESSAGE, ""),
        ("//@ expect *[y == k] for k in [0]", 12, UNPACKING_MESSAGE, ""),
        ("//@ out z: f32[2] = d", 21, "has 64 bits", ""),
        ("// @expect y == 0", 1, "not read as a clause", "`//@`"),
    ],
)
def test_clause_error_reports_location_and_hint(line, column, message, hint):
    text = (
        f"//@ target sm_90\n{line}\n//@ in x: u32 = a\n//@ out y: u32 = d\n//@ expect y == x\nmov.b32 d, a;"
    )
    with pytest.raises(isa_sim.Error, match=message) as error_info:
        isa_sim.assemble(text).verify()
    assert (error_info.value.location.line, error_info.value.location.column) == (2, column)
    assert hint in (error_info.value.hint or "")
