"""Compares the softfloat and host-float lowerings of exact expressions with `Fraction` arithmetic."""

import math
import random
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from isa_sim.backends.kernel_runner import KernelRunner
from isa_sim.backends.row_function import RowFunction, RowLayout
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.encoding import ConversionPolicy, encode_number
from isa_sim.numbers.formats import FLOAT_FORMATS
from isa_sim.numbers.lowering import lower_reals
from isa_sim.numbers.rounding import Rounding
from isa_sim.verifier.sampling import generate_corner_cases

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "e5m2": ml_dtypes.float8_e5m2,
    "f64": np.float64,
}
# Each expression as an IR constructor and as a Python function.
EXPRESSIONS = [
    (lambda a, b, c: reals.add(a, b), lambda a, b, c: a + b),
    (lambda a, b, c: reals.multiply(a, b), lambda a, b, c: a * b),
    (lambda a, b, c: reals.divide(a, b), lambda a, b, c: a / b),
    (lambda a, b, c: reals.add(reals.multiply(a, b), c), lambda a, b, c: a * b + c),
    (lambda a, b, c: reals.add(reals.add(a, reals.negate(b)), c), lambda a, b, c: a - b + c),
    (
        lambda a, b, c: reals.add(reals.multiply(a, reals.from_number(Fraction(1, 10))), b),
        lambda a, b, c: a / 10 + b,
    ),
    (
        lambda a, b, c: reals.multiply(reals.add(a, b), reals.from_number(Fraction(1, 64))),
        lambda a, b, c: (a + b) / 64,
    ),
]
ROW_COUNT = 600
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def round_fraction(value, format_name, mode):
    """Round the finite nonzero fraction `value` to `format_name` in `mode`, as IEEE 754 specifies."""
    format_info = ml_dtypes.finfo(DTYPES[format_name])
    magnitude = abs(value)
    exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    ulp = Fraction(2) ** (
        max(exponent - (magnitude < Fraction(2) ** exponent), format_info.minexp) - format_info.nmant
    )
    is_away_from_zero = mode == ("up" if value > 0 else "down")
    result = (round if mode == "even" else math.ceil if is_away_from_zero else math.floor)(
        magnitude / ulp
    ) * ulp
    if result > float(format_info.max):
        result = math.inf if mode == "even" or is_away_from_zero else float(format_info.max)
    return math.copysign(result, 1 if value > 0 else -1)


def evaluate_rows(nodes, columns):
    outputs = np.empty((ROW_COUNT, len(nodes)), np.uint64)
    KernelRunner(RowFunction([RowLayout(3, 8)], [(RowLayout(len(nodes), 8), nodes)])).run_rows(
        ROW_COUNT, [columns, outputs], "interpreter"
    )
    return outputs


@pytest.mark.parametrize("seed", range(70))
def test_softfloat_and_host_lowering_match_fraction_arithmetic(seed):
    rng, (build_node, compute_reference) = random.Random(seed), EXPRESSIONS[seed % len(EXPRESSIONS)]
    source_formats = [rng.choice(list(DTYPES)[: 5 if seed % 5 == 0 else 4])] * 3
    source_formats[rng.randrange(3)] = rng.choice(list(DTYPES)[:4])
    columns = [
        generate_corner_cases(
            FLOAT_FORMATS[format_name].width,
            FLOAT_FORMATS[format_name],
            ROW_COUNT,
            np.random.default_rng([seed, index]),
        )
        for index, format_name in enumerate(source_formats)
    ]
    if source_formats[0] == source_formats[1]:  # so that sums cancel
        columns[1][::7] = columns[0][::7] ^ np.uint64(1 << FLOAT_FORMATS[source_formats[0]].width - 1)
    a, b, c = (
        reals.decode_float(FLOAT_FORMATS[format_name], RowLayout(3, 8).read_element(1, index))
        for index, format_name in enumerate(source_formats)
    )
    exact_result = build_node(a, b, c)
    cases = [
        (format_name, mode) for format_name in DTYPES for mode in ("even", rng.choice(["zero", "up", "down"]))
    ]
    nodes = [
        encode_number(exact_result, FLOAT_FORMATS[format_name], ConversionPolicy(Rounding(mode))).encoding
        for format_name, mode in cases
    ]
    nodes += [real_to_int.is_less(exact_result, c), real_to_int.is_identical(exact_result, a)]

    input_rows = np.stack(columns, axis=1)
    actual_rows = evaluate_rows(lower_reals(nodes), input_rows)
    assert (evaluate_rows(nodes, input_rows) == actual_rows).all(), "host floats differ from softfloat"
    values = [
        column.astype(f"u{FLOAT_FORMATS[format_name].width // 8}").view(DTYPES[format_name]).astype(float)
        for column, format_name in zip(columns, source_formats, strict=True)
    ]
    for row in range(ROW_COUNT):
        operands = [np.float64(column[row]) for column in values]
        try:
            value = compute_reference(
                *(Fraction(operand) if math.isfinite(operand) else None for operand in operands)
            )
        except (TypeError, ZeroDivisionError):
            # In a special case, only the sign of each finite operand, or its being zero, affects the result.
            value = compute_reference(
                *(np.sign(operand) if math.isfinite(operand) and operand else operand for operand in operands)
            )
        is_finite_nonzero = isinstance(value, Fraction) and value != 0
        for (format_name, mode), encoding in zip(cases, actual_rows[row], strict=False):
            actual = float(
                encoding.astype(f"u{FLOAT_FORMATS[format_name].width // 8}").view(DTYPES[format_name])
            )
            expected = round_fraction(value, format_name, mode) if is_finite_nonzero else float(value)
            assert actual == expected or (math.isnan(actual) and math.isnan(expected)), (
                operands,
                format_name,
                mode,
            )
            assert not is_finite_nonzero or math.copysign(1, actual) == math.copysign(1, expected)
        assert actual_rows[row, -2] == (value < float(operands[2])), operands
        assert not is_finite_nonzero or actual_rows[row, -1] == (value == float(operands[0]))
