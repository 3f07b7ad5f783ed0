"""Encodes a constant operand as an inline constant or as the instruction's literal."""

import math
from functools import cache
from typing import NamedTuple

from isa_sim.ir.integers import all_ones
from isa_sim.language.expressions import Scope
from isa_sim.numbers import reals
from isa_sim.numbers.encoding import ConversionPolicy, encode_number
from isa_sim.numbers.formats import F16, F32, F64, FLOAT_FORMATS, FloatFormat
from isa_sim.specs.form import OperandSpec
from isa_sim.support.errors import Error

_BF16 = FLOAT_FORMATS["bf16"]
_INLINE_INTEGERS = range(-16, 65)
_INLINE_FLOATS = (0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0)
_INVERSE_TWO_PI = {F16: 0x3118, _BF16: 0x3E22, F32: 0x3E22F983, F64: 0x3FC45F306DC9C882}


class EncodedConstant(NamedTuple):
    """The bit pattern that an operand receives, and whether it requires the instruction's literal."""

    bits: int
    is_literal: bool
    is_long: bool = False  # the literal is 64 bits wide, which only gfx1250's 32-bit encodings allow


def _encode_float(float_format: FloatFormat, value: float) -> int:
    return encode_number(reals.from_number(value), float_format, ConversionPolicy()).encoding.lo


@cache
def _list_inline_encodings(float_format: FloatFormat) -> list[int]:
    return [*(_encode_float(float_format, value) for value in _INLINE_FLOATS), _INVERSE_TWO_PI[float_format]]


def _encode_float_in_range(float_format: FloatFormat, value: float) -> int:
    """Return the encoding of `value` in `float_format`; reject overflow and inexact subnormal results."""
    encoding = _encode_float(float_format, value)
    magnitude = encoding & all_ones(float_format.magnitude_bits)
    underflows = magnitude >> float_format.mantissa_bits == 0 and math.ldexp(
        magnitude, float_format.min_ulp_exponent
    ) != abs(value)
    if magnitude > float_format.max_magnitude or underflows:
        raise Error(f"constant {value} is outside the range of {float_format.name}")
    return encoding


def encode_constant(value: int | float, spec: OperandSpec, features: Scope) -> EncodedConstant:
    """Encode `value` for operand `spec` on a target with `features`.

    An integer is a bit pattern and is never converted. A float is rounded to the operand's format if that is
    f16, bf16, f32 or f64; otherwise to f64 for a 64-bit operand, and to f32 for any other.
    """
    float_format = spec.format if spec.format in _INVERSE_TWO_PI else F64 if spec.format.width == 64 else F32
    assert isinstance(float_format, FloatFormat)
    if spec.format == F64:
        return _encode_f64_constant(value, spec, features)
    width = 32 if spec.count else max(spec.width, 16)
    if isinstance(value, float):
        if float_format == _BF16 and value not in _INLINE_FLOATS:
            raise Error(
                f"bf16 constant {value} is not supported, because assemblers round it differently",
                hint="Write its bit pattern as an integer.",
            )
        value = _encode_float_in_range(float_format, value)
        requires_integer = float_format != spec.format and spec.format.width != 32
        if requires_integer and (width == 16 or value not in _list_inline_encodings(float_format)):
            raise Error(f"operand `{spec.name}` requires an integer, got a floating-point constant")
    elif not -(1 << width - 1) <= value < 1 << width:
        raise Error(f"operand `{spec.name}` must fit in {width} bits, got {value}")
    elif width == 16 and float_format != spec.format:  # a 16-bit integer is tested before truncation
        return EncodedConstant(value & all_ones(width), value not in _INLINE_INTEGERS)
    else:
        value &= all_ones(width)

    if value in _list_inline_encodings(float_format):
        return EncodedConstant(
            _widen_bf16_inline_constant(value, spec, features) if float_format == _BF16 else value, False
        )
    if (value + (1 << width - 1) & all_ones(width)) - (1 << width - 1) in _INLINE_INTEGERS:
        return EncodedConstant(value, False)
    is_signed = getattr(spec.format, "signed", False)
    if width == 64 and value >> 31 == all_ones(33) and not features["long_literals"]:
        # The literal holds the low word, and only a signed operand extends its sign.
        return EncodedConstant(value if is_signed else value & all_ones(32), True)
    is_long = value >> (31 if is_signed else 32) != 0
    if width == 64 and is_long and not features["long_literals"]:
        raise Error(
            f"64-bit constant {value:#x} cannot be encoded as a literal for operand `{spec.name}`",
            hint="Move it to a register pair, 32 bits at a time.",
        )
    return EncodedConstant(value, True)


def _encode_f64_constant(value: int | float, spec: OperandSpec, features: Scope) -> EncodedConstant:
    """Encode `value` for the f64 operand `spec`. A 32-bit literal is the high word of the operand."""
    is_always_literal = "literal" in spec.qualifiers
    if isinstance(value, float):
        bits = _encode_float_in_range(F64, value)
    elif not -(1 << 63) <= value < 1 << 64:
        raise Error(f"operand `{spec.name}` must fit in 64 bits, got {value}")
    else:
        bits = value & all_ones(64)
    signed_bits = bits - (bits >> 63 << 64)
    if not is_always_literal and (signed_bits in _INLINE_INTEGERS or bits in _list_inline_encodings(F64)):
        return EncodedConstant(bits, False)
    if isinstance(value, int) and -(1 << 31) <= signed_bits < 1 << 32:
        return EncodedConstant(bits << 32 & all_ones(64), True, is_always_literal)
    is_long = bits & all_ones(32) != 0
    if (is_long or isinstance(value, int)) and not features["long_literals"]:
        raise Error(
            f"constant {bits:#x} cannot be encoded for f64 operand `{spec.name}`: a literal on "
            f"{features['target']} holds only the high 32 bits",
            hint="Move it to a register pair, 32 bits at a time.",
        )
    return EncodedConstant(bits, True, is_long or is_always_literal)


def _widen_bf16_inline_constant(encoding: int, spec: OperandSpec, features: Scope) -> int:
    """Return the f32 bit pattern that gfx1250 supplies for the inline bf16 constant `encoding`.

    The instruction must select the high half of the pattern with `op_sel`.
    """
    if features["gen"] < 12 or not spec.count:
        raise Error(
            f"the value of an inline constant in bf16 operand `{spec.name}` is undocumented on "
            f"{features['target']}",
            hint="Use a register.",
        )
    return _list_inline_encodings(F32)[_list_inline_encodings(_BF16).index(encoding)]
