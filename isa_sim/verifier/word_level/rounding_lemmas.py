"""Lemmas that remove a rounding, and the algebraic identities of exact arithmetic."""

from collections import Counter
from collections.abc import Hashable
from fractions import Fraction

from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.real_to_int import FloatRounding
from isa_sim.numbers.reals import Real

_MAX_OPERAND_COUNT = 64  # a larger sum or product is compared structurally


def is_representable(value: Real, fmt: FloatFormat) -> bool:
    """Return whether the bounds of `value` prove that `fmt`, an IEEE format, contains all of its values."""
    bounds = value.bounds
    return (
        bounds.is_dyadic
        and bounds.precision <= fmt.precision
        and bounds.lsb_exponent >= fmt.min_ulp_exponent
        and bounds.exponent_limit <= fmt.max_exponent + 1
    )


def is_double_rounding_innocuous(value: Real, first: FloatRounding, second: FloatRounding) -> bool:
    """Return whether rounding `value` by `first` and then by `second` equals rounding it by `second` alone.

    Both formats must be IEEE formats. The conditions for rounding to nearest are those of P. Roux,
    "Innocuous Double Rounding of Basic Arithmetic Operations" (2014).
    """
    wide, narrow = first.format, second.format
    if is_representable(value, wide):
        return True
    extra_subnormal_bits = narrow.min_ulp_exponent - wide.min_ulp_exponent
    if not first.direction == second.direction == "even" or wide.max_exponent < narrow.max_exponent:
        return False
    if not all(is_representable(arg, narrow) for arg in value.args):
        return False
    if value.op == "real_add":
        return wide.precision > 2 * narrow.precision and extra_subnormal_bits >= 0
    return (
        value.op == "real_div"
        and wide.precision >= 2 * narrow.precision
        and extra_subnormal_bits >= narrow.precision + 2
    )


def compute_arithmetic_key(value: Real) -> Hashable:
    """Return a key for the sum, product or quotient `value`. Values with equal keys are identical.

    The key ignores the order and grouping of operands. No operand is cancelled, because `x / x` can be NaN.
    """
    is_sum = value.op == "real_add"
    operands, coefficient = Counter[tuple[Real, int]](), Fraction(1)
    pending = [(value, 1)]  # each operand with its exponent in a product
    for operand, exponent in pending:
        if len(pending) > 2 * _MAX_OPERAND_COUNT:
            return value
        if operand.op == ("real_add" if is_sum else "real_mul"):
            pending += [(arg, exponent) for arg in operand.args]
        elif is_sum:
            operands[operand, 1] += 1
        elif operand.op == "real_div":
            pending += [(operand.args[0], exponent), (operand.args[1], -exponent)]
        elif operand.op == "negate":
            coefficient = -coefficient
            pending.append((operand.args[0], exponent))
        elif operand.op == "literal" and operand.literal.magnitude:
            coefficient *= operand.literal.magnitude**exponent * (-1 if operand.literal.negative else 1)
        else:
            operands[operand, exponent] += 1
    return is_sum, coefficient, frozenset(operands.items())
