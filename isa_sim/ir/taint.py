"""Bit-level taint analysis: which bits of a value can depend on unspecified values.

A taint mask is itself an expression, because it depends on the data: a `select` propagates only the taint of
the operand that it selects. The analysis over-approximates: a clear bit is certainly untainted.
"""

from collections.abc import Callable, Mapping, Sequence

from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import (
    ZERO,
    FieldLayout,
    Int,
    build_constant,
    build_fields,
    disjoin,
    is_nonzero,
    read_from_lane,
    select,
    sign_extend,
)
from isa_sim.ir.lane_masks import find_reduced_value, reduce_with_or

# Takes a `var` or `load` node and the masks computed so far, and returns the mask of that node.
LeafTaint = Callable[[Int, Mapping[Node, Int]], Int]


def get_variable_taint(node: Int, masks: Mapping[Node, Int]) -> Int:
    """Return a mask of all bits if `node` is an unspecified variable, and an empty mask otherwise."""
    return build_constant(node.possible_bits) if node.variable.kind == "open" else ZERO


def compute_taint(roots: Sequence[Int], get_leaf_taint: LeafTaint = get_variable_taint) -> list[Int]:
    """Return the taint mask of each of `roots`. `get_leaf_taint` supplies those of variables and loads."""
    masks: dict[Node, Int] = {}
    for node in sort_topologically(roots):
        operand_masks = [masks[arg] for arg in node.args]
        if node.op in ("var", "load"):
            masks[node] = get_leaf_taint(node, masks)
        elif all(mask is ZERO for mask in operand_masks):
            masks[node] = ZERO
        elif node.op == "from_lane" and (value := find_reduced_value(node)) is not None:
            masks[node] = _propagate_reduction_taint(value, masks[value], node.wave_size)
        elif isinstance(node, Int):
            masks[node] = _propagate_integer_taint(node, operand_masks) & node.possible_bits
        else:
            masks[node] = _propagate_real_taint(node, operand_masks)
    return [masks[root] for root in roots]


def _propagate_reduction_taint(value: Int, mask: Int, wave_size: int) -> Int:
    """Return the taint of the OR of `value` over all lanes, in which an untainted 1 determines its bit."""
    known_ones = reduce_with_or(value & (mask ^ value.possible_bits), wave_size)
    return reduce_with_or(mask, wave_size) & (known_ones ^ value.possible_bits)


def _propagate_real_taint(node: Node, masks: list[Int]) -> Int:
    """Return the taint of the real `node` from the `masks` of its operands. A real's taint is 0 or 1."""
    if node.op == "real_select":
        return masks[0] | select(node.args[0], masks[1], masks[2])
    return disjoin(map(is_nonzero, masks))


def _propagate_integer_taint(node: Int, masks: list[Int]) -> Int:
    """Return the taint mask of the integer `node` from the `masks` of its operands."""
    args: tuple[Int, ...] = node.args  # only the default case and annotations have other arguments
    match node.op:
        case "fields":
            return build_fields(masks, FieldLayout(node.field_layout.fields, 0))
        case "signed":
            return sign_extend(masks[0], node.source_width)
        case "annotated" | "application":
            return masks[0]
        case "xor":
            return masks[0] | masks[1]
        case "and" | "or":
            # An untainted 0 determines the result of `and`, and an untainted 1 that of `or`.
            left, right = (arg if node.op == "and" else arg ^ node.possible_bits for arg in args)
            return masks[0] & (right | masks[1]) | masks[1] & left
        case "add" | "sub" | "mul":
            combined_mask = masks[0] | masks[1]
            return combined_mask | -combined_mask  # carries propagate upward
        case "shl" | "shr":
            shifted_mask = masks[0] << args[1] if node.op == "shl" else masks[0] >> args[1]
            return select(masks[1], node.possible_bits, shifted_mask)
        case "from_lane":
            return select(masks[1], node.possible_bits, read_from_lane(masks[0], args[1], node.wave_size))
        case "select":
            selected_mask = select(args[0], masks[1], masks[2])
            if masks[0] is ZERO:
                return selected_mask
            return select(masks[0], (args[1] ^ args[2]) | masks[1] | masks[2], selected_mask)
        case _:
            return select(disjoin(map(is_nonzero, masks)), node.possible_bits, 0)
