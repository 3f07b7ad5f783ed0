"""Splits an assembly file into instructions, labels, functions, symbols and data tables."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from isa_sim.language.source_fragment import SourceFragment
from isa_sim.support.comments import C_COMMENT, STRING_LITERAL
from isa_sim.support.errors import Error, format_suggestion
from isa_sim.support.source import Source

_NAME = r'[A-Za-z_.$][\w.$]*|"[^"]*"'
_LABEL = re.compile(rf"({_NAME})\s*:(?!:)")
_ASSIGNMENT = re.compile(rf"(?:\.(?:set|equ)\s+({_NAME})\s*,|({_NAME})\s*=)")
# Group 1 is a string literal, which is preserved. Group 2 is the text of a metadata block.
_COMMENT_OR_METADATA = re.compile(
    rf"({STRING_LITERAL})|{C_COMMENT}|(?:;|^[ \t]*#(?![ \t]*(?:if|el|endif|define|include))).*"
    r"|^[ \t]*\.amdgpu_metadata\b((?s:.*?))\.end_amdgpu_metadata\b",
    re.MULTILINE,
)
NUMERIC_BRANCH = re.compile(r"(s_c?branch\w*)\s+(-?(?:0x[0-9a-fA-F]{1,8}|0|[1-9][0-9]{0,8}))")
_ASM_STATEMENT_MARKER = re.compile(r"[ \t]*;;?#ASM(START|END)")
DATA_BYTES = {".byte": 1, ".short": 2, ".long": 4, ".int": 4, ".quad": 8}
_DATA_DIRECTIVES = (*DATA_BYTES, ".zero", ".ascii", ".asciz", ".fill", ".uleb128", ".sleb128")
_SECTION_DIRECTIVES = (".text", ".data", ".bss", ".rodata", ".section")
_IGNORED_DIRECTIVES = (
    *(".globl", ".global", ".hidden", ".weak", ".local", ".comm", ".ident", ".file", ".loc"),
    *(".p2align", ".p2alignl", ".align", ".balign", ".addrsig", ".addrsig_sym", ".amdgpu_lds"),
    ".end_amdhsa_kernel",
)


@dataclass
class DataTable:
    """The data directives that follow a label outside the `.text` sections."""

    is_constant: bool
    lines: list[SourceFragment] = field(default_factory=list)


def split_first_word(line: SourceFragment) -> tuple[SourceFragment, SourceFragment]:
    """Split `line` into its mnemonic or directive and the remaining text."""
    length = len(line.text.split(maxsplit=1)[0]) if line.text else 0
    return line.slice_text(0, length), line.slice_text(length)


def decode_branch_offset(text: str) -> int:
    """Return the distance in bytes from the end of a branch to its target, given its numeric operand."""
    if (word_count := int(text, 0)) not in range(-1 << 15, 1 << 16):
        raise Error(f"a branch offset must fit in 16 bits, got {text}")
    return 4 * (word_count - (1 << 16) if word_count >= 1 << 15 else word_count)


class AssemblyModule:
    """The contents of one assembly file. Instructions are stored as unparsed text."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.instructions: list[SourceFragment] = []
        self.labels: dict[str, int] = {}
        self.symbols: dict[str, list[SourceFragment]] = {}  # the definitions of each symbol, in order
        self.tables: dict[str, DataTable] = {}
        self.label_lines: dict[str, int] = {}
        self.kernels: dict[str, dict[str, SourceFragment]] = {}  # the operand of each descriptor directive
        self.metadata: list[SourceFragment] = []  # YAML
        self.compiled_functions: set[str] = set()  # functions whose `.size` uses LLVM's `.Lfunc_end` label
        self.exported_names: set[str] = set()  # the `.protected` symbols, which the host can look up
        self.target: SourceFragment | None = None
        self._function_ends: dict[str, int | None] = {}  # instruction index at `.size`, if present
        self._section = ".text"
        self._table: DataTable | None = None
        self._descriptor: dict[str, SourceFragment] = {}
        text = _COMMENT_OR_METADATA.sub(self._replace_comment, source.text)
        for line_number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                self._parse_line(SourceFragment(line, source, line_number).slice_text(0))

    @property
    def functions(self) -> list[str]:
        return [name for name in self._function_ends if name in self.labels]

    def get_instruction_range(self, name: str) -> range:
        """Return the instruction indices from the label `name` to the end of its function."""
        start = self.labels[name]
        function_starts = [self.labels[other] for other in self.functions]
        ends = [
            end
            for end in (*self._function_ends.values(), *function_starts)
            if end is not None and end > start
        ]
        declared_end = self._function_ends.get(name)
        return range(
            start, min(ends, default=len(self.instructions)) if declared_end is None else declared_end
        )

    def find_compiler(self, line: int) -> str | None:
        """Return the name of the compiler that generated the instruction on `line`, or None if none did."""
        return self._compiler_name if line in self._generated_lines else None

    @cached_property
    def _compiler_name(self) -> str:
        version = re.search(r'\.ident\s+"[^"]*clang version ([0-9.]+)', self.source.text)
        return f"clang {version[1]}" if version else "the compiler"

    @cached_property
    def _generated_lines(self) -> set[int]:
        """The lines of the instructions in compiled functions, except those of inline assembly."""
        ranges = map(self.get_instruction_range, self.compiled_functions & self.labels.keys())
        lines = {self.instructions[index].line for index_range in ranges for index in index_range}
        is_inline = False
        for line_number, line in enumerate(self.source.lines if lines else (), 1):
            if marker := _ASM_STATEMENT_MARKER.match(line):
                is_inline = marker[1] == "START"
            elif is_inline:
                lines.discard(line_number)
        return lines

    def _replace_comment(self, match: re.Match[str]) -> str:
        """Return spaces for the comment or metadata block in `match`, so that columns are preserved.

        A metadata block is also saved in `self.metadata`. A string literal is returned unchanged.
        """
        if match[2]:
            self.metadata.append(
                SourceFragment(match[2], self.source, match.string.count("\n", 0, match.start()) + 1)
            )
        return match[1] or re.sub(r".", " ", match[0])

    def _parse_line(self, line: SourceFragment) -> None:
        while match := _LABEL.match(line.text):
            self._define_label(match[1].strip('"'), line.slice_text(0, match.end(1)))
            line = line.slice_text(match.end())
        if match := _ASSIGNMENT.match(line.text):
            self.symbols.setdefault(match[1] or match[2], []).append(line.slice_text(match.end()))
        elif line.text.startswith("."):
            self._parse_directive(line)
        elif line.text.startswith("#"):
            raise Error(
                f"preprocessor directive `{line.text[:40]}` is not supported",
                line.location,
                "Run `clang -E` on the file first.",
            )
        elif line.text and not self._section.startswith(".text"):
            raise Error(
                f"instructions must be in a `.text` section, but the current section is `{self._section}`",
                line.location,
            )
        elif line.text:
            self.instructions.append(line)

    def _define_label(self, name: str, fragment: SourceFragment) -> None:
        if name in self.labels or name in self.tables:
            raise Error(f"duplicate label `{name}`", fragment.location)
        if self._section.startswith(".text"):
            self.labels[name], self.label_lines[name] = len(self.instructions), fragment.line
        else:
            self._table = self.tables[name] = DataTable(self._section.startswith(".rodata"))

    def _parse_directive(self, line: SourceFragment) -> None:
        directive, arguments = split_first_word(line)
        first_argument = arguments.text.partition(",")[0].strip().strip('"')
        if directive.text in _SECTION_DIRECTIVES:
            self._section, self._table = (
                first_argument if directive.text == ".section" else directive.text,
                None,
            )
        elif self._section.startswith(".debug_"):
            return
        elif directive.text in _DATA_DIRECTIVES:
            if self._section.startswith(".text"):
                self.instructions.append(line)  # an error only if it is reachable
            elif self._table:
                self._table.lines.append(line)
        elif directive.text == ".type":
            if arguments.text.endswith("function"):
                self._function_ends[first_argument] = None
        elif directive.text == ".size":
            self._table = None
            if first_argument in self._function_ends:
                self._function_ends[first_argument] = len(self.instructions)
                if ".Lfunc_end" in arguments.text:
                    self.compiled_functions.add(first_argument)
        elif directive.text == ".protected":
            self.exported_names.add(first_argument)
        elif directive.text == ".amdgcn_target":
            self.target = arguments
        elif directive.text == ".amdhsa_kernel":
            self._descriptor = self.kernels[first_argument] = {directive.text: arguments}
        elif directive.text.startswith(".amdhsa_"):
            self._descriptor[directive.text] = arguments
        elif directive.text not in _IGNORED_DIRECTIVES and not directive.text.startswith(".cfi_"):
            valid_names = [
                *_SECTION_DIRECTIVES,
                *_DATA_DIRECTIVES,
                *_IGNORED_DIRECTIVES,
                ".type",
                ".size",
                ".set",
                ".protected",
                ".amdgcn_target",
            ]
            is_macro = re.match(r"\.(macro|rept|irp|if|include)", directive.text)
            hint = (
                "Expand it first, with `llvm-mc`."
                if is_macro
                else format_suggestion(directive.text, valid_names)
            )
            raise Error(f"the directive `{directive.text}` is not supported", directive.location, hint)
