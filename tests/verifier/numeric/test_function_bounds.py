"""Establishes the error bounds that the specs declare for approximate functions, and tests their use."""

from fractions import Fraction
from functools import cache, reduce

import numpy as np
import pytest

import isa_sim
from isa_sim.claims.obligations import compute_symbolic_result
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import less_than
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.formats import F32, resolve_format
from isa_sim.support.deadline import Deadline
from isa_sim.verifier.numeric.branch_and_bound import BranchAndBound
from isa_sim.verifier.numeric.function_bounds import bound_approximation
from isa_sim.verifier.numeric.intervals import Interval
from isa_sim.verifier.numeric.real_intervals import RealInterval

BINADE_SIZE = 1 << 23
REFERENCES = {
    "rcp.approx.ftz": np.reciprocal,
    "sqrt.approx.ftz": np.sqrt,
    "rsqrt.approx.ftz": lambda x: 1 / np.sqrt(x),
    "ex2.approx.ftz": np.exp2,
    "lg2.approx.ftz": np.log2,
    "tanh.approx": np.tanh,
}
POWERS, TRANSCENDENTALS = list(REFERENCES)[:3], list(REFERENCES)[3:]


@cache
def load_function(mnemonic):
    """Return a program that applies the unit, and the `Approximation` that it declares."""
    program = isa_sim.assemble(f"{mnemonic}.f32 d, a;", target="sm_90", in_="a: f32", out="d: f32")
    ((output,),) = compute_symbolic_result(program.bindings, lambda _: True).outputs.values()
    (approximation,) = {node.data for node in sort_topologically([output]) if node.op == "approximation"}
    return program, approximation


def run_function(mnemonic, encodings):
    operands = encodings.astype(np.uint32).view(np.float32)
    return operands.astype(np.float64), load_function(mnemonic)[0].run(a=operands)["d"].astype(np.float64)


@np.errstate(all="ignore")
def check_declared_error(mnemonic, encodings):
    x, actual = run_function(mnemonic, encodings)
    exact = REFERENCES[mnemonic](np.where(abs(x) < 2.0**-126, 0, x) if "lg2" in mnemonic else x)
    approximation = load_function(mnemonic)[1]
    limit = float(approximation.relative_error) * abs(exact) + float(approximation.absolute_error)
    is_special = ~(abs(exact) < 2.0**128)
    assert (abs(actual - exact) <= limit * (1 - 1e-6))[~is_special & (exact != actual)].all()
    np.testing.assert_array_equal(actual[is_special], exact[is_special] * np.inf)
    assert "tanh" not in mnemonic or not (abs(actual) > 1).any()


@pytest.mark.parametrize("stride", [61, pytest.param(1, marks=pytest.mark.thorough)])
@pytest.mark.parametrize("mnemonic", POWERS)
def test_power_is_within_declared_error_on_reduced_range(mnemonic, stride):
    binade_count = load_function(mnemonic)[1].power.denominator
    check_declared_error(mnemonic, np.arange(127 * BINADE_SIZE, (127 + binade_count) * BINADE_SIZE, stride))


@pytest.mark.parametrize("mnemonic", TRANSCENDENTALS)
def test_transcendental_is_within_declared_error_on_sample(mnemonic):
    check_declared_error(mnemonic, np.arange(0, 1 << 32, 20011))


@pytest.mark.slow
@pytest.mark.parametrize("shard", range(16))
@pytest.mark.parametrize("mnemonic", TRANSCENDENTALS)
def test_transcendental_is_within_declared_error_on_all_inputs(mnemonic, shard):
    for binade in range(shard, 512, 16):
        check_declared_error(mnemonic, np.arange(binade * BINADE_SIZE, (binade + 1) * BINADE_SIZE))


@pytest.mark.parametrize("mnemonic", REFERENCES)
@np.errstate(all="ignore")
def test_interval_contains_result(mnemonic):
    rng = np.random.default_rng(0)
    encodings = np.concatenate([np.arange(512) * BINADE_SIZE, rng.integers(0, 1 << 32, 20000)])
    x, actual = run_function(mnemonic, encodings)
    widths = rng.choice([1, 1, 1 + 2.0**-20, 3], (2, len(x)))
    magnitude = np.where(np.isnan(x), np.inf, abs(x))
    operand = RealInterval(
        Interval(magnitude / widths[0], magnitude * widths[1]),
        Interval.from_masks(np.signbit(x), np.signbit(x)),
        Interval.from_masks(np.isnan(x), np.isnan(x)),
    )
    bounds = bound_approximation(load_function(mnemonic)[1], operand)
    is_flushed = (
        (mnemonic in POWERS) & (x != 0) & np.isfinite(x) & ((abs(x) < 2.0**-126) | (abs(x) > 2.0**126))
    )
    for interval, value in [
        (bounds.nan, np.isnan(actual)),
        (bounds.negative, np.signbit(actual)),
        (bounds.magnitude, abs(actual)),
    ]:
        assert not ((value < interval.lo) | (value > interval.hi))[~is_flushed].any()


@pytest.mark.parametrize(
    ("text", "claim", "verdict"),
    [
        ("div.full.f32 d, a, b;", "abs(d * b - a) <= abs(a) * 1.6e-7", "proved"),
        *[
            pytest.param(*case, marks=pytest.mark.thorough)
            for case in [
                ("div.full.f32 d, a, b;", "abs(d * b - a) <= abs(a) * 2 ** -23", "refuted"),
                (
                    "rsqrt.approx.f32 t, a; ex2.approx.f32 u, b; min.f32 d, t, u;",
                    "0.09 < d < 1.001",
                    "proved",
                ),
            ]
        ],
    ],
)
def test_claim_is_decided_through_approximation(text, claim, verdict):
    clauses = {"in_": ["a: f32", "b: f32"], "out": "d: f32", "assume": "1 <= a <= 100 and 1 <= b <= 100"}
    assert isa_sim.assemble(text, target="sm_90", expect=claim, **clauses).verify().verdict == verdict


@pytest.mark.thorough
@pytest.mark.parametrize(("mnemonic", "degree", "power"), [("rcp", 1, -1), ("sqrt", 2, 1), ("rsqrt", 2, -1)])
def test_interval_search_finds_exactly_the_greatest_error(mnemonic, degree, power):
    """The worst input of a root is only in every second binade, which the scaling analysis must not prune."""
    text = f"cvt.f32.bf16 t, a; {mnemonic}.approx.f32 d, t;"
    program = isa_sim.assemble(text, target="sm_90", in_="a: b16", out="d: f32")
    ((output,),) = compute_symbolic_result(program.bindings, lambda _: True).outputs.values()
    (variable,) = find_variables([output])
    operand, result = reals.decode_float(resolve_format("bf16"), variable), reals.decode_float(F32, output)
    ratio = reduce(reals.multiply, [result] * degree)
    ratio = reals.divide(ratio, operand) if power > 0 else reals.multiply(ratio, operand)
    operands = np.arange(0x3F80, 0x4080, dtype=np.uint16)
    results = program.run(a=operands)["d"].tolist()
    values = (operands.astype(np.uint32) << 16).view(np.float32).tolist()
    least = min(Fraction(d) ** degree / Fraction(a) ** power for d, a in zip(results, values, strict=True))
    is_in_range = less_than(0x1000, variable) & less_than(variable, 0x7000)
    for limit, has_model in [(least, False), (least + Fraction(1, 2**70), True)]:
        condition = is_in_range & real_to_int.is_less(ratio, reals.from_number(limit))
        assert (BranchAndBound(condition).find_model(Deadline(60)) is not None) == has_model
