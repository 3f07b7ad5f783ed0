"""The apertures at which LDS and scratch memory appear in the 64-bit flat address space."""

from isa_sim.machine.memory import Region

SHARED_BASE = 1 << 48
# On gfx1250, a flat address of scratch memory holds a lane index in the bits below this base.
PRIVATE_BASE = 1 << 58
# The initial s[0:3] on gfx90a: base 0, swizzled in dwords across 64 lanes, with no bounds.
# The wave's scratch offset and the base in FLAT_SCRATCH are also 0.
SCRATCH_DESCRIPTOR = 0x00EA4FAC_FFFFFFFF_80000000_00000000


def build_regions(lds_bytes: int, scratch_bytes: int) -> list[Region]:
    """Return the regions for `lds_bytes` of each block and `scratch_bytes` of each thread, unless empty."""
    regions = [
        Region("LDS", SHARED_BASE, lds_bytes, scope="block"),
        Region("scratch", PRIVATE_BASE, scratch_bytes, scope="thread"),
    ]
    return [region for region in regions if region.size]
