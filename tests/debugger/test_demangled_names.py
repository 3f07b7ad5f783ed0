"""Tests of C++ names in traces, faults and lists of entries. The symbols are those of nvcc and clang."""

import shutil

import pytest

import isa_sim
from isa_sim.support.cpp_symbols import demangle_text, find_symbols, get_variable_name, list_entry_names

PORTS = {"in_": "x: u32 = arg0", "out": "y: u32 = ret"}
SYMBOLS = ["_Z4maskj", "_Z4masky", "_ZN5codec5shiftIjLi4EEET_S1_", "_ZNK1q1PclEi", "_ZN1SIiE3getEv", "plain"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[_Z4maskj_param_0+4]", "[mask(unsigned int)_param_0+4]"),
        ("_ZN5codec5shiftIjLi4EEET_S1_@rel32@lo+4", "codec::shift<unsigned int, 4>(unsigned int)@rel32@lo+4"),
        ("call _ZN12_GLOBAL__N_14flipEj;", "call flip(unsigned int);"),
        ("_ZltI1AEbT_S1_", "operator<<A>(A, A)"),
        ("__nv_static_8__a5b124a__ZN5codec6powersE + 1", "codec::powers + 1"),
        ("_Zero, MASK_Z1fj, _Z", "_Zero, MASK_Z1fj, _Z"),
    ],
)
def test_symbols_in_text_are_demangled(text, expected):
    assert demangle_text(text) == expected


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [("_ZZ7reversePKjPjE4tile", "tile"), ("_ZZ1kILi1EEvPiE1s", "s"), ("_ZN5codecL6powersE", "codec::powers")],
)
def test_variable_name_omits_its_function(symbol, expected):
    assert get_variable_name(symbol) == expected


def test_each_listed_entry_name_selects_one_symbol():
    assert [find_symbols(name, SYMBOLS) for name in list_entry_names(SYMBOLS)] == [[name] for name in SYMBOLS]
    assert find_symbols("mask", SYMBOLS) == SYMBOLS[:2]
    assert find_symbols("shift<unsigned int,4>", SYMBOLS) == find_symbols("shift", SYMBOLS) == [SYMBOLS[2]]
    assert find_symbols("S::get", SYMBOLS) == ["_ZN1SIiE3getEv"]
    assert find_symbols("codec", SYMBOLS) == []


@pytest.mark.thorough
@pytest.mark.parametrize(("target", "compiler_name"), [("sm_80", "nvcc"), ("gfx942", "clang-22")])
def test_trace_and_fault_have_no_mangled_name(target, compiler_name):
    if not shutil.which(compiler_name):
        pytest.skip(f"needs {compiler_name}")
    text = """namespace codec {
__device__ const unsigned char powers[3] = {1, 2, 4};
template <int N> __device__ __attribute__((noinline)) unsigned lookup(unsigned x) { return powers[x & N]; }
}
__device__ unsigned decode(unsigned x) { return codec::lookup<3>(x); }"""
    program = isa_sim.assemble(text, target=target, entry="decode", expect="y == 1 << (x & 3)", **PORTS)
    trace, report = str(program.trace(x=1)), str(program.verify())
    assert "codec::lookup<3>(unsigned int)" in trace and "codec::powers + 1" in trace
    assert "codec::powers + 3" in report
    assert "_Z" not in trace + report
