"""C's arithmetic types, literals and conversions, under which `~0u >> 4` differs from `~0 >> 4`.

Floating-point values are rounded with exact arithmetic, independently of the host's floats.
"""

from __future__ import annotations

import re
from fractions import Fraction
from typing import NamedTuple

from isa_sim.dialects.constant_expressions import (
    SHIFT_OPERATORS,
    DigitLimits,
    Integer,
    IntegerRules,
    IntegerType,
    get_common_integer_type,
    parse_integer_literal,
)
from isa_sim.ir.integers import all_ones, build_constant
from isa_sim.numbers import reals
from isa_sim.numbers.encoding import ConversionPolicy, encode_number
from isa_sim.numbers.formats import F32, F64


class NotConstant(Exception):
    """An expression is not a compile-time constant. The argument describes the offending subexpression."""


class UncertainConstant(NotConstant):
    """The source defines a constant of this name, but the compiler may use a different definition."""


class ModifiedVariable(NotConstant):
    """The variable has a constant initializer, but it may be assigned before it is read."""


class Type(NamedTuple):
    """An arithmetic type of `width` bits."""

    width: int
    kind: str  # "signed", "unsigned" or "float"

    @classmethod
    def from_integer_type(cls, integer_type: IntegerType) -> Type:
        return cls(integer_type.width, "signed" if integer_type.is_signed else "unsigned")

    def to_integer_type(self) -> IntegerType:
        return IntegerType(self.width, self.kind == "signed")


INT, BOOL = Type(32, "signed"), Type(1, "unsigned")
_NAMED_TYPES = {
    **{f"int{width}_t": Type(width, "signed") for width in (8, 16, 32, 64)},
    **{f"uint{width}_t": Type(width, "unsigned") for width in (8, 16, 32, 64)},
    "uint": Type(32, "unsigned"),
    "bool": BOOL,
    "float": Type(32, "float"),
    "double": Type(64, "float"),
}
_FLOAT_FORMATS = {32: F32, 64: F64}
_RULES = IntegerRules(BOOL.to_integer_type(), rejects_signed_overflow=True, build_error=NotConstant)
_DIGIT_LIMITS = DigitLimits(hexadecimal=16, binary=64, octal=22, decimal=20)
_INTEGER_SUFFIX = re.compile(r"u?l{0,2}|l{1,2}u")
_FLOAT_LITERAL = re.compile(r"((?:\d{1,60}\.\d{0,60}|\.\d{1,60}|\d{1,60}(?=e))(?:e[-+]?\d{1,3})?)(f?)")


def parse_type(text: str, long_width: int) -> Type | None:
    """Return the built-in arithmetic type that `text` names, or None. `long` has `long_width` bits."""
    specifiers = [token for token in re.sub(r"\bstd\s*::", "", text).split() if token != "const"]
    if specifiers == ["size_t"]:
        return Type(long_width, "unsigned")
    if len(specifiers) == 1 and specifiers[0] in _NAMED_TYPES:
        return _NAMED_TYPES[specifiers[0]]
    widths = {"char": 8, "short": 16, "long": 64 if specifiers.count("long") > 1 else long_width, "int": 32}
    # The signedness of a plain `char` depends on the host.
    if not specifiers or specifiers == ["char"] or not set(specifiers) <= {*widths, "signed", "unsigned"}:
        return None
    width = next((width for keyword, width in widths.items() if keyword in specifiers), 32)
    return Type(width, "unsigned" if "unsigned" in specifiers else "signed")


def _round_to_float(value: reals.Real, width: int) -> Constant:
    return Constant(
        encode_number(value, _FLOAT_FORMATS[width], ConversionPolicy()).encoding.lo, Type(width, "float")
    )


class Constant(NamedTuple):
    """A compile-time value of an arithmetic type."""

    value: int  # the encoding, for a float
    type: Type

    @classmethod
    def from_integer(cls, integer: Integer) -> Constant:
        return cls(integer.value, Type.from_integer_type(integer.type))

    def to_integer(self) -> Integer:
        """Return this constant as an operand for constant folding. Raise `NotConstant` for a float."""
        return Integer(self.integer, self.type.to_integer_type())

    def convert_to(self, target: Type) -> Constant:
        """Cast this constant to `target`. A float can be cast only to a float type or to `bool`."""
        if target.kind == "float" and self.type.kind == "float":
            return _round_to_float(
                reals.decode_float(_FLOAT_FORMATS[self.type.width], build_constant(self.value)), target.width
            )
        if target.kind == "float":
            return _round_to_float(reals.from_number(self.value), target.width)
        value = int(self.is_true) if target == BOOL else self.integer
        return Constant(target.to_integer_type().wrap_value(value), target)

    def apply_integer_promotion(self) -> Constant:
        return self.convert_to(INT) if self.type.width < 32 else self

    @property
    def is_true(self) -> bool:
        return self.bits & all_ones(self.type.width - (self.type.kind == "float")) != 0

    @property
    def integer(self) -> int:
        if self.type.kind == "float":
            raise NotConstant("arithmetic on floats")
        return self.value

    @property
    def bits(self) -> int:
        return self.value % (1 << self.type.width)


def parse_literal(text: str, long_width: int) -> Constant:
    """Parse the numeric literal `text`. An integer has the first permitted type that can represent it."""
    literal = text.lower().replace("'", "")
    if match := _FLOAT_LITERAL.fullmatch(literal):
        return _round_to_float(reals.from_number(Fraction(match[1])), 32 if match[2] else 64)
    digits = literal.rstrip("ul")
    value, suffix = parse_integer_literal(digits, _DIGIT_LIMITS), literal.removeprefix(digits)
    if value is not None and _INTEGER_SUFFIX.fullmatch(suffix):
        # A decimal literal is unsigned only with the suffix `u`.
        kinds = ["unsigned"] if "u" in suffix else ["signed", "unsigned"][: 1 + literal.startswith("0")]
        for width in (32, long_width, 64)[suffix.count("l") :]:
            for kind in kinds:
                if value >> width - (kind == "signed") == 0:
                    return Constant(value, Type(width, kind))
    raise NotConstant(text)


def get_common_type(left: Constant, right: Constant) -> Type:
    """Return the type to which C's usual arithmetic conversions convert `left` and `right`."""
    types = left.apply_integer_promotion().type, right.apply_integer_promotion().type
    if float_types := [operand_type for operand_type in types if operand_type.kind == "float"]:
        return max(float_types, key=lambda float_type: float_type.width)
    return Type.from_integer_type(get_common_integer_type(*map(Type.to_integer_type, types)))


def apply_unary(symbol: str, operand: Constant) -> Constant:
    """Apply the prefix operator `symbol` to `operand`. Of these, `+`, `-` and `!` also accept a float."""
    operand = operand.apply_integer_promotion()
    if operand.type.kind == "float":
        match symbol:
            case "+":
                return operand
            case "-":
                return Constant(operand.value ^ 1 << operand.type.width - 1, operand.type)
            case _ if symbol != "~":
                operand = operand.convert_to(BOOL)
    return Constant.from_integer(_RULES.fold_unary(symbol, operand.to_integer()))


def apply_binary(symbol: str, left: Constant, right: Constant) -> Constant:
    """Apply the binary operator `symbol` to the integers `left` and `right`."""
    left, right = left.apply_integer_promotion(), right.apply_integer_promotion()
    if symbol in SHIFT_OPERATORS:  # an invalid count is reported even if `left` is a float
        _RULES.check_shift_count(right.integer, left.type.width)
    return Constant.from_integer(_RULES.fold_binary(symbol, left.to_integer(), right.to_integer()))
