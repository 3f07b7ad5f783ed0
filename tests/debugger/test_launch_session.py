"""The debugger's commands in a launch."""

import numpy as np
import pytest
from support.debugger_samples import NIBBLES
from support.kernel_cases import load_kernel
from support.launch_samples import (
    BARRIER_LINE,
    GLOBAL_STORE_LINE,
    REVERSE,
    SHARED_LOAD_LINE,
    SHARED_STORE_LINE,
    SHUFFLE_LINE,
    assemble_variant,
)

import isa_sim

INPUT = np.random.default_rng(1).integers(1 << 32, size=(2, 64), dtype=np.uint32)


@pytest.fixture(scope="module")
def program():
    return isa_sim.assemble(REVERSE)


def run_to_line(session, line):
    session.delete_stop_points([session.break_at(line).number] * bool(session.resume()))
    assert session.line == line


def test_back_restores_registers_and_shared_memory(program):
    session = program.debug(x=INPUT, block=1, thread=3)
    run_to_line(session, SHUFFLE_LINE)
    assert [session[f"*tile + {4 * index}"] for index in range(64)] == INPUT[1].tolist()
    assert f"u32x2: {INPUT[1, 0]}, {INPUT[1, 1]}" in session.execute("x/2u32 tile")
    assert session["*slot + 252"] == session["mirrored"] == INPUT[1, 60]
    session.back(4)
    assert session.line == SHARED_STORE_LINE
    assert session.read("*tile").annotation == session.read("mirrored").annotation == "(unspecified)"
    assert session.step().line == SHARED_STORE_LINE and session["*tile"] == INPUT[1, 0]


def test_switching_keeps_position(program):
    session = program.debug(x=INPUT)
    run_to_line(session, BARRIER_LINE)
    assert session.execute("thread 2,1") == f"thread (2, 1) of block 0\n=>{BARRIER_LINE}  bar.sync 0;"
    assert session["word"] == INPUT[0, 34]
    session.execute("block 1")
    session.lane = 7
    assert (session.block, session.thread, session.line) == (1, 39, BARRIER_LINE)
    assert (session["word"], session["%tid.x"], session["%tid.y"], session["%ctaid.x"]) == (
        INPUT[1, 39],
        7,
        1,
        1,
    )
    assert session["y[0, 0]"] == INPUT[0, 62] and session.read("y[1, 0]").annotation == "(unspecified)"
    with pytest.raises(isa_sim.Error, match="`block` requires a program with a `launch` clause"):
        isa_sim.assemble(NIBBLES).debug().execute("block 1")


def test_diverged_threads_keep_their_own_instruction():
    detour = "setp.ge.u32 is_high, column, 3; @is_high bra join; add.u32 word, column, 1;\njoin: bar.sync 0;"
    session = assemble_variant(("bar.sync 0;", detour)).debug(x=INPUT)
    run_to_line(session, BARRIER_LINE)
    session.step(2)
    step_count = session.step_count
    assert session.execute("info threads").splitlines()[::2] == ["threads 0-2", "threads 3-63"]
    session.thread = 50
    assert (session.line, session.step_count) == (BARRIER_LINE + 1, step_count)
    assert session.step().text == "bar.sync 0;"
    session.thread = 1
    assert (session["word"], session.step_count) == (2, step_count + 2)


def test_watchpoint_selects_storing_thread(program):
    session = program.debug(x=INPUT)
    session.watch("*tile + 40")
    assert session.execute("continue").startswith("Switching to thread (10, 0) of block 0.\nwatch 1")
    assert session.get_last_step().line == SHARED_STORE_LINE
    session.execute("delete")
    session.watch("y[1, 20]")
    assert len(session.resume()) == 1 and (session.block, session.thread) == (1, 20)
    assert session.get_last_step().line == GLOBAL_STORE_LINE
    assert not session.resume() and session.has_ended


def test_edits_stay_with_their_block_and_step(program):
    session = program.debug(x=INPUT, thread=5)
    run_to_line(session, SHARED_STORE_LINE)
    session["word"] = 111
    session.block = 1
    run_to_line(session, SHARED_LOAD_LINE)
    session["*tile + 4"] = 222
    session["x[1, 0]"] = 333
    assert session.line == SHARED_LOAD_LINE
    session.go_to(0)
    session.resume()
    edited = INPUT.copy()
    edited[0, 5], edited[1, 1], edited[1, 0] = 111, 222, 333
    for row in range(2):
        assert [session[f"y[{row}, {(63 - column) ^ 1}]"] for column in range(64)] == edited[row].tolist()
    assert "at r = 0, c = 59; r = 1, c = 63" in session.checks[0].text
    with pytest.raises(isa_sim.Error, match="after the launch has ended"):
        session["word"] = 1


def test_why_follows_output_into_another_block(program):
    session = program.debug(x=INPUT)
    session.resume()
    backward_slice = session.why("y[1, 8]")
    assert {SHARED_STORE_LINE, SHARED_LOAD_LINE, SHUFFLE_LINE} < set(backward_slice.source_lines)
    assert backward_slice.run.thread_id == (1, 8) and (session.block, session.thread) == (0, 0)
    assert f"{INPUT[1, 54]:#010x}" in repr(backward_slice)


def test_continue_moves_to_fault_in_later_block():
    session = assemble_variant(("destination, index, 4", "destination, column, 4")).debug(
        x=INPUT, block=0, thread=9
    )
    assert "The launch faults later" in [session.execute("step") for _ in range(16)][-1]
    text = session.execute("continue")
    assert text.startswith("Switching to thread (0, 0) of block 1.")
    assert "The other thread is thread (0, 0) of block 0:" in text
    assert session.line == GLOBAL_STORE_LINE and "data race" in session.fault
    session.back()
    assert session.fault is None and session.line == SHUFFLE_LINE


def test_continue_reports_fault_beyond_log(monkeypatch):
    monkeypatch.setattr("isa_sim.debugger.block_history._MAX_LOGGED_STEPS", 8)
    session = assemble_variant(("bar.sync 0;", "")).debug()
    assert session.execute("continue").startswith(
        "The block faults after more steps than the debugger can log"
    )
    assert "data race" in session.fault and not session.has_ended
    session.go_to(3)
    assert session["group"] == 0


@pytest.mark.thorough
def test_large_launch_logs_only_selected_block():
    kernel = load_kernel(
        "pack_signs",
        launch="grid=4096 block=256",
        in_="x: f16[1048576] = [arg0]",
        out="y: u1[1048576] = [arg1]",
    )
    x = np.random.default_rng(2).standard_normal(1 << 20).astype(np.float16)
    session = kernel.debug(x=x, block=4000, thread=64)
    session.resume()
    expected_words = np.packbits(x > 0, bitorder="little").view(np.uint32)
    for index in (0, 4000 * 8 + 2, len(expected_words) - 1):
        assert session[f"*addr(y) + {4 * index}"] == expected_words[index]
    session.back()
    assert session.run.history.logged_step_count == session.step_count + 1
