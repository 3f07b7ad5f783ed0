"""Runs and verifies clang's memory accesses. Expected values are NumPy's for the C source."""

import re
from functools import cache
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from random_functions import CLANG, compile_source
from random_memory_kernels import compile_random_kernels

import isa_sim

pytestmark = pytest.mark.skipif(not CLANG, reason="needs clang-22")

SOURCE_PATH = Path(__file__).parents[2] / "data" / "amd_kernels" / "memory.c"
TARGETS = ["gfx90a", "gfx950", "gfx1100", "gfx1201", "gfx1250"]
X, THREADS = np.random.default_rng(0).integers(0, 2**32, 128, np.uint32), np.arange(128, dtype=np.uint32)
HALVES, IN_RANGE = X.view(np.uint16), np.pad(X[:100], (0, 29))
PAIR_SUMS = IN_RANGE[:-1] + IN_RANGE[1:]
EXPECTED = {
    "exchange_in_lds": X[::-1] + (X[::-1] >> 3) + (X[THREADS ^ 65] & 255),
    "exchange_in_global": X[THREADS ^ 64] + 1,
    "load_halves": np.stack([HALVES[:128] + 1, HALVES[:127:-1] + 2], 1).ravel().view(np.uint32),
    "index_scratch": X + (X & 3),
    "mask_by_range": np.where(THREADS < 3, PAIR_SUMS >> 8 << 8 | 7, PAIR_SUMS),
    "reduce_in_lds": np.full(128, X.max()),
    "reduce_in_global": np.pad(X.reshape(-1, 4).sum(0, np.uint32), (0, 124)),
    "use_flat_pointers": np.where(THREADS & 1, THREADS, X) + X[THREADS ^ 64] + X[3],
    "load_uniform_values": 2 * X + X[5] + (X[0] >> 8 & 255),
}
EXCHANGE_CLAIMS = {
    "exchange_in_lds": "y[i] == (x[127 - i] + (x[127 - i] >> 3) + (x[i ^ 65] & 255)) % 2 ** 32",
    "exchange_in_global": "y[i] == (x[i ^ 64] + 1) % 2 ** 32",
}


def mark_slow_except(thorough_target):
    """Return `TARGETS` as parameters, of which only `thorough_target` is not marked `slow`."""
    return [
        pytest.param(target, marks=pytest.mark.thorough if target == thorough_target else pytest.mark.slow)
        for target in TARGETS
    ]


@cache
def compile_kernels(target, *flags):
    return compile_source(SOURCE_PATH.read_text(), target, *flags)


def assemble_kernel(text, target, entry, **clauses):
    ports = {"in_": "x: u32[128] = [arg0]", "out": "y: u32[128] = [arg1]"}
    return isa_sim.assemble(text, target=target, entry=entry, launch="block=128", **ports, **clauses)


@pytest.mark.parametrize(
    ("target", "optimization"),
    [
        *(pytest.param(target, "-O2", marks=pytest.mark.thorough) for target in TARGETS),
        *(pytest.param(target, "-O0", marks=pytest.mark.slow) for target in TARGETS),
        *(pytest.param(target, "-O3", marks=pytest.mark.slow) for target in ("gfx942", "gfx1151:wave64")),
    ],
)
# Unoptimized code saves the result of each atomic, which depends on the order of the threads.
@pytest.mark.filterwarnings("ignore:.*the order of atomic accesses")
def test_kernels_compute_the_results_of_their_source(target, optimization):
    for entry, expected in EXPECTED.items():
        program = assemble_kernel(compile_kernels(target, optimization), target, entry)
        assert program.code.warnings == []
        np.testing.assert_array_equal(program.run(x=X[np.newaxis])["y"][0], expected, entry)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("target", "flag", "entry", "removed_pattern", "message"),
    [
        (
            "gfx950",
            "-O2",
            "exchange_in_lds",
            r"s_waitcnt lgkmcnt\(0\)(?=\s+s_barrier)",
            "`s_waitcnt lgkmcnt(0)`",
        ),
        ("gfx1201", "-O2", "exchange_in_lds", r"s_wait_dscnt 0x0(?=\s+s_barrier)", "`s_wait_dscnt 0x0`"),
        ("gfx1100", "-O2", "exchange_in_global", "s_waitcnt_vscnt.*", "`s_waitcnt_vscnt null, 0x0`"),
        ("gfx1100", "-O2", "exchange_in_global", "buffer_gl0_inv", "insert `buffer_gl0_inv`"),
        ("gfx1201", "-O2", "exchange_in_global", "s_wait_storecnt 0x0", "`s_wait_storecnt 0x0`"),
        ("gfx1201", "-O2", "exchange_in_global", "global_inv.*", "insert `global_inv scope:SCOPE_SE`"),
        ("gfx1201", "-mcumode", "exchange_in_global", "s_wait_storecnt 0x0", "`s_wait_storecnt 0x0`"),
        ("gfx1250", "-O2", "exchange_in_global", "s_wait_storecnt 0x0", "`s_wait_storecnt 0x0`"),
        ("gfx942", "-mtgsplit", "exchange_in_global", "buffer_inv sc0", "insert `buffer_inv sc0`"),
    ],
)
def test_removing_a_part_of_a_fence_refutes_the_claim(target, flag, entry, removed_pattern, message):
    text, claim = compile_kernels(target, flag), EXCHANGE_CLAIMS[entry]
    assert assemble_kernel(text, target, entry, expect=claim).verify()
    report = assemble_kernel(re.sub(removed_pattern, "", text), target, entry, expect=claim).verify()
    assert message in report.counterexample.message


@pytest.mark.parametrize(
    ("target", "kernel_count"),
    [
        *(pytest.param(target, 4, marks=pytest.mark.thorough) for target in TARGETS),
        *(pytest.param(target, 40, marks=pytest.mark.slow) for target in TARGETS),
    ],
)
def test_random_kernels_have_no_missing_wait(target, kernel_count):
    text = compile_random_kernels(target, kernel_count)
    for index in range(kernel_count):
        assert (
            isa_sim.assemble(text, target=target, entry=f"kernel{index}", launch="block=128").code.warnings
            == []
        )


@pytest.mark.parametrize("target", mark_slow_except("gfx90a"))
def test_unoptimized_function_uses_its_stack_and_stack_arguments(target):
    parameters = ", ".join(f"unsigned a{index}" for index in range(34))
    source = f"unsigned f({parameters}) {{ unsigned table[2] = {{a31, a33}}; return table[a0 & 1] ^ a30; }}"
    ports = {"in_": [f"a{index}: u32 = arg{index}" for index in range(34)], "out": "y: u32 = ret"}
    text = compile_source(source, target, "-O0")
    program = isa_sim.assemble(
        text, target=target, expect="y == (a33 if a0 & 1 == 1 else a31) ^ a30", **ports
    )
    assert program.verify()
    outputs = program.run(**{f"a{index}": X[index : index + 64] for index in range(34)})
    np.testing.assert_array_equal(outputs["y"], np.where(X[:64] & 1, X[33:97], X[31:95]) ^ X[30:94])


@pytest.mark.parametrize("target", mark_slow_except("gfx1100"))
def test_unoptimized_loop_with_spilled_masks_is_proved_and_runs_in_a_partial_wave(target):
    source = """unsigned widen(unsigned x) {
      unsigned mantissa = x & 7, exponent = x >> 3 & 15;
      if (exponent == 0) {
        if (mantissa == 0) return 0;
        for (exponent = 1; !(mantissa & 8); exponent--) mantissa <<= 1;
      }
      return exponent + 120 << 23 | (mantissa & 7) << 20;
    }"""

    def assemble_function(text):
        ports = {"in_": "x: u7 = arg0", "out": "y: f32 = ret", "assume": "x != 127"}
        return isa_sim.assemble(text, target=target, expect="y == frombits(e4m3, x)", **ports)

    program, encodings = (
        assemble_function(compile_source(source, target, "-O0")),
        np.arange(67, dtype=np.uint8),
    )
    assert program.verify()
    assert (
        assemble_function(compile_source(source.replace("= 1;", "= 2;", 1), target, "-O0")).verify().verdict
        == "refuted"
    )
    np.testing.assert_array_equal(
        program.run(x=encodings)["y"], encodings.view(ml_dtypes.float8_e4m3fn).astype(np.float32)
    )
