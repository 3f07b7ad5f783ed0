"""A memory whose contents persist across calls, each of which starts with fresh registers."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from isa_sim.backends.kernel_runner import Array
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.memory import MemoryLayout, Region
from isa_sim.numbers.float_mode import use_default_float_mode
from isa_sim.runtime.function_calls import Call, get_callee, get_item_size, to_raw_bytes, view_raw_bytes
from isa_sim.runtime.tensors import Tensor, is_tensor
from isa_sim.support import limits
from isa_sim.support.errors import Error, format_suggestion

_MAX_BYTES = 1 << 30
_MAX_BUFFERS = 256
_PADDING_BYTES = 256  # an access that faults still reads from the start of the byte array


class AssembledProgram(Protocol):
    """The attributes of `isa_sim.Program` that a call uses."""

    code: AssembledCode
    target: str


class _Buffer(NamedTuple):
    """The region of a buffer, and the type of its initial contents. `device` is None for an array."""

    region: Region
    dtype: Any
    shape: tuple[int, ...]
    device: Any


class Memory:
    """Named buffers at fixed addresses, on which programs can be called. Any other access is a fault."""

    def __init__(self) -> None:
        self._layout = MemoryLayout([])
        self._bytes = np.zeros(_PADDING_BYTES, np.uint8)
        self._buffers: dict[str, _Buffer] = {}

    def add(self, name: str, contents: Array | Tensor, at: int, writable: bool = True) -> None:
        """Add a buffer that is initialized with a copy of an array.

        Args:
            name: A unique name for the buffer.
            contents: The initial contents, as a numeric NumPy array or a PyTorch tensor.
            at: The address of the first byte.
            writable: Whether stores to the buffer are allowed.

        Raises:
            Error: If `name` is in use, an argument is invalid, the buffer overlaps another, or the memory
                would exceed 1 GiB or 256 buffers.
        """
        if name in self._buffers:
            raise Error(f"duplicate buffer name `{name}`: a buffer with this name already exists")
        raw_bytes = to_raw_bytes(contents, f"the contents of `{name}`")
        region = Region(name, _validate_address(at, len(raw_bytes)), len(raw_bytes), writable=writable)
        self._layout, self._bytes = self._append_region(region, raw_bytes, self._layout, self._bytes)
        if is_tensor(contents):
            self._buffers[name] = _Buffer(region, contents.dtype, tuple(contents.shape), contents.device)
        else:
            self._buffers[name] = _Buffer(region, contents.dtype.newbyteorder("="), contents.shape, None)

    @staticmethod
    def _append_region(
        region: Region, raw_bytes: bytes, layout: MemoryLayout, memory: Array
    ) -> tuple[MemoryLayout, Array]:
        """Return copies of `layout` and its byte array `memory`, extended by `region` with `raw_bytes`."""
        for other in layout.region_offsets:
            if region.overlaps_region(other):
                raise Error(
                    f"buffer `{region.name}` at {region.address:#x} "
                    f"overlaps `{other.name}` at {other.address:#x}"
                )
        limits.check_limit(layout.size + len(raw_bytes), _MAX_BYTES, "bytes in a `Memory`")
        limits.check_limit(len(layout.region_offsets) + 1, _MAX_BUFFERS, "buffers in a `Memory`")
        parts = [memory[: layout.size], np.frombuffer(raw_bytes, np.uint8), memory[layout.size :]]
        return MemoryLayout([*layout.region_offsets, region]), np.concatenate(parts)

    def __getitem__(self, name: str) -> Any:
        """Return the current contents of a buffer.

        Args:
            name: The name that was passed to `add`.

        Returns:
            A copy of the buffer, with the type, dtype, shape and device of its initial contents.

        Raises:
            Error: If no buffer has this `name`.
        """
        if name not in self._buffers:
            raise Error(f"unknown buffer `{name}`", hint=format_suggestion(str(name), self._buffers))
        region, dtype, shape, device = self._buffers[name]
        start = self._layout.region_offsets[region]
        contents = view_raw_bytes(self._bytes[start : start + region.size].copy(), dtype).reshape(shape)
        return contents if device is None else contents.to(device)

    def read(self, address: int, dtype: Any, count: int = 1) -> Any:
        """Read consecutive elements from one buffer.

        Args:
            address: The address of the first element.
            dtype: The element type. For a `torch.dtype`, the result is a tensor.
            count: The number of elements.

        Returns:
            A copy of the elements, as a one-dimensional array.

        Raises:
            Error: If an argument is invalid, or the elements do not all lie in one buffer.
        """
        if not isinstance(count, int | np.integer) or count < 0:
            raise Error(f"`count` must be a non-negative integer, got {count!r}")
        raw_bytes = self._get_byte_view(address, int(count) * get_item_size(dtype), "read")
        return view_raw_bytes(raw_bytes.copy(), dtype)

    def write(self, address: int, values: Array | np.generic | Tensor) -> None:
        """Write consecutive elements to one buffer.

        Args:
            address: The address of the first element.
            values: A tensor or numeric NumPy array or scalar, stored in row-major, little-endian order.

        Raises:
            Error: If an argument is invalid, or the elements do not all lie in one writable buffer.
        """
        raw_bytes = np.frombuffer(to_raw_bytes(values, "`values`"), np.uint8)
        self._get_byte_view(address, len(raw_bytes), "write")[:] = raw_bytes

    def _get_byte_view(self, address: int, size: int, access_kind: str) -> Array:
        """Return a view of `size` bytes at `address`. `access_kind` is "read" or "write"."""
        address = _validate_address(address, size)
        for region, start in self._layout.region_offsets.items():
            if region.address <= address <= address + size <= region.end and (
                region.writable or access_kind == "read"
            ):
                return self._bytes[start + address - region.address :][:size]
        raise Error(f"out-of-bounds {size}-byte {access_kind} at {self._layout.describe_address(address)}")

    @use_default_float_mode
    def call(self, program: AssembledProgram, registers: Mapping[str, object] | None = None) -> Call:
        """Run the code of a program on this memory, until it ends.

        A register that the code may read and `registers` omits is 0, with an `OpenValueWarning`.

        Args:
            program: A program from `isa_sim.load` or `isa_sim.assemble`. Its ports and `set` clauses are
                ignored.
            registers: The initial value for each register name: an integer, or NumPy values or a tensor of
                exactly the register's width.

        Returns:
            The final register state.

        Raises:
            Error: If an argument is invalid, the target executes waves, or the code faults or exceeds the
                step limit. The stores before a fault remain in the memory.
        """
        if not hasattr(program, "code"):
            raise Error(
                f"`program` must be an `isa_sim.Program`, got {type(program).__name__}",
                hint="Create one with `isa_sim.load` or `isa_sim.assemble`.",
            )
        if not isinstance(registers, Mapping | None):
            raise Error(f"`registers` must be a mapping from names to values, got {type(registers).__name__}")
        code, layout, memory = program.code, self._layout, self._bytes
        if code.launch:
            raise Error(
                "`Memory.call` runs one thread, but the program has a `launch`", hint="Use `Program.run`."
            )
        if code.wave_size > 1:
            raise Error(
                f"`Memory.call` runs one thread, but target {program.target} "
                f"runs waves of {code.wave_size} lanes",
                hint="Use `Program.run`.",
            )
        for region in code.regions:  # the program's tables and scratch memory exist for this call only
            layout, memory = self._append_region(
                region, region.contents or bytes(region.size), layout, memory
            )
        try:
            return get_callee(code, len(layout.region_offsets)).run_call(registers or {}, layout, memory)
        finally:
            if code.regions:
                self._bytes[: self._layout.size] = memory[: self._layout.size]


def _validate_address(address: object, size: int) -> int:
    if not isinstance(address, int | np.integer) or not 0 <= int(address) < (1 << 64) - size:
        raise Error(f"invalid address {address!r}: expected a non-negative integer below 2**64 - {size}")
    return int(address)
