"""An `undecided` report distinguishes z3's `unknown` from a timeout."""

import z3

import isa_sim

# The constant is the product of the primes 2**31 - 1 and 2**31 - 19, so z3 would have to factor it.
FACTORING_SOURCE = f"""
//@ target sm_80
//@ in a: u32
//@ in b: u32
//@ out product: u64
//@ expect product != {(2**31 - 1) * (2**31 - 19)}
mul.wide.u32 product, a, b;
"""


def test_unknown_is_reported_with_the_reason_of_z3(monkeypatch):
    create_solver = z3.SolverFor

    def create_limited_solver(*args, **keywords):
        solver = create_solver(*args, **keywords)
        solver.set(max_conflicts=1)
        return solver

    monkeypatch.setattr(z3, "SolverFor", create_limited_solver)
    report = isa_sim.assemble(FACTORING_SOURCE).verify(method="solver")
    assert report.verdict == "undecided"
    assert "z3 returned `unknown` before the timeout" in report.reason
    assert "conflicts" in report.reason


def test_timeout_is_not_reported_as_unknown():
    report = isa_sim.assemble(FACTORING_SOURCE).verify(method="solver", timeout=0.3)
    assert report.verdict == "undecided"
    assert "timeout expired" in report.reason
    assert "unknown" not in report.reason
