"""Completes a `launch` clause from what the kernel declares, and checks it against the hardware's limits."""

import math
from typing import NamedTuple

from isa_sim.machine.launch import Dimensions, Launch
from isa_sim.machine.launch_request import LaunchRequest, format_dimensions
from isa_sim.support.errors import Error, locate_errors

_MAX_BLOCK_THREADS = 1024
_MAX_BLOCK_COUNT = (1 << 31) - 1  # the emulator's limit: the flat block index is one 32-bit word


class LaunchLimits(NamedTuple):
    """The limits of a device, and the names in messages of the declarations that restrict a block."""

    max_block: Dimensions
    max_grid: Dimensions
    max_shared_bytes: int
    required_block_name: str
    max_threads_name: str


def resolve_launch(
    request: LaunchRequest,
    limits: LaunchLimits,
    required_block: Dimensions | None,
    max_thread_count: int | None,
) -> Launch:
    """Return the launch for `request`. Raise `Error` if a device would reject it.

    `required_block` and `max_thread_count` are the kernel's declarations, if it has them.
    """
    with locate_errors(request.location):
        if (block := request.block or required_block) is None:
            raise Error(
                f"the `launch` clause needs `block`: the code has no {limits.required_block_name} that gives "
                "its size",
                hint="Add the number of threads in a block, as in `block=128`.",
            )
        if required_block and block != required_block:
            raise Error(
                f"the kernel's {limits.required_block_name} requires "
                f"block={format_dimensions(required_block)}, got block={format_dimensions(block)}"
            )
        _check_dimensions("block", block, limits.max_block)
        check_grid(request.grid, limits.max_grid)
        thread_count = math.prod(block)
        if thread_count > _MAX_BLOCK_THREADS:
            raise Error(f"a block must have at most {_MAX_BLOCK_THREADS} threads, got {thread_count}")
        if max_thread_count and thread_count > max_thread_count:
            raise Error(
                f"the kernel's {limits.max_threads_name} (`__launch_bounds__`) allows at most "
                f"{max_thread_count} threads in a block, got {thread_count}"
            )
        if request.shared_bytes > limits.max_shared_bytes:
            raise Error(
                f"`shared` must be at most {limits.max_shared_bytes:,} bytes, got {request.shared_bytes:,}"
            )
    return Launch(request.grid, block, request.shared_bytes)


def check_grid(grid: Dimensions, max_grid: Dimensions) -> None:
    """Raise `Error` if a size of `grid` is not from 1 to that of `max_grid`, or if it has too many blocks."""
    _check_dimensions("grid", grid, max_grid)
    if (block_count := math.prod(grid)) > _MAX_BLOCK_COUNT:
        raise Error(f"a grid must have at most {_MAX_BLOCK_COUNT:,} blocks, got {block_count:,}")


def _check_dimensions(name: str, dimensions: Dimensions, max_dimensions: Dimensions) -> None:
    for axis, size, max_size in zip("xyz", dimensions, max_dimensions, strict=True):
        if not 1 <= size <= max_size:
            raise Error(f"the {axis} size of `{name}` must be from 1 to {max_size:,}, got {size:,}")
