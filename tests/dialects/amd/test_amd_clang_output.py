"""Verifies and runs unedited `clang -S` output."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import isa_sim

DATA_DIRECTORY = Path(__file__).parents[2] / "data" / "clang_amd"
FILE_STEMS = ["gfx942", "gfx950", "gfx1201", "gfx1201_halves", "gfx1250"]
SCALE_PORT = "s: f32 = arg1"
CLAIMS = {
    "nibbles": (["x: u4b8[8] = arg0"], "y: f16[4] = ret", "y[i] == x[[0, 4, 1, 5][i]]"),
    "to_bf16": (["x: f32[2] = arg0"], "y: bf16[2] = ret", "y[i] == bf16(x[i])"),
    "scale_from_f16": (["x: f16[2] = arg0", SCALE_PORT], "y: f32[2] = ret", "y[i] == f32(x[i] * s)"),
    "from_s8": (["x: s8[4] = arg0"], "y: f32[4] = ret", "y[i] == x[i]"),
    "to_s8": (["x: f32 = arg0"], "y: s8 = ret", "y == s8(x, saturate=True, nan=-128)"),
    "choose": (
        ["a: f16 = arg0", "b: f16 = arg1"],
        "y: f16 = ret",
        "y == (f16(a * b + 3) if a > b else -abs(b))",
    ),
    "to_e5m2": (["x: f16 = arg0"], "y: e5m2 = ret", "y == e5m2(x)"),
    "from_e4m3": (["x: e4m3 = arg0"], "y: f32 = ret", "y == x"),
    "to_e4m3": (["x: f32 = arg0"], "y: e4m3 = ret", "y == e4m3(x, saturate=True)"),
    "normalise": (["x: u3 = arg0"], "y: u32 = ret", "y == [0, 3, 2, 2, 1, 1, 1, 1][x]"),
    "quantise": (
        ["x: f32[2] = arg0", SCALE_PORT],
        "y: BF8[2] = ret",
        "y[i] == BF8(f32(x[i] * s), saturate=True, nan=-57344)",
    ),
    "from_high_bf8": (["x: BF8[4] = arg0"], "y: f32[2] = ret", "y[i] == x[2 + i]"),
    "through_memory": (["x: s8[4] = [arg0]"], "y: f32[4] = [arg1]", "y[i] == x[i]"),
    "table": (["x: e2m1 = arg0"], "y: f32 = ret", "y == abs(x)"),
    "byte_table": (["x: u3 = arg0"], "y: s32 = ret", "y == [-127, -104, 10, 13, 34, 65, 92, 113][x]"),
    "neighbours": (["x: u32 = arg0"], "y: u32 = ret", "y == at(x, lane ^ 2) ^ at(x, lane ^ 1)"),
}


def load_function(file_stem, entry, inputs=(), output=None, claim=None):
    target = file_stem.partition("_")[0]
    bf8 = "e5m2fnuz" if target == "gfx942" else "e5m2"
    output, claim, *inputs = (text and text.replace("BF8", bf8) for text in (output, claim, *inputs))
    return isa_sim.load(
        DATA_DIRECTORY / f"{file_stem}.s", target=target, entry=entry, in_=inputs, out=output, expect=claim
    )


@pytest.mark.parametrize("file_stem", FILE_STEMS)
@pytest.mark.parametrize("entry", CLAIMS)
def test_compiled_function_is_proved(file_stem, entry):
    assert load_function(file_stem, entry, *CLAIMS[entry]).verify()


def test_scaled_conversion_builtins_are_proved():
    claim_template = "s != 4 or isnan(x[i]) or y[i] == {}(x[i] / 4, saturate=True)"
    assert load_function(
        "gfx950",
        "to_fp6",
        ["x: f16[32] = arg0", SCALE_PORT],
        "y: e2m3[32] = ret",
        claim_template.format("e2m3"),
    ).verify()
    assert load_function(
        "gfx950",
        "to_fp4",
        ["x: f32[4] = arg0", SCALE_PORT],
        "y: e2m1[4] = ret",
        claim_template.format("e2m1"),
    ).verify()
    claim = "y[i] == f32(x[i] * at(s[0], 16 + lane % 16)) or lane >= 16"
    assert load_function(
        "gfx1250", "from_fp6", ["x: e2m3[16] = arg0", "s: e8m0[4] = arg1"], "y: f32[16] = ret", claim
    ).verify()


@pytest.mark.parametrize(
    ("file_stem", "verdict"),
    [("gfx942", "refuted"), ("gfx950", "proved"), ("gfx1201", "refuted"), ("gfx1250", "proved")],
)
def test_multiplication_by_fma_mix_loses_negative_zero(file_stem, verdict):
    claim = "not iszero(x[i]) or y[i] == f16(f32(x[i] * s))"
    assert (
        load_function(file_stem, "scale_to_f16", ["x: f32[2] = arg0", SCALE_PORT], "y: f16[2] = ret", claim)
        .verify()
        .verdict
        == verdict
    )


@pytest.mark.parametrize("file_stem", ["gfx950", "gfx1250"])
def test_false_claim_about_divergent_code_is_refuted(file_stem):
    report = load_function(
        file_stem, "to_e4m3", ["x: f32 = arg0"], "y: e4m3 = ret", "y == e4m3(x, overflow=nan)"
    ).verify()
    assert report.verdict == "refuted"
    assert abs(np.uint32(int(report.counterexample.inputs["x"], 16)).view(np.float32)) > 464


# The unspecified upper bits of the argument pass through a shift.
@pytest.mark.filterwarnings("ignore::isa_sim.OpenValueWarning")
@pytest.mark.parametrize(
    ("file_stem", "engine"),
    [("gfx950", "interpreter"), pytest.param("gfx1250", "fused", marks=pytest.mark.thorough)],
)
def test_divergent_code_matches_numpy(file_stem, engine):
    values = np.random.default_rng(0).permutation(256).astype(np.uint8)[:201].view(ml_dtypes.float8_e4m3fn)
    actual = load_function(file_stem, "from_e4m3", *CLAIMS["from_e4m3"]).run(x=values, engine=engine)["y"]
    np.testing.assert_array_equal(actual, values.astype(np.float32))


@pytest.mark.parametrize("file_stem", ["gfx950", "gfx1250"])
def test_divergent_loop_matches_python(file_stem):
    x = np.arange(75, dtype=np.uint8) % 8
    actual = load_function(file_stem, "normalise", *CLAIMS["normalise"]).run(x=x)["y"]
    assert actual.tolist() == [4 - int(n).bit_length() if n else 0 for n in x]


@pytest.mark.parametrize("file_stem", FILE_STEMS)
def test_atomic_addition_returns_the_previous_value(file_stem):
    ports = {"in_": "before: u32 = [arg0]", "out": ["after: u32 = [arg0]", "y: u32 = ret"]}
    claim = "y == before and after == (before + 1) % 2 ** 32"
    assert isa_sim.load(
        DATA_DIRECTORY / f"{file_stem}.s", entry="fetch_and_add", expect=claim, **ports
    ).verify()


def test_only_a_reachable_unsupported_instruction_is_an_error():
    text = (DATA_DIRECTORY / "gfx950.s").read_text().replace("flat_atomic_add", "image_atomic_add")
    assert isa_sim.assemble(text, entry="table").code.steps
    with pytest.raises(isa_sim.Error, match=r":\d+:2: .*image_atomic_add") as error_info:
        isa_sim.assemble(text, entry="fetch_and_add")
    assert "image_atomic_add" in error_info.value.location.text


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ({}, "entry is ambiguous(?s:.*)nibbles, to_bf16"),
        ({"entry": "nibles"}, "Did you mean `nibbles`"),
        ({"entry": "table", "target": "gfx942"}, "compiled for gfx950"),
        ({"entry": "quantise", "in_": "s: f32 = arg1"}, "depends on the size of `arg0`"),
    ],
)
def test_invalid_entry_target_or_argument_is_an_error(clauses, message):
    with pytest.raises(isa_sim.Error, match=message):
        isa_sim.load(DATA_DIRECTORY / "gfx950.s", **{"target": "gfx950"} | clauses)
