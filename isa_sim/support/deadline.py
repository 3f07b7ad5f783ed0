"""Deadlines. One of them can be enforced on the current thread or task, and long computations poll it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar


class Undecided(Exception):
    """A query was not decided, usually because a timeout expired. The argument is the reason."""

    def __init__(self, reason: str = "timeout expired") -> None:
        super().__init__(reason)


class Deadline:
    """A time limit of `timeout_seconds` on `clock`, starting at construction.

    It expires early if the deadline of the enclosing `enforce_timeout` expires.
    """

    def __init__(self, timeout_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._start_time = clock, clock()
        self.end_time = self._start_time + timeout_seconds
        self.is_default = False  # whether `pause_default_timeout` applies to it

    @property
    def elapsed_seconds(self) -> float:
        return self._clock() - self._start_time

    @property
    def remaining_seconds(self) -> float:
        return min(self.end_time - self._clock(), get_remaining_seconds())

    @property
    def is_expired(self) -> bool:
        return self.remaining_seconds <= 0

    def check_expiry(self) -> None:
        """Raise `Undecided` if this deadline has expired."""
        if self.is_expired:
            raise Undecided

    def create_child(self, timeout_seconds: float) -> Deadline:
        """Return a deadline on the same clock that expires after `timeout_seconds`, or with this one."""
        return Deadline(min(timeout_seconds, self.remaining_seconds), self._clock)


_NO_DEADLINE = Deadline(math.inf)
_enforced_deadline: ContextVar[Deadline] = ContextVar("enforced_deadline", default=_NO_DEADLINE)


@contextmanager
def _enforce_deadline(deadline: Deadline) -> Iterator[None]:
    token = _enforced_deadline.set(deadline)
    try:
        yield
    finally:
        _enforced_deadline.reset(token)


def enforce_timeout(timeout_seconds: float, is_default: bool = False) -> AbstractContextManager[None]:
    """Make `check_deadline` raise after `timeout_seconds`, or at an earlier enclosing deadline.

    `is_default` is true if the user did not choose `timeout_seconds`.
    """
    deadline = Deadline(timeout_seconds)
    deadline.is_default = is_default
    return _enforce_deadline(min(_enforced_deadline.get(), deadline, key=lambda item: item.end_time))


@contextmanager
def pause_default_timeout() -> Iterator[None]:
    """Exclude the duration of the block from the enforced timeout, unless the user chose that timeout."""
    deadline, start_time = _enforced_deadline.get(), time.monotonic()
    with _enforce_deadline(_NO_DEADLINE if deadline.is_default else deadline):
        try:
            yield
        finally:
            deadline.end_time += (time.monotonic() - start_time) * deadline.is_default


def guarantee_time(min_seconds: float) -> AbstractContextManager[None]:
    """Postpone the enforced deadline if less than `min_seconds` remain, so that a result can be reported."""
    return _enforce_deadline(
        max(_enforced_deadline.get(), Deadline(min_seconds), key=lambda item: item.end_time)
    )


def get_remaining_seconds() -> float:
    """Return the time until the enforced deadline, which is infinite outside `enforce_timeout`."""
    return _enforced_deadline.get().end_time - time.monotonic()


def check_deadline() -> None:
    """Raise `Undecided` if the enforced deadline has expired."""
    if get_remaining_seconds() <= 0:
        raise Undecided


def poll_deadline(iteration: int) -> None:
    """Call `check_deadline` for every 1,024th value of `iteration`, the counter of a hot loop."""
    if iteration & 1023 == 1023:
        check_deadline()
