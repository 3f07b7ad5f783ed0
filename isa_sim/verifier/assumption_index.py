"""The lookup of the assumptions that can affect a condition."""

from collections import defaultdict
from collections.abc import Iterable

from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int


class AssumptionIndex:
    """A set of assumptions, indexed by the variables that they contain."""

    def __init__(self, assumptions: Iterable[Int]) -> None:
        self.variables = {assumption: find_variables([assumption]) for assumption in assumptions}
        self._by_variable = defaultdict(list)
        for assumption, variables in self.variables.items():
            for node in variables:
                self._by_variable[node].append(assumption)
        # A variable such as a scale is in many assumptions, of which few are local to one condition.
        self._by_rarest_variable = defaultdict(list)
        for assumption, variables in self.variables.items():
            if variables:
                rarest = min(variables, key=lambda node: len(self._by_variable[node]))
                self._by_rarest_variable[rarest].append(assumption)

    def get_assumptions(self, variable: Int) -> list[Int]:
        """Return the assumptions that contain `variable`."""
        return self._by_variable[variable]

    def find_local_assumptions(self, condition: Int) -> list[Int]:
        """Return the assumptions that contain only variables of `condition`."""
        variables = find_variables([condition]) if self.variables else []
        candidates = [assumption for node in variables for assumption in self._by_rarest_variable[node]]
        variable_set = set(variables)
        return [
            assumption for assumption in candidates if variable_set.issuperset(self.variables[assumption])
        ]

    def find_connected_assumptions(self, *conditions: Int) -> list[Int]:
        """Return the assumptions that transitively share a variable with one of `conditions`.

        The other assumptions are independent of them.
        """
        worklist = find_variables(conditions) if self.variables else []
        visited, connected = set(worklist), dict[Int, None]()
        for node in worklist:
            for assumption in self._by_variable[node]:
                if assumption not in connected:
                    connected[assumption] = None
                    worklist += [other for other in self.variables[assumption] if other not in visited]
                    visited.update(self.variables[assumption])
        return list(connected)
