"""The queries through which symbolic execution can use a solver and the assumptions of a claim."""

from collections.abc import Callable
from typing import NamedTuple

from isa_sim.ir.integers import Int


class InputFacts(NamedTuple):
    """Conservative queries. The defaults prove nothing.

    Attributes:
        is_satisfiable: Returns False only for a condition that has no model, regardless of the assumptions.
        can_be_nan: Returns False only for a float variable that the assumptions keep from being NaN.
    """

    is_satisfiable: Callable[[Int], bool] = lambda _: True
    can_be_nan: Callable[[Int], bool] = lambda _: True


NO_FACTS = InputFacts()
