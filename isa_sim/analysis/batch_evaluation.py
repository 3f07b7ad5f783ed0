"""Evaluation of IR nodes of up to 64 bits over tables of encodings."""

from collections.abc import Mapping, Sequence

import numpy as np

from isa_sim.backends.interpreter.table_evaluation import EncodingArray, TableEvaluator
from isa_sim.ir.integers import Int, all_ones


class BatchEvaluator:
    """A function from a table with a column for each of `variables` to one with a column per root.

    Any other variable in `roots` has its default value.
    """

    def __init__(self, roots: Sequence[Int], variables: Sequence[Int]) -> None:
        self._evaluator = TableEvaluator(roots)
        self._default_row = self._evaluator.build_table({}, 1)
        columns = self._evaluator.columns
        self._sources = [index for index, node in enumerate(variables) if node in columns]
        self._destinations = [columns[variables[index]].start for index in self._sources]
        self._masks = np.array([variables[index].hi & all_ones(64) for index in self._sources], np.uint64)

    def __call__(self, table: EncodingArray) -> EncodingArray:
        inputs = self._default_row.repeat(len(table), axis=0)
        inputs[:, self._destinations] = table[:, self._sources] & self._masks
        return self._evaluator(inputs)


def evaluate_columns(roots: Sequence[Int], columns: Mapping[Int, EncodingArray]) -> EncodingArray:
    """Evaluate `roots` on the variable values in `columns`. Return a table with one column per root."""
    return BatchEvaluator(roots, list(columns))(np.stack(list(columns.values()), axis=1))
