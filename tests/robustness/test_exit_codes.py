"""Exit code 1 means only `refuted`, and a failure of the environment prints no traceback."""

import os
import subprocess
import sys
import types
from pathlib import Path

import pexpect
import pytest

from isa_sim.backends.llvm import cuda_driver

PROGRAM = "aphrodite/u4b8_to_f16"
COMMANDS = [["verify", PROGRAM], ["trace", PROGRAM], ["list"], ["--help"]]


def build_command(arguments, setup=""):
    return [sys.executable, "-c", f"{setup}\nfrom isa_sim.cli.main import main\nmain()", *arguments]


def run_cli(arguments, setup="", stdout=subprocess.PIPE):
    result = subprocess.run(build_command(arguments, setup), stdout=stdout, stderr=subprocess.PIPE, text=True)
    assert "Traceback" not in result.stderr and "Exception ignored" not in result.stderr
    return result


@pytest.mark.parametrize("arguments", COMMANDS)
def test_closed_pipe_exits_as_sigpipe_does(arguments):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "wb") as pipe:
        assert run_cli(arguments, stdout=pipe).returncode == 141


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", COMMANDS[::2])
def test_full_disk_is_an_error(arguments):
    with open("/dev/full", "wb") as device:
        result = run_cli(arguments, stdout=device)
    assert result.returncode == 2 and "No space left" in result.stderr


def build_import_hook(module, statement):
    return (
        "import signal, sys\nclass Hook:\n  def find_spec(self, name, *_):\n"
        f"    if name == {module!r}: {statement}\nsys.meta_path.insert(0, Hook())"
    )


@pytest.mark.parametrize("module", ["isa_sim.support.errors", "typer", "numpy", "yaml"])
def test_ctrl_c_during_imports_exits_as_sigint_does(module):
    assert (
        run_cli(COMMANDS[0], build_import_hook(module, "signal.raise_signal(signal.SIGINT)")).returncode
        == 130
    )


@pytest.mark.parametrize("statement", ["1 / 0", "raise EOFError", "sys.exit(1)"])
def test_internal_error_has_its_own_exit_code(statement):
    result = run_cli(COMMANDS[0], build_import_hook("isa_sim.api", statement))
    assert result.returncode == 70 and "internal error" in result.stderr


@pytest.mark.thorough
def test_numba_disable_jit_does_not_affect_the_verdict(run_isa_sim, tmp_path):
    result = run_isa_sim("verify", PROGRAM, env={"NUMBA_DISABLE_JIT": 1, "ISA_SIM_CACHE": tmp_path / "cache"})
    assert result.returncode == 0 and "Compiling the interpreter" in result.stderr


def test_debugger_works_without_readline():
    executable, *arguments = build_command(["debug", PROGRAM], "import sys; sys.modules['readline'] = None")
    child = pexpect.spawn(executable, arguments, timeout=60)
    for line in ("step", "quit"):
        child.expect_exact("(isa-sim) ")
        child.sendline(line)
    child.expect(pexpect.EOF)
    child.close()
    assert child.exitstatus == 0


@pytest.mark.parametrize("status", ["success", "failure"])
def test_driver_call_restores_the_callers_cuda_context(status):
    contexts = ["caller"]
    device = cuda_driver.Device.__new__(cuda_driver.Device)
    device._context, statuses = "isa_sim", {"success": 0, "failure": types.SimpleNamespace(name="failure")}
    device.driver = types.SimpleNamespace(
        CUresult=types.SimpleNamespace(CUDA_SUCCESS=0),
        cuCtxPushCurrent=lambda context: (0, contexts.append(context)),
        cuCtxPopCurrent=lambda: (0, contexts.pop()),
        cuCtxGetCurrent=lambda: (statuses[status], contexts[-1]),
    )
    if status == "success":
        assert device.call_driver("cuCtxGetCurrent") == "isa_sim"
    else:
        with pytest.raises(cuda_driver.Error, match="failure"):
            device.call_driver("cuCtxGetCurrent")
    assert contexts == ["caller"]
