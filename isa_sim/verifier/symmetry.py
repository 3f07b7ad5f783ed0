"""Finds groups of conditions that are renamed copies of each other, such as the rows of a tensor.

One traversal compares whole groups. Comparing single conditions would visit a block once for each element.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import Int
from isa_sim.verifier.assumption_index import AssumptionIndex
from isa_sim.verifier.goal_decider import compute_canonical_form


def find_representatives(conditions: Sequence[Int], assumptions: AssumptionIndex) -> dict[Int, Int]:
    """Map each of `conditions` to the first one that is satisfiable exactly if it is, as far as is known."""
    relations = [assumption for assumption, variables in assumptions.variables.items() if len(variables) > 1]
    representatives: dict[Int, Int] = {}
    first_groups: dict[Hashable, list[Int]] = {}
    for group, variables in _group_conditions(conditions, relations, assumptions):
        key = compute_canonical_form(*group, *assumptions.find_connected_assumptions(*variables))
        representatives |= zip(group, first_groups.setdefault((len(group), key), group), strict=True)
    return {condition: representatives[condition] for condition in conditions}


def _group_conditions(
    conditions: Sequence[Int], relations: Sequence[Int], assumptions: AssumptionIndex
) -> list[tuple[list[Int], list[Int]]]:
    """Group the `conditions` that are connected by variables or `relations`. Any grouping would be sound.

    Return each group with a list that includes all of its variables.
    """
    parents: dict[Node, Node] = {}  # a union-find forest of variables

    def find_root(node: Node) -> Node:
        while (parent := parents.get(node, node)) is not node:
            parents[node] = parents.get(parent, parent)
            node = parents[node]
        return node

    labels: dict[Node, Node | None] = {}  # one of the variables that each node depends on
    for node in sort_topologically([*conditions, *relations]):
        label = node if node.op == "var" and not _is_common_to_all_groups(node, assumptions) else None
        for arg in node.args:
            if label is None:
                label = labels[arg]
            elif (other := labels[arg]) is not label and other is not None:
                label = find_root(label)
                parents[find_root(other)] = label
        labels[node] = label
    groups = defaultdict(list)
    for condition in conditions:
        groups[find_root(condition if (label := labels[condition]) is None else label)].append(condition)
    variables: dict[Node | None, list[Int]] = defaultdict(list)  # those that are common are under None
    for node, label in labels.items():
        if node.op == "var" and isinstance(node, Int):
            variables[None if label is None else find_root(label)].append(node)
    return [(group, variables[root] + variables[None]) for root, group in groups.items()]


def _is_common_to_all_groups(node: Int, assumptions: AssumptionIndex) -> bool:
    """Return whether the variable `node` is a scalar input or an assembler's choice, in no relation."""
    variable = node.variable
    is_scalar = variable.uniform or (variable.kind == "input" and not variable.name.endswith("]"))
    return is_scalar and all(
        len(assumptions.variables[item]) == 1 for item in assumptions.get_assumptions(node)
    )
