"""Looks up programs by path or by bundled name."""

import os
from functools import cache
from pathlib import Path

from isa_sim.support.errors import Error, format_suggestion
from isa_sim.support.kernel_source import KERNEL_SEPARATOR, KernelSource
from isa_sim.support.source import DATA_ROOT, Source

_SUFFIXES = (".ptx", ".s", ".S")


@cache
def get_bundled_paths() -> dict[str, Path]:
    """Return the path of each bundled program, by name, in sorted order."""
    root = DATA_ROOT / "programs"
    paths = (path for path in root.rglob("*") if path.suffix in _SUFFIXES)
    return dict(sorted((path.relative_to(root).with_suffix("").as_posix(), path) for path in paths))


def read_program(name: str) -> tuple[Source, Path]:
    """Return the source and directory of the file `name`, or else of the bundled program `name`.

    The CUDA source of a bundled program is named with its extension, as in `kernels/pack_signs.cu`, and a
    Triton kernel is named `FILE.py::KERNEL`.
    """
    path = Path(name)
    file_name, separator, kernel_name = name.rpartition(KERNEL_SEPARATOR)
    if separator and file_name.endswith(".py") and not os.path.exists(path):
        text = Source.from_file(Path(file_name)).text
        return KernelSource(file_name, text, kernel_name), Path(file_name).parent
    if os.path.isfile(path) or (name not in get_bundled_paths() and os.path.exists(path)):
        return Source.from_file(path, name), path.parent
    if (compiled_path := get_bundled_paths().get(name.removesuffix(".cu"))) and name.endswith(".cu"):
        return Source.from_file(compiled_path.with_suffix(".cu"), name), compiled_path.parent
    if name not in get_bundled_paths():
        raise Error(
            f"there is no file or bundled program `{name}`", hint=format_suggestion(name, get_bundled_paths())
        )
    return Source.from_file(get_bundled_paths()[name], name), get_bundled_paths()[name].parent
