"""Boxes of variable encodings, and the exact evaluation of a condition at their points."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from isa_sim.backends.kernel_runner import KernelRunner
from isa_sim.backends.row_function import RowFunction, RowLayout
from isa_sim.ir.integers import Int
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.verifier.numeric.applicability import MAX_VARIABLE_BITS
from isa_sim.verifier.numeric.intervals import Interval, Mask

type Table = npt.NDArray[np.uint32]  # a row for each variable, and a column for each box or point
type Indices = npt.NDArray[np.intp]

_MAX_POINTS_PER_TABLE = 1 << 20


@dataclass(frozen=True)
class Boxes:
    """Sets of inputs. Each variable has the bits of `bases`, and any values of the bits in `free_masks`."""

    bases: Table
    free_masks: Table
    is_preferred: Mask  # the variables to bisect first

    @staticmethod
    def from_masks(bases: Table, free_masks: Table) -> Boxes:
        return Boxes(bases, free_masks, np.zeros(bases.shape, np.bool))

    def __len__(self) -> int:
        return int(self.bases.shape[1])

    def __getitem__(self, indices: slice | Indices | Mask) -> Boxes:
        return Boxes(*(table[:, indices] for table in vars(self).values()))

    @staticmethod
    def concatenate(parts: Sequence[Boxes]) -> Boxes:
        return Boxes(*map(np.hstack, zip(*(vars(part).values() for part in parts), strict=True)))

    def count_free_bits(self) -> Indices:
        return np.bitwise_count(self.free_masks).sum(axis=0, dtype=np.intp)

    def to_intervals(self) -> list[Interval]:
        """Return the range of each variable."""
        rows = zip(self.bases, self.bases | self.free_masks, strict=True)
        return [Interval(lo.astype(np.float64), hi.astype(np.float64)) for lo, hi in rows]

    def bisect_variables(self, rows: Indices) -> Boxes:
        """Split each box at the highest free bit of its variable in `rows`.

        Return all lower halves followed by all upper halves.
        """
        columns, bits = np.arange(len(self)), np.zeros_like(self.bases)
        bits[rows, columns] = np.ldexp(0.5, np.frexp(self.free_masks[rows, columns])[1])
        free_masks = self.free_masks ^ bits
        halves = [Boxes(bases, free_masks, self.is_preferred) for bases in (self.bases, self.bases | bits)]
        return Boxes.concatenate(halves)

    def sample_points(self, rng: np.random.Generator) -> Table:
        """Return a random point of each box."""
        random_bits: Table = rng.integers(0, 1 << MAX_VARIABLE_BITS, self.bases.shape, np.uint32)
        return self.bases | self.free_masks & random_bits

    def iter_point_tables(self) -> Iterator[Table]:
        """Yield tables that together contain all points of all boxes."""
        shapes, shape_indices = np.unique(self.free_masks, axis=1, return_inverse=True)
        for shape_index, free_masks in enumerate(shapes.T):
            offsets, bases = (
                _enumerate_subsets(free_masks),
                self.bases[:, shape_indices.ravel() == shape_index],
            )
            step = max(1, _MAX_POINTS_PER_TABLE // offsets.shape[1])
            for start in range(0, bases.shape[1], step):
                yield (bases[:, start : start + step, None] | offsets[:, None, :]).reshape(len(bases), -1)


def _enumerate_subsets(masks: Table) -> Table:
    """Return each combination of the bits in `masks`, which has one element for each variable."""
    subsets = np.zeros((len(masks), 1), np.uint32)
    for row, mask in enumerate(masks.tolist()):
        for bit in (1 << index for index in range(mask.bit_length()) if mask >> index & 1):
            with_bit = subsets.copy()
            with_bit[row] |= bit
            subsets = np.hstack([subsets, with_bit])
    return subsets


class PointEvaluator:
    """Evaluates `condition` exactly on tables of its `variables`, with up to `thread_count` threads."""

    def __init__(self, condition: Int, variables: Sequence[Int], thread_count: int) -> None:
        row = RowLayout(1, MAX_VARIABLE_BITS // 8)
        reads = {
            node: row.read_element(number, 0) & node.possible_bits for number, node in enumerate(variables, 1)
        }
        output = (RowLayout(1, 1), substitute_nodes([condition], reads))
        self._runner = KernelRunner(RowFunction([row] * len(variables), [output]))
        self._thread_count = thread_count

    def estimate_seconds(self, boxes: Boxes) -> float:
        """Estimate the duration of evaluating all points of `boxes`, once the kernel is compiled."""
        point_count = float(np.exp2(boxes.count_free_bits()).sum())
        return self._runner.estimate_run_seconds("fused", 1) * point_count / self._thread_count

    def find_models(self, points: Table) -> Table:
        """Return the `points` that satisfy the condition."""
        flags = np.zeros(points.shape[1], np.bool)
        if len(flags):
            self._runner.run_rows(
                len(flags), [*np.ascontiguousarray(points), flags], threads=self._thread_count
            )
        return points[:, np.flatnonzero(flags)]
