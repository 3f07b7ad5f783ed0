"""Selects the asm statements to execute, and checks that they do not depend on the code around them."""

import itertools
import re
from collections.abc import Sequence

from isa_sim.frontends.cpp.tokens import Token
from isa_sim.frontends.inline_asm.operand_binding import SELECT_OR_COMPILE_HINT
from isa_sim.frontends.inline_asm.operand_context import OperandContext
from isa_sim.frontends.inline_asm.parser import AsmStatement
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.support.errors import Error
from isa_sim.support.source import Source

_MAX_LISTED_LINES = 20


def select_statements(
    source: Source,
    bounds: Sequence[tuple[Token, Token]],
    entry: SourceFragment | None,
    require_single: bool = False,
) -> list[int]:
    """Return the indices of the statements that overlap the `LINE` or `FIRST-LAST` range of `entry`.

    `bounds` has the first and last token of each statement in `source`. If `entry` is None, all statements
    are selected. With `require_single`, selecting several raises `Error`.
    """
    line_ranges = [
        (first.get_location(source).line, source.locate_offset(last.stop - 1).line) for first, last in bounds
    ]
    line_list = ", ".join(str(first) for first, _ in line_ranges[:_MAX_LISTED_LINES])
    line_list += ", ..." * (len(line_ranges) > _MAX_LISTED_LINES)
    hint = f"Statements start on these lines: {line_list}. Select one with `--entry LINE`."
    match = re.fullmatch(r"([0-9]{1,9})(?:\s*-\s*([0-9]{1,9}))?", entry.text) if entry else None
    if entry and not match:
        message = f"`entry` must be `LINE` or `FIRST-LAST` for inline assembly, got `{entry.text[:40]}`"
        raise Error(message, entry.location, hint)
    min_line, max_line = (int(match[1]), int(match[2] or match[1])) if match else (1, len(source.lines))
    indices = [
        index for index, (first, last) in enumerate(line_ranges) if first <= max_line and min_line <= last
    ]
    if entry and not indices:
        raise Error(f"`entry {entry.text}` selects no asm statement", entry.location, hint)
    if require_single and len(indices) > 1:
        message = f"expected one template string, got {len(indices)}"
        raise Error(message, bounds[indices[1]][0].get_location(source), hint)
    return indices


def check_statement_sequence(
    source: Source, tokens: Sequence[Token], statements: Sequence[AsmStatement], context: OperandContext
) -> None:
    """Raise `Error` unless `statements` execute consecutively, with only declarations between them."""
    unsupported_tokens: list[Token] = []
    if len(statements) > 1 and (control_token := context.find_controlling_token(statements[0].first_index)):
        unsupported_tokens.append(control_token)
    used_names: set[str] = set()
    for earlier, later in itertools.pairwise(statements):
        for operand in earlier.operands or ():
            used_names.update(operand.expression_tokens, context.get_expanded_tokens(operand))
        if tokens[earlier.first_index].directive_offset != tokens[later.first_index].directive_offset:
            unsupported_tokens.append(tokens[later.first_index])
        for index in range(earlier.last_index + 1, later.first_index):
            if tokens[index].start == tokens[index].directive_offset:
                keyword, name = tokens[index + 1].text, tokens[index + 2].text
                if keyword != "pragma" and (keyword != "define" or name in used_names):
                    unsupported_tokens.append(tokens[index])
        if code_token := context.find_code_between(earlier.last_index, later.first_index, used_names):
            unsupported_tokens.append(code_token)
    if unsupported_tokens:
        line_list = ", ".join(
            str(tokens[statement.first_index].get_location(source).line)
            for statement in statements[:_MAX_LISTED_LINES]
        )
        raise Error(
            f"unsupported C code at `{unsupported_tokens[0].text[:40]}`: "
            "a sequence of asm statements may contain only declarations of new variables",
            unsupported_tokens[0].get_location(source),
            f"{SELECT_OR_COMPILE_HINT} Statements start on these lines: {line_list}.",
        )


def check_template_is_literal(source: Source, tokens: Sequence[Token], statement: AsmStatement) -> None:
    """Raise `Error` if an operator concatenates or formats the template of `statement` at run time."""
    for index in (statement.first_index - 1, statement.last_index + 1):
        if index in range(len(tokens)) and tokens[index].text in ("+", "+=", "<<", "%", ".", "*"):
            message = f"the template must be a literal, but `{tokens[index].text}` builds it at run time"
            raise Error(message, tokens[index].get_location(source), "Pass the complete template string.")
