"""Tests the rounding routine, which instructions and claims share, against independent implementations."""

import math
from fractions import Fraction

import gfloat
import gfloat.formats
import ml_dtypes
import numpy as np
import pytest
import z3

import isa_sim
from isa_sim.backends.kernel_runner import KernelRunner
from isa_sim.backends.row_function import RowFunction, RowLayout, create_counter
from isa_sim.backends.smt.smtlib import to_smtlib
from isa_sim.ir.integers import Variable, build_variable, equal, logical_not
from isa_sim.numbers import real_to_int, reals, rounding
from isa_sim.numbers.encoding import ConversionPolicy, encode_number
from isa_sim.numbers.formats import FLOAT_FORMATS, FloatFormat
from isa_sim.numbers.lowering import lower_reals

MODES = ["even", "away", "zero", "down", "up"]
DTYPES = {
    "f64": np.float64, "f32": np.float32, "tf32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2, "e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "e5m2fnuz": ml_dtypes.float8_e5m2fnuz, "e2m3": ml_dtypes.float6_e2m3fn, "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m1": ml_dtypes.float4_e2m1fn, "e8m0": ml_dtypes.float8_e8m0fnu,
}  # fmt: skip
NARROW_FORMATS = [format_name for format_name in DTYPES if format_name not in ("f64", "f32", "tf32")]
GFLOAT_NAMES = {
    "f32": "binary32", "f16": "binary16", "bf16": "bfloat16", "e4m3": "ocp_e4m3", "e5m2": "ocp_e5m2",
    "e2m3": "ocp_e2m3", "e3m2": "ocp_e3m2", "e2m1": "ocp_e2m1",
}  # fmt: skip
GFLOAT_MODES = dict(
    zip(MODES, ["TiesToEven", "TiesToAway", "TowardZero", "TowardNegative", "TowardPositive"], strict=True)
)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def generate_all_values(format_name):
    dtype = np.dtype(DTYPES[format_name])
    return np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=f"u{dtype.itemsize}").view(dtype)


def get_nonnegative_values(format_name):
    """Return the finite non-negative values of `format_name` in ascending order, according to ml_dtypes."""
    values = (
        (np.arange(2**18, dtype=np.uint32) << 13).view(np.float32)
        if format_name == "tf32"
        else generate_all_values(format_name)
    )
    values = values.astype(np.float64)
    return np.unique(values[np.isfinite(values) & (values >= 0)] + 0.0)


def generate_midpoint_cases(values, dtype):
    """Return `values`, the midpoints between them, and the neighbors of both in `dtype`."""
    points = np.concatenate([values, values[:-1] / 2 + values[1:] / 2]).astype(dtype)
    return np.concatenate([points, np.nextafter(points, dtype(0)), np.nextafter(points, dtype(np.inf))])


def round_by_midpoint_table(format_name, x, mode):
    """Round `x` to `format_name` in `mode` with saturation, by comparing it with the format's midpoints."""
    values, magnitude = get_nonnegative_values(format_name), np.abs(x.astype(np.float64))
    index = np.clip(np.searchsorted(values, magnitude, "right") - 1, 0, len(values) - 2)
    low, high = values[index], values[index + 1]
    midpoint = low / 2 + high / 2
    is_odd = (index % 2 == 1) | (format_name == "e8m0")  # with one bit of precision, ties round up
    is_away_from_zero = {
        "even": (magnitude > midpoint) | ((magnitude == midpoint) & is_odd),
        "away": magnitude >= midpoint,
        "zero": False,
        "down": (magnitude > low) & np.signbit(x),
        "up": (magnitude > low) & ~np.signbit(x),
    }[mode]
    result = np.copysign(np.where(is_away_from_zero | (magnitude >= high), high, low), x)
    return result + 0.0 if "fnuz" in format_name else result


def assert_identical(actual, expected):
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    is_mismatch = (actual.view(np.uint64) != expected.view(np.uint64)) & ~(
        np.isnan(actual) & np.isnan(expected)
    )
    indices = np.flatnonzero(is_mismatch)[:3]
    assert not is_mismatch.any(), f"at indices {indices}: expected {expected[indices]}, got {actual[indices]}"


def round_with_interpreter(x, format_name, mode):
    """Round `x` to `format_name` in `mode`. Unlike `convert`, rebuild the graph on each call."""
    row_layout = RowLayout(1, x.itemsize)
    value = reals.decode_float(FLOAT_FORMATS[f"f{8 * x.itemsize}"], row_layout.read_element(1, 0))
    encoding = encode_number(
        value,
        FLOAT_FORMATS[format_name],
        ConversionPolicy(rounding.Rounding(mode), saturate=True, nan=row_layout.read_element(1, 0) & 0),
    ).encoding
    result = np.empty(len(x), DTYPES[format_name])
    KernelRunner(RowFunction([row_layout], [(RowLayout(1, result.itemsize), [encoding])])).run_rows(
        len(x), [x, result], "interpreter"
    )
    return result


def check_midpoints(format_name, mode, dtype):
    x = np.append(generate_midpoint_cases(get_nonnegative_values(format_name), dtype), dtype(np.inf))
    x = x if format_name == "e8m0" else np.concatenate([x, -x])
    assert_identical(
        round_with_interpreter(x, format_name, mode), round_by_midpoint_table(format_name, x, mode)
    )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("format_name", [*NARROW_FORMATS, "tf32"])
def test_rounding_matches_midpoint_table(format_name, mode):
    for dtype in (np.float32, np.float64):
        check_midpoints(format_name, mode, dtype)


def test_midpoint_check_detects_wrong_tie_breaking(monkeypatch):
    def round_ties_away(number, count, result_bits, rounding_mode):
        return original_round_shift_right(number, count, result_bits, rounding.Rounding("away"))

    original_round_shift_right = rounding.round_shift_right
    monkeypatch.setattr(rounding, "round_shift_right", round_ties_away)
    for format_name in ("e4m3", "e2m1", "bf16"):
        with pytest.raises(AssertionError):
            check_midpoints(format_name, "even", np.float64)  # an f32 source would use the host's fast path


def count_fast_path_mismatches(source_name, fmt, mode):
    x = create_counter(FLOAT_FORMATS[source_name].width)
    query = real_to_int.round_to_float(
        reals.decode_float(FLOAT_FORMATS[source_name], x), fmt, rounding.Rounding(mode)
    )
    # The backend lowers the first operand with the host's fast paths; the second is lowered to softfloat.
    differs = logical_not(equal(query, *lower_reals([query])))
    return KernelRunner(RowFunction(summand=differs)).get_kernel("fused")(1 << x.width, [0], ())


@pytest.mark.parametrize(
    ("source_name", "format_name"),
    [
        # A sweep of f32 takes half a minute.
        pytest.param(
            source_name,
            format_name,
            marks=[
                pytest.mark.thorough if format_name in ("f16", "bf16", "e4m3", "f64") else pytest.mark.slow
            ]
            * (source_name == "f32"),
        )
        for source_name in ("f16", "bf16", "f32")
        for format_name in (*NARROW_FORMATS, "tf32", "f64")
    ],
)
def test_host_fast_paths_match_softfloat_on_all_inputs(source_name, format_name):
    assert count_fast_path_mismatches(source_name, FLOAT_FORMATS[format_name], "even") == 0


@pytest.mark.thorough
@pytest.mark.parametrize("mode", MODES[1:])
@pytest.mark.parametrize("format_name", ["bf16", "tf32", "e8m0"])
def test_host_fast_paths_match_softfloat_in_other_rounding_modes(format_name, mode):
    assert count_fast_path_mismatches("f32", FLOAT_FORMATS[format_name], mode) == 0


@pytest.mark.parametrize("source_name", ["f16", "bf16"])
@pytest.mark.parametrize("format_name", ["f32", "f64"])
def test_host_widening_matches_softfloat_in_all_rounding_modes(source_name, format_name):
    mismatch_counts = [
        count_fast_path_mismatches(source_name, FLOAT_FORMATS[format_name], mode) for mode in MODES
    ]
    assert mismatch_counts == [0] * len(MODES)


@pytest.mark.parametrize("specials", ["ieee", "fn"])
@pytest.mark.parametrize("subnormals", [True, False])
@pytest.mark.parametrize(("exponent_bits", "mantissa_bits"), [(8, 0), (8, 1), (8, 3), (4, 1), (6, 15)])
def test_host_fast_paths_match_softfloat_for_custom_formats(
    exponent_bits, mantissa_bits, subnormals, specials
):
    bias = 2 ** (exponent_bits - 1) - 1
    fmt = FloatFormat("custom", exponent_bits, mantissa_bits, bias, specials, subnormals=subnormals)
    assert [count_fast_path_mismatches("bf16", fmt, mode) for mode in MODES] == [0] * len(MODES)


@pytest.mark.parametrize("format_name", GFLOAT_NAMES)
def test_convert_matches_gfloat(format_name):
    format_info = getattr(gfloat.formats, f"format_info_{GFLOAT_NAMES[format_name]}")
    rng = np.random.default_rng(1)
    x = np.ldexp(rng.integers(-(2**26), 2**26, 20_000).astype(float), rng.integers(-60, 10, 20_000))
    x = np.concatenate([x, x * 2.0**-130, x * 2.0**110, [0.0, -0.0, np.inf, -np.inf]])
    for mode in MODES:
        expected = gfloat.round_ndarray(format_info, x, gfloat.RoundMode[GFLOAT_MODES[mode]], sat=True)
        assert_identical(isa_sim.convert(x, format_name, round=mode, saturate=True, nan=0), expected)
        if FLOAT_FORMATS[format_name].has_infinity:
            assert_identical(
                isa_sim.convert(x, format_name, round=mode),
                gfloat.round_ndarray(format_info, x, gfloat.RoundMode[GFLOAT_MODES[mode]]),
            )


@pytest.mark.parametrize("format_name", NARROW_FORMATS)
def test_convert_matches_ml_dtypes_when_widening_and_narrowing(format_name):
    for wide_format in ("f32", "f64"):
        assert_identical(
            isa_sim.convert(generate_all_values(format_name), wide_format),
            generate_all_values(format_name).astype(DTYPES[wide_format]),
        )
    policy = (
        {}
        if FLOAT_FORMATS[format_name].has_infinity
        else {"saturate": True}
        if format_name[1:] in ("2m3", "3m2", "2m1")
        else {"overflow": math.nan}
    )
    for source_name in ("f16", "bf16"):
        x = generate_all_values(source_name)
        x = x[~np.isnan(x)] if "saturate" in policy else x
        if format_name == "e8m0":  # ml_dtypes rounds all of (2^-127, 2^-126) up instead of to nearest
            x = x[~(np.abs(x.astype(float)) < 2.0**-126) | (x == 0)]
        assert_identical(
            isa_sim.convert(x, format_name, **policy), x.astype(np.float32).astype(DTYPES[format_name])
        )


@pytest.mark.parametrize("format_name", [*NARROW_FORMATS, "tf32"])
def test_stochastic_rounding_adds_random_bits_below_ulp(format_name):
    rng, values = np.random.default_rng(2), get_nonnegative_values(format_name)
    index = rng.integers(0, len(values) - 1, 5000)
    fraction, random_bits = rng.integers(0, 256, 5000), rng.integers(0, 256, 5000, np.uint8)
    x = values[index] + (values[index + 1] - values[index]) * fraction / 256
    expected = values[index + (fraction + random_bits >= 256)]
    assert_identical(
        isa_sim.convert(x, format_name, round="stochastic", random=random_bits, saturate=True, nan=1),
        expected,
    )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("source_name", "format_name"),
    [("f64", "f32"), ("f32", "f64"), ("f64", "f16"), ("f32", "bf16"), ("f32", "e5m2")],
)
def test_rounding_matches_smt_float_theory_on_all_inputs(source_name, format_name, mode):
    source_format, result_format = FLOAT_FORMATS[source_name], FLOAT_FORMATS[format_name]
    x = build_variable(Variable("x", source_format.width))
    encoding = encode_number(
        reals.decode_float(source_format, x), result_format, ConversionPolicy(rounding.Rounding(mode))
    ).encoding
    y = build_variable(Variable("y", result_format.width))
    declarations, (equals_y,), _ = to_smtlib([equal(encoding, y)])
    to_source, to_result = (
        f"(_ to_fp {fmt.exponent_bits} {fmt.precision})" for fmt in (source_format, result_format)
    )
    smt_mode = dict(zip(MODES, ["RNE", "RNA", "RTZ", "RTN", "RTP"], strict=True))[mode]
    solver = z3.Solver()
    solver.from_string(
        f"{declarations}(assert {equals_y})"
        f"(assert (distinct ({to_result} n{y.serial}) ({to_result} {smt_mode} ({to_source} n{x.serial}))))"
    )
    assert solver.check() == z3.unsat


def round_fraction(value, mode):
    half = Fraction(1, 2)
    return {
        "even": round,
        "away": lambda v: math.floor(v + half) if v >= 0 else math.ceil(v - half),
        "zero": math.trunc,
        "down": math.floor,
        "up": math.ceil,
    }[mode](value)


@pytest.mark.parametrize("mode", MODES)
def test_integer_conversion_matches_fraction_rounding(mode):
    boundary_values = np.array(
        [
            sign * 2.0**power + offset / 4
            for power in (0, 2, 3, 7, 8, 31, 32, 50, 63, 64, 90)
            for sign in (1, -1)
            for offset in range(-7, 8)
        ]
    )
    rounded_values = [round_fraction(Fraction(value), mode) for value in boundary_values]
    for format_name, low, high in [
        ("s8", -128, 127),
        ("u4b8", -8, 7),
        ("u32", 0, 2**32 - 1),
        ("s64", -(2**63), 2**63 - 1),
    ]:
        saturated = isa_sim.convert(boundary_values, format_name, round=mode, saturate=True, nan=0)
        assert saturated.tolist() == [min(max(value, low), high) for value in rounded_values]
        wrapped = isa_sim.convert(boundary_values, format_name, round=mode, wrap=True, nan=0)
        assert wrapped.tolist() == [(value - low) % (high - low + 1) + low for value in rounded_values]


@pytest.mark.parametrize("mode", MODES)
def test_64_bit_integers_convert_without_double_rounding(mode):
    numbers = [sign * ((2**precision + odd << shift) + offset) for precision in (8, 24, 53) for odd in (1, 3)
               for shift in (0, 1, 9) for offset in (-1, 0, 1) for sign in (1, -1)]  # fmt: skip
    for format_name, precision in [("bf16", 8), ("f32", 24), ("f64", 53)]:
        ulps = [2 ** max(0, abs(number).bit_length() - precision) for number in numbers]
        expected = [
            round_fraction(Fraction(number, ulp), mode) * ulp
            for number, ulp in zip(numbers, ulps, strict=True)
        ]
        actual = isa_sim.convert(np.array(numbers), format_name, round=mode).astype(float)
        assert [int(value) for value in actual] == expected
