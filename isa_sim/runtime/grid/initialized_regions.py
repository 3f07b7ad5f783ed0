"""Forwards the values that the first step stores in read-only regions, such as a kernel's arguments.

A pointer that is loaded from such a region then stays a constant, so an access through it has few candidates.
"""

from collections import defaultdict
from typing import NamedTuple

from isa_sim.ir.bits import extract_bits, insert_bits
from isa_sim.ir.integers import Int
from isa_sim.machine.effects import Effects
from isa_sim.machine.memory import Region
from isa_sim.machine.operands import Operand


class _Field(NamedTuple):
    """`size` bytes at `distance` in a region, which hold the value of `source`."""

    distance: int
    size: int
    source: Operand


class InitializedRegions:
    """The `fields` of each region. `loaded_regions` are those with a load that is not forwarded."""

    def __init__(self) -> None:
        self.fields: dict[Region, list[_Field]] = defaultdict(list)
        self.loaded_regions: set[Region | None] = set()

    def add_field(self, region: Region, distance: int, size: int, source: Operand) -> None:
        self.fields[region].append(_Field(distance, size, source))

    def forward_load(self, effects: Effects, region: Region, distance: int, size: int) -> Int:
        """Return the `size` bytes at `distance` in `region`, for the step of `effects`."""
        value = effects.create_unspecified_value(f"unwritten bytes of {region.name}", 8 * size)
        for field in self.fields[region]:
            start, stop = max(distance, field.distance), min(distance + size, field.distance + field.size)
            if start < stop:
                width = 8 * (stop - start)
                bits = extract_bits(field.source.read_value(effects), 8 * (start - field.distance), width)
                value = insert_bits(value, bits, 8 * (start - distance), width)
        return value
