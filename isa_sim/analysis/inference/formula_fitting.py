"""Fitting of formats, a scale, an offset and a rounding to samples of input and output encodings."""

import contextlib
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from isa_sim.analysis.batch_evaluation import BatchEvaluator, evaluate_columns
from isa_sim.analysis.clause_rewriting import format_number, format_product, parse_clause
from isa_sim.ir.integers import Variable, build_variable, disjoin, logical_not
from isa_sim.language import values
from isa_sim.language.expressions import Evaluator
from isa_sim.language.values import EncodedValue
from isa_sim.numbers.encoding import ConversionPolicy, decode_number, encode_number
from isa_sim.numbers.formats import (
    F64,
    FLOAT_FORMATS,
    UE5M3,
    FloatFormat,
    Format,
    IntegerFormat,
    resolve_format,
)
from isa_sim.numbers.formatting import decode_constant
from isa_sim.support.errors import Error
from isa_sim.verifier.sampling import EncodingArray

FloatArray = npt.NDArray[np.float64]
_MAX_ERROR_RATE = 0.26  # among the samples that neither overflow nor underflow


class AffineFit(NamedTuple):
    """The hypothesis that an output element is approximately `scale * input + offset`."""

    cost: float  # a lower cost is a simpler, more plausible hypothesis
    input_format: Format
    output_format: Format
    scale: Fraction
    offset: Fraction
    needs_rounding: bool

    @property
    def template(self) -> str:
        """The affine expression, with {x} for the input element."""
        sign = "-+"[self.offset > 0]
        offset_text = f" {sign} {format_number(abs(self.offset))}" * bool(self.offset)
        return format_product("{x}", self.scale) + offset_text


def list_formats(width: int) -> list[Format]:
    """Return the built-in unbiased integer formats and unpadded float formats of `width` bits."""
    floats = [fmt for fmt in (*FLOAT_FORMATS.values(), UE5M3) if fmt.width == width and not fmt.padding]
    return [resolve_format(f"u{width}"), resolve_format(f"s{width}"), *floats]


@cache
def _build_f64_converter(fmt: FloatFormat) -> BatchEvaluator:
    """Build a converter from `fmt` to f64, which takes less time than importing ml_dtypes."""
    encoding = build_variable(Variable("encoding", fmt.width))
    return BatchEvaluator(
        [encode_number(decode_number(fmt, encoding), F64, ConversionPolicy()).encoding], [encoding]
    )


def _decode_array(fmt: Format, encodings: EncodingArray) -> FloatArray:
    if isinstance(fmt, IntegerFormat):
        shift = np.uint64(64 - fmt.width)
        integers = (encodings << shift).view(np.int64) >> int(shift) if fmt.signed else encodings
        return integers.astype(np.float64) - fmt.bias
    if isinstance(fmt, FloatFormat):
        return _build_f64_converter(fmt)(encodings.reshape(-1, 1)).view(np.float64).reshape(encodings.shape)
    return np.array([float(decode_constant(fmt, int(encoding))) for encoding in encodings])


def _find_most_common(numbers: FloatArray) -> list[float]:
    """Return a list of the most common finite value in `numbers`, which is empty if none is finite."""
    unique_values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    return [float(unique_values[counts.argmax()])] if len(unique_values) else []


def iter_coefficients(input_format: Format, x: FloatArray, y: FloatArray) -> Iterator[tuple[float, float]]:
    """Yield candidate (scale, offset) pairs that map the values `x` of `input_format` to `y`."""
    yield 1, 0
    for exponent in _find_most_common(np.rint(np.log2(np.abs(y / x)), dtype=np.float64)):
        yield from ((sign * 2 ** min(exponent, 1023), 0) for sign in (1, -1))
    if isinstance(input_format, IntegerFormat):
        order = np.argsort(x)
        for slope in _find_most_common(np.diff(y[order]) / np.diff(x[order])):
            yield from ((slope, offset) for offset in _find_most_common(y - slope * x) if slope)


def compute_tolerance(fmt: Format, expected: FloatArray) -> tuple[FloatArray | float, npt.NDArray[np.bool_]]:
    """Return the rounding error bound in `fmt` for each of `expected`, and a mask of the in-range values."""
    if isinstance(fmt, IntegerFormat):
        return 1, (fmt.min <= expected) & (expected <= fmt.max) & (np.abs(expected) >= 1)
    if not isinstance(fmt, FloatFormat):
        return 0, np.isfinite(expected)
    magnitude, min_ulp = np.abs(expected), 2.0**fmt.min_ulp_exponent
    max_finite = float(decode_constant(fmt, fmt.max_magnitude << fmt.padding))
    return (
        np.maximum(magnitude * 2.0**-fmt.mantissa_bits, min_ulp),
        (min_ulp <= magnitude) & (magnitude <= max_finite),
    )


def iter_fits(
    input_format: Format, output_format: Format, inputs: EncodingArray, outputs: EncodingArray
) -> Iterator[AffineFit]:
    """Yield the plausible affine maps from `inputs` in `input_format` to `outputs` in `output_format`."""
    with np.errstate(all="ignore"):
        x, y = _decode_array(input_format, inputs), _decode_array(output_format, outputs)
        fits = [
            _evaluate_fit(input_format, output_format, x, y, *coefficients)
            for coefficients in dict.fromkeys(iter_coefficients(input_format, x, y))
        ]
    yield from filter(None, fits)


def _evaluate_fit(
    input_format: Format, output_format: Format, x: FloatArray, y: FloatArray, scale: float, offset: float
) -> AffineFit | None:
    """Return the fit `y = scale * x + offset` with its cost, or None if the samples contradict it."""
    expected = scale * x + offset if offset else scale * x
    tolerance, in_range = compute_tolerance(output_format, expected)
    is_exact = ((y == expected) & (np.signbit(y) == np.signbit(expected))) | (
        np.isnan(y) & np.isnan(expected)
    )
    is_close = np.abs(y - expected) <= tolerance
    if (
        len(np.unique(y[in_range & is_close])) < min(3, len(x) - 1)
        or (~is_close[in_range]).mean() > _MAX_ERROR_RATE
    ):
        return None
    # The claim for a lossless conversion needs no rounding.
    needs_rounding = output_format.width <= input_format.width or not isinstance(
        input_format, type(output_format)
    )
    needs_rounding = bool(
        (needs_rounding or input_format.width > 8)
        and (~is_exact[np.isfinite(expected)]).sum() > (len(x) > 16) * 2 + 1
    )
    if isinstance(input_format, IntegerFormat) and isinstance(output_format, FloatFormat):
        needs_rounding |= input_format.width > 53  # the f64 values in `x` are already rounded
    if needs_rounding and (offset or np.frexp(abs(scale))[0] != 0.5):
        return None
    error_rate = (~is_close[in_range]).mean() if needs_rounding else (~is_exact).mean()
    if error_rate > _MAX_ERROR_RATE and input_format.width <= 8:
        return None
    bias = -offset / scale
    is_unsigned = (
        isinstance(input_format, IntegerFormat) and not input_format.signed and not input_format.bias
    )
    if is_unsigned and bias == int(bias) and 0 < bias < 1 << input_format.width:
        input_format, offset = resolve_format(f"u{input_format.width}b{int(bias)}"), 0
    cost = (
        _compute_error_cost(error_rate)
        + 2 * (scale != 1)
        + (2 + np.log2(1 + abs(offset)) / 100) * (offset != 0)
    )
    cost += needs_rounding * (1.5 + 2 * (1 - in_range.mean()) * (scale != 1))
    cost += 1.5 * (
        scale != 1 and isinstance(input_format, IntegerFormat) and isinstance(output_format, IntegerFormat)
    )
    # FNUZ formats are less common than OCP formats.
    cost += 0.5 * sum(getattr(fmt, "specials", "") == "fnuz" for fmt in (input_format, output_format))
    return AffineFit(
        float(cost), input_format, output_format, Fraction(scale), Fraction(offset), needs_rounding
    )


def build_formula(fit: AffineFit, inputs: EncodingArray, outputs: EncodingArray) -> tuple[str, float]:
    """Add to `fit` the rounding mode and policies that best map `inputs` to `outputs`.

    Return the right-hand side of the claim, with {x} for the input element, and the cost of its mismatches.
    """
    if not fit.needs_rounding:
        return fit.template, 0
    with np.errstate(all="ignore"):
        is_nan = np.isnan(_decode_array(fit.input_format, inputs))
    nan_results = {
        format_number(decode_constant(fit.output_format, int(encoding)))
        for encoding in np.unique(outputs[is_nan])[:4]
    }
    nan_keywords = [f"nan={text}" for text in nan_results if len(nan_results) == 1 and text != "nan"]

    def format_call(*keywords: str, name: str = fit.output_format.name) -> str:
        return f"{name}({', '.join([fit.template, *filter(None, keywords), *nan_keywords])})"

    modes = ["", *(f'round="{mode}"' for mode in ("zero", "away", "down", "up"))]
    modes_by_formula = {format_call(mode, "saturate=True"): mode for mode in modes}
    mode = modes_by_formula[_select_formula(fit, list(modes_by_formula), inputs, outputs)[0]]
    formulas = [format_call(mode, policy) for policy in ("", "saturate=True", "wrap=True", "overflow=nan")]
    formulas += [
        f"{fit.output_format.name}({format_call(mode, 'saturate=True', name=intermediate)}, wrap=True)"
        for intermediate in ("s32", "u32")
    ]
    formula, error_rate = _select_formula(fit, formulas, inputs, outputs)
    return formula, _compute_error_cost(error_rate)


def _select_formula(
    fit: AffineFit, formulas: Sequence[str], inputs: EncodingArray, outputs: EncodingArray
) -> tuple[str, float]:
    """Return the first of `formulas` with the lowest error rate on `inputs` and `outputs`, and that rate.

    A formula that is undefined for any of `inputs` has an error rate of 1.
    """
    x, y = (
        build_variable(Variable("x", fit.input_format.width)),
        build_variable(Variable("y", fit.output_format.width)),
    )
    scope = {
        fit.output_format.name: fit.output_format,
        "x": EncodedValue(fit.input_format, x),
        "y": EncodedValue(fit.output_format, y),
    }
    conditions = {}  # for each formula: whether it mismatches, and whether it is undefined
    for formula in formulas:
        evaluator = Evaluator(scope)
        with contextlib.suppress(Error):  # skip an invalid formula, such as `wrap` for a float format
            equality = evaluator.evaluate_fragment(
                parse_clause(f"expect y == {formula.format(x='x')}").body, {}
            )
            conditions[formula] = (
                logical_not(values.require_condition(equality)),
                disjoin(error.condition for error in evaluator.domain_errors),
            )
    if not conditions:
        return formulas[0], 1
    rates = evaluate_columns(
        [condition for pair in conditions.values() for condition in pair], {x: inputs, y: outputs}
    ).mean(axis=0)
    error_rates = np.where(rates[1::2] > 0, 1, rates[::2])
    return list(conditions)[error_rates.argmin()], float(error_rates.min())


def _compute_error_cost(error_rate: float) -> float:
    return (1 + 8 * error_rate) * (error_rate > 0)
