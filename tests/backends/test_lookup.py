"""Compares table lookups on each back end with indexing in Python."""

import numpy as np
import pytest

from isa_sim.backends.kernel_runner import KernelRunner
from isa_sim.backends.row_function import RowFunction, RowLayout
from isa_sim.backends.smt import solver
from isa_sim.ir.integers import Variable, build_variable, equal
from isa_sim.ir.tables import build_lookup

TABLE = (7, 0xFFFF_FFFF, 3, 1 << 31, 12, 5, 9, 100, 41, 2, 77)


@pytest.mark.parametrize("engine", ["interpreter", "fused"])
def test_kernel_clamps_index_and_reads_entry(engine):
    row, indices = RowLayout(1, 4), np.arange(37, dtype=np.uint32)
    function = RowFunction([row], [(row, [build_lookup(row.read_element(1, 0) - 3, TABLE)])])
    KernelRunner(function).run_rows(len(indices), [indices, actual := np.zeros_like(indices)], engine)
    assert actual.tolist() == [TABLE[min(max(index - 3, 0), len(TABLE) - 1)] for index in range(37)]


def test_solver_finds_index_of_each_entry():
    index = build_variable(Variable("index", 4))
    lookup = build_lookup(index, TABLE)
    found_indices = [
        min(solver.find_model(equal(lookup, entry), 10)[index], len(TABLE) - 1) for entry in TABLE
    ]
    assert found_indices == list(range(len(TABLE)))
    assert solver.find_model(equal(lookup, 8), 10) is None
