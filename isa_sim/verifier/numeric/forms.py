"""The forms of a value, which are the polynomials that it can equal.

A form is a polynomial with a mask of boxes. At each input at which the value is finite, it equals the
polynomial of a form whose mask includes the box of that input.
"""

from collections.abc import Callable, Iterable

import numpy as np

from isa_sim.verifier.numeric.intervals import Interval, Mask
from isa_sim.verifier.numeric.polynomials import (
    Polynomial,
    add_polynomials,
    multiply_polynomials,
    negate_polynomial,
)

type Form = tuple[Polynomial, Mask]

ALL_BOXES = np.array([True])
_MAX_FORMS_PER_BOX, _MAX_FORM_COUNT, _MAX_TERM_COUNT = 8, 64, 16
ARITHMETIC_RULES: dict[str, Callable[[Polynomial, Polynomial], Polynomial]] = {
    "add": add_polynomials,
    "sub": lambda a, b: add_polynomials(a, negate_polynomial(b)),
    "mul": multiply_polynomials,
}


def restrict_forms(forms: Iterable[Form], mask: Mask) -> list[Form]:
    return [(polynomial, form_mask & mask) for polynomial, form_mask in forms]


def negate_forms(forms: Iterable[Form]) -> list[Form]:
    return [(negate_polynomial(polynomial), mask) for polynomial, mask in forms]


def apply_sign(forms: list[Form], negative: Interval) -> list[Form]:
    """Return `forms`, negated wherever the truth value `negative` is 1."""
    return restrict_forms(forms, negative.lo == 0) + restrict_forms(negate_forms(forms), negative.hi > 0)


def combine_forms(operation: str, left: list[Form], right: list[Form]) -> list[Form]:
    return [(ARITHMETIC_RULES[operation](a, b), a_mask & b_mask) for a, a_mask in left for b, b_mask in right]


def merge_forms(forms: Iterable[Form]) -> list[Form]:
    """Return `forms` without empty masks, and with one form for each polynomial."""
    masks: dict[Polynomial, Mask] = {}
    for polynomial, mask in forms:
        if mask.any():
            masks[polynomial] = masks[polynomial] | mask if polynomial in masks else mask
    return list(masks.items())


def find_complex_boxes(forms: list[Form]) -> Mask:
    """Return the boxes whose `forms` are too many or too long to be worth evaluating."""
    is_complex = ~ALL_BOXES
    if len(forms) > _MAX_FORMS_PER_BOX:
        is_complex = np.sum(np.broadcast_arrays(*(mask for _, mask in forms)), axis=0) > _MAX_FORMS_PER_BOX
    for index, (polynomial, mask) in enumerate(merge_forms(restrict_forms(forms, ~is_complex))):
        if index >= _MAX_FORM_COUNT or len(polynomial) > _MAX_TERM_COUNT:
            is_complex = is_complex | mask
    return is_complex


def bound_forms(forms: list[Form], bound_form: Callable[[Polynomial, Mask], Interval]) -> Interval:
    """Return the hull of the intervals that `bound_form` computes for `forms`, each within its mask."""
    lo, hi = np.array([np.inf]), np.array([-np.inf])
    for polynomial, mask in merge_forms(forms):
        value = bound_form(polynomial, mask)
        lo, hi = (
            np.minimum(lo, np.where(mask, value.lo, np.inf)),
            np.maximum(hi, np.where(mask, value.hi, -np.inf)),
        )
    return Interval(lo, hi)
