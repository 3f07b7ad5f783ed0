"""Evaluates the symbolic result of a launch on concrete inputs, to compare it with `run`."""

import numpy as np

from isa_sim.backends.interpreter.table_evaluation import TableEvaluator
from isa_sim.claims.obligations import compute_symbolic_result
from isa_sim.ir.integers import disjoin
from isa_sim.runtime.array_storage import get_storage


def evaluate_symbolically(program, inputs):
    """Return the output encodings of `program` by port name, and whether each row of `inputs` faults."""
    bindings, row_count = program.bindings, len(next(iter(inputs.values())))
    values = {}
    for port in bindings.inputs:
        encodings = get_storage(port.format).unpack_encodings(inputs[port.name])
        for index in range(port.element_count):
            values[bindings.get_input_encoding(port, index)] = encodings[index :: port.element_count]

    def evaluate_roots(roots):
        evaluator = TableEvaluator(roots)
        return evaluator(evaluator.build_table(values, row_count))

    # A loop is unrolled as often as any row iterates.
    result = compute_symbolic_result(bindings, lambda condition: bool(evaluate_roots([condition]).any()))
    roots = [encoding for encodings in result.outputs.values() for encoding in encodings]
    table = evaluate_roots([*roots, disjoin(fault.condition for fault in result.faults)])
    *parts, faults = np.split(table, np.cumsum([port.element_count for port in result.outputs]), axis=1)
    outputs = {
        port.name: part.reshape(row_count, *port.shape)
        for port, part in zip(result.outputs, parts, strict=True)
    }
    return outputs, faults[:, 0] != 0
