"""Flattens the entry function into one list of statements, inlining each call."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from isa_sim.dialects.ptx import filtered_declarations, syntax
from isa_sim.dialects.ptx.declarations import Variable
from isa_sim.dialects.ptx.module import Function, Module
from isa_sim.dialects.ptx.scopes import Scope, Symbol
from isa_sim.dialects.ptx.syntax import Compound, Expression, Instruction, Name
from isa_sim.machine.effects import END
from isa_sim.support import limits
from isa_sim.support.errors import Error, locate_errors


@dataclass(eq=False)
class Frame:
    """One inlined instance of a function. `function` is None for a fragment."""

    function: Function | None
    scope: Scope
    caller: Frame | None = None
    parameters: list[Symbol] = field(default_factory=list)
    results: list[Symbol] = field(default_factory=list)
    return_index: int = END  # the step to which `ret` jumps
    continuation_index: int = END  # the first step after the call, and after the copy of its results


class CallPhase(NamedTuple):
    """One step of a call: the jump over it if its guard is false, or the copy of its arguments or results."""

    kind: Literal["skip", "arguments", "results"]
    call: Instruction
    callee: Frame
    operands: Sequence[Expression] = ()  # the caller's arguments or results


class RuntimeCall(NamedTuple):
    """A call to `__assertfail`, which CUDA's `assert` executes if its condition is false, or to `vprintf`."""

    call: Instruction
    function_name: str
    results: Sequence[Expression]


class InlinedStatement(NamedTuple):
    """The source of one step. A `Variable` represents the spill of that parameter to memory."""

    action: Instruction | CallPhase | Variable | RuntimeCall
    scope: Scope
    frame: Frame


def _is_call(instruction: Instruction) -> bool:
    return instruction.mnemonic.text in ("call", "call.uni")


def _iter_value_operand_names(statements: list[syntax.Statement]) -> Iterator[str]:
    """Yield each name that `statements` use as a value: outside brackets, and not in a call."""
    worklist = list(statements)
    while worklist:
        statement = worklist.pop()
        if isinstance(statement, syntax.Block):
            worklist += statement.statements
        elif isinstance(statement, Instruction) and not _is_call(statement):
            for operand in statement.operands:
                base = (
                    operand.children[0]
                    if isinstance(operand, Compound) and operand.operator == "+"
                    else operand
                )
                if isinstance(base, Name):
                    yield base.text


def _unpack_operand_list(operand: Expression) -> Sequence[Expression]:
    return operand.children if isinstance(operand, Compound) and operand.operator == "(" else [operand]


class Inliner:
    """Builds the flat statement list of a program, with its scopes. A list index is a step index."""

    def __init__(self, module: Module, entry: Function | None, storage_widths: Mapping[str, int]) -> None:
        self._module, self._storage_widths = module, storage_widths
        self.statements: list[InlinedStatement] = []
        self._module_scope = Scope(0, None)
        self.scopes = [Scope(0, self._module_scope, is_fragment=entry is None)]
        self.entry_frame = Frame(entry, self.scopes[0])

    def inline_entry(self) -> None:
        """Declare the module's variables, then add the statements of the entry function or the fragment."""
        fragment_statements: list[syntax.Statement] = []
        for statement in self._module.statements:
            if isinstance(statement, syntax.Declaration) and not any(
                specifier.text in ("reg", "param") for specifier in statement.specifiers
            ):
                self._module_scope.add_declaration(statement, 0)
            else:
                fragment_statements.append(statement)
        if entry := self.entry_frame.function:
            extents = filtered_declarations.compute_clause_extents(self._storage_widths)
            self._inline_function(self.entry_frame, entry, self._get_parameters(entry, extents), 0)
        else:
            self._add_statements(fragment_statements, self.entry_frame.scope, self.entry_frame, 0)

    def _create_scope(self, parent: Scope) -> Scope:
        self.scopes.append(Scope(len(self.scopes), parent, parent.is_fragment, parent.is_filtered))
        return self.scopes[-1]

    def _get_parameters(
        self, function: Function, caller_extents: Mapping[int, int]
    ) -> list[syntax.Declaration]:
        """Return the parameters of `function`. Filtered ones are at least as large as `caller_extents`."""
        if function.parameters or not self._module.is_filtered(function):
            return function.parameters
        return filtered_declarations.infer_parameters(function.body, caller_extents, function.location)

    def _inline_function(
        self, frame: Frame, function: Function, parameters: list[syntax.Declaration], depth: int
    ) -> None:
        """Declare `parameters` in `frame`, spill the address-taken ones, and add the body of `function`."""
        frame.scope.is_filtered = self._module.is_filtered(function)
        for declarations, symbols in ((parameters, frame.parameters), (function.results, frame.results)):
            for declaration in declarations:
                frame.scope.add_declaration(declaration, 0)
                symbols += filter(
                    None, [frame.scope.find_local_symbol(declaration.declarators[0].name.text, 0)]
                )
        address_taken_names = set(_iter_value_operand_names(function.body))
        for parameter in frame.parameters:
            if isinstance(parameter, Variable):
                parameter.is_read_only = True
                if parameter.declarator.name.text in address_taken_names:
                    if not function.parameters:
                        message = f"`{parameter.declarator.name.text}` has no declaration that gives its size"
                        raise Error(message, function.location, filtered_declarations.FILTER_HINT)
                    parameter.spill_space = "param" if function.is_kernel else "local"
                    self.statements.append(InlinedStatement(parameter, frame.scope, frame))
        self._add_statements(function.body, frame.scope, frame, depth)

    def _add_statements(
        self, statements: list[syntax.Statement], scope: Scope, frame: Frame, depth: int
    ) -> None:
        for statement in statements:
            match statement:
                case Instruction() if _is_call(statement):
                    self._inline_call(statement, scope, frame, depth + 1)
                case Instruction():
                    self.statements.append(InlinedStatement(statement, scope, frame))
                case syntax.Declaration():
                    scope.add_declaration(statement, len(self.statements))
                case syntax.Label(name):
                    if name.text in scope.labels:
                        raise Error(f"duplicate label `{name.text}`", name.location)
                    scope.labels[name.text] = len(self.statements)
                case syntax.Block(location, block_statements):
                    with locate_errors(location):
                        limits.check_limit(depth + 1, limits.MAX_NESTING_DEPTH, "nested scopes")
                    self._add_statements(block_statements, self._create_scope(scope), frame, depth + 1)

    def _inline_call(self, call: Instruction, scope: Scope, frame: Frame, depth: int) -> None:
        operands = list(call.operands)
        results = (
            _unpack_operand_list(operands.pop(0)) if operands and not isinstance(operands[0], Name) else []
        )
        if not operands or not isinstance(name := operands[0], Name):
            raise Error("expected `call (result), function, (arguments);`", call.mnemonic.location)
        arguments = _unpack_operand_list(operands[1]) if operands[1:] else []
        caller_extents = filtered_declarations.compute_parameter_extents(
            frame.function.body if frame.function and scope.is_filtered else ()
        )
        if name.text in ("__assertfail", "vprintf") and name.text not in self._module.functions:
            filtered_declarations.declare_runtime_operands(scope, [*arguments, *results], caller_extents)
            self.statements.append(InlinedStatement(RuntimeCall(call, name.text, results), scope, frame))
            return
        with locate_errors(name.location):
            if len(operands) > 2:
                raise Error(f"indirect call through `{name.text}` is not supported")
            function = self._resolve_callee(name.text, frame)
            extents = [caller_extents.get(getattr(argument, "text", ""), 0) for argument in arguments]
            parameters = self._get_parameters(function, dict(enumerate(extents)))
            if (len(arguments), len(results)) != (len(parameters), len(function.results)):
                raise Error(
                    f"`{name.text}` takes {len(parameters)} arguments and returns "
                    f"{len(function.results)} results, but the call has {len(arguments)} and {len(results)}"
                )
            limits.check_limit(depth, limits.MAX_NESTING_DEPTH, "nested calls and scopes")
            limits.check_limit(len(self.statements), limits.MAX_UNROLLED_STEPS, "instructions after inlining")
        filtered_declarations.declare_call_operands(
            scope, [*arguments, *results], [*parameters, *function.results]
        )
        callee = Frame(function, self._create_scope(self._module_scope), frame)
        if call.guard:
            self.statements.append(InlinedStatement(CallPhase("skip", call, callee), scope, frame))
        self.statements.append(
            InlinedStatement(CallPhase("arguments", call, callee, arguments), scope, frame)
        )
        self._inline_function(callee, function, parameters, depth)
        callee.return_index = len(self.statements)
        if results:
            self.statements.append(
                InlinedStatement(CallPhase("results", call, callee, results), scope, frame)
            )
        callee.continuation_index = len(self.statements)

    def _resolve_callee(self, name: str, frame: Frame | None) -> Function:
        """Return the device function `name`, unless it is already on the call stack of `frame`."""
        function = self._module.functions.get(name)
        if function is None or function.is_kernel:
            raise Error(f"`{name}` is not a .func with a body in this module")
        while frame:
            if frame.function is function:
                raise Error(f"recursive call to `{name}` is not supported")
            frame = frame.caller
        return function
