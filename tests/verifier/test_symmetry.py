"""A row that differs from the others in any way must be decided separately."""

import pytest

import isa_sim

# Each of 80 threads clamps one byte to 100.
KERNEL = """
.reg .b32 thread, value; .reg .b64 address; .reg .pred is_special;
mov.u32 thread, %tid.x;
mad.wide.u32 address, thread, 1, source; ld.global.u8 value, [address];
setp.eq.u32 is_special, thread, 77;
@!is_special min.u32 value, value, 100;
@is_special min.u32 value, value, {limit};
mad.wide.u32 address, thread, 1, destination; st.global.u8 [address], value;
"""


def verify_clamp(limit, expect, assume=()):
    return isa_sim.assemble(
        KERNEL.format(limit=limit),
        target="sm_90",
        launch="block=80",
        in_="x: u8[80] = [source]",
        out="y: u8[80] = [destination]",
        assume=list(assume),
        expect=expect,
    ).verify()


@pytest.mark.parametrize(
    ("limit", "expect", "assume"),
    [
        (101, "y[i] <= 100", []),
        (100, "y[i] == x[i]", ["x[k] <= (101 if k == 77 else 100) for k in range(80)"]),
        (100, "y[i] == x[i]", ["x[k] <= 100 for k in range(80) if k != 77", "x[77] <= x[3] + 1"]),
    ],
    ids=["code", "domain", "relation"],
)
def test_the_one_different_element_is_refuted(limit, expect, assume):
    report = verify_clamp(limit, expect, assume)
    assert report.verdict == "refuted"
    assert "at i = 77" in report.counterexample.message


def test_a_relation_bounds_the_different_element():
    assume = ["x[k] <= 100 for k in range(80) if k != 77", "x[77] <= x[3]"]
    assert verify_clamp(100, "y[i] == x[i]", assume).verdict == "proved"


@pytest.mark.thorough
@pytest.mark.parametrize("wrong_index", [3, 2099])
def test_a_large_claim_is_refuted_in_its_leading_and_in_its_later_elements(wrong_index):
    report = isa_sim.assemble(
        """.reg .b32 block; .reg .b64 address;
        mov.u32 block, %ctaid.x;
        mad.wide.u32 address, block, 1, destination; st.global.u8 [address], block;""",
        target="sm_90",
        launch="grid=2100 block=1",
        out="y: u8[2100] = [destination]",
        expect=f"y[i] == (i + (1 if i == {wrong_index} else 0)) % 256",
    ).verify()
    assert f"at i = {wrong_index}" in report.counterexample.message
