"""Execution control for one thread of a launch. The other threads of its block advance with it."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator

from isa_sim.debugger.block_history import LAUNCH_END
from isa_sim.debugger.initial_state import InitialState
from isa_sim.debugger.instrumentation import get_register
from isa_sim.debugger.launch_index import LaunchIndex, parse_launch_index
from isa_sim.debugger.launch_run import LaunchRun
from isa_sim.debugger.launch_trace import build_other_step
from isa_sim.debugger.partial_evaluation import PartialEvaluator
from isa_sim.debugger.record_builder import build_step_record
from isa_sim.debugger.records import StepRecord, format_source_line, wrap_items
from isa_sim.debugger.run_controller import DEFAULT_MAX_ROUNDINGS
from isa_sim.debugger.session import Session
from isa_sim.debugger.slicing import BackwardSlice, compute_backward_slice
from isa_sim.debugger.stop_points import StopPoint
from isa_sim.ir.demanded_bits import ALL_BITS
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import ZERO, Int, disjoin
from isa_sim.machine.launch import ThreadId
from isa_sim.support.errors import Error, escape_control_characters


def _format_index_ranges(indices: list[int]) -> Iterator[str]:
    for _, group in itertools.groupby(enumerate(indices), lambda item: item[1] - item[0]):
        first, *others = (index for _, index in group)
        yield f"{first}-{others[-1]}" if others else str(first)


def _list_offsets(roots: list[Int], evaluate: PartialEvaluator) -> list[int]:
    """Return the offset of each byte that `roots` load."""
    loads = (node for node in sort_topologically(roots) if node.op == "load")
    return [evaluate(load.args[-1]).lo + index for load in loads for index in range(load.byte_count)]


class LaunchSession(Session):
    """A paused launch. `step_index` counts the steps of the block, and `step_count` those of the thread."""

    run: LaunchRun

    @property
    def _next_pc(self) -> int | None:
        return self.run.history.find_next_pc(self.run.lane, self.step_index)

    @property
    def has_ended(self) -> bool:
        return self.step_index == LAUNCH_END and not self.run.launch_fault

    @property
    def fault(self) -> str | None:
        fault = self.run.launch_fault
        is_at_fault = self.run.history.fault and self.step_index == self.run.history.final_step_index
        return fault.message if fault and (is_at_fault or self.step_index == LAUNCH_END) else None

    @property
    def lane(self) -> int:
        return self.run.lane % self.run.launch.warp_size

    @lane.setter
    def lane(self, lane: int) -> None:
        launch, first_thread = self.run.launch, self.run.lane - self.lane
        lane_count = min(launch.warp_size, launch.threads_per_block - first_thread)
        if lane not in range(lane_count):
            raise Error(f"`lane` must be between 0 and {lane_count - 1}, got {lane}")
        self.run.lane = first_thread + lane

    @property
    def thread(self) -> int:
        return self.run.lane

    @thread.setter
    def thread(self, thread: LaunchIndex) -> None:
        self.run.lane = parse_launch_index(self.run.launch, "thread", thread)

    @property
    def block(self) -> int:
        return self.run.history.block

    @block.setter
    def block(self, block: LaunchIndex) -> None:
        """Select `block`, at the same execution of the same instruction if the thread gets there."""
        run, thread, pc, step_count = self.run, self.run.lane, self._next_pc, self.step_count
        if (block_index := parse_launch_index(run.launch, "block", block)) == run.history.block:
            return
        earlier_count = 0 if pc is None else len([*self._iter_executions(pc, self.step_index)])
        run.select_thread(ThreadId(block_index, thread))
        if pc is None:
            self.step_index = self._find_stop_index()
        elif executions := list(itertools.islice(self._iter_executions(pc, LAUNCH_END), earlier_count + 1)):
            self.step_index = executions[-1]
        else:
            self._move_to_step(step_count)

    def _iter_executions(self, pc: int, stop_index: int) -> Iterator[int]:
        """Yield the indices below `stop_index` of the steps at which the selected thread executes `pc`."""
        step_indices = itertools.takewhile(stop_index.__gt__, self.run.iter_step_indices())
        return (index for index in step_indices if self.run.history.get_snapshot(index).pc == pc)

    def __repr__(self) -> str:
        if self.has_ended:
            return (
                f"The launch has ended, after {self.format_step_count()} of {self.run.describe_selection()}."
            )
        if self._next_pc is not None:
            return super().__repr__()
        text = f"The thread has exited, after {self.format_step_count()}."
        if (fault := self.run.launch_fault) and self.step_index == LAUNCH_END and fault.block == self.block:
            text = f"The block faults after more steps than the debugger can log: {self.run.fault}"
        elif self.step_index == LAUNCH_END:
            text += f" The launch faults later: {self.run.fault}"
        return escape_control_characters("\n".join(wrap_items("", text.split(" "), "", " ")))

    def list_fault_lines(self) -> list[str]:
        return step.format_lines() if (step := build_other_step(self.run)) else []

    def list_thread_lines(self) -> list[str]:
        run, threads_by_pc = self.run, defaultdict[int | None, list[int]](list)
        for thread in range(run.launch.threads_per_block):
            threads_by_pc[run.history.find_next_pc(thread, self.step_index)].append(thread)
        lines = []
        for pc, threads in threads_by_pc.items():
            lines += wrap_items(f"thread{'s' * (len(threads) > 1)} ", _format_index_ranges(threads), "  ")
            step = None if pc is None else run.bindings.code.steps[pc]
            marker = "=>" * (run.lane in threads)
            lines += (
                format_source_line(step.location.line, step.text, marker) if step else [f"{marker:6}exited"]
            )
        return lines

    def _find_block_fault_index(self) -> int | None:
        fault = self.run.launch_fault
        return self.run.find_fault_index() if fault and fault.block == self.run.history.block else None

    def _find_stop_index(self) -> int:
        """Return the last position of the selected block: its fault, or else the end of the launch."""
        fault_index = self._find_block_fault_index()
        return LAUNCH_END if fault_index is None else fault_index

    def _move_to_step(self, step_count: int) -> None:
        """Move to just before the step that the selected thread executes after `step_count` others."""
        step_index = self.run.history.find_thread_step(self.run.lane, step_count)
        self.step_index = self._find_stop_index() if step_index is None else step_index

    def go_to(self, steps: int) -> None:
        self._move_to_step(max(0, steps))
        if self.step_count < steps:
            self.step_index = self.run.select_fault()

    def _restart_from(self, initial_state: InitialState) -> None:
        step_count, had_exited = self.step_count, self._next_pc is None
        self.run = self.run.restart_from(initial_state)
        if had_exited:
            self.step_index = self._find_stop_index()
        else:
            self._move_to_step(step_count)

    def get_last_step(self, max_roundings: int | None = DEFAULT_MAX_ROUNDINGS) -> StepRecord | None:
        step_count = self.step_count
        step_index = self.run.history.find_thread_step(self.run.lane, step_count - 1) if step_count else None
        return None if step_index is None else build_step_record(self.run, step_index, max_roundings)

    def step(self, count: int = 1) -> StepRecord | None:
        old_count = self.step_count
        self._move_to_step(old_count + count)
        if self.step_count < old_count + count and self.run.launch_fault:
            self.step_index = self.run.select_fault()
            return build_step_record(self.run, self.step_index)
        return self.get_last_step() if self.step_count > old_count or not count else None

    def resume(self) -> list[StopPoint]:
        conditions = self._build_stop_conditions()
        self.triggered_points = self._search_block(conditions) if conditions else []
        global_watchpoints = {
            point: node
            for point, node in conditions.items()
            if point.kind == "watch" and self._is_global(node)
        }
        if not self.triggered_points and (block := self._find_changing_block(global_watchpoints)):
            self.run.select_thread(ThreadId(block, self.run.lane))
            self.step_index = 0
            self.triggered_points = self._search_block(global_watchpoints)
        if not self.triggered_points:
            self.step_index = self.run.select_fault()
        return self.triggered_points

    def _search_block(self, conditions: dict[StopPoint, Int]) -> list[StopPoint]:
        """Move to the next state of the block in which any of `conditions` is true, and return their keys.

        Breakpoints apply to the steps of the selected thread. A store that triggers a watchpoint selects its
        thread.
        """
        run = self.run
        watchpoints = {point: node for point, node in conditions.items() if point.kind == "watch"}
        thread_indices = itertools.islice(run.iter_step_indices(), self.step_count + 1, None)
        for step_index, is_thread_step in self._iter_later_states(thread_indices, bool(watchpoints)):
            snapshot = run.history.get_snapshot(step_index)
            evaluate = snapshot.make_evaluator(run.lane)
            candidates = conditions if is_thread_step else watchpoints
            if points := [point for point, node in candidates.items() if evaluate(node).lo]:
                offsets = _list_offsets([watchpoints.get(point, ZERO) for point in points], evaluate)
                sites = [snapshot.read_byte(offset, run.lane).site for offset in offsets]
                threads = [site.thread for site in sites if site and site.step_index == step_index - 1]
                if threads and run.lane not in threads:
                    run.lane = threads[0]
                self.step_index = step_index
                return points
        return []

    def _iter_later_states(
        self, thread_indices: Iterator[int], yields_all: bool
    ) -> Iterator[tuple[int, bool]]:
        """Yield `thread_indices` with True and, with `yields_all`, other later indices with False."""
        step_index, history = self.step_index, self.run.history
        for thread_index in thread_indices if step_index != LAUNCH_END else ():
            yield from ((index, False) for index in range(step_index + 1, thread_index) if yields_all)
            yield (step_index := thread_index), True
        while (
            yields_all
            and step_index != LAUNCH_END
            and history.get_snapshot(step_index + 1).step_index > step_index
        ):
            yield (step_index := step_index + 1), False

    def _is_global(self, node: Int) -> bool:
        """Return whether `node` reads only the memory that all blocks share, and input elements."""
        find_region = self.run.bindings.layout.find_region
        return not any(
            get_register(leaf) or (leaf.op == "load" and find_region(leaf.args[-1].lo).scope != "grid")
            for leaf in sort_topologically([node])
        )

    def _find_changing_block(self, watchpoints: dict[StopPoint, Int]) -> int | None:
        """Return a later block during which one of the conditions `watchpoints` becomes true."""
        run, condition = self.run, disjoin(watchpoints.values())

        def is_true_at(block: int, step_index: int) -> bool:
            return bool(run.get_history(block).get_snapshot(step_index).make_evaluator(0)(condition).lo)

        if self.step_index == LAUNCH_END or not is_true_at(self.block, LAUNCH_END):
            return None
        last_block = run.launch_fault.block if run.launch_fault else run.launch.block_count - 1
        later_blocks = range(self.block + 1, last_block + 1)
        block = self.block + bisect.bisect_left(later_blocks, True, key=lambda block: is_true_at(block, 0))
        return block if block > self.block else None

    def why(self, expression: str) -> BackwardSlice:
        node, run, step_index = self._parse_bit_vector(expression)[0], self.run, self.step_index
        snapshot = run.history.get_snapshot(step_index)
        offsets = _list_offsets([node], snapshot.make_evaluator(run.lane)) if self._is_global(node) else []
        byte_states = {offset: snapshot.read_byte(offset, run.lane) for offset in offsets}
        # If only other threads have stored the value, the slice is that of the first one.
        stored_offsets = [offset for offset, byte in byte_states.items() if byte.site] or [
            offset for offset, byte in byte_states.items() if byte.is_from_other_block
        ]
        is_own = any(byte.site and byte.site.thread == run.lane for byte in byte_states.values())
        if stored_offsets and not is_own and (store := snapshot.find_last_store(stored_offsets[0], run.lane)):
            run = run.view_thread(ThreadId(store.block, store.thread))
            if store.block != self.block:
                step_index = run.history.get_snapshot(run.history.max_steps - 1).step_index
        return compute_backward_slice(run, step_index, [(node, ALL_BITS)])
