"""The order in which the diverged threads of a block execute, so that they reconverge as early as possible.

It is a topological order of the control flow graph in which each loop is contiguous. The order of the text is
not enough, because compilers move rarely executed code behind the end of a function.
"""

import heapq
from collections.abc import Collection, Iterator, Mapping

from isa_sim.machine import cfg
from isa_sim.machine.assembled_code import AssembledCode


class ExecutionOrder:
    """Assigns a priority to each edge of `code`. The threads with the lowest number execute next.

    Threads with equal priorities are at the same step. A thread that takes a back edge waits until the others
    have finished the loop's body. An edge to a key of `redirections` leads to its value.
    """

    def __init__(self, code: AssembledCode, redirections: Mapping[int, int] = {}) -> None:
        self._redirections = redirections
        self._end_index = end_index = len(code.steps)
        self._graph: dict[int, list[int]] = {}
        self._inert_steps: set[int] = set()  # unconditional jumps with no other effect
        self._cooperative_steps: set[int] = set()
        for step_index in cfg.iter_reachable([0], self._graph.__getitem__, end_index.__ne__):
            self._add_step(code, step_index)
        self._predecessors = cfg.compute_predecessors(self._graph)
        self._exit_steps = set(
            cfg.iter_reachable(
                [end_index],
                self._predecessors.__getitem__,
                lambda index: index == end_index or index in self._inert_steps,
            )
        )
        self._later_steps = set(
            cfg.iter_reachable(self._cooperative_steps, self._graph.__getitem__, end_index.__ne__)
        )
        self._earlier_steps = set(
            cfg.iter_reachable(self._cooperative_steps, self._predecessors.__getitem__, lambda _: True)
        )
        self._priorities: dict[int, int] = {}
        self._back_edge_priorities: dict[int, int] = {}  # by loop header
        self.targets: list[int] = []  # the step that the threads of each priority execute
        self._order_steps(self._graph.keys())
        self._priorities[end_index] = len(self.targets)
        self.targets.append(end_index)

    def is_jump_target(self, step_index: int) -> bool:
        """Return whether a step other than the previous one can precede `step_index`."""
        return any(source != step_index - 1 for source in self._predecessors[step_index])

    def resolve_target(self, target: int) -> int:
        """Return the number of steps if a thread at `target` has nothing to do but exit, else `target`."""
        return self._end_index if target in self._exit_steps else target

    def is_back_edge(self, source: int, target: int) -> bool:
        return self._priorities[target] <= self._priorities[source]

    def is_back_edge_priority(self, priority: int) -> bool:
        return self._priorities[self.targets[priority]] != priority

    def get_priority(self, source: int, target: int) -> int:
        """Return the priority of a thread that has executed step `source`, and continues at `target`."""
        return (self._back_edge_priorities if self.is_back_edge(source, target) else self._priorities)[target]

    def _add_step(self, code: AssembledCode, step_index: int) -> None:
        effects = cfg.probe_isolated_step(code, step_index)
        edges = cfg.list_edges(step_index, effects.jumps if effects else [], self._end_index)
        self._graph[step_index] = [self._redirections.get(target, target) for _, target in edges]
        if effects and effects.involves_other_threads:
            self._cooperative_steps.add(step_index)
        elif effects and len(edges) == 1 and not (effects.writes or effects.accesses or effects.faults):
            self._inert_steps.add(step_index)

    def _order_steps(self, steps: Collection[int]) -> None:
        """Append `steps` in topological order, ignoring the edges that lead to other steps."""
        components = list(self._find_components(steps))
        component_indices = {step: index for index, members in enumerate(components) for step in members}
        successors = [
            {component_indices.get(target, index) for step in members for target in self._graph[step]}
            - {index}
            for index, members in enumerate(components)
        ]
        predecessor_counts = [0] * len(components)
        for targets in successors:
            for index in targets:
                predecessor_counts[index] += 1

        def get_sort_key(index: int) -> tuple[bool, int, int]:
            """Order the paths to an early exit first, so that no barrier waits for their threads."""
            step = min(components[index])
            return step in self._earlier_steps or step in self._later_steps, step, index

        ready = sorted(get_sort_key(index) for index, count in enumerate(predecessor_counts) if not count)
        while ready:
            index = heapq.heappop(ready)[-1]
            self._order_component(components[index])
            for successor in successors[index]:
                predecessor_counts[successor] -= 1
                if not predecessor_counts[successor]:
                    heapq.heappush(ready, get_sort_key(successor))

    def _order_component(self, members: set[int]) -> None:
        entries = (step for step in members if not members.issuperset(self._predecessors[step]))
        header = 0 if 0 in members else min(entries, default=min(members))
        self._priorities[header] = len(self.targets)
        self.targets.append(header)
        if len(members) > 1 or header in self._graph[header]:
            self._order_steps(members - {header})
            self._back_edge_priorities[header] = len(self.targets)
            self.targets.append(header)

    def _find_components(self, steps: Collection[int]) -> Iterator[set[int]]:
        """Yield the strongly connected components of the subgraph of `steps`, by Kosaraju's algorithm."""
        postorder, visited = [], set[int]()
        stack = [(step, False) for step in steps]
        while stack:
            step, is_finished = stack.pop()
            if is_finished:
                postorder.append(step)
            elif step in steps and step not in visited:
                visited.add(step)
                stack += [(step, True), *((target, False) for target in self._graph[step])]
        for root in reversed(postorder):
            if members := set(
                cfg.iter_reachable([root], self._predecessors.__getitem__, visited.__contains__)
            ):
                visited -= members
                yield members
