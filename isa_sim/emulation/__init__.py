"""Launches compiled kernels on the CPU, in place on the caller's arrays."""
