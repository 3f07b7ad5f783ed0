"""Queries, which are integer-valued operations on reals: classification, comparison and rounding."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from isa_sim.ir.graph import Node, order_operands
from isa_sim.ir.integers import ZERO, Int, all_ones, build_node, equal, less_than, logical_not, select
from isa_sim.numbers import decoding, softfloat
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.reals import Real, is_constant_node
from isa_sim.numbers.rounding import Direction, Rounding


class FloatRounding(NamedTuple):
    """The data of a `rounded` node, whose arguments are a real and the random bits."""

    format: FloatFormat
    direction: Direction
    random_bits: int


class IntegerRounding(NamedTuple):
    """The data of a `rounded_integer` node, whose arguments are a real and the random bits."""

    width: int
    direction: Direction
    random_bits: int


def get_rounding_data(node: Int) -> FloatRounding | IntegerRounding:
    """Return the data of `node`, which must be a `rounded` or `rounded_integer` node."""
    assert isinstance(node.data, FloatRounding | IntegerRounding), node
    return node.data


def get_rounding(args: Sequence[Any], data: FloatRounding | IntegerRounding) -> Rounding:
    """Return the rounding mode of the `rounded` or `rounded_integer` node with `args` and `data`."""
    return Rounding(data.direction, args[1], data.random_bits)


# Lowers each query to integer arithmetic, from its arguments and data.
QUERY_LOWERINGS: dict[str, Callable[[Sequence[Any], Any], Int]] = {
    "is_nan": lambda args, _: softfloat.unpack_real(args[0], 0).nan,
    "is_infinite": lambda args, _: softfloat.unpack_real(args[0], 0).infinite,
    "is_zero": lambda args, _: softfloat.unpack_real(args[0], 0).is_zero,
    "is_negative": lambda args, _: softfloat.unpack_real(args[0], 0).negative,
    "real_lt": lambda args, _: softfloat.is_less(*args),
    "real_identical": lambda args, _: softfloat.is_identical(*args),
    "rounded": lambda args, data: softfloat.round_to_float(args[0], data.format, get_rounding(args, data)),
    "rounded_integer": lambda args, data: softfloat.round_to_integer(
        args[0], data.width, get_rounding(args, data)
    ),
}


def _build_query(op: str, args: tuple[Node, ...], lo: int = 0, hi: int = 1, data: Hashable = None) -> Int:
    """Return the query `op` with the range `lo..hi`, or its value if all `args` are constant."""
    if all(map(is_constant_node, args)):
        return QUERY_LOWERINGS[op](args, data)
    return build_node(op, args, lo, hi, data)


# The classifications that need only the encoding of a decoded value.
_ENCODING_CLASSIFIERS = {
    "is_nan": decoding.is_nan_encoding,
    "is_infinite": decoding.is_infinite_encoding,
    "is_negative": decoding.extract_sign,
}


@lru_cache(8192)
def _classify_real(op: str, value: Real) -> Int:
    """Apply the classification `op` to `value`, moving it through selections and sign operations."""
    if value.op == "decode" and op in _ENCODING_CLASSIFIERS:
        return _ENCODING_CLASSIFIERS[op](value.format, value.args[0])
    if value.op == "decode":
        return QUERY_LOWERINGS[op]((value,), None)
    if value.op == "real_select":
        return select(value.args[0], _classify_real(op, value.args[1]), _classify_real(op, value.args[2]))
    if value.op == "negate":
        return _classify_real(op, value.args[0]) ^ (op == "is_negative")
    if value.op == "with_sign":
        return value.args[1] if op == "is_negative" else _classify_real(op, value.args[0])
    return _build_query(op, (value,))


def is_nan(value: Real) -> Int:
    return _classify_real("is_nan", value) if value.bounds.can_be_nan else ZERO


def is_infinite(value: Real) -> Int:
    return _classify_real("is_infinite", value) if value.bounds.can_be_infinite else ZERO


def is_zero(value: Real) -> Int:
    return _classify_real("is_zero", value)


def is_negative(value: Real) -> Int:
    """Return the sign bit of `value`. A NaN that results from arithmetic is positive."""
    return _classify_real("is_negative", value)


def is_less(a: Real, b: Real) -> Int:
    """Return `a < b` as IEEE 754 defines it."""
    if a.op == b.op == "integer":
        return less_than(a.args[0], b.args[0])
    return _build_query("real_lt", (a, b))


def is_less_or_equal(a: Real, b: Real) -> Int:
    """Return `a <= b` as IEEE 754 defines it."""
    return logical_not(is_less(b, a) | is_nan(a) | is_nan(b))


def is_identical(a: Real, b: Real) -> Int:
    """Return whether `a` and `b` are the same value. -0 differs from +0, and all NaNs are identical."""
    if a is b:
        return logical_not(ZERO)
    if a.op == b.op == "decode" and a.format == b.format:
        fmt, left, right = a.format, a.args[0], b.args[0]
        return equal(left, right) | (
            decoding.is_nan_encoding(fmt, left) & decoding.is_nan_encoding(fmt, right)
        )
    return _build_query("real_identical", order_operands(a, b))


def round_to_float(value: Real, fmt: FloatFormat, rounding: Rounding) -> Int:
    """Return the query whose result is `softfloat.round_to_float(value, fmt, rounding)`."""
    data = FloatRounding(fmt, rounding.direction, rounding.random_bits)
    max_result = all_ones(softfloat.get_sign_bit_index(fmt) + 1)
    return _build_query("rounded", (value, rounding.random), 0, max_result, data)


def round_to_integer(value: Real, width: int, rounding: Rounding) -> Int:
    """Return the query whose result is `softfloat.round_to_integer(value, width, rounding)`."""
    lowered = softfloat.round_to_integer(value, width, rounding)
    data = IntegerRounding(width, rounding.direction, rounding.random_bits)
    return _build_query("rounded_integer", (value, rounding.random), lowered.lo, lowered.hi, data)
