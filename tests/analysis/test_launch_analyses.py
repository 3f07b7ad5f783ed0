"""Tests the reports of launches, and `compare`, `bound`, `infer`, `solve` and `isa_sim.testing` on them."""

import shlex

import numpy as np
import pytest

import isa_sim
from isa_sim import testing
from isa_sim.verifier.report import FailureCount

# Each thread widens one element, and adds the constant that replaces `{bias}`.
WIDEN = """//@ target sm_80
//@ in  x: s8[4] = [p]
//@ out y: f32[4] = [o]
.reg .b64 p, o;
mov.u32 t, %tid.x; mov.u32 n, %ntid.x; mov.u32 b, %ctaid.x; mad.lo.u32 t, b, n, t;
mad.wide.u32 p, t, 1, p; mad.wide.u32 o, t, 4, o;
ld.global.s8 v, [p]; add.s32 v, v, {bias}; cvt.rn.f32.s32 v, v;
st.global.f32 [o], v;
"""
STORE_LINE = 8


def load_widen(launch="grid=2 block=2", bias="0", **clauses):
    return isa_sim.assemble(WIDEN.format(bias=bias), launch=launch, **clauses)


def test_false_claim_names_thread_line_and_element():
    report = load_widen(bias="b", expect="y[i] == x[i]").verify()
    assert f"thread 0 of block 1 stores y[2] at <text>:{STORE_LINE}\n    st.global.f32" in str(report)
    data = report.to_json()["counterexample"]
    assert (data["block"], data["thread"]) == (1, 0)
    assert data["stores"] == [{"element": "y[2]", "at": f"<text>:{STORE_LINE}:1", "block": 1, "thread": 0}]


def test_false_comparison_in_a_reduction_names_only_its_element():
    report = load_widen(bias="b", expect="all(y[k] == x[k] for k in range(4))").verify()
    assert [store.element for store in report.counterexample.stores] == ["y[2]"]


def test_element_that_no_thread_stores_is_reported():
    report = load_widen("block=3", expect="y[i] == x[i]").verify()
    assert "no thread stores y[3]" in str(report)
    assert report.to_json()["counterexample"]["stores"] == [{"element": "y[3]"}]


def test_fault_names_thread_and_element_past_the_end():
    counterexample = load_widen("grid=2 block=3", expect="y[i] == x[i]").verify().counterexample
    assert counterexample.message.startswith("thread 1 of block 1: out-of-bounds 1-byte load")
    assert "the address of x[4]" in counterexample.message
    assert counterexample.thread == (1, 1)


def test_debug_command_selects_the_thread(tmp_path):
    (tmp_path / "widen.ptx").write_text(WIDEN.format(bias="t"))
    report = isa_sim.load(tmp_path / "widen.ptx", launch="grid=2 block=2", expect="y[3] == x[3]").verify()
    arguments = shlex.split(report.counterexample.debug_command)
    assert [arguments[arguments.index(flag) + 1] for flag in ("--block", "--thread")] == ["1", "1"]


def test_diagnosis_repairs_the_claim_of_a_launch():
    diagnosis = load_widen(bias="8", expect="y[i] == x[i]").verify(timeout=100).diagnosis
    assert diagnosis.count.failing == 256 and diagnosis.nearest


def test_huge_failure_count_is_printed_as_a_percentage():
    count = FailureCount(["x"], (1 << 2559) - 1, 1 << 2560, "exact")
    assert str(count) == "49.9% of the encodings of x fail"


def test_compare_accepts_different_launches():
    assert isa_sim.compare(load_widen("block=4"), load_widen("grid=4 block=1"))
    report = isa_sim.compare(load_widen("block=4"), load_widen("grid=4 block=1", bias="b"))
    assert f"thread 1 of block 0 stores y[1] at <text>:{STORE_LINE}" in str(report)
    assert f"thread 0 of block 1 stores b_y[1] at <text>:{STORE_LINE}" in str(report)


def test_compare_accepts_a_launch_and_a_single_thread():
    text = " ".join(f"bfe.s32 v, x, {8 * index}, 8; cvt.rn.f32.s32 y{index}, v;" for index in range(4))
    single_thread = isa_sim.assemble(text, target="sm_80", in_="x: s8[4]", out="y: f32[4] = y0, y1, y2, y3")
    assert isa_sim.compare(single_thread, load_widen()) and isa_sim.compare(load_widen(), single_thread)
    stores = isa_sim.compare(single_thread, load_widen(bias="b")).counterexample.stores
    assert [store.element for store in stores] == ["b_y[2]"]


def test_compare_reports_a_fault_of_the_second_launch():
    counterexample = isa_sim.compare(load_widen(), load_widen("block=5")).counterexample
    assert counterexample.message.startswith("thread 4 of block 0: out-of-bounds")


def test_bound_covers_all_threads():
    report = isa_sim.bound(load_widen(bias="t"), maximize="y[i] - x[i]")
    assert (report.verdict, report.lower, report.upper) == ("proved", 3, 3)
    assert isa_sim.bound(load_widen("block=5"), maximize="y[i]").counterexample.thread == (0, 4)


def test_infer_finds_the_claim_of_a_launch():
    assert "expect y[i] == x[i] + 8" in str(isa_sim.infer(load_widen(bias="8")))


def test_solve_uses_one_constant_for_all_threads():
    text, launch = WIDEN.format(bias="??"), "grid=2 block=2"
    assert "v, v, 5;" in isa_sim.solve(text, launch=launch, expect="y[i] == x[i] + 5").text
    assert isa_sim.solve(text, launch=launch, expect="y[i] == x[i] + i").verdict == "refuted"


def test_assertions_accept_the_launch_keyword():
    text, ports = WIDEN.format(bias="t").replace("[4]", "[2]"), {"launch": "block=2"}
    testing.assert_proved(text, reference=lambda x: (x + np.arange(2)).astype(np.float32), **ports)
    with pytest.raises(AssertionError, match=r"thread 1 of block 0 stores y\[1\]"):
        testing.assert_proved(text, reference=lambda x: x.astype(np.float32), **ports)
