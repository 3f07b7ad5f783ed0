"""The front end that compiles a Triton kernel with Triton's own compiler."""

import re

from isa_sim.frontends.base import FrontendInput, FrontendResult
from isa_sim.support.errors import Error
from isa_sim.support.kernel_source import KernelSource
from isa_sim.support.source import Source

_JIT_FUNCTION = re.compile(r"^[ \t]*@(?:triton\.)?jit\b(?s:.*?)^[ \t]*def[ \t]+(\w+)", re.MULTILINE)
_MAX_LISTED_KERNELS = 10


class TranslatedKernelSource(Source):
    """An empty source, so without clauses, that stands for the compiled kernel in `result`."""

    def __init__(self, result: FrontendResult) -> None:
        super().__init__(result.source.name, "")
        self.result = result


class TritonFrontend:
    """Accepts only a kernel that the user selected by name or as an object, as compiling it runs its file."""

    def accepts_input(self, frontend_input: FrontendInput) -> bool:
        return isinstance(frontend_input.source, KernelSource | TranslatedKernelSource)

    def translate_input(self, frontend_input: FrontendInput) -> FrontendResult:
        if isinstance(frontend_input.source, TranslatedKernelSource):
            return frontend_input.source.result
        from isa_sim.frontends.triton.translation import translate_kernel

        return translate_kernel(frontend_input)


def describe_kernels(source: Source) -> str | None:
    """Return a hint that lists the `@triton.jit` functions in `source`, or None if it has none."""
    names = _JIT_FUNCTION.findall(source.text)
    listed_names = ", ".join(f"`{name}`" for name in names[:_MAX_LISTED_KERNELS])
    return (
        f"The file defines {listed_names}{', ...' * (len(names) > _MAX_LISTED_KERNELS)}." if names else None
    )


def reject_unselected_kernel(source: Source) -> None:
    """Raise `Error` if `source` is a Triton file that selects no kernel and has no asm template to select."""
    if isinstance(source, KernelSource) or "jit" not in source.text:
        return
    is_template = re.search(r"\$\{?\d", source.text) and not re.search(r"#\s*@\s*expect\b", source.text)
    if not is_template and (match := _JIT_FUNCTION.search(source.text)):
        file_name = source.name if source.name.endswith(".py") else "FILE.py"
        raise Error(
            f"a Triton kernel must be selected by name, as in `{file_name}::{match[1]}`, "
            "which imports the file",
            source.locate_offset(match.start(1), len(match[1])),
            describe_kernels(source),
        )
