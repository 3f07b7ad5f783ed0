"""The format of recorded results: differences of consecutive 32-bit values, in compressed byte planes."""

import lzma
import zipfile
from pathlib import Path

import numpy as np

BINADE_SIZE = 1 << 23
STRIDE = 4097


def compress_array(values: np.ndarray) -> bytes:
    differences = np.diff(values, prepend=np.uint32(0))
    return lzma.compress(differences.view(np.uint8).reshape(-1, 4).T.tobytes(), preset=2)


def load_array(path: Path, name: str) -> np.ndarray:
    """Return the array `name` of the archive at `path`, as int64."""
    with zipfile.ZipFile(path) as archive:
        planes = np.frombuffer(lzma.decompress(archive.read(name)), np.uint8).reshape(4, -1)
    return np.cumsum(planes.T.copy().view(np.uint32).ravel(), dtype=np.uint32).astype(np.int64)
