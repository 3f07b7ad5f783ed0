"""The geometry of a strided array in memory, and the names of its elements in messages."""

import numpy as np

from isa_sim.backends.kernel_runner import Array


class TensorView:
    """The `array` that the pointer `name` refers to. Its elements lie at the addresses `start` to `stop`."""

    def __init__(self, name: str, array: Array) -> None:
        self.name, self.array = name, array
        self.pointer: int = array.__array_interface__["data"][0]
        self.start, self.stop, self.has_gaps = self.pointer, self.pointer + array.nbytes, False
        if array.size and not array.flags.forc:
            self.start, self.stop = np.lib.array_utils.byte_bounds(array)
            covered_bytes = array.itemsize
            for stride, count in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
                self.has_gaps |= count > 1 and stride > covered_bytes
                covered_bytes += stride * (count - 1)

    def map_onto(self, buffer: Array, first_address: int) -> Array:
        """Return an array with this geometry in `buffer`, which represents memory from `first_address`."""
        array = self.array
        return np.ndarray(array.shape, array.dtype, buffer, self.pointer - first_address, array.strides)

    def _find_index(self, distance: int) -> list[int] | None:
        """Return the index of an element that has the byte at `distance` from the pointer, or None."""
        shape, strides, itemsize = self.array.shape, self.array.strides, self.array.itemsize
        axes = sorted((axis for axis in range(len(shape)) if strides[axis]), key=lambda i: -abs(strides[i]))
        index = [0] * len(shape)

        def search_axes(remainder: int, axes: list[int]) -> bool:
            if not axes:
                return remainder < itemsize
            axis, *inner_axes = axes
            inner_bytes = itemsize + sum(abs(strides[inner]) * (shape[inner] - 1) for inner in inner_axes)
            stride = abs(strides[axis])
            for step in range(min(shape[axis] - 1, remainder // stride), -1, -1):
                if remainder - step * stride >= inner_bytes:
                    break
                index[axis] = step if strides[axis] > 0 else shape[axis] - 1 - step
                if search_axes(remainder - step * stride, inner_axes):
                    return True
            return False

        address = self.pointer + distance
        return (
            index if self.start <= address < self.stop and search_axes(address - self.start, axes) else None
        )

    def describe_element(self, distance: int) -> str:
        """Return a label such as `x[2, 5]` for the byte at `distance`, or else one such as `x + 40`."""
        if (index := self._find_index(distance)) is not None:
            return f"{self.name}[{', '.join(map(str, index or [0]))}]"
        element_offset = distance // self.array.itemsize
        return f"{self.name} {'-' if element_offset < 0 else '+'} {abs(element_offset)}"

    def describe_access(self, distance: int) -> str:
        """Return the label of the byte at `distance` with the view's geometry, for an invalid access."""
        array, label = self.array, self.describe_element(distance)
        strides = tuple(stride // array.itemsize for stride in array.strides)
        geometry = f"shape {array.shape}" + f" and strides {strides}" * (not array.flags.c_contiguous)
        byte_text = f", byte {distance % array.itemsize}" * bool(distance % array.itemsize)
        return f"{label}{byte_text} (`{self.name}` has {geometry}, in {array.itemsize}-byte elements)"
