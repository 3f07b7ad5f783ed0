"""Tests of text that was copied from a web page or a chat, or saved by PowerShell."""

import io
import json

import pytest
from support.markers import mark_thorough_after, needs_clang

import isa_sim
from isa_sim.cli.common import normalize_arguments
from isa_sim.frontends.pasted.markup import clean_source
from isa_sim.support import limits
from isa_sim.support.source import Source

PTX_CLAUSES = "//@ target sm_80\n//@ in x: u32 = a\n//@ out y: u32 = d\n//@ expect y == x & 15\n"
PTX_CODE = "and.b32 t, a, 255;\nand.b32 d, t, 15;\n"
AMD_CLAUSES = "//@ target gfx942\n//@ in x: u32 = v0\n//@ out y: u32 = v1\n//@ expect y == x & 15\n"
AMD_CODE = "v_and_b32 v2, 255, v0\nv_and_b32 v1, 15, v2\n"
ASM_CODE = 'asm("and.b32 %0, %1, 15;" : "=r"(d) : "r"(a));\n'
SPEC = """\
dialect: ptx
instructions:
  - syntax: nibble.b32
    summary: Extracts the low four bits.
    operands: {d: out u32, a: u32}
    body: d = a & 15
    source: none
    evidence: inferred
    examples:
      - {asm: "nibble.b32 d, 0x12;", expect: {d: 2}}
"""
PROGRAMS = {"ptx": (PTX_CLAUSES, PTX_CODE), "amd": (AMD_CLAUSES, AMD_CODE), "asm": (PTX_CLAUSES, ASM_CODE)}
TEXT_VARIANTS = {
    "fence": lambda clauses, code: f"```\n{clauses}{code}```\n",
    "clauses before fence": lambda clauses, code: f"{clauses}\n```c++\n{code}```",
    "clauses in own fence": lambda clauses, code: f"~~~\n{clauses}~~~\n~~~asm\n{code}~~~",
    "prose": lambda clauses, code: f"## Fix\nHere's the code:\n  ```ptx\n{clauses}{code}  ```\nIt masks `x`.",
    "unclosed fence": lambda clauses, code: f"```text\n{clauses}{code}",
    "non-breaking": lambda clauses, code: (clauses + code).replace(" ", "\u00a0"),
    "zero-width": lambda clauses, code: "\u200b".join(clauses + code),
}


@pytest.mark.parametrize("language", mark_thorough_after(1, PROGRAMS))
@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_pasted_text_gives_the_verdict_of_the_clean_text(language, variant):
    build_text, (clauses, code) = TEXT_VARIANTS[variant], PROGRAMS[language]
    program, clean_program = isa_sim.assemble(build_text(clauses, code)), isa_sim.assemble(clauses + code)
    assert program.verify().verdict == "proved" and len(program.code.steps) == len(clean_program.code.steps)


@needs_clang
@pytest.mark.thorough
def test_fenced_source_is_compiled_and_keeps_the_spaces_of_its_data():
    text = '```cpp\n__device__\u00a0int f(int x) { return x + sizeof("\u00a0\u200b"); }\n```\n'
    clauses = {"in_": "x: u32 = arg0", "out": "y: u32 = ret", "expect": "y == (x + 6) % 2 ** 32"}
    assert isa_sim.assemble(text, target="gfx942", **clauses).verify()


@pytest.mark.thorough
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_program_and_spec_are_decoded(encoding, tmp_path):
    spec_text = SPEC.replace(" ", "\u00a0").replace("\n", "\n\u200b")
    program_text = f"//@ spec nibble.yaml\n{PTX_CLAUSES}nibble.b32 d, a;\n"
    for name, text in (("nibble.yaml", spec_text), ("mask.ptx", program_text)):
        (tmp_path / name).write_text(f"\ufeff{text}", encoding, newline="\r\n")
    assert isa_sim.load(tmp_path / "mask.ptx").verify()


@pytest.mark.thorough
def test_utf16_standard_input_is_decoded(run_isa_sim, tmp_path):
    (tmp_path / "mask.ptx").write_text(PTX_CLAUSES + PTX_CODE, "utf-16")
    (tmp_path / "script.txt").write_text("step\r\nprint\u00a0t + 1\r\n", "utf-16")
    with (tmp_path / "mask.ptx").open("rb") as file:
        result = run_isa_sim("run", "-", "x=\u200b0x1f", "--target\u00a0sm_90", "--json", stdin=file)
    assert int(json.loads(result.stdout)["y"]["bits"], 16) == 15
    with (tmp_path / "script.txt").open("rb") as file:
        result = run_isa_sim("debug", "mask.ptx", "x=0x1234", stdin=file)
    assert result.returncode == 0 and "53" in result.stdout


def test_oversized_utf16_file_is_not_truncated(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 40)
    with pytest.raises(isa_sim.Error, match="bytes in long"):
        Source.from_stream(io.BytesIO(PTX_CODE.encode("utf-16")), "long")


def test_keyword_clauses_and_flags_are_normalized(tmp_path):
    clauses = {"target": "sm_\u200b80", "in_": "x:\u00a0u32 = a", "out": "y: u32\u202f= d"}
    assert isa_sim.assemble(PTX_CODE, expect="y\u00a0==\u00a0x & 1\u200b5", **clauses).verify()
    (path := tmp_path / "a\u00a0b.ptx").touch()
    arguments = [str(path), "--target\u00a0sm_90\u00a0--json", "-o", "c\u00a0d", "--in", "x:\u00a0u8"]
    expected = [str(path), "--target", "sm_90", "--json", "-o", "c\u00a0d", "--in", "x: u8"]
    assert list(normalize_arguments(arguments)) == expected


def test_error_location_is_that_of_the_pasted_text():
    line = "\u200ban\u200bd.b32\u00a0d,\u200ba,\u00a0missing;"
    with pytest.raises(isa_sim.Error, match="unknown register `missing`") as error_info:
        isa_sim.assemble(f"{PTX_CLAUSES}```ptx\n{line}\n```")
    location = error_info.value.location
    assert (location.line, location.column) == (6, line.index("missing") + 1)


def prefix_lines(text, template):
    return "".join(f"{template.format(number)}{line}\n" for number, line in enumerate(text.splitlines(), 9))


@pytest.mark.parametrize(("clauses", "code"), PROGRAMS.values(), ids=PROGRAMS)
@pytest.mark.parametrize(
    ("template", "message"),
    [("+", "diff markers"), ("-  ", "diff markers")]
    + [(template, "line numbers") for template in ("{} ", "{:6}\t", "{}: ", "{} | ", "{}\n")],
)
def test_line_prefixes_are_named_in_the_error(clauses, code, template, message):
    for text in (prefix_lines(clauses + code, template), clauses + prefix_lines(code, template)):
        with pytest.raises(isa_sim.Error, match=message):
            isa_sim.assemble(text)


@pytest.mark.parametrize(
    ("text", "message", "line"),
    [
        ("@@ -1,2 +1,2 @@\n mov.b32 d, a;", "diff markers", 1),
        ("__device__ void f(int& x) {\n-  g(x);\n+  h(x);\n}", "diff markers", 2),
        ("```diff\n mov.b32 t, a;\n+mov.b32 d, t;\n```", "diff markers", 3),
        ("```\nmov.b32 d, a;\n```\nadd.u32 d, d, 1;", "outside the Markdown code fence", 4),
        ("```\nmov.b32 d, a;\n```\nOr:\n```\nnot.b32 d, a;\n```", "several Markdown code blocks", 5),
        ("Use //@ expect y == 1\n```\nmov.b32 d, a;\n```", "must have its own line", 1),
    ],
)
def test_ambiguous_text_is_rejected(text, message, line):
    with pytest.raises(isa_sim.Error, match=message) as error_info:
        isa_sim.assemble(text, target="sm_80")
    assert error_info.value.location.line == line


@pytest.mark.parametrize(
    "text",
    [
        "/* Example:\n```\nf(1);\n```\n- item\n*/\nint f(int);",
        "int sum = a\n+ b\n- c;",
        "float table[] = {\n-INFINITY,\n1,\n2,\n3,\n4\n};",
        "1: setzi $m0, 1\n2: setzi $m1, 2\n",
    ],
)
def test_valid_source_is_unchanged(text):
    source = Source("valid.cu", text)
    assert clean_source(source) is source


@pytest.mark.parametrize("contents", [b"\x7fELF\x02\x01\x01\x00", PTX_CODE.encode("utf-16-le")])
def test_binary_file_is_named_in_the_error(contents, tmp_path):
    (path := tmp_path / "kernel.cubin").write_bytes(contents)
    with pytest.raises(isa_sim.Error, match=r"(?s)kernel.cubin is a binary file.*byte-order mark"):
        isa_sim.load(path, target="sm_80")
