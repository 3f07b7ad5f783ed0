"""A custom spec can access memory with an alignment below the size, so accesses can overlap in part."""

import pytest

import isa_sim

SPEC = """
version: 2
dialect: ptx
instructions:
  - syntax: store_unaligned
    summary: Stores two bytes at any address.
    operands: {a: u64, b: b16}
    body: |
      store(a, 2, b, alignment=1)
    source: this test
    evidence: manual
"""


@pytest.mark.parametrize(("stride", "verdict"), [(1, "refuted"), (2, "proved")])
def test_partly_overlapping_stores_race(stride, verdict, tmp_path):
    (tmp_path / "unaligned.yaml").write_text(SPEC)
    report = isa_sim.assemble(
        f""".reg .b32 thread; .reg .b64 address;
        mov.u32 thread, %tid.x; mad.wide.u32 address, thread, {stride}, destination;
        store_unaligned address, 0x0201;""",
        target="sm_90",
        spec=tmp_path / "unaligned.yaml",
        launch="block=2",
        out="y: u8[4] = [destination]",
        expect="y[0] == 1",
    ).verify()
    assert report.verdict == verdict
    assert verdict == "proved" or "data race" in report.counterexample.message
