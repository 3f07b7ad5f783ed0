"""Binds the inlined instructions of an entry to steps, and links its calls and returns."""

import bisect
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

from isa_sim.dialects.amd import compiler_sequences, dual_issue, hardware_rules
from isa_sim.dialects.amd.binding import BindingContext
from isa_sim.dialects.amd.entry_state import EntryOperation
from isa_sim.dialects.amd.index_mode import apply_index_mode
from isa_sim.dialects.amd.indirect_jumps import IndirectJump
from isa_sim.dialects.amd.inlining import RETURN_ADDRESS_SGPR, Frame, Inliner, Site
from isa_sim.dialects.amd.instructions import (
    DUAL_PREFIX,
    ParsedInstruction,
    bind_instruction,
    parse_instruction,
)
from isa_sim.dialects.amd.register_usage import StepUsage
from isa_sim.dialects.amd.registers import RegisterFile
from isa_sim.dialects.amd.split_divisions import round_split_reciprocals
from isa_sim.dialects.amd.symbols import SymbolTable
from isa_sim.dialects.amd.syntax import Name
from isa_sim.dialects.base import AssemblyRequest
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.effects import END, Effects, Step
from isa_sim.support.errors import Error, Location

_CODE_ADDRESS = 0x1000
_CALLER_ADDRESS = 0x800  # the return address of an entry that saves and restores it around its calls


class StepBinder:
    """Builds one step for each site of `inliner`, after a first step if the entry needs initial values."""

    def __init__(
        self, inliner: Inliner, request: AssemblyRequest, registers: RegisterFile, symbols: SymbolTable
    ) -> None:
        self._inliner, self._request, self._registers, self._symbols = inliner, request, registers, symbols
        self._usages: list[StepUsage] = []
        self._first_index = self._statement = 0
        self._address = _CODE_ADDRESS
        self._return_addresses: dict[Site | None, int] = {None: _CALLER_ADDRESS}  # by call site
        self._probe_cache: dict[Hashable, Effects | None] = {}

    def get_step_index(self, frame: Frame, instruction_index: int) -> int:
        return self._first_index + frame.site_indices[instruction_index]

    def bind_steps(self, entry_operation: EntryOperation, entry_location: Location) -> list[StepUsage]:
        """Return each step with its register usage. A nonempty `entry_operation` becomes the first."""
        sites = self._inliner.sites
        has_calls = any(site.callees for site in sites)
        if has_calls and any(site.is_return and not site.frame.call_site for site in sites):
            pair = self._registers.build_range(
                "s", RETURN_ADDRESS_SGPR, RETURN_ADDRESS_SGPR + 1, entry_location
            )
            entry_operation.assign_constant(pair.register_slice, _CALLER_ADDRESS)
        if entry_operation.assignments:
            text = SourceFragment("s_nop 0", self._request.source, entry_location.line)
            usage = self._bind_line(text, [parse_instruction(text, self._request)], self._inliner.entry_frame)
            usage.step, self._first_index = Step(entry_location, "(entry)", (entry_operation,)), 1
        for site in sites:
            usage = self._bind_line(site.text, site.bundle, site.frame)
            self._return_addresses[site] = self._address
            if has_calls and site.target_operand is not None:
                self._link_jump(site, usage)
            if site.callees and site.callees.keys() <= compiler_sequences.ASSERTION_FUNCTIONS:
                compiler_sequences.replace_assertion_call(usage)
        if not has_calls:
            _check_return_address_writes(self._usages)
        apply_index_mode(self._usages)
        compiler_sequences.mark_integer_divisions(self._usages)
        round_split_reciprocals(self._usages)
        compiler_sequences.reject_host_calls(self._usages)
        return self._usages

    def _bind_line(
        self, line: SourceFragment, instructions: list[ParsedInstruction], frame: Frame
    ) -> StepUsage:
        resolve_label = partial(self._resolve_label, frame)
        context = BindingContext(self._registers, self._symbols, line.line, self._address, resolve_label)
        bundle = [bind_instruction(instruction, context) for instruction in instructions]
        compiler = self._inliner.module.find_compiler(line.line)
        for bound in bundle:
            hardware_rules.check_instruction(bound, self._registers, compiler, self._request.allowed_checks)
        is_pair = len(bundle) > 1 or line.text.lower().startswith(DUAL_PREFIX)
        self._address += (
            dual_issue.check_pair_and_compute_size(bundle, self._registers.features)
            if is_pair
            else bundle[0].byte_count
        )
        operations = tuple(bound_instruction.operation for bound_instruction in bundle)
        step = Step(bundle[0].instruction.mnemonic.location, " ".join(line.text.split()), operations)
        statement = bisect.bisect_right(self._request.statement_lines, line.line)
        usage = StepUsage(step, bundle, self._registers, statement != self._statement, self._probe_cache)
        usage.compiler, self._statement = compiler, statement
        self._usages.append(usage)
        return usage

    def _resolve_label(self, frame: Frame, label: Name) -> int:
        return self.get_step_index(frame, self._inliner.get_instruction_index(label, frame.instructions))

    def _link_jump(self, site: Site, usage: StepUsage) -> None:
        """Add the control transfer of the call, tail call or return at `site` to the step of `usage`."""
        if site.is_return:
            call = site.frame.call_site
            target = self.get_step_index(call.frame, call.index + 1) if call else END
            targets = {self._return_addresses[call]: target}
        else:
            targets = {
                self._symbols.get_function_address(name): self.get_step_index(frame, frame.instructions.start)
                for name, frame in site.callees.items()
            }
        (operation,) = usage.step.operations
        address = next(
            operand.base_operand for operand in usage.operands if "return" in operand.spec.qualifiers
        )
        # The spec of a jump ends the program, which is right only for the return of an entry.
        kept_operations = () if "leaves" in site.bundle[0].form.encoding else (operation,)
        jump = IndirectJump(address, targets, operation.evidence)
        usage.step = replace(usage.step, operations=(*kept_operations, jump))
        usage.indirect_targets = list(targets.values())


def _check_return_address_writes(usages: Sequence[StepUsage]) -> None:
    """Raise an error if a step in `usages` writes the registers that hold the return address."""
    return_address = next((usage.explicit_reads for usage in usages if usage.is_return), frozenset())
    for usage in usages:
        if usage.explicit_writes & return_address:
            raise Error(
                f"`{usage.mnemonic}` overwrites the return address in `s[30:31]`", usage.step.location
            )
