"""Evaluation of IR nodes on a table with one row for each assignment of the variables."""

import contextlib
from collections.abc import Mapping, Sequence

import numpy as np
import numpy.typing as npt

from isa_sim.backends.interpreter.driver import InterpretedKernel
from isa_sim.backends.interpreter.linker import LinkedKernel, UnlinkableGraphError
from isa_sim.backends.row_function import Kernel, RowFunction, RowLayout
from isa_sim.ir.bits import concatenate_bits
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import Int, all_ones
from isa_sim.numbers.float_mode import check_float_mode
from isa_sim.numbers.operations import substitute_nodes

EncodingArray = npt.NDArray[np.uint64]

# A smaller graph is lowered as a whole, which shares more work between its nodes.
MIN_LINKED_NODES = 600


class TableEvaluator:
    """A function from a table of variable values to a table with the low 64 bits of each of `roots`.

    Attributes:
        columns: The columns of each variable, one for every 64 bits. Its value must fit in its width.
        nodes: The graph of `roots` in topological order.
        operation_count: The number of interpreter instructions for each row.
    """

    def __init__(self, roots: Sequence[Int]) -> None:
        self._roots, self.nodes = roots, sort_topologically(roots)
        self.columns: dict[Int, range] = {}
        self.column_count = 0
        for node in self.nodes:
            if node.op == "var":
                self.columns[node] = range(self.column_count, self.column_count + (node.width + 63) // 64)
                self.column_count = self.columns[node].stop
        self._kernel, self.operation_count = self._compile_kernel()

    def _compile_kernel(self) -> tuple[Kernel, int]:
        if len(self.nodes) >= MIN_LINKED_NODES and all(root.lo >= 0 for root in self._roots):
            first_columns = {node: columns.start for node, columns in self.columns.items()}
            with contextlib.suppress(UnlinkableGraphError):
                kernel = LinkedKernel(self._roots, self.nodes, first_columns, self.column_count)
                return kernel, kernel.instruction_count
        row = RowLayout(self.column_count, 8)
        reads = {
            node: concatenate_bits((row.read_element(1, column), 64) for column in columns)
            & node.possible_bits
            for node, columns in self.columns.items()
        }
        outputs = RowLayout(len(self._roots), 8), substitute_nodes(self._roots, reads)
        row_function = RowFunction([row], [outputs])
        return InterpretedKernel(row_function), len(row_function.live_words)

    def __call__(self, table: EncodingArray) -> EncodingArray:
        table = np.ascontiguousarray(table)
        results = np.zeros((len(table), len(self._roots)), np.uint64)
        for column, root in enumerate(self._roots):
            if root.is_const:  # a linked kernel writes only the other columns
                results[:, column] = root.lo & all_ones(64)
        check_float_mode()
        self._kernel(len(table), (), [table.ctypes.data, results.ctypes.data])
        return results

    def build_table(self, values: Mapping[Int, Sequence[int]], row_count: int) -> EncodingArray:
        """Return `row_count` rows with the `values` of each variable, or its default if it has none."""
        cells = [
            [value >> 64 * limb & all_ones(64) for value in values.get(node) or [default] * row_count]
            for node, columns in self.columns.items()
            for default in [node.variable.default]
            for limb in range(len(columns))
        ]
        return np.array(cells, np.uint64).reshape(self.column_count, row_count).T.copy()

    def read_row(self, row: EncodingArray) -> dict[Int, int]:
        """Return the value of each variable in `row`."""
        data = row.tobytes()
        return {
            node: int.from_bytes(data[8 * columns.start : 8 * columns.stop], "little")
            for node, columns in self.columns.items()
        }
