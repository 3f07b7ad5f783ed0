"""Tests of input language detection, and of the modules that it imports."""

import subprocess
import sys

import pytest

import isa_sim
from isa_sim import dialects
from isa_sim.claims.clauses import Clauses
from isa_sim.frontends import detection
from isa_sim.frontends.base import FrontendInput, FrontendResult
from isa_sim.support.source import Source

STATEMENT = 'asm("mov.b32 %0, %1;" : "=r"(y) : "r"(x));'
FUNCTION = f"__device__ void f(int x, int y) {{ {STATEMENT} }}"


def detect_frontend(text, file_name="input", target="sm_80", storage_names=(), **extra_clauses):
    """Return the class name of the first front end that accepts `text`."""
    source = Source(file_name, text)
    clauses, dialect = Clauses(source, extra_clauses), dialects.get_default_dialect(target)
    entry = clauses.find_body("entry")
    frontend_input = FrontendInput(source, clauses, entry, target, dialect, storage_names, None)
    frontends = (frontend for frontend in detection.FRONTENDS if frontend.accepts_input(frontend_input))
    return type(next(frontends)).__name__


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("mov.b32 y, x;", {}, "AssemblyFragmentFrontend"),
        (f"mov.b32 y, x; // {FUNCTION}", {}, "AssemblyFragmentFrontend"),
        ('.version 8.0\n.file 1 "$0.cu"', {"file_name": "input.cu"}, "CompilerOutputFrontend"),
        (STATEMENT, {}, "CStatementFrontend"),
        (STATEMENT, {"file_name": "input.cu"}, "CStatementFrontend"),
        (FUNCTION, {"entry": "1"}, "CStatementFrontend"),
        (FUNCTION, {"storage_names": ["%0"]}, "CStatementFrontend"),
        (FUNCTION, {"target": "gfx942"}, "CStatementFrontend"),
        (FUNCTION, {"target": "gfx942", "storage_names": ["x", "y"]}, "CStatementFrontend"),
        (
            FUNCTION.replace("(y)", "(ret)"),
            {"target": "gfx942", "storage_names": ["ret"]},
            "CStatementFrontend",
        ),
        (FUNCTION, {"target": "gfx942", "storage_names": ["arg0"]}, "HipFrontend"),
        (FUNCTION, {"target": "gfx942", "entry": "f"}, "HipFrontend"),
        ("float f(float x) { return x; }", {"target": "gfx942"}, "HipFrontend"),
        ("v_mov_b32 v0, v1 ; f(x) { return x; }", {"target": "gfx942"}, "AssemblyFragmentFrontend"),
        ("0000000000000000 <f>:\n s_endpgm", {"target": "gfx942"}, "ObjdumpFrontend"),
        (FUNCTION, {}, "CudaFrontend"),
        (FUNCTION, {"entry": "f", "storage_names": ["%0"]}, "CudaFrontend"),
        ('#include "kernels.h"', {}, "CudaFrontend"),
        ('#include "kernels.h"', {"target": "ipu21"}, "AssemblyFragmentFrontend"),
        ("KERNEL(f)", {"file_name": "input.cuh"}, "CudaFrontend"),
        ('call("mov.b32 $0, $1;", "=r,r")', {}, "StringTemplateFrontend"),
        ("mov.b32 $0, $1;", {"constraints": "=r,r"}, "StringTemplateFrontend"),
    ],
)
def test_input_language_selects_the_frontend(text, settings, expected):
    assert detect_frontend(text, **settings) == expected


def test_frontend_result_names_the_dialect(monkeypatch):
    class AmdFrontend:
        def accepts_input(self, frontend_input):
            return True

        def translate_input(self, frontend_input):
            return FrontendResult(Source("generated", "v_mov_b32 v0, 7"), None, dialect_name="amd")

    # The bundled dialects share no target, so the mock defines an sm_* target for the AMD dialect.
    amd_catalog = dialects.get_bundled_catalog("amd")
    monkeypatch.setitem(amd_catalog.targets, "sm_80", amd_catalog.targets["gfx942"])
    monkeypatch.setattr(detection, "FRONTENDS", (AmdFrontend(),))
    program = isa_sim.assemble("", target="sm_80", out="y: u32 = v0")
    assert program.dialect.name == "amd"
    assert program.run()["y"].tolist() == [7]


def test_plain_assembly_imports_no_cpp_parser_or_compiler_driver():
    script = "import sys, isa_sim; isa_sim.assemble('mov.b32 y, 1;', target='sm_80'); print(*sys.modules)"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    modules = process.stdout.split()
    deferred_prefixes = ("tree_sitter", "isa_sim.frontends.cpp", "isa_sim.frontends.compilers")
    deferred_prefixes += tuple(f"isa_sim.frontends.{name}." for name in ("cuda", "hip", "objdump"))
    assert "isa_sim.frontends.detection" in modules
    assert [name for name in modules if name.startswith(deferred_prefixes)] == []
