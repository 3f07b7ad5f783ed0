"""The result of a successful search for a claim."""

from typing import NamedTuple

from isa_sim.verifier.verification import Verification


class InferredClaim(NamedTuple):
    """A proved claim, with the verification that proved it."""

    summary: str
    clauses: list[str]
    deviations: list[str]
    verification: Verification
