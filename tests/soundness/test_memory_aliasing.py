"""Tests pointers that cross lanes, buffers that a wave shares, and non-coherent loads."""

import itertools
import random

import numpy as np
import pytest

import isa_sim
from isa_sim.ir.integers import (
    Variable,
    build_constant,
    build_pointer_lane,
    build_variable,
    equal,
    less_than,
    read_from_lane,
)
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.verifier.lane_expansion import LaneExpander

COMPUTE_LANE_INDEX = "v_mbcnt_lo_u32_b32 v9, -1, 0\nv_mbcnt_hi_u32_b32 v9, -1, v9\n"
# Copies the pointer of lane `lane ^ 1` to v[4:5].
SWAP_POINTERS = COMPUTE_LANE_INDEX + (
    "v_xor_b32 v9, 1, v9\nv_lshlrev_b32 v9, 2, v9\n"
    "ds_bpermute_b32 v4, v9, v0\nds_bpermute_b32 v5, v9, v1\ns_waitcnt lgkmcnt(0)\n"
)
LOAD = "global_load_dword v2, v[4:5], off offset:4\ns_waitcnt vmcnt(0)\n"
UNRELATED_LOOP = "s_mov_b32 s9, 2\nagain:\ns_sub_u32 s9, s9, 1\ns_cmp_lg_u32 s9, 0\ns_cbranch_scc1 again\n"
READ_LANE = "v_readlane_b32 s0, v0, 37\nv_readlane_b32 s1, v1, 37\ns_nop 4\nv_mov_b64 v[4:5], s[0:1]\n"
INPUT_ROWS = np.arange(256, dtype=np.uint32).reshape(128, 2)


def assemble_amd(code, **clauses):
    ports = {"in_": "x: u32[2] = [v[0:1]]", "out": "y: u32 = v2"}
    return isa_sim.assemble(code, target="gfx942", **ports | clauses)


@pytest.mark.parametrize(
    ("code", "source_lane", "source_rows"),
    [(SWAP_POINTERS, "lane ^ 1", np.arange(128) ^ 1), (READ_LANE, "37", np.arange(128) // 64 * 64 + 37)],
)
def test_pointer_from_another_lane_reads_its_buffer(code, source_lane, source_rows):
    assert assemble_amd(code + LOAD, expect=f"y == at(x[1], {source_lane})").verify().verdict == "proved"
    program = assemble_amd(code + LOAD, expect="y == x[1]")
    report = program.verify()
    assert report.verdict == "refuted"
    assert [check.holds for check in program.trace(counterexample=report.counterexample).checks] == [False]
    for loop in ("", UNRELATED_LOOP):
        assert np.array_equal(
            assemble_amd(code + LOAD + loop).run(x=INPUT_ROWS)["y"], INPUT_ROWS[source_rows, 1]
        )


def test_store_to_buffer_of_another_lane_is_an_error():
    code = SWAP_POINTERS + "global_store_dword v[4:5], v2, off"
    program = assemble_amd(code, in_="x: u32 = v2", out="y: u32 = [v[0:1]]", expect="y == x")
    for action in (program.verify, lambda: program.run(x=INPUT_ROWS[:, 0])):
        with pytest.raises(isa_sim.Error, match="another lane's buffer"):
            action()


@pytest.mark.parametrize("restore_local_half", ["v_mov_b32 v4, v0\n", "v_mov_b32 v5, v1\n"])
@pytest.mark.parametrize("claim", ["y == x[1]", "y == at(x[1], lane ^ 1)"])
def test_pointer_with_halves_from_two_lanes_is_out_of_bounds(restore_local_half, claim):
    report = assemble_amd(SWAP_POINTERS + restore_local_half + LOAD, expect=claim).verify()
    assert "out-of-bounds" in report.counterexample.message


def test_pointers_of_two_lanes_differ():
    code = SWAP_POINTERS + "v_cmp_eq_u64 vcc, v[0:1], v[4:5]\ns_nop 1\nv_cndmask_b32 v2, 0, 1, vcc"
    assert assemble_amd(code, expect="y == 0").verify().verdict == "proved"


@pytest.mark.parametrize(
    ("code", "clauses"),
    [
        ("v_lshl_add_u64 v[4:5], v[0:1], 0, 4\nv_lshl_add_u64 v[4:5], v[4:5], 0, -4\n", {}),
        (
            "v_add_co_u32 v4, vcc, -4, v4\ns_nop 1\nv_addc_co_u32 v5, vcc, -1, v5, vcc\n",
            {"set": "v[4:5] = addr(x) + 4"},
        ),
        ("v_mov_b32 v4, v0\nv_mov_b32 v5, 0\n", {"in_": "x: u32[2] = [v0]"}),
        ("v_mov_b64 v[4:5], v[0:1]\n", {"in_": "x: u32[2] = [v[0:1]] at 0x7f0000000000"}),
    ],
)
def test_pointer_arithmetic_has_no_cross_lane_dependency(code, clauses):
    program = assemble_amd(code + LOAD, expect="y == x[1]", **clauses)
    assert (
        program.verify().method == "simplification" and not program.executor.loop_free_executor.crosses_lanes
    )


def test_data_dependent_signed_index_has_no_cross_lane_dependency():
    code = "v_ashrrev_i32 v7, 31, v6\nv_lshl_add_u64 v[4:5], v[6:7], 2, v[0:1]\n" + LOAD
    program = assemble_amd(
        code, in_=["x: u32[2] = [v[0:1]]", "k: s32 = v6"], assume="-1 <= k <= 0", expect="y == x[k + 1]"
    )
    assert program.verify().verdict == "proved" and not program.executor.loop_free_executor.crosses_lanes


@pytest.mark.thorough
def test_selection_between_local_and_remote_pointers_reads_both_buffers():
    code = READ_LANE.replace("37", "0") + (
        "v_cmp_eq_u32 vcc, 0, v6\ns_nop 1\nv_cndmask_b32 v4, v0, v4, vcc\nv_cndmask_b32 v5, v1, v5, vcc\n"
    )
    ports = {"in_": ["x: u32[2] = [v[0:1]]", "k: u32 = v6"]}
    assert assemble_amd(code + LOAD, **ports, expect="y == (x[1] if k != 0 else at(x[1], 0))").verify()
    assert assemble_amd(code + LOAD, **ports, expect="y == x[1]").verify().verdict == "refuted"


@pytest.mark.thorough
def test_selection_between_local_pointer_and_constant_address_reads_lane_zero():
    code = "v_cmp_eq_u32 vcc, 0, v6\ns_nop 1\nv_cndmask_b32 v4, v0, v4, vcc\nv_cndmask_b32 v5, v1, v5, vcc\n"
    clauses = {"in_": ["x: u32[2] = [v[0:1]] at 0x10000000", "k: u32 = v6"], "set": "v[4:5] = 0x10000000"}
    assert assemble_amd(code + LOAD, **clauses, expect="y == x[1]").verify().verdict == "refuted"
    assert assemble_amd(code + LOAD, **clauses, expect="y == (x[1] if k != 0 else at(x[1], 0))").verify()


def test_buffer_at_a_scalar_address_is_shared():
    code = (
        COMPUTE_LANE_INDEX
        + "v_and_b32 v9, 1, v9\nv_lshlrev_b32 v9, 2, v9\nglobal_load_dword v2, v9, s[0:1]\ns_waitcnt vmcnt(0)"
    )
    shared_buffer = {"in_": "x: u32[2] = [s[0:1]]"}
    assert assemble_amd(
        code, **shared_buffer, expect="y == [at(x[0], 5), at(x[1], 9)][lane & 1] == at(y, lane ^ 2)"
    ).verify()
    assert assemble_amd(code, **shared_buffer, expect="y == at(y, lane ^ 1)").verify().verdict == "refuted"
    with pytest.raises(isa_sim.Error, match="rows must share one value"):
        assemble_amd(code, **shared_buffer).run(x=INPUT_ROWS)


def assemble_ptx(code):
    ports = {"in_": ["x: u32[2] = [p]", "n: u1 = k"], "out": ["z: u32[2] = [p]", "y: u32 = d"]}
    return isa_sim.assemble(
        ".reg .u64 q; .reg .b32 k, unused;\n" + code, target="sm_90", **ports, expect="y == x[0]"
    )


@pytest.mark.parametrize(
    "code",
    [
        "ld.global.nc.b32 d, [p]; st.global.b32 [p], 0;",
        "ld.global.b32 d, [p]; st.global.b8 [p+7], 0; ld.global.nc.b32 unused, [p+4];",
        "ld.global.b32 d, [p]; st.global.b32 [p+4], 0; ldu.global.b32 unused, [p+4];",
        "ld.global.nc.b32 d, [p]; and.b32 k, k, 1; mad.wide.s32 q, k, -4, p; st.global.b32 [q+4], 0;",
        "mov.b32 j, 0; again: ld.global.nc.b32 d, [p]; setp.eq.u32 first, j, 0; @first st.global.b32 [p], d;"
        "add.u32 j, j, 1; @first bra again;",
    ],
)
def test_non_coherent_load_of_written_bytes_is_a_fault(code):
    program = assemble_ptx(code)
    counterexample = program.verify().counterexample
    assert "non-coherent" in counterexample.message
    assert "non-coherent" in str(program.trace(counterexample=counterexample))
    with pytest.raises(isa_sim.Error, match="non-coherent"):
        program.run(x=INPUT_ROWS[:2], n=np.array([0, 1]))


@pytest.mark.parametrize(
    "code",
    [
        "ld.global.nc.b32 d, [p]; st.global.b32 [p+4], 0; ld.global.nc.b32 d, [p];",
        "and.b32 k, k, 1; setp.eq.u32 c, k, 0; ld.global.b32 d, [p];"
        "@c ld.global.nc.b32 d, [p]; @!c st.global.b32 [p], 0;",
    ],
)
def test_non_coherent_load_of_unwritten_bytes_does_not_fault(code):
    program = assemble_ptx(code)
    assert program.verify().verdict == "proved"
    assert np.array_equal(program.run(x=INPUT_ROWS[:2], n=np.array([0, 1]))["y"], INPUT_ROWS[:2, 0])


def test_non_coherent_load_is_checked_in_each_call():
    program = isa_sim.assemble(
        ".reg .b64 p, q; ld.global.nc.b32 d, [p]; st.global.b32 [q], d;", target="sm_90"
    )
    memory = isa_sim.Memory()
    memory.add("buffer", np.array([7, 0], np.uint32), at=0x1000)
    memory.call(program, {"p": 0x1000, "q": 0x1004})
    memory.call(program, {"p": 0x1004, "q": 0x1000})
    assert memory["buffer"].tolist() == [7, 7]
    with pytest.raises(isa_sim.Error, match="non-coherent"):
        memory.call(program, {"p": 0x1000, "q": 0x1000})


def test_simplification_of_lane_pointers_matches_integer_arithmetic():
    wave_size, rng = 4, random.Random(0)
    lane, x = build_pointer_lane(wave_size), build_variable(Variable("x", 2, uniform=True))

    def generate_operand():
        """Return a random node, and the equivalent Python function of the lane index and x."""
        shift, high = rng.choice([8, 9]), rng.choice([0, 0, 1 << 12])
        low, scale = rng.choice([0, 4, 252, 255]), rng.choice([0, 1, 64])
        offset = rng.choice([0, 1, -1, 4, -4, 255, 256, 1024, -1024, (1 << 16) - 4])
        return rng.choice(
            [
                (
                    lane << shift | high | low | x * scale,
                    lambda lane_index, x_value: lane_index << shift | high | low | x_value * scale,
                ),
                (x * scale + offset, lambda lane_index, x_value: x_value * scale + offset),
            ]
        )

    for _ in range(400):
        (a, get_a), (b, get_b) = generate_operand(), generate_operand()
        nodes = [a + b, a - b, less_than(a, b), equal(a, b), read_from_lane(a, lane ^ x, wave_size)]
        for lane_index, x_value in itertools.product(range(wave_size), range(4)):
            left, right = get_a(lane_index, x_value), get_b(lane_index, x_value)
            actual = [
                LaneExpander(wave_size)(node, lane_index).lo
                for node in substitute_nodes(nodes, {x: build_constant(x_value)})
            ]
            assert actual == [
                left + right,
                left - right,
                left < right,
                left == right,
                get_a(lane_index ^ x_value, x_value),
            ]
