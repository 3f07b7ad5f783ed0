"""The reference semantics of exact reals, in integer arithmetic. `hostfloat` must match these results."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

from isa_sim.ir.bits import absolute_value
from isa_sim.ir.integers import (
    ONE,
    ZERO,
    Int,
    build_constant,
    divide_unsigned,
    equal,
    is_nonzero,
    less_than,
    logical_not,
    maximum,
    minimum,
    select,
)
from isa_sim.numbers import decoding
from isa_sim.numbers.approximations import Approximation, compute_power
from isa_sim.numbers.formats import F32, FloatFormat
from isa_sim.numbers.reals import Real, RealLiteral, decode_float, negate
from isa_sim.numbers.rounding import Rounding, UnroundedValue, round_shift_right, round_to_magnitude


@dataclass(frozen=True)
class UnpackedReal(UnroundedValue):
    """The value `significand * 2**exponent / denominator`, unless `nan` or `infinite` is 1."""

    denominator: Int = ONE
    nan: Int = ZERO
    infinite: Int = ZERO

    @property
    def is_zero(self) -> Int:
        return equal(self.significand, 0) & logical_not(self.nan | self.infinite)


@lru_cache(maxsize=4096)
def unpack_real(real: Real, precision: int | None = None) -> UnpackedReal:
    """Lower `real` to integer components.

    The result is exact if `precision` is None. Otherwise it only rounds like `real` to `precision` bits.
    """
    match real.op, real.args:
        case "literal", _:
            return _unpack_literal(real.literal)
        case "integer", (value,):
            return UnpackedReal(less_than(value, 0), absolute_value(value), ZERO)
        case "power", (exponent,):
            return UnpackedReal(ZERO, ONE, exponent)
        case "decode", (encoding,):
            nan = decoding.is_nan_encoding(real.format, encoding)
            infinite = decoding.is_infinite_encoding(real.format, encoding)
            return UnpackedReal(
                **vars(decoding.unpack_float(real.format, encoding)), nan=nan, infinite=infinite
            )
        case "negate", (a,):
            value = unpack_real(a, precision)
            return replace(value, negative=logical_not(value.negative))
        case "with_sign", (a, negative):
            return replace(unpack_real(a, precision), negative=negative)
        case "real_select", (condition, a, b):
            return _select_unpacked(condition, unpack_real(a, precision), unpack_real(b, precision))
        case "real_add", (a, b):
            return _compute_sum(unpack_real(a), unpack_real(b), precision)
        case "real_mul", (a, b):
            return _compute_product(unpack_real(a), unpack_real(b))
        case "approximation", (a,):
            return _compute_approximation(a, real.get_data(Approximation))
        case _:
            return _compute_product(unpack_real(real.args[0]), _compute_reciprocal(unpack_real(real.args[1])))


def evaluate_constant(real: Real) -> Fraction | float:
    """Return the value of the constant `real`: a float for infinity, NaN and -0, and otherwise a fraction."""
    value = unpack_real(real)
    sign = -1 if value.negative.lo else 1
    if value.nan.lo or value.infinite.lo or (sign < 0 and value.is_zero.lo):
        return math.copysign(math.nan if value.nan.lo else math.inf if value.infinite.lo else 0, sign)
    return Fraction(sign * value.significand.lo, value.denominator.lo) * Fraction(2) ** value.exponent.lo


def _unpack_literal(literal: RealLiteral) -> UnpackedReal:
    numerator, denominator = literal.magnitude.as_integer_ratio()
    numerator_shift, denominator_shift = (
        max(0, (term & -term).bit_length() - 1) for term in (numerator, denominator)
    )
    negative, nan, infinite = map(build_constant, (literal.negative, literal.nan, literal.infinite))
    return UnpackedReal(
        negative,
        build_constant(numerator >> numerator_shift),
        build_constant(numerator_shift - denominator_shift),
        None,
        build_constant(denominator >> denominator_shift),
        nan,
        infinite,
    )


def _select_unpacked(condition: Int, a: UnpackedReal, b: UnpackedReal) -> UnpackedReal:
    field_names = ("negative", "significand", "exponent", "denominator", "nan", "infinite")
    fields = {name: select(condition, getattr(a, name), getattr(b, name)) for name in field_names}
    return UnpackedReal(**fields, subnormal_exponent=None)


def _compute_sum(a: UnpackedReal, b: UnpackedReal, precision: int | None) -> UnpackedReal:
    """Return `a + b`: exactly if `precision` is None, or else a value that rounds like it to `precision`."""
    for value, other in ((a, b), (b, a)):
        if other.significand is ZERO and other.nan is ZERO and other.infinite is ZERO:  # needs no alignment
            negative = value.negative & (other.negative | logical_not(value.is_zero)) & logical_not(value.nan)
            return replace(value, negative=negative)
    left, right = a.significand * b.denominator, b.significand * a.denominator
    denominator = a.denominator * b.denominator
    shift, max_exponent = a.exponent - b.exponent, maximum(a.exponent, b.exponent)
    if precision is not None and denominator is ONE:
        # A term far below the other only acts as a sticky bit, so the alignment shift can be clamped.
        clamped_shift = minimum(maximum(shift, -left.width - precision - 2), right.width + precision + 2)
        if clamped_shift is not shift:
            is_left_zero, is_right_zero = equal(left, 0), equal(right, 0)
            shift = select(is_left_zero | is_right_zero, 0, clamped_shift)
            max_exponent = select(is_left_zero, b.exponent, select(is_right_zero, a.exponent, max_exponent))
    left, right = left << shift, right << -shift
    total = select(a.negative, -left, left) + select(b.negative, -right, right)

    nan = a.nan | b.nan | (a.infinite & b.infinite & (a.negative ^ b.negative))
    finite_sign = less_than(total, 0) | (a.negative & b.negative)
    negative = select(a.infinite, a.negative, select(b.infinite, b.negative, finite_sign)) & logical_not(nan)
    exponent = maximum(max_exponent - absolute_value(shift), min(a.exponent.lo, b.exponent.lo))
    return UnpackedReal(
        negative,
        absolute_value(total),
        exponent,
        None,
        denominator,
        nan,
        (a.infinite | b.infinite) & logical_not(nan),
    )


def _compute_product(a: UnpackedReal, b: UnpackedReal) -> UnpackedReal:
    nan = a.nan | b.nan | (a.infinite & b.is_zero) | (b.infinite & a.is_zero)
    subnormal_exponent = None
    for value, scale in ((a, b), (b, a)):
        if scale.significand is ONE and value.subnormal_exponent is not None:
            subnormal_exponent = value.subnormal_exponent + scale.exponent.hi
    return UnpackedReal(
        (a.negative ^ b.negative) & logical_not(nan),
        a.significand * b.significand,
        a.exponent + b.exponent,
        subnormal_exponent,
        a.denominator * b.denominator,
        nan,
        (a.infinite | b.infinite) & logical_not(nan),
    )


def _compute_reciprocal(a: UnpackedReal) -> UnpackedReal:
    significand = select(a.infinite, 0, a.denominator)
    return UnpackedReal(
        a.negative, significand, -a.exponent, None, maximum(a.significand, 1), a.nan, a.is_zero
    )


def _compute_approximation(operand: Real, approximation: Approximation) -> UnpackedReal:
    value, power = unpack_real(operand), approximation.power
    if power is None:
        return unpack_real(decode_float(F32, evaluate_on_encoding(operand, approximation)))
    extra_bits = build_constant(value.denominator.width + 2 * approximation.precision)
    significand, exponent = compute_power(_divide_by_denominator(value, extra_bits), approximation)
    nan = value.nan if power == -1 else value.nan | value.negative & logical_not(value.is_zero)
    is_zero, infinite = (value.is_zero, value.infinite) if power > 0 else (value.infinite, value.is_zero)
    negative, infinite = value.negative & logical_not(nan), infinite & logical_not(nan)
    return UnpackedReal(negative, select(is_zero, 0, significand), exponent, None, ONE, nan, infinite)


def evaluate_on_encoding(operand: Real, approximation: Approximation) -> Int:
    """Return the f32 encoding of `approximation` at `operand`. Its function must not be a power."""
    assert approximation.evaluate and F32.nan_encoding
    if operand.op == "decode" and operand.format == F32:
        return approximation.evaluate(operand.args[0])
    rounded = round_to_float(operand, F32, Rounding())
    return approximation.evaluate(select(unpack_real(operand).nan, F32.nan_encoding, rounded))


def _divide_by_denominator(value: UnpackedReal, extra_bits: Int) -> UnroundedValue:
    """Return the quotient that `value` represents, with `extra_bits` fraction bits and a sticky bit."""
    if value.denominator is ONE:
        return value
    numerator = value.significand << extra_bits
    quotient = divide_unsigned(numerator, value.denominator)
    sticky_bit = is_nonzero(numerator - quotient * value.denominator)
    return UnroundedValue(value.negative, quotient << 1 | sticky_bit, value.exponent - extra_bits - 1)


def get_sign_bit_index(fmt: FloatFormat) -> int:
    """Return the sign's bit index in a result of `round_to_float`: just above `fmt.max_magnitude + 1`."""
    return (fmt.max_magnitude + 1).bit_length()


def round_to_float(real: Real, fmt: FloatFormat, rounding: Rounding) -> Int:
    """Round `real` to `fmt` according to `rounding`, and return the sign bit and magnitude.

    Overflow, infinity and NaN produce the magnitude `fmt.max_magnitude + 1`. The sign bit of NaN is 0.
    """
    precision = fmt.precision + rounding.random_bits
    value = unpack_real(real, precision)
    quotient = _divide_by_denominator(value, build_constant(value.denominator.width + precision + 2))
    overflow_magnitude = fmt.max_magnitude + 1
    magnitude = minimum(round_to_magnitude(quotient, fmt, rounding), overflow_magnitude)
    if not _has_overflowing_specials(real, fmt):
        magnitude = select(value.nan | value.infinite, overflow_magnitude, magnitude)
    return select(value.nan, overflow_magnitude, value.negative << get_sign_bit_index(fmt) | magnitude)


def _has_overflowing_specials(real: Real, fmt: FloatFormat) -> bool:
    """Return whether `real` decodes a format whose infinity and NaN overflow `fmt` even if read as finite."""
    if real.op != "decode" or not real.format.has_infinity:
        return False
    source_format = real.format
    infinity_encoding = build_constant(source_format.max_magnitude + 1 << source_format.padding)
    infinity = decoding.unpack_float(source_format, infinity_encoding)
    return round_to_magnitude(infinity, fmt, Rounding("zero")).lo > fmt.max_magnitude


def round_to_integer(real: Real, width: int, rounding: Rounding) -> Int:
    """Round `real` to an integer according to `rounding`. NaN produces 0.

    If the absolute value is 2**width or more, only the sign and the low `width` bits are exact.
    """
    value = unpack_real(real)
    quotient = _divide_by_denominator(value, maximum(value.exponent, 0) + 2 + rounding.random_bits)
    magnitude = round_shift_right(
        quotient, -minimum(quotient.exponent, width), quotient.significand.width + width, rounding
    )
    magnitude = select(value.nan, 0, select(value.infinite, 1 << width, magnitude))
    return select(value.negative, -magnitude, magnitude)


def _compute_difference(a: Real, b: Real) -> UnpackedReal:
    """Return a value that has the sign of `a - b`, and is zero or NaN exactly when `a - b` is."""
    left, right = unpack_real(a), unpack_real(negate(b))
    left, right = (
        replace(term, significand=term.significand * other.denominator, denominator=ONE)
        for term, other in ((left, right), (right, left))
    )
    return _compute_sum(left, right, precision=0)


def _find_magnitudes(a: Real, b: Real) -> tuple[Int, Int] | None:
    """If `a` and `b` share a format, return magnitude fields that compare like their absolute values."""
    while a.op in ("negate", "with_sign"):
        a = a.args[0]
    while b.op in ("negate", "with_sign"):
        b = b.args[0]
    if a.op == b.op == "decode" and a.format == b.format:
        return decoding.extract_magnitude(a.format, a.args[0]), decoding.extract_magnitude(
            b.format, b.args[0]
        )
    return None


def is_less(a: Real, b: Real) -> Int:
    """Return `a < b` as IEEE 754 defines it."""
    if magnitudes := _find_magnitudes(a, b):
        left, right = unpack_real(a), unpack_real(b)
        is_ordered = select(
            left.negative,
            select(right.negative, less_than(*magnitudes[::-1]), logical_not(left.is_zero & right.is_zero)),
            logical_not(right.negative) & less_than(*magnitudes),
        )
        return is_ordered & logical_not(left.nan | right.nan)
    difference = _compute_difference(a, b)
    return difference.negative & logical_not(difference.is_zero)


def is_identical(a: Real, b: Real) -> Int:
    """Return whether `a` and `b` are the same value. -0 differs from +0, and all NaNs are identical."""
    left, right = unpack_real(a), unpack_real(b)
    if magnitudes := _find_magnitudes(a, b):
        has_equal_magnitude = equal(*magnitudes) & logical_not(left.nan | right.nan)
    else:
        has_equal_magnitude = _compute_difference(a, b).is_zero | (left.infinite & right.infinite)
    return equal(left.negative, right.negative) & has_equal_magnitude | (left.nan & right.nan)
