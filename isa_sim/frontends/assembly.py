"""The front ends for plain assembly, which needs no translation."""

import re

from isa_sim.claims.clauses import COMPILER_FLAG_KIND
from isa_sim.frontends.base import FrontendInput, FrontendResult
from isa_sim.support.errors import Error

_MODULE_DIRECTIVE = re.compile(r"^[ \t]*\.(?:version|amdgcn_target|file)\b", re.MULTILINE)


def list_ignored_clauses(frontend_input: FrontendInput) -> list[str]:
    """Return a verdict note for each clause of `frontend_input` that only a compiler would use."""
    return [
        f"without `{clause}`, which has no effect on compiler output"
        for clause in frontend_input.clauses.get_by_kind("define", COMPILER_FLAG_KIND)
    ]


class CompilerOutputFrontend:
    """Accepts assembly that has module directives. Its string literals can resemble other languages."""

    def accepts_input(self, frontend_input: FrontendInput) -> bool:
        has_directive = _MODULE_DIRECTIVE.search(frontend_input.text_without_comments)
        return bool(has_directive) and not frontend_input.has_asm_statement

    def translate_input(self, frontend_input: FrontendInput) -> FrontendResult:
        notes = list_ignored_clauses(frontend_input)
        return FrontendResult(frontend_input.source, frontend_input.entry, notes=notes)


class AssemblyFragmentFrontend:
    """Accepts any text as assembly, and reports C++ for which no earlier front end has a compiler."""

    def accepts_input(self, frontend_input: FrontendInput) -> bool:
        return True

    def translate_input(self, frontend_input: FrontendInput) -> FrontendResult:
        if frontend_input.has_device_function:
            raise Error(
                f"cannot compile C++ for target `{frontend_input.target}`: "
                "only sm_* and gfx* targets are supported",
                frontend_input.source.get_location(1),
                "Compile the file with `clang -S`, and pass the generated assembly.",
            )
        return FrontendResult(frontend_input.source, frontend_input.entry)
