"""Hints for a counterexample that the declaration of a port causes, rather than the program."""

from collections.abc import Iterator, Mapping

from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import CLAIM_ORIGIN, Port
from isa_sim.ir.integers import Int
from isa_sim.numbers.formats import IntegerFormat


def iter_input_hints(bindings: PortBindings, support: Mapping[Int, int]) -> Iterator[str]:
    """Yield hints about the variables on which a failure depends. `support` has their demanded bits."""
    open_masks = {node.variable.name: mask for node, mask in support.items() if node.variable.kind == "open"}
    for port in bindings.inputs:
        if port.is_buffer or not port.has_explicit_storage:
            continue
        storage, name = bindings.register_slices[port], port.declared_storage
        if any(
            open_masks.get(field.register.name, 0) >> field.low_bit >> max(0, port.width - offset)
            & (1 << max(0, min(field.width, offset + field.width - port.width))) - 1
            for field, offset in storage.iter_field_offsets()
        ):
            hint = (
                f"bits {port.width} to {storage.width - 1} of `{name}` are unspecified, "
                f"because `{port.name}` has only {port.width} bits"
            )
            if not port.shape and len(port.storage_names) == 1:
                value = port.name if isinstance(port.format, IntegerFormat) else f"bits({port.name})"
                hint += (
                    f"; to set them, write `in {port.name}: {port.format.name}` and `set {name} = {value}`"
                )
            yield hint
        elif _is_unnamed_integer(port) and bindings.get_input_encoding(port, 0) in support:
            yield (
                f"no clause restricts the parameter `{port.name}`, so it can have any value; "
                f"to fix it, add `set {port.name} = VALUE`"
            )


def _is_unnamed_integer(port: Port) -> bool:
    return isinstance(port.format, IntegerFormat) and not port.shape and port.is_implicit


def iter_fault_hints(bindings: PortBindings, message: str) -> Iterator[str]:
    """Yield a hint for each inferred buffer that the `message` of an out-of-bounds access names."""
    for port in bindings.regions:
        origins = dict(port.inferred_parts)
        if f"`{port.name}`" not in message or "out-of-bounds" not in message:
            continue
        if port.is_input and "direction" in origins and "store" in message:
            yield f"`{port.name}` was inferred to be an input; if it is an output, add `out {port.name}`"
        elif origins.get("size") == CLAIM_ORIGIN or ("format" in origins and not port.shape):
            shape_text = "[ROWS, COLUMNS]" if len(port.shape) == 2 else "[N]"
            yield (
                f"`{port.name}` has only the elements that the claim needs; "
                f"if it is larger, state its size as in `{port.format_clause(shape_text=shape_text)}`"
            )
