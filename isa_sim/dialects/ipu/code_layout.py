"""Assigns an address to each statement, and binds its operands.

Instruction sizes and label addresses depend on each other, so the layout is iterated until it converges.
"""

import re
from dataclasses import dataclass, field

from isa_sim.dialects.base import AssemblyRequest
from isa_sim.dialects.ipu import syntax
from isa_sim.dialects.ipu.binding import BoundInstruction, OperandBinder
from isa_sim.dialects.ipu.forms import FormResolver, has_trait
from isa_sim.dialects.ipu.registers import RegisterFiles
from isa_sim.dialects.ipu.symbols import SymbolTable
from isa_sim.support import limits
from isa_sim.support.errors import Error, format_suggestion

CODE_START = 0x4C000
WORD_BYTES = 4
_MAX_ALIGNMENT = 1 << 14  # the size of one element of tile memory
_IGNORED_DIRECTIVE = re.compile(
    r"\.(text|section|globl|global|local|weak|hidden|type|size|worker|file|ident|loc|cfi_\w+|addrsig\w*)"
)
_SUGGESTED_DIRECTIVES = (
    ".align",
    ".p2align",
    ".equ",
    ".set",
    ".allow_optimizations",
    ".text",
    ".globl",
    ".worker",
)


@dataclass
class BoundGroup:
    """An issue group with its address and its bound instructions."""

    statement: syntax.IssueGroup
    address: int
    may_reorder: bool  # after `.allow_optimizations`, a bundle may have its aux instruction first
    instructions: list[BoundInstruction] = field(default_factory=list)

    @property
    def word_count(self) -> int:
        return sum(1 + has_trait(candidate.form, "two_words") for candidate, _ in self.instructions)


class CodeLayout:
    """The bound issue groups of a program, with its symbol table and its register files."""

    def __init__(self, statements: list[syntax.Statement], request: AssemblyRequest) -> None:
        self._statements = statements
        groups = [statement for statement in statements if isinstance(statement, syntax.IssueGroup)]
        is_aux_slot = {
            instruction: index == 1 if group.is_bundle else None
            for group in groups
            for index, instruction in enumerate(group.instructions)
        }
        self._resolver = FormResolver(is_aux_slot, request)
        self.virtual_registers = self._resolver.register_classes
        self._has_indirect_branch = any(
            has_trait(candidates[0].form, "indirect") for candidates in self._resolver.candidates.values()
        )
        sizes = [WORD_BYTES * len(getattr(statement, "instructions", ())) for statement in statements]
        for _ in range(limits.MAX_NESTING_DEPTH):
            estimated_sizes, sizes = sizes, self._bind_statements(sizes)
            if sizes == estimated_sizes:
                return
        message = f"the instruction sizes do not converge within {limits.MAX_NESTING_DEPTH} layout passes"
        raise Error(message, groups[0].location)

    def _bind_statements(self, estimated_sizes: list[int]) -> list[int]:
        """Bind all statements with label addresses from `estimated_sizes`, and return their byte sizes."""
        self.symbols, self.end_address = SymbolTable(), CODE_START
        for index, statement in enumerate(self._statements):
            if isinstance(statement, syntax.Label):
                self.symbols.define_label(statement.name, index, self.end_address)
            self.end_address += estimated_sizes[index]
        # The link register holds the end address, so that `br $lr` terminates the program.
        initial_values = {"$m10": self.end_address} if self._has_indirect_branch else {}
        self.register_files = RegisterFiles(self.virtual_registers, initial_values)
        self.groups: list[BoundGroup] = []
        sizes, address, may_reorder = [], CODE_START, False
        for index, statement in enumerate(self._statements):
            size = 0
            match statement:
                case syntax.IssueGroup():
                    binder = OperandBinder(self.register_files, self.symbols, index)
                    instructions = [
                        binder.bind_instruction(self._resolver.candidates[instruction])
                        for instruction in statement.instructions
                    ]
                    self.groups.append(BoundGroup(statement, address, may_reorder, instructions))
                    size = WORD_BYTES * self.groups[-1].word_count
                case syntax.Assignment(name, value):
                    self.symbols.assign_symbol(name, self.symbols.evaluate_expression(value, index))
                case syntax.Alignment():
                    size = -address % self._evaluate_alignment(statement, index)
                case syntax.Directive(name) if name.text == ".allow_optimizations":
                    may_reorder = True
                case syntax.Directive(name) if not _IGNORED_DIRECTIVE.fullmatch(name.text):
                    message = f"the directive `{name.text}` is not supported"
                    raise Error(message, name.location, format_suggestion(name.text, _SUGGESTED_DIRECTIVES))
            sizes.append(size)
            address += size
        return sizes

    def _evaluate_alignment(self, statement: syntax.Alignment, statement_index: int) -> int:
        """Return the alignment in bytes that `statement` specifies."""
        alignment = argument = self.symbols.evaluate_expression(statement.argument, statement_index)
        if statement.directive.text == ".p2align":
            alignment = 1 << argument if argument in range(32) else 0
        if not 0 < alignment <= _MAX_ALIGNMENT or alignment.bit_count() != 1:
            message = (
                f"the alignment must be a power of two up to {_MAX_ALIGNMENT:,} bytes, "
                f"got `{statement.directive.text} {argument}`"
            )
            raise Error(message, statement.argument.location)
        return alignment
