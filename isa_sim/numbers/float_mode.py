"""The floating-point mode of the host thread, which other libraries can change."""

import ctypes
import sys
from collections.abc import Callable
from functools import wraps

from isa_sim.support.errors import Error

_MIN_NORMAL, _EPSILON = sys.float_info.min, sys.float_info.epsilon
_FE_DFL_ENV = ctypes.c_void_p(-1)  # as glibc and musl define it
_MAX_FENV_BYTES = 128


def _is_default_mode() -> bool:
    return _MIN_NORMAL / 2 * 2 == _MIN_NORMAL and 1 + _EPSILON / 4 == 1 and 1 - _EPSILON / 8 == 1


def check_float_mode() -> None:
    """Raise `Error` unless the current thread preserves subnormals and rounds to nearest."""
    if not _is_default_mode():
        raise Error(
            "unsupported floating-point mode: this thread flushes subnormals or does not round to nearest",
            hint="Call `torch.set_flush_denormal(False)`, or do not load libraries built with -ffast-math.",
        )


def use_default_float_mode[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Wrap `function` so that it runs in the IEEE 754 default mode and then restores the caller's mode.

    On platforms other than Linux, the wrapper only checks the mode.
    """

    @wraps(function)
    def call_in_default_mode(*args: P.args, **keywords: P.kwargs) -> R:
        if _is_default_mode():
            return function(*args, **keywords)
        if sys.platform != "linux":
            check_float_mode()
        libm, saved_environment = ctypes.CDLL(None), ctypes.create_string_buffer(_MAX_FENV_BYTES)
        libm.fegetenv(saved_environment)
        try:
            libm.fesetenv(_FE_DFL_ENV)
            return function(*args, **keywords)
        finally:
            libm.fesetenv(saved_environment)

    return call_in_default_mode
