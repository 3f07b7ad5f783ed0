"""Tests that narrowing the variables of a sweep keeps every model."""

import pytest

import isa_sim
from isa_sim.support.deadline import Undecided
from isa_sim.verifier import strategy


@pytest.mark.parametrize(("claim", "inputs"), [("y != 0xc123", {"x": "0xc123"}), ("y != 0x4000", None)])
def test_narrowed_sweep_finds_the_only_model(monkeypatch, claim, inputs):
    def reject_query(_):
        raise Undecided

    bit_counts, run_sweep = [], strategy._run_sweep

    def record_sweep(sweep, *args, **keywords):
        bit_counts.append(sweep.bit_count)
        return run_sweep(sweep, *args, **keywords)

    monkeypatch.setattr(strategy.Sweep, "estimate_seconds", lambda sweep, _: 2.0 ** (sweep.bit_count - 13))
    monkeypatch.setattr(strategy.Portfolio, "find_model", reject_query)
    monkeypatch.setattr(strategy, "find_model_by_sampling", lambda _: None)
    monkeypatch.setattr(strategy, "_run_sweep", record_sweep)
    clauses = {"in_": "x: f16 = a", "out": "y: u16 = d", "assume": "-3 < x < -2 or 5 < x < 6"}
    report = isa_sim.assemble("mov.b16 d, a;", target="sm_90", expect=claim, **clauses).verify()
    assert (report.counterexample and report.counterexample.inputs) == inputs
    assert max(bit_counts) < 16
