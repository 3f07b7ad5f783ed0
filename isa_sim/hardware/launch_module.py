"""Builds the PTX module that a device runs for a program with a `launch` clause.

A kernel runs as written. A device function or a fragment gets a kernel that only passes the arguments.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from isa_sim import dialects
from isa_sim.dialects.ptx.declarations import parse_declared_type
from isa_sim.dialects.ptx.header import Version
from isa_sim.dialects.ptx.module import Function, Module
from isa_sim.dialects.ptx.syntax import Declaration
from isa_sim.hardware import ptx_wrapper
from isa_sim.loader import LoadedProgram
from isa_sim.machine.operands import Register
from isa_sim.support.errors import Error

_WRAPPER_NAME = "hw_kernel"
_HEADER_DIRECTIVE = re.compile(
    r"(?<![\w$%])\.(?:version\s+[\d.]+|target\s+\w+(?:\s*,\s*\w+)*|address_size\s+\d+)"
)
_MODULE_DECLARATION = re.compile(
    r"(?<![\w$%.])(?:\.(?:visible|weak|extern|common)\s+)*\.(?:global|const|shared|func)\b[^;]*;"
)
_IDENTIFIER = re.compile(r"(?<![\w$%.])[A-Za-z_$%][\w$]*")


class LaunchModule(NamedTuple):
    """The PTX `text` to compile, and its kernel."""

    text: str
    entry_name: str
    parameters: list[Register]  # the emulator's register for each parameter of the kernel
    variables: dict[Register, str]  # the module's variables that port buffers replace, by address register


def build_launch_module(program: LoadedProgram, max_version: Version) -> LaunchModule:
    """Return the module for `program`, whose `.version` is lowered to `max_version` if it is newer."""
    ptx_wrapper.check_set_clauses(program)
    if not program.bindings.outputs:
        raise Error(f"{program.name} has no `out` port to compare")
    source = program.frontend_result.source
    module = Module(source, dialects.resolve_target(program.target)[1])
    entry = module.select_entry(program.frontend_result.entry)
    # The emulator names a register `<port>` if only `set` clauses read it.
    initialized = [register for register in program.bindings.registers if register.name[0] != "<"]
    variables = {register: register.name[1:] for register in initialized if register.name[0] == "&"}
    initialized = [register for register in initialized if register not in variables]
    if entry:
        parameters = [_resolve_register(program, f"arg{index}") for index in range(len(entry.parameters))]
        text = module.text + ("" if entry.is_kernel else _wrap_function(entry, parameters))
    else:
        parameters = list(filter(ptx_wrapper.is_accessible, initialized))
        text = _wrap_fragment(program, module, parameters)
    for register in initialized:
        if register not in parameters:
            hint = "Use parameters, such as `arg0`, in ports and `set` clauses." if entry else None
            raise Error(f"a launch on a device cannot initialize register `{register.name}`", hint=hint)
    version = min(module.header.version or max_version, max_version)
    target = re.search(r"(?<![\w$%])\.target\s+\w+(?:\s*,\s*\w+)*", text)
    # One line, so that the JIT compiler's messages have the line numbers of the source.
    header = f".version {version} {target[0] if target else f'.target {program.target}'} .address_size 64 "
    entry_name = entry.name if entry and entry.is_kernel else _WRAPPER_NAME
    return LaunchModule(header + _HEADER_DIRECTIVE.sub("", text), entry_name, parameters, variables)


def _resolve_register(program: LoadedProgram, name: str) -> Register:
    resolve_name = program.code.resolve_register or program.code.resolve_storage
    return resolve_name(name, program.source.get_location(1)).fields[0].register


def _format_kernel(parameters: list[Register], statements: list[str]) -> str:
    """Return a kernel with `statements`, which has a byte array `hw_argN` for each of `parameters`."""
    declarations = ", ".join(
        f".param .align 16 .b8 hw_arg{index}[{get_parameter_size(register)}]"
        for index, register in enumerate(parameters)
    )
    return "\n".join(
        ["", f".visible .entry {_WRAPPER_NAME}({declarations}) {{", ".reg .b32 hw_word;", *statements, "}\n"]
    )


def get_parameter_size(register: Register) -> int:
    """Return the bytes that the host passes for `register`. A predicate is passed as a word."""
    return 4 if register.width == 1 else register.width // 8


def _wrap_function(function: Function, parameters: list[Register]) -> str:
    """Return a kernel in which every thread calls `function`, and discards its results."""
    statements = []
    results = [f"hw_result{index}" for index in range(len(function.results))]
    arguments = [f"hw_value{index}" for index in range(len(parameters))]
    for name, declaration in zip(results + arguments, function.results + function.parameters, strict=True):
        statements.append(_format_declaration(declaration, name))
    for index, (name, declaration) in enumerate(zip(arguments, function.parameters, strict=True)):
        declared_type = parse_declared_type(declaration.specifiers)
        if declared_type.space == "reg":
            statements.append(
                ptx_wrapper.generate_load(Register(name, declared_type.width), "param", f"[hw_arg{index}]")
            )
            continue
        for offset in range(0, parameters[index].width // 8, declared_type.width // 8):
            type_name = f"b{declared_type.width}"
            statements.append(
                f"{{ .reg .{type_name} hw_part; ld.param.{type_name} hw_part, [hw_arg{index}+{offset}]; "
                f"st.param.{type_name} [{name}+{offset}], hw_part; }}"
            )
    result_list = f"({', '.join(results)}), " if results else ""
    statements += [f"call.uni {result_list}{function.name}, ({', '.join(arguments)});", "ret;"]
    return _format_kernel(parameters, statements)


def _format_declaration(declaration: Declaration, name: str) -> str:
    """Return a declaration of `name` with the type of the function parameter `declaration`."""
    declared_type, declarator = parse_declared_type(declaration.specifiers), declaration.declarators[0]
    alignment = f" .align {declared_type.alignment}" * bool(declared_type.alignment)
    vector = f" .v{declared_type.vector_length}" * bool(declared_type.vector_length)
    dimensions = "".join(f"[{size}]" for size in declarator.dimensions)
    return f".{declared_type.space}{alignment}{vector} .{declared_type.element_type} {name}{dimensions};"


def _wrap_fragment(program: LoadedProgram, module: Module, parameters: list[Register]) -> str:
    """Return a kernel that contains the fragment of `module`, after its functions and module variables."""
    definitions, fragment = list[str](), module.text
    for function in reversed(module.functions.values()):
        start, stop = fragment.rindex(".func", 0, function.signature.start()), function.end_offset + 1
        start -= len(linkage[0]) if (linkage := re.search(r"\.(?:visible|weak)\s+$", fragment[:start])) else 0
        definitions.insert(0, fragment[start:stop])
        fragment = fragment[:start] + fragment[stop:]
    declarations = [
        match
        for match in _MODULE_DECLARATION.finditer(fragment)
        if fragment.count("{", 0, match.start()) == fragment.count("}", 0, match.start())
    ]
    for match in reversed(declarations):
        fragment = fragment[: match.start()] + fragment[match.end() :]
    registers = dict.fromkeys([*parameters, *_iter_named_registers(program, fragment)])
    loads = [
        ptx_wrapper.generate_load(register, "param", f"[hw_arg{index}]")
        for index, register in enumerate(parameters)
    ]
    # The loads are placed after the fragment, so that its register declarations are in scope.
    statements = [
        "{",
        "bra hw_load;",
        "hw_fragment:",
        fragment,
        "ret;",
        "hw_load:",
        *loads,
        "bra hw_fragment;",
        "}",
    ]
    kernel = _format_kernel(parameters, [*ptx_wrapper.declare_registers(registers), *statements])
    return "\n".join([*(match[0] for match in declarations), *definitions, kernel])


def _iter_named_registers(program: LoadedProgram, fragment: str) -> Iterator[Register]:
    """Yield the registers that the names in `fragment` denote, which it need not declare."""
    for name in dict.fromkeys(_IDENTIFIER.findall(fragment)):
        try:
            register = _resolve_register(program, name)
        except Error:  # a mnemonic, a label, a variable or a special register
            continue
        if register.name == name:
            yield register
