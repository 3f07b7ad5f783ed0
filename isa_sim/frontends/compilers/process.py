"""Builds the translation unit and the flags for a compiler, and runs the compiler."""

import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from isa_sim.claims.clauses import COMPILER_FLAG_KIND
from isa_sim.frontends.base import FrontendInput, parse_definitions
from isa_sim.frontends.compilers import torch_headers
from isa_sim.support import limits
from isa_sim.support.deadline import check_deadline, get_remaining_seconds, pause_default_timeout
from isa_sim.support.errors import Error
from isa_sim.support.source import Source

# The file names that `#line` directives assign to the user's text and to the generated text.
USER_FILE_NAME, GENERATED_FILE_NAME = "isa_sim_source.cu", "isa_sim_added.cu"
MAX_DIAGNOSTIC_LINES = 12
_QUOTED_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)"([^"\n]+)"', re.MULTILINE)


def require_directory(frontend_input: FrontendInput, language: str, compiler_name: str, hint: str) -> Path:
    """Return the directory of `frontend_input`. A program that has none must not start a compiler."""
    if frontend_input.directory is None:
        raise Error(
            f"cannot compile {language}: the program was loaded without a directory, "
            f"which disables {compiler_name}",
            frontend_input.source.get_location(1),
            hint,
        )
    return frontend_input.directory


def format_definitions(frontend_input: FrontendInput) -> str:
    """Return a directive for each `define` clause. nvcc and hipcc would pass a `-D` flag to a shell."""
    definitions = parse_definitions(frontend_input.clauses)
    return "".join(f"#define {name} {value.text}\n" for name, value in definitions.items())


def build_translation_unit(prefix: str, frontend_input: FrontendInput, suffix: str) -> str:
    """Return the source text between the generated `prefix` and `suffix`, with its own line numbers.

    The result is compiled in a temporary directory, so each `#include "FILE"` of a file in the source's
    directory gets an absolute path. `-iquote` would also apply to the includes of the system headers.
    """

    def resolve_include(match: re.Match[str]) -> str:
        path = os.path.join(Path(frontend_input.directory or "").absolute(), match[2])
        return f'{match[1]}"{path}"' if os.path.isfile(path) else match[0]

    text = _QUOTED_INCLUDE.sub(resolve_include, frontend_input.source.text)
    lines = [prefix, f'#line 1 "{USER_FILE_NAME}"', text, "", f'#line 1 "{GENERATED_FILE_NAME}"']
    return "\n".join([*lines, suffix, ""])


def list_user_flags(frontend_input: FrontendInput, compiler_name: str) -> list[str]:
    """Return the include paths and the `--compiler-flag` values, for a compiler in the file's directory.

    That directory is searched after the system directories, unless it is one of the include paths.
    """
    paths = list(_iterate_include_paths(frontend_input, compiler_name))
    flags = [clause.body.text for clause in frontend_input.clauses.get_by_kind(COMPILER_FLAG_KIND)]
    flags = [*(f"-I{path}" for path in paths), *flags]
    if torch_directory := torch_headers.find_torch_directory(flags):
        for path in torch_headers.list_dependency_directories(torch_directory):
            flags += ["-isystem", str(path)]
    directory = Path(frontend_input.directory or "").resolve()
    if any(flag.startswith("-I") and (directory / flag[2:]).resolve() == directory for flag in flags):
        return flags
    return ["-Xcompiler=-idirafter." if compiler_name == "nvcc" else "-idirafter.", *flags]


def describe_user_flags(frontend_input: FrontendInput) -> list[str]:
    """Return the verdict's note about the `--compiler-flag` values, if there are any."""
    flags = [clause.body.text for clause in frontend_input.clauses.get_by_kind(COMPILER_FLAG_KIND)]
    return [f"with the compiler flags `{' '.join(flags)}`"] if flags else []


def _iterate_include_paths(frontend_input: FrontendInput, compiler_name: str) -> Iterator[Path]:
    """Yield the absolute path of each `include` clause. A clause in the file is relative to its directory."""
    for clause in frontend_input.clauses.get_by_kind("include"):
        base = frontend_input.directory if clause.body.source is frontend_input.source else None
        path = ((base or Path()) / clause.body.text).absolute()
        if re.search(r"""[$`"\\,]""", path.as_posix()):
            raise Error(
                f"the include path {path} contains a character that {compiler_name} does not accept: "
                '$ ` " \\ ,',
                clause.body.location,
            )
        if not path.is_dir():
            raise Error(f"the include path {path} is not a directory", clause.body.location)
        yield path


@pause_default_timeout()
def run_compiler(command: Sequence[str], frontend_input: FrontendInput) -> subprocess.CompletedProcess[str]:
    """Run `command` in the directory of `frontend_input`, within a timeout that the user set."""
    timeout_seconds = min(limits.COMPILE_TIMEOUT_SECONDS, get_remaining_seconds())
    try:
        return _run_process_group(command, frontend_input.directory, timeout_seconds)
    except subprocess.TimeoutExpired:
        check_deadline()
        message = f"{Path(command[0]).name} timed out after {limits.COMPILE_TIMEOUT_SECONDS} s"
        raise Error(message, frontend_input.source.get_location(1)) from None
    except OSError as error:
        raise Error(f"cannot run {command[0]}: {error.strerror}") from None


def _run_process_group(
    command: Sequence[str], directory: Path | None, timeout_seconds: float
) -> subprocess.CompletedProcess[str]:
    """Like `subprocess.run`, but a timeout or an interrupt also kills the compiler driver's subprocesses."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command,
        cwd=directory,
        stdin=subprocess.DEVNULL,
        stdout=pipe,
        stderr=pipe,
        errors="replace",
        process_group=0,
    ) as driver:
        try:
            stdout, stderr = driver.communicate(timeout=timeout_seconds)
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(driver.pid, signal.SIGKILL) if os.name == "posix" else driver.kill()
            raise
    return subprocess.CompletedProcess(command, driver.returncode, stdout, stderr)


def build_unlocated_error(compiler_name: str, output: str, source: Source) -> Error:
    """Return an error that quotes the compiler's `output`, for a failure that has no line in `source`."""
    output_lines = output.replace(USER_FILE_NAME, source.name).strip().splitlines()
    hint = "\n".join(output_lines[:MAX_DIAGNOSTIC_LINES])
    return Error(f"{compiler_name} failed", source.get_location(1), hint)
