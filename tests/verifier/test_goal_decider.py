"""The cache of decided goals never turns a satisfiable goal into an unsatisfiable one."""

import pytest

from isa_sim.ir.integers import Variable, build_variable, equal
from isa_sim.verifier import strategy
from isa_sim.verifier.goal_decider import GoalDecider, SlowStrategiesForbidden
from isa_sim.verifier.options import Options, SearchContext


def test_sampled_model_survives_an_equivalent_goal_that_sampling_misses(monkeypatch):
    first, second = (equal(build_variable(Variable(name, 64)), 0) for name in "ab")
    context = SearchContext(Options(threads=1))
    decider, query = GoalDecider(context), strategy.SatQuery(first, context)
    model = decider.decide_goal(first, query)
    assert list(model.values()) == [0]
    with (
        monkeypatch.context() as patch,
        decider.forbid_slow_strategies(),
        pytest.raises(SlowStrategiesForbidden),
    ):
        patch.setattr(strategy, "find_model_by_sampling", lambda condition: None)
        decider.decide_goal(second)
    assert decider.decide_goal(first, query) == model
