"""The built-in functions with which an instruction body defines an approximate instruction."""

import math
from collections.abc import Callable, Collection
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache

from isa_sim.ir.bits import select_by_index
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int, Variable, build_constant, build_variable
from isa_sim.ir.tables import build_lookup
from isa_sim.language import values
from isa_sim.language.values import EncodedValue, Value, describe_value
from isa_sim.numbers import reals
from isa_sim.numbers.approximations import FUNCTION_NAMES, POWER_EXPONENTS, Approximation
from isa_sim.numbers.formats import F32
from isa_sim.numbers.lowering import lower_reals
from isa_sim.numbers.operations import strip_annotations, substitute_nodes
from isa_sim.numbers.reals import Real
from isa_sim.numbers.softfloat import evaluate_constant
from isa_sim.numbers.transcendentals import DECIMAL_CONTEXT, compute_exp2, compute_log2
from isa_sim.support.errors import Error

_MAX_FOLDED_BITS = 8
_MAX_FOLDED_EXPONENT = Decimal(256)  # a greater power of two overflows f32, and its reciprocal underflows


def read_table(table: Value, index: Value, /) -> Int:
    """Return `table[index]` as a single operation, with `index` clamped to the list of constants `table`."""
    entries = tuple(map(values.require_constant, values.require_sequence(table)))
    if not entries or min(entries) < 0 or max(entries) >> 32:
        raise Error(
            "the table of `read_table` must have at least one entry, and each must be from 0 to 2**32 - 1"
        )
    return build_lookup(values.require_integer(index), entries)


def _check_function_name(name: str, valid_names: Collection[str]) -> None:
    if name not in valid_names:
        raise Error(f"unknown function `{name}`: expected one of {', '.join(valid_names)}")


def _require_f32(value: Value, description: str) -> EncodedValue:
    if not isinstance(value, EncodedValue) or value.format != F32:
        raise Error(f"{description} must be a value of f32, got {describe_value(value)}")
    return value


def _require_fraction(value: Value, name: str) -> Fraction:
    real = values.require_real(value)
    if not real.is_constant or not isinstance(result := evaluate_constant(real), Fraction) or result < 0:
        raise Error(f"`{name}` must be a finite constant that is not negative")
    return result


def create_approximation(
    definition: Callable[[Value], Value], function: str, relative_error: Real, absolute_error: Real
) -> Approximation:
    """Return the approximation of `function` that `definition` computes. It is evaluated once, here."""
    _check_function_name(function, FUNCTION_NAMES)
    errors = (
        _require_fraction(relative_error, "relative_error"),
        _require_fraction(absolute_error, "absolute_error"),
    )
    if errors[0] >= Fraction(1, 2) or (errors[1] and function in POWER_EXPONENTS):
        raise Error("`relative_error` must be below 1/2, and a power cannot have an `absolute_error`")
    parameter = build_variable(Variable("operand of an approximation", F32.width))
    result = _require_f32(definition(EncodedValue(F32, parameter)), "the result of `definition`")
    (body,) = lower_reals([result.encoding])
    if find_variables([body]) not in ([], [parameter]):
        raise Error("the result of `definition` must depend only on its operand")
    return _intern_approximation(function, errors, body, parameter)


@cache
def _intern_approximation(
    function: str, errors: tuple[Fraction, Fraction], body: Int, parameter: Int
) -> Approximation:
    """Return one object for equal definitions, so that programs with different catalogs share nodes."""
    evaluate = lru_cache(256)(lambda encoding: substitute_nodes([body], {parameter: encoding})[0])
    return Approximation(function, F32.precision, *errors, evaluate)


def apply_approximation(approximation: Approximation, operand: Value) -> Real:
    real = values.require_real(_require_f32(operand, "the operand of `approximate_function`"))
    return reals.approximate(real, approximation)


def compute_function(function: Value, operand: Value, /) -> Real:
    """Return a value that rounds to f32, or to a narrower format, like exp2 or log2 of the f32 `operand`."""
    _check_function_name(str(function), ("exp2", "log2"))
    encoding = _require_f32(operand, "the operand of `compute_function`").encoding
    return compute_exp2(encoding) if function == "exp2" else compute_log2(encoding)


def fold_function(function: Value, operand: Value, /) -> Real:
    """Return exp2 or log2 of the f32 `operand` to 60 digits, as constant folding computes it.

    `operand` may depend on a few unspecified bits, and on nothing else.
    """
    _check_function_name(str(function), ("exp2", "log2"))
    (encoding,) = strip_annotations([_require_f32(operand, "the operand of `fold_function`").encoding])
    variables = find_variables([encoding])
    if not variables:
        return reals.from_number(_evaluate_function(str(function), reals.decode_float(F32, encoding)))
    if sum(node.width for node in variables) > _MAX_FOLDED_BITS:
        raise Error(f"cannot fold {function}: its operand has more than {_MAX_FOLDED_BITS} unspecified bits")
    cases = [
        substitute_nodes([encoding], {variables[0]: build_constant(value)})[0]
        for value in range(1 << variables[0].width)
    ]
    results = [fold_function(function, EncodedValue(F32, case)) for case in cases]
    return select_by_index(results, variables[0], reals.select_real)


def _evaluate_function(function: str, operand: Real) -> Fraction | float:
    context, value = DECIMAL_CONTEXT, Decimal(float(evaluate_constant(operand)))
    if value.is_nan() or (function == "log2" and value < 0):
        return math.nan
    if function == "log2":
        result = context.divide(context.ln(value), context.ln(2))
    elif (exponent := max(min(value, _MAX_FOLDED_EXPONENT), -_MAX_FOLDED_EXPONENT)) == int(exponent):
        return Fraction(2) ** int(exponent)
    else:
        result = context.power(2, exponent)
    return Fraction(result) if result.is_finite() else float(result)
