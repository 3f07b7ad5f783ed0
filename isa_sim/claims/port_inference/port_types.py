"""Inference of a port's format and shape from the type of its storage and from the claim."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from isa_sim.claims.port_inference.claim_usage import ClaimUsage
from isa_sim.claims.port_inference.index_extents import build_size_error, infer_shapes
from isa_sim.claims.port_inference.parameter_index import ParameterIndex
from isa_sim.claims.ports import CLAIM_ORIGIN, Port
from isa_sim.machine.signature import ValueType
from isa_sim.numbers.formats import Format, IntegerFormat, resolve_format
from isa_sim.support.errors import Error

TypeFinder = Callable[[Port], ValueType | None]


def infer_types(
    ports: Sequence[Port],
    index: ParameterIndex,
    find_type: TypeFinder,
    usage: ClaimUsage,
    custom_formats: dict[str, Format],
) -> list[Port]:
    """Return `ports` with their formats and shapes. `find_type` serves those that are not in `index`."""
    typed_ports, ranks, multiples = [], {}, {}
    for port in ports:
        rank, parameter = usage.get_rank(port.name), index.find_port_parameter(port)
        if not port.has_format or (rank and not port.shape):
            value_type = parameter.value_type if parameter else find_type(port)
            has_explicit_format = port.has_format
            is_pointer = port.is_buffer and not (parameter and parameter.kind == "reference")
            if is_pointer and not (port.shape or has_explicit_format or port.name in usage.uses):
                raise build_size_error(port, "no claim reads it")
            port = _infer_format(port, value_type, usage)
            if value_type and not (is_pointer and rank):
                port = _infer_fixed_shape(port, value_type, rank, has_explicit_format)
            if rank and not port.shape:
                ranks[port.name] = min(rank, 2)
                width = value_type.width if value_type and value_type.element_count > 1 else None
                multiples[port.name] = max(1, (width or 0) // port.format.width)
        typed_ports.append(port)
    shapes = infer_shapes(typed_ports, ranks, usage, custom_formats) if ranks else {}
    for name, (*rows, columns) in shapes.items():  # a buffer of vectors ends after a whole vector
        shapes[name] = (*rows, columns + -columns % multiples[name])
    return [
        replace(port, shape=shapes[port.name]).add_inferred_part("size", CLAIM_ORIGIN)
        if port.name in shapes
        else port
        for port in typed_ports
    ]


def _infer_format(port: Port, value_type: ValueType | None, usage: ClaimUsage) -> Port:
    """Return `port` with the format that its storage's `value_type` or the claim of `usage` determines."""
    if port.has_format:
        return port
    declared = resolve_format(value_type.format_name) if value_type and value_type.format_name else None
    rounded = [] if port.is_input else usage.list_result_formats(port.name)
    if value_type and declared:
        rounded = [fmt for fmt in rounded if _can_hold_encoding(declared, fmt)]
        if not rounded:
            return _set_format(port, declared, f"`{value_type.name}`")
    if value_type and len(rounded) == 1 and not _is_layout_certain(port, rounded[0], value_type, usage):
        reason = f"the claim rounds to {rounded[0].name}, but its type is `{value_type.name}`"
        raise _build_format_error(port, reason, [*rounded, *filter(None, [declared])])
    if len(rounded) == 1:
        return _set_format(port, rounded[0], CLAIM_ORIGIN)
    if rounded:
        reason = f"the claim rounds it to {' and to '.join(fmt.name for fmt in rounded)}"
    elif value_type and value_type.name:
        reason = f"its type `{value_type.name}` does not determine one"
    else:
        reason = "its storage has no type"
    if not rounded and not port.is_input:
        reason += ", and the claim does not equate it with a rounded value"
    raise _build_format_error(port, reason, rounded)


def _is_layout_certain(port: Port, fmt: Format, value_type: ValueType, usage: ClaimUsage) -> bool:
    """Return whether there is only one way to store the elements of `port`, in `fmt`, in `value_type`."""
    slot_width = (value_type.width or fmt.width) // value_type.element_count
    if slot_width == fmt.width or not (port.is_buffer or value_type.format_name):
        return True
    is_packed_word = not port.is_buffer and value_type.element_count == 1 and usage.get_rank(port.name) > 0
    return is_packed_word and slot_width % fmt.width == 0


def _can_hold_encoding(declared: Format, rounded: Format) -> bool:
    """Return whether storage of the format `declared` can be meant to hold the encodings of `rounded`."""
    if not isinstance(declared, IntegerFormat) or declared == rounded:
        return False
    if isinstance(rounded, IntegerFormat):
        return not declared.signed and declared.width == rounded.width
    return declared.width >= rounded.width


def _set_format(port: Port, fmt: Format, origin: str) -> Port:
    return replace(port, format=fmt, has_format=True).add_inferred_part("format", origin)


def _build_format_error(port: Port, reason: str, candidates: list[Format]) -> Error:
    names = [fmt.name for fmt in candidates] or ["FORMAT"]
    clauses = " or ".join(f"`{port.format_clause(name)}`" for name in names)
    message = f"cannot infer the format of `{port.name}`: {reason}"
    return Error(message, port.clause.body.location, f"State it in the clause {clauses}.")


def _infer_fixed_shape(port: Port, value_type: ValueType, rank: int, has_explicit_format: bool) -> Port:
    """Return `port`, which is one object of `value_type`, as an array if it has several elements.

    A port with an explicit format is a scalar unless the claim indexes it, which `rank` tells.
    """
    is_vector = not has_explicit_format and value_type.element_count > 1
    if port.shape or rank > 1 or not (rank or is_vector) or not value_type.width:
        return port
    count, remainder = divmod(value_type.width, port.format.width)
    if remainder or not count:
        return port
    return replace(port, shape=(count,)).add_inferred_part("size", f"`{value_type.name}`")
