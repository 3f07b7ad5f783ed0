"""Assembles the instructions that are reachable from the entry of an AMDGPU assembly file into steps."""

import re
from dataclasses import replace

from isa_sim.dialects.amd import address_spaces, filtered_descriptors, hardware_rules
from isa_sim.dialects.amd.binding import (
    compute_register_width,
    requires_scalar_register,
    strip_input_modifiers,
)
from isa_sim.dialects.amd.call_stack import initialize_hidden_arguments, initialize_stack
from isa_sim.dialects.amd.clause_operands import StorageResolver
from isa_sim.dialects.amd.coherence import add_coherence_checks
from isa_sim.dialects.amd.entry_state import EntryOperation
from isa_sim.dialects.amd.inlining import Inliner
from isa_sim.dialects.amd.kernel_descriptors import InitialMode, KernelDescriptors
from isa_sim.dialects.amd.launch_setup import LaunchSetup
from isa_sim.dialects.amd.lds_copies import add_copy_completions
from isa_sim.dialects.amd.module import AssemblyModule
from isa_sim.dialects.amd.registers import ASM_OPERAND, RegisterFile, get_half_suffix
from isa_sim.dialects.amd.step_binding import StepBinder
from isa_sim.dialects.amd.symbols import SymbolTable
from isa_sim.dialects.amd.tail_merging import find_equivalent_steps
from isa_sim.dialects.amd.wait_checks import add_wait_checks, find_barrier_fences
from isa_sim.dialects.base import AssemblyRequest
from isa_sim.ir.integers import all_ones
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.operands import Register
from isa_sim.support.cpp_symbols import find_symbols, format_entry_choices, list_entry_names
from isa_sim.support.errors import Error, format_suggestion


def assemble_source(request: AssemblyRequest) -> AssembledCode:
    """Assemble the entry of `request.source` for `request.target`."""
    return _Assembler(request).build_code()


class _Assembler:
    """Selects the entry and the wave size, parses the reachable instructions, and binds them to steps."""

    def __init__(self, request: AssemblyRequest) -> None:
        self._request, self._module = request, AssemblyModule(request.source)
        self._check_target()
        self._entry_range = self._find_entry_range()
        self._descriptors = KernelDescriptors(
            self._module, self._entry_range.start, request.has_filtered_descriptors
        )
        target = self._descriptors.select_target(request.target, request.catalog)
        self._request, self._features = replace(request, target=target), request.catalog.targets[target]
        self._inliner = Inliner(self._module, self._request, self._entry_range)
        label_lines = self._module.label_lines
        entry_lines = (
            label_lines[name]
            for name, index in self._module.labels.items()
            if index == self._entry_range.start
        )
        self._entry_location = request.source.get_location(min(entry_lines, default=1))
        self._setup = None
        if request.launch or self._descriptors.kernel:
            self._setup = LaunchSetup(self._request, self._descriptors, self._entry_location)

    def build_code(self) -> AssembledCode:
        request, module, symbols, setup = self._request, self._module, SymbolTable(self._module), self._setup
        asm_operands = self._create_asm_operand_registers()
        mode = self._compute_initial_mode(symbols, asm_operands)
        registers = RegisterFile(self._features, symbols, asm_operands, mode.value)
        storage_resolver = self._create_resolver(registers)
        clause_registers = {field.register for field in storage_resolver.find_fields(request.storage_widths)}
        entry_operation = EntryOperation()
        regions = setup.initialize_entry(entry_operation, registers) if setup else []
        if not self._descriptors.kernel:
            regions += initialize_stack(
                entry_operation, self._inliner.sites, module, registers, storage_resolver
            )
        if not setup and module.compiled_functions:
            regions += initialize_hidden_arguments(entry_operation, self._inliner.sites, registers)
        entry_operation.exclude_registers(clause_registers)
        binder = StepBinder(self._inliner, request, registers, symbols)
        usages = binder.bind_steps(entry_operation, self._entry_location)
        if request.has_filtered_descriptors:
            if setup and self._descriptors.kernel:
                filtered_descriptors.check_kernel_state(usages, self._descriptors, setup.launch)
            if self._descriptors.has_unknown_mode and "FP_DENORM" not in mode.overridden_fields:
                filtered_descriptors.check_denormal_mode(usages)
        add_copy_completions(usages)
        labels = {
            name: binder.get_step_index(self._inliner.entry_frame, index)
            for name, index in module.labels.items()
            if index in self._inliner.entry_frame.site_indices
        }
        code = AssembledCode(
            [usage.step for usage in usages],
            storage_resolver,
            labels,
            1 if setup else registers.wave_size,
            [*symbols.list_regions(bool(setup)), *regions],
            notes=symbols.notes,
        )
        if setup:
            setup.check_index_reads(usages)
            code.launch, code.parameter_registers = setup.launch, setup.argument_registers
            code.regions += address_spaces.build_regions(
                setup.lds_bytes, self._descriptors.get_directive("private_segment_fixed_size", 0)
            )
            code.notes += setup.list_notes()
            code.execution_mask = registers.state["exec"]
            if self._descriptors.kernel:
                code.resolve_register = storage_resolver.resolve_register
        if not setup and (usage := next((usage for usage in usages if usage.needs_launch), None)):
            message = f"`{usage.mnemonic}` accesses the LDS of a block, but there is no `launch` clause"
            raise Error(
                message, usage.step.location, "Give the launch, as in `//@ launch block=64 shared=1024`."
            )
        has_other_waves = bool(setup and setup.launch.threads_per_block > registers.wave_size)
        fences: tuple[bool, str | None] = False, None
        code.notes.append(f"with wave{registers.wave_size} and {mode.description}")
        code.notes += hardware_rules.list_notes(request.allowed_checks)
        if "missing-wait" in request.allowed_checks:
            code.notes.append("without the check for missing-wait")
        else:
            is_compiled = any(
                module.labels.get(name) == self._entry_range.start for name in module.compiled_functions
            )
            code.steps, code.warnings = add_wait_checks(usages, request, module, is_compiled, has_other_waves)
            fences = find_barrier_fences(self._features, self._descriptors) if has_other_waves else fences
        add_coherence_checks(code, usages, *fences)
        if setup:
            code.equivalent_steps = find_equivalent_steps(code.steps, usages)

        def compute_lane_dependence() -> bool:
            return bool(clause_registers & registers.exec_registers) or any(
                usage.depends_on_other_lanes() for usage in usages
            )

        if not setup:
            code.active_lanes, code.compute_lane_dependence = registers.state["exec"], compute_lane_dependence
        return code

    def _create_resolver(self, registers: RegisterFile) -> StorageResolver:
        arguments = self._setup.argument_slices if self._setup and self._descriptors.kernel else None
        return StorageResolver(self._request, registers, arguments)

    def _compute_initial_mode(self, symbols: SymbolTable, asm_operands: dict[str, Register]) -> InitialMode:
        """Return the initial MODE, excluding from its description the fields that clauses set."""
        default_mode = int(self._features["initial_mode"], 16)
        registers = RegisterFile(self._features, symbols, asm_operands, default_mode)
        request, overridden_mask = self._request, 0
        names = [
            name
            for name, bit_count in request.storage_widths.items()
            if not bit_count or name in request.input_only_storage
        ]
        for field in self._create_resolver(registers).find_fields(names):
            if field.register == registers.mode:
                overridden_mask |= all_ones(field.width) << field.low_bit
        return self._descriptors.compute_mode(default_mode, registers.mode_fields, overridden_mask)

    def _check_target(self) -> None:
        """Raise an error if `.amdgcn_target` names a different family than the requested target."""
        directive = self._module.target
        if directive and (match := re.search(r"gfx\w+", directive.text)):
            file_features = self._request.catalog.targets.get(match[0], {})
            if (
                file_features.get("family")
                != self._request.catalog.get_target_features(self._request.target)["family"]
            ):
                message = f"the file was compiled for {match[0]}, but the target is {self._request.target}"
                raise Error(message, directive.location)

    def _find_entry_range(self) -> range:
        """Return the instruction indices of the entry function, or of the whole file if it has none."""
        module, entry = self._module, self._request.entry
        names, location = module.functions, entry.location if entry else self._request.source.get_location(1)
        if not entry and not names:
            return range(len(module.instructions))
        if entry:
            names = [entry.text] if entry.text in module.labels else find_symbols(entry.text, names)
            if not names:
                hint = format_suggestion(entry.text, list_entry_names(module.functions or module.labels))
                raise Error(
                    f"unknown entry `{entry.text}`: the file defines no function or label with this name",
                    location,
                    hint,
                )
        elif self._request.launch:
            names = [name for name in names if name in module.kernels] or names
        if len(names) > 1:
            hint = (
                f"Select one with `//@ entry` or `--entry`: {format_entry_choices(names, module.functions)}."
            )
            raise Error(
                f"the entry is ambiguous: the file has {len(names)} candidate functions", location, hint
            )
        return module.get_instruction_range(names[0])

    def _create_asm_operand_registers(self) -> dict[str, Register]:
        """Return a register for each inline-assembly operand, such as `%0`.

        An operand has the width of its first use. It is scalar if its constraint is `s`, or if it has no
        constraint and any use requires a scalar register.
        """
        request = self._request
        widths: dict[str, int] = {}
        scalar_names = {name for name, letters in request.constraints.items() if letters == "s"}
        for instruction in (parsed for site in self._inliner.sites for parsed in site.bundle):
            for spec, expression in zip(instruction.form.operand_specs, instruction.operands, strict=True):
                text = getattr(strip_input_modifiers(expression)[0], "text", "")
                if ASM_OPERAND.fullmatch(name := text.removesuffix(get_half_suffix(text))):
                    widths.setdefault(name, compute_register_width(spec, self._features["wave"]))
                    if requires_scalar_register(spec, instruction.form) and name not in request.constraints:
                        scalar_names.add(name)
        for name in request.constraints:  # includes operands that no instruction uses
            widths.setdefault(name, max(32, request.storage_widths.get(name, 0)))
        return {name: Register(name, width, name in scalar_names) for name, width in widths.items()}
