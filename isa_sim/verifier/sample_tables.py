"""Random rows of variable values, in which the elements of an array form the blocks that break quantizers."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property

import numpy as np

from isa_sim.backends.interpreter.table_evaluation import EncodingArray
from isa_sim.ir.integers import Int
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.variables import find_variable_format
from isa_sim.verifier.corner_cases import generate_corner_cases, get_ordinal_masks, to_ordinals
from isa_sim.verifier.sample_domains import Constraint, Domain

_MIN_CANDIDATES, _MAX_CANDIDATES, _TOTAL_CANDIDATES = 1 << 8, 1 << 13, 1 << 16  # to find the domains
_SPREAD_BITS = 16  # the resolution of an element's offset within the spread of its block


def get_port_name(variable: Int) -> str | None:
    """Return the port name of `variable`, which may be a per-lane copy, or None if it has no format."""
    name = variable.variable.name.partition("[")[0].partition(" ")[0]
    return name if find_variable_format(variable) else None


class _BlockSampler:
    """A source of blocks of values from `domain`."""

    def __init__(self, domain: Domain, rng: np.random.Generator) -> None:
        self._variable, self._values, self._rng = domain.variable, domain.values, rng

    @cached_property
    def _sorted_values(self) -> EncodingArray:
        """Three rows of the distinct values: by magnitude, by value, and by value in descending order.

        NaN and infinity are left out, because independent samples have plenty and they mask finite defects.
        """
        width, fmt = self._variable.width, find_variable_format(self._variable)
        sign_bit, negative_mask = get_ordinal_masks(width, fmt)
        values = np.unique(self._values)
        magnitudes = values & ~sign_bit if negative_mask else np.where(values & sign_bit, ~values, values)
        magnitudes &= np.uint64(self._variable.hi)
        if isinstance(fmt, FloatFormat):
            is_finite = magnitudes >> np.uint64(fmt.padding) <= fmt.max_magnitude
            if is_finite.any():
                values, magnitudes = values[is_finite], magnitudes[is_finite]
        ascending = values[np.argsort(to_ordinals(values, sign_bit, negative_mask))]
        return np.stack([values[np.argsort(magnitudes, kind="stable")], ascending, ascending[::-1]])

    def draw_blocks(self, row_count: int, element_count: int) -> EncodingArray:
        """Return `row_count` blocks of `element_count` values that are neighbors in sorted order.

        A block without spread is all equal. One at an end of the order is all zero, tiny or huge. The first
        blocks are one-hot, each in another element, and half of the others have one or two outliers.
        """
        rng, value_count = self._rng, self._sorted_values.shape[1]
        order = rng.choice([0, 0, 0, 1, 2], row_count)
        spread = (value_count >> rng.integers(1, value_count.bit_length() + 4, row_count)) + 1
        last_start = np.maximum(value_count - spread, 0)
        start = np.choose(
            rng.choice([0, 1, 2, 2], row_count), [0, last_start, rng.integers(0, last_start + 1)]
        )
        one_hot_count = min(element_count, row_count * 3 // 4)
        is_sparse = (np.arange(row_count) < one_hot_count) | (rng.integers(0, 6, row_count) == 0)
        order[is_sparse], start[is_sparse], spread[is_sparse] = 0, 0, 1
        offsets = rng.integers(0, 1 << _SPREAD_BITS, (row_count, element_count), np.int32)
        offsets *= spread.astype(np.int32)[:, np.newaxis]
        offsets >>= _SPREAD_BITS
        offsets += (order * value_count + start).astype(np.int32)[:, np.newaxis]
        blocks: EncodingArray = self._sorted_values.ravel()[offsets]
        hot_elements = rng.permutation(element_count)[:one_hot_count]
        blocks[np.arange(one_hot_count), hot_elements] = rng.choice(self._sorted_values[0], one_hot_count)
        rows = np.arange(one_hot_count, row_count)
        for _ in range(2):
            rows = rows[rng.random(len(rows)) < 0.5]
            blocks[rows, rng.integers(0, element_count, len(rows))] = rng.choice(self._values, len(rows))
        return blocks


class _ArraySampler:
    """A source of values for the elements of one array, given as `groups` of a domain and its columns."""

    def __init__(self, groups: Sequence[tuple[Domain, list[int]]], rng: np.random.Generator) -> None:
        self._groups, self._rng = groups, rng
        self._main_domain = max(groups, key=lambda group: len(group[1]))[0]
        self._columns = [column for _, columns in groups for column in columns]
        self._block_sampler = _BlockSampler(self._main_domain, rng)

    def _draw_independent(self, domain: Domain, shape: tuple[int, ...]) -> EncodingArray:
        return domain.values.take(self._rng.integers(0, len(domain.values), shape, np.int32))

    def fill_table(self, table: EncodingArray) -> None:
        """Fill the array's columns with independent values in the first half of `table`, and then blocks.

        The blocks come from the most common domain. An element with another one is redrawn if it is invalid.
        """
        first_block = len(table) // 2 if len(self._columns) > 1 else len(table)
        blocks = table[first_block:]
        if len(blocks):
            blocks[:, self._columns] = self._block_sampler.draw_blocks(len(blocks), len(self._columns))
        for domain, columns in self._groups:
            table[:first_block, columns] = self._draw_independent(domain, (first_block, len(columns)))
            if domain is not self._main_domain:
                values = blocks[:, columns]
                blocks[:, columns] = np.where(
                    domain.check_membership(values), values, self._draw_independent(domain, values.shape)
                )


class SampleGenerator:
    """A source of tables with the `columns` of each variable, whose values satisfy its `constraints`."""

    def __init__(
        self,
        columns: Mapping[Int, range],
        constraints: Mapping[Int, Sequence[Constraint]],
        rng: np.random.Generator,
    ) -> None:
        self._rng, self._column_count = rng, sum(map(len, columns.values()))
        arrays: dict[Hashable, dict[Hashable, list[Int]]] = defaultdict(lambda: defaultdict(list))
        for node in columns:
            array = node if node.width > 64 else (get_port_name(node), node.width, find_variable_format(node))
            arrays[array][frozenset(item.shape for item in constraints.get(node, ()))].append(node)
        domain_count = max(1, sum(map(len, arrays.values())))
        candidate_count = min(_MAX_CANDIDATES, max(_MIN_CANDIDATES, _TOTAL_CANDIDATES // domain_count))
        self._scalars: list[tuple[Int, range]] = []
        self._arrays: list[_ArraySampler] = []
        for groups in arrays.values():
            first, *others = (node for nodes in groups.values() for node in nodes)
            if not others and first not in constraints:
                self._scalars.append((first, columns[first]))
                continue
            domains = [
                (
                    Domain(nodes[0], constraints.get(nodes[0], ()), candidate_count, rng),
                    [columns[node].start for node in nodes],
                )
                for nodes in groups.values()
            ]
            self._arrays.append(_ArraySampler(domains, rng))

    def generate_table(self, row_count: int) -> EncodingArray:
        table = np.empty((row_count, self._column_count), np.uint64)
        for node, columns in self._scalars:
            for limb, column in enumerate(columns):
                table[:, column] = generate_corner_cases(
                    min(64, node.width - 64 * limb), find_variable_format(node), row_count, self._rng
                )
        for array in self._arrays:
            array.fill_table(table)
        return table
