"""Distributes jobs over worker processes, for work that holds the GIL."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

from isa_sim.backends.interpreter.driver import load_interpreter
from isa_sim.support.errors import Error


def map_in_processes[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job], process_count: int
) -> Iterator[Result]:
    """Yield `function(job)` for each of `jobs` in order, using `process_count` workers.

    Ctrl-C terminates the workers.
    """
    load_interpreter()  # compile it once, so that every worker loads it from the disk cache
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(process_count, context, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        try:
            yield from pool.map(function, jobs)
        except BrokenExecutor:
            hint = "Pass `--threads 1` to run all jobs in the main process."
            raise Error(
                f"one of the {process_count} worker processes terminated unexpectedly", hint=hint
            ) from None
        finally:
            workers = list(pool._processes.values())  # `terminate_workers` needs Python 3.14
            pool.shutdown(wait=False, cancel_futures=True)
            for worker in workers:
                worker.terminate()
