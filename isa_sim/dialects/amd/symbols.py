"""Evaluates AMDGPU constant expressions, including a module's symbols and data table addresses."""

import bisect
import re
from dataclasses import replace
from functools import reduce
from operator import or_

from isa_sim.dialects.amd import syntax
from isa_sim.dialects.amd.module import DATA_BYTES, AssemblyModule, split_first_word
from isa_sim.dialects.amd.syntax import Call, Expression, Modifier, Name, Number
from isa_sim.dialects.constant_expressions import GNU_PRECEDENCE, GNU_RULES, Integer
from isa_sim.ir.integers import all_ones
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.memory import Region
from isa_sim.support import limits
from isa_sim.support.comments import STRING_LITERAL
from isa_sim.support.cpp_symbols import demangle_text, get_variable_name
from isa_sim.support.errors import Error, format_suggestion, locate_errors

_FIRST_TABLE_ADDRESS, _TABLE_SPACING = 0x80_0000, 1 << 24
_FIRST_FUNCTION_ADDRESS, _FUNCTION_SPACING = 0x40_0000, 4  # these addresses only identify the functions
# The low bit and the width of the field of the PC-relative offset that each relocation selects.
_RELOCATION_FIELDS = {"rel32@lo": (0, 32), "rel32@hi": (32, 32), "rel64": (0, 64)}
# These relocations address the entry of the global offset table that holds the symbol's address.
_OFFSET_TABLE_FIELDS = {"gotpcrel32@lo": (0, 32), "gotpcrel32@hi": (32, 32), "gotpcrel": (0, 64)}
_ESCAPE_SEQUENCE = re.compile(rb"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|.)")
_CONTROL_CHARACTERS = {b"b": 8, b"t": 9, b"n": 10, b"f": 12, b"r": 13}


class SymbolTable:
    """The values of a module's symbols, and the memory regions of its data tables."""

    def __init__(self, module: AssemblyModule) -> None:
        self._module = module
        self._value_cache: dict[SourceFragment, int] = {}
        self._depth = 0
        self._allows_later_definitions = False
        self.regions: dict[str, Region] = {}  # of the tables that the code references
        self.notes: list[str] = []  # for the verdict

    def is_defined(self, name: str) -> bool:
        return name in self._module.symbols

    def evaluate_number(self, expression: Expression, line: int) -> int | float:
        """Evaluate `expression` at `line`: a float literal, optionally negated, or an integer expression."""
        match expression:
            case Number(value=float(value)):
                return value
            case Call(name="-", args=(Number(value=float(value)),)):
                return -value
        return self.evaluate_integer(expression, line)

    def evaluate_integer(self, expression: Expression, line: int) -> int:
        """Evaluate `expression` as a signed 64-bit integer, using each symbol's last value before `line`."""
        return self._fold_expression(expression, line).value

    def evaluate_descriptor_field(self, text: SourceFragment) -> int:
        """Evaluate the operand `text` of a descriptor's directive, which can use later symbols."""
        self._allows_later_definitions = True
        try:
            return self.evaluate_integer(syntax.parse_expression(text), text.line)
        finally:
            self._allows_later_definitions = False

    def _fold_expression(self, expression: Expression, line: int) -> Integer:
        self._depth += 1
        try:
            with locate_errors(expression.location):
                limits.check_limit(self._depth, limits.MAX_NESTING_DEPTH, "levels of nesting")
                return self._fold_node(expression, line)
        finally:
            self._depth -= 1

    def _fold_node(self, expression: Expression, line: int) -> Integer:
        match expression:
            case Number(value=int(value)):
                return Integer.from_wrapped(value)
            case Name(text=name):
                return Integer(self._resolve_symbol(name, line))
            case Call(name="+" | "-" | "~" as symbol, args=(operand,)):
                return GNU_RULES.fold_unary(symbol, self._fold_expression(operand, line))
            case Call(name=symbol, args=(left, right)) if symbol in GNU_PRECEDENCE:
                return GNU_RULES.fold_binary(
                    symbol, self._fold_expression(left, line), self._fold_expression(right, line)
                )
            case Call(name="max" | "or" as name, args=operands):  # LLVM combines the resources of callees
                values = [self._fold_expression(operand, line).value for operand in operands]
                return Integer(max(values) if name == "max" else reduce(or_, values))
        raise Error("expected an integer expression")

    def _resolve_symbol(self, name: str, line: int) -> int:
        definitions = self._module.symbols.get(name, [])
        preceding_count = bisect.bisect_left(definitions, line, key=lambda fragment: fragment.line)
        if not (
            preceding_count := preceding_count or (len(definitions) if self._allows_later_definitions else 0)
        ):
            message = (
                f"symbol `{name}` is used before its definition"
                if definitions
                else f"unknown symbol `{name}`"
            )
            raise Error(message, hint=format_suggestion(name, self._module.symbols))
        definition = definitions[preceding_count - 1]
        if definition not in self._value_cache:
            expression = syntax.parse_expression(definition)
            self._value_cache[definition] = self.evaluate_integer(expression, definition.line)
        return self._value_cache[definition]

    def evaluate_relocation(self, expression: Expression, line: int, address: int) -> int | None:
        """Evaluate an `expression` such as `table@rel32@lo+4`, relative to `address`.

        Return None if `expression` is not a relocation. A table is allocated when it is first referenced.
        """
        base, addend = expression, None
        if isinstance(expression, Call) and expression.name == "+" and len(expression.args) == 2:
            base, addend = expression.args
        if not isinstance(base, Name) or "@" not in base.text:
            return None
        name, _, relocation_type = base.text.partition("@")
        field = (_RELOCATION_FIELDS | _OFFSET_TABLE_FIELDS).get(relocation_type)
        if field is None or (target := self._find_symbol_address(name)) is None:
            hint = "Only a variable or a function that this file defines can be addressed."
            raise Error(f"cannot resolve the address of `{name}`", base.location, hint)
        if relocation_type in _OFFSET_TABLE_FIELDS:
            target = self._allocate_table(f"the address of {name}", target.to_bytes(8, "little"))
        offset = target + (self.evaluate_integer(addend, line) if addend else 0) - address
        return offset >> field[0] & all_ones(field[1])

    def get_function_address(self, name: str) -> int:
        return _FIRST_FUNCTION_ADDRESS + _FUNCTION_SPACING * self._module.labels[name]

    def _find_symbol_address(self, name: str) -> int | None:
        """Return the address of the function or the table `name`, or None if there is none."""
        if name in self._module.labels:
            return self.get_function_address(name)
        if (table := self._module.tables.get(name)) is None:
            return None
        if name in self.regions:
            return self.regions[name].address
        contents = b"".join(map(self._encode_data_directive, table.lines))
        address = self._allocate_table(name, contents)
        if not table.is_constant or name in self._module.exported_names:
            # The host can write this variable. Zeros are what a compiler emits if it has no initializer.
            self.regions[name] = replace(self.regions[name], contents=contents if any(contents) else None)
            self.notes += [f"with the initial contents of {name}"] * any(contents)
        return address

    def list_regions(self, has_launch: bool) -> list[Region]:
        """Return the regions of the referenced tables. Only the threads of a launch can write a variable."""
        tables = self._module.tables
        return [
            replace(region, writable=has_launch and name in tables and not tables[name].is_constant)
            for name, region in self.regions.items()
        ]

    def _allocate_table(self, name: str, contents: bytes) -> int:
        address = _FIRST_TABLE_ADDRESS + _TABLE_SPACING * len(self.regions)
        cpp_name = get_variable_name(name) if name.startswith("_Z") else demangle_text(name)
        is_taken = any(region.name == cpp_name for region in self.regions.values())
        region = Region(
            name if is_taken else cpp_name, address, len(contents), writable=False, contents=contents
        )
        return self.regions.setdefault(name, region).address

    def _encode_data_directive(self, line: SourceFragment) -> bytes:
        directive, arguments = split_first_word(line)
        if directive.text in (".ascii", ".asciz") and re.fullmatch(STRING_LITERAL, arguments.text):
            contents = _ESCAPE_SEQUENCE.sub(_decode_escape_sequence, arguments.text[1:-1].encode())
            return contents + b"\0" * (directive.text == ".asciz")
        operands = syntax.parse_operands(arguments)
        values = [
            self.evaluate_integer(operand, line.line)
            for operand in operands
            if not isinstance(operand, Modifier)
        ]
        with locate_errors(line.location):
            if directive.text in DATA_BYTES and len(values) == len(operands):
                byte_count = DATA_BYTES[directive.text]
                width = 8 * byte_count
                for value in values:
                    if not -(1 << width - 1) <= value < 1 << width:
                        raise Error(f"the `{directive.text}` value {value} does not fit in {width} bits")
                return b"".join((value & all_ones(width)).to_bytes(byte_count, "little") for value in values)
            if directive.text == ".zero" and len(values) in (1, 2) and values[0] >= 0:
                limits.check_limit(values[0], limits.MAX_LISTED_ELEMENTS, "bytes in a table")
                return bytes([sum(values[1:]) & 0xFF]) * values[0]
            raise Error(f"unsupported directive or arguments in a data table: `{line.text[:40]}`")


def _decode_escape_sequence(match: re.Match[bytes]) -> bytes:
    text = match[1]
    if text[:1] in b"01234567" or len(text) > 1:
        return bytes([(int(text[1:], 16) if text[:1] == b"x" else int(text, 8)) & 0xFF])
    return bytes([_CONTROL_CHARACTERS.get(text, text[0])])
