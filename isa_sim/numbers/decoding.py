"""Conversion between the encoding of a number and its fields."""

from functools import lru_cache

from isa_sim.ir.bits import extract_bits
from isa_sim.ir.integers import (
    ZERO,
    Int,
    all_ones,
    equal,
    less_than,
    maximum,
    minimum,
    move_bits,
    sign_extend,
)
from isa_sim.numbers.formats import FloatFormat, IntegerFormat
from isa_sim.numbers.rounding import UnroundedValue


def decode_integer(fmt: IntegerFormat, encoding: Int) -> Int:
    if fmt.signed:
        return sign_extend(encoding, fmt.width)
    return encoding - fmt.bias if fmt.bias else encoding


def encode_integer(fmt: IntegerFormat, value: Int) -> Int:
    """Return the encoding of `value` in `fmt`. A `value` that is out of range wraps around."""
    return move_bits(value + fmt.bias if fmt.bias else value, all_ones(fmt.width))


def extract_sign(fmt: FloatFormat, encoding: Int) -> Int:
    return extract_bits(encoding, fmt.width - 1, 1) if fmt.signed else ZERO


def extract_magnitude(fmt: FloatFormat, encoding: Int) -> Int:
    """Return the exponent and mantissa fields of `encoding` as one integer."""
    return extract_bits(encoding, fmt.padding, fmt.magnitude_bits)


def is_nan_encoding(fmt: FloatFormat, encoding: Int) -> Int:
    if fmt.specials == "fnuz":
        return equal(encoding >> fmt.padding, 1 << fmt.magnitude_bits)
    return less_than(fmt.max_magnitude + fmt.has_infinity, extract_magnitude(fmt, encoding))


def is_infinite_encoding(fmt: FloatFormat, encoding: Int) -> Int:
    return equal(extract_magnitude(fmt, encoding), fmt.max_magnitude + 1) if fmt.has_infinity else ZERO


@lru_cache(1024)
def unpack_float(fmt: FloatFormat, encoding: Int) -> UnroundedValue:
    """Return the sign, significand and exponent of `encoding`, interpreted as a finite value of `fmt`."""
    magnitude = extract_magnitude(fmt, encoding)
    biased_exponent, mantissa = magnitude >> fmt.mantissa_bits, magnitude & all_ones(fmt.mantissa_bits)
    if not fmt.subnormals:
        return UnroundedValue(
            extract_sign(fmt, encoding),
            mantissa | 1 << fmt.mantissa_bits,
            biased_exponent + fmt.min_ulp_exponent,
        )
    significand = mantissa | minimum(biased_exponent, 1) << fmt.mantissa_bits
    return UnroundedValue(
        extract_sign(fmt, encoding),
        significand,
        maximum(biased_exponent, 1) + (fmt.min_ulp_exponent - 1),
        fmt.min_ulp_exponent,
    )
