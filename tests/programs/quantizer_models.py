"""NumPy definitions of the bundled block quantizers, which share no code with the emulator.

Each function takes elements `x` and the maximum magnitude `amax` of their block, as float32 arrays that
broadcast. It returns the quantized elements, the scale, and `amax` as the program's claim defines it.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import ml_dtypes
import numpy as np


def quantize_mx(element_type, x, amax):
    max_element = float(ml_dtypes.finfo(element_type).max)
    max_element_exponent = np.frexp(max_element)[1] - 1
    amax = np.maximum(amax.astype(np.float64), 2.0 ** (max_element_exponent - 127))
    scale = np.ldexp(1.0, np.frexp(amax)[1] - 1 - max_element_exponent)
    elements = np.clip(x / scale, -max_element, max_element).astype(element_type)
    return elements, scale.astype(ml_dtypes.float8_e8m0fnu), amax


def quantize_fp8(x, amax):
    amax = np.maximum(amax, np.float32(1e-10))
    scale = amax / np.float32(448)
    return np.clip(x / scale, -448, 448).astype(ml_dtypes.float8_e4m3fn), scale, amax


def quantize_int8(x, amax):
    scale = amax / np.float32(127)
    reciprocal = np.divide(np.float32(1), scale, out=np.zeros_like(scale), where=scale != 0)
    return np.clip(np.rint(x * reciprocal), -128, 127).astype(np.int8), scale, amax


class Quantizer(NamedTuple):
    input_type: type
    block_size: int
    quantize: Callable


QUANTIZERS = {
    "quantizers/fp8_per_128": Quantizer(ml_dtypes.bfloat16, 128, quantize_fp8),
    "quantizers/int8_per_32": Quantizer(np.float16, 32, quantize_int8),
    "quantizers/mxfp4": Quantizer(ml_dtypes.bfloat16, 32, partial(quantize_mx, ml_dtypes.float4_e2m1fn)),
    "quantizers/mxfp8": Quantizer(ml_dtypes.bfloat16, 32, partial(quantize_mx, ml_dtypes.float8_e4m3fn)),
}


def count_finite_magnitudes(input_type):
    """Return the number of finite nonnegative values of the 16-bit float `input_type`."""
    return int(np.array(np.inf, input_type).view(np.uint16))
