"""Converts an exception from Triton's compiler to an `Error` at the line of the user's file."""

import re
import textwrap

from isa_sim.frontends.compilers.process import MAX_DIAGNOSTIC_LINES
from isa_sim.support.errors import Error, Location
from isa_sim.support.kernel_source import KernelSource


def build_compile_error(error: BaseException, source: KernelSource) -> Error:
    """Return the message of the innermost cause of `error`, at the innermost location in `source`."""
    location, message = None, ""
    cause: BaseException | None = error
    while cause:
        location = _locate_node(cause, source) or location
        if hasattr(cause, "error_message"):
            message = cause.error_message or message or type(cause).__name__
        else:
            message = str(cause) or message or type(cause).__name__
        cause = cause.__cause__
    summary, *details = message.strip().splitlines()
    return Error(f"Triton: {summary}", location, "\n".join(details[:MAX_DIAGNOSTIC_LINES]) or None)


def _locate_node(error: BaseException, source: KernelSource) -> Location | None:
    """Return the location of a `CompilationError`, whose `node` is relative to the function text `src`."""
    function_text, node = getattr(error, "src", None), getattr(error, "node", None)
    if not function_text or node is None or not hasattr(node, "lineno"):
        return None
    line_count = len(function_text.splitlines())
    for index, line in enumerate(source.lines):
        if (match := re.match(r"(\s*)def\b", line)) and textwrap.dedent(
            "\n".join(source.lines[index : index + line_count])
        ).strip() == function_text.strip():
            return source.get_location(index + node.lineno, len(match[1]) + node.col_offset + 1)
    return None
