"""A cache on disk that persists between processes. A corrupt or unwritable file is a cache miss."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs

_CHECKSUM_BYTES = 32


class CacheEntry:
    """The cache file for `key`, which must include every input that the content depends on."""

    def __init__(self, key: str) -> None:
        directory = Path(os.environ.get("ISA_SIM_CACHE") or platformdirs.user_cache_dir("isa_sim"))
        self._path = directory / hashlib.sha256(key.encode()).hexdigest()

    def _prepend_checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self._path.name.encode() + content).digest() + content

    def read_content(self) -> bytes | None:
        """Return the stored content, or None if the file is missing or its checksum is wrong."""
        with contextlib.suppress(OSError):
            file_bytes = self._path.read_bytes()
            if file_bytes == self._prepend_checksum(file_bytes[_CHECKSUM_BYTES:]):
                return file_bytes[_CHECKSUM_BYTES:]
        return None

    def write_content(self, content: bytes) -> None:
        """Store `content` atomically, ignoring I/O errors."""
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._path.parent) as temporary_directory:
                temporary_path = Path(temporary_directory, "new")
                temporary_path.write_bytes(self._prepend_checksum(content))
                temporary_path.replace(self._path)

    def remove_file(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()


def get_or_build(key: str, build_content: Callable[[], bytes]) -> bytes:
    """Return the cached content for `key`. On a cache miss, call `build_content` and store its result."""
    entry = CacheEntry(key)
    if (content := entry.read_content()) is None:
        entry.write_content(content := build_content())
    return content
