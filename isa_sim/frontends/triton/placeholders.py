"""The objects that stand for tensors and unknown scalars while a kernel is specialized."""

import math
import sys
from typing import Any, NoReturn

from isa_sim.claims.ports import Port
from isa_sim.numbers.formats import FLOAT_FORMATS, Format, IntegerFormat
from isa_sim.support.errors import Error
from isa_sim.support.optional_imports import import_optional

# The format of each of Triton's floating-point types.
FORMATS_BY_TYPE = {
    type_name: FLOAT_FORMATS[format_name]
    for type_name, format_name in {
        "fp64": "f64",
        "fp32": "f32",
        "fp16": "f16",
        "bf16": "bf16",
        "fp8e4nv": "e4m3",
        "fp8e5": "e5m2",
        "fp8e4b8": "e4m3fnuz",
        "fp8e5b16": "e5m2fnuz",
    }.items()
}


def get_element_type(fmt: Format | None) -> Any:
    """Return Triton's type for `fmt`: an unsigned integer if it has none, and bytes if `fmt` is packed."""
    language = import_optional("triton.language")
    width = fmt.width if fmt and fmt.width in (16, 32, 64) else 8
    is_signed = isinstance(fmt, IntegerFormat) and fmt.signed and fmt.width == width
    float_names = (name for name, float_format in FORMATS_BY_TYPE.items() if float_format == fmt)
    return _get_dtype(language, next(float_names, f"{'int' if is_signed else 'uint'}{width}"))


def _get_dtype(language: Any, name: str) -> Any:
    """Return Triton's own instance of the type `name`, as its binder caches types by their address."""
    return next(
        item for item in vars(language).values() if type(item) is language.dtype and item.name == name
    )


class BufferArgument:
    """The tensor of a buffer `port` at `address`, with the attributes that Triton and heuristics read."""

    def __init__(self, port: Port, element_type: Any, address: int, row_bytes: int) -> None:
        self._port, self._address, self._row_bytes = port, address, row_bytes
        self.set_element_type(element_type)

    def set_element_type(self, element_type: Any) -> None:
        self.dtype, self.itemsize = element_type, max(1, element_type.primitive_bitwidth // 8)
        self.shape = (*self._port.shape[:-1], self._port.row_bytes // self.itemsize)[: len(self._port.shape)]
        self.ndim = len(self.shape)
        if torch := sys.modules.get("torch"):  # a heuristic can compare `dtype` with those of PyTorch
            name = FORMATS_BY_TYPE[element_type.name].dtype if element_type.name in FORMATS_BY_TYPE else None
            self.dtype = getattr(torch, name or element_type.name, element_type)

    def data_ptr(self) -> int:
        return self._address

    def ptr_range(self) -> int:
        return self._port.row_count * self._row_bytes

    def element_size(self) -> int:
        return self.itemsize

    def numel(self) -> int:
        return math.prod(self.shape)

    def dim(self) -> int:
        return self.ndim

    def size(self, axis: int | None = None) -> Any:
        return self.shape if axis is None else self.shape[axis]

    def stride(self, axis: int | None = None) -> Any:
        strides = (self._row_bytes // self.itemsize, 1)[2 - self.ndim :]
        return strides if axis is None else strides[axis]

    def is_contiguous(self) -> bool:
        return self._row_bytes == self._port.row_bytes


class SymbolicArgument:
    """A scalar that depends on an input. Triton specializes on `example`, which selects its general code."""

    def __init__(self, description: str, example: int | float) -> None:
        self.description, self.example = description, example

    def _reject_use(self, *_: object) -> NoReturn:
        raise Error(
            f"a heuristic or the autotuner needs the value of `{self.description}`, "
            "which depends on an input",
            hint="Give the parameter a constant with `set`, or give the heuristic's result with `define`.",
        )

    # Every other operator raises a TypeError. These would succeed on any object.
    __eq__ = __ne__ = __bool__ = __hash__ = _reject_use
