"""Conversion between encodings and the arrays that a reference function receives and returns."""

import numpy as np

from isa_sim.backends.kernel_runner import Array
from isa_sim.claims.ports import Port
from isa_sim.ir.integers import all_ones
from isa_sim.numbers.formats import Format, IntegerFormat
from isa_sim.runtime.array_storage import get_dtype_format, get_storage, has_float_dtype, to_array
from isa_sim.runtime.tensor_storage import read_port_values
from isa_sim.runtime.tensors import is_tensor
from isa_sim.support.errors import Error
from isa_sim.verifier.sampling import EncodingArray


def to_input_array(port: Port, encodings: EncodingArray) -> Array:
    """Convert `encodings` to an array with the dtype and shape that `Program.run` uses for `port`."""
    storage = get_storage(port.format)
    with np.errstate(over="ignore"):
        stored_bits = storage.to_stored_bits(encodings).astype(f"u{storage.element_bytes}")
    return stored_bits.view(storage.dtype).reshape(len(encodings), *port.shape)


def to_output_encodings(port: Port, value: object, row_count: int) -> tuple[Format, EncodingArray]:
    """Convert `value`, the reference's `row_count` rows for `port`, to a format and encodings.

    An array of any numeric dtype represents its exact values. If the port's format has no dtype, an array
    of its storage type contains encodings. The elements of a buffer can be grouped in any way within a row,
    and its rows can be concatenated.
    """
    description = f"the output `{port.name}` of `reference`"
    array = read_port_values(port, value, description) if is_tensor(value) else to_array(value, description)
    is_regrouped = (
        port.is_buffer
        and array.size == row_count * port.element_count
        and array.ndim
        and len(array) % row_count == 0
        and array.shape[1:] != port.shape[::-1]
    )
    if array.shape != (row_count, *port.shape) and not is_regrouped:
        raise Error(f"{description} has shape {array.shape}, expected {(row_count, *port.shape)}")
    has_dtype = isinstance(port.format, IntegerFormat) or has_float_dtype(port.format)
    is_encoded = not has_dtype and array.dtype == get_storage(port.format).dtype
    fmt = port.format if is_encoded else get_dtype_format(array.dtype)
    native_array = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    return fmt, native_array.view(f"u{array.itemsize}").reshape(row_count, -1).astype(np.uint64) & np.uint64(
        all_ones(fmt.width)
    )
