"""Tests of `hwcheck` for launches. A mock device executes a NumPy function instead of the kernel."""

import numpy as np
import pytest
from support.launch_programs import PROGRAMS
from support.markers import mark_thorough_after
from support.ptxas import assert_ptxas_accepts, needs_ptxas

import isa_sim
from isa_sim.backends.llvm import cuda_driver
from isa_sim.dialects.ptx.header import Version
from isa_sim.hardware import jobs, recording
from isa_sim.hardware.form_programs import CheckJob
from isa_sim.hardware.launch_inputs import generate_launch_inputs
from isa_sim.hardware.launch_module import build_launch_module

STRUCTS = PROGRAMS["structs.ptx"]


class MockDevice:
    """A device whose addresses are indices into `memory`, and whose kernels call `execute_kernel`."""

    sm, cuda_version = 90, (13, 0)

    def __init__(self):
        self.memory, self.next_address, self.launch_count = np.zeros(1 << 16, np.uint8), 256, 0
        self.execute_kernel = None

    def call_driver(self, name, argument):
        if name == "cuMemAlloc":
            address, self.next_address = self.next_address, self.next_address + argument + -argument % 256
            return address

    def upload_array(self, address, array):
        self.memory[address : address + array.nbytes] = array

    def download_bytes(self, address, size):
        return self.memory[address : address + size].copy()

    def load_kernel(self, ptx, optimize, entry_name):
        self.is_optimized = optimize
        return self

    def launch_grid(self, grid, block, shared_bytes, arguments):
        self.launch_count += 1
        self.execute_kernel(self, *(int.from_bytes(argument, "little") for argument in arguments))


@pytest.fixture
def device(monkeypatch):
    mock_device = MockDevice()
    monkeypatch.setattr(cuda_driver, "get_device", lambda: mock_device)
    return mock_device


def repack_structs(device, input_address, output_address):
    source = device.memory[input_address:][: 8 * 20].reshape(8, 20)
    device.memory[output_address:][: 8 * 18] = np.hstack([source[:, 2:18] ^ 0x88, source[:, :2]]).ravel()


def check_program(text, **clauses):
    (result,) = jobs.run_check_jobs([CheckJob("program", text, clauses)], 32, 1)
    return result


def test_ports_at_offsets_match(device):
    device.execute_kernel = repack_structs
    result, _ = check_program(STRUCTS)
    assert (result.verdict, result.row_count, result.unspecified_count) == ("match", device.launch_count, 0)


def test_mismatch_in_one_launch_is_reported_and_recorded(device, tmp_path):
    def flip_one_bit(device, input_address, output_address):
        repack_structs(device, input_address, output_address)
        device.memory[output_address + 5 * 18 + 3] ^= 0x10 * (device.launch_count == 100)

    device.execute_kernel = flip_one_bit
    result, job_rows = check_program(STRUCTS)
    assert result.mismatch_count == 1 and result.is_caused_by_optimizer and not device.is_optimized
    assert [value.label for value in result.first_mismatch] == ["device y[5, 7]", "emulator y[5, 7]"]
    recording.save_recording(tmp_path / "r.npz", "mock", [job_rows])
    (replayed,) = recording.replay_recording(tmp_path / "r.npz")
    assert (replayed.mismatch_count, replayed.first_mismatch) == (1, result.first_mismatch)


@pytest.mark.parametrize(("stored_value", "verdict"), [(0, "match"), (None, "mismatch")])
def test_only_specified_elements_are_compared(device, stored_value, verdict):
    def store_first_element(device, address):
        if stored_value is not None:
            device.memory[address] = stored_value

    device.execute_kernel = store_first_element
    result, _ = check_program("st.u8 [p], 0;", target=["sm_90"], launch=["block=1"], out=["y: u8[3] = [p]"])
    assert (result.verdict, result.unspecified_count) == (verdict, 2)


def test_launch_that_branches_on_unspecified_value_is_omitted(device):
    def store_one(device, address, k):
        assert k % 2 == 0
        device.memory[address] = 1

    device.execute_kernel = store_one
    text = ".reg .b32 a; and.b32 a, a, k; and.b32 a, a, 1; setp.eq.u32 q, a, 0; "
    text += "@q bra END; trap; END: st.u8 [p], 1;"
    result, _ = check_program(
        text, target=["sm_90"], launch=["block=1"], out=["y: u8 = [p]"], **{"in": ["k: u32"]}
    )
    assert (
        result.verdict == "match"
        and result.row_count == device.launch_count == 256 - result.omitted_count > 50
    )
    assert result.omitted_count > 50


def test_launch_without_specified_output_is_skipped(device):
    device.execute_kernel = lambda device, address: None
    text = ".reg .b32 a; st.u32 [p], a;"
    result, _ = check_program(text, target=["sm_90"], launch=["block=1"], out=["y: u32 = [p]"])
    assert result.verdict == "skipped"


@pytest.mark.parametrize(
    ("old_text", "new_text", "message"),
    [
        ("bar.sync 0;", "", "data race"),
        ("bar.sync 0;", "bar.sync 0, 96;", "divergent barrier"),
        ("slot+188", "slot+192", "out-of-bounds"),
        ("bar.sync 0;", ".reg .pred p; LOOP: @p bra LOOP; bar.sync 0;", "unspecified"),
        ("u32[48] = [source]", "u32[48] = [source]\n//@ assume x[0] < 0", "unsatisfiable"),
    ],
)
def test_faulting_program_is_not_launched(device, old_text, new_text, message):
    error_message = check_program(PROGRAMS["fragment.ptx"].replace(old_text, new_text))
    assert message in error_message and device.launch_count == 0


def test_inputs_are_varied_and_satisfy_assumptions():
    program = isa_sim.assemble(
        "ld.u8 t, [p]; ld.u8 t, [q]; ld.u8 t, [r]; mov.b32 a, k; mov.b32 a, m;",
        target="sm_90",
        launch="block=1",
        in_=["x: f16[64] = [p]", "y: f16[64] = [q]", "z: s4[5000] = [r]", "k: u32", "m: u32"],
        assume=["abs(x[i]) < inf", "x[i] < y[i]", "k + m == 0x12345678"],
    )
    x, y, z, k, m = generate_launch_inputs(program.bindings, 64)
    assert np.isfinite(x).all() and (x < y).all() and (k.astype(int) + m == 0x12345678).all()
    assert len(np.unique(x)) > 200 and set(z[:, 4000:].astype(int).ravel()) == set(range(-8, 8))


@needs_ptxas
@pytest.mark.parametrize("name", mark_thorough_after(2, [name for name in PROGRAMS if name.endswith(".ptx")]))
def test_launch_modules_assemble(name, tmp_path):
    program = isa_sim.assemble(PROGRAMS[name].replace(".version 8.0", ".version 9.5"))
    assert_ptxas_accepts(build_launch_module(program, Version(9, 0)).text, tmp_path)


def test_register_inside_kernel_is_rejected():
    with pytest.raises(isa_sim.Error, match="cannot initialize register `value`"):
        build_launch_module(isa_sim.assemble(STRUCTS, set="value = 1"), Version(9, 0))
