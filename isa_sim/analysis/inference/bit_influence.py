"""Execution of a program on raw bit vectors, to measure which input bits influence which output bits."""

import numpy as np
import numpy.typing as npt

from isa_sim.backends.kernel_runner import KernelRunner
from isa_sim.backends.row_function import RowFunction, RowLayout
from isa_sim.claims.obligations import SymbolicResult
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.ir.bits import concatenate_bits, extract_bits
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import build_constant
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.support import limits
from isa_sim.verifier.sampling import EncodingArray

BitArray = npt.NDArray[np.uint8]  # one bit per item; a row is the concatenation of the ports
MAX_PORT_BITS = 4096
_TRIAL_COUNT = 24


def unpack_bits(encodings: EncodingArray, width: int) -> BitArray:
    """Split each of `encodings` into its low `width` bits, least significant first, along a new axis."""
    return (encodings[..., None] >> np.arange(width, dtype=np.uint64) & np.uint64(1)).astype(np.uint8)


def pack_bits(bits: BitArray) -> EncodingArray:
    """Combine the last axis of `bits`, least significant first, into encodings."""
    return (bits.astype(np.uint64) << np.arange(bits.shape[-1], dtype=np.uint64)).sum(-1, np.uint64)


class BitFunction:
    """A program as a function from input bits to output bits, independent of the port formats.

    Unspecified values have their defaults. That is sound because every inferred claim is verified afterward.
    """

    def __init__(self, bindings: PortBindings, result: SymbolicResult) -> None:
        self.input_width, self.output_width = (
            sum(port.width for port in ports) for ports in (bindings.inputs, bindings.outputs)
        )
        limits.check_limit(
            max(self.input_width, self.output_width), MAX_PORT_BITS, "input or output bits for `infer`"
        )
        self._wave_size = bindings.code.wave_size
        input_row, output_row = (
            RowLayout(-(-width // 32), 4) for width in (self.input_width, self.output_width)
        )
        input_bits = concatenate_bits(
            (input_row.read_element(1, index), 32) for index in range(input_row.element_count)
        )
        output_bits = concatenate_bits(
            (encoding, port.format.width) for port in bindings.outputs for encoding in result.outputs[port]
        )
        reads, offset = (
            {node: build_constant(node.variable.default) for node in find_variables([output_bits])},
            0,
        )
        for port in bindings.inputs:
            for index in range(port.element_count):
                reads[bindings.get_input_encoding(port, index)] = extract_bits(
                    input_bits, offset, port.format.width
                )
                offset += port.format.width
        words = [extract_bits(output_bits, 32 * index, 32) for index in range(output_row.element_count)]
        self._runner = KernelRunner(RowFunction([input_row], [(output_row, substitute_nodes(words, reads))]))

    def __call__(self, rows: BitArray) -> BitArray:
        input_bytes, output_bytes = self._runner.row_function.row_bytes
        padding = (0, -len(rows) % self._wave_size), (0, 8 * input_bytes - self.input_width)
        inputs = np.ascontiguousarray(np.packbits(np.pad(rows, padding), axis=1, bitorder="little"))
        outputs = np.empty((len(inputs), output_bytes), np.uint8)
        self._runner.run_rows(len(inputs), [inputs, outputs], "interpreter")
        return np.unpackbits(outputs[: len(rows)], axis=1, count=self.output_width, bitorder="little")

    def measure_influence(self) -> npt.NDArray[np.bool_]:
        """Return a matrix whose entry (i, j) is whether flipping input bit i changed output bit j."""
        rng = np.random.default_rng(0)
        influence = np.zeros((self.input_width, self.output_width), bool)
        flips = np.eye(self.input_width + 1, self.input_width, dtype=np.uint8)
        for trial in range(_TRIAL_COUNT):
            # Bytes near 0x40 encode values near 1 in every float format, where most bits affect the result.
            near_one = unpack_bits(rng.integers(0x3E, 0x42, -(-self.input_width // 8), np.uint64), 8).ravel()
            random_bits = rng.random(self.input_width) < (0.5, 0.5, 0.1)[trial % 3]
            outputs = self(flips ^ random_bits ^ near_one[: self.input_width] * (trial % 6 == 5))
            influence |= outputs[:-1] != outputs[-1]
        return influence
