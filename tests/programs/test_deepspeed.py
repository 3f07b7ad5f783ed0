"""Compares the DeepSpeed conversions with gfloat and Python integers, independently of their claims."""

import math
from fractions import Fraction
from itertools import permutations, product

import ml_dtypes
import numpy as np
import pytest
from gfloat import formats, round_ndarray

import isa_sim

FLOAT_DTYPES = {"f64": np.float64, "f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
INTEGER_DTYPES = {
    f"{sign}{width}": np.dtype(f"{dtype_prefix}{width}")
    for sign, dtype_prefix in (("s", "int"), ("u", "uint"))
    for width in (8, 16, 32, 64)
}
DTYPES = {format_name: np.dtype(dtype) for format_name, dtype in (FLOAT_DTYPES | INTEGER_DTYPES).items()}
GFLOAT_FORMATS = {
    "f32": formats.format_info_binary32,
    "f16": formats.format_info_binary16,
    "bf16": formats.format_info_bfloat16,
}
CONVERSIONS = [
    # DeepSpeed converts f16 to bf16 only in packed pairs.
    *(pair for pair in permutations(FLOAT_DTYPES, 2) if pair != ("f16", "bf16")),
    *product(FLOAT_DTYPES, INTEGER_DTYPES),
    *product(INTEGER_DTYPES, FLOAT_DTYPES),
    *permutations(["f32x2", "f16x2", "bf16x2"], 2),
]
# sm_80 has a bf16 conversion instruction only from f32. Its other bf16 conversions use instruction sequences.
SM80_CONVERSIONS = [
    (source, result)
    for source, result in CONVERSIONS
    if source.startswith("bf16") or (result == "bf16" and source != "f32")
]
PROGRAMS = [("deepspeed", *pair) for pair in CONVERSIONS] + [
    ("deepspeed_sm80", *pair) for pair in SM80_CONVERSIONS
]


def get_precision(format_name):
    return ml_dtypes.finfo(FLOAT_DTYPES[format_name]).nmant + 1


def list_rounding_ties(format_name, exponents):
    """Return each power of two in `exponents` and the first and last two midpoints of its binade."""
    half_ulp = Fraction(1, 2 ** get_precision(format_name))
    significands = [1, 1 + half_ulp, 1 + 3 * half_ulp, 2 - 3 * half_ulp, 2 - half_ulp]
    return [significand * Fraction(2) ** exponent for exponent in exponents for significand in significands]


def generate_integer_corner_cases(dtype, rng):
    info = np.iinfo(dtype)
    centers = [
        int(tie) for format_name in FLOAT_DTYPES for tie in list_rounding_ties(format_name, range(info.bits))
    ]
    neighbors = {sign * center + step for center in centers for sign in (1, -1) for step in (-1, 0, 1)}
    edges = np.array(sorted(n for n in neighbors if info.min <= n <= info.max), dtype)
    random_values = rng.integers(info.min, info.max, 8192, dtype, endpoint=True)
    return np.concatenate(
        [edges, random_values, random_values >> rng.integers(0, info.bits, len(random_values), dtype)]
    )


def generate_float_corner_cases(dtype, rng):
    bits_dtype = np.dtype(f"u{dtype.itemsize}")
    points = [0, math.inf, math.nan, *(n + 0.5 for n in range(300))]
    points += [2**power + half / 2 for power in range(65) for half in range(-3, 4)]
    for format_name in GFLOAT_FORMATS:
        info = ml_dtypes.finfo(FLOAT_DTYPES[format_name])
        points += list_rounding_ties(format_name, range(info.minexp - 1, info.maxexp + 1))
        points += [float(info.smallest_subnormal) * (n + 0.5) for n in range(8)]
    centers = np.array([float(point) for point in points]).astype(dtype).view(bits_dtype)
    # The neighbors of zero and infinity are the smallest subnormal, the largest finite value and two NaNs.
    edges = np.concatenate([centers - 1, centers, centers + 1]).view(dtype)
    midrange_values = np.ldexp(rng.uniform(-1, 1, 8192), rng.integers(-30, 70, 8192)).astype(dtype)
    random_values = rng.integers(0, np.iinfo(bits_dtype).max, 8192, bits_dtype, endpoint=True).view(dtype)
    return np.concatenate([edges, -edges, midrange_values, random_values])


def generate_inputs(format_name, rng):
    """Return all values of `format_name` up to 16 bits, or else boundaries, ties and random values."""
    dtype = DTYPES[format_name]
    if dtype.itemsize <= 2:
        return np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)
    return (
        generate_float_corner_cases(dtype, rng)
        if format_name in FLOAT_DTYPES
        else generate_integer_corner_cases(dtype, rng)
    )


def round_to_significant_bits(value, bit_count):
    """Round the integer `value` to `bit_count` significant bits, with ties to even."""
    unit = 1 << max(0, value.bit_length() - bit_count)
    return round(Fraction(value, unit)) * unit


def convert_to_float(x, source, result):
    if source in ("s64", "u64"):  # a cast to float64 would round them twice
        x = np.array([float(round_to_significant_bits(n, get_precision(result))) for n in x.tolist()])
    exact = x.astype(np.float64)
    return (exact if result == "f64" else round_ndarray(GFLOAT_FORMATS[result], exact)).astype(DTYPES[result])


def convert_to_integer(x, source, result):
    """Round `x` and saturate it to 32 or 64 bits, then truncate it to `result` as a C++ cast does."""
    dtype = DTYPES[result]
    wide = np.iinfo(f"{dtype.kind}{max(4, dtype.itemsize)}")
    low, high = wide.min, wide.max
    # An H100 converts NaN to a word with only the top bit set if either type has 64 bits, or else to 0.
    nan = 1 << (wide.bits - 1) if source == "f64" or wide.bits == 64 else 0
    integers = [
        nan if math.isnan(value) else round(min(max(value, low), high))
        for value in x.astype(np.float64).tolist()
    ]
    return np.array([n % 256**dtype.itemsize for n in integers], f"u{dtype.itemsize}").view(dtype)


def canonicalize_encodings(array):
    """Return the bit pattern of each element of `array`, with every NaN mapped to all ones."""
    raw = array.view(f"u{array.itemsize}")
    return np.where(np.isnan(array), np.iinfo(raw.dtype).max, raw)


def test_conversion_lists_have_expected_counts():
    assert (len(CONVERSIONS), len(SM80_CONVERSIONS)) == (81, 22)


@pytest.mark.parametrize(("directory", "source", "result"), PROGRAMS)
def test_conversion_matches_exact_reference(directory, source, result):
    program = isa_sim.load(f"{directory}/{source}_to_{result}")
    is_packed = source.endswith("x2")
    source, result = source.removesuffix("x2"), result.removesuffix("x2")
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        x = generate_inputs(source, rng)
        if is_packed:
            x = np.stack([x, rng.permutation(x)], axis=1)
        expected = (convert_to_float if result in FLOAT_DTYPES else convert_to_integer)(x, source, result)

    actual = program.run(x=x)["y"]

    assert actual.dtype == expected.dtype
    with np.errstate(invalid="ignore"):  # signaling NaNs
        np.testing.assert_array_equal(canonicalize_encodings(actual), canonicalize_encodings(expected))
