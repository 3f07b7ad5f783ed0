"""Splits an llvm-objdump listing into symbols, each with its lines, addresses and relocations."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from isa_sim.support.source import Source

_SECTION_HEADER = re.compile(r"Disassembly of section (.*):")
_SYMBOL_HEADER = re.compile(r"(?:([0-9a-f]+) )?<(.+)>:")
# These start the output of other options, such as -t and -s, which lasts until the next section header.
_OTHER_HEADER = re.compile(
    r".*:\s+file format \S+|(?:Sections|(?:DYNAMIC )?SYMBOL TABLE|Program Header|Dynamic Section):"
    r"|Contents of section .*:|(?:DYNAMIC )?RELOCATION RECORDS.*"
)
_RELOCATION = re.compile(r"(?:([0-9a-f]+): +)?R_AMDGPU_(\w+)\s+(.+?)([-+]0x[0-9a-f]+)?")
_ENCODING_COMMENT = re.compile(r"// ([0-9A-Fa-f]{8,16}):((?: (?:[0-9A-Fa-f]{8}|[0-9A-Fa-f]{2})\b)*)")
_CODE = re.compile(r"\s*((?:(?!//|;).)*?)\s*(?://|;|$)")
ELIDED_ZEROS = "..."


class Relocation(NamedTuple):
    """A literal at `address` that the linker computes from `symbol` and `addend`."""

    address: int
    kind: str  # such as REL32_LO
    symbol: str
    addend: int


@dataclass
class Line:
    """An instruction or a directive, whose `text` starts at the character `offset` of the listing."""

    text: str
    offset: int
    address: int | None = None
    encoding: bytes = b""
    relocation: Relocation | None = None


@dataclass(eq=False)
class Symbol:
    """The lines that follow the header of `name`. Lines before the first header have an empty name."""

    name: str
    section: str
    section_index: int  # the sections of an object file all start at address 0, and can share a name
    offset: int
    header_address: int | None = None
    lines: list[Line] = field(default_factory=list)

    @property
    def address(self) -> int | None:
        return self.lines[0].address if self.header_address is None and self.lines else self.header_address

    @property
    def is_code(self) -> bool:
        return self.section.startswith(".text")

    def read_contents(self, next_symbol: "Symbol | None") -> bytes | None:
        """Return the bytes of a data symbol, or None if the listing does not determine all of them."""
        if self.address is None or not self.lines or any(line.relocation for line in self.lines):
            return None
        contents, has_gap = bytearray(), False
        is_followed = next_symbol and next_symbol.section_index == self.section_index
        end = Line("", 0, next_symbol.address if next_symbol and is_followed else None)
        for line in [*self.lines, *[end] * (self.lines[-1].text == ELIDED_ZEROS)]:
            if line.text == ELIDED_ZEROS:
                has_gap = True
                continue
            if line.address is None:
                return None
            gap_size = line.address - self.address - len(contents)
            if gap_size not in range(1 << 24 if has_gap else 1):
                return None
            contents += bytes(gap_size) + line.encoding
            has_gap = False
        return bytes(contents)


def parse_listing(source: Source) -> list[Symbol]:
    """Return the symbols of the listing `source`, in order."""
    symbols, is_skipping, offset = [Symbol("", ".text", 0, 0)], False, 0
    for raw_line in source.lines:
        text, symbol = raw_line.strip(), symbols[-1]
        if match := _SECTION_HEADER.fullmatch(text):
            symbols.append(Symbol("", match[1], symbol.section_index + 1, offset))
            is_skipping = False
        elif match := _SYMBOL_HEADER.fullmatch(text):
            address = int(match[1], 16) if match[1] else None
            symbols.append(Symbol(match[2], symbol.section, symbol.section_index, offset, address))
            is_skipping = False
        elif is_skipping or (not text.startswith(("//", ";")) and _OTHER_HEADER.fullmatch(text)):
            is_skipping = True
        elif match := _RELOCATION.fullmatch(text):
            for line in symbol.lines[-1:]:
                address = int(match[1], 16) if match[1] else (line.address or 0) + 4
                line.relocation = Relocation(address, match[2], match[3], int(match[4] or "0", 16))
        elif (code := _CODE.match(raw_line)) and code[1]:
            if symbol.lines and symbol.lines[-1].text == ".end_amdhsa_kernel":  # data without a symbol
                symbols.append(symbol := Symbol("", symbol.section, symbol.section_index, offset))
            symbol.lines.append(line := Line(code[1], offset + code.start(1)))
            if comment := _ENCODING_COMMENT.search(raw_line):
                line.address = int(comment[1], 16)
                line.encoding = b"".join(bytes.fromhex(word)[::-1] for word in comment[2].split())
        offset += len(raw_line) + 1
    return [symbol for symbol in symbols if symbol.name or symbol.lines]
