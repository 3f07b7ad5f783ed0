"""Interprets a declaration's state space, type, size and initializer."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from isa_sim.dialects.constant_expressions import Integer
from isa_sim.dialects.ptx import constants
from isa_sim.dialects.ptx.syntax import Compound, Declarator, Expression, Name, Number
from isa_sim.dialects.ptx.types import REGISTER_WIDTHS
from isa_sim.ir.integers import all_ones
from isa_sim.machine.operands import Register
from isa_sim.support import limits
from isa_sim.support.errors import Error, format_suggestion, locate_errors

_STATE_SPACES = ("reg", "param", "global", "const", "local", "shared")
_LINKAGES = ("visible", "weak", "extern", "common")
# Only unsupported instructions take operands of these types.
_OPAQUE_TYPE_WIDTHS = {"texref": 64, "samplerref": 64, "surfref": 64}
_TYPE_WIDTHS = REGISTER_WIDTHS | _OPAQUE_TYPE_WIDTHS


class DeclaredType(NamedTuple):
    """The state space, type and alignment that a declaration specifies for all its names."""

    space: str
    element_type: str
    vector_length: int = 0  # 0 for a scalar
    alignment: int = 0  # 0 for the type's natural alignment

    @property
    def width(self) -> int:
        return _TYPE_WIDTHS[self.element_type] * (self.vector_length or 1)


def parse_declared_type(specifiers: Sequence[Name]) -> DeclaredType:
    """Interpret the `specifiers` of a declaration, such as `.visible .global .align 8 .v2 .b32`."""
    space, *type_specifiers = [name for name in specifiers if name.text not in _LINKAGES] or specifiers
    if space.text not in _STATE_SPACES:
        directives = [f".{name}" for name in (*_STATE_SPACES, "entry", "func", "target")]
        hint = format_suggestion(f".{space.text}", directives)
        raise Error(f"unknown directive `.{space.text}`", space.location, hint)
    text = "".join(f".{name.text}" for name in type_specifiers)
    # The specifiers after `.ptr` describe the pointee, not the parameter.
    match = re.fullmatch(r"(?:\.align\.(\w+))?(?:\.v([24]))?\.(\w+)(?:\.align\.(\w+))?(?:\.ptr.*)?", text)
    location = (type_specifiers or [space])[0].location
    if not match or match[3] not in _TYPE_WIDTHS:
        category = "register" if space.text == "reg" else "variable"
        hint = format_suggestion(text, [f".{name}" for name in REGISTER_WIDTHS])
        raise Error(f"`{text}` is not a valid {category} type", location, hint)
    with locate_errors(location):
        alignment = constants.parse_integer(match[1] or match[4] or "0").value
        declared_type = DeclaredType(space.text, match[3], int(match[2] or 0), alignment)
        if alignment.bit_count() > 1 or alignment > 1 << 16:
            raise Error(f"`.align` must be a power of two up to 65536, got {alignment}")
        if declared_type.width > 128:
            raise Error(f"a vector type must have at most 128 bits, but `{text}` has {declared_type.width}")
        if declared_type.element_type == "pred" and (declared_type.vector_length or space.text != "reg"):
            raise Error(f"only a scalar register can have the type .pred, got `.{space.text}{text}`")
    return declared_type


@dataclass(eq=False)
class Variable:
    """A variable in memory, or a `.param` parameter."""

    name: str  # unique within the program
    declared_type: DeclaredType
    declarator: Declarator
    is_read_only: bool = False  # true for an input parameter of the enclosing function
    spill_space: str | None = None  # the state space that a parameter is copied to if its address is taken

    def __post_init__(self) -> None:
        name = self.declarator.name
        with locate_errors(name.location):
            if self.declarator.register_count is not None:
                raise Error(f"`<N>` is valid only for registers, but `{name.text}` is in .{self.space}")
            if self.declarator.parse_initializer and self.space not in ("global", "const"):
                raise Error(
                    f"an initializer requires .global or .const, but `{name.text}` is in .{self.space}"
                )

    @property
    def space(self) -> str:
        return self.declared_type.space

    @property
    def alignment(self) -> int:
        return self.declared_type.alignment or self.declared_type.width // 8

    @cached_property
    def _initializer(self) -> Expression | None:
        return self.declarator.parse_initializer() if self.declarator.parse_initializer else None

    @cached_property
    def _dimensions(self) -> list[int]:
        """The array dimensions, followed by the vector length if the type is a vector."""
        vector_length = self.declared_type.vector_length
        sizes = [*self.declarator.dimensions, *[vector_length] * bool(vector_length)]
        if sizes[:1] == [None] and isinstance(self._initializer, Compound):
            sizes[0] = len(self._initializer.children)
        with locate_errors(self.declarator.name.location):
            if None in sizes:
                raise Error(f"the array size of `{self.declarator.name.text}` is not specified")
            limits.check_limit(
                math.prod(size or 1 for size in sizes), limits.MAX_LISTED_ELEMENTS, "elements in a variable"
            )
        return [size or 0 for size in sizes]

    @property
    def byte_count(self) -> int:
        return math.prod(self._dimensions) * _TYPE_WIDTHS[self.declared_type.element_type] // 8

    @cached_property
    def register(self) -> Register:
        """The register that stores a parameter. A parameter is not in memory, so ports can be bound to it."""
        with locate_errors(self.declarator.name.location):
            limits.check_limit(8 * self.byte_count, limits.MAX_VALUE_BITS, "bits in a parameter")
        return Register(self.name, 8 * self.byte_count)

    def encode_initializer(self) -> bytes | None:
        """Return the variable's initial bytes, padded with zeros, or None if it has no initializer."""
        if self._initializer is None:
            return None
        elements = self._encode_array(self._initializer, self._dimensions, True)
        return b"".join(elements).ljust(self.byte_count, b"\0")

    def _encode_array(self, value: Expression, dimensions: list[int], is_last_row: bool) -> Iterator[bytes]:
        """Yield the bytes of each element of `value`, the initializer of an array with `dimensions`."""
        if not dimensions:
            yield self._encode_element(value)
            return
        if not isinstance(value, Compound) or value.operator != "{" or len(value.children) > dimensions[0]:
            raise Error(f"expected up to {dimensions[0]} values in braces", value.location)
        if len(value.children) < dimensions[0] and not is_last_row:
            # The manual specifies zero padding for each incomplete row, but ptxas 13.0 concatenates the rows.
            message = (
                "only the last row of an initializer can be incomplete: "
                f"expected {dimensions[0]} values, got {len(value.children)}"
            )
            raise Error(message, value.location, "Pad the row with explicit zeros.")
        for child in value.children:
            yield from self._encode_array(child, dimensions[1:], is_last_row and child is value.children[-1])

    def _encode_element(self, value: Expression) -> bytes:
        type_name = self.declared_type.element_type
        width, encoding = _TYPE_WIDTHS[type_name], None
        if isinstance(value, Number) and isinstance(value.constant, Integer) and type_name[0] != "f":
            encoding = value.constant.value & all_ones(width)
        elif isinstance(value, Number):
            encoding = constants.encode_float(value.constant, type_name)
        if encoding is None:
            name = self.declarator.name.text
            raise Error(f"the initializer of `{name}` must consist of .{type_name} constants", value.location)
        return encoding.to_bytes(width // 8, "little")
