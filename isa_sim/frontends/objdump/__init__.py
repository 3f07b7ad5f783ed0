"""The front end for the listings that llvm-objdump prints for AMD GPU code."""

import re

from isa_sim.frontends.base import FrontendInput, FrontendResult

_LISTING_LINE = re.compile(
    r"^(?:Disassembly of section |(?:[0-9a-f]+ )?<.+>:[ \t]*$)|// [0-9A-F]{12}: [0-9A-F]{8}\b", re.MULTILINE
)


class ObjdumpFrontend:
    """Accepts text for an AMD target that has a listing's section header, symbol header or addresses."""

    def accepts_input(self, frontend_input: FrontendInput) -> bool:
        return frontend_input.dialect.name == "amd" and bool(_LISTING_LINE.search(frontend_input.source.text))

    def translate_input(self, frontend_input: FrontendInput) -> FrontendResult:
        from isa_sim.frontends.objdump.translation import translate_listing

        return translate_listing(frontend_input)
