"""Removes the binades of a variable in which intervals exclude a model, so that a sweep can skip them."""

import numpy as np

from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int, Variable, build_variable
from isa_sim.ir.tables import build_lookup
from isa_sim.verifier.numeric.interval_evaluator import IntervalEvaluator
from isa_sim.verifier.numeric.intervals import Interval, enclose_range

_PREFIX_BITS = 9  # the sign and exponent of an f32 or a bf16
_MIN_VARIABLE_BITS = 16


@np.errstate(all="ignore")
def narrow_variables(condition: Int) -> dict[Int, Int]:
    """Map variables of `condition` to expressions with fewer bits, which cover their values in every model.

    `condition` must satisfy `is_searchable`.
    """
    variables, replacements = find_variables([condition]), {}
    full_ranges = {node: enclose_range(node.lo, node.hi) for node in variables}
    for node in variables:
        if node.width < _MIN_VARIABLE_BITS:
            continue
        low_width = node.width - _PREFIX_BITS
        starts = np.arange(1 << _PREFIX_BITS, dtype=np.float64) * 2**low_width
        evaluator = IntervalEvaluator(full_ranges | {node: Interval(starts, starts + (2**low_width - 1))})
        is_feasible = np.broadcast_to(evaluator.bound_integer(condition).hi != 0, starts.shape)
        prefixes = tuple(np.flatnonzero(is_feasible).tolist()) or (0,)
        if (index_width := max(1, (len(prefixes) - 1).bit_length())) < _PREFIX_BITS:
            index = build_variable(Variable(f"narrowed {node.serial}", index_width + low_width))
            replacements[node] = (
                build_lookup(index >> low_width, prefixes) << low_width | index & 2**low_width - 1
            )
    return replacements
