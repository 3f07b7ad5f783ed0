"""IR nodes for exact real numbers, with the signed zeros, infinities and NaN of IEEE 754.

`lower_reals` converts these nodes to integers before they reach a backend. Lowering late lets a program and
its claim share nodes, and allows host float instructions where the bounds prove them exact.
"""

import math
import struct
from collections.abc import Hashable
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from isa_sim.ir.bits import select_by_index
from isa_sim.ir.graph import Node, find_node, intern_node, order_operands
from isa_sim.ir.integers import (
    ONE,
    FieldLayout,
    Int,
    Variable,
    all_ones,
    build_constant,
    build_fields,
    build_node,
    check_width,
    is_nonzero,
    move_bits,
)
from isa_sim.numbers import decoding
from isa_sim.numbers.approximations import Approximation
from isa_sim.numbers.formats import F32, F64, FloatFormat, TableFormat


class RealBounds(NamedTuple):
    """Static bounds on a real.

    If `is_dyadic`, each finite value is a multiple of 2**lsb_exponent, has an absolute value below
    2**exponent_limit, and has at most `precision` significant bits. Otherwise those three fields are unused.
    """

    lsb_exponent: int
    exponent_limit: int
    precision: int
    is_dyadic: bool = True
    can_be_nan: bool = False
    can_be_infinite: bool = False


class RealLiteral(NamedTuple):
    """The data of a `literal` node: a signed rational number, infinity or NaN."""

    negative: bool
    magnitude: Fraction
    nan: bool = False
    infinite: bool = False


class Real(Node):
    """A real-valued node."""

    __slots__ = ("bounds", "is_constant")

    def __init__(self, bounds: RealBounds, is_constant: bool) -> None:
        self.bounds = bounds
        self.is_constant = is_constant  # no variable is reachable from the node

    @property
    def format(self) -> FloatFormat:
        """The data of a `decode` node: the format of its argument."""
        assert isinstance(self.data, FloatFormat), self
        return self.data

    @property
    def literal(self) -> RealLiteral:
        """The data of a `literal` node."""
        assert isinstance(self.data, RealLiteral), self
        return self.data


def _build_real(op: str, args: tuple[Node, ...], bounds: RealBounds, data: Hashable = None) -> Real:
    node: Real | None = find_node(key := (op, args, data))
    if node is not None:
        return node
    if bounds.precision > bounds.exponent_limit - bounds.lsb_exponent:
        bounds = bounds._replace(precision=bounds.exponent_limit - bounds.lsb_exponent)
    return intern_node(Real(bounds, all(map(is_constant_node, args))), key, hash(bounds))


def is_constant_node(node: Node) -> bool:
    """Return whether the integer or real `node` is free of variables."""
    return node.is_constant if isinstance(node, Real) else node.op == "const"


def _build_literal(literal: RealLiteral) -> Real:
    numerator, denominator = literal.magnitude.as_integer_ratio()
    check_width(max(numerator, denominator).bit_length())
    exponent_limit = numerator.bit_length() - denominator.bit_length() + 1
    lsb_exponent = max(0, (numerator & -numerator).bit_length() - 1) - denominator.bit_length() + 1
    bounds = RealBounds(
        lsb_exponent,
        exponent_limit,
        exponent_limit - lsb_exponent,
        denominator.bit_count() == 1,
        literal.nan,
        literal.infinite,
    )
    return _build_real("literal", (), bounds, literal)


@lru_cache(1024)
def _from_rational(value: Fraction | int) -> Real:
    return _build_literal(RealLiteral(value < 0, abs(Fraction(value))))


def from_number(value: Fraction | int | float) -> Real:
    """Return the literal that equals `value` exactly."""
    if not isinstance(value, float):
        return _from_rational(value)
    # Decode the bits, because float arithmetic treats a subnormal as zero on a host that flushes them.
    return decode_float(F64, build_constant(int.from_bytes(struct.pack("<d", value), "little")))


def from_integer(value: Int) -> Real:
    if value.is_const:
        return from_number(value.lo)
    magnitude_bits = max(-value.lo, value.hi).bit_length()
    return _build_real("integer", (value,), RealBounds(0, magnitude_bits, magnitude_bits))


@lru_cache(4096)
def decode_float(fmt: FloatFormat, encoding: Int) -> Real:
    """Return the value of `encoding` in `fmt`, ignoring padding and bits above the format's width."""
    encoding = move_bits(encoding, all_ones(fmt.width) & ~all_ones(fmt.padding))
    if encoding.is_const:
        value = decoding.unpack_float(fmt, encoding)
        is_nan = decoding.is_nan_encoding(fmt, encoding) is ONE
        is_infinite = decoding.is_infinite_encoding(fmt, encoding) is ONE
        magnitude = 0 if is_nan or is_infinite else value.significand.lo * Fraction(2) ** value.exponent.lo
        return _build_literal(RealLiteral(value.negative is ONE, Fraction(magnitude), is_nan, is_infinite))
    sources, layout = (
        (encoding.args, encoding.field_layout) if encoding.op == "fields" else ((encoding,), None)
    )
    ranges = tuple(
        [(sources.index(source), source.lo, source.hi, source.possible_bits) for source in sources]
    )
    return _build_real("decode", (encoding,), _compute_range_bounds(fmt, ranges, layout), fmt)


@lru_cache(1024)
def _compute_range_bounds(
    fmt: FloatFormat, ranges: tuple[tuple[int, int, int, int], ...], layout: FieldLayout | None
) -> RealBounds:
    """Return the bounds of any encoding that `layout` assembles from its sources, or of its only source.

    Each of `ranges` has the index, the `lo`, the `hi` and the `possible_bits` of a source.
    """
    sources = [
        build_node("var", (), lo, hi, Variable(f"source {index} in {lo}..{hi}, bits {bits}", fmt.width), bits)
        for index, lo, hi, bits in ranges
    ]
    return _compute_decoded_bounds(fmt, build_fields(sources, layout) if layout else sources[0])


def _compute_decoded_bounds(fmt: FloatFormat, encoding: Int) -> RealBounds:
    value = decoding.unpack_float(fmt, encoding)
    max_finite = decoding.unpack_float(fmt, build_constant(fmt.max_magnitude << fmt.padding))
    max_exponent = min(value.exponent.hi, max_finite.exponent.lo)
    precision = value.significand.width
    return RealBounds(
        min(value.exponent.lo, max_exponent),
        max_exponent + precision,
        precision,
        True,
        decoding.is_nan_encoding(fmt, encoding).hi > 0,
        decoding.is_infinite_encoding(fmt, encoding).hi > 0,
    )


def decode_table(fmt: TableFormat, encoding: Int) -> Real:
    return select_by_index([from_number(value) for value in fmt.values], encoding, select_real)


def negate(a: Real) -> Real:
    if a.op == "literal":
        return _build_literal(a.literal._replace(negative=not a.literal.negative))
    return a.args[0] if a.op == "negate" else _build_real("negate", (a,), a.bounds)


def replace_sign(value: Real, sign_bit: Int) -> Real:
    """Return `value` with its sign bit set to `sign_bit`."""
    return _build_real("with_sign", (value, sign_bit), value.bounds)


def _join_bounds(a: RealBounds, b: RealBounds) -> RealBounds:
    """Return the tightest bounds that include both `a` and `b`."""
    return RealBounds(
        min(a.lsb_exponent, b.lsb_exponent),
        max(a.exponent_limit, b.exponent_limit),
        max(a.precision, b.precision),
        a.is_dyadic and b.is_dyadic,
        a.can_be_nan or b.can_be_nan,
        a.can_be_infinite or b.can_be_infinite,
    )


def select_real(condition: Int, a: Real, b: Real) -> Real:
    """Return `a if condition else b`."""
    if condition.is_const or a is b:
        return a if condition.lo else b
    return _build_real("real_select", (is_nonzero(condition), a, b), _join_bounds(a.bounds, b.bounds))


def add(a: Real, b: Real) -> Real:
    joined = _join_bounds(a.bounds, b.bounds)
    bounds = joined._replace(
        exponent_limit=joined.exponent_limit + 1,
        precision=joined.exponent_limit + 1 - joined.lsb_exponent,
        can_be_nan=joined.can_be_nan or (a.bounds.can_be_infinite and b.bounds.can_be_infinite),
    )
    return _build_real("real_add", order_operands(a, b), bounds)


def _can_be_zero(value: Real) -> bool:
    if value.op == "decode":
        return decoding.unpack_float(value.format, value.args[0]).significand.lo == 0
    return value.op != "literal" or value.literal.magnitude == 0


def multiply(a: Real, b: Real) -> Real:
    left, right = a.bounds, b.bounds
    precision = left.precision + right.precision - (min(left.precision, right.precision) == 1)
    can_be_nan = (
        left.can_be_nan
        or right.can_be_nan
        or (left.can_be_infinite and _can_be_zero(b))
        or (right.can_be_infinite and _can_be_zero(a))
    )
    bounds = RealBounds(
        left.lsb_exponent + right.lsb_exponent,
        left.exponent_limit + right.exponent_limit,
        precision,
        left.is_dyadic and right.is_dyadic,
        can_be_nan,
        left.can_be_infinite or right.can_be_infinite,
    )
    return _build_real("real_mul", order_operands(a, b), bounds)


def divide(a: Real, b: Real) -> Real:
    if b.op == "literal" and b.literal.magnitude:
        return multiply(a, _build_literal(b.literal._replace(magnitude=1 / b.literal.magnitude)))
    bounds = RealBounds(0, 0, 0, is_dyadic=False, can_be_nan=True, can_be_infinite=True)
    return _build_real("real_div", (a, b), bounds)


def exp2(exponent: Int) -> Real:
    """Return `2 ** exponent`."""
    if exponent.is_const:
        check_width(abs(exponent.lo))
        return from_number(Fraction(2) ** exponent.lo)
    return _build_real("power", (exponent,), RealBounds(exponent.lo, exponent.hi + 1, 1))


def approximate(operand: Real, approximation: Approximation) -> Real:
    """Return the value of `approximation` at `operand`."""
    power, precision, bounds = approximation.power, approximation.precision, operand.bounds
    if power == -1 and _has_zero_mantissa(operand) and approximation.maps_one_to_one:
        return divide(from_number(1), operand)
    if power is None:
        bounds = RealBounds(F32.min_ulp_exponent, F32.max_exponent + 1, F32.precision, True, True, True)
    else:
        low, high = sorted([power * bounds.lsb_exponent, power * bounds.exponent_limit])
        can_be_nan = bounds.can_be_nan or power != -1
        bounds = RealBounds(
            math.floor(low) - precision, math.ceil(high) + 1, precision, bounds.is_dyadic, can_be_nan, True
        )
    return _build_real("approximation", (operand,), bounds, approximation)


def _has_zero_mantissa(value: Real) -> bool:
    """Return whether `value` decodes an f32 that is a power of two, zero or infinite."""
    is_f32 = value.op == "decode" and value.format == F32
    return is_f32 and not value.args[0].possible_bits & all_ones(F32.mantissa_bits)
