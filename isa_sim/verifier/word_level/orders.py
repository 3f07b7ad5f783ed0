"""The total orders on encodings in which a reduction can select its result."""

from functools import cache
from typing import NamedTuple

from isa_sim.ir.bits import absolute_value
from isa_sim.ir.integers import ZERO, Int, all_ones, less_than, logical_not, select
from isa_sim.numbers import decoding, real_to_int, reals
from isa_sim.numbers.formats import FloatFormat, Format, IntegerFormat


class Order(NamedTuple):
    """An order on the encodings of `format`. An *extremum* is the encoding that has the highest rank.

    Attributes:
        format: The format of the compared encodings.
        is_maximum: Whether greater values have the higher rank.
        ignores_sign: Whether absolute values are compared. The extremum is then an absolute value.
        propagates_nan: Whether NaN has the highest rank, instead of the lowest.
    """

    format: FloatFormat | IntegerFormat
    is_maximum: bool
    ignores_sign: bool
    propagates_nan: bool

    def normalize_encoding(self, encoding: Int) -> Int:
        """Return the extremum of `encoding` alone. Equal ranks have equal results."""
        fmt = self.format
        if not self.ignores_sign:
            return encoding
        if isinstance(fmt, FloatFormat):
            return encoding & all_ones(fmt.width - 1)
        return absolute_value(decoding.decode_integer(fmt, encoding)) & all_ones(fmt.width)

    def list_preimages(self, encoding: Int) -> list[Int]:
        """Return every encoding that has the same rank as `encoding`."""
        normalized, width = self.normalize_encoding(encoding), self.format.width
        if not self.ignores_sign:
            return [normalized]
        is_float = isinstance(self.format, FloatFormat)
        return [normalized, normalized | 1 << width - 1 if is_float else -normalized & all_ones(width)]

    def compute_rank(self, encoding: Int) -> Int:
        fmt, encoding = self.format, self.normalize_encoding(encoding)
        if isinstance(fmt, IntegerFormat):
            ordinal = encoding ^ (fmt.signed and not self.ignores_sign) << fmt.width - 1
            is_nan = ZERO
        else:
            magnitude, sign_weight = encoding & all_ones(fmt.width - fmt.signed), fmt.signed << fmt.width - 1
            is_negative = decoding.extract_sign(fmt, encoding)
            ordinal = select(is_negative, magnitude ^ all_ones(fmt.width - 1), magnitude | sign_weight)
            is_nan = decoding.is_nan_encoding(fmt, encoding)
        nan_rank = is_nan if self.propagates_nan else logical_not(is_nan)
        return nan_rank << fmt.width | (ordinal if self.is_maximum else ordinal ^ all_ones(fmt.width))

    def select_extremum(self, a: Int, b: Int) -> Int:
        is_b_higher = less_than(self.compute_rank(a), self.compute_rank(b))
        return select(is_b_higher, self.normalize_encoding(b), self.normalize_encoding(a))

    def build_bound_lemma(self, element: Int, extremum: Int, can_be_nan: bool) -> Int:
        """Return the condition that the rank of `element` is at most that of `extremum`.

        Unless one of them `can_be_nan`, floats are compared as reals, which the interval search can read.
        That comparison is also true for zeros of different signs.
        """
        if isinstance(self.format, FloatFormat) and not can_be_nan:
            low, high = (
                reals.decode_float(self.format, self.normalize_encoding(encoding))
                for encoding in ((element, extremum) if self.is_maximum else (extremum, element))
            )
            return logical_not(real_to_int.is_less(high, low))
        return logical_not(less_than(self.compute_rank(extremum), self.compute_rank(element)))


@cache
def list_orders(fmt: Format) -> tuple[Order, ...]:
    """Return the orders on `fmt`, the most common first."""
    if not isinstance(fmt, FloatFormat | IntegerFormat) or (isinstance(fmt, FloatFormat) and fmt.padding):
        return ()
    has_nan = isinstance(fmt, FloatFormat) and fmt.nan_encoding is not None
    return tuple(
        Order(fmt, is_maximum, ignores_sign, propagates_nan)
        for ignores_sign in (True, False)[not fmt.signed :]
        for is_maximum in (True, False)
        for propagates_nan in (True, False)[: 1 + has_nan]
    )
