"""Binding of ports and `set` clauses to the machine: its initial state, and the storage of the outputs."""

from __future__ import annotations

import ast
import bisect
import copy
import re
from collections.abc import Callable
from functools import cache, cached_property, partial

from isa_sim.claims.buffer_allocation import allocate_buffers, choose_lane_shifts
from isa_sim.claims.buffer_layout import Placement
from isa_sim.claims.clauses import Clause, Clauses
from isa_sim.claims.evaluator import ClaimEvaluator, UnavailableName, parse_lets
from isa_sim.claims.memoization import EvaluationCache
from isa_sim.claims.ports import Port
from isa_sim.ir.bits import concatenate_bits, concatenate_bytes, extract_bits, insert_bits
from isa_sim.ir.demanded_bits import is_uniform
from isa_sim.ir.integers import ZERO, Int, Variable, all_ones, build_constant, build_variable
from isa_sim.language import values
from isa_sim.language.expressions import Scope
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.language.values import EncodedValue, PortArray, Value, format_constant
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.effects import Environment
from isa_sim.machine.memory import MemoryLayout, Region, SymbolicMemory
from isa_sim.machine.operands import Register, RegisterAccess, RegisterSlice
from isa_sim.machine.path_merging import SymbolicState
from isa_sim.numbers.formats import Format
from isa_sim.numbers.reals import Real
from isa_sim.support import limits
from isa_sim.support.errors import Error, format_suggestion, locate_errors


def split_set_clause(clause: Clause) -> tuple[SourceFragment, SourceFragment]:
    """Return the storage name and the value expression of the `set` `clause`."""
    match = re.search(r"=(?!=)", clause.body.text)
    if not match or not match.start():
        raise Error("invalid `set` clause: expected `STORAGE = VALUE`", clause.body.location)
    return clause.body.slice_text(0, match.start()), clause.body.slice_text(match.end())


def build_port_value(port: Port, get_encoding: Callable[[int], Int]) -> Value:
    """Return the value of `port` in a claim. `get_encoding` maps an element index to its encoding."""

    def get_element(index: int) -> EncodedValue:
        return EncodedValue(port.format, get_encoding(index))

    return PortArray(port.name, port.shape, get_element) if port.shape else get_element(0)


class PortBindings:
    """The registers and memory regions of a program's ports, and the initial state from its clauses."""

    def __init__(
        self, code: AssembledCode, clauses: Clauses, ports: list[Port], custom_formats: dict[str, Format]
    ) -> None:
        self.code, self.clauses, self.ports = code, clauses, ports
        self.inputs = [port for port in ports if port.is_input]
        self.outputs = [port for port in ports if not port.is_input]
        self.regions: dict[Port, Region] = {}
        self._placements: dict[Port, Placement] = {}
        self.registers: dict[Register, Int] = {}  # the initial value of each register that a clause writes
        self._initialized_masks: dict[Register, int] = {}  # the bits that clauses write
        self._cache = EvaluationCache()
        self._input_encodings: dict[tuple[Port, int], Int] = {}

        definitions = parse_lets(clauses, {*(port.name for port in ports), *custom_formats})
        self._names: Scope = {**custom_formats, **definitions}
        self._names |= {
            port.name: UnavailableName("is an output, but this clause can refer only to inputs")
            for port in self.outputs
        }
        self.register_slices = {port: self._resolve_port_storage(port) for port in ports}
        self._names |= {
            port.name: build_port_value(port, partial(self.get_input_encoding, port)) for port in self.inputs
        }
        for buffer in allocate_buffers(code, self.register_slices, self._evaluate_constant):
            self.regions |= dict.fromkeys(buffer.placements, buffer.region)
            self._placements |= buffer.placements
        self.layout = self._build_layout()
        for port in ports:
            self._bind_port(port)
        for clause in clauses.get_by_kind("set"):
            self._apply_set_clause(*split_set_clause(clause))
        self._get_initial_byte = cache(self._build_initial_byte)

    def _build_layout(self) -> MemoryLayout:
        regions, wave_size = [*self.code.regions, *dict.fromkeys(self.regions.values())], self.code.wave_size
        lane_shifts: list[int] = []
        if per_lane_ports := [port for port, region in self.regions.items() if region.is_per_lane]:
            narrowest_port = min(per_lane_ports, key=lambda port: self.register_slices[port].width)
            self._check_address_width(narrowest_port)
            with locate_errors(narrowest_port.storage_names[0].location):
                lane_shifts = choose_lane_shifts(
                    regions, wave_size, self.register_slices[narrowest_port].width
                )
        needs_marks = self.code.has_read_only_loads or self.code.has_custom_marks
        has_access_marks = needs_marks and any(region.writable for region in regions)
        return MemoryLayout(regions, wave_size, lane_shifts, has_access_marks, self.code.has_custom_marks)

    def _check_address_width(self, port: Port) -> None:
        if self.regions[port].end > 1 << (width := self.register_slices[port].width):
            raise Error(
                f"the address range of buffer `{port.name}` at {self.regions[port].address:#x} "
                f"does not fit in {width} bits",
                port.storage_names[0].location,
            )

    def build_evaluator(self, outputs: Scope | None = None) -> ClaimEvaluator:
        """Return an evaluator for claims. It can refer only to the output ports that are in `outputs`."""
        return ClaimEvaluator(self._names, self.code.wave_size, self._get_lane_address, outputs, self._cache)

    def get_input_encoding(self, port: Port, index: int) -> Int:
        """Return the variable that represents the element at `index` of the input `port`."""
        if (node := self._input_encodings.get((port, index))) is None:
            port.check_listable()
            is_shared = any(field.register.uniform for field in self.register_slices[port].fields)
            node = self._input_encodings[port, index] = port.build_element_variable(index, is_shared)
        return node

    def get_initial_value(self, register: Register) -> Int:
        """Return the initial value of `register`: from a clause, from the ISA, or else unspecified."""
        if register in self.registers:
            return self.registers[register]
        if register.initial_value is not None:
            return build_constant(register.initial_value)
        return build_variable(Variable(register.name, register.width, "open", uniform=register.uniform))

    def restrict_active_lanes(self, lane_count: int) -> PortBindings:
        """Return a copy of these bindings in which only the first `lane_count` lanes can be active."""
        restricted = copy.copy(self)
        restricted.registers = dict(self.registers)
        for field, bit_offset in (
            self.code.active_lanes.iter_field_offsets() if self.code.active_lanes else ()
        ):
            restricted.registers[field.register] = (
                self.get_initial_value(field.register) & all_ones(lane_count) >> bit_offset
            )
        return restricted

    def build_initial_state(self) -> SymbolicState:
        for port in self.ports:
            port.check_listable()
        return SymbolicState(
            Environment(self.get_initial_value, self.layout, self.code.lane_count, self.code.launch),
            {},
            SymbolicMemory(self._get_initial_byte, wave_size=self.code.wave_size),
        )

    def read_output_encodings(
        self, port: Port, registers: RegisterAccess, read_byte: Callable[[int], Int]
    ) -> list[Int]:
        """Read each element of `port` from `registers`, or with `read_byte` if `port` is a buffer."""
        width = port.format.width
        if not port.is_buffer:
            word = self.register_slices[port].read_value(registers)
            return [extract_bits(word, index * width, width) for index in range(port.element_count)]
        encodings = []
        for index in range(port.element_count):
            row, column = divmod(index, port.column_count)
            first_bit = 8 * self.get_row_offset(port, row) + column * width
            byte_offsets = range(first_bit // 8, -(-(first_bit + width) // 8))
            word = concatenate_bytes([read_byte(offset) for offset in byte_offsets])
            encodings.append(extract_bits(word, first_bit % 8, width))
        return encodings

    def get_row_offset(self, port: Port, row: int) -> int:
        """Return the byte offset of `row` of the buffer `port` in the memory layout."""
        start, pitch = self._placements[port]
        return self.layout.region_offsets[self.regions[port]] + start + row * pitch

    def get_row_pitch(self, port: Port) -> int:
        """Return the distance in bytes between two rows of the buffer `port` in the memory layout."""
        return self._placements[port].pitch

    def get_port_address(self, port: Port) -> int:
        """Return the address of the first element of the buffer `port`, in lane 0."""
        return self.regions[port].address + self._placements[port].start

    def locate_byte(self, port: Port, offset: int) -> tuple[int, int] | None:
        """Return the row of the buffer `port` that has the byte at `offset`, and the byte's index in it."""
        row, column = divmod(offset - self.get_row_offset(port, 0), max(1, self.get_row_pitch(port)))
        return (row, column) if 0 <= row < port.row_count and column < port.row_bytes else None

    def _resolve_port_storage(self, port: Port) -> RegisterSlice:
        try:
            return self._resolve_storage(*port.storage_names)
        except Error:
            # An input that only `set` clauses use needs no register in the code.
            if not (port.is_input and not port.has_explicit_storage and self._is_used_by_set(port.name)):
                raise
        return RegisterSlice.from_registers(Register(f"<{port.name}>", max(1, port.width)))

    def _is_used_by_set(self, name: str) -> bool:
        """Return whether the value expression of any `set` clause refers to `name`."""
        expressions = (split_set_clause(clause)[1] for clause in self.clauses.get_by_kind("set"))
        nodes = (
            node
            for expression in expressions
            for node in self.build_evaluator().find_reachable_nodes(expression)
        )
        return any(isinstance(node, ast.Name) and node.id == name for node in nodes)

    def _resolve_storage(self, *storage_names: SourceFragment) -> RegisterSlice:
        """Return the concatenation of the registers that `storage_names` denote."""
        fields = (
            field
            for name in storage_names
            for field in self.code.resolve_storage(name.text, name.location).fields
        )
        return RegisterSlice(tuple(fields))

    def _evaluate_constant(self, fragment: SourceFragment) -> int:
        """Evaluate `fragment`, which is the offset, the stride or the address of a buffer."""
        evaluator = ClaimEvaluator(
            self._names, self.code.wave_size, lambda name: self.get_port_address(self._find_buffer(name))
        )
        with locate_errors(fragment.location):
            value = values.require_constant(evaluator.evaluate_fragment(fragment, {}))
            if value not in range(1 << 64):
                raise Error(
                    "an offset, stride or address must be between 0 and 2 ** 64 - 1, "
                    f"got {format_constant(value)}"
                )
        return value

    def _find_buffer(self, name: str) -> Port:
        buffers = {port.name: port for port in self.regions}
        if name not in buffers:
            raise Error(
                f"`addr` takes the name of a buffer, got `{name}`", hint=format_suggestion(name, buffers)
            )
        return buffers[name]

    def _get_lane_address(self, name: str) -> Int | int:
        """Return the address of the buffer `name` in the current lane."""
        port = self._find_buffer(name)
        address = self.layout.get_address(self.regions[port]) + self._placements[port].start
        return address.lo if address.is_const else address

    def _bind_port(self, port: Port) -> None:
        """Validate the storage of `port`, and initialize it with the input elements or the buffer address."""
        storage = self.register_slices[port]
        with locate_errors(port.storage_names[0].location):
            if port.is_buffer:
                region = self.regions[port]
                is_scalar = any(field.register.uniform for field in storage.fields)
                if is_scalar and not (port.is_input or self.code.launch):
                    raise Error(
                        f"the address of output buffer `{port.name}` cannot be in a scalar register: "
                        "each lane needs a separate output buffer"
                    )
                self._check_address_width(port)
                if port is next(other for other in self.ports if self.regions.get(other) is region):
                    self._initialize_storage(storage, self.layout.get_address(region), storage.width)
                return
            limits.check_limit(storage.width, limits.MAX_VALUE_BITS, "bits in a port's registers")
            if port.width > storage.width:
                raise Error(f"`{port.name}` has {port.width} bits, but its storage has only {storage.width}")
            if port.is_input:
                if len({field.register.uniform for field in storage.fields}) > 1:
                    raise Error(f"input `{port.name}` cannot be split between scalar and vector registers")
                elements = (
                    (self.get_input_encoding(port, index), port.format.width)
                    for index in range(port.element_count)
                )
                self._initialize_storage(storage, concatenate_bits(elements), port.width)

    def _apply_set_clause(self, storage_name: SourceFragment, expression: SourceFragment) -> None:
        """Initialize the registers of `storage_name` with the value of `expression`."""
        storage, evaluator = self._resolve_storage(storage_name), self.build_evaluator()
        with locate_errors(expression.location):
            value = evaluator.evaluate_fragment(expression, {})
            if evaluator.domain_errors:
                raise Error(evaluator.domain_errors[0].message, evaluator.domain_errors[0].location)
            if isinstance(value, Real):
                raise Error(
                    f"`{storage_name.text}` holds bits, so it cannot be set to an unrounded real number",
                    hint="Round the value to a format, as in `f32(1.5)`.",
                )
            is_float = isinstance(value, EncodedValue) and isinstance(values.require_number(value), Real)
            bits = value.encoding if is_float else values.require_integer(value)
            if bits.is_const and not -(1 << storage.width - 1) <= bits.lo < 1 << storage.width:
                raise Error(
                    f"{format_constant(bits.lo)} does not fit in the {storage.width} bits "
                    f"of `{storage_name.text}`"
                )
            if any(field.register.uniform for field in storage.fields) and not is_uniform(bits):
                raise Error(
                    f"`{storage_name.text}` is a scalar register, but its value can differ between lanes"
                )
        with locate_errors(storage_name.location):
            self._initialize_storage(storage, bits & all_ones(storage.width), storage.width)

    def _initialize_storage(self, storage: RegisterSlice, value: Int, width: int) -> None:
        """Set the initial value of the low `width` bits of `storage` to `value`."""
        for field, bit_offset in storage.iter_field_offsets():
            bit_count, register = max(0, min(field.width, width - bit_offset)), field.register
            mask = all_ones(bit_count) << field.low_bit
            if mask & self._initialized_masks.get(register, 0) or register.is_fixed:
                raise Error(f"`{register.name}` already has an initial value")
            self._initialized_masks[register] = self._initialized_masks.get(register, 0) | mask
            self.registers[register] = insert_bits(
                self.get_initial_value(register),
                extract_bits(value, bit_offset, bit_count),
                field.low_bit,
                bit_count,
            )

    @cached_property
    def _regions_by_offset(self) -> list[tuple[int, Region]]:
        return [(offset, region) for region, offset in self.layout.region_offsets.items() if region.size]

    def _build_initial_byte(self, offset: int) -> Int:
        """Return the initial value of the byte at `offset`: a constant, input bits or unspecified bits."""
        if offset >= self.layout.data_size:  # an access mark
            return ZERO
        region_index = bisect.bisect(self._regions_by_offset, offset, key=lambda item: item[0]) - 1
        region_offset, region = self._regions_by_offset[region_index]
        byte_index = offset - region_offset
        if region.contents is not None:
            return build_constant(region.contents[byte_index])
        input_bits, bit_count = ZERO, 0
        for port in self.inputs:
            if self.regions.get(port) is region and (position := self.locate_byte(port, offset)):
                (row, column), width = position, port.format.width
                bit_count = min(8, port.column_count * width - 8 * column)
                element_indices = range(8 * column // width, (8 * column + bit_count - 1) // width + 1)
                word = concatenate_bits(
                    (self.get_input_encoding(port, row * port.column_count + index), width)
                    for index in element_indices
                )
                input_bits = extract_bits(word, 8 * column % width, bit_count)
                break
        if bit_count == 8:
            return input_bits
        is_shared = self.code.wave_size > 1 and not region.is_per_lane
        byte = build_variable(Variable(f"{region.name} byte {byte_index}", 8, "open", uniform=is_shared))
        return insert_bits(byte, input_bits, 0, bit_count)
