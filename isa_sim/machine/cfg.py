"""Control flow: edges, reachability, loops, post-dominators, and a worklist dataflow solver.

A node of a control flow graph is a step or a basic block, identified by the index of its first step. The exit
node is `end_index`, which is the number of steps.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

from isa_sim.ir.integers import ONE, Int, Variable, all_ones, build_constant, build_variable
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.effects import END, Effects, Environment, Jump, Step
from isa_sim.machine.memory import MemoryLayout, SymbolicMemory
from isa_sim.machine.operands import Register
from isa_sim.support.errors import Error

Graph = Mapping[int, Sequence[int]]  # the successors of each node; the exit node is not a key


class BranchRegion(NamedTuple):
    """A conditional branch, and the nodes whose execution it controls."""

    branch: int  # the node that has several successors
    join: int  # its immediate post-dominator
    interior: set[int]  # the nodes on the paths between the two


def probe_step(step: Step, wave_size: int, get_initial_value: Callable[[Register], Int]) -> Effects:
    """Return the effects of `step` in isolation, with no buffers and registers from `get_initial_value`."""
    environment = Environment(get_initial_value, MemoryLayout([]), wave_size)
    return Effects(environment, step, {}, SymbolicMemory(build_constant))


def resolve_jump_target(target: int, end_index: int) -> int:
    """Return the node of the jump target `target`, which is `end_index` for `END`."""
    return end_index if target == END else target


def can_fall_through(jumps: Iterable[Jump]) -> bool:
    """Return whether all of a step's `jumps` are conditional."""
    return all(condition is not ONE for condition, _ in jumps)


def list_successors(
    step_index: int, jump_targets: Iterable[int], falls_through: bool, end_index: int
) -> list[int]:
    """Return the nodes of `jump_targets` and then, with `falls_through`, the node after `step_index`.

    A step that neither jumps nor falls through is followed by `end_index`.
    """
    successors = [resolve_jump_target(target, end_index) for target in jump_targets]
    return [*successors, step_index + 1] if falls_through else successors or [end_index]


def list_edges(step_index: int, jumps: Sequence[Jump], end_index: int) -> list[Jump]:
    """Return a condition and a successor for each edge that leaves `step_index`, given its `jumps`.

    The first edge whose condition is true is taken, and only the last edge is unconditional.
    """
    successors = list_successors(step_index, (target for _, target in jumps), True, end_index)
    conditions = [*(condition for condition, _ in jumps), ONE]
    edge_count = next(count for count, condition in enumerate(conditions, 1) if condition is ONE)
    return list(zip(conditions[:edge_count], successors, strict=False))


def list_back_edge_targets(step_index: int, jumps: Iterable[Jump]) -> list[int]:
    """Return the targets of `jumps` that are at or before `step_index`, which are loop headers."""
    return [target for _, target in jumps if END < target <= step_index]


def probe_isolated_step(code: AssembledCode, step_index: int) -> Effects | None:
    """Return the effects of a step on unknown registers, or None if it raises an `Error`.

    That error is reported if execution reaches the step.
    """
    try:
        return probe_step(
            code.steps[step_index],
            code.lane_count,
            lambda register: build_variable(Variable(register.name, register.width)),
        )
    except Error:
        return None


def find_loop_ends(code: AssembledCode) -> dict[int, int]:
    """Return, for each loop header in `code`, the index of the last step that jumps back to it."""
    loop_ends: dict[int, int] = {}
    for step_index in range(len(code.steps)):
        if effects := probe_isolated_step(code, step_index):
            loop_ends |= dict.fromkeys(list_back_edge_targets(step_index, effects.jumps), step_index)
    return loop_ends


def iter_reachable(
    starts: Iterable[int], get_successors: Callable[[int], Iterable[int]], can_enter: Callable[[int], bool]
) -> Iterator[int]:
    """Yield once, in depth-first order, each node that `starts` reach through nodes that pass `can_enter`.

    `get_successors` is called after its node has been yielded, so the caller can build the graph lazily.
    """
    visited, stack = set[int](), list(starts)
    while stack:
        if (node := stack.pop()) not in visited and can_enter(node):
            visited.add(node)
            yield node
            stack += get_successors(node)


def compute_predecessors(graph: Graph) -> dict[int, list[int]]:
    """Return the predecessors of each node of `graph`, as a mapping that defaults to an empty list."""
    predecessors: dict[int, list[int]] = defaultdict(list)
    for node, successors in graph.items():
        for successor in successors:
            predecessors[successor].append(node)
    return predecessors


def solve_backward_dataflow[Value](
    graph: Graph, initial_values: Mapping[int, Value], transfer: Callable[[int, list[Value]], Value]
) -> dict[int, Value]:
    """Return the fixed point of a backward dataflow problem on `graph`.

    `initial_values` has a value for each node, including the exit node. `transfer` must be monotonic, and
    computes the value of a node from the node and the values of its successors.
    """
    values, predecessors = dict(initial_values), compute_predecessors(graph)
    worklist = dict.fromkeys(sorted(graph))  # an ordered set, from which the last node is taken first
    while worklist:
        node, _ = worklist.popitem()
        value = transfer(node, [values[successor] for successor in graph[node]])
        if value != values[node]:
            values[node] = value
            worklist |= dict.fromkeys(predecessors[node])
    return values


def compute_post_dominators(graph: Graph, end_index: int) -> dict[int, int]:
    """Return, for each node of `graph`, a bit set of the nodes on every path from it to `end_index`."""
    initial_values = dict.fromkeys(graph, all_ones(end_index + 1)) | {end_index: 1 << end_index}
    return solve_backward_dataflow(
        graph, initial_values, lambda node, successor_sets: reduce(and_, successor_sets) | 1 << node
    )


def iter_branch_regions(graph: Graph, end_index: int) -> Iterator[BranchRegion]:
    """Yield the region of each node of `graph` that has several distinct successors."""
    post_dominators = compute_post_dominators(graph, end_index)

    def build_region(branch: int) -> BranchRegion:
        strict_set = post_dominators[branch] ^ 1 << branch
        candidates = (node for node in post_dominators if strict_set >> node & 1)
        join = max(candidates, key=lambda node: post_dominators[node].bit_count())
        interior = iter_reachable(
            graph[branch], graph.__getitem__, lambda node: node not in (join, end_index)
        )
        return BranchRegion(branch, join, set(interior))

    return (build_region(node) for node, successors in graph.items() if len(set(successors)) > 1)
