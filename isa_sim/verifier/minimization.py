"""Minimization of a model: most values become zero, or else equal, and the others become simple."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from isa_sim.backends.interpreter.table_evaluation import EncodingArray, TableEvaluator
from isa_sim.ir.integers import Int, all_ones
from isa_sim.numbers.formats import FloatFormat, Format
from isa_sim.numbers.variables import find_variable_format
from isa_sim.support.deadline import get_remaining_seconds
from isa_sim.verifier.sample_tables import get_port_name
from isa_sim.verifier.simple_values import NormalizedFloat, find_one, list_simpler_encodings, list_submasks

IndexArray = npt.NDArray[np.intp]
FlagArray = npt.NDArray[np.bool_]

_MAX_CHUNKS = 64
_MAX_SIMPLIFIED_VALUES, _MAX_RESCALED_VALUES = 16, 256
_MAX_PASSES = 4
# Work is counted in interpreter operations, so that the result does not depend on the system load.
_MAX_WORK, _WORK_PER_CALL, _WORK_PER_COLUMN, _MIN_BATCH_ROWS = 1 << 31, 1 << 20, 16, 64
_MAX_BATCH_CELLS = 1 << 22
_RESERVED_SECONDS = 0.25  # of the enforced deadline, for confirming and reporting the result


class _BudgetExceededError(Exception):
    """The minimization has used all of its work, or the enforced deadline is near."""


class _Array(NamedTuple):
    """The `cells` of one input port, or of the other variables, whose values have `width` bits."""

    cells: IndexArray
    width: int
    format: Format | None


class _Minimizer:
    """A model as a vector of *cells*. A cell is 64 bits of a variable, in one lane or in all lanes."""

    def __init__(
        self, evaluator: TableEvaluator, table: EncodingArray, is_valid: Callable[[EncodingArray], FlagArray]
    ) -> None:
        self._evaluator, self._is_valid, self._remaining_work = evaluator, is_valid, _MAX_WORK
        lane_count = len(table)
        is_per_lane = (table != table[0]).any(axis=0)
        cell_counts = np.where(is_per_lane, lane_count, 1)
        first_cells = np.cumsum(cell_counts) - cell_counts
        self._layout = first_cells + np.arange(lane_count)[:, np.newaxis] * is_per_lane
        self._values, self._defaults = (np.zeros(cell_counts.sum(), np.uint64) for _ in range(2))
        self._values[self._layout], self._defaults[self._layout] = table, evaluator.build_table({}, 1)
        columns: dict[tuple[Hashable, int, Format | None], list[int]] = defaultdict(list)
        for node, node_columns in evaluator.columns.items():
            fmt = find_variable_format(node) if node.width <= 64 else None
            for limb, column in enumerate(node_columns):
                columns[get_port_name(node), min(64, node.width - 64 * limb), fmt].append(column)
        self._arrays = [
            _Array(np.unique(self._layout[:, array_columns]), width, fmt)
            for (_, width, fmt), array_columns in columns.items()
        ]

    @property
    def table(self) -> EncodingArray:
        table: EncodingArray = self._values[self._layout]
        return table

    def _check_trials(self, trials: EncodingArray) -> FlagArray:
        """Return whether each row of `trials`, a vector of cell values, is still a model."""
        lane_count, column_count = self._layout.shape
        row_work = self._evaluator.operation_count + _WORK_PER_COLUMN * column_count
        self._remaining_work -= _WORK_PER_CALL + max(_MIN_BATCH_ROWS, len(trials) * lane_count) * row_work
        if self._remaining_work < 0 or get_remaining_seconds() < _RESERVED_SECONDS:
            raise _BudgetExceededError
        flags = []
        for batch in np.array_split(
            trials, min(len(trials), len(trials) * self._layout.size // _MAX_BATCH_CELLS + 1)
        ):
            results = self._evaluator(batch[:, self._layout].reshape(len(batch) * lane_count, column_count))
            flags.append(self._is_valid(results.reshape(len(batch), lane_count, -1)))
        return np.concatenate(flags)

    def _accept_first_trial(self, cells: IndexArray, values: EncodingArray) -> bool:
        """Set `cells` to the first row of `values` that is still a model. Return whether there is one."""
        if not len(values):
            return False
        trials = np.tile(self._values, (len(values), 1))
        trials[:, cells] = values
        valid_rows = np.flatnonzero(self._check_trials(trials))
        if len(valid_rows):
            self._values = trials[valid_rows[0]].copy()
        return bool(len(valid_rows))

    def _replace_cells(self, cells: IndexArray, targets: EncodingArray) -> None:
        """Set as many of `cells` as possible to their value in `targets`, by delta debugging.

        Each round tries chunks of cells separately, and then applies the longest prefix of those that passed.
        """
        cells = cells[self._values[cells] != targets[cells]]
        if not len(cells) or self._accept_first_trial(cells, targets[np.newaxis, cells]) or len(cells) == 1:
            return
        pending = np.array_split(cells[::-1], min(len(cells), _MAX_CHUNKS))
        while pending:
            chunks, pending = pending[:_MAX_CHUNKS], pending[_MAX_CHUNKS:]
            masks = np.zeros((len(chunks), len(self._values)), bool)
            for mask, chunk in zip(masks, chunks, strict=True):
                mask[chunk] = True
            passes = self._check_trials(np.where(masks, targets, self._values))
            if passes.any():
                prefixes = np.where(np.logical_or.accumulate(masks[passes]), targets, self._values)
                longest = np.flatnonzero(self._check_trials(prefixes))[-1]
                self._values = prefixes[longest].copy()
                pending += [chunks[index] for index in np.flatnonzero(passes)[longest + 1 :]]
            pending += [
                part
                for index in np.flatnonzero(~passes)
                if len(chunks[index]) > 1
                for part in np.array_split(chunks[index], min(len(chunks[index]), _MAX_CHUNKS))
            ]

    def _find_changed_cells(self, array: _Array) -> IndexArray:
        return array.cells.compress(self._values[array.cells] != self._defaults[array.cells])

    def _equalize_array(self, array: _Array) -> None:
        """Set as many nonzero cells of `array` as possible to 1, and then to one of their own values."""
        cells = self._find_changed_cells(array)
        if (one := find_one(array.format)) is not None:
            self._replace_cells(cells, np.full_like(self._values, one))
            cells = cells[self._values[cells] != one]
        values, counts = np.unique(self._values[cells], return_counts=True)
        if len(values) > 1:
            # The smallest magnitude suits a block with one outlier, and the largest one an overflowing sum.
            by_magnitude = values[np.argsort(values & np.uint64(all_ones(array.width - 1)))]
            candidates = np.array([values[counts.argmax()], by_magnitude[0], by_magnitude[-1]])
            if not self._accept_first_trial(cells, candidates[:, np.newaxis]):
                self._replace_cells(cells, np.full_like(self._values, candidates[int(counts.max() == 1)]))

    def _simplify_array(self, array: _Array, only_clears_bits: bool) -> None:
        """Simplify the most common nonzero values of `array`, each in all of its cells at once."""
        cells = self._find_changed_cells(array)
        values, counts = np.unique(self._values[cells], return_counts=True)
        groups = [
            cells[self._values[cells] == value]
            for value in values[np.argsort(-counts, kind="stable")][:_MAX_SIMPLIFIED_VALUES]
        ]
        for group in groups:
            is_improved = True
            while is_improved:
                value = int(self._values[group[0]])
                candidates = (
                    list_submasks(value) if only_clears_bits else list_simpler_encodings(array.format, value)
                )
                is_improved = self._accept_first_trial(group, np.array(candidates, np.uint64)[:, np.newaxis])

    def _rescale_floats(self) -> None:
        """Multiply all finite floats by one power of two, which brings the largest of them nearer to 1."""
        floats = {
            cell: value
            for array in self._arrays
            if isinstance(array.format, FloatFormat)
            for cell in self._find_changed_cells(array).tolist()
            if (value := NormalizedFloat.from_encoding(array.format, int(self._values[cell])))
        }
        if not 2 <= len(floats) <= _MAX_RESCALED_VALUES:
            return
        distance = -max(value.exponent for value in floats.values())
        distances = np.linspace(distance, 0, min(abs(distance), _MAX_CHUNKS), endpoint=False).astype(int)
        rows = [[value.encode_scaled(item) for value in floats.values()] for item in distances.tolist()]
        self._accept_first_trial(
            np.array([*floats]), np.array([row for row in rows if None not in row], np.uint64)
        )

    def minimize_cells(self, only_clears_bits: bool) -> None:
        """Repeat all steps until nothing changes, because one simplification can enable another."""
        all_cells = np.arange(len(self._values))
        for pass_index in range(_MAX_PASSES):
            previous_values = self._values
            self._replace_cells(all_cells, self._defaults)
            if not only_clears_bits:
                for array in self._arrays:
                    self._equalize_array(array)
                if not pass_index:
                    self._rescale_floats()
            for array in self._arrays:
                self._simplify_array(array, only_clears_bits)
            if self._values is previous_values:
                return


def minimize_model(
    evaluator: TableEvaluator,
    model: Mapping[Int, list[int]],
    lane_count: int,
    is_valid: Callable[[EncodingArray], FlagArray],
    only_clears_bits: bool,
) -> dict[Int, list[int]]:
    """Return a simpler `model` of the variables of `evaluator`, with a value for each of `lane_count` lanes.

    `is_valid` maps the results of `evaluator`, indexed by trial, lane and root, to a flag for each trial.
    With `only_clears_bits`, no input element gains a bit. The work is limited, so it may stop early.
    """
    minimizer = _Minimizer(evaluator, evaluator.build_table(model, lane_count), is_valid)
    with contextlib.suppress(_BudgetExceededError):
        minimizer.minimize_cells(only_clears_bits)
    rows = [evaluator.read_row(row) for row in minimizer.table]
    return {node: [row[node] for row in rows] for node in evaluator.columns}
