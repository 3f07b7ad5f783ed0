"""The `isa-sim hwcheck` command."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from isa_sim.cli import common
from isa_sim.cli.common import ClauseFlags, JsonOption, ThreadsOption
from isa_sim.cli.exit_codes import ERROR_EXIT
from isa_sim.cli.output_file import check_output_path, write_atomically
from isa_sim.support import bundled_programs
from isa_sim.support.errors import Error, escape_control_characters
from isa_sim.support.kernel_source import KernelSource

if TYPE_CHECKING:
    from isa_sim.hardware.output_comparison import CheckResult


@common.add_clause_flags
def check_hardware(
    programs: Annotated[
        list[str] | None, typer.Argument(metavar="PROGRAM...", help="Paths or bundled names.")
    ] = None,
    *,
    all_bundled: Annotated[bool, typer.Option("--all", help="Every bundled PTX program.")] = False,
    specs: Annotated[
        bool, typer.Option("--specs", help="Every instruction form that the GPU supports.")
    ] = False,
    bits: Annotated[
        int, typer.Option(metavar="N", min=16, max=32, help="Test exhaustively up to N input bits.")
    ] = 32,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save a sample of the GPU's results.")
    ] = None,
    replay: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Compare with saved results, without a GPU.")
    ] = None,
    hip: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a HIP check of AMD programs.")
    ] = None,
    threads: ThreadsOption = None,
    as_json: JsonOption = False,
    flags: ClauseFlags,
) -> None:
    """Compare the emulator with a real GPU. Exit code: 0 match, 1 mismatch, 2 error."""
    names = programs or []
    if all_bundled:
        names += [
            name for name, path in bundled_programs.get_bundled_paths().items() if path.suffix == ".ptx"
        ]
    if (
        bool(replay) == bool(names or specs)
        or (replay and (record or hip))
        or (hip and (specs or record or all_bundled))
    ):
        raise Error(
            "invalid arguments: `hwcheck` requires PROGRAM, --all, --specs or --replay",
            hint="--replay selects the programs itself, and --hip accepts only PROGRAM arguments.",
        )
    if hip:
        from isa_sim.hardware.hip import write_hip_check

        loaded_programs = [common.load_program(name, flags) for name in names]
        with write_atomically(hip) as temporary:
            write_hip_check(temporary, loaded_programs)
        print(f"Wrote {hip}. It has not been run; its header comment explains how to run it.")
        return
    from isa_sim.hardware import recording

    results = (
        recording.replay_recording(replay)
        if replay
        else _run_on_gpu(names, specs, bits, record, threads, flags)
    )
    raise typer.Exit(_print_results(results, as_json, quiet=specs or bool(replay)))


def _run_on_gpu(
    names: list[str], specs: bool, bits: int, record: Path | None, threads: int | None, flags: ClauseFlags
) -> Iterator[CheckResult | str]:
    """Yield the result or error message of each check, and save a recording to `record` if it is set."""
    from isa_sim.backends import host_cpu
    from isa_sim.backends.llvm import cuda_driver
    from isa_sim.hardware import form_programs, jobs, ptx_wrapper, recording

    sources = [bundled_programs.read_program(name) for name in names]
    if record:
        check_output_path(record)
        for source, _ in sources:
            if isinstance(source, KernelSource):
                message = f"cannot record {source.program_name}: replaying a recording must not import a file"
                raise Error(message, hint="Omit --record, or record the kernel's PTX.")
    extra_clauses: ClauseFlags = {kind: texts for kind, texts in flags.items() if texts}
    check_jobs = [
        form_programs.CheckJob(
            source.name, source.text, extra_clauses, str(directory), getattr(source, "kernel_name", None)
        )
        for source, directory in sources
    ]
    device = cuda_driver.get_device()
    common.print_error(str(device), "device")
    if specs:
        target = f"sm_{device.sm}" + "a" * (device.sm >= 100)
        check_jobs += form_programs.iter_form_jobs(target, ptx_wrapper.get_ptx_version(device.cuda_version))
    recorded_results = []
    for result in jobs.run_check_jobs(check_jobs, bits, threads or host_cpu.count_cores()):
        if not isinstance(result, str) and result[1]:
            recorded_results.append(result[1])
        yield result if isinstance(result, str) else result[0]
    if record:
        with write_atomically(record) as temporary:
            recording.save_recording(temporary, str(device), recorded_results)


def _print_results(results: Iterable[CheckResult | str], as_json: bool, quiet: bool) -> int:
    """Print `results`, omitting the matches if `quiet` is set, and return the exit code."""
    verdict_counts: Counter[str] = Counter()
    exhaustive_count = 0
    for result in results:
        verdict_counts["error" if isinstance(result, str) else result.verdict] += 1
        if isinstance(result, str):
            common.print_error(result)
            continue
        exhaustive_count += result.is_exhaustive
        if as_json:
            print(json.dumps(asdict(result) | {"verdict": result.verdict}), flush=True)
        elif not quiet or result.verdict != "match":
            print(escape_control_characters(str(result)), flush=True)
    if not as_json and (quiet or verdict_counts.total() > 1):
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in verdict_counts.most_common())
        print(f"{counts}; {exhaustive_count:,} on every input")
    has_compared = verdict_counts["match"] or verdict_counts["mismatch"]
    return ERROR_EXIT if verdict_counts["error"] or not has_compared else int(verdict_counts["mismatch"] > 0)
