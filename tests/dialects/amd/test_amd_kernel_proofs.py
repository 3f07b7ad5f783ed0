"""Proofs of whole kernels that clang and Triton have compiled for AMD."""

import pytest
from amd_kernel_cases import CASES, SOURCE_PATH
from random_functions import CLANG
from support.kernel_cases import AMD_BUILDS, load_kernel

import isa_sim
from isa_sim.claims.obligations import compute_symbolic_result
from isa_sim.ir.demanded_bits import find_variables

TARGETS = ["gfx950", "gfx1201", "gfx90a", "gfx1100", "gfx1250", "gfx1151:wave64", "gfx942"]
requires_clang = pytest.mark.skipif(not CLANG, reason="needs clang-22")


def load_case(name, target, *flags):
    return isa_sim.load(SOURCE_PATH, entry=name, target=target, compiler_flags=list(flags), **CASES[name])


@pytest.mark.thorough
@pytest.mark.parametrize(("name", "target"), AMD_BUILDS)
def test_triton_build_is_proved(name, target):
    assert load_kernel(name, amd_target=target).verify(timeout=300).verdict == "proved"


@pytest.mark.thorough
def test_triton_build_with_too_few_blocks_is_refuted():
    program = load_kernel("dequantize_int4_rows", amd_target="gfx950", launch="grid=1 block=256 shared=1024")
    assert program.verify().verdict == "refuted"


@requires_clang
@pytest.mark.parametrize(
    ("name", "target"),
    [
        pytest.param(name, target, marks=pytest.mark.thorough if is_selected else pytest.mark.slow)
        for case_index, name in enumerate(CASES)
        for target_index, target in enumerate(TARGETS)
        for is_selected in [target_index in (case_index % 2, 2 + case_index % 5)]
    ],
)
def test_hip_kernel_is_proved(name, target):
    assert load_case(name, target).verify(timeout=300).verdict == "proved"


@requires_clang
@pytest.mark.thorough
@pytest.mark.parametrize("name", ["clamp_branches", "select_power"])
def test_result_of_divergent_code_depends_on_one_element(name):
    result = compute_symbolic_result(load_case(name, "gfx950").bindings, lambda _: False)
    (outputs,) = result.outputs.values()
    variables = [node.variable for node in find_variables([outputs[5]])]
    assert [variable.name for variable in variables if variable.kind != "open"] == ["x[5]"]


@requires_clang
@pytest.mark.thorough
@pytest.mark.parametrize("target", ["gfx950", "gfx1201"])
def test_missing_barrier_is_reported_at_the_source_lines(target):
    failure = load_case("reverse_block", target, "-DNO_BARRIER").verify().counterexample
    assert "data race" in failure.message
    assert "tile[BLOCK_SIZE - 1 - THREAD]" in failure.location.text
