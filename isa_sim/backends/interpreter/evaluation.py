"""Evaluates IR nodes on concrete variable values with the interpreter."""

from collections.abc import Mapping, Sequence

import numpy as np
import numpy.typing as npt

from isa_sim.backends.interpreter.driver import InterpretedKernel
from isa_sim.backends.lowering import count_limbs
from isa_sim.backends.row_function import RowFunction, RowLayout
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int, all_ones
from isa_sim.numbers.float_mode import check_float_mode
from isa_sim.numbers.operations import substitute_nodes


def pack_integers(integers: Sequence[int], element_bytes: int) -> npt.NDArray[np.uint8]:
    """Return `integers` as consecutive little-endian elements of `element_bytes` bytes."""
    return np.frombuffer(b"".join(value.to_bytes(element_bytes, "little") for value in integers), np.uint8)


def evaluate_nodes(
    roots: Sequence[Int], values: Mapping[Int, Sequence[int]], row_count: int
) -> list[list[int]]:
    """Return, for each of `roots`, its value in each of `row_count` rows.

    `values` maps a variable to its value in each row. A variable without an entry takes its default.
    """
    variables = find_variables(roots)
    input_bytes = 4 * count_limbs(max((node.width for node in variables), default=1))
    output_bytes = 4 * count_limbs(max((root.width for root in roots), default=1) + 1)
    input_row, output_row = RowLayout(len(variables), input_bytes), RowLayout(len(roots), output_bytes)
    reads = {
        node: input_row.read_element(1, index) & all_ones(node.width) for index, node in enumerate(variables)
    }
    row_function = RowFunction([input_row], [(output_row, substitute_nodes(roots, reads))])

    columns = [values.get(node) or [node.variable.default] * row_count for node in variables]
    inputs = pack_integers([column[row] for row in range(row_count) for column in columns], input_bytes)
    outputs = np.empty(row_count * output_row.byte_count, np.uint8)
    check_float_mode()
    InterpretedKernel(row_function)(row_count, (), [inputs.ctypes.data, outputs.ctypes.data])
    raw_bytes = outputs.tobytes()
    results = [
        int.from_bytes(raw_bytes[offset : offset + output_bytes], "little", signed=True)
        for offset in range(0, len(raw_bytes), output_bytes)
    ]
    return [results[index :: len(roots)] for index in range(len(roots))]
