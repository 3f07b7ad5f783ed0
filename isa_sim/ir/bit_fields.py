"""The normal form of bit moves: a word that consists of bit fields of other values.

Shifts and masks by constants transform this form and create no operation. An element that is packed into a
register and extracted again is therefore the original node.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

# A source and its left shift distance (negative for a right shift). The source is an `integers.Int`, which
# cannot be named here because that module imports this one.
ShiftedSource = tuple[Any, int]


def shift_bits(value: int, distance: int) -> int:
    """Shift `value` left by `distance`, or right if `distance` is negative."""
    return value << distance if distance >= 0 else value >> -distance


class BitFields(NamedTuple):
    """The OR of `shift_bits(source, distance) & mask` over disjoint `masks`, XORed with `xor_mask`."""

    masks: dict[ShiftedSource, int]
    xor_mask: int

    @property
    def variable_mask(self) -> int:
        """The bits that come from a source. All other bits are constant."""
        return sum(self.masks.values())

    def apply_mask(self, and_mask: int) -> BitFields:
        """Return these fields ANDed with `and_mask`."""
        return BitFields(
            {source: mask & and_mask for source, mask in self.masks.items() if mask & and_mask},
            self.xor_mask & and_mask,
        )

    def shift_by(self, distance: int) -> BitFields:
        """Return these fields shifted left by `distance`, or right if `distance` is negative."""
        masks = {
            (source, old_distance + distance): shift_bits(mask, distance)
            for (source, old_distance), mask in self.masks.items()
        }
        return BitFields(
            {source: mask for source, mask in masks.items() if mask}, shift_bits(self.xor_mask, distance)
        )

    def merge_with(self, other: BitFields) -> BitFields:
        """Return the union of these fields and `other`, which must occupy disjoint bits."""
        masks = dict(self.masks)
        for source, mask in other.masks.items():
            masks[source] = masks.get(source, 0) | mask
        return BitFields(masks, self.xor_mask | other.xor_mask)


def combine_fields(
    operation: Callable[[int, int], int], left: BitFields, right: BitFields
) -> tuple[BitFields, int]:
    """Apply the bitwise `operation` to `left` and `right`.

    Return the result bits that depend on at most one source bit, and the mask of the remaining bits.
    """
    left_mask, right_mask = left.variable_mask, right.variable_mask
    shared_mask = sum(mask & right.masks.get(source, 0) for source, mask in left.masks.items())
    unresolved_mask = left_mask & right_mask & ~shared_mask
    result_if_clear = operation(left.xor_mask, right.xor_mask)
    result_if_set = operation(left.xor_mask ^ left_mask, right.xor_mask ^ right_mask)
    dependent_mask = (result_if_clear ^ result_if_set) & ~unresolved_mask
    fields = left.apply_mask(dependent_mask).merge_with(right.apply_mask(dependent_mask & ~left_mask))
    return BitFields(fields.masks, result_if_clear & ~unresolved_mask), unresolved_mask
