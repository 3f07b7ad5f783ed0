"""Lays out a program's registers and buffers in a row of words, which a test kernel updates in place."""

from collections.abc import Callable
from dataclasses import dataclass

from isa_sim.backends.row_function import RowLayout
from isa_sim.claims.obligations import SymbolicResult, compute_symbolic_result
from isa_sim.claims.ports import Port
from isa_sim.ir.bits import concatenate_bits, extract_bits
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import ZERO, Int, all_ones, build_constant
from isa_sim.loader import LoadedProgram
from isa_sim.machine.effects import Effects
from isa_sim.machine.memory import Region
from isa_sim.machine.operands import Register
from isa_sim.machine.symbolic_executor import UnboundedLoopError
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.support.deadline import Undecided
from isa_sim.support.errors import Error
from isa_sim.verifier.counterexample_search import CounterexampleSearch
from isa_sim.verifier.options import Options, SearchContext

_ALIGNMENT = 16  # in bytes: the size of the widest memory access
_MAX_ROW_BYTES = 1 << 14


@dataclass(frozen=True)
class _RegisterReader:
    """A read-only register file whose values come from a callback."""

    read_register: Callable[[Register], Int]

    def read_pending_value(self, register: Register) -> Int:
        return self.read_register(register)

    def write_register(self, register: Register, value: Int) -> None:
        raise NotImplementedError


class Harness:
    """The row layout of one program, with its initial contents and expected outputs as IR expressions."""

    def __init__(self, program: LoadedProgram, is_accessible: Callable[[Register], bool]) -> None:
        """Lay out `program`. `is_accessible` returns whether the kernel can load and store a register."""
        self.program, bindings = program, program.bindings
        if not bindings.outputs:
            raise Error(f"{program.name} has no `out` port to compare")
        live_ins = dict.fromkeys(
            field.register
            for register_slice in bindings.register_slices.values()
            for field in register_slice.fields
        )
        live_ins |= dict.fromkeys(bindings.registers)
        for register in live_ins:
            if not is_accessible(register):
                raise Error(
                    f"a test kernel cannot access register `{register.name}`",
                    hint="Use general-purpose registers in ports and `set` clauses.",
                )
        self.referenced_registers = dict(live_ins)  # also receives those that the code accesses
        symbolic_result = self._execute_symbolically(live_ins)

        self.register_offsets: dict[Register, int] = {}  # byte offsets within the row
        self.buffer_offsets: dict[Region, int] = {}
        size = 0
        for region in dict.fromkeys(bindings.regions.values()):
            self.buffer_offsets[region] = size + (region.address - size) % _ALIGNMENT
            size = self.buffer_offsets[region] + region.end - region.address
        for register in sorted(filter(is_accessible, live_ins), key=lambda register: -register.width):
            register_size = max(4, register.width // 8)
            self.register_offsets[register] = size + -size % min(register_size, _ALIGNMENT)
            size = self.register_offsets[register] + register_size
        if size > _MAX_ROW_BYTES:
            raise Error(
                f"the buffers and registers of {program.name} occupy {size:,} bytes; "
                f"the limit is {_MAX_ROW_BYTES:,}"
            )
        self.row = RowLayout((size + -size % (_ALIGNMENT if size > 8 else 8)) // 4, 4)

        # The kernel initializes unspecified registers and bytes to their defaults, so they are constants.
        words = self._build_initial_words()
        defaults = {
            node: build_constant(node.variable.default)
            for node in find_variables(words)
            if node.variable.kind == "open"
        }
        self.initial_words = substitute_nodes(words, defaults)
        self.expected_outputs = substitute_nodes(
            [encoding for port in bindings.outputs for encoding in symbolic_result.outputs[port]], defaults
        )

    def _execute_symbolically(self, live_ins: dict[Register, None]) -> SymbolicResult:
        """Execute the program symbolically, and add each register whose initial value it reads to `live_ins`.

        Raise an `Error` unless the program provably terminates without a fault.
        """

        def record_accesses(step_index: int, effects: Effects, state: object) -> None:
            self.referenced_registers.update(dict.fromkeys([*effects.reads, *effects.writes]))
            live_ins.update(
                {
                    register: None
                    for register, value in effects.reads.items()
                    if value is bindings.get_initial_value(register)
                }
            )

        bindings = self.program.bindings
        search = CounterexampleSearch([], bindings.code.wave_size, (), SearchContext(Options()))
        try:
            symbolic_result = compute_symbolic_result(
                bindings, lambda condition: search.find_model([condition]) is not None, record_accesses
            )
            is_safe = search.find_model([fault.condition for fault in symbolic_result.faults]) is None
        except (Undecided, UnboundedLoopError):
            is_safe = False
        if not is_safe:
            raise Error(
                f"{self.program.name} may fault or fail to terminate on some input, "
                "so it is not run on a device"
            )
        return symbolic_result

    def _map_region_offsets(self, region: Region) -> dict[int, int]:
        """Map the offset of each byte of `region` in the emulator's memory to its offset in the row."""
        start, row_start = self.program.bindings.layout.region_offsets[region], self.buffer_offsets[region]
        return {
            start + index: row_start + index // region.row_bytes * region.stride + index % region.row_bytes
            for index in range(region.size)
        }

    def _build_initial_words(self) -> list[Int]:
        bindings, row_bytes = self.program.bindings, [ZERO] * self.row.byte_count
        memory = bindings.build_initial_state().memory
        for region in self.buffer_offsets:
            for offset, row_offset in self._map_region_offsets(region).items():
                row_bytes[row_offset] = memory.read_byte(offset)
        for register, row_offset in self.register_offsets.items():
            for index in range(-(-register.width // 8)):
                row_bytes[row_offset + index] = extract_bits(
                    bindings.get_initial_value(register), 8 * index, 8
                )
        return [
            concatenate_bits((byte, 8) for byte in row_bytes[offset : offset + 4])
            for offset in range(0, len(row_bytes), 4)
        ]

    def read_outputs(self, array_index: int) -> dict[Port, list[Int]]:
        """Return the encodings of the output ports, as reads from the row of array `array_index`."""
        bindings, byte_layout = self.program.bindings, RowLayout(self.row.byte_count, 1)
        row_offsets = {
            offset: row_offset
            for region in self.buffer_offsets
            for offset, row_offset in self._map_region_offsets(region).items()
        }

        def read_register(register: Register) -> Int:
            start = self.register_offsets[register]
            offsets = range(start, start + -(-register.width // 8))
            value = concatenate_bits((byte_layout.read_element(array_index, offset), 8) for offset in offsets)
            return value & all_ones(register.width)

        def read_byte(offset: int) -> Int:
            return byte_layout.read_element(array_index, row_offsets[offset])

        return {
            port: bindings.read_output_encodings(port, _RegisterReader(read_register), read_byte)
            for port in bindings.outputs
        }
