"""Name resolution for the registers, variables and labels of nested scopes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from isa_sim.dialects.ptx.declarations import DeclaredType, Variable, parse_declared_type
from isa_sim.dialects.ptx.syntax import Declaration, Name
from isa_sim.machine.operands import Register
from isa_sim.support import limits
from isa_sim.support.errors import Error, Location, format_suggestion, locate_errors

_COMPILER_REGISTER = re.compile(r"%(?:[a-z]{1,2}[0-9]+|SPL?)")


class TypedRegister(NamedTuple):
    """A register with its declared PTX type."""

    register: Register
    element_type: str
    vector_length: int = 0  # 0 for a scalar


Symbol = TypedRegister | Variable


class _RegisterDeclaration(NamedTuple):
    """The declaration of one register, or of the register range `r<N>`."""

    declared_type: DeclaredType
    first_step_index: int  # the first step to which the declaration is visible
    register_count: int = 0  # the N of `r<N>`


@dataclass(eq=False)
class Scope:
    """The symbol table of a module, a function body or a block."""

    index: int  # a suffix that makes names unique; 0 for the outermost scopes, whose names have no suffix
    parent: Scope | None
    is_fragment: bool = False  # true outside any function, where registers need no declaration
    is_filtered: bool = False  # true in a function whose declarations a directive filter removed
    labels: dict[str, int] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    _registers: dict[str, _RegisterDeclaration] = field(default_factory=dict)
    _register_ranges: dict[str, _RegisterDeclaration] = field(default_factory=dict)

    def iter_scope_chain(self) -> Iterator[Scope]:
        """Yield this scope, then each enclosing scope from the innermost to the outermost."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def get_function_scope(self) -> Scope:
        """Return the scope of the enclosing function, whose parent is the scope of the module."""
        return list(self.iter_scope_chain())[-2]

    def resolve_undeclared_register(self, name: str) -> tuple[Scope, str]:
        """Return the scope and the unique name of the register `name`, which has no declaration.

        In a function, a compiler's register belongs to the function, and any other to its block.
        """
        if self.is_fragment:
            return self, name
        scope = self.get_function_scope() if _COMPILER_REGISTER.fullmatch(name) else self
        return scope, scope._qualify_name(name)

    def add_declaration(self, declaration: Declaration, step_index: int) -> None:
        """Define the names of `declaration`. Its registers are visible from step `step_index` onward."""
        declared_type = parse_declared_type(declaration.specifiers)
        for declarator in declaration.declarators:
            name, register_count = declarator.name, declarator.register_count
            is_duplicate = (
                name.text in self._register_ranges
                if register_count
                else self.find_local_symbol(name.text, step_index) is not None
            )
            if is_duplicate:
                raise Error(f"duplicate declaration of `{name.text}` in this scope", name.location)
            if declared_type.space != "reg":
                self.variables[name.text] = Variable(self._qualify_name(name.text), declared_type, declarator)
            elif declarator.dimensions or declarator.parse_initializer:
                message = f"register `{name.text}` cannot have array dimensions or an initializer"
                raise Error(message, name.location)
            elif register_count is None:
                self.add_register(name.text, declared_type, step_index)
            else:
                with locate_errors(name.location):
                    limits.check_limit(register_count, limits.MAX_REGISTERS, "registers in one declaration")
                self._register_ranges[name.text] = _RegisterDeclaration(
                    declared_type, step_index, register_count
                )

    def add_register(self, name: str, declared_type: DeclaredType, step_index: int) -> None:
        self._registers[name] = _RegisterDeclaration(declared_type, step_index)

    def _qualify_name(self, name: str) -> str:
        return f"{name}#{self.index}" if self.index else name

    def find_local_symbol(self, name: str, step_index: int) -> Symbol | None:
        """Look up `name` at step `step_index`, without searching the enclosing scopes."""
        if name in self.variables:
            return self.variables[name]
        declaration = self._registers.get(name)
        if not declaration and (match := re.fullmatch(r"(.*?)([0-9]{1,9})", name)):
            declaration = self._register_ranges.get(match[1])
            declaration = declaration if declaration and int(match[2]) < declaration.register_count else None
            name = f"{match[1]}{int(match[2])}"  # ptxas treats r01 as r1
        if not declaration or declaration.first_step_index > step_index:
            return None
        declared_type = declaration.declared_type
        register = Register(self._qualify_name(name), declared_type.width)
        return TypedRegister(register, declared_type.element_type, declared_type.vector_length)

    def find_symbol(self, name: str, step_index: int) -> Symbol | None:
        """Look up `name` at step `step_index`, in this scope and then in the enclosing scopes."""
        symbols = (scope.find_local_symbol(name, step_index) for scope in self.iter_scope_chain())
        return next(filter(None, symbols), None)

    def list_names(self) -> list[str]:
        """Return this scope's register and variable names, with at most 200 from each register range."""
        range_names = (
            f"{prefix}{index}"
            for prefix, declaration in self._register_ranges.items()
            for index in range(min(declaration.register_count, 200))
        )
        return [*self._registers, *range_names, *self.variables]

    def resolve_label(self, name: Name) -> int:
        """Return the step index of the label `name`."""
        for scope in self.iter_scope_chain():
            if name.text in scope.labels:
                return scope.labels[name.text]
        valid_names = [label for scope in self.iter_scope_chain() for label in scope.labels]
        raise Error(f"unknown label `{name.text}`", name.location, format_suggestion(name.text, valid_names))


@dataclass
class UndeclaredRegister:
    """The accumulated uses of a register that has no declaration, which determine its width."""

    name: str
    scope: Scope
    first_use: Location
    first_step_index: int
    is_read_first: bool = False  # whether the step at `first_step_index` reads it
    operand_widths: set[int] = field(default_factory=set)
    exact_width: int | None = None  # from the first operand that does not accept a wider register
    is_read: bool = False
    is_written: bool = False
