"""Converts between the array of a buffer port and the bytes of that buffer in memory."""

import math
from collections.abc import Iterator

import numpy as np

from isa_sim.backends.kernel_runner import Array
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.ir.integers import all_ones
from isa_sim.runtime.array_storage import get_storage


def get_buffer_view(bindings: PortBindings, port: Port, memory: Array, first_offset: int = 0) -> Array:
    """Return a view of the buffer of `port`, indexed by instance, row and byte.

    Each row of `memory` is an instance of the layout's bytes from `first_offset`.
    """
    return np.lib.stride_tricks.as_strided(
        memory[:, bindings.get_row_offset(port, 0) - first_offset :],
        (len(memory), port.row_count, port.row_bytes),
        (memory.strides[0], bindings.get_row_pitch(port) * memory.strides[1], memory.strides[1]),
    )


def build_row_mask(port: Port) -> Array:
    """Return a mask for one buffer row, in which the bits of the elements of `port` are set."""
    mask = np.full(port.row_bytes, 0xFF, np.uint8)
    mask[-1:] >>= -port.column_count * port.format.width % 8
    return mask


def _iter_byte_fields(port: Port, elements: Array, buffer: Array) -> Iterator[tuple[Array, Array, int]]:
    """Yield views of bytes of `elements`, of bytes of `buffer` that overlap them, and the distance in bits.

    The alignment of the elements repeats after at most 8 of them, so there are few views.
    """
    width = port.format.width
    period = 8 // math.gcd(width, 8)
    for column in range(min(period, port.column_count)):
        for element_byte in range(-(-width // 8)):
            source = elements[:, :, column::period, element_byte]
            start = column * width + 8 * element_byte
            for buffer_byte in range(start // 8, -(-min(start + 8, (column + 1) * width) // 8)):
                destination = buffer[:, :, buffer_byte :: period * width // 8][:, :, : source.shape[2]]
                yield source, destination, start - 8 * buffer_byte


def _shift_left(array: Array, distance: int) -> Array:
    return array << distance if distance >= 0 else array >> -distance


def pack_buffer(port: Port, array: Array) -> Array:
    """Return the elements of `array` packed into the buffer rows of `port`, possibly as a view."""
    storage, width = get_storage(port.format), port.format.width
    shape = (len(array), port.row_count, port.column_count, storage.element_bytes)
    encodings = (
        array
        if storage.stores_encodings or not storage.dtype_name
        else storage.to_encoding(array.view(f"u{storage.element_bytes}"))
    )
    elements = np.ascontiguousarray(encodings).reshape(-1).view(np.uint8).reshape(shape)
    if width == 8 * storage.element_bytes:
        return elements.reshape(*shape[:2], port.row_bytes)
    if not storage.dtype_name:
        elements = elements & _build_element_mask(port)
    buffer = np.zeros((*shape[:2], port.row_bytes), np.uint8)
    for source, destination, distance in _iter_byte_fields(port, elements, buffer):
        destination |= _shift_left(source, distance)
    return buffer


def _build_element_mask(port: Port) -> Array:
    element_bytes = get_storage(port.format).element_bytes
    return np.frombuffer(all_ones(port.format.width).to_bytes(element_bytes, "little"), np.uint8)


def unpack_encodings(port: Port, buffer: Array) -> Array:
    """Return the bytes of each encoding that is packed in `buffer`, as a flat array that may be a view."""
    element_bytes = get_storage(port.format).element_bytes
    if port.format.width == 8 * element_bytes:
        return np.ascontiguousarray(buffer).reshape(-1)
    elements = np.zeros((len(buffer), port.row_count, port.column_count, element_bytes), np.uint8)
    for destination, source, distance in _iter_byte_fields(port, elements, buffer):
        destination |= _shift_left(source, -distance)
    elements &= _build_element_mask(port)
    return elements.reshape(-1)


def unpack_buffer(port: Port, buffer: Array) -> Array:
    """Return the elements of `port` that are packed in the bytes of `buffer`, possibly as a view."""
    storage, raw_bytes = get_storage(port.format), unpack_encodings(port, buffer)
    stored_bits = (
        storage.to_stored_bits(raw_bytes.view(f"u{storage.element_bytes}"))
        if storage.dtype_name
        else raw_bytes
    )
    return stored_bits.view(storage.dtype).reshape(len(buffer), *port.shape)
