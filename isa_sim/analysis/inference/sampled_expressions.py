"""Evaluation of candidate expressions of the claim language on samples of their operands."""

import contextlib
from collections.abc import Mapping, Sequence

import numpy as np

from isa_sim.analysis.batch_evaluation import evaluate_columns
from isa_sim.analysis.clause_rewriting import parse_clause
from isa_sim.analysis.inference.formula_fitting import FloatArray
from isa_sim.ir.integers import ONE, Int, conjoin, disjoin, logical_not
from isa_sim.language import values
from isa_sim.language.expressions import Evaluator
from isa_sim.language.values import EncodedValue
from isa_sim.numbers import real_to_int
from isa_sim.numbers.encoding import ConversionPolicy, encode_number
from isa_sim.numbers.formats import F64, FloatFormat, Format
from isa_sim.numbers.reals import Real
from isa_sim.support.errors import Error
from isa_sim.verifier.sampling import EncodingArray, generate_corner_cases

_SAMPLE_COUNT = 4096


def _generate_encodings(fmt: Format, rng: np.random.Generator) -> EncodingArray:
    """Return corner cases of `fmt`, followed by as many values of moderate magnitude."""
    count = _SAMPLE_COUNT // 2
    corner_cases = generate_corner_cases(fmt.width, fmt, count, rng)
    moderate = rng.integers(0, 1 << min(fmt.width, 63), count, np.uint64)
    if isinstance(fmt, FloatFormat) and fmt.exponent_bits > 4 and fmt.mantissa_bits > 2:
        shift = fmt.mantissa_bits + fmt.padding
        exponents = (fmt.bias + np.rint(rng.normal(0, 4, count)).clip(-13, 13).astype(np.int64)).astype(
            np.uint64
        )
        signs = rng.integers(0, 1 + fmt.signed, count, np.uint64) << np.uint64(fmt.width - 1)
        moderate = signs | exponents << np.uint64(shift) | moderate & np.uint64((1 << shift) - 1)
        # Short significands give products and quotients that are ties, which reveal the rounding mode.
        cleared_counts = (shift - rng.choice([0, 0, 1, 2, 3, 4, 8, 11], count // 2)).clip(0).astype(np.uint64)
        moderate[::2] = moderate[::2] >> cleared_counts << cleared_counts
    elif fmt.width > 8:
        small = rng.integers(-(1 << 12), 1 << 12, count) >> rng.integers(0, 10, count)
        moderate = small.astype(np.uint64) & np.uint64((1 << fmt.width) - 1)
    if fmt.width <= 8:
        moderate[: 1 << fmt.width] = rng.permutation(1 << fmt.width)
    return np.concatenate([corner_cases, moderate])


class SampleTable:
    """Samples of the named `operands` that satisfy `assumptions`."""

    def __init__(self, operands: Mapping[str, EncodedValue], assumptions: Sequence[Int]) -> None:
        self.operands, rng = operands, np.random.default_rng(0)
        self._columns = {item.encoding: _generate_encodings(item.format, rng) for item in operands.values()}
        if (condition := conjoin(assumptions)) is not ONE:
            is_valid = evaluate_columns([condition], self._columns)[:, 0] != 0
            if is_valid.any():
                self._columns = {node: column[is_valid] for node, column in self._columns.items()}
        self._numbers: dict[Real, FloatArray] = {}

    def get_encodings(self, name: str) -> EncodingArray:
        return self._columns[self.operands[name].encoding]

    def parse_expression(self, text: str) -> tuple[Real, Int] | None:
        """Return the value of `text` and the condition that it is undefined, or None if it is invalid."""
        evaluator = Evaluator(
            {item.format.name: item.format for item in self.operands.values()} | dict(self.operands)
        )
        with contextlib.suppress(Error):
            value = values.require_real(evaluator.evaluate_fragment(parse_clause(f"expect {text}").body, {}))
            return value, disjoin(error.condition for error in evaluator.domain_errors)
        return None

    def compute_numbers(self, reals: Sequence[Real]) -> list[FloatArray]:
        """Return the samples of each of `reals`, rounded to f64."""
        if missing := [real for real in dict.fromkeys(reals) if real not in self._numbers]:
            encodings = [encode_number(real, F64, ConversionPolicy()).encoding for real in missing]
            table = evaluate_columns(encodings, self._columns).view(np.float64)
            self._numbers |= zip(missing, table.T, strict=True)
        return [self._numbers[real] for real in reals]

    def compute_error_rates(self, texts: Sequence[str], target: Real) -> dict[str, float]:
        """Return the fraction of the samples in which each of `texts` differs from `target`.

        An expression that is invalid, or undefined for some sample, is omitted.
        """
        parsed = {text: pair for text in dict.fromkeys(texts) if (pair := self.parse_expression(text))}
        conditions = [
            condition
            for value, is_undefined in parsed.values()
            for condition in (logical_not(real_to_int.is_identical(value, target)), is_undefined)
        ]
        if not conditions:
            return {}
        rates = evaluate_columns(conditions, self._columns).mean(axis=0).reshape(-1, 2).tolist()
        return {text: rate for text, (rate, undefined) in zip(parsed, rates, strict=True) if not undefined}
