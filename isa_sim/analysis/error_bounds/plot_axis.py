"""Linear and logarithmic axes of a plot."""

import math
from typing import Protocol

import numpy as np

from isa_sim.analysis.error_bounds.element_evaluator import FloatArray

_MAX_LINEAR_BINADES = 12
_TICK_COUNT = 7
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Axis(Protocol):
    """A mapping of values to the interval from 0 to 1."""

    def map_values(self, values: FloatArray) -> FloatArray: ...

    def list_ticks(self) -> list[tuple[float, str]]:
        """Return the value and the label of each tick."""


class LinearAxis:
    """A linear axis that covers the finite `values`."""

    def __init__(self, values: FloatArray) -> None:
        low, high = float(values.min()), float(values.max())
        # Dividing by the magnitude first keeps the differences of huge values finite.
        self._unit = max(abs(low), abs(high)) or 1.0
        self._low, self._high = low / self._unit - (low == high), high / self._unit + (low == high)

    def map_values(self, values: FloatArray) -> FloatArray:
        return (values / self._unit - self._low) / (self._high - self._low)

    def list_ticks(self) -> list[tuple[float, str]]:
        min_step = max((self._high - self._low) / _TICK_COUNT * self._unit, 1e-300)
        power = 10.0 ** math.floor(math.log10(min_step))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_step)
        first, last = (end * (self._unit / step) for end in (self._low, self._high))
        digit_count = max(6, math.ceil(math.log10(max(1.0, self._unit / step))) + 2)
        ticks = (index * step for index in range(math.ceil(first - 0.02), math.floor(last + 0.02) + 1))
        return [(tick, f"{tick:.{digit_count}g}") for tick in ticks]


class LogarithmicAxis:
    """An axis that is logarithmic in the magnitudes of the finite `values`, with a gap around zero."""

    def __init__(self, values: FloatArray) -> None:
        exponents = np.log2(np.abs(values[values != 0]))
        self._min_exponent, self._max_exponent = math.floor(exponents.min()), math.floor(exponents.max())
        self._has_two_signs = bool(values.min() < 0 < values.max())
        self._gap = (self._max_exponent - self._min_exponent) / 12
        self._linear_axis = LinearAxis(self._transform_values(values))

    def _transform_values(self, values: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore"):
            distances = np.maximum(np.log2(np.abs(values)) - self._min_exponent + self._gap, 0)
        return np.asarray(np.copysign(distances, values))

    def map_values(self, values: FloatArray) -> FloatArray:
        return self._linear_axis.map_values(self._transform_values(values))

    def list_ticks(self) -> list[tuple[float, str]]:
        tick_count = _TICK_COUNT - 2 * self._has_two_signs
        step = 1 << math.ceil(math.log2((self._max_exponent - self._min_exponent) / tick_count))
        ticks = [(0.0, "0")] + [
            (math.ldexp(sign, exponent), f"{'-' * (sign < 0)}2{str(exponent).translate(_SUPERSCRIPTS)}")
            for exponent in range(self._min_exponent, self._max_exponent + 1)
            if exponent % step == 0
            for sign in (-1, 1)
        ]
        positions = self.map_values(np.array([value for value, _ in ticks]))
        return [tick for tick, position in zip(ticks, positions, strict=True) if 0 <= position <= 1]


def select_axis(values: FloatArray) -> Axis:
    """Return a logarithmic axis if a linear one would map the median of `values` to nearly zero."""
    magnitudes = np.abs(values[values != 0])
    is_skewed = len(magnitudes) and np.quantile(magnitudes, 0.5) < magnitudes.max() / 2**_MAX_LINEAR_BINADES
    return LogarithmicAxis(values) if is_skewed else LinearAxis(values)
