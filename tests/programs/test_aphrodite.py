"""Compares the Aphrodite converters with NumPy's casts, independently of their claims."""

import re

import ml_dtypes
import numpy as np
import pytest

import isa_sim

PROGRAM_NAMES = [
    "u4b8_to_f16",
    "u4b8_to_f16_interleaved",
    "u4_to_f16_interleaved",
    "u8b128_to_f16",
    "u8b128_to_f32",
    "u4b8_to_bf16",
    "u4b8_to_bf16_interleaved",
    "u4_to_bf16_interleaved",
    "u8b128_to_bf16",
]
PARTIAL_WORD_PROGRAM_NAMES = [
    *(f"u4b8x{element_count}_to_{result}" for element_count in (2, 4) for result in ("f16", "bf16")),
    *(f"u8b128x2_to_{result}" for result in ("f16", "bf16", "f32")),
]
# The bit width, the bias and the array dtype of each source format.
SOURCE_FORMATS = {"u4": (4, 0, ml_dtypes.uint4), "u4b8": (4, 8, np.int8), "u8b128": (8, 128, np.int8)}
RESULT_DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32}


def generate_input_words():
    """Return every pattern of each byte-aligned 16-bit window with random other bits, then random words."""
    rng = np.random.default_rng(0)
    patterns = np.arange(1 << 16, dtype=np.uint32)
    random_words = rng.integers(0, 1 << 32, (4, 1 << 16), dtype=np.uint32)
    windows = [random_words[k] & ~np.uint32(0xFFFF << 8 * k) | patterns << 8 * k for k in range(3)]
    return np.concatenate([*windows, patterns * 0x10001, random_words[3]])


@pytest.mark.parametrize("name", PROGRAM_NAMES)
def test_converter_matches_numpy_cast(name):
    source, _, result, *interleaved = name.split("_")
    width, bias, dtype = SOURCE_FORMATS[source]
    values = (generate_input_words()[:, None] >> np.arange(0, 32, width) & (1 << width) - 1) - bias
    ordered = values.reshape(-1, 2, 4).transpose(0, 2, 1).reshape(-1, 8) if interleaved else values
    expected = ordered.astype(RESULT_DTYPES[result])

    actual = isa_sim.load(f"aphrodite/{name}").run(x=values.astype(dtype))["y"]

    assert actual.dtype == expected.dtype
    bits_dtype = f"u{expected.itemsize}"
    np.testing.assert_array_equal(actual.view(bits_dtype), expected.view(bits_dtype))


@pytest.mark.parametrize("name", PARTIAL_WORD_PROGRAM_NAMES)
def test_partial_word_converter_matches_numpy_cast_on_every_input(name):
    source, element_count, result = re.fullmatch(r"(\w+)x(\d)_to_(\w+)", name).groups()
    width, bias, dtype = SOURCE_FORMATS[source]
    input_width = width * int(element_count)
    values = (
        np.arange(1 << input_width)[:, None] >> np.arange(0, input_width, width) & (1 << width) - 1
    ) - bias

    actual = isa_sim.load(f"aphrodite/{name}").run(x=values.astype(dtype))["y"]

    assert actual.tobytes() == values.astype(RESULT_DTYPES[result]).tobytes()
