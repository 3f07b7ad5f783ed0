"""Tests the dot products against NumPy, and against results that rocjitsu recorded on gfx1100 and gfx1201."""

import numpy as np
import pytest
from amd_machine import run_assembly

import isa_sim

A, B, C = np.random.default_rng(0).integers(0, 1 << 32, (3, 512), np.uint32)
C[:256] = C[:256] % 4096 + np.repeat(np.uint32([0x7FFFF800, 0xFFFFF000]), 128)  # near the limits of `clamp`

# The rows are from ROCm/rocm-systems, emulation/rocjitsu/tests/fixtures/float_dot: a, b, c and the result.
RECORDED_RESULTS = {
    ("gfx1100", "v_dot2_f32_f16"): """
        c800c200 44004800 3f800000 c25c0001  3c003c00 3c003c00 c0000000 34000000
        4800c800 48004800 3f800000 3f7fffc0  3c00bc00 3c000000 00000000 3f7fffff
        3c003c00 3c000000 80000000 3f800001  3c003c00 3c003c00 ff812345 ffc12345
        3c007c01 3c003c00 00000000 ffc00a3d  3c007c00 3c000000 7fc12345 ffc00000
        fc007c00 3c003c00 00000000 ffc00000  80008000 3c003c00 00800000 00800000
        00000001 3c008001 00000000 a7880000  058ef3f3 2b241c4a b8eed486 c2886106
        cd6c4d6c 78af78af 00000000 bd000000  84950495 3d283d28 80000000 2c800000
        bc003c00 0001fbff 7f800000 7f800000  8000fc00 04013c00 00800000 ff800000""",
    ("gfx1100", "v_dot2_f32_bf16"): """
        3f804000 3f803f80 c0000000 3f800002  00800000 3f808000 00000001 00000000
        00000001 3f804980 00000000 00000000  00800080 3f003f00 00000000 00800000
        ff7f7f7f 7f7f7f7f 00000000 ff800000  f9e2d6b1 e2adf60c eddb846f 7f800000
        49b3fce2 573a122b 246a3c33 61820e00  c395629b d9633359 dc60025c 5d504185
        ce354e35 7bfd7bfd 00000000 fe000000  afb72fb7 0d170d17 00000000 00000000
        35b3b5b3 c398c398 80000000 2d800000  7f800081 80000081 ff9a5ce2 ffc00000""",
    ("gfx1201", "v_dot2_f32_f16"): """
        c800c200 44004800 3f800000 c25c0000  3c003c00 3c003c00 c0000000 00000000
        00000001 3c008001 00000000 a7800000  058ef3f3 2b241c4a b8eed486 c2886106
        84950495 3d283d28 80000000 00000000  7c007e01 00003c00 7fc12345 ffc00a3d""",
    ("gfx1201", "v_dot2_f32_bf16"): """
        00800000 3f808000 00000001 00800001  00000001 3f804980 00000000 07000000
        ff7f7f7f 7f7f7f7f 00000000 00000000  c395629b d9633359 dc60025c 5d504184
        2061bc39 96b40093 0056dd77 00553463  37d6ba90 8901852c 80800007 81674c04
        08e7393d b7d307aa 80800005 8006c205  0364bc8c 3c468385 807ffffe 0069a402
        8129061c bfaab964 007ffffd 017db7fe  afebac5f 8fe594b6 80800002 0198d0e0
        a5e88082 9b613ea3 00800002 01e18f40  2dd81116 924aaedf 807ffffa 81568cfd""",
    ("gfx1201", "v_dot4_f32_fp8_fp8"): """
        00000000 38383838 80000000 00000000  7f7f7f7f 00000000 7fa12345 ffc00a3d
        7c7c7c7c 00000000 7fa12345 7fe12345  8ce4e56e 196c840a b45d9f7c c58feb44
        95cff4cc 019e6d87 49f39990 49f12997  491f743c 548c59f0 29f4f309 454f5ff4""",
    ("gfx1201", "v_dot4_f32_bf8_fp8"): """
        7c7c7c7c 00000000 7fa12345 ffc00a3d  faa13c0c 793a811c 0a3ba790 cb580001
        eccb224a 98c6e76b c15f0abe 44a84b6a  152852f6 f1a534ed b02f5151 4a1c008f""",
    ("gfx1201", "v_dot4_f32_bf8_bf8"): """
        152852f6 f1a534ed b02f5151 4cefffff  8ce4e56e 196c840a b45d9f7c ca7ffffd
        1ee3f168 7916e0ef 04611f2a cb0fff12  c532e112 bb0d5eda 0a14c091 c86ffef1""",
}


def unpack_integers(words, type_name):
    width = int(type_name[1:])
    elements = words[:, None].astype(np.int64) >> np.arange(0, 32, width) & (1 << width) - 1
    return elements - (elements >> width - 1 << width) * (type_name[0] == "s")


@pytest.mark.parametrize(
    ("target", "text", "types"),
    [
        ("gfx90a", "v_dot2_i32_i16 v2, v0, v1, v2 clamp", "s16 s16 s32"),
        ("gfx942", "v_dot2_u32_u16 v2, v0, v1, v2", "u16 u16 u32"),
        ("gfx942", "v_dot4_i32_i8 v2, v0, v1, v2 clamp", "s8 s8 s32"),
        ("gfx950", "v_dot8c_i32_i4 v2, v0, v1", "s4 s4 s32"),
        ("gfx1100", "v_dot4_u32_u8 v2, v0, v1, v2 clamp", "u8 u8 u32"),
        ("gfx1201", "v_dot4_i32_iu8 v2, v0, v1, v2 neg_lo:[0,1,0] clamp", "u8 s8 s32"),
        ("gfx1250", "v_dot8_i32_iu4 v2, v0, v1, v2 neg_lo:[1,0,0]", "s4 u4 s32"),
    ],
)
def test_integer_dot_product_matches_numpy(target, text, types):
    a, b, c = map(unpack_integers, (A, B, C), types.split())
    expected = (a * b).sum(axis=1) + c[:, 0]
    if "clamp" in text:
        limits = np.iinfo(np.int32 if types.endswith("s32") else np.uint32)
        assert (expected > limits.max).any()
        expected = expected.clip(limits.min, limits.max)
    actual = run_assembly(target, text, ["v2"], v0=A, v1=B, v2=C)["v2"]
    assert actual.tolist() == expected.astype(np.uint32).tolist()


@pytest.mark.thorough
@pytest.mark.parametrize(("target", "mnemonic"), RECORDED_RESULTS)
def test_float_dot_product_matches_device_results(target, mnemonic):
    words = [int(word, 16) for word in RECORDED_RESULTS[target, mnemonic].split()]
    a, b, c, expected = np.reshape(words, (-1, 4)).T
    actual = run_assembly(target, f"{mnemonic} v3, v0, v1, v2", ["v3"], v0=a, v1=b, v2=c)["v3"]
    assert actual.tolist() == expected.tolist()


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("target", "claim", "is_proved"),
    [
        ("gfx1201", "y == 55", True),
        ("gfx1100", "y == 55", False),
        ("gfx942", "y == 55", False),
        ("gfx942", "abs(y - 55) < 2 ** -14", True),
        ("gfx1151", "bits(y) == 0x425c0001", False),
        ("gfx1151", "abs(y - 55) < 2 ** -14", True),
    ],
)
def test_float_dot_product_is_exact_only_on_measured_targets(target, claim, is_proved):
    program = isa_sim.assemble(
        "v_dot2_f32_f16 v2, v0, v1, -1.0",
        target=target,
        set=["v0 = 0x48004200", "v1 = 0x44004800"],
        out="y: f32 = v2",
        expect=claim,
    )
    assert program.verify().verdict == ("proved" if is_proved else "refuted")


def test_inline_constant_in_packed_factor_is_rejected():
    with pytest.raises(isa_sim.Error, match=r"constant 1\.0 in packed operand `a` is undocumented"):
        isa_sim.assemble("v_dot2c_f32_f16 v0, 1.0, v1", target="gfx942")
