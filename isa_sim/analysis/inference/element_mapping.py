"""Partitions of the ports into elements such that each output element depends on one input element."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from isa_sim.analysis.inference.bit_influence import BitFunction, pack_bits, unpack_bits
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.numbers.formats import FLOAT_FORMATS, UE5M3
from isa_sim.verifier.sampling import EncodingArray, generate_corner_cases

_INPUT_WIDTHS = (1, 2, 3, 4, 5, 6, 8, 16, 32, 64)
_OUTPUT_WIDTHS = (8, 16, 32, 64, 4, 6)
_SAMPLE_COUNT = 1024
_MAX_GROUPS = 4


class PortElement(NamedTuple):
    """One element of a partitioned port."""

    port: Port
    element_index: int  # within the port
    bit_offset: int  # within the concatenation of all input ports or all output ports


def _partition_ports(ports: Sequence[Port], width: int) -> list[PortElement]:
    """Split `ports` into elements of `width` bits."""
    port_offsets = np.cumsum([0, *(port.width for port in ports)]).tolist()
    return [
        PortElement(port, index, port_offset + index * width)
        for port, port_offset in zip(ports, port_offsets, strict=False)
        for index in range(port.width // width)
    ]


@dataclass(frozen=True)
class ElementMapping:
    """A choice of element widths, with the input element that each output element depends on."""

    bit_function: BitFunction
    input_width: int  # of one element
    output_width: int  # of one element
    input_elements: list[PortElement]  # parallel to `output_elements`
    output_elements: list[PortElement]
    order: list[int]  # the index of each of `input_elements` among the elements of all input ports

    @cached_property
    def ports(self) -> list[Port]:
        return list(dict.fromkeys(element.port for element in self.input_elements + self.output_elements))

    @property
    def output_ports(self) -> list[Port]:
        return [port for port in self.ports if not port.is_input]

    def _get_element_width(self, port: Port) -> int:
        return self.input_width if port.is_input else self.output_width

    @property
    def has_declared_widths(self) -> bool:
        return all(port.format.width == self._get_element_width(port) for port in self.ports)

    def get_port_shape(self, port: Port) -> tuple[int, ...]:
        """Return the shape of `port` for the element width of this mapping."""
        if port.format.width == self._get_element_width(port):
            return port.shape
        count = port.width // self._get_element_width(port)
        return (port.row_count, count // port.row_count) if len(port.shape) == 2 else (count,) * (count > 1)

    def compute_outputs(self, encodings: EncodingArray) -> EncodingArray:
        """Run the program once for each of `encodings`, with that value in every mapped input element.

        The result has a row per encoding and a column per output element.
        """
        rows = np.zeros((len(encodings), self.bit_function.input_width), np.uint8)
        bits = unpack_bits(encodings, self.input_width)
        for offset in {element.bit_offset for element in self.input_elements}:
            rows[:, offset : offset + self.input_width] = bits
        output_bits = self.bit_function(rows)
        return np.stack(
            [
                pack_bits(output_bits[:, element.bit_offset : element.bit_offset + self.output_width])
                for element in self.output_elements
            ],
            1,
        )

    @cached_property
    def _samples(self) -> tuple[EncodingArray, EncodingArray]:
        """Input encodings and their outputs: all encodings of up to 8 bits, otherwise corner cases."""
        encodings = np.arange(1 << min(self.input_width, 8), dtype=np.uint64)
        if self.input_width > 8:
            rng = np.random.default_rng(0)
            formats = [
                None,
                *(
                    fmt
                    for fmt in (*FLOAT_FORMATS.values(), UE5M3)
                    if fmt.width == self.input_width and not fmt.padding
                ),
            ]
            encodings = np.unique(
                [generate_corner_cases(self.input_width, fmt, _SAMPLE_COUNT, rng) for fmt in formats]
            )
        return encodings, self.compute_outputs(encodings)

    @cached_property
    def groups(self) -> list[list[int]]:
        """The indices of the output elements, grouped by identical sampled outputs, largest group first."""
        indices_by_outputs: dict[bytes, list[int]] = {}
        for index, column in enumerate(self._samples[1].T):
            indices_by_outputs.setdefault(column.tobytes(), []).append(index)
        return sorted(indices_by_outputs.values(), key=len, reverse=True)

    def get_samples(self, group: Sequence[int]) -> tuple[EncodingArray, EncodingArray]:
        """Return the sampled input encodings and the corresponding output encodings of `group`."""
        return self._samples[0], np.ascontiguousarray(self._samples[1][:, group[0]])

    def _format_element(self, port: Port, index: str) -> str:
        """Return the expression for the element of `port` at the flat `index`."""
        shape = self.get_port_shape(port)
        if len(shape) == 2:
            index = f"({index}) // {shape[1]}, ({index}) % {shape[1]}".replace("(i)", "i")
        return f"{port.name}[{index}]" if shape else port.name

    def iter_claim_operands(self, group: Sequence[int]) -> Iterator[tuple[str, str, str]]:
        """Yield the output expression, input expression and `for` suffix of each output port in `group`."""
        for port in self.output_ports:
            indices = [index for index, element in enumerate(self.output_elements) if element.port is port]
            group_indices, inputs = (
                [self.output_elements[index].element_index for index in indices if index in group],
                [self.input_elements[index] for index in indices],
            )
            input_port, order, shape = (
                inputs[0].port,
                [element.element_index for element in inputs],
                self.get_port_shape(port),
            )
            is_identity = order == list(range(len(order))) and bool(shape)
            if any(element.port is not input_port for element in inputs):
                texts = (self._format_element(item.port, str(item.element_index)) for item in inputs)
                input_text = f"[{', '.join(texts)}][i]"
            else:
                input_text = self._format_element(
                    input_port, "i" if is_identity else f"{order}[i]" if shape else str(order[0])
                )
            loops = ""
            if len(group_indices) < len(indices):
                loops = f" for i in {group_indices}"
            elif len(shape) == 2 or (is_identity and self.get_port_shape(input_port) not in (shape, ())):
                loops = f" for i in range({len(indices)})"
            if group_indices:
                yield self._format_element(port, "i"), input_text, loops


def iter_element_mappings(bindings: PortBindings, bit_function: BitFunction) -> Iterator[ElementMapping]:
    """Yield the mappings for the ports of `bindings` that match the bit influence of `bit_function`."""
    influence = bit_function.measure_influence()
    declared_widths = [
        [port.format.width for port in ports if port.format.width <= 64]
        for ports in (bindings.inputs, bindings.outputs)
    ]
    for output_width in dict.fromkeys([*_OUTPUT_WIDTHS, *declared_widths[1]]):
        if any(port.width % output_width for port in bindings.outputs):
            continue
        outputs = _partition_ports(bindings.outputs, output_width)
        dependencies = [
            np.flatnonzero(influence[:, element.bit_offset : element.bit_offset + output_width].any(1))
            for element in outputs
        ]
        if not all(map(len, dependencies)):
            continue
        for input_width in sorted({*_INPUT_WIDTHS, *declared_widths[0]}):
            inputs = _partition_ports(bindings.inputs, input_width)
            index_by_bit = {
                element.bit_offset + bit: index
                for index, element in enumerate(inputs)
                for bit in range(input_width)
            }
            order = [index_by_bit.get(int(bits[0]), -1) for bits in dependencies]
            if all(
                index == index_by_bit.get(int(bits[-1]))
                for index, bits in zip(order, dependencies, strict=True)
            ):
                mapping = ElementMapping(
                    bit_function,
                    input_width,
                    output_width,
                    [inputs[index] for index in order],
                    outputs,
                    order,
                )
                if len(mapping.groups) <= _MAX_GROUPS:
                    yield mapping
