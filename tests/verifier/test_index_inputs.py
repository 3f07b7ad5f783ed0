"""Launches whose addresses depend on a 32-bit index that an assumption bounds."""

import pytest

import isa_sim

# Block b copies row b of x to row k[b] of y, unless k[b] is negative.
SCATTER = """
.reg .b32 block, thread, row, value; .reg .b64 address; .reg .pred is_skipped;
mov.u32 block, %ctaid.x; mov.u32 thread, %tid.x;
mad.wide.u32 address, block, 4, indices; ld.global.s32 row, [address];
setp.lt.s32 is_skipped, row, 0;
@is_skipped exit;
mad.lo.s32 block, block, 4, thread; mad.wide.s32 address, block, 1, source; ld.global.u8 value, [address];
mad.lo.s32 row, row, 4, thread; mad.wide.s32 address, row, 1, destination; st.global.u8 [address], value;
"""


def verify_scatter(*assumptions):
    return isa_sim.assemble(
        SCATTER,
        target="sm_90",
        launch="grid=2 block=4",
        in_=["x: u8[2, 4] = [source]", "k: s32[2] = [indices]"],
        out="y: u8[3, 4] = [destination]",
        assume=list(assumptions),
        expect="k[r] != j or y[j, c] == x[r, c] for r in range(2) for j in range(3) for c in range(4)",
    ).verify()


def test_distinct_rows_are_proved():
    assert verify_scatter("-1 <= k[i] < 3", "k[0] != k[1]").verdict == "proved"


@pytest.mark.parametrize(
    ("assumptions", "fault"),
    [
        (["-1 <= k[i] < 3"], "data race"),
        (["-1 <= k[i] <= 3", "k[0] != k[1]"], "out-of-bounds"),
        (["-1 <= k[i] < 3 or k[i] == 5000", "k[0] != k[1]"], "out-of-bounds"),
        # Only the first index is bounded by a relation, although both have the same domain.
        (["-1 <= k[i] < 3 or k[i] == 5000", "k[0] < k[1]"], "out-of-bounds"),
    ],
)
def test_each_allowed_index_is_checked(assumptions, fault):
    report = verify_scatter(*assumptions)
    assert report.verdict == "refuted"
    assert fault in report.counterexample.message
