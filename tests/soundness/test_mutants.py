"""Checks verdicts on mutants of each bundled program: a changed constant, operand, mnemonic or order."""

import itertools
import random
from collections import Counter

import pytest
from mutation import check_proved, check_refuted, generate_mutants
from support.markers import mark_thorough_after

import isa_sim
from isa_sim.support import bundled_programs
from isa_sim.verifier.options import Options
from isa_sim.verifier.verification import Verification

SHARD_COUNT = 12
MIN_DECIDED_FRACTION = 0.85
# The stepping executor runs one thread, so it cannot confirm a verdict on a launch.
PROGRAM_NAMES = [name for name in bundled_programs.get_bundled_paths() if not name.startswith("kernels/")]


def check_mutant(name, mutant):
    """Verify `mutant`, confirm the verdict with the stepping executor, and return it."""
    try:
        report = Verification(name, mutant.bindings, Options(timeout=5)).verify_claim()  # no diagnosis
    except isa_sim.Error:
        return "error"
    if report.verdict == "proved":
        check_proved(mutant)
    elif report.verdict == "refuted":
        check_refuted(mutant, report.counterexample)
    return report.verdict


@pytest.mark.parametrize("shard", mark_thorough_after(2, range(SHARD_COUNT)))
@pytest.mark.thorough
def test_stepping_confirms_verdicts_on_mutants(shard, case_multiplier, record_property):
    names, verdicts = PROGRAM_NAMES[shard::SHARD_COUNT], Counter()
    for name in names:
        original = isa_sim.load(name)
        assert check_proved(original) > 0, name
        for mutant in itertools.islice(
            generate_mutants(original, random.Random(name), 60 * case_multiplier), case_multiplier
        ):
            verdicts[check_mutant(name, mutant)] += 1
    record_property("verdicts", dict(verdicts))
    decided_count = verdicts["proved"] + verdicts["refuted"]
    assert decided_count >= MIN_DECIDED_FRACTION * max(len(names), verdicts.total()), verdicts
    assert verdicts["refuted"] >= decided_count / 2, verdicts


def test_check_proved_detects_false_proof():
    incorrect_text = isa_sim.load("aphrodite/u4b8_to_f16").text.replace("0xd480e408", "0xd480e409")
    with pytest.raises(AssertionError, match="false proof"):
        check_proved(isa_sim.assemble(incorrect_text))
