"""Tests `isa_sim.Memory` and the calls that run on it."""

import numpy as np
import pytest

import isa_sim
from isa_sim.runtime import function_calls

DOUBLING_PROGRAM = isa_sim.assemble(
    """
    .reg .b64 p, q; .reg .b32 n, v; .reg .pred more;
    top: ld.b32 v, [p]; add.u32 v, v, v; st.b32 [q], v;
    add.u64 p, p, 4; add.u64 q, q, 4; sub.u32 n, n, 1; setp.ne.u32 more, n, 0; @more bra top;
    """,
    target="sm_80",
    set="n = 1000",
)


@pytest.fixture
def memory():
    memory = isa_sim.Memory()
    memory.add("x", np.arange(6, dtype=np.uint32).reshape(2, 3), at=1 << 40, writable=False)
    memory.add("y", np.zeros(6, ">u4"), at=0x100)
    return memory


def test_stores_persist_across_calls(memory):
    first_call = memory.call(DOUBLING_PROGRAM, {"p": 1 << 40, "q": 0x100, "n": 6})
    memory.call(DOUBLING_PROGRAM, {"p": 0x110, "q": 0x100, "n": np.int8(2)})
    assert memory["y"].tolist() == [16, 20, 4, 6, 8, 10]
    assert memory["x"].shape == (2, 3)
    assert (first_call.steps, first_call["p"], first_call["v"]) == (48, (1 << 40) + 24, 10)
    assert first_call.array("q", np.uint32).tolist() == [0x118, 0]


def test_reads_and_writes_copy_their_data(memory):
    memory.write(0x104, np.array([1, 2], ">u2"))
    memory["y"][:] = memory.read(0x104, np.uint32)[:] = 9
    assert memory["y"].tolist() == [0, 0x20001, 0, 0, 0, 0]


def test_new_buffer_addresses_need_no_recompilation(memory):
    memory.call(DOUBLING_PROGRAM, {"p": 0x100, "q": 0x100, "n": 1})
    miss_count = function_calls._compile_callee.cache_info().misses
    for address in (0, 0x44, 1 << 63):
        other_memory = isa_sim.Memory()
        other_memory.add("z", np.ones(address % 7 + 1, np.uint32), at=address)
        other_memory.call(DOUBLING_PROGRAM, {"p": address, "q": address, "n": address % 7 + 1})
        assert set(other_memory["z"]) == {2}
    assert function_calls._compile_callee.cache_info().misses == miss_count


def test_call_reads_across_many_adjacent_buffers(memory):
    for index in range(7):
        memory.add(f"b{index}", np.full(1, index, np.uint32), at=0x200 + 4 * index)
    memory.call(DOUBLING_PROGRAM, {"p": 0x204, "q": 0x100, "n": 6})
    assert memory["y"].tolist() == [2, 4, 6, 8, 10, 12]


def test_stores_before_a_fault_persist(memory):
    with pytest.raises(
        isa_sim.Error, match=r":3:.*4-byte store at 0x118 \(y \+ 24; `y` is 24 bytes at 0x100\)"
    ):
        memory.call(DOUBLING_PROGRAM, {"p": 1 << 40, "q": 0x110, "n": 3})
    assert memory["y"].tolist() == [0, 0, 0, 0, 0, 2]


def test_warning_names_uninitialized_register(memory):
    memory.add("zero", np.ones(1, np.uint32), at=0)
    with pytest.warns(isa_sim.OpenValueWarning, match="0 is used: p$"):
        memory.call(DOUBLING_PROGRAM, {"q": 0x100, "n": 1})


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (
            lambda memory: memory.call(DOUBLING_PROGRAM, {"p": 1 << 40, "q": 1 << 40, "n": 1}),
            "store.*read-only",
        ),
        (
            lambda memory: isa_sim.Memory().call(DOUBLING_PROGRAM, {"p": 0, "q": 0, "n": 1}),
            "no buffer is defined",
        ),
        (lambda memory: memory.call(DOUBLING_PROGRAM, {"nn": 1}), "Did you mean `n`"),
        (lambda memory: memory.call(DOUBLING_PROGRAM, {"n": 1 << 32}), "does not fit in the 32 bits"),
        (lambda memory: memory.call(DOUBLING_PROGRAM, {"n": 1.5}), "np.float32"),
        (lambda memory: memory.call(DOUBLING_PROGRAM, {"n": np.float64(1.5)}), "its value has 64"),
        (lambda memory: memory.call(DOUBLING_PROGRAM, [1]), "mapping"),
        (lambda memory: memory.call("ipu/decode4"), "isa_sim.load"),
        (lambda memory: memory.add("z", np.zeros(2, np.uint8), at=0xFF), "overlaps `y`"),
        (lambda memory: memory.add("y", np.zeros(2, np.uint8), at=0), "duplicate buffer name `y`"),
        (lambda memory: memory.add("z", [1, 2], at=0), "NumPy array"),
        (lambda memory: memory.add("z", np.zeros(2, np.uint8), at=-1), "invalid address -1"),
        (lambda memory: memory["yy"], "Did you mean `y`"),
        (lambda memory: memory.read(0x114, np.uint32, 2), r"8-byte read at 0x114 \(y \+ 20"),
        (lambda memory: memory.read(0x114, np.uint32, -1), "count"),
        (lambda memory: memory.read(0x100, "half-float"), "must be a numeric NumPy type"),
        (lambda memory: memory.read(0x100, object), "must be a numeric NumPy type"),
        (lambda memory: memory.write(1 << 40, np.uint8(1)), "read-only"),
    ],
)
def test_invalid_operation_raises_error(memory, operation, message):
    with pytest.raises(isa_sim.Error, match=message):
        operation(memory)


def test_call_can_read_table_declared_by_program(memory):
    text = """.const .align 4 .b32 table[2] = {7, 9};
        .reg .b64 q; .reg .b32 v; ld.const.b32 v, [table+4]; st.b32 [q], v;"""
    memory.call(isa_sim.assemble(text, target="sm_80"), {"q": 0x104})
    assert memory["y"].tolist() == [0, 9, 0, 0, 0, 0]


def test_call_rejects_target_with_waves(memory):
    with pytest.raises(isa_sim.Error, match="runs waves"):
        memory.call(isa_sim.assemble("v_mov_b32 v0, 0", target="gfx942"))
