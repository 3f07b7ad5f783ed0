"""Encoding of values in a format: rounding, followed by the handling of overflow, infinity and NaN."""

from dataclasses import dataclass, field
from typing import NamedTuple

from isa_sim.ir.integers import (
    ONE,
    ZERO,
    Int,
    all_ones,
    build_constant,
    equal,
    less_than,
    logical_not,
    maximum,
    minimum,
    select,
)
from isa_sim.numbers import decoding, real_to_int, reals
from isa_sim.numbers.formats import FloatFormat, Format, IntegerFormat, TableFormat
from isa_sim.numbers.operations import rebuild_node
from isa_sim.numbers.reals import Real
from isa_sim.numbers.rounding import Rounding
from isa_sim.numbers.softfloat import get_sign_bit_index
from isa_sim.support.errors import Error

Number = Int | Real


@dataclass(frozen=True)
class ConversionPolicy:
    """The rounding mode of a conversion, and its handling of overflow and NaN."""

    rounding: Rounding = field(default_factory=Rounding)
    saturate: bool = False
    wrap: bool = False
    overflow: Int | None = None  # the encoding of the result on overflow
    nan: Int | None = None  # the encoding of the result for NaN


class EncodingResult(NamedTuple):
    """An encoding, and the conditions under which it is undefined."""

    encoding: Int
    domain_errors: list[tuple[Int, str]]  # each condition with its error message


def to_real(value: Number) -> Real:
    return value if isinstance(value, Real) else reals.from_integer(value)


def decode_number(fmt: Format, encoding: Int) -> Number:
    """Return the value of `encoding`: an `Int` if `fmt` is an integer format, and otherwise a `Real`."""
    if isinstance(fmt, FloatFormat):
        return reals.decode_float(fmt, encoding)
    if isinstance(fmt, IntegerFormat):
        return decoding.decode_integer(fmt, encoding)
    return reals.decode_table(fmt, encoding)


def encode_number(value: Number, fmt: Format, policy: ConversionPolicy) -> EncodingResult:
    """Round `value` to `fmt` according to `policy`, and return its encoding."""
    if isinstance(fmt, TableFormat):
        raise Error(f"cannot round to table format `{fmt.name}`: expected an integer or float format")
    if policy.saturate + policy.wrap + (policy.overflow is not None) > 1:
        raise Error("`saturate`, `wrap` and `overflow` are mutually exclusive: pass only one of them")
    if isinstance(value, Real) and policy.rounding.direction == "down":
        value = _apply_round_down_zero_sign(value)
    is_nan = real_to_int.is_nan(to_real(value))
    if isinstance(fmt, IntegerFormat):
        encoding, is_out_of_range = _encode_as_integer(value, fmt, policy)
        nan_encoding, options = None, "`saturate=True`, `wrap=True` (finite values only) or `overflow=VALUE`"
    else:
        encoding, is_out_of_range = _encode_as_float(to_real(value), fmt, policy)
        nan_encoding, options = fmt.nan_encoding, "`saturate=True` or `overflow=VALUE`"

    domain_errors = []
    if policy.overflow is not None:
        encoding = select(is_out_of_range, policy.overflow, encoding)
    elif not policy.saturate:
        message = f"the value is outside the range of {fmt.name}; add {options}"
        domain_errors.append((is_out_of_range & logical_not(is_nan), message))
    if policy.nan is None and nan_encoding is None:
        domain_errors.append((is_nan, f"{fmt.name} has no NaN; specify the result for NaN with `nan=VALUE`"))
    quiet_nan = build_constant(nan_encoding or 0)
    if isinstance(fmt, FloatFormat) and fmt.signed and policy.nan is None and is_nan is not ZERO:
        quiet_nan |= real_to_int.is_negative(to_real(value)) << fmt.width - 1
    encoding = select(is_nan, quiet_nan if policy.nan is None else policy.nan, encoding)
    return EncodingResult(encoding, [error for error in domain_errors if error[0] is not ZERO])


def _apply_round_down_zero_sign(value: Real) -> Real:
    """Rewrite `value` so that a sum that cancels is -0, as IEEE 754 requires when rounding down."""
    args = [_apply_round_down_zero_sign(arg) if isinstance(arg, Real) else arg for arg in value.args]
    if value.op == "real_add":
        return reals.negate(reals.add(reals.negate(args[0]), reals.negate(args[1])))
    return rebuild_node(value, args)


def _encode_as_integer(value: Number, fmt: IntegerFormat, policy: ConversionPolicy) -> tuple[Int, Int]:
    """Return the encoding of `value` in `fmt`, and the condition that `value` is out of range."""
    width = max(fmt.width, fmt.bias.bit_length())
    integer = (
        real_to_int.round_to_integer(value, width, policy.rounding) if isinstance(value, Real) else value
    )
    if policy.wrap:
        return decoding.encode_integer(fmt, integer), real_to_int.is_infinite(to_real(value))
    is_out_of_range = less_than(integer, fmt.min) | less_than(fmt.max, integer)
    return decoding.encode_integer(fmt, minimum(maximum(integer, fmt.min), fmt.max)), is_out_of_range


def _encode_as_float(value: Real, fmt: FloatFormat, policy: ConversionPolicy) -> tuple[Int, Int]:
    """Return the encoding of `value` in `fmt`, and the condition that `value` is out of range."""
    if policy.wrap:
        raise Error(f"`wrap` requires an integer format, got the float format {fmt.name}")
    direction = policy.rounding.direction
    rounded = real_to_int.round_to_float(value, fmt, policy.rounding)
    magnitude = rounded & all_ones(get_sign_bit_index(fmt))
    # The sign bit of the source encoding is cheaper. It differs only for NaN, which the caller replaces.
    is_negative = (
        real_to_int.is_negative(value) if value.op == "decode" else rounded >> get_sign_bit_index(fmt)
    )
    overflows = less_than(fmt.max_magnitude, magnitude)
    if policy.saturate or not fmt.has_infinity:
        magnitude = minimum(magnitude, fmt.max_magnitude)
    elif policy.overflow is not None:
        overflows &= logical_not(real_to_int.is_infinite(value))
    elif value.bounds.is_dyadic and value.bounds.exponent_limit <= fmt.max_exponent:
        overflows = ZERO  # every finite value is in range
    else:  # IEEE 754: rounding toward zero clamps a finite value to the largest finite value
        is_toward_zero = {"zero": ONE, "down": logical_not(is_negative), "up": is_negative}.get(
            direction, ZERO
        )
        is_clamped = overflows & is_toward_zero & logical_not(real_to_int.is_infinite(value))
        magnitude, overflows = select(is_clamped, fmt.max_magnitude, magnitude), ZERO

    is_below_minimum = ZERO
    if not fmt.subnormals:
        min_value = reals.decode_float(fmt, ZERO)
        is_tiny = real_to_int.is_less(reals.replace_sign(value, ZERO), min_value)
        is_below_minimum = is_tiny if direction in ("zero", "down") else real_to_int.is_zero(value)
    if not fmt.signed:
        is_below_minimum |= is_negative & (logical_not(equal(magnitude, 0)) if fmt.subnormals else ONE)
        magnitude, is_negative = select(is_negative, 0, magnitude), ZERO
    encoding = is_negative << fmt.magnitude_bits | magnitude
    if fmt.specials == "fnuz":
        encoding = select(equal(magnitude, 0), 0, encoding)
    return encoding << fmt.padding, overflows | is_below_minimum


def encode_exactly(value: Number, fmt: Format) -> EncodingResult:
    """Return the encoding of `value`, with a domain error if it is not exactly representable in `fmt`."""
    encoding, domain_errors = encode_number(value, fmt, ConversionPolicy())
    is_inexact = logical_not(real_to_int.is_identical(to_real(decode_number(fmt, encoding)), to_real(value)))
    for condition, _ in domain_errors:
        is_inexact |= condition
    if is_inexact is ZERO:
        return EncodingResult(encoding, [])
    return EncodingResult(encoding, [(is_inexact, f"the value is not exactly representable in {fmt.name}")])
