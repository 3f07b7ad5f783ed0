"""Proofs for chains of float operations whose inputs are too wide to sweep."""

import re

import pytest

import isa_sim
from isa_sim.ir.demanded_bits import compute_support
from isa_sim.ir.integers import ONE, conjoin, logical_not
from isa_sim.verifier import abstraction, strategy
from isa_sim.verifier.sweep import Sweep

CHAINS = {
    "dequantize": ("sub.rn.T t, x, c; mul.rn.T y, t, b;", "T", "T(T(x - c) * b)"),
    "three steps": ("sub.rn.T t, x, c; mul.rn.T t, t, b; add.rn.T y, c, t;", "T", "T(T(T(x - c) * b) + c)"),
    "quantize": (
        "mul.rn.T t, x, b; add.rn.T t, t, c; cvt.rni.sat.s8.T y, t;", "s8",
        "s8(T(T(x * b) + c), saturate=True, nan=0) or isnan(T(T(x * b) + c))",
    ),
}  # fmt: skip


def assemble_chain(name, fmt, **clauses):
    text, result, value = (re.sub(r"\bT\b", fmt, part) for part in CHAINS[name])
    clauses = {"in_": [f"{port}: {fmt}" for port in "xbc"], "expect": f"y == {value}"} | clauses
    return isa_sim.assemble(text, target="sm_90", out=f"y: {result}", **clauses)


@pytest.mark.parametrize("fmt", ["f16", "f32", "f64"])
@pytest.mark.parametrize("name", CHAINS)
def test_float_chain_is_proved(name, fmt):
    assert assemble_chain(name, fmt).verify().verdict == "proved"


@pytest.mark.thorough
@pytest.mark.parametrize(
    "false_formula", ["f16(f16(c - x) * b)", "f16(f16(x - b) * c)", "f16(f16(x + c) * b)"]
)
def test_abstraction_does_not_equate_different_operands(false_formula):
    program = assemble_chain("dequantize", "f16", expect=f"y == {false_formula}")
    assert program.verify(method="solver", timeout=300).verdict == "refuted"


def test_congruence_lemmas_hold_for_every_input(monkeypatch):
    """The inputs are e5m2, so that a sweep is feasible. The two sides produce different NaN encodings."""
    conditions = []
    monkeypatch.setattr(
        strategy.SatQuery, "check_satisfiability", lambda query: conditions.append(query._condition)
    )
    product = "f16(x * b, nan=frombits(f16, 0x7fff))", "f16(x * b)"
    claims = [
        "bits(f16({} + c)) == bits(f16(c + {}))",
        "s8({} * c, saturate=True, nan=0) == s8({} * c, saturate=True, nan=0)",
    ]
    ports = [f"{port}: e5m2" for port in "xbc"]
    expect_clauses = [claim.format(*product) + " and bits(d) != 0xffff" for claim in claims]
    isa_sim.assemble(
        "fma.rn.f16 d, x, b, c;", target="sm_90", in_=ports, out="d: f16", expect=expect_clauses
    ).verify(method="solver")
    lemmas = [
        lemma
        for condition in conditions
        for lemma in abstraction.generate_congruence_lemmas(condition)
        if lemma is not ONE
    ]
    assert len(lemmas) >= 4
    is_violated = logical_not(conjoin(lemmas))
    assert Sweep(is_violated, compute_support([is_violated])).find_first_model(1) is None
