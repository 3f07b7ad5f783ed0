"""One run of a program, which can be inspected after any number of steps."""

from __future__ import annotations

import copy
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.debugger import port_addresses
from isa_sim.debugger.history import History, Patch
from isa_sim.debugger.initial_state import InitialState
from isa_sim.debugger.instrumentation import InstrumentedProgram
from isa_sim.debugger.operand_usage import OperandUsage, OperandUse
from isa_sim.debugger.partial_evaluation import PartialEvaluator
from isa_sim.debugger.provenance import ProvenanceAnalysis
from isa_sim.debugger.provenance_ranges import split_provenance
from isa_sim.debugger.records import Note, Role, TraceValue
from isa_sim.debugger.rounding_notes import find_roundings
from isa_sim.ir.bit_fields import shift_bits
from isa_sim.ir.bits import concatenate_bits
from isa_sim.ir.integers import Int, to_fields
from isa_sim.loader import LoadedProgram
from isa_sim.machine.launch import ThreadId
from isa_sim.machine.operands import Register
from isa_sim.numbers.formats import Format, IntegerFormat, is_raw
from isa_sim.numbers.real_to_int import FloatRounding
from isa_sim.numbers.variables import get_input_format
from isa_sim.verifier.sparse_inputs import pack_encodings

_MAX_PORT_BITS = 1024  # only the leading elements of a longer port are shown


class RecordedRun(ABC):
    """The history of a run, with the provenance and formats of its values in the selected `lane`.

    A *step index* counts the steps of `history`. In a launch, a thread executes only some of them.
    """

    history: History

    def __init__(
        self,
        program: LoadedProgram,
        initial_state: InitialState,
        instrumented: InstrumentedProgram,
        operand_usage: OperandUsage,
    ) -> None:
        self.program, self.initial_state, self.lane = program, initial_state, initial_state.lane
        self.bindings: PortBindings = program.bindings
        self.instrumented, self.operand_usage = instrumented, operand_usage
        self._format_cache: dict[tuple[object, ...], Format | None] = {}

    @property
    @abstractmethod
    def provenance(self) -> ProvenanceAnalysis: ...

    @property
    @abstractmethod
    def end_index(self) -> int:
        """The step index at which the outputs are final."""

    @property
    @abstractmethod
    def fault(self) -> str | None:
        """The location and the reason if the run does not terminate normally, and otherwise None."""

    @abstractmethod
    def select_fault(self, preferred_thread: ThreadId | None = None) -> int:
        """Select the lane or thread that faults, if any, and return the step index at which the run stops.

        `preferred_thread` is selected instead if it also executes the faulting step.
        """

    @abstractmethod
    def describe_selection(self) -> str:
        """Return the name of the selected lane or thread, or an empty string if there is only one."""

    @abstractmethod
    def count_steps(self, step_index: int) -> int:
        """Return the number of steps that the selected lane completes before `step_index`."""

    @abstractmethod
    def iter_step_indices(self) -> Iterator[int]:
        """Yield the index of each step of the selected lane, including one that faults."""

    @abstractmethod
    def list_override_texts(self, step_index: int) -> list[str]:
        """Return `NAME = BITS` for each overridden value that the step at `step_index` creates."""

    @abstractmethod
    def iter_control_notes(self, step_index: int) -> Iterator[Note]:
        """Yield the notes on where the step at `step_index` jumps, and on the other threads it involves."""

    @abstractmethod
    def restart_from(self, initial_state: InitialState) -> Self:
        """Return a new run from `initial_state`, with the same selection and the user's edits."""

    @abstractmethod
    def apply_edit(self, step_index: int, patch: Patch) -> None:
        """Apply `patch` to the state at `step_index`, and discard the later edits."""

    @property
    def input_lane(self) -> int:
        """The row of the inputs that the selected lane reads. The threads of a launch share one row."""
        return self.lane % self.bindings.code.wave_size

    def get_wave_lanes(self, lane: int) -> range:
        """Return the lanes that execute each step together with `lane`, and share its scalar registers."""
        code = self.bindings.code
        lane_count = code.lane_count if code.launch and code.launch.is_lockstep else code.wave_size
        first_lane = lane - lane % lane_count
        return range(first_lane, first_lane + lane_count)

    def view_lane(self, lane: int) -> Self:
        """Return a copy in which `lane` is selected, for reading only."""
        view = copy.copy(self)
        view.lane = lane
        return view

    def build_jump_note(self, target: int) -> Note:
        steps = self.bindings.code.steps
        destination = f"line {steps[target].location.line}" if 0 <= target < len(steps) else "the end"
        return Note("control", f"jumps to {destination}")

    def get_write_provenance(self, use: OperandUse, step_index: int) -> Int:
        """Return the provenance of the value that the step at `step_index` writes to `use`."""
        writes = self.provenance.get_step_graph(step_index).writes
        return concatenate_bits(
            (self.provenance.compute_provenance(writes[register], step_index), register.width)
            for register in use.registers
        )

    def find_write_roundings(
        self, use: OperandUse, step_index: int, evaluate: PartialEvaluator
    ) -> Iterator[tuple[int, Int]]:
        """Yield the roundings in the value that step `step_index` writes to `use`, lowest element first."""
        writes = self.provenance.get_step_graph(step_index).writes
        root = concatenate_bits((writes[register], register.width) for register in use.registers)
        return find_roundings(
            root, evaluate, self.instrumented.graph_summary.nodes_with_rounding.__contains__
        )

    def infer_write_format(self, use: OperandUse, step_index: int) -> Format | None:
        """Return the format of the value that the step at `step_index` writes to `use`.

        Untyped bits take the format that they were rounded to, or that of the input elements that fill them.
        """
        if not is_raw(use.format):
            return use.format
        key = (step_index, self.lane, *use.registers)
        if key not in self._format_cache:
            rounding_format = self._find_rounding_format(use, step_index)
            self._format_cache[key] = rounding_format or self._find_copied_format(use, step_index)
        return self._format_cache[key]

    def _find_rounding_format(self, use: OperandUse, step_index: int) -> Format | None:
        evaluate = self.history.get_snapshot(step_index).make_evaluator(self.lane)
        roundings = itertools.islice(self.find_write_roundings(use, step_index, evaluate), 2)
        formats = [node.get_data(FloatRounding).format for _, node in roundings if node.op == "rounded"]
        narrowest = min(formats, key=lambda fmt: fmt.width, default=None)
        return None if not narrowest or use.width % narrowest.width else narrowest

    def _find_copied_format(self, use: OperandUse, step_index: int) -> Format | None:
        """Return the format of the input elements in `use`, if whole, aligned elements fill it."""
        fields = to_fields(self.get_write_provenance(use, step_index))
        formats = {
            get_input_format(source)
            if variable.kind == "input"
            and mask == shift_bits(source.possible_bits, shift)
            and shift % variable.width == 0
            else None
            for (source, shift), mask in fields.masks.items()
            for variable in [source.variable]
        }
        is_filled = fields.variable_mask.bit_count() == use.width and not fields.xor_mask
        return formats.pop() if len(formats) == 1 and is_filled else None

    def infer_register_format(self, registers: Sequence[Register], step_index: int) -> Format | None:
        """Return the format of `registers` at `step_index`, from the port or instruction that wrote them."""
        formats = {self._infer_content_format(register, step_index) for register in registers}
        return formats.pop() if len(formats) == 1 else None

    def _infer_content_format(self, register: Register, step_index: int) -> Format | None:
        snapshot = self.history.get_snapshot(step_index)
        writer_index, is_data_dependent = snapshot.get_register_writer(register, self.lane)
        if writer_index is None:
            ports = (port for port in self.bindings.inputs if is_data_dependent and not port.is_buffer)
            bound_ports = (
                port
                for port in ports
                for field in self.bindings.register_slices[port].fields
                if field.register == register
            )
            return next(
                (port.format for port in bound_ports),
                None if is_data_dependent else self.operand_usage.register_formats.get(register),
            )
        usages = self.operand_usage.by_pc[self.history.get_snapshot(writer_index).pc]
        uses = (use for usage in usages for use in usage.writes)
        return next(
            (self.infer_write_format(use, writer_index) for use in uses if register in use.registers), None
        )

    def build_trace_value(
        self, role: Role, name: str, node: Int, width: int, fmt: Format | None, step_index: int
    ) -> TraceValue:
        """Evaluate `node` in the state at `step_index`, and return its value with its provenance."""
        bits = self.history.get_snapshot(step_index).make_evaluator(self.lane)(node).lo
        return self.attach_provenance(
            TraceValue(role, name, width, bits, fmt), self.provenance.compute_provenance(node, step_index)
        )

    def attach_provenance(self, value: TraceValue, provenance: Int) -> TraceValue:
        """Return `value` with the ranges of `provenance`, annotated if it is unspecified or a pointer."""
        value = replace(value, origins=split_provenance(provenance, value.width))
        may_be_pointer = value.width in (32, 64) and (
            is_raw(value.format)
            or (isinstance(value.format, IntegerFormat) and value.format.width == value.width)
        )
        if value.role != "out" and all(bit_range.kind == "open" for bit_range in value.origins):
            return replace(value, annotation="(unspecified)")
        if (
            may_be_pointer
            and provenance.is_const
            and (target := port_addresses.describe_pointer(self.bindings, value.bits))
        ):
            return replace(value, format=None, annotation=target)
        return value

    def read_ports(
        self, ports: Sequence[Port], step_index: int = 0, with_provenance: bool = False
    ) -> Iterator[TraceValue]:
        """Yield the initial value of each input in `ports`, and the value at `step_index` of each output.

        Only `with_provenance` do the outputs have `origins`, which can involve every thread of a block.
        """
        for port in ports:
            width = port.format.width
            count = min(port.element_count, max(1, _MAX_PORT_BITS // width))
            if port.is_input:
                bits = pack_encodings(self.initial_state.get_encodings(port, self.input_lane, count), width)
                provenance = concatenate_bits(
                    (self.bindings.get_input_encoding(port, index), width) for index in range(count)
                )
                value = self.attach_provenance(
                    TraceValue("in", port.name, count * width, bits, port.format), provenance
                )
            else:
                node = concatenate_bits(
                    (port_addresses.build_element_read(self.bindings, port, index), width)
                    for index in range(count)
                )
                bits = self.history.get_snapshot(step_index).make_evaluator(self.lane)(node).lo
                value = TraceValue("out", port.name, count * width, bits, port.format)
                if with_provenance:
                    value = self.attach_provenance(
                        value, self.provenance.compute_provenance(node, step_index)
                    )
            if count:
                annotation = f"(the first {count} of {port.element_count:,})" * (count < port.element_count)
                yield replace(value, annotation=annotation)
