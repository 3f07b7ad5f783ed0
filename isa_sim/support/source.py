"""Source text with its locations, and the directory of the bundled specs and programs."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Hashable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, BinaryIO

import webencodings

from isa_sim.support import limits
from isa_sim.support.deadline import poll_deadline
from isa_sim.support.errors import Error, Location

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel contains the specs and programs inside the package directory, and a checkout next to it.
DATA_ROOT = _PACKAGE_DIRECTORY if (_PACKAGE_DIRECTORY / "isa_specs").is_dir() else _PACKAGE_DIRECTORY.parent
_BINARY_CHARACTER = re.compile(r"[\x00-\x08]")
_read_paths: set[Path] = set()


def get_read_paths() -> list[Path]:
    """Return the path of each program and spec that this process has read."""
    return list(_read_paths)


@cache
def compute_package_hash() -> str:
    """Return a hash of the package's code and specs."""
    paths = [*sorted(_PACKAGE_DIRECTORY.rglob("*.py")), *sorted((DATA_ROOT / "isa_specs").rglob("*.yaml"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


class Source:
    """The text of the file `name`, without a byte-order mark and with normalized line endings."""

    def __init__(self, name: str, text: str) -> None:
        limits.check_limit(len(text), limits.MAX_FILE_BYTES, f"characters in {name}")
        self.name = name
        self.text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))

    @classmethod
    def from_file(cls, path: Path, name: str | None = None) -> Source:
        _read_paths.add(path.absolute())
        try:
            with path.open("rb") as file:
                return cls.from_stream(file, name or str(path))
        except OSError as error:
            raise Error(f"cannot read {path}: {error.strerror}") from None

    @classmethod
    def from_stream(cls, stream: BinaryIO, name: str) -> Source:
        """Read `stream` in the encoding that its byte-order mark specifies, which defaults to UTF-8."""
        contents = stream.read(limits.MAX_FILE_BYTES + 1)
        limits.check_limit(len(contents), limits.MAX_FILE_BYTES, f"bytes in {name}")
        text, _ = webencodings.decode(contents, "utf-8")
        if control_character := _BINARY_CHARACTER.search(text):
            raise Error(
                f"{name} is a binary file: it has the control character {ord(control_character[0]):#04x}",
                hint="Pass text in UTF-8, or in UTF-16 with a byte-order mark. For compiled code, pass the "
                "output of `cuobjdump -ptx` or `llvm-objdump -D -r -z`.",
            )
        return cls(name, text)

    @property
    def program_name(self) -> str:
        """The name of the program in reports and commands."""
        return self.name

    @cached_property
    def translations(self) -> dict[Hashable, Any]:
        """The compiler results and spec files that loading used. An unpickled program reuses them."""
        return {}

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def get_location(self, line: int, column: int = 1, length: int = 1) -> Location:
        poll_deadline(line)  # every loading stage requests the location of each statement
        line = max(1, min(line, len(self.lines)))
        return Location(self.name, line, column, self.lines[line - 1], length)

    def locate_offset(self, offset: int, length: int = 1) -> Location:
        line_start = self.text.rfind("\n", 0, offset) + 1
        return self.get_location(self.text.count("\n", 0, offset) + 1, offset - line_start + 1, length)
