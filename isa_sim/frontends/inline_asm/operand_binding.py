"""Binds each asm operand to a register or an immediate. Statements share the register of a C variable."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from isa_sim.dialects.base import InlineAsmRules
from isa_sim.frontends.cpp.arithmetic import (
    BOOL,
    Constant,
    ModifiedVariable,
    NotConstant,
    Type,
    UncertainConstant,
)
from isa_sim.frontends.inline_asm.operand_context import OperandContext
from isa_sim.frontends.inline_asm.parser import AsmOperand
from isa_sim.support.errors import Error, Location, locate_errors

_CONSTRAINT = re.compile(r"(?P<modifiers>[=+&%]*)(?:(?P<tied>\d{1,4})|(?P<letter>[a-zA-Z]))")
_ASSIGNMENT_OPERATOR = re.compile(r"\+\+|--|(?:[-+*/%&|^]|<<|>>)?=")
SELECT_OR_COMPILE_HINT = "Select one statement with `--entry LINE`, or compile the enclosing function."


@dataclass
class BoundAsmOperand:
    """An operand with its parsed constraint, and the text that replaces it in the template."""

    operand: AsmOperand
    label: str  # the reference in the user's template, such as `%0` or `%[src]`
    modifiers: str  # the `=`, `+`, `&` and `%` characters of the constraint
    letter: str  # the constraint letter or, for a matching constraint, the number of the output
    expanded_tokens: tuple[str, ...]  # its C expression, with macros expanded
    is_pure: bool  # the expression has no call and no side effect
    text: str = ""  # a register name or an immediate
    is_register: bool = True
    is_tied: bool = False  # an output with an initial value, or the input that supplies that value

    @property
    def expression_key(self) -> str:
        """The C expression without whitespace, which identifies the operand across statements."""
        return "".join(self.operand.expression_tokens)

    @property
    def identifiers(self) -> set[str]:
        return {token for token in self.expanded_tokens if token.isidentifier()}


@dataclass
class OperandBinder:
    """Binds the operands of consecutive statements, and tracks the register that holds each C expression."""

    rules: InlineAsmRules
    operand_prefix: str  # `%` or `$`
    context: OperandContext
    is_sequence: bool  # there are several statements
    immediates: Mapping[int, str] | None = None  # by operand number, if a compiler has evaluated them
    constraint_letters: dict[str, str] = field(default_factory=dict)  # by register
    # The register that each expression key or operand reference denotes, before and after the statements.
    entry_registers: dict[str, str] = field(default_factory=dict)
    exit_registers: dict[str, str] = field(default_factory=dict)
    # For the registers that are initialized with a constant: the value and the operand.
    constants: dict[str, tuple[int, BoundAsmOperand]] = field(default_factory=dict)
    # For the registers whose constant was rejected: the reason, and the operand's location.
    rejected_constants: dict[str, tuple[NotConstant, Location]] = field(default_factory=dict)
    ambiguous_keys: set[str] = field(default_factory=set)  # expressions that have several values
    notes: dict[str, None] = field(default_factory=dict)  # an ordered set of notes for the verdict
    _output_tokens: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of each output, by its key
    _overwritten_keys: set[str] = field(default_factory=set)  # variables whose register a tied output reuses
    _all_operands: list[BoundAsmOperand] = field(default_factory=list)

    def bind_operands(self, operands: Sequence[AsmOperand]) -> list[BoundAsmOperand]:
        """Bind `operands`, which are those of the next statement."""
        bound_operands = [self._parse_operand(operand, number) for number, operand in enumerate(operands)]
        outputs = [bound for bound in bound_operands if bound.operand.is_output]
        for bound in bound_operands:
            self._check_independence(bound)
            self._all_operands.append(bound)
        if self.is_sequence:
            self._check_addresses(bound_operands)
        for bound in bound_operands:
            if "+" in bound.modifiers:
                self._tie_operands(bound, bound)
            elif bound.letter.isdigit():
                output = outputs[int(bound.letter)] if int(bound.letter) < len(outputs) else None
                if output is None or output.is_tied:
                    message = f"the matching constraint `{bound.letter}` must refer to an untied `=` output"
                    raise Error(message, bound.operand.location)
                self._tie_operands(output, bound)
        for number, bound in enumerate(bound_operands):
            if not bound.is_register:
                bound.text = (
                    self._format_immediate(bound)
                    if self.immediates is None
                    else self.immediates.get(number, "1")
                )
            elif not bound.text:
                bound.text = (
                    self._allocate_register(bound)
                    if bound.operand.is_output
                    else self._bind_input(bound, bound)
                )
        for output in outputs:
            if key := output.expression_key:
                self.exit_registers[key], self._output_tokens[key] = output.text, output.expanded_tokens
                self._overwritten_keys.discard(key)
        for number, bound in enumerate(bound_operands):
            if bound.is_register and not self.is_sequence:
                name = bound.operand.name
                for alias in (f"%{number}", f"${number}", *([f"%[{name}]"] if name else [])):
                    self.entry_registers[alias] = self.exit_registers[alias] = bound.text
        return bound_operands

    def _parse_operand(self, operand: AsmOperand, number: int) -> BoundAsmOperand:
        """Parse and validate the constraint of `operand`, which has the index `number` in its statement."""
        constraint, register_letters = operand.constraint, self.rules.register_constraints
        match = _CONSTRAINT.fullmatch(constraint)
        letter = (match["tied"] or match["letter"]) if match else "?"
        is_register = letter in register_letters or letter.isdigit()
        label = f"%[{operand.name}]" if operand.name else f"{self.operand_prefix}{number}"
        with locate_errors(operand.location):
            if not match or not (is_register or letter in self.rules.immediate_letters):
                hint = (
                    f"The target accepts {', '.join(register_letters)} for registers, "
                    f"and {', '.join(self.rules.immediate_letters)} for constants."
                )
                raise Error(f"the constraint `{constraint}` is not supported", hint=hint)
            if operand.is_output != bool({"=", "+"} & set(match["modifiers"])):
                raise Error(
                    f"invalid constraint `{constraint}` for `{label}`: "
                    "an output's constraint starts with `=` or `+`, and an input's with neither"
                )
            if operand.is_output and letter not in register_letters:
                raise Error(f"the output `{label}` must have a register constraint, got `{constraint}`")
            tokens = self.context.get_expanded_tokens(operand)
            if self.is_sequence and any(_ASSIGNMENT_OPERATOR.fullmatch(token) for token in tokens):
                message = f"the operand `{label}` assigns a variable, which is unsupported across statements"
                raise Error(message, hint=SELECT_OR_COMPILE_HINT)
        is_pure = self.context.is_pure(operand)
        return BoundAsmOperand(
            operand, label, match["modifiers"], letter, tokens, is_pure, is_register=is_register
        )

    def _check_independence(self, bound: BoundAsmOperand) -> None:
        """Compare `bound` with the earlier operands, to detect aliases and calls that can modify them."""
        key = bound.expression_key
        for other in self._all_operands:
            is_impure = not (bound.is_pure and other.is_pure)
            if key == other.expression_key:
                if is_impure:
                    self.ambiguous_keys.add(key)
            elif self.is_sequence and is_impure and self._get_variables(bound) & self._get_variables(other):
                message = f"a call can modify a variable that `{other.expression_key}` and `{key}` share"
                raise Error(message, bound.operand.location, SELECT_OR_COMPILE_HINT)
            elif (
                self.is_sequence
                and (bound.operand.is_output or other.operand.is_output)
                and self._may_alias(bound, other)
            ):
                message = f"the operands `{other.expression_key}` and `{key}` may alias"
                raise Error(message, bound.operand.location, SELECT_OR_COMPILE_HINT)

    def _check_addresses(self, bound_operands: Sequence[BoundAsmOperand]) -> None:
        """Raise `Error` if one of `bound_operands` is repeated, and another operand holds its address.

        A statement can modify such a variable in memory, so its value cannot stay in a register.
        """
        for bound in bound_operands:
            key, tokens = bound.expression_key, bound.expanded_tokens
            name = next((token for token in tokens if token.isidentifier()), "")
            is_dereferenced = tokens[:1] == ("*",) or tokens[1:2] in (("[",), ("->",))
            address_pattern = (
                rf"(?:^|[(,] |\* \) )& {name}\b" + rf"|(?<!\* )\b{name}\b(?! \[| ->| \.)" * is_dereferenced
            )
            if name and sum(other.expression_key == key for other in self._all_operands) > 1:
                for other in self._all_operands:
                    other_key = other.expression_key
                    if other_key != key and re.search(address_pattern, " ".join(other.expanded_tokens)):
                        message = f"an asm statement can modify `{key}` through the address `{other_key}`"
                        raise Error(message, bound.operand.location, SELECT_OR_COMPILE_HINT)

    @staticmethod
    def _get_variables(bound: BoundAsmOperand) -> set[str]:
        """Return the identifiers of `bound`, except the names of functions and templates."""
        return bound.identifiers - {
            token for token, next_token in pairwise(bound.expanded_tokens) if next_token in ("(", "<")
        }

    def _may_alias(self, first: BoundAsmOperand, second: BoundAsmOperand) -> bool:
        return first.expanded_tokens == second.expanded_tokens or any(
            self.context.find_aliased_names(name) & right.identifiers
            for left, right in ((first, second), (second, first))
            for name in left.identifiers - right.identifiers
        )

    def _may_change_value(self, bound: BoundAsmOperand) -> bool:
        """Return whether evaluating `bound` again can yield another value."""
        return any(
            not other.is_pure and (other is bound or bound.identifiers & other.identifiers)
            for other in self._all_operands
        )

    def _allocate_register(self, bound: BoundAsmOperand) -> str:
        """Return a new register for `bound`. In a sequence of statements, its C expression is the name."""
        register = bound.label
        if self.is_sequence:
            stem = re.sub(r"\W+", "_", bound.expression_key, flags=re.ASCII).strip("_")
            stem = stem if stem[:1].isalpha() else f"v{stem}"
            register = (
                f"%[{stem}]"
                if f"%[{stem}]" not in self.constraint_letters
                else f"%[{stem}__{len(self.constraint_letters)}]"
            )
        self.constraint_letters[register] = bound.letter
        return register

    def _tie_operands(self, output: BoundAsmOperand, tied_input: BoundAsmOperand) -> None:
        """Bind `output` to the register that holds the value of `tied_input`."""
        output.text = tied_input.text = self._bind_input(tied_input, output)
        output.is_tied = tied_input.is_tied = True
        self._overwritten_keys.add(tied_input.expression_key)
        self.exit_registers.pop(tied_input.expression_key, None)

    def _bind_input(self, bound: BoundAsmOperand, register_owner: BoundAsmOperand) -> str:
        """Return the register that holds the value of `bound`, or else allocate one for `register_owner`."""
        key, tokens = bound.expression_key, bound.expanded_tokens
        value, rejection = None, None
        try:
            value = self._evaluate_register_constant(bound, register_owner.letter)
        except (UncertainConstant, ModifiedVariable) as reason:
            rejection = reason, bound.operand.location
        except NotConstant:
            pass
        may_change = value is None and self._may_change_value(bound)
        if may_change and key in self.entry_registers:
            self.ambiguous_keys.add(key)
        needs_new_register = not key or may_change or (value is not None and not self.is_sequence)
        existing_register = (
            None if needs_new_register else self.exit_registers.get(key) or self.entry_registers.get(key)
        )
        is_reusable = (
            existing_register
            and self.constraint_letters[existing_register] == register_owner.letter
            and key not in self._overwritten_keys
        )
        depends_on_output = any(
            tokens[index : index + len(output_tokens)] == output_tokens and tokens != output_tokens
            for output_tokens in self._output_tokens.values()
            for index in range(len(tokens))
        )
        if self.is_sequence and (depends_on_output or (existing_register and not is_reusable)):
            message = f"the operand `{key}` requires C code to compute or copy it from another operand"
            raise Error(message, bound.operand.location, SELECT_OR_COMPILE_HINT)
        if existing_register and is_reusable:
            return existing_register
        register = self._allocate_register(register_owner)
        if key:
            self.entry_registers.setdefault(key, register)
        if value is not None:
            self.constants[register] = value, bound
        elif rejection:
            self.rejected_constants[register] = rejection
        return register

    def _evaluate_constant(self, bound: BoundAsmOperand) -> Constant:
        with locate_errors(bound.operand.location):
            return self.context.evaluate_operand(bound.operand, f"arg{bound.label[1:]}")

    def _evaluate_register_constant(self, bound: BoundAsmOperand, letter: str) -> int | None:
        """Return the bits of the constant `bound` in a register of the constraint `letter`, or None."""
        key = bound.expression_key
        if key in self._output_tokens or not key or self.immediates is not None:
            return None
        value, constraint = self._evaluate_constant(bound), self.rules.register_constraints[letter]
        if constraint.width is None:  # A value below 32 bits leaves the register's upper bits unspecified.
            return value.bits if value.type.width >= 32 else None
        return value.convert_to(Type(constraint.width, "float" if constraint.is_float else "unsigned")).bits

    def _format_immediate(self, bound: BoundAsmOperand) -> str:
        """Evaluate the immediate operand `bound`, and return the decimal text that a compiler emits."""
        try:
            value = self._evaluate_constant(bound)
            if value.type.kind == "float":
                raise NotConstant("a floating-point expression")
        except NotConstant as reason:
            message = (
                f"the operand `{bound.label}` must be an integer constant, "
                f"but the value of {reason} cannot be determined"
            )
            raise Error(message, bound.operand.location, format_define_hint(reason)) from None
        if any(re.match(r"[A-Za-z_]", token) for token in bound.operand.expression_tokens):
            self.notes[f"with {bound.expression_key} = {value.value:#x}"] = None
        # Compilers print the bits as a signed number, even those of an unsigned type.
        return str(
            value.value if value.type == BOOL else value.convert_to(Type(value.type.width, "signed")).value
        )


def format_define_hint(reason: NotConstant) -> str | None:
    """Return a hint to define the name that `reason` starts with, or None if it starts with no name."""
    if not (name := re.match(r"`([\w:]+)`", str(reason))):
        return None
    if type(reason) is NotConstant:
        return f"Add its definition before the statement, or define it with `-D {name[1]}=VALUE`."
    return f"Define it with `-D {name[1]}=VALUE`, or compile the function that contains the statement."
