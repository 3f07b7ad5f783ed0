"""The exceptions of the solver, which callers can catch without importing z3."""

from isa_sim.support.deadline import Undecided


class SolverTimeoutError(Undecided):
    """The solver did not decide a query before its timeout."""


class SolverUnknownError(Undecided):
    """The solver returned `unknown` before its timeout. `solver_reason` is z3's explanation."""

    def __init__(self, solver_reason: str) -> None:
        super().__init__(f"z3 returned `unknown` before the timeout ({solver_reason})")
        self.solver_reason = solver_reason
