"""Proves that a node is unchanged if the float variables are halved, which reduces most binades to one.

Subtracting `1 << mantissa_bits` from a normal encoding halves its value, and rounding commutes with halving
within the normal range. The analysis follows such a translation of the encodings through the graph.
"""

from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from isa_sim.ir.integers import Int, build_constant
from isa_sim.numbers.approximations import Approximation
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.real_to_int import FloatRounding
from isa_sim.numbers.reals import Real, decode_float
from isa_sim.verifier.numeric.field_rewriting import (
    BitRun,
    distribute_over_select,
    list_bit_runs,
    split_choice,
)
from isa_sim.verifier.numeric.interval_evaluator import (
    MAX_EXACT_BITS,
    IntervalEvaluator,
    is_modeled_rounding,
    split_encoding,
)
from isa_sim.verifier.numeric.intervals import FloatArray, Interval, Mask, enclose_number
from isa_sim.verifier.numeric.rounding_bounds import is_supported_format

_UNRELATED = np.array([np.nan])


def _require(condition: Mask, offsets: FloatArray | float) -> FloatArray:
    return np.where(condition, offsets, np.nan)


class ScalingAnalysis:
    """Relates each input in the boxes of `evaluator` to the input that is translated by `offsets`.

    `variables` has the intervals of `evaluator`. The *offset* of an integer is what the translation adds to
    it, and that of a real is what it adds to its exponent. It is NaN unless it is constant in a box.
    """

    def __init__(
        self,
        evaluator: IntervalEvaluator,
        variables: Mapping[Int, Interval],
        offsets: Mapping[Int, FloatArray],
    ) -> None:
        translated = {
            node: value + Interval(offsets[node], offsets[node]) for node, value in variables.items()
        }
        self._evaluators = evaluator, IntervalEvaluator(translated)
        self._offsets: dict[Int | Real, FloatArray] = dict(offsets.items())

    def get_offset(self, node: Int | Real) -> FloatArray:
        if node not in self._offsets:
            if isinstance(node, Real):
                offset = self._compute_real_offset(node)
            else:
                offset = self._compare_constants(node)
                if np.isnan(offset).any():
                    offset = np.fmin(offset, self._compute_integer_offset(distribute_over_select(node)))
            self._offsets[node] = offset
        return self._offsets[node]

    def _compare_constants(self, node: Int) -> FloatArray:
        old, new = (evaluator.bound_integer(node) for evaluator in self._evaluators)
        offset = new.lo - old.lo  # exact unless `node` is wide
        return _require(
            old.is_point & new.is_point & ((offset == 0) | (node.width <= MAX_EXACT_BITS)), offset
        )

    def _require_unchanged(self, *nodes: Int | Real) -> FloatArray:
        """Return 0 where all `nodes` have the offset 0."""
        return sum((_require(self.get_offset(node) == 0, 0) for node in nodes), np.zeros(1))

    def _require_equal(self, a: Int | Real, b: Int | Real) -> FloatArray:
        """Return the offset of `a` where `b` has the same."""
        return _require(self.get_offset(a) == self.get_offset(b), self.get_offset(a))

    def _select_offset(self, condition: Int, a: Int | Real, b: Int | Real) -> FloatArray:
        truth = self._evaluators[0].bound_integer(condition)
        offset = np.where(truth.lo > 0, self.get_offset(a), self.get_offset(b))
        return np.where(truth.is_point, offset, self._require_equal(a, b)) + self._require_unchanged(
            condition
        )

    def _is_normal(self, node: Real, fmt: FloatFormat) -> Mask:
        """Return the boxes in which `node` is normal in `fmt`, before and after the translation."""
        min_value = enclose_number(Fraction(2) ** (fmt.min_ulp_exponent + fmt.mantissa_bits))
        max_value = enclose_number(
            decode_float(fmt, build_constant(fmt.max_magnitude << fmt.padding)).literal.magnitude
        )
        old, new = (
            (value.nan | value.magnitude.is_less(min_value) | max_value.is_less(value.magnitude)).hi == 0
            for value in (evaluator.bound_real(node) for evaluator in self._evaluators)
        )
        return old & new  # type: ignore[no-any-return]

    def _compute_integer_offset(self, node: Int) -> FloatArray:
        if not node.args:
            return self._offsets.get(node, np.zeros(1) if node.is_const else _UNRELATED)
        if any(isinstance(item, Int) and item.width > MAX_EXACT_BITS for item in (node, *node.args)):
            return self._require_unchanged(*node.args)
        if node.op != "fields" and (choice := split_choice(node)):
            return self._select_offset(*choice)
        match node.op, node.args:
            case "add", (a, b):
                return self.get_offset(a) + self.get_offset(b)
            case "sub", (a, b):
                return self.get_offset(a) - self.get_offset(b)
            case "lt" | "eq" | "real_lt" | "real_identical", (a, b):
                return self._require_equal(a, b) * 0
            case "is_nan" | "is_infinite" | "is_zero" | "is_negative", (value,):
                return self.get_offset(value) * 0
            case "fields", _:
                return sum(
                    (self._compute_run_offset(*item, node) for item in list_bit_runs(node)), np.zeros(1)
                )
            case "rounded", (value, random) if is_modeled_rounding(node):
                fmt, exponent = node.get_data(FloatRounding).format, self.get_offset(value)
                offset = _require(
                    (exponent == 0) | self._is_normal(value, fmt), exponent * 2.0**fmt.mantissa_bits
                )
                return offset + self._require_unchanged(random)
        return self._require_unchanged(*node.args)

    def _compute_run_offset(self, run: BitRun, value: Int, word: Int) -> FloatArray:
        """Return what `run`, whose bits are `value`, contributes to the offset of `word`."""
        if value is word:
            shifted = self.get_offset(run.source) / 2.0**run.source_bit
            high_offset = self.get_offset(run.source >> run.source_bit + run.length)
            offset = _require(shifted == np.floor(shifted), shifted - high_offset * 2.0**run.length)
        else:
            offset = self.get_offset(value)
        return offset * (-(2.0**run.result_bit) if run.is_inverted else 2.0**run.result_bit)

    def _compute_real_offset(self, node: Real) -> FloatArray:
        match node.op, node.args:
            case "negate" | "power", (value,):
                return self.get_offset(value)
            case "with_sign", (value, sign):
                return self.get_offset(value) + self._require_unchanged(sign)
            case "real_select", (condition, a, b):
                return self._select_offset(condition, a, b)
            case "real_add", (a, b):
                return self._require_equal(a, b)
            case "real_mul", (a, b):
                return self.get_offset(a) + self.get_offset(b)
            case "real_div", (a, b):
                return self.get_offset(a) - self.get_offset(b)
            case "approximation", (value,) if power := node.get_data(Approximation).power:
                exponent = self.get_offset(value) * float(power)
                return _require(exponent == np.floor(exponent), exponent)
            case "decode", (encoding,) if is_supported_format(node.format):
                magnitude, sign, _ = split_encoding(node.format, encoding)
                exponent = self.get_offset(magnitude) / 2.0**node.format.mantissa_bits
                is_scaled = (exponent == np.floor(exponent)) & self._is_normal(node, node.format)
                return _require((exponent == 0) | is_scaled, exponent) + self._require_unchanged(sign)
        return self._require_unchanged(*node.args)
