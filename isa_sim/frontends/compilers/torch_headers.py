"""Finds the headers that a PyTorch extension needs, without importing PyTorch."""

import importlib.util
import re
import shlex
import sysconfig
from collections.abc import Iterable
from pathlib import Path

_TORCH_HEADER = re.compile(r"(?<![\w/])(?:torch|ATen|c10|THC|pybind11)/")
_CUDA_LIBRARY_HEADERS = ("cublas_v2.h", "cusparse.h", "cusolverDn.h")  # which ATen/cuda includes


def find_torch_directory(flags: Iterable[str]) -> Path | None:
    """Return PyTorch's `include` directory, if one of the compiler's `flags` is `-I` with its path."""
    paths = (Path(flag[2:]) for flag in flags if flag.startswith("-I"))
    return next((path for path in paths if (path / "torch/extension.h").is_file()), None)


def list_dependency_directories(torch_directory: Path) -> list[Path]:
    """Return the other directories from which the headers in `torch_directory` include files.

    These are those of PyTorch's C++ API, of Python, and of the CUDA libraries that pip installs with PyTorch.
    """
    library_directories = [
        path
        for path in sorted(torch_directory.resolve().parent.parent.glob("nvidia/*/include"))
        if any((path / name).is_file() for name in _CUDA_LIBRARY_HEADERS)
    ]
    python_directory = Path(sysconfig.get_path("include"))
    return [torch_directory / "torch/csrc/api/include", python_directory, *library_directories]


def format_missing_header_hint(diagnostic: str) -> str:
    """Return the hint for the compiler's `diagnostic` about a header that it cannot find."""
    if "Python.h" in diagnostic:
        return "Install Python's development headers, such as python3-dev, or add their directory with `-I`."
    if not _TORCH_HEADER.search(diagnostic):
        return "Add the header's directory with `-I`."
    if (spec := importlib.util.find_spec("torch")) and spec.origin:
        directory = shlex.quote(str(Path(spec.origin).with_name("include")))
        return f"This header belongs to PyTorch. Add `-I {directory}`."
    return (
        "This header belongs to PyTorch. Run `pip install torch`, and add its `include` directory with `-I`."
    )
