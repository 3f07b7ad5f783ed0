"""Resolves the storage names in clauses, such as `v[0:1]`, `MODE.IEEE` or `arg0`, to register slices."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping

from isa_sim.dialects.amd import syntax
from isa_sim.dialects.amd.kernel_arguments import ARGUMENT_NAME
from isa_sim.dialects.amd.registers import RegisterFile
from isa_sim.dialects.base import AssemblyRequest
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.operands import Register, RegisterField, RegisterSlice
from isa_sim.support import limits
from isa_sim.support.errors import Error, Location
from isa_sim.support.source import Source

_BIT_RANGE = re.compile(r"(?![vs]\[[^\]]*\]$)(.+)\[\s*([0-9]{1,4})\s*:\s*([0-9]{1,4})\s*\]")
# The limits of LLVM's calling convention. At the entry, v31 holds the work-item ID.
_MAX_ARGUMENT_REGISTERS, _MAX_RESULT_REGISTERS = 31, 32
_LAST_LINE = 1 << 62  # in a clause, each symbol has the value of its last definition


def _create_stack_word(index: int) -> Register:
    return Register(f"<stack word {index}>", 32)


class StorageResolver:
    """Maps a storage name, with the source location at which to report errors, to a register slice.

    If the entry is a kernel, `kernel_arguments` holds the registers of its arguments, by name.
    """

    def __init__(
        self,
        request: AssemblyRequest,
        registers: RegisterFile,
        kernel_arguments: Mapping[str, RegisterSlice] | None,
    ) -> None:
        self._request, self._registers, self._kernel_arguments = request, registers, kernel_arguments

    def __call__(self, name: str, location: Location) -> RegisterSlice:
        try:
            return self._resolve_name(name, location)
        except Error as error:
            error.location = location
            raise

    def resolve_register(self, name: str, location: Location) -> RegisterSlice:
        """Resolve `name`, which can be a hardware register even if the entry is a kernel."""
        is_argument = name.startswith(("arg", "ret"))
        return (self if is_argument else StorageResolver(self._request, self._registers, None))(
            name, location
        )

    def find_fields(self, names: Iterable[str]) -> Iterator[RegisterField]:
        """Yield the register fields of the storage names in `names`.

        Invalid names are skipped: they are reported at their clauses when the ports are bound.
        """
        for name in names:
            with contextlib.suppress(Error):
                yield from self._resolve_name(name, self._request.source.get_location(1)).fields

    def _resolve_name(self, name: str, location: Location) -> RegisterSlice:
        if match := _BIT_RANGE.fullmatch(name):
            base, high_bit, low_bit = (
                self._resolve_base_name(match[1], location),
                int(match[2]),
                int(match[3]),
            )
            if not base.width > high_bit >= low_bit:
                raise Error(
                    f"a bit range of `{match[1]}` must be `[high:low]` within bits {base.width - 1} "
                    f"to 0, got `[{high_bit}:{low_bit}]`"
                )
            return base.slice_bits(low_bit, high_bit - low_bit + 1)
        return self._resolve_base_name(name, location)

    def _resolve_base_name(self, name: str, location: Location) -> RegisterSlice:
        """Resolve `name`, which has no `[high:low]` suffix."""
        registers = self._registers
        if self._kernel_arguments is not None and not name.startswith(("MODE", "hwreg")):
            if name not in self._kernel_arguments:
                names = ", ".join(self._kernel_arguments) or "none"
                raise Error(f"the kernel has no argument `{name}`", hint=f"Its arguments are: {names}.")
            return self._kernel_arguments[name]
        if name in registers.state:
            return registers.state[name]
        if name == "ret" or ARGUMENT_NAME.fullmatch(name):
            return self._resolve_argument_or_result(name, location)
        expression = syntax.parse_expression(SourceFragment(name, Source(location.file, name)))
        if isinstance(expression, syntax.Call) and expression.name == "hwreg":
            return registers.resolve_hardware_register(expression, _LAST_LINE)
        if register_range := registers.find_range(expression, _LAST_LINE):
            return register_range.register_slice
        raise registers.build_unknown_register_error(
            syntax.Name(location, name), *registers.state, "ret", "arg0"
        )

    def _resolve_argument_or_result(self, name: str, location: Location) -> RegisterSlice:
        """Resolve `name`, which is `ret` or `argN`, by LLVM's calling convention.

        Arguments occupy consecutive VGPRs from v0, and so does the result. Assembly has no function
        signatures, so the ports determine their sizes.
        """
        preceding_names = [] if name == "ret" else [f"arg{index}" for index in range(int(name[3:]))]
        for preceding_name in preceding_names:
            if preceding_name not in self._request.storage_widths:
                raise Error(
                    f"the first register of `{name}` depends on the size of `{preceding_name}`, "
                    "which has no port",
                    hint=f"Declare a port for `{preceding_name}`.",
                )
        first_index = sum(map(self._count_registers, preceding_names))
        last_index = first_index + self._count_registers(name) - 1
        if name == "ret" and last_index >= _MAX_RESULT_REGISTERS:
            raise Error(
                "`ret` is returned through memory, which is not emulated", hint="Pass a pointer instead."
            )
        limits.check_limit(
            32 * (last_index - first_index + 1), limits.MAX_VALUE_BITS, "bits in a port's registers"
        )
        registers = (
            self._registers.build_range("v", index, index, location).registers[0]
            if name == "ret" or index < _MAX_ARGUMENT_REGISTERS
            else _create_stack_word(index - _MAX_ARGUMENT_REGISTERS)
            for index in range(first_index, last_index + 1)
        )
        return RegisterSlice.from_registers(*registers)

    def list_stack_arguments(self) -> list[Register]:
        """Return the registers that hold the argument words after v30, which a caller stores on the stack."""
        names = itertools.takewhile(
            self._request.storage_widths.__contains__, map("arg{}".format, itertools.count())
        )
        word_count = sum(map(self._count_registers, names))
        return [_create_stack_word(index) for index in range(word_count - _MAX_ARGUMENT_REGISTERS)]

    def _count_registers(self, name: str) -> int:
        return (
            2
            if name in self._request.buffers
            else max(1, -(-self._request.storage_widths.get(name, 0) // 32))
        )
