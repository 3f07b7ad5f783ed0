"""Tests how MODE and the wave size are derived from the file and from the target."""

import numpy as np
import pytest
from random_functions import CLANG, compile_source

import isa_sim

HALVE_CLAUSES = {"entry": "halve", "in_": "x: f32 = v0", "out": "y: f32 = v0", "expect": "y == f32(x / 2)"}
PRESERVE_DENORMALS, FLUSH_DENORMALS = ".amdhsa_float_denorm_mode_32 3", ".amdhsa_float_denorm_mode_32 0"
LANE_INDEX = "v_mbcnt_lo_u32_b32 v0, -1, 0\nv_mbcnt_hi_u32_b32 v0, -1, v0"


def format_function(name, body):
    return f".text\n.type {name},@function\n{name}:\n{body}\ns_setpc_b64 s[30:31]\n.size {name}, 4\n"


def format_call(callee):
    return f"s_add_u32 s0, s0, {callee}@rel32@lo+4\ns_swappc_b64 s[30:31], s[0:1]"


def format_kernel(name, directives, body="s_endpgm"):
    return format_function(name, body) + f".amdhsa_kernel {name}\n{directives}\n.end_amdhsa_kernel\n"


def verify_halve(*definitions, **clauses):
    text = "".join([format_function("halve", "v_mul_f32 v0, 0.5, v0"), *definitions])
    return isa_sim.assemble(text, **{"target": "gfx950"} | HALVE_CLAUSES | clauses).verify()


@pytest.mark.parametrize(
    ("definitions", "verdict"),
    [
        ([], "proved"),
        ([format_kernel("k", PRESERVE_DENORMALS)], "proved"),
        ([format_kernel("k", FLUSH_DENORMALS)], "refuted"),
        ([format_kernel("k", "")], "refuted"),  # the assembler's default is to flush
        ([format_kernel("k", f"{PRESERVE_DENORMALS}\n.amdhsa_float_round_mode_32 1 + 2")], "refuted"),
        ([format_kernel("k", f"{PRESERVE_DENORMALS}\n.amdhsa_float_round_mode_16_64 3")], "proved"),
        ([format_function("k", "s_endpgm"), "; FloatMode: 192\n"], "refuted"),
        ([format_kernel("k", PRESERVE_DENORMALS), "; FloatMode: 192\n"], "proved"),
        (
            [
                format_kernel("a", PRESERVE_DENORMALS, format_call("halve")),
                format_kernel("b", FLUSH_DENORMALS),
            ],
            "proved",
        ),
        (
            [
                format_kernel("a", PRESERVE_DENORMALS),
                format_kernel("b", FLUSH_DENORMALS, format_call("outer")),
                format_function("outer", format_call("halve")),
            ],
            "refuted",
        ),
    ],
)
def test_mode_comes_from_the_kernels_that_can_call_the_entry(definitions, verdict):
    assert verify_halve(*definitions).verdict == verdict


@pytest.mark.parametrize(
    ("first_body", "second_body"),
    [
        ("s_endpgm", "s_endpgm"),
        (format_call("halve"), format_call("halve")),
        (format_call("halve"), "s_swappc_b64 s[30:31], s[0:1]"),
    ],
)
def test_conflicting_kernels_are_an_error_until_a_clause_sets_the_field(first_body, second_body):
    definitions = (
        format_kernel("a", PRESERVE_DENORMALS, first_body),
        format_kernel("b", FLUSH_DENORMALS, second_body),
    )
    with pytest.raises(isa_sim.Error, match=r"conflicting values(?s:.*)`set MODE.FP_DENORM = VALUE`"):
        verify_halve(*definitions, set="MODE.FP_ROUND = 0")
    assert verify_halve(*definitions, set="MODE.FP_DENORM = 15")
    assert verify_halve(*definitions, set="MODE[5:4] = 0").verdict == "refuted"


def test_verdict_names_mode_and_wave_size():
    directives = f"{PRESERVE_DENORMALS}\n.amdhsa_ieee_mode 0\n.amdhsa_fp16_overflow 1"
    assert verify_halve(format_kernel("k", directives), set="MODE.FP_ROUND = 0").notes == [
        "with MODE.FP_ROUND = 0",
        "with wave64 and MODE (from kernel k): FP_DENORM = 15, DX10_CLAMP = 1, IEEE = 0, FP16_OVFL = 1",
    ]


def verify_lane_bound(target, *definitions):
    text = "".join([format_function("f", LANE_INDEX), *definitions])
    return isa_sim.assemble(text, target=target, entry="f", out="y: u32 = v0", expect="y < 32").verify()


WAVE32, WAVE64 = (
    format_kernel(f"k{size}", f".amdhsa_wavefront_size32 {int(size == 32)}") for size in (32, 64)
)
METADATA = (
    ".amdgpu_metadata\namdhsa.kernels:\n  - {.name: k32, .wavefront_size: 64}\n\t.end_amdgpu_metadata\n"
)


@pytest.mark.parametrize(
    ("target", "definitions", "wave_size"),
    [
        ("gfx1201", [], 32),
        ("gfx1201:wave64", [], 64),
        ("gfx1200", [WAVE64], 64),
        ("gfx1201", [METADATA], 64),
        ("gfx1201:wave32", [WAVE32, WAVE64], 32),
        ("gfx1201:wave64", [WAVE32, WAVE64], 64),
        ("gfx942:wave64", [], 64),
    ],
)
def test_wave_size_comes_from_the_target_or_the_file(target, definitions, wave_size):
    report = verify_lane_bound(target, *definitions)
    assert report.verdict == ("proved" if wave_size == 32 else "refuted")
    assert report.notes[0].startswith(f"with wave{wave_size} ")


@pytest.mark.parametrize(
    ("target", "definitions", "message"),
    [
        ("gfx1201", [WAVE32, WAVE64], "conflicting values for the wave size(?s:.*)`gfx1201:wave64`"),
        ("gfx1201", [WAVE32, METADATA], "conflicting values for the wave size"),
        ("gfx1201:wave64", [WAVE32], "`k32` is wave32, but the target is gfx1201:wave64"),
        ("gfx1250", [WAVE64], "gfx1250 does not support wave64"),
        ("gfx942:wave32", [], "unknown target"),
        ("gfx1201", [format_kernel("k", ".amdhsa_float_round_mode_32 4")], "from 0 to 3, got 4"),
    ],
)
def test_invalid_descriptor_or_target_is_an_error(target, definitions, message):
    with pytest.raises(isa_sim.Error, match=message):
        verify_lane_bound(target, *definitions)


@pytest.mark.parametrize(
    ("text", "claim"),
    [
        ("v_cmp_lt_u32 vcc, 3, v0\nv_mov_b32 v1, vcc_hi", "y >> 31 == at(x > 3, 63)"),
        (
            "v_mov_b32 v1, 0\nv_cmp_lt_u32 vcc, 3, v0\ns_and_saveexec_b64 s[0:1], vcc\nv_mov_b32 v1, 1",
            "y == (x > 3)",
        ),
        ("v_permlanex16_b32 v1, v0, 0, 0", "y == at(x, lane & 48 ^ 16)"),
        ("v_permlane64_b32 v1, v0", "y == at(x, lane ^ 32)"),
        ("v_mov_b32 v2, 160\nds_bpermute_b32 v1, v2, v0\ns_wait_dscnt 0", "y == at(x, 40)"),
    ],
)
def test_wave64_on_rdna4_has_64_lanes(text, claim):
    ports = {"in_": "x: u32 = v0", "out": "y: u32 = v1"}
    assert isa_sim.assemble(text, target="gfx1201:wave64", expect=claim, **ports).verify()


@pytest.mark.parametrize(
    ("target", "text", "message"),
    [
        ("gfx1201", "v_cmp_lt_u32 vcc, 3, v0", "use the target `gfx1201:wave64`"),
        ("gfx1201:wave64", "v_dual_mov_b32 v0, v2 :: v_dual_mov_b32 v1, v3", "require wave32"),
        ("gfx1201:wave64", "v_cmp_lt_u32 s[0:1], s0, v0", "unpredictable"),
    ],
)
def test_instruction_for_the_other_wave_size_is_an_error(target, text, message):
    with pytest.raises(isa_sim.Error, match=message):
        isa_sim.assemble(text, target=target)


@pytest.mark.skipif(not CLANG, reason="needs clang-22")
def test_wave64_output_of_clang_runs_without_a_target():
    source = """
        __attribute__((noinline)) unsigned count(unsigned x) {
          unsigned steps = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
          for (; x > 1; x = x * 3 >> 2) steps++;
          return steps;
        }
        __attribute__((amdgpu_kernel)) void launch(__attribute__((address_space(1))) int* p) {
          *p = count(*p);
        }
    """
    text = compile_source(source, "gfx1201:wave64")
    program = isa_sim.assemble(text, entry="count", in_="x: u32 = arg0", out="y: u32 = ret")

    def count_steps(x):
        return 0 if x <= 1 else 1 + count_steps(x * 3 >> 2)

    expected = [x % 64 + count_steps(x) for x in range(100)]
    assert program.run(x=np.arange(100, dtype=np.uint32))["y"].tolist() == expected
