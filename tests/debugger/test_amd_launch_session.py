"""`trace`, `debug`, `view` and the slice of a counterexample, for the waves of an AMD launch."""

import numpy as np
import pytest
from support.amd_launches import BARRIER, assemble_amd_launch
from support.kernel_cases import load_kernel

import isa_sim
from isa_sim.hardware.hip import generate_check_source

INPUT = np.arange(256, dtype=np.uint32) + 1000
# Each thread loads the element of the same lane in the other wave. Odd threads add that of its lane 5.
EXCHANGE = (
    "ds_store_b32 v2, v1",
    BARRIER,
    "v_xor_b32 v4, 256, v2; ds_load_b32 v1, v4; WAIT; v_readlane_b32 s21, v1, 5",
    "v_and_b32 v5, 1, v31; v_cmpx_eq_u32 vcc, 1, v5; s_nop 4; v_add_u32 v1, s21, v1; s_mov_b64 exec, -1",
)


@pytest.fixture(scope="module")
def program():
    return assemble_amd_launch("gfx942", *EXCHANGE)


def find_line(program, mnemonic):
    return [step.location.line for step in program.code.steps if step.text.startswith(mnemonic)][-1]


def format_step(trace, mnemonic):
    return "\n".join([step for step in trace.steps if step.text.startswith(mnemonic)][-1].format_lines())


def test_trace_follows_values_through_lds_and_scalar_registers(program):
    trace = program.trace(x=INPUT, block=1, thread=70)
    assert "= x[134]" in format_step(trace, "ds_read") and "stored by thread 6" in format_step(
        trace, "ds_read"
    )
    assert "s21 <- v1 of lane 5 (thread 69)" in format_step(trace, "v_readlane")
    assert "0xaaaaaaaaaaaaaaaa" in format_step(trace, "v_cmpx")
    assert "the lane is inactive" in format_step(trace, "v_add_u32")
    assert "-> LDS" not in format_step(trace, "v_xor")


def test_scalar_register_is_set_in_the_selected_wave_only(program):
    session = program.debug(x=INPUT, block=1, thread=70)
    session.break_at(find_line(program, "v_add_u32"))
    session.resume()
    assert (session.lane, session["s21"], session["exec"]) == (6, 1133, 0xAAAA_AAAA_AAAA_AAAA)
    assert session["*LDS + 8"] == 1130
    session.execute("set s21 = 0")
    session.resume()
    assert [session[f"y[{index}]"] for index in (129, 193, 254, 255)] == [1193 + 1197, 1129, 1190, 1191]


@pytest.mark.thorough
def test_trace_of_a_race_shows_the_access_of_the_other_wave():
    text = str(assemble_amd_launch("gfx942", EXCHANGE[0], *EXCHANGE[2:]).trace(x=INPUT))
    assert "ds_write_b32 v2, v1" in text.partition("The other thread is thread 64 of block 0")[2]


@pytest.mark.thorough
def test_slice_of_a_counterexample_crosses_waves():
    program = assemble_amd_launch("gfx942", *EXCHANGE, expect="y[i] == x[i ^ 64] for i in range(67, 68)")
    text = "\n".join(program.verify().counterexample.backward_slice)
    assert "in thread 67 of block 0" in text
    assert "v_readlane_b32 s21, v1, 5" in text and "ds_write_b32 v2, v1  (thread 3)" in text


@pytest.mark.thorough
def test_counterexample_overrides_a_scalar_register_in_its_whole_wave():
    program = assemble_amd_launch("gfx942", "v_mov_b32 v1, s30", expect="y[i] == 0 for i in range(200, 201)")
    counterexample = program.verify().counterexample
    session = program.debug(counterexample=counterexample)
    session.resume()
    assert session["y[192]"] == session["y[200]"] == session["y[255]"] != 0 == session["y[191]"]


@pytest.mark.thorough
def test_registers_of_a_kernel_have_their_assembly_names():
    session = load_kernel("dequantize_int4_rows", amd_target="gfx950").debug(block=1, thread=200)
    session.step()
    assert (session["exec"], session["v0[7:4]"], session["s[2:3]"]) == (2**64 - 1, 12, session["arg0"])


@pytest.mark.thorough
def test_page_shows_the_selected_thread(program):
    assert "thread 70 of block 1" in program.trace(x=INPUT, block=1, thread=70).html()


def test_hwcheck_rejects_an_amd_launch(program):
    with pytest.raises(isa_sim.Error, match="hwcheck cannot launch AMD kernels"):
        generate_check_source([program])
