"""Access to the upstream files from which the bundled programs were extracted, which are not distributed."""

import os
from pathlib import Path

import pytest


def find_upstream_file(marker):
    """Return the path of the file in ISA_SIM_UPSTREAM that contains `marker`, or skip the test."""
    directory = os.environ.get("ISA_SIM_UPSTREAM")
    paths = [path for path in Path(directory).iterdir() if marker in path.read_text()] if directory else []
    return paths[0] if paths else pytest.skip(f"needs the file that contains `{marker}`, in ISA_SIM_UPSTREAM")


def get_claim_clauses(program):
    """Return the clauses of the claim of `program`, as keywords for `isa_sim.load`."""
    return {
        kind: [clause.body.text for clause in program.clauses.get_by_kind(kind)]
        for kind in ("let", "assume", "expect", "refute")
    }
