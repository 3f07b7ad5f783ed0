"""Tests of the header search order and the C++ standard of the CUDA and HIP front ends."""

import shutil

import pytest

import isa_sim

pytestmark = pytest.mark.thorough
CLAUSES = {"in_": "x: u8 = arg0", "out": "y: u32 = ret"}


@pytest.fixture(params=[("sm_80", "nvcc"), ("gfx942", "clang-22")], ids=["cuda", "hip"])
def target(request):
    target_name, compiler_name = request.param
    if not shutil.which(compiler_name):
        pytest.skip(f"needs {compiler_name}")
    return target_name


def test_source_directory_does_not_shadow_system_headers(target, tmp_path):
    files = {
        "math.h": "#define QUOTED 1\n",
        "stdint.h": "#error shadows libc\n",
        "builtin_types.h": "#error shadows a quoted include of the CUDA toolkit\n",
        "helper.h": "#define BRACKETED 2\n",
        "convert.cu": '#include <stdint.h>\n#include "math.h"\n#include <helper.h>\n'
        "__device__ uint32_t f(uint8_t x) { return x + QUOTED + BRACKETED; }\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert isa_sim.load(tmp_path / "convert.cu", target=target, expect="y == x + 3", **CLAUSES).verify()


def test_source_directory_as_include_path_precedes_system_headers(target, tmp_path):
    (tmp_path / "elf.h").write_text("#define INCREMENT 1\n")
    path = tmp_path / "convert.cu"
    path.write_text("#include <elf.h>\n__device__ int f(unsigned char x) { return x + INCREMENT; }\n")
    assert isa_sim.load(path, target=target, include=str(tmp_path), expect="y == x + 1", **CLAUSES).verify()


@pytest.mark.parametrize(("flags", "standard_year"), [([], 2020), (["-std=c++17"], 2017)])
def test_standard_is_cpp20_unless_a_flag_replaces_it(target, flags, standard_year):
    text = "__device__ int f(unsigned char x) { return x + __cplusplus / 100; }"
    expect = f"y == x + {standard_year}"
    assert isa_sim.assemble(text, target=target, compiler_flags=flags, expect=expect, **CLAUSES).verify()
