"""Derives the Python arguments of a launch from the ports and the `set` and `define` clauses."""

import ast
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from isa_sim.claims.clauses import Clauses
from isa_sim.claims.custom_formats import parse_custom_formats
from isa_sim.claims.evaluator import ClaimEvaluator, parse_lets
from isa_sim.claims.port_bindings import build_port_value, split_set_clause
from isa_sim.claims.ports import Port
from isa_sim.frontends.base import parse_definitions
from isa_sim.frontends.triton.placeholders import BufferArgument, SymbolicArgument, get_element_type
from isa_sim.language import values
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.numbers.reals import Real
from isa_sim.numbers.softfloat import evaluate_constant
from isa_sim.support.errors import Error, format_suggestion, locate_errors
from isa_sim.support.optional_imports import import_optional

_ALIGNED_ADDRESS = 1 << 28  # stands for the address of a buffer that has no `at`; only its alignment matters


@dataclass
class ClauseArgument:
    """The value of a parameter, and the clause that supplies it."""

    value: Any
    kind: str  # `buffer`, `port`, `set` or `define`
    name: SourceFragment  # of the parameter, as the clause writes it
    expression: str | None = None  # of a scalar, in the claim language
    format_name: str | None = None  # of `expression`, if it has one


class ArgumentCollector:
    """Collects in `arguments` what `ports` and `clauses` pass to the `@triton.jit` `function`, by name."""

    def __init__(self, function: Any, clauses: Clauses, ports: Sequence[Port]) -> None:
        self._function, self._buffers = function, {port.name: port for port in ports if port.is_buffer}
        self._parameter_names: dict[str, str] = {
            f"arg{index}": name for index, name in enumerate(function.arg_names)
        }
        self._parameter_names |= {name: name for name in function.arg_names}
        formats = parse_custom_formats(clauses)
        self._scope = {**formats, **parse_lets(clauses, {*formats, *(port.name for port in ports)})}
        self._scope |= {port.name: build_port_value(port, port.build_element_variable) for port in ports}
        self._addressed_ports: list[Port] = []
        self.arguments: dict[str, ClauseArgument] = {}
        # The pointer type of a buffer that is both is that of the input.
        for port in sorted(ports, key=lambda port: not port.is_input):
            self._add_port(port, ports)
        for clause in clauses.get_by_kind("set"):
            name, expression = split_set_clause(clause)
            self._add_argument(self._evaluate_set_clause(name, expression))
        for name_text, fragment in parse_definitions(clauses).items():
            self._add_definition(name_text, fragment)

    def _resolve_name(self, name: SourceFragment) -> str:
        if name.text not in self._parameter_names:
            hint = format_suggestion(name.text, self._parameter_names)
            message = f"`{self._function.__name__}` has no parameter `{name.text}`"
            raise Error(message, name.location, hint or f"It has {', '.join(self._function.arg_names)}.")
        return self._parameter_names[name.text]

    def _add_argument(self, argument: ClauseArgument) -> None:
        if (name := self._resolve_name(argument.name)) in self.arguments:
            raise Error(f"the parameter `{name}` already has a value", argument.name.location)
        self.arguments[name] = argument

    def _add_port(self, port: Port, ports: Sequence[Port]) -> None:
        name = port.storage_names[0]
        if port.is_buffer:
            if (parameter := self._resolve_name(name)) not in self.arguments:
                group = [
                    other
                    for other in ports
                    if self._parameter_names.get(other.storage_names[0].text) == parameter
                ]
                self._add_argument(ClauseArgument(self._build_buffer(port, group), "buffer", name))
        elif port.has_explicit_storage or name.text in self._parameter_names or not port.is_input:
            self._resolve_name(name)
            if port.shape or not port.is_input or len(port.storage_names) > 1:
                hint = f"Write `= [{name.text}]` for a pointer."
                raise Error(f"`{port.name}` must be a buffer or a scalar input", name.location, hint)
            value = _build_scalar(self._scope[port.name], port.name)
            self._add_argument(ClauseArgument(value, "port", name, port.name, port.format.name))

    def _build_buffer(self, port: Port, group: list[Port]) -> BufferArgument:
        """Return the tensor for `port`. It has bytes if the ports of its `group` are fields of a struct."""
        is_struct = len({other.format for other in group}) > 1 and any(other.offset for other in group)
        start = self._get_address(port.name) - self._evaluate_constant(port.offset)
        row_bytes = self._evaluate_constant(port.stride) or port.row_bytes
        return BufferArgument(port, get_element_type(None if is_struct else port.format), start, row_bytes)

    def _evaluate_fragment(self, fragment: SourceFragment) -> values.Value:
        with locate_errors(fragment.location):
            return ClaimEvaluator(self._scope, 1, self._get_address).evaluate_fragment(fragment, {})

    def _evaluate_constant(self, fragment: SourceFragment | None) -> int:
        if fragment is None:
            return 0
        with locate_errors(fragment.location):
            return values.require_constant(self._evaluate_fragment(fragment))

    def _get_address(self, name: str) -> int:
        if (port := self._buffers.get(name)) is None:
            raise Error(f"`addr` takes the name of a buffer, got `{name}`")
        if self._addressed_ports.count(port) > len(self._parameter_names) + len(self._buffers):
            raise Error(f"the address of `{name}` depends on itself")
        self._addressed_ports.append(port)
        return self._evaluate_constant(port.address) or _ALIGNED_ADDRESS + self._evaluate_constant(
            port.offset
        )

    def _evaluate_set_clause(self, name: SourceFragment, expression: SourceFragment) -> ClauseArgument:
        if expression.text == "None":
            raise Error("`None` has no bits", expression.location, "Pass it with `define NAME=None`.")
        self._addressed_ports.clear()
        value = self._evaluate_fragment(expression)
        if self._addressed_ports:
            port = self._addressed_ports[0]
            address = self._evaluate_constant(expression)
            return ClauseArgument(
                BufferArgument(port, get_element_type(port.format), address, port.row_bytes), "set", name
            )
        format_name = value.format.name if isinstance(value, values.EncodedValue) else None
        with locate_errors(expression.location):
            return ClauseArgument(
                _build_scalar(value, expression.text), "set", name, expression.text, format_name
            )

    def _add_definition(self, name: str, fragment: SourceFragment) -> None:
        """Add `define name=fragment`. For a buffer, the value is the element type of its pointer."""
        value = _evaluate_definition(fragment, self._function)
        name = self._parameter_names.get(name, name)
        if name not in self.arguments:
            self.arguments[name] = ClauseArgument(value, "define", fragment)
        elif isinstance(buffer := self.arguments[name].value, BufferArgument) and _is_dtype(value):
            buffer.set_element_type(value)
        else:
            raise Error(f"the parameter `{name}` already has a value", fragment.location)


def _is_dtype(value: Any) -> bool:
    return isinstance(value, import_optional("triton.language").dtype)


def _build_scalar(value: values.Value, description: str) -> Any:
    """Return the claim's `value` as a Python number, or a placeholder if it depends on an input."""
    if isinstance(value, bool):
        return value
    number = values.require_number(value)
    if isinstance(number, Real):
        return (
            float(evaluate_constant(number)) if number.is_constant else SymbolicArgument(description, math.pi)
        )
    if number.is_const:
        return number.lo
    # These values have Triton's types for the whole range, and are neither 1 nor multiples of 16.
    is_narrow = number.lo >= -(1 << 31) and number.hi < 1 << 31
    return SymbolicArgument(description, 3 if is_narrow else (1 << (62 if number.hi < 1 << 63 else 63)) + 3)


def _evaluate_definition(fragment: SourceFragment, function: Any) -> Any:
    """Evaluate a literal, or a dotted name such as `tl.float16`, or a tuple of them."""
    triton = import_optional("triton")
    names = {"triton": triton, "tl": triton.language, "inf": math.inf, "nan": math.nan} | function.__globals__

    def evaluate_node(node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return names[name]
            case ast.Attribute(base, attribute):
                return getattr(evaluate_node(base), attribute)
            case ast.Tuple(elements):
                return tuple(map(evaluate_node, elements))
            case ast.UnaryOp(ast.USub(), operand):
                return -evaluate_node(operand)
        return ast.literal_eval(node)

    try:
        return evaluate_node(ast.parse(fragment.text, mode="eval").body)
    except (SyntaxError, KeyError, AttributeError, ValueError, TypeError):
        raise Error(
            f"cannot evaluate `{fragment.text[:40]}`: expected a Python literal or a global name",
            fragment.location,
            "For example: `128`, `True`, `None`, `'silu'` with its quotes, or `tl.float16`.",
        ) from None
