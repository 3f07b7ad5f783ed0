"""Sweeps: exhaustive evaluation of an expression for every value of selected input bits."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from functools import cached_property, partial

from isa_sim.backends.kernel_runner import KernelRunner
from isa_sim.backends.row_function import RowFunction, create_counter
from isa_sim.ir.bits import concatenate_bits, extract_bits
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import ZERO, Int, build_constant
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.support import disk_cache
from isa_sim.support.source import compute_package_hash
from isa_sim.verifier.workers import PollFunction, RangeExecutor, ThreadExecutor

ProgressCallback = Callable[[int], None]  # receives the number of inputs that have been evaluated

_CHECKPOINT_INTERVAL_SECONDS = 2.0


def _ignore_progress(completed_count: int) -> None:
    """Discard `completed_count`. This is the default progress callback."""


class Sweep:
    """An enumeration of the bits that `masks` selects in the variables of `value`.

    The bits of the input index are deposited in the masks, least significant first. All other bits are zero.
    """

    def __init__(self, value: Int, masks: Mapping[Int, int]) -> None:
        self.bit_count = sum(mask.bit_count() for mask in masks.values())
        self.input_count = 1 << self.bit_count
        self._counter = create_counter(max(1, self.bit_count))
        self._inputs = dict.fromkeys(find_variables([value]), ZERO)
        counter_bits = iter(range(self.bit_count))
        for node, mask in masks.items():
            mask_bits = (mask >> bit & 1 for bit in range(node.width))
            bits = (
                extract_bits(self._counter, next(counter_bits), 1) if is_swept else ZERO
                for is_swept in mask_bits
            )
            self._inputs[node] = concatenate_bits((bit, 1) for bit in bits)
        (self.value,) = substitute_nodes([value], self._inputs)
        self.resume_index = 0

    @cached_property
    def runner(self) -> KernelRunner:
        return KernelRunner(RowFunction(summand=self.value))

    def estimate_seconds(self, thread_count: int) -> float:
        """Estimate the duration of the sweep on `thread_count` threads, with the faster engine."""
        if self.bit_count > 64:
            return float("inf")
        return min(
            self.runner.estimate_total_seconds(engine, self.input_count // thread_count)
            for engine in ("interpreter", "fused")
        )

    def _decode_input_index(self, index: int) -> dict[Int, int]:
        """Return the value of each variable in the input with this `index`."""
        constants = substitute_nodes(self._inputs.values(), {self._counter: build_constant(index)})
        return {node: value.lo for node, value in zip(self._inputs, constants, strict=True)}

    def _resolve_executor(self, executor: RangeExecutor | int) -> RangeExecutor:
        return (
            ThreadExecutor(self.runner, self.bit_count, executor) if isinstance(executor, int) else executor
        )

    def iter_range_sums(
        self,
        executor: RangeExecutor | int,
        start: int = 0,
        report_progress: ProgressCallback = _ignore_progress,
    ) -> Generator[tuple[int, int, int]]:
        """Yield the first index, length and sum of each range from index `start` on, in order.

        An integer `executor` is a number of local threads.
        """
        with closing(self._resolve_executor(executor)) as range_executor:
            yield from self._run_ranges(range_executor, start, report_progress)

    def _run_ranges(
        self, executor: RangeExecutor, start: int, report_progress: ProgressCallback
    ) -> Generator[tuple[int, int, int]]:
        length = min(self.input_count, executor.range_length)
        range_starts = iter(range(start - start % length, self.input_count, length))
        in_flight: deque[tuple[int, PollFunction]] = deque()
        while True:
            for range_start in itertools.islice(range_starts, executor.queue_depth - len(in_flight)):
                in_flight.append((range_start, executor.submit_range(range_start, length)))
            if not in_flight:
                return
            range_start, poll_sum = in_flight.popleft()
            yield range_start, length, _wait_for_sum(poll_sum, partial(report_progress, range_start))

    def find_first_model(
        self, executor: RangeExecutor | int, report_progress: ProgressCallback = _ignore_progress
    ) -> dict[Int, int] | None:
        """Return the satisfying input with the lowest index, or None. An integer `executor` counts threads.

        A long sweep writes checkpoints, from which a later sweep of an identical row function resumes.
        """
        is_long = self.bit_count > 24
        checkpoint = (
            disk_cache.CacheEntry(
                f"sweep {compute_package_hash()} {self.bit_count} {self.runner.row_function.cache_key}"
            )
            if is_long
            else None
        )
        self.resume_index = int((checkpoint and checkpoint.read_content()) or 0)
        next_checkpoint_time, model = time.monotonic() + _CHECKPOINT_INTERVAL_SECONDS, None
        with closing(self._resolve_executor(executor)) as range_executor:
            for start, length, total in self._run_ranges(range_executor, self.resume_index, report_progress):
                if total:
                    model = self._decode_input_index(
                        _bisect_range(range_executor, start, length, report_progress)
                    )
                    break
                if checkpoint and time.monotonic() > next_checkpoint_time:
                    checkpoint.write_content(b"%d" % (start + length))
                    next_checkpoint_time = time.monotonic() + _CHECKPOINT_INTERVAL_SECONDS
                if start + length < self.input_count:
                    report_progress(start + length)
        if checkpoint:
            checkpoint.remove_file()
        return model


def _wait_for_sum(poll_sum: PollFunction, on_poll_timeout: Callable[[], None]) -> int:
    while (total := poll_sum()) is None:
        on_poll_timeout()
    return total


def _bisect_range(executor: RangeExecutor, start: int, count: int, report_progress: ProgressCallback) -> int:
    """Return the lowest satisfying index among the `count` indices from `start`, which must contain one."""
    on_poll_timeout = partial(report_progress, start)
    while count > 1:
        count //= 2
        start += 0 if _wait_for_sum(executor.submit_range(start, count), on_poll_timeout) else count
    return start
