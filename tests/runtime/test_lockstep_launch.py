"""`run` with an AMD launch: recorded results, and the order that waves and barriers impose on accesses."""

import numpy as np
import pytest
from support.amd_launches import BARRIER, assemble_amd_launch
from support.executor_comparison import evaluate_symbolically
from support.kernel_cases import AMD_BUILDS, load_kernel, load_recording
from support.markers import mark_thorough_after

import isa_sim
from isa_sim.runtime.port_buffers import pack_buffer, unpack_buffer

pytestmark = pytest.mark.filterwarnings("error")
_TARGETS = mark_thorough_after(1, ["gfx1201", "gfx1201:wave64", "gfx942"])
# Each thread stores x[i] to its word of LDS, and loads the word of the thread whose index is XORed by `mask`.
_STORE, _LOAD = "ds_store_b32 v2, v1", "v_xor_b32 v4, 4 * {mask}, v2; ds_load_b32 v1, v4; WAIT"
_SIGNAL, _WAIT = "s_barrier_signal -1", "s_barrier_wait -1"


def build_rows(column_count):
    return np.arange(2 * column_count, dtype=np.uint32).reshape(2, column_count) + 1


def check_outputs(program, x, expected):
    """Check that both executors compute `expected` from `x`, without a fault."""
    assert np.array_equal(program.run(x=x)["y"], expected)
    outputs, has_fault = evaluate_symbolically(program, {"x": x})
    assert np.array_equal(outputs["y"], expected) and not has_fault.any()


def check_fault(program, x, pattern):
    """Check that both executors find a fault for `x`, and that the message of `run` matches `pattern`."""
    with pytest.raises(isa_sim.Error, match=pattern):
        program.run(x=x)
    assert evaluate_symbolically(program, {"x": x})[1].all()


@pytest.mark.parametrize(
    "case",
    mark_thorough_after(
        1,
        [
            (*build, engine)
            for engine in ("interpreter", "fused")
            for build in sorted(AMD_BUILDS, key=lambda build: build[0] != "dequantize_int4_rows")
        ],
    ),
)
def test_amd_build_reproduces_the_nvidia_recording(case):
    name, target, engine = case
    program, recording = load_kernel(name, amd_target=target), load_recording(name, "ordinary")
    buffers = {
        port: recording[port.name].view(np.uint8).reshape(1, port.row_count, -1)
        for port in program.bindings.ports
    }
    inputs = {port.name: unpack_buffer(port, buffers[port]) for port in program.bindings.inputs}
    outputs = program.run(engine=engine, **inputs)
    for port in program.bindings.outputs:
        assert pack_buffer(port, outputs[port.name]).tobytes() == buffers[port].tobytes(), port.name


@pytest.mark.parametrize("target", _TARGETS)
def test_only_different_waves_need_a_barrier(target):
    x, wave_size = build_rows(256), 32 if target == "gfx1201" else 64
    for mask, barrier in ((wave_size - 1, ""), (wave_size, BARRIER)):
        program = assemble_amd_launch(target, _STORE, barrier, _LOAD.format(mask=mask))
        check_outputs(program, x, x[:, np.arange(256) ^ mask])
    pattern = (
        rf"thread 0 of block 0: data race: it loads .* thread {wave_size} .* no barrier orders waves 0 and 1"
    )
    check_fault(assemble_amd_launch(target, _STORE, _LOAD.format(mask=wave_size)), x, pattern)


@pytest.mark.parametrize("target", _TARGETS)
def test_lanes_that_store_different_values_in_one_step_race(target):
    program = assemble_amd_launch(
        target, "v_and_b32 v4, -8, v2; ds_store_b32 v4, v1; ds_load_b32 v1, v4; WAIT"
    )
    x = build_rows(128).repeat(2, axis=1)
    check_outputs(program, x, x)
    x[:, 171] ^= 0x100
    pattern = (
        "thread 42 of block 1: data race: it stores .* thread 43 of block 1 .* lanes of a wave within one"
    )
    check_fault(program, x, pattern)


def test_lanes_of_a_wave_store_to_one_word_in_different_iterations():
    program = assemble_amd_launch(
        "gfx1201",
        "v_and_b32 v4, -128, v2; v_and_b32 v5, 31, v31; s_mov_b32 s20, 0",
        "next: s_wait_alu 0; v_cmpx_eq_u32 s20, v5; ds_store_b32 v4, v1; s_mov_b32 exec_lo, -1",
        "s_add_co_u32 s20, s20, 1; s_wait_alu 0; s_cmp_lt_u32 s20, 3; s_cbranch_scc1 next",
        "ds_load_b32 v1, v4; WAIT",
    )
    x = build_rows(256)
    check_outputs(program, x, x[:, 2::32].repeat(32, axis=1))


@pytest.mark.parametrize("offset", mark_thorough_after(0, [1, 128]))
def test_two_stores_of_one_step_race_only_if_they_overlap(offset):
    program = assemble_amd_launch(
        "gfx1201", f"ds_store_2addr_b32 v2, v1, v31 offset1:{offset}; ds_load_b32 v1, v2; WAIT", block=32
    )
    x = build_rows(64) + 100
    if offset == 1:
        check_fault(program, x, "lanes of a wave within one instruction")
    else:
        check_outputs(program, x, x)


@pytest.mark.parametrize(
    "case",
    mark_thorough_after(
        2,
        [
            (("store", "signal", "other store", "wait", "load"), False),
            (("signal", "store", "wait", "load"), True),
            (("store", "signal", "load", "wait"), True),
            (("signal", "store", "wait", "signal", "other store", "wait", "load"), False),
            (("store", "signal", "wait", "signal", "load", "wait", "clear"), True),
            (("store", "signal", "wait", "load", "signal", "other store", "wait", "clear"), False),
            (("store", "signal", "wait", "load", "signal", "load", "wait", "clear"), True),
        ],
    ),
)
def test_split_barrier_does_not_order_the_accesses_between_its_halves(case):
    steps, has_race = case
    texts = {"store": _STORE, "load": _LOAD.format(mask=64), "signal": _SIGNAL, "wait": _WAIT}
    texts |= {"other store": f"{_STORE} offset:512", "clear": "ds_store_b32 v2, v2"}
    program, x = assemble_amd_launch("gfx1201", *(f"WAIT; {texts[step]}" for step in steps)), build_rows(256)
    if has_race:
        check_fault(program, x, "data race: .* no barrier orders waves")
    else:
        check_outputs(program, x, x[:, np.arange(256) ^ 64])


@pytest.mark.parametrize("engine", mark_thorough_after(1, ["interpreter", "fused"]))
def test_lanes_without_a_thread_are_inactive_but_hold_scalar_registers(engine):
    program = assemble_amd_launch(
        "gfx942",
        "v_cmp_lt_u32 vcc, 10, v1; s_nop 4; s_bcnt1_i32_b64 s20, vcc; s_bcnt1_i32_b64 s21, exec",
        "s_lshl_b32 s21, s21, 8; s_or_b32 s20, s20, s21; v_mov_b32 v1, s20",
        block=70,
    )
    expected = [64 << 8 | 54] * 64 + [6 << 8 | 6] * 6 + [64 << 8 | 64] * 64 + [6 << 8 | 6] * 6
    assert program.run(x=build_rows(140)[:1], engine=engine)["y"].tolist() == [expected]


@pytest.mark.thorough
def test_lanes_of_a_wave_that_update_one_word_have_no_order():
    program = assemble_amd_launch(
        "gfx942",
        "v_mov_b32 v4, 0; ds_store_b32 v2, v4; v_lshlrev_b32 v4, 2, v1; ds_add_rtn_u32 v1, v4, v2; WAIT",
        block=64,
    )
    x = np.tile(np.arange(64, dtype=np.uint32)[::-1], (1, 2))
    assert not program.run(x=x)["y"].any()
    x[0, 70] = x[0, 100]
    with pytest.warns(isa_sim.OpenValueWarning, match="the order of atomic accesses"):
        program.run(x=x)


@pytest.mark.thorough
def test_branch_on_a_loaded_mask_is_taken_by_the_whole_wave():
    program = isa_sim.assemble(
        "scratch_store_dword off, v31, off\nscratch_load_dword v1, off, off\ns_waitcnt vmcnt(0)\n"
        "v_cmp_eq_u32 vcc, 3, v1\ns_mov_b32 s20, 0\ns_cbranch_vccz done\ns_mov_b32 s20, 1\n"
        "done:\nv_mov_b32 v1, s20\nglobal_store_byte v31, v1, s[2:3]",
        target="gfx942",
        launch="block=128",
        out="y: u8[128] = [s[2:3]]",
    )
    assert program.run()["y"].tolist() == [[1] * 64 + [0] * 64]


@pytest.mark.thorough
def test_store_to_the_kernel_arguments_is_a_fault():
    program = assemble_amd_launch("gfx942", "global_store_b32 v2, v1, s[8:9]")
    check_fault(program, build_rows(256), "`kernel arguments` is read-only")
