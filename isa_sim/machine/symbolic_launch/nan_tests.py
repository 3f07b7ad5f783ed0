"""Removes the NaN tests that are false in every thread, before they are instantiated for each thread.

Most nodes of a float minimum, maximum or conversion handle NaN, which most claims exclude.
"""

from collections.abc import Callable, Iterable
from typing import Any

from isa_sim.ir.bit_fields import shift_bits
from isa_sim.ir.graph import Node
from isa_sim.ir.integers import ZERO, Int, all_ones
from isa_sim.numbers.formats import FLOAT_FORMATS, FloatFormat
from isa_sim.numbers.operations import rebuild_node
from isa_sim.numbers.real_to_int import FloatRounding
from isa_sim.numbers.variables import find_variable_format

_INFINITY_ENCODINGS = frozenset(fmt.max_magnitude + 1 for fmt in FLOAT_FORMATS.values() if fmt.has_infinity)
_MAX_DEPTH = 64


class NanTestFolder:
    """Rewrites generic nodes to ones that are equal unless an input is NaN for which `can_be_nan` is False.

    `find_values` returns the values of a placeholder in all threads, or None for any other variable.
    """

    def __init__(
        self, can_be_nan: Callable[[Int], bool], find_values: Callable[[Int], Iterable[Int] | None]
    ) -> None:
        self._can_be_nan, self._find_values = can_be_nan, find_values
        self._results: dict[Node, Any] = {}
        self._bounds: dict[tuple[Int, int], int] = {}

    def fold_tests[N: Node](self, root: N) -> N:
        """Return `root` without annotations, and without the NaN tests that are always false."""
        results, stack = self._results, list[Any]([root])
        while stack:
            node = stack[-1]
            args = node.args[:1] if node.op == "annotated" else node.args
            if missing_args := [arg for arg in args if arg not in results]:
                stack += missing_args
            elif stack.pop() not in results:
                result = rebuild_node(node, [results[arg] for arg in args])
                results[node] = ZERO if self._is_false_test(result) else result
        return results[root]  # type: ignore[no-any-return]

    def _is_false_test(self, node: Node) -> bool:
        if node.op != "lt" or not node.args[0].is_const or node.args[0].lo not in _INFINITY_ENCODINGS:
            return False
        limit, magnitude = node.args
        return bool(magnitude.lo >= 0 and self.compute_bound(magnitude, magnitude.possible_bits) <= limit.lo)

    def compute_bound(self, node: Int, mask: int, depth: int = 0) -> int:
        """Return an upper bound on `node & mask` in all threads. `mask` must not be negative."""
        mask &= node.possible_bits
        if node.is_const:
            return node.lo & mask
        if not mask or depth > _MAX_DEPTH:
            return mask
        if (node, mask) not in self._bounds:
            self._bounds[node, mask] = min(mask, self._derive_bound(node, mask, depth + 1))
        return self._bounds[node, mask]

    def _derive_bound(self, node: Int, mask: int, depth: int) -> int:
        if node.op == "fields":
            fields, xor_mask = node.field_layout
            bound = xor_mask & mask  # each inverted bit may be set
            for source, (distance, field_mask) in zip(node.args, fields, strict=True):
                source_mask = shift_bits(field_mask & mask & ~xor_mask, -distance)
                bound += shift_bits(self.compute_bound(source, source_mask, depth), distance)
            return bound
        if node.op == "rounded":  # NaN is rounded to infinity
            return _bound_magnitude(node.get_data(FloatRounding).format, mask)
        values: Iterable[Int] | None = None
        if node.op in ("select", "from_lane"):
            values = node.args[1:] if node.op == "select" else node.args[:1]
        elif node.op == "var" and (values := self._find_values(node)) is None:
            fmt = find_variable_format(node)
            if isinstance(fmt, FloatFormat) and not self._can_be_nan(node):
                return _bound_magnitude(fmt, mask)
        bound = 0 if values else mask
        for value in values or ():
            if (bound := max(bound, self.compute_bound(value, mask, depth))) >= mask:
                break
        return bound


def _bound_magnitude(fmt: FloatFormat, mask: int) -> int:
    """Return an upper bound on the bits `mask` of an encoding of `fmt` that is not NaN."""
    is_bounded = fmt.has_infinity and not fmt.padding and mask <= all_ones(fmt.magnitude_bits)
    return fmt.max_magnitude + 1 if is_bounded else mask
