"""Debugging sessions: stepping, breakpoints, assignments, commands and backward slices."""

import random

import numpy as np
import pytest
from support.debugger_samples import LANES, LOOP, NIBBLES, WRONG_NIBBLES, run_cli

import isa_sim
from isa_sim.debugger import history


@pytest.fixture
def loop_session():
    return isa_sim.assemble(LOOP.format(count=20)).debug(x=list(range(20)))


@pytest.fixture
def nibbles_session():
    return isa_sim.assemble(NIBBLES).debug(x=0x76543210)


def test_go_to_reaches_any_step_of_long_loop(monkeypatch):
    monkeypatch.setattr(history, "_MAX_CHECKPOINTS", 16)  # forces the checkpoint interval to grow
    count = 13_000
    x = (np.arange(count) % 2048).astype(np.float32)
    session = isa_sim.assemble(LOOP.format(count=count)).debug(x=x)
    for iteration in [12_500, *random.Random(0).sample(range(1, count), 30)]:
        session.go_to(1 + 8 * iteration)
        assert (session["n"], session.line) == (count - iteration, 7)
        assert session.read(f"y[{iteration - 1}]").values == [str((iteration - 1) % 2048)]
        assert session.read(f"y[{iteration - 1}]").origins[0].sources == (f"x[{iteration - 1}]",)
        assert session.read(f"y[{iteration}]").origins[0].kind == "open"
        session.back(3)
        assert session["n"] == count - iteration + 1


def test_back_reexecutes_bounded_number_of_steps(monkeypatch):
    session = isa_sim.assemble(LOOP.format(count=13_000)).debug()
    session.step(100_000)
    stepper, strides = session.run.instrumented.stepper, []
    advance_lanes = stepper.advance_lanes

    def record_stride(lanes, step_limit, stop_condition):
        strides.append(step_limit - history.WaveSnapshot(session.run.instrumented, lanes).step_index)
        advance_lanes(lanes, step_limit, stop_condition)

    monkeypatch.setattr(stepper, "advance_lanes", record_stride)
    for _ in range(300):
        strides.clear()
        session.back()
        assert sum(strides) < 5000
    assert session.step_index == 99_700


def test_stepping_is_clamped_to_start_and_end(nibbles_session):
    nibbles_session.back(5)
    assert nibbles_session.step_index == 0
    assert nibbles_session.step(9).number == 3
    assert (nibbles_session.has_ended, nibbles_session.step()) == (True, None)
    assert (nibbles_session.resume(), nibbles_session.step_index) == ([], 3)


def test_breakpoint_stops_at_line_label_and_condition(loop_session):
    loop_session.break_at("loop_head", "n == 17")
    assert (len(loop_session.resume()), loop_session.line, loop_session["n"]) == (1, 7, 17)
    loop_session.break_at(6)  # line 6 has a label but no instruction
    assert (loop_session.resume()[0].number, loop_session["n"]) == (2, 16)
    loop_session.delete_stop_points([1, 2])
    loop_session.break_at(condition="y[9] == 9 and n < 15")
    assert (len(loop_session.resume()), loop_session.line, loop_session["n"]) == (1, 10, 11)


def test_breakpoint_on_next_instruction_triggers(nibbles_session):
    nibbles_session.break_at(6)
    assert (len(nibbles_session.resume()), nibbles_session.line) == (1, 6)


@pytest.mark.parametrize(
    ("expression", "expected_step_index"),
    [("y[3]", 28), ("*addr(y) + 8", 36), ("y", 12), ("n", 1), ("v", 10)],
)
def test_watchpoint_stops_immediately_after_change(loop_session, expression, expected_step_index):
    loop_session.watch(expression)
    assert (len(loop_session.resume()), loop_session.step_index) == (1, expected_step_index)


def test_assignment_persists_after_reverse_step_and_restart(nibbles_session):
    nibbles_session.step()
    nibbles_session["bias"] = 0x64006400
    assert nibbles_session.get_last_step()["bias"].bits == 0x64086408
    nibbles_session.back()
    nibbles_session.resume()
    assert nibbles_session.read("y").values == ["0", "4"]
    nibbles_session["x[4]"] = 7
    assert (nibbles_session.has_ended, nibbles_session.read("y").values) == (True, ["0", "15"])


def test_set_command_writes_memory_and_elements(loop_session):
    loop_session.execute("set *addr(x) = f32(2.5)")
    loop_session.step(4)
    assert (loop_session.read("y[0]").values, loop_session.read("y[0]").origins[0].kind) == (
        ["2.5"],
        "constant",
    )
    loop_session.execute("set y[1] = -2")
    assert loop_session["*addr(y)"] == 0xC0004100
    assert loop_session.execute("x/2 y") == "0x11000000 y[0..1]  0xc0004100  f16x2: 2.5, -2"
    assert loop_session.execute("x/1xh addr(y) + 2") == "0x11000002 y[1]  0xc000"


def test_fault_stops_run_and_assignment_clears_it():
    session = isa_sim.assemble(LOOP.format(count=2).replace("n, 2", "n, 3")).debug()
    assert "FAULT out-of-bounds" in session.execute("continue")
    assert (session.line, session.step().fault) == (7, session.fault)
    session.back(2)
    session["n"] = 0
    session.resume()
    assert (session.has_ended, session.fault) == (True, None)


@pytest.mark.parametrize(
    ("command", "expected_output"),
    [
        ("p pair", "pair  0xc400c800  f16x2: -8, -4"),
        ("p/x pair", "pair  0xc400c800"),
        ("p/d pair", "pair  0xc400c800  s32: -1006581760"),
        ("p/e5m2 pair", "pair  0xc400c800  e5m2x4: 0, -8, 0, -4"),
        ("p/bf16x2 pair", "pair  0xc400c800  bf16x2: -131072, -512"),
        ("p/t y[1]", "y[1]  1 10001 0000000000"),
        ("p y[1] / 8", "y[1] / 8  -0.5"),
        ("p word >> 28", "word >> 28  0x00000007  u32: 7"),
        ("p x[1]", "x[1]  0x1  u4b8: -7"),
    ],
)
def test_print_command_formats_expression(nibbles_session, command, expected_output):
    nibbles_session.resume()
    assert nibbles_session.execute(command).splitlines()[0] == expected_output


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("stpe", "Did you mean `step`"),
        ("step -1", "expected a non-negative integer"),
        ("print", "expected a register"),
        ("print wrod", "Did you mean `word`"),
        ("print/f17 word", "unknown format"),
        ("print/f64 word", "has 32 bits"),
        ("print y[2]", "outside 0..1"),
        ("print 1 +", "syntax"),
        ("print 1 // 0", "divided by zero"),
        ("break 99", "no instruction follows"),
        ("break nowhere", "undefined label"),
        ("break if", "expected a register"),
        ("delete 4", "no breakpoint"),
        ("watch y[0] / 2", "real number"),
        ("set bias", "NAME = VALUE"),
        ("set bias = 1.5", "got the real number `1.5`"),
        ("set bias = 1 << 32", "does not fit"),
        ("set x[8] = 1", "the last element is"),
        ("set x[0] = 9", "not representable in u4b8"),
        ("set 1 = 1", "cannot set"),
        ("x/4 0", "no buffer"),
        ("lane 1", "`lane` must be between 0 and 0, got 1"),
        ("info", "ambiguous"),
        ("/", "unknown command"),
    ],
)
def test_invalid_command_raises_error_and_preserves_state(nibbles_session, command, expected_message):
    with pytest.raises(isa_sim.Error, match=expected_message):
        nibbles_session.execute(command)
    nibbles_session.resume()
    assert nibbles_session["y"] == 0xC400C800


def test_vector_registers_are_per_lane_and_scalar_registers_are_uniform():
    session = isa_sim.assemble(LANES).debug(x=np.arange(256, dtype=np.uint8).reshape(64, 4))
    session.step()
    session.execute("lane 63")
    session["s0"] = 0x03020100
    session["v0"] = 0xAABBCCDD
    session.watch("v[1:2]")
    assert (len(session.resume()), session.step_index) == (1, 2)
    session.step(2)
    assert session["v1"] == 0xFBFAF9F8
    session.lane = 62
    assert session["v1"] == 0xAABBCCDD
    assert session.why("y[0]").source_lines == [6, 8]


def test_fault_in_one_lane_stops_wave_and_selects_lane():
    code = "v_lshlrev_b32 v1, 2, v0\nglobal_load_dword v2, v1, s[0:1]\ns_waitcnt vmcnt(0)\nv_mov_b32 v3, v2"
    program = isa_sim.assemble(
        code, target="gfx942", in_=["k: u8 = v0", "t: u32[4] = [s[0:1]]"], set="v0[31:8] = 0"
    )
    session = program.debug(k=np.uint8(np.arange(64) == 41) * 4)
    session.resume()
    assert (session.lane, session.line, session.step_index) == (41, 2, 1)
    assert "out-of-bounds" in session.fault
    session["v1"] = 12
    session.resume()
    assert (session.has_ended, session["v3"]) == (True, session["t[3]"])


def test_expressions_accept_register_names_with_sigils():
    session = isa_sim.load("ipu/linear_pipelined").debug()
    session.break_at(condition="%[in] >= addr(x) + 96 and $m2 == 144")
    assert len(session.resume()) == 1
    assert session.get_last_step().text.startswith("mul")
    assert session["$a0:1"] == session["x[0]"] % 2**64


def test_backward_slice_excludes_unselected_bytes():
    session = isa_sim.assemble(
        """add.u32 a, w, 1;
        add.u32 b, w, 2;
        mov.b32 selector, 0x5410;
        prmt.b32 d, a, b, selector;""",
        target="sm_80",
        in_="x: u32 = w",
        out="y: u16[2] = d",
    ).debug()
    session.resume()
    assert (session.why("y[0]").source_lines, session.why("y[1]").source_lines) == ([1, 3, 4], [2, 3, 4])


@pytest.mark.parametrize("conditional_write", ["@p mov.b32 d, 0;", "@!p bra skip; mov.b32 d, 0; skip:"])
def test_backward_slice_includes_condition_of_skipped_write(conditional_write):
    code = f"mov.b32 d, w;\nmov.b32 e, w;\nsetp.eq.u32 p, w, 5;\n{conditional_write}"
    session = isa_sim.assemble(code, target="sm_80", in_="x: u32 = w", out="y: u32[2] = d, e").debug(x=1)
    session.resume()
    assert (session.why("y[0]").source_lines, session.why("y[1]").source_lines) == ([1, 3, 4], [2])


def test_backward_slice_follows_value_and_address_through_memory():
    code = "mov.b64 r, p;\nld.global.u32 v, [r];\nadd.u32 w, v, 1;\n"
    code += "st.global.u32 [q], v;\nst.global.u32 [q+4], w;"
    session = isa_sim.assemble(code, target="sm_80", in_="x: u32 = [p]", out="y: u32[2] = [q]").debug()
    session.resume()
    assert (session.why("y[0]").source_lines, session.why("y[1]").source_lines) == ([1, 2, 4], [1, 2, 3, 5])


def test_script_is_echoed_and_invalid_command_sets_exit_code(tmp_path):
    (tmp_path / "p.ptx").write_text(WRONG_NIBBLES)
    result = run_cli(
        "debug",
        tmp_path / "p.ptx",
        stdin_text="\ufeffstep 2\r\n# note\r\nnonsense\r\nhelp\r\nlist\r\ni r\r\nquit\r\nstep",
    )
    assert (result.returncode, result.stderr.count("error:")) == (2, 1)
    assert "(isa-sim) step 2\n   5  mov.b32" in result.stdout
    assert result.stdout.endswith("(isa-sim) quit\n")
    assert max(map(len, result.stdout.splitlines()[1:])) <= 80
