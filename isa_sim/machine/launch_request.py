"""A launch as the user specifies it, before a dialect completes and validates it."""

from typing import NamedTuple

from isa_sim.machine.launch import Dimensions, Launch
from isa_sim.support.errors import Location


class LaunchRequest(NamedTuple):
    """The fields of a `launch` clause."""

    grid: Dimensions
    block: Dimensions | None  # None selects the size that the kernel requires
    shared_bytes: int  # of dynamic shared memory
    location: Location


def format_dimensions(dimensions: Dimensions) -> str:
    """Return `dimensions` as in a `launch` clause, without trailing sizes of 1."""
    return ",".join(map(str, dimensions)).removesuffix(",1").removesuffix(",1")


def format_launch(launch: Launch) -> str:
    """Return the body of a `launch` clause that specifies `launch`."""
    shared_text = f" shared={launch.shared_bytes}" if launch.shared_bytes else ""
    return f"grid={format_dimensions(launch.grid)} block={format_dimensions(launch.block)}{shared_text}"
