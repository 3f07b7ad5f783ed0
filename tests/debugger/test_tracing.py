"""Traces: values, provenance, notes, default inputs and output formats."""

import json
import random

import ml_dtypes
import numpy as np
import pytest
from support.debugger_samples import LANES, LOOP, NIBBLES, run_cli

import isa_sim
from isa_sim.debugger.permutation_notes import synthesize_expression
from isa_sim.runtime.array_storage import get_storage
from isa_sim.support import bundled_programs


def assemble_ptx(code, **clauses):
    return isa_sim.assemble(code, target="sm_90", **clauses)


def format_provenance(value):
    return [str(bit_range) for bit_range in value.origins]


def test_magic_number_trace_shows_f16_values_and_provenance():
    lop3_step, sub_step = isa_sim.assemble(NIBBLES).trace(x=0x000F0003)[1:]
    assert (lop3_step["pair"].bits, lop3_step["pair"].type, lop3_step["pair"].values) == (
        0x640F6403,
        "f16x2",
        ["1027", "1039"],
    )
    assert format_provenance(lop3_step["pair"]) == [
        "31:20 = 0x640",
        "19:16 = x[4]",
        "15:4 = 0x640",
        "3:0 = x[0]",
    ]
    assert format_provenance(sub_step["pair"]) == ["31:16 = computed from x[4]", "15:0 = computed from x[0]"]
    assert sub_step.notes[1].text == "element 1: 1039 - 1032 = 7, exact in f16"


def test_provenance_names_partial_elements_and_inverted_bits():
    step = assemble_ptx("shr.b16 t, w, 9; xor.b16 d, t, 4;", in_="x: u8[2] = w", out="y: b16 = d").trace()[1]
    assert format_provenance(step["d"]) == [
        "15:7 = 0",
        "6:3 = x[1] bits 7:4",
        "2 = ~x[1] bit 3",
        "1:0 = x[1] bits 2:1",
    ]


def test_provenance_treats_mask_register_as_constant():
    step = assemble_ptx(
        "mov.b32 m, 15; shl.b32 m, m, 4; and.b32 d, w, m;", in_="x: u4[8] = w", out="y: b32 = d"
    ).trace()[2]
    assert format_provenance(step["d"]) == ["31:8 = 0", "7:4 = x[1]", "3:0 = 0"]


def test_uninitialized_register_has_unspecified_provenance():
    assert format_provenance(
        assemble_ptx(".reg .b32 u, d; mov.b32 d, u;", out="y: b32 = d").trace()[0]["d"]
    ) == ["31:0 = unspecified (u)"]


def test_data_dependent_selector_note_lists_selected_bytes():
    program = assemble_ptx("prmt.b32 d, 0x33221100, 0x77665544, s;", in_="x: u4[4] = s", out="y: b32 = d")
    step = program.trace(x=[7, 0, 2, 5])[0]
    sources = ["0x77665544 byte 3", "0x33221100 byte 0", "0x33221100 byte 2", "0x77665544 byte 1"]
    assert step.notes[0].details["moves"] == [
        f"byte {index} <- {source}" for index, source in enumerate(sources)
    ]
    # No byte of the table has bit 3 or bit 7.
    assert format_provenance(step["d"])[-3:] == [
        "6:4 = computed from x[0]",
        "3 = 0",
        "2:0 = computed from x[0]",
    ]


def test_synthesized_expression_matches_every_truth_table():
    for table in range(256):
        assert eval(synthesize_expression(table).format(0xF0, 0xCC, 0xAA)) & 0xFF == table


@pytest.mark.parametrize("table", [0xEA, 0x6A, 0xCA, 0x96, 0x01, 0xF0, 0x00, 0xFF])
def test_lop3_note_recovers_truth_table_from_graph(table):
    step = assemble_ptx(
        f"lop3.b32 d, a, b, c, {table};", in_="x: b32[3] = a, b, c", out="y: b32 = d"
    ).trace()[0]
    assert step.notes[0].details["table"] == table


@pytest.mark.parametrize(
    ("instruction", "value", "expected_note"),
    [
        ("cvt.rn.f16.f32", "2049", "d: 2049 rounds to 2048\nbetween 2048 and 2050: ties to even"),
        ("cvt.rn.f16.f32", "2049.5", "d: 2049.5 rounds to 2050\nbetween 2048 and 2050: round to nearest"),
        ("cvt.rm.f16.f32", "-2049", "d: -2049 rounds to -2050\nbetween -2050 and -2048: round down"),
        ("cvt.rn.f16.f32", "65520", "d: 65520 exceeds the maximum f16, 65504"),
        ("cvt.rn.f16.f32", "-inf", "d: -inf, which needs no rounding"),
        ("cvt.rzi.s16.f32", "-2.75", "d: -2.75 rounds to -2\nbetween -3 and -2: round toward zero"),
    ],
)
def test_rounding_note_describes_result_and_reason(instruction, value, expected_note):
    step = assemble_ptx(f".reg .b16 d; {instruction} d, a;", in_="x: f32 = a").trace(x=value)[0]
    assert [note.text for note in step.notes] == [expected_note]


def test_rounding_note_bounds_and_result_match_ml_dtypes():
    e4m3_values = np.arange(127, dtype=np.uint8).view(ml_dtypes.float8_e4m3fn).astype(float)
    program = assemble_ptx("cvt.rn.satfinite.e4m3x2.f32 d, 0.0, a;", in_="x: f32 = a")
    for value in np.float32(2) ** np.random.default_rng(0).uniform(-11, 8.7, 40).astype(np.float32):
        details, upper_index = program.trace(x=value)[0].notes[0].details, np.searchsorted(e4m3_values, value)
        assert (float(details["lower"]), float(details["upper"])) == (
            e4m3_values[upper_index - 1],
            e4m3_values[upper_index],
        )
        assert float(details["rounded"]) == float(value.astype(ml_dtypes.float8_e4m3fn))


def test_each_of_32_packed_elements_has_rounding_note():
    step = isa_sim.load("ck/f16_to_fp6_gfx950").trace()[0]
    assert [note.details["element"] for note in step.notes] == [f"element {index}" for index in range(32)]
    assert [float(note.details["rounded"]) for note in step.notes] == list(
        map(float, step["v20..v25"].values)
    )


def test_memory_accesses_are_labeled_with_elements():
    trace = isa_sim.assemble(LOOP.format(count=3)).trace(x=[1, 2, 3])
    accesses = [
        (value.role, value.name, value.values)
        for step in trace
        for value in step.data
        if value.role in ("load", "store")
    ]
    assert accesses[2:4] == [("load", "x[1]", ["2"]), ("store", "y[1]", ["2"])]
    assert trace[4]["p"].annotation == "-> x + 4"
    assert format_provenance(trace.outputs[0])[:2] == ["47 = x[2] bit 31", "46:32 = computed from x[2]"]


def test_nan_sign_bit_has_computed_provenance():
    trace = isa_sim.assemble(LOOP.format(count=2)).trace(x=[1, -np.nan])
    assert format_provenance(trace.outputs[0])[0] == "31:16 = computed from x[1]"


def test_provenance_follows_bits_across_lanes():
    step = isa_sim.assemble(LANES).trace(x=np.arange(256, dtype=np.uint8).reshape(64, 4), lane=5)[3]
    assert step["v1"].values == ["19", "18", "17", "16"]
    assert format_provenance(step["v1"])[0] == "31:24 = x[0] in lane 4"


def test_guarded_or_masked_step_is_marked_skipped():
    guarded_step = assemble_ptx("setp.eq.u32 p, a, 1; @p mov.b32 d, 7;", in_="x: u32 = a").trace(x=2)[1]
    masked_program = isa_sim.assemble("s_mov_b64 exec, 1\nv_mov_b32 v0, 7", target="gfx942")
    for step in (guarded_step, masked_program.trace(lane=1)[1]):
        assert step.notes[0].text.startswith("skipped")
        assert not [value for value in step.data if value.role == "write"]
    assert masked_program.trace(lane=0)[1]["v0"].bits == 7


def test_fault_terminates_trace():
    trace = isa_sim.assemble(LOOP.format(count=2).replace("n, 2", "n, 3")).trace()
    assert "out-of-bounds 4-byte load" in trace[-1].fault
    assert (len(trace), trace.outputs) == (18, [])


def test_truncated_trace_still_evaluates_claim():
    trace = isa_sim.assemble(LOOP.format(count=40)).trace(steps=5)
    assert (len(trace), trace.left_out) == (5, 316)
    assert [check.holds for check in trace.checks] == [True]


@pytest.mark.parametrize(
    ("code", "clauses"),
    [
        ("", {}),
        ("", {"in_": "x: u8[0] = [p]", "out": "y: u8[0] = [q]"}),
        ("ret;", {"in_": "x: u32 = r", "out": "y: u32 = r", "expect": "y == x"}),
        ("mov.b32 d, r;", {"format": "t = [0, 1.5, -2, nan]", "in_": "x: t[16] = r", "out": "y: t[16] = d"}),
        ("", {"in_": "x: u8[1500] = [p]", "expect": "all(x[j] < 255 or x[j] > 3 for j in range(1500))"}),
        ("add.u32 r, r, 1;" * 1500, {"in_": "x: u32 = r", "out": "y: u32 = r", "expect": "y != x"}),
    ],
    ids=["empty program", "empty ports", "no writes", "table format", "deep claim", "long dependency chain"],
)
def test_edge_case_programs_render_in_all_outputs(code, clauses):
    program = assemble_ptx(f".reg .b64 p, q; .reg .b32 r, d; {code}", **clauses)
    trace = program.trace(steps=3)
    assert [check.holds for check in trace.checks] == [True] * ("expect" in clauses)
    assert "on sm_90" in repr(trace)
    assert "sm_90" in trace.html()
    assert program.debug().execute("continue").startswith("The program has ended")


def test_default_inputs_replace_only_elements_that_violate_assumptions():
    program = assemble_ptx("mov.b32 d, w;", in_="x: u4[8] = w", assume="x[2] > 13")
    values = program.trace()[0]["w"].values
    assert values[2] in ("14", "15")
    assert values[3:] == ["3", "4", "5", "6", "7"]
    assert [check.holds for check in program.trace(x=0).checks] == [False]


@pytest.mark.parametrize(
    ("keywords", "expected_message"),
    [
        ({"z": 1}, "unknown input `z`"),
        ({"x": [1, 2]}, "takes 8 elements"),
        ({"x": 1 << 32}, "does not fit"),
        ({"x": np.zeros(8, np.float32)}, "takes an array of"),
        ({"x": {}}, "takes an array of"),
        ({"lane": 1}, "`lane` must be between 0 and 0, got 1"),
        ({"open": {"missing": 1}}, "no unspecified value named `missing`"),
        ({"counterexample": 3}, "counterexample"),
        ({"steps": 0}, "positive integer, got 0"),
    ],
)
def test_invalid_trace_arguments_raise_error(keywords, expected_message):
    with pytest.raises(isa_sim.Error, match=expected_message):
        isa_sim.assemble(NIBBLES).trace(**keywords)


def assert_trace_matches_run(name):
    """Assert that the trace of program `name` has the outputs of `run`, and correct provenance."""
    program = isa_sim.load(name)
    trace = program.trace(steps=200)
    initial_state, inputs = trace.run.initial_state, {}
    for port in program.bindings.inputs:
        inputs |= {
            port.format_label(index): encoding
            for index, encoding in enumerate(initial_state.get_encodings(port, 0))
        }
    for value in (value for step in trace for value in step.data):
        assert sum(bit_range.high - bit_range.low + 1 for bit_range in value.origins) == value.width
        for bit_range in value.origins:
            mask = (1 << bit_range.high - bit_range.low + 1) - 1
            if bit_range.kind == "constant":
                assert value.bits >> bit_range.low & mask == int(bit_range.text, 0)
            elif bit_range.kind == "input" and " in lane " not in bit_range.text:
                xor_mask = mask * bit_range.text.startswith("~")
                assert (
                    value.bits >> bit_range.low & mask
                    == inputs[bit_range.sources[0]] >> bit_range.source_low & mask ^ xor_mask
                )
    assert max(map(len, trace.format_lines())) <= 80
    if trace.fault:
        return
    results = program.run(**{port.name: array for port, array in initial_state.inputs.items()})
    for port, value in zip(program.bindings.outputs, trace.outputs, strict=True):
        encodings = get_storage(port.format).unpack_encodings(results[port.name][:1])
        assert (
            value.bits
            == sum(encoding << index * port.format.width for index, encoding in enumerate(encodings))
            % 2**value.width
        )


def list_single_thread_programs():
    return [name for name in bundled_programs.get_bundled_paths() if not name.startswith("kernels/")]


def sample_bundled_programs():
    """Return three pseudo-random program names from each directory of bundled programs."""
    names = list_single_thread_programs()
    random.Random(0).shuffle(names)
    directories = sorted({name.partition("/")[0] for name in names})
    return [
        name
        for directory in directories
        for name in [name for name in names if name.startswith(f"{directory}/")][:3]
    ]


@pytest.mark.filterwarnings("ignore::isa_sim.OpenValueWarning")
@pytest.mark.parametrize("name", sample_bundled_programs())
def test_sampled_bundled_program_trace_matches_run(name):
    assert_trace_matches_run(name)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::isa_sim.OpenValueWarning")
@pytest.mark.parametrize("name", list_single_thread_programs())
def test_every_bundled_program_trace_matches_run(name):
    assert_trace_matches_run(name)


def test_trace_command_prints_json_lines_and_escapes_control_characters():
    header, *steps, summary = map(
        json.loads, run_cli("trace", "-", "x=0x10", "--json", stdin_text=NIBBLES).stdout.splitlines()
    )
    assert (header["inputs"][0]["bits"], summary["outputs"][0]["values"]) == ("0x00000010", ["-8", "-8"])
    assert [step["line"] for step in steps] == [5, 6, 7]
    text = run_cli("trace", "-", stdin_text=NIBBLES.replace("bias;", "/* \x1b[2J */ bias;")).stdout
    assert "f16x2: 1024, 1028" in text
    assert "\x1b" not in text
