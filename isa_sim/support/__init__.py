"""Errors, limits, source text, the disk cache and deadlines. This package imports no other."""
