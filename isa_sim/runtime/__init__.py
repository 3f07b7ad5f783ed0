"""Runs programs and conversions on arrays."""
