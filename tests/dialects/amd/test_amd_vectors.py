"""Tests published results from MI350X captures, device tests and AMD's model. Each case names its source."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from amd_machine import run_assembly

CASES = defaultdict(list)
for line in (Path(__file__).parents[2] / "data" / "amd_vectors.jsonl").read_text().splitlines():
    case = json.loads(line)
    CASES[case["target"], case["asm"]].append(case)


def parse_hex_words(value):
    return np.array([int(text, 16) for text in np.atleast_1d(value)], np.uint32)


@pytest.mark.parametrize(("target", "text"), CASES)
def test_instruction_matches_published_vectors(target, text):
    for case in CASES[target, text]:
        lane_count = case.get("lanes", 1)
        inputs = {
            name: np.broadcast_to(parse_hex_words(value), lane_count)
            for name, value in case["inputs"].items()
        }
        actual = run_assembly(target, text, case["expect"], **inputs)
        for name, value in case["expect"].items():
            mask = parse_hex_words(case.get("mask", {}).get(name, "0xffffffff"))
            expected = np.broadcast_to(parse_hex_words(value), lane_count)
            assert (actual[name] & mask).tolist() == (expected & mask).tolist(), (name, case["source"])
