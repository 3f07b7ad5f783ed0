"""The examples in docs/ipu.md behave as documented."""

import re
from pathlib import Path

from ipu_cast_vertex import print_slot_counts

import isa_sim

MANUAL = (Path(__file__).parents[3] / "docs" / "ipu.md").read_text()
PROGRAM_TEXT, FAULT_MESSAGE, CALL_EXAMPLE, VERTEX_OUTPUT = re.findall(r"(?ms)^```\w*\n(.*?)^```", MANUAL)


def test_documented_program_is_proved_and_its_mutant_faults():
    assert isa_sim.assemble(PROGRAM_TEXT).verify()
    mutant = isa_sim.assemble(PROGRAM_TEXT.replace("+=, 11", "+=, 12"))
    assert mutant.verify().counterexample.message == " ".join(FAULT_MESSAGE.split())


def test_documented_memory_calls_run():
    namespace = {}
    exec(CALL_EXAMPLE, namespace)
    assert namespace["call"].steps == 28


def test_vertex_example_prints_documented_slot_counts(capsys):
    print_slot_counts()
    assert capsys.readouterr().out == VERTEX_OUTPUT
