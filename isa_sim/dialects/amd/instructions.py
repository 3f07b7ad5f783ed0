"""Parses an instruction, selects its form from the specs, and binds it to an operation."""

from dataclasses import dataclass, replace

from isa_sim.dialects.amd import encodings, legality, modifiers, swizzle, syntax
from isa_sim.dialects.amd.binding import BindingContext, BoundOperand, bind_operand
from isa_sim.dialects.amd.form_selection import iter_options, sort_forms
from isa_sim.dialects.amd.module import split_first_word
from isa_sim.dialects.amd.syntax import Expression, Modifier, Name
from isa_sim.dialects.base import AssemblyRequest
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.operands import Immediate
from isa_sim.specs.form import Form
from isa_sim.specs.operation import SpecOperation
from isa_sim.support.errors import Error, format_suggestion, locate_errors

DUAL_PREFIX = "v_dual_"
_FLAG_MODIFIERS = ("clamp", "scale_offset", "row_mirror", "row_half_mirror")


@dataclass(frozen=True)
class ParsedInstruction:
    """An instruction with its form selected and its operands not yet resolved."""

    mnemonic: SourceFragment
    suffix: str | None
    form: Form
    operands: list[Expression]  # one for each of `form.operand_specs`
    modifiers: list[Modifier]


@dataclass(frozen=True)
class BoundInstruction:
    """An instruction with resolved operands. `instruction.suffix` is the selected encoding."""

    instruction: ParsedInstruction
    operands: list[BoundOperand]
    operation: SpecOperation
    byte_count: int
    is_partial_write: bool


def parse_instruction(text: SourceFragment, request: AssemblyRequest) -> ParsedInstruction:
    """Parse `text`, and select the form in `request.catalog` that matches its mnemonic and operands."""
    mnemonic, operand_text = split_first_word(text)
    name, suffix = syntax.split_encoding_suffix(mnemonic.text)
    if not name or name.startswith("."):
        raise Error(
            f"data directive `{name}` is reachable as code, which is not emulated"
            if name
            else "expected an instruction mnemonic",
            text.location,
        )
    if name.startswith(DUAL_PREFIX) and not request.catalog.find_matching_forms(name, request.target):
        name = name.replace(DUAL_PREFIX, "v_")
    forms = request.catalog.resolve_mnemonic(name, request.target, mnemonic.location)
    options = (option for form in forms for option in iter_options(form.options))
    flags = {*_FLAG_MODIFIERS, *(flag for flag, default in options if isinstance(default, bool))}
    operands: list[Expression] = []
    trailing_modifiers: list[Modifier] = []
    for item in syntax.parse_operands(operand_text):
        if isinstance(item, Name) and (trailing_modifiers or item.text in flags):
            item = Modifier(item.location, item.text, None)
        if isinstance(item, Modifier):
            trailing_modifiers.append(item)
        elif trailing_modifiers:
            raise Error(
                f"operands must precede modifiers, but this operand follows `{trailing_modifiers[-1].name}`",
                item.location,
            )
        else:
            operands.append(item)
    forms = sort_forms(forms, operands, trailing_modifiers)
    for form in forms:
        if (completed := _complete_operands(form, operands, suffix, mnemonic)) is not None:
            return ParsedInstruction(mnemonic, suffix or completed[1], form, completed[0], trailing_modifiers)
    form, extra_operands = forms[0], operands[len(forms[0].operand_specs) :]
    if extra_operands and isinstance(extra_operands[0], Name) and len(extra_operands[0].text) > 4:
        raise Error(
            f"unknown modifier `{extra_operands[0].text}`",
            extra_operands[0].location,
            format_suggestion(extra_operands[0].text, modifiers.MODIFIER_ORDER),
        )
    message = f"`{mnemonic.text}` requires {len(form.operand_specs)} operands, got {len(operands)}"
    raise Error(message, mnemonic.location, f"Write `{form.usage}`.")


def _complete_operands(
    form: Form, operands: list[Expression], suffix: str | None, mnemonic: SourceFragment
) -> tuple[list[Expression], str | None] | None:
    """Return one expression for each operand of `form`, and the encoding that omitted operands imply.

    Return None if `operands` do not match `form`. An omitted `implied` operand becomes `vcc`, and the
    counters of a wait are merged into one operand.
    """
    specs = form.operand_specs
    if len(operands) == len(specs):
        return operands, None
    if operands and specs and "counters" in specs[0].qualifiers:
        return [syntax.Call(operands[0].location, "&", tuple(operands), 1)], None
    implied_indices = [index for index, spec in enumerate(specs) if "implied" in spec.qualifiers]
    if len(operands) + len(implied_indices) != len(specs) or suffix not in (None, "e32"):
        return None
    completed = list(operands)
    for index in implied_indices:
        completed.insert(index, Name(mnemonic.location, "vcc" if form.scope["wave"] == 64 else "vcc_lo"))
    return completed, None if mnemonic.text.startswith(DUAL_PREFIX) else "e32"


def bind_instruction(instruction: ParsedInstruction, context: BindingContext) -> BoundInstruction:
    """Resolve the operands of `instruction` in `context`, and select its shortest legal encoding."""
    form, parsed_modifiers = instruction.form, instruction.modifiers
    if form.mnemonic == "ds_swizzle_b32":
        parsed_modifiers = [
            swizzle.expand_swizzle_macro(modifier, context.symbols, context.line)
            for modifier in parsed_modifiers
        ]
    bound_operands = [
        bind_operand(*pair, form, context)
        for pair in zip(instruction.operands, form.operand_specs, strict=True)
    ]

    def bind_with_encoding(encoding: str) -> BoundInstruction:
        reader = modifiers.ModifierReader(parsed_modifiers, context.symbols, context.line)
        encoded = encodings.Encoder(
            form, encoding, bound_operands, reader, context.registers
        ).encode_instruction()
        state = {**context.registers.state, "pc": Immediate(context.address + encoded.byte_count)}
        operation = SpecOperation(form, encoded.operands, state, encoded.options)
        return BoundInstruction(
            replace(instruction, suffix=encoding),
            bound_operands,
            operation,
            encoded.byte_count,
            encoded.is_partial_write,
        )

    with locate_errors(instruction.mnemonic.location):
        *shorter_encodings, longest_encoding = legality.list_candidate_encodings(
            form, instruction.suffix, [modifier.name for modifier in parsed_modifiers], bound_operands
        )
        for encoding in shorter_encodings:
            try:
                return bind_with_encoding(encoding)
            except Error:
                continue  # the longest encoding is the most permissive, so report its error
        return bind_with_encoding(longest_encoding)
