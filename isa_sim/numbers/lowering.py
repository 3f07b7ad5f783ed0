"""Lowering of real-valued nodes to the integer primitives that the backends implement."""

from collections.abc import Iterable
from typing import Any

from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import Int
from isa_sim.numbers.hostfloat import HostFloats
from isa_sim.numbers.operations import rebuild_node
from isa_sim.numbers.real_to_int import QUERY_LOWERINGS


def lower_reals(roots: Iterable[Int], host: HostFloats | None = None) -> list[Int]:
    """Return `roots` without reals and annotations. With `host`, use its float instructions where exact."""
    roots = list(roots)
    new_nodes: dict[Node, Any] = {}
    for node in sort_topologically(roots):
        args = [new_nodes[arg] for arg in node.args]
        if node.op in QUERY_LOWERINGS:
            host_result = host.lower_query(node.op, args, node.data) if host else None
            new_nodes[node] = (
                QUERY_LOWERINGS[node.op](args, node.data) if host_result is None else host_result
            )
        else:
            new_nodes[node] = args[0] if node.op in ("annotated", "application") else rebuild_node(node, args)
    return [new_nodes[root] for root in roots]
