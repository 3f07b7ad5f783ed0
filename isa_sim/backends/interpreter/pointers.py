"""Raw pointers and the export of functions, for numba code that runs without numba's runtime."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic, register_jitable


def define_native_function[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` callable from native code, without reference counts or checks for division by zero."""
    return register_jitable(error_model="numpy", _nrt=False)(function)  # type: ignore[no-any-return]


def _emit_cast(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.inttoptr(args[0], context.get_value_type(signature.return_type))


@intrinsic  # type: ignore[untyped-decorator]
def to_pointer(context: Any, address: Any, unit_type: Any) -> Any:
    """Cast the integer `address` to a pointer to `unit_type`."""
    return types.CPointer(unit_type.instance_type)(types.int64, unit_type), _emit_cast


def define_record_getter(dtype: np.dtype[np.void]) -> Any:
    """Return a native function of an address and an index, which returns a reference to a `dtype` record."""
    record_type = numba.from_dtype(dtype)

    def emit_reference(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        offset = builder.mul(args[1], context.get_constant(types.int64, dtype.itemsize))
        return _emit_cast(context, builder, signature, [builder.add(args[0], offset)])

    def get_record(context: Any, address: Any, index: Any) -> Any:
        return record_type(types.int64, types.int64), emit_reference

    return intrinsic(get_record)


def export_function(function: Callable[..., int], signature: Any, name: str) -> str:
    """Compile `function`, which returns an int64, and return LLVM IR that defines it as `name`."""
    # Users set NUMBA_DISABLE_JIT to debug their functions, but this code cannot run as Python.
    was_disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
    try:
        compiled = numba.cfunc(signature, error_model="numpy", _nrt=False)(function)
    finally:
        numba.config.DISABLE_JIT = was_disabled
    # numba's wrapper calls the numba runtime, which is not loaded when the code comes from the disk cache.
    parameters = ", ".join(
        f"{'ptr' if isinstance(parameter_type, types.CPointer) else 'i64'} %p{index}"
        for index, parameter_type in enumerate(signature.args)
    )
    return f"""{compiled.inspect_llvm()}
define i64 @{name}({parameters}) {{
  %output = alloca i64
  %error = alloca ptr
  call i32 @{compiled.native_name.removeprefix("cfunc.")}(ptr %output, ptr %error, {parameters})
  %result = load i64, ptr %output
  ret i64 %result
}}"""
