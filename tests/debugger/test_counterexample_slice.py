"""The backward slice of a counterexample, and its reproduction in the debugger."""

import shlex

import pytest
from support.debugger_samples import LANES, LOOP, WRONG_NIBBLES, run_cli

import isa_sim
from isa_sim.debugger.counterexample_slice import list_counterexamples
from isa_sim.support import bundled_programs

PTX_TARGET = "//@ target sm_80\n"
FAILING_PROGRAMS = {
    "wrong constant": WRONG_NIBBLES,
    "uninitialized register": PTX_TARGET
    + "//@ out y: u32 = d\n//@ expect y != 0x1234\n.reg .b32 u, d; mov.b32 d, u;",
    "unspecified upper bits": PTX_TARGET
    + "//@ in x: u8 = w\n//@ out y: u32 = d\n//@ expect y == x\nmov.b32 d, w;",
    "unwritten byte": PTX_TARGET + "//@ out y: u8[2] = [q]\n//@ expect y[i] == 0\nst.global.u8 [q], 0;",
    "FMA contraction": PTX_TARGET
    + """//@ in x: f32[3] = a, b, c
        //@ out y: f32 = d
        //@ expect y == f32(f32(x[0] * x[1]) + x[2])
        mul.f32 t, a, b;
        add.f32 d, t, c;""",
    "value of one loop iteration": PTX_TARGET
    + """//@ in x: f32 = a
        //@ out y: b32 = d
        //@ expect y == 0
        mov.b32 d, 0; mov.b32 n, 2;
        loop_head: cvt.rni.f32.f32 t, a;
        xor.b32 d, d, t; sub.u32 n, n, 1; setp.ne.u32 p, n, 0; @p bra loop_head;""",
    "inline asm": PTX_TARGET
    + """//@ in x: u32
        //@ out y: u32
        //@ expect y == x
        asm("not.b32 %1, %1; not.b32 %0, %1;" : "=r"(y) : "r"(x));""",
    "single failing lane": LANES.replace("lane ^ 1", "lane ^ 1 if lane != 37 else 0"),
    "out-of-bounds load": LOOP.format(count=2).replace("n, 2", "n, 3"),
    "long inputs": LOOP.format(count=160).replace(
        "expect y[i] == f16(x[i])", "expect y[3] != 1\n//@ assume x[i] > 0.5"
    ),
}


def reproduces_failure(session):
    """Run `session` to its end, and return whether it faults or falsifies the claim."""
    session.resume()
    return session.fault or any(
        check.holds is False and "assume" not in check.clause for check in session.checks
    )


@pytest.mark.parametrize("case", FAILING_PROGRAMS)
@pytest.mark.thorough
def test_debug_command_reproduces_failure(case, tmp_path):
    path = tmp_path / "it's a $test.txt"
    path.write_text(FAILING_PROGRAMS[case])
    counterexample = isa_sim.load(path).verify().counterexample
    result = run_cli(*shlex.split(counterexample.debug_command)[1:], stdin_text="continue\n")
    assert (result.returncode, result.stderr) == (0, "")
    expected_faults = {"out-of-bounds load": "FAULT out-of-bounds", "inline asm": "FAULT an input"}
    assert expected_faults.get(case, "FALSE") in result.stdout
    assert "assume" not in result.stdout
    assert "slicing failed" not in "".join(counterexample.backward_slice)


@pytest.mark.parametrize(
    "case",
    [
        "uninitialized register",
        "unspecified upper bits",
        "unwritten byte",
        "FMA contraction",
        "value of one loop iteration",
        "inline asm",
    ],
)
def test_failure_reproduces_only_with_unspecified_overrides(case):
    program = isa_sim.assemble(FAILING_PROGRAMS[case])
    counterexample = program.verify().counterexample
    assert counterexample.debug_command is None
    assert reproduces_failure(program.debug(counterexample=counterexample))
    assert not reproduces_failure(program.debug(**counterexample.inputs))


def test_debug_command_includes_clause_flags(tmp_path):
    (tmp_path / "no_clauses.ptx").write_text("cvt.rz.f16.f32 h, v;")
    clauses = {
        "target": "sm_90",
        "in_": "x: f32 = v",
        "out": "y: f16 = h",
        "expect": "y == f16(x, round='up')",
    }
    command = isa_sim.load(tmp_path / "no_clauses.ptx", **clauses).verify().counterexample.debug_command
    assert "FALSE" in run_cli(*shlex.split(command)[1:], stdin_text="c").stdout


def test_backward_slice_lists_only_dependencies_of_failing_element():
    text = bundled_programs.read_program("aphrodite/u8b128_to_f16")[0].text.replace("0x5352", "0x5353")
    slice_text = "\n".join(isa_sim.assemble(text).verify().counterexample.backward_slice)
    assert all(
        instruction in slice_text for instruction in ("prmt.b32 y23", "mov.b32 offset", "sub.f16x2 y23")
    )
    assert "y01" not in slice_text


def test_backward_slice_is_computed_lazily(monkeypatch):
    monkeypatch.setattr(
        "isa_sim.debugger.recorded_run.RecordedRun.__init__", lambda *_: pytest.fail("a run was started")
    )
    assert isa_sim.assemble(WRONG_NIBBLES).verify().to_json()["verdict"] == "refuted"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [name for name, path in bundled_programs.get_bundled_paths().items() if "//@ refute" in path.read_text()],
)
def test_every_known_defect_reproduces_in_debugger(name):
    program = isa_sim.load(name)
    for counterexample in list_counterexamples(program.verify()):
        assert reproduces_failure(program.debug(counterexample=counterexample))
        assert "slicing failed" not in "".join(counterexample.backward_slice)
