"""Decision procedures for claims, and the reports of their verdicts."""
