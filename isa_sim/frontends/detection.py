"""Detects the input language of a source file, and runs the front end for that language."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from isa_sim import dialects
from isa_sim.claims.clauses import Clauses
from isa_sim.claims.ports import Port
from isa_sim.frontends.assembly import AssemblyFragmentFrontend, CompilerOutputFrontend
from isa_sim.frontends.base import Frontend, FrontendInput, FrontendResult
from isa_sim.frontends.cuda import CudaFrontend
from isa_sim.frontends.hip import HipFrontend
from isa_sim.frontends.inline_asm import CStatementFrontend, StringTemplateFrontend
from isa_sim.frontends.objdump import ObjdumpFrontend
from isa_sim.frontends.pasted import ExplorerFrontend
from isa_sim.frontends.triton import TritonFrontend
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.support.comments import C_COMMENT_OR_REMAINDER
from isa_sim.support.source import Source

# The front ends that compile a whole C++ file, including its asm statements.
_CPP_COMPILERS: tuple[Frontend, ...] = (CudaFrontend(), HipFrontend())
# In order of priority. The last one accepts every input.
FRONTENDS: tuple[Frontend, ...] = (
    TritonFrontend(),
    ObjdumpFrontend(),
    ExplorerFrontend(),
    CompilerOutputFrontend(),
    CStatementFrontend(_CPP_COMPILERS),
    StringTemplateFrontend(),
    *_CPP_COMPILERS,
    AssemblyFragmentFrontend(),
)
_COMMENT_OR_TARGET = re.compile(f"{C_COMMENT_OR_REMAINDER}|{dialects.TARGET_DIRECTIVE_PATTERN}")


def find_declared_target(source: Source) -> SourceFragment | None:
    """Return the target that a directive in `source` declares, such as `.target sm_90`, or None."""
    for match in _COMMENT_OR_TARGET.finditer(source.text):
        if match.lastindex:
            location = source.locate_offset(match.start(match.lastindex))
            return SourceFragment(match[match.lastindex], source, location.line, location.column)
    return None


def translate_source(
    source: Source,
    clauses: Clauses,
    target: str,
    storage_names: Collection[str],
    directory: Path | None,
    ports: Sequence[Port] = (),
) -> FrontendResult:
    """Translate `source` for `target` with the first of `FRONTENDS` that accepts it and returns a result.

    `storage_names` are those that `clauses` refer to. If `directory` is None, no file is read and no
    compiler runs.
    """
    entry, dialect = clauses.find_body("entry"), dialects.get_default_dialect(target)
    frontend_input = FrontendInput(source, clauses, entry, target, dialect, storage_names, directory, ports)
    for frontend in FRONTENDS:
        if frontend.accepts_input(frontend_input) and (result := frontend.translate_input(frontend_input)):
            return result
    raise AssertionError("the last entry of FRONTENDS must accept every input")
