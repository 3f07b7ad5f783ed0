"""The instructions and directives that current compilers emit, and those that PTX 9.1 to 9.4 added."""

from collections import defaultdict
from pathlib import Path

import gfloat
import ml_dtypes
import numpy as np
import pytest
from gfloat import formats as gfloat_formats
from support.ptxas import DECLARATIONS

import isa_sim

FORMS_PATH = Path(__file__).parents[2] / "data" / "ptxas_forms" / "forms.txt"
NARROW_DTYPES = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
}
# The manual does not define their results.
UNKNOWN_FORMS = {
    *(f"cvt.{rounding}.pzo.{dtype}.f32" for rounding in ("rm", "rp") for dtype in ("f16", "bf16")),
    *(f"{op}.{dtype}.f32x2.f32x2" for op in ("add", "sub") for dtype in ("ftz.f16x2", "bf16x2")),
    "mul.f16x2.f16x2.bf16x2",
    "mul.bf16x2.bf16x2.f16x2",
    "ld.mmio.relaxed.sys.global.b32",
}


def run_instruction(text, target, result_width, **inputs):
    """Return the encodings of `d` after `text`, whose other registers hold the arrays `inputs`."""
    ports = [f"{name}: b{8 * values.itemsize}" for name, values in inputs.items()]
    return isa_sim.assemble(text, target=target, in_=ports, out=f"d: b{result_width}").run(**inputs)["d"]


def test_no_form_that_ptxas_accepts_is_called_illegal():
    lines_by_target, unknown_mnemonics = defaultdict(list), set()
    for line in FORMS_PATH.read_text().splitlines():
        instruction, target = line.split("  // ")
        if (mnemonic := instruction.split()[0]) in UNKNOWN_FORMS:
            unknown_mnemonics.add(mnemonic)
            with pytest.raises(isa_sim.Error, match="cannot be emulated: its result is unknown, because"):
                isa_sim.assemble(DECLARATIONS + instruction, target=target)
        else:
            lines_by_target[target].append(instruction)
    step_count = sum(
        len(isa_sim.assemble("\n".join([DECLARATIONS, *lines]), target=target, launch="block=32").code.steps)
        for target, lines in lines_by_target.items()
    )
    assert (unknown_mnemonics, step_count) == (UNKNOWN_FORMS, 504)


@pytest.mark.parametrize(
    ("line", "target", "message"),
    [
        ("mul.f32x2 r64_0, r64_1, r64_2;", "sm_90", "sm_90 does not support"),
        ("cvt.rn.pzo.f16.f32 r16_0, r32_1;", "sm_120a", "sm_120a does not support"),
        ("cvt.rn.bf16x2.s2f6x2 r32_0, r16_1;", "sm_100f", "sm_100f does not support"),
        ("ld.global.L2::cache_hint.b32 r32_0, [r64_0], r64_1;", "sm_75", "requires sm_80"),
        ("ld.global.L2::cache_hint.b32 r32_0, [r64_0], r32_1;", "sm_80", "`r32_1` is .b32"),
        ("ld.shared.L2::cache_hint.b32 r32_0, [r64_0], r64_1;", "sm_80", "does not accept the cache hint"),
        ("ld.global.L2::evict_first.b32 r32_0, [r64_0];", "sm_100", "requires a 256-bit access"),
        ("ld.global.L1::32B.L2::128B.b32 r32_0, [r64_0];", "sm_80", "mutually exclusive"),
        ("st.global.v2.b32 [r64_0], {r32_0, _};", "sm_100", "cannot be the sink"),
        ("applypriority.L2::evict_normal [r64_0], 64;", "sm_80", "must be one of 128, got 64"),
    ],
)
def test_line_that_ptxas_rejects_is_an_error(line, target, message):
    with pytest.raises(isa_sim.Error, match=message):
        isa_sim.assemble(DECLARATIONS + line, target=target)


@pytest.mark.parametrize(
    "line",
    [
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [r64_0, {r32_0, r32_1}], [r32_2];",
        "cp.async.bulk.commit_group;",
        "barrier.cluster.arrive;",
        "fence.proxy.alias;",
        "tcgen05.ld.sync.aligned.32x32b.x2.b32 {r32_0, r32_1}, [r32_2];",
        "prefetch.tensormap [r64_0];",
        "discard.global.L2 [r64_0], 128;",
        "vshl.u32.u32.u32.clamp r32_0, r32_1.b0, r32_2;",
    ],
)
def test_error_names_instruction_that_is_not_emulated(line):
    with pytest.raises(isa_sim.Error, match=f"`{line.rstrip(';').split()[0]}` cannot be emulated: "):
        isa_sim.assemble(DECLARATIONS + line, target="sm_100a")


@pytest.mark.parametrize(("claim", "verdict"), [("y == x", "proved"), ("status == 0", "refuted")])
def test_printf_changes_nothing_and_has_unspecified_result(claim, verdict):
    code = """.extern .func (.param .b32 result) vprintf (.param .b64 text, .param .b64 arguments);
        .param .b64 text; .param .b32 result; st.param.b64 [text], 0;
        mov.b32 y, x; call.uni (result), vprintf, (text, text); ld.param.b32 status, [result];"""
    program = isa_sim.assemble(
        code, target="sm_80", in_="x: u32", out=["y: u32", "status: u32"], expect=claim
    )
    assert program.verify().verdict == verdict


@pytest.mark.parametrize("name", NARROW_DTYPES)
def test_scaled_conversion_to_bf16_matches_ml_dtypes(name):
    dtype = NARROW_DTYPES[name]
    encoding_count = 1 << ml_dtypes.finfo(dtype).bits
    encodings, scales = (array.ravel().astype(np.uint8) for array in np.mgrid[:encoding_count, :256])
    with np.errstate(all="ignore"):
        exact = encodings.view(dtype).astype(float) * scales.view(ml_dtypes.float8_e8m0fnu).astype(float)
        expected = np.where(np.isnan(exact), 0x7FFF, exact.astype(ml_dtypes.bfloat16).view(np.uint16))
    pairs = encodings << 4 if name == "e2m1" else encodings.astype(np.uint16) << 8
    text = f"cvt.rn.scaled::n2::ue8m0.bf16x2.{name}x2 d, a, s;"
    actual = run_instruction(text, "sm_100f", 32, a=pairs, s=scales.astype(np.uint16) << 8)
    np.testing.assert_array_equal(actual, expected.astype(np.uint32) << 16)


@pytest.mark.parametrize("name", ["e4m3", "e2m1"])
def test_stochastic_conversion_of_four_values_matches_gfloat(name):
    rng, info = np.random.default_rng(0), getattr(gfloat_formats, f"format_info_ocp_{name}")
    values = (rng.normal(size=(4, 2000)) * 2.0 ** rng.integers(-10, 10, (4, 2000))).astype(np.float32)
    words = rng.integers(0, 1 << 32, 2000, dtype=np.uint32)
    byte_columns = words.view(np.uint8).reshape(-1, 4).astype(np.int64)
    expected, width = 0, info.k
    for index, row in enumerate(values):
        upper, lower = ([(3, 1), (2, 0)] if name == "e2m1" else [(3, 2), (1, 0)])[index // 2]
        random = byte_columns[:, upper] << 8 | byte_columns[:, lower]
        if index % 2 == 0:
            random = np.array([int(f"{half:016b}"[::-1], 2) for half in random])
        mode = gfloat.RoundMode.StochasticFastest
        rounded = gfloat.round_ndarray(info, row.astype(float), mode, True, random, 16)
        expected = expected << width | rounded.astype(NARROW_DTYPES[name]).view(np.uint8).astype(np.uint32)
    inputs = dict(zip("abef", values.view(np.uint32), strict=True))
    text = f"cvt.rs.satfinite.{name}x4.f32 d, {{a, b, e, f}}, r;"
    np.testing.assert_array_equal(run_instruction(text, "sm_100a", 4 * width, r=words, **inputs), expected)


def test_padding_bits_of_fp6_are_ignored():
    results = run_instruction("cvt.rn.f16x2.e2m3x2 d, a;", "sm_100a", 32, a=np.uint16([0x0829, 0xC8E9]))
    assert list(results) == [0x3C00BC80] * 2


# a * b + c is 2 ** -24 if it is fused, and 0 if the product is rounded. `p` prevents constant folding.
CANCELING_OPERANDS = """selp.b64 a, 0x3f8008003f800800, 0, p; mov.b64 b, a;
    selp.b64 c, 0xbf801000bf801000, 0, p;"""


@pytest.mark.parametrize(
    "code",
    [
        "mul.rn.f32x2 t, a, b; add.rn.f32x2 d, t, c;",
        "mul.rz.f32x2 t, a, b; add.rz.f32x2 d, c, t;",
        "mov.b64 k, 0x8000000080000000; fma.rn.f32x2 t, a, b, k; add.rn.f32x2 d, t, c;",
        "mov.b64 k, 0x3f8000003f800000; mul.rn.f32x2 t, a, b; fma.rn.f32x2 d, k, c, t;",
    ],
)
def test_proof_covers_fusion_of_f32x2_despite_rounding_modifier(code):
    """ptxas 13.0 compiles each `code` to one FFMA2, and ptxas 13.5 to two instructions."""

    def verify_claim(claim):
        clauses = {"target": "sm_100a", "in_": "p: b1", "out": "d: f32[2]", "expect": claim}
        return isa_sim.assemble(CANCELING_OPERANDS + code, **clauses).verify().verdict

    assert (verify_claim("d[i] == 0"), verify_claim("d[i] in [0, 2 ** -24]")) == ("refuted", "proved")


def test_f32x2_product_is_proved_to_be_rounded_once():
    code = "mul.rn.f32x2 t, a, b; mul.rn.f32x2 d, t, c;"
    inputs, claim = [f"{name}: f32[2]" for name in "abc"], "d[i] == f32(f32(a[i] * b[i]) * c[i])"
    program = isa_sim.assemble(code, target="sm_100a", in_=inputs, out="d: f32[2]", expect=claim)
    assert program.verify().verdict == "proved"


def test_claim_about_bits_of_cache_policy_is_refuted():
    code = "createpolicy.fractional.L2::evict_last.b64 d, 1.0;"
    assert isa_sim.assemble(code, target="sm_80", out="d: u64", expect="d == 0").verify().verdict == "refuted"


@pytest.mark.parametrize(("offset", "verdict"), [(0, "proved"), (16, "refuted")])
def test_vector_store_skips_sinks_and_requires_alignment(offset, verdict):
    code = f""".global .align 32 .b64 t[8] = {{1, 2, 3, 4, 5, 6, 7, 8}};
        st.global.L2::evict_last.v4.b64 [t + {offset}], {{_, 9, _, 10}};
        ld.global.v4.b64 {{a, b, c, e}}, [t];"""
    claim = "y[i] == [1, 9, 3, 10][i]"
    report = isa_sim.assemble(code, target="sm_100", out="y: u64[4] = a, b, c, e", expect=claim).verify()
    assert report.verdict == verdict and ("not a multiple of 32" in str(report)) == (offset != 0)


MODULE_WITH_DIRECTIVES = """.version 9.4
.target sm_90
.address_size 64
.visible .entry kernel(.param .u64 .ptr .global .align 1 p, .param .u32 n) .language "ptx", "cuda c++", 0x7
{
  .reg .b32 r; .reg .b64 a;
  .loc 1 2 3
  .loc_intermediate 2 4 5
  ld.param::entry.u64 a, [p];
  ld.param::entry.u32 r, [n];
  griddepcontrol.wait;
  st.global.b32 [ a + 0 ], { r };
  ret;
}
.file 1 "kernel.cu"
.file 2 "kernel.ir"
.nv_intermediate_source_section { .code_block { .ir_name: "TileIR" .sourceFileName: 2
  .source_begin
    entry @kernel() { " /* .entry
  .source_end
} }
"""


def test_source_language_and_intermediate_source_are_ignored():
    clauses = {"in_": "x: u32 = arg1", "out": "y: u32 = [arg0]"}
    assert isa_sim.assemble(MODULE_WITH_DIRECTIVES, **clauses).run(x=[7])["y"][0] == 7
    with pytest.raises(isa_sim.Error, match=r"`\.language` requires PTX ISA 9\.3"):
        isa_sim.assemble(MODULE_WITH_DIRECTIVES.replace("9.4", "9.2"), **clauses)


def test_format_clause_can_redefine_ue5m3():
    clauses = {"target": "sm_80", "out": "d: u8", "expect": "d == bits(ue5m3(1))"}
    custom_format = 'ue5m3 = float(exponent=5, mantissa=3, bias=1, specials="none", signed=False)'
    assert isa_sim.assemble("cvt.u8.u32 d, 0x78;", **clauses).verify().verdict == "proved"
    assert isa_sim.assemble("cvt.u8.u32 d, 8;", format=custom_format, **clauses).verify().verdict == "proved"
