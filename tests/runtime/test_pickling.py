"""Pickling and copying of programs, reports, traces and errors, also without their files and compilers."""

import copy
import multiprocessing
import os
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor
from operator import methodcaller

import numpy as np
import pytest
from support.markers import needs_clang

import isa_sim
from isa_sim.testing import check

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc, from the CUDA toolkit")

INCREMENT = """
//@ target sm_90
//@ in  x: u8 = a
//@ out y: u8 = d
add.u32 d, a, 1;
"""
ADD_UNSPECIFIED = INCREMENT.replace("add.u32 d, a, 1;", ".reg .b32 b; add.u32 d, a, b;")
HALF_PRODUCT = """
//@ target sm_90
//@ in  x: f16[2] = a
//@ out y: f16[2] = d
//@ assume 1 <= x[i] < 2
mul.rn.f16x2 d, a, a;
"""
COPY_KERNEL = """
//@ target sm_90
//@ launch grid=1 block=4
//@ in  x: u32[4] = [source]
//@ out y: u32[4] = [destination]
mov.u32 index, %tid.x;
mad.wide.u32 p, index, 4, source;  ld.global.u32 v, [p];
mad.wide.u32 q, index, STRIDE, destination;  st.global.u32 [q], v;
"""
SPEC = """
version: 2
dialect: ptx
instructions:
  - syntax: triple.u32
    summary: Multiplies by three.
    source: A test.
    evidence: inferred
    operands: {d: out u32, a: u32}
    body: d = u32(3 * a, wrap=True)
"""
CPP_SOURCE = """
//@ in  x: u32 = arg0
//@ out y: u32 = ret
//@ expect y == u32(3 * x, wrap=True)
#include "factor.h"
__device__ unsigned triple(unsigned x) { asm("" : "+CONSTRAINT"(x)); return FACTOR * x; }
"""
TRITON_SOURCE = """
import triton
import triton.language as tl

#@ in  x: u32[1] = [source]
#@ out y: u32[1] = [destination]
#@ expect y[i] == u32(3 * x[i], wrap=True)
@triton.jit
def triple(source, destination, FACTOR: tl.constexpr):
    tl.store(destination, tl.load(source) * FACTOR)
"""
REPORT_FACTORIES = {
    "proved": lambda: isa_sim.assemble(INCREMENT, expect="y == (x + 1) % 256").verify(),
    "refuted": lambda: isa_sim.assemble(INCREMENT, expect="y == x + 1").verify(),
    "defect": lambda: isa_sim.assemble(INCREMENT, refute="y > x + k for k in [0, -1]").verify(),
    "unspecified": lambda: isa_sim.assemble(ADD_UNSPECIFIED, expect="y == x").verify(),
    "lanes": lambda: isa_sim.assemble(
        "v_add_u32 v1, v0, v2", target="gfx942", in_="x: u32 = v0", out="y: u32 = v1", expect="y == at(x, 0)"
    ).verify(),
    "launch": lambda: isa_sim.assemble(
        COPY_KERNEL.replace("STRIDE", "4"), expect="y[i] == x[3 - i]"
    ).verify(),
    "race": lambda: isa_sim.assemble(COPY_KERNEL.replace("STRIDE", "0"), expect="y[0] == x[0]").verify(),
    "reference": lambda: check(isa_sim.assemble(INCREMENT), lambda x: x),
    "bound": lambda: isa_sim.bound(HALF_PRODUCT, maximize="abs(y[i] - x[i] * x[i]) * (i + 1)"),
    "comparison": lambda: isa_sim.compare(*map(isa_sim.assemble, (INCREMENT, INCREMENT.replace("1;", "2;")))),
    "inference": lambda: isa_sim.infer(isa_sim.assemble(INCREMENT.replace("1;", "0;"))),
    "solution": lambda: isa_sim.solve(INCREMENT.replace("1;", "??;"), expect="y == (x + 7) % 256"),
}


def enter_empty_environment(directory):
    os.chdir(directory)
    os.environ["PATH"] = ""


@pytest.fixture(scope="module")
def call_in_worker(tmp_path_factory):
    """A function that calls a method in a spawned process, which has its own directory and no compiler."""
    context, directory = multiprocessing.get_context("spawn"), tmp_path_factory.mktemp("worker")
    with ProcessPoolExecutor(1, context, enter_empty_environment, (directory,)) as pool:
        yield lambda value, name, **keywords: pool.submit(methodcaller(name, **keywords), value).result()


def list_copies(value):
    return [pickle.loads(pickle.dumps(value)), copy.copy(value), copy.deepcopy(value)]


def test_copied_program_keeps_its_clauses():
    expectations = ["y == (x + 1) % 256"]
    program = isa_sim.assemble(INCREMENT, expect=expectations)
    expectations.append("y == 0")
    for duplicate in list_copies(program):
        assert type(duplicate) is isa_sim.Program and duplicate is not program
        assert duplicate.verify().verdict == "proved"


@pytest.mark.thorough
@pytest.mark.parametrize("name", REPORT_FACTORIES)
def test_report_survives_pickling(name, call_in_worker):
    report = REPORT_FACTORIES[name]()
    for duplicate in list_copies(report):
        assert type(duplicate) is type(report) and duplicate == report
        assert (str(duplicate), duplicate.to_json()) == (str(report), report.to_json())
    assert call_in_worker(report, "__str__") == str(report)
    if name == "bound":
        assert call_in_worker(report, "render_plot") == report.render_plot()


@pytest.mark.thorough
@pytest.mark.parametrize(
    "text", [ADD_UNSPECIFIED, COPY_KERNEL.replace("STRIDE", "0")], ids=["unspecified", "race"]
)
def test_counterexample_from_worker_can_be_traced(text, call_in_worker):
    program = isa_sim.assemble(text, expect="y == x" if "launch" not in text else "y[0] == x[0]")
    counterexample = call_in_worker(program, "verify").counterexample
    trace = program.trace(counterexample=counterexample)
    assert trace.fault or not trace.checks[0].holds
    for duplicate in [*list_copies(trace), call_in_worker(program, "trace", counterexample=counterexample)]:
        assert type(duplicate) is type(trace) and repr(duplicate) == repr(trace)
    assert list_copies(trace.steps) == [trace.steps] * 3


@pytest.mark.thorough
def test_error_from_worker_keeps_its_location(call_in_worker):
    program = isa_sim.assemble(COPY_KERNEL.replace("STRIDE", "0"))
    with pytest.raises(isa_sim.Error) as local:
        program.run(x=[1, 2, 3, 4])
    with pytest.raises(isa_sim.Error) as remote:
        call_in_worker(program, "run", x=[1, 2, 3, 4])
    for duplicate in [remote.value, *list_copies(local.value)]:
        assert (str(duplicate), duplicate.location) == (str(local.value), local.value.location)


def assert_triples_without_files(program, directory, call_in_worker):
    """Delete the files in `directory`, and check that `program` still multiplies by 3 in the worker."""
    program.verify()  # fills the caches of the program
    for path in directory.glob("*.*"):
        path.unlink()
    assert call_in_worker(program, "run", x=np.array([5], np.uint32))["y"].tolist() == [15]
    assert call_in_worker(program, "verify").verdict == "proved"
    assert call_in_worker(program, "__copy__").verify().notes == program.verify().notes


@pytest.mark.thorough
def test_program_keeps_its_spec_file(tmp_path, monkeypatch, call_in_worker):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "triple.yaml").write_text(SPEC)
    (tmp_path / "triple.ptx").write_text("//@ spec triple.yaml\ntriple.u32 y, x;")
    clauses = {"target": "sm_90", "in_": "x: u32", "out": "y: u32", "expect": "y == u32(3 * x, wrap=True)"}
    program = isa_sim.load("triple.ptx", **clauses)
    (tmp_path / "triple.yaml").write_text(SPEC.replace("3 *", "4 *"))
    assert pickle.loads(pickle.dumps(program)).verify() and not isa_sim.load("triple.ptx", **clauses).verify()
    assert_triples_without_files(program, tmp_path, call_in_worker)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "constraint"),
    [pytest.param("sm_90", "r", marks=needs_nvcc), pytest.param("gfx942", "v", marks=needs_clang)],
)
def test_program_keeps_its_compiled_code(target, constraint, tmp_path, call_in_worker):
    (tmp_path / "factor.h").write_text("#define FACTOR 3\n")
    (tmp_path / "triple.cu").write_text(CPP_SOURCE.replace("CONSTRAINT", constraint))
    program = isa_sim.load(tmp_path / "triple.cu", target=target, entry="triple")
    assert_triples_without_files(program, tmp_path, call_in_worker)


@pytest.mark.thorough
def test_program_keeps_its_triton_kernel(tmp_path, call_in_worker):
    pytest.importorskip("triton")
    (tmp_path / "pickled_kernel.py").write_text(TRITON_SOURCE)
    program = isa_sim.load(f"{tmp_path}/pickled_kernel.py::triple", target="sm_90", define="FACTOR=3")
    assert_triples_without_files(program, tmp_path, call_in_worker)


@pytest.mark.slow
@pytest.mark.parametrize(
    "target", [pytest.param("sm_90", marks=needs_nvcc), pytest.param("gfx942", marks=needs_clang)]
)
def test_program_keeps_the_signature_that_determines_its_ports(target, tmp_path, call_in_worker):
    (tmp_path / "triple.cu").write_text("__device__ void triple(unsigned x, unsigned &y) { y = 3 * x; }")
    program = isa_sim.load(tmp_path / "triple.cu", target=target, expect="y == u32(3 * x, wrap=True)")
    assert_triples_without_files(program, tmp_path, call_in_worker)
