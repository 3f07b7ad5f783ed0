"""Scanner for the `#@` comments of a Python file."""

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Collection, Iterator

from isa_sim.support.errors import Error, find_similar_name
from isa_sim.support.kernel_source import KernelSource
from isa_sim.support.source import Source
from isa_sim.support.source_map import compute_offset

# Formatters such as Black rewrite `#@` as `# @`.
_CLAUSE_PATTERN = re.compile(r"#\s*@(?P<space>\s*)(?P<keyword>\w*)(?P<attribute>\.\w)?")
_DISABLED_CLAUSE_PATTERN = re.compile(r"#[#\s]*#\s*@")
_CLAIM_PATTERN = re.compile(r"(?:#|//)\s*@\s*(?i:expect|refute|assume)\b")


def scan_python_clauses(source: KernelSource, kinds: Collection[str]) -> Iterator[tuple[int, str]]:
    """Yield the offset and the text of each clause comment that applies to the selected kernel.

    A clause directly above a decorated function, or inside it, applies only to that function.
    """
    module = _parse_module(source)
    excluded_lines = _list_other_kernel_lines(source, module)
    docstring_lines = {
        node.lineno
        for node in ast.walk(module)
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    }
    for token in tokenize.generate_tokens(io.StringIO(source.text).readline):
        offset = compute_offset(source, token.start[0], token.start[1] + 1)
        is_comment = token.type == tokenize.COMMENT
        if token.start[0] in excluded_lines or (is_comment and _DISABLED_CLAUSE_PATTERN.match(token.string)):
            continue
        if is_comment and _is_clause(token.string, kinds):
            yield offset, token.string
        elif (is_comment or token.start[0] in docstring_lines) and (
            match := _CLAIM_PATTERN.search(token.string)
        ):
            raise Error(
                "malformed clause comment: this text is not read as a clause",
                source.locate_offset(offset + match.start()),
                "In a Python file, start it with `#@`, outside any docstring or other comment. "
                "To disable it, write `# #@`.",
            )


def _is_clause(comment: str, kinds: Collection[str]) -> bool:
    """Return whether `comment` is a clause, possibly misspelled, rather than a decorator or a doc tag."""
    if not (match := _CLAUSE_PATTERN.match(comment)) or match["attribute"]:
        return False
    keyword = match["keyword"].lower()
    return bool(keyword and (match["space"] or keyword in kinds or find_similar_name(keyword, kinds)))


def _parse_module(source: Source) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.text)
    except SyntaxError as error:
        location = source.get_location(error.lineno or 1, error.offset or 1)
        hint = "In a Python file, a clause starts with `#@`." if "//@" in location.text else None
        raise Error(f"invalid Python: {error.msg}", location, hint) from None


def _list_other_kernel_lines(source: KernelSource, module: ast.Module) -> set[int]:
    """Return the lines of the `@jit` functions that are not selected, and of the comments directly above."""
    functions = [
        node
        for node in ast.walk(module)
        if isinstance(node, ast.FunctionDef)
        and any(re.search(r"jit\b", ast.unparse(decorator)) for decorator in node.decorator_list)
    ]
    selected_names = {source.kernel_name.rpartition(".")[2]}
    for node in reversed(module.body):  # an assignment such as `tuned = triton.autotune(...)(kernel)`
        if isinstance(node, ast.Assign) and selected_names & set(map(ast.unparse, node.targets)):
            selected_names |= {name.id for name in ast.walk(node.value) if isinstance(name, ast.Name)}
    lines: set[int] = set()
    for function in functions:
        if function.name not in selected_names:
            start = function.decorator_list[0].lineno
            while start > 1 and source.lines[start - 2].lstrip().startswith("#"):
                start -= 1
            lines.update(range(start, (function.end_lineno or start) + 1))
    return lines
