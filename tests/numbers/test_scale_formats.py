"""The unsigned scale formats ue4m3 and ue5m3, compared with ml_dtypes and with the PTX conversions."""

import ml_dtypes
import numpy as np
import pytest

import isa_sim
from isa_sim.cli.explain import explain_topic

DTYPES = {"ue4m3": "float8_e4m3fn", "ue5m3": "float8_e5m3fnu"}
WIDEN_SCALES = "cvt.rn.f16x2.e4m3x2 y, x;"
NARROW_SCALE = "cvt.rn.satfinite.e4m3x2.f32 y, 0.0, x;"


@pytest.mark.thorough
@pytest.mark.parametrize("name", DTYPES)
def test_convert_equals_ml_dtypes(name):
    if not hasattr(ml_dtypes, DTYPES[name]):
        pytest.skip("needs ml_dtypes 0.7")
    with np.errstate(all="ignore"):
        x = np.arange(0x7C02, dtype=np.uint16).view(np.float16).astype(np.float32) * 4
        expected = x.astype(DTYPES[name])
    actual = isa_sim.convert(x, name, overflow=np.nan)
    assert actual.dtype == expected.dtype and actual.tobytes() == expected.tobytes()
    assert np.array_equal(isa_sim.convert(actual, "f32"), expected.astype(np.float32), equal_nan=True)


@pytest.mark.thorough
@pytest.mark.parametrize(("name", "max_encoding"), [("ue4m3", 0x7E), ("ue5m3", 0xFE)])
def test_negative_value_is_out_of_range(name, max_encoding):
    x = np.array([-0.0, -1, np.inf, -np.nan], np.float32)
    encodings = isa_sim.convert(x, name, saturate=True).view(np.uint8)
    assert encodings.tolist() == [0, 0, max_encoding, max_encoding + 1]
    with pytest.raises(
        isa_sim.Error, match=rf"element \[1\] is -1.0: the value is outside the range of {name}"
    ):
        isa_sim.convert(x, name)


@pytest.mark.parametrize(
    ("topic", "expected_texts"),
    [
        ("ue4m3", ["0 eeee mmm", "0x7e 448", "0x7f nan"]),
        ("ue5m3", ["eeeee mmm", "0xfe 114688", "0xff nan"]),
        ("0x38", ["ue4m3    1\n", "ue5m3    0.00390625"]),
    ],
)
def test_explain_describes_scale_format(topic, expected_texts):
    text = "\n".join(explain_topic([topic]))
    assert all(expected in text for expected in expected_texts), text


@pytest.mark.parametrize("method", ["auto", pytest.param("solver", marks=pytest.mark.thorough)])
def test_ue4m3_input_has_a_zero_top_bit(method):
    clauses = {"target": "sm_90", "in_": "x: ue4m3[2]", "out": "y: f16[2]"}
    report = isa_sim.assemble(WIDEN_SCALES, expect="y[i] == x[i]", **clauses).verify(method=method)
    assert report.verdict == "proved" and report.assumptions == ["bits(x[c]) < 128 for c in range(2)"]


@pytest.mark.thorough
@pytest.mark.parametrize("method", ["auto", "solver"])
def test_ue4m3_output_with_a_sign_bit_is_refuted(method):
    clauses = {
        "target": "sm_90",
        "in_": "x: f32",
        "out": "y: ue4m3",
        "expect": "y == ue4m3(abs(x), saturate=True)",
    }
    assert isa_sim.assemble(f"abs.f32 x, x; {NARROW_SCALE}", **clauses).verify(method=method)
    report = isa_sim.assemble(NARROW_SCALE, **clauses).verify(method=method)
    assert report.verdict == "refuted" and int(report.counterexample.inputs["x"], 16) >> 31


@pytest.mark.thorough
@pytest.mark.parametrize("engine", ["interpreter", "fused"])
def test_ue4m3_decodes_every_byte(engine):
    program = isa_sim.assemble(
        "mov.b32 y, v;", target="sm_90", in_="x: u8", set="v = f32(frombits(ue4m3, x))", out="y: f32"
    )
    encodings = np.arange(256, dtype=np.uint8)
    expected = np.where(encodings < 128, encodings.view(ml_dtypes.float8_e4m3fn).astype(np.float32), np.nan)
    assert np.array_equal(program.run(x=encodings, engine=engine)["y"], expected, equal_nan=True)


@pytest.mark.thorough
@pytest.mark.parametrize("method", ["sweep", "solver"])
def test_invalid_ue4m3_encodings_are_nan_in_claims(method):
    expectations = [
        "isnan(y) == (x >= 127)",
        "(y == frombits(ue4m3, 127)) == (x >= 127)",
        "bits(ue4m3(y)) == min(x, 127)",
        "(y > 1) == (56 < x < 127)",
        "isnan(max(y, frombits(ue4m3, x & 63))) == (x >= 127)",
    ]
    clauses = {"target": "sm_90", "in_": "x: u8", "out": "y: ue4m3", "expect": expectations}
    assert isa_sim.assemble("mov.b16 y, x;", **clauses).verify(method=method)


def test_redefined_scale_format_holds_encodings():
    custom_format = 'ue5m3 = float(exponent=5, mantissa=3, specials="fn", signed=False)'
    program = isa_sim.assemble("mov.b16 y, 0x78;", target="sm_90", format=custom_format, out="y: ue5m3")
    assert program.run()["y"].tolist() == [0x78]


@pytest.mark.thorough
def test_infer_finds_ue5m3():
    clauses = {"target": "sm_107f", "in_": "x: b16", "out": "y: bf16[2]"}
    inference = isa_sim.infer(isa_sim.assemble("cvt.rn.bf16x2.ue5m3x2 y, x;", **clauses))
    assert inference and "ue5m3" in inference.clauses[0]
