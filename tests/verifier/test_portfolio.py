"""The strategies share the timeout, and only a conclusive one decides a query."""

import pytest
from support.tiny_formats import IEEE, create_input, remove_sign, round_value, subtract

from isa_sim.backends.smt import solver
from isa_sim.backends.smt.errors import SolverTimeoutError, SolverUnknownError
from isa_sim.numbers import real_to_int, reals
from isa_sim.support.deadline import Deadline, Undecided
from isa_sim.verifier import portfolio
from isa_sim.verifier.numeric.branch_and_bound import BranchAndBound
from isa_sim.verifier.options import Options, SearchContext

(_, X), (_, Y) = create_input("x", IEEE), create_input("y", IEEE)
PRODUCT = reals.multiply(X, Y)
# The largest finite value is 12, so a product below 8 has an error of at most 1.
IS_SMALL = real_to_int.is_less(remove_sign(PRODUCT), reals.from_number(8))
ERROR = remove_sign(subtract(round_value(PRODUCT, IEEE), PRODUCT))


def run_portfolio(condition, method="auto"):
    """Return whether `condition` is satisfiable, and the reported method."""
    context = SearchContext(Options(method=method, threads=1))
    model = portfolio.Portfolio(condition, context, Deadline(600)).find_model()
    return model is not None, context.statistics.method


def build_error_condition(limit):
    return IS_SMALL & real_to_int.is_less(reals.from_number(limit), ERROR)


def make_failing(error):
    def raise_error(*_):
        raise error

    return raise_error


@pytest.mark.parametrize("method, strategy", [("auto", "intervals"), ("solver", "solver")])
def test_error_bound_goes_to_the_intervals_unless_the_solver_is_requested(method, strategy):
    assert run_portfolio(build_error_condition(1), method) == (False, strategy)
    assert run_portfolio(build_error_condition(0.25), method) == (True, strategy)


def test_bound_on_a_quotient_goes_to_the_intervals():
    quotient = round_value(reals.divide(X, Y), IEEE)
    condition = real_to_int.is_less(remove_sign(X), Y) & real_to_int.is_less(reals.from_number(1), quotient)
    assert run_portfolio(condition) == (False, "intervals")


def test_solver_decides_after_the_intervals_and_sampling_fail(monkeypatch):
    monkeypatch.setattr(BranchAndBound, "find_model", make_failing(Undecided()))
    monkeypatch.setattr(portfolio, "find_model_at_scaled_ties", lambda _: None)
    assert run_portfolio(build_error_condition(1)) == (False, "solver")
    assert run_portfolio(build_error_condition(0.25)) == (True, "solver")


def test_intervals_decide_an_ordering_after_the_solver_times_out(monkeypatch):
    monkeypatch.setattr(solver, "find_model", make_failing(SolverTimeoutError()))
    condition = IS_SMALL & real_to_int.is_less(reals.from_number(8), round_value(PRODUCT, IEEE))
    assert run_portfolio(condition) == (False, "intervals")


@pytest.mark.parametrize(
    "error, reason", [(SolverTimeoutError(), "timeout"), (SolverUnknownError("memory"), "memory")]
)
def test_query_is_undecided_if_no_strategy_is_conclusive(monkeypatch, error, reason):
    monkeypatch.setattr(solver, "find_model", make_failing(error))
    monkeypatch.setattr(BranchAndBound, "find_model", make_failing(Undecided()))
    with pytest.raises(type(error), match=reason):
        run_portfolio(build_error_condition(1))
