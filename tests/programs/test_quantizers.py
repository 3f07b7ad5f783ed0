"""The bundled block quantizers agree with their NumPy definitions."""

import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from quantizer_models import QUANTIZERS, count_finite_magnitudes

import isa_sim
from isa_sim.support.bundled_programs import get_bundled_paths

BOUNDS_PAGE = Path(__file__).parents[2] / "docs" / "bounds.md"


def generate_blocks(quantizer):
    """Return blocks whose maxima cover every binade, and blocks of zeros, equal values and extreme values."""
    rng, magnitude_count = np.random.default_rng(0), count_finite_magnitudes(quantizer.input_type)
    maxima = np.r_[0:8, 8:magnitude_count:29, magnitude_count - 1][:, None]
    shape = (len(maxima), quantizer.block_size)
    distances = rng.integers(0, 1 << rng.integers(0, 15, (len(maxima), 1)), shape)
    magnitudes = np.maximum(maxima - distances, 0)
    return (magnitudes | rng.integers(0, 2, shape) << 15).astype(np.uint16).view(quantizer.input_type)


def test_every_bundled_quantizer_has_a_numpy_definition():
    assert [name for name in get_bundled_paths() if name.startswith("quantizers/")] == list(QUANTIZERS)


@pytest.mark.parametrize("name", QUANTIZERS)
def test_quantizer_matches_numpy_bit_for_bit(name):
    blocks = generate_blocks(QUANTIZERS[name])
    x = blocks.astype(np.float32)
    expected_elements, expected_scales, _ = QUANTIZERS[name].quantize(x, np.abs(x).max(axis=1, keepdims=True))
    outputs = isa_sim.load(name).run(x=blocks, engine="interpreter")
    np.testing.assert_array_equal(outputs["s"].view(np.uint8), expected_scales.ravel().view(np.uint8))
    np.testing.assert_array_equal(outputs["y"].view(np.uint8), expected_elements.view(np.uint8))


def compute_max_relative_error(quantizer):
    """Return the exact maximum of `abs(y * s - x) / amax` over pairs of an element and a block maximum.

    The error is symmetric in the sign of `x`. An `x` below `amax / 512` is skipped: its error is hardly more
    than `x` itself, which is less than the result.
    """
    encodings = np.arange(1, count_finite_magnitudes(quantizer.input_type), dtype=np.uint16)
    magnitudes = encodings.view(quantizer.input_type).astype(np.float32)
    start_indices, max_error = np.searchsorted(magnitudes, magnitudes / 512), Fraction(0)
    for index, start_index in enumerate(start_indices):
        x = magnitudes[start_index : index + 1]
        elements, scale, amax = quantizer.quantize(x, x[-1:])
        errors = np.abs(elements.astype(np.float64) * scale.astype(np.float64) - x)  # exact in float64
        max_error = max(max_error, Fraction(errors.max()) / Fraction(float(amax[0])))
    assert max_error > Fraction(1, 256)
    return max_error


@pytest.mark.thorough
@pytest.mark.parametrize("name", QUANTIZERS)
def test_error_bound_matches_brute_force_and_documentation(name):
    expected = compute_max_relative_error(QUANTIZERS[name])
    assumptions = ["amax > 0"] * (name == "quantizers/int8_per_32")
    report = isa_sim.bound(name, maximize="abs(y[i] * s - x[i]) / amax", assume=assumptions, timeout=600)
    assert (report.verdict, report.exact_lower, report.exact_upper) == ("proved", expected, expected)
    assert re.search(rf"(?m)^\| `{name}` .*\| {expected}, ", BOUNDS_PAGE.read_text("utf-8"))
