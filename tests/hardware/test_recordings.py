"""Replays the H100 results that `hwcheck --record` saved."""

import numpy as np
import pytest
from support.markers import mark_thorough_after
from support.recordings import DATA_DIRECTORY

import isa_sim
from isa_sim.hardware import recording

PROGRAM_COUNTS = {"programs": 137, "specs": 5774, "random": 1000, "folding": 27}
LAUNCH_COUNTS = {"launch_programs": 5, "launch_instructions": 9, "kernels": 14}
SHARD_COUNT = 4


@pytest.mark.parametrize(
    "shard", [0, *(pytest.param(index, marks=pytest.mark.thorough) for index in range(1, SHARD_COUNT))]
)
@pytest.mark.parametrize("name", PROGRAM_COUNTS)
@pytest.mark.thorough
def test_emulator_matches_recorded_device_outputs(name, shard):
    results = list(
        recording.replay_recording(
            DATA_DIRECTORY / "hwcheck" / f"{name}.npz", slice(shard, None, SHARD_COUNT)
        )
    )
    assert [str(result) for result in results if result.verdict != "match"] == []
    assert len(results) == len(range(shard, PROGRAM_COUNTS[name], SHARD_COUNT))


@pytest.mark.parametrize("name", mark_thorough_after(1, LAUNCH_COUNTS))
def test_launches_match_recorded_device_outputs(name):
    results = list(recording.replay_recording(DATA_DIRECTORY / "hwcheck" / f"{name}.npz"))
    assert [str(result) for result in results if result.verdict != "match" or result.omitted_count] == []
    assert len(results) == LAUNCH_COUNTS[name]


def test_replay_reports_mismatch_with_input_and_both_outputs(run_isa_sim, tmp_path):
    program = isa_sim.load("deepspeed/f32_to_f16")
    x = np.arange(recording.ROW_COUNT, dtype=np.float32)
    y = x.astype(np.float16)
    y[3] = 4
    recording.save_recording(
        tmp_path / "r.npz",
        "none",
        [
            (
                recording.CheckJob("convert", program.text, {}),
                recording.RecordedRows(len(x), [x.tobytes(), y.tobytes()]),
            )
        ],
    )
    process = run_isa_sim("hwcheck", "--replay", "r.npz")
    assert process.returncode == 1 and "mismatch, on 1 of 128" in process.stdout
    assert all(encoding in process.stdout for encoding in ("0x40400000", "0x4400", "0x4200"))


def test_replay_rejects_truncated_recording(run_isa_sim, tmp_path):
    (tmp_path / "r.npz").write_bytes((DATA_DIRECTORY / "hwcheck" / "folding.npz").read_bytes()[:-200])
    process = run_isa_sim("hwcheck", "--replay", "r.npz")
    assert process.returncode == 2 and "not a recording" in process.stderr
