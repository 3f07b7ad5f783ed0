"""Inference of the claim that a program satisfies."""
