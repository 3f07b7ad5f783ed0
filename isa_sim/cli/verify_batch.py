"""Verifies several programs in this process, in a process pool or on a cluster, preserving their order."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from isa_sim.api import Program
from isa_sim.backends import host_cpu
from isa_sim.cli import common
from isa_sim.cli.common import ClauseFlags
from isa_sim.cli.progress import SweepProgress
from isa_sim.support import bundled_programs
from isa_sim.support.deadline import Undecided, enforce_timeout
from isa_sim.support.errors import Error
from isa_sim.support.source import Source
from isa_sim.verifier.options import Options, SearchContext
from isa_sim.verifier.report import build_timeout_report

FormattedReport = tuple[dict[str, Any], str]  # as JSON and as text
_MIN_PROGRAMS_PER_PROCESS = 16


def verify_programs(names: Sequence[str], flags: ClauseFlags, options: Options) -> Iterator[FormattedReport]:
    """Yield the report for each program in `names`, with the clauses in `flags` added."""
    SearchContext(options)  # a missing GPU or cluster is reported once, not for each program
    is_parallel = (
        options.method != "sweep" and options.device == "cpu" and "-" not in names and len(names) > 1
    )
    process_count = min(options.threads or host_cpu.count_cores(), len(names) // _MIN_PROGRAMS_PER_PROCESS)
    if is_parallel and options.scheduler:
        from isa_sim.verifier import cluster

        with closing(cluster.connect_client(options.scheduler)) as client:
            yield from _verify_on_cluster(client, names, flags, options)
    elif is_parallel and process_count > 1:
        from isa_sim.backends.process_pool import map_in_processes

        yield from map_in_processes(
            partial(_verify_program, flags, replace(options, threads=1)), names, process_count
        )
    else:
        for name in names:
            with SweepProgress(name) as progress:
                result = _verify_program(flags, replace(options, progress=progress), name)
            yield result


def _verify_program(
    flags: ClauseFlags, options: Options, name: str, source: Source | None = None
) -> FormattedReport:
    try:
        with enforce_timeout(options.total_timeout_seconds, is_default=options.timeout is None):
            program = Program(source, flags) if source else common.load_program(name, flags)
            report = program.verify(**vars(options))
            return report.to_json(), str(report)
    except Error as error:
        return {"program": name, "verdict": "error", "error": str(error)}, str(error)
    except Undecided:
        report = build_timeout_report(name, options.total_timeout_seconds)
        return report.to_json(), str(report)


def _verify_on_cluster(
    client: Any, names: Sequence[str], flags: ClauseFlags, options: Options
) -> Iterator[FormattedReport]:
    """Verify `names` on the workers of `client`, which have no files. Retry each error in this process."""
    from isa_sim.verifier import cluster

    def submit_task(name: str) -> cluster.RemoteTask | None:
        try:
            source = bundled_programs.read_program(name)[0]
        except Error:
            return None
        return cluster.RemoteTask(
            client, _verify_program, flags, replace(options, scheduler=None, threads=1), name, source
        )

    for name, task in [(name, submit_task(name)) for name in names]:
        result = None
        while task and (result := task.poll_result()) is None:
            pass
        yield result if result and result[0]["verdict"] != "error" else _verify_program(flags, options, name)
