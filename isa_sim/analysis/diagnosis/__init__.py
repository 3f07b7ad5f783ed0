"""Diagnosis of a refuted claim: the failure count, the properties of the failures, and a repaired claim."""

from isa_sim.support.deadline import enforce_timeout
from isa_sim.verifier.report import Report
from isa_sim.verifier.verification import Verification

_WALL_CLOCK_FACTOR = 3  # the ratio of the diagnosis's wall-clock limit to `explanation_timeout_seconds`


def attach_diagnosis(verification: Verification, report: Report, repair_claim: bool = True) -> Report:
    """Add a diagnosis to `report` if `verification` refuted an `expect` clause.

    With `repair_claim`, the diagnosis also searches for a similar claim that can be proved.
    """
    if verification.failure is None:
        return report
    from isa_sim.analysis.diagnosis.driver import diagnose_failure

    with enforce_timeout(verification.context.options.explanation_timeout_seconds * _WALL_CLOCK_FACTOR):
        return diagnose_failure(verification, report, repair_claim)
