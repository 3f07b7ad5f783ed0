"""Tests on the unmodified upstream files from which the bundled programs were extracted.

The files are not distributed here. Copy them into a directory, under any names, and set ISA_SIM_UPSTREAM to
its path.
"""

import re
import shutil

import pytest
from support.upstream import find_upstream_file, get_claim_clauses

import isa_sim
from isa_sim.analysis.equivalence import compare
from isa_sim.support import bundled_programs

C_TYPES = {"f64": "double", "f32": "float", "f16": "__half", "bf16": "__nv_bfloat16"}
C_TYPES |= {"f32x2": "float2", "f16x2": "__half2", "bf16x2": "__nv_bfloat162"}
C_TYPES |= {
    f"{sign}{width}": f"{stem}{width}_t"
    for sign, stem in (("s", "int"), ("u", "uint"))
    for width in (8, 16, 32, 64)
}
DEEPSPEED_PROGRAMS = [name for name in bundled_programs.get_bundled_paths() if name.startswith("deepspeed")]
FAST_PROGRAMS = ("deepspeed/f32_to_s8", "deepspeed/bf16x2_to_f16x2", "deepspeed_sm80/s64_to_bf16")
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc, from the CUDA toolkit")


def find_statement_lines(path):
    lines = enumerate(path.read_text().split("\n"), 1)
    return [str(number) for number, line in lines if re.search(r"\basm( volatile)?\(", line)]


@pytest.mark.parametrize(
    ("marker", "target", "count"),
    [
        ("aphrodite_uint4b8_t", "sm_80", 11),
        ("amd_assembly_pk_mul_f32", "gfx950", 6),
        ("castPackedRows", "ipu21", 12),
    ],
)
def test_every_asm_statement_loads(marker, target, count):
    path = find_upstream_file(marker)
    programs = [isa_sim.load(path, target=target, entry=line) for line in find_statement_lines(path)]
    assert len(programs) == count and all(program.code.steps for program in programs)


def test_aiter_statement_fails_the_input_write_check():
    path = find_upstream_file("amd_assembly_pk_mul_f32")
    clauses = {
        "target": "gfx950",
        "entry": find_statement_lines(path)[2],
        "in_": "x: f32[2] = a, b",
        "out": "y: e5m2[2] = c",
    }
    clauses |= {"assume": "not isnan(x[i])", "expect": "y[i] == e5m2(x[i], saturate=True)"}
    assert "an input operand" in isa_sim.load(path, **clauses).verify().counterexample.message
    assert isa_sim.load(path, **clauses, allow="input-write").verify()


def compile_deepspeed_conversion(directory, source_type, result_type, **clauses):
    # The only definition that the file needs from DeepSpeed's other headers.
    (directory / "ds_kernel_utils.h").write_text("#define DS_D_INLINE __device__ __forceinline__\n")
    entry = f"conversion::to<{C_TYPES[result_type]}, {C_TYPES[source_type]}>"
    ports = {
        "in_": f"x: {source_type.replace('x2', '[2]')} = arg0",
        "out": f"y: {result_type.replace('x2', '[2]')} = ret",
    }
    return isa_sim.load(find_upstream_file("DS_D_INLINE"), entry=entry, include=directory, **ports, **clauses)


@needs_nvcc
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name not in FAST_PROGRAMS))
        for name in DEEPSPEED_PROGRAMS
    ],
)
def test_deepspeed_compiles_to_the_bundled_program(name, tmp_path):
    bundled = isa_sim.load(name)
    claims = get_claim_clauses(bundled)
    types = name.partition("/")[2].split("_to_")
    compiled = compile_deepspeed_conversion(
        tmp_path, *types, target=bundled.target, define="BF16_AVAILABLE", **claims
    )
    assert compiled.verify().verdict == "proved"
    assert compare(compiled, bundled).verdict == "proved"


@needs_nvcc
def test_misspelled_deepspeed_mnemonic_is_reported(tmp_path):
    with pytest.raises(isa_sim.Error, match="ctv") as error_info:
        compile_deepspeed_conversion(tmp_path, "f32", "f64", target="sm_90", define="PTX_AVAILABLE")
    assert "ctv.rn.f64.f32" in error_info.value.location.text
