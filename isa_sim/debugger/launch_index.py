"""Parses the index of a block or of a thread of a launch."""

import math
import re
from collections.abc import Sequence
from numbers import Integral
from typing import Literal

from isa_sim.machine.launch import Launch
from isa_sim.support.errors import Error

LaunchIndex = int | str | Sequence[int]
_INDEX_PATTERN = re.compile(r"\(?\s*(-?\d{1,18}(?:\s*,\s*-?\d{1,18}){0,2})\s*\)?", re.ASCII)


def build_missing_launch_error(name: str) -> Error:
    """Return the error for the option or command `name` in a program that has no launch."""
    hint = "Without one, `lane` selects the lane or the input row."
    return Error(f"`{name}` requires a program with a `launch` clause", hint=hint)


def parse_launch_index(launch: Launch | None, kind: Literal["block", "thread"], value: object) -> int:
    """Return the flat index of the `kind` that `value` names.

    `value` is a flat index or up to three coordinates, as text, as an integer or as a sequence of integers.
    """
    if launch is None:
        raise build_missing_launch_error(kind)
    items = value if isinstance(value, list | tuple) else [value]
    text = ",".join(str(int(item)) if isinstance(item, Integral) else str(item) for item in items).strip()
    if not (match := _INDEX_PATTERN.fullmatch(text)):
        raise Error(f"`{kind}` must be a flat index or X,Y[,Z], got `{text[:40]}`")
    coordinates = [int(part) for part in match[1].split(",")]
    sizes = launch.grid if kind == "block" else launch.block
    if len(coordinates) == 1:
        if coordinates[0] not in range(math.prod(sizes)):
            raise Error(f"`{kind}` must be between 0 and {math.prod(sizes) - 1}, got {coordinates[0]}")
        return coordinates[0]
    x, y, z = (*coordinates, 0)[:3]
    if any(coordinate not in range(size) for coordinate, size in zip((x, y, z), sizes, strict=True)):
        last = ",".join(str(size - 1) for size in sizes)
        raise Error(f"`{kind}` must be between 0,0,0 and {last}, got {match[1]}")
    return x + sizes[0] * (y + sizes[1] * z)
