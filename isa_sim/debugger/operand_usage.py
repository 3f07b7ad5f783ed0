"""The registers and the display format of each operand of each instruction."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from isa_sim.claims.port_bindings import PortBindings
from isa_sim.debugger.instrumentation import InstrumentedProgram, get_register, is_internal_register
from isa_sim.debugger.permutation_notes import ResultTemplate
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import ZERO, Int, Variable, build_variable
from isa_sim.machine.effects import Effects, Environment, Step
from isa_sim.machine.operands import Register
from isa_sim.numbers.formats import FloatFormat, Format, IntegerFormat, is_raw
from isa_sim.runtime.basic_blocks import DeferredStoreMemory, get_register_variable
from isa_sim.specs.operation import SpecOperation
from isa_sim.support.cpp_symbols import demangle_text


def format_register_names(registers: Sequence[Register]) -> str:
    """Format `registers` as one name. Consecutive registers become a range, such as `v0..v5`."""
    names = [demangle_text(register.name.partition("#")[0]) for register in registers]
    prefix, digits = re.fullmatch(r"(.*?)(\d{0,9})", names[0]).groups() if names else ("", "")  # type: ignore[union-attr]
    if (
        len(names) > 1
        and digits
        and names == [f"{prefix}{int(digits) + index}" for index in range(len(names))]
    ):
        return f"{names[0]}..{names[-1]}"
    if len(names) == 2 and names == [f"{names[0][:-3]}_lo", f"{names[0][:-3]}_hi"]:
        return names[0][:-3]
    return "{" + ", ".join(names) + "}" if len(names) > 1 else "".join(names)


@dataclass
class OperandUse:
    """One read or one write of an operand."""

    registers: list[Register]
    width: int
    format: Format | None
    node: Int = ZERO  # the value of a read


@dataclass
class InstructionUsage:
    """The operand reads and writes of one instruction."""

    operation: SpecOperation
    scratch_effects: Effects
    reads: dict[int, OperandUse] = field(default_factory=dict)  # by operand index
    writes: list[OperandUse] = field(default_factory=list)

    @cached_property
    def result_template(self) -> ResultTemplate | None:
        """The template of the result, or None for floats, memory accesses and warp instructions."""
        if any(isinstance(spec.format, FloatFormat) for spec in self.operation.form.operand_specs):
            return None
        reads = {index: use.node for index, use in self.reads.items()}
        template = ResultTemplate.from_operation(self.operation, reads, self.scratch_effects)
        effects = self.scratch_effects
        return None if effects.accesses or effects.involves_other_threads else template


def _create_scratch_effects(bindings: PortBindings, step: Step) -> Effects:
    """Return empty effects at the location of `step`, for analyzing an operand in isolation."""
    empty_step = Step(step.location, step.text, ())
    environment = Environment(
        get_register_variable, bindings.layout, bindings.code.lane_count, bindings.code.launch
    )
    return Effects(environment, empty_step, {}, DeferredStoreMemory(bindings.code.wave_size))


def build_index_read(bindings: PortBindings, name: str) -> Int | None:
    """Return a node for the special register `name` if it is an index or a size of the launch."""
    if not bindings.code.launch or not re.fullmatch(r"%laneid|%n?(tid|ctaid)\.[xyz]", name):
        return None
    from isa_sim.dialects.ptx.special_registers import bind_launch_register

    operand = bind_launch_register(name, 32, bindings.code.launch)
    return operand.read_value(_create_scratch_effects(bindings, bindings.code.steps[0]))


def _is_visible(register: Register) -> bool:
    return not is_internal_register(register) and not register.is_fixed


def has_lane_read(roots: list[Int]) -> bool:
    return any(node.op == "from_lane" for node in sort_topologically(roots))


def _analyze_operands(bindings: PortBindings, step: Step) -> Iterator[InstructionUsage]:
    """Yield the operand usage of each instruction in `step`."""
    for operation in step.operations:
        if not isinstance(operation, SpecOperation):
            continue
        usage = InstructionUsage(operation, _create_scratch_effects(bindings, step))
        for index, (spec, operand) in enumerate(
            zip(operation.form.operand_specs, operation.operands, strict=True)
        ):
            if spec.reads and spec.type != "label":
                node = operand.read_value(_create_scratch_effects(bindings, step))
                registers = list(filter(_is_visible, filter(None, map(get_register, find_variables([node])))))
                # If an operand reads both per-lane and uniform registers, the uniform one is the exec mask.
                lane_registers = [register for register in registers if not register.uniform]
                usage.reads[index] = OperandUse(lane_registers or registers, spec.width, spec.format, node)
            if spec.writes:
                effects = _create_scratch_effects(bindings, step)
                operand.write_value(effects, build_variable(Variable("result", spec.width)))
                registers = list(filter(_is_visible, effects.writes))
                width = sum(register.width for register in registers)
                keeps_format = width == spec.width or not isinstance(spec.format, IntegerFormat) or spec.count
                if "pair" in spec.qualifiers and width > len(registers):  # a value and a predicate
                    usage.writes += [OperandUse([register], register.width, None) for register in registers]
                elif registers:
                    usage.writes.append(OperandUse(registers, width, spec.format if keeps_format else None))
        yield usage


class OperandUsage:
    """The operand usage of a whole program. An untyped result takes the format in which it is next read."""

    def __init__(self, instrumented: InstrumentedProgram) -> None:
        bindings = instrumented.bindings
        self.by_pc = {
            pc: list(_analyze_operands(bindings, bindings.code.steps[pc])) for pc in instrumented.graphs
        }
        next_read_formats = {
            register_field.register: port.format
            for port in bindings.outputs
            for register_field in ([] if port.is_buffer else bindings.register_slices[port].fields)
        }
        for pc in sorted(self.by_pc, reverse=True):
            for usage in self.by_pc[pc]:
                is_shuffle = bindings.code.launch is not None and has_lane_read(
                    instrumented.graphs[pc].results
                )
                self._propagate_formats(usage, next_read_formats, is_shuffle)
        reads = (use for usages in self.by_pc.values() for usage in usages for use in usage.reads.values())
        self.register_formats = {
            register: use.format for use in reads if not is_raw(use.format) for register in use.registers
        }

    @staticmethod
    def _propagate_formats(
        usage: InstructionUsage, next_read_formats: dict[Register, Format], is_shuffle: bool
    ) -> None:
        """Assign `next_read_formats` to the untyped writes of `usage`, then update it with the reads."""
        for use in usage.writes:
            formats = {next_read_formats.pop(register, None) for register in use.registers}
            if is_raw(use.format) and len(formats) == 1 and None not in formats:
                use.format = formats.pop()
        # An instruction with one source and one destination probably preserves the format.
        inherited_format = usage.writes[0].format if len(usage.reads) == len(usage.writes) == 1 else None
        for index, use in enumerate(usage.reads.values()):
            fmt = inherited_format if is_raw(use.format) else use.format
            if is_shuffle and not index and usage.writes and is_raw(use.format):
                fmt = usage.writes[0].format if usage.writes[0].width == use.width else None
            if fmt and not is_raw(fmt):
                next_read_formats |= dict.fromkeys(use.registers, fmt)
