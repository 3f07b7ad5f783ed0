"""Recovers the declarations that Compiler Explorer's directive filter removes from a function.

The filter removes `.reg`, `.local`, `.shared` and `.const` lines and the `.param` lines of calls. After
inline assembly with braces, it also removes the parameters of the following functions. The uses of a register
or a parameter determine its behavior, but the size and the contents of a variable are unknown.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from isa_sim.dialects.constant_expressions import Integer
from isa_sim.dialects.ptx import syntax
from isa_sim.dialects.ptx.scopes import Scope, UndeclaredRegister
from isa_sim.dialects.ptx.syntax import Compound, Declaration, Declarator, Expression, Name, Number
from isa_sim.support.errors import Error, Location

FILTER_HINT = (
    "If the text is from Compiler Explorer, turn off its `Directives` filter and copy it again. "
    "Otherwise add the declaration."
)
_PARAMETER_ACCESS = re.compile(r"(?:ld|st)\.param\b.*?(?:\.v([248]))?\.[bsuf]([0-9]{1,3})")
_PARAMETER_NAME = re.compile(r"(.+)_param_([0-9]{1,3})")
_ARGUMENT_NAME = re.compile(r"arg([0-9]{1,3})\s*(?:\[[^:]*:\s*([0-9]{1,9})\s*\])?")
_CALL_OPERAND = re.compile(r"(?:param|retval)[0-9]+")
_MIN_PARAMETER_BYTES, _UNUSED_PARAMETER_BYTES, _STATUS_BYTES = 4, 8, 4


def _iter_instructions(statements: Iterable[syntax.Statement]) -> Iterator[syntax.Instruction]:
    worklist = list(statements)
    while worklist:
        statement = worklist.pop()
        if isinstance(statement, syntax.Block):
            worklist += statement.statements
        elif isinstance(statement, syntax.Instruction):
            yield statement


def _find_address(operand: Expression) -> tuple[str, int] | None:
    match operand:
        case Compound(_, "[", (Name() as base,)):
            return base.text, 0
        case Compound(_, "[", (Compound(_, "+", (Name() as base, Number(_, Integer(offset)))),)):
            return base.text, offset
    return None


def compute_parameter_extents(statements: Iterable[syntax.Statement]) -> dict[str, int]:
    """Return, for each `.param` variable that `statements` access, the end of the accessed bytes."""
    extents: dict[str, int] = {}
    for instruction in _iter_instructions(statements):
        if access := _PARAMETER_ACCESS.fullmatch(instruction.mnemonic.text):
            for name, offset in filter(None, map(_find_address, instruction.operands)):
                stop = offset + int(access[1] or 1) * int(access[2]) // 8
                extents[name] = max(extents.get(name, 0), stop)
    return extents


def compute_clause_extents(storage_widths: Mapping[str, int]) -> dict[int, int]:
    """Return the number of bytes that the clauses bind in each argument, by its index."""
    extents: dict[int, int] = {}
    for name, width in storage_widths.items():
        if match := _ARGUMENT_NAME.fullmatch(name):
            index = int(match[1])
            extents[index] = max(extents.get(index, 0), int(match[2] or -(-width // 8)))
    return extents


def build_parameter(name: Name, byte_count: int) -> Declaration:
    """Return the declaration `.param .b8 NAME[byte_count]`."""
    specifiers = [Name(name.location, "param"), Name(name.location, "b8")]
    return Declaration(specifiers, [Declarator(name, None, (byte_count,), None)])


def infer_parameters(
    body: Iterable[syntax.Statement], caller_extents: Mapping[int, int], location: Location
) -> list[Declaration]:
    """Return the parameters of a function with `body`, each large enough for it and for `caller_extents`.

    The compiler's name of a parameter ends with its index. Bytes that nothing accesses affect no result.
    """
    extents, names = dict(caller_extents), {}
    for name, extent in compute_parameter_extents(body).items():
        if match := _PARAMETER_NAME.fullmatch(name):
            names[index := int(match[2])] = name
            extents[index] = max(extents.get(index, 0), extent)
    return [
        build_parameter(
            Name(location, names.get(index, f"unused_param_{index}")),
            max(extents.get(index) or _UNUSED_PARAMETER_BYTES, _MIN_PARAMETER_BYTES),
        )
        for index in range(max(extents, default=-1) + 1)
    ]


def declare_call_operands(
    scope: Scope, operands: Iterable[Expression], declarations: Iterable[Declaration]
) -> None:
    """Declare each filtered `.param` variable among the `operands` of a call like its `declarations`."""
    for operand, declaration in zip(operands, declarations, strict=True):
        is_parameter = (
            isinstance(operand, Name) and scope.is_filtered and _CALL_OPERAND.fullmatch(operand.text)
        )
        if isinstance(operand, Name) and is_parameter and not scope.find_symbol(operand.text, 0):
            declarator = declaration.declarators[0]._replace(name=operand)
            scope.add_declaration(Declaration(declaration.specifiers, [declarator]), 0)


def declare_runtime_operands(
    scope: Scope, operands: Iterable[Expression], extents: Mapping[str, int]
) -> None:
    """Like `declare_call_operands` for a call of `vprintf` or `__assertfail`, which have no definition."""
    for operand in operands:
        if isinstance(operand, Name):
            byte_count = _STATUS_BYTES if operand.text.startswith("retval") else extents.get(operand.text, 0)
            declare_call_operands(scope, [operand], [build_parameter(operand, byte_count)])


def check_inferred_registers(usages: Iterable[UndeclaredRegister]) -> None:
    """Raise `Error` if one of `usages` can be a variable, or if its behavior depends on its scope."""
    usages_by_name = defaultdict(list)
    for usage in usages:
        if not usage.is_written:
            message = f"`{usage.name}` has no declaration, and no instruction writes it"
            raise Error(message, usage.first_use, FILTER_HINT)
        usages_by_name[usage.name, usage.scope.get_function_scope()].append(usage)
    for group in usages_by_name.values():
        scopes = {usage.scope for usage in group}
        for usage in group if len(group) > 1 else ():
            if usage.is_read_first or len(scopes.intersection(usage.scope.iter_scope_chain())) > 1:
                message = f"`{usage.name}` has no declaration, so it is unknown which blocks share it"
                raise Error(message, usage.first_use, FILTER_HINT)
