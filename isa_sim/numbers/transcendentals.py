"""exp2 and log2 of an f32 in fixed point, precise enough to round like the exact result to f32 or less."""

import math
from decimal import Context, Decimal
from functools import cache

from isa_sim.ir.bits import concatenate_bits
from isa_sim.ir.integers import ZERO, Int, all_ones, build_constant, equal, maximum, minimum, select
from isa_sim.ir.tables import build_lookup
from isa_sim.numbers import decoding, reals
from isa_sim.numbers.formats import F32
from isa_sim.numbers.reals import Real

DECIMAL_CONTEXT = Context(prec=60)
_LN2 = DECIMAL_CONTEXT.ln(2)
_INDEX_BITS = 6  # of the reduced operand, which select a table entry
_EXP_OPERAND_BITS, _EXP_RESULT_BITS, _EXP_DEGREE = 56, 72, 8  # the widths count fraction bits
_EXP_LIMIT_BITS = 8  # 2**256 overflows f32, and 2**-256 underflows
_LOG_FACTOR_BITS, _LOG_RESULT_BITS, _LOG_DEGREE = 9, 88, 15


def _to_fixed_point(value: Decimal, fraction_bits: int) -> int:
    return math.floor(DECIMAL_CONTEXT.multiply(value, 1 << fraction_bits))


def _build_wide_lookup(index: Int, table: tuple[int, ...]) -> Int:
    return concatenate_bits(
        (build_lookup(index, tuple(entry >> low_bit & all_ones(32) for entry in table)), 32)
        for low_bit in range(0, max(table).bit_length(), 32)
    )


@cache
def _get_exp2_table() -> tuple[int, ...]:
    exponents = (DECIMAL_CONTEXT.divide(index, 1 << _INDEX_BITS) for index in range(1 << _INDEX_BITS))
    return tuple(_to_fixed_point(DECIMAL_CONTEXT.power(2, item), _EXP_RESULT_BITS) for item in exponents)


@cache
def _get_log2_tables() -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the factor that reduces each segment of [1, 2) to 1 or slightly more, and minus its log2."""
    context, count = DECIMAL_CONTEXT, 1 << _INDEX_BITS
    factors = tuple(-((-count << _LOG_FACTOR_BITS) // (count + index)) for index in range(count))
    logarithms = (context.ln(context.divide(1 << _LOG_FACTOR_BITS, factor)) for factor in factors)
    return factors, tuple(
        _to_fixed_point(context.divide(item, _LN2), _LOG_RESULT_BITS) for item in logarithms
    )


def compute_exp2(encoding: Int) -> Real:
    """Return 2 to the power of the f32 `encoding`. It is exact for an integer of magnitude 256 or less."""
    operand, limit_bits = decoding.unpack_float(F32, encoding), _EXP_OPERAND_BITS + _EXP_LIMIT_BITS
    shift = minimum(operand.exponent + _EXP_OPERAND_BITS, limit_bits)
    magnitude = minimum(operand.significand << shift >> -shift, 1 << limit_bits)
    magnitude = maximum(magnitude, minimum(operand.significand, 1))  # a tiny operand must not become 0
    fixed, offset_bits = select(operand.negative, -magnitude, magnitude), _EXP_OPERAND_BITS - _INDEX_BITS
    offset, polynomial = fixed & all_ones(offset_bits), ZERO
    for degree in reversed(range(_EXP_DEGREE + 1)):  # the Taylor series of 2**offset
        coefficient = DECIMAL_CONTEXT.divide(DECIMAL_CONTEXT.power(_LN2, degree), math.factorial(degree))
        polynomial = (polynomial * offset >> _EXP_OPERAND_BITS) + _to_fixed_point(
            coefficient, _EXP_RESULT_BITS
        )
    factor = _build_wide_lookup(fixed >> offset_bits & all_ones(_INDEX_BITS), _get_exp2_table())
    result = reals.multiply(
        reals.from_integer(factor * polynomial >> _EXP_RESULT_BITS),
        reals.exp2((fixed >> _EXP_OPERAND_BITS) - _EXP_RESULT_BITS),
    )
    limit = reals.select_real(operand.negative, reals.from_number(0), reals.from_number(math.inf))
    result = reals.select_real(decoding.is_infinite_encoding(F32, encoding), limit, result)
    return reals.select_real(decoding.is_nan_encoding(F32, encoding), reals.from_number(math.nan), result)


def compute_log2(encoding: Int) -> Real:
    """Return log2 of the f32 `encoding`, where a subnormal is zero. It is exact for a power of two."""
    operand, (factors, logarithms) = decoding.unpack_float(F32, encoding), _get_log2_tables()
    mantissa, offset_bits = encoding & all_ones(F32.mantissa_bits), F32.mantissa_bits + _LOG_FACTOR_BITS
    index = mantissa >> F32.mantissa_bits - _INDEX_BITS
    product = (mantissa | 1 << F32.mantissa_bits) * build_lookup(index, factors)
    offset, polynomial = product & all_ones(offset_bits - _INDEX_BITS + 1), ZERO
    for degree in reversed(range(1, _LOG_DEGREE + 1)):  # the Taylor series of log2(1 + offset)
        coefficient = DECIMAL_CONTEXT.divide(1, DECIMAL_CONTEXT.multiply(_LN2, degree))
        term = build_constant(_to_fixed_point(coefficient, _LOG_RESULT_BITS)) - polynomial
        polynomial = term * offset >> offset_bits
    exponent = operand.exponent + F32.mantissa_bits
    fixed = (exponent << _LOG_RESULT_BITS) + _build_wide_lookup(index, logarithms) + polynomial
    result = reals.multiply(reals.from_integer(fixed), reals.exp2(build_constant(-_LOG_RESULT_BITS)))
    for condition, value in (
        (decoding.is_infinite_encoding(F32, encoding), math.inf),
        (operand.negative | decoding.is_nan_encoding(F32, encoding), math.nan),
        (equal(decoding.extract_magnitude(F32, encoding) >> F32.mantissa_bits, 0), -math.inf),
    ):
        result = reals.select_real(condition, reals.from_number(value), result)
    return result
