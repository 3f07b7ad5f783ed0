"""The bundled programs under wild/, which come from public projects."""

import re

import pytest

import isa_sim
from isa_sim.support import bundled_programs

WILD_PROGRAMS = [name for name in bundled_programs.get_bundled_paths() if name.startswith("wild/")]


def test_wild_programs_cover_nvidia_and_amd():
    vendors = [isa_sim.load(name).target[:2] for name in WILD_PROGRAMS]
    assert vendors.count("sm") >= 20
    assert vendors.count("gf") >= 5


@pytest.mark.parametrize("name", WILD_PROGRAMS)
def test_wild_program_has_source_and_is_proved(name):
    program = isa_sim.load(name)
    assert program.clauses.find_body("source")
    assert program.verify().verdict == "proved"


@pytest.mark.parametrize("name", WILD_PROGRAMS)
def test_wild_program_is_refuted_without_last_instruction(name):
    program = isa_sim.load(name)
    lines = program.text.split("\n")
    last_line_index = program.code.steps[-1].location.line - 1
    lines[last_line_index] = re.sub(r".", " ", lines[last_line_index])
    assert isa_sim.assemble("\n".join(lines)).verify(timeout=10).verdict == "refuted"
