"""Tests the layout of buffer ports, and that the verifier and both engines report the same faults."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import isa_sim
from isa_sim.ir.integers import ONE, build_constant
from isa_sim.machine.memory import Region
from isa_sim.runtime.taint import TaintedOutputs

COPY = "ld.b32 v, [p+{}]; st.b32 [q+{}], v;"


def assemble_ptx(text, **clauses):
    return isa_sim.assemble(f".reg .b64 p, q, a; .reg .b32 v, n; {text}", target="sm_80", **clauses)


def list_byte_addresses(region):
    return [
        region.address + row * region.stride + column
        for row in range(region.row_count)
        for column in range(region.row_bytes)
    ]


REGIONS = [
    Region("r", address, row_bytes, row_count, row_bytes + padding)
    for address, row_bytes, row_count, padding in itertools.product(
        [8, 11, 17], [0, 1, 4], [0, 1, 3], [0, 2, 5]
    )
]


def test_access_is_in_bounds_only_if_all_bytes_are():
    for region, address, size in itertools.product(REGIONS, range(44), [1, 2, 4, 8]):
        addresses, (is_inside, offset) = (
            list_byte_addresses(region),
            region.locate_access(build_constant(address), size),
        )
        assert (is_inside is ONE) == (set(range(address, address + size)) <= set(addresses)), (
            region,
            address,
            size,
        )
        assert is_inside is not ONE or addresses[offset.lo] == address


def test_regions_overlap_if_they_share_a_byte():
    for a, b in itertools.product(REGIONS, repeat=2):
        assert a.overlaps_region(b) == bool(set(list_byte_addresses(a)) & set(list_byte_addresses(b))), (a, b)


@pytest.mark.parametrize("engine", [None, "interpreter", "fused"])
def test_strided_rows_are_addressed_correctly(engine):
    transpose_code = "".join(COPY.format(24 * r + 4 * c, 16 * c + 4 * r) for r in range(3) for c in range(2))
    program = assemble_ptx(
        transpose_code,
        in_="x: u32[3, 2] stride 24 = [p] at 0x1000",
        out="y: u32[2, 3] stride 16 = [q]",
        expect="y[c, r] == x[r, c] for r in range(3) for c in range(2)",
    )
    x = np.arange(6 * 70, dtype=np.uint32).reshape(70, 3, 2)
    assert np.array_equal(program.run(x=x, engine=engine)["y"], x.transpose(0, 2, 1))
    assert np.array_equal(
        program.executor.stepping_executor.run_rows(70, [x], TaintedOutputs())[0], x.transpose(0, 2, 1)
    )
    assert program.verify()


def test_buffers_can_interleave_but_not_overlap():
    source = "x: u32[2, 1] stride 8 = [p] at 0x100"
    ports = {"in_": source, "expect": "y[i, 0] == x[i, 0]"}
    assert assemble_ptx(
        COPY.format(0, 0) + COPY.format(8, 8), out="y: u32[2, 1] stride 8 = [q] at 0x104", **ports
    ).verify()
    with pytest.raises(isa_sim.Error, match="buffer `x` at 0x100 overlaps `y`"):
        assemble_ptx("", out="y: u32[2, 1] stride 8 = [q] at 0x106", **ports)


@pytest.mark.parametrize(
    ("format_name", "values"),
    [
        ("u4b8", np.array([-8, 7, 0, 1, -1, 3, 5, -4], np.int8)),
        ("s4", np.array([-8, 7, 0, 1, -1, 3, 5, -4], ml_dtypes.int4)),
        ("e2m3", np.array([-7.5, 0.125, 1, 2, 0], ml_dtypes.float6_e2m3fn)),
        ("s10", np.array([-512, 511, -1], np.int16)),
        ("u8b128", np.array([-128, 127, 0, 1], np.int8)),
        ("bf16", np.array([1.5, -np.inf], ml_dtypes.bfloat16)),
    ],
)
def test_buffer_packing_matches_register_packing(format_name, values):
    port, x = f"{format_name}[{len(values)}]", values[None]
    load_program = assemble_ptx("ld.b32 v, [p];", in_=f"x: {port} = [p]", out=f"y: {port} = v")
    store_program = assemble_ptx("st.b32 [q], v;", in_=f"x: {port} = v", out=f"y: {port} = [q]")
    for program in (load_program, store_program):
        assert program.run(x=x)["y"].tobytes() == x.tobytes()
        assert (
            program.executor.stepping_executor.run_rows(1, [x], TaintedOutputs())[0].tobytes() == x.tobytes()
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COPY.format(8, 0), r"out-of-bounds 4-byte load at 0x1008 \(x \+ 8: row 0, byte 8; `x` is read-only"),
        (COPY.format(2, 0), r"misaligned 4-byte load at 0x1002"),
        (COPY.format(0, 4), r"out-of-bounds 4-byte store at 0x2004 \(y \+ 4; `y` is 4 bytes at 0x2000\)"),
        ("ld.b32 v, [p]; st.b32 [p], v;", r"4-byte store at 0x1000 .*read-only.* in `st.b32 \[p\], v"),
        ("ld.b32 n, [p+24];" + COPY.format(0, 0), r"out-of-bounds 4-byte load at 0x1018"),
    ],
)
def test_invalid_access_reports_same_fault_in_run_and_verify(text, message):
    ports = {"in_": "x: u32[2, 2] stride 16 = [p] at 0x1000", "out": "y: u32 = [q] at 0x2000"}
    program = assemble_ptx(text, expect="y == y", **ports)
    with pytest.raises(isa_sim.Error, match=message + ".*, in row 0") as error_info:
        program.run(x=np.zeros((2, 2, 2), np.uint32))
    assert error_info.value.message.startswith(program.verify().counterexample.message)


def test_data_dependent_address_is_bounds_checked():
    lookup = "and.b32 n, n, {}; mad.wide.u32 a, n, 4, p; ld.b32 v, [a];"
    ports = {"in_": ["t: u32[4] = [p]", "k: u32 = n"], "out": "y: u32 = v", "expect": "y == t[k % 4]"}
    assert assemble_ptx(lookup.format(3), **ports).verify()
    program = assemble_ptx(lookup.format(7), **ports)
    assert "out-of-bounds" in program.verify().counterexample.message
    table = np.arange(400, dtype=np.uint32).reshape(100, 4)
    k = np.arange(100, dtype=np.uint32) % 4
    assert np.array_equal(program.run(t=table, k=k)["y"], table[np.arange(100), k])
    k[77] = 4
    with pytest.raises(isa_sim.Error, match=r"t \+ 16.*in row 77"):
        program.run(t=table, k=k)


def test_unwritten_output_byte_is_unspecified():
    program = assemble_ptx("st.b32 [q], v;", in_="x: u32 = v", out="y: u32[2] = [q]", expect="y[1] == 0")
    assert any("y byte" in name for name in program.verify().counterexample.open)
    with pytest.warns(isa_sim.OpenValueWarning):
        program.run(x=[1])


def test_input_and_output_can_share_a_buffer():
    ports = {"in_": "x: u32[2] = [p]", "out": "y: u32[2] = [p]", "expect": ["y[0] == x[1]", "y[1] == x[1]"]}
    assert assemble_ptx("ld.b32 v, [p+4]; st.b32 [p], v;", **ports).verify()


def test_input_used_only_by_set_clause_needs_no_register():
    clauses = {"in_": "k: s6", "out": "y: s32 = v", "let": "negated = -k", "expect": "y == -k"}
    program = assemble_ptx("mov.b32 v, n;", set="n = negated", **clauses)
    assert program.verify() and program.run(k=[-32, 31])["y"].tolist() == [32, -31]
    with pytest.raises(isa_sim.Error, match="unknown register `k`"):
        assemble_ptx("mov.b32 v, n;", set="n = 1", **clauses)


def test_lanes_cannot_share_an_output_buffer():
    with pytest.raises(isa_sim.Error, match="each lane needs a separate output buffer"):
        isa_sim.assemble("v_mov_b32 v0, 0", target="gfx942", out="y: u32 = [s[0:1]]")


def test_store_at_an_offset_that_depends_on_few_bits_reaches_each_target():
    text = """
        //@ target sm_80
        //@ in  k: u3 = n
        //@ in  x: u8[512] = [p]
        //@ out y: u8[512] = [p]
        //@ expect y[i] == (7 if i == 67 * k + 5 else x[i])
        and.b32 n, n, 7; mad.wide.u32 q, n, 67, p; st.global.u8 [q+5], 7;
    """
    assert isa_sim.assemble(text).verify().verdict == "proved"
    assert isa_sim.assemble(text.replace("n, n, 7", "n, n, 3")).verify().verdict == "refuted"
