"""Tests `KernelLauncher` on strided arrays, with NumPy and ml_dtypes as the references."""

import functools
import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from isa_sim.emulation.launcher import KernelLauncher
from isa_sim.loader import LoadedProgram
from isa_sim.runtime.grid import stepper, workers
from isa_sim.support.errors import Error, OpenValueWarning
from isa_sim.support.source import Source

pytestmark = pytest.mark.filterwarnings("error")

KERNEL_DIRECTORY = Path(__file__).parents[1] / "data" / "kernels"
BLOCK_SIZE = 32
# Thread i of the flattened grid loads x[i * x_stride] into `value`, if i < count.
TEMPLATE = """
.version 8.0
.target sm_90
.address_size 64
.visible .entry kernel(.param .u64 x, .param .u64 y, .param .u32 count, .param .s32 xs, .param .s32 ys) {
  .reg .pred p; .reg .b32 i, t, n, value; .reg .b64 source, destination;
  mov.u32 i, %ctaid.z; mov.u32 n, %nctaid.y; mov.u32 t, %ctaid.y; mad.lo.u32 i, i, n, t;
  mov.u32 n, %nctaid.x; mov.u32 t, %ctaid.x; mad.lo.u32 i, i, n, t;
  mov.u32 t, %tid.x; mad.lo.u32 i, i, 32, t;
  ld.param.u32 n, [count]; setp.lt.u32 p, i, n;
  ld.param.u64 source, [x]; ld.param.s32 t, [xs]; mul.lo.s32 t, t, i; mad.wide.s32 source, t, 4, source;
  ld.param.u64 destination, [y]; ld.param.s32 t, [ys]; mul.lo.s32 t, t, i;
  mad.wide.s32 destination, t, 4, destination; mov.u32 value, 0;
  @p ld.global.u32 value, [source];
  BODY
}
"""
INCREMENT = "add.u32 value, value, 1; @p st.global.u32 [destination], value;"


def build_launcher(source, target, launch_fields, loads=None):
    def load_program(clauses):
        if loads is not None:
            loads.append(clauses)
        return LoadedProgram(source, {**clauses, "target": target, "launch": f"grid=1 {launch_fields}"})

    return KernelLauncher(load_program)


@functools.cache
def get_launcher(body):
    return build_launcher(Source("kernel.ptx", TEMPLATE.replace("BODY", body)), "sm_90", "block=32")


def run_kernel(x, y, count, strides=(1, 1), body=INCREMENT, grid=None, threads=None):
    arguments = {"x": x, "y": y, "count": count, "xs": strides[0] % 2**32, "ys": strides[1] % 2**32}
    get_launcher(body).run_launch(grid or (-(-count // BLOCK_SIZE), 1, 1), arguments, threads)


def allocate_words(count):
    """Return the integers below `count`, at an address that is a multiple of 16."""
    words = np.empty(count + 4, np.uint32)
    words = words[-words.ctypes.data % 16 // 4 :][:count]
    words[:] = np.arange(count)
    return words


def test_one_translation_serves_all_grids_sizes_and_scalars():
    loads = []
    launcher = build_launcher(
        Source("kernel.ptx", TEMPLATE.replace("BODY", INCREMENT)), "sm_90", "block=32", loads
    )
    for grid, count in [((1, 1, 1), 1), ((4, 1, 1), 100), ((3, 5, 2), 950), ((1, 1, 7), 224), ((2, 1, 1), 0)]:
        x, y = allocate_words(count), allocate_words(count + 3)
        launcher.run_launch(grid, {"x": x, "y": y, "count": count, "xs": 1, "ys": 1})
        assert y.tolist() == [*range(1, count + 1), *range(count, count + 3)]
    assert len(loads) == 1


def test_translation_is_restored_from_disk_and_still_reports_faults(monkeypatch):
    translations, analyze_code = [], stepper.AnalyzedCode
    run_kernel(allocate_words(4), allocate_words(4), 4)
    get_launcher.cache_clear()
    monkeypatch.setattr(
        stepper, "AnalyzedCode", lambda *args: translations.append(args) or analyze_code(*args)
    )
    y = allocate_words(40)
    run_kernel(allocate_words(40), y, 40)
    assert y.tolist() == list(range(1, 41)) and not translations
    with pytest.raises(Error, match=r"kernel.ptx:14:.* load at x \+ 39 "):
        run_kernel(allocate_words(39), y, 40)


def test_empty_grid_changes_nothing_and_oversized_grid_is_rejected():
    y = allocate_words(4)
    run_kernel(y, y, 4, grid=(0, 1, 1))
    assert y.tolist() == [0, 1, 2, 3]
    with pytest.raises(Error, match="the y size of `grid` must be from 1 to 65,535"):
        run_kernel(y, y, 4, grid=(1, 65536, 1))


def test_strided_reversed_expanded_and_read_only_views():
    x, y = allocate_words(121), allocate_words(80)
    run_kernel(x[::-3], y[::2], 40, (-3, 2))
    assert y[::2].tolist() == list(range(121, 1, -3)) and y[1::2].tolist() == list(range(1, 80, 2))
    run_kernel(np.broadcast_to(x[4:5], (80,)), y, 80, (0, 1))
    assert y.tolist() == [5] * 80
    run_kernel(x[:80].reshape(8, 10).T, y.reshape(4, 20).T, 80)
    assert y.tolist() == list(range(1, 81))


@pytest.mark.parametrize(
    ("select_views", "expected_message"),
    [
        (
            lambda x, y: (x[:70], y),
            r"thread 6 of block 2: out-of-bounds 4-byte load at x \+ 70 .*shape \(70,\)",
        ),
        (lambda x, y: (x, y[:70]), r"thread 6 of block 2: out-of-bounds 4-byte store at y \+ 70 "),
        (lambda x, y: (x[:0], y), r"thread 0 of block 0: out-of-bounds 4-byte load at x \+ 0 .*shape \(0,\)"),
        (lambda x, y: (y[80:], y[:72]), r"out-of-bounds 4-byte store at y \+ 72 "),
        (lambda x, y: (x, y.reshape(4, 40)[:, :36]), r"thread 4 of block 1: .*store between .* y \+ 36 "),
        (
            lambda x, y: (x[::2], y),
            r"load between the elements of a strided view, at x \+ 1 .*strides \(2,\)",
        ),
        (lambda x, y: (x, np.broadcast_to(y, (160,))), r"store to a read-only array, at y\[0\]"),
        (
            lambda x, y: (y[4:], y),
            r"data race: it stores y\[4\] \(which is also x\[0\]\), which thread 0 .*:14",
        ),
        (lambda x, y: (y, y[64:]), r"data race: .* nothing orders different blocks"),
    ],
)
def test_fault_names_the_element_and_changes_nothing(select_views, expected_message):
    x, y = allocate_words(160), allocate_words(160)
    with pytest.raises(Error, match=expected_message):
        run_kernel(*select_views(x, y), 80)
    assert x.tolist() == y.tolist() == list(range(160))


def test_pointer_keeps_its_alignment():
    body = "@p st.global.v4.u32 [destination], {value, value, value, value};"
    y = allocate_words(12)
    run_kernel(allocate_words(2), y[4:], 2, (1, 4), body)
    assert y.tolist() == [0, 1, 2, 3, 0, 0, 0, 0, 1, 1, 1, 1]
    with pytest.raises(Error, match=r"misaligned 16-byte store at y\[0\]"):
        run_kernel(allocate_words(2), y[2:], 2, (1, 4), body)


def test_aliases_share_their_bytes():
    y = allocate_words(80)
    run_kernel(y, y, 80, body=f"{INCREMENT} @p ld.global.u32 value, [source]; {INCREMENT}")
    assert y.tolist() == list(range(2, 82))
    y = allocate_words(160)
    run_kernel(y[::2], y[1::2], 80, (2, 2), "@p st.global.u32 [destination], value;")
    assert y.tolist() == np.repeat(np.arange(0, 160, 2), 2).tolist()


def test_atomics_warn_only_if_their_order_matters():
    x, y = allocate_words(100), allocate_words(1)
    run_kernel(x, y, 100, (1, 0), "@p atom.global.max.u32 t, [destination], value;")
    run_kernel(x, y, 100, (1, 0), "@p atom.global.add.u32 t, [destination], value;")
    assert y[0] == 99 + 4950
    with pytest.warns(OpenValueWarning, match="line 15: the order of atomic accesses"):
        run_kernel(x, y, 100, (1, 0), "@p atom.global.exch.b32 t, [destination], value;")


def test_lanes_of_one_warp_can_store_different_values_to_a_shared_word():
    store = ".shared .b32 word; st.shared.u32 [word], value;"
    body, y = f"{store} bar.sync 0; ld.shared.u32 value, [word]; {INCREMENT}", allocate_words(64)
    with pytest.warns(OpenValueWarning, match="line 15: the lane whose store to shared memory takes effect"):
        run_kernel(allocate_words(64), y, 64, body=body)
    assert y.tolist() == [32] * 32 + [64] * 32
    run_kernel(allocate_words(1), y, 64, (0, 1), body)
    assert y.tolist() == [1] * 64
    source = Source("kernel.ptx", TEMPLATE.replace("BODY", body))
    arguments = {"x": allocate_words(64), "y": y, "count": 64, "xs": 1, "ys": 1}
    with pytest.raises(Error, match=r"thread 63 of block 0: data race: it stores word .* thread 31 "):
        build_launcher(source, "sm_90", "block=64").run_launch((1, 1, 1), arguments)


def test_warning_names_the_first_unspecified_element():
    body = ".reg .b32 undefined; .reg .pred q; setp.eq.u32 q, value, 7; selp.b32 value, undefined, value, q;"
    run_kernel(allocate_words(7), allocate_words(7), 7, body=body + INCREMENT)
    with pytest.warns(OpenValueWarning, match=r"`y\[1, 2\]` can depend on an unspecified value.*undefined"):
        run_kernel(allocate_words(10), allocate_words(10).reshape(2, 5), 10, body=body + INCREMENT)


def test_several_threads_give_the_results_and_the_faults_of_one(monkeypatch):
    merges, merge_workers, count = [], workers.merge_workers, 60_000
    monkeypatch.setattr(workers, "_MIN_OPERATIONS_PER_WORKER", 1)
    monkeypatch.setattr(
        workers, "merge_workers", lambda states: merges.append(merge_workers(states)) or merges[-1]
    )
    x, y = allocate_words(count), allocate_words(count)
    run_kernel(x, y, count, threads=3)
    assert (y == x + 1).all() and merges == [True]
    # Only the last thread of the last worker conflicts, with the first thread of the first worker.
    body = (
        f"setp.eq.u32 p, i, {count - 1}; @p ld.param.u64 destination, [y]; setp.lt.u32 p, i, n; {INCREMENT}"
    )
    with pytest.raises(Error, match=r"block 1874: data race: it stores y\[0\], which thread 0 of block 0"):
        run_kernel(x, y, count, body=body, threads=3)
    assert merges == [True, False]
    with pytest.raises(Error, match=r"out-of-bounds 4-byte load at x \+ 50000 "):
        run_kernel(x[:50_000], y, count, threads=3)
    assert (y == x + 1).all()


@pytest.mark.thorough
def test_integer_conversions_on_the_host_match_numpy():
    x = np.random.default_rng(0).integers(-(2**31), 2**31, 1 << 17) >> np.arange(1 << 17) % 32
    x = np.concatenate([x, np.arange(-66_000, 66_000)]).astype(np.int32)
    y, store = np.zeros(len(x), np.uint32), "@p st.global.u32 [destination], value;"
    run_kernel(
        x.view("u4"), y, len(x), body=f".reg .b16 h; cvt.rn.f16.s32 h, value; cvt.u32.u16 value, h; {store}"
    )
    with np.errstate(over="ignore"):
        assert (y == x.astype(np.float64).astype(np.float16).view("u2")).all()
    run_kernel(x.view("u4"), y, len(x), body=f"clz.b32 value, value; {store}")
    assert y.tolist() == [32 - value.bit_length() for value in x.view("u4").tolist()]


@pytest.mark.thorough
@pytest.mark.parametrize("target", ["sm_90", "gfx950", "gfx1201"])
def test_triton_builds_match_ml_dtypes(target):
    def build_triton_launcher(name):
        file_name = f"{name}.ptx" if target == "sm_90" else f"{name}.{target}.s"
        launch = json.loads((KERNEL_DIRECTORY / "launches.json").read_text())[file_name]
        return build_launcher(
            Source.from_file(KERNEL_DIRECTORY / file_name), target, launch.partition(" ")[2]
        )

    def encode_e4m3(values):
        return values.clip(-448, 448).astype(ml_dtypes.float8_e4m3fn).view(np.uint8).ravel()

    x = (np.random.default_rng(0).standard_normal(1 << 18) * 200).astype(ml_dtypes.bfloat16)
    values, launcher = x.astype(np.float32), build_triton_launcher("cast_e4m3")
    for count in (1, 513, len(x) - 1):
        y = np.full(count + 1, 0x55, np.uint8)
        launcher.run_launch(
            (-(-count // 512), 1, 1), {"arg0": x[:count].view("u2"), "arg1": y, "arg2": count}
        )
        assert (y[:count] == encode_e4m3(values[:count])).all() and y[count] == 0x55
    y, scales, groups = (
        np.zeros(len(x), np.uint8),
        np.zeros(len(x) // 128, np.float32),
        values.reshape(-1, 128),
    )
    arguments = {"arg0": x.view("u2"), "arg1": y, "arg2": scales.view("u4")}
    build_triton_launcher("quantize_groups").run_launch((len(scales), 1, 1), arguments)
    assert (scales == abs(groups).max(axis=1) / np.float32(448)).all()
    assert (y == encode_e4m3(groups / scales[:, None])).all()
