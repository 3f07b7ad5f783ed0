"""Tests loops in the stepping executor and the symbolic executor."""

import numpy as np
import pytest

import isa_sim
from isa_sim.ir.integers import equal
from isa_sim.runtime.basic_blocks import PROGRAM_COUNTER, STEP_COUNT, get_register_variable
from isa_sim.runtime.stepping_executor import SteppingExecutor
from isa_sim.support import limits

COLLATZ = """
    .reg .b32 x, y, odd; .reg .pred p;
    mov.b32 y, 0;
    top: setp.le.u32 p, x, 1; @p bra done;
    add.u32 y, y, 1;
    and.b32 odd, x, 1; setp.eq.u32 p, odd, 0; @p bra even;
    mad.lo.u32 x, x, 3, 1; bra top;
    even: shr.u32 x, x, 1; bra top;
    done:
"""
PREFIX_SUMS = """
    .reg .b64 p; .reg .b32 n, sum, v; .reg .pred more;
    mov.b32 sum, 0;
    top: ld.b32 v, [p]; add.u32 sum, sum, v; st.b32 [p], sum; ld.b32 sum, [p];
    add.u64 p, p, 4; sub.u32 n, n, 1; setp.ne.u32 more, n, 0; @more bra top;
"""


def assemble_ptx(text, **clauses):
    return isa_sim.assemble(text, target="sm_80", **clauses)


def count_collatz_steps(x):
    return 0 if x <= 1 else 1 + count_collatz_steps(3 * x + 1 if x % 2 else x // 2)


def assemble_prefix_sums(count, **clauses):
    ports = {"in_": f"x: u32[{count}] = [p]", "out": f"y: u32[{count}] = [p]", "set": f"n = {count}"}
    return assemble_ptx(PREFIX_SUMS, **ports | clauses)


@pytest.mark.parametrize("row_count", [0, 1, 17, 64, 65, 1000])
def test_divergent_lanes_execute_independently(row_count):
    program = assemble_ptx(COLLATZ, in_="x: u32", out="y: u32")
    assert program.run(x=np.arange(row_count, dtype=np.uint32))["y"].tolist() == [
        count_collatz_steps(x) for x in range(row_count)
    ]


def test_load_returns_value_of_preceding_store():
    x = np.random.default_rng(0).integers(0, 1 << 32, (3, 50_000)).astype(np.uint32)
    assert np.array_equal(assemble_prefix_sums(50_000).run(x=x)["y"], x.cumsum(axis=1, dtype=np.uint32))


def test_block_and_register_counts_are_independent_of_trip_count():
    steppers = [assemble_prefix_sums(count).executor.stepping_executor.stepper for count in (1000, 100_000)]
    assert len({(len(stepper.blocks.by_start), stepper.word_count) for stepper in steppers}) == 1


def test_register_swap_within_block_preserves_both_values():
    swap = ".reg .b32 a, b, t, n; .reg .pred p; top: mov.b32 t, a; mov.b32 a, b; mov.b32 b, t;"
    swap += "sub.u32 n, n, 1; setp.ne.u32 p, n, 0; @p bra top;"
    program = assemble_ptx(swap, in_=["x: u32[2] = a, b", "n: u32"], out="y: u32[2] = a, b")
    assert program.run(x=[[1, 2]] * 3, n=[1, 2, 3])["y"].tolist() == [[2, 1], [1, 2], [2, 1]]


def test_store_with_false_guard_neither_writes_nor_faults():
    text = ".reg .b64 q; .reg .b32 n; .reg .pred p; st.b32 [q], n; top: setp.eq.u32 p, n, 9;"
    text += "@p st.b32 [q+4], n; setp.eq.u32 p, n, 2; @p st.b32 [q], n;"
    text += "sub.u32 n, n, 1; setp.ne.u32 p, n, 0; @p bra top;"
    program = assemble_ptx(text, in_="n: u32", out="y: u32 = [q]")
    assert program.run(n=[1, 2, 8])["y"].tolist() == [1, 2, 2]
    with pytest.raises(isa_sim.Error, match=r"y \+ 4.*in row 1"):
        program.run(n=[8, 9])


def test_loop_with_constant_trip_count_is_proved():
    claim = "y[i] == u32(sum(x[k] for k in range(i + 1)), wrap=True)"
    assert assemble_prefix_sums(3, expect=claim).verify()
    assert assemble_prefix_sums(3, expect=claim, set="n = 2").verify().verdict == "refuted"


def test_loop_with_data_dependent_trip_count_is_fully_unrolled():
    ports = {"in_": "x: u32", "out": "y: u32", "assume": "x < 7"}
    table = [count_collatz_steps(x) for x in range(7)]
    assert assemble_ptx(COLLATZ, expect=f"y == {table}[x]", **ports).verify()
    assert assemble_ptx(COLLATZ, expect="y < 8", **ports).verify().counterexample.inputs == {
        "x": "0x00000006"
    }


def test_infinite_loop_stops_at_step_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_RUN_STEPS", 1 << 17)
    monkeypatch.setattr(limits, "MAX_UNROLLED_STEPS", 300)
    text = ".reg .b32 x; .reg .pred p; setp.eq.u32 p, x, 5;\ntop: @p bra top;"
    program = assemble_ptx(text, in_="x: u32", out="y: u32 = x", expect="y == x")
    assert program.verify().verdict == "undecided"
    with pytest.raises(isa_sim.Error, match=r":2:.*still running after 131,072 steps, in row 1"):
        program.run(x=[4, 5])


def test_loop_warns_about_uninitialized_register():
    program = assemble_ptx(COLLATZ.replace("mov.b32 y, 0;", ""), in_="x: u32", out="y: u32")
    with pytest.warns(isa_sim.OpenValueWarning):
        assert program.run(x=[6])["y"].tolist() == [8]


def test_stepper_pauses_at_step_limit_and_on_condition():
    program = assemble_ptx(COLLATZ, in_="x: u32", out="y: u32")
    executor = SteppingExecutor(program.bindings, single_steps=True)
    stepper, lanes = executor.stepper, executor.initialize_lanes(2, [np.array([4, 3], np.uint32)])
    program_counters = []
    for limit in range(1, 9):
        stepper.advance_lanes(lanes, limit)
        program_counters.append(stepper.get_register_words(lanes, PROGRAM_COUNTER)[:, 0].tolist())
    assert program_counters == [[k, k] for k in range(1, 7)] + [[9, 7], [10, 8]]

    x = program.code.resolve_storage("x", None).fields[0].register
    stepper.advance_lanes(lanes, 1000, until=equal(get_register_variable(x), 16))
    assert stepper.get_running_mask(lanes).tolist() == [False, True]
    assert (stepper.read_register(lanes, x, 1), stepper.read_register(lanes, STEP_COUNT, 1)) == (16, 24)
    executor.run_to_end(lanes)
    assert executor.read_outputs(lanes)[0].tolist() == [2, 7]
