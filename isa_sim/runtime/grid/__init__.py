"""Executes a kernel launch on arrays, with its threads as the lanes of the interpreter."""
