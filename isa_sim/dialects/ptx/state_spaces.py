"""Assigns addresses to variables.

Each state space is a separate window of the generic address space, so a missing `cvta` causes a fault.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

from isa_sim.dialects.ptx.declarations import Variable
from isa_sim.dialects.ptx.operands import OffsetOperand
from isa_sim.dialects.ptx.scopes import Scope
from isa_sim.machine.launch import Launch
from isa_sim.machine.memory import Region
from isa_sim.machine.operands import Immediate, Operand, Register, RegisterField, RegisterSlice
from isa_sim.specs.form import OperandSpec
from isa_sim.support import limits
from isa_sim.support.cpp_symbols import demangle_text, get_variable_name
from isa_sim.support.errors import Error, Location, locate_errors

# The generic address at which each state space starts.
WINDOW_BASE_ADDRESSES = {"global": 0, "shared": 1 << 56, "local": 2 << 56, "const": 3 << 56, "param": 4 << 56}
_GLOBAL_VARIABLE_BASE = 1 << 40  # above the addresses of the ports' buffers
_PADDING_BYTES = 1 << 17  # between consecutive variables
_REGION_SCOPES: dict[str, Literal["thread", "block"]] = {
    "local": "thread",
    "param": "thread",
    "shared": "block",
}


def _is_dynamic_shared(variable: Variable) -> bool:
    """Return whether `variable` is a `.shared` array without a size, which the launch supplies."""
    return variable.space == "shared" and list(variable.declarator.dimensions[:1]) == [None]


def _get_state_space(spec: OperandSpec) -> str | None:
    return next((space for space in WINDOW_BASE_ADDRESSES if space in spec.qualifiers), None)


class StateSpaces:
    """The memory of a program's variables, each allocated when an instruction first references it."""

    def __init__(
        self, storage_widths: Mapping[str, int], scopes: Sequence[Scope], launch: Launch | None
    ) -> None:
        self._storage_widths, self._scopes, self._launch = storage_widths, scopes, launch
        self._regions: dict[Variable, Region] = {}
        self._next_offset = _PADDING_BYTES

    @staticmethod
    def has_32_bit_addresses(spec: OperandSpec) -> bool:
        """Return whether the addresses in the state space of the operand `spec` fit in 32 bits."""
        return _get_state_space(spec) not in (None, "global")

    def find_address_register(self, variable: Variable) -> RegisterSlice | None:
        """Return the register with the address of the port buffer that replaces `variable`, if one does."""
        if variable.space in ("global", "const") and variable.name in self._storage_widths:
            return RegisterSlice.from_registers(Register(f"&{variable.name}", 64))
        return None

    def resolve_generic_address(self, variable: Variable) -> Operand:
        """Return the generic address of `variable`, allocating its region on first use."""
        if address_register := self.find_address_register(variable):
            return address_register
        if variable not in self._regions and _is_dynamic_shared(variable):
            self._allocate_dynamic_shared(variable)
        elif variable not in self._regions:
            self._regions[variable] = self._allocate_region(variable, variable.byte_count, variable.alignment)
        return Immediate(self._regions[variable].address)

    def _allocate_region(self, variable: Variable, byte_count: int, alignment: int) -> Region:
        space = variable.spill_space or variable.space
        address = (WINDOW_BASE_ADDRESSES[space] or _GLOBAL_VARIABLE_BASE) + self._next_offset
        self._next_offset += (byte_count // _PADDING_BYTES + 2) * _PADDING_BYTES
        with locate_errors(variable.declarator.name.location):
            limits.check_limit(self._next_offset, 1 << 31, "bytes of address space for variables")
        # The alignment is exactly the declared one, so an access that requires a larger one faults.
        return Region(
            self._choose_region_name(variable),
            address + alignment,
            byte_count,
            writable=variable.space != "const",
            contents=variable.encode_initializer(),
            scope=_REGION_SCOPES.get(space, "grid"),
        )

    def _choose_region_name(self, variable: Variable) -> str:
        """Return the C++ name of `variable` if it is unique, or else its symbol."""
        symbol = variable.declarator.name.text
        if demangle_text(symbol) == symbol:
            return variable.name
        name = demangle_text(symbol) if variable.space == "param" else get_variable_name(symbol)
        name = f"__shared__ {name}" if variable.space == "shared" else name
        is_taken = any(region.name == name for region in self._regions.values())
        return variable.name if is_taken else name

    def _allocate_dynamic_shared(self, variable: Variable) -> None:
        """Allocate the one region at which `variable` and all other dynamic shared arrays start."""
        if not self._launch or not self._launch.shared_bytes:
            name = variable.declarator.name
            reason = "the launch has `shared=0`" if self._launch else "there is no `launch` clause"
            hint = "Give its size in bytes, as in `launch block=128 shared=1024`."
            raise Error(f"`{name.text}` is dynamic shared memory, but {reason}", name.location, hint)
        aliases = [
            other
            for innermost_scope in self._scopes
            for scope in innermost_scope.iter_scope_chain()
            for other in scope.variables.values()
            if _is_dynamic_shared(other)
        ]
        alignment = max(alias.alignment for alias in aliases)
        region = self._allocate_region(variable, self._launch.shared_bytes, alignment)
        self._regions |= dict.fromkeys(aliases, region)

    def list_regions(self) -> list[Region]:
        return list(dict.fromkeys(self._regions.values()))

    def bind_memory_operand(self, variable: Variable, spec: OperandSpec, location: Location) -> Operand:
        """Bind `[variable]` to an address in the state space that `spec` requires."""
        space = _get_state_space(spec)
        if variable.space not in ([space] if space else ["global", "local", "shared"]):
            expected_space = f".{space}" if space else "generic"
            message = (
                f"`{variable.declarator.name.text}` is a .{variable.space} variable, "
                f"but the instruction requires a {expected_space} address"
            )
            raise Error(message, location)
        return OffsetOperand(
            self.resolve_generic_address(variable), -WINDOW_BASE_ADDRESSES[space or "global"], 64
        )

    def bind_address_value(self, variable: Variable, spec: OperandSpec, location: Location) -> Operand:
        """Bind `variable`, used as a value for `spec`, to its address within its state space."""
        name, space = variable.declarator.name.text, variable.spill_space or variable.space
        if variable.space == "param" and not variable.spill_space:
            message = f"cannot take the address of `{name}`: it is not an input parameter of this function"
            raise Error(message, location)
        if (expected_space := _get_state_space(spec)) not in (None, space):
            message = f"`{name}` is a .{space} variable, but the instruction requires .{expected_space}"
            raise Error(message, location)
        widths = (64,) if space == "global" or self.find_address_register(variable) else (32, 64)
        if spec.width not in widths or spec.type[0] == "f":
            raise Error(f"a .{spec.type} operand cannot hold the address of `{name}`", location, "Use .u64.")
        return OffsetOperand(self.resolve_generic_address(variable), -WINDOW_BASE_ADDRESSES[space], 64)

    @staticmethod
    def bind_parameter(
        variable: Variable | None, offset: int, spec: OperandSpec, location: Location
    ) -> RegisterSlice:
        """Bind `[variable+offset]` to the bits of the parameter's register that `spec` accesses."""
        if not variable or variable.space != "param":
            raise Error("expected the name of a .param variable", location)
        name, access_bytes = variable.declarator.name.text, spec.width // 8
        if spec.writes and variable.is_read_only:
            raise Error(f"the input parameter `{name}` is read-only", location)
        access = f"the {access_bytes}-byte access at offset {offset}"
        if not 0 <= offset <= variable.byte_count - access_bytes:
            raise Error(
                f"{access} is outside the {variable.byte_count} bytes of parameter `{name}`", location
            )
        if offset % access_bytes:
            raise Error(f"{access} of parameter `{name}` is misaligned", location)
        return RegisterSlice((RegisterField(variable.register, 8 * offset, spec.width),))

    def list_notes(self) -> list[str]:
        """Return a verdict note for each initialized variable, which the host could modify before the launch.

        The host cannot modify the string literals that nvcc generates, so they have no note.
        """
        return [
            f"with the initial contents of {region.name}"
            for region in self.list_regions()
            if region.contents is not None and not region.name.startswith(("$str", "__unnamed_"))
        ]
