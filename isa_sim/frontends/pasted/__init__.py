"""Converts text that was copied from a web page, a chat or Compiler Explorer into valid source text."""

import re
from dataclasses import dataclass, replace

from isa_sim.dialects.base import AssemblyRequest, Dialect
from isa_sim.frontends.assembly import list_ignored_clauses
from isa_sim.frontends.base import FrontendInput, FrontendResult
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.support.cpp_symbols import encode_name

_PTX_FUNCTION = re.compile(r"\.(?:entry|func)\b")
_LABEL_AT_LINE_END = re.compile(r":[ \t]*(?:;|$)", re.MULTILINE)


@dataclass(kw_only=True)
class _ExplorerResult(FrontendResult):
    """Assembly in which each demangled name is encoded as an identifier."""

    has_filtered_descriptors: bool = False

    def resolve_storage_name(self, storage_name: str, at_exit: bool = False) -> str:
        name, separator, index = storage_name.partition("_param_")
        return (
            encode_name(name) + separator + index if encode_name(name) in self.source.text else storage_name
        )

    def assemble_code(self, dialect: Dialect, request: AssemblyRequest) -> AssembledCode:
        request = replace(request, has_filtered_descriptors=self.has_filtered_descriptors)
        return super().assemble_code(dialect, request)


class ExplorerFrontend:
    """Accepts PTX or AMDGPU assembly that has demangled names or lacks the compiler's directives."""

    def accepts_input(self, frontend_input: FrontendInput) -> bool:
        pattern = {"ptx": _PTX_FUNCTION, "amd": _LABEL_AT_LINE_END}.get(frontend_input.dialect.name)
        return bool(pattern and pattern.search(frontend_input.source.text)) and not (
            frontend_input.has_asm_statement
            or frontend_input.has_device_function
            or frontend_input.has_include_directive
        )

    def translate_input(self, frontend_input: FrontendInput) -> FrontendResult | None:
        entry, notes = frontend_input.entry, list_ignored_clauses(frontend_input)
        if frontend_input.dialect.name == "ptx":
            from isa_sim.frontends.pasted.explorer_ptx import rewrite_demangled_ptx

            source = rewrite_demangled_ptx(frontend_input.source)
            return _ExplorerResult(source, entry, notes=notes) if source else None
        from isa_sim.frontends.pasted.explorer_amd import rewrite_explorer_assembly

        assembly = rewrite_explorer_assembly(frontend_input)
        return assembly and _ExplorerResult(
            assembly[0], entry, notes=notes, has_filtered_descriptors=assembly[1]
        )
