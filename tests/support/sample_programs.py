"""Helpers that derive test programs from the bundled ones, and verify them."""

import re

import isa_sim

INTERLEAVED_ORDER = [0, 4, 1, 5, 2, 6, 3, 7]
DIAGNOSIS_TIMEOUT_SECONDS = 50  # the diagnosis may use a tenth, which is several times what it needs


def load_program_text(name, *replacements, removed_clauses="expect|refute"):
    """Return the text of the bundled program `name` without `removed_clauses`, and apply `replacements`."""
    text = re.sub(rf"//@ ({removed_clauses}) .*\n", "", isa_sim.load(name).text)
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return text


def verify_refuted(text, **clauses):
    """Assert that `text` with `clauses` is refuted and any repaired claim is proved. Return the report."""
    report = isa_sim.assemble(text, **clauses).verify(timeout=DIAGNOSIS_TIMEOUT_SECONDS)
    assert report.verdict == "refuted"
    assert not report.diagnosis.is_cut_short
    if report.diagnosis.nearest:
        assert isa_sim.assemble(replace_clauses(text, report.diagnosis.nearest.clauses, **clauses)).verify()
    return report


def replace_clauses(text, new_clauses, **clauses):
    """Add `clauses` to `text`, then add `new_clauses` in place of the clauses that they supersede."""
    text = "".join(f"//@ {kind} {body}\n" for kind, body in clauses.items()) + text
    for clause in new_clauses:
        kind, name = re.match(r"(\w+) +(\w*)", clause).groups()
        if kind in ("expect", "in", "out", "let"):
            text = re.sub(rf"//@ {kind} +{name * (kind != 'expect')}\b.*\n", "", text)
    return "".join(f"//@ {clause}\n" for clause in new_clauses) + text


def get_failing_encoding(report, port="x"):
    return int(report.counterexample.inputs[port], 16)
