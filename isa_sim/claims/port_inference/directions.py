"""Inference of whether a pointer that only the claim names is an input or an output.

An input is read-only, so a store to one is a fault. A wrong `in` therefore cannot lead to a proof.
"""

from collections.abc import Collection

from isa_sim.claims.port_inference.claim_usage import ClaimUsage
from isa_sim.support.errors import Error


def find_output_names(names: Collection[str], known_outputs: Collection[str], usage: ClaimUsage) -> set[str]:
    """Return the outputs among the writable pointers `names`, given the other output ports `known_outputs`.

    An output is what an equality defines, or else the only name of a claim that can be an output.
    """
    candidates = {name for name in names if not usage.is_assumed(name)} - usage.names_in_set_values
    outputs = set()
    for equality in usage.equalities:
        name = equality.name
        if name not in candidates or equality.other_name in {*known_outputs, *candidates} - {name}:
            continue
        if usage.reads_name(equality.other, name):
            raise Error(
                f"cannot infer whether `{name}` is an input or an output: it is on both sides of `==`",
                usage.uses[name][0].name_fragment.location,
                f"For a buffer that is updated in place, add `in old_{name} = [{name}]` and `out {name}`, "
                f"and write `old_{name}` for its initial contents.",
            )
        if equality.is_left or not any(usage.reads_name(equality.other, other) for other in known_outputs):
            outputs.add(name)
    for clause, clause_names in usage.names_by_clause.items():
        if clause.kind == "assume" or not clause_names.isdisjoint({*known_outputs, *outputs}):
            continue
        remaining = [name for name in names if name in clause_names & candidates]
        if len(remaining) > 1:
            raise Error(
                f"cannot infer which of {' and '.join(f'`{name}`' for name in remaining)} is an output",
                clause.body.location,
                f"Add {' or '.join(f'`out {name}`' for name in remaining)}.",
            )
        outputs.update(remaining)
    return outputs
