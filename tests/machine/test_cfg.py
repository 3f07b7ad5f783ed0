"""Tests the control flow analyses on small graphs."""

import isa_sim
from isa_sim.ir.integers import ONE, Variable, build_variable
from isa_sim.machine import cfg
from isa_sim.machine.effects import END

END_INDEX = 6
# An if-else (1 to 4) inside a loop (1 to 4), followed by a final block.
GRAPH = {0: [1], 1: [2, 3], 2: [4], 3: [4], 4: [1, 5], 5: [END_INDEX]}


def test_edges_end_at_first_unconditional_jump():
    condition = build_variable(Variable("condition", 1))
    assert cfg.list_edges(3, [], END_INDEX) == [(ONE, 4)]
    assert cfg.list_edges(3, [(condition, END)], END_INDEX) == [(condition, END_INDEX), (ONE, 4)]
    assert cfg.list_edges(3, [(condition, 0), (ONE, 1), (ONE, 2)], END_INDEX) == [(condition, 0), (ONE, 1)]


def test_step_without_jump_or_fall_through_is_followed_by_exit():
    assert cfg.list_successors(3, [], False, END_INDEX) == [END_INDEX]


def test_reachability_stops_at_excluded_nodes():
    assert sorted(cfg.iter_reachable([2], GRAPH.get, lambda node: node not in (3, 5))) == [1, 2, 4]


def test_dataflow_solver_propagates_along_back_edges():
    reachable_sets = cfg.solve_backward_dataflow(
        GRAPH, dict.fromkeys(range(END_INDEX + 1), frozenset()), lambda node, sets: {node}.union(*sets)
    )
    assert reachable_sets[3] == {1, 2, 3, 4, 5}
    assert reachable_sets[5] == {5}


def test_branch_regions_end_at_immediate_post_dominator():
    assert list(cfg.iter_branch_regions(GRAPH, END_INDEX)) == [(1, 4, {2, 3}), (4, 5, {1, 2, 3, 4})]


def test_loop_ends_at_last_back_edge():
    text = ".reg .pred p, q; outer: @p bra outer; inner: @q bra inner; @p bra outer; ret;"
    assert cfg.find_loop_ends(isa_sim.assemble(text, target="sm_80").code) == {0: 2, 1: 1}
