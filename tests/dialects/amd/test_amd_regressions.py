"""Verifies ordinary compiler output, and the source files that it comes from."""

import shlex
import subprocess
from pathlib import Path

import pytest
import yaml
from support.markers import needs_clang

import isa_sim

CASES = yaml.load((Path(__file__).parents[2] / "data" / "amd_regressions.yaml").read_text(), yaml.CSafeLoader)


def parse_flags(name):
    """Return the keyword arguments of `isa_sim.load` for the command-line flags of the case `name`."""
    words, clauses = shlex.split(CASES[name].get("flags", "")), {}
    for flag, value in zip(words[::2], words[1::2], strict=True):
        clauses.setdefault(flag.removeprefix("--"), []).append(value)
    return clauses


def list_cases(*suffixes):
    return [name for name in CASES if name.endswith(suffixes)]


@pytest.mark.parametrize("name", list_cases(".s"))
def test_assembly_is_proved(name):
    assert isa_sim.assemble(CASES[name]["text"], **parse_flags(name)).verify().verdict == "proved"


@needs_clang
@pytest.mark.thorough
@pytest.mark.parametrize("name", list_cases(".c"))
def test_compiler_output_is_proved(name):
    clauses = parse_flags(name)
    command = ["clang-22", "--target=amdgcn-amd-amdhsa", "-nogpulib", f"-mcpu={clauses.pop('target')[0]}"]
    command += [CASES[name].get("optimization", "-O2"), "-S", "-x", "c", "-", "-o", "-"]
    assembly = subprocess.check_output(command, input=CASES[name]["text"], text=True)
    assert isa_sim.assemble(assembly, **clauses).verify().verdict == "proved"


@needs_clang
@pytest.mark.parametrize(
    "name",
    [
        *(pytest.param(name, marks=pytest.mark.thorough) for name in list_cases(".hip")),
        *(pytest.param(name, marks=pytest.mark.slow) for name in list_cases(".c")),
    ],
)
def test_source_is_proved_unless_it_has_the_defect(name, tmp_path):
    case, path = CASES[name], tmp_path / name
    path.write_text(case["text"])
    program = isa_sim.load(path, **parse_flags(name), compiler_flags=case.get("optimization"))
    assert program.verify().verdict == "proved"
    if "defect" in case:
        path.write_text(case["text"].replace(*case["defect"]))
        assert isa_sim.load(path).verify().verdict == "refuted"
