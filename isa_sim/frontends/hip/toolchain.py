"""Finds the compilers for AMD GPUs on the PATH, and builds their command lines."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from isa_sim.support.errors import Error

_ROCM_COMPILER_NAMES = ("hipcc", "amdclang++")
_COMMON_FLAGS = ("-O3", "-gline-tables-only", "-w", "-fno-color-diagnostics", "-ferror-limit=0")
INCLUDE_DIRECTORY = Path(__file__).with_name("include")


class Compiler(NamedTuple):
    """A clang driver. If `has_rocm`, it finds ROCm's headers and device libraries."""

    path: str
    has_rocm: bool

    @property
    def name(self) -> str:
        return Path(self.path).name

    def build_command(self, target: str, is_c: bool) -> list[str]:
        """Return the command that compiles device code for `target`, such as `gfx1201:wave64`."""
        device, _, wave_size = target.partition(":")
        if is_c:
            flags = ["-x", "c", "--target=amdgcn-amd-amdhsa", f"-mcpu={device}", "-nogpulib", "-nostdlibinc"]
            flags += ["-idirafter", str(INCLUDE_DIRECTORY / "c")]
        else:
            flags = ["-x", "hip", "--cuda-device-only", f"--offload-arch={device}", "-std=c++20"]
            flags += [] if self.has_rocm else ["-nogpuinc", "-nogpulib"]
        return [self.path, *flags, *_COMMON_FLAGS, *["-mwavefrontsize64"] * (wave_size == "wave64")]


def iterate_compilers(user_flags: Sequence[str], is_c: bool) -> Iterator[Compiler]:
    """Yield the compilers in order of preference: ROCm's, then clang from the highest version down."""
    rocm_directory = Path(os.environ.get("ROCM_PATH") or "/opt/rocm")
    has_rocm = (rocm_directory / "include/hip/hip_runtime.h").is_file() or any(
        flag.startswith(("--rocm-path", "--hip-path")) for flag in user_flags
    )
    if configured_name := os.environ.get("ISA_SIM_HIP_COMPILER"):
        if not shutil.which(configured_name):
            raise Error(f"ISA_SIM_HIP_COMPILER is `{configured_name}`, which is not an executable file")
        names = [configured_name]
    else:
        paths = (path for directory in os.get_exec_path() for path in Path(directory).glob("clang-[0-9]*"))
        versions = {int(match[1]) for path in paths if (match := re.fullmatch(r"clang-(\d+)", path.name))}
        names = ["amdclang"] if is_c else [*_ROCM_COMPILER_NAMES]
        names += [*(f"clang-{version}" for version in sorted(versions, reverse=True)), "clang"]
    for name in names:
        if path := shutil.which(name):
            yield Compiler(os.path.abspath(path), has_rocm or Path(path).name in _ROCM_COMPILER_NAMES)
