"""Installs each kind of distribution in a new venv outside the checkout. These tests need a package index."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from isa_sim.support import bundled_programs

pytestmark = pytest.mark.thorough
ROOT = Path(__file__).parents[2]
AUTHOR = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]


def run_checked(*arguments, cwd):
    result = subprocess.run(list(map(str, arguments)), cwd=cwd, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def distributions(tmp_path_factory):
    checkout = tmp_path_factory.mktemp("built") / "isa_sim"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
    for git_arguments in (["init"], ["add", "."], [*AUTHOR, "commit", "-m", "A copy"]):
        run_checked("git", *git_arguments, cwd=checkout)
    run_checked(sys.executable, "-m", "build", cwd=checkout)
    (wheel,), (sdist,) = checkout.glob("dist/*.whl"), checkout.glob("dist/*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{checkout.as_uri()}"}


def list_relative_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(directory) for path in paths}


@pytest.mark.parametrize("distribution_kind", ["wheel", "sdist", "git"])
def test_installed_package_lists_every_bundled_program_and_proves_each_dialect(
    distribution_kind, distributions, tmp_path, monkeypatch
):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("ISA_SIM_CACHE", str(tmp_path / "cache"))
    run_checked(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run_checked("venv/bin/pip", "install", distributions[distribution_kind], cwd=tmp_path)
    (package,) = tmp_path.glob("venv/lib/*/site-packages/isa_sim")
    assert list_relative_files(ROOT / "isa_sim") <= list_relative_files(package)
    assert set(bundled_programs.get_bundled_paths()) <= set(
        run_checked("venv/bin/isa-sim", "list", cwd=tmp_path).split()
    )
    names = ["aphrodite/u4b8_to_f16", "aiter/f32_to_fp4_gfx950", "ipu/linear_pipelined", "kernels/pack_signs"]
    output = run_checked("venv/bin/isa-sim", "verify", *names, cwd=tmp_path)
    assert output.endswith(f"\n{len(names)} proved\n")
