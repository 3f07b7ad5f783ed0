"""Evaluation of the word-level graph on boxes. An operation without a rule is bounded by its static range."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from isa_sim.ir.integers import Int, all_ones
from isa_sim.numbers import decoding
from isa_sim.numbers.approximations import Approximation
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.real_to_int import FloatRounding, IntegerRounding, get_rounding_data
from isa_sim.numbers.reals import Real
from isa_sim.numbers.softfloat import get_sign_bit_index
from isa_sim.verifier.numeric.congruence import CongruenceAnalysis
from isa_sim.verifier.numeric.field_rewriting import (
    BitRun,
    distribute_over_select,
    find_low_bits_source,
    get_constant_bits,
    list_bit_runs,
)
from isa_sim.verifier.numeric.function_bounds import bound_approximation
from isa_sim.verifier.numeric.intervals import (
    FALSE,
    Interval,
    compute_power_of_two,
    enclose_number,
    enclose_range,
)
from isa_sim.verifier.numeric.real_intervals import ANY_REAL, RealInterval, select_real
from isa_sim.verifier.numeric.rounding_bounds import decode_magnitude, is_supported_format

MAX_EXACT_BITS = 52  # f64 arithmetic on integers of at most this width is exact
_MAX_MODELED_BITS = 1000  # wider integers are close to the range limit of f64

_INTEGER_RULES: dict[str, Callable[..., Interval]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "min": Interval.minimum,
    "max": Interval.maximum,
    "lt": Interval.is_less,
    "eq": Interval.is_equal,
    "select": Interval.select,
    "shl": lambda value, count: value * compute_power_of_two(count),
    "shr": lambda value, count: (value * compute_power_of_two(-count)).floor(),
    "div": lambda dividend, divisor: (dividend * divisor.compute_reciprocal()).floor(),
    "bit_length": lambda value: Interval(np.frexp(value.lo)[1] * 1.0, np.frexp(value.hi)[1] * 1.0),
}
_QUERY_RULES: dict[str, Callable[..., Interval]] = {
    "is_nan": lambda value: value.nan,
    "is_infinite": lambda value: value.infinite,
    "is_zero": lambda value: value.zero,
    "is_negative": lambda value: value.negative,
    "real_lt": RealInterval.is_less,
    "real_identical": RealInterval.is_identical,
}
_REAL_RULES: dict[str, Callable[..., RealInterval]] = {
    "integer": RealInterval.from_integer,
    "power": lambda exponent: RealInterval(compute_power_of_two(exponent), FALSE, FALSE),
    "negate": operator.neg,
    "with_sign": lambda value, negative: replace(value, negative=negative),
    "real_select": select_real,
    "real_add": operator.add,
    "real_mul": operator.mul,
    "real_div": operator.truediv,
}
_BITWISE_OPERATORS = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def is_modeled_rounding(node: Int) -> bool:
    """Return whether `node` is a rounding that has a rule."""
    if node.op not in ("rounded", "rounded_integer") or node.width > _MAX_MODELED_BITS:
        return False
    data, random = get_rounding_data(node), node.args[1]
    has_valid_random = random.lo >= 0 and random.hi <= all_ones(data.random_bits)
    return has_valid_random and (isinstance(data, IntegerRounding) or is_supported_format(data.format))


@lru_cache(4096)
def split_encoding(fmt: FloatFormat, encoding: Int) -> tuple[Int, Int, Int]:
    """Return the magnitude of `encoding` in `fmt`, its sign bit, and the condition that it is NaN."""
    return (
        decoding.extract_magnitude(fmt, encoding),
        decoding.extract_sign(fmt, encoding),
        decoding.is_nan_encoding(fmt, encoding),
    )


def _shift_left(value: Interval, count: int) -> Interval:
    """Return `value * 2**count`, which must not leave the normal range of f64."""
    return Interval(value.lo * 2.0**count, value.hi * 2.0**count) if count else value


def _add_integers(a: Interval, b: Interval, width: int) -> Interval:
    """Return `a + b` for integers of at most `width` bits."""
    return Interval(a.lo + b.lo, a.hi + b.hi) if width <= MAX_EXACT_BITS else a + b


def _extract_bits(value: Interval, source_width: int, low_bit: int, length: int) -> Interval:
    """Return `length` bits of `value` from `low_bit` on. They take any value if the higher bits vary."""
    high_bits = _shift_left(_shift_left(value, -low_bit - length).floor(), length)
    bits = _add_integers(_shift_left(value, -low_bit).floor(), -high_bits, max(source_width, length) + 1)
    return bits.intersect(enclose_range(0, all_ones(length)))


def _bound_bitwise(node: Int, a: Interval, b: Interval) -> Interval:
    """Return the interval of the `and`, `or` or `xor` node `node`, whose operands are in `a` and `b`."""
    operation: Callable[..., Interval] = _BITWISE_OPERATORS[node.op]
    if all(arg.possible_bits == 1 for arg in node.args):
        return operation(a, b)
    if max(arg.width for arg in node.args) > MAX_EXACT_BITS:
        return enclose_range(node.lo, node.hi)
    # The bits above the highest varying bit of either operand are constant.
    a_lo, a_hi, b_lo, b_hi = (endpoint.astype(np.int64) for endpoint in (a.lo, a.hi, b.lo, b.hi))
    varying_bits = (a_lo ^ a_hi) | (b_lo ^ b_hi)
    low_mask = (np.int64(1) << np.frexp(varying_bits)[1]) - 1
    result = _BITWISE_OPERATORS[node.op](a_lo, b_lo)
    crosses_zero = varying_bits < 0
    return Interval(
        np.where(crosses_zero, -np.inf, result & ~low_mask), np.where(crosses_zero, np.inf, result | low_mask)
    )


class IntervalEvaluator:
    """Bounds nodes on the boxes in which each key of `variables` is within its interval."""

    def __init__(self, variables: Mapping[Int, Interval]) -> None:
        self._integers = dict(variables)
        self._reals: dict[Real, RealInterval] = {}
        self._roundings: dict[Int, tuple[Interval, Interval]] = {}
        self._congruence = CongruenceAnalysis(self.bound_integer)

    def bound_integer(self, node: Int) -> Interval:
        if node not in self._integers:
            rewritten, bounds = distribute_over_select(node), enclose_range(node.lo, node.hi)
            if rewritten is not node:
                bounds = self.bound_integer(rewritten)
            elif node.args and all(
                isinstance(item, Real) or item.width <= _MAX_MODELED_BITS for item in (node, *node.args)
            ):
                bounds = self._apply_integer_rule(node).intersect(bounds)
            self._integers[node] = bounds
        return self._integers[node]

    def bound_real(self, node: Real) -> RealInterval:
        if node not in self._reals:
            self._reals[node] = self._apply_real_rule(node)
        return self._reals[node]

    def _apply_integer_rule(self, node: Int) -> Interval:
        if node.op == "eq" and not node.args[1].is_const:
            is_congruent = self._congruence.find_equal_boxes(*node.args)
            is_equal = Interval.is_equal(*map(self.bound_integer, node.args))
            return is_equal | Interval.from_masks(is_congruent, is_congruent)
        if node.op in _INTEGER_RULES:
            return _INTEGER_RULES[node.op](*map(self.bound_integer, node.args))
        if node.op in _QUERY_RULES:
            return _QUERY_RULES[node.op](*map(self.bound_real, node.args))
        if node.op in _BITWISE_OPERATORS:
            return _bound_bitwise(node, *map(self.bound_integer, node.args))
        if node.op == "fields":
            return self._bound_fields(node)
        if node.op == "signed":
            width = node.source_width
            source, offset = find_low_bits_source(node.args[0], width), enclose_number(1 << width - 1)
            biased = self.bound_integer(source) + offset
            return _extract_bits(biased, max(source.width, width) + 1, 0, width) - offset
        if not is_modeled_rounding(node):
            return enclose_range(node.lo, node.hi)
        data = get_rounding_data(node)
        if isinstance(data, IntegerRounding):
            return self.bound_real(node.args[0]).round_to_integer(data.width, data.direction)
        negative, magnitude = self._bound_float_rounding(node)
        return _shift_left(negative, get_sign_bit_index(data.format)) + magnitude

    def _bound_float_rounding(self, node: Int) -> tuple[Interval, Interval]:
        """Return the sign bit and the magnitude of the `rounded` node `node`."""
        if node not in self._roundings:
            data = node.get_data(FloatRounding)
            self._roundings[node] = self.bound_real(node.args[0]).round_to_float(data.format, data.direction)
        return self._roundings[node]

    def _bound_fields(self, node: Int) -> Interval:
        total = enclose_number(get_constant_bits(node))
        for run, value in list_bit_runs(node):
            bits = self._bound_run(run) if value is node else self.bound_integer(value)
            if run.is_inverted:
                bits = _add_integers(enclose_number(all_ones(run.length)), -bits, run.length)
            bits = _shift_left(bits, run.result_bit)
            total = bits if total is FALSE else _add_integers(total, bits, node.width)
        return total

    def _bound_run(self, run: BitRun) -> Interval:
        source = run.source
        if source.op == "rounded" and is_modeled_rounding(source):
            negative, magnitude = self._bound_float_rounding(source)
            sign_bit = get_sign_bit_index(source.get_data(FloatRounding).format)
            if run.source_bit == sign_bit:
                return negative
            if run.source_bit + run.length <= sign_bit:
                return _extract_bits(magnitude, source.width, run.source_bit, run.length)
        return _extract_bits(self.bound_integer(source), source.width, run.source_bit, run.length)

    def _apply_real_rule(self, node: Real) -> RealInterval:
        if node.op == "literal":
            return RealInterval.from_literal(node.literal)
        if node.op == "decode" and is_supported_format(node.format):
            magnitude, negative, nan = map(self.bound_integer, split_encoding(node.format, node.args[0]))
            return RealInterval(decode_magnitude(magnitude, node.format), negative, nan)
        if isinstance(node.data, Approximation):
            return bound_approximation(node.data, self.bound_real(node.args[0]))
        if node.op not in _REAL_RULES:
            return ANY_REAL
        return _REAL_RULES[node.op](
            *(self.bound_real(arg) if isinstance(arg, Real) else self.bound_integer(arg) for arg in node.args)
        )
