"""Compares the interpreter (unrolled and stepping), the fused kernel and the solver on random programs."""

import os
import subprocess
import sys
from itertools import starmap

import pytest
from support import random_programs
from support.markers import mark_thorough_after

import isa_sim
from isa_sim.backends import host_cpu
from isa_sim.backends.smt import solver
from isa_sim.claims.obligations import compute_symbolic_result
from isa_sim.hardware.test_vectors import generate_edge_case_inputs
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import conjoin, equal, logical_not
from isa_sim.runtime.array_storage import get_storage
from isa_sim.runtime.taint import TaintedOutputs
from isa_sim.verifier.lane_expansion import LaneExpander

pytestmark = pytest.mark.filterwarnings("ignore::isa_sim.OpenValueWarning")
ROW_COUNT = 512


def get_row_encodings(ports, arrays, row):
    pairs = zip(ports, arrays, strict=True)
    return [
        encoding
        for port, array in pairs
        for encoding in get_storage(port.format).unpack_encodings(array[row : row + 1])
    ]


def check_solver(bindings, inputs, outputs, row):
    """Assert that z3 derives `outputs` from `inputs` for `row`.

    The inputs are constrained rather than substituted, so that z3 evaluates the whole program.
    """
    results = [
        encoding
        for encodings in compute_symbolic_result(bindings, lambda _: True).outputs.values()
        for encoding in encodings
    ]
    wave_size, input_variables = (
        bindings.code.wave_size,
        [
            bindings.get_input_encoding(port, index)
            for port in bindings.inputs
            for index in range(port.element_count)
        ],
    )
    expand_lane, first_row = LaneExpander(wave_size), row - row % wave_size
    results = [expand_lane(encoding, row % wave_size) for encoding in results]
    values = {node: node.data.default for node in find_variables(results)}
    for lane in range(wave_size):
        encodings = get_row_encodings(bindings.inputs, inputs, first_row + lane)
        lane_values = zip((expand_lane(node, lane) for node in input_variables), encodings, strict=True)
        values |= {node: encoding for node, encoding in lane_values if node in values}
    input_constraint = conjoin(equal(node, value) for node, value in values.items())
    outputs_match = conjoin(
        starmap(equal, zip(results, get_row_encodings(bindings.outputs, outputs, row), strict=True))
    )
    assert solver.find_model(input_constraint & logical_not(outputs_match), 100) is None
    assert solver.find_model(input_constraint & outputs_match, 100) is not None


@pytest.mark.parametrize("shard", mark_thorough_after(1, range(4)))
@pytest.mark.parametrize("isa", ["ptx", "amd", "ipu"])
@pytest.mark.thorough
def test_back_ends_agree_on_random_programs(isa, shard, case_multiplier):
    for seed in range(shard, 24 * case_multiplier, 4):
        text = getattr(random_programs, f"generate_{isa}_program")(seed)
        program = isa_sim.assemble(text)
        inputs = generate_edge_case_inputs(program.bindings, ROW_COUNT)
        arguments = {port.name: array for port, array in zip(program.bindings.inputs, inputs, strict=True)}
        expected = program.executor.stepping_executor.run_rows(ROW_COUNT, inputs, TaintedOutputs())
        for engine in ("interpreter", "fused"):
            actual = program.run(engine=engine, **arguments).values()
            assert [array.tobytes() for array in actual] == [array.tobytes() for array in expected], (
                engine,
                text,
            )
        check_solver(program.bindings, inputs, expected, seed % ROW_COUNT)


@pytest.mark.thorough
@pytest.mark.skipif(
    not host_cpu.get_processor().triple.startswith("x86_64"), reason="requires an x86-64 host"
)
@pytest.mark.parametrize("processor", ["x86-64", "haswell"])
def test_kernels_are_bit_exact_on_older_processors(processor):
    """x86-64 lacks AVX-512, F16C and FMA, and haswell lacks AVX-512. H100 recordings are the reference."""
    if processor == "haswell" and not host_cpu.get_processor().has_feature("avx2"):
        pytest.skip("the host does not support AVX2")
    features = "+avx2,+fma,+f16c" * (processor == "haswell")
    files = [__file__, os.path.join(os.path.dirname(__file__), "..", "dialects", "ptx", "test_h100.py")]
    process = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *files, "-k", "(random_programs and 0) or fused_kernel"],
        env=os.environ | {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout
