"""Tests the `launch` clause: its syntax, its limits, the special registers and dynamic shared memory."""

import numpy as np
import pytest

import isa_sim
from isa_sim.claims.obligations import compute_symbolic_result

KERNEL_TEMPLATE = """
.extern .shared .align 16 .b8 first[];
.extern .shared .align 4 .b8 second[];
.entry k(.param .u64 output) {directives} {{
  .reg .b32 t, b, n, v; .reg .b64 p; .reg .pred q;
  ld.param.u64 p, [output];
  {body}
}}
"""
# Stores `v` at the thread's flat index in the launch, which it computes from the special registers.
STORE_AT_FLAT_INDEX = "".join(
    f"mov.u32 n, %n{name}.{axis}; mov.u32 b, %{name}.{axis}; mad.lo.u32 t, t, n, b; "
    for name in ("ctaid", "tid")
    for axis in "zyx"
)
GRID, BLOCK = (2, 3, 2), (5, 3, 3)
THREAD_COUNT = 540
BLOCK_Z, BLOCK_Y, BLOCK_X, THREAD_Z, THREAD_Y, THREAD_X = np.indices(GRID[::-1] + BLOCK[::-1]).reshape(6, -1)
LANE = np.arange(THREAD_COUNT) % 45 % 32
LANE_WEIGHTS = 1 << np.arange(32)
EXPECTED_VALUES = {
    "%tid.x": THREAD_X,
    "%tid.y": THREAD_Y,
    "%tid.z": THREAD_Z,
    "%ctaid.x": BLOCK_X,
    "%ctaid.y": BLOCK_Y,
    "%ctaid.z": BLOCK_Z,
    "%laneid": LANE,
    "%lanemask_eq": (np.arange(32) == LANE[:, None]) @ LANE_WEIGHTS,
    "%lanemask_lt": (np.arange(32) < LANE[:, None]) @ LANE_WEIGHTS,
    "%lanemask_le": (np.arange(32) <= LANE[:, None]) @ LANE_WEIGHTS,
    "%lanemask_gt": (np.arange(32) > LANE[:, None]) @ LANE_WEIGHTS,
    "%lanemask_ge": (np.arange(32) >= LANE[:, None]) @ LANE_WEIGHTS,
    "%dynamic_smem_size": np.full(THREAD_COUNT, 48),
    "WARP_SZ": np.full(THREAD_COUNT, 32),
}


def assemble_kernel(body="", directives="", **clauses):
    text = KERNEL_TEMPLATE.format(body=body, directives=directives)
    return isa_sim.assemble(text, **{"target": "sm_90", "out": "y: u32 = [arg0]"} | clauses)


def test_special_registers_have_the_values_of_each_thread():
    count = len(EXPECTED_VALUES)
    stores = (f"mov.u32 v, {name}; st.u32 [p+{4 * index}], v;" for index, name in enumerate(EXPECTED_VALUES))
    program = assemble_kernel(
        f"mov.u32 t, 0; {STORE_AT_FLAT_INDEX} mad.wide.u32 p, t, {4 * count}, p; {' '.join(stores)}",
        launch="grid=2,3,2 block=5,3,3 shared=48",
        out=f"y: u32[{THREAD_COUNT}, {count}] = [arg0]",
    )
    (encodings,) = compute_symbolic_result(program.bindings, lambda _: False).outputs.values()
    assert all(encoding.is_const for encoding in encodings)
    actual = {
        name: [node.lo for node in encodings[index::count]] for index, name in enumerate(EXPECTED_VALUES)
    }
    assert actual == {name: values.tolist() for name, values in EXPECTED_VALUES.items()}


@pytest.mark.parametrize("name", ["%warpid", "%smid"])
def test_scheduler_registers_are_unspecified_at_each_read(name):
    body = f"mov.u32 v, {name}; mov.u32 n, {name}; sub.u32 v, v, n; st.u32 [p], v;"
    counterexample = assemble_kernel(body, launch="block=1", expect="y == 0").verify().counterexample
    assert any(name in key for key in counterexample.open)


def test_dynamic_shared_arrays_alias_and_have_the_launch_size():
    body = "st.shared.u32 [second+12], 7; ld.shared.v4.u32 {t, b, n, v}, [first]; st.u32 [p], v;"
    report = assemble_kernel(body, launch="block=1 shared=16", expect="y == 7").verify()
    assert report and "with launch grid=1 block=1 shared=16" in report.notes
    report = assemble_kernel(body, launch="block=1 shared=15", expect="y == 7").verify()
    assert "out-of-bounds 4-byte store" in report.counterexample.message
    with pytest.raises(
        isa_sim.Error, match="`second` is dynamic shared memory, but the launch has `shared=0`"
    ):
        assemble_kernel(body, launch="block=1")


def test_local_memory_is_private_and_shared_memory_is_per_block():
    body = ".{0} .b32 cell; mov.u32 v, {1}; st.{0}.u32 [cell], v; ld.{0}.u32 n, [cell];"
    body += "mad.wide.u32 p, v, 4, p; st.u32 [p], n;"
    clauses = {"out": "y: u32[2] = [arg0]", "expect": "y[i] == i"}
    assert assemble_kernel(body.format("local", "%tid.x"), launch="block=2", **clauses).verify()
    assert assemble_kernel(body.format("shared", "%ctaid.x"), launch="grid=2 block=1", **clauses).verify()
    report = assemble_kernel(body.format("shared", "%tid.x"), launch="block=2", **clauses).verify()
    assert "data race" in report.counterexample.message


def test_unspecified_parameter_is_equal_in_all_threads():
    text = ".entry k(.param .u64 o, .param .u32 a) { .reg .b64 p; .reg .b32 v;"
    text += "ld.param.u64 p, [o]; ld.param.u32 v, [a]; and.b32 v, v, 1; st.u32 [p], v; }"
    clauses = {"target": "sm_90", "launch": "grid=2 block=2", "out": "y: u32 = [arg0]", "expect": "y < 2"}
    report = isa_sim.assemble(text, **clauses).verify()
    assert report and [note[:21] for note in report.notes if "unspecified" in note] == [
        "with arg1 unspecified"
    ]


@pytest.mark.parametrize(
    ("text", "pointer"),
    [("{}", "p"), (".func f(.reg .b64 p) {{ .reg .b32 t; {} ret; }}", "arg0")],
    ids=["fragment", "function"],
)
def test_each_thread_executes_a_fragment_or_device_function(text, pointer):
    code = text.format("mov.u32 t, %tid.x; mad.wide.u32 p, t, 1, p; st.u8 [p], t;")
    clauses = {"out": f"y: u8[40] = [{pointer}]", "expect": "y[i] == i"}
    assert isa_sim.assemble(code, target="sm_80", launch="block=40", **clauses).verify()


def test_block_defaults_to_reqntid():
    assert assemble_kernel("", ".reqntid 32, 4", launch="grid=3").code.launch.block == (32, 4, 1)


@pytest.mark.thorough
def test_launch_flag_replaces_the_clause(run_isa_sim, tmp_path):
    body = "//@ launch block=4\n mov.u32 v, %ntid.y; st.u32 [p], v;"
    (tmp_path / "k.ptx").write_text(KERNEL_TEMPLATE.format(body=body, directives=""))
    flags = ["--target", "sm_80", "--out", "y: u32 = [arg0]", "--expect", "y == 3"]
    result = run_isa_sim("verify", "k.ptx", *flags, "--launch", "block=2, 3")
    assert result.returncode == 0 and "with launch grid=1 block=2,3" in result.stdout


@pytest.mark.parametrize(
    ("launch", "directives", "message"),
    [
        ("grid=2", "", "needs `block`"),
        ("grid=2", ".maxntid 64", "needs `block`"),
        ("block=64", ".reqntid 32, 2", "requires block=32,2, got block=64"),
        ("block=16,8", ".maxntid 64, 1, 1", "at most 64 threads in a block, got 128"),
        ("block=1025", "", "x size of `block` must be from 1 to 1,024"),
        ("block=1,1,65", "", "z size of `block` must be from 1 to 64"),
        ("block=64,32", "", "at most 1024 threads, got 2048"),
        ("grid=1,65536 block=1", "", "y size of `grid`"),
        ("grid=65535,65535 block=1", "", "at most 2,147,483,647 blocks"),
        ("block=1 shared=300000", "", "`shared` must be at most"),
        ("block=1 shared=-4", "", "`shared` must be a number of bytes"),
        ("block=0", "", "one to three positive integers"),
        ("block=1,1,1,1", "", "one to three positive integers"),
        ("block=4 block=4", "", "duplicate `block`"),
        ("blocks=4", "", "Did you mean `block`"),
        ("<<<1, 32>>>", "", "invalid `launch` clause"),
    ],
)
def test_invalid_launch_is_rejected(launch, directives, message):
    with pytest.raises(isa_sim.Error, match=message) as error_info:
        assemble_kernel("", directives, launch=launch)
    assert error_info.value.location.file == "--launch"


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ({"out": "v: u32"}, "output `v` is in a register"),
        ({"set": "%tid.x = 1"}, "the `launch` clause determines it"),
        ({"target": "ipu21"}, "only for GPU targets"),
    ],
)
def test_clause_that_contradicts_a_launch_is_rejected(clauses, message):
    with pytest.raises(isa_sim.Error, match=message):
        assemble_kernel(launch="block=32", **clauses)


@pytest.mark.parametrize("name", ["%tid.y", "%ctaid.x", "%lanemask_lt"])
def test_index_without_launch_or_clause_is_rejected(name):
    with pytest.raises(isa_sim.Error, match="but there is no `launch` clause"):
        assemble_kernel(f"mov.u32 v, {name};", set="%ctaid.y = 0")


def test_memory_call_rejects_a_launch():
    with pytest.raises(isa_sim.Error, match="runs one thread, but the program has a `launch`"):
        isa_sim.Memory().call(assemble_kernel(launch="block=2"))
