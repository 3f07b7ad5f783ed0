"""Tests of the front end for llvm-objdump listings."""

import re
import shutil
import subprocess

import pytest

import isa_sim

needs_llvm = pytest.mark.skipif(
    not (shutil.which("clang-22") and shutil.which("llvm-objdump-22")),
    reason="needs clang-22 and llvm-objdump-22",
)
SOURCE = """
#define GLOBAL __attribute__((address_space(1)))
static const unsigned char table[32] = {0, 1, 2, 3, 4, 6, 8, 12, [31] = 99};
__attribute__((noinline)) static unsigned look_up(unsigned x) { return table[x & 31]; }
unsigned iterate(unsigned x) {
  unsigned n = 0;
#pragma nounroll
  for (x &= 3; x; x--) n += x * n + 1;
  return n;
}
__attribute__((amdgpu_kernel)) void decode(GLOBAL unsigned *in, GLOBAL unsigned *out, int count) {
  unsigned t = __builtin_amdgcn_workitem_id_x();
  if (t < count) out[t] = look_up(in[t]);
}
"""
ITERATE = {"entry": "iterate", "in_": "x: u32 = arg0", "out": "y: u32 = ret"}
DECODE = {"entry": "decode", "launch": "block=8", "in_": "x: u32[8] = [arg0]", "out": "y: u32[8] = [arg1]"}
DECODE["set"] = "arg2 = 8"
# The output of llvm-objdump 22 for gfx950. The loop adds 1000 for each of three iterations.
LISTING = """
loop.o:\tfile format elf64-amdgpu

Disassembly of section .text:

0000000000000000 <add>:
\ts_mov_b32 s0, 3                   // 000000000000: BE800083
\tv_add_u32_e32 v0, 0x3e8, v0       // 000000000004: 680000FF 000003E8
\ts_sub_u32 s0, s0, 1               // 00000000000C: 80808100
\ts_cmp_lg_u32 s0, 0                // 000000000010: BF078000
\ts_cbranch_scc1 65531              // 000000000014: BF85FFFB <add+0x4>
\ts_branch 1                        // 000000000018: BF820001 <add+0x20>
\tv_mov_b32_e32 v0, 0               // 00000000001C: 7E000280
\ts_setpc_b64 s[30:31]              // 000000000020: BE801D1E
"""
ADD = {"target": "gfx950", "in_": "x: u32 = arg0", "out": "y: u32 = ret"}


def disassemble_source(directory, target, options):
    command = [
        "clang-22",
        "--target=amdgcn-amd-amdhsa",
        "-nogpulib",
        f"-mcpu={target.split(':')[0]}",
        "-O2",
        "-g",
    ]
    command += ["-mwavefrontsize64"] * target.endswith("wave64")
    (directory / "input.c").write_text(SOURCE)
    subprocess.run([*command, "-c", "input.c"], cwd=directory, check=True)
    return subprocess.check_output(["llvm-objdump-22", *options.split(), "input.o"], cwd=directory, text=True)


def strip_addresses(listing):
    return re.sub("//.*", "", listing)


@pytest.mark.parametrize(
    "text",
    [LISTING, strip_addresses(LISTING), strip_addresses(LISTING.partition("<add>:")[2])],
    ids=["complete", "without addresses", "only instructions"],
)
def test_numeric_branch_offsets_reach_their_targets(text):
    assert isa_sim.assemble(text, **ADD).run(x=[5])["y"].tolist() == [3005]


def test_steps_have_the_lines_of_the_listing():
    steps = isa_sim.assemble(LISTING, **ADD).code.steps
    assert [step.location.line for step in steps] == [7, 8, 9, 10, 11, 12, 14]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (strip_addresses(LISTING).replace("65531", "65532"), "does not lead to an instruction"),
        (LISTING.replace("65531", "65532"), "unknown label"),
        (LISTING.replace("65531", "70000"), "must fit in 16 bits"),
        (LISTING.replace("0x3e8", "lit(0x0)"), "has a relocation"),
        (LISTING.replace("s_setpc_b64 s[30:31]", "s_endpgm"), "lacks its descriptor(?s:.*)llvm-objdump -D"),
    ],
)
def test_listing_that_does_not_determine_the_code_is_an_error(text, message):
    with pytest.raises(isa_sim.Error, match=message):
        isa_sim.assemble(text, **ADD)


@needs_llvm
@pytest.mark.thorough
@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("gfx950", "-D -r"),
        ("gfx950", "-D -r -z -S -l -t -h -f --symbolize-operands --no-leading-addr --no-show-raw-insn"),
        ("gfx1201", "-D -r -C"),
        ("gfx1201:wave64", "-D -r --mattr=+wavefrontsize64"),
        ("gfx1250", "-D -r"),
    ],
)
def test_listing_has_the_loops_calls_tables_and_descriptors_of_its_source(target, options, tmp_path):
    listing = disassemble_source(tmp_path, target, options)
    results = isa_sim.assemble(listing, target=target, **ITERATE).run(x=[0, 1, 2, 3])
    assert results["y"].tolist() == [0, 1, 3, 9]
    results = isa_sim.assemble(listing, target=target, **DECODE).run(x=[[0, 1, 5, 7, 8, 20, 31, 38]])
    assert results["y"].tolist() == [[0, 1, 6, 12, 0, 0, 99, 8]]


@needs_llvm
@pytest.mark.thorough
@pytest.mark.parametrize(
    ("options", "message"), [("-d -r", "lacks its descriptor"), ("-D", "does not contain")]
)
def test_incomplete_listing_is_an_error_only_for_the_functions_that_need_the_rest(options, message, tmp_path):
    listing = disassemble_source(tmp_path, "gfx950", options)
    assert isa_sim.assemble(listing, target="gfx950", **ITERATE).run(x=[3])["y"].tolist() == [9]
    with pytest.raises(isa_sim.Error, match=message):
        isa_sim.assemble(listing, target="gfx950", **DECODE)
