"""The `explain` command and the generated instruction reference."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support.debugger_samples import run_cli

import isa_sim
from isa_sim.cli.explain import explain_topic, manual_generator
from isa_sim.numbers.formats import FLOAT_FORMATS

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


def explain_to_text(topic, target=None):
    lines = explain_topic(topic.split(), target)
    assert max(map(len, lines)) <= 80
    return "\n".join(lines)


@pytest.mark.parametrize("name", FLOAT_FORMATS)
def test_format_range_and_value_table_match_ml_dtypes(name):
    text, dtype = (
        explain_to_text(name),
        getattr(ml_dtypes, FLOAT_FORMATS[name].dtype, FLOAT_FORMATS[name].dtype),
    )
    if name == "tf32":
        assert "0x7f7fe000" in text
        return
    for label, value in {
        "max finite": ml_dtypes.finfo(dtype).max,
        "min normal": ml_dtypes.finfo(dtype).tiny,
    }.items():
        assert float(re.search(rf"{label} +\w+ +(\S+)", text)[1].replace("...", "")) == pytest.approx(
            float(value), rel=1e-10, abs=0
        )
    cells = re.findall(r"(0x\w+) (\S+)(?=  |$)", text.split("\n\n")[-1], re.MULTILINE)
    assert len(cells) == (
        2 ** (FLOAT_FORMATS[name].width - FLOAT_FORMATS[name].signed) if FLOAT_FORMATS[name].width <= 8 else 0
    )
    for encoding, value in cells:
        expected = float(np.uint8(int(encoding, 16)).view(dtype))
        assert float(value.replace("...", "")) == pytest.approx(expected, rel=1e-10, abs=0, nan_ok=True)


@pytest.mark.parametrize(
    ("topic", "expected_text"),
    [
        ("0x6408 f16", "1024 + 8 steps of 1"),
        ("f16 0x6408", "is 1032"),
        ("0xd480e408 f16x2", "element 1, in bits 31:16\n  0xd480 in f16 is -72"),
        ("0x0001 f16", "(0 + 1 / 1024) * 2^-14"),
        ("0x8000 f16", "is -0"),
        ("0x7e00 f16", "is nan"),
        ("0.1 f16", "the nearest.\n0x2e66"),
        ("-3 u4b8", "0x5 in u4b8 is -3"),
        ("0x3c00", "f16      1\n"),
        ("0x64086408", "f16      1032, 1032"),
        ("448", "e4m3      0x7e"),
        ("prmt.b32 d, a, b, 0x5150;", "evidence   measured on H100"),
        ("lop3", "def apply_truth_table"),
        ("cvt.satfinite.rn.e4m3x2.f32", "targets    sm_89 to"),
        ("cvt", "families match"),
        ("sin.approx.f32", "undefined  NVIDIA specifies only an error bound"),
        ("v_perm_b32", "gfx942"),
        ("v_cvt_scalef32", "families match"),
        ("f16v8tof8", "ipu21"),
    ],
)
def test_explanation_contains_expected_text(topic, expected_text):
    assert expected_text in explain_to_text(topic)


@pytest.mark.parametrize(
    ("topic", "target", "expected_message"),
    [
        ("pmrt", None, "Did you mean `prmt`"),
        ("fp8", None, "several formats"),
        ("cvt.f16.f32", None, "requires a rounding modifier"),
        ("cvt.rn.satfinite.e4m3x2.f32", "sm_80", "sm_80 does not support"),
        ("prmt", "sm_9", "unknown target"),
        ("0x12345 f16x1", None, "does not fit"),
        ("1e9 f16", None, "not representable in f16"),
        ("0xzz", None, "not a number"),
        ("1 f16 f32", None, "one format"),
    ],
)
def test_invalid_topic_raises_error(topic, target, expected_message):
    with pytest.raises(isa_sim.Error, match=expected_message):
        explain_to_text(topic, target)


def test_custom_instruction_is_explained_and_traced(tmp_path):
    spec = tmp_path / "custom.yaml"
    spec.write_text(
        """
        dialect: ptx
        instructions:
          - syntax: majority.b32
            summary: Bitwise majority of three operands.
            operands: {d: out b32, a: b32, b: b32, c: b32}
            body: d = a & b | a & c | b & c
            source: This test
            evidence: inferred
        """
    )
    assert (
        "d = a & b | a & c | b & c"
        in run_cli("explain", "majority", "--spec", spec, "--target", "sm_80").stdout
    )
    program = isa_sim.assemble(
        "majority.b32 d, a, b, c;", target="sm_80", spec=spec, in_="x: b32[3] = a, b, c"
    )
    assert program.trace()[0].notes[0].details["table"] == 0xE8


def test_negative_number_is_not_parsed_as_option():
    assert run_cli("explain", "-1032", "f16").stdout.startswith("0xe408")


@pytest.mark.thorough
def test_committed_reference_matches_generated_pages():
    directory = DOCS_DIRECTORY / "instructions"
    committed_pages = {
        path.relative_to(directory).as_posix(): path.read_text("utf-8") for path in directory.rglob("*.md")
    }
    generated_pages = manual_generator.generate_pages()
    stale_pages = sorted(
        name
        for name in committed_pages | generated_pages
        if committed_pages.get(name) != generated_pages.get(name)
    )
    assert not stale_pages, f"run `{manual_generator.COMMAND}`"
