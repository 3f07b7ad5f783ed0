"""Markers that skip a test, or divide its cases between the default run and `-m thorough`."""

import shutil

import pytest


def mark_thorough_after(default_count, values):
    """Return `values` as parameters, of which all but the first `default_count` are marked `thorough`."""
    return [
        pytest.param(value, marks=[pytest.mark.thorough] * (index >= default_count))
        for index, value in enumerate(values)
    ]


needs_clang = pytest.mark.skipif(not shutil.which("clang-22"), reason="needs clang-22")
