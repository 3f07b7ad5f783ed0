"""Tests the steps of AMD's division against NumPy, and the recognition of LLVM's sequences."""

import contextlib
import re
import shutil
import subprocess
import warnings
from fractions import Fraction

import numpy as np
import pytest
from support.markers import mark_thorough_after

import isa_sim
from isa_sim.claims.obligations import compute_symbolic_result

CLANG = shutil.which("clang-22")
# Each sequence divides v0 by v2, or v[0:1] by v[2:3], and leaves the quotient in v4 or v[4:5].
SEQUENCES = {
    "f32": """
        v_div_scale_f32 v6, s[0:1], v2, v2, v0
        v_rcp_f32 v7, v6
        v_div_scale_f32 v8, vcc, v0, v2, v0
        v_fma_f32 v9, -v6, v7, 1.0
        v_fmac_f32 v7, v9, v7
        v_mul_f32 v9, v8, v7
        v_fma_f32 v10, -v6, v9, v8
        v_fmac_f32 v9, v10, v7
        v_fma_f32 v10, -v6, v9, v8
        v_div_fmas_f32 v10, v10, v7, v9
        v_div_fixup_f32 v4, v10, v2, v0""",
    "f16": """
        v_cvt_f32_f16 v6, v2
        v_cvt_f32_f16 v8, v0
        v_rcp_f32 v7, v6
        v_mul_f32 v8, v8, v7
        v_fma_mix_f32 v9, -v2, v8, v0 op_sel_hi:[1,0,1]
        v_fmac_f32 v8, v9, v7
        v_fma_mix_f32 v9, -v2, v8, v0 op_sel_hi:[1,0,1]
        v_mul_f32 v9, v9, v7
        v_and_b32 v9, 0xff800000, v9
        v_add_f32 v9, v9, v8
        v_cvt_f16_f32 v9, v9
        v_div_fixup_f16 v4, v9, v2, v0""",
    "f64": """
        v_div_scale_f64 v[6:7], s[0:1], v[2:3], v[2:3], v[0:1]
        v_rcp_f64 v[8:9], v[6:7]
        v_fma_f64 v[10:11], -v[6:7], v[8:9], 1.0
        v_fmac_f64 v[8:9], v[8:9], v[10:11]
        v_fma_f64 v[10:11], -v[6:7], v[8:9], 1.0
        v_fmac_f64 v[8:9], v[8:9], v[10:11]
        v_div_scale_f64 v[10:11], vcc, v[0:1], v[2:3], v[0:1]
        v_mul_f64 v[12:13], v[10:11], v[8:9]
        v_fma_f64 v[6:7], -v[6:7], v[12:13], v[10:11]
        v_div_fmas_f64 v[6:7], v[6:7], v[8:9], v[12:13]
        v_div_fixup_f64 v[4:5], v[6:7], v[2:3], v[0:1]""",
}
FLUSHING_SEQUENCE = re.sub(
    r"(v_fma_f32 v9.*?)(v_div_fmas)",
    r"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3\n\1"
    r"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), {mode}\n\2",
    SEQUENCES["f32"],
    flags=re.DOTALL,
)
SLOW_TYPES = [pytest.param(name, marks=pytest.mark.slow) for name in ("f16", "f64")]
FLOAT_TYPES = {"f16": np.float16, "f32": np.float32, "f64": np.float64}


def assemble_division(text, type_name, extra_inputs=(), **clauses):
    a, b, y = (f"v[{index}:{index + 1}]" if type_name == "f64" else f"v{index}" for index in (0, 2, 4))
    inputs = [f"a: {type_name} = {a}", f"b: {type_name} = {b}", *extra_inputs]
    return isa_sim.assemble(
        text, target="gfx950", allow="missing-wait", in_=inputs, out=f"y: {type_name} = {y}", **clauses
    )


def build_claim(type_name):
    assumptions = ["abs(a) >= 2 ** -500", "abs(b) <= 2 ** 500"] * (type_name == "f64")
    return {"assume": assumptions, "expect": f"y == {type_name}(a / b)"}


def is_recognized(program):
    return bool(compute_symbolic_result(program.bindings, lambda _: True).notes)


def run_division(program, **inputs):
    with warnings.catch_warnings(action="ignore", category=isa_sim.OpenValueWarning):
        return program.run(**inputs)["y"]


def run_with_estimate_error(text, type_name, a, b, error, **clauses):
    """Run each step of `text`, with `error` added to the encoding of the correctly rounded estimate."""
    addition = "v_lshl_add_u64 v[8:9], v[20:21], 0, v[8:9]" if type_name == "f64" else "v_add_u32 v7, v7, v20"
    text = re.sub(r"v_(rcp|sqrt).*", rf"\g<0>\n{addition}", text)
    program = assemble_division(text, type_name, ["error: s64 = v[20:21]"], **clauses)
    assert not is_recognized(program)
    return run_division(program, a=a, b=b, error=np.broadcast_to(np.int64(error), a.shape))


def generate_operands(type_name, count):
    """Return pairs with every combination of extreme exponents, and with quotients close to a tie."""
    dtype, rng = np.dtype(FLOAT_TYPES[type_name]), np.random.default_rng(1)
    info, integer_type = np.finfo(dtype), f"u{dtype.itemsize}"
    precision, mask = info.nmant + 1, (1 << info.nmant) - 1
    encodings = rng.integers(0, 1 << info.bits, (2, count), integer_type)
    mantissas = rng.choice(np.array([0, 1, 2, mask, mask - 1, mask // 2 + 1], integer_type), (2, count))
    mantissas = np.where(rng.random((2, count)) < 0.3, mantissas, encodings & mask)
    max_exponent = 2 * info.maxexp - 1
    edges = [0, 0, 1, 2, precision - 1, precision, precision + 1, *range(max_exponent - 3, max_exponent + 1)]
    exponents = np.where(
        rng.random((2, count)) < 0.4, rng.choice(edges, (2, count)), rng.integers(0, max_exponent, (2, count))
    ).astype(integer_type)
    mantissas >>= np.where(exponents == 0, rng.integers(0, precision, (2, count)), 0).astype(integer_type)
    a, b = (encodings & (1 << info.bits - 1) | exponents << info.nmant | mantissas).view(dtype)
    # With an odd b and m, `m * b = a * 2**shift ± 1` puts a / b as close to the midpoint m as possible.
    ties = []
    for denominator in (rng.integers(0, mask, count // 16) | mask + 2).tolist():
        modulus = 1 << precision + int(rng.integers(2))
        midpoint = int(rng.choice([1, -1, 3, -3])) * pow(denominator, -1, modulus) % modulus | 1 << precision
        ties.append(((midpoint * denominator + modulus // 2) // modulus, denominator))
    with np.errstate(all="ignore"):
        scales = rng.integers(info.minexp - precision, info.maxexp - precision, (2, len(ties)))
        tie_a, tie_b = np.ldexp(np.array(ties, float).T, scales).astype(dtype)
        # These quotients are close to a tie between two denormals.
        midpoints = rng.integers(0, 1 << rng.integers(1, precision, count)) + 0.5
        tiny_a = (np.ldexp(b.astype(float), info.minexp - info.nmant) * midpoints).astype(dtype)
    return np.concatenate([a, tie_a, tiny_a]), np.concatenate([b, tie_b, b])


def find_mismatches(actual, a, b, flush=lambda x: x):
    """Return a flag for each element of `actual` that differs from NumPy's quotient."""
    with np.errstate(all="ignore"):
        expected = flush(flush(a) / flush(b))
    integer_type = f"u{a.dtype.itemsize}"
    return (actual.view(integer_type) != expected.view(integer_type)) & ~(
        np.isnan(actual) & np.isnan(expected)
    )


def flush_denormals(x):
    return np.where(abs(x) < np.finfo(x.dtype).tiny, np.copysign(0, x), x)


def compute_allowed_errors(b, direction):
    """Return `direction` where that neighbor of the rounded f32 reciprocal of `b` is within 1 ulp, else 0."""
    with np.errstate(all="ignore"):
        significand = abs(np.frexp(b.astype(float))[0])
        excess = np.sign((1 / significand).astype(np.float32) * significand - 1)
    is_excluded = (significand == 1 - 2**-24) & (direction < 0)
    return np.where((excess == direction) | is_excluded | ~np.isfinite(excess), 0, direction)


@pytest.mark.parametrize("type_name", mark_thorough_after(1, SEQUENCES))
def test_recognized_sequence_is_proved_and_states_its_premise(type_name):
    report = assemble_division(SEQUENCES[type_name], type_name, **build_claim(type_name)).verify()
    assert report.verdict == "proved"
    assert any(f"LLVM's {type_name} division sequence" in note for note in report.notes)


@pytest.mark.thorough
@pytest.mark.parametrize("type_name", SEQUENCES)
def test_steps_and_recognized_sequence_return_the_bits_of_numpy(type_name):
    a, b = generate_operands(type_name, 50_000)
    recognized = run_division(assemble_division(SEQUENCES[type_name], type_name), a=a, b=b)
    stepped = run_with_estimate_error(SEQUENCES[type_name], type_name, a, b, 0)
    assert recognized.tobytes() == stepped.tobytes()
    is_mismatch = find_mismatches(stepped, a, b)
    assert is_mismatch.any() == (type_name == "f64")
    for numerator, denominator in zip(a[is_mismatch], b[is_mismatch], strict=True):  # a tie between denormals
        assert (Fraction(numerator) / Fraction(denominator) * 2**1074).denominator == 2


@pytest.mark.parametrize(
    "count",
    [pytest.param(50_000, marks=pytest.mark.thorough), pytest.param(500_000, marks=pytest.mark.slow)],
)
@pytest.mark.parametrize("type_name", ["f32", "f16"])
def test_steps_round_correctly_with_every_allowed_reciprocal(type_name, count):
    a, b = generate_operands(type_name, count)
    error = np.concatenate([compute_allowed_errors(b, direction) for direction in (1, -1)])
    a, b = np.tile(a, 2), np.tile(b, 2)
    actual = run_with_estimate_error(SEQUENCES[type_name], type_name, a, b, error)
    assert not find_mismatches(actual, a, b).any()


@pytest.mark.thorough
@pytest.mark.parametrize("mode", range(3))
def test_steps_match_recognized_sequence_when_mode_flushes(mode):
    a, b = generate_operands("f32", 50_000)
    text, setting = FLUSHING_SEQUENCE.format(mode=mode), f"MODE.FP_DENORM = {12 + mode}"
    program = assemble_division(text, "f32", set=setting)
    assert is_recognized(program)
    error = compute_allowed_errors(b, np.random.default_rng(2).integers(-1, 2, b.shape))
    stepped = run_with_estimate_error(text, "f32", a, b, error, set=setting)
    assert run_division(program, a=a, b=b).tobytes() == stepped.tobytes()
    assert mode or not find_mismatches(stepped, a, b, flush_denormals).any()


@pytest.mark.thorough
@pytest.mark.parametrize("type_name", ["f32", "f64"])
def test_error_bound_alone_does_not_round_the_reciprocal_of_all_ones(type_name):
    one = np.ones(1, FLOAT_TYPES[type_name])
    b = np.nextafter(2 * one, one)
    assert run_with_estimate_error(SEQUENCES[type_name], type_name, one, b, -1) == 0.5 != one / b


@pytest.mark.slow
def test_f64_steps_with_reciprocal_error_misround_normal_quotients_only_for_all_ones():
    a, b = generate_operands("f64", 50_000)
    error = np.random.default_rng(3).integers(-(2**29), 2**29, b.shape) * (np.isfinite(b) & (b != 0))
    actual = run_with_estimate_error(SEQUENCES["f64"], "f64", a, b, error)
    is_mismatch = find_mismatches(actual, a, b) & ~(abs(actual) <= 2**-1022)
    assert set(abs(np.frexp(b[is_mismatch])[0])) <= {1 - 2**-53}


def iter_mutants(text):
    """Yield `text` with one instruction removed, one source negated or one source replaced."""
    lines = text.strip().splitlines()
    for index, line in enumerate(lines):
        variants = [""]
        for match in list(re.finditer(r"-?v(\d+|\[\d+:\d+\])|1\.0|0xff800000", line))[1:]:
            other_register = "v[20:21]" if "f64" in line else "v20"
            negation = match[0].removeprefix("-") if match[0].startswith("-") else f"-{match[0]}"
            # v_div_scale ignores the sign of its last operand, and v_and accepts no negation.
            ignores_sign = "v_div_scale" in line and match.end() == len(line)
            ignores_sign |= "v_and" in line
            replacements = [other_register] + [negation] * (not ignores_sign)
            variants += [line[: match.start()] + item + line[match.end() :] for item in replacements]
        variants += [line.replace("vcc", "s[2:3]")] * ("vcc" in line)
        for variant in variants:
            yield "\n".join([*lines[:index], variant, *lines[index + 1 :]])


@pytest.mark.parametrize("type_name", [pytest.param("f32", marks=pytest.mark.thorough), *SLOW_TYPES])
def test_no_mutant_is_recognized(type_name):
    mutants = list(iter_mutants(SEQUENCES[type_name]))
    assert len(mutants) > 50
    initial_value = {"set": "v[4:5] = 0"}
    assert [
        text for text in mutants if is_recognized(assemble_division(text, type_name, **initial_value))
    ] == []


@pytest.mark.parametrize(
    ("old", "new", "setting"),
    [
        ("v_mul_f32", "v_mul_f32", "MODE.FP_DENORM = 12"),
        ("v_mul_f32", "v_mul_f32", "MODE.FP_ROUND = 3"),
        ("v_mul_f32 v9, v8, v7", "v_mul_f32 v9, v8, v7 clamp", []),
        ("v_mul_f32 v9, v8, v7", "v_mul_f32_dpp v9, v8, v7 quad_perm:[1,0,3,2]", []),
        ("v_mul_f32 v9, v8, v7", "s_mov_b64 exec, s[4:5]\nv_mul_f32 v9, v8, v7\ns_mov_b64 exec, -1", []),
    ],
)
def test_sequence_with_other_mode_or_lanes_is_not_recognized(old, new, setting):
    assert not is_recognized(assemble_division(SEQUENCES["f32"].replace(old, new), "f32", set=setting))


@pytest.mark.parametrize("type_name", mark_thorough_after(1, SEQUENCES))
def test_sequence_is_recognized_while_exec_narrows(type_name):
    narrow_exec = "v_cmp_lt_u32 s[4:5], {0}, v{0}\ns_and_b64 exec, exec, s[4:5]\n"
    text = SEQUENCES[type_name].replace("v_div_fixup", narrow_exec.format(21) + "v_div_fixup")
    assert is_recognized(assemble_division(narrow_exec.format(20) + text, type_name))


@pytest.mark.thorough
def test_sequence_without_refinement_is_refuted():
    text = re.sub(r"v_fmac_f32.*|v_div_fmas_f32.*", "", SEQUENCES["f32"]).replace("v4, v10", "v4, v9")
    assert assemble_division(text, "f32", expect="y == f32(a / b)").verify().verdict == "refuted"


SQUARE_ROOT_SEQUENCE = """
    v_mov_b32 v2, 0x260
    v_mul_f32 v6, 0x4f800000, v0
    v_cmp_gt_f32 vcc, 0xf800000, v0
    v_cndmask_b32 v6, v0, v6, vcc
    v_sqrt_f32 v7, v6
    v_add_u32 v8, -1, v7
    v_add_u32 v9, 1, v7
    v_fma_f32 v10, -v8, v7, v6
    v_fma_f32 v11, -v9, v7, v6
    v_cmp_ge_f32 s[0:1], 0, v10
    v_cndmask_b32 v7, v7, v8, s[0:1]
    v_cmp_lt_f32 s[0:1], 0, v11
    v_cndmask_b32 v7, v7, v9, s[0:1]
    v_mul_f32 v8, 0x37800000, v7
    v_cndmask_b32 v7, v7, v8, vcc
    v_cmp_class_f32 vcc, v6, v2
    v_cndmask_b32 v4, v7, v6, vcc"""


@pytest.mark.thorough
def test_square_root_sequence_is_proved():
    report = assemble_division(SQUARE_ROOT_SEQUENCE, "f32", expect="y == f32(sqrt(a))").verify()
    assert report.verdict == "proved"


@pytest.mark.slow
def test_no_square_root_mutant_is_recognized():
    replacements = [("_ge_", "_gt_"), ("_lt_", "_le_"), ("0x260", "0x240"), ("0xf800000", "0x800000")]
    replacements += [("0x378", "0x370"), ("0x4f8", "0x4f0"), ("v9, 1,", "v9, 2,"), ("v_sqrt", "v_rsq")]
    mutants = [SQUARE_ROOT_SEQUENCE.replace(*pair) for pair in replacements]
    mutants += iter_mutants(SQUARE_ROOT_SEQUENCE)
    programs = []
    for text in mutants:
        with contextlib.suppress(isa_sim.Error):  # the mutant has no encoding
            programs.append((text, assemble_division(text, "f32")))
    assert len(programs) > 50
    assert [text for text, program in programs if is_recognized(program)] == []


@pytest.mark.slow
@pytest.mark.parametrize("error", [-1, 0, 1])
def test_square_root_steps_round_correctly_with_every_estimate(error):
    significands = (np.arange(1 << 24, dtype=np.uint32) + 0x3F800000).view(np.float32)
    a = np.concatenate([significands, generate_operands("f32", 50_000)[0]])
    with np.errstate(all="ignore"):
        expected = np.sqrt(a)
    actual = run_with_estimate_error(SQUARE_ROOT_SEQUENCE, "f32", a, a, error * ((a > 0) & (a < np.inf)))
    assert np.array_equal(actual, expected, equal_nan=True)
    recognized = run_division(assemble_division(SQUARE_ROOT_SEQUENCE, "f32"), a=a[1 << 24 :], b=a[1 << 24 :])
    assert recognized.tobytes() == actual[1 << 24 :].tobytes()


def compile_function(source, target, *flags):
    command = [CLANG, "--target=amdgcn-amd-amdhsa", "-nogpulib", f"-mcpu={target}", *flags, "-S", "-xc", "-"]
    return subprocess.run([*command, "-o-"], input=source, text=True, capture_output=True, check=True).stdout


@pytest.mark.slow
@pytest.mark.skipif(not CLANG, reason="needs clang-22")
@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1201", "gfx1250"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(("type_name", "c_type"), [("f32", "float"), ("f16", "_Float16"), ("f64", "double")])
def test_clang_division_is_proved(target, level, type_name, c_type):
    text = compile_function(f"{c_type} divide({c_type} a, {c_type} b) {{ return a / b; }}", target, level)
    inputs = [f"a: {type_name} = arg0", f"b: {type_name} = arg1"]
    program = isa_sim.assemble(text, in_=inputs, out=f"y: {type_name} = ret", **build_claim(type_name))
    assert program.verify().verdict == "proved"


@pytest.mark.skipif(not CLANG, reason="needs clang-22")
@pytest.mark.parametrize(
    ("target", "c_type", "dtype"),
    [
        pytest.param("gfx950", "unsigned", np.uint32, marks=pytest.mark.thorough),
        pytest.param("gfx1201", "int", np.int32, marks=pytest.mark.slow),
        pytest.param("gfx90a", "unsigned long", np.uint64, marks=pytest.mark.slow),
        pytest.param("gfx1100", "long", np.int64, marks=pytest.mark.slow),
    ],
)
def test_clang_integer_division_matches_numpy(target, c_type, dtype):
    text = compile_function(f"{c_type} divide({c_type} a, {c_type} b) {{ return a / b; }}", target, "-O2")
    info, rng = np.iinfo(dtype), np.random.default_rng(4)
    a, b = rng.integers(info.min, info.max, (2, 4096), dtype) >> rng.integers(0, info.bits, (2, 4096), dtype)
    b[b == 0] = 1
    name = f"{'s' if info.min else 'u'}{info.bits}"
    program = isa_sim.assemble(text, in_=[f"a: {name} = arg0", f"b: {name} = arg1"], out=f"y: {name} = ret")
    assert (run_division(program, a=a, b=b) == (a - np.fmod(a, b)) // b).all()


def test_handwritten_reciprocal_with_division_scale_stays_approximate():
    text = "v_rcp_f32 v1, v0\nv_mul_f32 v2, 0x4f7ffffe, v1"
    ports = {"in_": "x: f32 = v0", "out": "y: f32 = v1", "assume": "x == 3"}
    program = isa_sim.assemble(text, target="gfx1201", expect="y == f32(1 / x)", **ports)
    assert program.verify().verdict == "refuted"
