"""Finds the conditions under which two logged accesses conflict: races, missing waits and atomic orders."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import (
    ONE,
    ZERO,
    Int,
    all_ones,
    disjoin,
    equal,
    less_than,
    logical_not,
    maximum,
    minimum,
)
from isa_sim.machine import launch_faults
from isa_sim.machine.effects import Fault, Step
from isa_sim.machine.launch import SharedAccess
from isa_sim.machine.launch_faults import AccessSite
from isa_sim.machine.symbolic_launch.happens_before import Event, HappensBefore
from isa_sim.machine.symbolic_launch.thread_values import ThreadValues
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.support.deadline import poll_deadline


@dataclass(eq=False, slots=True)
class LoggedAccess:
    """One thread's instance of the `generic` access of `step`."""

    generic: SharedAccess
    step: Step
    event: Event
    epoch: int  # of the thread's block
    offset: Int
    value: Int
    result: Int | None = None  # the placeholder of the value that an atomic access loads
    completions: list[Event] = field(default_factory=list)  # the waits for an asynchronous access

    def build_write_condition(self, offset: int) -> Int:
        """Return whether this access writes the byte at `offset`."""
        if self.generic.kind != "store":
            return ZERO
        return (
            self.event.enabled
            & less_than(self.offset, offset + 1)
            & less_than(offset - self.generic.size, self.offset)
        )


class _AccessClass(NamedTuple):
    """The properties that decide whether two accesses can conflict at all."""

    is_store: bool
    commuting_label: Hashable  # equal, and not None, for updates whose order has no effect


_Cell = dict[_AccessClass, list[LoggedAccess]]  # the accesses that can touch the same range of bytes
_Pair = tuple[LoggedAccess, LoggedAccess]


class RaceFinder:
    """Compares the accesses of a launch. `describe_element` names the `size` bytes at a layout offset."""

    def __init__(
        self, thread_values: ThreadValues, order: HappensBefore, describe_element: Callable[[int, int], str]
    ) -> None:
        self._threads, self._order, self._describe_element = thread_values, order, describe_element
        self._launch = thread_values.launch

    def find_faults(self, accesses: Sequence[LoggedAccess]) -> list[tuple[int, Fault]]:
        """Return a fault for each distinct condition of a conflict among `accesses`, with its time."""
        faults: dict[Hashable, tuple[int, Fault]] = {}
        for index, (left, right) in enumerate(self._iter_candidate_pairs(accesses)):
            poll_deadline(index)
            earlier, later = (left, right) if left.event.time <= right.event.time else (right, left)
            # A missing release precedes the later step's own faults, such as a missing invalidation.
            time = later.event.time - bool(earlier.generic.mode.missing_release)
            for fault in self._iter_conflicts(earlier, later):
                key = fault.condition, fault.is_unsupported
                if key not in faults or time < faults[key][0]:
                    faults[key] = time, fault
            if (ONE, True) in faults:  # it precedes all others
                break
        return list(faults.values())

    def _iter_candidate_pairs(self, accesses: Sequence[LoggedAccess]) -> Iterator[_Pair]:
        """Yield the pairs of `accesses` whose byte ranges can overlap, and whose classes can conflict."""
        async_regions = {
            access.generic.region for access in accesses if access.generic.mode.async_group is not None
        }
        instances: dict[Hashable, dict[tuple[int, int], _Cell]] = defaultdict(dict)
        for access in accesses:
            region, block = access.generic.region, self._threads.get_thread_id(access.event.lane).block
            # An asynchronous access can outlast its epoch.
            epoch = None if async_regions and region in async_regions else access.epoch
            cells = instances[(block, epoch) if region.scope == "block" else None]
            cell = cells.setdefault((access.offset.lo, access.offset.hi + access.generic.size), {})
            cell.setdefault(self._classify_access(access, block), []).append(access)
        for cells in instances.values():
            open_cells: list[tuple[int, _Cell]] = []
            for (start, stop), cell in sorted(cells.items(), key=lambda item: item[0]):
                open_cells = [item for item in open_cells if item[0] > start]
                for _, other in open_cells:
                    yield from _iter_class_pairs(itertools.product(other.items(), cell.items()))
                yield from _iter_class_pairs(itertools.combinations_with_replacement(cell.items(), 2))
                open_cells.append((stop, cell))

    def _classify_access(self, access: LoggedAccess, block: int) -> _AccessClass:
        mode = access.generic.mode
        is_used = access.result is not None and self._threads.is_used(access.result)
        label = (mode.atomic, access.generic.size, block if mode.block_scope else None)
        return _AccessClass(access.generic.kind == "store", label if mode.commutes and not is_used else None)

    def _iter_conflicts(self, earlier: LoggedAccess, later: LoggedAccess) -> Iterator[Fault]:
        is_async = earlier.generic.mode.async_group is not None
        is_ordered = self._build_order_condition(earlier, later)
        release = earlier.generic.mode.missing_release
        if (
            release
            and is_ordered is not ZERO
            and later.event.lane not in self._threads.get_warp_lanes(earlier.event.lane)
        ):
            is_ordered = ZERO  # a barrier does not order an access that is still pending
        else:
            release = None
        if is_ordered is ONE:
            return
        overlap_start = maximum(earlier.offset, later.offset)
        overlap_size = (
            minimum(earlier.offset + earlier.generic.size, later.offset + later.generic.size) - overlap_start
        )
        is_overlapping = less_than(0, overlap_size)
        condition = earlier.event.enabled & later.event.enabled & is_overlapping & logical_not(is_ordered)
        if condition is ZERO:
            return
        launch, kind = self._launch, later.generic.kind
        thread_id = self._threads.get_thread_id(later.event.lane)
        site = AccessSite(self._threads.get_thread_id(earlier.event.lane), earlier.step, earlier.generic.kind)

        def build_fault(condition: Int, format_message: Callable[[str], str]) -> Fault:
            return Fault(
                condition,
                later.step.location,
                lambda values: launch_faults.format_thread_fault(
                    launch, thread_id, format_message(self._describe_element(*values))
                ),
                (overlap_start, overlap_size),
                thread=thread_id,
            )

        if is_async:
            has_waited = disjoin(
                event.enabled for event in earlier.completions if event.time < later.event.time
            )
            if (is_pending := condition & logical_not(has_waited)) is not ZERO:
                yield build_fault(
                    is_pending, lambda element: launch_faults.format_missing_wait(launch, kind, element, site)
                )
            condition &= has_waited
        modes = earlier.generic.mode, later.generic.mode
        is_atomic = all(mode.atomic for mode in modes) and (
            thread_id.block == site.thread_id.block or not any(mode.block_scope for mode in modes)
        )
        if all(_is_blind_store(access) for access in (earlier, later)):
            # Only a spec with an alignment below the size can make two stores overlap in part.
            is_partial = less_than(overlap_size, min(earlier.generic.size, later.generic.size))
            difference = _build_difference(earlier, later, overlap_start)
            if difference is not ZERO and self._is_one_shared_store(earlier, later):
                difference = _unify_nan_payloads(difference)
            condition &= is_partial | difference
        if condition is ZERO or (is_atomic and self._are_commuting(earlier, later)):
            return
        if release:
            yield build_fault(
                condition, lambda element: launch_faults.format_missing_release(release, element)
            )
        elif is_atomic:
            fault = build_fault(
                condition, lambda element: launch_faults.format_atomic_order(launch, element, site)
            )
            yield fault._replace(is_unsupported=True)
        else:
            yield build_fault(
                condition, lambda element: launch_faults.format_race(launch, thread_id, kind, element, site)
            )

    def _is_one_shared_store(self, left: LoggedAccess, right: LoggedAccess) -> bool:
        """Return whether two lanes of a warp make `left` and `right` in one store to shared memory."""
        return (
            left.generic is right.generic
            and left.generic.region.scope == "block"
            and right.event.lane in self._threads.get_warp_lanes(left.event.lane)
        )

    def _are_commuting(self, left: LoggedAccess, right: LoggedAccess) -> bool:
        """Return whether two atomic accesses commute, even if their scopes differ."""
        return left.generic.mode.atomic == right.generic.mode.atomic and all(
            self._classify_access(access, 0).commuting_label for access in (left, right)
        )

    def _build_order_condition(self, earlier: LoggedAccess, later: LoggedAccess) -> Int:
        if earlier.generic.mode.async_group is None or earlier.event[:2] == later.event[:2]:
            return self._order.build_order_condition(earlier.event, later.event)
        return disjoin(
            event.enabled & self._order.build_order_condition(event, later.event)
            for event in earlier.completions
            if event.time < later.event.time
        )


def _is_blind_store(access: LoggedAccess) -> bool:
    """Return whether `access` stores a value that does not depend on the previous contents."""
    return access.generic.kind == "store" and access.result is None


def _build_difference(left: LoggedAccess, right: LoggedAccess, overlap_start: Int) -> Int:
    """Return whether two stores, of which one contains the other, differ in their common bytes."""
    if left.generic.size == right.generic.size:
        return logical_not(equal(left.value, right.value))
    narrow, wide = sorted((left, right), key=attrgetter("generic.size"))
    distance = minimum(maximum(overlap_start - wide.offset, 0), wide.generic.size)
    return logical_not(equal(wide.value >> distance * 8 & all_ones(8 * narrow.generic.size), narrow.value))


def _unify_nan_payloads(difference: Int) -> Int:
    """Replace the unspecified NaN payloads of each width in `difference` by one of them.

    The hardware stores one lane's value. If the lanes agree on every common payload, any lane stands for all.
    """
    first_payloads: dict[int, Int] = {}
    replacements = {
        node: first_payloads.setdefault(node.width, node)
        for node in find_variables([difference])
        if node.variable.kind == "open" and "NaN payload" in node.variable.name
    }
    return substitute_nodes([difference], replacements)[0] if replacements else difference


def _iter_class_pairs(
    groups: Iterable[tuple[tuple[_AccessClass, list[LoggedAccess]], tuple[_AccessClass, list[LoggedAccess]]]],
) -> Iterator[_Pair]:
    for (left_class, left), (right_class, right) in groups:
        is_commuting = (
            left_class.commuting_label and left_class.commuting_label == right_class.commuting_label
        )
        if is_commuting or not (left_class.is_store or right_class.is_store):
            continue
        if left is not right:
            yield from itertools.product(left, right)
        elif len(left) > 1:
            yield from _iter_store_pairs(left)


def _iter_store_pairs(stores: Sequence[LoggedAccess]) -> Iterator[_Pair]:
    """Yield enough pairs of `stores` to find a conflict if there is one.

    The threads of one step are unordered, so if one of them is certain to store, it suffices to compare it.
    """
    batches = [list(batch) for _, batch in itertools.groupby(stores, attrgetter("event.time"))]
    for batch in batches:
        first = next((store for store in batch if store.event.enabled is ONE and store.offset.is_const), None)
        if first is None or any(not store.offset.is_const for store in batch) or first.generic.mode.atomic:
            yield from itertools.combinations(batch, 2)
        else:
            yield from ((first, store) for store in batch if store is not first)
    for earlier, later in itertools.combinations(batches, 2):
        yield from itertools.product(earlier, later)
