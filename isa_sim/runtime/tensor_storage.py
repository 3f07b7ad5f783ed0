"""The representation of each number format in a PyTorch tensor.

A tensor has the PyTorch dtype of its format. Without such a dtype, it holds the values of an integer format,
and the encodings of any other format.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from isa_sim.backends.kernel_runner import Array
from isa_sim.ir.integers import all_ones
from isa_sim.numbers.formats import FLOAT_FORMATS, FloatFormat, Format, IntegerFormat, is_raw
from isa_sim.runtime.array_storage import get_storage
from isa_sim.runtime.tensors import (
    PACKED_FP4_NAME,
    Tensor,
    find_torch_dtype,
    get_dtype_name,
    read_tensor,
    wrap_array,
)
from isa_sim.support.errors import Error

if TYPE_CHECKING:  # `convert` does not need the claim language
    from isa_sim.claims.ports import Port

_PACKED_WIDTHS = (1, 2, 4)


@cache
def get_tensor_dtype(fmt: Format) -> Any:
    """Return the `torch.dtype` of the tensors that hold elements of `fmt`."""
    is_signed = isinstance(fmt, IntegerFormat) and fmt.min < 0 and get_storage(fmt).dtype_name
    return find_torch_dtype(get_storage(fmt).dtype_name) or find_torch_dtype("int8" if is_signed else "uint8")


def to_tensor(array: Array, fmt: Format, device: Any = None) -> Tensor:
    """Return the writable `array`, which has the array type of `fmt`, as a tensor on `device`."""
    dtype_name = get_storage(fmt).dtype_name
    if dtype_name is None:  # raw bytes get an additional last dimension
        array = array[..., np.newaxis].view(np.uint8)
    elif dtype_name in ("int2", "int4"):  # ml_dtypes does not sign-extend them
        array = array.astype(np.int8)
    return wrap_array(array, get_tensor_dtype(fmt), device)


def pack_fp4(array: Array, device: Any) -> Tensor:
    """Return the e2m1 `array` as a `float4_e2m1fn_x2` tensor, in which an even index is a low nibble."""
    words = np.ascontiguousarray(array).view(np.uint16)
    return wrap_array((words | words >> 4).astype(np.uint8), find_torch_dtype(PACKED_FP4_NAME), device)


def _unpack_elements(words: Array, fmt: Format) -> Array:
    """Split the last dimension of `words` into elements of `fmt`, starting at the least significant bit."""
    raw_bytes, storage = np.ascontiguousarray(words).view(np.uint8), get_storage(fmt)
    count = 8 // fmt.width
    encodings = np.empty((*raw_bytes.shape[:-1], raw_bytes.shape[-1] * count), np.uint8)
    for index in range(count):
        encodings[..., index::count] = raw_bytes >> index * fmt.width & all_ones(fmt.width)
    if storage.element_bytes > 1:
        encodings = encodings.astype(f"u{storage.element_bytes}")
    return storage.to_stored_bits(encodings).view(storage.dtype)


def read_values(tensor: Tensor, label: str) -> Array:
    """Return an array with the values of `tensor`. `label` names the argument in an error."""
    array, dtype_name = read_tensor(tensor, label), get_dtype_name(tensor.dtype)
    if dtype_name == PACKED_FP4_NAME:
        return _unpack_elements(array, FLOAT_FORMATS["e2m1"])
    if dtype_name == "bool":
        return array.view(np.uint8)
    if array.dtype.kind == "u" and dtype_name != f"uint{8 * array.itemsize}":
        raise Error(
            f"{label} has the unsupported dtype {tensor.dtype}",
            hint=f"Pass its encodings, with `view(torch.{array.dtype})`.",
        )
    return array


def _is_packed(port: Port, tensor: Tensor, array: Array) -> bool:
    """Return whether the integers in `array`, read from `tensor`, each hold several elements of `port`."""
    width, bit_count = port.format.width, 8 * array.itemsize
    if width not in _PACKED_WIDTHS or not port.shape or not array.ndim or array.dtype.kind not in "iu":
        return False
    if get_dtype_name(tensor.dtype) == "bool" or array.shape[-len(port.shape) :] == port.shape:
        return False
    has_packed_rows = array.shape[-1] * bit_count == port.column_count * width
    is_whole_buffer = port.is_buffer and array.size * bit_count == port.width
    return is_whole_buffer or has_packed_rows


def read_port_values(port: Port, tensor: Tensor, label: str) -> Array:
    """Return the values of `tensor` for `port`. Packed elements and encodings get the port's array type."""
    fmt, storage = port.format, get_storage(port.format)
    array = read_values(tensor, label)
    if _is_packed(port, tensor, array):
        return _unpack_elements(array, fmt)
    if storage.dtype_name is None:
        has_byte_dimension = array.dtype == np.uint8 and array.shape[-1:] == (storage.element_bytes,)
        return np.ascontiguousarray(array).view(storage.dtype)[..., 0] if has_byte_dimension else array
    if is_raw(fmt) and array.dtype.kind == "i" and 8 * array.itemsize == fmt.width:
        return array.view(storage.dtype)  # PyTorch code keeps raw bits in signed integers
    if isinstance(fmt, FloatFormat) and array.dtype == np.uint8 and get_tensor_dtype(fmt) is tensor.dtype:
        if array.size and (max_byte := int(array.max())) >> fmt.width:
            raise Error(
                f"{label} contains the byte {max_byte:#x}, "
                f"which does not fit in the {fmt.width} bits of {fmt.name}"
            )
        return array.view(storage.dtype)
    return array


def read_input_tensor(port: Port, tensor: Tensor) -> Array:
    """Return `tensor` as an array for the input `port`, or raise `Error` if its dtype does not match."""
    fmt, storage = port.format, get_storage(port.format)
    array = read_port_values(port, tensor, f"`{port.name}`")
    if isinstance(fmt, IntegerFormat) and storage.dtype_name and array.dtype.kind in "iu":
        return array  # `validate_array` checks the range
    if array.dtype != storage.dtype:
        dtype = get_tensor_dtype(fmt)
        has_own_dtype = isinstance(fmt, IntegerFormat) or get_dtype_name(dtype) != "uint8"
        contents = f" with a last dimension of {storage.element_bytes} bytes" * (not storage.dtype_name)
        raise Error(
            f"`{port.name}` has format {fmt.name}, which takes a tensor of {dtype}"
            f"{contents or ' encodings' * (not has_own_dtype)}, got {tensor.dtype}",
            hint="Round the values with `isa_sim.convert` or `to`, or use `view` if they are encodings.",
        )
    return array
