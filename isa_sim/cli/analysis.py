"""The `isa-sim infer`, `compare`, `solve` and `bound` commands."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from isa_sim.cli import common
from isa_sim.cli.common import ClauseFlags, JsonOption, ProgramArgument, ThreadsOption
from isa_sim.support import bundled_programs
from isa_sim.support.deadline import Undecided, enforce_timeout
from isa_sim.support.errors import Error

if TYPE_CHECKING:
    from isa_sim.verifier.report import Report

app = typer.Typer()
TimeoutOption = Annotated[
    float | None, typer.Option(metavar="S", help="The timeout in seconds. The default is 60.")
]


def _print_report(
    name: str, as_json: bool, build_report: Callable[[], Report], method: str, timeout: float | None
) -> Report:
    """Call `build_report` within `timeout`, and print and return its result."""
    from isa_sim.verifier.options import Options
    from isa_sim.verifier.report import build_timeout_report

    try:
        options = Options(method, timeout=timeout)
        with enforce_timeout(options.total_timeout_seconds, is_default=options.timeout is None):
            report = build_report()
    except Undecided:
        report = build_timeout_report(name, options.total_timeout_seconds)
    except Error as error:
        if as_json:
            print(json.dumps({"program": name, "verdict": "error", "error": str(error)}))
        raise
    print(json.dumps(report.to_json()) if as_json else report, flush=True)
    return report


@app.command("infer")
@common.add_clause_flags
def infer_claim(
    program: ProgramArgument,
    *,
    as_json: JsonOption = False,
    threads: ThreadsOption = None,
    timeout: TimeoutOption = None,
    flags: ClauseFlags,
) -> None:
    """Infer the claim that a program satisfies. Exit code: 0 proved, 1 fault, 2 error, 3 no claim found."""
    from isa_sim.analysis.inference.driver import infer

    def build_report() -> Report:
        return infer(common.load_program(program, flags), threads=threads, timeout=timeout)

    raise typer.Exit(_print_report(program, as_json, build_report, "auto", timeout).exit_code)


@app.command("compare")
@common.add_clause_flags
def compare_programs(
    a: Annotated[str, typer.Argument(metavar="A", help="A path, `-`, or a bundled name.")],
    b: Annotated[str, typer.Argument(metavar="B")],
    *,
    clauses_for_a: Annotated[
        list[str] | None,
        typer.Option("--a", metavar="CLAUSE", help="A clause for A only, such as 'entry f'."),
    ] = None,
    clauses_for_b: Annotated[
        list[str] | None, typer.Option("--b", metavar="CLAUSE", help="A clause for B only.")
    ] = None,
    bits: Annotated[
        bool, typer.Option("--bits", help="Compare bit patterns, including NaN payloads.")
    ] = False,
    as_json: JsonOption = False,
    method: Annotated[str, typer.Option(metavar="auto|sweep|solver", help="As for `verify`.")] = "auto",
    threads: ThreadsOption = None,
    timeout: TimeoutOption = None,
    flags: ClauseFlags,
) -> None:
    """Prove two programs equal, or show where they differ. Exit codes are those of `verify`.

    If only one program declares ports, the clause flags apply to the other. Otherwise they apply to both.
    """
    from isa_sim.analysis import equivalence

    def build_report() -> Report:
        if a == b == "-":
            raise Error("only one program can be `-` (standard input)")
        if flags["expect"] or flags["refute"]:
            raise Error("`compare` takes no claim: remove --expect and --refute")
        has_ports = [_has_ports(a), _has_ports(b)]
        side_flags = [{} if declares_ports and not all(has_ports) else flags for declares_ports in has_ports]
        if all(side_flags):  # the assumptions of one side apply to both
            side_flags[1] = flags | {"assume": None}
        sides = zip((a, b), side_flags, (clauses_for_a, clauses_for_b), strict=True)
        programs = [
            common.load_program(name, _merge_clauses(common_flags, clauses or []))
            for name, common_flags, clauses in sides
        ]
        return equivalence.compare(*programs, bits=bits, method=method, threads=threads, timeout=timeout)

    raise typer.Exit(_print_report(f"{a} == {b}", as_json, build_report, method, timeout).exit_code)


@app.command("solve")
@common.add_clause_flags
def solve_constants(
    program: ProgramArgument,
    *,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the program with its holes replaced.")
    ] = None,
    as_json: JsonOption = False,
    threads: ThreadsOption = None,
    timeout: TimeoutOption = None,
    flags: ClauseFlags,
) -> None:
    """Find constants for each `??` that make the claim true. Exit code 1 means that none exist."""
    from isa_sim.api import solve_source
    from isa_sim.cli.output_file import check_output_path, write_atomically
    from isa_sim.verifier.options import Options

    def build_report() -> Report:
        source, directory = common.read_source(program)
        if output:
            check_output_path(output)
        solution = solve_source(source, flags, directory, Options(threads=threads, timeout=timeout))
        if output and solution.text:
            with write_atomically(output) as temporary:
                temporary.write_text(solution.text, encoding="utf-8")
        return solution

    raise typer.Exit(_print_report(program, as_json, build_report, "auto", timeout).exit_code)


@app.command("bound")
@common.add_clause_flags
def find_error_bound(
    program: ProgramArgument,
    *,
    maximize: Annotated[
        str, typer.Option(metavar="EXPR", help="The claim expression to maximize, such as 'abs(y - x)'.")
    ],
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.svg", help="Save a plot of EXPR against an input.")
    ] = None,
    plot_input: Annotated[
        str | None, typer.Option(metavar="NAME", help="The input element of the plot, such as 'x[3]'.")
    ] = None,
    as_json: JsonOption = False,
    method: Annotated[str, typer.Option(metavar="auto|sweep|solver", help="As for `verify`.")] = "auto",
    threads: ThreadsOption = None,
    timeout: TimeoutOption = None,
    flags: ClauseFlags,
) -> None:
    """Find the greatest value of an expression. Exit code: 0 proved, 1 fault, 2 error, 3 undecided."""
    from isa_sim.analysis.error_bounds.report import Bound
    from isa_sim.api import bound
    from isa_sim.cli.output_file import check_output_path, write_atomically

    def build_report() -> Report:
        if plot_input is not None and plot is None:
            raise Error("--plot-input requires --plot")
        if plot and plot.suffix.lower() != ".svg":
            raise Error(f"--plot writes SVG, so its file name must end in `.svg`, got `{plot}`")
        loaded = common.load_program(program, {**flags, "maximize": [maximize] if maximize.strip() else None})
        if plot:
            check_output_path(plot)
        return bound(loaded, maximize=maximize, method=method, threads=threads, timeout=timeout)

    report = _print_report(program, as_json, build_report, method, timeout)
    if plot and isinstance(report, Bound) and report.worst_input:
        svg_text = report.render_plot(plot_input)
        with write_atomically(plot) as temporary:
            temporary.write_text(svg_text, encoding="utf-8")
    elif plot:
        common.print_error(f"{plot} was not written: the report has no worst input", "warning")
    raise typer.Exit(report.exit_code)


def _has_ports(name: str) -> bool:
    from isa_sim.claims.clauses import Clauses

    return name != "-" and bool(Clauses(bundled_programs.read_program(name)[0]).get_by_kind("in", "out"))


def _merge_clauses(flags: ClauseFlags, clauses: list[str]) -> ClauseFlags:
    """Return `flags` with `clauses` appended. A `target` or `entry` clause replaces the existing one."""
    merged = dict(flags)
    for clause in clauses:
        kind, _, body = clause.strip().removeprefix("//@").strip().partition(" ")
        merged[kind] = [*([] if kind in ("target", "entry") else merged.get(kind) or []), body]
    return merged
