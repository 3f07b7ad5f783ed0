"""Cooperative instructions with invalid operands, or outside the supported set, are reported."""

import re

import pytest

import isa_sim

DECLARATIONS = ".reg .b32 r; .reg .b64 a, output; .shared .align 16 .b8 s[16]; .global .align 16 .b8 g[16];\n"


@pytest.mark.parametrize(
    ("instruction", "message"),
    [
        ("bar.sync 16;", "must be one of 0, 1, ..., 15, got 16"),
        ("bar.sync 1, 33;", "got 33"),
        ("bar.arrive 1, 0;", "must be one of 32, 64, ..."),
        ("bar.sync 1, 32, 32;", "takes 1 or 2 operands, got 3"),
        ("bar.sync.cta 0;", "is not a form of `bar`"),
        ("cp.async.cg.shared.global [s], [g], 8;", "must be one of 16, got 8"),
        ("cp.async.ca.global.shared [g], [s], 4;", "is not a form of `cp`"),
        ("red.acquire.gpu.global.add.u32 [g], 1;", "red cannot acquire"),
        ("atom.shared.add.L2::cache_hint.u32 r, [s], 1, a;", "does not accept the cache hint"),
        ("shfl.up.b32 r, r, 1, 0;", "`shfl.up.b32` cannot be emulated"),
        ("barrier.cluster.arrive.relaxed;", "`barrier.cluster.arrive.relaxed` cannot be emulated"),
        ("cp.async.bulk.commit_group;", "`cp.async.bulk.commit_group` cannot be emulated"),
        ("mbarrier.init.shared.b64 [s], 1;", "`mbarrier.init.shared.b64` cannot be emulated"),
        ("fence.acquire.sync_restrict::shared::cluster.cluster;", "cannot be emulated"),
        ("ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {r, r}, [s];", "only the shape .m8n8"),
    ],
)
def test_invalid_instruction_is_rejected_at_its_line(instruction, message):
    with pytest.raises(isa_sim.Error, match=re.escape(message)) as error_info:
        isa_sim.assemble(DECLARATIONS + instruction, target="sm_90", launch="block=32")
    assert error_info.value.location.line == 2


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("mov.b32 r, 16; bar.sync r;", "barrier number must be from 0 to 15"),
        ("mov.b32 r, 33; bar.sync 1, r;", "multiple of"),
        ("mov.b32 r, 5; cp.async.ca.shared.global [s], [g], 4, r;", "source size"),
        ("cp.async.ca.shared.global [s], [g+4], 8;", "misaligned 8-byte load"),
        (".local .b32 t; cvta.local.u64 a, t; red.add.u32 [a], 1;", "neither a global nor a shared address"),
    ],
)
def test_invalid_operand_value_is_a_fault(code, message):
    text = f"{DECLARATIONS}{code} st.global.b32 [output], 0;"
    program = isa_sim.assemble(
        text, target="sm_90", launch="block=1", out="y: u32[1] = [output]", expect="y[0] == 0"
    )
    report = program.verify()
    assert report.verdict == "refuted" and message in str(report)
