"""Generates the test inputs for a device."""

from collections.abc import Sequence

import numpy as np

from isa_sim.backends.kernel_runner import Array, KernelRunner
from isa_sim.backends.row_function import RowFunction
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.hardware.harness import Harness
from isa_sim.ir.integers import all_ones
from isa_sim.runtime.array_storage import get_storage
from isa_sim.runtime.inputs import get_row_layout, substitute_row_reads
from isa_sim.verifier.sampling import generate_corner_cases


def generate_edge_case_inputs(bindings: PortBindings, row_count: int) -> list[Array]:
    """Return `row_count` rows of edge cases and random values for each input port of `bindings`.

    The seed is the port's index, so programs with the same port types get the same arrays, which a recording
    stores only once.
    """
    arrays = []
    for port_index, port in enumerate(bindings.inputs):
        storage, width, rng = get_storage(port.format), port.format.width, np.random.default_rng(port_index)
        count = row_count * port.element_count
        chunks = [
            generate_corner_cases(min(64, width - low_bit), port.format, count, rng)
            for low_bit in range(0, width, 64)
        ]
        chunks[0] = storage.to_stored_bits(chunks[0])
        raw_bytes = np.stack(chunks, axis=1).view(np.uint8)[:, : storage.element_bytes]
        arrays.append(np.ascontiguousarray(raw_bytes).view(storage.dtype).reshape(row_count, *port.shape))
    for array in arrays[1:]:  # make the operands equal in every 16th row
        if array.dtype == arrays[0].dtype and array.shape == arrays[0].shape:
            array[5::16] = arrays[0][5::16]
    for port, array in zip(bindings.inputs, arrays, strict=True):
        if port.element_count and bindings.get_input_encoding(port, 0).variable.uniform:
            array[:] = np.repeat(array[:: bindings.code.wave_size], bindings.code.wave_size, axis=0)[
                :row_count
            ]
    return arrays


def decode_input_indices(ports: Sequence[Port], input_indices: Array) -> list[Array]:
    """Split each of `input_indices` into the values of `ports`. The first port takes the lowest bits."""
    arrays, bit_offset = [], 0
    for port in ports:
        storage, width = get_storage(port.format), port.format.width
        shifts = bit_offset + width * np.arange(port.element_count, dtype=np.uint64)
        encodings = storage.to_stored_bits(
            input_indices.astype(np.uint64)[:, None] >> shifts & np.uint64(all_ones(width))
        )
        arrays.append(
            encodings.astype(f"u{storage.element_bytes}")
            .view(storage.dtype)
            .reshape(len(input_indices), *port.shape)
        )
        bit_offset += port.width
    return arrays


def build_initial_rows(harness: Harness, inputs: Sequence[Array], row_count: int) -> Array:
    """Return the contents of `row_count` rows of `harness` before the kernel runs on `inputs`."""
    bindings, words = harness.program.bindings, np.empty((row_count, harness.row.element_count), np.uint32)
    row_function = RowFunction(
        [*map(get_row_layout, bindings.inputs)],
        [(harness.row, substitute_row_reads(bindings, harness.initial_words))],
    )
    KernelRunner(row_function).run_rows(row_count, [*inputs, words], "interpreter")
    return words
