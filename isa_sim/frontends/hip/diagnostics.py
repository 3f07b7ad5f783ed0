"""Interprets clang's error output."""

import re
from collections.abc import Sequence

from isa_sim.frontends.compilers import process, torch_headers
from isa_sim.frontends.compilers.functions import ENTRY_HINT
from isa_sim.frontends.compilers.process import GENERATED_FILE_NAME, USER_FILE_NAME
from isa_sim.frontends.hip.toolchain import Compiler
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.support.errors import Error, format_suggestion
from isa_sim.support.source import Source

_DIAGNOSTIC = re.compile(
    r"^(?P<file>[^\s:][^:\n]*):(?P<line>\d+):(?P<column>\d+): (?:fatal )?(?P<kind>error|note): (?P<text>.*)",
    re.MULTILINE,
)
_USER_INCLUDE = re.compile(rf"^In file included from \S*{re.escape(USER_FILE_NAME)}:(\d+)", re.MULTILINE)
_UNSUPPORTED_TARGET = re.compile(
    r"error: (unsupported HIP gpu architecture|invalid target ID|unknown target CPU|unknown target triple"
    r"|unable to create target)"
)
_CONFLICT = re.compile(
    r"redefinition|redeclaration|conflicting types|cannot be overloaded|cannot overload|is ambiguous"
    r"|follows non-static|different language linkage|exception specification|does not match previous"
)
_ROCM_HEADER = re.compile(r"'(hip|hsa|roc|amd_|ck[_/])[^']*' file not found")
_ROCM_HINT = (
    "This header belongs to ROCm. Install ROCm and put hipcc on the PATH, or add its directory with `-I`. "
    "The HIP keywords, thread indices and common intrinsics need no header."
)


def _group_diagnostics(output: str) -> list[list[re.Match[str]]]:
    """Return each error in `output`, followed by its notes."""
    groups: list[list[re.Match[str]]] = []
    for diagnostic in _DIAGNOSTIC.finditer(output):
        if diagnostic["kind"] == "error":
            groups.append([])
        if groups:
            groups[-1].append(diagnostic)
    return groups


def is_unsupported_target(output: str) -> bool:
    return bool(_UNSUPPORTED_TARGET.search(output))


def is_host_entry(output: str) -> bool:
    """Return whether the first error in `output` is that generated code calls a host function."""
    groups = _group_diagnostics(output)
    return any(
        group[0]["file"].endswith(GENERATED_FILE_NAME)
        and any("__host__ function" in m["text"] for m in group)
        for group in groups[:1]
    )


def lacks_device_library(output: str) -> bool:
    return "cannot find ROCm device library" in output


def explain_missing_function(error: Error) -> None:
    """Rewrite `error` if it is about a function of ROCm's device libraries."""
    if symbol := re.search(r"`(__(?:ocml|ockl|oclc)_\w+)`", error.message):
        error.message = f"`{symbol[1]}` belongs to ROCm's device libraries, which the compiler did not find"
        error.hint = "Install ROCm's device libraries for this target, and set ROCM_PATH."


def find_prelude_conflicts(output: str) -> set[str]:
    """Return the names that, according to `output`, the source declares in conflict with a header."""
    names: set[str] = set()
    for error, *notes in _group_diagnostics(output):
        if _CONFLICT.search(error["text"]) and any(USER_FILE_NAME not in note["file"] for note in notes):
            excerpt = output[error.end() :].split("\n")[1].partition("| ")[2][int(error["column"]) - 1 :]
            name = re.search(r"(?:of|for|to|function) '(\w+)'", error["text"]) or re.match(r"(\w+)", excerpt)
            names.update(name.groups() if name else ())
    return {name for name in names if not name.startswith("isa_sim")}


def build_error(
    output: str, compiler: Compiler, source: Source, entry: SourceFragment, function_names: Sequence[str]
) -> Error:
    """Convert the first error in the `output` of `compiler` to an error located in `source` or `entry`."""
    if not (groups := _group_diagnostics(output)):
        return process.build_unlocated_error(compiler.name, output, source)
    first, text = groups[0][0], groups[0][0]["text"]
    hint = None
    if text.endswith("file not found"):
        is_rocm = _ROCM_HEADER.search(text) and not compiler.has_rocm
        hint = _ROCM_HINT if is_rocm else torch_headers.format_missing_header_hint(text)
    if first["file"].endswith(GENERATED_FILE_NAME):
        if is_host_entry(output):
            message = f"the entry `{entry.text}` is a host function"
            return Error(message, entry.location, "Declare it `__device__`.")
        if "undeclared identifier" in text or "no member named" in text:
            hint = format_suggestion(entry.text, function_names)
        message = f"{compiler.name} cannot resolve the entry `{entry.text}` to one function: {text}"
        return Error(message, entry.location, hint or ENTRY_HINT)
    if first["file"].endswith(USER_FILE_NAME):
        return Error(
            f"{compiler.name}: {text}", source.get_location(int(first["line"]), int(first["column"])), hint
        )
    # The error is in a header. Report it at the line that instantiates the template, or includes the header.
    lines = [int(note["line"]) for note in groups[0] if note["file"].endswith(USER_FILE_NAME)]
    lines += map(int, _USER_INCLUDE.findall(output, 0, first.start()))
    message = f"{compiler.name}: {first['file']}:{first['line']}:{first['column']}: {text}"
    return Error(message, source.get_location(lines[0] if lines else 1), hint)
