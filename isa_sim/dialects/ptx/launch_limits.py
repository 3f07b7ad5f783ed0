"""The limits that NVIDIA devices and a kernel's directives set on a launch."""

import math

from isa_sim.dialects.launch_validation import LaunchLimits, resolve_launch
from isa_sim.dialects.ptx.module import Function
from isa_sim.machine.launch import Launch
from isa_sim.machine.launch_request import LaunchRequest

# From the CUDA C++ Programming Guide, "Technical Specifications per Compute Capability". The shared memory
# is that of the devices that have the most.
_LIMITS = LaunchLimits(
    (1024, 1024, 64), ((1 << 31) - 1, 65535, 65535), 227 << 10, "`.reqntid` directive", "`.maxntid` directive"
)


def resolve_ptx_launch(request: LaunchRequest, entry: Function | None) -> Launch:
    """Return the launch of `entry` for `request`. Raise `Error` if a device would reject it."""
    required_block = entry.find_block_directive("reqntid") if entry else None
    max_block = entry.find_block_directive("maxntid") if entry else None
    return resolve_launch(request, _LIMITS, required_block, math.prod(max_block) if max_block else None)
