"""Prints traces, with color on a terminal, and runs the debugger's command loop."""

from __future__ import annotations

import gc
import itertools
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

import webencodings
from rich.console import Console
from rich.highlighter import RegexHighlighter
from rich.theme import Theme

from isa_sim.cli import common
from isa_sim.support.errors import Error, escape_control_characters
from isa_sim.support.unicode_spaces import normalize_spaces

if TYPE_CHECKING:
    from isa_sim.debugger.commands import CommandInterpreter

PROMPT = "(isa-sim) "
_REPEATABLE_COMMANDS = ("step", "back", "continue")
_STYLES = {
    "code": "bold",
    "role": "dim",
    "type": "cyan",
    "copied": "green",
    "computed": "magenta",
    "failure": "bold red",
}


class _TraceHighlighter(RegexHighlighter):
    """Assigns the names in `_STYLES` to the parts of a trace line."""

    highlights: ClassVar[list[str]] = [
        r"(?P<code>^(?:=>| {0,3}\d) *\d*  .*)",
        r"^ *(?P<role>read|write|load|store|note|in|out|bits) ",
        r" (?P<type>[a-z]\w*\d\w*): ",
        r"\d = (?P<copied>~?[A-Za-z_][^,]*)",
        r"\d = (?P<computed>computed)",
        r"(?P<failure>FAULT .*|FALSE|unspecified \(.*?\))",
    ]


def print_lines(lines: Iterable[str]) -> None:
    console = Console(
        highlighter=_TraceHighlighter(), theme=Theme(_STYLES), markup=False, emoji=False, soft_wrap=True
    )
    print_line = console.print if console.is_terminal else print
    for line in lines:
        print_line(escape_control_characters(line))


def freeze_heap() -> None:
    """Collect garbage and exclude the surviving objects from later collections, which would delay steps."""
    gc.collect()
    gc.freeze()


def run_command_loop(interpreter: CommandInterpreter) -> bool:
    """Pass lines from standard input to `interpreter` until `quit` or end of file.

    Return False if the input is a script and one of its commands failed.
    """
    is_interactive, succeeded = sys.stdin.isatty(), True
    freeze_heap()
    for line in _read_interactive_lines(interpreter) if is_interactive else _read_script_lines():
        try:
            print_lines(interpreter.execute_command(line))
        except Error as error:
            sys.stdout.flush()
            common.print_error(error)
            succeeded = is_interactive
        except KeyboardInterrupt:
            message = f"Interrupted after {interpreter.controller.format_step_count()}."
            print_lines(["", message, *interpreter.format_location()])
        if interpreter.has_quit:
            break
        freeze_heap()
    return succeeded


def _read_script_lines() -> Iterator[str]:
    """Yield the non-empty lines of standard input, echoing each after the prompt."""
    characters = itertools.chain.from_iterable(webencodings.iter_decode(sys.stdin.buffer, "utf-8")[0])
    lines = ("".join(group) for _, group in itertools.groupby(characters, "\r\n".__contains__))
    for line in filter(None, (normalize_spaces(line).strip() for line in lines)):
        print_lines([PROMPT + line])
        yield line
        sys.stdout.flush()


def _enable_line_editing(interpreter: CommandInterpreter) -> None:
    import readline

    def get_completion(prefix: str, index: int) -> str | None:
        choices = interpreter.list_completions(readline.get_line_buffer()[: readline.get_begidx()])
        return [*(f"{choice} " for choice in choices if choice.startswith(prefix)), None][index]

    readline.set_completer(get_completion)
    readline.set_completer_delims(" \t()*+-=,<>&|")
    readline.parse_and_bind(
        "bind ^I rl_complete" if "libedit" in (readline.__doc__ or "") else "tab: complete"
    )


def _read_interactive_lines(interpreter: CommandInterpreter) -> Iterator[str]:
    """Yield the lines entered at the prompt. An empty line repeats a preceding repeatable command."""
    with suppress(ImportError):  # Python can be built without readline, and Windows has none
        _enable_line_editing(interpreter)
    repeatable_line = ""
    while True:
        try:
            line = input(PROMPT).strip() or repeatable_line
        except KeyboardInterrupt:
            print()
            continue
        except EOFError:
            print()
            return
        repeatable_line = ""
        with suppress(Error):
            repeatable_line = line if interpreter.parse_command(line)[0] in _REPEATABLE_COMMANDS else ""
        yield line
