"""Tests the AMD sequences that Triton emits for integer division, assertions, printing and gfx1250."""

import numpy as np
import pytest

import isa_sim

pytestmark = [pytest.mark.thorough, pytest.mark.filterwarnings("error::isa_sim.OpenValueWarning")]

KERNELS = """
import triton
import triton.language as tl

@triton.jit
def gather_groups(x, y, group_size):
    offsets = tl.arange(0, 128)
    tl.store(y + offsets, tl.load(x + offsets // group_size))

@triton.jit(debug=True)
def copy_checked(x, y):
    values = tl.load(x + tl.arange(0, 128))
    tl.device_assert(values < 200, "the value is out of range")
    tl.store(y + tl.arange(0, 128), values)

@triton.jit
def copy_printed(x, y):
    values = tl.load(x + tl.arange(0, 128))
    tl.device_print("values", values)
    tl.store(y + tl.arange(0, 128), values)

@triton.jit
def subtract_from_sum(x, y):
    values = tl.load(x + tl.arange(0, 128)).to(tl.float32)
    scale = 127.0 / tl.max(values)
    tl.store(y + tl.arange(0, 128), (tl.sum(values) - values * scale).to(tl.int32).to(tl.uint8))
"""
INPUT = np.arange(128, dtype=np.uint8)[None]


@pytest.fixture
def load_kernel(tmp_path):
    pytest.importorskip("triton")
    (tmp_path / "kernels.py").write_text(KERNELS)
    ports = {"in_": "x: u8[128] = [arg0]", "out": "y: u8[128] = [arg1]", "launch": "grid=1"}
    return lambda name, target, **clauses: isa_sim.load(
        f"{tmp_path / 'kernels.py'}::{name}", target=target, **ports, **clauses
    )


@pytest.mark.parametrize("target", ["gfx950", "gfx1201", "gfx1250"])
def test_division_by_argument_runs_and_is_proved(load_kernel, target):
    program = load_kernel("gather_groups", target, set="group_size = 36", expect="y[i] == x[i // 36]")
    assert (program.run(x=INPUT)["y"] == INPUT // 36).all()
    report = program.verify()
    assert report.verdict == "proved"
    assert "assuming that LLVM's integer division" in str(report)


def test_float_division_around_barrier_gives_no_warning(load_kernel):
    program = load_kernel("subtract_from_sum", "gfx1201")
    assert (program.run(x=INPUT)["y"] == (INPUT.sum() - INPUT.astype(np.uint64)) % 256).all()


def test_failed_assertion_is_fault_at_python_line(load_kernel):
    pytest.importorskip("triton", "3.9")
    program = load_kernel("copy_checked", "gfx950")
    assert (program.run(x=INPUT)["y"] == INPUT).all()
    with pytest.raises(isa_sim.Error, match=r"kernels.py:13:.*thread 70 of block 0: an assertion fails"):
        program.run(x=np.where(INPUT == 70, np.uint8(200), INPUT))


def test_device_print_is_error(load_kernel):
    with pytest.raises(isa_sim.Error, match=r"`tl.device_print`, are not emulated"):
        load_kernel("copy_printed", "gfx1201").run(x=INPUT)
