"""Sampling of corner cases, which can satisfy a condition early but cannot prove it unsatisfiable."""

import numpy as np

from isa_sim.backends.interpreter.table_evaluation import EncodingArray, TableEvaluator
from isa_sim.ir.integers import Int
from isa_sim.verifier.corner_cases import generate_corner_cases
from isa_sim.verifier.sample_domains import find_constraints
from isa_sim.verifier.sample_tables import SampleGenerator

__all__ = ["SAMPLE_COUNT", "EncodingArray", "find_model_by_sampling", "generate_corner_cases", "select_model"]

SAMPLE_COUNT = 1 << 14
_MAX_TABLE_CELLS = 1 << 23
# With at most this many variables, enough samples satisfy the assumptions by chance.
_MAX_UNCONSTRAINED_VARIABLES = 2


def select_model(evaluator: TableEvaluator, models: EncodingArray) -> dict[Int, int] | None:
    """Return the row of `models` with the fewest set bits as values of the variables of `evaluator`."""
    return evaluator.read_row(models[np.bitwise_count(models).sum(axis=1).argmin()]) if len(models) else None


def find_model_by_sampling(condition: Int, sample_count: int = SAMPLE_COUNT) -> dict[Int, int] | None:
    """Evaluate `condition` on up to `sample_count` corner cases. Return the model with fewest set bits."""
    evaluator = TableEvaluator([condition])
    constraints = find_constraints(condition) if len(evaluator.columns) > _MAX_UNCONSTRAINED_VARIABLES else {}
    row_count = max(64, min(sample_count, _MAX_TABLE_CELLS // max(1, evaluator.column_count)))
    table = SampleGenerator(evaluator.columns, constraints, np.random.default_rng(0)).generate_table(
        row_count
    )
    return select_model(evaluator, table[evaluator(table)[:, 0] != 0])
