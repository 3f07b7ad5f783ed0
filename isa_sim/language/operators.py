"""Arithmetic and comparison operators. They are exact: none of them rounds or overflows."""

import ast
import operator
from collections.abc import Callable

from isa_sim.ir.bits import floor_divide
from isa_sim.ir.integers import ONE, ZERO, Int, check_width, disjoin, equal, less_than, logical_not, select
from isa_sim.language.values import (
    FORMAT_TYPES,
    NUMERIC_TYPES,
    SYMBOLIC_TYPES,
    Value,
    describe_value,
    require_constant,
    require_integer,
    require_number,
    require_real,
    require_sequence,
)
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.encoding import Number
from isa_sim.numbers.reals import Real
from isa_sim.numbers.rounding import Rounding
from isa_sim.support.errors import Error

# Receives the condition under which an operation is undefined, and the error message.
DomainErrorHandler = Callable[[Int, str], None]

_TEXT_TYPES = (str, type(None))
_INTEGER_OPERATORS: dict[type[ast.operator], Callable[[Value, Value], Value]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}
_REAL_OPERATORS: dict[type[ast.operator], Callable[[Real, Real], Real]] = {
    ast.Add: reals.add,
    ast.Sub: lambda a, b: reals.add(a, reals.negate(b)),
    ast.Mult: reals.multiply,
    ast.Div: reals.divide,
}


def apply_binary_operator(
    op: type[ast.operator], a: Value, b: Value, on_domain_error: DomainErrorHandler
) -> Value:
    """Apply `op` to `a` and `b`. An integer result of two static integers is static too."""
    if type(a) is int and type(b) is int:
        if op in _INTEGER_OPERATORS:  # needs no nodes
            static_result = _INTEGER_OPERATORS[op](a, b)
            check_width((abs(a) | abs(b) | abs(static_result)).bit_length())
            return static_result
        if op is ast.Pow and a == 2 and b >= 0:
            check_width(b + 1)
            return 1 << b
    if op is ast.Add and isinstance(a, list) and isinstance(b, list):
        check_width(len(a) + len(b))
        return a + b
    result = _apply_numeric_operator(op, require_number(a), require_number(b), on_domain_error)
    return result.lo if isinstance(a, int) and isinstance(b, int) and isinstance(result, Int) else result


def _apply_numeric_operator(
    op: type[ast.operator], a: Number, b: Number, on_domain_error: DomainErrorHandler
) -> Number:
    if op is ast.Pow:
        return _compute_power(a, b)
    if op in _REAL_OPERATORS and (op is ast.Div or isinstance(a, Real) or isinstance(b, Real)):
        return _REAL_OPERATORS[op](require_real(a), require_real(b))
    if op in _INTEGER_OPERATORS:
        return require_integer(_INTEGER_OPERATORS[op](require_integer(a), require_integer(b)))
    if op in (ast.LShift, ast.RShift):
        count = require_integer(b)
        on_domain_error(less_than(count, 0), "the shift count is negative")
        return require_integer(a) << count if op is ast.LShift else require_integer(a) >> count
    if (
        op is ast.Mod
        and isinstance(a, Int)
        and isinstance(b, Int)
        and b.is_const
        and b.lo > 0
        and b.lo.bit_count() == 1
    ):
        return a & b.lo - 1  # the node that a program's truncation builds
    if op in (ast.FloorDiv, ast.Mod):
        quotient = _compute_floor_quotient(a, b, on_domain_error)
        if op is ast.FloorDiv:
            return quotient
        product = _apply_numeric_operator(ast.Mult, quotient, b, on_domain_error)
        return _apply_numeric_operator(ast.Sub, a, product, on_domain_error)
    raise Error(f"the `{op.__name__}` operator is not part of the language")


def _compute_floor_quotient(a: Number, b: Number, on_domain_error: DomainErrorHandler) -> Int:
    """Return `a // b`."""
    if isinstance(a, Int) and isinstance(b, Int):
        on_domain_error(equal(b, 0), "an integer is divided by zero")
        return floor_divide(a, b)
    dividend, divisor = require_real(a), require_real(b)
    if not dividend.bounds.is_dyadic or not (divisor.bounds.is_dyadic or divisor.op == "literal"):
        raise Error(
            "cannot bound the quotient of `//` or `%`: an operand is not known to be a binary fraction",
            hint='Round the quotient instead, as in `s64(a / b, round="down")`.',
        )
    on_domain_error(
        real_to_int.is_nan(dividend) | real_to_int.is_infinite(dividend),
        "the dividend of `//` or `%` is not finite",
    )
    on_domain_error(
        real_to_int.is_nan(divisor) | real_to_int.is_infinite(divisor) | real_to_int.is_zero(divisor),
        "the divisor of `//` or `%` is zero or not finite",
    )
    min_divisor_exponent = (
        divisor.bounds.exponent_limit - 2 if divisor.op == "literal" else divisor.bounds.lsb_exponent
    )
    quotient_bits = max(1, dividend.bounds.exponent_limit - min_divisor_exponent + 1)
    return real_to_int.round_to_integer(reals.divide(dividend, divisor), quotient_bits, Rounding("down"))


def _compute_power(base: Number, exponent: Number) -> Number:
    """Return `base ** exponent`. The `exponent` must be an integer, and constant unless `base` is 2."""
    exponent = require_integer(exponent)
    if exponent.is_const and abs(exponent.lo) > 1:
        check_width(abs(exponent.lo) * (base.width - 1 if isinstance(base, Int) else 1))
    if require_real(base) is reals.from_number(2):
        # The result is an integer only for a constant exponent, so that its type is independent of range
        # analysis.
        is_integer = isinstance(base, Int) and exponent.is_const and exponent.lo >= 0
        return ONE << exponent if is_integer else reals.exp2(exponent)
    if not exponent.is_const:
        raise Error("the exponent of `**` must be a constant unless the base is 2")
    result: Number = ONE if isinstance(base, Int) else require_real(ONE)
    for digit in f"{abs(require_constant(exponent)):b}":
        result = multiply(result, result)
        result = multiply(result, base) if digit == "1" else result
    return result if exponent.lo >= 0 else reals.divide(require_real(ONE), require_real(result))


def multiply(a: Number, b: Number) -> Number:
    if isinstance(a, Int) and isinstance(b, Int):
        return a * b
    return reals.multiply(require_real(a), require_real(b))


def negate_value(value: Value) -> Value:
    if isinstance(value, int):
        return -value
    number = require_number(value)
    return -number if isinstance(number, Int) else reals.negate(number)


def is_equal(a: Value, b: Value) -> Int | bool:
    """Implement `a == b`. -0 differs from +0, and all NaNs are equal."""
    if type(a) is str and type(b) is str:
        return a == b
    if not isinstance(a, NUMERIC_TYPES) or not isinstance(b, NUMERIC_TYPES):
        has_string_or_none = isinstance(a, _TEXT_TYPES) or isinstance(b, _TEXT_TYPES)
        if has_string_or_none or (isinstance(a, FORMAT_TYPES) and isinstance(b, FORMAT_TYPES)):
            return _is_statically_equal(a, b)
        raise Error(f"cannot compare {describe_value(a)} with {describe_value(b)}")
    if isinstance(a, int) and isinstance(b, int):
        return a == b
    left, right = require_number(a), require_number(b)
    if isinstance(left, Int) and isinstance(right, Int):
        return equal(left, right)
    return real_to_int.is_identical(require_real(left), require_real(right))


def _is_statically_equal(a: Value, b: Value) -> bool:
    """Compare `a` and `b`, neither of which may be an IR value."""
    if isinstance(a, SYMBOLIC_TYPES) or isinstance(b, SYMBOLIC_TYPES):
        raise Error(f"cannot compare {describe_value(a)} with {describe_value(b)}")
    return bool(a == b)


def is_less(a: Value, b: Value, or_equal: bool = False) -> Int | bool:
    """Implement `a < b`, or `a <= b` if `or_equal`, as IEEE 754 defines them."""
    if isinstance(a, int) and isinstance(b, int):
        return a < b + or_equal
    left, right = require_number(a), require_number(b)
    if isinstance(left, Int) and isinstance(right, Int):
        return logical_not(less_than(right, left)) if or_equal else less_than(left, right)
    compare = real_to_int.is_less_or_equal if or_equal else real_to_int.is_less
    return compare(require_real(left), require_real(right))


def _is_member(item: Value, container: Value) -> Int | bool:
    """Implement `item in container`."""
    if (
        isinstance(container, range)
        and container.step == 1
        and isinstance(value := require_number(item), Int)
    ):
        is_in_range = logical_not(less_than(value, container.start)) & less_than(value, container.stop)
        return bool(is_in_range.lo) if isinstance(item, int) else is_in_range
    matches = [is_equal(item, candidate) for candidate in require_sequence(container)]
    if all(isinstance(match, bool) for match in matches):
        return any(matches)
    return disjoin(map(require_integer, matches))


def negate_condition(condition: Int | bool) -> Int | bool:
    return not condition if isinstance(condition, bool) else select(condition, ZERO, ONE)


COMPARISONS: dict[type[ast.cmpop], Callable[[Value, Value], Int | bool]] = {
    ast.Eq: is_equal,
    ast.NotEq: lambda a, b: negate_condition(is_equal(a, b)),
    ast.Lt: is_less,
    ast.LtE: lambda a, b: is_less(a, b, True),
    ast.Gt: lambda a, b: is_less(b, a),
    ast.GtE: lambda a, b: is_less(b, a, True),
    ast.In: _is_member,
    ast.NotIn: lambda a, b: negate_condition(_is_member(a, b)),
}
