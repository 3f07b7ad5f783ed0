"""Builds the signature of a C or C++ function from the compiler's debugging information."""

import math
import re
from collections.abc import Iterator

from isa_sim.frontends.compilers.dwarf import DebugEntry, read_debug_entries
from isa_sim.machine.signature import Parameter, Signature, ValueType
from isa_sim.numbers.formats import find_format

# DWARF's tags, attributes and base type encodings.
_ARRAY, _CLASS, _PARAMETER, _MEMBER, _POINTER, _STRUCT, _TYPEDEF, _UNION = 1, 2, 5, 13, 15, 19, 22, 23
_INHERITANCE, _BASE_TYPE, _CONST, _SUBPROGRAM, _VARIABLE, _PARAMETER_PACK = 28, 36, 38, 46, 52, 0x4108
_ENUMERATION, _REFERENCES, _QUALIFIERS = 4, (16, 66), (_CONST, 53, 55)
_NAME, _BYTE_SIZE, _BIT_SIZE, _ABSTRACT_ORIGIN, _COUNT, _DECLARATION = 3, 11, 13, 49, 55, 60
_ENCODING, _SPECIFICATION, _TYPE, _LINKAGE_NAME = 62, 71, 73, 0x2007
_BOOLEAN, _FLOAT, _SIGNED, _UNSIGNED = 2, 4, (5, 6), (7, 8, 16)

_FLOAT_TYPES = {"float": "f32", "double": "f64", "_Float16": "f16", "__fp16": "f16", "__bf16": "bf16"}
# The classes of CUDA, HIP, PyTorch and CUTLASS that hold encodings in an integer.
_CLASS_PATTERNS = {
    r"__half(?:2|_raw|2_raw)?|Half|half_t": "f16",
    r"(?:__nv_|__hip_|hip_)bfloat16(?:2|_raw|2_raw)?|BFloat16|bfloat16_t": "bf16",
    r"__(?:nv|hip)_fp[48](?:x[24])?_(e\dm\d)(?:_(fnuz))?": r"\1\2",
    r"Float8_(e\dm\d)(?:(fnuz)|fnu?)?": r"\1\2",
    r"float_(e\dm\d)_t": r"\1",
}


class _TypeReader:
    """Describes the types among `entries`. The type None is `void`."""

    def __init__(self, entries: dict[int, DebugEntry]) -> None:
        self._entries = entries

    def get_attribute(self, entry: DebugEntry, name: int) -> int | str | None:
        """Return the attribute `name` of `entry`, or of the declaration that `entry` completes."""
        origin = entry.attributes.get(_SPECIFICATION) or entry.attributes.get(_ABSTRACT_ORIGIN)
        if name not in entry.attributes and isinstance(origin, int) and origin in self._entries:
            return self.get_attribute(self._entries[origin], name)
        return entry.attributes.get(name)

    def get_type(self, entry: DebugEntry | None) -> DebugEntry | None:
        return entry and self._entries.get(int(self.get_attribute(entry, _TYPE) or 0))

    def strip_aliases(self, entry: DebugEntry | None) -> tuple[DebugEntry | None, bool]:
        """Return the type `entry` without typedefs and qualifiers, and whether it is `const`."""
        is_const = False
        while entry and entry.tag in (_TYPEDEF, *_QUALIFIERS):
            is_const, entry = is_const or entry.tag == _CONST, self.get_type(entry)
        if entry and entry.tag == _ARRAY:
            is_const |= self.strip_aliases(self.get_type(entry))[1]
        return entry, is_const

    def format_type(self, entry: DebugEntry | None) -> str:
        if entry is None or _NAME in entry.attributes:
            return str(entry.attributes[_NAME]) if entry else "void"
        inner = self.format_type(self.get_type(entry))
        if entry.tag == _ARRAY:
            return inner + "".join(f"[{child.attributes.get(_COUNT, '')}]" for child in entry.children)
        if entry.tag in (_POINTER, *_REFERENCES):
            return f"{inner} {'*' if entry.tag == _POINTER else '&'}"
        if entry.tag not in _QUALIFIERS:
            return "an unnamed type"
        return f"const {inner}" if entry.tag == _CONST and not inner.endswith("*") else inner

    def describe_object(self, type_entry: DebugEntry | None) -> ValueType:
        """Return the type of an object. It has a format if it consists of elements of one format."""
        entry, _ = self.strip_aliases(type_entry)
        if entry is None:
            return ValueType("")
        if entry.tag == _ENUMERATION and (underlying := self.get_type(entry)):
            return self.describe_object(underlying)
        width = 8 * int(entry.attributes.get(_BYTE_SIZE, 0))
        if entry.tag == _ARRAY:
            element = self.describe_object(self.get_type(entry))
            count = math.prod(int(child.attributes.get(_COUNT, 0)) for child in entry.children)
            width = (element.width or 0) * count
            return ValueType("", element.format_name, element.element_count * count, width or None)
        format_name = None
        if entry.tag == _BASE_TYPE:
            format_name = _find_base_format(entry, width)
        elif entry.tag in (_STRUCT, _CLASS, _UNION):
            format_name = _find_library_format(entry) or self._find_member_format(entry, width)
        fmt = find_format(format_name) if format_name else None
        if not fmt or not width or width % fmt.width:
            return ValueType("", width=width or None)
        return ValueType("", fmt.name, width // fmt.width, width, entry.attributes.get(_ENCODING) == _BOOLEAN)

    def _find_member_format(self, entry: DebugEntry, width: int) -> str | None:
        """Return the format that all members of the class `entry` have, if they fill its `width` bits."""
        members = [
            child
            for child in entry.children
            if child.tag in (_MEMBER, _INHERITANCE) and _DECLARATION not in child.attributes
        ]
        types = [self.describe_object(self.get_type(member)) for member in members]
        if len({item.format_name for item in types}) != 1 or any(_BIT_SIZE in m.attributes for m in members):
            return None
        widths = [item.width or 0 for item in types]
        if (max(widths) if entry.tag == _UNION else sum(widths)) != width:
            return None
        # A class with one integer is usually a wrapper of the encoding of some other format.
        is_wrapper = len(types) == types[0].element_count == 1 and str(types[0].format_name)[0] in "us"
        return None if is_wrapper and members[0].tag == _MEMBER else types[0].format_name

    def build_parameter(self, name: str | None, storage_name: str, declared: DebugEntry | None) -> Parameter:
        entry, type_name = self.strip_aliases(declared)[0], self.format_type(declared)
        if not entry or entry.tag not in (_POINTER, *_REFERENCES):
            return Parameter(name, storage_name, self.describe_object(entry)._replace(name=type_name))
        pointee, is_const = self.strip_aliases(self.get_type(entry))
        value_type = self.describe_object(pointee)._replace(name=type_name)
        kind = "pointer" if entry.tag == _POINTER else "reference"
        return Parameter(name, storage_name, value_type, kind, is_const)  # type: ignore[arg-type]


def _find_base_format(entry: DebugEntry, width: int) -> str | None:
    encoding = entry.attributes.get(_ENCODING)
    if encoding == _FLOAT:
        return _FLOAT_TYPES.get(str(entry.attributes.get(_NAME)))
    return f"s{width}" if encoding in _SIGNED else f"u{width}" if encoding in (_BOOLEAN, *_UNSIGNED) else None


def _find_library_format(entry: DebugEntry) -> str | None:
    name = str(entry.attributes.get(_NAME, ""))
    if name == "__nv_fp4_e2m1" or name == "float_e2m1_t":  # one element in a byte, with padding
        return None
    matches = ((re.fullmatch(pattern, name), template) for pattern, template in _CLASS_PATTERNS.items())
    return next((match.expand(template) for match, template in matches if match), None)


def _list_parameter_entries(function: DebugEntry) -> list[DebugEntry]:
    groups = (child.children if child.tag == _PARAMETER_PACK else [child] for child in function.children)
    return [entry for group in groups for entry in group if entry.tag == _PARAMETER]


def _find_types(entries: dict[int, DebugEntry], reader: _TypeReader) -> list[DebugEntry | None]:
    """Return the types of the entry's result and parameters, from the variables of the generated text."""
    variables = {entry.attributes.get(_NAME): entry for entry in entries.values() if entry.tag == _VARIABLE}
    boxed_variable = variables.get("isa_sim_boxed_types")
    pointer = reader.strip_aliases(reader.get_type(boxed_variable or variables.get("isa_sim_entry")))[0]
    if not (function_type := reader.strip_aliases(reader.get_type(pointer))[0]):
        return []
    types = [reader.get_type(entry) for entry in _list_parameter_entries(function_type)]
    if not boxed_variable:
        return [reader.get_type(function_type), *types]
    boxes = (reader.strip_aliases(entry)[0] for entry in types)
    return [reader.get_type(box) if box and box.tag == _POINTER else box for box in boxes]


def _iter_name_lists(
    entries: dict[int, DebugEntry], reader: _TypeReader, symbol: str, entry_name: str
) -> Iterator[tuple[int | str | None, ...]]:
    """Yield the parameter names of `symbol` or, for a generated caller, of each overload of `entry_name`."""
    base_name = re.split("[<(]", entry_name)[0].rpartition("::")[2].strip()
    for entry in entries.values():
        if entry.tag != _SUBPROGRAM or _DECLARATION in entry.attributes:
            continue
        name = str(reader.get_attribute(entry, _NAME))
        if (
            name.partition("<")[0] == base_name
            if "isa_sim_call" in symbol
            else symbol == (reader.get_attribute(entry, _LINKAGE_NAME) or name)
        ):
            yield tuple(reader.get_attribute(item, _NAME) for item in _list_parameter_entries(entry))


def read_signature(assembly: str, symbol: str, entry_name: str) -> Signature | None:
    """Return the signature of the function `symbol` in `assembly`, which the user calls `entry_name`."""
    entries = read_debug_entries(assembly)
    reader = _TypeReader(entries)
    if not (types := _find_types(entries, reader)):
        return None
    result, count = reader.build_parameter(None, "ret", types[0]), len(types) - 1
    result_entry = reader.strip_aliases(types[0])[0]
    may_have_result_pointer = bool(result_entry and result_entry.tag in (_STRUCT, _CLASS, _UNION))
    name_lists = {
        names[len(names) - count :]
        for names in _iter_name_lists(entries, reader, symbol, entry_name)
        if len(names) == count or (may_have_result_pointer and len(names) == count + 1 and not names[0])
    }
    names = name_lists.pop() if len(name_lists) == 1 else (None,) * count
    parameters = [
        reader.build_parameter(str(name) if name and names.count(name) == 1 else None, f"arg{index}", entry)
        for index, (name, entry) in enumerate(zip(names, types[1:], strict=True))
    ]
    return Signature(entry_name, (*parameters, *[result] * (result.value_type.name != "void")))
