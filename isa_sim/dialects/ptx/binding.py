"""Binds parsed operands to the operand specs of a form, with the legality rules of ptxas.

docs/specs.md lists the qualifiers that an operand of a PTX spec can have.
"""

from dataclasses import dataclass, replace

from isa_sim.dialects.constant_expressions import Integer
from isa_sim.dialects.ptx.constants import encode_float
from isa_sim.dialects.ptx.declarations import Variable
from isa_sim.dialects.ptx.operands import (
    NegatedPredicate,
    OffsetOperand,
    RegisterOperand,
    SinkOperand,
    VectorElement,
    VectorOperand,
)
from isa_sim.dialects.ptx.scopes import Scope, Symbol, TypedRegister, UndeclaredRegister
from isa_sim.dialects.ptx.special_registers import SpecialRegisters
from isa_sim.dialects.ptx.state_spaces import StateSpaces
from isa_sim.dialects.ptx.syntax import Compound, Expression, Name, Number
from isa_sim.dialects.ptx.types import is_bit_type, is_compatible, is_integer_type
from isa_sim.ir.integers import all_ones
from isa_sim.machine.operands import Immediate, Operand, Register, RegisterField, RegisterSlice
from isa_sim.numbers.formats import IntegerFormat, resolve_format
from isa_sim.specs.form import OperandSpec
from isa_sim.support.errors import Error, format_suggestion

GUARD_SPEC = OperandSpec("guard", True, False, "pred", resolve_format("b1"), None, frozenset({"register"}))
_IN_BRACES = "in braces"  # an internal qualifier: in braces, ptxas mixes integer and float registers
_ELEMENT_INDICES = {letter: index for letters in ("xyzw", "rgba") for index, letter in enumerate(letters)}
_FLOAT_LITERAL_HINTS = {
    "f32": "Write 1.0, or its encoding as 0f3F800000.",
    "f64": "Write 1.0, or its encoding as 0d3FF0000000000000.",
}


def _build_element_spec(spec: OperandSpec, type_name: str, width: int, *qualifiers: str) -> OperandSpec:
    """Derive from `spec` the spec of one element of `width` bits, with the same signedness."""
    is_signed = isinstance(spec.format, IntegerFormat) and spec.format.signed
    element_format = resolve_format(f"{'s' if is_signed else 'b'}{width}")
    return replace(spec, type=type_name, format=element_format, count=None, qualifiers=frozenset(qualifiers))


def _split_offset(operand: Expression) -> tuple[Expression, int]:
    """Split an `operand` such as `base+4` into its base and its offset, which is 0 if absent."""
    match operand:
        case Compound(_, "+", (Name() as base, Number(_, Integer(offset)))):
            return base, offset
        case Compound(location, "-", (Name() as base, Number(_, Integer(offset)))):
            message = "ptxas does not accept `-` between a base and an offset"
            raise Error(message, location, f"Write `{base.text}+{-offset}`.")
    return operand, 0


@dataclass
class OperandBinder:
    """Binds the operands of the instruction at `step_index`, resolving their names in `scope`."""

    scope: Scope
    step_index: int
    undeclared_registers: dict[str, UndeclaredRegister]
    inferred_widths: dict[str, int]  # of the undeclared registers; empty during the first pass
    spaces: StateSpaces
    special_registers: SpecialRegisters

    def find_variable(self, operand: Expression) -> Variable | None:
        """Return the variable that an `operand` such as `name`, `name+4` or `[name+4]` references, if any."""
        while isinstance(operand, Compound) and operand.operator in ("[", "+"):
            operand = operand.children[0]
        symbol = self._find_symbol(operand)
        return symbol if isinstance(symbol, Variable) else None

    def bind_operand(self, operand: Expression, spec: OperandSpec) -> Operand:
        """Convert the parsed `operand` to a machine operand, or raise an error if it violates `spec`."""
        if spec.qualifiers & {"address", "parameter"}:
            return self._bind_address(operand, spec)
        if "symbol" in spec.qualifiers and (variable := self.find_variable(operand)):
            base, offset = _split_offset(operand)
            if isinstance(base, Name):
                address = self.spaces.bind_address_value(variable, spec, base.location)
                return OffsetOperand(address, offset, spec.width)
        if spec.type == "label":
            if not isinstance(operand, Name):
                raise Error(f"operand `{spec.name}` must be a label", operand.location)
            return Immediate(self.scope.resolve_label(operand))
        if "vector" in spec.qualifiers:
            return self._bind_vector(operand, spec)
        if spec.qualifiers & {"pair", "single"}:
            return self._bind_pair(operand, spec)
        if isinstance(operand, Compound) and operand.operator == "{" and len(operand.children) == 1:
            return self._bind_single_element(operand.children[0], spec)
        if isinstance(operand, Number):
            return self._bind_constant(operand, spec)
        if "constant" in spec.qualifiers:
            raise Error(f"operand `{spec.name}` must be a constant", operand.location)
        if isinstance(operand, Name):
            return self._bind_register(operand, spec)
        return self._bind_compound(operand, spec)

    def _find_symbol(self, operand: Expression) -> Symbol | None:
        return self.scope.find_symbol(operand.text, self.step_index) if isinstance(operand, Name) else None

    def _bind_single_element(self, element: Expression, spec: OperandSpec) -> Operand:
        """Bind `{element}`, which ptxas accepts for any scalar operand and Triton emits for accesses."""
        if isinstance(element, Compound) and element.operator == "{":
            raise Error(f"operand `{spec.name}` cannot have nested braces", element.location)
        return self.bind_operand(element, replace(spec, qualifiers=spec.qualifiers | {_IN_BRACES}))

    def _bind_compound(self, operand: Compound, spec: OperandSpec) -> Operand:
        """Bind an `operand` of the form `{a, b}`, `!p` or `a+4`."""
        if operand.operator == "(":
            raise Error(f"parentheses in operand `{spec.name}` must enclose a constant", operand.location)
        first, last = operand.children[0], operand.children[-1]
        if operand.operator == "{" and "packed" in spec.qualifiers:
            element_count = len(operand.children)
            width = spec.width // element_count
            if element_count not in (2, 4) or width < 8:
                message = (
                    f"a .{spec.type} operand must be packed from 1, 2 or 4 elements of at least 8 bits, "
                    f"got {element_count} elements"
                )
                raise Error(message, operand.location)
            element_spec = _build_element_spec(spec, f"b{width}", width, "sink")
            return VectorOperand(
                tuple(self.bind_operand(child, element_spec) for child in operand.children), width
            )
        if operand.operator == "!" and spec.type == "pred" and not spec.writes:
            return NegatedPredicate(self.bind_operand(first, spec))
        if (
            operand.operator == "+"
            and isinstance(first, Name)
            and isinstance(last, Number)
            and is_integer_type(spec.type)
        ):
            return OffsetOperand(
                self.bind_operand(first, spec), self._bind_constant(last, spec).value, spec.width
            )
        raise Error(
            f"operand `{spec.name}` does not accept a `{operand.operator}` expression", operand.location
        )

    def _bind_vector(self, operand: Expression, spec: OperandSpec) -> Operand:
        """Bind an `operand` that is a list in braces or the name of a vector register."""
        symbol = self._find_symbol(operand)
        if isinstance(operand, Name) and operand.text == "_":
            return self._bind_register(operand, spec)
        if (
            isinstance(operand, Name)
            and isinstance(symbol, TypedRegister)
            and symbol.vector_length
            and not operand.suffixes
        ):
            elements = (replace(operand, suffixes=(letter,)) for letter in "xyzw"[: symbol.vector_length])
            operand = Compound(operand.location, "{", tuple(elements))
        if (
            not isinstance(operand, Compound)
            or operand.operator != "{"
            or len(operand.children) != spec.count
        ):
            raise Error(f"operand `{spec.name}` must be {spec.count} values in braces", operand.location)
        qualifiers = {"sink", _IN_BRACES, *spec.qualifiers & {"wider", "sparse"}}
        element_spec = _build_element_spec(spec, spec.type.rpartition("x")[0], spec.format.width, *qualifiers)
        return VectorOperand(
            tuple(self.bind_operand(child, element_spec) for child in operand.children), element_spec.width
        )

    def _bind_pair(self, operand: Expression, spec: OperandSpec) -> Operand:
        """Bind a destination `operand` of the form `d` or `d|p`. `p` receives the most significant bit."""
        children: tuple[Expression, ...] = (operand,)
        if isinstance(operand, Compound) and operand.operator == "|" and "pair" in spec.qualifiers:
            children = operand.children
        width = spec.width - 1
        element_specs = [
            _build_element_spec(spec, "pred" if width == 1 else f"b{width}", width, "sink"),
            _build_element_spec(spec, "pred", 1, "sink"),
        ]
        return VectorOperand(tuple(map(self.bind_operand, children, element_specs)), width)

    def _bind_address(self, operand: Expression, spec: OperandSpec) -> Operand:
        if not isinstance(operand, Compound) or operand.operator != "[" or len(operand.children) != 1:
            message = f"operand `{spec.name}` must be an address, such as `[p]` or `[p+4]`"
            raise Error(message, operand.location)
        (base, offset), variable = _split_offset(operand.children[0]), self.find_variable(operand)
        if "parameter" in spec.qualifiers:
            return self.spaces.bind_parameter(variable, offset, spec, base.location)
        if variable:
            return OffsetOperand(self.spaces.bind_memory_operand(variable, spec, base.location), offset, 64)
        if isinstance(base, Number) and "local" not in spec.qualifiers:
            hint = "Move the address to a register first."
            raise Error("an immediate address is valid only in the .local state space", base.location, hint)
        symbol = self._find_symbol(base)
        register_width = symbol.register.width if isinstance(symbol, TypedRegister) else 64
        if not symbol and isinstance(base, Name) and self.scope.is_filtered:
            usage = self.undeclared_registers.get(self.scope.resolve_undeclared_register(base.text)[1])
            register_width = max(usage.operand_widths) if usage else 64
        width = 32 if register_width == 32 and self.spaces.has_32_bit_addresses(spec) else 64
        pointer_spec = OperandSpec(
            "address", True, False, f"u{width}", resolve_format(f"u{width}"), None, frozenset()
        )
        return OffsetOperand(self.bind_operand(base, pointer_spec), offset, width)

    def _bind_constant(self, operand: Number, spec: OperandSpec) -> Immediate:
        constant, accepts_integer = operand.constant, is_bit_type(spec.type) or is_integer_type(spec.type)
        if spec.writes or "register" in spec.qualifiers:
            raise Error(f"operand `{spec.name}` must be a register", operand.location)
        if isinstance(constant, Integer) and spec.type == "pred":
            return Immediate(int(constant.value != 0))
        if isinstance(constant, Integer) and accepts_integer:
            if "byte" in spec.qualifiers and constant.value not in range(256):
                message = f"operand `{spec.name}` must be from 0 to 255, got {constant.value}"
                raise Error(message, operand.location)
            return Immediate(constant.value & all_ones(spec.width))
        if (encoding := encode_float(constant, spec.type)) is not None:
            return Immediate(encoding)
        default_hint = "Write an integer." if accepts_integer else "Put it in a register with `mov` first."
        message = f"operand `{spec.name}` has the type .{spec.type} and cannot be this constant"
        raise Error(message, operand.location, _FLOAT_LITERAL_HINTS.get(spec.type, default_hint))

    def _bind_register(self, operand: Name, spec: OperandSpec) -> Operand:
        if operand.text == "_" and not operand.suffixes:
            if "sink" not in spec.qualifiers or not (spec.writes or "sparse" in spec.qualifiers):
                raise Error(f"operand `{spec.name}` cannot be the sink `_`", operand.location)
            return SinkOperand()
        may_be_wider = "wider" in spec.qualifiers
        symbol = self._find_symbol(operand)
        if isinstance(symbol, Variable):
            message = (
                f"`{operand.text}` is a .{symbol.space} variable, but operand `{spec.name}` requires a value"
            )
            raise Error(message, operand.location, f"Load it with `ld.{symbol.space}`.")
        if not symbol and (special_register := self.special_registers.bind_operand(operand, spec)):
            return special_register
        register, declared_type, vector_length = symbol or self._record_undeclared_use(operand, spec)
        width, element_index = register.width, None
        if operand.suffixes:
            element_index = _ELEMENT_INDICES.get(".".join(operand.suffixes), vector_length)
            if element_index >= vector_length:
                message = f"register `{operand.text}` has no element `.{'.'.join(operand.suffixes)}`"
                raise Error(message, operand.location)
            width //= vector_length
        elif vector_length and "packed" not in spec.qualifiers:
            message = f"`{operand.text}` is a vector register, but operand `{spec.name}` is a scalar"
            raise Error(message, operand.location, "Select an element, such as `.x`.")
        has_valid_width = width == spec.width or (may_be_wider and width > spec.width)
        is_untyped = _IN_BRACES in spec.qualifiers and spec.type != "pred"
        if not has_valid_width or not is_compatible(declared_type, "b8" if is_untyped else spec.type):
            message = f"`{operand.text}` is .{declared_type}, and operand `{spec.name}` is .{spec.type}"
            expected_type = "pred" if spec.type == "pred" else f"b{spec.width}"
            raise Error(message, operand.location, f"Use a .{expected_type} register here.")
        is_signed = isinstance(spec.format, IntegerFormat) and spec.format.signed and not spec.count
        if element_index is not None:
            element_slice = RegisterSlice((RegisterField(register, element_index * width, width),))
            return VectorElement(element_slice, spec.width, is_signed)
        return RegisterOperand(register, spec.width, is_signed)

    def _record_undeclared_use(self, operand: Name, spec: OperandSpec) -> TypedRegister:
        """Record that the undeclared register `operand` is used as `spec`. A function must be filtered."""
        if not self.scope.is_fragment and not self.scope.is_filtered:
            valid_names = [name for scope in self.scope.iter_scope_chain() for name in scope.list_names()]
            hint = format_suggestion(operand.text, valid_names)
            raise Error(f"unknown register `{operand.text}`", operand.location, hint)
        scope, name = self.scope.resolve_undeclared_register(operand.text)
        usage = self.undeclared_registers.setdefault(
            name, UndeclaredRegister(operand.text, scope, operand.location, self.step_index)
        )
        usage.is_read_first |= spec.reads and usage.first_step_index == self.step_index
        usage.is_read, usage.is_written = usage.is_read or spec.reads, usage.is_written or spec.writes
        usage.operand_widths.add(spec.width)
        if "wider" not in spec.qualifiers:
            usage.exact_width = usage.exact_width or spec.width
        width = self.inferred_widths.get(name, spec.width)
        return TypedRegister(Register(name, width), "pred" if width == 1 else f"b{width}")
