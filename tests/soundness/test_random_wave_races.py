"""On random LDS accesses and split barriers of AMD waves, both executors agree with a pairwise model."""

import itertools
import random
from typing import NamedTuple

import numpy as np
import pytest
from support.amd_launches import assemble_amd_launch
from support.executor_comparison import evaluate_symbolically

import isa_sim

_THREAD_COUNT, _WORD_COUNT = 128, 3


class Access(NamedTuple):
    """An access of `wave` in `step`, after `signal_count` signals and `wait_count` waits."""

    wave: int
    step: int
    signal_count: int
    wait_count: int
    word: int
    stored_value: int | None


def is_race(earlier, later):
    if earlier.word != later.word or earlier.stored_value == later.stored_value:
        return False
    if earlier.wave == later.wave:
        return earlier.step == later.step
    return later.wait_count <= earlier.signal_count


def generate_program(seed):
    """Return a launch, whether it has a race, and the sum of the values that each thread loads."""
    rng = random.Random(seed)
    wave_size = rng.choice([32, 64])
    suffix, exec_name, target = (
        ("b32", "exec_lo", "gfx1201") if wave_size == 32 else ("b64", "exec", "gfx1201:wave64")
    )
    lines = ["v_mov_b32 v1, 0; ds_store_b32 v2, v1; WAIT; BARRIER"]
    memory, sums, accesses = [0] * _WORD_COUNT, np.zeros(_THREAD_COUNT, np.uint32), []
    signal_count = wait_count = 0
    for step in range(rng.randint(3, 7)):
        for _ in range(rng.choice([0, 0, 1, 2, 3])):
            is_wait = signal_count > wait_count
            lines.append(f"s_barrier_{'wait' if is_wait else 'signal'} -1")
            signal_count, wait_count = signal_count + (not is_wait), wait_count + is_wait
        first_thread, thread_count = rng.choice([0, 1, 31, 32, 63, 64, 100]), rng.choice([1, 1, 2])
        word, is_store = rng.randrange(_WORD_COUNT), rng.random() < 0.6
        base, varying_mask = rng.choice([2, 4]), rng.choice([0, 0, 0, 1])
        lines.append(f"v_subrev_nc_u32 v4, {first_thread}, v31; v_cmpx_gt_u32 {thread_count}, v4")
        lines.append(f"v_mov_b32 v4, {4 * word}; v_and_or_b32 v5, v31, {varying_mask}, {base}")
        lines.append(
            "ds_store_b32 v4, v5; WAIT" if is_store else "ds_load_b32 v5, v4; WAIT; v_add_u32 v1, v1, v5"
        )
        lines.append(f"s_mov_{suffix} {exec_name}, -1")
        for thread in range(first_thread, first_thread + thread_count):
            value = thread & varying_mask | base if is_store else None
            accesses.append(Access(thread // wave_size, step, signal_count, wait_count, word, value))
            if is_store:
                memory[word] = value
            else:
                sums[thread] += memory[word]
    has_race = any(itertools.starmap(is_race, itertools.combinations(accesses, 2)))
    return assemble_amd_launch(target, *lines, block=_THREAD_COUNT), has_race, np.tile(sums, (1, 2))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "batch",
    [pytest.param(batch, marks=pytest.mark.slow if batch else pytest.mark.thorough) for batch in range(4)],
)
def test_executors_find_exactly_the_races_of_the_model(batch, case_multiplier):
    inputs, outcomes = {"x": np.zeros((1, 2 * _THREAD_COUNT), np.uint32)}, set()
    for seed in range(batch, 40 * case_multiplier, 4):
        program, has_race, expected = generate_program(seed)
        outputs, has_fault = evaluate_symbolically(program, inputs)
        assert has_fault[0] == has_race, seed
        outcomes.add(has_race)
        if has_race:
            with pytest.raises(isa_sim.Error, match="data race"):
                program.run(**inputs)
        else:
            assert np.array_equal(program.run(**inputs)["y"], expected), seed
            assert np.array_equal(outputs["y"], expected), seed
    assert outcomes == {False, True}
