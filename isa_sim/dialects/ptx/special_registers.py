"""The special registers that hold a thread's indices and the launch dimensions."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from isa_sim.dialects.launch_indices import Coordinate, GridSize
from isa_sim.dialects.ptx.module import Function
from isa_sim.dialects.ptx.operands import RegisterOperand
from isa_sim.dialects.ptx.syntax import Name
from isa_sim.ir.integers import ONE, Int, all_ones
from isa_sim.machine.effects import Effects
from isa_sim.machine.launch import BLOCK_INDEX, THREAD_INDEX, Launch
from isa_sim.machine.launch_request import format_launch
from isa_sim.machine.operands import Immediate, Operand, Register, RegisterAccess
from isa_sim.specs.form import OperandSpec
from isa_sim.support.errors import Error, Location

_INDEX_REGISTERS = ("%laneid", *(f"%{name}.{axis}" for name in ("tid", "ctaid") for axis in "xyz"))
_DIMENSION_REGISTERS = tuple(f"%{name}.{axis}" for name in ("ntid", "nctaid") for axis in "xyz")
# Each takes the mask that has only the lane's own bit.
_LANE_MASK_FUNCTIONS: dict[str, Callable[[Int], Int]] = {
    "%lanemask_eq": lambda lane_bit: lane_bit,
    "%lanemask_lt": lambda lane_bit: lane_bit - 1,
    "%lanemask_le": lambda lane_bit: (lane_bit << 1) - 1,
    "%lanemask_ge": lambda lane_bit: lane_bit - 1 ^ all_ones(32),
    "%lanemask_gt": lambda lane_bit: (lane_bit << 1) - 1 ^ all_ones(32),
}
# These depend on the device and on its scheduler, which can move a warp between two reads.
_UNSPECIFIED_REGISTERS = ("%warpid", "%nwarpid", "%smid", "%nsmid")
_DYNAMIC_SHARED_SIZE = "%dynamic_smem_size"
_SUPPORTED_REGISTERS = (
    *_INDEX_REGISTERS,
    *_DIMENSION_REGISTERS,
    *_LANE_MASK_FUNCTIONS,
    *_UNSPECIFIED_REGISTERS,
    _DYNAMIC_SHARED_SIZE,
)
_UNSUPPORTED_REGISTER = re.compile(
    r"%(n?(tid|ctaid|warpid|smid|clusterid)|gridid|clock(64|_hi)?|globaltimer\w*|lanemask_\w\w|cluster_\w+"
    r"|envreg\d+|pm\d(_64)?|is_explicit_cluster|\w+_smem_\w+|current_graph_exec)"
)


@dataclass(frozen=True)
class _LaneMask(Operand):
    """The `%lanemask_*` register `name` of the lane whose index is `lane`."""

    name: str
    lane: Operand

    def read_value(self, machine: RegisterAccess) -> Int:
        return _LANE_MASK_FUNCTIONS[self.name](ONE << (self.lane.read_value(machine) & 31))


@dataclass(frozen=True)
class _UnspecifiedRegister(Operand):
    """The special register `name`, of which each read returns another unspecified value."""

    name: str

    def read_value(self, machine: RegisterAccess) -> Int:
        assert isinstance(machine, Effects)
        return machine.create_unspecified_value(self.name, 32)


class SpecialRegisters:
    """The special registers of one program.

    With a `launch`, they are computed from the flat thread and block indices. Without one, clauses can set
    them, and must set each index that a kernel reads. In a device function or a fragment, which any thread
    may execute, the others are unspecified.
    """

    def __init__(
        self, entry: Function | None, storage_widths: Mapping[str, int], launch: Launch | None
    ) -> None:
        self._storage_widths, self._launch = storage_widths, launch
        self._is_kernel = bool(entry and entry.is_kernel)
        self._initial_values: dict[str, int] = {}
        self._read_names: set[str] = set()
        if entry and entry.is_kernel:
            self._initial_values = dict.fromkeys(_INDEX_REGISTERS, 0) | dict.fromkeys(_DIMENSION_REGISTERS, 1)
            block = entry.find_block_directive("reqntid") or ()
            self._initial_values |= zip(_DIMENSION_REGISTERS, block, strict=False)
            if "%laneid" not in storage_widths and any(name.startswith("%tid") for name in storage_widths):
                del self._initial_values["%laneid"]

    def find_storage(self, name: str, location: Location) -> Register | None:
        """Return the register `name` for a clause at `location`, or None if it is no special register."""
        if name not in _INDEX_REGISTERS and name not in _DIMENSION_REGISTERS:
            return None
        if self._launch:
            raise Error(f"a clause cannot refer to `{name}`: the `launch` clause determines it", location)
        return self._build_register(name)

    def _build_register(self, name: str) -> Register:
        is_unspecified_lane = (
            name == "%laneid" and name not in self._initial_values and name not in self._storage_widths
        )
        return Register(name, 5 if is_unspecified_lane else 32, initial_value=self._initial_values.get(name))

    def bind_operand(self, operand: Name, spec: OperandSpec) -> Operand | None:
        """Bind `operand` according to `spec`, or return None if it is not a special register."""
        name = ".".join([operand.text, *operand.suffixes])
        if name not in _SUPPORTED_REGISTERS:
            if _UNSUPPORTED_REGISTER.fullmatch(operand.text):
                hint = (
                    "The supported ones are %laneid, %lanemask_*, %warpid, %nwarpid, %smid, %nsmid, "
                    "%dynamic_smem_size, and .x, .y and .z of %tid, %ntid, %ctaid and %nctaid."
                )
                raise Error(f"the special register `{name}` is not supported", operand.location, hint)
            return None
        if spec.writes or "plain" in spec.qualifiers or not spec.qualifiers & {"symbol", "wider"}:
            message = f"operand `{spec.name}` cannot be the special register `{name}`"
            raise Error(message, operand.location, "Copy it with `mov.u32` first.")
        if spec.type[0] not in "bus" or spec.width > 32 or (spec.width < 32 and not operand.suffixes):
            raise Error(f"`{name}` is .u32, and operand `{spec.name}` is .{spec.type}", operand.location)
        if name in _UNSPECIFIED_REGISTERS:
            return _UnspecifiedRegister(name)
        if name in _LANE_MASK_FUNCTIONS:
            return _LaneMask(name, self._bind_name("%laneid", 32, operand.location))
        return self._bind_name(name, spec.width, operand.location)

    def _bind_name(self, name: str, width: int, location: Location) -> Operand:
        """Bind the low `width` bits of the index or size register `name`, which is read at `location`."""
        if self._launch:
            return bind_launch_register(name, width, self._launch)
        if name == _DYNAMIC_SHARED_SIZE:
            hint = "Add a clause such as `//@ launch block=128 shared=1024`."
            raise Error(f"`{name}` requires a `launch` clause", location, hint)
        is_unspecified_lane = name == "%laneid" and "%tid.x" in self._storage_widths
        if (
            self._is_kernel
            and name in _INDEX_REGISTERS
            and name not in self._storage_widths
            and not is_unspecified_lane
        ):
            raise Error(
                f"the kernel reads `{name}`, but there is no `launch` clause",
                location,
                "Give the launch, as in `//@ launch grid=2 block=128` or `--launch 'grid=2 block=128'`. "
                f"To execute one thread alone, give its index, as in `--set '{name} = 0'`.",
            )
        self._read_names.add(name)
        return RegisterOperand(self._build_register(name), width, False)

    def list_notes(self) -> list[str]:
        """Return the verdict notes that state the launch, or else the indices and dimensions of a kernel."""
        if self._launch:
            return [f"with launch {format_launch(self._launch)}"]
        if not self._is_kernel:
            return []
        is_first_thread = not self._storage_widths.keys() & _INDEX_REGISTERS
        default_dimensions = [
            name
            for name in _DIMENSION_REGISTERS
            if name in self._read_names and name not in self._storage_widths
        ]
        return [
            "as thread 0 of block 0"
            if is_first_thread
            else "as one thread, with the indices that the clauses give",
            *(f"with {name} = {self._initial_values[name]}" for name in default_dimensions),
        ]


def bind_launch_register(name: str, width: int, launch: Launch) -> Operand:
    """Bind the low `width` bits of the index or size register `name` to its value in `launch`."""
    if name == _DYNAMIC_SHARED_SIZE:
        return Immediate(launch.shared_bytes)
    if name == "%laneid":
        warp_count = launch.lanes_per_block // launch.warp_size
        return Coordinate(THREAD_INDEX, (launch.warp_size, warp_count), 0, width)
    vector_name, _, axis_name = name.partition(".")
    register, sizes = (
        (THREAD_INDEX, launch.block) if vector_name in ("%tid", "%ntid") else (BLOCK_INDEX, launch.grid)
    )
    axis = "xyz".index(axis_name)
    if vector_name == "%nctaid":
        return GridSize(launch, axis, width)
    if name in _DIMENSION_REGISTERS:
        return Immediate(sizes[axis] & all_ones(width))
    return Coordinate(register, sizes, axis, width)
