"""Explains selectors and truth tables, by evaluating an instruction's graph over symbolic operands."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from isa_sim.debugger.partial_evaluation import PartialEvaluator
from isa_sim.debugger.provenance_ranges import (
    format_bit_field,
    format_bit_range,
    format_constant,
    iter_bit_runs,
)
from isa_sim.debugger.records import Note
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import Int, Variable, all_ones, build_constant, build_variable, to_fields
from isa_sim.machine.effects import Effects
from isa_sim.machine.operands import Operand, RegisterAccess
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.specs.operation import SpecOperation
from isa_sim.support.errors import Error

_TRUTH_TABLE_COLUMNS = (0xF0, 0xCC, 0xAA)  # the three inputs, over all eight combinations
_BITWISE_OPS = ("and", "or", "xor", "fields", "var", "const")
_MAX_MOVES = 8


@dataclass
class _SymbolicOperand(Operand):
    """An operand that holds a node instead of accessing registers."""

    node: Int

    def read_value(self, machine: RegisterAccess) -> Int:
        return self.node

    def write_value(self, machine: RegisterAccess, value: Int) -> None:
        self.node = value


@dataclass(frozen=True)
class ResultTemplate:
    """The first result of an instruction, as an expression with a variable for each full-width operand."""

    result: Int
    width: int
    operand_indices: dict[Int, int]  # by variable

    @classmethod
    def from_operation(
        cls, operation: SpecOperation, reads: dict[int, Int], scratch_effects: Effects
    ) -> ResultTemplate | None:
        """Return the template of `operation` with the source operands `reads`, or None if it has none."""
        specs = operation.form.operand_specs
        result_index = next((index for index, spec in enumerate(specs) if spec.writes), None)
        if result_index is None or not reads:
            return None
        max_width = max(specs[index].width for index in reads)
        operand_indices = {
            build_variable(Variable(f"operand {index}", max_width)): index
            for index in reads
            if specs[index].width == max_width and "constant" not in specs[index].qualifiers
        }
        nodes = reads | {index: node for node, index in operand_indices.items()}
        operands = [_SymbolicOperand(nodes.get(index, build_constant(0))) for index in range(len(specs))]
        try:
            replace(operation, operands=operands).apply_effects(scratch_effects)
        except Error:  # the instruction body requires one of these operands to be a constant
            return None
        width = min(specs[result_index].width, max(max_width, 32))
        return cls(operands[result_index].node & all_ones(width), width, operand_indices)

    def build_notes(
        self,
        result_name: str,
        operand_names: dict[int, str],
        reads: dict[int, Int],
        evaluate: PartialEvaluator,
    ) -> Iterator[Note]:
        """Yield a note that shows `result_name` as a Boolean function or a permutation of its operands.

        `operand_names` and `reads` are keyed by operand index. `evaluate` returns the selectors' values.
        """
        control_evaluator = PartialEvaluator(
            lambda node: evaluate(reads[self.operand_indices[node]] if node in self.operand_indices else node)
        )
        result = PartialEvaluator(
            lambda node: node if node in self.operand_indices else evaluate(node), control_evaluator
        )(self.result)
        nodes = sort_topologically([result])
        data_operands = [node for node in self.operand_indices if node in nodes]
        has_selector = any(node.op in ("select", "shl", "shr") for node in sort_topologically([self.result]))
        fields = to_fields(result)
        if len(self.operand_indices) == 3 and not has_selector and all(map(_is_bitwise, nodes)):
            columns = {
                node: build_constant(column)
                for node, column in zip(self.operand_indices, _TRUTH_TABLE_COLUMNS, strict=True)
            }
            table = substitute_nodes([result], columns)[0].lo & 0xFF
            names = [operand_names[index] for index in self.operand_indices.values()]
            expression = synthesize_expression(table)
            text = f"{result_name} = {expression.format(*names)}"
            yield Note("logic", text, {"table": table, "expression": expression.format(*"abc")})
            return
        is_permutation = (
            all(source in data_operands for source, _ in fields.masks)
            and not fields.xor_mask & fields.variable_mask
        )
        source_names = {node: operand_names[index] for node, index in self.operand_indices.items()}
        if has_selector and is_permutation and (moves := self._format_moves(result, source_names)):
            yield Note("moves", "\n".join(f"{result_name} {move}" for move in moves), {"moves": moves})

    def _format_moves(self, result: Int, source_names: dict[Int, str]) -> list[str]:
        """Describe each byte or bit field of `result`. Return an empty list if there are too many fields."""
        fields = to_fields(result)
        moves = [
            (low, length, source, low - shift)
            for (source, shift), mask in fields.masks.items()
            for low, length in iter_bit_runs(mask)
        ]
        if (
            moves
            and all(not (low | length | source_low) % 8 for low, length, _, source_low in moves)
            and self._selects_bytes
        ):
            byte_sources = {
                (low + offset) // 8: f"{source_names[source]} byte {(source_low + offset) // 8}"
                for low, length, source, source_low in moves
                for offset in range(0, length, 8)
            }
            return [
                f"byte {byte} <- "
                + (byte_sources.get(byte) or format_constant(fields.xor_mask >> 8 * byte & 0xFF, 8))
                for byte in range(self.width // 8)
            ]
        field_texts = {
            (low, length): format_bit_field(source_names[source], source_low, length, source.width)
            for low, length, source, source_low in moves
        }
        for low, length in iter_bit_runs(all_ones(self.width) & ~fields.variable_mask) if moves else ():
            field_texts[low, length] = format_constant(fields.xor_mask >> low & all_ones(length), length)
        lines = [
            f"<- {text}"
            if length == self.width
            else f"bit{'s' * (length > 1)} {format_bit_range(low + length - 1, low)} <- {text}"
            for (low, length), text in sorted(field_texts.items())
        ]
        return lines if len(lines) <= _MAX_MOVES else []

    @property
    def _selects_bytes(self) -> bool:
        return any(node.op == "select" and node.width == 8 for node in sort_topologically([self.result]))


def _is_bitwise(node: Int) -> bool:
    """Return whether each bit of `node` is the same function of the argument bits at the same index."""
    if node.op == "fields":
        full_mask = all_ones(node.width)
        fields, xor_mask = node.field_layout
        return all(field == (0, full_mask) for field in fields) and xor_mask in (0, full_mask)
    return node.op in _BITWISE_OPS


@cache
def synthesize_expression(table: int) -> str:
    """Return a shortest Boolean expression for the truth `table`, with operands `{0}`, `{1}` and `{2}`."""
    operands = {column: f"{{{index}}}" for index, column in enumerate(_TRUTH_TABLE_COLUMNS)}
    by_size = [{}, operands]
    expressions = {0: "0", 0xFF: "~0"} | operands
    while table not in expressions:
        candidates = {value ^ 0xFF: f"~{text}" for value, text in by_size[-1].items()}
        for size in range(len(by_size) - 1, 0, -1):
            pairs = itertools.product(by_size[size].items(), by_size[len(by_size) - size].items())
            for (left, left_text), (right, right_text) in pairs:
                for symbol, value in (("&", left & right), ("|", left | right), ("^", left ^ right)):
                    candidates.setdefault(value, f"({left_text} {symbol} {right_text})")
        by_size.append({value: text for value, text in candidates.items() if value not in expressions})
        expressions |= by_size[-1]
    return expressions[table][1:-1] if expressions[table].startswith("(") else expressions[table]
