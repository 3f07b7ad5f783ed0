"""Debugger expressions: the claim language, extended with registers and memory reads."""

import keyword
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from isa_sim.claims.evaluator import ClaimEvaluator
from isa_sim.claims.port_bindings import build_port_value
from isa_sim.debugger import port_addresses
from isa_sim.debugger.operand_usage import build_index_read, format_register_names
from isa_sim.debugger.partial_evaluation import PartialEvaluator
from isa_sim.debugger.recorded_run import RecordedRun
from isa_sim.ir.bits import concatenate_bits, select_by_index
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int, all_ones, build_constant, build_lane_index, select
from isa_sim.language import values
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.language.values import EncodedValue, PortArray, Value
from isa_sim.machine.operands import RegisterSlice
from isa_sim.numbers.formats import Format, IntegerFormat, find_format
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.numbers.reals import Real
from isa_sim.support import limits
from isa_sim.support.errors import Error, Location, format_suggestion
from isa_sim.support.source import Source

# Group 1 is a token that may name a register. String literals and parts of numbers are skipped.
_NAME_TOKEN = re.compile(
    r"""(?:"[^"]*"|'[^']*')|(?<![\w.])(%\[\w+\]|[%$][\w$]+(?::\d+)?(?:\.\w+)*|[A-Za-z_][\w$]*(?:\[\d+:\d+\]|(?:\.\w+)*))"""
)
_DEREFERENCE_BYTES = 4


@dataclass(frozen=True)
class TypedExpression:
    """An expression over the machine state, with its width and format. Input elements remain variables."""

    node: Int | Real
    width: int
    format: Format | None
    register_slice: RegisterSlice | None = None


class ExpressionEvaluator:
    """Parses and evaluates expressions in the state of `run` at `step_index`."""

    def __init__(self, run: RecordedRun, step_index: int) -> None:
        self._run, self._bindings, self._step_index = run, run.bindings, step_index
        self._get_lane_evaluator = cache(self._make_lane_evaluator)

    def find_register_slice(self, name: str) -> RegisterSlice | None:
        """Resolve `name` to registers. If several scopes declare `name`, use the register written last."""
        snapshot, registers = (
            self._run.history.get_snapshot(self._step_index),
            self._run.instrumented.registers,
        )
        if matches := [register for register in registers if format_register_names([register]) == name]:
            return RegisterSlice.from_registers(
                max(
                    matches,
                    key=lambda register: (
                        snapshot.get_register_writer(register, self._run.lane).step_index or 0
                    ),
                )
            )
        first_name, _, last_name = name.partition("..")
        if last_name and (bounds := re.fullmatch(r"(.*?)(\d{1,4}) \1(\d{1,4})", f"{first_name} {last_name}")):
            parts = [
                self.find_register_slice(f"{bounds[1]}{index}")
                for index in range(int(bounds[2]), int(bounds[3]) + 1)
            ]
            return (
                RegisterSlice(tuple(field for part in parts if part for field in part.fields))
                if all(parts) and parts
                else None
            )
        with suppress(Error):
            code = self._bindings.code
            register_slice = (code.resolve_register or code.resolve_storage)(name, Location("", 1, 1, name))
            if all(field.register in registers or field.register.is_fixed for field in register_slice.fields):
                return register_slice
        return None

    def list_names(self) -> list[str]:
        """Return the sorted names of all registers, variables and ports."""
        register_names = [format_register_names([register]) for register in self._run.instrumented.registers]
        variable_names = map(port_addresses.get_variable_name, self._bindings.code.regions)
        return sorted({*register_names, *variable_names, *(port.name for port in self._bindings.ports)})

    def build_memory_read(self, address: int, size: int) -> Int:
        address = port_addresses.to_generic_address(self._bindings, address)
        return port_addresses.build_load_at(self._bindings, address, size, self._run.lane)

    def parse_typed_expression(self, text: str) -> TypedExpression:
        """Parse `text` as a register, `*ADDRESS` or an expression, and determine its width and format."""
        text = text.strip()
        if register_slice := self.find_register_slice(text):
            registers = [field.register for field in register_slice.fields]
            fmt = self._run.infer_register_format(registers, self._step_index)
            node = port_addresses.build_slice_read(register_slice)
            return TypedExpression(node, register_slice.width, fmt, register_slice)
        if text.startswith("*"):
            node = self.build_memory_read(self.evaluate_integer(text[1:]), _DEREFERENCE_BYTES)
            return TypedExpression(node, 8 * _DEREFERENCE_BYTES, None)
        value = self.parse_expression(text)
        if isinstance(value, PortArray):
            elements = [value.get_element(value.start + index) for index in range(math.prod(value.shape))]
            if not elements or len(elements) * elements[0].format.width > limits.MAX_VALUE_BITS:
                raise Error(
                    f"`{text}` has {len(elements):,} elements, "
                    f"but a value must have between 1 and {limits.MAX_VALUE_BITS:,} bits",
                    hint=f"Index it, or print it with `x/16 {text}`.",
                )
            fmt = elements[0].format
            node = concatenate_bits((element.encoding, fmt.width) for element in elements)
            return TypedExpression(node, len(elements) * fmt.width, fmt)
        if isinstance(value, EncodedValue):
            return TypedExpression(value.encoding, value.format.width, value.format)
        number = values.require_number(value)
        if isinstance(number, Real):
            return TypedExpression(number, 0, None)
        width = max(32, -(-number.width // 32) * 32) if number.possible_bits != 1 else 1
        sign_prefix = "s" if number.lo < 0 else "u"
        return TypedExpression(
            number & all_ones(width), width, IntegerFormat(f"{sign_prefix}{width}", width, sign_prefix == "s")
        )

    def make_claim_evaluator(self) -> ClaimEvaluator:
        """Return a claim evaluator in which each output reads the current contents of its storage."""
        bindings = self._bindings
        return bindings.build_evaluator(
            {
                port.name: build_port_value(port, partial(port_addresses.build_element_read, bindings, port))
                for port in bindings.outputs
            }
        )

    def parse_expression(self, text: str, is_deferred: bool = False) -> Value:
        """Parse `text` into a symbolic value, and raise an error if it is undefined in the current state.

        With `is_deferred`, the value is for later states, so only an unconditional domain error is raised.
        """
        if not text.strip():
            raise Error("missing argument: expected a register, a port or an expression")
        evaluator, port_names = self.make_claim_evaluator(), {port.name for port in self._bindings.ports}
        register_values: dict[str, Value] = {}

        def rename_register(match: re.Match[str]) -> str:
            name, next_character = match[1], text[match.end() :].lstrip()[:1]
            is_reserved = (
                not name
                or keyword.iskeyword(name)
                or next_character == "("
                or (next_character == "[" and name in port_names)
            )
            if is_reserved:
                return match[0]
            if register_slice := self.find_register_slice(name):
                width, node = register_slice.width, port_addresses.build_slice_read(register_slice)
            elif (index_read := build_index_read(self._bindings, name)) is not None:
                width, node = 32, index_read
            elif name not in evaluator.names and (
                region := port_addresses.find_variable_region(self._bindings, name)
            ):
                width, node = 64, build_constant(region.address)
            else:
                return match[0]
            identifier = re.sub(r"\W", "_", name)  # the length is unchanged, so error columns stay correct
            register_values[identifier] = EncodedValue(IntegerFormat(f"b{width}", width), node)
            return identifier

        python_text = _NAME_TOKEN.sub(rename_register, " ".join(text.splitlines()))
        for match in _NAME_TOKEN.finditer(python_text):
            name = match[1]
            is_defined = name in evaluator.names or name in register_values or name in ("addr", "at")
            is_unbound = name and not is_defined and not keyword.iskeyword(name) and not find_format(name)
            if is_unbound and (python_text.strip() == name or name[0] == "$"):
                raise Error(
                    f"the program has no register or port named `{name}`",
                    hint=format_suggestion(name, self.list_names()),
                )
        evaluator.names |= register_values
        value = evaluator.evaluate_fragment(SourceFragment(python_text, Source("<command>", text)), {})
        for error in evaluator.domain_errors:
            if (error.condition if is_deferred else self.evaluate_node(error.condition)).lo:
                raise Error(error.message, error.location)
        return value

    def substitute_inputs(self, node: Int) -> Int:
        """Replace each input variable in `node` with its per-lane values in this run."""
        replacements = {}
        for variable in find_variables([node]):
            if variable.variable.kind == "input":
                lane_values = self._run.initial_state.get_lane_values(variable)
                replacements[variable] = select_by_index(
                    [build_constant(value) for value in lane_values],
                    build_lane_index(len(lane_values)),
                    select,
                )
        return substitute_nodes([node], replacements)[0]

    def evaluate_node[N: Int | Real](self, node: N) -> N:
        """Return the constant value of `node` in the selected lane."""
        return self._get_lane_evaluator(self._run.lane)(node)

    def _make_lane_evaluator(self, lane: int) -> PartialEvaluator:
        evaluate_state = self._run.history.get_snapshot(self._step_index).make_evaluator(lane)

        def evaluate_leaf(node: Int) -> Int:
            if node.op == "from_lane":
                index = self._get_lane_evaluator(lane)(node.args[1]).lo
                source_lane = port_addresses.get_source_lane(node, lane, index)
                value: Int = self._get_lane_evaluator(source_lane)(node.args[0])
                return value
            is_input = node.op == "var" and node.variable.kind == "input"
            return (
                build_constant(
                    self._run.initial_state.get_lane_values(node)[lane % self._bindings.code.wave_size]
                )
                if is_input
                else evaluate_state(node)
            )

        return PartialEvaluator(evaluate_leaf)

    def evaluate_integer(self, text: str) -> int:
        return self.evaluate_node(values.require_integer(self.parse_expression(text))).lo
