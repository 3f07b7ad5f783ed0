"""The `allow` clause, which disables a check that is independent of the claim."""

from isa_sim.claims.clauses import Clauses
from isa_sim.support.errors import Error, format_suggestion

INLINE_ASM_CHECKS = ("overlap", "input-write", "clobber")
CHECKS = (*INLINE_ASM_CHECKS, "missing-wait", "operand-overlap", "mask-overlap", "reversed-dpp")


def parse_allowed_checks(clauses: Clauses) -> frozenset[str]:
    """Return the names of the checks that the `allow` clauses in `clauses` disable."""
    names = [clause.body for clause in clauses.get_by_kind("allow")]
    for name in names:
        if name.text not in CHECKS:
            raise Error(
                f"unknown check `{name.text}`: `allow` takes one of {', '.join(CHECKS)}",
                name.location,
                format_suggestion(name.text, CHECKS),
            )
    return frozenset(name.text for name in names)
