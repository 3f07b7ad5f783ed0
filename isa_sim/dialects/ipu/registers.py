"""A worker's registers: the `$m` and `$a` register files, control registers and inline assembly operands."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from isa_sim.ir.bits import concatenate_bits
from isa_sim.ir.integers import Int
from isa_sim.machine.operands import Operand, Register, RegisterAccess, RegisterField, RegisterSlice
from isa_sim.support.errors import Error, Location, format_suggestion


class RegisterClass(NamedTuple):
    """The width and register file of a register, a pair or a quad."""

    width: int
    file: str  # "m" or "a"

    def __str__(self) -> str:
        return f"an ${self.file} {_GROUP_NAMES[self.width]}"


_GROUP_NAMES = {32: "register", 64: "pair", 128: "quad"}
# In order of preference, for an inline assembly operand whose uses permit several classes.
REGISTER_CLASSES = (
    RegisterClass(32, "m"),
    RegisterClass(32, "a"),
    RegisterClass(64, "a"),
    RegisterClass(64, "m"),
    RegisterClass(128, "a"),
)

_ALIASES = {
    "$bp": "$m8",
    "$fp": "$m9",
    "$lr": "$m10",
    "$sp": "$m11",
    "$mworker_base": "$m12",
    "$mvertex_base": "$m13",
    "$mzero": "$m15",
    "$azero": "$a15",
    "$azeros": "$a14:15",
    "$aq0": "$a0:3",
    "$aq1": "$a4:7",
}
_ZERO_REGISTERS = ("$m15", "$a14", "$a15")
_READ_ONLY_REGISTERS = ("$m12", "$m13")
_UNDOCUMENTED_REGISTERS = ("$m14", *(f"$a{index}" for index in range(8, 14)))  # writes to them are discarded

CONTROL_INDICES = {"$FP_STS": 0, "$FP_CLR": 1, "$FP_CTL": 2, "$FP_NFMT": 9, "$FP_SCL": 10}
# Each field is a separate register, so that some can be initialized to zero while others are unspecified.
_FP_CTL_FIELDS = [
    Register(f"$FP_CTL.{name}", width, initial_value=None if name == "NANOO" else 0)
    for name, width in {"INV": 1, "DIV0": 1, "OFLO": 1, "spare": 13, "RND": 3, "ESR": 1, "NANOO": 1}.items()
]
_OTHER_CONTROLS = [
    Register("$FP_NFMT", 2),
    Register("$FP_SCL", 6),
    Register("$REPEAT_COUNT", 16, initial_value=0),
]
CONTROL_REGISTERS = {
    register.name: RegisterSlice.from_registers(register) for register in (*_FP_CTL_FIELDS, *_OTHER_CONTROLS)
}
CONTROL_REGISTERS["$FP_CTL"] = RegisterSlice.from_registers(*_FP_CTL_FIELDS)


@dataclass(frozen=True)
class BroadcastOperand(Operand):
    """A source such as `$a0:B`, which replicates one value to every lane of a vector."""

    source: RegisterSlice
    lane_count: int

    @classmethod
    def from_register(cls, register: Register, suffix: str, width: int) -> BroadcastOperand:
        """Replicate the bits of `register` that `suffix` (`B`, `BL` or `BU`) selects to `width` bits."""
        field = RegisterField(register, 16 * (suffix == "BU"), 32 if suffix == "B" else 16)
        return cls(RegisterSlice((field,)), width // field.width)

    def read_value(self, machine: RegisterAccess) -> Int:
        return concatenate_bits([(self.source.read_value(machine), self.source.width)] * self.lane_count)


def is_virtual_register(name: str) -> bool:
    """Return whether `name` is an inline assembly operand (`%0` or `%[name]`), which a compiler allocates."""
    return name.startswith("%")


def parse_register_range(text: str, location: Location) -> tuple[RegisterClass, list[str]]:
    """Return the class of the physical register or group `text`, such as `$a0:3`, and its register names."""
    match = re.fullmatch(r"\$([ma])([0-9]|1[0-5])(?::([0-9]|1[0-5]))?", _ALIASES.get(text, text))
    if not match:
        valid_names = [
            *_ALIASES,
            *CONTROL_REGISTERS,
            *(f"${file}{index}" for file in "ma" for index in range(16)),
        ]
        raise Error(f"unknown register `{text}`", location, format_suggestion(text, valid_names))
    file, first_index, last_index = match[1], int(match[2]), int(match[3] or match[2])
    register_class = RegisterClass(32 * (last_index - first_index + 1), file)
    if register_class not in REGISTER_CLASSES or first_index % (last_index - first_index + 1):
        hint = "A pair starts on an even register, and a quad is `$a0:3` or `$a4:7`."
        raise Error(f"`{text}` is not a valid register pair or quad", location, hint)
    return register_class, [f"${file}{index}" for index in range(first_index, last_index + 1)]


class RegisterFiles:
    """Resolves the register names of instructions and clauses to register slices."""

    def __init__(self, virtual_registers: dict[str, RegisterClass], initial_values: dict[str, int]) -> None:
        self._virtual_registers, self._initial_values = virtual_registers, initial_values

    def resolve_operand(
        self, text: str, location: Location, is_read: bool, is_written: bool
    ) -> RegisterSlice:
        """Return the slice for the register or group `text`, checking that it permits the access."""
        if is_virtual_register(text):
            return RegisterSlice.from_registers(Register(text, self._virtual_registers[text].width))
        names = parse_register_range(text, location)[1]
        for name in names:
            if is_written and name in _READ_ONLY_REGISTERS:
                raise Error(f"register `{text}` is read-only", location)
            if is_read and name in _UNDOCUMENTED_REGISTERS and (is_written or name != "$m14"):
                hint = "The general-purpose registers are `$m0` to `$m11` and `$a0` to `$a7`."
                raise Error(f"cannot read `{name}`: its value is undocumented", location, hint)
        return RegisterSlice.from_registers(*(self._build_register(name, is_written) for name in names))

    def _build_register(self, name: str, is_written: bool) -> Register:
        if name in _ZERO_REGISTERS or (is_written and name in _UNDOCUMENTED_REGISTERS):
            return Register(name, 32, initial_value=0, is_fixed=True)
        return Register(name, 32, initial_value=self._initial_values.get(name))

    def resolve_storage(self, text: str, location: Location) -> RegisterSlice:
        """Return the slice for the storage name `text` of a clause, in which `rows` abbreviates `%[rows]`."""
        if text in CONTROL_REGISTERS:
            return CONTROL_REGISTERS[text]
        for name in (text, f"%[{text}]"):
            if name in self._virtual_registers:
                return self.resolve_operand(name, location, True, False)
        if text.startswith("$"):
            return self.resolve_operand(text, location, True, False)
        hint = format_suggestion(text, [*self._virtual_registers, "$a0", "$m0"])
        raise Error(f"the code has no operand `{text}`", location, hint)
