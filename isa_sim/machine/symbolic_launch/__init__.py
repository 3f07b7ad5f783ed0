"""Symbolic execution of a launch: one generic thread is executed, and then instantiated per thread."""
