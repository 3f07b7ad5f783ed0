"""Brute-force oracles for word-level reasoning, and spellings of minima and maxima in tiny formats."""

import itertools
import math
from functools import cache

import numpy as np

from isa_sim.backends.interpreter.table_evaluation import TableEvaluator
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Variable, all_ones, build_variable, conjoin, logical_not, select
from isa_sim.numbers import decoding, real_to_int, reals
from isa_sim.numbers.formats import IntegerFormat
from isa_sim.verifier.assumption_index import AssumptionIndex
from isa_sim.verifier.options import Options, SearchContext
from isa_sim.verifier.word_level.normalizer import Normalizer
from isa_sim.verifier.word_level.words import get_cut_point
from support.tiny_formats import create_input

SIGNED, UNSIGNED = IntegerFormat("s4", 4, signed=True), IntegerFormat("u4", 4)


@cache
def list_values(fmt):
    """Return the value of each encoding of `fmt`, as a Python number."""
    if isinstance(fmt, IntegerFormat):
        count = 1 << fmt.width
        return [index - count * (fmt.signed and 2 * index >= count) - fmt.bias for index in range(count)]
    values = []
    for exponent, mantissa in itertools.product(range(1 << fmt.exponent_bits), range(1 << fmt.mantissa_bits)):
        fraction, is_subnormal = mantissa / 2**fmt.mantissa_bits, fmt.subnormals and exponent == 0
        value = math.ldexp(fraction + (not is_subnormal), exponent + is_subnormal - fmt.bias)
        is_special = fmt.specials == "ieee" and exponent == all_ones(fmt.exponent_bits)
        values.append((math.nan if mantissa else math.inf) if is_special else value)
    if fmt.specials == "fn":
        values[-1] = math.nan
    if fmt.signed:
        values += [-math.nan if fmt.specials == "fnuz" else -0.0, *(-value for value in values[1:])]
    return [value for value in values for _ in range(1 << fmt.padding)]


@cache
def compute_order_tables(order):
    """Return the normalized encoding and the rank of each encoding in `order`."""
    values, normalized, keys = list_values(order.format), [], []
    for encoding, value in enumerate(values):
        if order.ignores_sign:
            encoding = abs(value) if isinstance(value, int) else encoding % (len(values) // 2)
            value = abs(value) if isinstance(value, int) else values[encoding]
        sign, is_nan = math.copysign(1, value), math.isnan(value)
        direction = 1 if order.is_maximum else -1
        ordinal = sign * (encoding + 1) if is_nan else value
        normalized.append(encoding)
        keys.append((is_nan == order.propagates_nan, direction * ordinal, direction * sign))
    return np.array(normalized), np.array([sorted(keys).index(key) for key in keys])


def compute_extremum(order, columns):
    """Return the extremum in `order` of each row of `columns`."""
    (normalized, ranks), table = compute_order_tables(order), np.array(columns)
    return normalized[np.take_along_axis(table, ranks[table].argmax(0)[None], 0)[0]]


class TruthTable:
    """All assignments of the variables in `roots` that satisfy `assumptions`.

    A cut point of `words` has the value of its extremum.
    """

    def __init__(self, roots, assumptions=(), words=None):
        variables = find_variables([*roots, *assumptions])
        grid = np.indices([1 << node.width for node in variables]).reshape(len(variables), -1)
        self.columns, self.row_count, self._words = (
            dict(zip(variables, grid, strict=True)),
            grid[0].size,
            words,
        )
        if assumptions:
            grid = grid[:, self.evaluate_node(conjoin(assumptions)) != 0]
            self.columns, self.row_count = dict(zip(variables, grid, strict=True)), grid[0].size

    def _compute_column(self, variable):
        if variable not in self.columns:
            cut_point, elements = get_cut_point(variable), self._words.elements
            operands = [item for index, item in enumerate(elements) if cut_point.element_mask >> index & 1]
            self.columns[variable] = compute_extremum(cut_point.order, self.evaluate_nodes(operands))
        return self.columns[variable]

    def evaluate_nodes(self, roots):
        evaluator = TableEvaluator(roots)
        table = np.zeros((self.row_count, evaluator.column_count), np.uint64)
        for variable, columns in evaluator.columns.items():
            table[:, columns.start] = self._compute_column(variable)
        return evaluator(table).T.astype(np.int64)

    def evaluate_node(self, root):
        return self.evaluate_nodes([root])[0]


def create_normalizer(assumptions=()):
    return Normalizer(AssumptionIndex(assumptions), SearchContext(Options(threads=1)))


def normalize_and_compare(roots, assumptions=()):
    """Return the normal forms of `roots` and their words, after comparing them with `roots` for all inputs.

    For each input, some choice of the unspecified NaNs must reproduce all `roots` at once.
    """
    normalizer = create_normalizer(assumptions)
    forms = normalizer.normalize_conditions(roots)
    table = TruthTable(roots, assumptions, normalizer.words)
    assert table.row_count
    expected, is_reproduced = table.evaluate_nodes(roots), np.zeros(table.row_count, bool)
    payloads = [
        node for node in find_variables(forms) if node not in table.columns and not get_cut_point(node)
    ]
    for signs in itertools.product((0, 1), repeat=len(payloads)):  # the formats have one NaN of each sign
        for node, sign in zip(payloads, signs, strict=True):
            table.columns[node] = all_ones(node.width - 1 + sign)
        is_reproduced |= (table.evaluate_nodes(forms) == expected).all(0)
    row = is_reproduced.argmin()
    assert is_reproduced[row], {
        node: np.take(column, row, mode="clip") for node, column in table.columns.items()
    }
    return forms, normalizer.words


def create_elements(fmt, count):
    return [create_input(f"x[{index}]", fmt)[0] for index in range(count)]


def assume_numbers(fmt, elements):
    return [logical_not(decoding.is_nan_encoding(fmt, element)) for element in elements]


def list_cut_points(forms):
    return list(filter(None, map(get_cut_point, find_variables(forms))))


def select_float(fmt, a, b, is_maximum=True, propagates_nan=False, nan=None):
    """Return the IEEE 754 maximum or minimum of the encodings `a` and `b`, with `nan` for a NaN result."""
    left, right = reals.decode_float(fmt, a), reals.decode_float(fmt, b)
    is_zero_pair = real_to_int.is_zero(left) & real_to_int.is_zero(right)
    is_less = real_to_int.is_less(left, right) | is_zero_pair & real_to_int.is_negative(left)
    result = select(is_less, b, a) if is_maximum else select(is_less, a, b)
    is_a_nan, is_b_nan = real_to_int.is_nan(left), real_to_int.is_nan(right)
    nan = (fmt.nan_encoding or 0) if nan is None else nan
    if propagates_nan:
        return select(is_a_nan | is_b_nan, nan, result)
    return select(is_a_nan, select(is_b_nan, nan, b), select(is_b_nan, a, result))


def create_unspecified_nan(name, fmt):
    """Return a NaN of `fmt` whose sign is an unspecified value."""
    return build_variable(Variable(name, 1, "open")) << fmt.width - 1 | fmt.nan_encoding


def reduce_tree(function, items):
    middle = len(items) // 2
    return (
        function(reduce_tree(function, items[:middle]), reduce_tree(function, items[middle:]))
        if middle
        else items[0]
    )
