"""Random encodings that favor special values and rounding ties, and the ordering of encodings by value."""

import numpy as np

from isa_sim.backends.interpreter.table_evaluation import EncodingArray
from isa_sim.ir.integers import all_ones
from isa_sim.numbers.formats import FLOAT_FORMATS, FloatFormat, IntegerFormat

# For each format, the exponents of the smallest subnormal, the smallest normal and the largest finite value.
_BOUNDARY_EXPONENTS = [
    exponent
    for fmt in FLOAT_FORMATS.values()
    for exponent in (fmt.min_ulp_exponent, 1 - fmt.bias, fmt.max_exponent)
]


def _generate_bit_patterns(width: int, count: int, rng: np.random.Generator) -> EncodingArray:
    """Return `count` random patterns of `width` bits, biased toward rounding and range boundaries.

    A pattern is uniform, within 1 of a rounding tie at a random bit, such a tie with leading zeros or ones,
    or an extreme value.
    """
    uniform = rng.integers(0, 1 << 64, count, np.uint64)
    tie_bit = np.uint64(1) << rng.integers(0, max(width, 1), count, np.uint64)
    ties = (uniform & ~(tie_bit - np.uint64(1)) | tie_bit) + rng.integers(-1, 2, count).astype(np.uint64)
    mask = np.uint64(all_ones(width))
    shifted = (ties & mask) >> rng.integers(0, width + 1, count, np.uint64)
    extremes = np.array([0, 1, mask, mask >> 1, (mask >> 1) + 1], np.uint64)[rng.integers(0, 5, count)]
    return np.choose(rng.integers(0, 5, count), [uniform, ties, shifted, ~shifted, extremes]) & mask


def generate_corner_cases(width: int, fmt: object, count: int, rng: np.random.Generator) -> EncodingArray:
    """Return `count` random encodings of `width` bits, where `width` is at most 64.

    If `fmt` is a float format, they favor special values, ties and the range boundaries of narrower formats.
    """
    if not isinstance(fmt, FloatFormat):
        return _generate_bit_patterns(width, count, rng)
    max_field = all_ones(fmt.exponent_bits)
    exponents = [
        rng.integers(0, max_field + 1, count),
        np.clip(fmt.bias + rng.integers(-26, 34, count), 0, max_field),
        np.clip(fmt.bias + rng.integers(-4, 10, count), 0, max_field),
        rng.choice([0, 1, max_field - 1, max_field], count),
        np.clip(fmt.bias + rng.choice(_BOUNDARY_EXPONENTS, count) + rng.integers(-1, 2, count), 0, max_field),
    ]
    exponent = np.choose(rng.integers(0, len(exponents), count), exponents).astype(np.uint64)
    sign = rng.integers(0, 1 + fmt.signed, count, np.uint64)
    exponent_shift = fmt.mantissa_bits + fmt.padding
    high_bits = (sign << np.uint64(fmt.exponent_bits) | exponent) << np.uint64(exponent_shift)
    return high_bits | _generate_bit_patterns(exponent_shift, count, rng)  # type: ignore[no-any-return]


def get_ordinal_masks(width: int, fmt: object) -> tuple[np.uint64, np.uint64]:
    """Return the `sign_bit` and `negative_mask` of `to_ordinals` for encodings of `fmt` with `width` bits."""
    is_signed = isinstance(fmt, FloatFormat | IntegerFormat) and fmt.signed and fmt.width == width
    sign_bit = is_signed << width - 1
    return np.uint64(sign_bit), np.uint64(sign_bit - 1 if is_signed and isinstance(fmt, FloatFormat) else 0)


def to_ordinals(
    encodings: EncodingArray, sign_bit: EncodingArray | np.uint64, negative_mask: EncodingArray | np.uint64
) -> EncodingArray:
    """Return the *ordinal* of each of `encodings`, which is its index when all are sorted by value.

    `sign_bit` is inverted, and so are the bits of `negative_mask` in a negative encoding.
    """
    return np.where(encodings & sign_bit, encodings ^ negative_mask, encodings) ^ sign_bit


def from_ordinals(
    ordinals: EncodingArray, sign_bit: EncodingArray | np.uint64, negative_mask: EncodingArray | np.uint64
) -> EncodingArray:
    """Invert `to_ordinals` for the same `sign_bit` and `negative_mask`."""
    return np.where(ordinals & sign_bit, ordinals, ordinals ^ negative_mask) ^ sign_bit
