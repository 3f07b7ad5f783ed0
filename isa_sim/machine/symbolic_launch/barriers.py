"""The barriers of a launch: which threads they release, and the faults of those that cannot complete."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from isa_sim.ir.integers import ONE, ZERO, Int, build_constant, disjoin, equal, select
from isa_sim.machine import launch_faults
from isa_sim.machine.effects import Fault, Step
from isa_sim.machine.launch import Barrier, ThreadId
from isa_sim.machine.symbolic_launch.happens_before import Event, HappensBefore
from isa_sim.machine.symbolic_launch.thread_values import ThreadValues
from isa_sim.support.errors import Error

AbsentThreads = Iterable[tuple[Int, Step]]  # generic conditions, each with the next step of those threads


@dataclass
class _Generation:
    """The arrivals at a barrier with a thread count since its last release."""

    step: Step
    thread_count: int
    arrived_count: int = 0  # in whole warps
    arrivals: list[Event] = field(default_factory=list)
    waiting_lanes: list[int] = field(default_factory=list)


class Barriers:
    """The state of the barriers of all blocks. `blocked_lanes` wait at a barrier with a thread count."""

    def __init__(self, thread_values: ThreadValues, order: HappensBefore) -> None:
        self._threads, self._order, self._launch = thread_values, order, thread_values.launch
        self.blocked_lanes: set[int] = set()
        self._generations: dict[tuple[int, int], _Generation] = {}  # by block and barrier identifier
        self._signals: list[tuple[int, Sequence[Int]]] = []  # the times and arrivals of a split barrier
        self._has_waited = False  # for `_signals`
        self._previous_arrivals: dict[tuple[int, int], list[Event]] = defaultdict(list)

    def arrive_at_barrier(
        self, barrier: Barrier, step: Step, is_active: Int, has_exited: Int, absent: AbsentThreads, time: int
    ) -> tuple[list[Fault], list[Int]]:
        """Let the threads with `is_active` arrive. Return the faults, and each lane's count of true votes."""
        instantiate_node, launch = self._threads.instantiate_node, self._launch
        arrivals = instantiate_node(is_active & barrier.enabled)
        votes = instantiate_node(ZERO if barrier.vote is None else is_active & barrier.enabled & barrier.vote)
        group_size = launch.lanes_per_block if barrier.thread_count is None else launch.warp_size
        faults = [
            fault
            for condition, absent_step in absent
            for fault in self._iter_divergence_faults(
                step, arrivals, instantiate_node(condition), absent_step, group_size
            )
        ]
        if barrier.thread_count is None:
            identifiers = instantiate_node(barrier.identifier)
            if (
                len({identifiers[lane] for lane, condition in enumerate(arrivals) if condition is not ZERO})
                > 1
            ):
                raise Error(
                    "a barrier without a thread count must have the same number in all threads", step.location
                )
            faults += self._iter_pending_arrival_faults(step, arrivals, identifiers)
            self._order_block(
                barrier,
                arrivals if barrier.waits else instantiate_node(is_active & barrier.enabled | has_exited),
                time,
            )
            groups: Iterable[Sequence[int]] = map(self._threads.get_block_lanes, range(launch.block_count))
        else:
            groups = self._count_arrivals(barrier, step, arrivals, time, faults)
        vote_counts = [ZERO] * len(votes)
        for lanes in () if barrier.vote is None else groups:
            vote_count = sum((votes[lane] for lane in lanes), ZERO)
            for lane in lanes:
                vote_counts[lane] = vote_count
        return faults, vote_counts

    def _order_block(self, barrier: Barrier, arrivals: Sequence[Int], time: int) -> None:
        """Record the order that `barrier` of the whole block imposes, or one half of it if it is split."""
        if not barrier.waits:
            self._signals = [*(() if self._has_waited else self._signals), (time, arrivals)]
        elif barrier.arrives or all(self._order.last_access_time < signal[0] for signal in self._signals):
            self._order.add_block_barrier(time, arrivals)
        else:
            for signal in self._signals:
                self._order.add_split_barrier(*signal, time, arrivals)
        self._has_waited = barrier.waits

    def _build_fault(
        self,
        condition: Int,
        step: Step,
        lane: int,
        format_message: Callable[[Sequence[int]], str],
        *details: Int,
    ) -> Fault:
        thread_id = self._threads.get_thread_id(lane)
        return Fault(
            condition,
            step.location,
            lambda values: launch_faults.format_thread_fault(self._launch, thread_id, format_message(values)),
            details,
            thread=thread_id,
        )

    def _iter_divergence_faults(
        self, step: Step, arrivals: Sequence[Int], absences: Sequence[Int], absent_step: Step, group_size: int
    ) -> Iterator[Fault]:
        """Yield faults for where a group of `group_size` lanes has both an arriving and an absent thread."""

        def format_message(values: Sequence[int]) -> str:
            absent_id: ThreadId = self._threads.get_thread_id(values[0])
            return launch_faults.format_divergent_barrier(self._launch, absent_id, absent_step)

        for first_lane in range(0, len(arrivals), group_size):
            lanes = range(first_lane, first_lane + group_size)[::-1]  # the lowest lane of a condition remains
            absent_lanes = {absences[lane]: lane for lane in lanes}
            is_any_absent, absent_lane = disjoin(absent_lanes), build_constant(first_lane)
            if is_any_absent is ZERO:
                continue
            for condition, lane in absent_lanes.items():
                absent_lane = select(condition, lane, absent_lane)
            for condition, lane in reversed({arrivals[lane]: lane for lane in lanes}.items()):
                if (is_divergent := condition & is_any_absent) is not ZERO:
                    yield self._build_fault(is_divergent, step, lane, format_message, absent_lane)

    def _iter_pending_arrival_faults(
        self, step: Step, arrivals: Sequence[Int], identifiers: Sequence[Int]
    ) -> Iterator[Fault]:
        """Yield faults for where a barrier of the whole block is in use with a thread count."""
        for (block, identifier), generation in self._generations.items():
            message = partial(_format_pending_arrival, identifier, generation)
            for lane in self._threads.get_block_lanes(block):
                if (condition := arrivals[lane] & equal(identifiers[lane], identifier)) is not ZERO:
                    yield self._build_fault(condition, step, lane, message)

    def _count_arrivals(
        self, barrier: Barrier, step: Step, arrivals: Sequence[Int], time: int, faults: list[Fault]
    ) -> list[list[int]]:
        """Add each arriving warp to its barrier. Return the lanes of each barrier that this releases."""
        assert barrier.thread_count is not None
        operands = list(
            zip(
                arrivals,
                *map(self._threads.instantiate_node, (barrier.identifier, barrier.thread_count)),
                strict=True,
            )
        )
        released = []
        for first_lane in range(0, len(arrivals), self._launch.warp_size):
            lanes = [lane for lane in self._threads.get_warp_lanes(first_lane) if arrivals[lane] is not ZERO]
            if not lanes:
                continue
            (condition, identifier, thread_count), *others = {operands[lane] for lane in lanes}
            if others or not (condition is ONE and identifier.is_const and thread_count.is_const):
                raise Error(
                    "a barrier with a thread count is not supported where its operands differ within a warp, "
                    "or where they or the arrival depend on the data",
                    step.location,
                )
            key = self._threads.get_thread_id(first_lane).block, identifier.lo
            generation = self._generations.setdefault(key, _Generation(step, thread_count.lo))
            faults += self._check_arrival(key, step, Event(lanes[0], time), thread_count.lo)
            generation.arrivals += [Event(lane, time) for lane in lanes]
            generation.arrived_count += self._launch.warp_size
            if barrier.waits:
                generation.step = step
                generation.waiting_lanes += lanes
                self.blocked_lanes.update(lanes)
            if generation.arrived_count >= generation.thread_count:
                released.append(self._release_barrier(key, time))
                if barrier.vote is not None and any(event.time != time for event in generation.arrivals):
                    raise Error(_SPLIT_VOTE_MESSAGE, step.location)
        if barrier.vote is not None and any(arrivals[lane] is ONE for lane in self.blocked_lanes):
            raise Error(_SPLIT_VOTE_MESSAGE, step.location)
        return released

    def _check_arrival(
        self, key: tuple[int, int], step: Step, arrival: Event, thread_count: int
    ) -> list[Fault]:
        """Return the faults of a warp's `arrival` with `thread_count` at the barrier `key`."""
        expected_count, warp_size = self._generations[key].thread_count, self._launch.warp_size
        if thread_count != expected_count or thread_count % warp_size or not thread_count:
            message = launch_faults.format_barrier_count(key[1], thread_count, expected_count)
            return [self._build_fault(ONE, step, arrival.lane, lambda _: message)]
        unordered_lanes = [
            previous.lane
            for previous in self._previous_arrivals[key]
            if self._order.build_order_condition(previous, arrival) is not ONE
        ]
        if not unordered_lanes:
            return []
        previous_id = self._threads.get_thread_id(unordered_lanes[0])
        message = launch_faults.format_barrier_reuse(self._launch, key[1], previous_id)
        return [self._build_fault(ONE, step, arrival.lane, lambda _: message)._replace(is_unsupported=True)]

    def _release_barrier(self, key: tuple[int, int], time: int) -> list[int]:
        generation = self._generations.pop(key)
        self._order.add_counted_barrier(time, generation.arrivals, generation.waiting_lanes)
        self.blocked_lanes.difference_update(generation.waiting_lanes)
        first_arrivals = {
            event.lane // self._launch.warp_size: event for event in reversed(generation.arrivals)
        }
        self._previous_arrivals[key] = list(first_arrivals.values())
        return [event.lane for event in generation.arrivals]

    def list_deadlocks(self) -> list[Fault]:
        """Return a fault for each barrier at which threads wait although no other thread can execute."""
        return [
            self._build_fault(
                ONE,
                generation.step,
                generation.waiting_lanes[0],
                partial(_format_deadlock, identifier, generation),
            )
            for (_, identifier), generation in self._generations.items()
            if generation.waiting_lanes
        ]


_SPLIT_VOTE_MESSAGE = (
    "a barrier with a reduction is not supported unless all its threads arrive at one instruction"
)


def _format_pending_arrival(identifier: int, generation: _Generation, _: Sequence[int]) -> str:
    return launch_faults.format_pending_arrival(identifier, generation.thread_count)


def _format_deadlock(identifier: int, generation: _Generation, _: Sequence[int]) -> str:
    return launch_faults.format_barrier_deadlock(
        identifier, generation.thread_count, generation.arrived_count
    )
