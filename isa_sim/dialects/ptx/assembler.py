"""Assembles PTX statements into machine steps."""

import re
from collections.abc import Iterator
from functools import partial

from isa_sim.dialects.base import AssemblyRequest
from isa_sim.dialects.ptx import calls, declared_types, syntax
from isa_sim.dialects.ptx.binding import GUARD_SPEC, OperandBinder
from isa_sim.dialects.ptx.declarations import DeclaredType, Variable
from isa_sim.dialects.ptx.errata import apply_errata
from isa_sim.dialects.ptx.filtered_declarations import check_inferred_registers
from isa_sim.dialects.ptx.folding import mark_foldable_operands
from isa_sim.dialects.ptx.forms import FormSelector
from isa_sim.dialects.ptx.inlining import CallPhase, Frame, InlinedStatement, Inliner, RuntimeCall
from isa_sim.dialects.ptx.launch_limits import resolve_ptx_launch
from isa_sim.dialects.ptx.module import Function, Module
from isa_sim.dialects.ptx.operands import get_sink_mask
from isa_sim.dialects.ptx.scopes import Symbol, TypedRegister, UndeclaredRegister
from isa_sim.dialects.ptx.special_registers import SpecialRegisters
from isa_sim.dialects.ptx.state_spaces import WINDOW_BASE_ADDRESSES, StateSpaces
from isa_sim.dialects.ptx.types import CONSTRAINT_TYPES
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.effects import Step
from isa_sim.machine.operands import Immediate, Register, RegisterField, RegisterSlice
from isa_sim.machine.signature import Signature
from isa_sim.specs.operation import SpecOperation
from isa_sim.support.cpp_symbols import parse_cpp_name
from isa_sim.support.errors import Error, Location, format_suggestion

_CARRY_FLAG = {"CC.CF": RegisterSlice.from_registers(Register("CC.CF", 1))}
# The operands that a spec body accesses by name, with `state` and `set_state`.
_IMPLICIT_STATE = _CARRY_FLAG | {
    f"{space} window": Immediate(start) for space, start in WINDOW_BASE_ADDRESSES.items()
}
_IMPLICIT_STATE["async group"] = RegisterSlice.from_registers(Register("<async group>", 32, initial_value=0))
_BYTE_RANGE = re.compile(r"(.+?)\s*\[\s*([0-9]{1,9})\s*:\s*([0-9]{1,9})\s*\]")


def assemble_source(request: AssemblyRequest) -> AssembledCode:
    return _Assembler(request).assemble_code()


class _Assembler:
    """Assembles one program, and resolves the storage names in its clauses."""

    def __init__(self, request: AssemblyRequest) -> None:
        self._request = request
        self._module = Module(request.source, request.catalog)
        self._entry = self._module.select_entry(request.entry)
        self._entry_name = request.entry_name or (
            self._entry and parse_cpp_name(self._entry.name).qualified_name
        )
        self._inliner = Inliner(self._module, self._entry, request.storage_widths)
        self._scopes, self._entry_frame = self._inliner.scopes, self._inliner.entry_frame
        self._launch = resolve_ptx_launch(request.launch, self._entry) if request.launch else None
        self._spaces = StateSpaces(request.storage_widths, self._scopes, self._launch)
        self._special_registers = SpecialRegisters(self._entry, request.storage_widths, self._launch)
        self._undeclared_registers: dict[str, UndeclaredRegister] = {}
        self._inferred_widths: dict[str, int] = {}
        self._has_read_only_loads = False
        self._form_selector = FormSelector(request, self._module.header)

    def assemble_code(self) -> AssembledCode:
        for name, letters in self._request.constraints.items():
            self._entry_frame.scope.add_register(name, DeclaredType("reg", CONSTRAINT_TYPES[letters]), 0)
        self._inliner.inline_entry()
        steps = self._build_steps()
        self._infer_undeclared_widths()
        # The first pass gave each undeclared register the width of the operand that it appears in.
        usages = self._undeclared_registers
        if any(usages[name].operand_widths != {width} for name, width in self._inferred_widths.items()):
            steps = self._build_steps()
        labels = {name: index for scope in reversed(self._scopes) for name, index in scope.labels.items()}
        parameter_registers = frozenset(parameter.register for parameter in self._entry_frame.parameters)
        steps = mark_foldable_operands(steps, parameter_registers, self._request.storage_widths)
        steps = list(apply_errata(steps, bool(labels)))
        notes = [*self._special_registers.list_notes(), *self._spaces.list_notes()]
        if self._entry and self._launch:
            notes += self._list_unspecified_parameters(self._entry)
        if self._entry and len(self._module.functions) > 1:
            notes.insert(0, f"starting at {self._entry_name}")
        regions = self._spaces.list_regions()
        return AssembledCode(
            steps,
            self._resolve_storage,
            labels,
            regions=regions,
            notes=notes,
            has_read_only_loads=self._has_read_only_loads,
            launch=self._launch,
            parameter_registers=parameter_registers,
            build_signature=self._build_signature,
            find_register_type=partial(
                declared_types.find_register_type, self._entry_frame.scope, len(steps)
            ),
        )

    def _build_signature(self) -> Signature | None:
        if not self._entry:
            return None
        names, frame = [item.declarators[0].name.text for item in self._entry.parameters], self._entry_frame
        return declared_types.build_signature(str(self._entry_name), names, frame.parameters, frame.results)

    def _list_unspecified_parameters(self, entry: Function) -> Iterator[str]:
        """Yield a verdict note for each parameter that `entry` uses and that no clause names."""
        used_names = set(re.findall(r"[\w$%]+", entry.body_text))
        clause_names = {name.partition("[")[0].strip() for name in self._request.storage_widths}
        for index, declaration in enumerate(entry.parameters):
            name = declaration.declarators[0].name.text
            if name in used_names and clause_names.isdisjoint([name, f"arg{index}"]):
                yield f"with arg{index} unspecified; give it with `set arg{index} = VALUE` or a port"

    def _build_steps(self) -> list[Step]:
        return [
            self._build_step(index, statement) for index, statement in enumerate(self._inliner.statements)
        ]

    def _build_step(self, step_index: int, statement: InlinedStatement) -> Step:
        binder = OperandBinder(
            statement.scope,
            step_index,
            self._undeclared_registers,
            self._inferred_widths,
            self._spaces,
            self._special_registers,
        )
        if isinstance(statement.action, Variable):
            return calls.build_spill_step(statement.action, self._spaces)
        if isinstance(statement.action, CallPhase):
            return calls.build_call_step(statement.action, binder)
        if isinstance(statement.action, RuntimeCall):
            return calls.build_runtime_call_step(statement.action, binder)
        return self._build_instruction_step(statement.action, statement.frame, binder)

    def _build_instruction_step(
        self, instruction: syntax.Instruction, frame: Frame, binder: OperandBinder
    ) -> Step:
        form, operands = self._form_selector.bind_instruction(instruction, binder)
        self._has_read_only_loads |= not {"nc", "ldu", "proxy::readonly"}.isdisjoint(form.mnemonic.split("."))
        guard = binder.bind_operand(instruction.guard, GUARD_SPEC) if instruction.guard else None
        state = _IMPLICIT_STATE | {"return address": Immediate(frame.return_index)}
        state["sink mask"] = Immediate(get_sink_mask(operands))
        return Step(
            instruction.mnemonic.location, instruction.text, (SpecOperation(form, operands, state),), guard
        )

    def _infer_undeclared_widths(self) -> None:
        """Infer the width of each undeclared register, and reject those that are probably misspelled.

        A register that no clause names is rejected if it is never written. If the fragment declares other
        names, it is also rejected if it is never read.
        """
        storage_widths = self._request.storage_widths
        has_declarations = bool(self._entry_frame.scope.list_names())
        check_inferred_registers(
            usage for usage in self._undeclared_registers.values() if usage.scope.is_filtered
        )
        for name, usage in self._undeclared_registers.items():
            if (
                usage.scope.is_fragment
                and name not in storage_widths
                and (not usage.is_written or (has_declarations and not usage.is_read))
            ):
                raise self._build_unknown_register_error(name, usage.first_use)
            port_width = next(
                (width for width in (8, 16, 32, 64) if width >= storage_widths.get(name, 0)), 64
            )
            self._inferred_widths[name] = usage.exact_width or max(*usage.operand_widths, port_width)

    def _build_unknown_register_error(self, name: str, location: Location) -> Error:
        valid_names = [
            *(name for scope in self._scopes for name in scope.list_names()),
            *self._undeclared_registers,
            *self._request.storage_widths,
        ]
        return Error(f"unknown register `{name}`", location, format_suggestion(name, valid_names))

    def _build_parameter_slices(self) -> dict[str, RegisterSlice]:
        """Map the storage names `arg0`, `arg1`, ... and `ret` to the entry's parameters and results."""
        slices = {
            f"arg{index}": RegisterSlice.from_registers(parameter.register)
            for index, parameter in enumerate(self._entry_frame.parameters)
        }
        if self._entry_frame.results:
            slices["ret"] = RegisterSlice.from_registers(
                *(result.register for result in self._entry_frame.results)
            )
        return slices

    def _resolve_storage(self, name: str, location: Location) -> RegisterSlice:
        """Return the register slice for the storage name `name`, which a clause uses at `location`."""
        if match := _BYTE_RANGE.fullmatch(name):
            return self._resolve_byte_range(match[1], int(match[2]), int(match[3]), location)
        if name in (parameter_slices := self._build_parameter_slices()):
            return parameter_slices[name]
        step_count = len(self._inliner.statements)
        if symbol := self._entry_frame.scope.find_symbol(name, step_count):
            return self._resolve_symbol_storage(symbol, location)
        if name in self._inferred_widths:
            return RegisterSlice.from_registers(Register(name, self._inferred_widths[name]))
        if special_register := self._special_registers.find_storage(name, location):
            return RegisterSlice.from_registers(special_register)
        nested_symbols = [
            symbol for scope in self._scopes if (symbol := scope.find_local_symbol(name, step_count))
        ]
        if len(nested_symbols) > 1:
            raise Error(f"several scopes declare `{name}`", location, "Declare it outside the braces.")
        if nested_symbols:
            return self._resolve_symbol_storage(nested_symbols[0], location)
        if name in _CARRY_FLAG:
            return _CARRY_FLAG[name]
        if self._entry:
            summary = ", ".join(f"{key} ({storage.width} bits)" for key, storage in parameter_slices.items())
            hint = f"Its parameters are: {summary or 'none'}. A pointer's buffer is written `[arg0]`."
            if name == "ret" and not self._entry.is_kernel:
                hint += " So is a result such as half2, which C++ returns through a hidden first pointer."
            raise Error(f"`{self._entry_name}` has no parameter or register `{name}`", location, hint)
        raise self._build_unknown_register_error(name, location)

    def _resolve_byte_range(self, name: str, start: int, stop: int, location: Location) -> RegisterSlice:
        """Return the register slice for the storage name `name[start:stop]`, whose bounds are in bytes."""
        field, *other_fields = self._resolve_storage(name, location).fields
        if other_fields or not start < stop <= field.width // 8:
            message = (
                f"expected a range within the {field.width // 8} bytes of `{name}`, got [{start}:{stop}]"
            )
            raise Error(message, location)
        return RegisterSlice((RegisterField(field.register, field.low_bit + 8 * start, 8 * (stop - start)),))

    def _resolve_symbol_storage(self, symbol: Symbol, location: Location) -> RegisterSlice:
        """Return the register of `symbol`. For a variable in memory, this register holds its address."""
        if isinstance(symbol, TypedRegister) or symbol.space == "param":
            return RegisterSlice.from_registers(symbol.register)
        address_register = self._spaces.find_address_register(symbol)
        if address_register is None or self._request.storage_widths[symbol.name]:
            hint = "A port's buffer can replace a .global or .const variable, as in `= [table]`."
            raise Error(f"`{symbol.name}` is in .{symbol.space} memory, not in a register", location, hint)
        return address_register
