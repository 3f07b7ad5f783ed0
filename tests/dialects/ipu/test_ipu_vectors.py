"""Compares IPU conversions with Graphcore's test vectors, and with ml_dtypes on all inputs."""

import json
from functools import cache
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import isa_sim

CASES = json.loads((Path(__file__).parents[2] / "data" / "ipu_vectors.json").read_text())["cases"]
FORMATS = {"F143": (3, ml_dtypes.float8_e4m3fnuz), "F152": (0, ml_dtypes.float8_e5m2fnuz)}

# For each operation: the widths of its input and output, and the instructions with their lane counts.
CONVERSIONS = {
    "f16tof8": (16, 8, {"f16v8tof8 $a4:5, $a0:3": 8, "f16v2tof8 $a4, $a0": 2}),
    "f8tof16": (8, 16, {"f8v4tof16 $a4:5, $a0": 4, "f8v2tof16 $a4, $a0": 2}),
    "f32tof16": (32, 16, {"f32v4tof16 $a4:5, $a0:3": 4, "f32v2tof16 $a4, $a0:1": 2, "f32tof16 $a4, $a0": 1}),
    "f16tof32": (16, 32, {"f16v2tof32 $a4:5, $a0": 2, "f16tof32 $a4, $a0": 1}),
}
# A sticky bit for the low mantissa bits prevents double rounding in the conversion through f16.
ROUNDED_ONCE = """
    f32mul $a0, $a0, $a1
    setzi $a1, 0x7fff; andc $a2, $a0, $a1; f32cmpne $a0, $a0, $a2
    setzi $a1, 0x8000; and $a0, $a0, $a1; or $a0, $a0, $a2
    f32tof16 $a0, $a0; f16v2tof8 $a0, $a0
"""


@cache
def assemble_program(text):
    return isa_sim.assemble(text, target="ipu21")


def build_control_registers(case, nanoo):
    nfmt = FORMATS[case.get("format", "F143")][0]
    return {"$FP_NFMT": nfmt, "$FP_SCL": case.get("fp_scl", 0), "$FP_CTL.NANOO": int(nanoo)}


def list_nanoo_settings(case):
    return [False, True] if case["nanoo"] is None else [case["nanoo"]]


def test_all_vendor_cases_have_tested_operation():
    assert len(CASES) == 385
    assert {case["op"] for case in CASES} == {*CONVERSIONS, "cast_f32_to_f8"}


@pytest.mark.parametrize(
    ("operation", "text"),
    [(operation, text) for operation in CONVERSIONS for text in CONVERSIONS[operation][2]],
)
def test_conversion_matches_vendor_vectors_in_every_lane(operation, text):
    in_width, out_width, lane_counts = CONVERSIONS[operation]
    for case in (case for case in CASES if case["op"] == operation):
        for nanoo in list_nanoo_settings(case):
            for lane in range(lane_counts[text]):
                registers = {"$a0:3": int(case["input"], 16) << lane * in_width} | build_control_registers(
                    case, nanoo
                )
                actual = isa_sim.Memory().call(assemble_program(text), registers)["$a4:5"] >> lane * out_width
                actual &= (1 << out_width) - 1
                assert (
                    actual & 0x7FFF > 0x7C00
                    if case["expected"] == "nan"
                    else actual == int(case["expected"], 16)
                ), case


def test_f32_to_f8_cast_matches_vendor_vectors():
    for case in (case for case in CASES if case["op"] == "cast_f32_to_f8"):
        for nanoo in list_nanoo_settings(case):
            registers = {"$a0": int(case["input"], 16), "$a1": np.float32(2.0 ** -case["metadata_scale"])}
            result = isa_sim.Memory().call(
                assemble_program(ROUNDED_ONCE), registers | build_control_registers(case, nanoo)
            )
            assert result["$a0"] & 0xFF == int(case["expected"], 16), case


def build_converter(text, input_port, output_port):
    ports = [input_port, "nfmt: u2 = $FP_NFMT", "k: s6 = $FP_SCL", "nanoo: u1 = $FP_CTL.NANOO"]
    program = isa_sim.assemble(text, target="ipu21", in_=ports, out=output_port)

    def convert_array(x, **modes):
        return program.run(x=x, **{name: np.full(len(x), value) for name, value in modes.items()})["y"]

    return convert_array


@pytest.mark.parametrize("name", FORMATS)
def test_f16_to_f8_matches_ml_dtypes_for_all_inputs_and_scales(name):
    nfmt, dtype = FORMATS[name]
    convert_array = build_converter("f16v8tof8 $a4:5, $a0:3", "x: f16[8] = $a0:3", "y: b8[8] = $a4:5")
    x = np.arange(1 << 16).astype(np.uint16).view(np.float16).reshape(-1, 8)
    max_finite = float(ml_dtypes.finfo(dtype).max)
    for scale in range(-32, 32):
        with np.errstate(invalid="ignore"):
            exact = x.astype(np.float32) * np.float32(2.0**scale)
            saturated = np.where(np.isinf(exact), exact, exact.clip(-max_finite, max_finite))
        for nanoo, value in enumerate([saturated, exact]):
            assert np.array_equal(
                convert_array(x, nfmt=nfmt, k=scale, nanoo=nanoo), value.astype(dtype).view(np.uint8)
            ), scale


@pytest.mark.filterwarnings("ignore::isa_sim.OpenValueWarning")
@pytest.mark.parametrize("name", FORMATS)
def test_f8_to_f16_matches_ml_dtypes_for_all_inputs_and_scales(name):
    nfmt, dtype = FORMATS[name]
    convert_array = build_converter("f8v4tof16 $a0:1, $a2", "x: b8[4] = $a2", "y: f16[4] = $a0:1")
    x = np.arange(256).astype(np.uint8).reshape(-1, 4)
    for scale in range(-32, 32):
        exact = x.view(dtype).astype(np.float64) * 2.0**scale
        saturated = exact.clip(-65504, 65504).astype(np.float16)
        for nanoo, expected in enumerate([saturated, np.where(abs(exact) >= 65520, np.nan, saturated)]):
            actual, is_finite = convert_array(x, nfmt=nfmt, k=scale, nanoo=nanoo), ~np.isnan(expected)
            assert np.array_equal(actual, expected, equal_nan=True), scale
            assert np.array_equal(np.signbit(actual[is_finite]), np.signbit(expected[is_finite]))
