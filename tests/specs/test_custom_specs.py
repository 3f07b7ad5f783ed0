"""Tests of user-defined spec files."""

import sys

import pytest

import isa_sim
from isa_sim.testing import assert_examples

SPEC = """\
dialect: ptx
instructions:
  - syntax: twice{.sat}.<type>
    summary: Doubles.
    choices: {type: [u16, u32]}
    operands: {d: out type, a: type}
    body: |
      d = min(2 * a, D.max) if sat else 2 * a
    source: none
    evidence: inferred
    examples:
      - {asm: "twice.sat.u16 d, 0x9000;", expect: {d: 0xffff}}
"""


def get_new_syntax_message(first_version):
    """Return the error for syntax that Python parses only from `first_version` on."""
    return "not part of the language" if sys.version_info >= first_version else "invalid syntax"


@pytest.fixture
def spec_verifier(tmp_path):
    def verify_with_spec(spec, code="twice.u32 d, a;"):
        (tmp_path / "custom.yaml").write_text(spec)
        clauses = {"in_": "a: u32", "out": "d: u32", "expect": "d == 2 * a % 2 ** 32"}
        return isa_sim.assemble(code, target="sm_90", spec=tmp_path / "custom.yaml", **clauses).verify()

    return verify_with_spec


def test_editing_spec_changes_verdict(spec_verifier):
    assert (spec_verifier(SPEC).verdict, spec_verifier(SPEC).evidence) == ("proved", "inferred")
    assert spec_verifier(SPEC.replace("else 2 * a", "else 3 * a")).verdict == "refuted"


def test_custom_entry_overrides_bundled_entry_only_in_its_program(spec_verifier):
    assert spec_verifier(
        SPEC.replace("twice{.sat}", "popc{.sat}").replace("u16, u32", "b32"), "popc.b32 d, a;"
    )
    assert isa_sim.assemble("popc.b32 d, 7;", target="sm_90", out="d: u32", expect="d == 3").verify()


def test_failing_example_reports_its_line(tmp_path):
    (path := tmp_path / "custom.yaml").write_text(SPEC.replace("0xffff", "0x2000"))
    with pytest.raises(AssertionError, match=r"custom\.yaml:12:9: this example fails"):
        assert_examples(path)


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("summary", "sumary", 4, "unknown key `sumary`"),
        ("D.max) if", "D.max)) if", 8, "brackets"),
        ("min(", "mni(", 8, "unknown name `mni`"),
        ("d = min", "import os; d = min", 8, "not part of the language"),
        ("d = min", "lazy import os; d = min", 8, get_new_syntax_message((3, 15))),
        ("d = min", "type t = u8; d = min", 8, "not part of the language"),
        ("D.max", "format(t'u{16}').max", 8, get_new_syntax_message((3, 14))),
        ("else 2 * a", "else format(f'u{16:x}').max", 8, "takes no `:` or `!`"),
        ("else 2 * a", "else format(f'{type!r}').max", 8, "takes no `:` or `!`"),
        (
            "instructions:",
            "functions: 'def f(a, /, b): return a'\ninstructions:",
            2,
            "only positional-or-keyword parameters",
        ),
        ("else 2 * a", "else f32(a)", 6, "expected an integer"),
        ("a: type", "a: f61", 6, "unknown format"),
        ("{type:", "{typo:", 3, "`type` is not defined in `choices` or `sets`"),
        ("inferred", "measured", 10, "requires the device name in `chip`"),
        ("source: none", "source: [", 11, "invalid YAML"),
        ("Doubles.", "&a [1]\n    chip: *a", 5, "YAML aliases are not supported"),
        ("dialect: ptx", "dialect: ptx\nversion: 3", 2, "invalid value for `version`.* 2"),
        ("    source: none", "    source: none\n    source: none", 10, "duplicate key `source`"),
        ("ptx", "amd", 1, "dialect is `ptx`"),
    ],
)
def test_spec_error_reports_its_line(spec_verifier, old, new, line, message):
    with pytest.raises(isa_sim.Error, match=message) as exception_info:
        spec_verifier(SPEC.replace(old, new))
    assert (
        exception_info.value.location.file.endswith("custom.yaml")
        and exception_info.value.location.line == line
    )


def test_yaml_python_tag_is_not_executed(spec_verifier, tmp_path):
    marker = tmp_path / "ran"
    assert spec_verifier(SPEC.replace("Doubles.", f"!!python/object/apply:os.mkdir {marker}"))
    assert not marker.exists()
