"""The `isa-sim verify` command."""

import json
from collections import Counter
from typing import Annotated

import typer

from isa_sim.cli import common
from isa_sim.cli.common import ClauseFlags, JsonOption, ThreadsOption
from isa_sim.cli.exit_codes import ERROR_EXIT
from isa_sim.support import bundled_programs
from isa_sim.support.errors import Error

_EXIT_CODES = {"error": ERROR_EXIT, "refuted": 1, "undecided": 3, "proved": 0}  # in order of precedence


@common.add_clause_flags
def verify_claims(
    programs: Annotated[
        list[str] | None, typer.Argument(metavar="PROGRAM...", help="Paths, `-`, or bundled names.")
    ] = None,
    *,
    all_bundled: Annotated[bool, typer.Option("--all", help="Every bundled program, as a table.")] = False,
    as_json: JsonOption = False,
    method: Annotated[
        str, typer.Option(metavar="auto|sweep|solver", help="`sweep` runs every input.")
    ] = "auto",
    threads: ThreadsOption = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="S", help="The timeout in seconds for each program.")
    ] = None,
    device: Annotated[
        str, typer.Option(metavar="cpu|cuda", help="The device that runs long sweeps.")
    ] = "cpu",
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="The address of a Dask scheduler.")
    ] = None,
    flags: ClauseFlags,
) -> None:
    """Prove or refute claims. Exit code: 0 proved, 1 refuted, 2 error, 3 undecided."""
    names = [*(programs or []), *(bundled_programs.get_bundled_paths() if all_bundled else [])]
    if not names:
        raise Error(
            "`verify` requires a PROGRAM argument or --all", hint="`isa-sim list` shows the bundled programs."
        )
    from isa_sim.cli.verify_batch import verify_programs
    from isa_sim.verifier.options import Options

    options = Options(method, threads, timeout, device, scheduler)
    verdict_counts: Counter[str] = Counter()
    name_width = max(map(len, names))
    if all_bundled and not as_json:
        print(f"{'program':{name_width}}  {'verdict':9}  {'method':14}  evidence  seconds")
    for report, text in verify_programs(names, flags, options):
        verdict = report["verdict"]
        verdict_counts[verdict] += 1
        if as_json:
            print(json.dumps(report), flush=True)
        elif all_bundled and verdict != "error":
            cells = f"{verdict:9}  {report['method']:14}  {report['evidence']:8}  {report['seconds']:7.2f}"
            print(f"{report['program']:{name_width}}  {cells}", flush=True)
        if verdict == "error":
            common.print_error(text)
        elif not as_json and not (all_bundled and verdict == "proved"):
            print(text, flush=True)
    if len(names) > 1 and not as_json:
        print(", ".join(f"{count} {verdict}" for verdict, count in verdict_counts.most_common()))
    raise typer.Exit(next(code for verdict, code in _EXIT_CODES.items() if verdict_counts[verdict]))
