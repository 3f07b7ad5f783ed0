"""Binds a parsed operand to its declaration in the spec, independently of the instruction encoding.

docs/amd-specs.md lists the qualifiers that an operand of an AMD spec can have.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from isa_sim.dialects.amd.constants import encode_constant
from isa_sim.dialects.amd.registers import HARDWARE_REGISTER_IDS, RegisterFile, RegisterRange
from isa_sim.dialects.amd.symbols import SymbolTable
from isa_sim.dialects.amd.syntax import Call, Expression, Name, Number
from isa_sim.dialects.amd.wait_operands import encode_named_counters
from isa_sim.ir.integers import all_ones
from isa_sim.machine.operands import Immediate, Operand
from isa_sim.numbers.formats import F16, F32, F64
from isa_sim.specs.form import Form, OperandSpec
from isa_sim.support.errors import Error, Location, locate_errors

_INDEXABLE_OPERANDS = ("SRC0", "SRC1", "SRC2", "DST")
_MESSAGE_IDS = {"MSG_INTERRUPT": 1, "MSG_DEALLOC_VGPRS": 3}


@dataclass(frozen=True)
class BoundOperand:
    """An operand that has been checked against its `spec` and resolved to registers or a constant."""

    spec: OperandSpec
    location: Location
    base_operand: Operand  # with no modifier applied
    register_range: RegisterRange | None = None
    literal_bits: int | None = None  # None unless the operand is encoded as the instruction's literal
    input_modifiers: frozenset[str] = frozenset()  # a subset of `neg`, `abs` and `sext`
    is_long_literal: bool = False  # an f64 or `lit64` literal is 64 bits wide

    @property
    def is_vector(self) -> bool:
        return self.register_range is not None and not self.register_range.is_scalar

    @property
    def is_source(self) -> bool:
        return not self.spec.writes and not self.is_mask

    @property
    def is_mask(self) -> bool:
        return "mask" in self.spec.qualifiers


@dataclass(frozen=True)
class BindingContext:
    """The registers, symbols, source line and code address with which an instruction is bound."""

    registers: RegisterFile
    symbols: SymbolTable
    line: int
    address: int
    resolve_label: Callable[[Name], int]


def requires_scalar_register(spec: OperandSpec, form: Form) -> bool:
    """Return whether a register for operand `spec` of `form` must be scalar."""
    return bool(spec.qualifiers & {"mask", "scalar"}) or "sop" in form.encoding


def is_memory_data(spec: OperandSpec, form: Form) -> bool:
    """Return whether operand `spec` of `form` is the data of a vector memory or LDS instruction."""
    is_memory = bool(form.encoding & {"memory", "ds"})
    return is_memory and spec.name != "address" and not requires_scalar_register(spec, form)


def compute_register_width(spec: OperandSpec, wave_size: int) -> int:
    """Return the number of register bits that operand `spec` occupies with `wave_size` lanes."""
    return wave_size if "mask" in spec.qualifiers else -(-spec.width // 32) * 32


def strip_input_modifiers(expression: Expression) -> tuple[Expression, frozenset[str]]:
    """Split `expression`, such as `-|v0|`, into its operand and its `neg`, `abs` and `sext` modifiers.

    A minus sign directly before a number is part of the constant, and is not a modifier.
    """
    input_modifiers = set()
    for name in ("sext", "neg", "abs"):
        if isinstance(expression, Call) and len(expression.args) == 1:
            inner = expression.args[0]
            is_minus = expression.name == "-" and name == "neg" and not isinstance(inner, Number)
            if expression.name == name or is_minus:
                expression = inner
                input_modifiers.add(name)
    return expression, frozenset(input_modifiers)


def bind_operand(
    expression: Expression, spec: OperandSpec, form: Form, context: BindingContext
) -> BoundOperand:
    """Resolve `expression` as operand `spec` of `form`, with the registers and symbols of `context`."""
    with locate_errors(expression.location):
        if (special_operand := _bind_special_operand(expression, spec, form, context)) is not None:
            return BoundOperand(spec, expression.location, special_operand)
        unmodified, input_modifiers = strip_input_modifiers(expression)
        if register_range := context.registers.find_range(unmodified, context.line):
            register_range = _validate_register_range(register_range, spec, form, context.registers)
            return BoundOperand(
                spec,
                expression.location,
                register_range.register_slice,
                register_range,
                input_modifiers=input_modifiers,
            )
        if (
            isinstance(unmodified, Name)
            and "@" not in unmodified.text
            and not context.symbols.is_defined(unmodified.text)
        ):
            raise context.registers.build_unknown_register_error(unmodified)
        if isinstance(expression, Call) and expression.name == "-" and "abs" not in input_modifiers:
            unmodified, input_modifiers = expression, frozenset()
            if (
                isinstance(inner := expression.args[0], Call)
                and inner.name == "-"
                and len(expression.args) == 1
            ):
                raise Error(
                    f"operand `{spec.name}` has two consecutive minus signs, which LLVM rejects",
                    hint="Write `neg(-1)`.",
                )
        return _bind_constant(unmodified, input_modifiers, spec, form, context)


def _bind_special_operand(
    expression: Expression, spec: OperandSpec, form: Form, context: BindingContext
) -> Operand | None:
    """Bind `expression` if `spec` is a label or a field of the instruction; otherwise return None."""
    if spec.type == "label":
        if not isinstance(expression, Name):
            raise Error(f"operand `{spec.name}` must be a label")
        return Immediate(context.resolve_label(expression))
    if "hwreg" in spec.qualifiers:
        (field,) = context.registers.resolve_hardware_register(
            expression, context.line, is_instruction=True
        ).fields
        register_id = HARDWARE_REGISTER_IDS[field.register.name]
        return Immediate(register_id | field.low_bit << 6 | field.width - 1 << 11)
    if "message" in spec.qualifiers:
        names = _MESSAGE_IDS.keys() if form.scope["gen"] >= 11 else ["MSG_INTERRUPT"]
        match expression:
            case Call(name="sendmsg", args=(Name(text=name),)) if name in names:
                return Immediate(_MESSAGE_IDS[name])
        raise Error(f"the operand must be `sendmsg(NAME)`, where NAME is {' or '.join(names)}")
    if "gpr_idx" in spec.qualifiers:
        return Immediate(_encode_index_mode(expression))
    for keyword in spec.qualifiers & {"off", "null"}:
        if not isinstance(expression, Name) or expression.text != keyword:
            raise Error(f"operand `{spec.name}` must be the keyword `{keyword}`")
        return Immediate(0)
    if "counters" in spec.qualifiers:
        operand = encode_named_counters(expression, form, context.symbols, context.line)
        if operand is not None:
            return Immediate(operand)
    if spec.qualifiers & {"immediate", "counters"}:
        value = context.symbols.evaluate_integer(expression, context.line)
        limit = 1 << spec.width - spec.type.startswith("s")
        if not (0 if spec.type.startswith("u") else -(1 << spec.width - 1)) <= value < limit:
            raise Error(f"operand `{spec.name}` must fit in {spec.width} bits, got {value}")
        return Immediate(value & all_ones(spec.width))
    return None


def _encode_index_mode(expression: Expression) -> int:
    """Return the mode bits of `s_set_gpr_idx_on` for `expression`, such as `gpr_idx(SRC0, DST)`."""
    arguments = expression.args if isinstance(expression, Call) and expression.name == "gpr_idx" else ()
    names = {argument.text for argument in arguments if isinstance(argument, Name)}
    if not names or len(names) != len(arguments) or not names <= set(_INDEXABLE_OPERANDS):
        raise Error(f"expected `gpr_idx(...)` with distinct arguments from {', '.join(_INDEXABLE_OPERANDS)}")
    return sum(1 << _INDEXABLE_OPERANDS.index(name) for name in names)


def _validate_register_range(
    register_range: RegisterRange, spec: OperandSpec, form: Form, registers: RegisterFile
) -> RegisterRange:
    """Check `register_range` against operand `spec`, and return it with `null` repeated to full width."""
    features, width = registers.features, compute_register_width(spec, registers.wave_size)
    is_scalar = requires_scalar_register(spec, form)
    is_vector = not is_scalar and (spec.writes or "vector" in spec.qualifiers or spec.width > 64)
    if "literal" in spec.qualifiers:
        raise Error(f"operand `{spec.name}` must be a constant, got a register")
    if (is_scalar and not register_range.is_scalar) or (is_vector and register_range.is_scalar):
        raise Error(f"operand `{spec.name}` must be a {'scalar' if is_scalar else 'vector'} register")
    if "accumulator" in spec.qualifiers:
        if not register_range.is_accumulator and not register_range.is_asm_operand:
            raise Error(f"operand `{spec.name}` must be an accumulation register, such as `a0`")
    elif register_range.is_accumulator and not is_memory_data(spec, form):
        raise Error(f"operand `{spec.name}` cannot be an accumulation register")
    if register_range.half is not None and (
        spec.width != 16 or features["gen"] < 11 or "no_halves" in form.encoding
    ):
        raise Error(f"operand `{spec.name}` cannot be a register half (`.l` or `.h`)")
    if "data" in spec.qualifiers and register_range.registers[0].name.startswith(("exec", "null", "src_")):
        raise Error(f"operand `{spec.name}` cannot be `exec` or `null`, or an aperture register")
    if spec.writes and register_range.registers[0].name.startswith("src_"):
        raise Error(f"operand `{spec.name}` is a destination, but aperture registers are read-only")
    if spec.writes and "smem" in form.encoding and register_range.registers[0].name == "m0":
        raise Error(f"operand `{spec.name}` of a scalar load cannot be `m0`")
    if register_range.registers[0].name == "src_flat_scratch_base_lo":  # it also names the whole base
        register_range = register_range._replace(registers=register_range.registers[: width // 32])
    if register_range.registers[0].name == "null":
        return register_range._replace(registers=register_range.registers * (width // 32))
    if (actual_width := sum(register.width for register in register_range.registers)) != width:
        hint = f"A lane mask on {features['target']} has {width} bits." if "mask" in spec.qualifiers else None
        if hint and features["family"].startswith("rdna") and actual_width == 64:
            hint += f" For wave64 code, use the target `{features['target']}:wave64`."
        raise Error(
            f"operand `{spec.name}` requires {width} bits of registers, got {actual_width}", hint=hint
        )
    if (
        width > 32
        and (register_range.first_index or 0) % 2
        and (register_range.is_scalar or features["even_ranges"])
    ):
        raise Error(
            f"operand `{spec.name}` must start at an even register on {features['target']}, got "
            f"`{register_range.registers[0].name}`"
        )
    if width > 64 and register_range.is_scalar and (register_range.first_index or 0) % 4:
        raise Error(
            f"operand `{spec.name}` must start at a multiple of 4, got `{register_range.registers[0].name}`"
        )
    return register_range


def _bind_constant(
    expression: Expression,
    input_modifiers: frozenset[str],
    spec: OperandSpec,
    form: Form,
    context: BindingContext,
) -> BoundOperand:
    """Evaluate `expression` as a relocation, an inline constant or a literal for operand `spec`."""
    if (
        spec.writes
        or spec.qualifiers & {"vector", "register", "mask", "return", "accumulator"}
        or spec.width > 64
    ):
        raise Error(f"operand `{spec.name}` must be a register, got a constant")
    if "sext" in input_modifiers:
        raise Error(f"`sext` requires a register, but operand `{spec.name}` is a constant")
    if (
        bits := context.symbols.evaluate_relocation(expression, context.line, context.address + 4)
    ) is not None:
        return BoundOperand(
            spec, expression.location, Immediate(bits), literal_bits=bits, input_modifiers=input_modifiers
        )
    features = context.registers.features
    if isinstance(expression, Call) and expression.name == "lit64" and len(expression.args) == 1:
        # LLVM prints this for a 64-bit literal that would otherwise be read as a 32-bit one.
        if not features["long_literals"] or spec.format.width != 64 or input_modifiers:
            raise Error("`lit64` requires a 64-bit operand without modifiers, on gfx1250")
        bits = context.symbols.evaluate_integer(expression.args[0], context.line) & all_ones(64)
        return BoundOperand(spec, expression.location, Immediate(bits), None, bits, is_long_literal=True)
    constant_spec = replace(spec, format=F16) if "mixed" in spec.qualifiers else spec
    number = context.symbols.evaluate_number(expression, context.line)
    bits, is_literal, is_long = encode_constant(number, constant_spec, features)
    if spec.format == F64 and is_literal and input_modifiers and isinstance(number, int):
        raise Error(f"an integer literal in f64 operand `{spec.name}` cannot have `neg` or `abs`")
    if spec.format == F16 and is_literal and isinstance(number, float) and "sop" in form.encoding:
        raise Error(
            f"f16 constant {number} is not supported in a scalar instruction, because llvm-mc encodes it as "
            "f32 in some of them",
            hint=f"Write its bit pattern, {bits:#x}.",
        )
    if "no_inline" in spec.qualifiers and bits and (not is_literal or isinstance(number, float)):
        raise Error(
            f"the value of constant {number} in packed operand `{spec.name}` is undocumented",
            hint="Use a register.",
        )
    value = bits | bits << 32 if spec.count and spec.format == F32 and features["gen"] >= 12 else bits
    is_literal |= "literal" in spec.qualifiers
    literal_bits = (bits >> 32 if spec.format == F64 and not is_long else bits) if is_literal else None
    return BoundOperand(
        spec, expression.location, Immediate(value), None, literal_bits, input_modifiers, is_long
    )
