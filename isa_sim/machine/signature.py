"""The names and types of the parameters of a program's entry, from which ports are inferred."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple


class ValueType(NamedTuple):
    """The type of a value, or of the object that a pointer refers to."""

    name: str  # as shown in messages, such as `const float4 *`
    format_name: str | None = None  # of each element; None if the type does not determine it
    element_count: int = 1  # such as 4 for `float4`
    width: int | None = None  # in bits; None if it is unknown, as for `void`
    is_bool: bool = False


def combine_types(types: Sequence[ValueType | None]) -> ValueType | None:
    """Return the type of the concatenation of values of `types`, or None unless they are all equal."""
    first, count = types[0], len(types)
    if first is None or len(set(types)) > 1:
        return None
    return first._replace(
        element_count=first.element_count * count, width=first.width and first.width * count
    )


class Parameter(NamedTuple):
    """A parameter or the result of the entry."""

    name: str | None  # None for the result, and for a parameter without a name
    storage_name: str  # such as `arg0` or `ret`
    value_type: ValueType
    # `unknown` is a parameter without a type, which is a pointer if its port is an array.
    kind: Literal["value", "pointer", "reference", "unknown"] = "value"
    is_const: bool = False  # whether the object that a pointer or a reference refers to is read-only


class Signature(NamedTuple):
    """The `parameters` of the entry `function_name`, followed by its result if it has one."""

    function_name: str
    parameters: tuple[Parameter, ...]
    is_assembly: bool = False  # if so, a `set` clause gives a parameter bits instead of a value
    aliases: Mapping[str, Parameter] = {}  # further storage names
    constants: Mapping[str, str] = {}  # the literal of each parameter that is fixed at compile time
