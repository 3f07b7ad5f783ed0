"""Execution of tasks and sweeps on a Dask cluster, whose workers must run the same version of isa_sim."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from isa_sim.backends import host_cpu
from isa_sim.backends.kernel_runner import KernelRunner
from isa_sim.backends.row_function import Kernel, RowFunction
from isa_sim.ir.integers import Int
from isa_sim.numbers.hostfloat import HostFloats
from isa_sim.support.deadline import Deadline
from isa_sim.support.errors import Error
from isa_sim.support.source import compute_package_hash
from isa_sim.verifier.workers import POLL_TIMEOUT_SECONDS, PollFunction, choose_range_length, sum_range

DaskClient = Any  # `distributed.Client`: an optional dependency, which is not type-checked

_CONNECT_TIMEOUT_SECONDS = 10
_WORKER_TIMEOUT_SECONDS = 10  # long enough for a crashed worker to restart
_MAX_ATTEMPTS = 4  # within each attempt, Dask itself retries the task on several workers


def connect_client(address: str) -> DaskClient:
    """Connect to the Dask scheduler at `address`. The caller must close the returned client."""
    try:
        from distributed import Client
    except ImportError:
        hint = 'Install it with the `cluster` extra: `pip install ".[cluster]"` in a clone of isa_sim.'
        message = "`scheduler` requires the package `distributed` (Dask), which is not installed"
        raise Error(message, hint=hint) from None
    try:
        return Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        message = f"cannot connect to the Dask scheduler at {address}"
        raise Error(message, hint=str(error).splitlines()[0]) from None


def count_worker_threads(address: str) -> int:
    """Return the total number of worker threads of the cluster whose scheduler is at `address`."""
    with closing(connect_client(address)) as client:
        _require_workers(client)
        return max(1, sum(client.nthreads().values()))


def _build_cluster_error(error: Exception) -> Error:
    return Error(f"the Dask cluster failed with {type(error).__name__}: {error}")


def _require_workers(client: DaskClient) -> None:
    """Raise an `Error` if the cluster of `client` has no worker, and none joins within the timeout."""
    deadline = Deadline(_WORKER_TIMEOUT_SECONDS)
    try:
        while not client.nthreads():
            if deadline.is_expired:
                address = client.scheduler.address
                raise Error(
                    f"the cluster at {address} has no workers",
                    hint=f"Start a worker with `dask worker {address}`.",
                )
            time.sleep(POLL_TIMEOUT_SECONDS)
    except OSError as error:
        raise _build_cluster_error(error) from None


def _call_with_version_check[T](client_hash: str, function: Callable[..., T], *args: object) -> T:
    """Call `function` with `args` on a worker, provided that its package hash equals `client_hash`."""
    if client_hash != (worker_hash := compute_package_hash()):
        raise Error(
            "isa_sim version mismatch: the package hash is "
            f"{client_hash[:12]} on the client and {worker_hash[:12]} on a cluster worker"
        )
    return function(*args)


class RemoteTask:
    """A call of `function` with `args` on a cluster worker, which is resubmitted if the worker crashes."""

    def __init__(self, client: DaskClient, function: Callable[..., object], *args: object) -> None:
        self._submit_task = partial(
            client.submit, _call_with_version_check, compute_package_hash(), function, *args, pure=False
        )
        self._future, self._attempt_count = self._submit_task(), 1

    def poll_result(self) -> Any:
        """Return the result, or None if it is not ready within `POLL_TIMEOUT_SECONDS`.

        Raise an `Error` if the task failed and cannot be resubmitted.
        """
        try:
            return self._future.result(timeout=POLL_TIMEOUT_SECONDS)
        except TimeoutError:
            if self._future.client.status == "running":
                _require_workers(self._future.client)
            return None
        except Error:
            raise
        except Exception as error:  # a worker crash, a lost scheduler connection or a remote exception
            if self._attempt_count == _MAX_ATTEMPTS or self._future.client.status != "running":
                raise _build_cluster_error(error) from None
            self._future, self._attempt_count = self._submit_task(), self._attempt_count + 1
            return None


def _get_common_host_floats(client: DaskClient) -> HostFloats:
    """Return the float instructions that every worker of `client` supports."""
    try:
        worker_floats = client.run(host_cpu.get_host_floats).values()
    except Exception as error:
        raise Error(f"the cluster's workers cannot run isa_sim: {error}") from None
    return HostFloats(
        has_f16_conversion=bool(worker_floats) and all(floats.has_f16_conversion for floats in worker_floats)
    )


_kernel_cache: dict[str, Kernel] = {}  # in a worker process: the most recently compiled kernel


def _sum_range_on_worker(
    cache_key: str, row_function: RowFunction, bit_count: int, start: int, count: int
) -> int:
    """Compile `row_function` unless it is cached under `cache_key`, and apply `sum_range` to its kernel."""
    kernel = _kernel_cache.get(cache_key)
    if kernel is None:
        if not host_cpu.get_host_floats().has_f16_conversion and any(
            op.name.endswith("_half") for op in row_function.builder.ops
        ):
            raise Error(
                "a worker that joined the cluster during the sweep lacks the f16 conversion instructions "
                "that the kernel uses; restart the sweep"
            )
        kernel = KernelRunner(row_function).get_kernel("fused")
        _kernel_cache.clear()
        _kernel_cache[cache_key] = kernel
    return sum_range(kernel, bit_count, start, count)


class ClusterExecutor:
    """A `RangeExecutor` that sums `summand` on the cluster whose scheduler is at `address`."""

    def __init__(self, address: str, thread_count: int, summand: Int, bit_count: int) -> None:
        self._client = connect_client(address)
        _require_workers(self._client)
        row_function = RowFunction(summand=summand, floats=_get_common_host_floats(self._client))
        self._arguments = (row_function.cache_key, row_function, bit_count)
        balanced_length = 1 << max(12, bit_count - (16 * thread_count).bit_length())
        self.range_length, self.queue_depth = (
            min(choose_range_length(KernelRunner(row_function), "fused", 0.5), balanced_length),
            4 * thread_count,
        )

    def submit_range(self, start: int, count: int) -> PollFunction:
        return RemoteTask(self._client, _sum_range_on_worker, *self._arguments, start, count).poll_result

    def close(self) -> None:
        self._client.close()  # this also cancels the pending tasks
