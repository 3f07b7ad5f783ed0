"""Runs and verifies the PTX that torch.compile writes. The expected results were recorded on an H100."""

from pathlib import Path

import numpy as np
import pytest

import isa_sim

DATA_DIRECTORY = Path(__file__).parents[2] / "data" / "inductor"


def load_cast(**clauses):
    ports = {"in_": "x: bf16[1000] = [arg0]", "out": "y: e4m3[1000] = [arg1]"}
    return isa_sim.load(DATA_DIRECTORY / "cast.ptx", launch="grid=4", **ports, **clauses)


def run_recorded_input(program, kernel_name):
    """Return the bytes of each output of `program`, and the bytes that the GPU gave."""
    recording = np.load(DATA_DIRECTORY / "results.npz")
    values = (recording[f"{kernel_name}_x"].astype(np.uint32) << 16).view(np.float32)
    outputs = program.run(x=isa_sim.convert(values, "bf16")[None])
    actual = {name: array.tobytes() for name, array in outputs.items()}
    return actual, {name: recording[f"{kernel_name}_{name}"].tobytes() for name in outputs}


def test_cast_matches_h100():
    actual, expected = run_recorded_input(load_cast(), "cast")
    assert actual == expected


@pytest.mark.thorough
def test_cast_is_proved_to_saturate():
    assert load_cast(expect="y[i] == e4m3(x[i], saturate=True)").verify().verdict == "proved"


@pytest.mark.thorough
@pytest.mark.filterwarnings("error::isa_sim.OpenValueWarning")
def test_reduction_matches_h100_without_warning():
    program = isa_sim.load(
        DATA_DIRECTORY / "int8.ptx",
        launch="shared=32",
        in_="x: bf16[512] = [arg0]",
        out=["s: f32[8] = [arg1]", "y: s8[512] = [arg2]"],
    )
    actual, expected = run_recorded_input(program, "int8")
    assert actual == expected
