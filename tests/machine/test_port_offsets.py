"""Tests ports at offsets in one buffer, with NumPy's structured arrays as the reference."""

import ml_dtypes
import numpy as np
import pytest

import isa_sim
from isa_sim.analysis.equivalence import compare

# ggml's block_q4_0: element j is the low nibble of byte j, and element j + 16 is its high nibble.
Q4_0 = np.dtype([("d", "<f2"), ("qs", "u1", 16)])
Q4_0_PORTS = ["d: f16[2, 1] stride 18 = [p]", "q: u4[2, 32] stride 18 = [p + 2]"]
Q4_0_CLAIM = "y[r, c] == f32((q[r, c % 16 * 2 + c // 16] - 8) * d[r, 0]) for r in range(2) for c in range(32)"
DEQUANTIZE_Q4_0 = """
mov.u32 block, 0;
next_block: ld.global.b16 h, [p]; cvt.f32.f16 scale, h; mov.u32 j, 0;
next_byte:  ld.global.u8 byte, [p+2]; and.b32 low, byte, 15; shr.u32 high, byte, 4;
  sub.s32 low, low, 8; cvt.rn.f32.s32 v, low; mul.rn.f32 v, v, scale; st.global.f32 [o], v;
  sub.s32 high, high, 8; cvt.rn.f32.s32 v, high; mul.rn.f32 v, v, scale; st.global.f32 [o+64], v;
  add.u64 p, p, 1; add.u64 o, o, 4; add.u32 j, j, 1; setp.lt.u32 more, j, 16; @more bra next_byte;
  add.u64 p, p, 2; add.u64 o, o, 64; add.u32 block, block, 1;
  setp.lt.u32 more, block, 2; @more bra next_block;
"""
# Each copies 8 bytes from the pointer P to the pointer Q, as two words.
COPY_BY_TARGET = {
    "sm_80": ("ld.global.v2.b32 {a, b}, [p]; st.global.v2.b32 [o], {a, b};", "p", "o"),
    "gfx942": (
        "global_load_dwordx2 v[4:5], v[0:1], off\ns_waitcnt vmcnt(0)\n"
        "global_store_dwordx2 v[2:3], v[4:5], off",
        "v[0:1]",
        "v[2:3]",
    ),
    "ipu21": ("ld64 $a0:1, $m0, $m15, 0\nst64 $a0:1, $m1, $m15, 0", "$m0", "$m1"),
}


def assemble_ptx(text, **clauses):
    return isa_sim.assemble(f".reg .b64 p, o; {text}", target="sm_80", **clauses)


def load_q4_0(**clauses):
    return assemble_ptx(DEQUANTIZE_Q4_0, **{"in_": Q4_0_PORTS, "out": "y: f32[2, 32] = [o]"} | clauses)


def test_q4_0_blocks_match_numpy():
    generator = np.random.default_rng(0)
    blocks = np.zeros((5, 2), Q4_0)
    blocks["d"], blocks["qs"] = generator.normal(size=(5, 2)), generator.integers(0, 256, (5, 2, 16))
    low, high = blocks["qs"] & 15, blocks["qs"] >> 4
    expected = (np.concatenate([low, high], 2).astype(np.float32) - 8) * blocks["d"][..., None]
    nibbles = np.stack([low, high], 3).reshape(5, 2, 32).astype(ml_dtypes.uint4)
    actual = load_q4_0().run(d=blocks["d"][..., None], q=nibbles)["y"]
    assert actual.tobytes() == expected.tobytes()


@pytest.mark.thorough
def test_q4_0_claim_is_proved_and_swapped_nibbles_are_refuted():
    assert load_q4_0(expect=Q4_0_CLAIM).verify()
    assert load_q4_0(expect=Q4_0_CLAIM.replace("+ c // 16", "+ 1 - c // 16")).verify().verdict == "refuted"


@pytest.mark.parametrize("engine", ["interpreter", "fused"])
@pytest.mark.parametrize("target", COPY_BY_TARGET)
def test_one_access_spans_several_ports(target, engine):
    text, source, destination = COPY_BY_TARGET[target]
    program = isa_sim.assemble(
        text,
        target=target,
        in_=[f"a: u16 = [{source}]", f"b: u8[6] = [{source} + 2]"],
        out=[f"d: u16[2, 1] stride 4 = [{destination}]", f"q: u8[2, 2] stride 4 = [{destination} + 2]"],
        expect=[
            "d[0, 0] == a and d[1, 0] == b[2] + 256 * b[3]",
            "q[r, c] == b[4 * r + c] for r in [0, 1] for c in [0, 1]",
        ],
    )
    outputs = program.run(a=np.array([0x0201]), b=np.arange(3, 9)[None], engine=engine)
    expected = np.arange(1, 9, dtype=np.uint8).view([("d", "<u2", 1), ("q", "u1", 2)])
    assert {name: array[0].tolist() for name, array in outputs.items()} == {
        name: expected[name].tolist() for name in "dq"
    }
    assert program.verify()


def test_header_and_strided_array_share_a_pointer():
    program = assemble_ptx(
        "ld.u32 a, [p]; ld.u32 b, [p+16]; add.u32 a, a, b; st.u32 [p+20], a; st.u32 [p+12], b;",
        in_=["n: u32 = [p]", "x: u32[2, 1] stride 8 = [p + 2 * 4]"],
        out="y: u32[2, 1] stride 8 = [p + 12]",
        expect="y[0, 0] == x[1, 0] and y[1, 0] == (n + x[1, 0]) % 2 ** 32 and addr(y) == addr(n) + 12",
    )
    assert program.verify()
    assert program.run(n=np.array([5]), x=np.array([[[1], [2]]]))["y"].tolist() == [[[2], [7]]]


@pytest.mark.parametrize("offset", [0, 4, 12])
def test_store_outside_the_output_field_faults(offset):
    program = assemble_ptx(
        f"st.u32 [p+8], 1; st.u32 [p+{offset}], 1;",
        in_="x: u32 = [p]",
        out="y: u32 = [p + 8]",
        expect="y == 1",
    )
    assert "out-of-bounds 4-byte store" in program.verify().counterexample.message
    with pytest.raises(isa_sim.Error, match="writable only in y"):
        program.run(x=np.array([0]))


def test_gap_between_ports_is_unspecified():
    ports = {"in_": ["a: u16 = [p]", "b: u32 = [p + 4]"], "out": "y: u32"}
    assert assemble_ptx("ld.u32 y, [p];", **ports, expect="y & 0xffff == a").verify()
    program = assemble_ptx("ld.u32 y, [p];", **ports, expect="y == a")
    assert program.verify().verdict == "refuted"
    with pytest.warns(isa_sim.OpenValueWarning):
        program.run(a=np.array([1]), b=np.array([2]))


def test_compare_matches_ports_at_offsets():
    def load_reader(pointer_offset, load_offset):
        ports = {"in_": ["a: u32 = [p]", f"b: u32 = [p + {pointer_offset}]"], "out": "y: u32"}
        return assemble_ptx(f"ld.u32 y, [p+{load_offset}];", **ports)

    assert compare(load_reader(4, 4), load_reader(8, 8))
    assert compare(load_reader(4, 4), load_reader(8, 0)).verdict == "refuted"


@pytest.mark.thorough
def test_trace_names_the_element_of_each_field():
    text = str(load_q4_0().trace(steps=400))
    assert "d[1, 0]" in text and "q[1, 2..3]" in text


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (["a: u32 = [p]", "b: u32 = [p]"], "inputs `a` and `b` overlap"),
        (["a: u32 = [p]", "b: u32 = [p + 3]"], "inputs `a` and `b` overlap"),
        (["a: f16[9, 1] stride 18 = [p]", "b: u8[9, 17] stride 18 = [p + 2]"], "inputs `a` and `b` overlap"),
        (["a: f16[9, 1] stride 18 = [p]", "b: u8[9, 16] = [p + 2]"], "inputs `a` and `b` overlap"),
        (["a: u32 = [p + ]"], "expected `.POINTER . OFFSET.`"),
        (["a: u32 = [p + -2]"], "must be between 0 and"),
        (["a: u32 = [p + 2 ** 40]"], "too many bytes between the ports"),
        (["a: u32 = [p + 8] at 4"], "must be at least its offset"),
        (["a: u32 = [p] at 64", "b: u32 = [p + 4] at 64"], "differ in the address"),
    ],
)
def test_invalid_offsets_are_rejected(inputs, message):
    with pytest.raises(isa_sim.Error, match=message) as error_info:
        assemble_ptx("ld.u32 y, [p];", in_=inputs, out="y: u32")
    assert error_info.value.location


# ggml's block_q8_0. One warp quantizes each block of 32 elements.
Q8_0 = np.dtype([("d", "<f2", 1), ("qs", "i1", 32)])
QUANTIZE_Q8_0 = """
mov.u32 t, %tid.x; mov.u32 b, %ctaid.x; mad.lo.u32 j, b, 32, t; mad.wide.u32 p, j, 4, p;
ld.global.f32 v, [p]; abs.f32 m, v;
shfl.sync.bfly.b32 w, m, 16, 31, -1; max.f32 m, m, w; shfl.sync.bfly.b32 w, m, 8, 31, -1; max.f32 m, m, w;
shfl.sync.bfly.b32 w, m, 4, 31, -1; max.f32 m, m, w; shfl.sync.bfly.b32 w, m, 2, 31, -1; max.f32 m, m, w;
shfl.sync.bfly.b32 w, m, 1, 31, -1; max.f32 m, m, w;
div.rn.f32 m, m, 127.0; div.rn.f32 v, v, m; cvt.rni.s8.f32 q, v; cvt.rn.f16.f32 h, m;
mad.wide.u32 o, b, 34, o; setp.eq.u32 first, t, 0; @first st.global.b16 [o], h;
mad.wide.u32 o, t, 1, o; st.global.s8 [o+OFFSET], q;
"""


def load_q8_0(field_offset):
    return assemble_ptx(
        QUANTIZE_Q8_0.replace("OFFSET", str(field_offset)),
        launch="grid=2 block=32",
        in_="x: f32[2, 32] = [p]",
        out=["d: f16[2, 1] stride 34 = [o]", "q: s8[2, 32] stride 34 = [o + 2]"],
        assume="abs(x[r, c]) < inf for r in range(2) for c in range(32)",
        let="scale(r) = f32(max(abs(x[r, k]) for k in range(32)) / 127)",
        expect=[
            "d[r, 0] == f16(scale(r)) for r in range(2)",
            "q[r, c] == s8(f32(x[r, c] / scale(r)), saturate=True, nan=0) for r in [0, 1] for c in range(32)",
        ],
    )


def test_launch_stores_q8_0_blocks_like_numpy():
    x = np.random.default_rng(0).normal(size=(3, 2, 32)).astype(np.float32)
    scales, expected = np.abs(x).max(axis=2, keepdims=True) / np.float32(127), np.zeros((3, 2), Q8_0)
    expected["d"], expected["qs"] = scales, np.rint(x / scales)
    outputs = load_q8_0(2).run(x=x)
    assert (outputs["d"].tolist(), outputs["q"].tolist()) == (expected["d"].tolist(), expected["qs"].tolist())


@pytest.mark.thorough
def test_q8_0_launch_is_proved_and_a_wrong_field_offset_faults():
    assert load_q8_0(2).verify()
    message = load_q8_0(3).verify().counterexample.message
    assert message.startswith("thread 31 of block 1: out-of-bounds") and "address of d[2, 0]" in message


def test_launch_cannot_store_to_an_input_field():
    program = assemble_ptx(
        "mov.u32 t, %tid.x; mad.wide.u32 p, t, 8, p; ld.v2.u32 {a, _}, [p]; st.u32 [p+4], a; st.u32 [p], 0;",
        launch="block=2",
        in_="x: u32[2, 1] stride 8 = [p]",
        out="y: u32[2, 1] stride 8 = [p + 4]",
        expect="y[r, 0] == x[r, 0] for r in range(2)",
    )
    assert "the address of x[0, 0]" in program.verify().counterexample.message
    with pytest.raises(isa_sim.Error, match="writable only in y"):
        program.run(x=np.zeros((1, 2, 1), np.uint32))
