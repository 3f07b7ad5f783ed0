"""Runs AMD assembly on initial register values, each a number or an array with one row for each lane."""

import warnings

import numpy as np

import isa_sim


def run_assembly(target, text, result_registers, settings=(), **initial_values):
    """Run `text` on `target`, and return an array of final values for each of `result_registers`."""
    row_count = max((np.size(value) for value in initial_values.values()), default=1)
    program = isa_sim.assemble(
        text,
        target=target,
        in_=[f"in_{name}: b32 = {name}" for name in initial_values],
        out=[f"{name}: b32" for name in result_registers],
        set=list(settings),
    )
    arrays = {
        f"in_{name}": np.broadcast_to(np.asarray(value, np.uint32), row_count)
        for name, value in initial_values.items()
    }
    with warnings.catch_warnings(action="ignore", category=isa_sim.OpenValueWarning):
        return program.run(**arrays)
