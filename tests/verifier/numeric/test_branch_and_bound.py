"""The verdicts of branch and bound agree with the evaluation of every input."""

import random
from fractions import Fraction

import numpy as np
import pytest
from support.tiny_formats import (
    IEEE,
    TINY_FORMATS,
    WIDE,
    BoxOracle,
    create_input,
    remove_sign,
    round_value,
    subtract,
)

from isa_sim.ir.integers import (
    Variable,
    build_lane_index,
    build_variable,
    conjoin,
    equal,
    less_than,
)
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.formats import F32, IntegerFormat
from isa_sim.support.deadline import Deadline, Undecided
from isa_sim.verifier.numeric import boxes, branch_and_bound
from isa_sim.verifier.numeric.applicability import is_searchable
from isa_sim.verifier.numeric.branch_and_bound import BranchAndBound

ROUNDING_FORMATS = [*TINY_FORMATS.values(), WIDE, WIDE, IntegerFormat("s4", 4, True)]


def generate_expression(rng, leaves, depth):
    if depth == 0:
        return rng.choice(
            [*leaves, *leaves, reals.from_number(Fraction(rng.randint(-9, 9), rng.randint(1, 7)))]
        )
    a, b = generate_expression(rng, leaves, depth - 1), generate_expression(rng, leaves, rng.randrange(depth))
    value = rng.choice([reals.add, subtract, reals.multiply, reals.divide])(a, b)
    if rng.random() < 0.2:
        value = reals.select_real(real_to_int.is_less(a, b), value, remove_sign(b))
    return generate_rounding(rng, value) if rng.random() < 0.6 else value


def generate_rounding(rng, value):
    direction = rng.choice(["even", "even", "away", "zero", "up", "down"])
    return round_value(value, rng.choice(ROUNDING_FORMATS), direction, saturate=rng.random() < 0.7)


def check_random_bound(seed):
    """Compare a random error with its maximum and with the next value. Return the verdicts of both."""
    rng = random.Random(seed)
    (a, x), (b, m) = (
        create_input("x", rng.choice([*TINY_FORMATS.values(), WIDE])),
        create_input("m", rng.choice(ROUNDING_FORMATS[:6])),
    )
    scale = generate_rounding(rng, reals.add(m, generate_expression(rng, [m], 1)))
    error = subtract(reals.multiply(generate_rounding(rng, reals.divide(x, scale)), scale), x)
    if seed % 2:
        error = subtract(generate_expression(rng, [x, m], 2), reals.multiply(x, m))
    error = reals.divide(
        remove_sign(error), rng.choice([remove_sign(x), remove_sign(m), reals.from_number(1)])
    )
    assumption = real_to_int.is_less_or_equal(remove_sign(x), m) & real_to_int.is_less(
        error, reals.from_number(np.inf)
    )
    oracle = BoxOracle(a, b)
    ((_, errors),), (is_assumed,) = oracle.evaluate_reals([error]), oracle.evaluate_integers([assumption])
    verdicts = []
    for limit in np.unique(errors[is_assumed > 0])[-2:]:
        exact_limit = reals.from_number(Fraction(limit).limit_denominator(1 << 20))
        condition = assumption & real_to_int.is_less(exact_limit, error)
        (table,) = oracle.evaluate_integers([condition])
        model = BranchAndBound(condition, max_leaf_bits=rng.choice([0, 0, 3])).find_model(Deadline(600))
        assert (model is not None) == table.any(), seed
        assert model is None or table[model[a], model[b]], seed
        verdicts.append(model is not None)
    return verdicts


@pytest.mark.parametrize(
    "seeds", [range(4), pytest.param(range(4, 16), marks=pytest.mark.thorough)], ids=["few", "many"]
)
def test_random_tight_bounds_match_brute_force(seeds, case_multiplier):
    verdicts = [
        verdict
        for seed in seeds
        for index in range(case_multiplier)
        for verdict in check_random_bound(seed + 100 * index)
    ]
    assert min(verdicts.count(True), verdicts.count(False)) > len(seeds) / 2


@pytest.mark.parametrize("max_leaf_bits", [0, 3, 6])
def test_each_single_model_is_found(monkeypatch, max_leaf_bits):
    # Small batches and tables, and no sampling, so that every box has to pass through the stack.
    monkeypatch.setattr(branch_and_bound, "_BATCH_SIZE", 8)
    monkeypatch.setattr(branch_and_bound, "_MIN_BATCH_SIZE", 6)
    monkeypatch.setattr(boxes, "_MAX_POINTS_PER_TABLE", 16)
    monkeypatch.setattr(boxes.Boxes, "sample_points", lambda self, _: self.bases[:, :0])
    a, b = build_variable(Variable("a", 6)), build_variable(Variable("b", 4))
    for number in range(0, 512, 47):
        expected = {a: number >> 4 & 3 | number >> 6 << 3, b: number & 15}  # bit 2 of `a` is unused
        # Multiplication by an odd number is a bijection modulo 1024, which intervals cannot invert.
        scrambled = ((a & 0b111011) << 4 | b) * 333 & 1023
        condition = equal(scrambled, (expected[a] << 4 | expected[b]) * 333 & 1023) & less_than(
            b, expected[b] + 3
        )
        assert BranchAndBound(condition, max_leaf_bits=max_leaf_bits).find_model(Deadline(600)) == expected


def test_lowest_binade_is_not_a_scaled_copy(monkeypatch):
    monkeypatch.setattr(boxes.Boxes, "sample_points", lambda self, _: self.bases[:, :0])
    variable, _ = create_input("x", WIDE)
    model = BranchAndBound(less_than(variable, 16), max_leaf_bits=0).find_model(Deadline(600))
    assert model[variable] < 16


def test_model_with_the_largest_violation_is_preferred():
    variable, value = create_input("x", IEEE)
    square = reals.multiply(value, value)
    condition = real_to_int.is_less(reals.from_number(1), square) & less_than(variable, 14)
    assert BranchAndBound(condition).find_model(Deadline(600)) == {variable: 13}  # the largest finite value


def test_search_stops_before_the_deadline_if_it_cannot_finish(monkeypatch):
    monkeypatch.setattr(branch_and_bound, "_BATCH_SIZE", 64)
    monkeypatch.setattr(branch_and_bound, "_MIN_BATCH_SIZE", 16)
    (_, x), (_, y) = create_input("x", F32), create_input("y", F32)
    condition = real_to_int.is_less(subtract(reals.add(x, y), y), x)
    with pytest.raises(Undecided, match="would take about"):
        BranchAndBound(condition).find_model(Deadline(600))


def test_conditions_beyond_the_limits_are_not_searchable():
    variables = [build_variable(Variable(f"v{index}", 32)) for index in range(17)]
    chain = variables[0]
    for index in range(60):
        chain = chain * 3 + index & 0xFFFF
    rejected = [less_than(chain, 9), less_than(build_variable(Variable("wide", 33)), 9)]
    rejected += [
        conjoin(less_than(node, 9) for node in variables),
        less_than(variables[0], build_lane_index(32)),
    ]
    assert not any(map(is_searchable, rejected))
    assert is_searchable(conjoin(less_than(node, 9) for node in variables[:16]))
