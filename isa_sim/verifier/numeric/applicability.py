"""Which conditions interval branch and bound accepts, and which it is likely to decide."""

from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import Int
from isa_sim.numbers.reals import is_constant_node

MAX_VARIABLE_COUNT, MAX_VARIABLE_BITS = 16, 32
_MAX_NODE_COUNT, _MAX_DEPTH = 1500, 100  # the evaluators recurse over the graph


def is_searchable(condition: Int) -> bool:
    """Return whether `condition` is a function of its variables, within the limits of `BranchAndBound`."""
    nodes = sort_topologically([condition])
    variables = [node for node in nodes if node.op == "var"]
    if len(nodes) > _MAX_NODE_COUNT or not 0 < len(variables) <= MAX_VARIABLE_COUNT:
        return False
    if any(node.op in ("lane", "from_lane", "load") for node in nodes):
        return False
    depths: dict[Node, int] = {}
    for node in nodes:
        depths[node] = 1 + max((depths[arg] for arg in node.args), default=0)
    return depths[condition] <= _MAX_DEPTH and all(node.width <= MAX_VARIABLE_BITS for node in variables)


def find_error_comparisons(condition: Int) -> list[Int]:
    """Return the `real_lt` nodes of `condition` that depend on a sum or quotient of a rounded value."""
    rounded_nodes: set[Node] = set()
    error_nodes: dict[Node, None] = {}
    for node in sort_topologically([condition]):
        if node.op in ("rounded", "rounded_integer", "approximation"):
            rounded_nodes.add(node)
        if not rounded_nodes.isdisjoint(node.args):
            rounded_nodes.add(node)
            if node.op in ("real_add", "real_div") or any(arg in error_nodes for arg in node.args):
                error_nodes[node] = None
    return [node for node in error_nodes if isinstance(node, Int) and node.op == "real_lt"]


def has_variable_equality(condition: Int) -> bool:
    """Return whether `condition` tests two variable values for equality, which intervals rarely decide."""
    equalities = (node for node in sort_topologically([condition]) if node.op in ("eq", "real_identical"))
    return not all(any(map(is_constant_node, node.args)) for node in equalities)


def is_numeric_bound(condition: Int) -> bool:
    """Return whether `condition` bounds a rounding error or a quotient, which z3 can rarely decide."""
    has_quotient = any(node.op in ("real_div", "approximation") for node in sort_topologically([condition]))
    return bool(find_error_comparisons(condition)) or (has_quotient and not has_variable_equality(condition))
