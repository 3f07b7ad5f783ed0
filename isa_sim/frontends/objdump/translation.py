"""Rewrites an llvm-objdump listing as an assembly file, with labels in place of addresses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from isa_sim.dialects.amd.module import NUMERIC_BRANCH, decode_branch_offset
from isa_sim.dialects.base import AssemblyRequest, Dialect
from isa_sim.frontends.base import FrontendInput, FrontendResult
from isa_sim.frontends.objdump.parser import ELIDED_ZEROS, Line, Symbol, parse_listing
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.support.errors import Error, locate_errors
from isa_sim.support.source import Source
from isa_sim.support.source_map import MappedSource, Segment, locate_span

_BRANCH = re.compile(r"(s_c?branch\w*)\s+(\S+)")
_GET_PC = re.compile(r"s_get_?pc_[bi]64\s+s\[(\d+):")
_LITERAL_ADDITION = re.compile(
    r"(s_add\w*\s+s\[?(\d+)[^,]*,[^,]*,\s*)(?:lit(?:64)?\()?(-?(?:0x[0-9a-f]+|\d+))\)?"
)
_PLACEHOLDER = re.compile(r"\blit(?:64)?\(0x0\)")
_LISTING_HINT = "Create the listing with `llvm-objdump -D -r -z FILE`."
_UNRESOLVED_ADDRESS = "the listing does not contain the function or the constant table at this address"


@dataclass(kw_only=True)
class _ListingResult(FrontendResult):
    """The assembly for a listing. `line_errors` has a message for each line that must be unreachable."""

    line_errors: dict[int, str]

    def assemble_code(self, dialect: Dialect, request: AssemblyRequest) -> AssembledCode:
        try:
            return super().assemble_code(dialect, request)
        except Error as error:
            location = error.location
            if location and location.file == self.source.name and location.line in self.line_errors:
                raise Error(self.line_errors[location.line], location, _LISTING_HINT) from None
            if error.hint and error.hint.startswith("A lane mask"):
                error.hint += " For wave64 code on RDNA, pass `--mattr=+wavefrontsize64` to llvm-objdump."
            raise


class _Translator:
    """Generates the assembly text for the listing `source`."""

    def __init__(self, source: Source) -> None:
        self._source, self._symbols = source, parse_listing(source)
        self.line_errors: dict[int, str] = {}
        self._tables = {
            symbol: contents
            for symbol, following in zip(self._symbols, [*self._symbols[1:], None], strict=False)
            if symbol.section.startswith(".rodata") and (contents := symbol.read_contents(following))
        }
        self._code_symbols = [symbol for symbol in self._symbols if symbol.is_code]
        self._branch_targets: set[tuple[int, int | str]] = {  # each has a section index
            (symbol.section_index, target)
            for symbol in self._code_symbols
            for line in symbol.lines
            if (target := self._find_branch_target(line)) is not None
        }
        self._labels: dict[Symbol, str] = {}
        for index, symbol in enumerate(self._symbols):
            # A demangled name loses its parameter list.
            label = re.sub(r"[^\w.$]", "_", re.split("[<(]", symbol.name)[0].split("::")[-1]) or ".Lsymbol"
            is_taken = label in self._labels.values() or label == symbol.section
            self._labels[symbol] = f"{label}.{index}" if is_taken else label

    def _find_branch_target(self, line: Line) -> int | str | None:
        """Return the address or the label that `line` branches to, if it is a branch and that is known."""
        if (match := NUMERIC_BRANCH.fullmatch(line.text)) is None:
            return branch[2] if (branch := _BRANCH.fullmatch(line.text)) else None
        with locate_errors(locate_span(self._source, line.offset, line.offset + len(line.text))):
            return None if line.address is None else line.address + 4 + decode_branch_offset(match[2])

    def _is_function(self, symbol: Symbol) -> bool:
        """Return whether the code `symbol` starts a function, as opposed to being a label within one."""
        is_local = (symbol.section_index, symbol.name) in self._branch_targets
        return bool(symbol.name) and not is_local and not re.fullmatch(r"\.?L\d+|\.text.*", symbol.name)

    def iterate_segments(self) -> Iterator[Segment]:
        """Yield the lines of the assembly text, each with its span in the listing."""
        kernels = set()
        for symbol in self._symbols:
            if symbol.lines and symbol.lines[0].text.startswith(".amdhsa_kernel"):
                kernels.add(name := symbol.name.removesuffix(".kd").removesuffix(" (.kd)"))
                label = next((self._labels[code] for code in self._code_symbols if code.name == name), name)
                yield from _build_segments(symbol.offset, f".amdhsa_kernel {label}")
                for line in symbol.lines[1:]:
                    yield from _build_segments(line.offset, line.text)
        for symbol, contents in self._tables.items():
            rows = (contents[start : start + 64] for start in range(0, len(contents), 64))
            directives = (f".byte {', '.join(map(str, row))}" for row in rows)
            if symbol.name and symbol.name != symbol.section:  # it may be a variable that the host writes
                yield from _build_segments(symbol.offset, f".protected {self._labels[symbol]}")
            yield from _build_segments(symbol.offset, ".rodata", f"{self._labels[symbol]}:", *directives)
        yield from _build_segments(0, ".text")
        for symbol in self._code_symbols:
            if self._is_function(symbol):
                if symbol.name not in kernels and symbol.lines and self._ends_wave(symbol):
                    self._reject_line(
                        symbol.lines[0],
                        f"`{symbol.name}` is a kernel, but the listing lacks its descriptor, which "
                        "determines the initial registers and MODE",
                    )
                yield from _build_segments(symbol.offset, f".type {self._labels[symbol]},@function")
            yield from _build_segments(symbol.offset, f"{self._labels[symbol]}:")
            yield from self._translate_code(symbol)

    def _ends_wave(self, function: Symbol) -> bool:
        """Return whether `function` has an `s_endpgm` and no return."""
        lines = list(function.lines)
        for symbol in self._code_symbols[self._code_symbols.index(function) + 1 :]:
            if self._is_function(symbol):
                break
            lines += symbol.lines
        has_return = any(re.match(r"s_set_?pc_[bi]64\s+s\[30:31\]", line.text) for line in lines)
        return not has_return and any(line.text.startswith("s_endpgm") for line in lines)

    def _reject_line(self, line: Line, message: str) -> str:
        """Make it an error with `message` if `line` is reachable, and return the text that does so."""
        self.line_errors[locate_span(self._source, line.offset, line.offset).line] = message
        line.text = ".long 0"
        return line.text

    def _translate_code(self, symbol: Symbol) -> Iterator[Segment]:
        pc_line, pc_register, target = None, 0, None  # of an `s_getpc` whose offset has yet to be added
        for line in symbol.lines:
            if line.address is not None and (symbol.section_index, line.address) in self._branch_targets:
                yield from _build_segments(line.offset, f"{_format_label(symbol, line.address)}:")
            text, addition = line.text, _LITERAL_ADDITION.fullmatch(line.text)
            if match := _GET_PC.match(text):
                pc_line, pc_register, target = line, int(match[1]), None
            elif pc_line and addition and int(addition[2]) in (pc_register, pc_register + 1):
                is_high = int(addition[2]) > pc_register
                target = (
                    target if is_high else self._resolve_address(symbol, pc_line, line, int(addition[3], 0))
                )
                if target and line.address is not None and pc_line.address is not None:
                    field = "rel32@hi" if is_high else "rel64" if "[" in addition[1] else "rel32@lo"
                    if line.relocation and "GOT" in line.relocation.kind:
                        field = field.replace("rel32", "gotpcrel32").replace("rel64", "gotpcrel")
                    # The literal is 4 bytes into its instruction, and the PC is 4 bytes after `s_getpc`.
                    text = f"{addition[1]}{target[0]}@{field}+{target[1] + line.address - pc_line.address}"
                else:
                    text = self._reject_line(line, _UNRESOLVED_ADDRESS)
                pc_line = None if is_high or "[" in addition[1] else pc_line
            elif line.relocation or _PLACEHOLDER.search(text):
                text = self._reject_line(line, "this instruction has a relocation that is not supported")
            elif text == ELIDED_ZEROS:
                text = self._reject_line(line, "the listing omits the zero words at this address")
            elif (branch_target := self._find_branch_target(line)) is not None:
                text = f"{text.split()[0]} {self._format_branch_target(symbol, branch_target)}"
            yield Segment(text, line.offset, line.offset + len(line.text))
            yield Segment("\n", line.offset, line.offset + 1)

    def _format_branch_target(self, symbol: Symbol, target: int | str) -> str:
        if isinstance(target, int):
            return _format_label(symbol, target)
        neighbors = (other for other in self._code_symbols if other.section_index == symbol.section_index)
        return next((self._labels[other] for other in neighbors if other.name == target), target)

    def _resolve_address(
        self, symbol: Symbol, pc_line: Line, line: Line, literal: int
    ) -> tuple[str, int] | None:
        """Return the label and the offset of the address that `line` computes from the PC of `pc_line`."""
        if pc_line.address is None:
            return None
        pc, candidates = pc_line.address + 4, [*filter(self._is_function, self._code_symbols), *self._tables]
        if relocation := line.relocation:
            bases = [other for other in self._symbols if other.name == relocation.symbol]
            base_address = bases[0].address if bases else 0
            bases = bases or [other for other in self._symbols if other.section == relocation.symbol]
            if base_address is None or len({base.section_index for base in bases}) != 1:
                return None
            address = base_address + relocation.addend - (relocation.address - pc)
            candidates = [other for other in candidates if other.section_index == bases[0].section_index]
        elif literal:
            address = pc + _wrap_offset(literal)
            if not self._is_linked:
                candidates = [other for other in candidates if other.section_index == symbol.section_index]
        else:
            return None
        for other in candidates:
            if other.address is not None and address - other.address in range(
                len(self._tables.get(other, " "))
            ):
                return self._labels[other], address - other.address
        return None

    @property
    def _is_linked(self) -> bool:
        """Whether the sections share one address space. In an object file, each starts at address 0."""
        return all(symbol.address for symbol in self._code_symbols)


def _wrap_offset(literal: int) -> int:
    """Return the low word of `literal` as a signed integer."""
    return (literal + (1 << 31)) % (1 << 32) - (1 << 31)


def _format_label(symbol: Symbol, address: int) -> str:
    return f".L{symbol.section_index}_{address:x}"


def _build_segments(offset: int, *lines: str) -> Iterator[Segment]:
    """Yield `lines` as text that represents the character at `offset` of the listing."""
    return (Segment(f"{line}\n", offset, offset + 1) for line in lines)


def translate_listing(frontend_input: FrontendInput) -> FrontendResult:
    """Return the assembly for the listing in `frontend_input`."""
    translator = _Translator(frontend_input.source)
    source = MappedSource(frontend_input.source, translator.iterate_segments())
    return _ListingResult(
        source, frontend_input.entry, dialect_name="amd", line_errors=translator.line_errors
    )
