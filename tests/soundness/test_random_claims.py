"""Compares verdicts on seeded random claims with an independent brute-force evaluator."""

import random
from collections import Counter

import pytest
from claim_model import (
    HEADER,
    INPUTS,
    PROGRAMS,
    TEMPLATES,
    U2_PAIRS,
    ClaimGenerator,
    compile_claim,
    compute_outputs,
)

import isa_sim
from isa_sim.verifier.options import Options
from isa_sim.verifier.verification import Verification

CASE_COUNT = 150
METHODS = ["auto", "solver", "sweep"]


def generate_case(seed):
    rng = random.Random(seed)
    generator, code = ClaimGenerator(rng), rng.choice(list(PROGRAMS))
    has_loop = rng.random() < 0.4
    claim = generator.generate_condition(rng.randint(1, 4), ["j"] * has_loop)
    loop = " for j in range(2)" * has_loop
    # A random claim is usually false. Assuming only the inputs that satisfy it makes it true.
    evaluate = compile_claim(generator.lets, claim + loop)
    satisfying_words = [
        x[0] + 4 * x[1] + 16 * s for x, s in INPUTS if all(evaluate(x, s, compute_outputs(code, x, s)))
    ]
    assumption = rng.choice(
        [
            "True",
            "s != x[0]",
            *[f"x[0] + 4 * x[1] + 16 * s in {satisfying_words}"] * 2 * bool(satisfying_words),
        ]
    )
    return generator, code, claim + loop, assumption


def compute_expected_result(lets, code, claim, assumption):
    """Return the verdict for `claim`, with the failing inputs or, if proved, the unconstrained outputs."""
    evaluate, is_allowed = compile_claim(lets, claim), compile_claim({}, assumption)
    inputs = [(x, s) for x, s in INPUTS if all(is_allowed(x, s, None))]
    if failing_inputs := {(x, s) for x, s in inputs if not all(evaluate(x, s, compute_outputs(code, x, s)))}:
        return "refuted", failing_inputs
    truth_tables = [{y: all(evaluate(x, s, y)) for y in U2_PAIRS} for x, s in inputs]
    if all(all(table.values()) for table in truth_tables):
        return "error", None
    unconstrained = [
        f"y[{index}]"
        for index in range(2)
        if all(
            table[y] == table[(0, y[1]) if index == 0 else (y[0], 0)]
            for table in truth_tables
            for y in U2_PAIRS
        )
    ]
    return "proved", unconstrained


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.thorough
def test_verdicts_match_brute_force(method, case_multiplier):
    verdict_counts = Counter()
    for seed in range(METHODS.index(method), len(METHODS) * CASE_COUNT * case_multiplier, len(METHODS)):
        generator, code, claim, assumption = generate_case(seed)
        lets = "".join(f"//@ let {signature} = {body}\n" for signature, body in generator.lets.items())
        text = f"{HEADER}{lets}//@ assume {assumption}\n//@ expect {claim}\n{code}"
        expected, details = compute_expected_result(generator.lets, code, claim, assumption)
        verdict_counts[expected] += 1
        if expected == "error":
            with pytest.raises(isa_sim.Error, match="is true for all output values"):
                verify_without_diagnosis(text, method)
            continue
        report = verify_without_diagnosis(text, method)
        assert report.verdict == expected, text
        if expected == "proved":
            assert report.unconstrained == details, text
        else:
            x, s = (int(report.counterexample.inputs[name], 16) for name in "xs")
            assert ((x & 3, x >> 2), s - 4 * (s >> 1)) in details, text
    assert min(verdict_counts[verdict] for verdict in ("proved", "refuted", "error")) >= CASE_COUNT // 10, (
        verdict_counts
    )


def verify_without_diagnosis(text, method):
    return Verification("claim", isa_sim.assemble(text).bindings, Options(method, threads=1)).verify_claim()


def test_cases_use_every_template_and_both_forms_of_let():
    generators = [generate_case(seed)[0] for seed in range(len(METHODS) * CASE_COUNT)]
    assert set().union(*(generator.used_templates for generator in generators)) == TEMPLATES
    assert {"(" in signature for generator in generators for signature in generator.lets} == {False, True}
