"""Implements `isa_sim.convert`, which applies the format conversions of claims to arrays."""

import math
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from isa_sim.backends.kernel_runner import Array, KernelRunner
from isa_sim.backends.row_function import RowFunction, RowLayout
from isa_sim.ir.integers import Int, Variable, build_constant, build_variable, disjoin
from isa_sim.language.builtin_functions import round_to_format
from isa_sim.language.values import EncodedValue
from isa_sim.numbers import reals
from isa_sim.numbers.float_mode import use_default_float_mode
from isa_sim.numbers.formats import resolve_format
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.runtime.array_storage import ArrayStorage, get_dtype_format, get_storage, to_array
from isa_sim.runtime.tensor_storage import pack_fp4, read_values, to_tensor
from isa_sim.runtime.tensors import PACKED_FP4_NAME, get_dtype_name, is_tensor, is_torch_dtype
from isa_sim.support.errors import Error


class _Conversion(NamedTuple):
    """A compiled conversion. Its runner returns the number of elements that have a domain error."""

    runner: KernelRunner
    result_dtype: np.dtype[np.generic]
    sources: list[tuple[Int, ArrayStorage]]  # the variable and the element type of each input array
    domain_errors: list[tuple[Int, str]]  # a condition and a message for each


def _parse_replacement(text: str | None) -> reals.Real | None:
    if text is None:
        return None
    return reals.from_number(Fraction(text) if "/" in text else float(text))


def _format_replacement(value: object) -> str | None:
    """Return `value` as a string for a cache key. As numbers, -0 equals 0 and NaN does not equal itself."""
    if value is None or isinstance(value, int | np.integer):
        return None if value is None else f"{value}/1"
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise Error(f"`overflow` and `nan` must be numbers, got {value!r}") from None
    return "-" * (math.copysign(1, number) < 0) + repr(abs(number))


@lru_cache(maxsize=512)
def _compile_conversion(
    dtypes: tuple[np.dtype[np.generic], ...],
    format_name: str,
    overflow: str | None,
    nan: str | None,
    **options: Any,
) -> _Conversion:
    storages = [get_storage(get_dtype_format(dtype)) for dtype in dtypes]
    sources = [
        (build_variable(Variable(f"array {index}", storage.format.width)), storage)
        for index, storage in enumerate(storages)
    ]
    value, *random = (EncodedValue(storage.format, node) for node, storage in sources)
    domain_errors: list[tuple[Int, str]] = []
    target = get_storage(resolve_format(format_name))
    value_options = {
        "overflow": _parse_replacement(overflow),
        "nan": _parse_replacement(nan),
        "random": next(iter(random), None),
    }
    result = round_to_format(
        target.format, lambda *error: domain_errors.append(error), value, **value_options, **options
    )

    rows = [RowLayout(1, storage.element_bytes) for storage in storages]
    reads = {
        node: storage.to_encoding(rows[index].read_element(index + 1, 0))
        for index, (node, storage) in enumerate(sources)
    }
    encoding, is_undefined = substitute_nodes(
        [result.encoding, disjoin(condition for condition, _ in domain_errors)], reads
    )
    row_function = RowFunction(
        rows, [(RowLayout(1, target.element_bytes), [target.to_stored_bits(encoding)])], is_undefined
    )
    return _Conversion(KernelRunner(row_function, use_disk_cache=True), target.dtype, sources, domain_errors)


def _to_native_array(values: object, label: str) -> Array:
    """Return `values` as a contiguous array in native byte order. `label` names the argument in an error."""
    if type(values) is np.ndarray:
        array = values
    else:
        array = read_values(values, label) if is_tensor(values) else to_array(values, label)
    is_native = array.flags.c_contiguous and array.dtype.isnative
    return array if is_native else array.astype(array.dtype.newbyteorder("="), order="C")


def _read_random_bits(random: object, shape: tuple[int, ...], random_bits: int | None) -> Array:
    """Return the argument `random` as an array of unsigned integers, which must have `shape`."""
    array = _to_native_array(random, "`random`")
    if array.dtype.kind == "i" and random_bits is not None and is_tensor(random):
        array = array.view(f"u{array.itemsize}")  # few PyTorch operators support wide unsigned integers
    if array.shape != shape or array.dtype.kind != "u":
        raise Error(
            f"`random` must be an array of unsigned integers of shape {shape}, "
            f"got {array.dtype} of shape {array.shape}",
            hint="A tensor of signed integers also requires `random_bits`." if is_tensor(random) else None,
        )
    return array


def _find_memory_order(array: Array) -> list[int] | None:
    """Return the order of axes that makes `array` contiguous. It is None if none is needed or exists."""
    if array.flags.c_contiguous:
        return None
    axes = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
    return axes if array.transpose(axes).flags.c_contiguous else None


@use_default_float_mode
def convert(
    array: object,
    format: object,
    *,
    round: str = "even",
    saturate: bool = False,
    wrap: bool = False,
    overflow: float | None = None,
    nan: float | None = None,
    random: object = None,
    random_bits: int | None = None,
    threads: int | None = None,
) -> Any:
    """Round each element of `array` once to `format`, as `format(value, ...)` does in a claim.

    Args:
        array: The values to convert, as an array or a PyTorch tensor. Its dtype determines the source format.
        format: The name of the destination format, such as `"e4m3"`. For a tensor, it can be a `torch.dtype`.
        round: The name of the rounding mode.
        saturate: Whether to clamp an out-of-range value to the finite range of `format`.
        wrap: Whether to keep only the low bits of an out-of-range value, for an integer `format`.
        overflow: The value that replaces an out-of-range value.
        nan: The value that replaces a NaN.
        random: For stochastic rounding, unsigned integers in an array of the same shape as `array`.
        random_bits: The number of bits that stochastic rounding uses from each element of `random`.
        threads: The maximum number of threads. The default is the number of available cores.

    Returns:
        An array of the same shape as `array`, with the dtype of `format`. For a tensor, the result is a
        tensor on the same device. `torch.float4_e2m1fn_x2` halves the last dimension.

    Raises:
        Error: If an argument is invalid, or if the result for an element is undefined under these options.
    """
    device, axes, is_packed = None, None, False
    if type(array) is not np.ndarray and is_tensor(array):
        device, values = array.device, read_values(array, "`array`")  # type: ignore[attr-defined]
        format = get_dtype_name(format) if is_torch_dtype(format) else format
        if is_packed := format == PACKED_FP4_NAME:
            format = "e2m1"
            if not values.ndim or values.shape[-1] % 2:
                raise Error(f"{PACKED_FP4_NAME} requires an even last dimension, got shape {values.shape}")
        # As in `Tensor.to`, a permuted tensor is converted in memory order, and the result has its strides.
        axes = _find_memory_order(values) if random is None else None
        array = values.transpose(axes) if axes else values
    arrays = [_to_native_array(array, "`array`")]
    if random is not None:
        arrays.append(_read_random_bits(random, arrays[0].shape, random_bits))
    if not isinstance(format, str) or not isinstance(round, str):
        raise Error(
            f'`format` and `round` must be strings, such as "e4m3" and "even", got {format!r} and {round!r}'
        )
    conversion = _compile_conversion(
        tuple([source.dtype for source in arrays]), format,
        _format_replacement(overflow), _format_replacement(nan),
        round=round, saturate=bool(saturate), wrap=bool(wrap), random_bits=random_bits,
    )  # fmt: skip
    result = np.empty(arrays[0].shape, conversion.result_dtype)
    error_count = conversion.runner.run_rows(result.size, [*arrays, result], "fused", threads)
    if axes:
        result = result.transpose(np.argsort(axes))
    if error_count:
        arrays = [np.ascontiguousarray(values)] if axes else arrays
        raise _find_first_domain_error(conversion, arrays, np.empty(result.shape, result.dtype))
    if device is None:
        return result
    return pack_fp4(result, device) if is_packed else to_tensor(result, resolve_format(format), device)


def _find_first_domain_error(conversion: _Conversion, arrays: list[Array], result: Array) -> Error:
    """Return the error for the first element of `arrays` that `conversion` rejects, found by bisection."""
    flat_arrays, start, count = [array.reshape(-1) for array in (*arrays, result)], 0, result.size
    while count > 1:
        half = count // 2
        error_count = conversion.runner.run_rows(half, [array[start:] for array in flat_arrays], "fused")
        start, count = (start, half) if error_count else (start + half, count - half)
    encodings = {
        node: build_constant(*storage.unpack_encodings(array[start : start + 1]))
        for (node, storage), array in zip(conversion.sources, flat_arrays, strict=False)
    }
    message = next(
        message
        for condition, message in conversion.domain_errors
        if substitute_nodes([condition], encodings)[0].lo
    )
    index = ", ".join(map(str, np.unravel_index(start, result.shape)))
    return Error(f"element [{index}] is {flat_arrays[0][start]}: {message}")
