"""Common variations of file encodings, number notations and array layouts."""

import json

import ml_dtypes
import numpy as np
import pytest

import isa_sim
from isa_sim.support import bundled_programs

FILE_ENCODERS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "accents": lambda text: f"// caf\xe9 \u00d7 \u65e5\u672c\n{text}".encode(),
    "Latin-1": lambda text: f"// caf\xe9\n{text}".encode("latin-1"),
    "no final newline": lambda text: text.rstrip().encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
}


@pytest.mark.parametrize("variant", FILE_ENCODERS)
@pytest.mark.parametrize("name", ["aphrodite/u4b8_to_f16", "aiter/f32_to_fp4_gfx950", "ipu/linear_plain"])
def test_file_encoding_does_not_change_the_verdict(name, variant, tmp_path):
    source = bundled_programs.get_bundled_paths()[name]
    path = tmp_path / f"my r\xe9sum\xe9 (1){source.suffix}"
    for claim, verdict in [("", "proved"), ("//@ expect 1 == 2", "refuted")]:
        path.write_bytes(FILE_ENCODERS[variant](source.read_text() + claim))
        assert isa_sim.load(path).verify().verdict == verdict


def test_run_parses_common_number_notations(run_isa_sim):
    argument = "x=0x3C00,0X3c00,1e-3,-0,NaN,inf,-Inf,+.5"
    result = run_isa_sim(
        "run",
        "-",
        argument,
        "--json",
        "--target",
        "sm_90",
        "--in",
        "x: f16[8] = a, b",
        "--out",
        "y: f16[8] = a, b",
        input="mov.b64 a, a; mov.b64 b, b;",
    )
    expected = np.float16([1, 1, 1e-3, -0.0, np.nan, np.inf, -np.inf, 0.5])
    assert int(json.loads(result.stdout)["y"]["bits"], 16) == int.from_bytes(expected.tobytes(), "little")


@pytest.mark.parametrize(
    "argument", ["x=0x123456789", "x=1,2", "x=9,0,0,0,0,0,0,0", "x=one", "z=0", "x", "x=@none.npy"]
)
@pytest.mark.thorough
def test_invalid_input_values_are_errors(run_isa_sim, argument):
    result = run_isa_sim("run", "aphrodite/u4b8_to_f16", argument)
    assert (result.returncode, result.stdout) == (2, "") and result.stderr.startswith("error: ")


HALVES = np.arange(24, dtype=np.float16).reshape(12, 2)


def run_doubling(x, engine=None):
    program = isa_sim.assemble("add.rn.f16x2 y, x, x;", target="sm_90", in_="x: f16[2]", out="y: f16[2]")
    return program.run(x=x, engine=engine)["y"]


@pytest.mark.parametrize("engine", ["interpreter", "fused"])
@pytest.mark.parametrize(
    "x",
    [
        HALVES[::3],
        HALVES[::-1, ::-1],
        np.asfortranarray(HALVES),
        HALVES[:0],
        HALVES.astype(">f2"),
        np.broadcast_to(HALVES[1], (5, 2)),
    ],
    ids=["strided", "reversed", "columns", "empty", "big-endian", "broadcast"],
)
def test_any_array_layout_is_read_correctly(x, engine):
    assert run_doubling(x, engine).tolist() == (2 * x).tolist()
    assert isa_sim.convert(x, "f32").tolist() == x.tolist()


@pytest.mark.parametrize(
    "x",
    [
        HALVES.astype(np.float32),
        HALVES.view(np.uint16),
        HALVES.view(ml_dtypes.bfloat16),
        HALVES.ravel(),
        HALVES.T,
        [[0.1, 0.2]],
        "12",
        None,
    ],
)
def test_wrong_dtype_or_shape_is_rejected(x):
    with pytest.raises(isa_sim.Error, match="`x`"):
        run_doubling(x)


def test_out_of_range_integers_are_rejected():
    with pytest.raises(isa_sim.Error, match="contains 8"):
        isa_sim.load("aphrodite/u4b8_to_f16").run(x=np.full((1, 8), 8, np.int8))


def test_convert_reports_the_unrepresentable_element():
    with pytest.raises(isa_sim.Error, match=r"element \[1, 0\] is nan: e2m1 has no NaN"):
        isa_sim.convert(np.float32([[1, 2], [np.nan, 3]]), "e2m1", saturate=True)


class PicklePayload:
    def __reduce__(self):
        return open, ("ran", "w")


def test_pickled_array_file_is_not_loaded(run_isa_sim, tmp_path):
    np.save(tmp_path / "x.npy", np.array([PicklePayload()]), allow_pickle=True)
    assert run_isa_sim("run", "aphrodite/u4b8_to_f16", "x=@x.npy").returncode == 2
    assert not (tmp_path / "ran").exists()


def test_arrays_round_trip_through_npy_files(run_isa_sim, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([1.5, -2]))
    assert run_isa_sim("run", "deepspeed/f32_to_bf16", "x=@x.npy", "-o", "y.npy").returncode == 0
    assert run_isa_sim("run", "deepspeed/bf16_to_f32", "x=@y.npy", "-o", "z.npy").returncode == 0
    assert np.load(tmp_path / "z.npy").tolist() == [1.5, -2]
