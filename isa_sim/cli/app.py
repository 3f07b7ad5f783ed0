"""The command line. A command imports the back ends only when it runs."""

import atexit
import contextlib
import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from isa_sim import __version__
from isa_sim.cli import analysis, common, debug, hwcheck, list_programs, run, verify
from isa_sim.cli.exit_codes import ERROR_EXIT
from isa_sim.support.errors import Error
from isa_sim.support.garbage_collection import ALLOCATIONS_PER_COLLECTION

app = typer.Typer(
    help="Run and prove the low-precision conversion code of GPUs and IPUs, bit for bit.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("verify")(verify.verify_claims)
app.command("run")(run.run_program)
app.add_typer(debug.app)
app.add_typer(analysis.app)
app.command("hwcheck")(hwcheck.check_hardware)
app.command("list")(list_programs.list_programs)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"isa-sim {__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit."),
    ] = False,
) -> None:
    pass


def _skip_final_collection() -> None:
    """Keep the interpreter from collecting garbage at exit."""
    gc.freeze()
    if "triton" in sys.modules:  # its extension module would list the objects that remain as leaks
        with contextlib.suppress(AttributeError, OSError, ValueError):
            sys.stderr.flush()
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def run_app() -> int:
    """Run the command, and return its exit code."""
    # Each of these settings saves about 50 ms, which is a significant part of a short command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    atexit.register(_skip_final_collection)
    os.environ.pop("TRITON_INTERPRET", None)  # with it, Triton cannot compile its own library functions
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("isa_sim").setLevel(logging.INFO)
    try:
        app(list(common.normalize_arguments(sys.argv[1:])), prog_name="isa-sim")
    except Error as error:
        common.print_error(error)
        return ERROR_EXIT
    except SystemExit as exit_request:
        if exit_request.code == 1 and not isinstance(exit_request.__context__, typer.Exit):
            raise  # not a verdict: typer and rich also exit with 1 on a closed pipe
        return int(exit_request.code or 0)
    return 0
