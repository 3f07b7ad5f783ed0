"""Code that the commands share: clause flags, program loading and error output."""

from __future__ import annotations

import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from isa_sim.support import bundled_programs
from isa_sim.support.errors import Error, escape_control_characters
from isa_sim.support.source import Source
from isa_sim.support.unicode_spaces import normalize_spaces

if TYPE_CHECKING:
    from isa_sim.api import Program

ClauseFlags = dict[str, list[str] | None]
ProgramArgument = Annotated[str, typer.Argument(metavar="PROGRAM", help="A path, `-`, or a bundled name.")]
InputArguments = Annotated[
    list[str] | None,
    typer.Argument(metavar="[NAME=VALUE]...", help="x=0x76543210, x=1.5,-2,nan or x=@data.npy"),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object per line.")]
ThreadsOption = Annotated[
    int | None, typer.Option(metavar="N", help="The number of threads. The default is the number of cores.")
]

_CLAUSE_HELP = {
    "target": "The target device, such as sm_90. Overrides the file's clause.",
    "entry": "The kernel or function to run, or an asm statement's line. Overrides the file's clause.",
    "launch": "grid=X[,Y[,Z]] block=X[,Y[,Z]] shared=BYTES. Overrides the file's clause.",
    "in": "NAME: FORMAT[N] = STORAGE",
    "out": "NAME: FORMAT[N] = STORAGE",
    "set": "STORAGE = VALUE",
    "let": "NAME = EXPR",
    "assume": "Restricts the claim to the inputs for which this holds.",
    "expect": "Must hold for every input.",
    "refute": "Must fail for some input.",
    "format": "NAME = float(...) or NAME = [VALUE, ...]",
    "spec": "A YAML file with custom instructions.",
    "define": "NAME=VALUE, for the compiler or for the constants of a pasted asm statement.",
    "include": "A directory in which the compiler searches for headers.",
    "compiler_flags": "One argument for nvcc or clang, as in --compiler-flag=-ffast-math.",
    "constraints": "For a Triton template, such as =r,=r,r.",
    "allow": "Disables a check, such as input-write or missing-wait. The verdict states this.",
}
_OUTPUT_PATH_FLAGS = ("-o", "--output", "--record", "--hip", "--plot")
_SHORT_FLAGS = {"define": ["-D"], "include": ["-I"]}


def add_clause_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Add a flag for each kind of clause to `command`, which receives their values as `flags`."""

    @functools.wraps(command)
    def invoke_command(**arguments: Any) -> None:
        flags = {kind: arguments.pop(f"clause_{kind}") for kind in _CLAUSE_HELP}
        command(**arguments, flags=flags)

    signature = inspect.signature(command, eval_str=True)  # typer ignores options in string annotations
    parameters = [parameter for name, parameter in signature.parameters.items() if name != "flags"]
    for kind, help_text in _CLAUSE_HELP.items():
        flag = "--compiler-flag" if kind == "compiler_flags" else f"--{kind}"
        option = typer.Option(flag, *_SHORT_FLAGS.get(kind, ()), metavar="TEXT", help=help_text)
        annotation = Annotated[list[str] | None, option]
        parameters.append(
            inspect.Parameter(
                f"clause_{kind}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    invoke_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return invoke_command


def normalize_arguments(arguments: Iterable[str]) -> Iterator[str]:
    """Yield the command-line `arguments` without Unicode spaces, except those that name a file.

    A shell does not split at a non-breaking space, so an argument can hold a flag and what follows it.
    """
    is_output_path = False
    for argument in arguments:
        text = normalize_spaces(argument)
        path = argument.partition("=@")[2] or argument.partition("::")[0]
        if text == argument or is_output_path or os.path.exists(path):
            yield argument
        else:
            for part in re.split(r" +(?=--[a-z])", text.strip()):
                yield from part.split(maxsplit=1) if re.match(r"--?[A-Za-z][\w-]* ", part) else [part]
        is_output_path = argument in _OUTPUT_PATH_FLAGS


def read_source(name: str) -> tuple[Source, Path]:
    """Return the source and directory of `name`: a path, a bundled name, or `-` for standard input."""
    if name == "-":
        return Source.from_stream(sys.stdin.buffer, "<stdin>"), Path()
    return bundled_programs.read_program(name)


def load_program(name: str, flags: ClauseFlags) -> Program:
    from isa_sim.api import Program

    source, directory = read_source(name)
    return Program(source, flags, directory)


def print_error(error: Error | str, prefix: str = "error") -> None:
    print(escape_control_characters(f"{prefix}: {error}"), file=sys.stderr)
