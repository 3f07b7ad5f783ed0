"""Selects the forms that match each instruction's operands, and infers the classes of virtual registers.

docs/ipu.md lists the qualifiers that an operand of an IPU spec can have.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from isa_sim.dialects.base import AssemblyRequest
from isa_sim.dialects.ipu.registers import (
    CONTROL_INDICES,
    REGISTER_CLASSES,
    RegisterClass,
    is_virtual_register,
    parse_register_range,
)
from isa_sim.dialects.ipu.syntax import Expression, Instruction, ParsedOperand, RegisterName
from isa_sim.specs.form import Form, OperandSpec
from isa_sim.support.errors import Error, format_suggestion

# Matches the qualifiers that permit an immediate operand.
IMMEDIATE_QUALIFIER = re.compile(r"(minus_)?([zs])([0-9]{1,2})|top12|word|label")


def has_trait(form: Form, trait: str) -> bool:
    """Return whether the `let` of the entry of `form` sets `trait`, such as `control`."""
    return trait in form.entry.spec.let and bool(form.scope[trait])


def is_aux(form: Form) -> bool:
    """Return whether `form` issues in the aux pipeline, as opposed to the main pipeline."""
    files = {qualifier for spec in form.operand_specs for qualifier in spec.qualifiers} & {"m", "a"}
    return files == {"a"} or has_trait(form, "aux")


def _get_accepted_classes(spec: OperandSpec, operand: RegisterName) -> set[RegisterClass]:
    if operand.broadcast:
        return {RegisterClass(32, "a")} if operand.broadcast in spec.qualifiers else set()
    return {
        register_class
        for register_class in REGISTER_CLASSES
        if register_class.width == spec.width and register_class.file in spec.qualifiers
    }


def _describe_accepted_operands(spec: OperandSpec) -> list[str]:
    descriptions = [str(RegisterClass(spec.width, file)) for file in "ma" if file in spec.qualifiers]
    descriptions += ["a control register"] * ("csr" in spec.qualifiers)
    accepts_constant = any(map(IMMEDIATE_QUALIFIER.fullmatch, spec.qualifiers))
    return descriptions + ["a label" if "label" in spec.qualifiers else "a constant"] * accepts_constant


@dataclass(frozen=True)
class CandidateForm:
    """A form that an instruction may have, with one parsed operand for each operand spec."""

    form: Form
    operands: tuple[ParsedOperand, ...]

    def pair_operands(self) -> Iterable[tuple[OperandSpec, ParsedOperand]]:
        return zip(self.form.operand_specs, self.operands, strict=True)

    def find_mismatch(self, possible_classes: Mapping[str, set[RegisterClass]]) -> int | None:
        """Return the index of the first operand that cannot match its spec, or None if all can.

        `possible_classes` holds the classes that each virtual register may still have.
        """
        pairs = enumerate(self.pair_operands())
        return next((index for index, pair in pairs if not _matches_spec(*pair, possible_classes)), None)


def _matches_spec(
    spec: OperandSpec, operand: ParsedOperand, possible_classes: Mapping[str, set[RegisterClass]]
) -> bool:
    if isinstance(operand, Expression):
        return any(map(IMMEDIATE_QUALIFIER.fullmatch, spec.qualifiers))
    if operand.has_post_increment != ("step" in spec.qualifiers):
        return False
    if (
        "csr" in spec.qualifiers
        and not is_virtual_register(operand.text)
        and operand.text not in CONTROL_INDICES
    ):
        hint = format_suggestion(operand.text, CONTROL_INDICES)
        raise Error(f"`{operand.text}` is not a supported control register", operand.location, hint)
    if operand.text in CONTROL_INDICES:
        return "csr" in spec.qualifiers and not operand.broadcast
    if is_virtual_register(operand.text):
        classes = possible_classes.get(operand.text, set(REGISTER_CLASSES))
        return bool(_get_accepted_classes(spec, operand) & classes)
    return parse_register_range(operand.text, operand.location)[0] in _get_accepted_classes(spec, operand)


def _list_candidates(instruction: Instruction, request: AssemblyRequest) -> list[CandidateForm]:
    """Return the forms with the operand count of `instruction`, using `$mzero` for omitted operands."""
    mnemonic, candidates = instruction.mnemonic, []
    forms = request.catalog.resolve_mnemonic(mnemonic.text, request.target, mnemonic.location)
    if any(has_trait(form, "implicit") for form in forms):
        message = f"`{mnemonic.text}` is an implicit hardware operation and cannot be written in assembly"
        raise Error(message, mnemonic.location)
    for form in forms:
        operands = list(instruction.operands)
        for index, spec in enumerate(form.operand_specs):
            if "optional" in spec.qualifiers and len(operands) < len(form.operand_specs):
                operands.insert(index, RegisterName(mnemonic.location, "$mzero"))
        if len(operands) == len(form.operand_specs):
            candidates.append(CandidateForm(form, tuple(operands)))
    if not candidates:
        operand_count = len(instruction.operands)
        message = f"`{mnemonic.text}` takes {len(forms[0].operand_specs)} operands, got {operand_count}"
        raise Error(message, mnemonic.location, f"Write `{forms[0].usage}`.")
    return candidates


class FormResolver:
    """Narrows the instructions' candidate forms and the virtual registers' classes to a fixed point."""

    def __init__(self, is_aux_slot: Mapping[Instruction, bool | None], request: AssemblyRequest) -> None:
        """Resolve the keys of `is_aux_slot`.

        A value is True for the second instruction of a bundle, False for another, and None outside a bundle.
        """
        self.candidates: dict[Instruction, list[CandidateForm]] = {}
        self._possible_classes: dict[str, set[RegisterClass]] = {}
        self._uses: dict[str, list[Instruction]] = defaultdict(list)
        for instruction, expects_aux in is_aux_slot.items():
            candidates = self._filter_candidates(_list_candidates(instruction, request))
            preferred = [candidate for candidate in candidates if is_aux(candidate.form) == expects_aux]
            self.candidates[instruction] = preferred or candidates
            for operand in instruction.operands:
                if isinstance(operand, RegisterName) and is_virtual_register(operand.text):
                    self._uses[operand.text].append(instruction)
        self._propagate_constraints(is_aux_slot)
        # If the code permits several classes, port widths select among them, starting with the widest port.
        port_widths = {
            name: request.storage_widths.get(name) or request.storage_widths.get(name[2:-1], 0)
            for name in self._uses
        }
        for name in sorted(port_widths, key=lambda name: -port_widths[name]):
            classes = self._list_possible_classes(name)
            wide_classes = (option for option in classes if option.width >= port_widths[name])
            self._possible_classes[name] = {next(wide_classes, classes[0])}
            self._propagate_constraints(self._uses[name])
        self.register_classes = {
            name: register_class for name, (register_class,) in self._possible_classes.items()
        }

    def _list_possible_classes(self, name: str) -> list[RegisterClass]:
        """Return the classes that the virtual register `name` may still have, in order of preference."""
        return [option for option in REGISTER_CLASSES if option in self._possible_classes[name]]

    def _propagate_constraints(self, instructions: Iterable[Instruction]) -> None:
        """Filter the candidates of `instructions`, and revisit the uses of each register that is narrowed."""
        worklist = list(instructions)
        for instruction in worklist:
            candidates = self.candidates[instruction] = self._filter_candidates(self.candidates[instruction])
            for alternatives in zip(*(candidate.pair_operands() for candidate in candidates), strict=False):
                operand = alternatives[0][1]
                if isinstance(operand, RegisterName) and is_virtual_register(operand.text):
                    old_classes = self._possible_classes.setdefault(operand.text, set(REGISTER_CLASSES))
                    new_classes = old_classes & {
                        option for spec, _ in alternatives for option in _get_accepted_classes(spec, operand)
                    }
                    if new_classes != old_classes:
                        self._possible_classes[operand.text] = new_classes
                        worklist += self._uses[operand.text]

    def _filter_candidates(self, candidates: Sequence[CandidateForm]) -> list[CandidateForm]:
        """Return the `candidates` whose operands all match, or raise an error if there is none."""
        mismatches = [candidate.find_mismatch(self._possible_classes) for candidate in candidates]
        best_index = None if None in mismatches else max(index or 0 for index in mismatches)
        best_candidates = [
            candidate for candidate, index in zip(candidates, mismatches, strict=True) if index == best_index
        ]
        if best_index is not None:
            raise self._build_mismatch_error(best_candidates, best_index)
        return best_candidates

    def _build_mismatch_error(self, candidates: Sequence[CandidateForm], operand_index: int) -> Error:
        """Build the error for `candidates` whose first mismatch is at `operand_index`."""
        form, operand = candidates[0].form, candidates[0].operands[operand_index]
        spec = form.operand_specs[operand_index]
        descriptions = dict.fromkeys(
            description
            for candidate in candidates
            for description in _describe_accepted_operands(candidate.form.operand_specs[operand_index])
        )
        requirement, hint = f"must be {' or '.join(descriptions)}", None
        if isinstance(operand, RegisterName) and operand.has_post_increment != ("step" in spec.qualifiers):
            requirement = "does not accept `+=`" if operand.has_post_increment else "requires `+=`"
        elif isinstance(operand, RegisterName) and operand.broadcast:
            requirement += f", and does not accept `:{operand.broadcast}`"
        elif isinstance(operand, RegisterName) and operand.text in self._possible_classes:
            classes = " or ".join(map(str, self._list_possible_classes(operand.text)))
            hint = f"Other instructions require `{operand.text}` to be {classes}."
        return Error(f"operand `{spec.name}` of `{form.mnemonic}` {requirement}", operand.location, hint)
