"""Minimization of counterexamples, and how reports and commands show their inputs."""

import re
import shlex

import numpy as np
import pytest
from support.debugger_samples import run_cli

import isa_sim
from isa_sim.claims.obligations import build_claim_evaluator, evaluate_elements
from isa_sim.runtime.input_parser import parse_inputs
from isa_sim.verifier.options import Options
from isa_sim.verifier.replay import Replay
from isa_sim.verifier.verification import Verification


def generate_maximum(count, skipped_index, assumption="not isnan(x[i])"):
    """Return a program that takes the largest magnitude of `count` values, but omits `skipped_index`."""
    code = "\n".join(
        f"ld.global.f32 v, [p+{4 * index}]; abs.f32 v, v; max.f32 m, m, v;"
        for index in range(count)
        if index != skipped_index
    )
    return (
        f"//@ target sm_90\n//@ in x: f32[{count}] = [p]\n//@ out y: f32 = m\n//@ assume {assumption}\n"
        f"//@ expect y == max(abs(x[k]) for k in range({count}))\nmov.f32 m, 0.0;\n{code}"
    )


def replay_values(text, values):
    """Replay the f32 `values` of the only input of the program `text`, and return the counterexample."""
    bindings = isa_sim.assemble(text).bindings
    verification = Verification("test", bindings, Options())
    result = verification.execute_symbolically()
    elements = evaluate_elements(
        bindings.clauses.get_by_kind("expect")[0], build_claim_evaluator(bindings, result)
    )
    model = {
        bindings.get_input_encoding(bindings.inputs[0], index): [encoding]
        for index, encoding in enumerate(np.float32(values).view(np.uint32).tolist())
    }
    replay = Replay(bindings, verification.assumptions, [item.failure_condition for item in elements], model)
    return replay.build_element_counterexample(elements[replay.condition_index], result)


def get_values(counterexample, count):
    return np.frombuffer(
        int(counterexample.inputs["x"], 16).to_bytes(4 * count, "little"), np.float32
    ).tolist()


def draw_values(count, low, high, **outliers):
    values = np.random.default_rng(0).uniform(low, high, count)
    for name, value in outliers.items():
        values[int(name.removeprefix("x"))] = value
    return values


def test_irrelevant_elements_become_zero():
    counterexample = replay_values(generate_maximum(80, 17), draw_values(80, -9, 9, x17=-1234.567))
    assert get_values(counterexample, 80) == [0] * 17 + [1] + [0] * 62
    assert [result.value for result in counterexample.results] == ["0", "1"]
    lines = counterexample.format_input_lines()
    assert lines[0] == "  input  x[17] = 1; all other elements of x are 0"
    assert [line.split(":")[0].split()[0] for line in lines if line.lstrip().startswith("x[")] == ["x[17]"]


@pytest.mark.parametrize(("low", "high", "common", "outlier"), [(1, 2, 1, 2), (5, 7, 6, 7)])
def test_elements_become_equal_if_assumptions_exclude_zero(low, high, common, outlier):
    text = generate_maximum(24, 3, f"{low} <= x[i] <= {high}")
    values = get_values(replay_values(text, draw_values(24, low, low + 0.3, x3=high - 0.1)), 24)
    assert values == [common] * 3 + [outlier] + [common] * 20


def test_only_necessary_terms_of_overflowing_sum_remain():
    text = (
        "//@ target sm_90\n//@ in x: f32[12] = [p]\n//@ assume 0 <= x[i] <= 16384\n"
        "//@ expect sum(x[k] for k in range(12)) < 40000\nmov.b64 d, p;"
    )
    counterexample = replay_values(text, draw_values(12, 15000, 16000))
    assert sorted(get_values(counterexample, 12)) == [0] * 9 + [16384] * 3
    assert counterexample.describe_inputs() == ["x[0] to x[2] = 16384; all other elements of x are 0"]


@pytest.mark.parametrize("scale", [2.0**-140, 2.0**90], ids=["subnormal", "huge"])
def test_values_in_fixed_ratio_are_rescaled_together(scale):
    text = "//@ target sm_90\n//@ in x: f32[4] = [p]\n//@ expect not x[1] == -5 * x[2] > 0\nmov.b64 d, p;"
    assert get_values(replay_values(text, [7, 5 * scale, -scale, 7]), 4) == [0, 1.25, -0.25, 0]


def test_minimization_keeps_failing_element():
    text = "//@ target sm_90\n//@ in x: f32[8] = [p]\n//@ expect x[i] > x[7] or i == 7\nmov.b64 d, p;"
    counterexample = replay_values(text, [9, 9, 9, 9, 2.5, 9, 9, 3.5])
    values = get_values(counterexample, 8)
    assert counterexample.message.endswith("at i = 4")
    assert not values[4] > values[7]


@pytest.mark.parametrize(
    "values", [[1, 5, 2, 3], [1, 2, 9, np.nan]], ids=["claim holds", "assumption is false"]
)
def test_replay_rejects_invalid_model(values):
    with pytest.raises(AssertionError, match="internal error"):
        replay_values(generate_maximum(4, 2), values)


def test_minimization_does_not_move_fault_to_earlier_instruction():
    program = isa_sim.assemble(
        "//@ target sm_90\n//@ in n: u8[2] = [p]\n//@ expect n[0] >= 0\n"
        "ld.global.u8 a, [p]; ld.global.u8 b, [p+1]; setp.eq.u32 c, a, 0;\n"
        "@c ld.global.u8 t, [p+8];\nsetp.gt.u32 c, b, 9;\n@c ld.global.u8 t, [p+9];"
    )
    bindings = program.bindings
    faults = Verification("test", bindings, Options()).execute_symbolically().faults
    model = {bindings.get_input_encoding(bindings.inputs[0], index): [255] for index in range(2)}
    replay = Replay(bindings, [], [fault.condition for fault in faults], model)
    counterexample = replay.build_fault_counterexample(faults[replay.condition_index])
    first, second = int(counterexample.inputs["n"], 16).to_bytes(2, "little")
    assert (counterexample.location.line, first.bit_count(), second) == (7, 1, 16)


@pytest.mark.thorough
def test_report_of_long_reduction_is_short_and_reproducible(tmp_path):
    (tmp_path / "maximum.ptx").write_text(generate_maximum(208, 130))
    report = isa_sim.load(tmp_path / "maximum.ptx").verify()
    assert report.diagnosis.shared == ["y does not depend on x[130], which the claim reads"]
    assert "(omitted for 622 instructions" in str(report)
    assert len(str(report).splitlines()) < 24
    assert len(report.to_json()["counterexample"]["inputs"]["x"]) == 2 + 8 * 208
    command = shlex.split(report.counterexample.debug_command)
    assert command[3:] == ["x=130:0x3f800000,else:0x0"]
    assert "FALSE" in run_cli(*command[1:], stdin_text="continue\n").stdout


def test_report_shows_elements_of_each_lane_that_differs(tmp_path):
    (tmp_path / "lanes.s").write_text(
        "//@ target gfx942\n//@ in x: u32[3] = v[0:2]\n//@ out y: u32 = v3\n"
        "//@ expect lane != 5 or y == at(x[1], 9)\nv_mov_b32 v3, v1"
    )
    counterexample = isa_sim.load(tmp_path / "lanes.s").verify().counterexample
    exception, rest = counterexample.describe_inputs()
    assert re.fullmatch(r"in lane [59], x\[1\] = \d+; all other elements of x are 0", exception)
    assert rest == "in the other lanes, all elements of x are 0"
    assert "FALSE" in run_cli(*shlex.split(counterexample.debug_command)[1:], stdin_text="continue\n").stdout


def parse_matrix(text):
    program = isa_sim.assemble("//@ target sm_90\n//@ in x: f16[2, 3] = [p]\nmov.b64 d, p;")
    return parse_inputs([f"x={text}"], program.bindings.inputs)["x"].tolist()


def test_indexed_input_sets_elements_in_row_major_order():
    assert parse_matrix("4:0x3c00, 0-1:-2.5, else:7") == [[[-2.5, -2.5, 7], [7, 1, 7]]]
    assert parse_matrix("0-5:3/else:0") == [[[3] * 3] * 2, [[0] * 3] * 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("6:1,else:0", "invalid index `6` in `x`"),
        ("3-1:1,else:0", "invalid index `3-1` in `x`"),
        ("0-2:1,2:1,else:0", "duplicate index 2"),
        ("else:1,else:0", "duplicate `else`"),
        ("2:1", "only 1 are set"),
        ("1,else:0", "expected INDEX:VALUE"),
        ("-1:1,else:0", "expected INDEX:VALUE"),
        ("1:,else:0", "is not a number"),
        ("1:1e9,else:0", "not representable in f16"),
    ],
)
def test_invalid_indexed_input_is_error(text, message):
    with pytest.raises(isa_sim.Error, match=message):
        parse_matrix(text)
