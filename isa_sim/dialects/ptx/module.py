"""Splits a module into its functions. A function body is parsed only if it is reachable from the entry."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from isa_sim.dialects.ptx import syntax
from isa_sim.dialects.ptx.header import STRING_PATTERN, parse_header
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.launch import Dimensions
from isa_sim.specs.catalog import Catalog
from isa_sim.support.comments import C_COMMENT
from isa_sim.support.cpp_symbols import find_symbols, format_entry_choices, list_entry_names
from isa_sim.support.errors import Error, Location, format_suggestion
from isa_sim.support.source import Source
from isa_sim.support.source_map import MappedSource, Segment, locate_span

_EMBEDDED_SOURCE = (  # arbitrary text for a debugger, which is treated as a comment
    r"\.nv_intermediate_source_section\s*\{"
    r"(?:\s*\.code_block\s*\{[^{}]*?\.source_begin(?>(?s:.*?)\.source_end)\s*\})*+\s*\}"
)
_STRING_OR_COMMENT = re.compile(
    rf"(?P<string>{STRING_PATTERN})|{C_COMMENT}|{_EMBEDDED_SOURCE}|(?P<unterminated>/\*)"
)
_IGNORED_DIRECTIVE = re.compile(
    r"""\.(?: version\s+\d+\.\d+ | target\s+\w+(?:\s*,\s*\w+)* | address_size\s+(?P<address_size>\d+)
    | file\s+\d+\s+"[^"\n]*"(?:\s*,\s*\d+)*
    | loc(?:\s+\d+){3}(?:\s*,\s*function_name\s+[\w$.]+(?:\s*\+\s*\d+)?\s*,\s*inlined_at(?:\s+\d+){3})?
    | loc_intermediate(?:\s+\d+){3} | language\s*(?:"[^"\n]*"|\w+)(?:\s*,\s*(?:"[^"\n]*"|\w+))*
    | (?:pragma|callprototype|calltargets|branchtargets|(?<!\w\.)alias)\b[^;{}]*;
    | section\s+[\w.]+\s*\{[^{}]*\}
    | attribute\s*\((?:[^()]|\([^()]*\))*\) )""",
    re.VERBOSE,
)
_FUNCTION_DIRECTIVE = re.compile(r"(?:\.(?:visible|weak|extern)\s+)?\.(entry|func)\b")
_SIGNATURE = re.compile(
    r"\s*(?:\((?P<results>[^()]*)\)\s*)?(?P<name>[\w$%]+)\s*(?:\((?P<parameters>[^()]*)\))?"
    r"(?P<tuning_directives>(?:\s*+\.\w++[\s\d,]*+)*)\s*(?P<terminator>[{;])"
)
_FILTER_REMNANT = re.compile(r"^[ \t]*(?:\{(?:\s*+\$L__\w+:)*+\s*\}|\(\s*\);?)[ \t]*$", re.MULTILINE)
_BRACE = re.compile(r"[{}]")
_REGISTER_DIRECTIVE_LINE = re.compile(r"^[ \t]*\.reg\b", re.MULTILINE)


def _replace_with_spaces(text: str) -> str:
    """Replace each character of `text` except newlines with a space, which preserves source locations."""
    return re.sub(r".", " ", text)


def _blank_comments(source: Source) -> str:
    def replace_comment(match: re.Match[str]) -> str:
        if match["unterminated"]:
            raise Error("unterminated comment: `/*` has no matching `*/`", locate_span(source, *match.span()))
        return match["string"] or _replace_with_spaces(match[0])

    return _STRING_OR_COMMENT.sub(replace_comment, source.text)


def _blank_directives(source: Source, text: str) -> str:
    """Replace the directives in `text` that affect no value with spaces. Errors are located in `source`."""

    def replace_directive(match: re.Match[str]) -> str:
        if match["address_size"] not in (None, "64"):
            message = f"only 64-bit addresses are supported, got `.address_size {match['address_size'][:40]}`"
            raise Error(message, locate_span(source, *match.span("address_size")))
        return _replace_with_spaces(match[0])

    return _IGNORED_DIRECTIVE.sub(replace_directive, text)


def _blank_remnants(text: str) -> str:
    """Blank what a directive filter leaves of the prototypes and debug sections between functions."""
    return _FILTER_REMNANT.sub(lambda match: _replace_with_spaces(match[0]), text)


@dataclass(eq=False)
class Function:
    """The definition of a kernel (`.entry`) or a device function (`.func`), parsed on demand."""

    source: Source
    is_kernel: bool
    signature: re.Match[str]
    end_offset: int  # of the closing brace

    @property
    def name(self) -> str:
        return self.signature["name"]

    @property
    def location(self) -> Location:
        return locate_span(self.source, *self.signature.span("name"))

    @property
    def body_text(self) -> str:
        return self.signature.string[self.signature.end() : self.end_offset]

    def find_block_directive(self, name: str) -> Dimensions | None:
        """Return the block dimensions in the directive `name`, `reqntid` or `maxntid`, if there is one."""
        directive = re.search(rf"\.{name}([\s\d,]*)", self.signature["tuning_directives"])
        if not (sizes := re.findall(r"\d{1,18}", directive[1] if directive else "")):
            return None
        x, y, z, *_ = (*map(int, sizes), 1, 1)
        return x, y, z

    @cached_property
    def body(self) -> list[syntax.Statement]:
        segment = Segment(self.body_text, self.signature.end(), self.end_offset)
        return syntax.parse_statements(MappedSource(self.source, [segment]))

    @cached_property
    def parameters(self) -> list[syntax.Declaration]:
        return self._parse_parameter_list("parameters")

    @cached_property
    def results(self) -> list[syntax.Declaration]:
        return self._parse_parameter_list("results")

    def _parse_parameter_list(self, group_name: str) -> list[syntax.Declaration]:
        """Parse the comma-separated declarations in the group `group_name` of the signature."""
        if not (self.signature[group_name] or "").strip():
            return []
        start, stop = self.signature.span(group_name)
        segment = Segment(self.signature[group_name].replace(",", ";") + ";", start, stop + 1)
        parameter_source = MappedSource(self.source, [segment])
        statements = syntax.parse_statements(parameter_source)
        declarations = [
            statement
            for statement in statements
            if isinstance(statement, syntax.Declaration)
            and statement.specifiers[0].text in ("param", "reg")
            and statement.declarators[0].register_count is None
        ]
        if len(declarations) != len(statements):
            message = "expected parameter declarations, such as `.param .b32 a`"
            raise Error(message, parameter_source.get_location(1))
        return declarations


class Module:
    """A PTX text: its header, its functions by name, and the statements outside any function."""

    def __init__(self, source: Source, catalog: Catalog) -> None:
        self._source = source
        self.functions: dict[str, Function] = {}
        self.text = text = _blank_comments(source)
        self.header = parse_header(source, text, catalog)
        segments = self._extract_functions(_blank_directives(source, text))
        segments = (
            (segment._replace(text=_blank_remnants(segment.text)) for segment in segments)
            if self.header.version is None and _FUNCTION_DIRECTIVE.search(text)
            else segments
        )
        self.statements = syntax.parse_statements(MappedSource(source, segments))

    def _extract_functions(self, text: str) -> Iterator[Segment]:
        """Add the function definitions in `text` to `self.functions`, and yield the text between them."""
        offset = 0
        while directive := _FUNCTION_DIRECTIVE.search(text, offset):
            yield Segment(text[offset : directive.start()], offset, directive.start())
            if not (signature := _SIGNATURE.match(text, directive.end())):
                message = f"expected a name, parameters and a body after `.{directive[1]}`"
                raise Error(message, locate_span(self._source, *directive.span(1)))
            offset = signature.end()
            if signature["terminator"] == "{":
                end_offset = self._find_closing_brace(text, offset)
                function = Function(self._source, directive[1] == "entry", signature, end_offset)
                if self.functions.setdefault(function.name, function) is not function:
                    raise Error(f"duplicate definition of function `{function.name}`", function.location)
                offset = function.end_offset + 1
        yield Segment(text[offset:], offset, len(text))

    def _find_closing_brace(self, text: str, body_offset: int) -> int:
        depth = 1
        for brace in _BRACE.finditer(text, body_offset):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                return brace.start()
        location = locate_span(self._source, body_offset - 1, body_offset)
        raise Error("unterminated function body: `{` has no matching `}`", location)

    def select_entry(self, entry: SourceFragment | None) -> Function | None:
        """Return the function named by `entry`, or the only one that is not called if `entry` is None.

        The result is None for a fragment, whose program consists of the instructions outside any function.
        """
        is_fragment = any(not isinstance(statement, syntax.Declaration) for statement in self.statements)
        if entry is None and (is_fragment or not self.functions):
            return None
        if entry is None:
            referenced_names = {
                name
                for function in self.functions.values()
                for name in re.findall(r"[\w$%]+", function.body_text)
            }
            roots = [function for name, function in self.functions.items() if name not in referenced_names]
            return self._require_single_function(
                roots or list(self.functions.values()), "the source defines", None
            )
        if not self.functions:
            message = f"cannot select the entry `{entry.text}`: the source defines no kernel or function"
            raise Error(message, entry.location)
        if is_fragment:
            message = (
                f"cannot select the entry `{entry.text}`: "
                "the source has instructions outside any function, which would not be executed"
            )
            raise Error(message, entry.location)
        if not (matches := [self.functions[name] for name in find_symbols(entry.text, self.functions)]):
            hint = format_suggestion(entry.text, list_entry_names(self.functions))
            raise Error(f"there is no kernel or function `{entry.text}`", entry.location, hint)
        return self._require_single_function(matches, f"`{entry.text}` matches", entry.location)

    def is_filtered(self, function: Function) -> bool:
        """Return whether `function` lacks its declarations, as after Compiler Explorer's directive filter."""
        return self.header.version is None and not _REGISTER_DIRECTIVE_LINE.search(function.body_text)

    def _require_single_function(
        self, functions: list[Function], message_prefix: str, location: Location | None
    ) -> Function:
        """Return the only element of `functions`, or raise an error that lists them."""
        if len(functions) == 1:
            return functions[0]
        choices = format_entry_choices((function.name for function in functions), self.functions)
        hint = f"Choose one with `--entry`: {choices}."
        raise Error(f"{message_prefix} several kernels or functions", location or functions[1].location, hint)
