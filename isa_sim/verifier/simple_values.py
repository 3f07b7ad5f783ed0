"""The encodings that are easier to read than a given one, simplest first."""

from __future__ import annotations

from typing import NamedTuple

from isa_sim.ir.integers import all_ones
from isa_sim.numbers.formats import FloatFormat, Format, IntegerFormat


class NormalizedFloat(NamedTuple):
    """The value `1.mantissa * 2**exponent` of `format`, with the sign bit `sign`. It may be subnormal."""

    format: FloatFormat
    sign: int
    exponent: int
    mantissa: int

    @classmethod
    def from_encoding(cls, fmt: FloatFormat, encoding: int) -> NormalizedFloat | None:
        """Split `encoding` of `fmt`. Return None if its magnitude is 0 or it is not finite."""
        sign, magnitude = divmod(encoding >> fmt.padding, 1 << fmt.magnitude_bits)
        if not 0 < magnitude <= fmt.max_magnitude:
            return None
        shift = max(0, fmt.precision - magnitude.bit_length()) if fmt.subnormals else 0
        field, mantissa = divmod(magnitude << shift, 1 << fmt.mantissa_bits)
        return cls(fmt, sign, field - fmt.bias - shift, mantissa)

    def encode_scaled(self, distance: int) -> int | None:
        """Return the encoding of this value times `2**distance`, or None unless that is a normal value."""
        fmt = self.format
        magnitude = self.exponent + distance + fmt.bias << fmt.mantissa_bits | self.mantissa
        is_normal = 1 << fmt.mantissa_bits <= magnitude <= fmt.max_magnitude
        return (self.sign << fmt.magnitude_bits | magnitude) << fmt.padding if is_normal else None


def find_one(fmt: Format | None) -> int | None:
    """Return the encoding of 1 in `fmt`, or None if it has none or is not an integer or float format."""
    if isinstance(fmt, IntegerFormat):
        return 1 + fmt.bias if fmt.min <= 1 <= fmt.max else None
    if isinstance(fmt, FloatFormat) and 0 < fmt.bias <= fmt.max_magnitude >> fmt.mantissa_bits:
        return fmt.bias << fmt.mantissa_bits + fmt.padding
    return None


def list_submasks(encoding: int) -> list[int]:
    """Return `encoding` with only one bit, without one bit, or without the bits on one side of one."""
    bits = [1 << index for index in range(encoding.bit_length()) if encoding >> index & 1]
    masks = {mask for bit in bits for mask in (bit, ~bit, bit - 1, -bit)}
    return sorted(
        {encoding & mask for mask in masks} - {encoding}, key=lambda value: (value.bit_count(), value)
    )


def list_simpler_encodings(fmt: Format | None, encoding: int) -> list[int]:
    """Return encodings that are simpler than `encoding` in `fmt`.

    A float is simpler if it is finite, has a shorter mantissa, is closer to 1, or is positive, in that order.
    """
    if not isinstance(fmt, FloatFormat):
        return list_submasks(encoding)
    mantissa_mask, max_field = all_ones(fmt.mantissa_bits), all_ones(fmt.exponent_bits)

    def get_complexity(value: int) -> tuple[int, ...]:
        magnitude = value >> fmt.padding & all_ones(fmt.magnitude_bits)
        mantissa, exponent = magnitude & mantissa_mask, (magnitude >> fmt.mantissa_bits) - fmt.bias
        length = fmt.mantissa_bits + 1 - (mantissa & -mantissa).bit_length() if mantissa else 0
        return bool(value), magnitude > fmt.max_magnitude, length, abs(exponent), exponent < 0, value

    sign, magnitude = divmod(encoding >> fmt.padding, 1 << fmt.magnitude_bits)
    field, mantissa = magnitude >> fmt.mantissa_bits, magnitude & mantissa_mask
    fields = {fmt.bias + offset for offset in range(-3, 5)}
    fields |= {field - (field - fmt.bias >> shift) for shift in range(1, fmt.exponent_bits)}
    fields |= {field - 1, field + 1}
    magnitudes = {
        other << fmt.mantissa_bits | kept
        for other in fields
        if 0 <= other <= max_field
        for kept in (0, mantissa)
    }
    magnitudes |= {
        min((magnitude >> shift) + carry << shift, all_ones(fmt.magnitude_bits))
        for shift in range(fmt.mantissa_bits + 1)
        for carry in (0, 1)
    }
    candidates = {
        (bit << fmt.magnitude_bits | value) << fmt.padding for value in magnitudes for bit in {0, sign}
    }
    limit = get_complexity(encoding)
    return sorted((value for value in candidates if get_complexity(value) < limit), key=get_complexity)
