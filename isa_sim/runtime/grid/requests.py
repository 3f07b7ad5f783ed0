"""Translates what the steps of a basic block ask of the scheduler into the scheduler's instructions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from isa_sim.backends.launch import records
from isa_sim.ir.bits import extract_bits
from isa_sim.ir.integers import ZERO, Int, disjoin, equal, select
from isa_sim.machine.effects import Store
from isa_sim.runtime.grid.accesses import Site, classify_access
from isa_sim.runtime.grid.blocks import GridBlock, is_atomic_update


class Request(NamedTuple):
    """An instruction of the scheduler. Each field is a value, which needs a slot, or else an immediate."""

    opcode: int
    d: Int | int = 0
    a: Int | int = 0
    b: Int | int = 0
    c: Int | int = 0

    @property
    def values(self) -> list[Int]:
        return [operand for operand in self if isinstance(operand, Int)]


def build_entry_request(block: GridBlock, single_steps: bool, first_site: int = 0) -> Request | None:
    """Return the request that decides which of the lanes at `block` execute it now, if it has one.

    `first_site` is the index of the first site of `block`.
    """
    effects = block.steps[0]
    for barrier in effects.barriers:
        vote = ZERO if barrier.vote is None else barrier.vote
        if barrier.thread_count is None:
            opcode = records.BLOCK_BARRIER if barrier.waits else records.SIGNAL_BARRIER
            return Request(
                opcode if barrier.arrives else records.WAIT_BARRIER,
                barrier.enabled,
                barrier.identifier,
                0,
                vote,
            )
        mode = barrier.enabled * (1 if barrier.waits else 2)
        return Request(records.COUNTED_BARRIER, mode, barrier.identifier, barrier.thread_count, vote)
    if is_atomic_update(effects):
        access = effects.recorded_accesses[0]
        return Request(records.ARBITRATE, a=access.offset, b=0 if single_steps else access.size, c=first_site)
    return None


def _iter_word_requests(
    sites: list[Site], site: Site, offset: Int, value: Int, group: Int | None
) -> Iterator[Request]:
    """Append `site` to `sites`, and yield a request for each word that it accesses."""
    sites.append(site)
    for word in range(-(-site.size // 4)):
        word_value = extract_bits(value, 32 * word, min(32, 8 * site.size - 32 * word))
        yield Request(
            records.ACCESS, word_value, offset, 0 if group is None else group, len(sites) - 1 << 8 | word
        )


def _iter_store_checks(stores: Sequence[tuple[Int, list[Request]]]) -> Iterator[Request]:
    """Yield the requests that find races between the lanes of a wave in the `stores` of one step.

    Each of `stores` has its offset and its requests. A lane can overwrite its own earlier store.
    """
    for index, (offset, requests) in enumerate(stores):
        is_replaced = disjoin(equal(offset, later_offset) for later_offset, _ in stores[index + 1 :])
        checked_offset = select(is_replaced, records.NO_OFFSET, offset)
        yield from (request._replace(opcode=records.CHECK_STORE, a=checked_offset) for request in requests)


def iter_step_requests(block: GridBlock, sites: list[Site], is_result_used: bool) -> Iterator[Request]:
    """Yield the accesses and synchronizations of `block` in program order, and append their `sites`.

    `is_result_used` tells whether the value that an atomic update in `block` loads is live.
    """
    for pc, effects in enumerate(block.steps, block.start):
        stored_values, store_requests = (value for _, _, value, _ in effects.stores), []
        for access in effects.recorded_accesses:
            access_class = classify_access(access, effects.recorded_accesses, is_result_used)
            group = access.mode.async_group
            site = Site(pc, access.size, access.is_store, access_class, group is not None)
            value = next(stored_values) if access.is_store else ZERO
            requests = list(_iter_word_requests(sites, site, access.offset, value, group))
            yield from requests
            if access.is_store and not access.mode.atomic:
                store_requests.append((access.offset, requests))
        if (launch := effects.environment.launch) and launch.is_lockstep:
            yield from _iter_store_checks(store_requests)
        yield from (Request(records.COMPLETE_ASYNC, *completion) for completion in effects.async_completions)
        yield from (Request(records.SYNC_LANES, *sync) for sync in effects.lane_syncs)


def iter_shadow_requests(stores: list[Store], sites: list[Site]) -> Iterator[Request]:
    """Yield the requests for `stores` of taint masks, and append their `sites`."""
    for offset, size, value, enabled in stores:
        guarded_offset = select(enabled, offset, records.NO_OFFSET)
        yield from _iter_word_requests(sites, Site(0, size, True), guarded_offset, value, None)
