"""The registers of a target, and the resolution of register names in instructions and clauses."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from isa_sim.dialects.amd.address_spaces import PRIVATE_BASE, SHARED_BASE
from isa_sim.dialects.amd.symbols import SymbolTable
from isa_sim.dialects.amd.syntax import Call, Expression, Name
from isa_sim.ir.integers import all_ones
from isa_sim.language.expressions import Scope
from isa_sim.machine.operands import Register, RegisterField, RegisterSlice
from isa_sim.support.errors import Error, Location, format_suggestion

ASM_OPERAND = re.compile(r"[%$](?:[0-9]+|\[\w+\])")
_INDEXED_REGISTER = re.compile(r"([vsa])(0|[1-9][0-9]{0,8})")
_VGPR_COUNT = 256
_MODE_NAMES = ("HW_REG_MODE", "HW_REG_WAVE_MODE")
HARDWARE_REGISTER_IDS = {"MODE": 1, "SCHED_MODE": 26, "IB_STS2": 28}
_SCHEDULING_MODE = Register("SCHED_MODE", 32, True, 0, is_fixed=True)  # only the wait rules depend on it
_CLUSTER_ID = RegisterField(Register("IB_STS2", 32, True, 0, is_fixed=True), 6, 4)  # 0 without clusters
_CLUSTER_ID_NAMES = ("HW_REG_IB_STS2", "HW_REG_WAVE_IB_STS2")
MODE_FIELDS = {  # the lowest bit and the width
    "FP_ROUND": (0, 4),
    "FP_DENORM": (4, 4),
    "DX10_CLAMP": (8, 1),
    "IEEE": (9, 1),
    "FP16_OVFL": (23, 1),
}


class RegisterRange(NamedTuple):
    """Consecutive registers, or one half of a register, that an operand names."""

    registers: tuple[Register, ...]
    first_index: int | None = None  # None for special registers and inline-assembly operands
    half: int | None = None  # 0 for `.l` and 1 for `.h`

    @property
    def register_slice(self) -> RegisterSlice:
        full_slice = RegisterSlice.from_registers(*self.registers)
        return full_slice if self.half is None else full_slice.slice_bits(16 * self.half, 16)

    @property
    def is_scalar(self) -> bool:
        return self.registers[0].uniform

    @property
    def is_accumulator(self) -> bool:
        return self.registers[0].name.startswith("a")

    @property
    def is_asm_operand(self) -> bool:
        return bool(ASM_OPERAND.fullmatch(self.registers[0].name))


class RegisterFile:
    """The registers of a target. `asm_operands` maps inline-assembly operands such as `%0` to registers."""

    def __init__(
        self, features: Scope, symbols: SymbolTable, asm_operands: Mapping[str, Register], initial_mode: int
    ) -> None:
        self.features, self._symbols, self._asm_operands = features, symbols, asm_operands
        self.wave_size: int = features["wave"]
        self.mode = Register("MODE", 32, uniform=True, initial_value=initial_mode)
        self._special_registers: dict[str, tuple[Register, ...]] = {
            name: (Register(name, 32, True),) for name in ("vcc_lo", "vcc_hi", "m0")
        }
        for index, name in enumerate(("exec_lo", "exec_hi")):
            self._special_registers[name] = (
                Register(name, 32, True, all_ones(self.wave_size) >> 32 * index & all_ones(32)),
            )
        for name in ("vcc", "exec"):
            self._special_registers[name] = (
                self._special_registers[f"{name}_lo"] + self._special_registers[f"{name}_hi"]
            )
        if features["gen"] >= 11:
            self._special_registers["null"] = (Register("null", 32, True, 0, is_fixed=True),)
        if features["gen"] >= 12:  # these hold the indices of the block and the wave
            self._special_registers |= {
                f"ttmp{index}": (Register(f"ttmp{index}", 32, True),) for index in range(6, 10)
            }
        self._add_aperture_registers()
        self.state = {
            name: RegisterSlice.from_registers(*self._special_registers[name][: self.wave_size // 32])
            for name in ("vcc", "exec")
        }
        self.state |= {
            "scc": RegisterSlice.from_registers(Register("scc", 1, True)),
            "MODE": RegisterSlice.from_registers(self.mode),
            "barrier_signaled": RegisterSlice.from_registers(Register("<barrier signaled>", 1, True, 0)),
        }
        self.state |= {
            name: RegisterSlice.from_registers(*registers)
            for name, registers in (
                ("m0", self._special_registers["m0"]),
                ("async group", (Register("<async group>", 32, True, 0),)),
                ("flat_scratch", self._special_registers.get("flat_scratch")),
                ("shared base", _build_constant_pair("<shared base>", SHARED_BASE)),
                ("private base", _build_constant_pair("<private base>", PRIVATE_BASE)),
            )
            if registers
        }
        self.mode_fields = [
            name for name in MODE_FIELDS if features["gen"] < 12 or name not in ("DX10_CLAMP", "IEEE")
        ]
        self.state |= {
            f"MODE.{name}": self.state["MODE"].slice_bits(*MODE_FIELDS[name]) for name in self.mode_fields
        }
        self.exec_registers = frozenset(field.register for field in self.state["exec"].fields)

    def get_special_slice(self, name: str) -> RegisterSlice:
        return RegisterSlice.from_registers(*self._special_registers[name])

    def _add_aperture_registers(self) -> None:
        """Add the registers from which code builds the flat addresses of LDS and scratch memory."""
        family, registers = self.features["family"], self._special_registers
        registers["src_shared_base"] = _build_constant_pair("src_shared_base", SHARED_BASE)
        if family == "cdna5":
            pair = _build_constant_pair("src_flat_scratch_base", PRIVATE_BASE)
            registers |= {pair[0].name: pair, pair[1].name: pair[1:]}
        else:
            registers["src_private_base"] = _build_constant_pair("src_private_base", PRIVATE_BASE)
        if family == "cdna2":
            registers["flat_scratch"] = tuple(
                Register(f"flat_scratch_{half}", 32, True, 0) for half in ("lo", "hi")
            )
            registers |= {register.name: (register,) for register in registers["flat_scratch"]}

    def get_register_count(self, prefix: str) -> int:
        if prefix == "a" and self.features["gen"] != 9:
            return 0
        return int(self.features["sgprs"]) if prefix == "s" else _VGPR_COUNT

    def build_range(
        self, prefix: str, first_index: int, last_index: int, location: Location
    ) -> RegisterRange:
        """Return the registers from `first_index` to `last_index` inclusive. `prefix` is v, s or a."""
        register_count = self.get_register_count(prefix)
        if not register_count:
            raise Error(f"{self.features['target']} has no accumulation registers, such as `a0`", location)
        if not 0 <= first_index <= last_index < register_count:
            raise Error(
                f"a register range must be ascending and within {prefix}0 to "
                f"{prefix}{register_count - 1}, got `{prefix}[{first_index}:{last_index}]`",
                location,
            )
        return RegisterRange(
            tuple(
                Register(f"{prefix}{index}", 32, prefix == "s")
                for index in range(first_index, last_index + 1)
            ),
            first_index,
        )

    def find_range(self, expression: Expression, line: int) -> RegisterRange | None:
        """Return the registers that `expression` names on `line`, or None if it is not a register."""
        if isinstance(expression, Call) and expression.name in ("v[", "s[", "a["):
            first_index, last_index = (
                self._symbols.evaluate_integer(bound, line) for bound in expression.args
            )
            register_range, suffix = (
                self.build_range(expression.name[0], first_index, last_index, expression.location),
                expression.suffix,
            )
        elif isinstance(expression, Name):
            name = expression.text.removesuffix(suffix := get_half_suffix(expression.text))
            if match := _INDEXED_REGISTER.fullmatch(name):
                register_range = self.build_range(match[1], int(match[2]), int(match[2]), expression.location)
            elif name in self._special_registers or name in self._asm_operands:
                register_range = RegisterRange(
                    self._special_registers.get(name) or (self._asm_operands[name],)
                )
            else:
                return None
        else:
            return None
        if suffix and (register_range.is_scalar or register_range.register_slice.width != 32):
            raise Error(
                f"the suffix `{suffix}` requires a single 32-bit vector register", expression.location
            )
        return register_range._replace(half=".l.h".index(suffix) // 2) if suffix else register_range

    def build_unknown_register_error(self, expression: Name, *extra_names: str) -> Error:
        """Return the error for `expression`, with a suggestion from the registers and `extra_names`."""
        same_index_names = [
            f"{prefix}{digits}" for prefix in "vs" for digits in re.findall(r"[0-9]+", expression.text)[:1]
        ]
        valid_names = [*same_index_names, "v0", *self._special_registers, *self._asm_operands, *extra_names]
        return Error(
            f"unknown register `{expression.text}`",
            expression.location,
            format_suggestion(expression.text, valid_names),
        )

    def resolve_hardware_register(
        self, expression: Expression, line: int, is_instruction: bool = False
    ) -> RegisterSlice:
        """Return the bits that `expression`, such as `hwreg(HW_REG_MODE, 23, 1)`, selects.

        SCHED_MODE is accepted only with `is_instruction`, because it holds no value that a clause could bind.
        """
        if (
            not isinstance(expression, Call)
            or expression.name != "hwreg"
            or len(expression.args) not in (1, 3)
        ):
            raise Error("expected `hwreg(HW_REG_MODE, FIRST_BIT, BITS)`", expression.location)
        register_id, *bit_range = expression.args
        if (
            isinstance(register_id, Name)
            and register_id.text in _CLUSTER_ID_NAMES
            and self.features["family"] == "cdna5"
        ):
            bounds = [self._symbols.evaluate_integer(part, line) for part in bit_range]
            if bounds == [_CLUSTER_ID.low_bit, _CLUSTER_ID.width]:
                return RegisterSlice((_CLUSTER_ID,))
        names = _MODE_NAMES[: 1 + (self.features["gen"] >= 12)]
        registers: dict[object, Register] = dict.fromkeys([*names, HARDWARE_REGISTER_IDS["MODE"]], self.mode)
        if self.features["gen"] >= 12 and is_instruction:
            registers |= dict.fromkeys(
                ["HW_REG_WAVE_SCHED_MODE", HARDWARE_REGISTER_IDS["SCHED_MODE"]], _SCHEDULING_MODE
            )
        key = register_id.text if isinstance(register_id, Name) else getattr(register_id, "value", None)
        if key not in registers:
            raise Error(
                f"unsupported hardware register in `hwreg`: only `{names[-1]}` is emulated",
                register_id.location,
            )
        low_bit, width = [self._symbols.evaluate_integer(part, line) for part in bit_range] or (0, 32)
        if low_bit < 0 or width < 1 or low_bit + width > 32:
            raise Error(
                f"a `hwreg` field must be nonempty and within bits 31 to 0, got offset {low_bit} and "
                f"width {width}",
                expression.location,
            )
        return RegisterSlice((RegisterField(registers[key], low_bit, width),))


def _build_constant_pair(name: str, value: int) -> tuple[Register, ...]:
    return tuple(
        Register(f"{name}_{half}", 32, True, value >> 32 * index & all_ones(32), is_fixed=True)
        for index, half in enumerate(("lo", "hi"))
    )


def get_half_suffix(name: str) -> str:
    return name[-2:] if name.endswith((".l", ".h")) else ""
