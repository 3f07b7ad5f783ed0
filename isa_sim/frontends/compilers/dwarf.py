"""Reads the DWARF debugging information that nvcc or clang writes as data directives in assembly text."""

import ast
import re
from dataclasses import dataclass, field

from isa_sim.support.errors import Error

_DIRECTIVE_SIZES = {"b8": 1, "byte": 1, "b16": 2, "short": 2, "b32": 4, "long": 4, "b64": 8, "quad": 8}
_DATA_DIRECTIVE = re.compile(
    r'^\s*\.(?:(asci[iz])\s+("(?:\\.|[^"\\])*")|(\w+)[ \t]+([^;/\n]*))', re.MULTILINE
)
# The attribute forms of DWARF version 2, by their codes.
_FIXED_SIZES = {0x01: 8, 0x05: 2, 0x06: 4, 0x07: 8, 0x0B: 1, 0x0C: 1, 0x0E: 4, 0x10: 8, 0x13: 4, 0x19: 0}
_BLOCK_LENGTH_SIZES = {0x0A: 1, 0x03: 2, 0x04: 4}
_STRING_FORM, _LEB128_FORMS = 0x08, (0x0D, 0x0F)
_HEADER_SIZE = 11


@dataclass(eq=False)
class DebugEntry:
    """A debugging information entry. A reference in `attributes` is the offset of another entry."""

    tag: int
    attributes: dict[int, int | str]
    children: list["DebugEntry"] = field(default_factory=list)


class _SectionReader:
    """Reads the bytes of the section `name` of `assembly`. The value of a label is zero."""

    def __init__(self, assembly: str, name: str) -> None:
        section = re.search(rf"\.section\s+\.{name}\b(.*?)(?=\.section\b|\Z)", assembly, re.DOTALL)
        self.data, self.offset = bytearray(), 0
        for kind, literal, directive, operands in _DATA_DIRECTIVE.findall(section[1] if section else ""):
            if literal:
                self.data += ast.literal_eval(f"b{literal}") + b"\0" * (kind == "asciz")
            elif size := _DIRECTIVE_SIZES.get(directive):
                for text in operands.split(","):
                    value = int(text, 0) if re.fullmatch(r"\s*-?\d\w*\s*", text) else 0
                    self.data += (value % 256**size).to_bytes(size, "little")

    def read_bytes(self, count: int) -> bytearray:
        self.offset += count
        if self.offset > len(self.data):
            raise Error("cannot read the compiler's debugging information: a section is truncated")
        return self.data[self.offset - count : self.offset]

    def read_integer(self, size: int) -> int:
        return int.from_bytes(self.read_bytes(size), "little")

    def read_leb128(self) -> int:
        value = shift = 0
        while (byte := self.read_integer(1)) & 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value | byte << shift

    def read_attribute(self, form: int) -> int | str:
        """Read a value of `form`. A block is skipped, and yields 0."""
        if form in _FIXED_SIZES:
            return self.read_integer(_FIXED_SIZES[form])
        if form in _LEB128_FORMS:
            return self.read_leb128()
        if form == _STRING_FORM:
            return self.read_bytes(self.data.index(0, self.offset) + 1 - self.offset)[:-1].decode(
                errors="replace"
            )
        if form not in _BLOCK_LENGTH_SIZES:
            raise Error(f"cannot read the compiler's debugging information: unsupported form {form:#x}")
        self.read_bytes(self.read_integer(_BLOCK_LENGTH_SIZES[form]))
        return 0


def read_debug_entries(assembly: str) -> dict[int, DebugEntry]:
    """Return the entries of the only compilation unit in `assembly` by offset. Strings must be inline."""
    reader, abbreviations = _SectionReader(assembly, "debug_abbrev"), {}
    while reader.data and (code := reader.read_leb128()):
        tag, has_children = reader.read_leb128(), reader.read_integer(1)
        forms = list(iter(lambda: (reader.read_leb128(), reader.read_leb128()), (0, 0)))
        abbreviations[code] = tag, has_children, forms
    reader, entries, parents = _SectionReader(assembly, "debug_info"), {}, [DebugEntry(0, {})]
    reader.offset = _HEADER_SIZE
    while parents and (offset := reader.offset) < len(reader.data):
        if not (code := reader.read_leb128()):
            parents.pop()
            continue
        if code not in abbreviations:
            raise Error(f"cannot read the compiler's debugging information: unknown abbreviation {code}")
        tag, has_children, forms = abbreviations[code]
        entries[offset] = DebugEntry(tag, {name: reader.read_attribute(form) for name, form in forms})
        parents[-1].children.append(entries[offset])
        parents += [entries[offset]] * has_children
    return entries
