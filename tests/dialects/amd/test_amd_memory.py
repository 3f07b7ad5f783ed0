"""Tests range checks, atomics, caches and asynchronous copies. Expected values come from the ISA manuals."""

import numpy as np
import pytest
from support.amd_launches import BARRIER, assemble_amd_launch
from support.markers import mark_thorough_after

import isa_sim

RAW_GFX9, RAW_RDNA = 0x20000, 0x31004000  # the last descriptor words that Composable Kernel uses
WORDS = np.array([[11, 22, 33, 44]], np.uint32)
BARE_BARRIER = "BARRIER"


def run_buffer_load(target, text, record_count, flags, vgpr_address, stride=0):
    """Return v2 and v3 after `text`, with a descriptor of `WORDS` in s[0:3] and 4 in s4."""
    settings = [f"s2 = {record_count}", f"s3 = {flags}", "s4 = 4", f"v0 = {vgpr_address}", "v3 = 0"]
    program = isa_sim.assemble(
        f"s_or_b32 s1, s1, {stride << 16}\n{text}",
        target=target,
        in_="x: u32[4] = [s[0:1]]",
        out="y: u32[2] = v[2:3]",
        set=settings,
        allow="missing-wait",
    )
    return program.run(x=WORDS)["y"][0].tolist()


@pytest.mark.parametrize(
    ("target", "text", "record_count", "flags", "vgpr_address", "stride", "expected"),
    [
        ("gfx942", "buffer_load_dwordx2 v[2:3], v0, s[0:3], s4 offen offset:4", 16, RAW_GFX9, 0, 0, [33, 44]),
        ("gfx942", "buffer_load_dword v2, v0, s[0:3], 0 offen", 2**31 - 2, RAW_GFX9, 2**31, 0, [0, 0]),
        ("gfx942", "buffer_load_dword v2, v0, s[0:3], 0 offen", 16, RAW_GFX9, 12, 0x4040, [44, 0]),
        ("gfx942", "buffer_load_dword v2, v0, s[0:3], 0 idxen", 1, RAW_GFX9, 1, 8, [0, 0]),
        ("gfx1201", "buffer_load_b64 v[2:3], v0, s[0:3], null offen", 11, RAW_RDNA, 4, 0, [22, 0]),
        ("gfx1100", "buffer_load_b64 v[2:3], v0, s[0:3], 0 idxen offset:4", 2, 0x4000, 1, 8, [44, 0]),
        # On gfx1250, bit 0 of s2 is bit 7 of the size.
        ("gfx1250", "buffer_load_b64 v[2:3], v0, s[0:3], s4 offen", 0, 0, 4, 12 << 9, [33, 0]),
    ],
)
def test_buffer_load_checks_the_range_of_each_dword(
    target, text, record_count, flags, vgpr_address, stride, expected
):
    assert run_buffer_load(target, text, record_count, flags, vgpr_address, stride) == expected


@pytest.mark.parametrize(
    ("record_count", "flags", "scalar_offset", "stride", "message"),
    [
        (6, RAW_GFX9, "0", 0, "range check is unknown"),
        (8, RAW_GFX9, "s4", 0, "range check is unknown"),
        (16, 0, "0", 0, "invalid data format"),
        (16, RAW_GFX9, "0", 0x8000, "swizzles"),
    ],
)
def test_unknown_buffer_behavior_is_an_error(record_count, flags, scalar_offset, stride, message):
    text = f"buffer_load_dword v2, v0, s[0:3], {scalar_offset} offen"
    with pytest.raises(isa_sim.Error, match=message):
        run_buffer_load("gfx942", text, record_count, flags, 4, stride)


@pytest.mark.parametrize(
    ("target", "text", "message"),
    [
        ("gfx942", "ds_read_b32 v0, v1", "no `launch` clause"),
        ("gfx942", "global_atomic_add v0, v[2:3], v1, off", "require the modifier `sc0`"),
        ("gfx942", "s_load_dwordx4 s[2:5], s[0:1], 0", "multiple of 4"),
        ("gfx1201", "global_load_b32 v0, v[0:1], off th:TH_LOAD_BYPASS", "invalid with `scope:SCOPE_CU`"),
        ("gfx942", "s_mov_b64 src_shared_base, 0", "read-only"),
    ],
)
def test_invalid_memory_instruction_is_rejected(target, text, message):
    with pytest.raises(isa_sim.Error, match=message):
        isa_sim.assemble(text, target=target)


@pytest.mark.parametrize(
    "case",
    mark_thorough_after(
        1,
        [
            ("min_i32", np.int32, np.minimum),
            ("max_u64", np.uint64, np.maximum),
            ("sub_u64", np.uint64, np.subtract),
            ("xor_b32", np.uint32, np.bitwise_xor),
            ("swap_b32", np.uint32, lambda old, value: value),
            ("inc_u32", np.uint32, lambda old, value: np.where(old >= value, 0, old + 1)),
            ("dec_u32", np.uint32, lambda old, value: np.where((old == 0) | (old > value), value, old - 1)),
            ("max_num_f32", np.float32, np.fmax),
        ],
    ),
)
def test_atomic_matches_numpy(case):
    suffix, dtype, combine = case
    samples = [0, 1, 5, -1, -7] + [np.nan, -np.inf, 1e-40] * (dtype is np.float32)
    old, value = (grid.ravel().astype(dtype) for grid in np.meshgrid(samples, samples))
    type_name = f"{np.dtype(dtype).kind.replace('i', 's')}{8 * old.itemsize}"
    data, result = ("v2", "v4") if old.itemsize == 4 else ("v[2:3]", "v[4:5]")
    program = isa_sim.assemble(
        f"global_atomic_{suffix} {result}, v[0:1], {data}, off th:TH_ATOMIC_RETURN\ns_wait_loadcnt 0",
        target="gfx1201",
        in_=[f"old: {type_name} = [v[0:1]]", f"value: {type_name} = {data}"],
        out=[f"new: {type_name} = [v[0:1]]", f"returned: {type_name} = {result}"],
    )
    is_specified = ~(np.isnan(old) & np.isnan(value))
    outputs = program.run(old=old[is_specified], value=value[is_specified])
    np.testing.assert_array_equal(outputs["new"], combine(old, value)[is_specified])
    np.testing.assert_array_equal(outputs["returned"], old[is_specified])


def verify_launch(target, *instructions, claim="y[i] == x[i]", **clauses):
    return assemble_amd_launch(target, *instructions, expect=claim, **clauses).verify()


def test_scalar_load_of_stored_bytes_is_a_fault():
    store, load = "global_store_b32 v3, v1, s[2:3]; WAIT", "s_load_dword s4, s[2:3], s20; WAIT"
    assert (
        "the scalar cache can be stale"
        in verify_launch("gfx950", store, load, block=64).counterexample.message
    )
    assert verify_launch("gfx950", load, store, block=64)


@pytest.mark.parametrize("target", mark_thorough_after(1, ["gfx950", "gfx1201"]))
def test_lds_store_must_complete_before_a_barrier(target):
    store, load = "ds_store_b32 v2, v1", "v_xor_b32 v4, 256, v2; ds_load_b32 v1, v4; WAIT"
    assert verify_launch(target, store, BARRIER, load, claim="y[i] == x[i ^ 64]")
    report = verify_launch(target, store, BARE_BARRIER, load, claim="y[i] == x[i ^ 64]")
    assert "may not have completed when other waves pass the barrier" in report.counterexample.message


@pytest.mark.thorough
def test_global_access_can_be_pending_at_a_barrier_unless_another_wave_depends_on_it():
    store, other_address = "global_store_b32 v3, v1, s[2:3]", "v_xor_b32 v4, 256, v3"
    own_load, other_load = (f"global_load_b32 v5, {address}, s[2:3]" for address in ("v3", "v4"))
    assert verify_launch("gfx1201", store, BARE_BARRIER, own_load, "WAIT")
    assert verify_launch("gfx950", other_address, store, BARE_BARRIER, other_load, "WAIT", BARRIER)
    for before, after in ((store, f"{other_load}; WAIT; {BARRIER}"), (other_load, "WAIT")):
        report = verify_launch("gfx1201", other_address, before, BARE_BARRIER, after)
        assert "another wave's earlier access" in report.counterexample.message


@pytest.mark.thorough
@pytest.mark.parametrize(("limit", "is_complete"), [(1, True), (2, False)])
def test_copy_to_lds_completes_in_order_with_other_loads(limit, is_complete):
    copy = "s_mov_b32 m0, 0; s_nop 0; global_load_lds_dword v3, s[0:1]; global_load_b32 v5, v3, s[0:1]"
    report = verify_launch("gfx950", copy, f"s_waitcnt vmcnt({limit}); ds_load_b32 v1, v2; WAIT", block=64)
    assert report.verdict == ("proved" if is_complete else "refuted")


@pytest.mark.parametrize(
    ("target", "text", "expected_wait"),
    [
        (
            "gfx942",
            "s_load_dword s4, s[0:1], 0; s_load_dword s5, s[0:1], 4; s_waitcnt lgkmcnt(1); s_mov_b32 s6, s4",
            "s_waitcnt lgkmcnt(0)",
        ),
        ("gfx1201", "s_load_b32 s4, s[0:1], 0; s_wait_dscnt 0; s_mov_b32 s6, s4", "s_wait_kmcnt 0x0"),
        ("gfx1250", "s_load_b32 s4, s[0:1], 0; s_mov_b32 s0, 0", "s_wait_xcnt 0x0"),
        (
            "gfx1100",
            "global_load_b32 v2, v[0:1], off; global_store_b32 v[0:1], v3, off; s_waitcnt vmcnt(1); "
            "v_mov_b32 v4, v2",
            "s_waitcnt vmcnt(0)",
        ),
        (
            "gfx1100",
            "global_load_b32 v2, v[0:1], off; s_waitcnt 0xfc00; v_mov_b32 v4, v2",
            "s_waitcnt vmcnt(0)",
        ),
        (
            "gfx942",
            "scratch_load_dword v2, off, s32; global_atomic_or v[0:1], v3, off; v_mov_b32 v4, v2",
            "s_waitcnt vmcnt(1)",
        ),
    ],
)
def test_missing_wait_names_the_counter_of_the_target(target, text, expected_wait):
    (warning,) = isa_sim.assemble(text.replace("; ", "\n"), target=target).code.warnings
    assert f"insert `{expected_wait}`" in warning.message
