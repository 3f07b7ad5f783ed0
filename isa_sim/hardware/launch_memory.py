"""Converts between port arrays and the bytes that a launch has on a device: its buffers and its arguments."""

from collections.abc import Mapping, Sequence

import numpy as np
import numpy.typing as npt

from isa_sim.backends.kernel_runner import Array, KernelRunner
from isa_sim.backends.row_function import RowFunction, RowLayout
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.hardware.launch_module import get_parameter_size
from isa_sim.ir.bits import extract_bits, insert_bits
from isa_sim.ir.integers import ZERO
from isa_sim.machine.memory import Region
from isa_sim.machine.operands import Register
from isa_sim.runtime.inputs import get_row_layout, substitute_row_reads
from isa_sim.runtime.port_buffers import pack_buffer, unpack_buffer
from isa_sim.support.errors import Error

ByteArray = npt.NDArray[np.uint8]
# The initial value of the bytes that no input covers. It is not zero, so that a missing store of zero shows.
_FILL_BYTE = 0xA5


def _view_port_rows(bindings: PortBindings, port: Port, buffer: ByteArray) -> ByteArray:
    """Return the rows of `port` as a view of `buffer`, which holds its region with the padding."""
    region = bindings.regions[port]
    start = bindings.get_port_address(port) - region.address
    pitch = region.stride if region.row_count > 1 else bindings.get_row_pitch(port)
    return np.lib.stride_tricks.as_strided(buffer[start:], (1, port.row_count, port.row_bytes), (0, pitch, 1))


def pack_region(bindings: PortBindings, region: Region, inputs: Sequence[Array], row: int) -> ByteArray:
    """Return the initial bytes of `region` for the launch at index `row` of `inputs`."""
    buffer = np.full(region.end - region.address, _FILL_BYTE, np.uint8)
    for port, array in zip(bindings.inputs, inputs, strict=True):
        if bindings.regions.get(port) is region:
            _view_port_rows(bindings, port, buffer)[:] = pack_buffer(port, array[row : row + 1])
    return buffer


def unpack_port(bindings: PortBindings, port: Port, buffer: ByteArray) -> Array:
    """Return one row with the elements of `port` in `buffer`, which holds the bytes of its region."""
    return unpack_buffer(port, _view_port_rows(bindings, port, buffer))


def build_arguments(
    bindings: PortBindings,
    parameters: Sequence[Register],
    addresses: Mapping[Region, int],
    inputs: Sequence[Array],
    row_count: int,
) -> list[ByteArray]:
    """Return `row_count` rows with the bytes of each of `parameters`, for buffers at `addresses`."""
    values = {register: bindings.get_initial_value(register) for register in parameters}
    pointer_ports = {region: port for port, region in bindings.regions.items() if region in addresses}
    for region, port in pointer_ports.items():
        pointer = bindings.register_slices[port]
        if pointer.width != 64:
            message = f"the address of buffer `{port.name}` needs 64 bits on a device, got {pointer.width}"
            raise Error(message, port.storage_names[0].location)
        for field, bit_offset in pointer.iter_field_offsets():
            part = extract_bits(ZERO + addresses[region], bit_offset, field.width)
            values[field.register] = insert_bits(values[field.register], part, field.low_bit, field.width)
    outputs = [
        (
            RowLayout(size, 1),
            substitute_row_reads(bindings, [extract_bits(value, 8 * index, 8) for index in range(size)]),
        )
        for register, value in values.items()
        for size in [get_parameter_size(register)]
    ]
    arguments = [np.empty((row_count, layout.byte_count), np.uint8) for layout, _ in outputs]
    if arguments:
        row_function = RowFunction([*map(get_row_layout, bindings.inputs)], outputs)
        KernelRunner(row_function).run_rows(row_count, [*inputs, *arguments], "interpreter")
    return arguments
