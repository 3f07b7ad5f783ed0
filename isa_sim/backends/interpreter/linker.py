"""Builds the bytecode of a large graph by lowering each distinct operation once and linking copies of it.

A reduction of a thousand elements has tens of thousands of nodes, but only a few dozen combinations of an
operation and operand ranges. Copying a template costs a small fraction of lowering a node.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from isa_sim.backends.interpreter.bytecode import FROM_LANE, PROLOGUE_END, READ, STOP, WRITE, Bytecode
from isa_sim.backends.interpreter.driver import run_bytecode
from isa_sim.backends.llvm import primitives
from isa_sim.backends.lowering import Lowering, count_limbs
from isa_sim.backends.word_ir import WordBuilder
from isa_sim.ir.graph import Node
from isa_sim.ir.integers import Int, Variable, all_ones, build_node
from isa_sim.numbers.encoding import ConversionPolicy, encode_number
from isa_sim.numbers.formats import F32, FloatFormat
from isa_sim.numbers.operations import rebuild_node
from isa_sim.numbers.reals import Real, RealBounds, decode_float
from isa_sim.support.deadline import poll_deadline

# Reals have no slots, so a template contains the whole real expression that its node reads. An expression
# with more than _MAX_INLINED_OPERANDS integer operands is stored as a float of enough precision.
_MAX_INLINED_OPERANDS, _MAX_OPERANDS, _MAX_STORED_PRECISION = 4, 64, 1024
_COPY = primitives.PRIMITIVE_NAMES.index("or")


class UnlinkableGraphError(Exception):
    """The graph has a large real expression that no float format can store, such as a sum of quotients."""


@dataclass(frozen=True, kw_only=True)
class _Parameter(Variable):
    """An operand of a template, whose limbs start at `first_slot`."""

    first_slot: int
    value_range: tuple[int, int, int]


class _Template(NamedTuple):
    """The code of one operation. `relocate` builds it from the operand and result slots plus `fields`."""

    relocate: Callable[[list[int]], tuple[int, ...]]
    fields: list[int]  # opcodes, immediates, and the slots of constants and temporaries
    result_limb_count: int


def _select_storage_format(bounds: RealBounds) -> FloatFormat | None:
    """Return a format that holds every value within `bounds` exactly, or None if none is practical."""
    if not bounds.is_dyadic or bounds.precision > _MAX_STORED_PRECISION:
        return None
    if (
        bounds.precision <= F32.precision
        and bounds.lsb_exponent >= F32.min_ulp_exponent
        and bounds.exponent_limit <= F32.max_exponent + 1
    ):
        return F32
    mantissa_bits = max(1, bounds.precision - 1)
    exponent_bits = (max(0, bounds.exponent_limit - bounds.lsb_exponent - mantissa_bits) + 2).bit_length()
    return FloatFormat(
        "stored", exponent_bits, mantissa_bits, 1 - mantissa_bits - bounds.lsb_exponent, "ieee"
    )


class LinkedKernel:
    """A `Kernel` that writes the low 64 bits of each of `roots`, from their `nodes` in topological order.

    Both rows consist of 64-bit columns. `first_columns` maps each variable to its first input column.
    """

    def __init__(
        self, roots: Sequence[Int], nodes: Sequence[Any], first_columns: dict[Int, int], column_count: int
    ) -> None:
        self._row_bytes = 8 * column_count, 8 * len(roots)
        self._prologue: list[int] = []
        self._slot_count = 0
        self._templates: dict[Hashable, _Template] = {}
        self._stored_formats: dict[Node, FloatFormat] = {}
        self._calls: list[tuple[Node, _Template, tuple[Node, ...]]] = []  # result, template and operands
        self._collect_calls(nodes, first_columns)
        self._instructions = np.array(self._link_calls(roots), np.uint32)
        self.instruction_count = len(self._instructions) // 5

    def __call__(self, row_count: int, uniforms: Sequence[int], addresses: Sequence[int]) -> int:
        arrays = [0, 0, *(value for pair in zip(addresses, self._row_bytes, strict=True) for value in pair)]
        return run_bytecode(self._instructions, self._slot_count, row_count, uniforms, arrays)

    def _collect_calls(self, nodes: Sequence[Any], first_columns: dict[Int, int]) -> None:
        """Append a call for each of `nodes` that needs slots. Equal signatures share a template."""
        signature_ids: dict[Hashable, int] = {}
        signatures: dict[Node, Hashable] = {}
        operands: dict[Node, tuple[Node, ...]] = {}  # the values with slots that a use of each node reads
        for index, node in enumerate(nodes):
            poll_deadline(index)
            is_real = isinstance(node, Real)
            if node.is_constant if is_real else node.op == "const":
                signatures[node], operands[node] = node, ()
                continue
            if node.op == "var":
                self._calls.append((node, _build_read_template(node, first_columns[node]), ()))
                signatures[node], operands[node] = (node.lo, node.hi, node.possible_bits), (node,)
                continue
            args = node.args[:1] if node.op == "annotated" else node.args
            key: tuple[Hashable, ...] = (node.op, node.data)
            inputs: tuple[Node, ...] = ()
            for arg in args:
                key += (signatures[arg],)
                inputs += operands[arg]
            if not is_real:
                signature: Hashable = (node.lo, node.hi, node.possible_bits)
            elif len(inputs) > _MAX_INLINED_OPERANDS and (fmt := _select_storage_format(node.bounds)):
                self._stored_formats[node] = signature = fmt
            elif len(inputs) > _MAX_OPERANDS:
                raise UnlinkableGraphError
            else:
                signatures[node], operands[node] = signature_ids.setdefault(key, len(signature_ids)), inputs
                continue
            if (template := self._templates.get((key, signature))) is None:
                template = self._templates[key, signature] = self._compile_template(node)
            self._calls.append((node, template, inputs))
            signatures[node], operands[node] = signature, (node,)

    def _compile_template(self, node: Any) -> _Template:
        """Lower the operation of `node`, with a parameter in place of each operand."""
        input_count = 0

        def create_parameter(lo: int, hi: int, possible_bits: int) -> Int:
            nonlocal input_count
            variable = _Parameter("operand", 0, first_slot=input_count, value_range=(lo, hi, possible_bits))
            parameter = build_node("var", (), lo, hi, variable, possible_bits)
            input_count += count_limbs(parameter.width)
            return parameter

        def abstract_operand(arg: Any) -> Any:
            if isinstance(arg, Int):
                return arg if arg.is_const else create_parameter(arg.lo, arg.hi, arg.possible_bits)
            if fmt := self._stored_formats.get(arg):
                return decode_float(fmt, create_parameter(0, all_ones(fmt.width), all_ones(fmt.width)))
            return arg if arg.is_constant else abstract_operation(arg)

        def abstract_operation(operation: Any) -> Any:
            if operation.op == "annotated":
                return abstract_operand(operation.args[0])
            return rebuild_node(operation, [abstract_operand(arg) for arg in operation.args])

        def bind_parameter(parameter: Int) -> list[int]:
            first_slot = parameter.get_data(_Parameter).first_slot
            return [
                builder.add_leaf("slot", first_slot + limb) for limb in range(count_limbs(parameter.width))
            ]

        result, fmt = abstract_operation(node), self._stored_formats.get(node)
        result = encode_number(result, fmt, ConversionPolicy()).encoding if fmt else result
        limb_count, builder = count_limbs((fmt or node).width), WordBuilder()
        lowering, code = Lowering(builder, bind_parameter), Bytecode(input_count + limb_count)
        result_slots = code.emit_block(
            builder, lowering.get_limbs(lowering.lower_roots([result])[0], limb_count)
        )
        code.instructions += [
            (_COPY, input_count + limb, slot, slot, slot) for limb, slot in enumerate(result_slots)
        ]
        return self._build_template(code, input_count + limb_count, limb_count)

    def _build_template(self, code: Bytecode, pinned_count: int, limb_count: int) -> _Template:
        """Make `code` relocatable in its first `pinned_count` slots, and reserve its other slots."""
        fields = list(range(self._slot_count, self._slot_count + code.slot_count - pinned_count))
        self._slot_count += len(fields)
        for opcode, slot, value, *_ in code.to_array()[: -len(code.instructions) - 2].tolist():
            self._prologue += (opcode, fields[slot - pinned_count], value, 0, 0)
        immediates: dict[int, int] = {}
        indices = []
        for instruction in code.instructions:
            for position, value in enumerate(instruction):
                is_immediate = position == 0 or (position == 4 and instruction[0] == FROM_LANE)
                indices.append(
                    code.slot_count + immediates.setdefault(value, len(immediates)) if is_immediate else value
                )
        return _Template(itemgetter(*indices), [*fields, *immediates], limb_count)

    def _link_calls(self, roots: Sequence[Int]) -> list[int]:
        """Return the fields of all instructions that `roots` need.

        The calls are visited backward, so a value gets its slots at its last use and frees them at its call.
        """
        limb_counts = {result: template.result_limb_count for result, template, _ in self._calls}
        slots: dict[Node, list[int]] = {}
        free_slots: dict[int, list[list[int]]] = {count: [] for count in limb_counts.values()}

        def allocate_slots(value: Node) -> list[int]:
            count = limb_counts[value]
            if free_slots[count]:
                slots[value] = free_slots[count].pop()
            else:
                slots[value] = list(range(self._slot_count, self._slot_count + count))
                self._slot_count += count
            return slots[value]

        output_columns: dict[Node, list[int]] = {}
        for column, root in enumerate(roots):
            output_columns.setdefault(root, []).append(column)
        blocks: list[Sequence[int]] = []
        for index, (result, template, operands) in enumerate(reversed(self._calls)):
            poll_deadline(index)
            if result in output_columns:
                result_slots = slots.get(result) or allocate_slots(result)
                blocks += [
                    (WRITE, slot, 2, 2 * column + limb, 4)
                    for column in output_columns[result]
                    for limb, slot in enumerate(result_slots[:2])
                ]
            elif result not in slots:
                continue
            arguments: list[int] = []
            for operand in operands:
                arguments += slots.get(operand) or allocate_slots(operand)
            blocks.append(template.relocate(arguments + slots[result] + template.fields))
            free_slots[template.result_limb_count].append(slots.pop(result))
        fields = [*self._prologue, PROLOGUE_END, 0, 0, 0, 0]
        for block in reversed(blocks):
            fields += block
        fields += (STOP, 0, 0, 0, 0)
        return fields


def _build_read_template(variable: Int, first_column: int) -> _Template:
    """Return the template that reads `variable` from the input row, starting at `first_column`."""
    limb_count = count_limbs(variable.width)

    def relocate(slots: list[int]) -> tuple[int, ...]:
        reads = ((READ, slot, 1, 2 * first_column + limb, 4) for limb, slot in enumerate(slots))
        return sum(reads, ())

    return _Template(relocate, [], limb_count)
