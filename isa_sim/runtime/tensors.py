"""Converts between PyTorch tensors and NumPy arrays. It uses `torch` only if the caller has imported it."""

import sys
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from isa_sim.backends.kernel_runner import Array
from isa_sim.support.errors import Error

type Tensor = Any  # `torch.Tensor`; PyTorch is optional
PACKED_FP4_NAME = "float4_e2m1fn_x2"


def is_tensor(value: object) -> bool:
    """Return whether `value` is a `torch.Tensor`, without importing `torch`."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_torch_dtype(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "dtype", ()))


@cache
def find_torch_dtype(name: str | None) -> Any:
    """Return the `torch.dtype` with the NumPy or ml_dtypes `name`, or None if there is no usable one."""
    is_placeholder = name in ("int2", "int4", "uint2", "uint4")
    return None if is_placeholder or not name else vars(sys.modules["torch"]).get(name)


def find_result_device(values: Iterable[object]) -> Any:
    """Return the device of the tensors in `values`, preferring an accelerator, or None if there are none."""
    devices = [tensor.device for tensor in values if is_tensor(tensor)]  # type: ignore[attr-defined]
    return min(devices, key=lambda device: device.type == "cpu") if devices else None


@cache
def get_dtype_name(torch_dtype: object) -> str:
    """Return the name of `torch_dtype`, such as `bfloat16`."""
    return str(torch_dtype).removeprefix("torch.")


@cache
def get_numpy_dtype(torch_dtype: Any) -> np.dtype[np.generic]:
    """Return the NumPy or ml_dtypes type of `torch_dtype`, or else the unsigned integer of its size."""
    name = get_dtype_name(torch_dtype)
    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes

    is_shared_type = name == "bfloat16" or name.startswith("float8_")  # torch.int4 is not ml_dtypes.int4
    dtype: np.dtype[np.generic] = np.dtype(
        getattr(ml_dtypes, name)
        if is_shared_type and hasattr(ml_dtypes, name)
        else f"u{torch_dtype.itemsize}"
    )
    return dtype


class _StorageBytes:
    """Exposes the bytes of a `torch.UntypedStorage` to NumPy, and keeps the storage alive.

    `Tensor.numpy` is not used because it makes the caller's storage permanently non-resizable.
    """

    def __init__(self, storage: Any) -> None:
        self.storage = storage
        self.__array_interface__ = {
            "version": 3,
            "shape": (storage.nbytes(),),
            "typestr": "|u1",
            "data": (storage.data_ptr(), False),
        }


def _check_dense_tensor(tensor: Tensor, label: str) -> None:
    """Raise an `Error` that names the argument `label` unless the storage of `tensor` holds its elements."""
    torch = sys.modules["torch"]
    if tensor.is_nested:
        kind, hint = "a nested tensor", "Call its `to_padded_tensor` method first."
    elif tensor.layout is not torch.strided:
        kind, hint = f"a tensor with layout {tensor.layout}", "Call its `to_dense` method first."
    elif tensor.is_quantized:
        kind, hint = f"a quantized tensor of {tensor.dtype}", "Pass its `int_repr()` or its `dequantize()`."
    elif tensor.is_meta:
        kind, hint = "a tensor on the meta device, which has no data", None
    elif type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        kind, hint = (
            f"the tensor subclass {type(tensor).__name__}",
            "Pass the plain tensor that has its data.",
        )
    else:
        return
    raise Error(f"{label} must be a dense tensor, got {kind}", hint=hint)


def view_tensor(tensor: Tensor, label: str = "the tensor") -> Array:
    """Return a writable array that shares the memory, shape and strides of the CPU tensor `tensor`.

    Its dtype is `get_numpy_dtype(tensor.dtype)`, so a packed dtype is viewed as bytes. `label` names the
    argument in an `Error`, which is raised if the elements of `tensor` are not in host memory.
    """
    _check_dense_tensor(tensor, label)
    if not tensor.is_cpu:
        raise Error(f"{label} must be on the CPU, got device {tensor.device}", hint="Call its `cpu` method.")
    if tensor.is_neg() or tensor.is_conj():
        raise Error(
            f"{label} is a lazily negated or conjugated view, so its memory does not hold its values",
            hint="Call its `resolve_neg` and `resolve_conj` methods first.",
        )
    return _view_storage(tensor, get_numpy_dtype(tensor.dtype), label)


def read_tensor(tensor: Tensor, label: str) -> Array:
    """Return the elements of `tensor` as `view_tensor` does, but copy them if its memory cannot be viewed."""
    _check_dense_tensor(tensor, label)
    dtype = get_numpy_dtype(tensor.dtype)
    if tensor.is_neg() or tensor.is_conj():
        try:
            tensor = tensor.detach().resolve_conj().resolve_neg()
        except RuntimeError as error:
            raise Error(f"{label} is a negated view that PyTorch cannot evaluate: {error}") from None
    if not tensor.is_cpu:  # PyTorch has no strided copy for some narrow dtypes, so they are copied as bytes
        tensor = tensor.detach()
        tensor = (tensor.view(find_torch_dtype("uint8")) if dtype.itemsize == 1 else tensor).cpu()
    return _view_storage(tensor, dtype, label)


def wrap_array(array: Array, torch_dtype: Any, device: Any = None) -> Tensor:
    """Return a tensor of `torch_dtype` with the bits of the writable `array`, shared on the CPU."""
    is_builtin = array.dtype.isbuiltin == 1
    tensor = sys.modules["torch"].from_numpy(array if is_builtin else array.view(f"u{array.itemsize}"))
    if device is not None and device != tensor.device:
        tensor = tensor.to(device)
    return tensor if tensor.dtype is torch_dtype else tensor.view(torch_dtype)


def _view_storage(tensor: Tensor, dtype: np.dtype[np.generic], label: str) -> Array:
    if not tensor.numel():
        return np.empty(tensor.shape, dtype)
    strides = [stride * dtype.itemsize for stride in tensor.stride()]
    try:
        storage_bytes = np.asarray(_StorageBytes(tensor.untyped_storage()))
        if not storage_bytes.size:
            raise ValueError("the storage is empty")
        return np.ndarray(
            tensor.shape, dtype, storage_bytes, tensor.storage_offset() * dtype.itemsize, strides
        )
    except (RuntimeError, TypeError, ValueError) as error:
        raise Error(f"{label} has no storage for its elements: {error}") from None
