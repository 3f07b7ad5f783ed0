"""Lowering of queries to the host's f32 instructions, where the operands' bounds prove the result identical.

An f32 is represented by its encoding. The sign and payload of a host NaN never reach a result, because they
differ between hosts.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from isa_sim.ir.integers import (
    ZERO,
    Int,
    all_ones,
    build_constant,
    build_node,
    equal,
    less_than,
    logical_not,
    maximum,
    minimum,
    select,
)
from isa_sim.numbers import real_to_int, softfloat
from isa_sim.numbers.approximations import Approximation
from isa_sim.numbers.formats import F16, F32, F64, FloatFormat
from isa_sim.numbers.reals import Real, decode_float, from_number
from isa_sim.numbers.rounding import Rounding, UnroundedValue, round_shift_right

_SIGN_MASK, _MAGNITUDE_MASK, _INFINITY = 0x8000_0000, 0x7FFF_FFFF, 0x7F80_0000
_MIN_NORMAL = 1 << F32.mantissa_bits
_ARITHMETIC_OPERATIONS = {"real_add": "fadd", "real_mul": "fmul", "real_div": "fdiv"}
_PREDICATES = ("fless", "fnan")
HOST_OPERATIONS = (*_ARITHMETIC_OPERATIONS.values(), *_PREDICATES, "ffma", "from_s32", "from_half", "to_half")


def _build_host_op(op: str, *args: Int) -> Int:
    return build_node(op, args, 0, 1 if op in _PREDICATES else 0xFFFF if op == "to_half" else 0xFFFF_FFFF)


def _is_exact_in_f32(real: Real) -> bool:
    bounds = real.bounds
    return (
        bounds.is_dyadic
        and bounds.precision <= F32.precision
        and bounds.lsb_exponent >= F32.min_ulp_exponent
        and bounds.exponent_limit <= 128
    )


@dataclass(frozen=True)
class HostFloats:
    """The float instructions of a host processor, and the lowering of queries to them."""

    has_f16_conversion: bool  # the host has instructions that convert between f16 and f32

    def lower_query(self, op: str, args: Sequence[Any], data: Hashable) -> Int | None:
        """Lower the query `op` with `args` and `data`. Return None if it requires integer arithmetic."""
        real = args[0]
        if isinstance(data, real_to_int.FloatRounding):
            return self._lower_rounding(real, data.format, real_to_int.get_rounding(args, data))
        if op in ("is_nan", "is_negative") and real.op in _ARITHMETIC_OPERATIONS:
            if (encoding := self._round_to_f32(real)) is None:
                return None
            if op == "is_nan":
                return _is_nan(real, encoding)
            return encoding >> 31 & logical_not(_is_nan(real, encoding))
        if op in ("real_lt", "real_identical"):
            a, b = self._encode_exactly(real), self._encode_exactly(args[1])
            if a is None or b is None:
                return None
            if op == "real_lt":
                return _build_host_op("fless", a, b)
            return equal(a, b) | _is_nan(real, a) & _is_nan(args[1], b)
        return None

    def _encode_exactly(self, real: Real) -> Int | None:
        """Return the f32 encoding of `real`, or None unless the host can compute it without rounding."""
        return self._round_to_f32(real) if _is_exact_in_f32(real) else None

    def _encode_operands(self, operands: Sequence[Real]) -> list[Int] | None:
        """Return the exact f32 encodings of all `operands`, or None if any of them has none."""
        encodings = [encoding for real in operands if (encoding := self._encode_exactly(real)) is not None]
        return encodings if len(encodings) == len(operands) else None

    def _encode_quotient(self, dividend: Real, factor: Real) -> list[Int] | None:
        """Return the encodings of `dividend` and `1 / factor`, if `factor` is a non-dyadic literal."""
        if factor.op != "literal" or factor.bounds.is_dyadic:
            return None
        divisor = from_number((-1 if factor.literal.negative else 1) / factor.literal.magnitude)
        return self._encode_operands((dividend, divisor))

    def _round_to_f32(self, real: Real) -> Int | None:
        """Return the encoding of `real` rounded once to the nearest f32, or None if the host cannot."""
        match real.op, real.args:
            case "decode", (source,) if real.format == F16 and self.has_f16_conversion:
                return _build_host_op("from_half", source)
            case "decode", (source,) if _is_truncated_f32(real.format):
                return source << 32 - real.format.width  # type: ignore[no-any-return]
            case "integer", (value,) if value.lo >= -_SIGN_MASK and value.hi < _SIGN_MASK:
                return _build_host_op("from_s32", value & 0xFFFF_FFFF)
            case "literal" | "decode" | "power", _ if _is_exact_in_f32(real):
                rounded = softfloat.round_to_float(real, F32, Rounding())
                return select(softfloat.unpack_real(real).nan, 0x7FC0_0000, rounded)
            case "negate", (a,) if (encoding := self._round_to_f32(a)) is not None:
                return encoding ^ _SIGN_MASK
            case "with_sign", (a, sign_bit) if (encoding := self._round_to_f32(a)) is not None:
                return encoding & _MAGNITUDE_MASK | sign_bit << 31  # type: ignore[no-any-return]
            case "real_select", (condition, a, b):
                if_true, if_false = self._round_to_f32(a), self._round_to_f32(b)
                return None if if_true is None or if_false is None else select(condition, if_true, if_false)
            case "approximation", (a,) if real.get_data(Approximation).power is None:
                return softfloat.evaluate_on_encoding(a, real.get_data(Approximation))
            case "approximation", _ if factors := _split_power(real):
                return factors[0] if _is_exact_in_f32(real) else _build_host_op("fmul", *factors)
            case "real_mul", (a, b) if encodings := self._encode_quotient(a, b) or self._encode_quotient(
                b, a
            ):
                return _build_host_op("fdiv", *encodings)
            case op, operands if op in _ARITHMETIC_OPERATIONS:
                if encodings := self._encode_operands(operands):
                    return _build_host_op(_ARITHMETIC_OPERATIONS[op], *encodings)
                for a, b in (operands, operands[::-1]) if op == "real_mul" else ():
                    if (factors := _split_power(b)) and (encoding := self._encode_exactly(a)) is not None:
                        # If the first product is inexact, both it and the exact result overflow or are zero.
                        return _build_host_op(
                            "fmul", _build_host_op("fmul", encoding, factors[1]), factors[0]
                        )
                for product, addend in (operands, operands[::-1]) if op == "real_add" else ():
                    if product.op == "real_mul" and (
                        encodings := self._encode_operands((*product.args, addend))
                    ):
                        return _build_host_op("ffma", *encodings)
        return None

    def _round_sum_to_odd(self, real: Real) -> Int | None:
        """Return the sum `real` as an f32 that is rounded to odd, or None if the host cannot compute it.

        The last bit of an inexact sum is 1, so rounding it again to fewer bits has no double-rounding error.
        """
        if real.op != "real_add" or not (encodings := self._encode_operands(real.args)):
            return None
        a, b = encodings
        is_b_larger = less_than(a & _MAGNITUDE_MASK, b & _MAGNITUDE_MASK)
        larger, smaller = select(is_b_larger, b, a), select(is_b_larger, a, b)
        total = _build_host_op("fadd", a, b)
        # Dekker's Fast2Sum computes the rounding error exactly.
        error = _build_host_op("fadd", smaller, _build_host_op("fadd", larger, total ^ _SIGN_MASK))
        is_inexact = _build_host_op("fless", ZERO, error & _MAGNITUDE_MASK)
        is_rounded_away = (error ^ total) >> 31
        return select(is_inexact, (total - is_rounded_away) & 0xFFFF_FFFF | 1, total)

    def _lower_rounding(self, real: Real, fmt: FloatFormat, rounding: Rounding) -> Int | None:
        """Return `softfloat.round_to_float(real, fmt, rounding)` in host instructions, or None."""
        is_nearest_even = rounding.direction == "even"
        if fmt == F32 and (is_nearest_even or _is_exact_in_f32(real)):
            encoding = self._round_to_f32(real)
            return None if encoding is None else select(_is_nan(real, encoding), _INFINITY, encoding)
        has_instruction = fmt == F16 and is_nearest_even and self.has_f16_conversion
        fast_path = _find_fast_path(fmt, rounding)
        if real.op == "decode" and (real.format.width < 16 or not (has_instruction or fast_path)):
            return None  # the conversion to f32 would cost more than it saves
        encoding = self._encode_exactly(real)
        if encoding is None and has_instruction and real.op == "integer":
            encoding = self._round_to_f32(real)  # if that is inexact, the integer overflows in f16
        if encoding is None and _is_double_rounding_safe(fmt, rounding):
            encoding = self._round_sum_to_odd(real)
        if encoding is None:
            return None
        is_nan = _is_nan(real, encoding)
        if has_instruction:
            return select(is_nan, F16.max_magnitude + 1, _build_host_op("to_half", encoding))
        if fast_path:
            sign_bit = encoding >> 31 & logical_not(is_nan)
            return sign_bit << softfloat.get_sign_bit_index(fmt) | fast_path(encoding)
        return softfloat.round_to_float(decode_float(F32, encoding), fmt, rounding)


def _split_power(real: Real) -> tuple[Int, Int] | None:
    """If `real` approximates a power of an f32, return two f32 encodings whose exact product it is.

    The second is a power of two. It is 1, unless the first is in the lowest or highest normal binade.
    """
    data = real.data
    if not (
        isinstance(data, Approximation) and data.power and data.evaluate and _is_exact_in_f32(real.args[0])
    ):
        return None
    value = softfloat.unpack_real(real)
    exponent = value.exponent + (F32.mantissa_bits + F32.bias)
    normal_exponent = minimum(maximum(exponent, 1), 2 * F32.bias)
    magnitude = normal_exponent << F32.mantissa_bits | value.significand & _MIN_NORMAL - 1
    magnitude = select(
        value.nan, _MAGNITUDE_MASK, select(value.infinite, _INFINITY, select(value.is_zero, 0, magnitude))
    )
    return value.negative << 31 | magnitude, (
        exponent - normal_exponent + F32.bias & 0xFF
    ) << F32.mantissa_bits


def _find_fast_path(fmt: FloatFormat, rounding: Rounding) -> Callable[[Int], Int] | None:
    """Return a function that rounds an f32 encoding to a magnitude of `fmt`, if `rounding` has one.

    The function returns the overflow magnitude for both infinity and NaN.
    """
    if rounding.direction == "even" and _can_round_by_addition(fmt):
        return partial(_round_by_addition, fmt=fmt)
    if _has_f32_exponent_range(fmt) and rounding.direction != "stochastic":
        return partial(_round_by_carry, fmt=fmt, rounding=rounding)
    return _widen_to_f64 if fmt == F64 else None


def _round_by_addition(encoding: Int, fmt: FloatFormat) -> Int:
    """Round the f32 `encoding` to a magnitude of `fmt` with one host addition.

    The addend is the power of two whose f32 ULP equals the ULP of `fmt` at this value.
    """
    dropped_bits = F32.mantissa_bits - fmt.mantissa_bits
    bias_offset = F32.bias - fmt.bias << F32.mantissa_bits
    magnitude = minimum(encoding & _MAGNITUDE_MASK, (fmt.max_magnitude + 1 << dropped_bits) + bias_offset)
    exponent_field = maximum(magnitude & _INFINITY, bias_offset + _MIN_NORMAL)
    # The addend's mantissa holds the number of encodings in lower binades. It is even, which preserves ties.
    lower_encoding_count = (exponent_field >> dropped_bits) - (bias_offset + _MIN_NORMAL >> dropped_bits)
    addend = exponent_field + (dropped_bits << F32.mantissa_bits) + lower_encoding_count
    return _build_host_op("fadd", magnitude, addend) & all_ones(softfloat.get_sign_bit_index(fmt))


def _round_by_carry(encoding: Int, fmt: FloatFormat, rounding: Rounding) -> Int:
    """Round the f32 `encoding` to a magnitude of `fmt`, which has the exponent range of f32.

    The exponent and mantissa are rounded as one integer, so a carry out of the mantissa raises the exponent.
    """
    magnitude = minimum(encoding & _MAGNITUDE_MASK, _INFINITY)
    if not fmt.subnormals:  # the lowest binade is the upper half of the f32 subnormals
        magnitude = maximum(magnitude - maximum(_MIN_NORMAL - magnitude, 0), 0)
    if rounding.direction == "even" and not fmt.mantissa_bits:  # the only significand, 1, is odd
        rounding = Rounding("away")
    dropped_bits = build_constant(F32.mantissa_bits - fmt.mantissa_bits)
    value = UnroundedValue(encoding >> 31, magnitude, ZERO)
    return round_shift_right(value, dropped_bits, fmt.magnitude_bits, rounding)


def _widen_to_f64(encoding: Int) -> Int:
    """Convert the f32 `encoding` to an f64 magnitude. An int-to-float conversion normalizes subnormals."""
    magnitude = minimum(encoding & _MAGNITUDE_MASK, _INFINITY)
    is_subnormal = less_than(magnitude, _MIN_NORMAL)
    normalized = select(is_subnormal, _build_host_op("from_s32", magnitude), magnitude) & _MAGNITUDE_MASK
    bias_difference = F64.bias - F32.bias
    exponent_offset = select(
        is_subnormal,
        bias_difference + F32.min_ulp_exponent,
        select(equal(magnitude, _INFINITY), 2 * bias_difference, bias_difference),
    )
    exponent = select(equal(magnitude, 0), 0, (normalized >> F32.mantissa_bits) + exponent_offset)
    mantissa = normalized & _MIN_NORMAL - 1
    return exponent << F64.mantissa_bits | mantissa << F64.mantissa_bits - F32.mantissa_bits


def _has_f32_exponent_range(fmt: FloatFormat) -> bool:
    """Return whether `fmt` has the bias and overflow exponent of f32, and fewer mantissa bits."""
    has_same_overflow = fmt.max_magnitude + 1 == _INFINITY >> F32.mantissa_bits << fmt.mantissa_bits
    if fmt.subnormals and not fmt.mantissa_bits:  # only the tie next to zero would have to round down
        return False
    return fmt.bias == F32.bias and fmt.mantissa_bits < F32.mantissa_bits and has_same_overflow


def _can_round_by_addition(fmt: FloatFormat) -> bool:
    """Return whether each addend of `_round_by_addition` for `fmt` is normal and above the magnitude bits."""
    overflow_exponent = (fmt.max_magnitude + 1 >> fmt.mantissa_bits) - fmt.bias
    has_supported_layout = fmt.subnormals and fmt.mantissa_bits > 0 and fmt.magnitude_bits < F32.mantissa_bits
    return has_supported_layout and fmt.bias <= F32.bias and overflow_exponent + F32.mantissa_bits <= F32.bias


def _is_nan(real: Real, encoding: Int) -> Int:
    """Return whether `real`, whose f32 encoding is `encoding`, is NaN."""
    if real.op == "decode":  # `encode_number` builds the same query, so the node is shared
        return real_to_int.is_nan(real)
    return _build_host_op("fnan", encoding) if real.bounds.can_be_nan else ZERO


def _is_truncated_f32(fmt: FloatFormat) -> bool:
    """Return whether an encoding of `fmt` is the high bits of the f32 encoding of the same value."""
    layout = (fmt.signed, fmt.exponent_bits, fmt.bias, fmt.specials, fmt.subnormals)
    return layout == (True, 8, 127, "ieee", True) and fmt.width <= 32


def _is_double_rounding_safe(fmt: FloatFormat, rounding: Rounding) -> bool:
    """Return whether rounding to odd in f32, and then to `fmt` with `rounding`, equals a single rounding.

    This requires that f32 has two more bits than `fmt` in every binade, and that the largest f32 overflows
    in `fmt` like any larger value.
    """
    has_guard_bits = fmt.precision <= F32.precision - 2 and fmt.min_ulp_exponent >= F32.min_ulp_exponent + 2
    max_exponent = 127 if rounding.direction in ("even", "away") else 126
    return has_guard_bits and fmt.max_exponent <= max_exponent and rounding.direction != "stochastic"
