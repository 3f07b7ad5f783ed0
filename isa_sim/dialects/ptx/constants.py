"""PTX's rules for constant expressions, whose values are signed or unsigned 64-bit integers, or doubles."""

from __future__ import annotations

import math
import operator
import struct
from typing import NamedTuple

from isa_sim.dialects.constant_expressions import (
    ARITHMETIC_OPERATORS,
    COMPARISON_OPERATORS,
    DIVISION_OPERATORS,
    INT64,
    UINT64,
    DigitLimits,
    Integer,
    IntegerRules,
    build_precedence_table,
    parse_assembler_integer,
)
from isa_sim.ir.integers import build_constant
from isa_sim.numbers.encoding import ConversionPolicy, decode_number, encode_number
from isa_sim.numbers.formats import F32, F64
from isa_sim.support.errors import Error

PRECEDENCE = build_precedence_table("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_RULES = IntegerRules(unsigned_operators=("%", "~"))
_FLOAT_OPERATORS = ARITHMETIC_OPERATORS | {"/": operator.truediv}


class Float(NamedTuple):
    """A floating-point constant, stored as its IEEE 754 encoding."""

    encoding: int
    width: int = 64  # 32 only for a `0f` literal

    @classmethod
    def from_value(cls, value: float) -> Float:
        return cls(struct.unpack("<Q", struct.pack("<d", value))[0])

    @property
    def value(self) -> float:
        if self.width == 32:
            raise Error(f"the f32 literal `0f{self.encoding:08X}` cannot be an operand of an expression")
        return struct.unpack("<d", struct.pack("<Q", self.encoding))[0]  # type: ignore[no-any-return]


Constant = Integer | Float


def parse_integer(text: str) -> Integer:
    """Parse the literal `text`. It is unsigned if it has the suffix `U` or does not fit in `.s64`."""
    value = parse_assembler_integer(text, DigitLimits(), "1.5 (as an f32 encoding, 0f3FC00000)", "U")
    return Integer(value, UINT64 if text.endswith("U") or value >> 63 else INT64)


def parse_float(text: str) -> Float:
    """Parse `text` as a decimal literal, or as a hexadecimal encoding with the prefix `0f` or `0d`."""
    if text[:2].lower() in ("0f", "0d"):
        return Float(int(text[2:], 16), 4 * len(text[2:]))
    if float(text) == float("inf"):
        raise Error(f"the float literal `{text[:40]}` overflows a double")
    return Float.from_value(float(text))


def encode_float(constant: Constant, type_name: str) -> int | None:
    """Return the encoding of `constant` in the type `type_name`, or None if it is not a float of that type.

    A double that is not NaN is also accepted as an `f32`, and is rounded.
    """
    if not isinstance(constant, Float):
        return None
    if type_name in (f"b{constant.width}", f"f{constant.width}"):
        return constant.encoding
    if type_name == "f32" and not math.isnan(constant.value):
        exact_value = decode_number(F64, build_constant(constant.encoding))
        return encode_number(exact_value, F32, ConversionPolicy()).encoding.lo
    return None


def fold_unary(symbol: str, operand: Constant) -> Constant:
    """Apply `symbol`, which is a prefix operator or the cast `(.s64)` or `(.u64)`, to `operand`."""
    if isinstance(operand, Float):
        if symbol not in ("+", "-"):
            raise Error(f"the operator `{symbol}` requires an integer operand, got a float")
        return Float.from_value(-operand.value if symbol == "-" else operand.value)
    if symbol.startswith("("):
        return Integer.from_wrapped(operand.value, INT64 if "s" in symbol else UINT64)
    return _RULES.fold_unary(symbol, operand)


def fold_binary(symbol: str, left: Constant, right: Constant) -> Constant:
    """Apply the operator `symbol` to `left` and `right`, which must be two integers or two floats."""
    if isinstance(left, Integer) and isinstance(right, Integer):
        return _RULES.fold_binary(symbol, left, right)
    if symbol in DIVISION_OPERATORS:
        _RULES.check_divisor(right.value)
    if type(left) is not type(right):
        raise Error(f"the operator `{symbol}` cannot mix an integer operand and a float operand")
    if symbol in COMPARISON_OPERATORS:
        return Integer(int(COMPARISON_OPERATORS[symbol](left.value, right.value)))
    if symbol not in _FLOAT_OPERATORS:
        raise Error(f"the operator `{symbol}` requires integer operands, got floats")
    return Float.from_value(_FLOAT_OPERATORS[symbol](left.value, right.value))


def fold_conditional(condition: Constant, if_true: Constant, if_false: Constant) -> Constant:
    """Evaluate `condition ? if_true : if_false`.

    As in ptxas, the selected operand keeps its type. The manual specifies a conversion to the common type.
    """
    if not isinstance(condition, Integer) or type(if_true) is not type(if_false):
        raise Error("the operator `?:` requires an integer condition, then two integers or two floats")
    return if_true if condition.value else if_false
