"""Compares the unscaled arithmetic instructions with NumPy, ml_dtypes and gfloat, in each MODE."""

import gfloat
import ml_dtypes
import numpy as np
import pytest
from amd_machine import run_assembly
from gfloat import formats

import isa_sim
from isa_sim.numbers.formats import F16, F32
from isa_sim.verifier.sampling import generate_corner_cases

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy warns on NaN and overflow
RNG, ROW_COUNT = np.random.default_rng(0), 4096
A, B, C = (generate_corner_cases(32, F32, ROW_COUNT, RNG).astype(np.uint32) for _ in range(3))
X, Y, Z = (word.view(np.float32) for word in (A, B, C))
F16_ENCODINGS = generate_corner_cases(16, F16, 3 * ROW_COUNT, RNG).astype(np.uint16).reshape(3, ROW_COUNT)
P, Q, R = RNG.integers(0, 1 << 32, (3, ROW_COUNT), np.uint32) >> RNG.choice(
    np.uint32([0, 0, 8, 27]), (3, ROW_COUNT)
)
ROUNDING_DIRECTIONS = ["TiesToEven", "TowardPositive", "TowardNegative", "TowardZero"]


def assert_identical_values(actual, expected):
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    assert (np.signbit(actual) == np.signbit(expected))[~np.isnan(expected)].all()


def to_s32(word):
    return (word + 2**31) % 2**32 - 2**31


def to_s16(word):
    return (word + 2**15) % 2**16 - 2**15


def permute_bytes(a, b, c):
    data = [(a << 32 | b) >> 8 * k & 255 for k in range(8)]
    data += [255 * (data[k] >> 7) for k in (1, 3, 5, 7)] + [0] + [255] * 243
    return sum(data[c >> 8 * k & 15] << 8 * k for k in range(4))


def extract_signed_field(a, b, c):
    field = to_s32(a) >> b % 32 & (1 << c % 32) - 1
    return field - (2 << c % 32 - 1) * (field >> c % 32 - 1) if c % 32 else 0


INTEGER_REFERENCES = {
    "v_and_b32 v3, 0x0f0f0f0f, v2\nv_perm_b32 v3, v0, v1, v3": permute_bytes,
    "v_bfe_u32 v3, v0, v1, v2": lambda a, b, c: a >> b % 32 & (1 << c % 32) - 1,
    "v_bfe_i32 v3, v0, v1, v2": extract_signed_field,
    "v_bfi_b32 v3, v0, v1, v2": lambda a, b, c: a & b | ~a & c,
    "v_bfm_b32 v3, v0, v1": lambda a, b, c: (1 << a % 32) - 1 << b % 32,
    "v_alignbit_b32 v3, v0, v1, v2": lambda a, b, c: (a << 32 | b) >> c % 32,
    "v_alignbyte_b32 v3, v0, v1, v2": lambda a, b, c: (a << 32 | b) >> c % 4 * 8,
    "v_bitop3_b32 v3, v0, v1, v2 bitop3:(0xf0 & ~0xcc ^ 0xaa)": lambda a, b, c: a & ~b ^ c,
    "v_xnor_b32 v3, v0, v1": lambda a, b, c: ~(a ^ b),
    "v_ashrrev_i32 v3, v0, v1": lambda a, b, c: to_s32(b) >> a % 32,
    "v_lshl_or_b32 v3, v0, v1, v2": lambda a, b, c: a << b % 32 | c,
    "v_add_lshl_u32 v3, v0, v1, v2": lambda a, b, c: a + b << c % 32,
    "v_xad_u32 v3, v0, v1, v2": lambda a, b, c: (a ^ b) + c,
    "v_subrev_u32 v3, v0, v1 clamp": lambda a, b, c: max(b - a, 0),
    "v_add_i32 v3, v0, v1 clamp": lambda a, b, c: min(max(to_s32(a) + to_s32(b), -(2**31)), 2**31 - 1),
    "v_mul_hi_i32 v3, v0, v1": lambda a, b, c: to_s32(a) * to_s32(b) >> 32,
    "v_mad_i32_i24 v3, v0, v1, v2": lambda a, b, c: (to_s32(a << 8) >> 8) * (to_s32(b << 8) >> 8) + c,
    "v_med3_i32 v3, v0, v1, v2": lambda *words: sorted(map(to_s32, words))[1],
    "v_med3_u32 v3, v0, v1, v2": lambda *words: sorted(words)[1],
    "v_ffbl_b32 v3, v0": lambda a, b, c: (a & -a).bit_length() - 1,
    "v_bcnt_u32_b32 v3, v0, v1": lambda a, b, c: a.bit_count() + b,
    "v_sub_co_u32 v3, vcc, v0, v1\nv_subb_co_u32 v3, vcc, v2, v1, vcc": lambda a, b, c: c - b - (a < b),
    "v_pk_ashrrev_i16 v3, v0, v1 op_sel:[0,1] op_sel_hi:[1,0]": lambda a, b, c: (
        to_s16(b >> 16) >> a % 16 & 0xFFFF | to_s16(b) >> (a >> 16) % 16 << 16
    ),
    "v_mov_b32 v3, v2\nv_add_u16 v3, v0, v1": lambda a, b, c: a + b & 0xFFFF,
    "v_mov_b32 v3, v2\nv_add_i16 v3, v0, v1 op_sel:[1,0,1]": lambda a, b, c: (a >> 16) + b << 16 | c & 0xFFFF,
    "v_add_u32 v3, sext(v0), v1 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_2 src1_sel:WORD_1": (
        lambda a, b, c: to_s16((a >> 16) + (b >> 16) << 8)
    ),
    "v_xor_b32 v3, sext(v0), v1 src0_sel:BYTE_3": lambda a, b, c: to_s32(a) >> 24 ^ b,
}


@pytest.mark.parametrize("text", INTEGER_REFERENCES)
def test_integer_instruction_matches_python(text):
    expected = [
        INTEGER_REFERENCES[text](*row) % 2**32 for row in zip(P.tolist(), Q.tolist(), R.tolist(), strict=True)
    ]
    assert run_assembly("gfx950", text, ["v3"], v0=P, v1=Q, v2=R)["v3"].tolist() == expected


def test_gfx12_preserves_unwritten_register_half():
    assert (
        run_assembly("gfx1201", "v_add_f16 v0, 1.0, v1", ["v0"], v0=0xABCD0000, v1=0x3C00)["v0"] == 0xABCD4000
    )
    assert (
        run_assembly("gfx1201", "v_add_f16 v0.h, 1.0, v1.h", ["v0"], v0=0xABCD, v1=0x3C000000)["v0"]
        == 0x4000ABCD
    )


FLOAT_REFERENCES = {
    "v_add_f32 v3, v0, -|v1|": lambda: X - np.abs(Y),
    "v_subrev_f32 v3, v0, v1": lambda: Y - X,
    "v_mul_f32 v3, v0, v1": lambda: X * Y,
    "v_add_f32 v3, v0, v1 clamp": lambda: np.nan_to_num(X + Y).clip(0, 1) + 0,
    "v_rndne_f32 v3, v0": lambda: np.rint(X),
    "v_floor_f32 v3, v0": lambda: np.floor(X),
    "v_ceil_f32 v3, v0": lambda: np.ceil(X),
    "v_trunc_f32 v3, v0": lambda: np.trunc(X),
    "v_cvt_f32_i32 v3, v0": lambda: A.view(np.int32).astype(np.float32),
    "v_cvt_f32_u32 v3, v0": lambda: A.astype(np.float32),
    "v_ashrrev_i32 v1, 22, v1\nv_ldexp_f32 v3, v0, v1": lambda: np.ldexp(X, B.view(np.int32) >> 22),
    "v_cvt_f16_f32 v0, v0\nv_cvt_f32_f16 v3, v0": lambda: X.astype(np.float16),
    "v_cvt_pk_bf16_f32 v0, v0, v1\nv_cvt_f32_bf16 v3, v0": lambda: X.astype(ml_dtypes.bfloat16),
    "v_cmp_nge_f32 vcc_lo, v0, v1\nv_cndmask_b32 v3, v2, -v0, vcc_lo": lambda: np.where(X >= Y, Z, -X),
    "v_cmp_class_f32 vcc_lo, v0, 0x114\nv_cndmask_b32 v3, 0, 1.0, vcc_lo": lambda: (
        np.isneginf(X) | (X < 0) & (X > -(2.0**-126)) | (X >= 2.0**-126) & (np.inf > X)
    ),
    "v_frexp_mant_f32 v3, v0": lambda: np.frexp(X)[0],
    "v_cvt_f64_i32 v[4:5], v0\nv_cvt_f32_f64 v3, v[4:5]": lambda: A.view(np.int32).astype(np.float32),
    "v_frexp_exp_i32_f32 v0, v0\nv_cvt_f32_i32 v3, v0": lambda: np.frexp(X)[1] * np.isfinite(X),
}


@pytest.mark.parametrize("text", FLOAT_REFERENCES)
def test_float_instruction_matches_numpy(text):
    assert_identical_values(
        run_assembly("gfx1250", text, ["v3"], v0=A, v1=B, v2=C)["v3"].view(np.float32),
        FLOAT_REFERENCES[text](),
    )


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("v_max_f32 v3, v0, v1", np.fmax),
        ("v_min_num_f32 v3, v0, v1", np.fmin),
        ("v_maximum_f32 v3, v0, v1", np.maximum),
    ],
)
def test_min_and_max_match_numpy(text, reference):
    # The host's result for a signaling NaN can differ, so the reference receives quiet NaNs.
    x, y = (np.where(np.isnan(values), np.nan, values) for values in (X, Y))
    np.testing.assert_array_equal(
        run_assembly("gfx1201", text, ["v3"], v0=A, v1=B)["v3"].view(np.float32), reference(x, y)
    )


@pytest.mark.parametrize(("mode", "direction"), list(enumerate(ROUNDING_DIRECTIONS)))
def test_f32_and_f16_use_separate_rounding_mode_fields(mode, direction):
    rounding_mode, (a, b, c) = gfloat.RoundMode[direction], F16_ENCODINGS.view(np.float16).astype(np.float64)
    text = f"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), {mode}\nv_mul_f32 v3, v0, v1\nv_cvt_f16_f32 v4, v0"
    actual = run_assembly("gfx942", text, ["v3", "v4"], v0=A, v1=B)
    assert_identical_values(
        actual["v3"].view(np.float32),
        gfloat.round_ndarray(formats.format_info_binary32, X * Y.astype(float), rounding_mode),
    )
    assert_identical_values(actual["v4"].astype(np.uint16).view(np.float16), X.astype(np.float16))

    sources = dict(zip(("v0", "v1", "v2"), F16_ENCODINGS, strict=True))
    actual = run_assembly(
        "gfx1201", f"s_round_mode {mode << 2}\nv_pk_fma_f16 v3, v0, v1, v2", ["v3"], **sources
    )["v3"]
    is_exact = ~np.isfinite(c) | ~np.isfinite(a * b) | ((a * b + c) - a * b == c) & ((a * b + c) - c == a * b)
    expected = gfloat.round_ndarray(formats.format_info_binary16, a * b + c, rounding_mode)
    np.testing.assert_array_equal(actual.astype(np.uint16).view(np.float16)[is_exact], expected[is_exact])


@pytest.mark.parametrize(
    ("denormal_mode", "expected"), [(3, [0x800000, 0x200000]), (2, [0, 0]), (1, [0x800000, 0]), (0, [0, 0])]
)
def test_denormal_mode_controls_flushing(denormal_mode, expected):
    text = "v_mul_f32 v1, 2.0, v0\nv_mul_f32 v2, 0.5, v0"
    actual = run_assembly("gfx950", text, ["v1", "v2"], [f"MODE.FP_DENORM = {denormal_mode}"], v0=0x400000)
    assert [actual["v1"][0], actual["v2"][0]] == expected


def test_fp16_ovfl_clamps_overflow_and_preserves_infinity():
    actual = run_assembly(
        "gfx942", "v_mul_f16 v0, 2.0, v0", ["v0"], ["MODE.FP16_OVFL = 1"], v0=[0xFBFF, 0x7C00]
    )
    assert actual["v0"].tolist() == [0xFBFF, 0x7C00]


@pytest.mark.parametrize(
    ("target", "settings", "expected"),
    [("gfx950", [], 0x7FC00001), ("gfx950", ["MODE.IEEE = 0"], 0x3F800000), ("gfx1201", [], 0x3F800000)],
)
def test_med3_propagates_signaling_nan_only_in_ieee_mode(target, settings, expected):
    assert (
        run_assembly(target, "v_med3_f32 v0, 1.0, 2.0, v0", ["v0"], settings, v0=0x7F800001)["v0"] == expected
    )


@pytest.mark.parametrize(
    ("target", "name", "dtype"),
    [
        ("gfx942", "fp8", ml_dtypes.float8_e4m3fnuz),
        ("gfx942", "bf8", ml_dtypes.float8_e5m2fnuz),
        ("gfx950", "fp8", ml_dtypes.float8_e4m3fn),
        ("gfx1201", "bf8", ml_dtypes.float8_e5m2),
    ],
)
def test_unscaled_fp8_conversion_matches_ml_dtypes(target, name, dtype):
    actual = run_assembly(target, f"v_cvt_pk_{name}_f32 v1, v0, v0", ["v1"], v0=A, v1=0)["v1"]
    assert_identical_values(actual.astype(np.uint8).view(dtype), X.astype(dtype))
    encodings = np.arange(256, dtype=np.uint8)
    assert_identical_values(
        run_assembly(target, f"v_cvt_f32_{name} v0, v0", ["v0"], v0=encodings)["v0"].view(np.float32),
        encodings.view(dtype),
    )


@pytest.mark.parametrize(("name", "expected"), [("fp8", 0x7EFF), ("bf8", 0x7BFE)])
def test_gfx1250_scaled_conversion_maps_infinity_to_nan_under_fp16_ovfl(name, expected):
    text = f"v_cvt_scalef32_pk8_{name}_f32 v[8:9], v[0:7], 1.0"
    actual = run_assembly("gfx1250", text, ["v8"], ["MODE.FP16_OVFL = 1"], v0=0xFF800000, v1=0x7F000000)
    assert actual["v8"] & 0xFFFF == expected


def test_nan_result_bits_are_unspecified():
    ports = {"target": "gfx950", "in_": "x: f32 = v0", "out": "y: f32 = v0", "assume": "isnan(x)"}
    assert isa_sim.assemble("v_mul_f32 v0, 2.0, v0", expect="isnan(y)", **ports).verify()
    assert not isa_sim.assemble("v_mul_f32 v0, 2.0, v0", expect="signbit(y) == signbit(x)", **ports).verify()


@pytest.mark.parametrize(
    ("text", "claim", "is_valid"),
    [
        ("v_cvt_f32_f16 v0, v0", "y == f32(x * s)", True),
        ("v_cvt_f32_f16 v0, v0 clamp", "y == f32(x * s)", False),
        ("v_cvt_f32_f16 v0, v0\nv_xor_b32 v0, 1, v0", "y == f32(x * s)", False),
        ("s_denorm_mode 3\nv_cvt_f32_f16 v0, v0", "y == f32(x * s)", False),
        ("v_cvt_f32_u32 v0, v2", "y == f32(n * s)", False),
    ],
)
def test_widened_value_simplifies_to_source_only_if_equal(text, claim, is_valid):
    ports = {"in_": ["x: f16 = v0", "s: f32 = v1", "n: u32 = v2"], "out": "y: f32 = v0"}
    program = isa_sim.assemble(f"{text}\nv_mul_f32 v0, v0, v1", target="gfx1201", expect=claim, **ports)
    assert program.verify().verdict == ("proved" if is_valid else "refuted")
