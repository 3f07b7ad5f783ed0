"""Loads and verifies the unedited PTX that nvcc generates for tests/data/nvcc/samples.cu."""

from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import isa_sim
from isa_sim.analysis.equivalence import compare

DATA_DIRECTORY = Path(__file__).parents[2] / "data" / "nvcc"
INTERLEAVED_ORDER = [0, 4, 1, 5, 2, 6, 3, 7]
FIRST_THREAD = ["%tid.x = 0", "%ctaid.x = 0"]


@pytest.fixture(params=["sm_80", "sm_100a"])
def sample_loader(request):
    """A function that loads an entry of the sample module, for each target."""

    def load_entry(entry, **clauses):
        return isa_sim.load(DATA_DIRECTORY / f"samples_{request.param}.ptx", entry=entry, **clauses)

    return load_entry


def test_function_uses_target_of_module(sample_loader):
    program = sample_loader("nibbles_to_halves", in_="x: u4b8[8] = arg0", out="y: f16[8] = ret")
    assert f".target {program.target}\n" in program.text
    nibbles = np.array([[0, 1, 2, 3, 4, 5, 6, -8]])
    assert program.run(x=nibbles)["y"].tolist() == [[0, 4, 1, 5, 2, 6, 3, -8]]


@pytest.mark.parametrize(("order", "verdict"), [(INTERLEAVED_ORDER, "proved"), (list(range(8)), "refuted")])
def test_kernel_with_call_is_verified_as_one_thread(sample_loader, order, verdict):
    report = sample_loader(
        "guarded",
        in_=["x: u4b8[8] = [arg0]", "count: s32 = arg2"],
        out="y: f16[8] = [arg1]",
        set=FIRST_THREAD,
        assume="count > 0",
        expect=f"y[i] == x[{order}[i]]",
    ).verify()
    assert report.verdict == verdict
    assert "as one thread, with the indices that the clauses give" in report.notes


def test_unwritten_output_is_unspecified(sample_loader):
    clauses = {"in_": ["x: u4b8[8] = [arg0]", "count: s32 = arg2"], "out": "y: f16[8] = [arg1]"}
    counterexample = (
        sample_loader("guarded", **clauses, set=FIRST_THREAD, expect=f"y[i] == x[{INTERLEAVED_ORDER}[i]]")
        .verify()
        .counterexample
    )
    count = int(counterexample.inputs["count"], 16)
    assert count == 0 or count >> 31


def test_set_clauses_select_thread_indices(sample_loader):
    report = sample_loader(
        "guarded",
        in_="x: u4b8[32] = [arg0]",
        out="y: f16[32] = [arg1]",
        set=["%tid.x = 1", "%ctaid.x = 1", "%ntid.x = 2", "arg2 = 4"],
        expect=f"y[24 + k] == x[24 + {INTERLEAVED_ORDER}[k]] for k in range(8)",
    ).verify()
    assert report and "as thread 0 of block 0" not in report.notes


def test_loop_with_constant_trip_count_is_verified_and_run(sample_loader):
    load_strided = partial(
        sample_loader, "strided", in_="x: s8[6] = [arg0]", out="y: f32[6] = [arg1]", expect="y[i] == x[i]"
    )
    report = load_strided(set=[*FIRST_THREAD, "arg2 = 6"]).verify()
    assert report and "with %ntid.x = 1" in report.notes
    assert load_strided(set=[*FIRST_THREAD, "arg2 = 5"]).verify().verdict == "refuted"
    assert (
        "out-of-bounds 1-byte load"
        in load_strided(set=[*FIRST_THREAD, "arg2 = 7"]).verify().counterexample.message
    )
    x = np.array([[-128, -1, 0, 1, 5, 127]], np.int8)
    assert load_strided(set=[*FIRST_THREAD, "arg2 = 6"]).run(x=x)["y"].tolist() == x.tolist()


def test_loop_with_data_dependent_trip_count_is_verified(sample_loader):
    load_shifts = partial(sample_loader, "normalising_shifts", in_="m: u32 = arg0", out="n: s32 = ret")
    load_bounded = partial(load_shifts, assume="0 < m < 1024")
    assert load_bounded(expect="1024 <= m << (n & 15) < 2048 and n < 16").verify()
    assert load_bounded(expect="n < 10").verify().counterexample.inputs == {"m": "0x00000001"}


def test_possibly_infinite_loop_is_undecided():
    clauses = {
        "entry": "normalising_shifts",
        "in_": "m: u32 = arg0",
        "assume": "m < 1024",
        "expect": "m >= 0",
    }
    assert (
        isa_sim.load(DATA_DIRECTORY / "samples_sm_80.ptx", **clauses).verify(timeout=1).verdict == "undecided"
    )


def test_table_lookup_uses_initializer_and_checks_bounds(sample_loader):
    ports = {"in_": "x: e2m1 = arg0", "out": "y: s32 = ret"}
    report = sample_loader("from_table", **ports, expect="y <= 2 * x <= y").verify()
    assert report and any("initial contents of" in note and "doubled_e2m1" in note for note in report.notes)
    counterexample = (
        sample_loader("past_table", in_="x: u32 = arg0", out="y: s32 = ret", expect="y < 13")
        .verify()
        .counterexample
    )
    assert "out-of-bounds" in counterexample.message and int(counterexample.inputs["x"], 16) & 16


def test_input_buffer_can_replace_const_table(sample_loader):
    load_codebook = partial(sample_loader, "from_codebook", out="y: f32 = ret")
    assert load_codebook(
        in_=["x: u2 = arg0", "t: f32[4] = [codebook]"], expect="bits(y) == bits(t[x])"
    ).verify()
    assert load_codebook(in_="x: u2 = arg0", expect="y == 0").verify().verdict == "refuted"
    with pytest.raises(isa_sim.Error, match=r"`codebook` is in \.const memory"):
        load_codebook(in_="t: f32[2] = codebook")


def test_address_taken_struct_parameter_is_indexable(sample_loader):
    program = sample_loader(
        "from_struct",
        in_=["t: s16[8] = arg0[0:16]", "k: u3 = arg1"],
        out="y: s16 = [arg0[16:24]]",
        expect="y == t[k]",
    )
    assert program.verify()
    assert program.run(t=np.arange(8)[None] - 5, k=[3])["y"].tolist() == [-2]


def test_local_array_supports_dynamic_indexing(sample_loader):
    ports = {"in_": ["x: u8[8] = arg0", "k: u3 = arg1"], "out": "y: u32 = ret"}
    assert sample_loader("reversed_byte", **ports, expect="y == x[7 - k]").verify()
    assert sample_loader("reversed_byte", **ports, expect="y == x[k]").verify().verdict == "refuted"


def test_multiply_may_fuse_through_calls_and_memory(sample_loader):
    fused, unfused = "y == f16(a * b + c)", "y == f16(f16(a * b) + c)"
    load_program = partial(
        sample_loader,
        "scaled_then_shifted",
        in_="a: f16 = arg0",
        let=["b = f16(1 / 3)", "c = f16(-1)"],
        set=["arg1 = b", "arg2 = c"],
        out="y: f16 = ret",
    )
    for claim in (fused, unfused):
        counterexample = load_program(expect=claim).verify().counterexample
        assert any("fused" in name for name in counterexample.open)
    assert load_program(expect=f"{fused} or {unfused}").verify()


def test_barrier_without_launch_is_rejected_at_its_location(sample_loader):
    with pytest.raises(isa_sim.Error, match=r"`bar\.sync` involves other threads.*`launch`") as error_info:
        sample_loader("waiting")
    location = error_info.value.location
    assert (
        Path(location.file)
        .read_text()
        .split("\n")[location.line - 1][location.column - 1 :]
        .startswith("bar")
    )


def test_entry_is_selected_by_name_or_errors_list_choices(sample_loader):
    with pytest.raises(isa_sim.Error, match=r"(?s)several kernels or functions.*guarded"):
        sample_loader(None)
    with pytest.raises(isa_sim.Error, match="Did you mean `from_table`"):
        sample_loader("from_tabel")
    with pytest.raises(isa_sim.Error, match=r"arg0 \(32 bits\), ret \(32 bits\)"):
        sample_loader("from_table", in_="x: u4")
    assert sample_loader("_Z10from_tablej").code.steps


def load_narrowing_function(target, entry, format_name):
    return isa_sim.load(
        DATA_DIRECTORY / f"narrow_{target}.ptx",
        entry=entry,
        in_="x: f32 = arg0",
        out=f"y: {format_name} = ret",
    )


@pytest.mark.parametrize("format_name", ["e4m3", "e5m2", "e2m1"])
def test_cuda_software_conversion_equals_native_instruction(format_name):
    software, native = (
        load_narrowing_function("sm_80", format_name, format_name),
        load_narrowing_function("sm_100a", format_name, format_name),
    )
    assert [
        any(format_name in step.text.split()[0] for step in program.code.steps)
        for program in (software, native)
    ] == [
        False,
        True,
    ]
    assert compare(software, native, bits=True).verdict == "proved"


@pytest.mark.parametrize(
    ("format_name", "dtype"), [("e4m3", ml_dtypes.float8_e4m3fn), ("e5m2", ml_dtypes.float8_e5m2)]
)
def test_unsaturated_conversion_differs_from_instruction_and_matches_ml_dtypes(format_name, dtype):
    software = load_narrowing_function("sm_80", f"{format_name}_unsaturated", format_name)
    counterexample = compare(
        software, load_narrowing_function("sm_100a", format_name, format_name)
    ).counterexample
    assert abs(np.uint32(int(counterexample.inputs["x"], 16)).view(np.float32)) > ml_dtypes.finfo(dtype).max
    x = (
        ((np.arange(1 << 16, dtype=np.uint32) << 16)[:, None] + np.uint32([0, 1, 0xFFFF]))
        .view(np.float32)
        .ravel()
    )
    with np.errstate(invalid="ignore", over="ignore"):
        np.testing.assert_array_equal(
            software.run(x=x)["y"].astype(np.float32), x.astype(dtype).astype(np.float32)
        )
