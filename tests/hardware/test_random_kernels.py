"""Compares both executors of a launch with a GPU's outputs and racecheck's verdicts for random kernels."""

import json

import numpy as np
import pytest
from support.executor_comparison import evaluate_symbolically
from support.kernel_recording import ROW_COUNT, compute_checksum
from support.random_kernels import KERNEL_COUNT, generate_kernel
from support.recordings import DATA_DIRECTORY

import isa_sim

RECORDS = [
    json.loads(line)
    for line in (DATA_DIRECTORY / "hwcheck" / "random_kernels.jsonl").read_text().splitlines()
]
# The instruction that races with a plain load in each variant for which racecheck reports no hazard.
RACES_MISSED_BY_RACECHECK = dict.fromkeys([17, 20, 59, 74, 79, 118], "atom.shared") | {
    84: "red.shared",
    151: "cp.async",
}


def mark_seeds(default_seeds, thorough_seeds):
    """Return all seeds as parameters. Those in neither argument are marked `slow`."""
    return [
        pytest.param(
            seed,
            marks=[]
            if seed in default_seeds
            else [pytest.mark.thorough if seed in thorough_seeds else pytest.mark.slow],
        )
        for seed in range(KERNEL_COUNT)
    ]


def find_race(program, inputs, row):
    """Return the error for the race in the launch at index `row` of `inputs`, or None if it has none."""
    try:
        program.run(**{name: array[row : row + 1] for name, array in inputs.items()})
    except isa_sim.Error as error:
        assert "data race" in error.message, error
        return error
    return None


def test_generator_reproduces_recorded_kernels():
    """A change to the generator requires a new recording."""
    texts = [generate_kernel(seed).remove_barrier().text for seed in range(KERNEL_COUNT)]
    assert [compute_checksum(text.encode()) for text in texts] == [record["text"] for record in RECORDS]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", mark_seeds([90], [*range(6), 15, 17, 151]))
def test_run_matches_device_and_racecheck(seed):
    kernel = generate_kernel(seed)
    inputs = kernel.generate_inputs(ROW_COUNT)
    outputs = isa_sim.assemble(kernel.text).run(**inputs)
    assert compute_checksum(*(array.tobytes() for array in outputs.values())) == RECORDS[seed]["outputs"]
    race = find_race(isa_sim.assemble(kernel.remove_barrier().text), inputs, 0)
    if seed in RACES_MISSED_BY_RACECHECK:
        assert RACES_MISSED_BY_RACECHECK[seed] in str(race) and "ld.shared" in str(race)
    else:
        assert bool(race) == RECORDS[seed]["variant_has_race"]


@pytest.mark.parametrize("seed", mark_seeds([], [41, 48, 111, 139]))
def test_symbolic_executor_agrees_with_run(seed):
    kernel = generate_kernel(seed)
    inputs = kernel.generate_inputs(ROW_COUNT)
    program, variant = isa_sim.assemble(kernel.text), isa_sim.assemble(kernel.remove_barrier().text)
    outputs, faults = evaluate_symbolically(program, inputs)
    assert not faults.any()
    for name, expected in program.run(**inputs).items():
        np.testing.assert_array_equal(outputs[name], expected)
    expected_faults = [bool(find_race(variant, inputs, row)) for row in range(ROW_COUNT)]
    assert evaluate_symbolically(variant, inputs)[1].tolist() == expected_faults
