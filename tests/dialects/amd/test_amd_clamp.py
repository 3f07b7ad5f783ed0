"""Tests the median of a value and two constants, for which the spec has a shorter expression."""

import numpy as np
import pytest

import isa_sim


@pytest.mark.thorough
@pytest.mark.parametrize(("low", "high"), [(-448, 448), (0.5, 3), (-3, -0.5), (2, -2), (-0.0, 1)])
def test_constant_bounds_give_the_same_bits_as_variable_bounds(low, high):
    low_bits, high_bits = np.array([low, high], np.float16).view(np.uint16).tolist()
    median = "v_med3_f16 v3, v0, v1, v2"
    ports = {"target": "gfx950", "out": "y: u16 = v3"}
    constant = isa_sim.assemble(
        f"v_mov_b32 v1, {low_bits}\nv_mov_b32 v2, {high_bits}\n{median}", in_="x: u16 = v0", **ports
    )
    variable = isa_sim.assemble(median, in_=["x: u16 = v0", "low: u16 = v1", "high: u16 = v2"], **ports)
    x = np.arange(1 << 16, dtype=np.uint16)
    expected = variable.run(x=x, low=np.full_like(x, low_bits), high=np.full_like(x, high_bits))
    np.testing.assert_array_equal(constant.run(x=x)["y"], expected["y"])
