"""Validates the input arrays of a run, and binds them to the program's input variables."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from isa_sim.backends.kernel_runner import Array
from isa_sim.backends.row_function import RowLayout
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int, build_constant
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.runtime.array_storage import get_storage
from isa_sim.runtime.tensor_storage import read_input_tensor
from isa_sim.runtime.tensors import is_tensor
from isa_sim.support.errors import Error, format_suggestion


def get_row_layout(port: Port) -> RowLayout:
    return RowLayout(port.element_count, get_storage(port.format).element_bytes)


def allocate_port_array(port: Port, row_count: int) -> Array:
    return np.empty((row_count, *port.shape), get_storage(port.format).dtype)


def read_input(port: Port, value: object) -> Array:
    """Return the array, tensor or Python `value` as a contiguous array with the array type of `port`."""
    value = read_input_tensor(port, value) if is_tensor(value) else value
    return get_storage(port.format).validate_array(value, f"`{port.name}`")


def is_single_buffer(port: Port, array: Array) -> bool:
    """Return whether `array` has the elements of one row of `port`, in any shape but the transposed one."""
    is_transposed = array.shape != port.shape and array.shape == port.shape[::-1] and 1 not in port.shape
    return array.size == port.element_count and not is_transposed


def read_inputs(bindings: PortBindings, arguments: Mapping[str, object]) -> list[Array]:
    """Return the value in `arguments` of each input port of `bindings`, with its shape not yet validated."""
    names = [port.name for port in bindings.inputs]
    for name in arguments.keys() - names:
        raise Error(f"unknown input `{name}`", hint=format_suggestion(name, names))
    arrays = []
    for port in bindings.inputs:
        if port.name not in arguments:
            raise Error(f"missing value for input `{port.name}`", port.clause.body.location)
        arrays.append(read_input(port, arguments[port.name]))
    return arrays


def _has_row_axis(port: Port, array: Array) -> bool:
    return array.ndim > 0 and array.shape[1:] == port.shape


def is_single_launch(bindings: PortBindings, arrays: list[Array]) -> bool:
    """Return whether the inputs `arrays` are the buffers of one launch, and not rows of several."""
    return (
        bool(bindings.code.launch)
        and not all(map(_has_row_axis, bindings.inputs, arrays))
        and all(map(is_single_buffer, bindings.inputs, arrays))
    )


def validate_inputs(bindings: PortBindings, arguments: Mapping[str, object]) -> tuple[int, list[Array]]:
    """Return the row count, and the array in `arguments` for each input port of `bindings`."""
    arrays = read_inputs(bindings, arguments)
    return count_rows(bindings, arrays), arrays


def count_rows(bindings: PortBindings, arrays: list[Array]) -> int:
    """Return the row count of `arrays`, or raise `Error` if they do not fit the input ports of `bindings`."""
    names, is_launch = [port.name for port in bindings.inputs], bool(bindings.code.launch)
    mismatches = [pair for pair in zip(bindings.inputs, arrays, strict=True) if not _has_row_axis(*pair)]
    if mismatches:
        port, array = min(mismatches, key=lambda pair: is_launch and is_single_buffer(*pair))
        if is_launch and is_single_buffer(port, array):  # another input does not belong to a single launch
            pairs = zip(bindings.inputs, arrays, strict=True)
            other_port, other_array = next(pair for pair in pairs if not is_single_buffer(*pair))
            hint = f"`{other_port.name}` has shape {other_array.shape}, which is {len(other_array)} launches."
        else:
            hint = f"For one launch, pass its elements in shape {port.shape}." if is_launch else ""
        expected_shape = ", ".join(["n", *map(str, port.shape)]) + "," * (not port.shape)
        message = f"`{port.name}` must have shape ({expected_shape}) for n runs, got {array.shape}"
        raise Error(message, hint=hint or None)
    if len({len(array) for array in arrays}) > 1:
        row_counts = ", ".join(
            f"{len(array)} for `{name}`" for name, array in zip(names, arrays, strict=True)
        )
        raise Error(f"all inputs must have the same number of rows, got {row_counts}")
    for port, array in zip(bindings.inputs, arrays, strict=True):
        if port.element_count and any(
            field.register.uniform for field in bindings.register_slices[port].fields
        ):
            _check_uniform_input(port, array, bindings.code.wave_size)
    return len(arrays[0]) if arrays else 1


def _check_uniform_input(port: Port, array: Array, wave_size: int) -> None:
    raw_rows = array.view(np.uint8).reshape(len(array), get_row_layout(port).byte_count)
    if (raw_rows != np.repeat(raw_rows[::wave_size], wave_size, axis=0)[: len(raw_rows)]).any():
        raise Error(
            f"`{port.name}` is stored in or addressed by a scalar register, so each wave of {wave_size} rows "
            "must share one value of it"
        )


def substitute_row_reads(
    bindings: PortBindings, roots: Iterable[Int], get_unspecified_value: Callable[[Int], int] | None = None
) -> list[Int]:
    """Return `roots` with each input variable of `bindings` replaced by a read of its array element.

    Each unspecified variable is replaced by the result of `get_unspecified_value`, or else by its default.
    """
    roots = list(roots)
    variables = [node for node in find_variables(roots) if node.variable.kind != "internal"]
    replacements = {
        node: build_constant(get_unspecified_value(node) if get_unspecified_value else node.variable.default)
        for node in variables
    }
    used_port_names = {
        node.variable.name.partition("[")[0] for node in variables if node.variable.kind == "input"
    }
    for array_number, port in enumerate(bindings.inputs, 1):
        row, storage = get_row_layout(port), get_storage(port.format)
        for index in range(port.element_count if port.name in used_port_names else 0):
            replacements[bindings.get_input_encoding(port, index)] = storage.to_encoding(
                row.read_element(array_number, index)
            )
    return substitute_nodes(roots, replacements)
