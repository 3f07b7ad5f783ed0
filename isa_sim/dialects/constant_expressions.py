"""Integer literals, operator precedence and constant folding for PTX, the GNU assembler syntaxes and C.

A language supplies its rules as data: `DigitLimits`, a precedence table and `IntegerRules`.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from isa_sim.support.errors import Error

SHIFT_OPERATORS = ("<<", ">>")
DIVISION_OPERATORS = ("/", "%")
# The functions in these two tables accept both `int` and `float` operands.
COMPARISON_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
ARITHMETIC_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
_BITWISE_OPERATORS = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
_LOGICAL_OPERATORS = {"&&": all, "||": any}
_UNARY_OPERATORS: dict[str, Callable[[int], int]] = {
    "+": operator.pos,
    "-": operator.neg,
    "~": operator.invert,
}

# The groups are named after the fields of `DigitLimits`.
_INTEGER_LITERAL = re.compile(
    r"0[xX](?P<hexadecimal>[0-9a-fA-F]+)|0[bB](?P<binary>[01]+)|0(?P<octal>[0-7]*)|(?P<decimal>[1-9][0-9]*)"
)
_RADIXES = {"hexadecimal": 16, "binary": 2, "octal": 8, "decimal": 10}


class DigitLimits(NamedTuple):
    """The maximum number of digits of an integer literal in each radix, excluding the radix prefix."""

    hexadecimal: int = 64
    binary: int = 256
    octal: int = 64
    decimal: int = 65


class IntegerType(NamedTuple):
    """A two's complement or unsigned integer type of `width` bits."""

    width: int
    is_signed: bool

    def wrap_value(self, value: int) -> int:
        """Reduce `value` modulo `2 ** width` into the range of this type."""
        bias = 1 << self.width - 1 if self.is_signed else 0
        return (value + bias) % (1 << self.width) - bias


INT64, UINT64 = IntegerType(64, is_signed=True), IntegerType(64, is_signed=False)


class Integer(NamedTuple):
    """An integer constant. `value` is in the range of `type`."""

    value: int
    type: IntegerType = INT64

    @classmethod
    def from_wrapped(cls, value: int, integer_type: IntegerType = INT64) -> Integer:
        """Convert `value` to `integer_type`, discarding the bits that do not fit."""
        return cls(integer_type.wrap_value(value), integer_type)


def _build_assembler_error(operation: str) -> Exception:
    return Error(f"invalid constant expression: it contains {operation}")


class IntegerRules(NamedTuple):
    """The width and signedness rules of a language, with the constant folding that follows from them.

    All languages convert the operands of a binary operator to their common type, except for a shift, which
    has the type of its left operand. Division truncates toward zero. The caller applies integer promotion.
    """

    boolean_type: IntegerType = INT64  # the result type of comparisons and logical operators
    unsigned_operators: tuple[str, ...] = ()  # these convert their operands to unsigned
    has_logical_right_shift: bool = False  # `>>` fills with zeros even if its operand is signed
    rejects_signed_overflow: bool = False  # otherwise the result wraps; a left shift always wraps
    # Takes a noun phrase for an undefined operation, such as "a division by zero".
    build_error: Callable[[str], Exception] = _build_assembler_error

    def fold_unary(self, symbol: str, operand: Integer) -> Integer:
        """Apply the prefix operator `symbol` to `operand`."""
        if symbol == "!":
            return Integer(int(operand.value == 0), self.boolean_type)
        if symbol not in _UNARY_OPERATORS:
            raise self.build_error(f"the operator {symbol}")
        result_type = self._get_operation_type(symbol, operand.type)
        return self._convert_result(_UNARY_OPERATORS[symbol](operand.value), result_type)

    def fold_binary(self, symbol: str, left: Integer, right: Integer) -> Integer:
        """Apply the binary operator `symbol` to `left` and `right`."""
        if symbol in SHIFT_OPERATORS:
            return self._fold_shift(symbol, left, right.value)
        if symbol in _LOGICAL_OPERATORS:
            return Integer(int(_LOGICAL_OPERATORS[symbol]((left.value, right.value))), self.boolean_type)
        common_type = self._get_operation_type(symbol, get_common_integer_type(left.type, right.type))
        left_value, right_value = common_type.wrap_value(left.value), common_type.wrap_value(right.value)
        if symbol in COMPARISON_OPERATORS:
            return Integer(int(COMPARISON_OPERATORS[symbol](left_value, right_value)), self.boolean_type)
        if symbol in DIVISION_OPERATORS:
            return self._fold_division(symbol, left_value, right_value, common_type)
        if function := ARITHMETIC_OPERATORS.get(symbol) or _BITWISE_OPERATORS.get(symbol):
            return self._convert_result(function(left_value, right_value), common_type)
        raise self.build_error(f"the operator {symbol}")

    def check_divisor(self, divisor: float) -> None:
        if divisor == 0:
            raise self.build_error("a division by zero")

    def check_shift_count(self, count: int, width: int) -> None:
        """Reject a `count` that is out of range for an operand of `width` bits."""
        if count not in range(width):
            raise self.build_error(f"a shift by {count} (the count must be from 0 to {width - 1})")

    def _fold_shift(self, symbol: str, operand: Integer, count: int) -> Integer:
        self.check_shift_count(count, operand.type.width)
        value = operand.value % (1 << operand.type.width) if self.has_logical_right_shift else operand.value
        return Integer.from_wrapped(value << count if symbol == "<<" else value >> count, operand.type)

    def _fold_division(self, symbol: str, dividend: int, divisor: int, result_type: IntegerType) -> Integer:
        """Return the quotient or the remainder. Both are undefined if the quotient overflows."""
        self.check_divisor(divisor)
        sign = -1 if (dividend < 0) != (divisor < 0) else 1
        quotient = self._convert_result(sign * (abs(dividend) // abs(divisor)), result_type)
        if symbol == "/":
            return quotient
        return Integer.from_wrapped(dividend - quotient.value * divisor, result_type)

    def _get_operation_type(self, symbol: str, operand_type: IntegerType) -> IntegerType:
        return operand_type._replace(is_signed=False) if symbol in self.unsigned_operators else operand_type

    def _convert_result(self, exact_value: int, result_type: IntegerType) -> Integer:
        result = Integer.from_wrapped(exact_value, result_type)
        if self.rejects_signed_overflow and result_type.is_signed and result.value != exact_value:
            raise self.build_error("a signed overflow")
        return result


def get_common_integer_type(left: IntegerType, right: IntegerType) -> IntegerType:
    """Return the wider of `left` and `right`, or the unsigned one if their widths are equal."""
    return max(left, right, key=lambda integer_type: (integer_type.width, not integer_type.is_signed))


def parse_integer_literal(text: str, digit_limits: DigitLimits) -> int | None:
    """Parse `text` as a C-style literal without a suffix, or return None if it is malformed or too long."""
    match = _INTEGER_LITERAL.fullmatch(text)
    if not match or not (radix_name := match.lastgroup):
        return None
    digits = match[radix_name]
    return (
        int(digits or "0", _RADIXES[radix_name]) if len(digits) <= getattr(digit_limits, radix_name) else None
    )


def parse_assembler_integer(
    text: str, digit_limits: DigitLimits, float_examples: str = "1.5", suffix: str = ""
) -> int:
    """Parse `text`, which may end in `suffix`, as an unsigned 64-bit literal, or raise an `Error`.

    The error's hint lists the accepted integer syntaxes, followed by `float_examples`.
    """
    value = parse_integer_literal(text.removesuffix(suffix), digit_limits)
    if value is None:
        hint = f"Write 255, 0xff, 0377 (octal), 0b1111 or {float_examples}."
        raise Error(f"invalid numeric literal `{text[:40]}`", hint=hint)
    if value >> 64:
        raise Error(f"integer literal `{text[:40]}` does not fit in 64 bits")
    return value


def build_precedence_table(*levels: str) -> dict[str, int]:
    """Map each operator to its precedence. `levels` holds space-separated operators, lowest level first."""
    return {symbol: level for level, symbols in enumerate(levels) for symbol in symbols.split()}


def reduce_operator_chain[Symbol: str, Operand](
    operands: Sequence[Operand],
    symbols: Sequence[Symbol],
    precedence: Mapping[str, int],
    combine: Callable[[Operand, Symbol, Operand], Operand],
) -> Operand:
    """Reduce `operands[0] symbols[0] operands[1] ...` to one operand, by `precedence` and left to right.

    `combine` builds the result of one operator. The reduction is iterative, so a chain can have any length.
    """
    operand_stack, symbol_stack = [operands[0]], list[Symbol]()

    def reduce_stack(min_precedence: int) -> None:
        while symbol_stack and precedence[symbol_stack[-1]] >= min_precedence:
            operand_stack[-2:] = [combine(operand_stack[-2], symbol_stack.pop(), operand_stack[-1])]

    for symbol, operand in zip(symbols, operands[1:], strict=True):
        reduce_stack(precedence[symbol])
        symbol_stack.append(symbol)
        operand_stack.append(operand)
    reduce_stack(0)
    return operand_stack[0]


# AMDGPU and IPU assembly use the GNU assembler's syntax. All values are `INT64`, and unlike in C, shifts have
# the precedence of `*` and the bitwise operators have a higher precedence than `+`.
GNU_PRECEDENCE = build_precedence_table("+ -", "| & ^", "* / % << >>")
GNU_RULES = IntegerRules(has_logical_right_shift=True)
