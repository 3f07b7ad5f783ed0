"""Times one sweep on a local Dask cluster with one worker and with two."""

from distributed import LocalCluster
from measurement import format_duration, format_ratio, print_header, print_row, time_call

import isa_sim


def benchmark_workers():
    print_header("Dask workers, a thread each", "A sweep of 2^34 inputs", "Speed-up")
    program = isa_sim.load(
        "aphrodite/u4b8_to_f16", in_="k: b2", set="scale = k", expect="y[0] + k == x[0] + k"
    )
    durations = []
    for worker_count in (1, 2):
        with LocalCluster(
            n_workers=worker_count, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
        ) as cluster:
            durations.append(
                time_call(lambda: program.verify(method="sweep", scheduler=cluster.scheduler_address), 1)
            )
        print_row(worker_count, format_duration(durations[-1]), format_ratio(durations[0], durations[-1]))
