"""Expands the templates of inline asm statements into assembly text."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from isa_sim.claims.clauses import Clause, Clauses
from isa_sim.claims.custom_formats import parse_custom_formats
from isa_sim.claims.port_bindings import split_set_clause
from isa_sim.claims.ports import parse_port
from isa_sim.dialects.base import AssemblyRequest, Dialect, InlineAsmRules
from isa_sim.frontends.base import FrontendInput, FrontendResult, parse_definitions
from isa_sim.frontends.cpp.arithmetic import UncertainConstant
from isa_sim.frontends.cpp.tokens import Token, iterate_string_segments, tokenize_text
from isa_sim.frontends.inline_asm.clobber_checks import check_clobbers
from isa_sim.frontends.inline_asm.constraint_checks import (
    ConstraintChecker,
    Hazard,
    add_hazard_faults,
    get_enabled_checks,
)
from isa_sim.frontends.inline_asm.operand_binding import (
    SELECT_OR_COMPILE_HINT,
    BoundAsmOperand,
    OperandBinder,
    format_define_hint,
)
from isa_sim.frontends.inline_asm.operand_context import OperandContext
from isa_sim.frontends.inline_asm.parser import (
    AsmStatement,
    CStatementParser,
    find_string_statements,
    iterate_c_statement_spans,
    parse_llvm_clobbers,
    parse_llvm_operands,
)
from isa_sim.frontends.inline_asm.selection import (
    check_statement_sequence,
    check_template_is_literal,
    select_statements,
)
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.operands import RegisterSlice
from isa_sim.support.comments import C_COMMENT
from isa_sim.support.errors import Error, Location, locate_errors
from isa_sim.support.source import Source
from isa_sim.support.source_map import MappedSource, Segment, compute_offset, locate_span

# The operand references and escapes of a template, by operand prefix. `\n` and `\t` remain after the
# literals are decoded if the C text was itself in a Python string.
_PLACEHOLDERS = {
    "%": re.compile(r"%(?P<number>\d{1,4})|%\[(?P<name>\w+)\]|%[%={|}]|\\[nt]"),
    "$": re.compile(r"(?<![\w$])\$(?P<brace>\{)?(?P<number>\d{1,4})(?(brace)\})|\$\$|\$\{:uid\}|\\[nt]"),
}


def translate_c_statements(frontend_input: FrontendInput) -> FrontendResult:
    """Expand the `asm(...)` statements that the entry of `frontend_input` selects."""
    source, clauses = frontend_input.source, frontend_input.clauses
    if constraints := clauses.find_body("constraints"):
        message = "the `constraints` clause does not apply to an `asm(...)` statement, which declares them"
        raise Error(message, constraints.location)
    tokens, spans = tokenize_text(source.text), []
    for keyword_index, open_index, close_index in iterate_c_statement_spans(tokens):
        if close_index is None:
            raise Error("unclosed `(` in an asm statement", tokens[open_index].get_location(source))
        spans.append((keyword_index, open_index, close_index))
    if not spans:
        return FrontendResult(source, frontend_input.entry)
    bounds = [(tokens[keyword_index], tokens[close_index]) for keyword_index, _, close_index in spans]
    indices = select_statements(source, bounds, frontend_input.entry)
    statements = [CStatementParser(source, tokens, *spans[index]).parse_statement() for index in indices]
    rules = frontend_input.dialect.inline_asm_rules
    result = InlineAsmResult(source, clauses, frontend_input.target, rules, "%", tokens)
    result.expand_statements(statements)
    return result


def translate_string_template(frontend_input: FrontendInput) -> FrontendResult | None:
    """Expand the LLVM-style template in `frontend_input`, or return None if there is none.

    The template is a string literal that contains `$0` or, given a `constraints` clause, the whole text.
    """
    source, clauses = frontend_input.source, frontend_input.clauses
    tokens, constraints = tokenize_text(source.text, is_python=True), clauses.find_body("constraints")
    statement, operand_prefix = AsmStatement([], None), "$" if re.search(r"\$\{?\d", source.text) else "%"
    if candidates := find_string_statements(source, tokens):
        bounds = [(tokens[candidate.first_index], tokens[candidate.last_index]) for candidate in candidates]
        statement = candidates[
            select_statements(source, bounds, frontend_input.entry, require_single=True)[0]
        ]
        check_template_is_literal(source, tokens, statement)
    elif not constraints:
        return None
    if constraints:
        statement.operands = parse_llvm_operands(constraints.text, constraints.location)
        statement.clobbers = parse_llvm_clobbers(constraints.text)
    rules = frontend_input.dialect.inline_asm_rules
    result = InlineAsmResult(source, clauses, frontend_input.target, rules, operand_prefix, [])
    result.expand_statements([statement])
    return result


def _get_initialized_storage(clauses: Clauses) -> list[str]:
    """Return the storage names to which a port or a `set` in `clauses` assigns an initial value."""
    formats = parse_custom_formats(clauses)
    ports = [parse_port(clause, formats) for clause in clauses.get_by_kind("in", "out")]
    names = [name.text for port in ports if port.is_input or port.is_buffer for name in port.storage_names]
    return [*names, *(split_set_clause(clause)[0].text for clause in clauses.get_by_kind("set"))]


class _ExpandedStatement(NamedTuple):
    """A statement whose template has been appended to the assembly text."""

    source_offset: int  # of the template in the user's file
    statement: AsmStatement
    operands: list[BoundAsmOperand]


class InlineAsmResult(FrontendResult):
    """The assembly text of inline asm statements, which `expand_statements` builds.

    `operand_prefix` is `%` or `$`. `tokens` are those of the surrounding C++, and are empty if there is none.
    """

    hazards: list[Hazard]

    def __init__(
        self,
        source: Source,
        clauses: Clauses,
        target: str,
        rules: InlineAsmRules,
        operand_prefix: str,
        tokens: Sequence[Token],
    ) -> None:
        super().__init__(source, None, hazards=[])
        self._original, self._operand_prefix, self._tokens = source, operand_prefix, tokens
        self._definitions = {name: value.text for name, value in parse_definitions(clauses).items()}
        self._checks = get_enabled_checks(clauses)
        self._clauses, self._target, self._rules = clauses, target, rules
        self._statement_lines: list[int] = []
        self._statements: list[_ExpandedStatement] = []

    def expand_statements(
        self, statements: Sequence[AsmStatement], immediates: Mapping[int, str] | None = None
    ) -> None:
        """Bind the operands of `statements`, and set `source` to their concatenated, expanded templates.

        `immediates` has the values of the constant operands, by number, if a compiler evaluated them.
        """
        initialized_names = _get_initialized_storage(self._clauses) if immediates is None else []
        with locate_errors(self._original.get_location(1)):
            anchor_index = statements[0].first_index if self._tokens else 0
            context = OperandContext(
                self._tokens, anchor_index, self._definitions, initialized_names, self._target, self._rules
            )
        check_statement_sequence(self._original, self._tokens, statements, context)
        self._binder = binder = OperandBinder(
            self._rules, self._operand_prefix, context, len(statements) > 1, immediates
        )
        segments: list[Segment] = []
        for index, statement in enumerate(statements):
            operands = None if statement.operands is None else binder.bind_operands(statement.operands)
            template = self._decode_template(statement)
            self._statement_lines.append(1 + sum(segment.text.count("\n") for segment in segments))
            self._statements.append(_ExpandedStatement(template[0].start, statement, operands or []))
            segments += self._substitute_placeholders(MappedSource(self._original, template), operands, index)
            segments.append(Segment("\n", template[-1].stop, template[-1].stop + 1))
        self.source, self.constraints = MappedSource(self._original, segments), binder.constraint_letters
        self.operand_names += binder.constraint_letters
        self._add_set_clauses([self.resolve_storage_name(name) for name in initialized_names])

    def _iterate_operands(self) -> Iterator[BoundAsmOperand]:
        for statement in self._statements:
            yield from statement.operands

    def _add_set_clauses(self, initialized_registers: Sequence[str]) -> None:
        """Add a `set` for each register whose constant is certain, except `initialized_registers`."""
        binder = self._binder

        def needs_initial_value(register: str) -> bool:
            pattern = re.compile(rf"{re.escape(register)}(?!\d)")
            is_tied = any(bound.text == register and bound.is_tied for bound in self._iterate_operands())
            is_used = bool(is_tied or pattern.search(self.source.text))
            return is_used and not any(map(pattern.match, initialized_registers))

        for register, (value, bound) in binder.constants.items():
            if needs_initial_value(register):
                location = bound.operand.location
                body = SourceFragment(
                    f"{register} = {value:#x}", self._original, location.line, location.column
                )
                self.set_clauses.append(Clause("set", body))
        for register, (reason, location) in binder.rejected_constants.items():
            if not needs_initial_value(register):
                continue
            if isinstance(reason, UncertainConstant) and self._clauses.get_by_kind("expect", "refute"):
                raise Error(
                    f"the value of {reason} cannot be determined", location, format_define_hint(reason)
                )
            binder.notes[f"with {reason} unspecified"] = None

    def _decode_template(self, statement: AsmStatement) -> list[Segment]:
        """Return the decoded literals of `statement` or, if it has none, the file with comments blanked."""
        if not statement.template_literals:
            text = re.sub(C_COMMENT, lambda match: re.sub(".", " ", match[0]), self._original.text)
            return [Segment(text, 0, len(text))]
        return [
            segment
            for token in statement.template_literals
            for segment in iterate_string_segments(token, self._original, self._definitions)
        ]

    def _substitute_placeholders(
        self, template: MappedSource, operands: list[BoundAsmOperand] | None, unique_id: int
    ) -> Iterator[Segment]:
        """Yield `template` with `operands` and escapes substituted. `%=` expands to `unique_id`."""
        escapes = {"\\n": "\n", "\\t": "\t", "%=": str(unique_id), "${:uid}": str(unique_id)}
        offset = 0
        for match in _PLACEHOLDERS[self._operand_prefix].finditer(template.text):
            yield from template.iter_segments(offset, match.start())
            start = template.get_original_span(match.start())[0]
            stop = template.get_original_span(match.end() - 1)[1]
            if match["number"] or match[0].startswith("%["):
                text = self._resolve_operand(match, operands, locate_span(self._original, start, stop))
            else:
                text = escapes.get(match[0], match[0][1])
            yield Segment(text, start, stop)
            offset = match.end()
        yield from template.iter_segments(offset, len(template.text))

    def _resolve_operand(
        self, reference: re.Match[str], operands: list[BoundAsmOperand] | None, location: Location
    ) -> str:
        """Return the register name or the immediate that replaces `reference`, one of `operands`."""
        if operands is None:  # Without constraints, the dialect infers width and direction from the use.
            register = f"{self._operand_prefix}{int(reference['number'])}"
            self.operand_names.append(register)
            self._binder.entry_registers[f"%{register[1:]}"] = register
            return register
        if reference["number"] and int(reference["number"]) < len(operands):
            return operands[int(reference["number"])].text
        text_by_label = {bound.label: bound.text for bound in operands}
        if reference[0] not in text_by_label:
            hint = f"The operands are {', '.join(text_by_label)}." if text_by_label else None
            raise Error(f"the asm statement has no operand `{reference[0]}`", location, hint)
        return text_by_label[reference[0]]

    def resolve_storage_name(self, storage_name: str, at_exit: bool = False) -> str:
        entry_registers, exit_registers = self._binder.entry_registers, self._binder.exit_registers
        key = "".join(storage_name.split())
        if key in self._binder.ambiguous_keys:
            hint = (
                SELECT_OR_COMPILE_HINT
                if self._binder.is_sequence
                else f"Refer to each operand by its number, as in `{self._operand_prefix}1`."
            )
            location = next(
                bound.operand.location for bound in self._iterate_operands() if bound.expression_key == key
            )
            raise Error(f"`{storage_name}` names several operands, whose values can differ", location, hint)
        return (
            (exit_registers.get(key) if at_exit else None)
            or entry_registers.get(key)
            or exit_registers.get(key)
            or storage_name
        )

    def _resolve_storage(self, code: AssembledCode, name: str, location: Location) -> RegisterSlice:
        """Look up the storage name `name` in `code`. If that fails, list the operands in the error's hint."""
        try:
            return code.resolve_storage(self.resolve_storage_name(name), location)
        except Error as error:
            valid_names = sorted(
                self._binder.entry_registers | self._binder.exit_registers, key=lambda key: key[0] not in "%$"
            )
            if valid_names and self.resolve_storage_name(name) not in self.operand_names:
                other_prefix = "$" if self._operand_prefix == "%" else "%"
                name_list = ", ".join(key for key in valid_names if key[0] != other_prefix)
                error.hint = f"The operands are {name_list}."
                error.hint += " `--entry LINE` selects one statement." * self._binder.is_sequence
            raise

    def _get_register_class(self, letter: str) -> str:
        return self._rules.register_constraints[letter].register_class

    def _check_statements(self, code: AssembledCode) -> AssembledCode:
        """Add each statement's hazards to `hazards`, and return `code` with the run-time clobber checks."""
        start_offsets = [statement.source_offset for statement in self._statements]
        steps_by_statement = defaultdict(set)
        for step_index, step in enumerate(code.steps):
            offset = compute_offset(self._original, step.location.line, step.location.column)
            steps_by_statement[max(0, bisect_right(start_offsets, offset) - 1)].add(step_index)
        checker = ConstraintChecker(code, self._get_register_class)
        for index, (_, statement, operands) in enumerate(self._statements):
            step_indices = steps_by_statement[index]
            self.hazards += checker.iter_hazards(operands, step_indices, self._checks)
            if "clobber" in self._checks:
                is_last = index == len(self._statements) - 1
                code, hazards = check_clobbers(
                    code, checker.step_accesses, statement, step_indices, self._rules, is_last
                )
                self.hazards += hazards
        return code

    def assemble_code(self, dialect: Dialect, request: AssemblyRequest) -> AssembledCode:
        code = super().assemble_code(dialect, replace(request, statement_lines=tuple(self._statement_lines)))
        if self._checks and self._statements[0].statement.operands is not None:
            code = self._check_statements(code)
        notes = list(self._binder.notes)
        if self._binder.is_sequence:
            notes.append("assuming that operands with different expressions do not alias")
        if not self.constraints and self.operand_names:
            notes.append("with a register for each operand: there are no constraints to check")
        code = replace(
            code, resolve_storage=partial(self._resolve_storage, code), notes=[*code.notes, *notes]
        )
        return add_hazard_faults(code, self.hazards, self._checks)
