"""The word-level search agrees with brute force on random conditions over a tiny block."""

import random
from collections import Counter
from functools import partial, reduce

import pytest
from support.tiny_formats import encode_value, round_value
from support.word_oracles import TruthTable, assume_numbers, create_elements, reduce_tree, select_float

from isa_sim.ir.integers import conjoin, equal, less_than, logical_not, maximum, minimum, select
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.formats import FloatFormat
from isa_sim.verifier import goal_builder, model_finder
from isa_sim.verifier.counterexample_search import CounterexampleSearch
from isa_sim.verifier.options import Options, SearchContext

SMALL, DOUBLE = FloatFormat("small", 2, 1, 1, "ieee"), FloatFormat("double", 4, 4, 7, "ieee")
X = create_elements(SMALL, 4)
decode_value = partial(reals.decode_float, SMALL)


def generate_reduction(rng, operands):
    flags = {"is_maximum": rng.random() < 0.7, "propagates_nan": rng.random() < 0.5}
    step = rng.choice([maximum, minimum, *[partial(select_float, SMALL, **flags)] * 3])
    mask = rng.choice([7, 7, 15])
    items = [item & mask for item in rng.sample(operands, rng.randint(2, len(operands)))]
    return rng.choice([reduce, reduce_tree])(step, items)


def generate_arithmetic(rng, operands):
    operation = rng.choice([reals.add, reals.multiply, reals.divide])
    value = operation(*map(decode_value, rng.choices(operands, k=2)))
    value = rng.choice([value, value, reals.negate(value), round_value(value, DOUBLE)])
    return encode_value(value, SMALL, rng.choice(["even", "even", "zero", "down"]))


def generate_comparison(rng, values):
    a, b = rng.sample(values, 2)
    left, right = decode_value(a), decode_value(b)
    comparisons = [
        equal(a, b),
        less_than(a & 7, b & 7),
        equal(a, rng.randrange(16)),
        real_to_int.is_nan(left),
    ]
    comparisons += [real_to_int.is_less(left, right), real_to_int.is_identical(left, right)]
    return rng.choice(comparisons) ^ rng.randrange(2)


def generate_problem(rng):
    """Return random assumptions, and a function that generates a condition."""
    values = [generate_reduction(rng, X) for _ in range(3)]
    values += [generate_arithmetic(rng, values + X) for _ in range(2)]
    values += [generate_reduction(rng, values[-4:]), *X[:2]]
    values.append(select(generate_comparison(rng, values), *rng.sample(values, 2)))
    assumptions = assume_numbers(SMALL, rng.sample(X, rng.choice([0, 2, 4, 4])))
    assumptions += [
        generate_comparison(rng, rng.choice([values, X])) for _ in range(rng.choice([0, 0, 1, 2]))
    ]
    assumptions += [logical_not(less_than(item & 7, 2)) for item in rng.sample(X, rng.choice([0, 1]))]
    assumptions = [assumption for assumption in assumptions if not assumption.is_const]
    return assumptions, lambda: conjoin(generate_comparison(rng, values) for _ in range(rng.randint(2, 4)))


def check_random_problem(seed):
    """Compare the search with brute force on the problem of `seed`, and return counts of the outcomes."""
    assumptions, generate_condition = generate_problem(random.Random(seed))
    context, table = SearchContext(Options(threads=1)), TruthTable(X, assumptions)
    search, outcomes = CounterexampleSearch(assumptions, 1, X, context), Counter()
    assert search.has_satisfiable_assumptions() == bool(table.row_count), seed
    for _ in range(8 if table.row_count else 0):
        conditions = [generate_condition() for _ in range(2)]
        truth, model = table.evaluate_nodes(conditions), search.find_model(conditions)
        assert (model is not None) == truth.any(), seed
        assert search.is_satisfiable(conditions[0]) == truth[0].any(), seed
        if model is not None:
            is_model = truth.any(0)
            for node in X:
                is_model &= table.columns[node] == model.get(node, [0])[0]
            assert is_model.any(), seed
        outcomes["unsatisfiable" if model is None else "satisfiable"] += 1
    return outcomes + context.statistics.strategy_counts


@pytest.mark.parametrize("seeds", [range(1), pytest.param(range(1, 4), marks=pytest.mark.thorough)], ids=str)
def test_search_matches_brute_force(seeds, monkeypatch, case_multiplier):
    monkeypatch.setattr(model_finder, "SHORT_SWEEP_SECONDS", -1)  # every condition counts as hard
    monkeypatch.setattr(goal_builder, "_MAX_NARROW_INPUT_BITS", 0)
    outcomes = sum(map(check_random_problem, range(seeds.start, seeds.stop * case_multiplier)), Counter())
    assert outcomes["satisfiable"] and outcomes["unsatisfiable"] and outcomes["cut points"]
