"""Triton kernels as programs: arguments, specialization, wrappers, clauses, imports and errors."""

import os
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.kernel_cases import KERNEL_CASES, KERNEL_DIRECTORY, build_clause_keywords

import isa_sim

pytestmark = pytest.mark.thorough
HEADER = "import triton\nimport triton.language as tl\n"
AFFINE = """
@triton.jit
def affine(src, BLOCK: tl.constexpr, dst, stride, bias=None, scale=1.0):
    offsets = tl.arange(0, BLOCK)
    x = tl.load(src + offsets * stride) * scale
    if bias is not None:
        x += tl.load(bias)
    tl.store(dst + offsets, x)
"""
AFFINE_CLAUSES = {
    "target": "sm_90",
    "in_": ["x: f32[8] = [src]"],
    "out": "y: f32[4] = [dst]",
    "define": ["BLOCK=4"],
}
TUNED = """
@triton.autotune([triton.Config({"BLOCK": 32 * count}, num_warps=count) for count in (1, 2)], ["n"])
@triton.heuristics({"IS_EVEN": lambda args: args["n"] % args["BLOCK"] == 0})
@triton.jit
def copy(src, dst, n, BLOCK: tl.constexpr, IS_EVEN: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if IS_EVEN:
        tl.store(dst + offsets, tl.load(src + offsets))
    else:
        tl.store(dst + offsets, tl.load(src + offsets, offsets < n), offsets < n)
"""
COPY_CLAUSES = {
    "target": "sm_80",
    "in_": "x: u8[60] = [src]",
    "out": "y: u8[60] = [dst]",
    "expect": "y[i] == x[i]",
}
INCREMENT_CLAUSES = "#@ target sm_80\n#@ in x: u8 = [src]\n#@ out y: u16 = [dst]\n"


def define_increment(name="increment", amount="1"):
    return f"@triton.jit\ndef {name}(src, dst):\n    tl.store(dst, tl.load(src).to(tl.uint16) + {amount})\n"


@pytest.fixture
def write_kernel(tmp_path):
    """A function that writes a Triton file, and returns its path."""
    pytest.importorskip("triton")

    def write_file(text, name="kernel.py", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(HEADER + text, encoding)
        return str(tmp_path / name)

    return write_file


@pytest.mark.parametrize("target", ["sm_90", "gfx950", "gfx1201"])
@pytest.mark.parametrize("name", [name for name, case in KERNEL_CASES.items() if "constants" in case])
def test_recorded_kernel_is_proved_from_source(name, target):
    pytest.importorskip("triton")
    path, constants = KERNEL_DIRECTORY / "triton_kernels.py", KERNEL_CASES[name]["constants"]
    program = isa_sim.load(f"{path}::{name}", target=target, define=constants, **build_clause_keywords(name))
    assert program.verify().verdict == "proved"


@pytest.mark.parametrize(
    "path", sorted(KERNEL_DIRECTORY.glob("regressions/*.py")), ids=lambda path: path.name
)
def test_regression_has_the_verdict_in_its_name(path, run_isa_sim):
    pytest.importorskip("triton")
    kernel_name = "blocks_to_fp8" if path.name.startswith("zero") else "block_tops"
    result = run_isa_sim("verify", f"{path}::{kernel_name}")
    assert result.stdout.startswith(f"{path}::{kernel_name}: {path.suffixes[0][1:]}\n")
    assert "leak" not in result.stderr


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        ({"set": "stride = 2"}, [0, 2, 4, 6]),
        ({"set": "arg3 = 1"}, [0, 1, 2, 3]),  # Triton removes this parameter
        ({"set": {"stride": 1, "arg5": 0.1}}, np.arange(4, dtype=np.float32) * np.float32(0.1)),
        ({"set": "stride = 1", "define": ["BLOCK=4", "scale=-2.5"]}, [-0.0, -2.5, -5, -7.5]),
        ({"set": ["stride = 1", "scale = -3"]}, [0, -3, -6, -9]),
        ({"set": ["stride = 1", "bias = addr(x) + 28"]}, [7, 8, 9, 10]),
    ],
)
def test_arguments_reach_their_parameters(write_kernel, target, clauses, expected):
    program = isa_sim.load(f"{write_kernel(AFFINE)}::affine", **AFFINE_CLAUSES | clauses | {"target": target})
    np.testing.assert_array_equal(program.run(x=np.arange(8, dtype=np.float32)[None])["y"][0], expected)


@pytest.mark.parametrize(
    ("scale_format", "verdict"), [("f32", "proved"), ("f16", "proved"), ("s8", "proved"), ("f64", "refuted")]
)
def test_scalar_port_is_converted_as_in_a_launch(write_kernel, scale_format, verdict):
    clauses = AFFINE_CLAUSES | {
        "in_": ["x: f32[8] = [src]", f"s: {scale_format} = scale"],
        "set": "stride = 1",
    }
    program = isa_sim.load(
        f"{write_kernel(AFFINE)}::affine", **clauses, assume="x[0] == 3", expect="y[0] == f32(3 * s)"
    )
    assert program.verify().verdict == verdict


def test_annotation_converts_an_integer_argument(write_kernel):
    path = write_kernel("@triton.jit\ndef fill(dst, value: tl.float32):\n    tl.store(dst, value)\n")
    assert isa_sim.load(
        f"{path}::fill", target="sm_80", out="y: f32 = [dst]", set="value = 2", expect="y == 2"
    ).verify()


def test_integer_input_selects_the_general_code(write_kernel):
    path = write_kernel("@triton.jit\ndef fill(dst, value):\n    tl.store(dst, value)\n")
    report = isa_sim.load(
        f"{path}::fill", target="sm_80", in_="value: u32", out="y: s64 = [dst]", expect="y == value"
    ).verify()
    assert report.verdict == "proved" and "general code for `value`" in str(report)


@pytest.mark.parametrize(
    ("address", "count", "is_vectorized"), [(0x1000, 512, True), (0x1004, 512, False), (0x1000, 511, False)]
)
def test_alignment_and_divisibility_specialize_the_code(write_kernel, address, count, is_vectorized):
    program = isa_sim.load(
        f"{write_kernel(TUNED)}::copy",
        target="sm_80",
        in_=f"x: f32[512] = [src] at {address}",
        out="y: f32[512] = [dst]",
        define={"BLOCK": 512, "n": count},
    )
    assert ("ld.global.v4" in program.frontend_result.source.text) == is_vectorized
    assert ("st.global.v4" in program.frontend_result.source.text) == (count == 512)


def test_define_gives_the_type_of_a_pointer(write_kernel):
    path = write_kernel(
        "@triton.jit\ndef unpack(src, dst):\n    k = tl.arange(0, 8)\n"
        "    tl.store(dst + k, tl.load(src) >> 4 * k & 15)\n"
    )
    clauses = {
        "target": "sm_80",
        "in_": "x: u4[8] = [src]",
        "out": "y: u8[8] = [dst]",
        "expect": "y[i] == x[i]",
    }
    assert isa_sim.load(f"{path}::unpack", **clauses, define="src=tl.int32").verify().verdict == "proved"
    assert isa_sim.load(f"{path}::unpack", **clauses).verify().verdict == "refuted"


@pytest.mark.parametrize(
    ("clauses", "verdict", "note"),
    [
        ({"launch": "grid=2"}, "proved", "BLOCK=32 num_warps=1"),
        ({}, "refuted", "not for the other 1 of its configurations"),
        ({"define": "BLOCK=64"}, "proved", "BLOCK=64 num_warps=2"),
        ({"launch": "block=64"}, "proved", "BLOCK=64 num_warps=2"),
        ({"define": ["BLOCK=64", "IS_EVEN=True"]}, "refuted", "out-of-bounds"),
    ],
)
def test_wrappers_supply_constants(write_kernel, clauses, verdict, note):
    report = isa_sim.load(f"{write_kernel(TUNED)}::copy", set="n = 60", **COPY_CLAUSES | clauses).verify()
    assert report.verdict == verdict and note in str(report)


@pytest.mark.parametrize("heuristic", ['args["n"] % 32 == 0', 'args["n"] == 64', 'bool(args["n"])'])
def test_heuristic_cannot_read_an_input(write_kernel, heuristic):
    path = write_kernel(TUNED.replace('args["n"] % args["BLOCK"] == 0', heuristic))
    with pytest.raises(isa_sim.Error, match=r"kernel\.py:\d+:.*a heuristic"):
        isa_sim.load(f"{path}::copy", **COPY_CLAUSES | {"in_": ["x: u8[60] = [src]", "n: s32"]})


def test_kernel_object_is_loaded_and_pickled_without_its_file(write_kernel):
    path = write_kernel(INCREMENT_CLAUSES + "#@ expect y == x + 2\n" + define_increment())
    program = isa_sim.load(runpy.run_path(path)["increment"])
    assert f"isa-sim debug {path}::increment" in str(program.verify())
    os.remove(path)
    script = (
        "import pickle, sys; sys.modules['triton'] = None\n"
        "print(pickle.load(sys.stdin.buffer).verify().verdict)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(program)).strip()
        == b"refuted"
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("prefix", ["#@ ", "# @ ", "#@", "# @"])
def test_clauses_apply_to_their_own_kernel(write_kernel, prefix, encoding):
    text = f"{INCREMENT_CLAUSES}\n#@ expect y == x + 1\n{define_increment('first')}\n#@ expect y == x + 1\n"
    text = f"{text}{define_increment('second', '2')}".replace("#@ ", prefix)
    path = write_kernel(
        f"# #@ expect y == 0\n#@triton.autotune(configs)\n# @param src\n{text}",
        "répertoire/kernel.py",
        encoding,
    )
    assert isa_sim.load(f"{path}::first").verify().verdict == "proved"
    assert "répertoire/kernel.py:18" in str(isa_sim.load(f"{path}::second").verify())
    assert len(isa_sim.load(f"{path}::first").clauses.get_by_kind("expect")) == 1


def test_changed_global_is_compiled_again(write_kernel):
    """Triton's own cache key has no value of a module's attribute, so it would return the first code."""
    for type_name, verdict in (("uint16", "proved"), ("int8", "refuted")):
        write_kernel(f"TYPE = tl.{type_name}\n", "settings.py")
        body = "@triton.jit\ndef widen(src, dst):\n    tl.store(dst, tl.load(src).to(settings.TYPE))\n"
        path = write_kernel(f"import settings\n{INCREMENT_CLAUSES}{body}")
        assert isa_sim.load(f"{path}::widen", expect="y == x").verify().verdict == verdict


def test_file_in_a_package_imports_its_siblings(write_kernel, capsys):
    write_kernel("", "ops/__init__.py")
    write_kernel("AMOUNT = tl.constexpr(3)\n", "ops/constants.py")
    text = (
        "from .constants import AMOUNT\nprint('imported')\nif __name__ == '__main__':\n    raise SystemExit\n"
    )
    path = write_kernel(text + INCREMENT_CLAUSES + define_increment(amount="AMOUNT"), "ops/kernel.py")
    assert isa_sim.load(f"{path}::increment", expect="y == x + 3").verify()
    assert capsys.readouterr().out == "" and "ops" not in sys.modules


@pytest.mark.parametrize("target", ["sm_80", "gfx1201"])
def test_trace_shows_python_lines(write_kernel, run_isa_sim, target):
    body = (
        "@triton.jit\ndef peak(src, dst):\n    x = tl.load(src + tl.arange(0, 32))\n"
        "    top = tl.max(x)\n    tl.store(dst, top)\n"
    )
    path = write_kernel(body)
    result = run_isa_sim(
        "trace", f"{path}::peak", "--target", target, "--in", "x: f32[32] = [src]", "--out", "y: f32 = [dst]"
    )
    assert "top = tl.max(x)" in result.stdout and "standard.py" not in result.stdout


@pytest.mark.parametrize(
    ("text", "clauses", "message"),
    [
        (AFFINE, {}, r"kernel.py:5:5: the parameter `stride` of `affine` has no value"),
        (
            AFFINE,
            {"set": "stride = 1", "define": []},
            r"(?s)`BLOCK` of `affine` has no value.*-D BLOCK=VALUE",
        ),
        (AFFINE, {"set": "strde = 1"}, r"(?s)no parameter `strde`.*Did you mean `stride`"),
        (AFFINE, {"define": "BLOK=4"}, r"(?s)`BLOK` is neither a parameter.*Did you mean `BLOCK`"),
        (AFFINE, {"define": "BLOCK=open('x')"}, "expected a Python literal"),
        (AFFINE, {"set": "stride = 1", "define": "BLOCK=3"}, r"kernel.py:6:\d+: Triton: .*power of 2"),
        (AFFINE, {"set": ["stride = 1", "arg3 = 2"]}, "`stride` already has a value"),
        (AFFINE, {"launch": "block=96"}, "32 times a power of two"),
        (AFFINE, {"entry": "other"}, "the selected kernel is `affine`"),
        (AFFINE, {"target": "ipu21"}, "Triton compiles for"),
        (AFFINE.replace("affine", "other"), {}, r"(?s)has no kernel `affine`.*defines `other`"),
        ("def affine(): ...\n", {}, "expected a `@triton.jit` kernel, got function"),
        ("1 / 0\n", {}, r"kernel.py:3:1: importing .* raised ZeroDivisionError"),
        ("def affine(:\n", {}, r"kernel.py:3:\d+: invalid Python"),
        ("#@expct y[0] == 0\n" + AFFINE, {}, "unknown clause `expct`"),
        ("# //@ expect y[0] == 0\n" + AFFINE, {}, "malformed clause"),
        ('"""\n#@ expect y[0] == 0\n"""\n' + AFFINE, {}, r"kernel.py:4:1: malformed clause"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_invalid_input_names_its_cause(write_kernel, text, clauses, message):
    with pytest.raises(isa_sim.Error, match=message):
        isa_sim.load(f"{write_kernel(text)}::affine", **AFFINE_CLAUSES | clauses)


def test_only_a_selected_kernel_imports_its_file(write_kernel, run_isa_sim, tmp_path):
    path = write_kernel(f"open('marker', 'w')\n#@ entry increment\n{INCREMENT_CLAUSES}{define_increment()}")
    for arguments in ([path], [path, "--entry", "increment"], ["-"]):
        result = run_isa_sim("verify", *arguments, input=Path(path).read_text())
        assert result.returncode == 2 and "::increment" in result.stderr
    assert not (tmp_path / "marker").exists()


def test_interpreter_mode_is_ignored_or_reported(write_kernel, run_isa_sim):
    text = f"import os\nos.environ['TRITON_INTERPRET'] = '1'\n{INCREMENT_CLAUSES}#@ expect y == x + 1\n"
    name = write_kernel(text + define_increment(amount="tl.max(tl.arange(0, 2))")) + "::increment"
    assert run_isa_sim("verify", name, env={"TRITON_INTERPRET": 1}).returncode == 0
    command = [sys.executable, "-c", "import sys, isa_sim; isa_sim.load(sys.argv[1])", name]
    result = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True)
    assert b"Unset the environment variable TRITON_INTERPRET" in result.stderr


def test_missing_triton_gets_the_install_command(write_kernel, monkeypatch):
    path = write_kernel(INCREMENT_CLAUSES + define_increment())
    for name in [name for name in sys.modules if name.partition(".")[0] == "triton"]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(isa_sim.Error, match="pip install triton"):
        isa_sim.load(f"{path}::increment")
