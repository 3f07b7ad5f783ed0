"""The messages of the faults that involve several threads. Both executors of a launch use them.

Each message follows the name of the thread that raises the fault, at the location of that thread's step.
"""

from typing import NamedTuple

from isa_sim.machine.effects import Step
from isa_sim.machine.launch import Launch, ThreadId


class AccessSite(NamedTuple):
    """The earlier of two conflicting accesses."""

    thread_id: ThreadId
    step: Step
    kind: str  # "load" or "store"


def _describe_step(step: Step) -> str:
    return f"`{step.text}` at {step.location.file}:{step.location.line}"


def describe_conflict(launch: Launch, kind: str, element: str, other: AccessSite) -> str:
    return (
        f"it {kind}s {element}, which {launch.describe_thread(other.thread_id)} {other.kind}s "
        f"in {_describe_step(other.step)}"
    )


def format_thread_fault(launch: Launch, thread_id: ThreadId, message: str) -> str:
    """Return `message` as a fault of `thread_id`."""
    return f"{launch.describe_thread(thread_id)}: {message}"


def format_race(launch: Launch, thread_id: ThreadId, kind: str, element: str, other: AccessSite) -> str:
    """Describe an access of `kind` to `element` by `thread_id` that is unordered with `other`."""
    wave, other_wave = (item.thread // launch.warp_size for item in (thread_id, other.thread_id))
    if thread_id.block != other.thread_id.block:
        reason = "nothing orders different blocks"
    elif not launch.is_lockstep:
        reason = "no barrier orders the two"
    elif wave == other_wave:
        reason = "nothing orders the lanes of a wave within one instruction"
    else:
        reason = f"no barrier orders waves {wave} and {other_wave}"
    values = " with a different value" * (kind == other.kind)
    return f"data race: {describe_conflict(launch, kind, element, other)}{values}, and {reason}"


def format_atomic_order(launch: Launch, element: str, other: AccessSite) -> str:
    """Describe an atomic access to `element` whose result depends on whether `other` comes first."""
    return (
        f"the result of an atomic access to {element} depends on its order with that of "
        f"{launch.describe_thread(other.thread_id)} in {_describe_step(other.step)}, which is not supported"
    )


def format_missing_wait(launch: Launch, kind: str, element: str, copy: AccessSite) -> str:
    """Describe an access of `kind` to `element`, which the pending asynchronous `copy` also accesses."""
    return (
        f"missing wait: {describe_conflict(launch, kind, element, copy)}, "
        "before that thread has waited for the asynchronous copy"
    )


def format_divergent_barrier(launch: Launch, absent_id: ThreadId, absent_step: Step) -> str:
    """Describe a barrier that the thread `absent_id`, whose next step is `absent_step`, does not reach."""
    return (
        f"divergent barrier: it waits here for {launch.describe_thread(absent_id)}, which skips this barrier "
        f"and continues with {_describe_step(absent_step)}"
    )


def format_barrier_deadlock(identifier: int, thread_count: int, arrived_count: int) -> str:
    """Describe a barrier at which only `arrived_count` of `thread_count` threads ever arrive."""
    return (
        f"divergent barrier: barrier {identifier} waits for {thread_count} threads, "
        f"but only {arrived_count} arrive"
    )


def format_barrier_count(identifier: int, thread_count: int, expected_count: int) -> str:
    """Describe an arrival with an invalid `thread_count`, or one that is not that of an earlier arrival."""
    reason = (
        "is not a positive multiple of the warp size"
        if thread_count == expected_count
        else f"differs from the {expected_count} of an earlier arrival"
    )
    return f"the thread count {thread_count} of barrier {identifier} {reason}"


def format_barrier_reuse(launch: Launch, identifier: int, previous_id: ThreadId) -> str:
    """Describe an arrival that is unordered with that of `previous_id` in the barrier's previous use."""
    return (
        f"which threads meet at barrier {identifier} depends on the schedule, which is not supported: "
        f"this thread could arrive before {launch.describe_thread(previous_id)}"
    )


def format_pending_arrival(identifier: int, thread_count: int) -> str:
    """Describe a barrier of the whole block whose `identifier` is in use with `thread_count`."""
    return (
        f"divergent barrier: it uses barrier {identifier} for the whole block, "
        f"while that barrier still waits for some of {thread_count} threads"
    )


def format_missing_release(release: str, element: str) -> str:
    """Return the message for an access to `element` that another wave has not completed without `release`."""
    return (
        f"missing wait: insert {release}; another wave's earlier access to {element} may not have completed"
    )
