"""Compares every scaled conversion with gfloat, for every encoding and every scale exponent."""

import re
import warnings
from functools import cache

import gfloat
import ml_dtypes
import numpy as np
import pytest
from gfloat import formats
from llvm_forms import build_default_operands, list_legal_forms

import isa_sim

FORMATS = {
    "fp4": ("e2m1", formats.format_info_ocp_e2m1, ml_dtypes.float4_e2m1fn),
    "fp6": ("e2m3", formats.format_info_ocp_e2m3, ml_dtypes.float6_e2m3fn),
    "bf6": ("e3m2", formats.format_info_ocp_e3m2, ml_dtypes.float6_e3m2fn),
    "fp8": ("e4m3", formats.format_info_ocp_e4m3, ml_dtypes.float8_e4m3fn),
    "bf8": ("e5m2", formats.format_info_ocp_e5m2, ml_dtypes.float8_e5m2),
    "f16": ("f16", formats.format_info_binary16, np.float16),
    "bf16": ("bf16", formats.format_info_bfloat16, ml_dtypes.bfloat16),
    "f32": ("f32", formats.format_info_binary32, np.float32),
}
MNEMONIC_PATTERN = re.compile(
    r"v_cvt_scale(f32)?_(?P<sr>sr_)?(?P<packing>2xpk16_|pk\d*_)?(?P<result>\w+)_(?P<source>\w+)"
)
FORMS = {
    (target, form.mnemonic): form
    for target in ("gfx950", "gfx1250")
    for form in list_legal_forms(target)
    if MNEMONIC_PATTERN.fullmatch(form.mnemonic)
}
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy warns on NaN casts and overflow


def test_catalog_contains_all_scaled_forms():
    assert sum(target == "gfx950" for target, _ in FORMS) == 49
    assert sum(target == "gfx1250" for target, _ in FORMS) == 45


def decode_all_values(format_name):
    info = FORMATS[format_name][1]
    return gfloat.decode_ndarray(info, np.arange(1 << info.k))


@cache
def build_narrowing_cases(narrow_format, wide_format):
    """Return one row of `wide_format` inputs for each scale exponent.

    A row contains every value of `narrow_format`, every midpoint, values that overflow, and the neighbors of
    each.
    """
    magnitudes = np.unique(np.abs(decode_all_values(narrow_format)))
    magnitudes = magnitudes[np.isfinite(magnitudes)]
    magnitudes = np.append(magnitudes, [2 * magnitudes[-1] - magnitudes[-2], 4 * magnitudes[-1]])
    points = np.concatenate([magnitudes, (magnitudes[1:] + magnitudes[:-1]) / 2, [np.inf, np.nan]])
    dtype = np.dtype(FORMATS[wide_format][2])
    encodings = (points * 2.0 ** (np.arange(256)[:, None] - 127)).astype(dtype).view(f"u{dtype.itemsize}")
    neighbors = np.hstack([encodings, encodings + 1, np.maximum(encodings, 1) - 1])
    return np.hstack([neighbors, neighbors ^ 1 << 8 * dtype.itemsize - 1]).view(dtype)


def split_into_rows(cases, element_count):
    """Split `cases` into rows of `element_count` values, and return them with their scale exponents.

    Each exponent fills an integer number of waves.
    """
    padded = np.take(
        cases, np.arange(-(-cases.shape[1] // (32 * element_count)) * 32 * element_count), axis=1, mode="wrap"
    )
    return padded.reshape(-1, element_count), np.repeat(
        np.arange(256, dtype=np.uint32), padded.shape[1] // element_count
    )


def generate_random_words(target, seeds, element_count):
    words = [seeds]
    while len(words) < element_count:
        words.append(words[-1] << 1 ^ (words[-1] >> 31) * np.uint32(0xC5))
    if target == "gfx1250":
        words = [half for word in words for half in (word << 16, word & 0xFFFF0000)]
    return np.stack(words[:element_count], axis=1)


def compute_narrowed_values(narrow_format, wide_format, x, exponents, words):
    info = FORMATS[narrow_format][1]
    exact, saturates = x * 2.0 ** (127.0 - exponents), info.k < 8
    finite = np.where(np.isfinite(exact), exact, 0)
    if words is None:
        expected = gfloat.round_ndarray(info, finite, sat=saturates)
    else:
        random_bit_count = FORMATS[wide_format][1].precision - info.precision
        random_bits = (words >> 32 - random_bit_count).astype(np.int64)
        expected = gfloat.round_ndarray(
            info, finite, gfloat.RoundMode.StochasticFastest, saturates, random_bits, random_bit_count
        )
    if saturates:
        return np.where(np.isfinite(x) & (exponents != 255), expected, np.copysign(info.max, x))
    expected = np.where(np.isfinite(x), expected, x if narrow_format == "bf8" else np.nan)
    return np.where(exponents == 255, np.nan, expected)


@pytest.mark.parametrize(("target", "mnemonic"), FORMS)
def test_scaled_conversion_matches_gfloat(target, mnemonic):
    form, match = FORMS[target, mnemonic], MNEMONIC_PATTERN.fullmatch(mnemonic)
    result_format, source_format, packing = match["result"], match["source"], match["packing"]
    element_count = {None: 1, "pk_": 2, "2xpk16_": 32}.get(packing) or int(packing[2:-1])
    operands, widens = build_default_operands(form), FORMATS[result_format][1].k > 8
    sources = operands[1 : -2 if match["sr"] else -1]
    if packing == "2xpk16_":
        sources = [f"v{first + k}" for k in range(16) for first in (32, 64)]
    ports = [
        f"x: {FORMATS[source_format][0]}[{element_count}] = {', '.join(sources)}",
        f"scale: u32 = {operands[-1]}",
    ]
    program = isa_sim.assemble(
        f"{mnemonic} {', '.join(operands)}",
        target=target,
        in_=ports + [f"seed: u32 = {operands[-2]}"] * bool(match["sr"]),
        out=f"y: {FORMATS[result_format][0]}[{element_count}] = {operands[0]}",
    )

    encodings = np.tile(np.arange(1 << min(FORMATS[source_format][1].k, 8), dtype=np.uint8), (256, 1))
    x, exponents = split_into_rows(
        encodings.view(FORMATS[source_format][2])
        if widens
        else build_narrowing_cases(result_format, source_format),
        element_count,
    )
    ignored_bits, seeds = np.random.default_rng(0).integers(0, 1 << 32, (2, len(exponents)), np.uint32)
    scale = (
        exponents << 23 | ignored_bits & 0x807FFFFF
        if "scalef32" in mnemonic
        else exponents * np.uint32(0x01010101)
    )
    with warnings.catch_warnings(action="ignore", category=isa_sim.OpenValueWarning):
        seed_input = {"seed": seeds} if match["sr"] else {}
        actual = program.run(x=x, scale=scale, engine="interpreter", **seed_input)["y"]

    values, exponents = x.astype(np.float64), exponents[:, None]
    if widens:
        exact = np.where(exponents == 255, np.nan, values * 2.0 ** (exponents - 127.0))
        expected = gfloat.round_ndarray(FORMATS[result_format][1], exact)
    else:
        expected = compute_narrowed_values(
            result_format,
            source_format,
            values,
            exponents,
            generate_random_words(target, seeds, element_count) if match["sr"] else None,
        )
    actual = actual.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    assert (np.signbit(actual) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize(
    ("name", "x", "lower_result", "upper_result"),
    [
        ("ck/f32_to_fp6_sr_gfx950", 1.03125, 1, 1.125),
        ("ck/f32_to_bf6_sr_gfx1250", -0.046875, -0.0, -0.0625),
        ("ck/f16_to_fp6_sr_gfx1250", 6.125, 6, 6.5),
    ],
)
def test_stochastic_rounding_is_unbiased_for_every_element(name, x, lower_result, upper_result):
    program, row_count = isa_sim.load(name), 1 << 16
    port = program.bindings.inputs[0]
    seeds = np.random.default_rng(1).integers(0, 1 << 32, row_count, np.uint32)
    data = np.full((row_count, port.element_count), x, FORMATS[port.format.name][2])
    outputs = program.run(x=data, scale=np.ones(row_count, np.float32), seed=seeds, engine="interpreter")
    y = outputs["y"].astype(float)
    assert set(np.unique(y)) == {lower_result, upper_result}
    # The tolerance is five standard errors. Truncation or rounding to nearest has 25 times this error.
    assert np.abs(y.mean(axis=0) - x).max() < 5 * abs(upper_result - lower_result) / 2 / np.sqrt(row_count)


def test_stochastic_mean_over_all_seeds_is_exact():
    seeds = np.arange(1 << 20, dtype=np.uint32) << 12
    x = np.full(len(seeds), 2.3456, np.float32)
    program = isa_sim.load("ck/f32_to_fp6_sr_software")
    assert program.run(x=x, seed=seeds)["y"].astype(float).mean() == float(x[0])
