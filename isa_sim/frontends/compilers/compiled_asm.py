"""Applies the inline-asm checks to the statements of compiled code, including those of macros and headers.

Constraints come from the preprocessed source. Each emitted asm block is matched to them by its template.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from isa_sim.claims.clauses import Clauses
from isa_sim.dialects.base import AssemblyRequest, Dialect
from isa_sim.frontends.compilers.line_table import CompiledSource, get_assembly_line
from isa_sim.frontends.compilers.process import GENERATED_FILE_NAME, USER_FILE_NAME
from isa_sim.frontends.cpp.tokens import Token, decode_string_literal, tokenize_text
from isa_sim.frontends.inline_asm.constraint_checks import Hazard
from isa_sim.frontends.inline_asm.expansion import InlineAsmResult
from isa_sim.frontends.inline_asm.parser import AsmStatement, CStatementParser, iterate_c_statement_spans
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.support.comments import C_COMMENT
from isa_sim.support.errors import Error, Location
from isa_sim.support.source import Source

_LINE_MARKER = re.compile(r'\n# (\d+) "(.*)".*')
_ASM_BLOCK = re.compile(
    r"(?:// begin inline asm|;;#ASMSTART)\n(.*?)(?:// end inline asm|;;#ASMEND)", re.DOTALL
)
_PLACEHOLDER = re.compile(r"%(?:[a-z]?(\d+)|\[(\w+)\]|([%={|}]))")


class PreprocessedSource(Source):
    """The files of preprocessed `text` that have asm statements, except those below `runtime_header`."""

    def __init__(self, text: str, runtime_header: str) -> None:
        parts = _LINE_MARKER.split(f"\n{text}")
        bodies = (f"{body}\n"[1:] for body in parts[3::3])
        chunks = list(zip(parts[1::3], parts[2::3], bodies, strict=True))
        runtime_headers = (PurePath(file) for _, file, _ in chunks if PurePath(file).name == runtime_header)
        self._toolkit_directory = next((header.parent for header in runtime_headers), None)
        files = {file for _, file, body in chunks if "asm" in body}
        # A template that references no operand cannot violate a constraint. This skips libc's asm labels.
        files &= {file for _, file, body in chunks if re.search(r"%[a-z]?[\d\[]", body)}
        files = {file for file in files if not self.is_in_toolkit(file) and file != GENERATED_FILE_NAME}
        chunks = [chunk for chunk in chunks if chunk[1] in files]
        super().__init__("the preprocessed source", "".join(body for *_, body in chunks))
        self._original_lines = [
            (file, int(line) + offset) for line, file, body in chunks for offset in range(body.count("\n"))
        ]

    def is_in_toolkit(self, file: str) -> bool:
        return self._toolkit_directory in PurePath(file).parents

    def get_location(self, line: int, column: int = 1, length: int = 1) -> Location:
        file, original_line = self._original_lines[max(1, min(line, len(self._original_lines))) - 1]
        return replace(
            super().get_location(line, column, length), file=PurePath(file).name, line=original_line
        )


class _Candidate(NamedTuple):
    """An asm statement of the preprocessed source, to which an asm block of the output may correspond."""

    start: Location
    end: Location
    statement: AsmStatement | None = None  # None if it cannot be parsed
    template: str = ""
    pattern: re.Pattern[str] = re.compile("(?!)")  # the template after substitution, without whitespace

    def contains_line(self, file: str, line: int) -> bool:
        return self.start.file == PurePath(file).name and self.start.line <= line <= self.end.line


def _build_candidate(
    source: Source, tokens: Sequence[Token], keyword_index: int, open_index: int, close_index: int
) -> _Candidate:
    """Parse the statement from `keyword_index` to `close_index`, and build the pattern of its asm block."""
    bounds = tokens[keyword_index].get_location(source), tokens[close_index].get_location(source)
    try:
        statement = CStatementParser(source, tokens, keyword_index, open_index, close_index).parse_statement()
        template = "".join(decode_string_literal(token, source) for token in statement.template_literals)
    except Error:  # This can be host code, so it is an error only if the entry reaches it.
        return _Candidate(*bounds)
    operand_numbers = {operand.name: number for number, operand in enumerate(statement.operands or ())}
    pattern, offset, seen_numbers = "", 0, set()
    text = "".join(template.split())
    for match in _PLACEHOLDER.finditer(text):
        pattern += re.escape(text[offset : match.start()])
        offset, number = match.end(), int(match[1]) if match[1] else operand_numbers.get(match[2] or "")
        if match[3]:
            pattern += r"\d+" if match[3] == "=" else re.escape(match[3])
        elif number in seen_numbers:
            pattern += f"(?P=operand{number})"
        else:
            pattern += f"(?P<operand{number}>[^,;]+?)"
            seen_numbers.add(number)
    return _Candidate(*bounds, statement, template, re.compile(pattern + re.escape(text[offset:])))


def _may_have_hazard(statement: AsmStatement, template: str) -> bool:
    """Return False only if the text of `template` shows that `statement` violates no constraint.

    This conservative test is for statements that cannot be assembled in isolation.
    """
    operands = statement.operands or []
    text = re.sub(C_COMMENT, "", template)
    if not statement.is_volatile and "memory" not in statement.clobbers and re.search(r"\bst\.", text):
        return True
    is_output_written = False
    for instruction in text.split(";") * (2 if re.search(r"\bbra\b", text) else 1):
        # An instruction's destination is its first operand, unless that is an address.
        destination = re.search(r"[a-z][\w.:]*\s*(\{[^}]*\}|\([^)]*\)|%[^,]*)\s*,", instruction)
        is_input_read = False
        was_output_written = is_output_written
        for match in _PLACEHOLDER.finditer(instruction):
            if match[3]:
                continue
            if not match[1] or int(match[1]) >= len(operands):
                return True
            operand = operands[int(match[1])]
            is_written = destination is not None and match.start() in range(*destination.span(1))
            if operand.is_output:
                is_output_written |= is_written and "&" not in operand.constraint
            elif operand.constraint not in ("n", "i", "C") and not operand.constraint.isdigit():
                is_input_read = True
                if is_written:
                    return True
        if is_input_read and was_output_written:
            return True
    return False


class CompiledAsmChecker:
    """Checks the asm statements of `source` by assembling each one in isolation."""

    def __init__(
        self, source: PreprocessedSource, clauses: Clauses, dialect: Dialect, request: AssemblyRequest
    ) -> None:
        self._source, self._clauses, self._dialect = source, clauses, dialect
        self._request = replace(request, storage_widths={}, buffers=frozenset())
        tokens = [token for token in tokenize_text(source.text) if token.directive_offset is None]
        self._candidates = [
            _build_candidate(source, tokens, keyword_index, open_index, close_index)
            for keyword_index, open_index, close_index in iterate_c_statement_spans(tokens)
            if close_index
        ]
        self._hazard_cache: dict[int, list[tuple[Hazard, str]]] = {}  # by `AsmStatement.first_index`

    def iterate_hazards(self, assembly: CompiledSource, code: AssembledCode) -> Iterator[Hazard]:
        """Yield the hazards of the asm blocks of `assembly` that `code` reaches."""
        file_names = assembly.file_names
        loc_directives = list(re.finditer(r"\.loc\s+(\d+)\s+(\d+)", assembly.text))
        steps_by_line: dict[int, list[int]] = {}
        for index, step in enumerate(code.steps):
            steps_by_line.setdefault(get_assembly_line(step.location), []).append(index)
        first_line, offset = 1, 0
        for block in _ASM_BLOCK.finditer(assembly.text):
            first_line, offset = first_line + assembly.text.count("\n", offset, block.start()), block.start()
            block_lines = range(first_line, first_line + block[0].count("\n"))
            block_steps = [index for line in block_lines for index in steps_by_line.get(line, ())]
            if not block_steps:
                continue
            loc_count = bisect_right(loc_directives, offset, key=lambda directive: directive.start())
            file_id, source_line = loc_directives[loc_count - 1].groups() if loc_count else ("", "0")
            text, location = "".join(block[1].split()), code.steps[block_steps[0]].location
            for candidate in self._find_candidates(text, file_names.get(file_id, ""), int(source_line)):
                for hazard, mnemonic in self._check_candidate(candidate, text, location):
                    matching_steps = [
                        index for index in block_steps if code.steps[index].text.split()[0] == mnemonic
                    ]
                    for index in matching_steps or block_steps:
                        yield replace(hazard, step_index=index, location=code.steps[index].location)

    def _find_candidates(self, block_text: str, file: str, line: int) -> list[_Candidate]:
        """Return the statements that can have produced `block_text`, preferring those at `file` and `line`.

        Optimization can make `line` wrong or zero.
        """
        text_matches = [
            candidate for candidate in self._candidates if candidate.pattern.fullmatch(block_text)
        ]
        if exact_matches := [candidate for candidate in text_matches if candidate.contains_line(file, line)]:
            return exact_matches
        if line and self._source.is_in_toolkit(file):
            return []
        return text_matches or [
            candidate for candidate in self._candidates if candidate.contains_line(file, line)
        ]

    def _check_candidate(
        self, candidate: _Candidate, block_text: str, location: Location
    ) -> list[tuple[Hazard, str]]:
        """Assemble `candidate` with a register for each operand, and return each hazard with its mnemonic.

        `block_text` supplies the values of the immediate operands, and errors are reported at `location`.
        """
        statement = candidate.statement
        line_label = f"line {candidate.start.line}"
        line_label += f" of {candidate.start.file}" if candidate.start.file != USER_FILE_NAME else ""
        message = f"the constraints of the asm statement on {line_label} cannot be checked"
        hint = (
            "Review the constraints manually, and pass `--allow overlap --allow input-write --allow clobber`."
        )
        if statement is None:
            raise Error(f"{message}: its syntax is not supported", location, hint)
        if statement.first_index not in self._hazard_cache:
            match = candidate.pattern.fullmatch(block_text)
            groups = match.groupdict() if match else {}
            immediates = {int(name.removeprefix("operand")): value for name, value in groups.items()}
            result = InlineAsmResult(
                self._source, self._clauses, self._request.target, self._dialect.inline_asm_rules, "%", ()
            )
            try:
                result.expand_statements([statement], immediates)
                steps = result.assemble_code(self._dialect, self._request).steps
            except Error as error:
                if _may_have_hazard(statement, candidate.template):
                    raise Error(f"{message} in isolation: {error.message}", location, hint) from None
                steps = []
            self._hazard_cache[statement.first_index] = [
                (
                    replace(hazard, message=f"in the asm statement on {line_label}, {hazard.message}"),
                    steps[hazard.step_index].text.split()[0],
                )
                for hazard in result.hazards
            ]
        return self._hazard_cache[statement.first_index]
