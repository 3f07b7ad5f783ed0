"""`isa_sim.bound`, compared with brute force in NumPy and with values that are derived by hand."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import isa_sim
from isa_sim.analysis.error_bounds import maximization, thresholds
from isa_sim.analysis.error_bounds.objective import Objective
from isa_sim.support import deadline
from isa_sim.support.deadline import Undecided
from isa_sim.verifier.portfolio import Portfolio
from isa_sim.verifier.strategy import SatQuery

DOUBLE_ROUNDING = """
//@ target sm_90
//@ in x: f32 = wide
//@ out y: e4m3 = codes
cvt.rn.f16.f32 half, wide; mov.b32 pair, {half, half}; cvt.rn.satfinite.e4m3x2.f16x2 codes, pair;
"""
# f16 moves a value by up to half of its step onto a tie of e4m3, which then moves it by half of its own.
DOUBLE_ROUNDING_ERROR = Fraction(1, 2**4) + Fraction(1, 2**11)
NARROWING = """
//@ target sm_90
//@ in x: f16[2] = pair
//@ out y: e4m3[2] = codes
//@ let error(k) = abs(y[k] - x[k])
cvt.rn.satfinite.e4m3x2.f16x2 codes, pair;
"""
COPY = "//@ target sm_80\n//@ in x: {format} = a\n//@ out y: {format} = b\nmov.b{width} b, a;"


def bound_copy(fmt, width, maximize, **keywords):
    return isa_sim.bound(COPY.format(format=fmt, width=width), maximize=maximize, threads=1, **keywords)


def assert_maximum(report, expected):
    assert (report.verdict, report.exact_lower, report.exact_upper) == ("proved", expected, expected), report


@pytest.fixture
def without_local_search(monkeypatch):
    monkeypatch.setattr(maximization, "improve_model", lambda evaluator, model, *_: model)


def test_double_rounding_error_is_attained_by_the_reported_input():
    report = isa_sim.bound(DOUBLE_ROUNDING, maximize="abs(y - x)", assume="1 <= x <= 2")
    assert_maximum(report, DOUBLE_ROUNDING_ERROR)
    assert report and report.exit_code == 0 and report.lower == report.upper == 2**-4 + 2**-11
    x = np.uint32(int(report.inputs["x"], 16)).view(np.float32)
    assert abs(float(x.astype(np.float16).astype(ml_dtypes.float8_e4m3fn)) - float(x)) == report.lower


@pytest.mark.parametrize("uses_local_search", [True, False])
@pytest.mark.parametrize(
    ("expression", "compute_value"),
    [
        ("abs(y[i] - x[i])", lambda x, y: abs(y - x)),
        ("error(k) / abs(x[k]) for k in range(2)", lambda x, y: abs(y - x) / abs(x)),
        ("-1 - (y[1] - x[1] - 1 / 3) ** 2", lambda x, y: -1 - (y - x - Fraction(1, 3)) ** 2),
    ],
)
def test_maximum_equals_brute_force(expression, compute_value, uses_local_search, request):
    if not uses_local_search:
        request.getfixturevalue("without_local_search")
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    x = x[(x >= 0.75) & (x <= 21)]
    y = x.astype(ml_dtypes.float8_e4m3fn)
    expected = max(compute_value(Fraction(float(a)), Fraction(float(b))) for a, b in zip(x, y, strict=True))
    report = isa_sim.bound(NARROWING, maximize=expression, assume="0.75 <= x[i] <= 21")
    assert_maximum(report, expected)
    assert report.lower <= expected <= report.upper <= math.nextafter(report.lower, math.inf)


@pytest.mark.parametrize("expression", ["error(k) for k in range(2)", "max(error(k) for k in range(2))"])
def test_maximum_is_taken_over_all_elements(expression):
    report = isa_sim.bound(NARROWING, maximize=expression, assume=["1 <= x[0] <= 2", "2 <= x[1] <= 4"])
    assert_maximum(report, Fraction(1, 8))
    assert "worst input at k = 1" in str(report)


def test_let_named_max_is_not_split_into_elements():
    report = bound_copy("u16", 16, "max([y + k for k in range(3)])", let="max(items) = items[0]")
    assert_maximum(report, 65535)


def test_elements_that_differ_only_in_index_are_decided_once(monkeypatch):
    def count_queries(element_count):
        queries, initialize_query = [], SatQuery.__init__
        with monkeypatch.context() as patch:
            patch.setattr(SatQuery, "__init__", lambda *args: queries.append(args) or initialize_query(*args))
            code = "".join(f"cvt.rn.bf16.f16 b{k}, a{k};" for k in range(element_count))
            registers = [", ".join(f"{name}{k}" for k in range(element_count)) for name in "ab"]
            report = isa_sim.bound(
                code,
                target="sm_90",
                in_=f"x: f16[{element_count}] = {registers[0]}",
                out=f"y: bf16[{element_count}] = {registers[1]}",
                assume="1 <= x[i] <= 2",
                maximize="abs(y[i] - x[i])",
            )
        assert_maximum(report, Fraction(1, 256))
        return len(queries)

    assert count_queries(24) == count_queries(2) > 0


def test_single_outlier_is_found_by_the_solver():
    report = bound_copy("u64", 64, "7 if y == 0x123456789abcdef1 else y & 3")
    assert_maximum(report, 7)
    assert report.inputs == {"x": "0x123456789abcdef1"}


def test_bisection_bounds_the_number_of_queries(without_local_search, monkeypatch):
    thresholds_seen, build_violations = [], Objective.build_violations
    monkeypatch.setattr(
        Objective, "build_violations", lambda self, t: thresholds_seen.append(t) or build_violations(self, t)
    )
    # A sweep returns the least satisfying input, so each query above the lower bound improves it by only 1.
    assert_maximum(bound_copy("u16", 16, "y / 3", assume="x <= 54321"), Fraction(54321, 3))
    assert len(thresholds_seen) < 80


@pytest.mark.parametrize(
    ("fmt", "width", "expression", "assume", "expected"),
    [
        ("u64", 64, "y", "x < 2 ** 64 - 2", 2**64 - 3),
        ("s16", 16, "y * 3", "x < -5", -18),
        ("u16", 16, "y != x", None, 0),
        ("u16", 16, "5 / 3", None, Fraction(5, 3)),
        ("f16", 16, "-abs(y)", "not isnan(x)", 0),
        ("f16", 16, "ulps(y, f16(x * 2))", "1 <= x <= 2", 1024),
        ("f16", 16, "1 / abs(y)", "not isnan(x)", math.inf),
        ("f16", 16, "y", "x == -inf", -math.inf),
        pytest.param("f16", 16, "y * 2 ** 1200", "1 <= x <= 3", 3 * 2**1200, marks=pytest.mark.thorough),
        pytest.param(
            "f16", 16, "y / 2 ** 1200", "1 <= x <= 3", Fraction(3, 2**1200), marks=pytest.mark.thorough
        ),
        ("f16", 16, "0 if isnan(y) else min(y, 9)", None, 9),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bounds_are_exact_and_rounded_outward(fmt, width, expression, assume, expected):
    report = bound_copy(fmt, width, expression, assume=assume)
    assert_maximum(report, expected)
    assert report.lower <= expected <= report.upper <= math.nextafter(report.lower, math.inf)


def test_input_wider_than_64_bits_needs_no_local_search():
    report = isa_sim.bound(
        "add.u64 b, a0, a1;",
        target="sm_80",
        in_="x: u128 = a0, a1",
        out="y: u64 = b",
        maximize="y % 1024 - (x >> 125)",
    )
    assert_maximum(report, 1023)


@pytest.mark.parametrize("expression", ["abs(y - x)", "inf if y == 3 else nan if y == 1234 else 0"])
def test_nan_is_an_error_that_shows_the_input(expression):
    with pytest.raises(isa_sim.Error, match=r"(?s)is NaN.*`assume`.*0x(7c|fc|7e|7f|ff|fe|64d2)"):
        bound_copy("f16", 16, expression)


@pytest.mark.parametrize(
    ("expression", "keywords", "message"),
    [
        ("s8(y)", {}, "outside the range of s8"),
        ("max(v for v in [s8(y), 1])", {}, "outside the range of s8"),
        ("max(y for k in [])", {}, "empty list"),
        ("y", {"assume": "x > inf"}, "unsatisfiable"),
        ("abs(y", {}, "--maximize:1"),
        ("", {}, "exactly one expression"),
        ("[y]", {}, "expected a number, got a list"),
        ("z", {}, "`z`"),
        (3, {}, "`maximize` must be an expression as a string, got int"),
        ("y", {"timeout": -1}, "`timeout` must be a positive"),
        ("y", {"asume": "x > 0"}, "Did you mean `assume`"),
    ],
)
def test_invalid_argument_raises_error(expression, keywords, message):
    with pytest.raises(isa_sim.Error, match=message):
        bound_copy("f16", 16, expression, **keywords)


def test_claims_of_the_program_are_ignored():
    assert_maximum(bound_copy("u16", 16, "y", expect="y == 0", refute="y == x"), 65535)


def test_reachable_fault_refutes_the_bound():
    code = "cvt.u64.u32 offset, n; add.u64 p, p, offset; ld.global.u8 b, [p];"
    clauses = {"target": "sm_80", "in_": ["x: u8[4] = [p]", "k: u32 = n"], "out": "y: u8 = b"}
    report = isa_sim.bound(code, maximize="y", assume="k <= 4", **clauses)
    assert (report.exit_code, report.counterexample.inputs["k"], report.inputs) == (1, "0x00000004", None)
    assert "lower" not in report.to_json() and "maximum" not in str(report)
    assert_maximum(isa_sim.bound(code, maximize="y", assume="k < 4", **clauses), 255)


def test_unspecified_values_are_maximized_too():
    program = isa_sim.assemble("and.b32 b, r, 0x1ff;", target="sm_80", in_="x: u8 = r", out="y: u32 = b")
    report = isa_sim.bound(program, maximize="y - x")
    assert_maximum(report, 256)
    assert report.worst_input.open
    assert program.trace(counterexample=report.worst_input).outputs[0].bits & 0x100


@pytest.mark.parametrize("uses_local_search", [True, False])
@pytest.mark.parametrize(
    ("expression", "assume", "expected", "lane"),
    [
        ("y - x", "x <= 100", 3, 0),
        ("y + (lane == 37)", "x <= 100", 104, 37),
        ("y - at(x, 5)", "10 <= x <= 100", 93, None),
        ("y", "x <= lane % 50", 52, 49),
    ],
)
def test_maximum_is_taken_over_all_lanes(expression, assume, expected, lane, uses_local_search, request):
    if not uses_local_search:
        request.getfixturevalue("without_local_search")
    report = isa_sim.bound(
        "v_and_b32 v1, 0x7f, v0\nv_add_u32 v1, 3, v1",
        target="gfx942",
        in_="x: u8 = v0",
        out="y: u32 = v1",
        assume=assume,
        maximize=expression,
    )
    assert_maximum(report, expected)
    assert lane is None or report.worst_input.lane == lane


def test_timeout_of_tight_queries_leaves_a_close_upper_bound(monkeypatch):
    maximum, build_violations = Fraction(1, 3), Objective.build_violations

    def time_out_near_maximum(objective, threshold):
        if maximum <= threshold < maximum + Fraction(1, 10**6):
            raise Undecided
        return build_violations(objective, threshold)

    monkeypatch.setattr(Objective, "build_violations", time_out_near_maximum)
    report = bound_copy("f16", 16, "y / 3", assume="x <= 1")
    assert (report.verdict, report.exit_code, report.exact_lower) == ("undecided", 3, maximum)
    assert maximum + 1e-6 <= report.upper < maximum + 1e-5
    assert not report and report.inputs == {"x": "0x3c00"}
    assert "at least 0.333333333333 (attained)\n  at most  0.33333" in str(report)


def test_undecided_report_names_the_operation_that_resisted(monkeypatch):
    def time_out(*_):
        raise Undecided

    monkeypatch.setattr(Portfolio, "find_model", time_out)
    clauses = {"target": "sm_80", "in_": "x: u64[2] = a, b", "out": "y: u64 = d"}
    report = isa_sim.bound("div.u64 d, a, b;", maximize="y * x[1] - x[0]", assume="x[1] > 0", **clauses)
    assert report.verdict == "undecided" and "resisted: an integer division at line 1" in report.reason


def test_query_that_overruns_the_timeout_keeps_the_lower_bound(monkeypatch):
    def overrun_timeout(_):
        outer_deadline.end_time = 0
        raise Undecided

    monkeypatch.setattr(maximization.Maximization, "find_maximum", overrun_timeout)
    with deadline.enforce_timeout(59):
        outer_deadline = deadline._enforced_deadline.get()
        report = bound_copy("f16", 16, "y", assume="x <= 1")
    assert (report.verdict, report.lower, report.inputs) == ("undecided", 1, {"x": "0x3c00"})


def test_timeout_before_any_input_leaves_infinite_bounds():
    report = isa_sim.bound(NARROWING, maximize="error(0)", timeout=1e-9)
    assert (report.verdict, report.lower, report.upper, report.inputs) == (
        "undecided",
        -math.inf,
        math.inf,
        None,
    )
    assert (report.to_json()["lower"], report.to_json()["upper"]) == ("-inf", "inf")


def test_model_that_does_not_exceed_the_threshold_is_an_internal_error(monkeypatch):
    build_violations = Objective.build_violations
    monkeypatch.setattr(Objective, "build_violations", lambda self, t: build_violations(self, t - 1))
    with pytest.raises(AssertionError, match="does not exceed the threshold"):
        bound_copy("u16", 16, "y / 2")


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        (-math.inf, math.inf),
        (Fraction(0), math.inf),
        (Fraction(-1, 3), Fraction(1, 7)),
        (Fraction(2**70), Fraction(2**70 + 1)),
        (Fraction(2**3000), math.inf),
        (-math.inf, Fraction(-(2**3000))),
        (Fraction(0), Fraction(1, 2**3000)),
    ],
    ids=str.split("all nonnegative signs wide huge huge_negative tiny"),
)
def test_midpoint_is_strictly_between_the_bounds(lower, upper):
    assert lower < thresholds.select_midpoint(lower, upper) < upper


def test_notebook_representation_escapes_the_expression():
    html = bound_copy("u16", 16, "y if y <x or x<9 else 0  # <b>")._repr_html_()
    assert "y &lt;x or x&lt;9" in html and "# <b>" not in html and ">proved<" in html


def test_debug_command_of_a_long_input_lists_every_element(tmp_path):
    path = tmp_path / "load.ptx"
    path.write_text("//@ target sm_80\n//@ in x: u64[80] = [p]\n//@ out y: u64 = b\nld.global.u64 b, [p];")
    report = isa_sim.bound(path, maximize="y", assume="x[i] == 2 ** 63 + i")
    assert_maximum(report, 2**63)
    assert all(f"{2**63 + index:x}" in report.worst_input.debug_command for index in range(80))
