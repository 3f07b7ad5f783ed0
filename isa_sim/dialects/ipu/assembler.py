"""Assembles IPU issue groups into machine steps, resolving branch targets and hardware loops."""

import bisect
from dataclasses import replace

from isa_sim.dialects.base import AssemblyRequest
from isa_sim.dialects.ipu import syntax
from isa_sim.dialects.ipu.code_layout import CODE_START, WORD_BYTES, BoundGroup, CodeLayout
from isa_sim.dialects.ipu.forms import CandidateForm, has_trait, is_aux
from isa_sim.dialects.ipu.registers import CONTROL_REGISTERS
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.effects import Step
from isa_sim.machine.operands import Immediate, Operand, RegisterSlice
from isa_sim.numbers.formats import FloatFormat
from isa_sim.specs.operation import SpecOperation
from isa_sim.support.errors import Error

# Each buffer occupies separate 32 KiB blocks, so that no two buffers share a memory element.
_FIRST_BUFFER_ADDRESS, _BUFFER_SPACING = 0x50000, 0x8000
# The operands that a spec body accesses by name, with `state` and `set_state`.
_IMPLICIT_STATE = {
    name.removeprefix("$"): register_slice for name, register_slice in CONTROL_REGISTERS.items()
}


def assemble_source(request: AssemblyRequest) -> AssembledCode:
    statements = syntax.parse_statements(request.source)
    if request.entry:
        statements.insert(0, _build_entry_branch(request.entry))
    return _Assembler(request, CodeLayout(statements, request)).assemble_code()


def _build_entry_branch(entry: SourceFragment) -> syntax.IssueGroup:
    label = syntax.Expression([syntax.Lexeme(entry.location, entry.text)])
    branch = syntax.Instruction(syntax.Lexeme(entry.location, "bri"), (label,), f"bri {entry.text}")
    return syntax.IssueGroup(entry.location, (branch,), False)


def _check_issue_group(group: BoundGroup) -> None:
    """Check that the instructions of `group` can issue together, and that they write no register twice."""
    statement, forms = group.statement, [candidate.form for candidate, _ in group.instructions]
    if statement.is_bundle:
        for form in forms:
            if has_trait(form, "solo"):
                raise Error(f"`{form.mnemonic}` cannot be in a bundle", statement.location)
        aux_flags = [is_aux(form) for form in forms]
        if (sorted(aux_flags) if group.may_reorder else aux_flags) != [False, True]:
            pipelines = ", ".join(
                f"`{form.mnemonic}` is {'aux' if is_aux(form) else 'main'}" for form in forms
            )
            message = f"a bundle must be one main instruction, then one aux instruction, but {pipelines}"
            raise Error(message, statement.location, "Fill an empty slot with `nop` (main) or `fnop` (aux).")
    written_names: set[str] = set()
    for candidate, operands in group.instructions:
        for (spec, parsed_operand), operand in zip(candidate.pair_operands(), operands, strict=True):
            if spec.writes and isinstance(operand, RegisterSlice):
                names = {field.register.name for field in operand.fields}
                if names & written_names:
                    message = f"`{min(names & written_names)}` is written twice in one issue slot"
                    raise Error(message, parsed_operand.location)
                written_names |= names


class _Assembler:
    """Converts the code layout of one program to steps."""

    def __init__(self, request: AssemblyRequest, layout: CodeLayout) -> None:
        self._request, self._layout = request, layout
        # The second word of a two-word pseudo-instruction is a no-op step, whose group is None.
        self._step_addresses: list[int] = []
        self._step_groups: list[BoundGroup | None] = []
        for group in layout.groups:
            _check_issue_group(group)
            step_count = 1 if group.statement.is_bundle else group.word_count
            self._step_addresses += [group.address + WORD_BYTES * index for index in range(step_count)]
            self._step_groups += [group, *[None] * (step_count - 1)]
        self._loop_end_operations: dict[int, SpecOperation] = {}
        self._address_taken_labels = self._find_address_taken_labels()

    def assemble_code(self) -> AssembledCode:
        steps: list[Step] = []
        for step_index, group in enumerate(self._step_groups):
            if group is None:
                steps.append(replace(steps[-1], text=f"{steps[-1].text} (second word)", operations=()))
                continue
            operations = [
                self._build_operation(step_index, *instruction) for instruction in group.instructions
            ]
            if step_index in self._loop_end_operations:
                operations.append(self._loop_end_operations[step_index])
            steps.append(Step(group.statement.location, group.statement.text, tuple(operations)))
        labels = {
            name: self._find_step_index(address) for name, address in self._layout.symbols.labels.items()
        }
        return AssembledCode(
            steps,
            self._layout.register_files.resolve_storage,
            labels,
            first_address=_FIRST_BUFFER_ADDRESS,
            address_spacing=_BUFFER_SPACING,
            notes=self._list_notes(),
        )

    def _find_step_index(self, address: int) -> int:
        """Return the index of the first step at or after `address`, which skips the padding of `.align`."""
        return bisect.bisect_left(self._step_addresses, address)

    def _find_address_taken_labels(self) -> list[int]:
        """Return the label addresses that the code uses as data. They are the possible targets of `br`."""
        return [
            operand.value
            for group in self._layout.groups
            for candidate, operands in group.instructions
            for (spec, parsed_operand), operand in zip(candidate.pair_operands(), operands, strict=True)
            if isinstance(parsed_operand, syntax.Expression)
            and isinstance(operand, Immediate)
            and not spec.qualifiers & {"label", "body"}
            and self._layout.symbols.references_label(parsed_operand)
        ]

    def _is_valid_target(self, address: int) -> bool:
        """Return whether `address` is the start of an issue group, a padding word or the end of the code."""
        groups = self._layout.groups
        index = bisect.bisect_left(groups, address, key=lambda group: group.address) - 1
        is_inside_group = (
            index >= 0 and address < groups[index].address + WORD_BYTES * groups[index].word_count
        )
        return (
            CODE_START <= address <= self._layout.end_address
            and address % WORD_BYTES == 0
            and not is_inside_group
        )

    def _build_operation(
        self, step_index: int, candidate: CandidateForm, bound_operands: list[Operand]
    ) -> SpecOperation:
        """Build the operation of `candidate`, converting its `label` and `body` operands to step indices."""
        operands = list(bound_operands)
        for index, (spec, parsed_operand) in enumerate(candidate.pair_operands()):
            operand = operands[index]
            if isinstance(operand, Immediate) and "label" in spec.qualifiers:
                if not self._is_valid_target(operand.value):
                    message = f"the branch target {operand.value:#x} is not the address of an instruction"
                    raise Error(message, parsed_operand.location)
                operands[index] = Immediate(self._find_step_index(operand.value))
            elif isinstance(operand, Immediate) and "body" in spec.qualifiers:
                operands[index] = Immediate(
                    self._add_hardware_loop(step_index + 1, operand.value + 1, parsed_operand)
                )
        extra_bindings = {}
        if has_trait(candidate.form, "indirect"):
            addresses = dict.fromkeys([*self._address_taken_labels, self._layout.end_address])
            targets = filter(self._is_valid_target, addresses)
            extra_bindings = {"targets": [[address, self._find_step_index(address)] for address in targets]}
        return SpecOperation(candidate.form, operands, _IMPLICIT_STATE, extra_bindings)

    def _add_hardware_loop(self, first_index: int, bundle_count: int, operand: syntax.ParsedOperand) -> int:
        """Check the `rpt` body of `bundle_count` steps from `first_index`, and append `rpt.end` to it.

        Return the index of the step after the body. `operand` is the body size operand, for error locations.
        """
        body = self._step_groups[first_index : first_index + bundle_count]
        description = (
            f"this `rpt` repeats the next {bundle_count} {'bundle' if bundle_count == 1 else 'bundles'}"
        )
        if len(body) < bundle_count:
            message = f"{description}, but the code ends after {len(body)}"
            raise Error(message, operand.location, "The operand is one less than the number of bundles.")
        for index, group in enumerate(filter(None, body)):
            message = ""
            expected_address = self._step_addresses[first_index] + 2 * WORD_BYTES * index
            if not group.statement.is_bundle or group.address != expected_address:
                message = "the body of `rpt` must contain only bundles, at consecutive addresses"
            for candidate, _ in group.instructions:
                if has_trait(candidate.form, "control"):
                    message = f"`{candidate.form.mnemonic}` cannot be in the body of `rpt`"
            if message:
                error = Error(message, group.statement.location)
                error.context.append((description, operand.location))
                raise error
        end_form = self._request.catalog.resolve_mnemonic("rpt.end", self._request.target, operand.location)[
            0
        ]
        end_operation = SpecOperation(end_form, [Immediate(first_index)], _IMPLICIT_STATE)
        self._loop_end_operations[first_index + bundle_count - 1] = end_operation
        return first_index + bundle_count

    def _list_notes(self) -> list[str]:
        """Return the verdict notes that state the defaults on which this program depends."""
        forms = [candidate.form for group in self._layout.groups for candidate, _ in group.instructions]
        has_floats = any(
            isinstance(spec.format, FloatFormat) for form in forms for spec in form.operand_specs
        )
        notes = {
            "with $FP_CTL's traps, RND and ESR at 0 unless set": has_floats,
            "with a separate register for each operand": bool(self._layout.virtual_registers),
            f"with the code at {CODE_START:#x}": bool(self._address_taken_labels),
            "with $lr at the end of the code unless set": any(has_trait(form, "indirect") for form in forms),
        }
        return [note for note, is_applicable in notes.items() if is_applicable]
