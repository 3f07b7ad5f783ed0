"""Formats that are small enough to enumerate, and the exact range of a node in every box of its variables."""

import itertools

import numpy as np
import pytest

from isa_sim.backends.interpreter.evaluation import evaluate_nodes
from isa_sim.ir.integers import ZERO, build_variable
from isa_sim.numbers import reals, softfloat
from isa_sim.numbers.encoding import ConversionPolicy, decode_number, encode_number, to_real
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.rounding import DIRECTIONS, Rounding
from isa_sim.numbers.variables import FormattedVariable
from isa_sim.verifier.numeric.intervals import Interval

TINY_FORMATS = {
    fmt.name: fmt
    for fmt in (
        FloatFormat("ieee", 3, 1, 3, "ieee"),
        FloatFormat("fn", 2, 2, 1, "fn"),
        FloatFormat("fnuz", 2, 2, 2, "fnuz"),
        FloatFormat("none", 2, 1, 1, "none"),
        FloatFormat("unsigned", 3, 1, 3, "fn", signed=False, subnormals=False),
        FloatFormat("padded", 2, 1, 1, "ieee", padding=1),
    )
}
IEEE = TINY_FORMATS["ieee"]
WIDE = FloatFormat("wide", 3, 4, 3, "ieee")  # extends IEEE, as f32 extends bf16
DIRECTION_CASES = [
    pytest.param(name, marks=() if name in ("even", "up") else pytest.mark.thorough) for name in DIRECTIONS
]


def create_input(name, fmt):
    """Return a variable of the format `fmt`, and its value."""
    variable = build_variable(FormattedVariable(name, fmt.width, "input", format=fmt))
    return variable, to_real(decode_number(fmt, variable))


def encode_value(value, fmt, direction="even", random=ZERO, **policy):
    rounding = Rounding(direction, random, random.width if direction == "stochastic" else 0)
    return encode_number(value, fmt, ConversionPolicy(rounding, **policy)).encoding


def round_value(value, fmt, direction="even", random=ZERO, **policy):
    return to_real(decode_number(fmt, encode_value(value, fmt, direction, random, **policy)))


def subtract(a, b):
    return reals.add(a, reals.negate(b))


def remove_sign(value):
    return reals.replace_sign(value, ZERO)


class BoxOracle:
    """All boxes that a search over `variables` can reach. The interpreter evaluates each of their points."""

    def __init__(self, *variables):
        self.variables = variables
        self.shape = [1 << node.width for node in variables]
        self._points = dict(
            zip(variables, np.indices(self.shape).reshape(len(variables), -1).tolist(), strict=True)
        )
        self.intervals = {
            node: Interval(*self.compute_range(np.reshape(values, self.shape).astype(float)))
            for node, values in self._points.items()
        }
        self.is_point = np.all([interval.is_point for interval in self.intervals.values()], axis=0)

    def reduce_boxes(self, table, reduction):
        """Apply the ufunc `reduction` to the elements of `table` in each box."""
        for axis, node in enumerate(self.variables):
            levels = (
                reduction.reduceat(table, range(0, 1 << node.width, 1 << bits), axis)
                for bits in range(node.width + 1)
            )
            table = np.concatenate(list(levels), axis)
        return table.ravel()

    def compute_range(self, table):
        """Return the minimum and maximum of `table` in each box. NaN elements are ignored."""
        return self.reduce_boxes(table, np.fmin), self.reduce_boxes(table, np.fmax)

    def evaluate_integers(self, nodes):
        """Return the table of each of `nodes`, with an axis for each variable."""
        columns = evaluate_nodes(nodes, self._points, int(np.prod(self.shape)))
        return [np.array(column, float).reshape(self.shape) for column in columns]

    def evaluate_reals(self, nodes):
        """Return the sign bits and the absolute values of each of `nodes`."""
        fields = ("negative", "significand", "exponent", "denominator", "nan", "infinite")
        parts = [getattr(softfloat.unpack_real(node), name) for node in nodes for name in fields]
        results = []
        for negative, significand, exponent, denominator, nan, infinite in itertools.batched(
            self.evaluate_integers(parts), len(fields)
        ):
            finite = np.ldexp(significand / denominator, exponent.astype(int))
            results.append((negative, np.where(nan, np.nan, np.where(infinite, np.inf, finite))))
        return results

    def assert_encloses(self, interval, table, label):
        """Assert that `interval` contains each element of `table` that is not NaN, in each box."""
        lo, hi = self.compute_range(table)
        is_enclosed = np.isnan(lo) | ((interval.lo <= lo) & (hi <= interval.hi))
        index = is_enclosed.argmin()
        assert is_enclosed[index], (
            label,
            [(item.lo[index], item.hi[index]) for item in self.intervals.values()],
        )
