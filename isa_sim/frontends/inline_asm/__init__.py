"""The front ends for inline assembly in C statements and in Python strings."""

import re
from collections.abc import Sequence

from isa_sim.frontends.base import Frontend, FrontendInput, FrontendResult

_OPERAND_REFERENCE = re.compile(r"[%$]\d+|%\[\w+\]")


class CStatementFrontend:
    """Accepts `asm(...)` statements.

    A file that one of `cpp_compilers` accepts is left to that front end, unless the clauses select
    statements.
    """

    def __init__(self, cpp_compilers: Sequence[Frontend]) -> None:
        self._cpp_compilers = cpp_compilers

    def accepts_input(self, frontend_input: FrontendInput) -> bool:
        return frontend_input.has_asm_statement and (
            _selects_statements(frontend_input)
            or not any(compiler.accepts_input(frontend_input) for compiler in self._cpp_compilers)
        )

    def translate_input(self, frontend_input: FrontendInput) -> FrontendResult:
        from isa_sim.frontends.inline_asm.expansion import translate_c_statements

        return translate_c_statements(frontend_input)


def _selects_statements(frontend_input: FrontendInput) -> bool:
    """Return whether the clauses of `frontend_input` apply to asm statements rather than to a function."""
    if entry := frontend_input.entry:
        return entry.text[0].isdigit()
    if any(map(_OPERAND_REFERENCE.fullmatch, frontend_input.storage_names)):
        return True
    return not frontend_input.has_device_function and not frontend_input.selects_function


class StringTemplateFrontend:
    """Accepts an LLVM-style template, as Triton uses: `$0` in a string literal, or a `constraints` clause."""

    def accepts_input(self, frontend_input: FrontendInput) -> bool:
        text = frontend_input.text_without_comments
        has_template = re.search(r"""["']""", text) and re.search(r"\$\{?\d", text)
        return bool(frontend_input.clauses.find_body("constraints") or has_template)

    def translate_input(self, frontend_input: FrontendInput) -> FrontendResult | None:
        from isa_sim.frontends.inline_asm.expansion import translate_string_template

        return translate_string_template(frontend_input)
