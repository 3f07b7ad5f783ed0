"""The representation of each number format in a NumPy array."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from isa_sim.backends.kernel_runner import Array
from isa_sim.ir.integers import Int, all_ones, compute_range_width
from isa_sim.numbers.formats import UE5M3, FloatFormat, Format, IntegerFormat, find_format
from isa_sim.support.errors import Error


@cache
def _resolve_dtype(name: str) -> np.dtype[np.generic]:
    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes

    dtype: np.dtype[np.generic] = np.dtype(getattr(ml_dtypes, name))
    return dtype


@dataclass(frozen=True)
class ArrayStorage:
    """The array element type for `format`. It holds the encoding or, for an integer format, the value."""

    format: Format
    element_bytes: int
    dtype_name: str | None  # None for raw bytes

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return _resolve_dtype(self.dtype_name) if self.dtype_name else np.dtype((np.void, self.element_bytes))

    @property
    def _value_offset(self) -> int:
        """The addend that makes every value non-negative, or 0 if an element holds the encoding itself."""
        fmt = self.format
        is_encoding = not isinstance(fmt, IntegerFormat) or self.dtype_name in (None, "int4", "int2")
        return 0 if is_encoding or (fmt.signed and fmt.width == 8 * self.element_bytes) else -fmt.min  # type: ignore[union-attr]

    @property
    def stores_encodings(self) -> bool:
        """Whether an element is exactly the encoding, with no offset and no padding bits."""
        return not self._value_offset and self.format.width == 8 * self.element_bytes

    def to_encoding[Bits: (Int, int, Array)](self, stored_bits: Bits) -> Bits:
        """Return the encoding of the array element whose bits are `stored_bits`."""
        fmt, mask = self.format, all_ones(self.format.width)
        bias = fmt.bias if isinstance(fmt, IntegerFormat) and self._value_offset else 0
        return (stored_bits ^ bias if 2 * bias == mask + 1 else stored_bits + bias) & mask  # type: ignore[no-any-return,unused-ignore]

    def to_stored_bits[Bits: (Int, int, Array)](self, encoding: Bits) -> Bits:
        """Return the bits of the array element for `encoding`."""
        if not self._value_offset:
            return encoding
        unsigned = encoding ^ self._value_offset if getattr(self.format, "signed", False) else encoding
        return (unsigned - self._value_offset) & all_ones(8 * self.element_bytes)  # type: ignore[no-any-return,unused-ignore]

    def pack_encodings(self, encodings: list[int]) -> Array:
        raw_bytes = b"".join(
            self.to_stored_bits(encoding).to_bytes(self.element_bytes, "little") for encoding in encodings
        )
        return np.frombuffer(raw_bytes, self.dtype)

    def unpack_encodings(self, array: Array) -> list[int]:
        raw_bytes = array.tobytes()
        return [
            self.to_encoding(int.from_bytes(raw_bytes[offset : offset + self.element_bytes], "little"))
            for offset in range(0, len(raw_bytes), self.element_bytes)
        ]

    def validate_array(self, values: object, label: str) -> Array:
        """Return `values` as a contiguous array of this dtype.

        Raise an `Error` that names the argument `label` if the conversion could change a value.
        """
        array = to_array(values, label)
        has_dtype = isinstance(values, np.ndarray | np.generic)
        if isinstance(self.format, IntegerFormat) and self.dtype_name and array.dtype.kind in "iu":
            self._check_range(self.format, array, label)
        elif array.dtype.newbyteorder("=") != self.dtype and (has_dtype or not self._is_representable(array)):
            actual = array.dtype if has_dtype else "Python values that it cannot represent exactly"
            hint = "Round the values with `isa_sim.convert` or `astype`, or use `view` if they are encodings."
            raise Error(
                f"{label} has format {self.format.name}, which takes an array of {self.dtype}, got {actual}",
                hint=hint,
            )
        return (
            np.asarray(array, self.dtype, order="C")
            if array.dtype == self.dtype
            else array.astype(self.dtype, order="C")
        )

    def _check_range(self, fmt: IntegerFormat, array: Array, label: str) -> None:
        if fmt.bias and array.dtype.kind == "u":
            raise Error(
                f"{label} takes {self.dtype} values from {fmt.min} to {fmt.max}, not encodings; "
                f"got an array of {array.dtype}"
            )
        dtype_range = np.iinfo(array.dtype)
        if array.size and (dtype_range.min < fmt.min or dtype_range.max > fmt.max):
            for value in (int(array.min()), int(array.max())):
                if not fmt.min <= value <= fmt.max:
                    raise Error(
                        f"{label} contains {value}, which is outside the range of {fmt.name}, "
                        f"{fmt.min} to {fmt.max}"
                    )

    def _is_representable(self, array: Array) -> bool:
        """Return whether the format represents each element of `array`, made from Python numbers, exactly."""
        if array.size == 0:
            return True
        if array.dtype.kind not in "fi" or not has_float_dtype(self.format):
            return False
        with np.errstate(all="ignore"):
            round_trip = array.astype(self.dtype).astype(np.float64)
        return all(
            a == b or (a != a and b != b)
            for a, b in zip(array.ravel().tolist(), round_trip.ravel().tolist(), strict=True)
        )


def to_array(values: object, label: str) -> Array:
    """Return `values` as a NumPy array, or raise an `Error` that names the argument `label`."""
    if isinstance(values, np.ma.MaskedArray):
        raise Error(f"{label} must not be a masked array; call its `filled` method first")
    try:
        return np.asarray(values)
    except (ValueError, TypeError, OverflowError, RuntimeError):
        raise Error(f"{label} must be convertible to a NumPy array, got {type(values).__name__}") from None


def has_float_dtype(fmt: Format) -> bool:
    """Return whether `fmt` is a float format with its own array type. That of ue5m3 needs ml_dtypes 0.7."""
    if fmt == UE5M3:
        import ml_dtypes

        return hasattr(ml_dtypes, str(UE5M3.dtype))
    return isinstance(fmt, FloatFormat) and bool(fmt.dtype)


@cache
def get_storage(fmt: Format) -> ArrayStorage:
    if isinstance(fmt, FloatFormat) and has_float_dtype(fmt):
        return ArrayStorage(fmt, -(-fmt.width // 8), fmt.dtype)
    is_signed = isinstance(fmt, IntegerFormat) and fmt.min < 0
    width = compute_range_width(fmt.min, fmt.max) if isinstance(fmt, IntegerFormat) else fmt.width
    if fmt.name in ("u2", "u4", "s2", "s4"):
        return ArrayStorage(fmt, 1, f"{'' if is_signed else 'u'}int{fmt.width}")
    size = next((size for size in (1, 2, 4, 8) if 8 * size >= width), None)
    return ArrayStorage(
        fmt, size or -(-fmt.width // 8), (size and f"{'' if is_signed else 'u'}int{8 * size}") or None
    )


def get_dtype_format(dtype: np.dtype[np.generic]) -> Format:
    if not (fmt := find_format(dtype.name)):
        raise Error(f"unsupported dtype {dtype}: expected a NumPy or ml_dtypes integer or float type")
    return fmt
