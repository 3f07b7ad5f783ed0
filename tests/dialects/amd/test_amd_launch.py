"""The launch of AMD kernels: initial registers, arguments, lockstep waves, barriers and calls."""

import textwrap

import pytest

import isa_sim

METADATA = """
.amdgpu_metadata
amdhsa.kernels:
  - .name: k
    .max_flat_workgroup_size: 256
    .args:
      - {.offset: 0, .size: 8, .value_kind: global_buffer}
      - {.offset: 10, .size: 2, .value_kind: by_value}
.end_amdgpu_metadata
"""
STORE_RESULT = "v_lshlrev_b32 v0, 2, v0\nglobal_store_dword v0, v1, s[8:9]\n"


def assemble_kernel(body, directives="", metadata=METADATA, target="gfx942", thread_count=64, **clauses):
    """Assemble a kernel in which each thread executes `body`, and then stores v1 to its element of `y`."""
    text = f"""
        .type k, @function
        k: s_load_dwordx2 s[8:9], s[0:1], 0
        {body.replace(";", chr(10))}
        {STORE_RESULT}
        s_endpgm
        .amdhsa_kernel k
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_group_segment_fixed_size lds_bytes
        {directives}
        .end_amdhsa_kernel
        .set lds_bytes, max(4, 512)
    """
    defaults = {"launch": f"block={thread_count}", "out": f"y: u32[{thread_count}] = [arg0]"}
    clauses = {key: value for key, value in (defaults | clauses).items() if value}
    return isa_sim.assemble(textwrap.dedent(text) + metadata, target=target, allow="missing-wait", **clauses)


def build_exchange(distance, between="", barrier="", after=""):
    """Return code that stores each thread's index to LDS, and loads that of the thread `index ^ distance`."""
    return (
        f"v_lshlrev_b32 v2, 2, v0; v_xor_b32 v3, {4 * distance}, v2; {between}; ds_write_b32 v2, v0;"
        f"{barrier}; ds_read_b32 v1, v3; {after}"
    )


@pytest.mark.parametrize(
    ("target", "body", "distance", "verdict"),
    [
        ("gfx942", build_exchange(32), 32, "proved"),
        ("gfx942", build_exchange(64), 64, "refuted"),
        ("gfx942", build_exchange(64, barrier="s_barrier"), 64, "proved"),
        ("gfx1201", build_exchange(32), 32, "refuted"),
        ("gfx1201", build_exchange(32, barrier="s_barrier_signal -1; s_barrier_wait -1"), 32, "proved"),
        ("gfx1201", build_exchange(32, "s_barrier_signal -1", "s_barrier_wait -1"), 32, "refuted"),
        ("gfx1201", build_exchange(32, "", "s_barrier_signal -1", "s_barrier_wait -1"), 32, "refuted"),
        (
            "gfx1201",
            build_exchange(32, barrier="s_barrier_signal -1; ds_read_b32 v4, v2; s_barrier_wait -1"),
            32,
            "proved",
        ),
    ],
)
def test_only_a_wave_or_a_whole_barrier_orders_accesses(target, body, distance, verdict):
    report = assemble_kernel(body, target=target, thread_count=128, expect=f"y[i] == i ^ {distance}").verify()
    assert report.verdict == verdict
    assert verdict == "proved" or "data race" in report.counterexample.message


@pytest.mark.parametrize(("source", "verdict"), [("v0", "refuted"), ("v1", "proved")])
def test_lanes_race_if_one_instruction_stores_different_values(source, verdict):
    body = f"v_mov_b32 v1, 0; ds_write_b32 v1, {source}"
    assert assemble_kernel(body, expect="y[i] == 0").verify().verdict == verdict


@pytest.mark.parametrize(("other", "verdict"), [(63, "proved"), (64, "refuted")])
def test_each_wave_has_its_own_undefined_scalar_registers(other, verdict):
    program = assemble_kernel("v_mov_b32 v1, s20", thread_count=128, expect=f"y[0] == y[{other}]")
    assert program.verify().verdict == verdict


def test_lanes_without_a_thread_start_inactive():
    body = "s_bcnt1_i32_b64 s4, exec; v_mov_b32 v1, s4"
    program = assemble_kernel(body, thread_count=70, expect="y[i] == (64 if i < 64 else 6)")
    assert program.verify().verdict == "proved"


@pytest.mark.parametrize(("value", "verdict"), [(1, "proved"), (2, "refuted")])
def test_only_equal_tails_are_merged(value, verdict):
    body = f"s_load_dword s4, s[0:1], 8; s_bitcmp0_b32 s4, 16; s_cbranch_scc0 other; v_mov_b32 v1, {value};"
    body += f"{STORE_RESULT} s_endpgm; other: v_mov_b32 v1, 1; s_nop 0"
    program = assemble_kernel(body, in_="n: u16 = arg1", expect="y[i] == 1")
    assert len(program.code.equivalent_steps) == 3 + (value == 1)
    assert program.verify().verdict == verdict


@pytest.mark.parametrize(("wait", "verdict"), [("s_wait_loadcnt 0", "proved"), ("", "refuted")])
@pytest.mark.parametrize("storing_wave", [0, 1])
def test_store_needs_the_loads_of_all_waves_to_complete_before_the_barrier(storing_wave, wait, verdict):
    text = f"""
        v_mov_b32 v0, 0; global_load_b32 v1, v0, s[0:1]; {wait}; s_barrier_signal -1; s_barrier_wait -1
        v_cmpx_eq_u32 {32 * storing_wave}, v31; global_store_b32 v0, v0, s[0:1]; s_endpgm
    """
    clauses = {"in_": "x: u32 = [s[0:1]]", "out": "y: u32 = [s[0:1]]", "expect": "y == 0"}
    report = isa_sim.assemble(
        text.replace(";", "\n"), target="gfx1201", launch="block=64", **clauses
    ).verify()
    assert report.verdict == verdict
    assert verdict == "proved" or "before the barrier" in str(report)


def test_wait_without_a_signal_is_a_fault():
    report = assemble_kernel(
        "s_barrier_wait -1; v_mov_b32 v1, 0", target="gfx1201", expect="y[i] == 0"
    ).verify()
    assert "that it has not signaled" in report.counterexample.message


def test_preloaded_arguments_precede_the_block_index():
    directives = ".amdhsa_user_sgpr_kernarg_preload_length 1\n.amdhsa_user_sgpr_kernarg_preload_offset 2"
    body = "s_lshr_b32 s2, s2, 16; v_mov_b32 v0, s3; v_add_u32 v1, s2, v0"
    clauses = {"launch": "grid=3 block=1", "in_": "n: u16 = arg1", "expect": "y[i] == n + i"}
    assert assemble_kernel(body, directives, thread_count=3, **clauses).verify().verdict == "proved"


def test_arguments_follow_the_ports_if_there_is_no_metadata():
    clauses = {"in_": ["a: u8 = arg1", "b: u32 = arg2"], "expect": "y[i] == b"}
    body = "s_load_dword s4, s[0:1], 12; v_mov_b32 v1, s4"
    report = assemble_kernel(body, ".amdhsa_kernarg_size 16", "", **clauses).verify()
    assert report.verdict == "proved"
    assert "with the arguments at offsets 0, 8, 12, since the kernel has no metadata" in report.notes
    with pytest.raises(isa_sim.Error, match=r"take 16 bytes, but `\.amdhsa_kernarg_size` is 24"):
        assemble_kernel(body, ".amdhsa_kernarg_size 24", "", **clauses)


def test_kernel_that_reads_no_index_needs_no_launch():
    program = assemble_kernel(
        "v_mov_b32 v0, 0; v_mov_b32 v1, 7", thread_count=1, launch=None, expect="y[0] == 7"
    )
    assert "with launch grid=1 block=1" in program.verify().notes


@pytest.mark.parametrize(
    ("body", "clauses", "message"),
    [
        ("", {"launch": None}, "reads its thread index or block index, but there is no `launch`"),
        ("v_mov_b32 v0, s2", {"launch": None}, "there is no `launch`"),
        ("", {"launch": "grid=2"}, "needs `block`"),
        ("", {"launch": "block=512"}, "allows at most 256 threads"),
        ("", {"launch": "block=64 shared=65536"}, "`shared` must be at most 65,024 bytes"),
        ("", {"set": "arg2 = 1"}, "the kernel has no argument `arg2`"),
        ("", {"set": "v0 = 1"}, "the kernel has no argument `v0`"),
        ("", {"directives": ".amdhsa_user_sgpr_count 1"}, "but 2 user SGPRs are enabled"),
        ("", {"metadata": METADATA.replace(".size: 2, ", "")}, "the key '.size' is missing"),
    ],
)
def test_invalid_launch_is_rejected(body, clauses, message):
    with pytest.raises(isa_sim.Error, match=message):
        assemble_kernel(body, **clauses)


def assemble_caller(callee_body, call="s_swappc_b64 s[30:31], s[4:5]; s_endpgm", name="callee"):
    text = (
        f"s_getpc_b64 s[4:5]; s_add_u32 s4, s4, {name}@rel32@lo+4; s_addc_u32 s5, s5, {name}@rel32@hi+12;"
        f"{call}; callee:; {callee_body}"
    )
    clauses = {"in_": "x: u32 = v0", "out": "y: u32 = v1", "expect": "y == x"}
    return isa_sim.assemble(text.replace(";", "\n"), target="gfx942", **clauses)


def test_return_to_a_changed_address_is_an_error():
    assert assemble_caller("v_mov_b32 v1, v0; s_setpc_b64 s[30:31]").verify().verdict == "proved"
    with pytest.raises(isa_sim.Error, match="cannot follow a jump to the address"):
        assemble_caller("v_mov_b32 v1, v0; s_add_u32 s30, s30, 4; s_setpc_b64 s[30:31]").verify()


@pytest.mark.parametrize(
    ("callee_body", "name", "message"),
    [
        ("s_setpc_b64 s[30:31]", "sqrtf", "does not define the function `sqrtf`"),
        ("v_mov_b32 v1, v0", "callee", "the end of a called function without a return"),
        ("s_add_u32 s4, s4, callee@rel32@lo+4; s_setpc_b64 s[4:5]", "callee", "`callee` is recursive"),
    ],
)
def test_call_that_cannot_be_inlined_is_rejected(callee_body, name, message):
    with pytest.raises(isa_sim.Error, match=message):
        assemble_caller(callee_body, name=name)
