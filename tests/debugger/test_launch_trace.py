"""Traces of one thread of a launch, and the slices and overrides of its counterexamples."""

import json
import shlex

import numpy as np
import pytest
from support.debugger_samples import NIBBLES, run_cli
from support.kernel_cases import KERNEL_CASES, load_kernel, load_recording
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
from isa_sim.backends.launch import driver

INPUT = np.random.default_rng(0).integers(1 << 32, size=(2, 64), dtype=np.uint32)
EXPECTED_OUTPUT = INPUT[:, ::-1].reshape(2, 32, 2)[:, :, ::-1].reshape(2, 64)
CLAIM = "y[r, c] == x[r, 63 - (c ^ 1)] for r in range(2) for c in range(64)"
SKIP_FIRST_THREADS = "setp.lt.u32 is_low, column, 40; @is_low bra skip; "


@pytest.fixture(scope="module")
def program():
    return isa_sim.assemble(REVERSE)


def get_step(trace, line):
    return next(step for step in trace if step.line == line)


def test_trace_shows_values_and_source_threads(program):
    trace = program.trace(x=INPUT, block=1, thread=(5, 1))
    load, shuffle = get_step(trace, SHARED_LOAD_LINE), get_step(trace, SHUFFLE_LINE)
    assert repr(trace).startswith("<text> on sm_90, thread (5, 1) of block 1\n")
    assert [step.number for step in trace] == list(range(1, trace.total_step_count + 1))
    assert load["mirrored"].bits == INPUT[1, 63 - 37]
    assert [note.text for note in load.notes] == [f"stored by thread (26, 0) at line {SHARED_STORE_LINE}"]
    assert [note.text for note in shuffle.notes] == ["exchanged <- mirrored of lane 4 (thread (4, 1))"]
    assert shuffle["exchanged"].bits == EXPECTED_OUTPUT[1, 37]
    assert [str(origin) for origin in shuffle["exchanged"].origins] == ["31:0 = x[1, 27]"]


def test_outputs_and_checks_cover_all_blocks(program):
    trace = program.trace(x=INPUT, block=1, steps=1)
    assert trace.outputs[0].values == [str(value) for value in EXPECTED_OUTPUT[0, :32]]
    assert [check.holds for check in trace.checks] == [True]
    assert trace.left_out == trace.total_step_count - 1
    wrong_in_last_block = assemble_variant(("[destination], exchanged;", "[destination], word;"))
    constant_first_row = np.stack([np.ones(64, np.uint32), INPUT[1]])
    assert (
        "FALSE for this input, at r = 1, c = 0;"
        in wrong_in_last_block.trace(x=constant_first_row).checks[0].text
    )


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"thread": 64}, "`thread` must be between 0 and 63, got 64"),
        ({"thread": "0,2"}, "`thread` must be between 0,0,0 and 31,1,0, got 0,2"),
        ({"block": -1}, "`block` must be between 0 and 1, got -1"),
        ({"block": 0.5}, "`block` must be a flat index or X,Y"),
        ({"open": {"tile byte 3 in block 2": 1}}, "no unspecified value named"),
    ],
)
def test_invalid_selection_is_rejected(program, keywords, message):
    with pytest.raises(isa_sim.Error, match=message):
        program.trace(**keywords)


def test_thread_requires_launch():
    with pytest.raises(isa_sim.Error, match="`thread` requires a program with a `launch` clause"):
        isa_sim.assemble(NIBBLES).trace(thread=0)


def test_race_ends_trace_and_shows_other_access():
    racy_program = assemble_variant(("bar.sync 0;", ""))
    trace = racy_program.trace(x=INPUT)
    assert trace[-1].line == SHARED_LOAD_LINE and "data race" in trace[-1].fault and not trace.outputs
    (other,) = trace.fault_steps
    assert other.thread == (0, 63 - trace.run.lane) and other.record.line == SHARED_STORE_LINE
    assert other.record["word"].bits == INPUT[other.thread]
    bystander = racy_program.trace(x=INPUT, thread=7)
    assert not bystander[-1].fault
    assert [step.record.line for step in bystander.fault_steps] == [SHARED_LOAD_LINE, SHARED_STORE_LINE]
    with pytest.raises(isa_sim.Error, match="block 1 does not start, because an earlier block faults"):
        racy_program.trace(block=1)


@pytest.mark.parametrize(
    ("replacement", "message", "line", "other_thread"),
    [
        (
            ("bar.sync 0;", f"{SKIP_FIRST_THREADS}bar.sync 0; skip: bar.sync 0;"),
            "divergent",
            BARRIER_LINE,
            (0, 0),
        ),
        pytest.param(
            ("bar.sync 0;", f"{SKIP_FIRST_THREADS}bar.warp.sync -1; skip: bar.sync 0;"),
            "bad mask",
            BARRIER_LINE,
            (0, 32),
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            ("st.shared.u32 [slot], word;", "cp.async.ca.shared.global [slot], [source], 4;"),
            "missing wait",
            SHARED_LOAD_LINE,
            (0, 63),
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            ("destination, index, 4", "destination, column, 4"),
            "nothing orders different blocks",
            GLOBAL_STORE_LINE,
            (0, 0),
            marks=pytest.mark.thorough,
        ),
    ],
)
def test_fault_selects_its_thread_and_shows_the_other(replacement, message, line, other_thread):
    trace = assemble_variant(replacement).trace(x=INPUT)
    assert message in trace[-1].fault and trace[-1].line == line
    assert trace[-1].fault.startswith(trace.run.describe_selection())
    assert [step.thread for step in trace.fault_steps] == [other_thread]


@pytest.mark.thorough
def test_ldmatrix_names_elements_and_storing_threads():
    ldmatrix = (
        "mad.lo.u32 slot, column, 16, base; "
        "ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {mirrored}, [slot];"
    )
    trace = assemble_variant(
        ("ld.shared.u32 mirrored, [slot+252];", ldmatrix),
        (".align 4 .b32 tile[64]", ".align 16 .b32 tile[256]"),
    ).trace(x=INPUT, thread=9)
    step = next(step for step in trace if step.text.startswith("ldmatrix"))
    transposed = np.ascontiguousarray(INPUT[0, :32].view(np.uint16).reshape(8, 8).T)
    assert step["mirrored"].bits == transposed.view(np.uint32).ravel()[9]
    assert [origin.text for origin in step["mirrored"].origins] == ["x[0, 13] bits 15:0", "x[0, 9] bits 15:0"]
    assert [store["thread"] for store in step.notes[-1].details["stores"]] == [9, 13]


def test_atomic_names_store_of_earlier_block():
    atomic = "red.global.add.u32 [total], word;"
    summing_program = assemble_variant(
        ("st.global.u32 [destination], exchanged;", atomic),
        out="sum: u32 = [total]",
        in_="zero: u32 = [total]",
    )
    step = summing_program.trace(x=INPUT, zero=0, block=1, thread=0)[-1]
    assert [value.bits for value in step.data if value.role == "load"] == [INPUT[0].sum(dtype=np.uint32)]
    assert step.notes[-1].details["stores"] == [{"block": 0, "thread": 63, "line": GLOBAL_STORE_LINE}]


ADD_IN_ONE_THREAD = (
    "setp.eq.u32 is_chosen, index, 70; @is_chosen xor.b32 exchanged, exchanged, extra; st.global"
)
UNSPECIFIED_VALUES = {
    "shared byte": (
        "in block 1",
        [("tile[64]", "tile[65]"), ("st.global", f"ld.shared.u32 extra, [tile+256]; {ADD_IN_ONE_THREAD}")],
    ),
    "register": ("extra in thread 6 of block 1", [("st.global", f".reg .b32 extra; {ADD_IN_ONE_THREAD}")]),
    "shuffle": (
        "in thread 6 of block 1",
        [("shfl", "setp.eq.u32 is_chosen, index, 71; @is_chosen exit; shfl")],
    ),
}


@pytest.mark.parametrize(
    "name",
    [
        name if name == "shuffle" else pytest.param(name, marks=pytest.mark.thorough)
        for name in UNSPECIFIED_VALUES
    ],
)
def test_counterexample_selects_thread_and_overrides_values(name):
    suffix, replacements = UNSPECIFIED_VALUES[name]
    variant = assemble_variant(*replacements, (CLAIM, "y[1, 6] == 0"), assume="x[1, 56] == 0")
    counterexample = variant.verify().counterexample
    trace = variant.trace(counterexample=counterexample)
    assert trace.run.thread_id == (1, 6) and [check.holds for check in trace.checks] == [False]
    assert all(override.endswith(suffix) for override in counterexample.list_overrides())
    assert [check.holds for check in variant.trace(x=np.zeros((2, 64), np.uint32)).checks] == [True]


def test_slice_follows_value_through_other_threads(monkeypatch):
    driver.load_scheduler()
    wrong_program = assemble_variant((CLAIM, "y[0, 0] & 1 == 0"), ("mirrored, 1, 31", "mirrored, 2, 31"))
    lines = list(wrong_program.verify().counterexample.backward_slice)
    assert lines[0].strip().startswith("in thread (0, 0) of block 0")
    assert f"  {SHARED_STORE_LINE}  st.shared.u32 [slot], word;  (thread (29, 1))" in lines
    monkeypatch.setattr(driver, "is_scheduler_compiled", lambda: False)
    assert wrong_program.verify().counterexample.backward_slice[0].startswith("(omitted until")


@pytest.mark.thorough
def test_debug_command_selects_thread_of_counterexample(tmp_path):
    (path := tmp_path / "p.ptx").write_text(
        REVERSE.replace("expect y[r, c] ==", "expect y[r, c] + (64 * r + c == 99) ==")
    )
    _, _, *arguments = shlex.split(isa_sim.load(path).verify().counterexample.debug_command)
    header, *_, summary = map(json.loads, run_cli("trace", *arguments, "--json").stdout.splitlines())
    assert (header["block"], header["thread"]) == (1, 35)
    assert summary["checks"][0]["text"] == "FALSE for this input, at r = 1, c = 35"


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(
            name,
            marks=pytest.mark.thorough if name in ("quantize_rows_int8", "pack_signs") else pytest.mark.slow,
        )
        for name in KERNEL_CASES
    ],
)
def test_stores_and_outputs_equal_gpu_recording(name):
    kernel, recording = load_kernel(name), load_recording(name, "special")
    inputs = {
        port.name: hex(int.from_bytes(recording[port.name].tobytes(), "little"))
        for port in kernel.bindings.inputs
    }
    session = kernel.debug(**inputs, block=kernel.code.launch.block_count - 1)
    store_count = 0
    while not session.has_ended:
        for value in session.step().data:
            address = int(value.annotation.removeprefix("at "), 16) if value.role == "store" else None
            for port in kernel.bindings.outputs if address else ():
                offset, data = (
                    address - kernel.bindings.get_port_address(port),
                    recording[port.name].tobytes(),
                )
                if offset in range(len(data)) and name != "reduce_amax":  # later atomics change its value
                    assert value.bits == int.from_bytes(data[offset : offset + value.width // 8], "little")
                store_count += offset in range(len(data))
    assert store_count
    for port in kernel.bindings.outputs:
        data, offset = recording[port.name].tobytes(), kernel.bindings.get_row_offset(port, 0)
        assert session.snapshot.read_memory(offset, len(data), 0) == int.from_bytes(data, "little")
