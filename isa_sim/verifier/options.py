"""The options of a verification, and the deadline and statistics that its searches share."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from isa_sim.backends import host_cpu
from isa_sim.support.deadline import Deadline
from isa_sim.support.errors import Error, format_suggestion

METHODS = ("auto", "sweep", "solver")
DEVICES = ("cpu", "cuda")
DEFAULT_TIMEOUT_SECONDS = 60.0
_STRATEGY_NAMES = ("cut points", "case split", "sampling", "intervals", "sweep", "solver")
_GPU_CORE_EQUIVALENT = 50  # the sweep throughput of a GPU, in CPU cores


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `verify`.

    Attributes:
        method: `"auto"`, `"sweep"` (exhaustive enumeration of all input bits) or `"solver"` (z3 only).
        threads: The number of sweep threads, from 1 to 4096. The default is one per core.
        timeout: The time limit in seconds. The default is 60, or no limit for `method="sweep"`.
        device: The device that runs long sweeps: `"cpu"` or `"cuda"`.
        scheduler: The address of a Dask scheduler whose workers run long sweeps.
        progress: A callback that receives the number of swept inputs and the total number of inputs.
    """

    method: str = "auto"
    threads: int | None = None
    timeout: float | None = None
    device: str = "cpu"
    scheduler: str | None = None
    progress: Callable[[int, int], None] | None = None

    @classmethod
    def from_keywords(cls, options: Mapping[str, Any]) -> Options:
        """Construct an instance from `options`. Raise an `Error` for a key that is not a field."""
        valid_names = [option.name for option in fields(cls)]
        for name in options.keys() - valid_names:
            raise Error(f"unknown option `{name}`", hint=format_suggestion(name, valid_names))
        return cls(**options)

    @property
    def total_timeout_seconds(self) -> float:
        """The time limit of a whole command. With `method="sweep"`, it is infinite by default."""
        return self.timeout or (math.inf if self.method == "sweep" else DEFAULT_TIMEOUT_SECONDS)

    @property
    def explanation_timeout_seconds(self) -> float:
        """The time limit of each part of a report that the verdict does not depend on."""
        return max(1.0, (self.timeout or DEFAULT_TIMEOUT_SECONDS) / 10)

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            message = f"unknown method `{self.method}`: expected one of {', '.join(METHODS)}"
            raise Error(message, hint=format_suggestion(str(self.method), METHODS))
        if self.device not in DEVICES:
            message = f"unknown device `{self.device}`: expected one of {', '.join(DEVICES)}"
            raise Error(message, hint=format_suggestion(str(self.device), DEVICES))
        if self.device == "cuda" and self.scheduler:
            raise Error(f"`device` 'cuda' and `scheduler` {self.scheduler!r} are mutually exclusive")
        if self.threads is not None and not (isinstance(self.threads, int) and 1 <= self.threads <= 4096):
            raise Error(f"`threads` must be an integer from 1 to 4096, got {self.threads!r}")
        if self.timeout is not None and not (isinstance(self.timeout, int | float) and self.timeout > 0):
            raise Error(f"`timeout` must be a positive number of seconds, got {self.timeout!r}")


def build_query_options(deadline: Deadline, threads: int | None, time_fraction: float = 1) -> Options:
    """Return options for one query that may use `threads` and `time_fraction` of the time until `deadline`.

    Raise `Undecided` if `deadline` has expired.
    """
    deadline.check_expiry()
    return Options(threads=threads, timeout=max(0.05, deadline.remaining_seconds * time_fraction))


@dataclass
class SearchStatistics:
    """The record of how the queries of a verification were decided."""

    strategy_counts: Counter[str] = field(default_factory=Counter)  # decided queries per strategy
    sample_count: int = 0
    notes: list[str] = field(default_factory=list)  # for the report: where sweeps ran, and which resumed

    @property
    def method(self) -> str:
        """The value of `Report.method`: the strategies that decided at least one query."""
        strategies = [name for name in _STRATEGY_NAMES if self.strategy_counts[name]]
        return "+".join(strategies) or "simplification"


class SearchContext:
    """The options, deadline and statistics that the queries of one verification share.

    The constructor raises an `Error` if the GPU or cluster in `options` is unavailable, even if no sweep
    would use it.
    """

    def __init__(self, options: Options) -> None:
        self.options = options
        self.deadline = Deadline(options.timeout or DEFAULT_TIMEOUT_SECONDS)
        self.statistics = SearchStatistics()
        self.core_count = options.threads or host_cpu.count_cores()  # available to a long sweep
        if options.device == "cuda":
            from isa_sim.backends.llvm import cuda_driver

            cuda_driver.get_device()
            self.core_count = _GPU_CORE_EQUIVALENT
        if options.scheduler:
            from isa_sim.verifier import cluster

            self.core_count = cluster.count_worker_threads(options.scheduler)
