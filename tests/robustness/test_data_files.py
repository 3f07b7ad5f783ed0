"""An input array is never reinterpreted, and writing an output file never loses data."""

import os

import ml_dtypes
import numpy as np
import pytest

import isa_sim
from isa_sim.runtime.input_parser import parse_inputs

TEXT = "//@ target sm_80\n//@ in x: u32 = a\n//@ out y: u32 = d\n"
TEXT += "//@ expect y == x + 1 & 0xffffffff\nadd.u32 d, a, 1;\n"


def load_array(tmp_path, array, port_format):
    np.save(tmp_path / "x.npy", array)
    program = isa_sim.assemble("mov.b32 d, a;", target="sm_80", in_=f"x: {port_format} = a")
    return parse_inputs([f"x=@{tmp_path / 'x.npy'}"], program.bindings.inputs)["x"]


@pytest.mark.parametrize(
    ("dtype", "port_format"),
    [
        ("bfloat16", "f16"),
        ("bfloat16", "s16"),
        ("float8_e4m3fn", "u8"),
        ("int4", "s8"),
        ("float8_e4m3fn", "e2m1"),
    ],
)
def test_untyped_array_is_not_reinterpreted(tmp_path, dtype, port_format):
    with pytest.raises(isa_sim.Error, match=r"x\.npy contains"):
        load_array(tmp_path, np.array([1, 3], getattr(ml_dtypes, dtype)), port_format)


@pytest.mark.parametrize(("port_format", "expected"), [("bf16", [1, 3]), ("b16", [0x3F80, 0x4040])])
def test_bfloat16_array_loads_as_values_or_as_bits(tmp_path, port_format, expected):
    assert load_array(tmp_path, np.array([1, 3], ml_dtypes.bfloat16), port_format).tolist() == expected


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "p.ptx", "x=@x.npy", "-o", "x.npy"],
        ["run", "p.ptx", "x=@x.npy", "-o", "hard_link.npy"],
        ["view", "p.ptx", "-o", "symbolic_link.html"],
        ["view", "p.ptx", "--spec", "s.yaml", "-o", "s.yaml"],
        ["solve", "holes.ptx", "-o", "./holes.ptx"],
        ["hwcheck", "p.s", "--hip", "p.s"],
    ],
)
def test_output_never_replaces_an_input(run_isa_sim, tmp_path, arguments):
    (tmp_path / "p.ptx").write_text(TEXT)
    (tmp_path / "holes.ptx").write_text(TEXT.replace("a, 1", "a, ??"))
    (tmp_path / "p.s").write_text("//@ target gfx942\n//@ out y: u32 = v1\nv_bfrev_b32 v1, 1")
    (tmp_path / "s.yaml").write_text("dialect: ptx\ninstructions: []\n")
    np.save(tmp_path / "x.npy", np.arange(4, dtype=np.uint32))
    (tmp_path / "hard_link.npy").hardlink_to(tmp_path / "x.npy")
    (tmp_path / "symbolic_link.html").symlink_to("p.ptx")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run_isa_sim(*arguments)
    assert result.returncode == 2 and "is an input of this command" in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_failed_write_keeps_the_old_output(run_isa_sim, tmp_path):
    resource = pytest.importorskip("resource")
    (tmp_path / "p.ptx").write_text(TEXT)
    np.save(tmp_path / "x.npy", np.arange(1 << 18, dtype=np.uint32))
    (tmp_path / "y.npy").write_text("old")
    (tmp_path / "y.npy").chmod(0o640)
    arguments = ["run", "p.ptx", "x=@x.npy", "-o", "y.npy"]
    result = run_isa_sim(
        *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 19, 1 << 19))
    )
    assert result.returncode == 2 and "cannot write y.npy" in result.stderr
    assert (tmp_path / "y.npy").read_text() == "old" and sorted(os.listdir(tmp_path)) == [
        "p.ptx",
        "x.npy",
        "y.npy",
    ]
    assert run_isa_sim(*arguments).returncode == 0
    assert np.load(tmp_path / "y.npy")[-1] == 1 << 18 and (tmp_path / "y.npy").stat().st_mode & 0o777 == 0o640
