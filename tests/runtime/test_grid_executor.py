"""`run` with a launch: recorded results, rows, engines, limits and large ports."""

import os
import signal
import threading
import time
import warnings

import numpy as np
import pytest
from support.kernel_cases import KERNEL_CASES, load_kernel, load_recording
from support.markers import mark_thorough_after

import isa_sim
from isa_sim.runtime import grid_executor
from isa_sim.runtime.array_storage import get_storage
from isa_sim.runtime.grid import workers
from isa_sim.runtime.port_buffers import pack_buffer, unpack_buffer
from isa_sim.support import limits

_PROLOGUE = """\
.reg .b32 t, i, v, a, count; .reg .b64 input, output, px, py; .reg .pred p; .shared .align 4 .b32 words[256];
mov.b32 t, %tid.x; mov.b32 i, %ctaid.x; mov.b32 a, %ntid.x; mad.lo.u32 i, i, a, t;
mad.wide.u32 px, i, 4, input; mad.wide.u32 py, i, 4, output; ld.global.b32 v, [px];
"""
_FAST_KERNELS = ["pack_signs", "reduce_amax", "dequantize_int4_rows", "dequantize_codebook"]


def assemble_kernel(body, grid=2, block=32, output_count=None):
    """Return a kernel in which thread `i` has `x[i]` in `v` and the address of `y[i]` in `py`."""
    return isa_sim.assemble(
        _PROLOGUE + body.replace("; ", ";\n"),
        target="sm_90",
        launch=f"grid={grid} block={block}",
        in_=f"x: u32[{grid * block}] = [input]",
        out=f"y: u32[{output_count or grid * block}] = [output]",
    )


def build_rows(row_count, column_count):
    return np.arange(row_count * column_count, dtype=np.uint32).reshape(row_count, column_count)


def check_recordings(name, engine):
    program = load_kernel(name)
    recordings = [load_recording(name, input_class) for input_class in ("ordinary", "special")]
    buffers = {
        port: np.stack([item[port.name].view(np.uint8).reshape(port.row_count, -1) for item in recordings])
        for port in program.bindings.ports
    }
    inputs = {port.name: unpack_buffer(port, buffers[port]) for port in program.bindings.inputs}
    with warnings.catch_warnings(action="ignore", category=isa_sim.OpenValueWarning):  # NaN payloads
        outputs = program.run(engine=engine, **inputs)
    for port in program.bindings.outputs:
        assert pack_buffer(port, outputs[port.name]).tobytes() == buffers[port].tobytes(), port.name


@pytest.mark.parametrize("name", mark_thorough_after(4, dict.fromkeys([*_FAST_KERNELS, *KERNEL_CASES])))
def test_outputs_equal_device_in_every_byte(name):
    check_recordings(name, "interpreter")


@pytest.mark.parametrize(
    "name", mark_thorough_after(1, ["pack_signs", "reduce_amax", "quantize_groups", "silu_multiply_e4m3"])
)
def test_fused_outputs_equal_device_in_every_byte(name):
    check_recordings(name, "fused")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("block", [5, 96, 1024])
def test_rows_have_separate_memory(block, monkeypatch):
    monkeypatch.setattr(grid_executor, "_CHUNK_BYTES", 1 << 12)
    kernel = assemble_kernel(
        "setp.eq.u32 p, t, 0; @p st.shared.b32 [words], 0; bar.sync 0; red.shared.add.u32 [words], v; "
        "bar.sync 0; ld.shared.b32 v, [words]; st.global.b32 [py], v;",
        grid=3,
        block=block,
    )
    x = build_rows(41, 3 * block)
    expected = x.reshape(41, 3, block).sum(axis=2, dtype=np.uint32).repeat(block, axis=1)
    assert np.array_equal(kernel.run(x=x)["y"], expected)
    assert kernel.run(x=x[:0])["y"].shape == (0, 3 * block)


def test_race_between_distant_blocks_names_both_threads_and_the_row():
    kernel = assemble_kernel("mad.wide.u32 py, v, 4, output; st.global.b32 [py], i;", grid=100)
    x = np.tile(build_rows(1, 3200), (3, 1))
    x[2, 3000] = 37
    pattern = (
        r":5:1: thread 24 of block 93: data race: it stores y\[37\], which thread 5 of block 1 stores in "
        r".*:5 with a different value, and nothing orders different blocks, in row 2"
    )
    with pytest.raises(isa_sim.Error, match=pattern):
        kernel.run(x=x)


def test_processor_threads_merge_their_outputs_and_their_unwritten_bytes(monkeypatch):
    worker_counts, run_workers, x = [], workers.run_workers, build_rows(1, 2000 * 32)
    monkeypatch.setattr(workers, "_MIN_OPERATIONS_PER_WORKER", 1)
    monkeypatch.setattr(
        workers, "run_workers", lambda state, count: worker_counts.append(count) or run_workers(state, count)
    )
    program = assemble_kernel("setp.ne.u32 p, v, 99999; @p st.global.b32 [py], v;", grid=2000)
    with warnings.catch_warnings(action="error"):
        for threads in (1, 3):
            assert (program.run(x=x, threads=threads)["y"] == x).all()
    x[0, -5] = 99999
    with pytest.warns(isa_sim.OpenValueWarning, match="unwritten bytes of y"):
        program.run(x=x, threads=2)
    assert worker_counts == [3, 2]


def test_race_with_an_atomic_calls_it_an_update():
    kernel = assemble_kernel("ld.shared.b32 a, [words]; red.shared.add.u32 [words], a;", grid=1)
    with pytest.raises(isa_sim.Error, match=r"it atomically updates .*, which thread \d+ of block 0 loads"):
        kernel.run(x=build_rows(1, 32))


@pytest.mark.filterwarnings("error")
def test_vote_ignores_threads_that_store_and_exit():
    kernel = assemble_kernel(
        "setp.lt.u32 p, t, 20; @p bra vote; st.global.b32 [py], 7; ret; "
        "vote: vote.sync.ballot.b32 v, p, -1; st.global.b32 [py], v;",
        grid=1,
    )
    assert kernel.run(x=build_rows(1, 32))["y"].tolist() == [[0xFFFFF] * 20 + [7] * 12]


def test_unwritten_output_is_zero_and_is_the_only_listed_source():
    kernel = assemble_kernel("st.global.b32 [py], v;", output_count=65)
    with pytest.warns(isa_sim.OpenValueWarning, match="default is used: unwritten bytes of y$"):
        assert kernel.run(x=build_rows(1, 64))["y"].tolist() == [[*range(64), 0]]


@pytest.mark.filterwarnings("error")
def test_uninitialized_value_warns_only_if_it_reaches_an_output():
    kernel = assemble_kernel(
        "ld.shared.b32 a, [words]; setp.eq.u32 p, v, 100; selp.b32 v, a, v, p; st.global.b32 [py], v;"
    )
    x = build_rows(2, 64)
    assert np.array_equal(kernel.run(x=x[:1])["y"], x[:1])
    with pytest.warns(isa_sim.OpenValueWarning, match=r"`y` \(first in row 1\).*unwritten bytes of words"):
        kernel.run(x=x)


@pytest.mark.filterwarnings("error")
def test_launch_restarts_when_the_access_history_is_full():
    kernel = assemble_kernel(
        "mov.b32 count, 0; mov.b32 a, words; mad.lo.u32 a, t, 4, a; "
        "loop: st.shared.b32 [a], v; bar.warp.sync -1; xor.b32 i, t, 1; mov.b32 v, words; "
        "mad.lo.u32 i, i, 4, v; ld.shared.b32 v, [i]; add.u32 v, v, 1; bar.warp.sync -1; "
        "add.u32 count, count, 1; setp.lt.u32 p, count, 1000; @p bra loop; st.global.b32 [py], v;"
    )
    x = build_rows(1, 64)
    assert np.array_equal(kernel.run(x=x)["y"], x + 1000)


def test_infinite_loop_exceeds_step_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_RUN_STEPS", 1 << 14)
    kernel = assemble_kernel("loop: setp.eq.u32 p, v, 35; @p bra loop; st.global.b32 [py], v;")
    with pytest.raises(isa_sim.Error, match="thread 3 of block 1: step limit exceeded"):
        kernel.run(x=build_rows(1, 64))


def test_interrupt_stops_an_infinite_loop(monkeypatch):
    monkeypatch.setattr(limits, "MAX_RUN_STEPS", 1 << 31)
    kernel = assemble_kernel("loop: setp.eq.u32 p, v, 64; @p bra loop; st.global.b32 [py], v;")
    kernel.run(x=build_rows(1, 64))
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.process_time()
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            kernel.run(x=build_rows(1, 64) + 1)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert time.process_time() - start < 2


def test_large_port_is_accepted_only_by_run():
    kernel = assemble_kernel("st.global.b32 [py], v;", grid=1 << 13, block=256)
    x = build_rows(1, 1 << 21)
    assert np.array_equal(kernel.run(x=x)["y"], x)
    claimed = isa_sim.assemble(
        _PROLOGUE + "st.global.b32 [py], v;",
        target="sm_90",
        launch="grid=262144 block=256",
        in_=f"x: u32[{1 << 26}] = [input]",
        out=f"y: u32[{1 << 26}] = [output]",
        expect="y[0] == x[0]",
    )
    for method in (claimed.verify, claimed.trace):
        with pytest.raises(isa_sim.Error, match="too many elements in `x` for anything but `run`"):
            method()


@pytest.mark.parametrize("width", [1, 3, 4, 6, 12, 24])
def test_packed_buffers_equal_integer_concatenation(width):
    program = isa_sim.assemble(
        ".reg .b64 input;", target="sm_90", in_=f"x: u{width}[2, 11] = [input]", out="y: u64 = input"
    )
    port = program.bindings.inputs[0]
    values = np.random.default_rng(width).integers(0, 1 << width, (3, 2, 11))
    array = get_storage(port.format).validate_array(values, "x")
    rows = [
        sum(value << width * index for index, value in enumerate(row))
        for row in values.reshape(6, 11).tolist()
    ]
    buffer = pack_buffer(port, array)
    assert buffer.tobytes() == b"".join(row.to_bytes(port.row_bytes, "little") for row in rows)
    assert unpack_buffer(port, buffer).tobytes() == array.tobytes()
