"""Caches nvcc's output on disk, for files whose headers take minutes to compile and seconds to preprocess."""

import hashlib
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from isa_sim.frontends.base import FrontendInput
from isa_sim.frontends.compilers import process
from isa_sim.support.disk_cache import CacheEntry


def run_nvcc_cached(
    command: Sequence[str], input_path: Path, ptx_path: Path, frontend_input: FrontendInput
) -> subprocess.CompletedProcess[str]:
    """Run `command`, which compiles `input_path` to `ptx_path` and keeps the preprocessed file.

    The cache key has the preprocessed text, so a change to any header invalidates the entry.
    """
    flags = [flag for flag in command[: command.index(str(input_path))] if flag != "-ptx"]
    preprocessed_path = input_path.with_suffix(".cpp1.ii")
    completed = process.run_compiler(
        [*flags, "-E", str(input_path), "-o", str(preprocessed_path)], frontend_input
    )
    if completed.returncode:
        return completed
    digest = hashlib.sha256(preprocessed_path.read_bytes().replace(os.fsencode(input_path), b"")).hexdigest()
    environment = sorted(item for item in os.environ.items() if item[0].startswith("NVCC_"))
    version = process.run_compiler([command[0], "--version"], frontend_input).stdout
    entry = CacheEntry(repr(("nvcc", version, flags, environment, digest)))
    if (ptx := entry.read_content()) is not None:
        ptx_path.write_bytes(ptx)
        return completed
    completed = process.run_compiler(command, frontend_input)
    if not completed.returncode and ptx_path.exists():
        entry.write_content(ptx_path.read_bytes())
    return completed
