"""Executors for the input ranges of a sweep, on local threads or a GPU. `cluster` has one for Dask."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from isa_sim.backends.kernel_runner import Engine, KernelRunner
from isa_sim.backends.lowering import count_limbs
from isa_sim.backends.row_function import Kernel, RowFunction
from isa_sim.backends.word_ir import WORD_MASK
from isa_sim.numbers.float_mode import check_float_mode

# Waits briefly for the sum over a range, and returns None if it is not ready.
PollFunction = Callable[[], int | None]
POLL_TIMEOUT_SECONDS = 0.25


class RangeExecutor(Protocol):
    """An executor that sums a kernel's result over ranges of input indices."""

    range_length: int  # a power of two
    queue_depth: int  # the number of ranges to keep in flight

    def submit_range(self, start: int, count: int) -> PollFunction: ...

    def close(self) -> None: ...


def sum_range(kernel: Kernel, bit_count: int, start: int, count: int) -> int:
    """Sum `kernel` over `count` input indices of `bit_count` bits, beginning at `start`.

    The range must not cross a multiple of 2**32.
    """
    check_float_mode()
    return kernel(
        count, [start >> 32 * index & WORD_MASK for index in range(count_limbs(max(1, bit_count)))], ()
    )


def choose_range_length(runner: KernelRunner, engine: Engine, target_seconds: float) -> int:
    """Return a power-of-two number of rows that `runner` processes on `engine` in about `target_seconds`."""
    row_count = int(target_seconds / max(runner.estimate_run_seconds(engine, 1), 1e-13))
    return 1 << max(12, min(32, row_count.bit_length()))


class ThreadExecutor:
    """A `RangeExecutor` on local threads. A sweep that fits in one range runs on the calling thread."""

    def __init__(self, runner: KernelRunner, bit_count: int, thread_count: int) -> None:
        engine = runner.select_engine(1 << min(bit_count, 64))
        self._kernel, self._bit_count = runner.get_kernel(engine), bit_count
        self.range_length, self.queue_depth = choose_range_length(runner, engine, 0.02), 2 * thread_count
        self._pool = ThreadPoolExecutor(thread_count) if 1 << bit_count > self.range_length else None

    def submit_range(self, start: int, count: int) -> PollFunction:
        if self._pool is None:
            return lambda: sum_range(self._kernel, self._bit_count, start, count)
        return self._pool.submit(sum_range, self._kernel, self._bit_count, start, count).result

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


class GpuExecutor:
    """A `RangeExecutor` on a CUDA device. A range runs synchronously when it is polled."""

    def __init__(self, row_function: RowFunction, bit_count: int) -> None:
        from isa_sim.backends.llvm.gpu_kernel import GpuKernel

        self._kernel, self._bit_count = GpuKernel(row_function), bit_count
        self.range_length = GpuKernel.MAX_ROWS >> len(row_function.live_words).bit_length() // 10 * 4
        self.queue_depth = 1

    def submit_range(self, start: int, count: int) -> PollFunction:
        return lambda: sum_range(self._kernel, self._bit_count, start, count)

    def close(self) -> None:
        """Do nothing, since no range runs in the background."""
