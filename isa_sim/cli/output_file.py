"""Writes a command's output file atomically, and rejects a path that is one of its inputs."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from isa_sim.support.errors import Error
from isa_sim.support.source import get_read_paths


def check_output_path(path: Path, input_arguments: Sequence[str] = ()) -> None:
    """Raise an `Error` if `path` is a file that the command reads, under any name."""
    array_paths = [text.partition("=")[2].strip()[1:] for text in input_arguments if "@" in text]
    standard_input = 0
    inputs: Iterable[Path | str | int] = (*get_read_paths(), *array_paths, standard_input)
    for input_file in inputs:
        with suppress(OSError):
            if path.is_file() and os.path.samestat(os.stat(input_file), path.stat()):
                raise Error(
                    f"cannot write {path}: it is an input of this command", hint="Choose another output path."
                )


@contextmanager
def write_atomically(path: Path, input_arguments: Sequence[str] = ()) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only if the block succeeds."""
    check_output_path(path, input_arguments)
    try:
        if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
            yield path
            return
        target = path.resolve()  # preserves a symbolic link
        with tempfile.TemporaryDirectory(prefix=".isa_sim_", dir=target.parent) as directory:
            temporary = Path(directory, path.name)
            yield temporary
            if target.exists():
                target.open("ab").close()  # fails if the file is read-only
                shutil.copymode(target, temporary)
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(target)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from None
