"""Fitting of an index expression, such as `i // 32` or `i ^ 1`, to a sequence of indices."""

from collections.abc import Sequence

import numpy as np

_MAX_TABLE_LENGTH = 64


def _format_terms(terms: Sequence[tuple[int, str]]) -> str:
    """Return the sum of `terms`, each a coefficient and an expression. An empty expression is 1."""
    text = ""
    for factor, operand in sorted((term for term in terms if term[0]), key=lambda term: term[0] < 0):
        product = (
            f"{operand} * {abs(factor)}" if operand and abs(factor) != 1 else operand or str(abs(factor))
        )
        text += f" {'+-'[factor < 0]} {product}"
    return text.removeprefix(" + ") or "0"


def fit_index(indices: Sequence[int]) -> str | None:
    """Return an expression in `i` whose value is `indices[i]` for each `i`, or None if none is found."""
    actual, i = np.array(indices, np.int64), np.arange(len(indices))
    first, steps = indices[0], np.diff(actual)
    if len(set(steps.tolist())) <= 1:
        return _format_terms([(int(steps[0]) if len(steps) else 0, "i"), (first, "")])
    if np.array_equal(actual, i ^ first):
        return f"i ^ {first}"
    first_break = int(np.argmax(steps != steps[0])) + 1
    for period in [first_break, *range(2, min(_MAX_TABLE_LENGTH, len(indices) - 1) + 1)]:
        stride, table = indices[period] - first, actual[:period]
        if np.array_equal(actual, i // period * stride + table[i % period]):
            if period == first_break:
                return _format_terms(
                    [(stride, f"i // {period}"), (int(steps[0]), f"i % {period}"), (first, "")]
                )
            return _format_terms([(stride, f"i // {period}"), (1, f"{table.tolist()}[i % {period}]")])
    return f"{list(indices)}[i]" if len(indices) <= _MAX_TABLE_LENGTH else None
