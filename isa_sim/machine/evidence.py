"""Grades the evidence that an instruction's spec matches the hardware."""

from typing import NamedTuple

EVIDENCE_GRADES = ("inferred", "manual", "vendor", "measured")  # weakest first


class Evidence(NamedTuple):
    """One of `EVIDENCE_GRADES` and, for a measurement, the device that it was made on."""

    grade: str
    device: str | None = None

    def __str__(self) -> str:
        return f"{self.grade} on {self.device}" if self.device else self.grade
