"""Builds the record of one step of a run."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from isa_sim.claims.buffer_labels import describe_access
from isa_sim.debugger import port_addresses
from isa_sim.debugger.instrumentation import is_internal_register
from isa_sim.debugger.operand_usage import InstructionUsage, OperandUse, format_register_names
from isa_sim.debugger.recorded_run import RecordedRun
from isa_sim.debugger.records import Note, StepRecord, TraceValue
from isa_sim.debugger.rounding_notes import build_rounding_note
from isa_sim.ir.bits import concatenate_bits
from isa_sim.ir.integers import Int
from isa_sim.machine.operands import Register
from isa_sim.numbers.formats import is_raw
from isa_sim.numbers.formatting import format_hex
from isa_sim.numbers.real_to_int import FloatRounding
from isa_sim.runtime.basic_blocks import get_register_variable


def build_step_record(
    run: RecordedRun, step_index: int, max_roundings: int | None = None
) -> StepRecord | None:
    """Return the record of the step at `step_index`, or None if `run` ends before it.

    The record has at most `max_roundings` rounding notes.
    """
    snapshot = run.history.get_snapshot(step_index)
    if snapshot.has_ended or snapshot.step_index < step_index:
        return None
    return _RecordBuilder(run, step_index).build_record(max_roundings)


def build_step_results(run: RecordedRun, step_index: int) -> list[TraceValue]:
    """Return only the values that the step of `run` at `step_index` writes and stores."""
    builder = _RecordBuilder(run, step_index)
    return [*builder.iter_writes(), *builder.iter_accesses("store")]


class _RecordBuilder:
    """Derives the values and notes of one step from its graph and the snapshots before and after it."""

    def __init__(self, run: RecordedRun, step_index: int) -> None:
        self._run, self._step_index = run, step_index
        self._snapshot_before = run.history.get_snapshot(step_index)
        self._snapshot_after = run.history.get_snapshot_after_step(step_index)
        self._pc = self._snapshot_before.pc
        self._graph, self._usages = run.instrumented.graphs[self._pc], run.operand_usage.by_pc[self._pc]
        self._evaluate = self._snapshot_before.make_evaluator(run.lane)

    def build_record(self, max_roundings: int | None) -> StepRecord:
        step, fault = self._run.bindings.code.steps[self._pc], None
        values, notes = list(self._iter_reads()), []
        if self._snapshot_after.step_index == self._step_index and (lane_fault := self._run.history.fault):
            lane_suffix = f", in lane {lane_fault.lane}" * (self._run.bindings.code.wave_size > 1)
            if self._run.bindings.code.launch and lane_fault.lane != self._run.lane:
                notes = [Note("control", "the thread executes this step together with the faulting thread")]
            else:
                fault = lane_fault.message + lane_suffix
        elif self._is_skipped:
            notes = [Note("control", "skipped: the guard is false or the lane is inactive")]
        else:
            values += [*self.iter_accesses("load"), *self.iter_writes(), *self.iter_accesses("store")]
            notes = [*self._iter_result_notes(max_roundings), *self._run.iter_control_notes(self._step_index)]
        number = self._run.count_steps(self._step_index) + 1
        return StepRecord(
            number, self._pc, step.location.line, step.text, values, notes, fault, step.location
        )

    @property
    def _is_skipped(self) -> bool:
        """Whether the guard is false, or the selected lane changes no register and accesses no memory."""
        is_unchanged = [
            value.op == "select"
            and value.args[2 - self._evaluate(value.args[0]).lo] is get_register_variable(register)
            for register, value in self._graph.writes.items()
        ]
        is_unchanged += [not self._evaluate(enabled).lo for *_, enabled in self._graph.effects.accesses]
        is_masked = len(self._run.get_wave_lanes(self._run.lane)) > 1 and is_unchanged and all(is_unchanged)
        return not self._evaluate(self._graph.guard).lo or bool(is_masked)

    def _has_initial_constant(self, register: Register) -> bool:
        """Return whether `register` still has its initial constant or, in a launch, is a restored mask."""
        snapshot, lane = self._snapshot_before, self._run.lane
        if register.uniform and self._run.bindings.code.launch and not self._graph.effects.jumps:
            return snapshot.read_register(register, lane) == register.initial_value
        return snapshot.get_register_writer(register, lane) == (None, False)

    def _iter_reads(self) -> Iterator[TraceValue]:
        run, uses = self._run, [use for usage in self._usages for use in usage.reads.values()]
        explicit_registers = {
            register for use in uses for register in use.registers
        } | self._graph.writes.keys()
        # Omit a mode or mask register that still has its initial constant: it would repeat at every step.
        implicit_uses = [
            OperandUse([register], register.width, None, get_register_variable(register))
            for register in self._graph.reads
            if register not in explicit_registers and not is_internal_register(register)
            if not self._has_initial_constant(register)
        ]
        for use in {use.node: use for use in (*uses, *implicit_uses)}.values():
            fmt = (
                run.infer_register_format(use.registers, self._step_index)
                if is_raw(use.format)
                else use.format
            )
            value = run.build_trace_value(
                "read", format_register_names(use.registers), use.node, use.width, fmt, self._step_index
            )
            yield replace(value, registers=tuple(register.name for register in use.registers))

    def _collect_write_uses(self) -> list[OperandUse]:
        """Return the destination operands of the step, followed by its implicitly written registers."""
        uses = [use for usage in self._usages for use in usage.writes]
        explicit_registers = {register for use in uses for register in use.registers}
        implicit_registers = [
            register
            for register in self._graph.writes
            if register not in explicit_registers and not is_internal_register(register)
        ]
        uses += [OperandUse([register], register.width, None) for register in implicit_registers]
        return [use for use in uses if all(register in self._graph.writes for register in use.registers)]

    def iter_writes(self) -> Iterator[TraceValue]:
        run = self._run
        for use in self._collect_write_uses():
            contents = concatenate_bits(
                (get_register_variable(register), register.width) for register in use.registers
            )
            bits = self._snapshot_after.make_evaluator(run.lane)(contents).lo
            names = tuple(register.name for register in use.registers)
            fmt = run.infer_write_format(use, self._step_index)
            value = TraceValue(
                "write", format_register_names(use.registers), use.width, bits, fmt, registers=names
            )
            yield run.attach_provenance(value, run.get_write_provenance(use, self._step_index))

    def iter_accesses(self, role: Literal["load", "store"]) -> Iterator[TraceValue]:
        """Yield the value of each enabled memory access of the kind `role`."""
        run = self._run
        for kind, address_node, size, condition in self._graph.effects.accesses:
            if kind != role or not self._evaluate(condition).lo:
                continue
            address = self._evaluate(address_node).lo
            if location := port_addresses.find_region(run.bindings, address, size):
                name, fmt = describe_access(run.bindings, *location, size, prefer_output=role == "store")
                node = port_addresses.build_load_at(run.bindings, address, size, run.lane)
                step_index = self._step_index + (role == "store")
                value = run.build_trace_value(role, name, node, 8 * size, fmt, step_index)
                yield replace(value, annotation=f"at {address:#x}")

    def _iter_result_notes(self, max_roundings: int | None) -> Iterator[Note]:
        if override_texts := self._run.list_override_texts(self._step_index):
            yield from (Note("open", f"{text} (overridden)") for text in override_texts)
            return
        for usage in self._usages:
            yield from self._iter_permutation_notes(usage)
        roundings = (
            (self._format_rounding_label(use, bit_index, node), node)
            for use in self._collect_write_uses()
            for bit_index, node in self._run.find_write_roundings(use, self._step_index, self._evaluate)
        )
        for label, node in itertools.islice(roundings, max_roundings):
            yield build_rounding_note(node, self._evaluate, label)
        if next(roundings, None):
            yield Note("control", "`info step` shows the other roundings")

    def _format_rounding_label(self, use: OperandUse, bit_index: int, rounding: Int) -> str:
        """Name the element of `use` that contains `bit_index`, or the registers if `use` is not packed."""
        fmt = self._run.infer_write_format(use, self._step_index) or (
            rounding.data.format if isinstance(rounding.data, FloatRounding) else None
        )
        is_packed = fmt and 2 * fmt.width <= use.width
        return (
            f"element {bit_index // fmt.width}" if fmt and is_packed else format_register_names(use.registers)
        )

    def _iter_permutation_notes(self, usage: InstructionUsage) -> Iterator[Note]:
        roots = [self._graph.writes.get(register) for use in usage.writes for register in use.registers]
        if (
            roots
            and self._run.instrumented.graph_summary.nodes_with_reals.isdisjoint(roots)
            and usage.result_template
        ):
            operand_names = {
                index: format_register_names(use.registers)
                or format_hex(self._evaluate(use.node).lo, use.width)
                for index, use in usage.reads.items()
            }
            reads = {index: use.node for index, use in usage.reads.items()}
            yield from usage.result_template.build_notes(
                format_register_names(usage.writes[0].registers), operand_names, reads, self._evaluate
            )
