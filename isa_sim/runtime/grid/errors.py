"""Builds the error for a fault at which the scheduler has stopped."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from isa_sim.backends.launch import records
from isa_sim.machine import launch_faults
from isa_sim.machine.launch import BLOCK_INDEX, ThreadId
from isa_sim.machine.launch_faults import AccessSite
from isa_sim.runtime.basic_blocks import FAULT_DETAILS, FAULT_NUMBER, STEP_COUNT
from isa_sim.runtime.grid.accesses import Site
from isa_sim.runtime.grid.state import LaunchState
from isa_sim.support import limits
from isa_sim.support.errors import Error


class ThreadPosition(NamedTuple):
    """A thread of a launch, and the index of one of its steps."""

    block: int
    thread: int
    pc: int


class LaunchError(Error):
    """A fault of `thread` of `block` at the step with index `pc`. `other` is the second thread, if any."""

    row: int  # among the rows of the state
    block: int
    thread: int
    pc: int
    other: ThreadPosition | None


Witness = tuple[ThreadId, int]  # a thread, and the index of the site of its access


def _build_error(
    state: LaunchState, lane: int, pc: int, message: str, other: ThreadPosition | None = None
) -> LaunchError:
    thread_id, step = state.get_thread_id(lane), state.stepper.code.bindings.code.steps[pc]
    error = LaunchError(launch_faults.format_thread_fault(state.launch, thread_id, message), step.location)
    (error.block, error.thread), error.pc, error.other = thread_id, pc, other
    error.row = int(state.words[lane, records.ROW_SLOT])
    return error


def find_step_limit_error(state: LaunchState) -> LaunchError | None:
    """Return an error if a thread that has not exited has executed `limits.MAX_RUN_STEPS` steps."""
    step_counts = state.stepper.get_register_words(state, STEP_COUNT)[:, 0]
    is_running = state.words[:, records.PRIORITY_SLOT] != records.EXITED
    for lane in np.flatnonzero(is_running & (step_counts >= limits.MAX_RUN_STEPS))[:1].tolist():
        message = f"step limit exceeded: still running after {limits.MAX_RUN_STEPS:,} steps"
        return _build_error(state, lane, state.get_pc(lane), message)
    return None


def build_fault_error(
    state: LaunchState, result: int, find_witness: Callable[[LaunchState, int], Witness | None]
) -> LaunchError | None:
    """Return the error for the scheduler's `result`, or None if `find_witness` finds no conflicting access.

    The cells do not identify the accesses of other blocks, so `find_witness` replays the launch.
    """
    if result == records.STEP_FAULT:
        return _build_step_error(state)
    if result == records.DIVERGENT_BARRIER:
        return _build_divergence_error(state)
    if result == records.DEADLOCK:
        return _build_deadlock_error(state)
    if result in (records.BARRIER_MISMATCH, records.BARRIER_REUSE):
        return _build_arrival_error(state, result)
    if result in (records.GAP_ACCESS, records.READ_ONLY_STORE):
        return _build_rejection_error(state, result)
    record = state.record
    witness = (
        find_witness(state, result)
        if record["other_site"] < 0
        else (state.get_thread_id(int(record["other_lane"])), int(record["other_site"]))
    )
    return witness and _build_access_error(state, result, witness)


def _build_step_error(state: LaunchState) -> LaunchError:
    stepper, lane = state.stepper, int(state.record["fault_lane"])
    fault = stepper.faults[stepper.read_register(state, FAULT_NUMBER, lane) - 1]
    description = stepper.decode_fault(state, lane, stepper.faults)
    assert description
    block, other = stepper.blocks.by_start[state.get_pc(lane)], None
    pc, effects = next(
        (item for item in enumerate(block.steps, block.start) if any(fault is own for own in item[1].faults)),
        (block.start, block.steps[0]),
    )
    if len(fault.details) > 1 and fault.details[0] is effects.reads.get(BLOCK_INDEX):  # it names a thread
        thread_id, other_thread = (
            state.get_thread_id(lane),
            stepper.read_register(state, FAULT_DETAILS[1], lane),
        )
        other_lane = lane - thread_id.thread + other_thread
        other_pc = pc if state.words[other_lane, records.ACTIVE_SLOT] else state.get_pc(other_lane)
        other = ThreadPosition(thread_id.block, other_thread, other_pc) if other_lane != lane else None
    error = _build_error(state, lane, pc, description[0], other)
    if other and other.pc not in (pc, stepper.blocks.end_index):
        name = state.launch.describe_thread(ThreadId(other.block, other.thread))
        error.context.append((f"{name} continues here", stepper.code.bindings.code.steps[other.pc].location))
    return error


def _build_rejection_error(state: LaunchState, result: int) -> LaunchError:
    code, record = state.stepper.code, state.record
    site, position = (
        code.sites[record["fault_site"]],
        state.memory.describe_invalid_access(int(record["fault_offset"])),
    )
    access = f"{site.size}-byte {'store' if site.is_store else 'load'}"
    message = (
        f"out-of-bounds {access} between the elements of a strided view, at {position}"
        if result == records.GAP_ACCESS
        else f"{access} to a read-only array, at {position}"
    )
    message += f" in `{code.bindings.code.steps[site.pc].text}`"
    return _build_error(state, int(record["fault_lane"]), site.pc, message)


def _build_divergence_error(state: LaunchState) -> LaunchError:
    lane, absent_lane = int(state.record["fault_lane"]), int(state.record["other_lane"])
    steps, absent_id = state.stepper.code.bindings.code.steps, state.get_thread_id(absent_lane)
    is_skipping = bool(state.words[absent_lane, records.ACTIVE_SLOT])  # its guard is false
    absent_pc = min(state.get_pc(absent_lane) + is_skipping, len(steps) - 1)
    message = launch_faults.format_divergent_barrier(state.launch, absent_id, steps[absent_pc])
    return _build_error(state, lane, state.get_pc(lane), message, ThreadPosition(*absent_id, absent_pc))


def _build_deadlock_error(state: LaunchState) -> LaunchError:
    lane = int(np.argmax(state.words[:, records.PRIORITY_SLOT] != records.EXITED))
    seat, identifier = (
        int(state.words[lane, records.SEAT_SLOT]),
        int(state.words[lane, records.BARRIER_SLOT]) - 1,
    )
    barrier = state.barriers[seat * records.BARRIER_COUNT + identifier]
    message = launch_faults.format_barrier_deadlock(
        identifier, barrier["thread_count"], barrier["arrived_count"]
    )
    return _build_error(state, lane, state.get_pc(lane), message)


def _build_arrival_error(state: LaunchState, result: int) -> LaunchError:
    lane, index, thread_count = (int(state.record[f"fault_{name}"]) for name in ("lane", "offset", "value"))
    identifier, expected_count = index % records.BARRIER_COUNT, int(state.barriers[index]["thread_count"])
    if result == records.BARRIER_REUSE:
        previous_id = state.get_thread_id(int(state.record["other_lane"]))
        message = launch_faults.format_barrier_reuse(state.launch, identifier, previous_id)
    elif thread_count:
        message = launch_faults.format_barrier_count(identifier, thread_count, expected_count)
    else:
        message = launch_faults.format_pending_arrival(identifier, expected_count)
    return _build_error(state, lane, state.get_pc(lane), message)


def _describe_kind(site: Site, update_verb: str) -> str:
    """Return the verb for the access of `site`, which is `update_verb` for an atomic update."""
    if site.access_class and site.access_class.loads and site.access_class.stores:
        return update_verb
    return "store" if site.is_store else "load"


def _build_access_error(state: LaunchState, result: int, witness: Witness) -> LaunchError:
    code, record, launch = state.stepper.code, state.record, state.launch
    lane, (other_id, other_index) = int(record["fault_lane"]), witness
    site, other_site = code.sites[record["fault_site"]], code.sites[other_index]
    kind, other_kind = _describe_kind(site, "atomically update"), _describe_kind(other_site, "update")
    other = AccessSite(other_id, code.bindings.code.steps[other_site.pc], other_kind)
    # Accesses are aligned, so the common bytes are those of the narrower one.
    element = state.memory.describe_element(int(record["fault_offset"]), min(site.size, other_site.size))
    if result in (records.RACE, records.LOCKSTEP_RACE):
        message = launch_faults.format_race(launch, state.get_thread_id(lane), kind, element, other)
    elif result == records.MISSING_WAIT:
        message = launch_faults.format_missing_wait(launch, kind, element, other)
    else:
        conflict = launch_faults.describe_conflict(launch, kind, element, other)
        message = f"non-coherent (.nc) load of bytes that the kernel writes: {conflict}"
    return _build_error(state, lane, site.pc, message, ThreadPosition(*other_id, other_site.pc))
