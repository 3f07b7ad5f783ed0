"""Clauses and ports, and the proof obligations that a claim generates."""
