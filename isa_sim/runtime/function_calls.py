"""Compiles and runs the calls on a `Memory`.

The buffer bounds are held in registers, so that new addresses and sizes need no recompilation.
"""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from isa_sim.ir.integers import ZERO, Int, all_ones, less_than, logical_not, select
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.memory import AccessCandidate, MemoryLayout
from isa_sim.machine.operands import Register, RegisterSlice
from isa_sim.runtime.basic_blocks import STEP_COUNT, get_register_variable
from isa_sim.runtime.stepper import LaneStates, Stepper
from isa_sim.runtime.tensors import get_numpy_dtype, is_tensor, is_torch_dtype, read_tensor, wrap_array
from isa_sim.support.errors import Error, OpenValueWarning
from isa_sim.support.source import Source

_current_layout: ContextVar[MemoryLayout] = ContextVar("layout")  # of the running call
_MARKS_OFFSET = Register("<access marks start>", 32)


class _BoundsRegisters(NamedTuple):
    """The hidden registers that hold the address range of one buffer."""

    start: Register
    load_end: Register
    store_end: Register  # equal to `start` if the buffer is read-only
    displacement: Register  # added to an address to get its offset in the byte array


class _RelocatableLayout(MemoryLayout):
    """A layout of up to `buffer_count` buffers, whose bounds are read from registers at run time."""

    def __init__(self, buffer_count: int, has_access_marks: bool) -> None:
        super().__init__([], has_access_marks=has_access_marks)
        self.bounds = [
            _BoundsRegisters(*(Register(f"<buffer {index} {name}>", 64) for name in _BoundsRegisters._fields))
            for index in range(buffer_count)
        ]

    def iter_candidates(self, address: Int, size: int, is_write: bool) -> Iterator[AccessCandidate]:
        is_inside_any, offset = ZERO, ZERO
        for bounds in self.bounds:
            end = get_register_variable(bounds.store_end if is_write else bounds.load_end)
            is_inside = logical_not(
                less_than(address, get_register_variable(bounds.start)) | less_than(end, address + size)
            )
            is_inside_any |= is_inside
            offset = select(
                is_inside, (address + get_register_variable(bounds.displacement)) & all_ones(31), offset
            )
        yield AccessCandidate(is_inside_any, offset, is_writable=True)

    def get_mark_offset(self, offset: Int) -> Int:
        return (offset + get_register_variable(_MARKS_OFFSET)) & all_ones(32)

    def describe_address(self, address: int) -> str:
        return _current_layout.get().describe_address(address)

    def iter_register_values(self, layout: MemoryLayout) -> Iterator[tuple[Register, int]]:
        """Yield each bounds register with its value for the buffers of `layout`."""
        for bounds, (region, start) in zip(self.bounds, layout.region_offsets.items(), strict=False):
            store_end = region.end if region.writable else region.address
            displacement = (start - region.address) & all_ones(64)
            yield from zip(bounds, (region.address, region.end, store_end, displacement), strict=True)


class Callee:
    """`code` compiled for up to `buffer_count` buffers, without the program's ports and `set` clauses."""

    def __init__(self, code: AssembledCode, buffer_count: int) -> None:
        self._code, self._layout = code, _RelocatableLayout(buffer_count, code.has_read_only_loads)
        self._stepper = stepper = Stepper(code, self._layout)
        self._defaults = {
            register: node.variable.default for node, register in stepper.unspecified_registers.items()
        }
        self._defaults |= {
            register: register.initial_value
            for register in stepper.program_registers
            if register.initial_value
        }
        live_in = stepper.blocks.find_live_in_registers()
        self._required_registers = [
            register for register in stepper.columns if register in live_in and register.initial_value is None
        ]
        self._slices_by_name: dict[str, RegisterSlice] = {}

    def resolve_storage(self, name: str) -> RegisterSlice:
        if not isinstance(name, str):
            raise Error(f"a register name must be a string, such as `$m0`, got {type(name).__name__}")
        if name not in self._slices_by_name:
            self._slices_by_name[name] = self._code.resolve_storage(
                name, Source("<call>", name).get_location(1, 1, len(name))
            )
        return self._slices_by_name[name]

    def run_call(
        self, arguments: Mapping[str, object], layout: MemoryLayout, memory: npt.NDArray[np.uint8]
    ) -> Call:
        """Run the code on the register values in `arguments`, and update `memory`, the bytes of `layout`."""
        stepper, initial_values = self._stepper, self._encode_arguments(arguments)
        if unset_names := [
            register.name for register in self._required_registers if register not in initial_values
        ]:
            message = (
                f"the code reads registers missing from `registers`, so 0 is used: {', '.join(unset_names)}"
            )
            warnings.warn(message, OpenValueWarning, 4)
        words = bytearray(4 * stepper.word_count)
        layout_values = [*self._layout.iter_register_values(layout), (_MARKS_OFFSET, len(memory))]
        for register, value in (*self._defaults.items(), *initial_values.items(), *layout_values):
            if (column := stepper.columns.get(register)) is not None:
                size = (register.width + 7) // 8
                words[4 * column : 4 * column + size] = value.to_bytes(size, "little")
        array = np.concatenate([memory, np.zeros_like(memory)]) if self._layout.has_access_marks else memory
        lanes = LaneStates(np.frombuffer(words, np.uint32).reshape(1, -1), array.reshape(1, -1))
        _current_layout.set(layout)
        try:
            stepper.run_to_end(lanes)
        finally:
            if array is not memory:
                memory[:] = array[: len(memory)]
        return Call(self, stepper, lanes, initial_values)

    def _encode_arguments(self, arguments: Mapping[str, object]) -> dict[Register, int]:
        """Return the initial value of each register that `arguments` assign, fully or in part."""
        values: dict[Register, int] = {}
        assigned_masks: dict[Register, int] = {}
        for name, argument in arguments.items():
            register_slice = self.resolve_storage(name)
            bits = _encode_argument(name, argument, register_slice.width)
            for field, offset in register_slice.iter_field_offsets():
                register, mask = field.register, all_ones(field.width) << field.low_bit
                if register.is_fixed or mask & assigned_masks.get(register, 0):
                    raise Error(
                        f"cannot set `{name}`: register `{register.name}` already has an initial value"
                    )
                assigned_masks[register] = assigned_masks.get(register, 0) | mask
                other_bits = values.get(register, register.initial_value or 0) & ~mask
                values[register] = other_bits | bits >> offset << field.low_bit & mask
        return values


def _encode_argument(name: str, value: object, width: int) -> int:
    """Return the bits of `value` for the register `name`, which has `width` bits."""
    if is_tensor(value):
        value = read_tensor(value, f"`{name}`")[()]  # a 0-d tensor becomes a NumPy scalar
    if isinstance(value, int | np.integer):
        if not -(1 << width - 1) <= int(value) < 1 << width:
            raise Error(f"{value} does not fit in the {width} bits of `{name}`")
        return int(value)
    if not isinstance(value, np.ndarray | np.generic):
        hint = "Wrap a float in a NumPy type, such as `np.float32(1.5)`."
        raise Error(f"`{name}` must be an integer or NumPy values, got {type(value).__name__}", hint=hint)
    raw_bytes = to_raw_bytes(value, f"`{name}`")
    if 8 * len(raw_bytes) != width:
        raise Error(f"`{name}` has {width} bits, but its value has {8 * len(raw_bytes)}")
    return int.from_bytes(raw_bytes, "little")


def to_raw_bytes(values: object, label: str) -> bytes:
    """Return `values` as row-major, little-endian bytes. `label` names the argument in an error."""
    values = read_tensor(values, label) if is_tensor(values) else values
    if not isinstance(values, np.ndarray | np.generic) or values.dtype.hasobject or values.dtype.kind in "US":
        actual = f"dtype {values.dtype}" if isinstance(values, np.ndarray) else type(values).__name__
        raise Error(f"{label} must be a NumPy array of numbers, got {actual}")
    array = np.asarray(values)
    return (array.byteswap() if array.dtype.byteorder == ">" else array).tobytes()


def view_raw_bytes(raw_bytes: npt.NDArray[np.uint8], dtype: Any) -> Any:
    """Return `raw_bytes` as elements of `dtype`: a tensor for a `torch.dtype`, and otherwise an array."""
    if is_torch_dtype(dtype):
        return wrap_array(raw_bytes.view(get_numpy_dtype(dtype)), dtype)
    return raw_bytes.view(dtype)


def get_item_size(dtype: Any) -> int:
    if is_torch_dtype(dtype):
        return int(dtype.itemsize)
    with contextlib.suppress(TypeError, ValueError):
        if (resolved_dtype := np.dtype(dtype)).itemsize and not resolved_dtype.hasobject:
            return int(resolved_dtype.itemsize)
    raise Error(f"`dtype` must be a numeric NumPy type, got {dtype!r}")


class Call:
    """The register state at the end of a `Memory.call`.

    Attributes:
        steps: The number of instructions or bundles that were issued.
    """

    def __init__(
        self, callee: Callee, stepper: Stepper, lanes: LaneStates, initial_values: dict[Register, int]
    ) -> None:
        self._callee, self._stepper, self._lanes, self._initial_values = (
            callee,
            stepper,
            lanes,
            initial_values,
        )
        self.steps = stepper.read_register(lanes, STEP_COUNT, 0)

    def __getitem__(self, text: str) -> int:
        """Return the final value of a register.

        Args:
            text: The name of the register, such as `"$m0"`.

        Returns:
            The bits of the register, as an unsigned integer.

        Raises:
            Error: If `text` does not name a register.
        """
        return sum(
            (self._read_register(field.register) >> field.low_bit & all_ones(field.width)) << offset
            for field, offset in self._callee.resolve_storage(text).iter_field_offsets()
        )

    def array(self, text: str, dtype: Any) -> Any:
        """Return the final value of a register as an array.

        Args:
            text: The name of the register, such as `"$a0:1"`.
            dtype: The element type. For a `torch.dtype`, the result is a tensor.

        Returns:
            A one-dimensional array whose first element has the lowest bits of the register.

        Raises:
            Error: If `text` does not name a register, `dtype` is not a numeric type, or the register's width
                is not a multiple of the element width.
        """
        width = self._callee.resolve_storage(text).width
        if width % (8 * get_item_size(dtype)):
            dtype = dtype if is_torch_dtype(dtype) else np.dtype(dtype)
            raise Error(f"`{text}` has {width} bits, which is not a multiple of the width of {dtype}")
        raw_bytes = bytearray(self[text].to_bytes(width // 8, "little"))
        return view_raw_bytes(np.frombuffer(raw_bytes, np.uint8), dtype)

    def _read_register(self, register: Register) -> int:
        if register in self._stepper.columns:
            return self._stepper.read_register(self._lanes, register, 0)
        return self._initial_values.get(register, register.initial_value or 0)


@lru_cache(maxsize=64)
def _compile_callee(code: AssembledCode, buffer_count: int) -> Callee:
    return Callee(code, buffer_count)


def get_callee(code: AssembledCode, buffer_count: int) -> Callee:
    """Return a cached `Callee` for `code`, with `buffer_count` rounded up to a power of two."""
    return _compile_callee(code, max(2, 1 << (buffer_count - 1).bit_length()))
