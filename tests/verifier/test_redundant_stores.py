"""Lanes that store one NaN to one address, as Triton's reductions do, although its payload is unspecified."""

import pytest

import isa_sim

KERNEL = """
.shared .b32 cell;
mov.u32 index, %tid.x;
mad.wide.u32 address, index, {stride}, src;
ld.global.f32 value, [address];
abs.f32 value, value;
{store}
bar.sync 0;
ld.shared.f32 result, [cell];
setp.eq.u32 is_first, index, 0;
@is_first st.global.f32 [dst], result;
"""
SHARED_STORE = "st.shared.f32 [cell], value;"


@pytest.mark.parametrize(
    ("thread_count", "stride", "store", "claim", "expected"),
    [
        (32, 0, SHARED_STORE, "y == abs(x[0])", ": proved"),
        (32, 0, SHARED_STORE, "not isnan(y) or bits(y) == 0x7fffffff", "is false"),
        (32, 4, SHARED_STORE, "y == abs(x[0])", "data race"),
        (64, 0, SHARED_STORE, "y == abs(x[0])", "data race"),
        (32, 0, "st.global.f32 [dst], value;", "y == abs(x[0])", "data race"),
    ],
)
def test_only_payloads_in_one_shared_store_are_no_race(thread_count, stride, store, claim, expected):
    program = isa_sim.assemble(
        KERNEL.format(stride=stride, store=store),
        target="sm_90",
        launch=f"block={thread_count}",
        in_="x: f32[64] = [src]",
        out="y: f32 = [dst]",
        expect=claim,
    )
    assert expected in str(program.verify())


@pytest.mark.parametrize("number_lane", [0, 1])
def test_canonical_nan_races_with_an_unspecified_payload(number_lane):
    """One lane stores the canonical NaN, and the other stores a NaN that can have any payload."""
    store = f"setp.nan.f32 is_nan, value, value;\nselp.f32 value, value, 0f7FFFFFFF, is_nan;\n{SHARED_STORE}"
    program = isa_sim.assemble(
        KERNEL.format(stride=4, store=store),
        target="sm_90",
        launch="block=2",
        in_="x: f32[2] = [src]",
        out="y: f32 = [dst]",
        assume=f"x[{number_lane}] == 1",
        expect="bits(y) == 0x7fffffff",
    )
    assert "data race" in str(program.verify())
