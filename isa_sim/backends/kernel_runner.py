"""Runs a row function over arrays, on the engine and the thread count with the lowest estimated cost."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import numpy.typing as npt

from isa_sim.backends import host_cpu
from isa_sim.backends.interpreter.driver import InterpretedKernel
from isa_sim.backends.llvm.cpu_kernel import FusedKernel
from isa_sim.backends.row_function import Kernel, RowFunction
from isa_sim.numbers.float_mode import check_float_mode

Engine = Literal["interpreter", "fused"]
Array = npt.NDArray[Any]

# Approximate costs, which are used only to select the engine and the thread count.
_SECONDS_PER_OPERATION = {"interpreter": 6e-11, "fused": 1e-11}
_COMPILE_BASE_SECONDS, _COMPILE_SECONDS_PER_OPERATION = 0.02, 2.5e-4
_MIN_SECONDS_PER_THREAD = 4e-4
_CHUNK_ALIGNMENT_ROWS = 256  # a multiple of every wave size
_MAX_ROWS_PER_CALL = 1 << 30


def is_fusion_faster(instruction_count: int, operation_count: float) -> bool:
    """Return whether compiling `instruction_count` operations pays off in `operation_count` executions."""
    saved_seconds = operation_count * (
        _SECONDS_PER_OPERATION["interpreter"] - _SECONDS_PER_OPERATION["fused"]
    )
    return saved_seconds > _COMPILE_BASE_SECONDS + instruction_count * _COMPILE_SECONDS_PER_OPERATION


class KernelRunner:
    """Runs `row_function`, and compiles the kernel of each engine on first use."""

    def __init__(self, row_function: RowFunction, use_disk_cache: bool = False) -> None:
        self.row_function, self._use_disk_cache = row_function, use_disk_cache
        self._kernels: dict[Engine, Kernel] = {}
        self._total_row_count = 0

    def estimate_total_seconds(self, engine: Engine, row_count: int) -> float:
        """Estimate the time for `row_count` rows on `engine`, including any compilation that it needs."""
        compile_seconds = (
            _COMPILE_BASE_SECONDS + len(self.row_function.live_words) * _COMPILE_SECONDS_PER_OPERATION
        )
        return self.estimate_run_seconds(engine, row_count) + compile_seconds * (
            engine == "fused" and engine not in self._kernels
        )

    def estimate_run_seconds(self, engine: Engine, row_count: int) -> float:
        return row_count * len(self.row_function.live_words) * _SECONDS_PER_OPERATION[engine]

    def select_engine(self, row_count: int) -> Engine:
        """Return the faster engine for `row_count` rows plus the rows of all earlier calls.

        Counting the earlier calls amortizes the compilation over many small batches.
        """
        self._total_row_count += row_count
        fused_seconds = self.estimate_total_seconds("fused", self._total_row_count)
        interpreter_seconds = self.estimate_total_seconds("interpreter", self._total_row_count)
        return "fused" if fused_seconds < interpreter_seconds else "interpreter"

    def get_kernel(self, engine: Engine) -> Kernel:
        if engine not in self._kernels:
            is_fused = engine == "fused"
            self._kernels[engine] = (
                FusedKernel(self.row_function, self._use_disk_cache)
                if is_fused
                else InterpretedKernel(self.row_function)
            )
        return self._kernels[engine]

    def run_rows(
        self,
        row_count: int,
        arrays: Sequence[Array],
        engine: Engine | None = None,
        threads: int | None = None,
    ) -> int:
        """Run the function on `row_count` rows, and return the sum of its summand.

        `arrays` are the inputs followed by the outputs, and each must be contiguous.
        """
        check_float_mode()
        engine = engine or self.select_engine(row_count)
        kernel, addresses = self.get_kernel(engine), [array.ctypes.data for array in arrays]
        max_threads = int(self.estimate_total_seconds(engine, row_count) / _MIN_SECONDS_PER_THREAD)
        if max_threads < 2 and row_count <= _MAX_ROWS_PER_CALL:
            return kernel(row_count, (), addresses)
        threads = max(1, min(threads or host_cpu.count_cores(), max_threads))
        chunk_rows = min(
            _MAX_ROWS_PER_CALL, -(-row_count // threads // _CHUNK_ALIGNMENT_ROWS) * _CHUNK_ALIGNMENT_ROWS
        )

        def run_chunk(first_row: int) -> int:
            chunk_addresses = [
                address + first_row * row_bytes
                for address, row_bytes in zip(addresses, self.row_function.row_bytes, strict=True)
            ]
            return kernel(min(chunk_rows, row_count - first_row), (), chunk_addresses)

        if threads == 1:
            return sum(map(run_chunk, range(0, row_count, chunk_rows)))
        with ThreadPoolExecutor(threads - 1) as pool:
            worker_sums = pool.map(run_chunk, range(chunk_rows, row_count, chunk_rows))
            return run_chunk(0) + sum(worker_sums)
