"""The commands `isa-sim trace`, `debug`, `view` and `explain`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from isa_sim.cli import common
from isa_sim.cli.common import ClauseFlags, InputArguments, JsonOption, ProgramArgument
from isa_sim.cli.exit_codes import ERROR_EXIT
from isa_sim.support.errors import Error, escape_control_characters

if TYPE_CHECKING:
    from isa_sim.api import Program
    from isa_sim.debugger.recorded_run import RecordedRun

app = typer.Typer()

LaneOption = Annotated[int, typer.Option(metavar="N", help="The lane (input row) to show.")]
BlockOption = Annotated[
    str | None, typer.Option(metavar="N|X,Y,Z", help="The block to show. By default, the faulting one or 0.")
]
ThreadOption = Annotated[
    str | None, typer.Option(metavar="N|X,Y,Z", help="The thread to show. By default, the faulting one or 0.")
]
OverrideOption = Annotated[
    list[str] | None, typer.Option("--open", metavar="NAME=BITS", help="Override an unspecified value.")
]
CounterexampleOption = Annotated[
    int | None, typer.Option(metavar="N", help="Start from the Nth counterexample that `verify` finds.")
]
StepsOption = Annotated[int, typer.Option(metavar="N", help="The maximum number of steps to show.")]
_DEFAULT_MAX_STEPS = 1000
_FAULT_EXIT = 1


def _create_run(
    program: Program,
    inputs: list[str] | None,
    overrides: list[str] | None,
    lane: int,
    counterexample_number: int | None,
    block: str | None,
    thread: str | None,
) -> RecordedRun:
    """Start a run of `program` from `inputs`, `overrides` and `lane`, or from a counterexample.

    In a launch, `block` and `thread` select the thread to show.
    """
    from isa_sim.debugger.initial_state import InitialState
    from isa_sim.debugger.run_factory import create_run

    if counterexample_number is None:
        state = InitialState.from_text(program.bindings, inputs or [], overrides or [], lane)
        return create_run(program, state.select_thread(block, thread))
    if inputs or overrides or lane:
        raise Error("`--counterexample` cannot be combined with inputs, `--lane` or `--open`")
    from isa_sim.debugger.counterexample_slice import list_counterexamples

    counterexamples = list_counterexamples(program.verify())
    if not 1 <= counterexample_number <= len(counterexamples):
        raise Error(
            f"`--counterexample {counterexample_number}` is out of range: "
            f"`verify` finds {len(counterexamples) or 'none'}"
        )
    state = InitialState.from_counterexample(program.bindings, counterexamples[counterexample_number - 1])
    return create_run(program, state.select_thread(block, thread))


@app.command("trace")
@common.add_clause_flags
def print_trace(
    program: ProgramArgument,
    inputs: InputArguments = None,
    *,
    lane: LaneOption = 0,
    block: BlockOption = None,
    thread: ThreadOption = None,
    overrides: OverrideOption = None,
    counterexample: CounterexampleOption = None,
    steps: StepsOption = _DEFAULT_MAX_STEPS,
    as_json: JsonOption = False,
    flags: ClauseFlags,
) -> None:
    """Print the values that each instruction reads and writes in one run."""
    from isa_sim.debugger import create_trace

    run = _create_run(
        common.load_program(program, flags), inputs, overrides, lane, counterexample, block, thread
    )
    trace = create_trace(run, steps)
    if as_json:
        for json_object in trace.iter_json_objects():
            print(json.dumps(json_object))
    else:
        from isa_sim.cli import terminal

        terminal.print_lines(trace.format_lines())
    raise typer.Exit(_FAULT_EXIT if trace.fault else 0)


@app.command("debug")
@common.add_clause_flags
def start_debugger(
    program: ProgramArgument,
    inputs: InputArguments = None,
    *,
    lane: LaneOption = 0,
    block: BlockOption = None,
    thread: ThreadOption = None,
    overrides: OverrideOption = None,
    counterexample: CounterexampleOption = None,
    flags: ClauseFlags,
) -> None:
    """Step through a program, forward and backward, as in gdb."""
    if program == "-":
        raise Error(
            "PROGRAM cannot be `-`: `debug` reads its commands from standard input",
            hint="Save the program to a file, or use `trace -`.",
        )
    from isa_sim.cli import terminal
    from isa_sim.debugger import create_session
    from isa_sim.debugger.commands import CommandInterpreter
    from isa_sim.debugger.tracing import format_heading

    run = _create_run(
        common.load_program(program, flags), inputs, overrides, lane, counterexample, block, thread
    )
    interpreter = CommandInterpreter(create_session(run))
    terminal.print_lines([*format_heading(run), *interpreter.format_location()])
    raise typer.Exit(0 if terminal.run_command_loop(interpreter) else ERROR_EXIT)


@app.command("view")
@common.add_clause_flags
def view_trace(
    program: Annotated[
        str | None, typer.Argument(metavar="[PROGRAM]", help="A path, `-`, or the name of a bundled program.")
    ] = None,
    inputs: InputArguments = None,
    *,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write a self-contained HTML file instead of serving."),
    ] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The TCP port. By default, any free port.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    lane: LaneOption = 0,
    block: BlockOption = None,
    thread: ThreadOption = None,
    overrides: OverrideOption = None,
    counterexample: CounterexampleOption = None,
    steps: StepsOption = _DEFAULT_MAX_STEPS,
    flags: ClauseFlags,
) -> None:
    """Display a run in the browser, where you can edit the program and its inputs."""
    from isa_sim.cli import playground_server
    from isa_sim.debugger import create_trace

    loaded_program = common.load_program(program or playground_server.DEFAULT_PROGRAM, flags)
    run = _create_run(loaded_program, inputs, overrides, lane, counterexample, block, thread)
    trace = create_trace(run, steps)
    if output is None:
        playground_server.serve_playground(loaded_program, trace, port, browser)
        return
    from isa_sim.cli.output_file import write_atomically
    from isa_sim.debugger import html

    page_data = html.build_page_data(run, trace.iter_json_objects())
    page = html.render_page(page_data | {"verdict": playground_server.build_verdict_data(loaded_program)})
    with write_atomically(output, inputs or []) as temporary_path:
        temporary_path.write_text(page, "utf-8")


@app.command("explain", context_settings={"ignore_unknown_options": True})  # accepts negative numbers
def print_explanation(
    words: Annotated[
        list[str],
        typer.Argument(metavar="INSTRUCTION | FORMAT | NUMBER [FORMAT]", help="prmt.b32, e4m3, 0x6408 f16"),
    ],
    target: Annotated[
        str | None, typer.Option(metavar="T", help="Show only what this target supports.")
    ] = None,
    spec: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A spec file with custom instructions.")
    ] = None,
) -> None:
    """Explain an instruction, a number format or a constant."""
    from isa_sim.cli.explain import explain_topic

    print(escape_control_characters("\n".join(explain_topic(words, target, spec or ()))))
