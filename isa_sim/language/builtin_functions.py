"""The built-in functions that claims and instruction bodies share.

Calls in the language can pass arguments by keyword, so the parameter names of these functions are public.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

from isa_sim.ir.bits import absolute_value
from isa_sim.ir.integers import (
    ZERO,
    Int,
    all_ones,
    conjoin,
    disjoin,
    equal,
    less_than,
    maximum,
    minimum,
    select,
)
from isa_sim.language import values
from isa_sim.language.operators import DomainErrorHandler
from isa_sim.language.values import (
    EncodedValue,
    SquareRoot,
    Value,
    describe_value,
    format_constant,
    require_constant,
    require_integer,
    require_number,
    require_real,
    select_value,
)
from isa_sim.numbers import decoding, real_to_int, reals
from isa_sim.numbers.approximations import get_odd_square_root
from isa_sim.numbers.encoding import ConversionPolicy, Number, encode_exactly, encode_number
from isa_sim.numbers.formats import FloatFormat, Format, IntegerFormat
from isa_sim.numbers.reals import Real
from isa_sim.numbers.rounding import DIRECTIONS, Rounding
from isa_sim.support import limits
from isa_sim.support.errors import Error, format_suggestion


def round_to_format(
    fmt: Format,
    on_domain_error: DomainErrorHandler,
    value: Value,
    /,
    *,
    round: Value = "even",
    saturate: Value = False,
    wrap: Value = False,
    overflow: Value = None,
    nan: Value = None,
    random: Value = None,
    random_bits: Value = None,
) -> EncodedValue:
    """Round `value` to `fmt`. This implements a call of a format, such as `f16(value, round="zero")`.

    `on_domain_error` receives each condition under which the result is undefined.
    """

    def encode_replacement(keyword: str, replacement: Value) -> Int | None:
        if replacement is None:
            return None
        if isinstance(replacement, EncodedValue) and replacement.format == fmt:
            return replacement.encoding
        encoding, domain_errors = encode_exactly(require_number(replacement), fmt)
        for condition, message in domain_errors:
            if condition.is_const:
                raise Error(f"the value of `{keyword}` must be exactly representable in {fmt.name}")
            on_domain_error(condition, message)
        return encoding

    policy = ConversionPolicy(
        _parse_rounding(round, random, random_bits, on_domain_error),
        bool(require_constant(saturate)),
        bool(require_constant(wrap)),
        encode_replacement("overflow", overflow),
        encode_replacement("nan", nan),
    )
    if isinstance(value, SquareRoot):
        value = reals.approximate(value.operand, get_odd_square_root(_count_decisive_bits(fmt, policy)))
    encoding, domain_errors = encode_number(require_number(value), fmt, policy)
    for condition, message in domain_errors:
        on_domain_error(condition, message)
    return EncodedValue(fmt, encoding)


def _count_decisive_bits(fmt: Format, policy: ConversionPolicy) -> int:
    """Return a precision to which a value can first be rounded to odd without changing its conversion."""
    if policy.wrap:
        raise Error("`wrap` cannot be applied to a square root")
    precision = fmt.precision if isinstance(fmt, FloatFormat) else fmt.width
    if isinstance(fmt, IntegerFormat):
        precision = max(precision, fmt.bias.bit_length()) + 1
    return precision + policy.rounding.random_bits + 2


def _parse_rounding(
    direction: Value, random: Value, random_bits: Value, on_domain_error: DomainErrorHandler
) -> Rounding:
    """Validate the arguments `direction`, `random` and `random_bits`, and return their rounding mode."""
    if not isinstance(direction, str) or direction not in DIRECTIONS:
        raise Error(
            f"`round` must be one of {', '.join(DIRECTIONS)}, got {format_constant(direction)}",
            hint=format_suggestion(str(direction), DIRECTIONS),
        )
    if (direction == "stochastic") != (random is not None) or (random is None and random_bits is not None):
        raise Error('`round="stochastic"` requires `random=`, and `random=` and `random_bits=` require it')
    if random is None:
        return Rounding(direction)
    random_value = require_integer(random)
    if random_bits is None and isinstance(random, EncodedValue):
        random_bits = random.format.width
    if random_bits is None and (random_value.lo != 0 or random_value.hi != all_ones(random_value.width)):
        raise Error("cannot infer the bit width of `random`", hint="Specify it with `random_bits=N`.")
    width = random_value.width if random_bits is None else require_constant(random_bits)
    if not 0 < width <= limits.MAX_VALUE_BITS:
        raise Error(
            f"`random_bits` must be between 1 and {limits.MAX_VALUE_BITS:,}, got {format_constant(width)}"
        )
    on_domain_error(
        less_than(random_value, 0) | less_than(all_ones(width), random_value),
        f"`random` does not fit in {width} bits",
    )
    return Rounding(direction, random_value & all_ones(width), width)


def get_encoding(value: Value) -> Int:
    """Implement `bits(value)`."""
    if not isinstance(value, EncodedValue):
        raise Error(
            f"`bits` requires a port element or a rounded value, got {describe_value(value)}",
            hint="Round it to a format first, as in `bits(f16(v))`.",
        )
    return value.encoding


def from_bits(on_domain_error: DomainErrorHandler, fmt: Value, encoding: Value, /) -> EncodedValue:
    """Implement `frombits(fmt, encoding)`."""
    fmt, raw_bits = values.require_format(fmt), require_integer(encoding)
    if not raw_bits.possible_bits >> fmt.width:
        return EncodedValue(fmt, raw_bits)
    on_domain_error(
        less_than(raw_bits, 0) | less_than(all_ones(fmt.width), raw_bits),
        f"the argument of `frombits` is not a {fmt.width}-bit encoding of {fmt.name}",
    )
    return EncodedValue(fmt, raw_bits & all_ones(fmt.width))


def _compute_absolute_value(value: Value) -> Value:
    if isinstance(value, int):
        return abs(value)
    number = require_number(value)
    return absolute_value(number) if isinstance(number, Int) else reals.replace_sign(number, ZERO)


def _compute_extremum(is_max: bool, first: Value, *others: Value) -> Value:
    """Return the IEEE 754 maximum (if `is_max`) or minimum of `first` and `others`, or of the list `first`.

    NaN propagates, and -0 is less than +0.
    """

    def select_extremum(a: Value, b: Value) -> Value:
        if isinstance(a, int) and isinstance(b, int):
            return max(a, b) if is_max else min(a, b)
        left, right = require_number(a), require_number(b)
        if isinstance(left, Int) and isinstance(right, Int):
            return maximum(left, right) if is_max else minimum(left, right)
        low, high = (require_real(b), require_real(a)) if is_max else (require_real(a), require_real(b))
        is_ordered = select(
            real_to_int.is_less_or_equal(high, low),
            real_to_int.is_negative(low) & real_to_int.is_less_or_equal(low, high),
            1,
        )
        return select_value(
            real_to_int.is_nan(require_real(a)) | (is_ordered & (real_to_int.is_nan(require_real(b)) ^ 1)),
            a,
            b,
        )

    return _reduce_pairwise(select_extremum, [first, *others] if others else values.require_sequence(first))


def _reduce_pairwise(combine: Callable[[Value, Value], Value], items: Sequence[Value]) -> Value:
    """Reduce `items` with `combine` as a balanced binary tree."""
    level = list(items)
    if not level:
        raise Error("expected a list with at least one element, got an empty list")
    while len(level) > 1:
        level = [reduce(combine, level[start : start + 2]) for start in range(0, len(level), 2)]
    return level[0]


def _add_numbers(a: Value, b: Value) -> Number:
    left, right = require_number(a), require_number(b)
    if isinstance(left, Int) and isinstance(right, Int):
        return left + right
    return reals.add(require_real(left), require_real(right))


def _compute_ulp_distance(a: Value, b: Value) -> Value:
    """Return the distance in ULPs between `a` and `b`. It is infinite if exactly one of them is NaN."""
    fmt = a.format if isinstance(a, EncodedValue) else None
    if not isinstance(fmt, FloatFormat) or not isinstance(b, EncodedValue) or b.format != fmt:
        raise Error(
            f"`ulps` requires two values of one float format, "
            f"got {describe_value(a)} and {describe_value(b)}",
            hint="Round the arguments first, as in `ulps(y, f16(v))`.",
        )
    ordinals = [
        select(
            decoding.extract_sign(fmt, encoding),
            -decoding.extract_magnitude(fmt, encoding),
            decoding.extract_magnitude(fmt, encoding),
        )
        for encoding in (a.encoding, b.encoding)
    ]
    is_a_nan, is_b_nan = decoding.is_nan_encoding(fmt, a.encoding), decoding.is_nan_encoding(fmt, b.encoding)
    return select_value(
        equal(is_a_nan, is_b_nan),
        select(is_a_nan, 0, absolute_value(ordinals[0] - ordinals[1])),
        reals.from_number(math.inf),
    )


def _build_range(first: Value, *others: Value) -> range:
    arguments = [require_constant(value) for value in (first, *others)]
    if len(arguments) > 3 or arguments[2:] == [0]:
        raise Error(
            "expected `range(stop)` or `range(start, stop[, step])` with a nonzero `step`, "
            f"got `range({', '.join(map(format_constant, arguments))})`"
        )
    indices = range(*arguments)
    item_count = abs((indices.stop - indices.start) // indices.step)
    limits.check_limit(item_count, limits.MAX_LISTED_ELEMENTS, "items in a range")
    return indices


def _classify_value(classify: Callable[[Real], Int], value: Value) -> Int:
    """Apply `classify`, which is false for every integer, to `value`."""
    number = require_number(value)
    return ZERO if isinstance(number, Int) else classify(number)


_PURE_BUILTINS: dict[str, Value] = {
    "inf": reals.from_number(math.inf),
    "nan": reals.from_number(math.nan),
    "bits": get_encoding,
    "abs": _compute_absolute_value,
    "min": partial(_compute_extremum, False),
    "max": partial(_compute_extremum, True),
    "isnan": lambda value: _classify_value(real_to_int.is_nan, value),
    "isinf": lambda value: _classify_value(real_to_int.is_infinite, value),
    "iszero": lambda value: real_to_int.is_zero(require_real(value)),
    "signbit": lambda value: real_to_int.is_negative(require_real(value)),
    "copysign": lambda value, sign: reals.replace_sign(
        require_real(value), real_to_int.is_negative(require_real(sign))
    ),
    "sqrt": lambda value: SquareRoot(require_real(value)),
    "ulps": _compute_ulp_distance,
    "range": _build_range,
    "len": lambda items: len(values.require_sequence(items)),
    "sum": lambda items: _reduce_pairwise(_add_numbers, values.require_sequence(items) or [0]),
    "all": lambda items: conjoin(map(values.require_condition, values.require_sequence(items))),
    "any": lambda items: disjoin(map(values.require_condition, values.require_sequence(items))),
}


def build_builtins(on_domain_error: DomainErrorHandler) -> dict[str, Value]:
    """Return the built-in constants and functions by name. They report to `on_domain_error`."""
    return _PURE_BUILTINS | {"frombits": partial(from_bits, on_domain_error)}
