"""The entry point, which maps every outcome to an exit code. It defers imports until it can catch Ctrl-C."""

import os
import sys

from isa_sim.cli.exit_codes import BROKEN_PIPE_EXIT, ERROR_EXIT, INTERNAL_ERROR_EXIT, INTERRUPTED_EXIT


def main() -> None:
    try:
        from isa_sim.cli.app import run_app

        exit_code = run_app()
        if sys.stdout:
            sys.stdout.flush()
    except BaseException as error:
        exit_code = _report_failure(error)
    sys.exit(exit_code)


def _report_failure(error: BaseException) -> int:
    """Print the reason for `error`, and return an exit code that is never 1, which means `refuted`."""
    chain = [error]
    while context := chain[-1].__context__:  # libraries turn these exceptions into `SystemExit(1)` and others
        chain.append(context)
    if any(isinstance(item, KeyboardInterrupt) for item in chain):
        exit_code, message = INTERRUPTED_EXIT, ""
    elif any(isinstance(item, BrokenPipeError) for item in chain):
        exit_code, message = BROKEN_PIPE_EXIT, ""
    elif isinstance(error, OSError | MemoryError):
        exit_code, message = ERROR_EXIT, f"error: {str(error) or 'out of memory'}\n"
    elif os.environ.get("ISA_SIM_TRACEBACK"):
        sys.excepthook(type(error), error, error.__traceback__)
        exit_code, message = INTERNAL_ERROR_EXIT, ""
    else:
        exit_code = INTERNAL_ERROR_EXIT
        message = (
            f"internal error: {error!r}\nPlease report this. ISA_SIM_TRACEBACK=1 shows where it occurred.\n"
        )
    for stream, text in ((sys.stdout, ""), (sys.stderr, message)):
        try:
            if stream:
                print(text, end="", file=stream, flush=True)
        except OSError:  # discard the buffer, or the interpreter fails to flush it again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return exit_code
