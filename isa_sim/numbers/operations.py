"""The table of IR operations, and the graph rewrites that rebuild nodes with it.

This is the lowest module that can import the constructors of both integer and real nodes.
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, Final

from isa_sim.ir import integers, tables, unspecified_functions
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.real_to_int import get_rounding

# Builds each operation from its arguments and data, with the simplifications of its constructor. Leaves have
# nothing to rebuild, and host float instructions appear only in the output of `lower_reals`.
OPERATIONS: Final[Mapping[str, Callable[[Sequence[Any], Any], Node]]] = {
    # Integers from integers.
    "add": lambda args, _: integers.add(*args),
    "sub": lambda args, _: integers.sub(*args),
    "mul": lambda args, _: integers.mul(*args),
    "div": lambda args, _: integers.divide_unsigned(*args),
    "shl": lambda args, _: integers.shl(*args),
    "shr": lambda args, _: integers.shr(*args),
    "and": lambda args, _: integers.build_bitwise("and", *args),
    "or": lambda args, _: integers.build_bitwise("or", *args),
    "xor": lambda args, _: integers.build_bitwise("xor", *args),
    "min": lambda args, _: integers.minimum(*args),
    "max": lambda args, _: integers.maximum(*args),
    "lt": lambda args, _: integers.less_than(*args),
    "eq": lambda args, _: integers.equal(*args),
    "select": lambda args, _: integers.select(*args),
    "bit_length": lambda args, _: integers.bit_length(*args),
    "fields": lambda args, layout: integers.build_fields(args, layout),
    "signed": lambda args, width: integers.sign_extend(args[0], width),
    "from_lane": lambda args, wave_size: integers.read_from_lane(args[0], args[1], wave_size),
    "load": lambda args, byte_count: integers.build_load(args[-1], byte_count, *args[:-1]),
    "lookup": lambda args, table: tables.build_lookup(args[0], table),
    "application": lambda args, name: unspecified_functions.build_application(args[0], args[1], name),
    "annotated": lambda args, _: args[0],  # an annotation is dropped when its arguments change
    # Reals.
    "integer": lambda args, _: reals.from_integer(*args),
    "decode": lambda args, fmt: reals.decode_float(fmt, *args),
    "power": lambda args, _: reals.exp2(*args),
    "negate": lambda args, _: reals.negate(*args),
    "with_sign": lambda args, _: reals.replace_sign(*args),
    "real_select": lambda args, _: reals.select_real(*args),
    "real_add": lambda args, _: reals.add(*args),
    "real_mul": lambda args, _: reals.multiply(*args),
    "real_div": lambda args, _: reals.divide(*args),
    "approximation": lambda args, data: reals.approximate(args[0], data),
    # Integers from reals.
    "is_nan": lambda args, _: real_to_int.is_nan(*args),
    "is_infinite": lambda args, _: real_to_int.is_infinite(*args),
    "is_zero": lambda args, _: real_to_int.is_zero(*args),
    "is_negative": lambda args, _: real_to_int.is_negative(*args),
    "real_lt": lambda args, _: real_to_int.is_less(*args),
    "real_identical": lambda args, _: real_to_int.is_identical(*args),
    "rounded": lambda args, data: real_to_int.round_to_float(args[0], data.format, get_rounding(args, data)),
    "rounded_integer": lambda args, data: real_to_int.round_to_integer(
        args[0], data.width, get_rounding(args, data)
    ),
}


def rebuild_node[N: Node](node: N, args: Sequence[Node]) -> N:
    """Return `node` with its arguments replaced by `args`, simplified."""
    if tuple(args) == node.args:  # nodes are compared by identity
        return node
    return OPERATIONS[node.op](args, node.data)  # type: ignore[return-value]


def substitute_nodes[N: Node](
    roots: Iterable[N], replacements: Mapping[Any, Any], unaffected: Container[Node] = ()
) -> list[N]:
    """Return `roots` with each key of `replacements` replaced by its value, simplified.

    The nodes in `unaffected` are not traversed. No key of `replacements` may be reachable from them.
    """
    roots = list(roots)
    new_nodes = dict(replacements)
    for node in sort_topologically(roots, unaffected or new_nodes):
        if node not in new_nodes:
            new_nodes[node] = rebuild_node(node, [new_nodes.get(arg, arg) for arg in node.args])
    return [new_nodes.get(root, root) for root in roots]


def strip_annotations[N: Node](roots: Iterable[N]) -> list[N]:
    """Return `roots` without `annotated` nodes, so that equal values are the same node again."""
    roots = list(roots)
    new_nodes: dict[Node, Any] = {}
    for node in sort_topologically(roots):
        args = [new_nodes[arg] for arg in node.args]
        new_nodes[node] = args[0] if node.op == "annotated" else rebuild_node(node, args)
    return [new_nodes[root] for root in roots]
