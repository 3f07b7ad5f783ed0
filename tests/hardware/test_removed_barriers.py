"""Removes the barrier of each compiled kernel that has one.

On an H200, racecheck reported a race in each of these variants, and none in the original kernels.
"""

import pytest
from support.kernel_cases import build_clause_keywords, load_kernel
from support.markers import mark_thorough_after

import isa_sim
from isa_sim.hardware.launch_inputs import generate_launch_inputs

NAMES = ["quantize_groups", "quantize_mxfp4", "quantize_rows_int8", "dequantize_codebook", "transpose_e5m2"]


@pytest.mark.parametrize("name", mark_thorough_after(0, NAMES))
def test_run_reports_race_without_barrier(name):
    program = load_kernel(name)
    arrays = generate_launch_inputs(program.bindings, 1)
    inputs = {port.name: array for port, array in zip(program.bindings.inputs, arrays, strict=True)}
    keywords = build_clause_keywords(name) | {"launch": program.clauses.find_body("launch").text}
    variant = isa_sim.assemble(program.text.replace("bar.sync \t0;", ""), **keywords)
    program.run(**inputs)
    with pytest.raises(isa_sim.Error, match="data race"):
        variant.run(**inputs)
