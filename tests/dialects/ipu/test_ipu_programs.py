"""Verifies the bundled IPU loops with other trip counts and strides, and with off-by-one mutations."""

import re

import numpy as np
import pytest
from support.markers import mark_thorough_after

import isa_sim
from isa_sim.runtime.basic_blocks import STEP_COUNT
from isa_sim.runtime.inputs import allocate_port_array
from isa_sim.support.bundled_programs import get_bundled_paths
from isa_sim.verifier.options import Options
from isa_sim.verifier.verification import Verification

SLOT_COUNTS = {  # the number of issue slots of each loop, for n rows or vectors
    "tail_full": lambda n: 1 + 5 * n,
    "tail_half": lambda n: 2 + 4 * n,
    "tail_zero": lambda n: 2 + 2 * n,
    "zero_rows": lambda n: 1 + 5 * n,
    "packed_rows": lambda n: 9 + 8 * n,
    "full_rows": lambda n: 1 + 12 * n,
    "half_panel": lambda n: 1 + 10 * n,
    "linear_pipelined": lambda n: 8 + 2 * n,
    "linear_plain": lambda n: 1 + 4 * n,
}
PIPELINED_PROGRAMS = ("packed_rows", "linear_pipelined")  # their trip count is the row count minus 1


def read_program_text(name):
    return get_bundled_paths()[f"ipu/{name}"].read_text()


def replace_first(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def resize_program(name, row_count, loop_count=None, **strides):
    text = re.sub(r"(//@ (in|out) +\w+: \w+\[)\d+,", rf"\g<1>{row_count},", read_program_text(name))
    loop_count = row_count - (name in PIPELINED_PROGRAMS) if loop_count is None else loop_count
    text, replacement_count = re.subn(r"(set %\[(rows|rounds)\] = )\d+", rf"\g<1>{loop_count}", text)
    assert replacement_count == 1
    for stride, value in strides.items():
        text = re.sub(rf"(let {stride} = )\d+", rf"\g<1>{value}", text)
    return text


def verify_text(text, **clauses):
    return verify_without_diagnosis(isa_sim.assemble(text, **clauses))


def verify_without_diagnosis(program):
    """Verify `program` without the diagnosis, which takes longer than the refutation."""
    return Verification(program.name, program.bindings, Options()).verify_claim()


@pytest.mark.parametrize("name", [name for name in get_bundled_paths() if name.startswith("ipu/")])
def test_bundled_program_is_proved(name):
    report = isa_sim.load(name).verify()
    assert report.verdict == "proved", report
    if name[4:] in SLOT_COUNTS:
        assert re.search(r"%\[(rows|rounds)\] = \d", str(report))


@pytest.mark.parametrize("row_count", [1, 2, 7])
@pytest.mark.parametrize("name", SLOT_COUNTS)
def test_loop_is_proved_at_other_row_counts_or_reports_overread(name, row_count):
    report = verify_text(resize_program(name, row_count, in_stride=32, out_stride=32))
    if (name, row_count) == ("linear_pipelined", 1):  # a load that only increments a pointer still reads
        assert "out-of-bounds 8-byte load at 0x50060 (x + 96" in report.counterexample.message
        assert "ld64step $azeros" in report.counterexample.message
    else:
        assert report.verdict == "proved", report


@pytest.mark.parametrize("name", [name for name in SLOT_COUNTS if name not in PIPELINED_PROGRAMS])
def test_zero_trip_count_accesses_no_memory(name):
    # With empty buffers any access would be a fault.
    claim = {"out": "zero: u32 = $m15", "expect": "zero == 0"}
    text = re.sub(r"//@ expect.*", "", resize_program(name, 0))
    assert verify_text(text, **claim).verdict == "proved"
    text = re.sub(r"//@ expect.*", "", resize_program(name, 0, loop_count=1))
    assert "out-of-bounds" in verify_text(text, **claim).counterexample.message


@pytest.mark.parametrize(
    "name", ["tail_full", "tail_half", "tail_zero", "zero_rows", "full_rows", "half_panel"]
)
def test_register_strides_can_span_tile_memory(name):
    assert verify_text(resize_program(name, 2, in_stride=0x27FD8, out_stride=0x3FFE0)).verdict == "proved"


def test_packed_rows_is_proved_only_up_to_max_strides():
    assert verify_text(resize_program("packed_rows", 3, in_stride=4104, out_stride=4096)).verdict == "proved"
    # 512 does not fit a signed 10-bit field, so the pointer is decremented.
    for strides, access in [({"in_stride": 4112}, "load"), ({"out_stride": 4104}, "store")]:
        message = verify_text(resize_program("packed_rows", 3, **strides)).counterexample.message
        assert re.search(rf"out-of-bounds 8-byte {access} at .*\((left|y) - 40\d\d;.*ldst64pace", message)


@pytest.mark.parametrize("name", SLOT_COUNTS)
def test_slot_count_matches_formula(name):
    for row_count in (2, 5):
        executor = isa_sim.assemble(resize_program(name, row_count)).executor.stepping_executor
        lanes = executor.initialize_lanes(
            1, [np.zeros_like(allocate_port_array(port, 1)) for port in executor.bindings.inputs]
        )
        executor.run_to_end(lanes)
        assert executor.stepper.read_register(lanes, STEP_COUNT, 0) == SLOT_COUNTS[name](row_count)


def iter_off_by_one_mutants(name):
    """Yield (line offset from the end, text) for each count, stride, offset or selector changed by 1."""
    text = resize_program(name, 3 if name in PIPELINED_PROGRAMS else 2)
    code_pattern = r"^(?!//)[^/\n]*"
    for line in re.finditer(rf"{code_pattern}|^//@ set %.*", text, re.MULTILINE):
        if line[0].startswith("//@"):
            ends = [line.end()]
        else:
            ends = [line.start() + match.end() for match in re.finditer(r", \d+(?=;|\s*$)", line[0])]
        for end in ends:
            delta = 8 if re.search(r"stride\] =|_at\] =|last_out\] =|^(sub|add|mul)", line[0]) else 1
            line_offset = text.count("\n", 0, end) - text.count("\n")
            yield from ((line_offset, f"{text[:end]} {sign} {delta}{text[end:]}") for sign in "+-")


@pytest.mark.parametrize("name", mark_thorough_after(1, SLOT_COUNTS))
def test_off_by_one_mutants_are_detected(name):
    mutants, survivors = list(iter_off_by_one_mutants(name)), []
    assert len(mutants) >= 8
    for line, text in mutants:
        try:
            program = isa_sim.assemble(text)
        except isa_sim.Error as error:
            assert re.search(r"repeats the next \d+ bundles|takes 0 to", str(error))
            continue
        try:
            if verify_without_diagnosis(program).verdict != "refuted":
                survivors.append(line)
        except isa_sim.Error as error:
            assert "above 65,535" in error.message
    # The result of a pointer's last increment is never read.
    assert set(survivors) == {"linear_pipelined": {-1}, "packed_rows": {-6, -3}}.get(name, set())


@pytest.mark.parametrize(
    ("name", "old", "new", "expected_pattern"),
    [
        ("linear_plain", "+=, 11", "+=, 12", r"load at 0x50070 \(x \+ 112: row 1, byte 16"),
        (
            "linear_plain",
            "rounds] = 4",
            "rounds] = 5",
            r"load at 0x50180 \(x \+ 384: row 4, byte 0; .*4 rows",
        ),
        ("linear_plain", "rounds] = 4", "rounds] = 3", r"is false at r = 3, c = 0"),
        ("linear_pipelined", "$m2, 6;", "$m2, 7;", r"is false at r = 2, c = 0"),
        ("linear_pipelined", "$m2, 6;", "$m2, 5;", r"x \+ 144: row 1, byte 48.*ldst64pace"),
        ("linear_pipelined", "(12 << 10) | 6", "(12 << 10) | 7", r"store at 0x58038 \(y \+ 56.*stride 48"),
    ],
)
def test_counterexample_message_locates_mutation(name, old, new, expected_pattern):
    report = verify_text(replace_first(read_program_text(name), old, new))
    assert re.search(expected_pattern, report.counterexample.message)


def test_bank_conflict_message_names_both_accesses():
    text = replace_first(read_program_text("linear_pipelined"), "[%[in]]", "[%[in]] at 0x50000")
    message = verify_text(replace_first(text, "[%[out]]", "[%[out]] at 0x53000")).counterexample.message
    assert re.search(
        r"bank conflict.*load at 0x50060 \(x \+ 96.*store at 0x53000 \(y \+ 0.*ldst64pace", message
    )
    assert verify_text(replace_first(text, "[%[out]]", "[%[out]] at 0x54000")).verdict == "proved"


def test_documented_defects_have_counterexamples():
    double_rounding, infinite_input = isa_sim.load("ipu/f32_to_f8").verify().defects
    assert double_rounding.inputs["x"].endswith("41081000")
    assert re.search(r"(?s)actual.*0x58.*expected.*0x59", str(double_rounding))
    assert re.search(r"[7f]f800000$", infinite_input.inputs["x"]) and re.search(
        r"(?s)actual.*240.*expected", str(infinite_input)
    )
    (scale_wraparound,) = isa_sim.load("ipu/linear_tail").verify().defects
    assert scale_wraparound.inputs["scale"] == "0x20"
