"""Concurrent threads, such as those of a Dask worker, get the same results as a single thread."""

import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

import isa_sim
from isa_sim import dialects
from isa_sim.ir.integers import Variable, build_variable
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.support.source import Source

THREAD_COUNT = 4


@pytest.fixture
def run_concurrently():
    """A function that calls its argument in several threads, with the shortest switch interval."""
    interval, barrier = sys.getswitchinterval(), Barrier(THREAD_COUNT)

    def run_in_threads(function):
        def call_after_barrier(_):
            barrier.wait()
            return function()

        with ThreadPoolExecutor(THREAD_COUNT) as pool:
            return list(pool.map(call_after_barrier, range(THREAD_COUNT)))

    sys.setswitchinterval(1e-6)
    yield run_in_threads
    sys.setswitchinterval(interval)


def test_equal_expressions_are_one_node(run_concurrently):
    node_lists = run_concurrently(
        lambda: [build_variable(Variable(f"v{index}", 8)) + index for index in range(20_000)]
    )
    assert all(len(set(nodes)) == 1 for nodes in zip(*node_lists, strict=True))


@pytest.mark.parametrize("name", ["aphrodite/u4b8_to_f16", "aiter/f32_to_fp4_gfx950", "ipu/linear_pipelined"])
def test_shared_program_gives_the_same_results_in_each_thread(run_concurrently, name):
    program = isa_sim.load(name)
    results = run_concurrently(lambda: (program.verify().verdict, str(program.trace())))
    assert results == [("proved", str(isa_sim.load(name).trace()))] * THREAD_COUNT


def test_concurrent_refutations_find_the_same_inputs(run_concurrently):
    def find_failing_inputs():
        claims = [f"x[{index}] != {index}" for index in range(8)]
        reports = [isa_sim.load("aphrodite/u4b8_to_f16", expect=claim).verify() for claim in claims]
        return [report.counterexample.inputs for report in reports]

    assert run_concurrently(find_failing_inputs) == [find_failing_inputs()] * THREAD_COUNT


def test_misspelled_mnemonic_gets_the_same_hint_in_each_thread(run_concurrently):
    def get_error_message():
        with pytest.raises(isa_sim.Error) as caught:
            isa_sim.assemble("cvt.rn.satfinite.e4m3x2.f23 d, a, b;", target="sm_90")
        return str(caught.value)

    dialects.get_bundled_catalog.cache_clear()
    dialects.get_bundled_catalog("ptx")
    assert run_concurrently(get_error_message) == [get_error_message()] * THREAD_COUNT


def test_parsing_a_claim_suppresses_no_warning(run_concurrently):
    def parse_claims_and_warn():
        for _ in range(1000):
            assert SourceFragment("y == x", Source("claim", "")).expression
            warnings.warn("unspecified value", isa_sim.OpenValueWarning, stacklevel=1)

    with warnings.catch_warnings(record=True, action="always") as caught:
        run_concurrently(parse_claims_and_warn)
    assert len(caught) == 1000 * THREAD_COUNT
