"""The front end that compiles HIP, C++ and C for AMD GPUs with clang."""

import re

from isa_sim.frontends.base import FrontendInput, FrontendResult

_SOURCE_SUFFIXES = (".hip", ".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh")
_FUNCTION_BODY = re.compile(r"\w\s*\([^;{}]*\)\s*\{")


class HipFrontend:
    """Accepts C or C++ for an AMD target, detected by a function, an `#include` or the file extension."""

    def accepts_input(self, frontend_input: FrontendInput) -> bool:
        name, text = frontend_input.source.name, frontend_input.text_without_comments
        if frontend_input.dialect.name != "amd" or name.endswith((".s", ".S")):
            return False
        if frontend_input.has_asm_statement:
            return frontend_input.selects_function
        if frontend_input.has_device_function or name.endswith(_SOURCE_SUFFIXES):
            return True
        if frontend_input.has_include_directive and (frontend_input.entry or "{" in text):
            return True
        # In assembly, a semicolon starts a comment.
        return "{" in text and bool(_FUNCTION_BODY.search(re.sub(r";.*", ";", text)))

    def translate_input(self, frontend_input: FrontendInput) -> FrontendResult:
        from isa_sim.frontends.compilers.result_cache import compile_once
        from isa_sim.frontends.hip.clang import compile_hip

        return compile_once(frontend_input, compile_hip)
