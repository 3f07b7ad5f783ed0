"""Tests of Compiler Explorer's output. The expected results are those of data/explorer/example.cu."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.markers import mark_thorough_after, needs_clang

import isa_sim

DATA_DIRECTORY = Path(__file__).parents[1] / "data" / "explorer"
FUNCTION_PORTS = {"in_": "x: u32 = arg0", "out": "y: u32 = ret"}
KERNEL_PORTS = {"in_": "x: u32 = [arg0]", "out": "y: u32 = [arg1]"}
CLAUSES_BY_ENTRY = {
    "mask(unsigned int)": FUNCTION_PORTS | {"expect": "y == x & 15"},
    "nested": FUNCTION_PORTS | {"expect": "y == (x >> 4) ^ x ^ 5"},
    "widen<2>": {
        "launch": "grid=2 block=2",
        "in_": "x: s8[4] = [arg0]",
        "set": "arg1 = 4",
        "out": "y: f32[4] = [arg2]",
        "expect": "y[i] == 2 * x[i]",
    },
    "seven": {"out": "y: u32 = ret", "expect": "y == 7"},
    "lookup": FUNCTION_PORTS | {"expect": "y == 1 << (x & 3)"},
    "assembly": FUNCTION_PORTS | {"expect": "y == (x & 255) << 16"},
    "swapped": FUNCTION_PORTS | {"expect": "y == x & 0xffff"},
    "_ZN5codec5shiftIjLi4EEET_S1_": FUNCTION_PORTS | {"expect": "y == x >> 4"},
    "plain": KERNEL_PORTS | {"expect": "y == x & 15"},
}
REVERSE_CLAUSES = {"launch": "block=4", "in_": "x: u32[4] = [arg0]", "out": "y: u32[4] = [arg1]"}
REVERSE_CLAUSES |= {"entry": "reverse", "expect": "y[i] == x[3 - i]"}
HALVE_CLAUSES = {"entry": "halve", "in_": "x: f32 = [arg0]", "out": "y: f32 = [arg1]"}
HALVE_CLAUSES |= {"assume": "not isnan(x)", "expect": "y == f32(x / 2)"}


def read_listing(target, has_metadata=True):
    text = (DATA_DIRECTORY / f"{target}.txt").read_text()
    return text if has_metadata else text.partition("\n---")[0]


def assemble_listing(target, has_metadata=True, **clauses):
    return isa_sim.assemble(read_listing(target, has_metadata), target=target, **clauses)


@pytest.mark.parametrize(("target", "has_metadata"), [("sm_80", True), ("gfx942", True), ("gfx942", False)])
@pytest.mark.parametrize("entry", mark_thorough_after(1, CLAUSES_BY_ENTRY))
def test_filtered_listing_is_proved(target, has_metadata, entry):
    program = assemble_listing(target, has_metadata, entry=entry, **CLAUSES_BY_ENTRY[entry])
    assert program.verify().verdict == "proved"


@pytest.mark.thorough
@pytest.mark.parametrize("target", ["sm_80", "gfx942"])
def test_entry_selects_its_own_instantiation(target):
    assert (
        assemble_listing(target, entry="widen<1>", **CLAUSES_BY_ENTRY["widen<2>"]).verify().verdict
        == "refuted"
    )
    with pytest.raises(isa_sim.Error, match=re.escape("'mask(unsigned int)', 'mask(unsigned long long)'")):
        assemble_listing(target, entry="mask", **FUNCTION_PORTS)


@pytest.mark.parametrize(
    ("clauses", "name"),
    [
        (FUNCTION_PORTS | {"entry": "scale"}, "codec::scales"),
        (FUNCTION_PORTS | {"entry": "spill"}, "__local_depot8"),
        (REVERSE_CLAUSES, "reverse(unsigned int const*, unsigned int*)::tile"),
    ],
)
def test_filtered_ptx_variable_is_an_error_at_its_use(clauses, name):
    with pytest.raises(isa_sim.Error, match=re.escape(f"`{name}` has no declaration")) as error_info:
        assemble_listing("sm_80", **clauses)
    location = error_info.value.location
    line = read_listing("sm_80").split("\n")[location.line - 1]
    assert line[location.column - 1 :][: location.length] == name


@pytest.mark.thorough
def test_added_ptx_declaration_is_used():
    declaration = ".shared .align 4 .b8 reverse(unsigned int const*, unsigned int*)::tile[16];\n"
    assert isa_sim.assemble(declaration + read_listing("sm_80"), target="sm_80", **REVERSE_CLAUSES).verify()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("mov.b32 t, %r1;\n{\nmov.b32 t, 0;\n}\nmov.b32 %r2, t;", "which blocks share it"),
        ("{\nmov.b32 t, %r1;\n}\n{\nadd.u32 t, t, 1;\nmov.b32 %r2, t;\n}", "which blocks share it"),
        ("mov.b32 %r2, %r3;", "no instruction writes it"),
        ("mov.b64 %rd1, f(int)_param_0;\nld.local.u32 %r2, [%rd1];", "no declaration that gives its size"),
    ],
)
def test_ambiguous_ptx_declaration_is_an_error(body, message):
    text = ".func (.param .b32 func_retval0) f(int)(\n)\n{\nld.param.u32 %r1, [f(int)_param_0];\n"
    text += f"{body}\nst.param.b32 [func_retval0], %r2;\nret;\n}}"
    with pytest.raises(isa_sim.Error, match=message):
        isa_sim.assemble(text, target="sm_80", **FUNCTION_PORTS)


def test_module_with_a_version_still_needs_declarations():
    with pytest.raises(isa_sim.Error, match="unknown register `%r1`"):
        isa_sim.assemble(".version 8.0\n" + read_listing("sm_80"), target="sm_80", entry="seven")


@pytest.mark.thorough
def test_amd_denormal_mode_comes_from_a_clause():
    with pytest.raises(isa_sim.Error, match=r"depends on MODE\.FP_DENORM"):
        assemble_listing("gfx942", **HALVE_CLAUSES)
    assert assemble_listing("gfx942", set="MODE.FP_DENORM = 15", **HALVE_CLAUSES).verify().verdict == "proved"
    assert (
        assemble_listing("gfx942", set="MODE.FP_DENORM = 12", **HALVE_CLAUSES).verify().verdict == "refuted"
    )


@pytest.mark.thorough
def test_amd_lds_size_comes_from_the_metadata():
    assert assemble_listing("gfx942", **REVERSE_CLAUSES).verify()
    with pytest.raises(isa_sim.Error, match="the size of the LDS is unknown"):
        assemble_listing("gfx942", has_metadata=False, **REVERSE_CLAUSES)


@pytest.mark.parametrize(
    ("instruction", "launch", "message"),
    [
        ("v_mov_b32 v1, s3", "grid=2 block=1", "the initial value of s3"),
        ("s_nop 0", "block=2,2", "the y and z coordinates"),
        ("s_load_dword s8, s[0:1], 0x10", "block=1", "the arguments from byte 16 on"),
    ],
)
def test_unknown_amd_kernel_state_is_an_error(instruction, launch, message):
    text = f"copy(int*, int*, Options):\ns_load_dwordx4 s[4:7], s[0:1], 0x0\n{instruction}\ns_endpgm"
    with pytest.raises(isa_sim.Error, match=f"{message}.* is unknown"):
        isa_sim.assemble(text, target="gfx942", launch=launch, **KERNEL_PORTS)


@needs_clang
@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("c++filt"), reason="needs c++filt")
def test_demangled_assembly_keeps_its_directives():
    command = [
        "clang-22",
        "-x",
        "hip",
        "--cuda-device-only",
        "--offload-arch=gfx942",
        "-nogpuinc",
        "-nogpulib",
    ]
    assembly = subprocess.check_output([*command, "-O3", "-S", DATA_DIRECTORY / "example.cu", "-o", "-"])
    text = subprocess.check_output(["c++filt"], input=assembly).decode()
    assert isa_sim.assemble(text, **HALVE_CLAUSES).verify()
    assert isa_sim.assemble(text, entry="nested", **CLAUSES_BY_ENTRY["nested"]).verify()


@pytest.mark.parametrize("target", ["sm_80", "gfx942"])
def test_format_of_a_filtered_parameter_is_not_inferred(target):
    with pytest.raises(isa_sim.Error, match="format"):
        assemble_listing(target, entry="plain", in_="x = [arg0]", out="y = [arg1]", expect="y == x & 15")
