"""The values of the language, and their type checks.

Static values, which are known at assembly time, are Python integers, strings, lists or None. A data-dependent
value is an `Int` or `Real` node, or an `EncodedValue`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from isa_sim.ir.integers import Int, build_constant, select
from isa_sim.numbers import reals
from isa_sim.numbers.encoding import Number, decode_number, to_real
from isa_sim.numbers.formats import FloatFormat, Format, IntegerFormat, TableFormat
from isa_sim.numbers.reals import Real
from isa_sim.support.errors import Error

Value = Any  # the language is dynamically typed; the `require_*` functions check and narrow a value

_MAX_PRINTED_BITS = 128


@dataclass(slots=True, unsafe_hash=True)  # immutable, but `frozen` would double the cost of construction
class EncodedValue:
    """A number with a format and an encoding: an element of a port or operand, or a rounded value."""

    format: Format
    encoding: Int


@dataclass(frozen=True)
class SquareRoot:
    """The square root of `operand`. It can be irrational, so the only operation on it is rounding."""

    operand: Real


@dataclass(frozen=True)
class PortArray:
    """An array port, or one row of it. Its elements are built on demand."""

    name: str
    shape: tuple[int, ...]
    get_element: Callable[[int], Value]  # takes an index in row-major order
    start: int = 0  # the row-major index of the first element

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: int) -> Value:
        if not 0 <= index < len(self):
            raise IndexError(index)
        start_index = self.start + index * math.prod(self.shape[1:])
        if self.shape[1:]:
            return PortArray(self.name, self.shape[1:], self.get_element, start_index)
        return self.get_element(start_index)


SYMBOLIC_TYPES = (Int, Real, EncodedValue)
NUMERIC_TYPES = (int, *SYMBOLIC_TYPES)
FORMAT_TYPES = (IntegerFormat, FloatFormat, TableFormat)
SEQUENCE_TYPES = (list, range, PortArray)


def describe_value(value: Value) -> str:
    """Return a noun phrase for the type of `value`, for use in error messages."""
    if isinstance(value, PortArray):
        return f"the array port `{value.name}`, which needs an index"
    if isinstance(value, EncodedValue):
        return f"a value of {value.format.name}"
    types_by_description: dict[str, type | tuple[type, ...]] = {
        "an integer": (int, Int),
        "a real number": Real,
        "a square root, which must be rounded first, as in `f32(sqrt(v))`": SquareRoot,
        "a format": FORMAT_TYPES,
        "a list": SEQUENCE_TYPES,
        "a string": str,
    }
    descriptions = (text for text, types in types_by_description.items() if isinstance(value, types))
    return next(descriptions, "None" if value is None else "a function")


def format_constant(value: Value) -> str:
    """Return `value` as a literal for an error message, or its type if it has no short literal."""
    if isinstance(value, int) and value.bit_length() > _MAX_PRINTED_BITS:
        return f"an integer of {value.bit_length()} bits"
    return repr(value) if isinstance(value, int | str) else describe_value(value)


def require_number(value: Value) -> Number:
    """Convert `value` to an `Int` or `Real` node. Raise `Error` if it is not a number."""
    if isinstance(value, EncodedValue):
        return decode_number(value.format, value.encoding)
    if isinstance(value, (Int, Real)):
        return value
    if isinstance(value, int):
        return build_constant(value)
    raise Error(f"expected a number, got {describe_value(value)}")


def require_real(value: Value) -> Real:
    """Convert `value` to a `Real` node. Raise `Error` if it is not a number."""
    return to_real(require_number(value))


def require_integer(value: Value) -> Int:
    """Convert `value` to an `Int` node. Raise `Error` if it is not an integer."""
    if isinstance(value, Int):
        return value
    number = require_number(value)
    if isinstance(number, Real):
        hint = "Take its encoding with `bits(...)`, or round it to an integer format."
        raise Error(f"expected an integer, got {describe_value(value)}", hint=hint)
    return number


def require_constant(value: Value) -> int:
    """Convert `value` to a Python integer. Raise `Error` if it is not a constant integer."""
    integer = build_constant(value) if isinstance(value, int) else require_integer(value)
    if not integer.is_const:
        raise Error("expected a constant, got a value that depends on the data")
    return integer.lo


def require_condition(value: Value) -> Int:
    """Convert `value` to an `Int` node that is 0 or 1. Raise `Error` if it can have any other value."""
    if (
        not isinstance(value, NUMERIC_TYPES)
        or isinstance(number := require_number(value), Real)
        or number.possible_bits not in (0, 1)
    ):
        hint = (
            "Combine its elements with `all(...)` or `any(...)`."
            if isinstance(value, list | range)
            else "Use a comparison, such as `x != 0`."
        )
        raise Error(f"expected true or false, got {describe_value(value)}", hint=hint)
    return number


def require_sequence(value: Value) -> Sequence[Value]:
    if not isinstance(value, SEQUENCE_TYPES):
        raise Error(f"expected a list, got {describe_value(value)}")
    return value  # type: ignore[return-value]


def require_format(value: Value) -> Format:
    if not isinstance(value, FORMAT_TYPES):
        raise Error(f"expected a format, got {describe_value(value)}")
    return value


def select_value(condition: Int, a: Value, b: Value) -> Value:
    """Return `a if condition else b` for a data-dependent `condition`."""
    if a is b:
        return a
    if isinstance(a, EncodedValue) and isinstance(b, EncodedValue) and a.format == b.format:
        return EncodedValue(a.format, select(condition, a.encoding, b.encoding))
    if isinstance(a, SEQUENCE_TYPES) and isinstance(b, SEQUENCE_TYPES) and len(a) == len(b):
        pairs = zip(require_sequence(a), require_sequence(b), strict=True)
        return [select_value(condition, left, right) for left, right in pairs]
    if a is None or b is None:
        return None  # assigned on only one path, so any later use is an error
    if not isinstance(a, NUMERIC_TYPES) or not isinstance(b, NUMERIC_TYPES):
        if a == b:
            return a
        raise Error(
            f"a data-dependent condition cannot select between {describe_value(a)} and {describe_value(b)}"
        )
    left, right = require_number(a), require_number(b)
    if isinstance(left, Int) and isinstance(right, Int):
        return select(condition, left, right)
    return reals.select_real(condition, to_real(left), to_real(right))
