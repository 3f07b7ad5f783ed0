"""Demanded-bits analysis: which bits of which variables can affect a value."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from typing import Any

from isa_sim.ir.bit_fields import shift_bits
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import FieldLayout, Int, all_ones

ALL_BITS = -1


def find_variables(roots: Iterable[Node]) -> list[Int]:
    """Return the `var` nodes that are reachable from `roots`."""
    return [node for node in sort_topologically(roots) if node.op == "var"]


def is_uniform(value: Node) -> bool:
    """Return whether `value` is known to be equal in all lanes of a wave. A lane can have its own memory."""
    return not any(
        node.op in ("lane", "load") or (node.op == "var" and not node.variable.uniform)
        for node in sort_topologically([value])
    )


def _iter_argument_demands(node: Node, demanded_mask: int) -> Iterator[tuple[Node, int]]:
    """Yield each argument of `node` with the mask of its bits that can affect `demanded_mask`."""
    # Carries propagate upward only.
    carry_mask = all_ones(demanded_mask.bit_length()) if demanded_mask >= 0 else ALL_BITS
    match node.op:
        case "fields":
            for source, (distance, mask) in zip(node.args, node.get_data(FieldLayout).fields, strict=True):
                yield source, shift_bits(mask & demanded_mask, -distance)
            return
        case "and" | "or" | "xor":
            demands = [demanded_mask, demanded_mask]
        case "add" | "sub" | "mul":
            demands = [carry_mask, carry_mask]
        case "shl":
            demands = [carry_mask, ALL_BITS]
        case "shr" if node.args[1].is_const:
            demands = [demanded_mask << node.args[1].lo, 0]
        case "select":
            demands = [ALL_BITS, demanded_mask, demanded_mask]
        case "from_lane":
            demands = [demanded_mask, ALL_BITS]
        case "annotated" | "application":
            demands = [demanded_mask, 0]
        case "signed":
            width = node.get_data(int)
            demands = [demanded_mask | (1 << width - 1 if demanded_mask >> width else 0)]
        case _:
            demands = [ALL_BITS] * len(node.args)
    yield from zip(node.args, demands, strict=True)


def compute_demanded_bits(
    roots: Iterable[Node], demanded_mask: int = ALL_BITS, excluded: Container[Node] = ()
) -> dict[Any, int]:
    """Map each node that can affect the `demanded_mask` bits of `roots` to the mask of its bits that can.

    The analysis does not enter the nodes in `excluded`.
    """
    demands: dict[Node, int] = defaultdict(int, dict.fromkeys(roots, demanded_mask))
    live_masks = {}
    for node in reversed(sort_topologically(demands, excluded)):
        mask = demands[node] & node.possible_bits if isinstance(node, Int) else demands[node]
        if mask:
            live_masks[node] = mask
            for argument, demand in _iter_argument_demands(node, mask):
                demands[argument] |= demand
    return live_masks


def compute_support(
    roots: Iterable[Node], demanded_mask: int = ALL_BITS, excluded: Container[Node] = ()
) -> dict[Int, int]:
    """Map each variable that can affect the `demanded_mask` bits of `roots` to its demanded bits.

    A variable is omitted if it is reachable only through `excluded`.
    """
    live_masks = compute_demanded_bits(roots, demanded_mask, excluded)
    return {node: mask for node, mask in reversed(live_masks.items()) if node.op == "var"}
