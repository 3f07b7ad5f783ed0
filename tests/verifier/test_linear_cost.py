"""The work around the search is linear in the elements, even if all of them depend on one subgraph."""

import sys

import pytest

import isa_sim
from isa_sim.ir import graph
from isa_sim.verifier.coverage import Coverage
from isa_sim.verifier.options import Options
from isa_sim.verifier.verification import Verification

SHARED_MAXIMUM = """
    //@ target sm_90
    //@ in  x: f32[COUNT] = [p]
    //@ out y: f32[COUNT] = [q]
    //@ expect isnan(x[i]) or y[i] == f32(x[i] * max(abs(v) for v in x))
    mov.f32 m, 0.0; mov.u64 t, p; mov.u32 n, COUNT;
    scan: ld.global.f32 v, [t]; abs.ftz.f32 v, v; max.ftz.f32 m, m, v;
    add.u64 t, t, 4; sub.u32 n, n, 1; setp.ne.u32 more, n, 0; @more bra scan;
    scale: ld.global.f32 v, [p]; mul.ftz.f32 v, v, m; st.global.f32 [q], v;
    add.u64 p, p, 4; add.u64 q, q, 4; add.u32 n, n, 1; setp.ne.u32 more, n, COUNT; @more bra scale;
"""


class SatisfiableSearch:
    """Replaces the search, whose cost is not measured here."""

    def is_satisfiable(self, condition):
        return True


def count_calls(function):
    """Return the number of Python and built-in calls that `function` makes."""
    call_count = 0

    def record_event(frame, event, argument):
        nonlocal call_count
        call_count += event in ("call", "c_call")

    graph._purge_dead_nodes()  # or else the purge of earlier tests' nodes could be counted
    previous_profiler = sys.getprofile()
    sys.setprofile(record_event)
    try:
        function()
    finally:
        sys.setprofile(previous_profiler)
    return call_count


def count_phase_calls(phase, element_count):
    bindings = isa_sim.assemble(SHARED_MAXIMUM.replace("COUNT", str(element_count))).bindings
    verification = Verification("block", bindings, Options())
    result = verification.execute_symbolically()  # also fills the caches that are independent of the size
    if phase == "execution":
        return count_calls(verification.execute_symbolically)
    return count_calls(
        lambda: Coverage(bindings, result, SatisfiableSearch()).find_unconstrained_outputs(600)
    )


@pytest.mark.parametrize("phase", ["execution", "coverage"])
@pytest.mark.thorough
def test_calls_grow_linearly_with_the_elements(phase):
    assert count_phase_calls(phase, 96) < 1.5 * 8 * count_phase_calls(phase, 12)
