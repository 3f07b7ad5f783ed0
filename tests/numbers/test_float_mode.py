"""Results do not depend on the floating-point mode of the calling thread."""

import platform
import subprocess
import sys

import pytest

SCRIPT = """
import ctypes, sys
import numpy as np, isa_sim

tiny = np.array([71362], np.uint32).view(np.float32)  # 1e-40
libm, environment = ctypes.CDLL(None), (ctypes.c_uint32 * 8)()
libm.fegetenv(environment)
environment[7] |= (mode := int(sys.argv[1], 16))  # MXCSR
libm.fesetenv(environment)
for text, expected in (
    ('const double k = 1e-40f; asm("mov.b64 %0, %1;" : "=d"(y) : "d"(k));', 0x37A16C2000000000),
    ("mov.f64 y, 1e-300 * 1e-10;", 0x12688B70E62B),
    ("mov.f64 y, 1.0 / 3.0;", 0x3FD5555555555555),
):
    for claim, verdict in ((f"y == {expected}", "proved"), ("y == 0", "refuted")):
        assert isa_sim.assemble(text, target="sm_80", out="y: u64", expect=claim).verify().verdict == verdict
program = isa_sim.assemble("mul.rn.f32 y, x, 2.0;", target="sm_80", in_="x: f32", out="y: f32")
assert (program.run(x=np.repeat(tiny, 1 << 22), threads=2)["y"].view(np.uint32) == 2 * 71362).all()
assert isa_sim.convert(tiny, "bf16").view(np.uint16).tolist() == [1]
libm.fegetenv(environment)
assert environment[7] & mode == mode
"""


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="sets MXCSR")
@pytest.mark.parametrize("mode", ["8040", "4000"], ids=["flush to zero", "round up"])
def test_api_ignores_and_restores_caller_float_mode(mode):
    subprocess.run([sys.executable, "-c", SCRIPT, mode], check=True)
