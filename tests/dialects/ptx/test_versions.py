"""`.version` and `.target` restrict a module as they do in ptxas."""

import random
import re
import subprocess

import pytest
from support.ptxas import (
    DECLARATIONS,
    find_rejected_lines,
    format_instruction,
    is_known_to_ptxas,
    needs_ptxas,
)

import isa_sim
from isa_sim import dialects

# The versions of ptxas 13.0, from the first that has sm_50.
VERSIONS = [f"{major}.{minor}" for major, count in enumerate([4, 2, 6, 9, 9, 1], 4) for minor in range(count)]
FP8_CONVERSION = ".reg .b16 h; cvt.rn.satfinite.e4m3x2.f32 h, r, r;"


def build_module(version, target, body="", attributes="", declarations=""):
    return f""".version {version}
.target {target}
.address_size 64
{declarations}
.visible .entry kernel() {attributes} {{ .reg .b32 r; .reg .b64 p;
{body}
ret; }}
"""


def get_error(text, **clauses):
    try:
        isa_sim.assemble(text, entry="kernel", **clauses)
    except isa_sim.Error as error:
        return error
    return None


def is_accepted_by_ptxas(text, architecture, directory):
    (directory / "module.ptx").write_text(text)
    command = ["ptxas", "-O0", "-arch", architecture, "module.ptx", "-o", "module.cubin"]
    command += ["--compile-only"] if ".unified" in text else []
    return subprocess.run(command, cwd=directory, capture_output=True).returncode == 0


SECTION = ".section .debug_info {{ {} }}"
# The first version of each feature, as the error messages of ptxas 13.0 state it.
FEATURES = [
    ("7.8", "sm_90", {}),
    ("8.0", "sm_90a", {}),
    ("8.1", "sm_89", {"body": FP8_CONVERSION}),
    ("8.1", "sm_90", {"body": ".reg .b16 h; cvt.rn.satfinite.f16.f32 h, r;"}),
    ("7.6", "sm_80", {"body": "bmsk.clamp.b32 r, r, r;"}),
    ("7.4", "sm_80", {"body": "ld.global.L1::evict_last.b32 r, [p];"}),
    ("7.4", "sm_80", {"body": "ld.global.L2::128B.b32 r, [p];"}),
    ("8.3", "sm_80", {"body": ".reg .b128 wide;"}),
    ("8.3", "sm_80", {"declarations": ".global .align 16 .b128 wide;"}),
    ("8.3", "sm_80", {"body": '.pragma "used_bytes_mask 0xf"; ld.global.b32 r, [p];'}),
    ("8.7", "sm_80", {"body": '.pragma "enable_smem_spilling";'}),
    ("9.0", "sm_80", {"body": '.pragma "frequency 32";'}),
    ("5.0", "sm_50", {"declarations": ".common .global .u32 x;"}),
    ("6.3", "sm_50", {"declarations": ".func f() { ret; } .func g(); .alias g, f;"}),
    ("6.4", "sm_50", {"declarations": ".func f() .noreturn { trap; }"}),
    ("9.0", "sm_80", {"declarations": ".func f() .abi_preserve 8 { ret; }"}),
    ("8.0", "sm_90", {"declarations": ".global .attribute(.unified(1, 2)) .u32 x;"}),
    ("9.0", "sm_90", {"attributes": ".reqntid 32 .reqnctapercluster 2 .blocksareclusters"}),
    ("7.0", "sm_50", {"declarations": SECTION.format("name: .b8 0")}),
    ("7.5", "sm_50", {"declarations": SECTION.format(".b8 -1")}),
]


@pytest.mark.parametrize(("version", "target", "module_parts"), FEATURES)
def test_feature_requires_its_min_version(version, target, module_parts):
    previous_version = VERSIONS[VERSIONS.index(version) - 1]
    assert get_error(build_module(version, target, **module_parts)) is None
    assert f"requires PTX ISA {version}, " in str(
        get_error(build_module(previous_version, target, **module_parts))
    )


@needs_ptxas
@pytest.mark.parametrize(("version", "target", "module_parts"), FEATURES)
def test_feature_min_version_matches_ptxas(version, target, module_parts, tmp_path):
    previous_version, architecture = VERSIONS[VERSIONS.index(version) - 1], max(target, "sm_90")
    assert is_accepted_by_ptxas(build_module(version, target, **module_parts), architecture, tmp_path)
    assert not is_accepted_by_ptxas(
        build_module(previous_version, target, **module_parts), architecture, tmp_path
    )


@pytest.mark.parametrize(
    ("version", "target", "body", "line", "column", "message"),
    [
        ("6.0", "sm_90", "", 2, 9, "`.target sm_90` requires PTX ISA 7.8"),
        ("7.8", "sm_89", FP8_CONVERSION, 6, 14, "`cvt.rn.satfinite.e4m3x2.f32` requires PTX ISA 8.1"),
        ("7.9", "sm_80", "", 1, 10, "PTX ISA 7.9 does not exist"),
        ("8.10", "sm_80", "", 1, 10, "PTX ISA 8.10 does not exist"),
        ("99.0", "sm_80", "", 1, 10, "PTX ISA 99.0 does not exist"),
        ("3.2", "sm_80", "", 1, 10, "PTX ISA 3.2 is not supported"),
        ("8", "sm_80", "", 1, 10, "expected a major and a minor number"),
        ("8.0.1", "sm_80", "", 1, 10, "expected a major and a minor number"),
        ("latest", "sm_80", "", 1, 10, "expected a major and a minor number"),
        ("8.0", "sm_80", ".version 8.1", 6, 1, "duplicate `.version`"),
        ("8.0", "sm_80, map_f64_to_f32", "", 2, 16, "not a supported architecture or option"),
    ],
)
def test_header_error_has_message_and_location(version, target, body, line, column, message):
    error = get_error(build_module(version, target, body))
    assert message in str(error) and (error.location.line, error.location.column) == (line, column)


@pytest.mark.parametrize("version", ["9.5", "9.9", "10.0", "11.2"])
def test_versions_of_future_toolkits_are_accepted(version):
    assert get_error(build_module(version, "sm_90", FP8_CONVERSION)) is None
    assert get_error(build_module(version, "sm_130", FP8_CONVERSION), target="sm_120") is None


def test_comments_and_strings_are_not_directives():
    declarations = '// .version 1.0\n/* .target sm_120 .noreturn */ .file 1 "a .version 2 .alias.cu"'
    assert get_error(build_module("6.0", "sm_70", declarations=declarations)) is None


def test_target_clause_does_not_override_header_restrictions():
    assert get_error(build_module("7.0", "sm_80"), target="sm_120a") is None
    assert get_error(build_module("6.0", "sm_30"), target="sm_90") is None
    assert get_error(build_module("7.8", "sm_90", FP8_CONVERSION), target="sm_89") is None
    for declared_target in ("sm_80", "sm_30"):
        error = get_error(build_module("8.1", declared_target, FP8_CONVERSION), target="sm_90")
        assert "`.target` does not permit" in str(error)
    assert "requires PTX ISA 8.1" in str(
        get_error(build_module("7.8", "sm_89", FP8_CONVERSION), target="sm_90")
    )


def test_user_spec_can_declare_min_version(tmp_path):
    spec = """dialect: ptx
instructions:
  - {syntax: "clear{.fast}", summary: Clears., operands: {d: out b32}, body: d = 0, source: none,
     evidence: inferred, min_version: {VERSION: fast}}
"""
    path = tmp_path / "clear.yaml"
    path.write_text(spec.replace("VERSION", "8.5"))
    assert get_error(build_module("8.4", "sm_80", "clear r;"), spec=str(path)) is None
    assert "PTX ISA 8.5" in str(get_error(build_module("8.4", "sm_80", "clear.fast r;"), spec=str(path)))
    path.write_text(spec.replace("VERSION", "new"))
    assert get_error(build_module("8.4", "sm_80"), spec=str(path)).location.line == 4


@needs_ptxas
def test_target_min_versions_match_ptxas(tmp_path):
    for target, features in dialects.get_bundled_catalog("ptx").targets.items():
        # ptxas 13.0 lacks sm_101 and sm_107, and accepts sm_88 before the manual's 9.0.
        if features["sm"] in (88, 101, 107):
            continue
        architecture, index = (
            target if features["sm"] >= 75 else "sm_75",
            VERSIONS.index(features["min_version"]),
        )
        assert is_accepted_by_ptxas(build_module(VERSIONS[index], target), architecture, tmp_path), target
        previous_version = VERSIONS[index - 1] if index else "3.2"
        assert not is_accepted_by_ptxas(build_module(previous_version, target), architecture, tmp_path), (
            target
        )


def check_form_versions(target, max_form_count, directory):
    """Assert that ptxas and the assembler accept the same versions of `max_form_count` forms per entry."""
    catalog, rng, lines = dialects.get_bundled_catalog("ptx"), random.Random(target), []
    for entry in catalog.entries:
        mnemonics = entry.mnemonics if entry.spec.body else []
        sample = rng.sample(mnemonics, min(len(mnemonics), max_form_count))
        forms = (catalog.build_form(entry, *mnemonic, target) for mnemonic in sample)
        lines += [format_instruction(form) for form in forms if form.is_legal and is_known_to_ptxas(form)]
    versions = VERSIONS[VERSIONS.index(catalog.targets[target]["min_version"]) :]
    min_versions = []
    for line in lines:
        declarations = DECLARATIONS if "r128" in line else DECLARATIONS.replace(".b128", ".b64")
        error = get_error(build_module(versions[0], target, f"{declarations} {line} end:"), launch="block=32")
        min_versions.append(re.search(r"requires PTX ISA ([\d.]+),", str(error))[1] if error else versions[0])
    assert len(set(min_versions)) > 1
    for version in versions:
        expected = {index for index, min_version in enumerate(min_versions) if min_version > version}
        # The line with index -1 declares the .b128 registers.
        rejected = find_rejected_lines(lines, target, directory, version) - {-1}
        assert [(version, lines[index]) for index in expected ^ rejected] == []


@needs_ptxas
@pytest.mark.parametrize("target", ["sm_53", "sm_89"])
def test_min_versions_of_sampled_forms_match_ptxas(target, tmp_path):
    check_form_versions(target, 6, tmp_path)


@needs_ptxas
@pytest.mark.slow
@pytest.mark.parametrize(
    "target", ["sm_50", "sm_53", "sm_61", "sm_72", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100a"]
)
def test_min_versions_of_all_forms_match_ptxas(target, tmp_path):
    check_form_versions(target, 1 << 16, tmp_path)
