"""Rewrites PTX with demangled names, as Compiler Explorer or c++filt prints it, as valid PTX."""

import re
from collections.abc import Iterator

from isa_sim.frontends.pasted.demangled_names import (
    Edit,
    apply_edits,
    blank_text,
    is_identifier,
    iter_name_edits,
)
from isa_sim.support.comments import C_COMMENT_OR_REMAINDER, STRING_LITERAL
from isa_sim.support.source import Source

_COMMENT_OR_STRING = re.compile(f"{STRING_LITERAL}|{C_COMMENT_OR_REMAINDER}")
_LINKAGE = r"^[ \t]*(?:\.(?:visible|weak|extern|common)[ \t]+)*"
_FUNCTION_HEADER = re.compile(
    rf"{_LINKAGE}\.(?:entry|func)\b\s*(?:\(\s*\.(?:param|reg)[^()]*\)\s*)?"
    r"(?P<text>.+)(?=(?P<next_line_parameters>\s*\()?)",
    re.MULTILINE,
)
_PARAMETER_LIST = re.compile(r"\(\s*(?:\.(?:param|reg)\b.*|\)\s*(?:\.\w.*|[{;].*)?)?$")
_VARIABLE_DECLARATION = re.compile(
    rf"{_LINKAGE}\.(?:global|const|shared|local)(?:[ \t]+(?:\.\w+(?:\(\.\w+\))?|[0-9]+))++[ \t]++"
    r"(?P<name>[^\n;]*?[\w>])(?:\[[0-9]*\])*[ \t]*(?:;| = )",
    re.MULTILINE,
)
# Compiler Explorer appends this tag to the parameters of a constructor, whose names stay mangled.
_PARAMETER_TAG = re.compile(r"_param_[0-9]+( \[[a-z ]+structor\])")
_DEMANGLED_NAME = re.compile(r".*(?:\)|::\w|>)[^=,]*")


def _iter_demangled_names(code: str) -> Iterator[str]:
    """Yield the name of each function and variable that `code` declares with a demangled name."""
    for header in _FUNCTION_HEADER.finditer(code):
        text = header["text"].rstrip()
        if not header["next_line_parameters"] and (parameter_list := _PARAMETER_LIST.search(text)):
            text = text[: parameter_list.start()].rstrip()
        if not is_identifier(text) and _DEMANGLED_NAME.fullmatch(text) and not re.search(r"\(\s*\.\w", text):
            yield text
    for declaration in _VARIABLE_DECLARATION.finditer(code):
        name = declaration["name"]
        if "::" in name or re.fullmatch(r"\w+<.*>", name):
            yield name


def rewrite_demangled_ptx(source: Source) -> Source | None:
    """Return `source` with an identifier for each demangled name, or None if it declares no such name."""
    code = _COMMENT_OR_STRING.sub(lambda match: blank_text(match[0]), source.text)
    if not (names := list(_iter_demangled_names(code))):
        return None
    tag_edits = (Edit(*match.span(1), blank_text(match[1])) for match in _PARAMETER_TAG.finditer(code))
    return apply_edits(source, [*iter_name_edits(code, names), *tag_edits])
