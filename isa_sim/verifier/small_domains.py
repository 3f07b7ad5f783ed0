"""The domains of single inputs: the values of an integer in a short range, and whether a float can be NaN."""

from collections.abc import Callable, Hashable, Sequence

from isa_sim.ir.integers import ONE, Int, all_ones, build_constant, conjoin, less_than
from isa_sim.numbers.decoding import is_nan_encoding
from isa_sim.numbers.formats import FloatFormat, IntegerFormat
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.numbers.variables import find_variable_format
from isa_sim.verifier.assumption_index import AssumptionIndex
from isa_sim.verifier.goal_decider import compute_canonical_form

_CANDIDATES = range(-128, 1024)


class SmallDomains:
    """The domains under `assumptions`. `is_satisfiable` decides a condition without them."""

    def __init__(self, assumptions: Sequence[Int], is_satisfiable: Callable[[Int], bool]) -> None:
        self._assumptions, self._is_satisfiable = assumptions, is_satisfiable
        self._index: AssumptionIndex | None = None
        self._values: dict[Hashable, list[int] | None] = {}  # by variable, and by the form of its domain
        self._nan_results: dict[Hashable, bool] = {}  # by the format and the form of the domain

    def _build_domain(self, variable: Int) -> Int:
        index = self._index = self._index or AssumptionIndex(self._assumptions)
        return conjoin(
            item
            for item in index.get_assumptions(variable)
            if len(index.variables[item]) == 1 and not item.has_lanes
        )

    def can_be_nan(self, variable: Int) -> bool:
        """Return False if the assumptions on the float `variable` alone exclude NaN."""
        fmt, domain = find_variable_format(variable), self._build_domain(variable)
        if domain is ONE or not isinstance(fmt, FloatFormat):
            return True
        if (key := (fmt, compute_canonical_form(variable, domain))) not in self._nan_results:
            self._nan_results[key] = self._is_satisfiable(domain & is_nan_encoding(fmt, variable))
        return self._nan_results[key]

    def enumerate_values(self, variable: Int) -> list[int] | None:
        """Return the encodings that satisfy the assumptions on `variable` alone, or None if they are many."""
        if variable not in self._values:
            domain = self._build_domain(variable)
            domain = domain if isinstance(find_variable_format(variable), IntegerFormat) else ONE
            if (key := compute_canonical_form(variable, domain)) not in self._values:
                self._values[key] = self._solve_domain(variable, domain)
            self._values[variable] = self._values[key]
        return self._values[variable]

    def _solve_domain(self, variable: Int, domain: Int) -> list[int] | None:
        mask = all_ones(variable.width)
        is_outside = less_than(len(_CANDIDATES) - 1, variable - _CANDIDATES.start & mask)
        if domain is ONE or self._is_satisfiable(domain & is_outside):
            return None
        encodings = dict.fromkeys(value & mask for value in _CANDIDATES)
        return [
            item
            for item in encodings
            if substitute_nodes([domain], {variable: build_constant(item)})[0] is ONE
        ]
