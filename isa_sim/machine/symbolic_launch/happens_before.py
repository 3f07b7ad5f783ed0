"""The order that barriers impose on the accesses of different threads, as a condition on the inputs."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from isa_sim.ir.integers import ONE, ZERO, Int, disjoin
from isa_sim.machine.symbolic_launch.thread_values import ThreadValues


class Event(NamedTuple):
    """A step that `lane` executes where `enabled` is true. `time` counts the steps of the generic thread."""

    lane: int
    time: int
    enabled: Int = ONE


class _BlockBarrier(NamedTuple):
    """A barrier of all threads of a block."""

    time: int
    arrivals: Sequence[Int]  # for each lane, whether it arrives


@dataclass(frozen=True)
class _PartialSync:
    """A synchronization at `time` among some threads of a block."""

    time: int
    arrivals: Mapping[int, Event]  # by lane
    receivers: Mapping[int, Int]  # for each lane that waits, the condition under which it does
    masks: Sequence[Int] | None = None  # for each lane, the lanes of its warp that it waits for


def is_conjunct(term: Int, condition: Int) -> bool:
    """Return whether `condition` visibly implies `term`, because it is a conjunction with that term."""
    stack, visited = [condition], set[Int]()
    while stack and term is not ONE:
        if (node := stack.pop()) is term:
            return True
        if node.op == "and" and node.serial > term.serial and node not in visited:
            visited.add(node)
            stack += node.args
    return term is ONE


def _slice_by_time[T: (_BlockBarrier, _PartialSync)](events: list[T], start: int, stop: int) -> list[T]:
    """Return the sorted `events` whose time is at least `start` and less than `stop`."""
    get_time = attrgetter("time")
    return events[
        bisect.bisect_left(events, start, key=get_time) : bisect.bisect_left(events, stop, key=get_time)
    ]


class HappensBefore:
    """Records the synchronizations of a launch. Its conditions assume that no barrier is divergent."""

    def __init__(self, thread_values: ThreadValues) -> None:
        self._threads = thread_values
        # An epoch of a block ends at a barrier that every input reaches.
        self.epochs = [0] * thread_values.launch.block_count
        self._conditional_barriers: dict[int, list[_BlockBarrier]] = defaultdict(list)  # by block
        self._epoch_ends: dict[int, list[_BlockBarrier]] = defaultdict(list)
        self._partial_syncs: dict[int, list[_PartialSync]] = defaultdict(list)
        self.last_access_time = 0  # of an access to memory that threads share
        self._last_search: tuple[tuple[int, int, int], dict[int, list[Event]]] | None = None

    def add_block_barrier(self, time: int, arrivals: Sequence[Int]) -> None:
        for block in range(len(self.epochs)):
            conditions = {arrivals[lane] for lane in self._threads.get_block_lanes(block)}
            if ONE in conditions:
                self.epochs[block] += 1
                self._epoch_ends[block].append(_BlockBarrier(time, arrivals))
            elif conditions != {ZERO}:
                self._conditional_barriers[block].append(_BlockBarrier(time, arrivals))

    def add_counted_barrier(self, time: int, arrivals: Iterable[Event], waiting_lanes: Iterable[int]) -> None:
        by_lane = {arrival.lane: arrival for arrival in arrivals}
        block = self._threads.get_thread_id(min(by_lane)).block
        self._partial_syncs[block].append(_PartialSync(time, by_lane, dict.fromkeys(waiting_lanes, ONE)))

    def add_split_barrier(
        self, signal_time: int, signals: Sequence[Int], time: int, waits: Sequence[Int]
    ) -> None:
        """Order what precedes the `signals` at `signal_time` before what follows the `waits` at `time`."""
        for block in range(len(self.epochs)):
            lanes = self._threads.get_block_lanes(block)
            arrivals = {
                lane: Event(lane, signal_time, signals[lane]) for lane in lanes if signals[lane] is not ZERO
            }
            receivers = {lane: waits[lane] for lane in lanes if waits[lane] is not ZERO}
            self._partial_syncs[block].append(_PartialSync(time, arrivals, receivers))

    def add_lane_sync(self, time: int, enabled: Sequence[Int], masks: Sequence[Int]) -> None:
        for first_lane in range(0, self._threads.lane_count, self._threads.launch.warp_size):
            lanes = self._threads.get_warp_lanes(first_lane)
            receivers = {lane: enabled[lane] for lane in lanes if enabled[lane] is not ZERO}
            arrivals = {lane: Event(lane, time, condition) for lane, condition in receivers.items()}
            block = self._threads.get_thread_id(first_lane).block
            self._partial_syncs[block] += [_PartialSync(time, arrivals, receivers, masks)] * bool(receivers)

    def build_order_condition(self, earlier: Event, later: Event) -> Int:
        """Return whether `earlier` precedes `later` in every schedule, given that both are enabled."""
        block = self._threads.get_thread_id(earlier.lane).block
        launch = self._threads.launch
        if earlier.lane == later.lane:
            return ONE
        if (
            launch.is_lockstep
            and earlier.time < later.time
            and later.lane in self._threads.get_warp_lanes(earlier.lane)
        ):
            return ONE
        if block != self._threads.get_thread_id(later.lane).block:
            return ZERO
        if _slice_by_time(self._epoch_ends[block], earlier.time, later.time):
            return ONE
        conditions = []
        for _, arrivals in _slice_by_time(self._conditional_barriers[block], earlier.time, later.time):
            if any(is_conjunct(arrivals[event.lane], event.enabled) for event in (earlier, later)):
                return ONE
            conditions.append(arrivals[later.lane])
        syncs = _slice_by_time(self._partial_syncs[block], earlier.time, later.time)
        for sync in syncs:
            condition = self._build_edge(sync, earlier, later.lane)
            if is_conjunct(condition, later.enabled):
                return ONE
            conditions.append(condition)
        if len(syncs) > 1:
            key = earlier.lane, earlier.time, later.time
            if not self._last_search or self._last_search[0] != key:
                self._last_search = key, self._find_successors(earlier._replace(enabled=ONE), syncs)
            conditions += [event.enabled for event in self._last_search[1].get(later.lane, ())]
        return disjoin(conditions)

    def _build_edge(self, sync: _PartialSync, source: Event, lane: int) -> Int:
        """Return whether `lane` waits at `sync` for an arrival that follows `source` in the same thread."""
        arrival = sync.arrivals.get(source.lane)
        if arrival is None or arrival.time < source.time or lane not in sync.receivers:
            return ZERO
        condition = arrival.enabled & sync.receivers[lane]
        if sync.masks:
            condition &= sync.masks[lane] >> source.lane % self._threads.launch.warp_size & 1
        return condition

    def _find_successors(self, source: Event, syncs: Sequence[_PartialSync]) -> dict[int, list[Event]]:
        """Return, by lane, the events that chains of `syncs` order after `source`, with their conditions."""
        successors = {source.lane: [source]}
        for sync in syncs:
            sources = [event for lane in sync.arrivals for event in successors.get(lane, ())]
            for lane in sync.receivers if sources else ():
                events = successors.setdefault(lane, [])
                if not events or events[-1].enabled is not ONE:
                    condition = disjoin(
                        event.enabled & self._build_edge(sync, event, lane) for event in sources
                    )
                    events += [Event(lane, sync.time, condition)] * (condition is not ZERO)
        return successors
