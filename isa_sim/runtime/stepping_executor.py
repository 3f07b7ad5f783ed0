"""Runs a program on arrays with a `Stepper`. This handles loops, large buffers, faults and debugging."""

import copy
import itertools
from collections.abc import Callable, Collection, Sequence
from functools import cached_property

import numpy as np

from isa_sim.backends.kernel_runner import Array, KernelRunner
from isa_sim.backends.row_function import RowFunction, RowLayout
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.ir.bits import concatenate_bits
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int, all_ones, build_constant
from isa_sim.machine.operands import Register, RegisterField
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.runtime.array_storage import get_storage
from isa_sim.runtime.basic_blocks import BasicBlock, BasicBlocks, get_register_variable
from isa_sim.runtime.block_taint import MEMORY_TAINT, TaintInstrumentation, get_taint_register
from isa_sim.runtime.cross_block_choices import taint_cross_block_choices
from isa_sim.runtime.inputs import allocate_port_array, get_row_layout
from isa_sim.runtime.port_buffers import build_row_mask, get_buffer_view, pack_buffer, unpack_buffer
from isa_sim.runtime.stepper import LaneStates, Stepper
from isa_sim.runtime.taint import TaintedOutputs
from isa_sim.support import limits

_CHUNK_BYTES = 1 << 24  # the size of the lane state that is allocated at a time


class _RegisterVariables:
    """A read-only `RegisterAccess` that returns the variable of each register."""

    def read_register(self, register: Register) -> Int:
        return get_register_variable(register)

    read_pending_value = read_register

    def write_register(self, register: Register, value: Int) -> None:
        raise NotImplementedError


def _find_constant_registers(bindings: PortBindings, blocks: Collection[BasicBlock]) -> dict[Register, int]:
    """Return the registers that `blocks` read but never write, and that have a constant initial value.

    A constant MODE register avoids building the expressions for every mode.
    """
    written_registers = {register for block in blocks for register in block.registers}
    read_only_registers = {register for block in blocks for register in block.reads} - written_registers
    return {
        register: value.lo
        for register in read_only_registers
        if (value := bindings.get_initial_value(register)).is_const
    }


class SteppingExecutor:
    """Runs the program of `bindings` block by block in the interpreter.

    With `single_steps`, lanes can pause before any step, and taint is not tracked.
    """

    def __init__(self, bindings: PortBindings, single_steps: bool = False) -> None:
        self.bindings = bindings
        port_registers = [
            field.register
            for register_slice in bindings.register_slices.values()
            for field in register_slice.fields
        ]
        self._layout, self._taint = bindings.layout, None
        extra_registers = [*bindings.registers, *port_registers]
        if single_steps:
            self.stepper = Stepper(
                bindings.code, bindings.layout, extra_registers=extra_registers, single_steps=True
            )
            return
        self._layout = copy.copy(bindings.layout)
        self._layout.size *= 2  # for the shadow bytes
        limits.check_limit(
            self._layout.size, limits.MAX_RUN_BYTES, "bytes of memory and shadow memory in a row"
        )
        outputs = [field.register for port in bindings.outputs for field in self._get_output_fields(port)]
        self._taint = TaintInstrumentation(bindings.layout.size, self._find_clean_ranges(), outputs)
        extra_registers += [MEMORY_TAINT, *map(get_taint_register, outputs)]
        blocks = BasicBlocks(bindings.code, bindings.layout, {}, single_steps=False)
        constants = _find_constant_registers(bindings, blocks.by_start.values())
        code = taint_cross_block_choices(bindings.code, bindings.layout, blocks.by_start, constants)
        self.stepper = Stepper(
            code, self._layout, constants, extra_registers, instrument=self._taint.instrument_blocks
        )

    def _find_clean_ranges(self) -> list[range]:
        """Return the offsets of the access marks, and of read-only regions without unspecified bits."""
        layout = self.bindings.layout
        return [range(layout.data_size, layout.size)] + [
            range(start, start + region.size)
            for region, start in layout.region_offsets.items()
            if not region.writable and not self._initial_memory_taint[0, start : start + region.size].any()
        ]

    def _get_output_fields(self, port: Port) -> tuple[RegisterField, ...]:
        return () if port.is_buffer else self.bindings.register_slices[port].slice_bits(0, port.width).fields

    def _build_initializer(self, get_unspecified_value: Callable[[Int], int] | None) -> KernelRunner:
        tracked_registers = self._taint.tracked_registers if self._taint else {}
        return self.stepper.build_initializer(self.bindings, tracked_registers, get_unspecified_value)

    @cached_property
    def _default_initializer(self) -> KernelRunner:
        return self._build_initializer(None)

    @cached_property
    def _complemented_initializer(self) -> KernelRunner:
        return self._build_initializer(lambda node: node.variable.default ^ node.possible_bits)

    def initialize_lanes(
        self, row_count: int, inputs: Sequence[Array], complement_unspecified: bool = False
    ) -> LaneStates:
        """Return `row_count` lanes at the first step, initialized from `inputs`.

        With `complement_unspecified`, each unspecified bit is the complement of its default.
        """
        lanes = self.stepper.allocate_lanes(row_count)
        (self._complemented_initializer if complement_unspecified else self._default_initializer).run_rows(
            row_count, [*inputs, lanes.words], "interpreter"
        )
        lanes.memory[:] = 0xFF * complement_unspecified
        lanes.memory[:, self.bindings.layout.data_size :] = 0
        for region, start in self.bindings.layout.region_offsets.items():
            if region.contents is not None:
                lanes.memory[:, start : start + region.size] = np.frombuffer(region.contents, np.uint8)
        for port, array in zip(self.bindings.inputs, inputs, strict=True):
            if port.is_buffer:
                get_buffer_view(self.bindings, port, lanes.memory)[:] = pack_buffer(port, array)
        if self._taint:
            lanes.memory[:, self.bindings.layout.size :] = self._initial_memory_taint
        return lanes

    @cached_property
    def _initial_memory_taint(self) -> Array:
        """One row of shadow bytes, in which the bits that no port or initializer defines are set."""
        shadow = np.zeros((1, self.bindings.layout.size), np.uint8)
        for region, start in self.bindings.layout.region_offsets.items():
            shadow[:, start : start + region.size] = 0xFF * (region.contents is None)
        for port in self.bindings.inputs:
            if port.is_buffer:
                get_buffer_view(self.bindings, port, shadow)[:] = ~build_row_mask(port)
        return shadow

    @cached_property
    def _output_reader(self) -> KernelRunner:
        row, columns = RowLayout(self.stepper.word_count, 4), self.stepper.columns
        word_indices = {
            register: range(start, start + (register.width + 31) // 32) for register, start in columns.items()
        }
        reads = {
            get_register_variable(register): concatenate_bits(
                (row.read_element(1, index), 32) for index in indices
            )
            & all_ones(register.width)
            for register, indices in word_indices.items()
        }
        outputs = []
        for port in self.bindings.outputs:
            if not port.is_buffer:
                encodings = substitute_nodes(
                    self.bindings.read_output_encodings(port, _RegisterVariables(), build_constant), reads
                )
                outputs.append(
                    (
                        get_row_layout(port),
                        [get_storage(port.format).to_stored_bits(encoding) for encoding in encodings],
                    )
                )
        return KernelRunner(RowFunction([row], outputs))

    def read_outputs(self, lanes: LaneStates) -> list[Array]:
        register_outputs = {
            port: allocate_port_array(port, len(lanes.words))
            for port in self.bindings.outputs
            if not port.is_buffer
        }
        self._output_reader.run_rows(
            len(lanes.words), [lanes.words, *register_outputs.values()], "interpreter"
        )
        return [
            unpack_buffer(port, get_buffer_view(self.bindings, port, lanes.memory))
            if port.is_buffer
            else register_outputs[port]
            for port in self.bindings.outputs
        ]

    def run_to_end(self, lanes: LaneStates, first_row: int = 0) -> None:
        """Run `lanes`, whose rows start at `first_row`, and raise `Error` on a fault or at the step limit."""
        self.stepper.run_to_end(lanes, first_row)

    def run_rows(
        self, row_count: int, inputs: Sequence[Array], tainted_outputs: TaintedOutputs, first_row: int = 0
    ) -> list[Array]:
        """Return the outputs for `row_count` rows of `inputs`.

        Record the outputs that have unspecified bits in `tainted_outputs`, numbering rows from `first_row`.
        """
        outputs = [allocate_port_array(port, row_count) for port in self.bindings.outputs]
        chunk_rows = max(1, _CHUNK_BYTES // (4 * self.stepper.word_count + self._layout.size) // 64) * 64
        # The first chunk is a single wave, so that an infinite loop reaches the step limit quickly.
        boundaries = [0, *range(64, row_count, chunk_rows), row_count] if row_count else []
        for start, stop in itertools.pairwise(boundaries):
            # The inactive lanes of a partial wave need state too, because code spills scalars to them.
            padding_count = -(stop - start) % self.bindings.code.wave_size
            rows = (
                np.arange(start, stop + padding_count).clip(max=stop - 1)
                if padding_count
                else slice(start, stop)
            )
            lanes = self.initialize_lanes(stop - start + padding_count, [array[rows] for array in inputs])
            self.run_to_end(lanes, first_row + start)
            for port, output, chunk in zip(
                self.bindings.outputs, outputs, self.read_outputs(lanes), strict=True
            ):
                output[start:stop] = chunk[: stop - start]
                tainted_outputs.record_rows(
                    port.name, self._find_tainted_rows(lanes, port)[: stop - start], first_row + start
                )
        if tainted_outputs.first_rows:
            tainted_outputs.sources |= dict.fromkeys(self._taint_sources)
        return outputs

    def _find_tainted_rows(self, lanes: LaneStates, port: Port) -> Array:
        is_tainted = np.zeros(len(lanes.words), np.bool_)
        if port.is_buffer and port.element_count:
            shadow = get_buffer_view(self.bindings, port, lanes.memory[:, self.bindings.layout.size :])
            is_tainted |= (shadow & build_row_mask(port)).any(axis=(1, 2))
            is_tainted |= self.stepper.get_register_words(lanes, MEMORY_TAINT).any(axis=1)
        for field in self._get_output_fields(port):
            words = self.stepper.get_register_words(lanes, get_taint_register(field.register))
            mask = (all_ones(field.width) << field.low_bit).to_bytes(4 * words.shape[1], "little")
            is_tainted |= (words & np.frombuffer(mask, np.uint32)).any(axis=1)
        return is_tainted

    @cached_property
    def _taint_sources(self) -> list[str]:
        """The names of the unspecified values that the code can read."""
        bindings, blocks = self.bindings, self.stepper.blocks
        written_registers = {register for block in blocks.by_start.values() for register in block.registers}
        outputs = {field.register for port in bindings.outputs for field in self._get_output_fields(port)}
        registers = sorted(
            blocks.find_live_in_registers() | outputs - written_registers, key=lambda register: register.name
        )
        nodes = [
            *find_variables(map(bindings.get_initial_value, registers)),
            *self.stepper.unspecified_registers,
        ]
        return [node.variable.name for node in nodes if node.variable.kind == "open"] + [
            f"unwritten bytes of {region.name}"
            for region, start in bindings.layout.region_offsets.items()
            if self._initial_memory_taint[0, start : start + region.size].any()
        ]
